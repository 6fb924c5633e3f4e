//! A brake on clients that take room from each other in a circle.
//!
//! Between two clients the rule is steady. But with nested queues and unequal sizes, one may beat a second
//! by its priority, that a third by its level, and the third the first by its guarantee.

use std::collections::BTreeMap;
use std::time::Duration;

use super::books::MemberId;
use crate::time::Timestamp;

/// A client may take room back this often, while all else stays as it is.
const MOST: u8 = 8;
const FORGOTTEN_AFTER: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct Comebacks {
    /// Whether each has lost room since its last claim, and how often it has claimed after a loss.
    clients: BTreeMap<MemberId, (bool, u8)>,
    since: Timestamp,
}

impl Comebacks {
    pub(super) fn note_loss(&mut self, client: MemberId, now: Timestamp) {
        if self.clients.is_empty() || self.since + FORGOTTEN_AFTER <= now {
            *self = Self { clients: BTreeMap::new(), since: now };
        }
        self.clients.entry(client).or_default().0 = true;
    }

    pub(super) fn note_claim(&mut self, client: MemberId) {
        if let Some((has_lost @ true, count)) = self.clients.get_mut(&client) {
            (*has_lost, *count) = (false, count.saturating_add(1));
        }
    }

    /// Whether the client may still take what others have or are promised.
    pub(super) fn may_take(&self, client: MemberId, now: Timestamp) -> bool {
        self.clients
            .get(&client)
            .is_none_or(|it| it.1 < MOST || self.since + FORGOTTEN_AFTER <= now)
    }

    /// For a client that has got somewhere.
    #[inline]
    pub(super) fn forgive(&mut self, client: MemberId) {
        self.clients.remove(&client);
    }

    /// For a change to workers, clients, their terms or their declarations.
    pub(super) fn start_afresh(&mut self) {
        self.clients.clear();
    }
}
