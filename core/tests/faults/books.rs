//! What should be in the pool, worked out from the test's own calls and from what it was told.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use slotwheel::time::Timestamp;
use slotwheel::{Cause, Mode, SlotRef, WorkerRef};

use crate::supply::{Kind, Tally};
use crate::traps::Hook;

/// One stay of a slot in the pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stay {
    pub(crate) id: u64,
    pub(crate) slot: SlotRef,
    pub(crate) worker: WorkerRef,
    pub(crate) kind: Kind,
    /// `None` while it is held.
    pub(crate) free_since: Option<Timestamp>,
    /// As the pool last showed it. Which requirement to book a slot to is the pool's choice.
    pub(crate) booking: Kind,
}

pub(crate) struct Books {
    pub(crate) mode: Mode,
    pub(crate) idle_timeout: Duration,
    pub(crate) gpu_idle_timeout: Option<Duration>,
    pub(crate) heartbeat_timeout: Duration,
    pub(crate) stays: Vec<Stay>,
    pub(crate) accepted: u64,
    /// By slot id, how many slots had been accepted when it last was.
    pub(crate) last_accepted: BTreeMap<u64, u64>,
    pub(crate) gone: Vec<SlotRef>,
    /// Those that went while they were held.
    pub(crate) lost: BTreeSet<SlotRef>,
    /// When each registered worker was last heard of.
    pub(crate) workers: BTreeMap<WorkerRef, Timestamp>,
    /// By worker id, the last registration and its attempt.
    registrations: BTreeMap<u64, (WorkerRef, u64)>,
    pub(crate) former_workers: Vec<WorkerRef>,
    pub(crate) timers: BTreeMap<u64, Timestamp>,
    /// How often each of the placement's hooks has run.
    pub(crate) hooks: [u64; 4],
}

impl Books {
    pub(crate) fn new(mode: Mode, idle_timeout: Duration, heartbeat_timeout: Duration) -> Self {
        Self {
            mode,
            idle_timeout,
            gpu_idle_timeout: None,
            heartbeat_timeout,
            stays: Vec::new(),
            accepted: 0,
            last_accepted: BTreeMap::new(),
            gone: Vec::new(),
            lost: BTreeSet::new(),
            workers: BTreeMap::new(),
            registrations: BTreeMap::new(),
            former_workers: Vec::new(),
            timers: BTreeMap::new(),
            hooks: [0; 4],
        }
    }

    pub(crate) fn stay(&self, slot: SlotRef) -> Option<&Stay> {
        self.stays.iter().find(|stay| stay.slot == slot)
    }

    pub(crate) fn free(&self) -> impl Iterator<Item = &Stay> {
        self.stays.iter().filter(|stay| stay.free_since.is_some())
    }

    pub(crate) fn free_tally(&self) -> Tally {
        self.free().map(|stay| stay.kind).collect()
    }

    pub(crate) fn is_due(&self, stay: &Stay, now: Timestamp) -> bool {
        let own = self.gpu_idle_timeout.filter(|_| stay.kind == Kind::Gpu);
        let timeout = own.unwrap_or(self.idle_timeout);
        stay.free_since.is_some_and(|since| match self.mode {
            Mode::OnRequest => now > since + timeout,
            _ => now >= since + timeout,
        })
    }

    /// Notes a registration that succeeded, after the loss of any that it replaced.
    pub(crate) fn register(&mut self, id: u64, attempt: u64, worker: WorkerRef, now: Timestamp) {
        match self.registrations.insert(id, (worker, attempt)) {
            Some(old) if self.workers.contains_key(&old.0) => {
                assert_eq!(old, (worker, attempt), "promise 3: worker {id} is registered twice");
            }
            _ => {
                assert!(!self.former_workers.contains(&worker), "promise 3: {worker:?} is old");
                self.workers.insert(worker, now);
            }
        }
    }

    /// Whether a registration of `id` stands that `attempt` is no later than.
    pub(crate) fn is_registered(&self, id: u64, attempt: u64) -> bool {
        let stands = |worker| self.workers.contains_key(worker);
        self.registrations.get(&id).is_some_and(|(worker, at)| stands(worker) && *at >= attempt)
    }

    /// Notes an accepted slot, which may be in the pool already.
    pub(crate) fn enter(&mut self, new: Stay) {
        if let Some(known) = self.stays.iter().find(|stay| stay.id == new.id) {
            return assert_eq!(known.slot, new.slot, "promise 3: a repeated offer made a new slot");
        }
        assert!(!self.gone.contains(&new.slot), "promise 3: {new:?} has an old handle");
        self.accepted += 1;
        self.last_accepted.insert(new.id, self.accepted);
        self.stays.push(new);
    }

    /// Notes a slot that a cluster has cut, with its id, worker and kind unless it has gone again.
    pub(crate) fn cut(
        &mut self,
        slot: SlotRef,
        status: Option<(u64, WorkerRef, Kind)>,
        now: Timestamp,
    ) {
        self.accepted += 1;
        match status {
            Some((id, worker, kind)) => {
                self.stays.push(Stay {
                    id,
                    slot,
                    worker,
                    kind,
                    free_since: Some(now),
                    booking: kind,
                });
            }
            None => self.gone.push(slot),
        }
    }

    /// Notes that a cut slot has left its cell.
    pub(crate) fn merged(&mut self, slot: SlotRef) {
        if let Some(&stay) = self.stay(slot) {
            assert!(stay.free_since.is_some(), "promise 1: {stay:?} was merged while held");
            self.stays.retain(|stay| stay.slot != slot);
            self.gone.push(slot);
        }
    }

    /// Its lease may have ended since.
    pub(crate) fn cut_lease_lost(&mut self, slot: SlotRef) {
        self.gone.extend(self.stays.extract_if(.., |stay| stay.slot == slot).map(|stay| stay.slot));
        self.lost.insert(slot);
    }

    /// The hooks are the only way to see a grant that still lies in a job's inbox.
    pub(crate) fn hook(&mut self, hook: Hook, slot: SlotRef, now: Timestamp) {
        self.hooks[hook as usize] += 1;
        let Some(stay) = self.stays.iter_mut().find(|stay| stay.slot == slot) else { return };
        match hook {
            Hook::Acquire => {
                assert!(stay.free_since.take().is_some(), "promise 1: {stay:?} was leased twice");
            }
            Hook::Release => {
                let before = stay.free_since.replace(now);
                assert!(before.is_none(), "promise 1: {stay:?} was released twice");
            }
            Hook::Offer | Hook::Loss => {}
        }
    }

    pub(crate) fn returned(&mut self, id: u64, cause: Cause, now: Timestamp) -> Stay {
        let stay = self.strike_off(id);
        assert!(stay.free_since.is_some(), "promise 1: {stay:?} was returned while held");
        let is_early = cause == Cause::Idle && !self.is_due(&stay, now);
        assert!(!is_early, "promise 4: {stay:?} expired early, at {now}");
        stay
    }

    pub(crate) fn lease_lost(&mut self, id: u64, slot: SlotRef) {
        assert_eq!(self.strike_off(id).slot, slot, "promise 2: the wrong lease was lost");
        self.lost.insert(slot);
    }

    pub(crate) fn worker_lost(&mut self, worker: WorkerRef, cause: Cause, now: Timestamp) {
        let heard_at = self.workers.remove(&worker).expect("a worker was lost twice");
        let is_early = cause == Cause::HeartbeatTimeout && now < heard_at + self.heartbeat_timeout;
        assert!(!is_early, "promise 4: {worker:?}, heard of at {heard_at}, timed out at {now}");
        self.former_workers.push(worker);
        for stay in self.stays.extract_if(.., |stay| stay.worker == worker) {
            // A new leader returns no free slot, since the worker is to offer it again.
            let may_vanish = cause == Cause::LeaderChanged && stay.free_since.is_some();
            assert!(may_vanish, "promise 2: {stay:?} went without an event");
            self.gone.push(stay.slot);
        }
    }

    pub(crate) fn timer_fired(&mut self, tag: u64, now: Timestamp) {
        let at = self.timers.remove(&tag).expect("promise 3: a spent or canceled timer fired");
        assert!(at <= now, "promise 4: the timer for {at} fired at {now}");
    }

    fn strike_off(&mut self, id: u64) -> Stay {
        let position = self.stays.iter().position(|stay| stay.id == id);
        let stay = self.stays.remove(position.expect("promise 2: a slot left twice"));
        self.gone.push(stay.slot);
        stay
    }
}
