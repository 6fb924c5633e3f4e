//! An index of the kernel's workers, so that finding a free slot passes over no busy worker.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use slotwheel::WorkerRef;

use super::ranking::{Host, Place, Ranking};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) free: u32,
    pub(crate) reserved: u32,
}

/// A preferred worker outweighs this many preferences for another's host, as in Flink.
const WORKER_WEIGHT: usize = 10;

#[derive(Default)]
pub(crate) struct Occupancy {
    /// This and the map go by [`WorkerRef::index`].
    workers: Vec<(Load, Host)>,
    with_free_slots: BTreeMap<usize, WorkerRef>,
    ranking: Ranking,
    spreads: bool,
}

impl Occupancy {
    pub(crate) fn load(&self, worker: WorkerRef) -> Load {
        self.workers.get(worker.index()).map(|entry| entry.0).unwrap_or_default()
    }

    /// This comes before a worker's first [`update`](Self::update).
    pub(crate) fn locate(&mut self, worker: WorkerRef, host: Host) {
        let len = self.workers.len().max(worker.index() + 1);
        self.workers.resize(len, Default::default());
        self.change(worker, |entry| entry.1 = host);
    }

    pub(crate) fn update(&mut self, worker: WorkerRef, change: impl FnOnce(&mut Load)) {
        self.change(worker, |entry| change(&mut entry.0));
    }

    pub(crate) fn spread(&mut self) {
        self.spreads = true;
        self.ranking = self.with_free_slots.keys().filter_map(|&index| self.place(index)).collect();
    }

    /// The workers that have a free slot, from the one with index `first` upwards.
    pub(crate) fn with_free_slots(&self, first: usize) -> impl Iterator<Item = WorkerRef> {
        self.with_free_slots.range(first..).map(|(_, &worker)| worker)
    }

    /// What `fitting` finds on the best worker on which it finds anything.
    pub(crate) fn best<T>(
        &self,
        preferred: impl Iterator<Item = WorkerRef>,
        preferred_hosts: &[Host],
        fitting: impl Fn(WorkerRef) -> Option<T>,
    ) -> Option<T> {
        let (workers, hosts) = (tally(preferred.map(WorkerRef::index)), tally(preferred_hosts));
        let find = |index| Some((index, fitting(*self.with_free_slots.get(&index)?)?));
        let on_workers = workers.keys().copied().filter_map(find);
        let on_hosts = hosts.keys().filter_map(|&&host| self.ranking.on(host).find_map(find));
        let score = |index| {
            let (own, host) = (workers.get(&index), hosts.get(&self.workers[index].1));
            let weight = WORKER_WEIGHT * own.unwrap_or(&0) + host.unwrap_or(&0);
            (weight, Reverse(self.place(index).map(|place| place.rank)))
        };
        let near = on_workers.chain(on_hosts).max_by_key(|found| score(found.0));
        near.or_else(|| self.ranking.all().find_map(find)).map(|found| found.1)
    }

    fn change(&mut self, worker: WorkerRef, change: impl FnOnce(&mut (Load, Host))) {
        let index = worker.index();
        let before = self.place(index);
        change(&mut self.workers[index]);
        let after = self.place(index);
        if before != after {
            self.ranking.replace(before, after);
            match after {
                Some(_) => self.with_free_slots.insert(index, worker),
                None => self.with_free_slots.remove(&index),
            };
        }
    }

    /// `None` for a worker with no free slot.
    fn place(&self, index: usize) -> Option<Place> {
        let (Load { free, reserved }, host) = self.workers[index];
        let used = || (u64::from(reserved) << 32) / (u64::from(reserved) + u64::from(free));
        (free > 0).then(|| Place { index, host, rank: if self.spreads { used() } else { 0 } })
    }
}

fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
