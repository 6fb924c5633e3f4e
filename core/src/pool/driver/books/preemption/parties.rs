//! In each queue, the order of those who are owed slots, and of those who could give some up.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::leases::Leases;
use crate::collections::{IdMap, Worklist};
use crate::fit::ProfileId;
use crate::pool::driver::books::accounts::{Accounts, LineId, Verdict};
use crate::pool::driver::books::queues::{Entry, Ladder, Member, QueueId, Tree, Usage};
use crate::pool::driver::books::rank::Precedence;
use crate::pool::driver::books::shares::Shares;
use crate::pool::mailbox::ClientId;

/// One that waits for slots of its share, for which none have been recalled. It is on the rung of
/// its requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claimant {
    pub(super) precedence: Precedence,
    age: u64,
    pub(super) member: Member<LineId>,
}

/// One that holds slots which could be recalled, on the rungs of their own profiles. The least loses
/// least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Victim {
    pub(super) priority: i32,
    /// Whether a further recall would be news to it. One that has to stop anyway loses nothing more.
    pub(super) is_whole: bool,
    /// What it holds beyond its share.
    pub(super) excess: Reverse<i64>,
    age: Reverse<u64>,
    pub(super) member: Member<LineId>,
}

impl Entry for Claimant {
    type Leaf = LineId;

    fn member(self) -> Member<LineId> {
        self.member
    }
}

impl Entry for Victim {
    type Leaf = LineId;

    fn member(self) -> Member<LineId> {
        self.member
    }
}

/// How a line is entered.
#[derive(Default)]
struct Party {
    bound_to_hold: usize,
    claimant: Option<Claimant>,
    victim: SmallVec<[(ProfileId, Victim); 1]>,
}

#[derive(Default)]
pub(super) struct Parties {
    parties: IdMap<LineId, Party>,
    claimants: Ladder<Claimant>,
    victims: Ladder<Victim>,
    /// What each queue will hold once the recalled slots have changed hands.
    usage: Usage,
    /// The queues in which either order has changed.
    changed: Worklist<QueueId>,
}

/// The slots of its share that the line waits for.
pub(super) fn owed(line: LineId, accounts: &Accounts, shares: &Shares) -> usize {
    let (id, figures) = (accounts.owner(line).0, accounts.line(line));
    let account = accounts.get(id);
    let may_claim = accounts.is_open(id)
        && account.client != ClientId::HOST
        && account.verdict == Verdict::Admitted;
    if may_claim {
        shares.of(line).saturating_sub(figures.held()).min(figures.waiting())
    } else {
        0
    }
}

impl Parties {
    pub(super) fn claimants(&self) -> &Ladder<Claimant> {
        &self.claimants
    }

    pub(super) fn victims(&self) -> &Ladder<Victim> {
        &self.victims
    }

    pub(super) fn usage(&self) -> &Usage {
        &self.usage
    }

    pub(super) fn changed(&mut self) -> &mut Worklist<QueueId> {
        &mut self.changed
    }

    /// Counts slots that the line is about to be granted, or takes that back.
    pub(super) fn suppose(&mut self, line: LineId, accounts: &Accounts, old: usize, new: usize) {
        let (account, profile) = accounts.owner(line);
        self.usage.replace(accounts.tree(), (accounts.get(account).queue, profile), old, new);
    }

    /// Enters the line as it stands now.
    pub(super) fn enter(
        &mut self,
        line: LineId,
        accounts: &Accounts,
        shares: &Shares,
        leases: &Leases,
    ) {
        let ((id, profile), figures) = (accounts.owner(line), accounts.line(line));
        let (account, member) = (accounts.get(id), Member::Leaf(line));
        let (priority, age) = (account.options.priority, account.client.0);
        let (recalled, awaited) = (leases.recalled(line), leases.awaited(line).len());
        let left = figures.held() - recalled;
        let is_broken = recalled > 0
            && figures.holds_indefinitely()
            && left < figures.minimum(account.has_declared).slots;
        let victim = Victim {
            priority,
            is_whole: !is_broken && !leases.has_lapsing(line),
            excess: Reverse((left + awaited) as i64 - shares.of(line) as i64),
            age: Reverse(age),
            member,
        };
        let claimant = Claimant { precedence: Precedence::ordinary(priority), age, member };
        let new = Party {
            bound_to_hold: left + awaited,
            claimant: (owed(line, accounts, shares) > awaited).then_some(claimant),
            victim: leases.takeable(line).map(|own| (own, victim)).collect(),
        };
        let (queue, old) = (account.queue, self.parties.get_or_default(line));
        self.usage.replace(accounts.tree(), (queue, profile), old.bound_to_hold, new.bound_to_hold);
        if old.claimant != new.claimant {
            self.claimants.replace((queue, profile), old.claimant, new.claimant);
        }
        if old.victim != new.victim {
            old.victim
                .iter()
                .for_each(|&(own, old)| self.victims.replace((queue, own), Some(old), None));
            new.victim
                .iter()
                .for_each(|&(own, new)| self.victims.replace((queue, own), None, Some(new)));
        }
        *old = new;
        self.relist(accounts.tree(), queue, shares);
    }

    /// The line has been entered without slots or demand.
    pub(super) fn forget(&mut self, line: LineId) {
        self.parties.remove(line);
    }

    /// Takes in the queue's new options.
    pub(super) fn refresh(&mut self, tree: &Tree, queue: QueueId, shares: &Shares) {
        self.usage.refresh(tree, queue);
        self.relist(tree, queue, shares);
    }

    pub(super) fn check(&self, accounts: &Accounts) {
        let count = |(line, party): (LineId, &Party)| {
            let (account, profile) = accounts.owner(line);
            (accounts.get(account).queue, profile, party.bound_to_hold)
        };
        self.usage.check(accounts.tree(), self.parties.iter().map(count));
        let parties = || self.parties.iter().map(|(_, party)| party);
        assert_eq!(
            self.claimants.leaves(),
            parties().filter(|party| party.claimant.is_some()).count()
        );
        assert_eq!(self.victims.leaves(), parties().map(|party| party.victim.len()).sum::<usize>());
    }

    fn relist(&mut self, tree: &Tree, queue: QueueId, shares: &Shares) {
        for queue in tree.path(queue) {
            let (options, age, member) =
                (tree.options(queue), tree.age(queue), Member::Queue(queue));
            let (slots, share) = (self.usage.of(queue), shares.of_queue(queue));
            let claimant =
                Claimant { precedence: Precedence::of_queue(options, slots + 1), age, member };
            let has_room = slots < options.max_slots;
            self.claimants.relist(tree, queue, |_, _| has_room.then_some(claimant), |_| {});
            let is_exposed = slots > options.min_slots;
            let excess = Reverse(slots as i64 - share as i64);
            let key = |first: Victim, _| {
                let (priority, is_whole, age) = (options.priority, first.is_whole, Reverse(age));
                // A job that must stop whole may take its queue below the guarantee.
                (is_exposed || !is_whole).then_some(Victim {
                    priority,
                    is_whole,
                    excess,
                    age,
                    member,
                })
            };
            self.victims.relist(tree, queue, key, |_| {});
            self.changed.push(queue);
        }
        self.changed.push(QueueId::ROOT);
    }
}
