//! When to look at each class's parked slots.
//!
//! A parked slot whose cell has no timer is on no list either. So while the class may have such
//! slots, the driver makes a *round* of its rings whenever one of them can have fallen due.

use std::collections::BTreeSet;
use std::mem;

use hashbrown::HashSet;

use crate::table::ClassId;

#[derive(Default)]
pub(super) struct Rounds {
    classes: HashSet<ClassId>,
    by_time: BTreeSet<(u64, ClassId)>,
    /// The first time in `by_time`, which every poll asks for.
    next: Option<u64>,
    /// The rounds that the next poll makes, whatever their times.
    eager: Vec<(u64, ClassId)>,
}

impl Rounds {
    /// The end of time counts as never, since a round then would be due again at once.
    #[inline]
    pub(super) fn next(&self) -> Option<u64> {
        self.next.filter(|&next| next < u64::MAX)
    }

    #[inline]
    pub(super) fn begin_poll(&mut self) {
        while let Some(round @ (_, class)) = self.eager.pop() {
            if self.by_time.remove(&round) {
                self.set(class, 0, false);
            }
        }
    }

    /// Has the class's first round made at once, unless it has rounds already.
    #[inline]
    pub(super) fn begin(&mut self, class: ClassId) {
        if !self.classes.contains(&class) {
            self.set(class, 0, false);
        }
    }

    /// A class whose round is due. It has no further one unless that is [`set`](Self::set).
    #[inline]
    pub(super) fn pop(&mut self, now: u64) -> Option<ClassId> {
        self.next().filter(|&next| next <= now)?;
        let (_, class) = self.by_time.pop_first()?;
        self.classes.remove(&class);
        self.next = self.by_time.first().map(|&(time, _)| time);
        Some(class)
    }

    /// One that `is_eager` is for slots that are due the moment that they are parked.
    pub(super) fn set(&mut self, class: ClassId, time: u64, is_eager: bool) {
        self.eager.extend(is_eager.then_some((time, class)));
        self.classes.insert(class);
        self.by_time.insert((time, class));
        self.next = Some(self.next.map_or(time, |next| next.min(time)));
    }

    /// Has every round made at once.
    pub(super) fn hasten(&mut self) {
        mem::take(self).by_time.into_iter().for_each(|(_, class)| self.set(class, 0, false));
    }
}
