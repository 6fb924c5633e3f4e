//! Supply, demand, who holds what, and what each client may fairly hold.
//!
//! The `ledger` counts by profile and the `accounts` by client. `rank` is the rule for who is
//! served. `division` keeps the `minimums` and `shares` that follow from it up to date, and the
//! `swaps` that those need.

mod accounts;
mod age_tree;
mod changes;
mod division;
mod holders;
mod ledger;
mod line;
mod minimums;
mod rank;
mod shares;
mod swaps;

use std::collections::{BTreeMap, BTreeSet};

use accounts::Accounts;
pub(super) use accounts::{AccountId, LineId};
pub(super) use changes::Reader;
use division::Division;
use holders::{Holder, Holders};
pub(super) use ledger::Ledger;
use line::{Line, Part};
pub(super) use rank::Rank;
use swaps::Loan;
pub(super) use swaps::Reserves;

use super::budget::Budget;
use crate::fit::{Needs, ProfileId};
use crate::pool::mailbox::ClientId;
use crate::pool::share::Share;
use crate::table::{ClassId, ProfileRef};

/// One client in a few figures.
pub(super) struct Summary {
    pub(super) client: ClientId,
    pub(super) weight: u32,
    pub(super) held: usize,
    pub(super) demand: usize,
}

pub(super) struct Books {
    ledger: Ledger,
    accounts: Accounts,
    host: AccountId,
    holders: Holders,
    division: Division,
    accepting_all: BTreeSet<AccountId>,
    /// Whether the last [`catch_up`](Self::catch_up) got through its work.
    is_current: bool,
}

impl Books {
    pub(super) fn new() -> Self {
        let mut accounts = Accounts::new();
        let host = accounts.open(ClientId::HOST, 1);
        let (ledger, holders, division, accepting_all) = Default::default();
        Self { ledger, accounts, host, holders, division, accepting_all, is_current: true }
    }

    #[inline]
    pub(super) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// For the counts of slots. What concerns clients goes through the books' own methods.
    #[inline]
    pub(super) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    /// The account of the host's demand, and of the requests that are made on the pool itself.
    #[inline]
    pub(super) fn host(&self) -> AccountId {
        self.host
    }

    pub(super) fn open(&mut self, client: ClientId, weight: u32) -> AccountId {
        self.accounts.open(client, weight)
    }

    /// Its requests and leases go on counting until they end.
    pub(super) fn close(&mut self, account: AccountId) {
        self.accepting_all.remove(&account);
        self.division.forget(self.client(account));
        self.accounts.close(account, &mut self.ledger);
    }

    /// The account of a client that is open.
    #[inline]
    pub(super) fn account(&self, client: ClientId) -> Option<AccountId> {
        self.accounts.find(client)
    }

    #[inline]
    pub(super) fn client(&self, account: AccountId) -> ClientId {
        self.accounts.get(account).client
    }

    #[inline]
    pub(super) fn is_open(&self, account: AccountId) -> bool {
        self.accounts.is_open(account)
    }

    /// The open clients, oldest first. The host is none of them.
    pub(super) fn clients(&self) -> impl ExactSizeIterator<Item = Summary> {
        self.accounts.iter().skip(1).map(|id| {
            let lines = || self.lines_of(id).iter().map(|&(_, line)| self.accounts.line(line));
            let (held, demand) = (lines().map(Line::held).sum(), lines().map(Line::demand).sum());
            Summary { client: self.client(id), weight: self.accounts.get(id).weight, held, demand }
        })
    }

    /// Bookings are made first come, first served, and only a grant corrects them. So where there
    /// can be grants, what counts is which demand the slots could meet under the best bookings.
    #[inline]
    pub(super) fn can_rebook(&self) -> bool {
        self.accounts.iter().len() > 1 || self.ledger.has_waiting()
    }

    pub(super) fn set_accepting_all(&mut self, account: AccountId, accept: bool) {
        match accept {
            true => self.accepting_all.insert(account),
            false => self.accepting_all.remove(&account),
        };
    }

    /// Whether anyone, the host included, has demand, a request or a lease in the books.
    #[inline]
    pub(super) fn has_lines(&self) -> bool {
        self.ledger.has_lines()
    }

    pub(super) fn accepts_all(&self) -> bool {
        !self.accepting_all.is_empty()
    }

    /// The client is told its share from now on.
    pub(super) fn declare(
        &mut self,
        account: AccountId,
        profile: &ProfileRef,
        sufficient: usize,
        desired: usize,
    ) {
        self.ledger.open(profile);
        let line = self.accounts.open_line(account, profile.id, &mut self.ledger);
        let is_elastic = self.accounts.get(account).swaps;
        self.accounts.change(line, &mut self.ledger, |line| {
            line.declare(sufficient, desired);
            line.set_elastic(is_elastic);
        });
        self.accounts.note_declared(account);
        self.division.answer(self.client(account));
    }

    /// The client rescales into what it declares from now on, and gives back what is wanted back. It
    /// is told its share again.
    pub(super) fn offer_swaps(&mut self, account: AccountId) {
        self.accounts.note_swaps(account);
        if self.accounts.get(account).has_declared {
            self.division.answer(self.client(account));
        }
    }

    pub(super) fn reserves(&self) -> Reserves {
        self.division.reserves(&self.ledger)
    }

    /// The ledger has an entry for `profile`.
    pub(super) fn change_hosts_demand(
        &mut self,
        profile: ProfileId,
        change: impl FnOnce(usize) -> usize,
    ) {
        let line = self.accounts.open_line(self.host, profile, &mut self.ledger);
        self.accounts
            .change(line, &mut self.ledger, |line| line.declare(0, change(line.desired())));
    }

    /// What the host has declared.
    pub(super) fn hosts_demand(&self, profile: ProfileId) -> usize {
        self.line(self.host, profile).map_or(0, |line| self.accounts.line(line).desired())
    }

    /// The client's lines, by rising profile.
    #[inline]
    pub(super) fn lines_of(&self, account: AccountId) -> &[(ProfileId, LineId)] {
        self.accounts.lines_of(account)
    }

    #[inline]
    pub(super) fn line(&self, account: AccountId, profile: ProfileId) -> Option<LineId> {
        self.accounts.find_line(account, profile)
    }

    /// The place of the line's request that came as number `arrival`.
    #[inline]
    pub(super) fn rank(&self, line: LineId, arrival: u64) -> Rank {
        self.accounts.rank(line, arrival)
    }

    /// Whether `needs` could not be met even if all who will release did so.
    #[inline]
    pub(super) fn is_hopeless(&self, needs: &Needs) -> bool {
        needs.shortage(|own| self.ledger.attainable(own)).is_some()
    }

    /// Counts `count` requests as waiting. The ledger has entries for their profiles.
    #[inline]
    pub(super) fn add_requests(
        &mut self,
        account: AccountId,
        (needs, count): (&Needs, usize),
        is_indefinite: bool,
    ) {
        for (profile, part) in Part::all(needs, is_indefinite) {
            let line = self.accounts.open_line(account, profile, &mut self.ledger);
            self.accounts.change(line, &mut self.ledger, |l| l.add_waiting(part, count));
        }
    }

    #[inline]
    pub(super) fn remove_request(
        &mut self,
        account: AccountId,
        needs: &Needs,
        is_indefinite: bool,
    ) {
        self.each_line(account, (needs, is_indefinite), |line, part| line.remove_waiting(part, 1));
    }

    /// Counts `count` requests as granted, before their slots are claimed.
    #[inline]
    pub(super) fn grant(
        &mut self,
        account: AccountId,
        (needs, count): (&Needs, usize),
        is_indefinite: bool,
    ) {
        let is_counted = self.counts_leases(account, is_indefinite);
        for (profile, part) in Part::all(needs, is_indefinite) {
            let line = self.line_in_use(account, profile);
            self.accounts.change(line, &mut self.ledger, |line| {
                line.remove_waiting(part, count);
                line.add_held(if is_counted { part.slots * count } else { 0 }, is_indefinite);
            });
            self.accounts.note_served(line, count);
        }
    }

    /// Undoes a [`grant`](Self::grant) whose slots could not be claimed.
    pub(super) fn take_back(
        &mut self,
        account: AccountId,
        (needs, count): (&Needs, usize),
        is_indefinite: bool,
    ) {
        let is_counted = self.counts_leases(account, is_indefinite);
        self.each_line(account, (needs, is_indefinite), |line, part| {
            line.add_waiting(part, count);
            line.remove_held(if is_counted { part.slots * count } else { 0 }, is_indefinite);
        });
    }

    /// Whose the leases of a grant for `requirement` are, if the books must hear of their release.
    #[inline]
    pub(super) fn holder(
        &self,
        (account, requirement): (AccountId, ProfileId),
        is_indefinite: bool,
    ) -> Option<Holder> {
        let line = || self.line_in_use(account, requirement);
        self.counts_leases(account, is_indefinite).then(|| Holder { line: line(), is_indefinite })
    }

    /// Notes the cell of one slot of a grant.
    #[inline]
    pub(super) fn begin_lease(
        &mut self,
        holder: Holder,
        index: u32,
        own: impl FnOnce() -> ProfileId,
    ) {
        self.holders.insert(index, holder);
        if holder.is_indefinite {
            let (account, requirement) = self.accounts.owner(holder.line);
            let loan = Loan { own: own(), requirement };
            self.accounts.line_mut(holder.line).add_holding(loan.own, &mut self.ledger);
            self.division.swaps().add(holder.line, loan, self.accounts.get(account).swaps);
        }
    }

    /// Stops counting the cell's lease, if it was counted, and says whose it was.
    #[inline]
    pub(super) fn end_lease(&mut self, index: u32, own: ProfileId) -> Option<AccountId> {
        let Holder { line, is_indefinite } = self.holders.remove(index)?;
        self.accounts.change(line, &mut self.ledger, |line| line.remove_held(1, is_indefinite));
        if is_indefinite {
            self.accounts.line_mut(line).remove_holding(own, &mut self.ledger);
            self.division
                .swaps()
                .remove(line, Loan { own, requirement: self.accounts.owner(line).1 });
        }
        Some(self.accounts.owner(line).0)
    }

    /// Whose the cell's lease is, if it is counted.
    pub(super) fn holder_of(&self, index: u32) -> Option<AccountId> {
        self.holders.get(index).map(|holder| self.accounts.owner(holder.line).0)
    }

    pub(super) fn is_held_indefinitely(&self, index: u32) -> bool {
        self.holders.get(index).is_some_and(|holder| holder.is_indefinite)
    }

    /// Brings the minimums up to date, and says whether it got through that. It adds the lines to
    /// `ranks` whose waiting requests may have a new place.
    pub(super) fn catch_up(&mut self, ranks: &mut Vec<LineId>, mut budget: Budget) -> bool {
        let Self { division, accounts, ledger, .. } = self;
        self.is_current = division.catch_up(accounts, ledger, ranks, &mut budget);
        self.is_current
    }

    /// Lets the shares settle after a [`catch_up`](Self::catch_up), and then sends those that have
    /// changed, if `may_send`. Says whether it got through all of that.
    pub(super) fn divide(
        &mut self,
        mut budget: Budget,
        may_send: bool,
        send: impl FnMut(AccountId, Share),
    ) -> bool {
        let Self { division, accounts, ledger, .. } = self;
        let is_settled = division.settle(accounts, &mut { budget }) && self.is_current;
        let is_time = may_send && (is_settled || division.is_restless());
        is_time && division.announce(accounts, ledger, &mut budget, send) && is_settled
    }

    /// Recounts everything from the `cells` that have a class, each with whether its slot is in the
    /// pool, and from the waiting `requests`, each with whether it is indefinite.
    ///
    /// # Panics
    ///
    /// If any figure is not as recounted.
    pub(super) fn check(
        &self,
        cells: impl Iterator<Item = (u32, ClassId, bool)>,
        requests: impl Iterator<Item = (AccountId, Needs, bool)>,
    ) {
        let (mut ledger, mut lines) = (Ledger::default(), BTreeMap::<LineId, Line>::new());
        self.ledger.entries().for_each(|entry| ledger.open(entry.profile()));
        let mut leases = 0;
        for (index, class, is_in_pool) in cells {
            ledger.add_slot(class);
            if !is_in_pool {
                ledger.remove_slots(class, 1);
            } else if let Some(Holder { line, is_indefinite }) = self.holders.get(index) {
                assert!(class.own().fits(self.accounts.owner(line).1), "cell {index} does not fit");
                let line = lines.entry(line).or_default();
                line.add_held(1, is_indefinite);
                if is_indefinite {
                    line.add_holding(class.own(), &mut ledger);
                }
                leases += 1;
            }
        }
        assert_eq!(self.holders.count(), leases, "a lease is counted whose slot has gone");
        for (account, needs, is_indefinite) in requests {
            for (profile, part) in Part::all(&needs, is_indefinite) {
                let line = lines.entry(self.line_in_use(account, profile)).or_default();
                line.add_waiting(part, 1);
            }
        }
        for id in self.accounts.lines() {
            let (line, (account, profile)) = (self.accounts.line(id), self.accounts.owner(id));
            assert_eq!(self.line(account, profile), Some(id));
            line.check(&lines.remove(&id).unwrap_or_default(), &mut ledger);
            ledger.add_line(profile);
            ledger.replace_line(profile, [0; 4], line.sums());
        }
        self.ledger.check(&ledger);
        self.division.check(&self.accounts);
    }

    /// The host's ordinary leases are released without the driver, like those of `try_acquire`.
    #[inline]
    fn counts_leases(&self, account: AccountId, is_indefinite: bool) -> bool {
        account != self.host || is_indefinite
    }

    #[inline]
    fn line_in_use(&self, account: AccountId, profile: ProfileId) -> LineId {
        self.line(account, profile).expect("a request or a lease keeps its line")
    }

    #[inline]
    fn each_line(
        &mut self,
        account: AccountId,
        (needs, is_indefinite): (&Needs, bool),
        change: impl Fn(&mut Line, Part),
    ) {
        for (profile, part) in Part::all(needs, is_indefinite) {
            let line = self.line_in_use(account, profile);
            self.accounts.change(line, &mut self.ledger, |line| change(line, part));
        }
    }
}
