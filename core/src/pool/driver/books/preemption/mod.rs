//! Recalling slots for those who have precedence.
//!
//! The shares say who is owed slots, and since they are steady, no two clients take slots from each
//! other in turn. The `parties` are kept in order, a `claim` picks the victims for one request, and
//! `leases` has what is recalled. A slot that its holder has released is *credited* to its claimant,
//! which puts that first in the order.

mod claim;
mod leases;
mod parties;

use std::collections::BTreeSet;
use std::time::Duration;

use claim::Claim;
use leases::{Lease, Leases, State};
use parties::{Parties, owed};

use super::accounts::{Accounts, LineId};
use super::queues::{Member, QueueId, Tree};
use super::rank::Precedence;
use super::shares::Shares;
use crate::collections::Worklist;
use crate::fit::{Needs, ProfileId};
use crate::pool::driver::budget::Budget;
use crate::time::Timestamp;

/// A slot that is still held this long after its deadline is no longer counted on.
pub(in crate::pool::driver) const PATIENCE: Duration = Duration::from_mins(1);
/// So many claimants in one queue are tried, before those behind them are taken to fail too.
const TRIES: usize = 8;

/// A line's oldest request.
pub(in crate::pool::driver) struct Head {
    pub(in crate::pool::driver) needs: Needs,
    pub(in crate::pool::driver) is_indefinite: bool,
}

/// What the books do not know about waiting requests and free slots.
pub(in crate::pool::driver) trait Scene {
    fn head(&self, line: LineId) -> Option<Head>;
    fn earmarked(&self, line: LineId) -> usize;
    /// The lines that have earmarks.
    fn collecting(&self) -> impl Iterator<Item = LineId>;
    /// The free slots that fit `requirement` and are neither earmarked nor `claimed`.
    fn free(&self, requirement: ProfileId, claimed: &[(ProfileId, usize)]) -> usize;
    /// Whether every waiting request has had its chance at the free slots.
    fn is_served(&self) -> bool;
}

/// What the holder of a cell is to be told: its deadline, or that it may keep the slot after all.
pub(in crate::pool::driver) type Notice = (u32, Option<Timestamp>);

#[derive(Default)]
pub(super) struct Preemption {
    leases: Leases,
    parties: Parties,
    /// The lines that have changed, in the books or here, and have not been entered since.
    touched: BTreeSet<LineId>,
    /// The queues with a claim that has failed. Earmarks and free slots may change that unseen.
    stalled: Worklist<QueueId>,
    credited: BTreeSet<LineId>,
    /// Whether the last call got through its work.
    was_done: bool,
}

impl Preemption {
    #[inline(never)]
    pub(super) fn touch(&mut self, line: LineId) {
        self.touched.insert(line);
    }

    pub(super) fn refresh(&mut self, tree: &Tree, queue: QueueId, shares: &Shares) {
        self.parties.refresh(tree, queue, shares);
    }

    /// The line has no demand any more.
    pub(super) fn forget(&mut self, line: LineId, accounts: &Accounts, shares: &Shares) {
        self.trim(line, 0);
        self.parties.enter(line, accounts, shares, &self.leases);
        self.parties.forget(line);
        self.leases.forget(line);
        self.touched.remove(&line);
        self.credited.remove(&line);
    }

    #[inline(never)]
    pub(super) fn begin_lease(&mut self, cell: u32, line: LineId, own: ProfileId) {
        self.leases.begin(cell, line, own);
        self.touch(line);
    }

    #[inline(never)]
    pub(super) fn end_lease(&mut self, cell: u32, accounts: &mut Accounts, shares: &Shares) {
        let Some(lease) = self.leases.end(cell) else { return };
        self.touch_both(lease);
        if let State::Recalled { claimant, .. } = lease.state {
            // It may have had other slots since this one was recalled.
            let credit = owed(claimant, accounts, shares).min(accounts.line(claimant).credit() + 1);
            accounts.set_credit(claimant, credit);
            self.credited.insert(claimant);
        }
    }

    /// Takes note that the cell's worker has been recalled, which takes the place of a preemption.
    pub(super) fn note_leaving(&mut self, cell: u32) {
        if self.leases.get(cell).is_some() {
            self.set(cell, State::Leaving);
        }
    }

    /// Takes note that the recall of the cell's worker has ended. Says whether the cell was under it.
    pub(super) fn note_staying(&mut self, cell: u32) -> bool {
        let was_leaving = self.leases.get(cell).is_some_and(|lease| lease.state == State::Leaving);
        if was_leaving {
            self.set(cell, State::Held);
        }
        was_leaving
    }

    /// How many slots are recalled for the line, and the last of their deadlines.
    pub(super) fn awaited(&self, line: LineId) -> Option<(usize, Timestamp)> {
        let awaited = self.leases.awaited(line);
        Some((awaited.len(), awaited.last()?.0))
    }

    /// Recalls slots until `deadline`, and ends the recalls that are no longer needed. Says whether it
    /// got through that. The shares have settled.
    pub(super) fn work(
        &mut self,
        (accounts, shares): (&mut Accounts, &Shares),
        (now, deadline): (Timestamp, Timestamp),
        scene: &impl Scene,
        budget: Budget,
        notices: &mut Vec<Notice>,
    ) -> bool {
        let (mut for_overdue, mut for_lines, mut for_claims) = (budget, budget.times(8), budget);
        let long_ago =
            now.as_millis().checked_sub(PATIENCE.as_millis() as u64).map(Timestamp::from_millis);
        while let Some(cell) = long_ago.and_then(|time| self.leases.due_by(time))
            && for_overdue.spend()
        {
            self.set(cell, State::Overdue);
        }
        if self.was_done {
            self.touched.extend(scene.collecting());
            self.stalled.move_to(self.parties.changed());
        }
        self.end_credit(accounts, shares, scene);
        let mut is_done = self.enter_touched(accounts, shares, scene, &mut for_lines);
        is_done &= self.make_claims((accounts, shares), deadline, scene, &mut for_claims, notices);
        let mut for_lapsing = budget;
        while is_done && let Some(cell) = self.leases.some_lapsing() {
            self.set(cell, State::Held);
            notices.push((cell, None));
            is_done = for_lapsing.spend();
        }
        self.was_done = is_done && self.touched.is_empty() && !for_overdue.is_spent();
        self.was_done
    }

    pub(super) fn check(&self, accounts: &Accounts) {
        self.parties.check(accounts);
        let of_clients = |line: &LineId| !accounts.is_hosts(*line);
        let held = accounts.lines().filter(of_clients).map(|line| accounts.line(line).held());
        assert_eq!(
            self.leases.check().count(),
            held.sum::<usize>(),
            "the leases that can be recalled"
        );
    }

    /// A credit ends once the slots have been granted to anyone, unless the line is still collecting.
    fn end_credit(&mut self, accounts: &mut Accounts, shares: &Shares, scene: &impl Scene) {
        self.credited.retain(|&line| {
            let is_collecting = !self.leases.awaited(line).is_empty() || scene.earmarked(line) > 0;
            let is_spent =
                (scene.is_served() && !is_collecting) || owed(line, accounts, shares) == 0;
            if is_spent && accounts.line(line).credit() > 0 {
                accounts.set_credit(line, 0);
            }
            accounts.line(line).credit() > 0
        });
    }

    fn enter_touched(
        &mut self,
        accounts: &mut Accounts,
        shares: &Shares,
        scene: &impl Scene,
        budget: &mut Budget,
    ) -> bool {
        while !self.touched.is_empty() && budget.spend() {
            let line = self.touched.pop_first().expect("there is one");
            if !self.leases.awaited(line).is_empty() {
                self.trim(line, owed(line, accounts, shares).saturating_sub(scene.earmarked(line)));
            }
            self.parties.enter(line, accounts, shares, &self.leases);
            accounts.set_recalled(line, self.leases.recalled(line));
        }
        self.touched.is_empty()
    }

    fn make_claims(
        &mut self,
        (accounts, shares): (&mut Accounts, &Shares),
        deadline: Timestamp,
        scene: &impl Scene,
        budget: &mut Budget,
        notices: &mut Vec<Notice>,
    ) -> bool {
        // A claim that fails changes nothing, although it marks its queues as changed.
        let mut queues = Vec::from_iter(std::iter::from_fn(|| self.parties.changed().pop()));
        queues.retain(|&queue| accounts.tree().has(queue));
        let (mut again, mut is_done) = (Vec::new(), true);
        for queue in queues {
            for line in self.contenders(queue) {
                while !budget.is_spent() {
                    let Self { leases, parties, .. } = self;
                    let taken =
                        Claim { leases, parties, accounts, shares, deadline }.make(line, scene);
                    if taken.is_empty() {
                        self.stalled.push(queue);
                        break;
                    }
                    budget.charge(taken.len());
                    is_done = false;
                    for (cell, before) in taken {
                        let holder = self.leases.get(cell).expect("it is leased").line;
                        accounts.set_recalled(holder, self.leases.recalled(holder));
                        notices.extend((before == State::Held).then_some((cell, Some(deadline))));
                    }
                }
            }
            again.push(queue);
        }
        if is_done {
            while self.parties.changed().pop().is_some() {}
        } else {
            self.parties.changed().extend(again);
        }
        is_done
    }

    /// The first lines of each member of `queue` that has precedence over some other that holds slots.
    fn contenders(&self, queue: QueueId) -> Vec<LineId> {
        let (claimants, mut lines) = (self.parties.claimants(), Vec::new());
        let Some((weakest, _)) = self.parties.victims().firsts(queue).min() else { return lines };
        let mut firsts = Vec::from_iter(claimants.firsts(queue));
        firsts.sort_unstable();
        for (_, profile) in firsts {
            let members = claimants.rung(queue, profile).into_iter().flat_map(|rung| rung.iter());
            let mut clients = 0;
            for claimant in
                members.take_while(|it| it.precedence < Precedence::ordinary(weakest.priority))
            {
                let end = lines.len() + TRIES;
                self.gather(claimant.member, profile, end, &mut lines);
                clients += usize::from(matches!(claimant.member, Member::Leaf(_)));
                if clients == TRIES * TRIES {
                    break;
                }
            }
        }
        lines
    }

    /// Adds the claimants of `member` to `lines`, until those are `end` long.
    fn gather(
        &self,
        member: Member<LineId>,
        profile: ProfileId,
        end: usize,
        lines: &mut Vec<LineId>,
    ) {
        let queue = match member {
            Member::Leaf(line) => return lines.push(line),
            Member::Queue(queue) => queue,
        };
        for claimant in
            self.parties.claimants().rung(queue, profile).into_iter().flat_map(|rung| rung.iter())
        {
            if lines.len() == end {
                return;
            }
            self.gather(claimant.member, profile, end, lines);
        }
    }

    /// Lets the latest of the recalls for `line` lapse, until it awaits only so many.
    fn trim(&mut self, line: LineId, most: usize) {
        while self.leases.awaited(line).len() > most {
            let &(deadline, cell) = self.leases.awaited(line).last().expect("there is one");
            self.set(cell, State::Lapsing { deadline });
        }
    }

    fn set(&mut self, cell: u32, state: State) {
        let old = self.leases.set(cell, state);
        self.touch_both(old);
    }

    fn touch_both(&mut self, lease: Lease) {
        self.touch(lease.line);
        if let State::Recalled { claimant, .. } = lease.state {
            self.touch(claimant);
        }
    }
}
