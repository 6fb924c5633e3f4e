//! Whose minimum is set aside, under a policy.
//!
//! Without one, [`minimums`](super::minimums) go by age and stand before all other slots. With one, a
//! minimum has to win its slots from the shares, and can lose them again.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::accounts::{AccountId, Accounts, LineId, Verdict};
use super::applicants::{Applicant, Applicants, Class};
use super::line::Minimum;
use super::shares::{Layer, Revoked, Shares, Turn};
use super::stake::Stakes;
use crate::collections::IdMap;
use crate::fit::Needs;

pub(super) struct Admission {
    stakes: Stakes,
    applicants: Applicants,
    /// The minimums that the verdicts rest on, unless they are zero. A line may have had one only
    /// between two of its turns to be entered.
    judged: IdMap<LineId, Minimum>,
    /// The ousted clients that have released some of their minimum, and have more slots under recall.
    stopping: BTreeSet<AccountId>,
}

impl Admission {
    /// Takes over the verdicts that were given for the `judged` minimums.
    pub(super) fn new(stakes: Stakes, judged: impl Iterator<Item = (LineId, Minimum)>) -> Self {
        let mut new = Self {
            stakes,
            applicants: Applicants::default(),
            judged: IdMap::default(),
            stopping: BTreeSet::new(),
        };
        judged.for_each(|(line, minimum)| _ = new.judge(line, minimum));
        new
    }

    #[inline]
    pub(super) fn applicants(&mut self) -> &mut Applicants {
        &mut self.applicants
    }

    /// Whether the verdict on the line's account rests on this `minimum`.
    #[inline]
    pub(super) fn has_judged(&self, line: LineId, minimum: Minimum) -> bool {
        self.judged.get(line).copied().unwrap_or_default() == minimum
    }

    /// Takes in a change to the account's minimum or options. One that has grown must be won again.
    pub(super) fn review(
        &mut self,
        account: AccountId,
        accounts: &mut Accounts,
        shares: &mut Shares,
    ) {
        let (mut slots, mut kept, mut recalled) = (0, 0, 0);
        let (mut has_grown, mut has_shrunk) = (false, false);
        for &(_, line) in accounts.lines_of(account) {
            let (_, minimum) = self.stakes.of(accounts, line);
            (slots, kept) = (slots + minimum.slots, kept + minimum.kept);
            recalled += accounts.line(line).recalled();
            let before = self.judge(line, minimum).slots;
            has_grown |= minimum.slots > before;
            has_shrunk |= minimum.slots < before;
        }
        let (old, fits) =
            (accounts.get(account).verdict, slots <= accounts.get(account).options.max_slots);
        let verdict = match old {
            Verdict::Ousted if kept > 0 => Verdict::Ousted,
            _ if slots == kept => Verdict::Admitted,
            Verdict::Admitted if fits && !has_grown => Verdict::Admitted,
            _ => Verdict::Refused,
        };
        if verdict != old {
            accounts.set_verdict(account, verdict);
        }
        // A job that stops releases its slots one by one. If the rest counted as a smaller minimum, that
        // might win where the whole has lost, and end the request that they were recalled for.
        let was_stopping = self.stopping.remove(&account);
        let is_stopping =
            verdict == Verdict::Ousted && recalled > 0 && (was_stopping || has_shrunk);
        self.stopping.extend(is_stopping.then_some(account));
        let applies = verdict != Verdict::Admitted && fits && !is_stopping;
        let application = applies.then(|| self.application(account, kept > 0, accounts));
        self.applicants.set(account, application, shares, accounts.tree());
    }

    pub(super) fn revoke(
        &mut self,
        (line, layer): Revoked,
        accounts: &mut Accounts,
        shares: &mut Shares,
    ) {
        let (account, _) = accounts.owner(line);
        if accounts.get(account).verdict != Verdict::Ousted {
            accounts.set_verdict(
                account,
                if layer == Layer::Kept { Verdict::Ousted } else { Verdict::Refused },
            );
        }
        let lines = accounts.lines_of(account).iter();
        let slots: usize = lines.map(|&(_, line)| self.stakes.of(accounts, line).1.slots).sum();
        self.review(account, accounts, shares);
        let slots = slots + self.enter_stakes(account, accounts, shares);
        self.applicants.note_revoked(account, slots, shares, accounts.tree());
    }

    /// Wakes or tries one applicant, once the shares have settled. Says whether there was any.
    pub(super) fn step(&mut self, accounts: &mut Accounts, shares: &mut Shares) -> bool {
        if self.applicants.wake_one(shares, accounts.tree()) {
            return true;
        }
        let first = || shares.first_applicant().map(|line| accounts.owner(line).0);
        let Some(account) = self.applicants.first_holder().or_else(first) else { return false };
        match self.try_to_admit(account, accounts, shares) {
            Ok(revoked) => {
                for &(_, line) in accounts.lines_of(account) {
                    self.judge(line, self.stakes.of(accounts, line).1);
                }
                accounts.set_verdict(account, Verdict::Admitted);
                self.applicants.set(account, None, shares, accounts.tree());
                self.enter_stakes(account, accounts, shares);
                revoked.into_iter().for_each(|revoked| self.revoke(revoked, accounts, shares));
            }
            Err(short) => self.applicants.put_off(account, short, shares, accounts.tree()),
        }
        true
    }

    /// Gives the minimum that was judged before.
    fn judge(&mut self, line: LineId, minimum: Minimum) -> Minimum {
        let old = self.judged.remove(line);
        if minimum != Minimum::default() {
            self.judged.insert(line, minimum);
        }
        old.unwrap_or_default()
    }

    fn try_to_admit(
        &mut self,
        account: AccountId,
        accounts: &Accounts,
        shares: &mut Shares,
    ) -> Result<Vec<Revoked>, usize> {
        self.applicants.loosen(self.enter_stakes(account, accounts, shares));
        let stake = |&(_, line): &(_, LineId)| {
            (line, self.stakes.under(accounts, line, Verdict::Admitted).0)
        };
        let stakes = SmallVec::<[_; 2]>::from_iter(accounts.lines_of(account).iter().map(stake));
        let needs = Needs::from_iter(stakes.iter().map(|(_, stake)| (stake.profile, stake.floor)));
        if let Some(short) = needs.shortage(|own| shares.tally().slots(own)) {
            return Err(short.needed - short.available);
        }
        let turn = match stakes.iter().any(|(_, stake)| stake.kept > 0) {
            _ if !self.applicants.may_displace(account) => Turn::Forfeited,
            true => Turn::Won,
            false => Turn::Open,
        };
        shares.try_to_admit(accounts.tree(), &stakes, turn)
    }

    fn application(
        &self,
        account: AccountId,
        holds: bool,
        accounts: &Accounts,
    ) -> (Class, Applicant) {
        let lines = || {
            accounts
                .lines_of(account)
                .iter()
                .map(|&(_, line)| (line, self.stakes.of(accounts, line)))
        };
        let lacks =
            lines().map(|(_, (stake, minimum))| (stake.profile, minimum.slots - stake.floor));
        let (line, (stake, _)) =
            lines().find(|(_, (_, minimum))| minimum.slots > 0).expect("it lacks some");
        let class =
            Class { queue: stake.queue, priority: stake.priority, holds, lacks: lacks.collect() };
        (class, Applicant { account, line, stake })
    }

    /// A new verdict counts at once, or the next step would be the same as the last. Gives the slots that
    /// this loosens.
    fn enter_stakes(&self, account: AccountId, accounts: &Accounts, shares: &mut Shares) -> usize {
        let enter = |&(_, line): &(_, LineId)| {
            shares.set(accounts.tree(), line, self.stakes.of(accounts, line).0)
        };
        accounts.lines_of(account).iter().map(enter).sum()
    }
}
