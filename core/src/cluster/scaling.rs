//! The kinds of worker: how many of each are there or on their way, and which are idle.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::fleet::{Facts, WorkerId};
use super::spec::{Kind, Launch};
use crate::collections::IdMap;
use crate::time::Timestamp;

#[derive(Clone, Debug)]
pub(super) struct Limits {
    /// The default slots of all workers.
    pub(super) slots: RangeInclusive<u64>,
    pub(super) start_timeout: Duration,
    pub(super) idle_timeout: Duration,
}

struct Entry {
    kind: Kind,
    facts: Facts,
    live: usize,
    starting: usize,
}

/// A worker that is there.
struct Live {
    kind: Option<usize>,
    slots: u64,
    number: u64,
    stop_at: Option<Timestamp>,
}

/// Kinds are named by their positions.
pub(super) struct Scaling {
    kinds: Vec<Entry>,
    limits: Limits,
    workers: IdMap<WorkerId, Live>,
    live_slots: u64,
    starting_slots: u64,
    /// With their kinds and deadlines, which are in the same order.
    launches: BTreeMap<Launch, (usize, Timestamp)>,
    launched: u64,
    /// Of those that are due together, the first to have joined goes first.
    idle: BTreeSet<(Timestamp, u64, WorkerId)>,
    /// The idle ones that a minimum has needed.
    spared: BTreeSet<WorkerId>,
    joined: u64,
}

impl Scaling {
    pub(super) fn new(kinds: Vec<(Kind, Facts)>, limits: Limits) -> Self {
        let kinds = kinds
            .into_iter()
            .map(|(kind, facts)| Entry { kind, facts, live: 0, starting: 0 })
            .collect();
        let (workers, live_slots, starting_slots, launches, launched, idle) = Default::default();
        Self {
            kinds,
            limits,
            workers,
            live_slots,
            starting_slots,
            launches,
            launched,
            idle,
            spared: BTreeSet::new(),
            joined: 0,
        }
    }

    pub(super) fn kinds(&self) -> impl ExactSizeIterator<Item = &Facts> {
        self.kinds.iter().map(|entry| &entry.facts)
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.kinds.iter().position(|entry| entry.kind.name == name)
    }

    /// The kind of each worker that is on its way.
    pub(super) fn starting(&self) -> impl Iterator<Item = usize> {
        self.launches.values().map(|launch| launch.0)
    }

    pub(super) fn starting_slots(&self) -> u64 {
        self.starting_slots
    }

    /// How many more workers of a kind its own maximum allows.
    pub(super) fn room_for(&self, kind: usize) -> usize {
        let Entry { kind, live, starting, .. } = &self.kinds[kind];
        kind.workers.end().saturating_sub(live + starting)
    }

    /// How many more default slots the workers may have.
    pub(super) fn room_for_slots(&self) -> u64 {
        self.limits.slots.end().saturating_sub(self.live_slots + self.starting_slots)
    }

    pub(super) fn may_grow(&self) -> bool {
        (0..self.kinds.len()).any(|kind| self.allows(kind))
    }

    /// The first kind with default slots of which another worker is allowed.
    pub(super) fn first_with_slots(&self) -> Option<usize> {
        (0..self.kinds.len()).find(|&kind| self.slots_of(kind) > 0 && self.allows(kind))
    }

    /// A kind of which one more is needed to reach a minimum.
    pub(super) fn below_minimum(&self) -> Option<usize> {
        let is_short = |it: &Entry| it.live + it.starting < *it.kind.workers.start();
        let lacks_slots = self.live_slots + self.starting_slots < *self.limits.slots.start();
        let kind = (0..self.kinds.len()).find(|&it| is_short(&self.kinds[it]) && self.allows(it));
        kind.or_else(|| self.first_with_slots().filter(|_| lacks_slots))
    }

    pub(super) fn launch(&mut self, kind: usize, now: Timestamp) -> (Launch, &Kind) {
        let launch = Launch(self.launched);
        self.launched += 1;
        self.launches.insert(launch, (kind, now + self.limits.start_timeout));
        self.starting_slots += self.slots_of(kind);
        self.kinds[kind].starting += 1;
        (launch, &self.kinds[kind].kind)
    }

    /// Stops counting on a launch, and says whether it did.
    pub(super) fn end_launch(&mut self, launch: Launch) -> bool {
        let Some((kind, _)) = self.launches.remove(&launch) else { return false };
        self.starting_slots -= self.slots_of(kind);
        self.kinds[kind].starting -= 1;
        true
    }

    /// Ends a launch that has not come by `now`.
    pub(super) fn next_overdue(&mut self, now: Timestamp) -> Option<Launch> {
        let (&launch, _) = self.launches.first_key_value().filter(|(_, it)| it.1 <= now)?;
        self.end_launch(launch).then_some(launch)
    }

    /// The worker has no slot yet.
    pub(super) fn add(
        &mut self,
        worker: WorkerId,
        kind: Option<usize>,
        slots: u64,
        now: Timestamp,
    ) {
        self.workers.insert(worker, Live { kind, slots, number: self.joined, stop_at: None });
        self.joined += 1;
        self.live_slots += slots;
        kind.inspect(|&kind| self.kinds[kind].live += 1);
        self.note_idle(worker, now);
        // With one kind, a worker is started only once the idle ones are in use.
        if self.kinds.len() > 1 || kind.is_none() {
            std::mem::take(&mut self.spared).into_iter().for_each(|it| self.note_idle(it, now));
        }
    }

    pub(super) fn remove(&mut self, worker: WorkerId) {
        self.note_busy(worker);
        let Live { kind, slots, .. } = self.workers.remove(worker).expect("it was added");
        self.live_slots -= slots;
        kind.inspect(|&kind| self.kinds[kind].live -= 1);
    }

    /// The worker has no slot.
    pub(super) fn note_idle(&mut self, worker: WorkerId, now: Timestamp) {
        self.look_at(worker, now + self.limits.idle_timeout);
    }

    /// Has an idle worker stopped at that time, if it is of a kind.
    pub(super) fn look_at(&mut self, worker: WorkerId, at: Timestamp) {
        if self.workers[worker].kind.is_some() {
            self.note_busy(worker);
            self.workers[worker].stop_at = Some(at);
            self.idle.insert((at, self.workers[worker].number, worker));
        }
    }

    #[inline]
    pub(super) fn note_busy(&mut self, worker: WorkerId) {
        if !self.kinds.is_empty() {
            self.spared.remove(&worker);
            let Live { number, stop_at, .. } = &mut self.workers[worker];
            stop_at.take().inspect(|&at| _ = self.idle.remove(&(at, *number, worker)));
        }
    }

    /// A worker that has been idle for the timeout. One that a minimum needs is timed anew when another kind joins.
    pub(super) fn next_idle(&mut self, now: Timestamp) -> Option<WorkerId> {
        loop {
            let &(.., worker) = self.idle.first().filter(|first| first.0 <= now)?;
            self.note_busy(worker);
            let Live { kind, slots, .. } = self.workers[worker];
            let Entry { kind, live, .. } =
                &self.kinds[kind.expect("only those of a kind are idle")];
            if live > kind.workers.start() && self.live_slots - slots >= *self.limits.slots.start()
            {
                return Some(worker);
            }
            self.spared.insert(worker);
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        let launch = self.launches.first_key_value().map(|(_, launch)| launch.1);
        launch
            .into_iter()
            .chain(self.idle.first().map(|first| first.0))
            .min()
            .filter(|&at| at < Timestamp::MAX)
    }

    fn slots_of(&self, kind: usize) -> u64 {
        self.kinds[kind].facts.build.default_slots()
    }

    fn allows(&self, kind: usize) -> bool {
        self.room_for(kind) > 0 && self.slots_of(kind) <= self.room_for_slots()
    }
}
