//! Keeps the minimums and the shares in step with the accounts, and tells clients their shares.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::accounts::{AccountId, Accounts, LineId, Verdict};
use super::admission::Admission;
use super::changes::Reader;
use super::ledger::Ledger;
use super::line::Minimum;
use super::minimums::Minimums;
use super::preemption::Preemption;
use super::queues::{QueueId, Tree};
use super::shares::{Shares, Step};
use super::stake::Stakes;
use super::swaps::{Reserves, Swaps};
use crate::collections::IdMap;
use crate::fit::ProfileId;
use crate::pool::driver::budget::Budget;
use crate::pool::mailbox::ClientId;
use crate::pool::share::{Share, WantedBack};

/// Shares are told once they have settled. Any one change settles in fewer steps than this for each
/// line, so beyond it they are changing as fast as they settle, and are told as they stand.
const PATIENCE: usize = 64;

#[derive(Default)]
pub(super) struct Division {
    /// It has the say until there is a policy, and with it an `admission`.
    minimums: Minimums,
    admission: Option<Box<Admission>>,
    preemption: Option<Box<Preemption>>,
    stakes: Stakes,
    /// As they were last heard of. Only those that are not zero.
    entered: IdMap<LineId, Minimum>,
    shares: Shares,
    swaps: Swaps,
    /// The steps since the shares were last told.
    steps: usize,
    /// The lines of which more, or less, may be coming.
    to_expect: BTreeSet<LineId>,
    /// The clients whose share may have changed, in the order of that, and as a set.
    to_tell: VecDeque<ClientId>,
    is_to_tell: BTreeSet<ClientId>,
    /// The share that each client was told last, unless it has declared since.
    told: BTreeMap<ClientId, Share>,
}

impl Division {
    pub(super) fn new(preemption: Option<Preemption>) -> Self {
        let stakes = Stakes { may_preempt: preemption.is_some() };
        Self { preemption: preemption.map(Box::new), stakes, ..Self::default() }
    }

    pub(super) fn begin_policy(&mut self, accounts: &mut Accounts) {
        self.minimums = Minimums::default();
        self.shares.begin_policy(accounts.tree());
        let judged = self.entered.iter().map(|(line, &minimum)| (line, minimum));
        let admission = self.admission.insert(Admission::new(self.stakes, judged).into());
        for account in Vec::from_iter(self.entered.iter().map(|(line, _)| accounts.owner(line).0)) {
            admission.review(account, accounts, &mut self.shares);
        }
    }

    /// Takes in the queue's new options.
    pub(super) fn refresh(&mut self, tree: &Tree, queue: QueueId) {
        self.shares.refresh(tree, queue);
        self.admission.iter_mut().for_each(|admission| admission.applicants().loosen_all());
        self.preemption.iter_mut().for_each(|it| it.refresh(tree, queue, &self.shares));
    }

    /// Takes in the account's new options.
    pub(super) fn review(&mut self, account: AccountId, accounts: &mut Accounts) {
        if let Some(admission) = &mut self.admission {
            admission.review(account, accounts, &mut self.shares);
            admission.applicants().loosen_all();
        }
    }

    pub(super) fn shares(&self) -> &Shares {
        &self.shares
    }

    #[inline]
    pub(super) fn preemption(&self) -> Option<&Preemption> {
        self.preemption.as_deref()
    }

    #[inline]
    pub(super) fn preemption_mut(&mut self) -> Option<(&mut Preemption, &Shares)> {
        Some((self.preemption.as_mut()?, &self.shares))
    }

    /// Has the client told its share, even if that is as it was.
    pub(super) fn answer(&mut self, client: ClientId) {
        self.told.remove(&client);
        self.tell(client);
    }

    pub(super) fn forget(&mut self, client: ClientId) {
        self.told.remove(&client);
    }

    pub(super) fn swaps(&mut self) -> &mut Swaps {
        &mut self.swaps
    }

    pub(super) fn reserves(&self, ledger: &Ledger) -> Reserves {
        self.swaps.reserves(self.shares.tally(), ledger.required())
    }

    /// Takes in the changes to slots and lines, and says whether it got through them. It adds the
    /// lines to `ranks` whose waiting requests may have a new place.
    pub(super) fn catch_up(
        &mut self,
        accounts: &mut Accounts,
        ledger: &mut Ledger,
        ranks: &mut Vec<LineId>,
        budget: &mut Budget,
    ) -> bool {
        while let Some(own) = ledger.changes().unread(Reader::Shares).pop() {
            if own != ProfileId::UNKNOWN {
                self.set_slots(own, ledger.tally().slots(own), accounts);
            }
        }
        // The lines go first, so that clients that came together are admitted by age. But they must
        // not use up what the minimums need.
        let mut for_minimums = *budget;
        loop {
            while accounts.has_changed() && budget.spend() {
                let line = accounts.next_changed().expect("one has changed");
                self.enter(line, accounts, ledger, ranks);
                self.steps += 1;
            }
            let mut has_stepped = false;
            while !for_minimums.is_spent() && self.minimums.step() {
                for_minimums.spend();
                has_stepped = true;
                self.pass_on_verdicts(accounts);
            }
            if !has_stepped || budget.is_spent() || for_minimums.is_spent() {
                return !accounts.has_changed() && !for_minimums.is_spent();
            }
        }
    }

    /// Lets the shares settle, and says whether they have.
    pub(super) fn settle(&mut self, accounts: &mut Accounts, budget: &mut Budget) -> bool {
        while !budget.is_spent() {
            match (self.shares.step(accounts.tree()), &mut self.admission) {
                (Step::Moved, _) => {}
                (_, None) => return true,
                (Step::Revoke(revoked), Some(admission)) => {
                    admission.revoke(revoked, accounts, &mut self.shares);
                }
                (Step::Settled, Some(admission)) => {
                    if !admission.step(accounts, &mut self.shares) {
                        return true;
                    }
                }
            }
            budget.spend();
            self.steps += 1;
            self.pass_on_shares(accounts);
        }
        false
    }

    /// Whether the shares have kept changing for so long that they had better be told as they are.
    pub(super) fn is_restless(&mut self) -> bool {
        self.steps += 1;
        self.steps > PATIENCE * (self.shares.len() + 1)
    }

    /// Works out which slots are coming, and sends the shares that have changed. Says whether it
    /// got through them.
    pub(super) fn announce(
        &mut self,
        accounts: &mut Accounts,
        ledger: &mut Ledger,
        budget: &mut Budget,
        mut send: impl FnMut(AccountId, Share),
    ) -> bool {
        let mut for_lines = *budget;
        self.expect(accounts, ledger, &mut for_lines);
        if self.to_expect.is_empty() {
            for line in self.swaps.revise(self.shares.tally()) {
                self.to_expect.insert(line);
                self.tell(accounts.get(accounts.owner(line).0).client);
            }
            self.expect(accounts, ledger, &mut for_lines);
        }
        while !self.to_tell.is_empty() && budget.spend() {
            let client = self.to_tell.pop_front().expect("there is one");
            self.is_to_tell.remove(&client);
            let Some(account) = accounts.find(client) else { continue };
            let lines = accounts.lines_of(account).iter().rev();
            let slots = lines.map(|&(profile, line)| (profile, self.shares.of(line)));
            let named = |(profile, slots)| (ledger.profile(profile).clone(), slots);
            let wanted_back = accounts.lines_of(account).iter().flat_map(|&(requirement, line)| {
                let wanted = self.swaps.wanted_from(line);
                wanted.map(move |(own, slots)| WantedBack { requirement, own, slots })
            });
            let share = Share {
                by_profile: slots.filter(|part| part.1 > 0).map(named).collect(),
                wanted_back: wanted_back.collect(),
            };
            if self.told.get(&client) != Some(&share) {
                self.told.insert(client, share.clone());
                send(account, share);
            }
        }
        let is_done = self.to_expect.is_empty() && self.to_tell.is_empty();
        if is_done {
            self.steps = 0;
        }
        is_done
    }

    pub(super) fn check(&self, accounts: &Accounts) {
        let is_entered = |line: &LineId| !accounts.is_changed(*line);
        let stake =
            |line| Some(line).filter(is_entered).map(|line| self.stakes.of(accounts, line).0);
        self.shares.check(accounts.tree(), stake);
        for line in accounts.lines().filter(is_entered) {
            let entered = self.entered.get(line).copied().unwrap_or_default();
            assert_eq!(entered, self.stakes.of(accounts, line).1, "the minimum of {line:?}");
        }
        self.preemption.iter().for_each(|preemption| preemption.check(accounts));
    }

    fn set_slots(&mut self, own: ProfileId, slots: usize, accounts: &mut Accounts) {
        let before = self.shares.tally().slots(own);
        self.shares.set_slots(own, slots);
        match &mut self.admission {
            None => self.minimums.set_slots(own, slots),
            Some(_) if slots == before => {}
            Some(admission) => {
                admission.applicants().loosen(slots.saturating_sub(before));
                accounts.holdings_mut().0.note_supply();
            }
        }
    }

    /// Works out what is coming of the lines for which that may have changed.
    fn expect(&mut self, accounts: &mut Accounts, ledger: &mut Ledger, budget: &mut Budget) {
        while !self.to_expect.is_empty() && budget.spend() {
            let line = self.to_expect.pop_first().expect("there is one");
            let (share, wanted_back) =
                (self.shares.of(line), Vec::from_iter(self.swaps.wanted_from(line)));
            let is_told = accounts.get(accounts.owner(line).0).has_declared;
            let excess = if is_told { accounts.line(line).excess(share) } else { 0 };
            accounts.adjust(line, |line| line.expect(excess, &wanted_back, ledger));
            self.swaps.set_excess(line, excess);
            let to_swap =
                wanted_back.iter().map(|wanted| wanted.1).sum::<usize>().saturating_sub(excess);
            if to_swap != accounts.line(line).to_swap() {
                accounts.change_sums(line, ledger, |line| line.set_to_swap(to_swap));
            }
        }
    }

    fn enter(
        &mut self,
        line: LineId,
        accounts: &mut Accounts,
        ledger: &mut Ledger,
        ranks: &mut Vec<LineId>,
    ) {
        let (mut stake, minimum) = self.stakes.of(accounts, line);
        let (account, profile) = accounts.owner(line);
        let old = self.entered.get(line).copied().unwrap_or_default();
        if minimum != old {
            self.entered.insert(line, minimum);
        }
        if let Some(admission) = &mut self.admission {
            if minimum != old {
                admission.applicants().start_afresh();
            }
            // An applicant may have been entered with figures that this line has had in between.
            if !admission.has_judged(line, minimum)
                || accounts.get(account).verdict != Verdict::Admitted
            {
                admission.review(account, accounts, &mut self.shares);
                stake = self.stakes.of(accounts, line).0;
            }
        } else if minimum != old {
            self.minimums.replace_kept(profile, old.kept, minimum.kept);
            let lack = minimum.slots - minimum.kept;
            if lack != old.slots - old.kept {
                self.minimums.set_lack((stake.client, account), profile, lack);
                self.pass_on_verdicts(accounts);
                stake = self.stakes.of(accounts, line).0;
            }
        }
        if accounts.line(line).demand() > 0 || accounts.is_changed(line) {
            let loosened = self.shares.set(accounts.tree(), line, stake);
            self.admission.iter_mut().for_each(|it| it.applicants().loosen(loosened));
            self.preemption.iter_mut().for_each(|preemption| preemption.touch(line));
            self.pass_on_shares(accounts);
            if stake.held.is_some() || accounts.line(line).has_coming() {
                self.to_expect.insert(line);
            }
            ranks.extend((accounts.line(line).waiting() > 0).then_some(line));
        } else {
            if stake.held.is_some() && self.shares.of(line) > 0 {
                self.tell(stake.client);
            }
            self.remove(line, accounts, ledger);
        }
    }

    fn remove(&mut self, line: LineId, accounts: &mut Accounts, ledger: &mut Ledger) {
        let loosened = self.shares.remove(accounts.tree(), line);
        self.admission.iter_mut().for_each(|it| it.applicants().loosen(loosened));
        self.preemption.iter_mut().for_each(|it| it.forget(line, accounts, &self.shares));
        self.swaps.forget(line);
        self.entered.remove(line);
        self.to_expect.remove(&line);
        accounts.remove_line(line, ledger);
    }

    fn pass_on_verdicts(&mut self, accounts: &mut Accounts) {
        for (account, is_admitted) in self.minimums.take_news() {
            accounts.set_verdict(
                account,
                if is_admitted { Verdict::Admitted } else { Verdict::Refused },
            );
        }
    }

    #[inline]
    fn pass_on_shares(&mut self, accounts: &Accounts) {
        for line in self.shares.take_news() {
            self.preemption.iter_mut().for_each(|preemption| preemption.touch(line));
            let account = accounts.get(accounts.owner(line).0);
            if account.has_declared {
                self.to_expect.insert(line);
                if self.is_to_tell.insert(account.client) {
                    self.to_tell.push_back(account.client);
                }
            }
        }
    }

    fn tell(&mut self, client: ClientId) {
        if self.is_to_tell.insert(client) {
            self.to_tell.push_back(client);
        }
    }
}
