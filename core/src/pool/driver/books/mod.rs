//! Supply, demand, who holds what, and what each client may fairly hold.
//!
//! The `ledger` counts by profile, the `accounts` by client, and the `queues` add those up. `rank` is
//! the rule for who is served, within the `limits`. `division` keeps up to date what follows from it:
//! the `minimums` or their `admission`, the `shares`, and the `swaps` and `preemption` that those need.

mod accounts;
mod admission;
mod age_tree;
mod applicants;
mod changes;
mod division;
mod holders;
mod ledger;
mod limits;
mod line;
mod minimums;
mod policy;
mod preemption;
mod queues;
mod rank;
mod shares;
mod stake;
mod swaps;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use accounts::{Account, Accounts};
pub(super) use accounts::{AccountId, LineId};
pub(super) use changes::Reader;
use division::Division;
use holders::{Holder, Holders};
pub(super) use ledger::Ledger;
pub(super) use limits::Limits;
use line::{Line, Part};
use policy::Policy;
use preemption::Preemption;
pub(super) use preemption::{Head, Notice, PATIENCE, Scene};
pub(super) use queues::{Entry, Ladder, Member, QueueId, Tree};
pub(super) use rank::Rank;
use swaps::Loan;
pub(super) use swaps::Reserves;

use super::budget::Budget;
use crate::fit::{Needs, ProfileId};
use crate::pool::ceiling;
use crate::pool::mailbox::ClientId;
use crate::pool::request::Request;
use crate::pool::request_error::WaitReason;
use crate::pool::share::Share;
use crate::pool::terms::ClientOptions;
use crate::table::{ClassId, ProfileRef};
use crate::time::Timestamp;

/// One client in a few figures.
pub(super) struct Summary {
    pub(super) client: ClientId,
    pub(super) queue: QueueId,
    pub(super) options: ClientOptions,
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
    /// The reserves that the ledger has as demand, once it has had any.
    reserved: Option<usize>,
    /// Whether the last [`catch_up`](Self::catch_up) got through its work.
    is_current: bool,
}

impl Books {
    pub(super) fn new(may_preempt: bool) -> Self {
        let mut accounts = Accounts::new();
        let host = accounts.open(ClientId::HOST, None, ClientOptions::new());
        let (ledger, holders, accepting_all, reserved) = Default::default();
        let division = Division::new(may_preempt.then(Preemption::default));
        let mut books = Self {
            ledger,
            accounts,
            host,
            holders,
            division,
            accepting_all,
            reserved,
            is_current: true,
        };
        if may_preempt {
            books.policy().begin();
        }
        books
    }

    /// Whether a queue, a priority, a maximum or a grace period has ever been set.
    #[inline]
    pub(super) fn has_policy(&self) -> bool {
        self.accounts.has_policy()
    }

    /// For changes to queues and to clients' options, and for the news of them.
    #[inline]
    pub(super) fn policy(&mut self) -> Policy<'_> {
        let Self { accounts, division, ledger, reserved, .. } = self;
        Policy::new(accounts, division, ledger, reserved)
    }

    /// Whether the [`policy`](Self::policy) has news for the waitlist.
    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_policy() && self.accounts.has_news()
    }

    /// Whether some of that news may be of room under a limit.
    #[inline]
    pub(super) fn has_news_of_limits(&self) -> bool {
        self.has_policy() && self.accounts.has_news_of_limits()
    }

    #[inline]
    pub(super) fn limits(&self) -> Limits<'_> {
        Limits::new(&self.accounts, self.ledger.tally().slots(ProfileId::UNKNOWN))
    }

    #[inline]
    pub(super) fn queue_of(&self, account: AccountId) -> QueueId {
        self.accounts.get(account).queue
    }

    /// What the queue holds, and its share, each with the reserves in it.
    pub(super) fn slots_of(&self, queue: QueueId) -> (usize, usize) {
        (self.accounts.holdings().held().of(queue), self.division.shares().of_queue(queue))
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

    pub(super) fn open(
        &mut self,
        client: ClientId,
        queue: Option<&str>,
        options: ClientOptions,
    ) -> AccountId {
        if queue.is_some() {
            self.policy().begin();
        }
        self.policy().prepare_for(options);
        self.accounts.open(client, queue, options)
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
            let &Account { client, queue, options, .. } = self.accounts.get(id);
            Summary { client, queue, options, held, demand }
        })
    }

    /// Bookings are made first come, first served, and only a grant corrects them. So where there
    /// can be grants, what counts is which demand the slots could meet under the best bookings.
    #[inline]
    pub(super) fn can_rebook(&self) -> bool {
        self.accounts.iter().len() > 1 || self.ledger.waiting() > 0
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
        self.ledger.lines() > 0
    }

    pub(super) fn accepts_all(&self) -> bool {
        !self.accepting_all.is_empty()
    }

    /// The client is told its share from now on. Gives the figures as they count, under the ceiling.
    pub(super) fn declare(
        &mut self,
        account: AccountId,
        profile: &ProfileRef,
        sufficient: usize,
        desired: usize,
    ) -> RangeInclusive<usize> {
        self.ledger.open(profile);
        let line = self.accounts.open_line(account, profile.id, &mut self.ledger);
        let desired = desired.min(self.ceiling_of(line));
        let (sufficient, is_elastic) = (sufficient.min(desired), self.accounts.get(account).swaps);
        self.accounts.change(line, &mut self.ledger, |line| {
            line.declare(sufficient, desired);
            line.set_elastic(is_elastic);
        });
        self.accounts.note_declared(account);
        self.division.answer(self.client(account));
        sufficient..=desired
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

    /// The ledger has an entry for `profile`. Gives the new demand as it counts, under the ceiling.
    pub(super) fn change_hosts_demand(
        &mut self,
        profile: ProfileId,
        change: impl FnOnce(usize) -> usize,
    ) -> usize {
        let line = self.accounts.open_line(self.host, profile, &mut self.ledger);
        let slots = change(self.accounts.line(line).desired()).min(self.ceiling_of(line));
        self.accounts.change(line, &mut self.ledger, |line| line.declare(0, slots));
        slots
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
    pub(super) fn rank(&self, line: LineId, needs: &Needs, arrival: u64) -> Rank {
        self.accounts.rank(line, needs, arrival)
    }

    /// Whether `needs` could not be met even if all who will release did so.
    #[inline]
    pub(super) fn is_hopeless(&self, needs: &Needs) -> bool {
        needs.shortage(|own| self.ledger.attainable(own)).is_some()
    }

    /// The same for a client's request, with the limits that bind it.
    #[inline]
    pub(super) fn is_hopeless_for(
        &self,
        account: AccountId,
        request: &Request,
        needs: &Needs,
    ) -> bool {
        if request.is_displaced {
            let too_few = needs.shortage(|own| self.ledger.tally().slots(own)).is_some();
            return too_few || needs.total() > self.limits().least_max(account);
        }
        self.is_hopeless(needs)
            || (self.is_limited(account) && self.limits().rule_out_for(account, needs.total()))
    }

    /// Whether any limit may bind the account.
    #[inline]
    pub(super) fn is_limited(&self, account: AccountId) -> bool {
        self.has_policy() && account != self.host
    }

    /// Why a request waits, given the reason that the `supply` alone would give, and the first
    /// `rival` for its slots with the size of that one's request.
    pub(super) fn wait_reason(
        &self,
        (account, needs): (AccountId, &Needs),
        supply: WaitReason,
        rival: Option<(AccountId, usize)>,
    ) -> WaitReason {
        // The pool does not ask for slots beyond a maximum, so that comes first.
        let is_short = || {
            matches!(supply, WaitReason::TooFewSlots { .. })
                && needs.total() <= self.limits().least_max(account)
        };
        if !self.is_limited(account) || is_short() {
            return supply;
        }
        let awaited = needs.profiles().filter_map(|profile| {
            self.division.preemption()?.awaited(self.line(account, profile)?)
        });
        let awaited = awaited.reduce(|one, other| (one.0 + other.0, one.1.max(other.1)));
        let is_busy = supply == WaitReason::Busy;
        (awaited.map(|(slots, deadline)| WaitReason::Recalling { slots, deadline }))
            .or_else(|| {
                self.limits()
                    .binding(account, needs.total())
                    .filter(|limit| is_busy || !limit.is_passing())
            })
            .or_else(|| self.limits().outranking(account, rival.filter(|_| is_busy)?))
            .unwrap_or(supply)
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
            self.accounts.note_served(line, count, part.slots * count);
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
    pub(super) fn begin_lease(&mut self, holder: Holder, index: u32, own: impl Fn() -> ProfileId) {
        self.holders.insert(index, holder);
        if let Some((preemption, _)) = self.division.preemption_mut()
            && !self.accounts.is_hosts(holder.line)
        {
            preemption.begin_lease(index, holder.line, own());
        }
        if holder.is_indefinite {
            let (account, requirement) = self.accounts.owner(holder.line);
            let loan = Loan { own: own(), requirement };
            self.accounts.adjust(holder.line, |line| line.add_holding(loan.own, &mut self.ledger));
            self.division.swaps().add(holder.line, loan, self.accounts.get(account).swaps);
        }
    }

    /// Stops counting the cell's lease, if it was counted, and says whose it was.
    #[inline]
    pub(super) fn end_lease(&mut self, index: u32, own: ProfileId) -> Option<AccountId> {
        let Holder { line, is_indefinite } = self.holders.remove(index)?;
        self.accounts.change(line, &mut self.ledger, |line| line.remove_held(1, is_indefinite));
        if let Some((preemption, shares)) = self.division.preemption_mut() {
            preemption.end_lease(index, &mut self.accounts, shares);
        }
        if is_indefinite {
            self.accounts.adjust(line, |line| line.remove_holding(own, &mut self.ledger));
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

    /// Takes note that the cell's worker has been recalled, and says who is to be told.
    pub(super) fn note_leaving(&mut self, index: u32) -> Option<AccountId> {
        self.division.preemption_mut().into_iter().for_each(|(it, _)| it.note_leaving(index));
        self.holder_of(index)
    }

    /// Takes note that the recall of a held cell's worker has ended, and says whether the cell is
    /// under none now.
    pub(super) fn note_staying(&mut self, index: u32) -> bool {
        self.division.preemption_mut().is_none_or(|(preemption, _)| preemption.note_staying(index))
    }

    pub(super) fn is_held_indefinitely(&self, index: u32) -> bool {
        self.holders.get(index).is_some_and(|holder| holder.is_indefinite)
    }

    /// Brings the minimums up to date, and says whether it got through that. It adds the lines to
    /// `ranks` whose waiting requests may have a new place.
    pub(super) fn catch_up(&mut self, ranks: &mut Vec<LineId>, mut budget: Budget) -> bool {
        let Self { division, accounts, ledger, .. } = self;
        self.is_current = division.catch_up(accounts, ledger, ranks, &mut budget);
        if self.has_policy() {
            self.policy().catch_up();
        }
        self.is_current
    }

    /// Lets the shares settle after a [`catch_up`](Self::catch_up), and says whether they have.
    #[inline]
    pub(super) fn settle(&mut self, mut budget: Budget) -> bool {
        self.division.settle(&mut self.accounts, &mut budget) && self.is_current
    }

    /// Whether the shares have kept changing for so long that they had better be used as they are.
    pub(super) fn is_restless(&mut self) -> bool {
        self.division.is_restless()
    }

    /// See [`Preemption::work`].
    pub(super) fn preempt(
        &mut self,
        times: (Timestamp, Timestamp),
        scene: &impl Scene,
        budget: Budget,
        notices: &mut Vec<Notice>,
    ) -> bool {
        let work = |(preemption, shares): (&mut Preemption, _)| {
            preemption.work((&mut self.accounts, shares), times, scene, budget, notices)
        };
        self.division.preemption_mut().is_none_or(work)
    }

    /// Sends the shares that have changed, and says whether nothing is left to do about any.
    #[inline]
    pub(super) fn announce(
        &mut self,
        mut budget: Budget,
        send: impl FnMut(AccountId, Share),
    ) -> bool {
        let Self { division, accounts, ledger, .. } = self;
        division.announce(accounts, ledger, &mut budget, send) && !accounts.has_changed()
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
        if let Some(reserved) = self.reserved {
            ledger.add_line(ProfileId::UNKNOWN);
            ledger.replace_line(ProfileId::UNKNOWN, [0; 4], policy::as_sums(reserved));
        }
        self.ledger.check(&ledger);
        self.accounts.check();
        self.division.check(&self.accounts);
    }

    #[inline]
    fn ceiling_of(&self, line: LineId) -> usize {
        let others = || self.ledger.demanded() - self.accounts.line(line).demand();
        ceiling::for_declaration(others, self.ledger.lines())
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
