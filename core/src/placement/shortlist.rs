//! Slots that a job holds, shown to a strategy as if they were the free ones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use hashbrown::HashMap;

use super::view::{Class, SlotInfo};
use crate::ids::SlotRef;
use crate::sync::{Mutex, lock};

/// A worker's rank, the position of its first slot, and its index.
type Ranked = (i64, Reverse<usize>, usize);

/// Slots are named by their position in the list that it was made from.
pub(crate) struct Shortlist {
    slots: Vec<SlotInfo>,
    /// Those that have not been taken.
    left: HashMap<SlotRef, usize>,
    by_worker: BTreeSet<(usize, usize)>,
    classes: BTreeMap<Class, usize>,
    /// All before this position have been taken.
    first: usize,
    /// Filled when it is first asked for. One thread uses it, but through a view that is `Sync`.
    ranking: Mutex<BinaryHeap<Ranked>>,
}

impl Shortlist {
    pub(crate) fn new(slots: Vec<SlotInfo>) -> Self {
        let mut classes = BTreeMap::new();
        slots.iter().for_each(|slot| *classes.entry(slot.class()).or_default() += 1);
        Self {
            left: slots.iter().map(|slot| slot.slot()).zip(0..).collect(),
            by_worker: slots.iter().map(|slot| slot.worker()).zip(0..).collect(),
            classes,
            first: 0,
            ranking: Mutex::default(),
            slots,
        }
    }

    /// Takes the slot that was proposed if that is on the list, or else the first. One is left.
    pub(crate) fn take(&mut self, proposal: Option<SlotRef>) -> usize {
        let position =
            proposal.and_then(|slot| self.left.get(&slot).copied()).unwrap_or(self.first);
        let slot = self.slots[position];
        self.left.remove(&slot.slot());
        self.by_worker.remove(&(slot.worker(), position));
        self.classes.entry(slot.class()).and_modify(|slots| *slots -= 1);
        while self.first().is_some_and(|slot| !self.contains(slot)) {
            self.first += 1;
        }
        position
    }

    pub(super) fn first(&self) -> Option<SlotRef> {
        self.slots.get(self.first).map(|slot| slot.slot())
    }

    pub(super) fn contains(&self, slot: SlotRef) -> bool {
        self.left.contains_key(&slot)
    }

    pub(super) fn on_worker(&self, worker: usize) -> Option<SlotRef> {
        let &(_, position) = self.by_worker.range((worker, 0)..(worker, usize::MAX)).next()?;
        Some(self.slots[position].slot())
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = Class> {
        self.classes.iter().filter(|&(_, &slots)| slots > 0).map(|(&class, _)| class)
    }

    /// A slot on the worker of the highest `rank`. Between calls, only the rank of the last answer's
    /// worker is taken to change.
    pub(super) fn best(&self, rank: impl Fn(usize) -> i64) -> Option<SlotRef> {
        let mut ranking = lock(&self.ranking);
        if ranking.is_empty() {
            let mut last = None;
            let firsts =
                self.by_worker.iter().filter(|entry| last.replace(entry.0) != Some(entry.0));
            ranking.extend(firsts.map(|&(worker, first)| (rank(worker), Reverse(first), worker)));
        }
        if let Some(mut top) = ranking.peek_mut() {
            top.0 = rank(top.2);
        }
        loop {
            if let slot @ Some(_) = self.on_worker(ranking.peek()?.2) {
                return slot;
            }
            ranking.pop();
        }
    }
}
