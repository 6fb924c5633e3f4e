//! Finds the moves that only a policy calls for: those within queues, those for their limits and
//! reserves, and the revoking of minimums.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem;

use super::moves::Move;
use super::place::{Layer, Place};
use super::standings::Standings;
use crate::collections::Worklist;
use crate::fit::ProfileId;
use crate::pool::driver::books::queues::{QueueId, Tree};

#[derive(Default)]
pub(super) struct InQueues {
    /// The queues that keep a reserve, and those of them in which some of it is unused but wanted.
    reserving: BTreeSet<QueueId>,
    hungry: BTreeSet<QueueId>,
    /// Those whose elastic slots are in order, and whose minimums have yet to be looked at.
    to_revoke_in: Worklist<QueueId>,
    /// Those with a move that only the state of other queues rules out.
    held_back: Worklist<QueueId>,
    /// Whether anything has changed since those were looked at.
    has_news: bool,
}

impl InQueues {
    pub(super) fn note_options(&mut self, tree: &Tree, queue: QueueId) {
        match tree.options(queue).reserve() {
            0 => self.reserving.remove(&queue),
            _ => self.reserving.insert(queue),
        };
    }

    pub(super) fn note_change(&mut self) {
        self.has_news = true;
    }

    /// The elastic slots of the root are in order, as far as they can be.
    pub(super) fn next(&mut self, standings: &mut Standings, tree: &Tree) -> Option<Move> {
        if let found @ Some(_) = self.cut_back(standings) {
            return found;
        }
        loop {
            while let Some(queue) = standings.changes().queues.pop() {
                if tree.has(queue) {
                    self.to_revoke_in.push(queue);
                    if let found @ Some(_) = self.elastic_move(standings, tree, queue) {
                        standings.changes().queues.push(queue);
                        return found;
                    }
                }
            }
            if let found @ Some(_) = self.fill_a_reserve(standings, tree) {
                return found;
            }
            while let Some(queue) = self.to_revoke_in.pop() {
                if tree.has(queue)
                    && let found @ Some(_) = self.revocation(standings, tree, queue)
                {
                    self.to_revoke_in.push(queue);
                    return found;
                }
            }
            if !mem::take(&mut self.has_news) {
                return None;
            }
            self.held_back.move_to(&mut standings.changes().queues);
        }
    }

    /// If more is shared out than there is, the pledges go next, and then what is within reserves.
    fn cut_back(&self, standings: &Standings) -> Option<Move> {
        let tally = standings.tally();
        let (any_room, total_room) = (tally.any_room(), tally.total_room());
        if any_room >= 0 && total_room >= standings.usage().reserved() as i64 {
            return None;
        }
        let missing = -(if any_room < 0 { any_room } else { total_room.min(0) }) as usize;
        let helps = |profile| any_room >= 0 || tally.overflow(profile) > 0;
        let reserving = self.reserving.iter().copied().take_while(|_| missing > 0);
        let mut queues = [QueueId::ROOT].into_iter().chain(reserving);
        queues.find_map(|queue| give_up(standings, queue, missing.max(1), helps))
    }

    fn elastic_move(&mut self, standings: &Standings, tree: &Tree, queue: QueueId) -> Option<Move> {
        if queue == QueueId::ROOT {
            return None;
        }
        let usage = standings.usage();
        if usage.unused(queue) > 0 && standings.gains().firsts(queue).next().is_some() {
            self.hungry.insert(queue);
        }
        if let over @ 1.. = usage.of(queue).saturating_sub(tree.options(queue).max_slots) {
            return give_up(standings, queue, over, |_| true);
        }
        let (gain, loss) = self.pair(standings, tree, queue, Layer::Elastic)?;
        Some(Move::Trade { queue, gain, loss })
    }

    /// The root cannot see to these if a queue above them is full.
    fn fill_a_reserve(&mut self, standings: &Standings, tree: &Tree) -> Option<Move> {
        let gains = |queue| standings.gains().firsts(queue);
        self.hungry
            .retain(|&queue| standings.usage().unused(queue) > 0 && gains(queue).next().is_some());
        self.hungry.iter().find_map(|&queue| {
            let (gain, _) =
                gains(queue).filter(|gain| standings.room(tree, queue, gain.1) > 0).min()?;
            Some(Move::Grow { queue, gain })
        })
    }

    fn revocation(&mut self, standings: &Standings, tree: &Tree, queue: QueueId) -> Option<Move> {
        [Layer::Pledged, Layer::Kept].into_iter().find_map(|layer| {
            let (_, loss) = self.pair(standings, tree, queue, layer)?;
            if is_contested(standings, tree, queue, loss.profile.0) {
                self.held_back.push(queue);
                return None;
            }
            Some(Move::Revoke { layer, loss })
        })
    }

    /// A member of `queue` that should have slots of that layer, and one that has them.
    fn pair(
        &mut self,
        standings: &Standings,
        tree: &Tree,
        queue: QueueId,
        layer: Layer,
    ) -> Option<(Place, Place)> {
        let (gains, losses) = (standings.gains(), standings.losses(layer));
        let is_due = |(gain, loss): &(Place, Place)| match layer {
            Layer::Elastic => gain < loss,
            _ => gain.precedence < loss.precedence,
        };
        let first = |is_eligible: &dyn Fn(ProfileId) -> bool| {
            gains.firsts(queue).filter(|gain| is_eligible(gain.1)).min().map(|gain| gain.0)
        };
        let last = |is_eligible: &dyn Fn(ProfileId) -> bool| {
            losses.firsts(queue).filter(|loss| is_eligible(loss.1)).min().map(|loss| loss.0.0)
        };
        let latest = last(&|_| true)?;
        let (earliest, _) = first(&|_| true).map(|gain| (gain, latest)).filter(is_due)?;
        let of_one = |(Reverse(loss), profile)| Some((gains.first(queue, profile)?, loss));
        let may_cross = !tree.counts_apart(queue) && standings.tally().any_room() >= 0;
        let across = [
            first(&|profile| standings.is_easy(profile)).zip(Some(latest)),
            Some(earliest).zip(last(&|profile| standings.tally().overflow(profile) > 0)),
        ];
        let pairs = losses
            .firsts(queue)
            .filter_map(of_one)
            .chain(across.into_iter().flatten().filter(|_| may_cross));
        let found = pairs.filter(is_due).max_by_key(|pair| pair.1);
        self.held_back.extend((found.is_none() && !tree.counts_apart(queue)).then_some(queue));
        found
    }
}

/// Takes elastic slots from a member of `queue`, or else a pledge, of a profile that `helps`.
fn give_up(
    standings: &Standings,
    queue: QueueId,
    missing: usize,
    helps: impl Fn(ProfileId) -> bool,
) -> Option<Move> {
    let last = |layer| standings.losses(layer).firsts(queue).filter(|loss| helps(loss.1)).min();
    match last(Layer::Elastic) {
        Some((Reverse(loss), _)) => Some(Move::Shrink { queue, loss, missing }),
        None => last(Layer::Pledged)
            .map(|(loss, _)| Move::Revoke { layer: Layer::Pledged, loss: loss.0 }),
    }
}

/// Whether a slot that is given up in `queue` would go to a member of some queue above it. Then its
/// own members gain nothing by revoking each other's minimums.
fn is_contested(standings: &Standings, tree: &Tree, queue: QueueId, profile: ProfileId) -> bool {
    let is_felt_above =
        |&queue: &QueueId| standings.usage().of(queue) > tree.options(queue).reserve();
    tree.path(queue).take_while(is_felt_above).any(|queue| {
        let (parent, last) = (tree.parent(queue), standings.place_of(tree, queue, profile, 1));
        let competes = |other| {
            other == profile || (!tree.counts_apart(parent) && standings.can_move(profile, other))
        };
        standings.gains().firsts(parent).any(|(gain, other)| competes(other) && gain < last)
    })
}
