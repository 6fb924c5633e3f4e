//! Finds the slots to recall for one more of a client's requests: enough for all of it, or none.

use smallvec::SmallVec;

use super::leases::{Leases, State};
use super::parties::{Parties, Victim, owed};
use super::{Head, Scene};
use crate::fit::ProfileId;
use crate::pool::driver::books::accounts::{Accounts, LineId};
use crate::pool::driver::books::queues::{Member, QueueId};
use crate::pool::driver::books::rank::Precedence;
use crate::pool::driver::books::shares::Shares;
use crate::time::Timestamp;

/// So many victims of one rung are looked at, for one that is above its share.
const LOOKS: usize = 16;

/// What the request lacks of one profile.
struct Want {
    line: LineId,
    slots: usize,
    earmarked: usize,
}

pub(super) struct Claim<'a> {
    pub(super) leases: &'a mut Leases,
    pub(super) parties: &'a mut Parties,
    pub(super) accounts: &'a Accounts,
    pub(super) shares: &'a Shares,
    pub(super) deadline: Timestamp,
}

/// A claim on its way.
struct Progress {
    queue: QueueId,
    priority: i32,
    /// The slots that it still needs, of all profiles.
    rest: usize,
    /// Those of its queues that were below their guarantee when it began.
    wronged: SmallVec<[QueueId; 4]>,
    /// The cells that it has recalled, and how they stood.
    taken: Vec<(u32, State)>,
    /// The free slots that it counts on.
    free: SmallVec<[(ProfileId, usize); 2]>,
    supposed: SmallVec<[(LineId, usize); 2]>,
}

impl Claim<'_> {
    /// Gives the cells that it has recalled, with how they stood before.
    pub(super) fn make(mut self, line: LineId, scene: &impl Scene) -> Vec<(u32, State)> {
        let Some(wants) = self.wants(line, scene) else { return Vec::new() };
        let (tree, account) =
            (self.accounts.tree(), self.accounts.get(self.accounts.owner(line).0));
        let is_wronged =
            |&queue: &QueueId| self.parties.usage().of(queue) < tree.options(queue).min_slots;
        let mut progress = Progress {
            queue: account.queue,
            priority: account.options.priority,
            rest: wants.iter().map(|want| want.slots).sum(),
            wronged: tree.path(account.queue).filter(is_wronged).collect(),
            taken: Vec::new(),
            free: SmallVec::new(),
            supposed: SmallVec::new(),
        };
        wants.iter().for_each(|want| self.suppose(want.line, want.earmarked, &mut progress));
        let is_met = wants.iter().all(|want| self.meet(want, scene, &mut progress));
        for (line, slots) in progress.supposed {
            self.parties.suppose(line, self.accounts, slots, 0);
        }
        if !is_met {
            progress.taken.drain(..).rev().for_each(|(cell, state)| self.set(cell, state));
        }
        // The queues were listed with the supposed slots.
        self.enter(line);
        progress.taken
    }

    /// What is lacking for the next request, if the client's share covers that. Indefinite requests
    /// count as one, since a part of a streaming job is of no use.
    fn wants(&self, line: LineId, scene: &impl Scene) -> Option<SmallVec<[Want; 2]>> {
        let (accounts, Head { needs, is_indefinite }) = (self.accounts, scene.head(line)?);
        let lines = accounts.lines_of(accounts.owner(line).0).iter().rev();
        let size = |profile, line| match is_indefinite {
            true => accounts.line(line).waiting_indefinitely(),
            false => needs.iter().find(|part| part.0 == profile).map_or(0, |part| part.1),
        };
        let parts =
            lines.map(|&(profile, line)| (line, size(profile, line))).filter(|part| part.1 > 0);
        let covered = |line| self.leases.awaited(line).len() + scene.earmarked(line);
        let requests = parts.clone().map(|(line, size)| covered(line) / size).min()? + 1;
        let want = |(line, size): (_, usize)| {
            let (slots, earmarked) =
                ((requests * size).saturating_sub(covered(line)), scene.earmarked(line));
            let is_owed = requests * size <= owed(line, accounts, self.shares);
            is_owed.then_some(Want { line, slots, earmarked })
        };
        parts.map(want).collect()
    }

    fn meet(&mut self, want: &Want, scene: &impl Scene, progress: &mut Progress) -> bool {
        let (tree, requirement) = (self.accounts.tree(), self.accounts.owner(want.line).1);
        let all_slots = self.shares.tally().slots(ProfileId::UNKNOWN);
        let mut free = scene.free(requirement, &progress.free);
        // If enough slots are free, it only lacks room under a limit, which any slot would make.
        let takes_any = free >= owed(want.line, self.accounts, self.shares);
        let fits = |own: ProfileId| takes_any || own.fits(requirement);
        let mut lack = want.slots;
        while lack > 0 {
            let usage = self.parties.usage();
            let slots = lack.min(free).min(usage.room(tree, progress.queue, all_slots));
            if slots > 0 {
                self.suppose(want.line, slots, progress);
                progress.free.push((requirement, slots));
                (free, lack, progress.rest) = (free - slots, lack - slots, progress.rest - slots);
                continue;
            }
            let full = usage.rooms(tree, progress.queue, all_slots).find(|room| room.1 == 0);
            if usage.is_overfull(tree, progress.queue, all_slots) {
                return false;
            }
            let victim = self.victim(progress, full.map_or(QueueId::ROOT, |room| room.0), fits);
            let Some(cell) = victim.and_then(|line| self.leases.least_loss(line, fits)) else {
                return false;
            };
            let old = self.leases.get(cell).expect("it is leased").state;
            let (deadline, takeovers) = match old {
                State::Recalled { deadline, takeovers, .. } => (deadline, takeovers + 1),
                State::Lapsing { deadline } => (deadline, 0),
                _ => (self.deadline, 0),
            };
            self.set(cell, State::Recalled { claimant: want.line, deadline, takeovers });
            progress.taken.push((cell, old));
            (lack, progress.rest) = (lack - 1, progress.rest - 1);
        }
        true
    }

    /// The line that loses least, of those in `scope` that the claim has precedence over. Strangers go
    /// before the client's own neighbours.
    fn victim(
        &self,
        progress: &Progress,
        scope: QueueId,
        fits: impl Fn(ProfileId) -> bool,
    ) -> Option<LineId> {
        let (tree, victims) = (self.accounts.tree(), self.parties.victims());
        let below_scope = tree.path(progress.queue).take_while(|&queue| queue != scope);
        let owns = SmallVec::<[_; 4]>::from_iter([None].into_iter().chain(below_scope.map(Some)));
        let mut victim = owns.into_iter().rev().find_map(|own| {
            let queue = own.map_or(progress.queue, |own| tree.parent(own));
            let precedence = own.map_or(Precedence::ordinary(progress.priority), |own| {
                Precedence::of_queue(
                    tree.options(own),
                    self.parties.usage().of(own) + progress.rest,
                )
            });
            // A request that goes beyond the guarantee may still have what others hold beyond their shares.
            let is_wronged = own.is_some_and(|own| progress.wronged.contains(&own));
            let is_beaten = |victim: &&Victim| {
                let is_in_excess = victim.excess.0 > 0 || !victim.is_whole;
                Some(victim.member) != own.map(Member::Queue)
                    && (precedence < Precedence::ordinary(victim.priority)
                        || (is_wronged && is_in_excess))
            };
            let rungs = victims.firsts(queue).filter(|first| fits(first.1));
            rungs
                .filter_map(|(_, own)| victims.rung(queue, own)?.iter().take(LOOKS).find(is_beaten))
                .min()
                .copied()
        })?;
        loop {
            match victim.member {
                Member::Leaf(line) => return Some(line),
                Member::Queue(queue) => {
                    victim = victims.firsts(queue).filter(|first| fits(first.1)).min()?.0
                }
            }
        }
    }

    fn suppose(&mut self, line: LineId, slots: usize, progress: &mut Progress) {
        self.parties.suppose(line, self.accounts, 0, slots);
        progress.supposed.push((line, slots));
    }

    fn set(&mut self, cell: u32, state: State) {
        let old = self.leases.set(cell, state);
        self.enter(old.line);
        for state in [old.state, state] {
            if let State::Recalled { claimant, .. } = state {
                self.enter(claimant);
            }
        }
    }

    fn enter(&mut self, line: LineId) {
        self.parties.enter(line, self.accounts, self.shares, self.leases);
    }
}
