//! Making a proposal from the rankings.

use super::loads::Loads;
use super::ranking::{Found, LEVELS, Ranking};
use crate::ids::SlotRef;
use crate::placement::hint::Hint;
use crate::placement::locality::Locality;
use crate::placement::strategy::{Attributes, Placement};
use crate::placement::view::FreeSlots;

/// The most workers that a proposal tries in one ranking. In that of a class, one fails only when
/// a race has emptied it.
const ATTEMPTS: usize = 8;

/// All that `Spread` and `Packed` keep. With `SPREAD` the least used worker is the best, and
/// otherwise the most used.
#[derive(Debug, Default)]
pub(super) struct Chooser<const SPREAD: bool> {
    locality: Locality,
    loads: Box<Loads>,
}

impl<const SPREAD: bool> Chooser<SPREAD> {
    #[inline]
    pub(super) fn loads(&self) -> &Loads {
        &self.loads
    }

    pub(super) fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.locality.on_register(worker, attributes);
    }

    pub(super) fn on_unregister(&self, worker: usize) {
        self.locality.on_unregister(worker);
    }

    /// A slot on a preferred worker, or else on the best one.
    pub(super) fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        let rank = |worker| {
            let usage = self.loads.of(worker).usage(1 << 30).cast_signed();
            if SPREAD { -usage } else { usage }
        };
        if !hint.preferred_workers().is_empty()
            && let Some(slot) = self.locality.nearest(free, hint, rank)
        {
            return Some(slot);
        }
        if let Some(shortlist) = free.shortlist() {
            return shortlist.best(rank);
        }
        if free.is_open_ended() {
            let overall = self.loads.overall();
            let found = self.best_in(overall, free, LEVELS)?;
            // Otherwise the best workers have only slots that are booked or promised to others.
            if found.value.is_some() {
                return Self::accept(overall, &found);
            }
        }
        let (mut best, mut steps) = (None, LEVELS);
        free.for_each_class(|class| {
            let ranking = self.loads.in_class(class);
            if let Some(found) = self.best_in(ranking, free, steps)
                && found.value.is_some()
            {
                steps = Self::in_order(found.level);
                best = Some((ranking, found));
            }
        });
        best.and_then(|(ranking, found)| Self::accept(ranking, &found))
    }

    /// Searches the `steps` best levels. What it finds has no slot if it ran out of attempts.
    #[inline]
    fn best_in(
        &self,
        ranking: &Ranking,
        free: &FreeSlots<'_>,
        steps: usize,
    ) -> Option<Found<Option<SlotRef>>> {
        let mut attempts = 0;
        self.loads.forest().find(ranking, (0..steps).map(Self::in_order), |worker| {
            attempts += 1;
            let slot = free.on_worker(worker);
            (slot.is_some() || attempts >= ATTEMPTS).then_some(slot)
        })
    }

    /// The level that is so many steps from the best, and also the other way round.
    #[inline]
    fn in_order(step: usize) -> usize {
        if SPREAD { step } else { LEVELS - 1 - step }
    }

    #[inline]
    fn accept(ranking: &Ranking, found: &Found<Option<SlotRef>>) -> Option<SlotRef> {
        if SPREAD {
            // Taking turns within a level keeps large workers even, whose levels are coarse.
            ranking.pass(found);
        }
        found.value
    }
}
