//! Fair shares: what the order of grants arrives at once tasks end.
//!
//! Each line's share is kept as a number, between its minimum and its demand. Each slot of it has
//! the `place` in the order that the line would have when it was granted that slot, and a queue's
//! slots have places among its siblings in the same way. The shares are right when no slot is left
//! over that a line could use, and none could move to a place before its present one.
//! [`Shares::step`] makes one of those `moves`, so the work is in proportion to the shares that
//! change, not to the number of lines.

mod at_root;
mod in_queues;
mod moves;
mod place;
mod standings;
mod trial;

use at_root::AtRoot;
use in_queues::InQueues;
pub(super) use moves::Revoked;
use place::Part;
pub(super) use place::{Layer, Stake};
use standings::Standings;
use trial::Trial;
pub(super) use trial::Turn;

use super::accounts::LineId;
use super::queues::{QueueId, Tree};
use crate::fit::{ProfileId, Tally};

/// What a [step](Shares::step) has come to.
pub(super) enum Step {
    Settled,
    Moved,
    /// The caller must take this away.
    Revoke(Revoked),
}

#[derive(Default)]
pub(super) struct Shares {
    standings: Standings,
    len: usize,
    at_root: AtRoot,
    in_queues: InQueues,
}

impl Shares {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The slots that exist, against the shares.
    pub(super) fn tally(&self) -> &Tally {
        self.standings.tally()
    }

    #[inline]
    pub(super) fn of(&self, line: LineId) -> usize {
        self.standings.get(line).map_or(0, |part| part.share)
    }

    /// With the reserves of the queues in it.
    pub(super) fn of_queue(&self, queue: QueueId) -> usize {
        self.standings.usage().of(queue)
    }

    pub(super) fn begin_policy(&mut self, tree: &Tree) {
        self.standings.begin_policy(tree);
    }

    /// Takes in the queue's new options.
    pub(super) fn refresh(&mut self, tree: &Tree, queue: QueueId) {
        self.standings.refresh(tree, queue);
        self.in_queues.note_options(tree, queue);
        self.in_queues.note_change();
    }

    pub(super) fn set_slots(&mut self, own: ProfileId, slots: usize) {
        self.standings.set_slots(own, slots);
        self.in_queues.note_change();
    }

    /// Says by how many slots that may have made room for another's minimum.
    pub(super) fn set(&mut self, tree: &Tree, line: LineId, stake: Stake) -> usize {
        let old = self.standings.get(line).copied();
        if old.is_some_and(|old| old.stake == stake) {
            return 0;
        }
        // Taking what is left over at once saves a step. Later steps pass it on if need be.
        let share =
            old.map_or(0, |old| old.share) + self.standings.room(tree, stake.queue, stake.profile);
        let share = share.clamp(stake.floor, stake.cap);
        self.len += usize::from(old.is_none());
        self.standings.replace(tree, line, Part { stake, share });
        self.in_queues.note_change();
        old.map_or(0, |old| {
            let pairs =
                [(old.share, share), (old.stake.floor, stake.floor), (old.stake.kept, stake.kept)];
            pairs.into_iter().fold(0, |most, (old, new)| most.max(old.saturating_sub(new)))
        })
    }

    /// Gives the share that it had.
    pub(super) fn remove(&mut self, tree: &Tree, line: LineId) -> usize {
        let Some(&old) = self.standings.get(line) else { return 0 };
        let stake = Stake { held: None, ..old.stake.without(Layer::Kept) };
        self.standings.replace(tree, line, Part { stake, share: 0 });
        self.standings.changes().lines.pop_if(|last| *last == line);
        self.standings.remove(line);
        self.in_queues.note_change();
        self.len -= 1;
        old.share
    }

    /// Moves some slots to where they belong.
    #[inline]
    pub(super) fn step(&mut self, tree: &Tree) -> Step {
        let Self { standings, at_root, in_queues, .. } = self;
        let next = match at_root.next(standings) {
            None if standings.has_policy() => in_queues.next(standings, tree),
            next => next,
        };
        let Some(next) = next else { return Step::Settled };
        in_queues.note_change();
        next.make(standings, tree).map_or(Step::Moved, Step::Revoke)
    }

    /// Adds a line to those whose client's minimum waits to be tried, or takes it out.
    pub(super) fn set_applying(
        &mut self,
        tree: &Tree,
        (line, stake): (LineId, Stake),
        is_applying: bool,
    ) {
        self.standings.set_applying(tree, stake.queue, stake.place_of_minimum(line), is_applying);
    }

    pub(super) fn first_applicant(&self) -> Option<LineId> {
        self.standings.first_applicant()
    }

    /// See [`Trial::run`]. The shares have settled.
    pub(super) fn try_to_admit(
        &mut self,
        tree: &Tree,
        stakes: &[(LineId, Stake)],
        turn: Turn,
    ) -> Result<Vec<Revoked>, usize> {
        Trial::new(&mut self.standings, tree, turn).run(stakes)
    }

    /// The lines whose share has changed since the last call. Without a policy, only those of clients
    /// that are told.
    pub(super) fn take_news(&mut self) -> impl Iterator<Item = LineId> {
        self.standings.changes().lines.drain(..)
    }

    /// Recounts the sums and the orders, and compares the stakes with those `expected`.
    pub(super) fn check(&self, tree: &Tree, expected: impl Fn(LineId) -> Option<Stake>) {
        let is_current = |&(line, part): &(LineId, &Part)| {
            assert!(expected(line).is_none_or(|stake| stake == part.stake), "{part:?} is stale");
            true
        };
        assert_eq!(self.standings.check(tree).filter(is_current).count(), self.len);
    }
}
