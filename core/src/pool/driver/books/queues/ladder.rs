//! One order over the members of every queue.
//!
//! For each profile, a queue has a *rung*: its own members in order. It stands in its parent's rung
//! under a key that follows from its first member. So when a queue's standing changes, one entry
//! moves for each profile and each level, however many clients are in it.

use std::cmp::Reverse;
use std::mem;

use super::tree::{QueueId, Tree};
use crate::collections::{FrontSet, IdMap};
use crate::fit::{PerProfile, ProfileId};

/// What is directly in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) enum Member<T> {
    Leaf(T),
    Queue(QueueId),
}

/// A member under its key. The least comes first.
pub(in crate::pool::driver) trait Entry: Ord + Copy {
    type Leaf;
    fn member(self) -> Member<Self::Leaf>;
}

impl<E: Entry> Entry for Reverse<E> {
    type Leaf = E::Leaf;

    #[inline]
    fn member(self) -> Member<E::Leaf> {
        self.0.member()
    }
}

struct Rung<E> {
    profile: ProfileId,
    entries: FrontSet<E>,
    /// The queue's own entry in its parent's rung.
    above: Option<E>,
}

pub(in crate::pool::driver) struct Ladder<E> {
    root: PerProfile<FrontSet<E>>,
    /// By rising profile.
    rungs: IdMap<QueueId, Vec<Rung<E>>>,
}

impl<E: Entry> Ladder<E> {
    #[inline]
    pub(in crate::pool::driver) fn rung(
        &self,
        queue: QueueId,
        profile: ProfileId,
    ) -> Option<&FrontSet<E>> {
        match queue {
            QueueId::ROOT => self.root.get(profile),
            _ => self.find(queue, profile).map(|rung| &rung.entries),
        }
    }

    #[inline]
    pub(in crate::pool::driver) fn first(&self, queue: QueueId, profile: ProfileId) -> Option<E> {
        self.rung(queue, profile)?.first().copied()
    }

    /// The first entry of each of the queue's rungs, with its profile.
    #[inline]
    pub(in crate::pool::driver) fn firsts(
        &self,
        queue: QueueId,
    ) -> impl Iterator<Item = (E, ProfileId)> {
        let root = (queue == QueueId::ROOT).then(|| self.root.iter()).into_iter().flatten();
        let rungs = self.rungs.get(queue).into_iter().flatten();
        let all = root.chain(rungs.map(|rung| (rung.profile, &rung.entries)));
        all.filter_map(|(profile, entries)| Some((*entries.first()?, profile)))
    }

    /// The queue's own entry in its parent's rung.
    #[inline]
    pub(in crate::pool::driver) fn above(&self, queue: QueueId, profile: ProfileId) -> Option<E> {
        self.find(queue, profile)?.above
    }

    /// Whether the queue has an entry in some rung of its parent.
    pub(in crate::pool::driver) fn is_listed(&self, queue: QueueId) -> bool {
        self.rungs.get(queue).into_iter().flatten().any(|rung| rung.above.is_some())
    }

    /// The leaf that an entry for `profile` stands for.
    #[inline]
    pub(in crate::pool::driver) fn leaf(&self, mut entry: E, profile: ProfileId) -> E::Leaf {
        loop {
            match entry.member() {
                Member::Leaf(leaf) => return leaf,
                Member::Queue(queue) => {
                    entry = self.first(queue, profile).expect("a listed queue has a member");
                }
            }
        }
    }

    /// Moves, adds or removes a member. The queue and those above it must then be
    /// [relisted](Self::relist).
    #[inline]
    pub(in crate::pool::driver) fn replace(
        &mut self,
        (queue, profile): (QueueId, ProfileId),
        old: Option<E>,
        new: Option<E>,
    ) {
        let entries = match queue {
            QueueId::ROOT => self.root.get_mut(profile),
            _ => self.open(queue, profile),
        };
        match (old, new) {
            (Some(old), Some(new)) => entries.replace(&old, new),
            (Some(old), None) => entries.remove(&old),
            (None, Some(new)) => entries.insert(new),
            (None, None) => {}
        }
    }

    /// Enters each of the queue's rungs in its parent's, under the `key` for its first member, or not
    /// at all. `on_move` hears of the profiles for which that is a change.
    #[inline]
    pub(in crate::pool::driver) fn relist(
        &mut self,
        tree: &Tree,
        queue: QueueId,
        mut key: impl FnMut(E, ProfileId) -> Option<E>,
        mut on_move: impl FnMut(ProfileId),
    ) {
        let Some(rungs) = self.rungs.get_mut(queue).filter(|rungs| !rungs.is_empty()) else {
            return;
        };
        let mut rungs = mem::take(rungs);
        rungs.retain_mut(|Rung { profile, entries, above }| {
            let new = entries.first().and_then(|&first| key(first, *profile));
            if new != *above {
                self.replace((tree.parent(queue), *profile), mem::replace(above, new), new);
                on_move(*profile);
            }
            entries.first().is_some()
        });
        self.rungs[queue] = rungs;
    }

    /// How many leaves it has in all.
    pub(in crate::pool::driver) fn leaves(&self) -> usize {
        let below = self.rungs.iter().flat_map(|(_, rungs)| rungs).map(|rung| &rung.entries);
        let entries = self.root.iter().map(|(_, entries)| entries).chain(below);
        entries.flat_map(FrontSet::iter).filter(|e| matches!(e.member(), Member::Leaf(_))).count()
    }

    #[inline]
    fn find(&self, queue: QueueId, profile: ProfileId) -> Option<&Rung<E>> {
        let rungs = self.rungs.get(queue)?;
        Some(&rungs[rungs.binary_search_by_key(&profile, |rung| rung.profile).ok()?])
    }

    fn open(&mut self, queue: QueueId, profile: ProfileId) -> &mut FrontSet<E> {
        let rungs = self.rungs.get_or_default(queue);
        let at = rungs.binary_search_by_key(&profile, |rung| rung.profile).unwrap_or_else(|at| {
            rungs.insert(at, Rung { profile, entries: FrontSet::default(), above: None });
            at
        });
        &mut rungs[at].entries
    }
}

impl<E> Default for Ladder<E> {
    fn default() -> Self {
        Self { root: PerProfile::default(), rungs: IdMap::default() }
    }
}
