//! Staying near the preferred workers.

use std::iter;
use std::sync::Arc;

use hashbrown::HashMap;

use super::containers::PerWorker;
use super::hint::Hint;
use super::strategy::{Attributes, Placement};
use super::view::FreeSlots;
use crate::ids::SlotRef;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU64, AtomicUsize, Mutex, lock};

/// The most preferences that are read, and the most workers that are tried on one machine.
const REACH: usize = 64;
/// How much more a preference for a worker weighs than one for its machine.
const WORKER_WEIGHT: usize = 10;

/// Prefers the hint's workers, and then the other workers on their machines.
///
/// A worker scores 10 for each time that it is [preferred](Hint::with_preferred_worker), and 1 for each
/// preference on its [machine](crate::Registration::machine), its own included. The best score
/// with a free slot wins. It reads 64 preferences and tries 64 workers a machine at most.
#[derive(Debug, Default)]
pub struct Locality {
    links: PerWorker<Link>,
    /// Only the driver's hooks take this lock.
    machines: Mutex<Machines>,
}

/// The workers of one machine form a ring. A reader that races with a change of the ring may
/// miss a worker or try a stranger, which only makes its proposal less good.
#[derive(Debug, Default)]
struct Link {
    /// Zero for a worker that named no machine.
    machine: AtomicU64,
    /// `Release` publishes the link of the worker named, so that reading it allocates nothing.
    next: AtomicUsize,
}

#[derive(Debug, Default)]
struct Machines {
    /// One worker of each machine.
    by_name: HashMap<Arc<str>, usize>,
    /// Each worker's machine, and the worker before it in the ring.
    members: HashMap<usize, (Arc<str>, usize)>,
    last_number: u64,
}

impl Locality {
    /// A strategy that knows no workers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The slot with the best score, if any scores at all. The highest `rank` breaks a tie.
    #[inline(never)]
    pub(super) fn nearest(
        &self,
        free: &FreeSlots<'_>,
        hint: &Hint,
        rank: impl Fn(usize) -> i64,
    ) -> Option<SlotRef> {
        let mut preferred = [(0, 0); REACH];
        let mut count = 0;
        let current = hint.preferred_workers().iter().filter_map(|&worker| free.index_of(worker));
        for (entry, worker) in preferred.iter_mut().zip(current) {
            *entry = (worker, self.links.get(worker).machine.load(Relaxed));
            count += 1;
        }
        let preferred = &preferred[..count];

        let mut best: Option<((usize, i64), SlotRef)> = None;
        let consider = |best: &mut Option<_>, worker, score| {
            let merit = (score, rank(worker));
            if best.is_none_or(|(to_beat, _)| merit > to_beat)
                && let Some(slot) = free.on_worker(worker)
            {
                *best = Some((merit, slot));
            }
        };
        let on_machine = |machine| preferred.iter().filter(|entry| entry.1 == machine).count();
        for &(worker, machine) in preferred {
            let named = preferred.iter().filter(|entry| entry.0 == worker).count();
            let near = if machine == 0 { named } else { on_machine(machine) };
            consider(&mut best, worker, WORKER_WEIGHT * named + near);
        }
        for (position, &(worker, machine)) in preferred.iter().enumerate() {
            let is_new = machine != 0 && preferred[..position].iter().all(|seen| seen.1 != machine);
            let score = on_machine(machine);
            if is_new && best.is_none_or(|((to_beat, _), _)| score >= to_beat) {
                self.neighbours(worker).for_each(|other| consider(&mut best, other, score));
            }
        }
        best.map(|(_, slot)| slot)
    }

    fn neighbours(&self, worker: usize) -> impl Iterator<Item = usize> {
        let next = |&current: &usize| Some(self.links.get(current).next.load(Acquire));
        let ring = iter::successors(Some(worker), next).skip(1);
        ring.take_while(move |&other| other != worker).take(REACH)
    }

    /// Makes `after` follow `before` in their ring.
    fn join(&self, machines: &mut Machines, before: usize, after: usize) {
        self.links.get(before).next.store(after, Release);
        if let Some((_, predecessor)) = machines.members.get_mut(&after) {
            *predecessor = before;
        }
    }
}

impl Placement for Locality {
    #[inline]
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        if hint.preferred_workers().is_empty() { None } else { self.nearest(free, hint, |_| 0) }
    }

    fn reads_origin(&self) -> bool {
        false
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        let link = self.links.get(worker);
        let Some(name) = attributes.machine() else {
            link.machine.store(0, Relaxed);
            return;
        };
        let machines = &mut *lock(&self.machines);
        if let Some((name, &first)) = machines.by_name.get_key_value(name) {
            let last = machines.members[&first].1;
            machines.members.insert(worker, (Arc::clone(name), last));
            link.machine.store(self.links.get(first).machine.load(Relaxed), Relaxed);
            self.join(machines, worker, first);
            self.join(machines, last, worker);
        } else {
            let name = Arc::from(name);
            machines.by_name.insert(Arc::clone(&name), worker);
            machines.members.insert(worker, (name, worker));
            machines.last_number += 1;
            link.machine.store(machines.last_number, Relaxed);
            self.join(machines, worker, worker);
        }
    }

    fn on_unregister(&self, worker: usize) {
        let machines = &mut *lock(&self.machines);
        let Some((name, before)) = machines.members.remove(&worker) else { return };
        if before == worker {
            machines.by_name.remove(&name);
        } else {
            self.join(machines, before, self.links.get(worker).next.load(Relaxed));
            machines.by_name.insert(name, before);
        }
    }
}
