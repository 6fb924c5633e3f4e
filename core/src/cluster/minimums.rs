//! Which minimums count. One does only if the cluster is large enough for it.

use std::collections::BTreeSet;

use super::books::MemberId;
use super::fleet::Load;

/// The verdicts are reviewed when a total has changed by more than this part of it.
const DRIFT: u64 = 8;

#[derive(Default)]
pub(super) struct Minimums {
    /// The clients that are below theirs.
    clients: BTreeSet<MemberId>,
    totals: Load,
}

impl Minimums {
    /// Says whether the client is below a minimum that counts.
    #[inline]
    pub(super) fn judge(&mut self, client: MemberId, minimum: Option<Load>, totals: &Load) -> bool {
        _ = if minimum.is_some() {
            self.clients.insert(client)
        } else {
            self.clients.remove(&client)
        };
        minimum.is_some_and(|minimum| minimum.fits_in(totals))
    }

    /// The clients to judge again, now that the totals are these.
    pub(super) fn review(&mut self, totals: &Load) -> impl Iterator<Item = MemberId> {
        let has_drifted =
            |it| totals.at(it).abs_diff(self.totals.at(it)) > self.totals.at(it) / DRIFT;
        let has_drifted = (0..totals.len()).any(has_drifted);
        if has_drifted {
            self.totals.clone_from(totals);
        }
        self.clients.iter().copied().take_while(move |_| has_drifted)
    }
}
