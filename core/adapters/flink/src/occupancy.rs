//! An index of the kernel's workers, so that finding a free slot passes over no busy worker.

use std::collections::BTreeMap;

use slotwheel::WorkerRef;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) free: u32,
    pub(crate) reserved: u32,
}

/// Both collections go by [`WorkerRef::index`].
#[derive(Default)]
pub(crate) struct Occupancy {
    loads: Vec<Load>,
    with_free_slots: BTreeMap<usize, WorkerRef>,
}

impl Occupancy {
    pub(crate) fn load(&self, worker: WorkerRef) -> Load {
        self.loads.get(worker.index()).copied().unwrap_or_default()
    }

    pub(crate) fn update(&mut self, worker: WorkerRef, change: impl FnOnce(&mut Load)) {
        let index = worker.index();
        if index >= self.loads.len() {
            self.loads.resize(index + 1, Load::default());
        }
        let load = &mut self.loads[index];
        let had_free = load.free > 0;
        change(load);
        match (had_free, load.free > 0) {
            (false, true) => self.with_free_slots.insert(index, worker),
            (true, false) => self.with_free_slots.remove(&index),
            _ => None,
        };
    }

    /// The workers that have a free slot, from the one with index `first` upwards.
    pub(crate) fn with_free_slots(&self, first: usize) -> impl Iterator<Item = WorkerRef> {
        self.with_free_slots.range(first..).map(|(_, &worker)| worker)
    }
}
