//! The shares as they stand, and in each queue the order of those who could gain or lose a slot.

use std::cmp::Reverse;

use super::place::{Layer, Part, Place};
use crate::collections::{IdMap, Worklist};
use crate::fit::{PerProfile, ProfileId, ProfileSet, Tally};
use crate::pool::driver::books::accounts::LineId;
use crate::pool::driver::books::queues::{Ladder, Member, QueueId, Tree, Usage};
use crate::pool::driver::books::rank::{Level, Precedence};

/// Applicants may want several profiles, so they all stand on the rungs of this one.
const APPLYING: ProfileId = ProfileId::UNKNOWN;

/// What has changed, for whoever puts the shares right to take out.
#[derive(Default)]
pub(super) struct Changes {
    /// Those whose slots, shares or rungs in the root have.
    pub(super) profiles: ProfileSet,
    /// Those whose share or rungs have. Only under a policy.
    pub(super) queues: Worklist<QueueId>,
    /// Those whose share has, if their client is told or there is a policy.
    pub(super) lines: Vec<LineId>,
}

#[derive(Default)]
pub(super) struct Standings {
    parts: IdMap<LineId, Part>,
    /// The slots that exist, against the shares.
    tally: Tally,
    gains: Ladder<Place>,
    /// By layer, the last first.
    losses: [Ladder<Reverse<Place>>; 3],
    /// The minimums that wait to be tried.
    applicants: Ladder<Place>,
    /// Without a policy nothing below is kept up, and all lines are in the root.
    has_policy: bool,
    shares: Usage,
    /// What is held by clients that are told their shares.
    told: Usage,
    changes: Changes,
}

impl Standings {
    #[inline]
    pub(super) fn tally(&self) -> &Tally {
        &self.tally
    }

    #[inline]
    pub(super) fn get(&self, line: LineId) -> Option<&Part> {
        self.parts.get(line)
    }

    #[inline]
    pub(super) fn part(&self, line: LineId) -> Part {
        self.parts[line]
    }

    #[inline]
    pub(super) fn gains(&self) -> &Ladder<Place> {
        &self.gains
    }

    #[inline]
    pub(super) fn losses(&self, layer: Layer) -> &Ladder<Reverse<Place>> {
        &self.losses[layer as usize]
    }

    #[inline]
    pub(super) fn has_policy(&self) -> bool {
        self.has_policy
    }

    /// The shares by queue.
    #[inline]
    pub(super) fn usage(&self) -> &Usage {
        &self.shares
    }

    #[inline]
    pub(super) fn changes(&mut self) -> &mut Changes {
        &mut self.changes
    }

    pub(super) fn begin_policy(&mut self, tree: &Tree) {
        self.has_policy = true;
        for (_, Part { stake, share }) in self.parts.iter() {
            self.shares.replace(tree, (stake.queue, stake.profile), 0, *share);
            self.told.replace(tree, (stake.queue, stake.profile), 0, stake.held.unwrap_or(0));
        }
    }

    pub(super) fn set_slots(&mut self, own: ProfileId, slots: usize) {
        if self.tally.slots(own) != slots {
            self.tally.set_slots(own, slots);
            self.changes.profiles.insert(own);
        }
    }

    /// Each queue from `queue` up, with how many more slots its limit allows there.
    #[inline]
    pub(super) fn rooms(
        &self,
        tree: &Tree,
        queue: QueueId,
    ) -> impl Iterator<Item = (QueueId, usize)> {
        self.shares.rooms(tree, queue, self.tally.slots(ProfileId::UNKNOWN))
    }

    /// How many more slots of `profile` could be shared out in `queue`, at no loss to anyone.
    #[inline]
    pub(super) fn room(&self, tree: &Tree, queue: QueueId, profile: ProfileId) -> usize {
        let room = self.tally.room(profile);
        match self.has_policy && room > 0 {
            true => self.rooms(tree, queue).fold(room, |least, (_, room)| least.min(room)),
            false => room,
        }
    }

    /// Whether `to` could have the slot that `from` gives up, or another in its place.
    #[inline]
    pub(super) fn can_move(&self, from: ProfileId, to: ProfileId) -> bool {
        from == to || self.is_easy(to) || self.tally.overflow(from) > 0
    }

    /// Whether any slot that is given up makes room for `profile`.
    #[inline]
    pub(super) fn is_easy(&self, profile: ProfileId) -> bool {
        profile == ProfileId::UNKNOWN
            || self.tally.own_room(profile) > 0
            || self.tally.any_room() > 0
    }

    /// How many slots a line in `queue` can give up before a queue below `top` is down to its
    /// guarantee, and so has another place.
    #[inline]
    pub(super) fn to_spare(&self, tree: &Tree, queue: QueueId, top: QueueId) -> usize {
        let below = tree.path(queue).take_while(|&queue| queue != top);
        let spare =
            below.map(|queue| self.shares.of(queue).saturating_sub(tree.options(queue).min_slots));
        spare.filter(|&slots| slots > 0).fold(usize::MAX, usize::min)
    }

    /// How many it can gain before one is up to its guarantee or its maximum.
    #[inline]
    pub(super) fn to_fill(&self, tree: &Tree, queue: QueueId, top: QueueId) -> usize {
        let lack = |queue| {
            let (options, share) = (tree.options(queue), self.shares.of(queue));
            (if share < options.min_slots { options.min_slots } else { options.max_slots }) - share
        };
        tree.path(queue).take_while(|&queue| queue != top).map(lack).fold(usize::MAX, usize::min)
    }

    /// The level of a member, by which it is compared when `profile` is wanted.
    #[inline]
    pub(super) fn level(&self, tree: &Tree, member: Member<LineId>, profile: ProfileId) -> Level {
        match member {
            Member::Leaf(line) => Level::new(self.parts[line].share, self.parts[line].stake.weight),
            Member::Queue(queue) => {
                Level::new(self.shares.compared(tree, queue, profile), tree.options(queue).weight)
            }
        }
    }

    /// The place of the next slot of `queue`, or with a `back` of 1 that of its last.
    pub(super) fn place_of(
        &self,
        tree: &Tree,
        queue: QueueId,
        profile: ProfileId,
        back: usize,
    ) -> Place {
        place_of((&self.shares, &self.told), tree, queue, profile, back)
    }

    #[inline]
    pub(super) fn set_share(&mut self, tree: &Tree, line: LineId, share: usize) {
        self.replace(tree, line, Part { share, ..self.parts[line] });
    }

    /// The line has no share, and no stake in any.
    pub(super) fn remove(&mut self, line: LineId) {
        self.parts.remove(line);
    }

    #[inline]
    pub(super) fn replace(&mut self, tree: &Tree, line: LineId, new: Part) {
        let old = self.parts.get(line).copied();
        self.parts.insert(line, new);
        let at @ (queue, profile) = (new.stake.queue, new.stake.profile);
        let old_share = old.map_or(0, |old| old.share);
        let mut has_moved = new.share != old_share;
        if has_moved {
            self.tally.replace_wanted(profile, old_share, new.share);
            self.changes
                .lines
                .extend((self.has_policy || new.stake.held.is_some()).then_some(line));
        }
        let (before, after) = (old.and_then(|old| old.gain(line)), new.gain(line));
        if before != after {
            self.gains.replace(at, before, after);
            has_moved = true;
        }
        for &layer in &Layer::ALL[..if self.has_policy { Layer::ALL.len() } else { 1 }] {
            let (before, after) =
                (old.and_then(|old| old.loss(line, layer)), new.loss(line, layer));
            if before != after {
                self.losses[layer as usize].replace(at, before, after);
                has_moved = true;
            }
        }
        if self.has_policy {
            let held = [old, Some(new)].map(|part| part.and_then(|p| p.stake.held).unwrap_or(0));
            self.shares.replace(tree, at, old_share, new.share);
            self.told.replace(tree, at, held[0], held[1]);
            if has_moved || held[0] != held[1] {
                self.relist(tree, queue);
            }
        }
        if has_moved {
            self.changes.profiles.insert(profile);
        }
    }

    /// Adds a line to the applicants in its queue, or takes it out.
    pub(super) fn set_applying(
        &mut self,
        tree: &Tree,
        queue: QueueId,
        place: Place,
        is_applying: bool,
    ) {
        let place = Some(Place { profile: Reverse(APPLYING), ..place });
        let (old, new) = if is_applying { (None, place) } else { (place, None) };
        self.applicants.replace((queue, APPLYING), old, new);
        self.relist(tree, queue);
    }

    /// The applicant whose queues come first, and within its own the oldest of the highest priority.
    pub(super) fn first_applicant(&self) -> Option<LineId> {
        Some(self.applicants.leaf(self.applicants.first(QueueId::ROOT, APPLYING)?, APPLYING))
    }

    /// Takes in the queue's new options.
    pub(super) fn refresh(&mut self, tree: &Tree, queue: QueueId) {
        self.shares.refresh(tree, queue);
        self.told.refresh(tree, queue);
        self.relist(tree, queue);
    }

    /// Recounts the sums and the orders.
    pub(super) fn check(&self, tree: &Tree) -> impl Iterator<Item = (LineId, &Part)> {
        let (mut sums, mut places) = (PerProfile::<usize>::default(), [0; 4]);
        for (line, part) in self.parts.iter() {
            let (queue, profile) = (part.stake.queue, part.stake.profile);
            assert!((part.stake.floor..=part.stake.cap).contains(&part.share), "{part:?}");
            *sums.get_mut(profile) += part.share;
            if let Some(gain) = part.gain(line) {
                assert!(self.gains.rung(queue, profile).is_some_and(|rung| rung.contains(&gain)));
                places[3] += 1;
            }
            for (layer, loss) in Layer::ALL.map(|layer| (layer, part.loss(line, layer))) {
                let rung = self.losses(layer).rung(queue, profile);
                assert!(loss.is_none_or(|loss| rung.is_some_and(|rung| rung.contains(&loss))));
                places[layer as usize] += usize::from(loss.is_some());
            }
        }
        assert_eq!(self.losses.each_ref().map(Ladder::leaves), places[..3]);
        assert_eq!(self.gains.leaves(), places[3]);
        assert!(sums.iter().all(|(profile, &sum)| self.tally.wanted(profile) == sum));
        assert_eq!(self.tally.all_wanted(), sums.iter().map(|(_, sum)| sum).sum::<usize>());
        let parts = self.parts.iter().filter(|_| self.has_policy);
        self.shares.check(tree, parts.map(|(_, p)| (p.stake.queue, p.stake.profile, p.share)));
        self.parts.iter()
    }

    /// Moves the queue, and those above it, to where their shares now put them.
    fn relist(&mut self, tree: &Tree, queue: QueueId) {
        let Self { gains, losses, applicants, shares, told, changes, .. } = self;
        for queue in tree.path(queue) {
            let (options, share) = (tree.options(queue), shares.of(queue));
            let place = |profile, back| place_of((shares, told), tree, queue, profile, back);
            let is_at_top = tree.parent(queue) == QueueId::ROOT;
            let mut on_move = |profile| _ = is_at_top.then(|| changes.profiles.insert(profile));
            let has_room = share < options.max_slots;
            gains.relist(
                tree,
                queue,
                |_, profile| has_room.then(|| place(profile, 0)),
                &mut on_move,
            );
            for (layer, losses) in Layer::ALL.into_iter().zip(&mut *losses) {
                // What is given up within a reserve is no gain to anyone outside it.
                let safe = if layer == Layer::Kept { options.min_slots } else { options.reserve() };
                let key = |_, profile| (share > safe).then(|| Reverse(place(profile, 1)));
                losses.relist(tree, queue, key, &mut on_move);
            }
            let level = Level::new(share, options.weight);
            applicants.relist(
                tree,
                queue,
                |_, _| Some(Place { level, ..place(APPLYING, 0) }),
                |_| {},
            );
            changes.queues.push(queue);
        }
        changes.queues.push(QueueId::ROOT);
    }
}

#[inline]
fn place_of(
    (shares, told): (&Usage, &Usage),
    tree: &Tree,
    queue: QueueId,
    profile: ProfileId,
    back: usize,
) -> Place {
    let (options, slots) =
        (tree.options(queue), shares.compared(tree, queue, profile).saturating_sub(back));
    Place {
        precedence: Precedence::of_queue(options, shares.of(queue) + 1 - back),
        level: Level::new(slots, options.weight),
        is_unheld: told.compared(tree, queue, profile) <= slots,
        age: tree.age(queue),
        profile: Reverse(profile),
        member: Member::Queue(queue),
    }
}
