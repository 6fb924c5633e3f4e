//! What a line's share depends on, as it follows from its account.

use smallvec::SmallVec;

use super::accounts::{AccountId, Accounts, LineId, Verdict};
use super::line::Minimum;
use super::shares::Stake;
use crate::pool::mailbox::ClientId;

/// What stakes depend on beside the accounts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stakes {
    pub(super) may_preempt: bool,
}

impl Stakes {
    #[inline]
    pub(super) fn of(self, accounts: &Accounts, line: LineId) -> (Stake, Minimum) {
        self.under(accounts, line, accounts.get(accounts.owner(line).0).verdict)
    }

    /// The stake that the line would have under this `verdict`.
    #[inline]
    pub(super) fn under(
        self,
        accounts: &Accounts,
        line: LineId,
        verdict: Verdict,
    ) -> (Stake, Minimum) {
        let (id, profile) = accounts.owner(line);
        let account = accounts.get(id);
        let (minimum, floor, mut cap) = bounds(accounts, line, verdict);
        if account.options.has_max() {
            cap = floor + part_of_max(accounts, id, line, verdict);
        }
        let stake = Stake {
            client: account.client,
            queue: account.queue,
            profile,
            weight: account.options.weight,
            priority: account.options.priority,
            floor,
            kept: if accounts.has_policy() { floor.min(minimum.kept) } else { floor },
            may_be_ousted: self.may_preempt && account.client != ClientId::HOST,
            cap,
            held: account.has_declared.then(|| accounts.line(line).held()),
        };
        (stake, minimum)
    }
}

/// The line's minimum, floor and cap. A client whose minimum does not fit could not use a share, so it
/// gets only what it keeps anyway.
#[inline]
fn bounds(accounts: &Accounts, line: LineId, verdict: Verdict) -> (Minimum, usize, usize) {
    let (is_told, line) = (accounts.get(accounts.owner(line).0).has_declared, accounts.line(line));
    let minimum = line.minimum(is_told);
    match verdict {
        Verdict::Admitted => (minimum, minimum.slots, line.demand()),
        Verdict::Refused => (minimum, minimum.kept, minimum.kept),
        Verdict::Ousted => (minimum, 0, 0),
    }
}

/// What the line may have above its floor. A client's lines share its maximum evenly, as far as they
/// can use it.
fn part_of_max(accounts: &Accounts, account: AccountId, line: LineId, verdict: Verdict) -> usize {
    let mut left = accounts.get(account).options.max_slots;
    let mut wishes = SmallVec::<[_; 2]>::new();
    for &(profile, line) in accounts.lines_of(account) {
        let (_, floor, cap) = bounds(accounts, line, verdict);
        left = left.saturating_sub(floor);
        wishes.push((cap - floor, profile, line));
    }
    wishes.sort_unstable();
    let mut parts =
        wishes.iter().zip((1..=wishes.len()).rev()).map(|(&(wish, _, line), unserved)| {
            let part = wish.min(left / unserved);
            left -= part;
            (line, part)
        });
    parts.find(|part| part.0 == line).expect("it is one of its account's lines").1
}
