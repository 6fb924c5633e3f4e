//! Finds the next move among the members of the root, for any number of profiles.

use std::cmp::Reverse;

use super::moves::Move;
use super::place::{Layer, Place};
use super::standings::Standings;
use crate::collections::Tournament;
use crate::fit::ProfileId;
use crate::pool::driver::books::queues::QueueId;

const ROOT: QueueId = QueueId::ROOT;

#[derive(Default)]
pub(super) struct AtRoot {
    first_gain: Tournament<Place>,
    /// The same among the profiles that need no "any" slot for it.
    first_plain_gain: Tournament<Place>,
    last_loss: Tournament<Reverse<Place>>,
    /// The same among the profiles that would give up an "any" slot.
    last_any_loss: Tournament<Reverse<Place>>,
}

impl AtRoot {
    #[inline]
    pub(super) fn next(&mut self, standings: &mut Standings) -> Option<Move> {
        while let Some(profile) = standings.changes().profiles.pop() {
            if let Some((gain, loss)) = self.refresh(standings, profile) {
                return Some(Move::Trade { queue: ROOT, gain, loss });
            }
        }
        let first = |gains: &Tournament<Place>| gains.least().map(|least| least.0);
        let last = |losses: &Tournament<Reverse<Place>>| losses.least().map(|least| least.0.0);
        let (tally, reserved) = (standings.tally(), standings.usage().reserved() as i64);
        let (any_room, left) = (tally.any_room(), tally.total_room() - reserved);
        let shrink = |loss, missing| Move::Shrink { queue: ROOT, loss, missing };
        if any_room < 0 {
            let loss = last(&self.last_any_loss)?;
            return Some(shrink(loss, tally.overflow(loss.profile.0).min(-any_room as usize)));
        }
        if left < 0 {
            return Some(shrink(last(&self.last_loss)?, -left as usize));
        }
        let easy = first(if any_room > 0 { &self.first_gain } else { &self.first_plain_gain });
        if let Some(gain) = easy.filter(|_| left > 0) {
            return Some(Move::Grow { queue: ROOT, gain });
        }
        let trades = [
            easy.zip(last(&self.last_loss)),
            first(&self.first_gain).zip(last(&self.last_any_loss)),
        ];
        let (gain, loss) = trades.into_iter().flatten().find(|(gain, loss)| gain < loss)?;
        Some(Move::Trade { queue: ROOT, gain, loss })
    }

    /// Enters the profile in the tournaments, unless two of its own members must trade first.
    fn refresh(&mut self, standings: &Standings, profile: ProfileId) -> Option<(Place, Place)> {
        let gain = standings.gains().first(ROOT, profile);
        let loss = standings.losses(Layer::Elastic).first(ROOT, profile);
        if let Some((gain, Reverse(loss))) = gain.zip(loss).filter(|(gain, loss)| *gain < loss.0) {
            return Some((gain, loss));
        }
        let is_plain = profile == ProfileId::UNKNOWN || standings.tally().own_room(profile) > 0;
        self.first_gain.set(profile, gain);
        self.first_plain_gain.set(profile, gain.filter(|_| is_plain));
        self.last_loss.set(profile, loss);
        self.last_any_loss.set(profile, loss.filter(|_| standings.tally().overflow(profile) > 0));
        None
    }
}
