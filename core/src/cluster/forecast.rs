//! Which workers must be started, beside those on their way, to hold what finds no room.

use std::collections::{BTreeMap, BTreeSet};

use super::fleet::{Facts, Need, Room, unmet};
use super::scaling::Scaling;
use crate::Arrangement;

/// Packs slots into the workers to come, the first that fits. A new one is of the first kind that fits.
pub(super) struct Forecast<'a> {
    /// With how many more of each may be started.
    kinds: Vec<(&'a Facts, usize)>,
    first_kind: usize,
    room_for_slots: u64,

    /// With their kinds. The first so many are on their way.
    rooms: Vec<(usize, Room<'a>)>,
    starting: usize,
    /// For each need, the rooms before this one are too small.
    full_up_to: BTreeMap<&'a Need, usize>,
    /// What the request at hand has changed.
    undo: Vec<(usize, Room<'a>)>,
    steps: usize,
}

impl<'a> Forecast<'a> {
    pub(super) fn new(scaling: &'a Scaling) -> Self {
        let kinds = Vec::from_iter(
            scaling.kinds().enumerate().map(|(kind, it)| (it, scaling.room_for(kind))),
        );
        let rooms = Vec::from_iter(scaling.starting().map(|kind| (kind, kinds[kind].0.whole())));
        let (starting, room_for_slots) = (rooms.len(), scaling.room_for_slots());
        Self {
            kinds,
            first_kind: 0,
            room_for_slots,
            rooms,
            starting,
            full_up_to: BTreeMap::new(),
            undo: Vec::new(),
            steps: starting,
        }
    }

    /// The kinds of the workers to start, and how long it took to find them.
    pub(super) fn end(self) -> (Vec<usize>, usize) {
        (self.rooms[self.starting..].iter().map(|room| room.0).collect(), self.steps)
    }

    /// Finds room for as many as it can of so many slots, and says how many that is.
    pub(super) fn add_slots(&mut self, need: &'a Need, slots: usize) -> usize {
        let (mut position, mut left) = (self.full_up_to.get(need).copied().unwrap_or(0), slots);
        while left > 0
            && let Some(found) = self.find(position, |facts, room| holds(facts, room, need))
        {
            position = found;
            left -= self.rooms[found].1.fill(need, left);
        }
        self.full_up_to.insert(need, position);
        slots - left
    }

    /// Finds room for all slots of one request or for none, and says which. Its other slots have taken
    /// these `values` of the arrangement's label.
    pub(super) fn add_request(
        &mut self,
        parts: &[(&'a Need, usize)],
        arrangement: Option<&Arrangement>,
        values: &BTreeSet<String>,
    ) -> bool {
        // The maxima may allow too few workers of the first kind, and enough of a larger one.
        let fits = (0..self.kinds.len()).any(|kind| {
            self.first_kind = kind;
            self.try_request(parts, arrangement, values)
        });
        self.first_kind = 0;
        fits
    }

    fn try_request(
        &mut self,
        parts: &[(&'a Need, usize)],
        arrangement: Option<&Arrangement>,
        values: &BTreeSet<String>,
    ) -> bool {
        let len = self.rooms.len();
        self.undo.clear();
        let fits = match arrangement {
            None => parts.iter().all(|&(need, slots)| self.add_slots(need, slots) == slots),
            Some(Arrangement::OneWorker) => self.add_together(parts),
            Some(Arrangement::DifferentWorkers) => self.add_apart(parts, None, values),
            Some(Arrangement::DifferentValues(label)) => self.add_apart(parts, Some(label), values),
        };
        if !fits {
            self.undo.drain(..).rev().for_each(|(position, room)| self.rooms[position].1 = room);
            for (kind, _) in self.rooms.drain(len..) {
                self.kinds[kind].1 += 1;
                self.room_for_slots += self.kinds[kind].0.build.default_slots();
            }
            self.full_up_to.clear();
        }
        fits
    }

    fn add_together(&mut self, parts: &[(&'a Need, usize)]) -> bool {
        let fill = |room: &mut Room<'_>| parts.iter().all(|&(need, it)| room.fill(need, it) == it);
        let suits = |facts: &Facts, room: &Room<'_>| {
            parts.iter().all(|it| holds(facts, room, it.0)) && fill(&mut room.clone())
        };
        self.find(0, suits).is_some_and(|found| fill(&mut self.rooms[found].1))
    }

    fn add_apart(
        &mut self,
        parts: &[(&'a Need, usize)],
        label: Option<&str>,
        values: &BTreeSet<String>,
    ) -> bool {
        let (mut values, mut next) = (values.clone(), 0);
        parts.iter().flat_map(|&(need, slots)| std::iter::repeat_n(need, slots)).all(|need| {
            let is_new = |room: &Room<'_>| {
                label.is_none_or(|it| room.label(it).is_some_and(|it| !values.contains(it)))
            };
            let Some(found) =
                self.find(next, |facts, room| holds(facts, room, need) && is_new(room))
            else {
                return false;
            };
            let room = &mut self.rooms[found].1;
            values.extend(label.and_then(|label| room.label(label)).map(String::from));
            next = found + 1;
            room.fill(need, 1) == 1
        })
    }

    /// The position of the first room from `start` on that `suits`, which may be a new one. The caller
    /// changes it.
    fn find(&mut self, start: usize, suits: impl Fn(&Facts, &Room<'_>) -> bool) -> Option<usize> {
        let found = (start..self.rooms.len()).find(|&position| {
            let (kind, room) = &self.rooms[position];
            self.steps += 1;
            suits(self.kinds[*kind].0, room)
        });
        let found = found.or_else(|| {
            let is_allowed = |facts: &Facts, left| {
                left > 0 && facts.build.default_slots() <= self.room_for_slots
            };
            let kind =
                (self.first_kind..self.kinds.len()).chain(0..self.first_kind).find(|&kind| {
                    let (facts, left) = self.kinds[kind];
                    is_allowed(facts, left) && suits(facts, &facts.whole())
                })?;
            let (facts, left) = &mut self.kinds[kind];
            *left -= 1;
            self.room_for_slots -= facts.build.default_slots();
            self.rooms.push((kind, facts.whole()));
            Some(self.rooms.len() - 1)
        })?;
        self.steps += 1;
        self.undo.push((found, self.rooms[found].1.clone()));
        Some(found)
    }
}

fn holds(facts: &Facts, room: &Room<'_>, need: &Need) -> bool {
    room.cut(need).is_some() && unmet(&facts.labels, need.profile().constraints()).is_none()
}
