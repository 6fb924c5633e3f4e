//! The ways in which slots move between shares.

use std::cmp::Reverse;

use super::place::{Layer, Place};
use super::standings::Standings;
use crate::fit::ProfileId;
use crate::pool::driver::books::accounts::LineId;
use crate::pool::driver::books::queues::{Member, QueueId, Tree};

/// One step towards the right shares. Its places are in the rungs of `queue`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    /// Gives out some of what is left over.
    Grow { queue: QueueId, gain: Place },
    /// Takes back some of the slots that are `missing`.
    Shrink { queue: QueueId, loss: Place, missing: usize },
    /// Moves slots until the levels meet, or one of the two is at a bound.
    Trade { queue: QueueId, gain: Place, loss: Place },
    /// Takes a layer of a minimum away.
    Revoke { layer: Layer, loss: Place },
}

/// A line whose client is to lose that layer of its minimum, for all its profiles.
pub(in crate::pool::driver::books) type Revoked = (LineId, Layer);

impl Move {
    /// Only the caller knows a client's other lines, so it is left to revoke a minimum.
    #[inline]
    pub(super) fn make(self, standings: &mut Standings, tree: &Tree) -> Option<Revoked> {
        match self {
            Self::Grow { queue, gain } => grow(standings, tree, queue, gain),
            Self::Shrink { queue, loss, missing } => shrink(standings, tree, queue, loss, missing),
            Self::Trade { queue, gain, loss } => trade(standings, tree, queue, gain, loss),
            Self::Revoke { layer, loss } => {
                return Some((revoked(standings, tree, layer, loss), layer));
            }
        }
        None
    }
}

/// The line that stands behind a `loss` of elastic slots.
#[inline]
pub(super) fn loser(standings: &Standings, loss: Place) -> LineId {
    standings.losses(Layer::Elastic).leaf(Reverse(loss), loss.profile.0)
}

/// The same for a minimum. No trade makes up for taking the wrong one, so in each queue it is the last
/// of all whose slots would do.
pub(super) fn revoked(standings: &Standings, tree: &Tree, layer: Layer, mut loss: Place) -> LineId {
    let profile = loss.profile.0;
    loop {
        let queue = match loss.member {
            Member::Leaf(line) => return line,
            Member::Queue(queue) => queue,
        };
        let would_do = |other| {
            other == profile
                || (!tree.counts_apart(tree.parent(queue))
                    && standings.tally().any_room() >= 0
                    && standings.can_move(other, profile))
        };
        let last = standings.losses(layer).firsts(queue).filter(|loss| would_do(loss.1)).min();
        (Reverse(loss), _) = last.expect("a listed queue has a member");
    }
}

/// The line gets only its part. Trades even out the rest.
fn grow(standings: &mut Standings, tree: &Tree, queue: QueueId, gain: Place) {
    let (profile, gains) = (gain.profile.0, standings.gains());
    let line = gains.leaf(gain, profile);
    let (part, rivals) =
        (standings.part(line), gains.rung(queue, profile).map_or(1, |rung| rung.len()));
    let slots = standings.room(tree, part.stake.queue, profile).div_ceil(rivals);
    debug_assert!(slots > 0);
    standings.set_share(tree, line, part.stake.cap.min(part.share + slots));
}

fn shrink(standings: &mut Standings, tree: &Tree, queue: QueueId, loss: Place, missing: usize) {
    let line = loser(standings, loss);
    let (part, rung) =
        (standings.part(line), standings.losses(Layer::Elastic).rung(queue, loss.profile.0));
    let slots = missing.div_ceil(rung.map_or(1, |rung| rung.len()));
    let slots = slots.min(standings.to_spare(tree, part.stake.queue, queue));
    standings.set_share(tree, line, part.stake.floor.max(part.share.saturating_sub(slots)));
}

fn trade(standings: &mut Standings, tree: &Tree, queue: QueueId, gain: Place, loss: Place) {
    let (to, from, tally) = (gain.profile.0, loss.profile.0, standings.tally());
    let (gainer, loser) = (standings.gains().leaf(gain, to), loser(standings, loss));
    let (poor, rich) = (standings.part(gainer), standings.part(loser));
    let mut slots = (poor.stake.cap - poor.share).min(rich.share - rich.stake.floor);
    if gain.precedence == loss.precedence {
        let level = standings.level(tree, loss.member, from);
        slots = slots.min(level.surplus_over(standings.level(tree, gain.member, to)).max(1));
    }
    if to != from && to != ProfileId::UNKNOWN {
        slots = slots.min(tally.own_room(to) + tally.any_room() as usize + tally.overflow(from));
    }
    slots = slots.min(standings.to_fill(tree, poor.stake.queue, queue));
    slots = slots.min(standings.to_spare(tree, rich.stake.queue, queue));
    debug_assert!(slots > 0);
    standings.set_share(tree, loser, rich.share - slots);
    standings.set_share(tree, gainer, poor.share + slots);
}
