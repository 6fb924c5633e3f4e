//! Tries to set a client's minimum aside, whole, under a policy.
//!
//! The minimum must win its first slot as any request does. Like a request that collects, it then
//! takes elastic slots from all who have no precedence over it, and minimums from those that it has
//! precedence over. If that is not enough, all is put back.

use std::cmp::Reverse;

use super::moves::{Revoked, loser, revoked};
use super::place::{Layer, Part, Place, Stake};
use super::standings::Standings;
use crate::pool::driver::books::accounts::LineId;
use crate::pool::driver::books::queues::{Member, QueueId, Tree};
use crate::pool::driver::books::rank::Precedence;

/// Whether a minimum may take slots from those that are its equals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::pool::driver::books) enum Turn {
    /// Only if it comes first for one of them.
    Open,
    /// It has won a slot, or holds some.
    Won,
    /// It may take none from anyone.
    Forfeited,
}

pub(super) struct Trial<'a> {
    standings: &'a mut Standings,
    tree: &'a Tree,
    /// The slots that it still needs, of all profiles.
    rest: usize,
    turn: Turn,
    undo: Vec<(LineId, Part)>,
    revoked: Vec<Revoked>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(standings: &'a mut Standings, tree: &'a Tree, turn: Turn) -> Self {
        Self { standings, tree, rest: 0, turn, undo: Vec::new(), revoked: Vec::new() }
    }

    /// Raises the lines of one client, which have no elastic slots, to the floors of these `stakes`.
    /// If it cannot, it says by how many slots things must loosen before another try can succeed.
    pub(super) fn run(mut self, stakes: &[(LineId, Stake)]) -> Result<Vec<Revoked>, usize> {
        let lack = |(line, stake): &(LineId, Stake)| stake.floor - self.standings.part(*line).share;
        self.rest = stakes.iter().map(lack).sum();
        // The fussier profiles go first.
        for &(line, stake) in stakes.iter().rev() {
            if let Err(short) = self.raise(line, stake) {
                let short = if self.turn == Turn::Won {
                    short.min(self.to_guarantee(stake.queue))
                } else {
                    1
                };
                self.undo
                    .into_iter()
                    .rev()
                    .for_each(|(line, part)| self.standings.replace(self.tree, line, part));
                return Err(short);
            }
        }
        Ok(self.revoked)
    }

    fn raise(&mut self, line: LineId, stake: Stake) -> Result<(), usize> {
        loop {
            let share = self.standings.part(line).share;
            let lack = stake.floor - share;
            let slots = lack.min(self.standings.room(self.tree, stake.queue, stake.profile));
            if slots > 0 {
                // The shares have settled, so nobody wants what was left over.
                if self.turn == Turn::Open && self.revoked.is_empty() {
                    self.turn = Turn::Won;
                }
                let (share, old) = (share + slots, self.standings.part(line).stake);
                self.set(line, Part { stake: Stake { floor: share, cap: share, ..old }, share });
                self.rest -= slots;
            } else if lack == 0 {
                return Ok(());
            } else if self.turn == Turn::Forfeited {
                return Err(lack);
            } else {
                let find = |layer| self.source(line, stake, layer).map(|found| (layer, found));
                let (layer, (queue, loss)) = Layer::ALL.into_iter().find_map(find).ok_or(lack)?;
                self.take(layer, queue, loss, lack);
            }
        }
    }

    /// A loss that the line can bring about, and the queue in whose rungs that is. The nearest come
    /// first, since they use up no guarantee.
    fn source(&self, line: LineId, stake: Stake, layer: Layer) -> Option<(QueueId, Place)> {
        let (standings, tree) = (&*self.standings, self.tree);
        let (losses, has_slot) =
            (standings.losses(layer), standings.tally().room(stake.profile) > 0);
        let mut own = stake.place_of_minimum(line);
        for (queue, room) in standings.rooms(tree, stake.queue) {
            let profiles = losses.firsts(queue).map(|(_, profile)| profile);
            let last = profiles
                .filter(|&profile| has_slot || standings.can_move(profile, stake.profile))
                .filter_map(|profile| {
                    losses.rung(queue, profile)?.iter().find(|l| l.0.member != own.member)
                })
                .min();
            let is_beaten = |loss: &Place| {
                let has_turn =
                    self.turn == Turn::Won || matches!(own.member, Member::Leaf(_)) || own < *loss;
                own.precedence < loss.precedence
                    || (own.precedence == loss.precedence && layer == Layer::Elastic && has_turn)
            };
            if let Some(loss) = last.map(|&Reverse(loss)| loss).filter(is_beaten) {
                return Some((queue, loss));
            }
            // Nothing that is given up outside a full queue is of use in it.
            if room == 0 || queue == QueueId::ROOT {
                break;
            }
            let slots = standings.usage().of(queue) + self.rest;
            let precedence = Precedence::of_queue(tree.options(queue), slots);
            own = Place { precedence, ..standings.place_of(tree, queue, stake.profile, 0) };
        }
        None
    }

    fn take(&mut self, layer: Layer, queue: QueueId, loss: Place, lack: usize) {
        let line = match layer {
            Layer::Elastic => loser(self.standings, loss),
            _ => revoked(self.standings, self.tree, layer, loss),
        };
        let Part { stake, share } = self.standings.part(line);
        if layer == Layer::Elastic {
            let slots = lack.min(self.standings.to_spare(self.tree, stake.queue, queue));
            self.set(line, Part { stake, share: stake.floor.max(share.saturating_sub(slots)) });
            self.turn = Turn::Won;
        } else {
            let stake = stake.without(layer);
            self.set(line, Part { stake, share: stake.floor });
            self.revoked.push((line, layer));
        }
    }

    /// By how many slots it misses the nearest guarantee that would give it precedence.
    fn to_guarantee(&self, queue: QueueId) -> usize {
        let guarantees =
            self.tree.path(queue).map(|queue| (queue, self.tree.options(queue).min_slots));
        let beyond =
            |(queue, min)| (self.standings.usage().of(queue) + self.rest).saturating_sub(min);
        guarantees
            .filter(|(_, min)| *min > 0)
            .map(beyond)
            .filter(|&slots| slots > 0)
            .fold(usize::MAX, usize::min)
    }

    fn set(&mut self, line: LineId, part: Part) {
        self.undo.push((line, self.standings.part(line)));
        self.standings.replace(self.tree, line, part);
    }
}
