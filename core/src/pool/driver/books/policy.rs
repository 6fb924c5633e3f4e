//! Changes to queues and to clients' options, which all parts of the books must hear of.

use super::accounts::{AccountId, Accounts};
use super::division::Division;
use super::ledger::Ledger;
use super::queues::QueueId;
use crate::fit::ProfileId;
use crate::pool::terms::{ClientOptions, QueueOptions};
use crate::table::ProfileRef;

/// Reserves are demand for "unknown", of slots that are sure to be taken.
pub(super) fn as_sums(reserved: usize) -> [usize; 4] {
    [reserved, 0, 0, reserved]
}

pub(in crate::pool::driver) struct Policy<'a> {
    accounts: &'a mut Accounts,
    division: &'a mut Division,
    ledger: &'a mut Ledger,
    reserved: &'a mut Option<usize>,
}

impl<'a> Policy<'a> {
    #[inline]
    pub(super) fn new(
        accounts: &'a mut Accounts,
        division: &'a mut Division,
        ledger: &'a mut Ledger,
        reserved: &'a mut Option<usize>,
    ) -> Self {
        Self { accounts, division, ledger, reserved }
    }

    /// A pool pays for queues and priorities only from their first use on.
    pub(super) fn begin(&mut self) {
        if !self.accounts.has_policy() {
            self.accounts.begin_policy();
            self.division.begin_policy(self.accounts);
        }
    }

    pub(super) fn prepare_for(&mut self, options: ClientOptions) {
        if options.priority != 0 || options.has_max() {
            self.begin();
        }
        if options.has_max() {
            self.accounts.begin_caps(self.ledger);
        }
    }

    pub(in crate::pool::driver) fn set_client(
        &mut self,
        account: AccountId,
        options: ClientOptions,
    ) {
        self.prepare_for(options);
        self.accounts.set_options(account, options, self.ledger);
        self.division.review(account, self.accounts);
    }

    pub(in crate::pool::driver) fn set_declining(
        &mut self,
        account: AccountId,
        is_declining: bool,
    ) {
        self.accounts.set_declining(account, is_declining, self.ledger);
    }

    /// `unknown` is the pool's handle of that profile.
    pub(in crate::pool::driver) fn set_queue(
        &mut self,
        name: &str,
        options: QueueOptions,
        unknown: &ProfileRef,
    ) {
        self.begin();
        if options.reserve() > 0 && self.reserved.is_none() {
            self.ledger.open(unknown);
            self.ledger.add_line(ProfileId::UNKNOWN);
            *self.reserved = Some(0);
        }
        let queue = self.accounts.tree_mut().enter(Some(name));
        let is_felt_by_all = self.accounts.tree_mut().set(queue, options);
        self.refresh(queue);
        if options.has_max() {
            self.accounts.begin_caps(self.ledger);
        }
        self.accounts.recap(queue, self.ledger);
        if is_felt_by_all {
            self.refresh_all();
        }
        self.accounts.tree_mut().leave(queue);
        self.catch_up();
    }

    /// Has the ledger count what is unused of the reserves as demand.
    #[inline]
    pub(in crate::pool::driver) fn count_reserves(&mut self) {
        let Some(old) = self.reserved else { return };
        let reserved = self.accounts.holdings().held().reserved();
        if *old != reserved {
            self.ledger.replace_line(ProfileId::UNKNOWN, as_sums(*old), as_sums(reserved));
            *old = reserved;
        }
    }

    /// Takes in what has become of the reserves, and of the profiles in use.
    pub(super) fn catch_up(&mut self) {
        self.count_reserves();
        let (required, shares) = (self.ledger.required(), self.division.shares().tally());
        let has_shared_slots = shares.slots(ProfileId::ANY) > 0
            || shares.wanted(ProfileId::UNKNOWN) > 0
            || required.contains(ProfileId::UNKNOWN);
        // An idle pool stays as it was, so that a job that comes and goes moves no queue.
        if !required.is_empty() && self.accounts.tree_mut().set_shared_slots(has_shared_slots) {
            self.refresh_all();
        }
    }

    /// A queue whose place in the order may have changed.
    #[inline]
    pub(in crate::pool::driver) fn next_moved(&mut self) -> Option<QueueId> {
        let (holdings, tree) = self.accounts.holdings_mut();
        std::iter::from_fn(|| holdings.moved().pop()).find(|&queue| tree.has(queue))
    }

    /// A queue in which requests may have turned hopeless for a limit, or ceased to be.
    #[inline]
    pub(in crate::pool::driver) fn next_limited(&mut self) -> Option<QueueId> {
        self.accounts.holdings_mut().0.limited().pop()
    }

    /// A client that may have reached its own maximum, or left it.
    #[inline]
    pub(in crate::pool::driver) fn next_capped(&mut self) -> Option<AccountId> {
        self.accounts.next_capped()
    }

    /// Keeps the client's requests back until its maximum has room for so many `slots`.
    pub(in crate::pool::driver) fn set_awaited_room(&mut self, account: AccountId, slots: usize) {
        self.accounts.set_awaited_room(account, slots);
    }

    fn refresh(&mut self, queue: QueueId) {
        let (holdings, tree) = self.accounts.holdings_mut();
        holdings.refresh(tree, queue);
        self.division.refresh(tree, queue);
    }

    fn refresh_all(&mut self) {
        Vec::from_iter(self.accounts.tree().iter())
            .into_iter()
            .for_each(|queue| self.refresh(queue));
    }
}
