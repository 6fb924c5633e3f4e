//! A worker's life: registration, heartbeats, blocking, draining and loss.

use std::borrow::Borrow;
use std::hash::Hash;

use super::state::{Driver, Timer};
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::error::RegisterError;
use crate::pool::event::{Cause, Event};
use crate::pool::registration::Registration;
use crate::table::{HAND_BACK, LOST, State};
use crate::time::Timestamp;

impl<H: Host, P: Placement> Driver<H, P> {
    /// Registers a worker, which counts as its first heartbeat. Repeating a registration gives
    /// the same handle.
    pub fn register(
        &mut self,
        id: H::WorkerId,
        registration: Registration,
    ) -> Result<WorkerRef, RegisterError> {
        self.check_epoch(registration.epoch.unwrap_or(self.epoch))?;
        self.command(|driver| {
            if let Some(&index) = driver.roster.by_id.get(&id) {
                let (given, current) = (registration.attempt, driver.roster.worker(index).attempt);
                if given < current {
                    return Err(RegisterError::Outdated { given, current });
                } else if given == current {
                    return Ok(driver.worker_ref(index));
                }
                driver.lose_worker(index, Cause::Replaced);
            }
            let kernel = &*driver.lessor.kernel;
            let is_blocked = driver.blocklist.contains_key(&id);
            let index = driver.roster.enrol(kernel.table(), id.clone(), registration.attempt);
            let index = index.ok_or(RegisterError::Full)?;
            driver.roster.worker(index).is_blocked = is_blocked;
            #[cfg(feature = "tracing")]
            driver.shield(|| {
                tracing::debug!(worker = ?id, attempt = registration.attempt, "worker registered");
            });
            // SAFETY: this is the driver, and a new worker has no cells.
            unsafe { kernel.store.replace_worker_id(index, Some(id)) };
            kernel.gauges.workers.set(driver.roster.by_id.len() as u64);
            let hook = || kernel.placement.on_register(index as usize, &registration.attributes);
            kernel.table().signal.shield(hook);
            let timer = Timer::Heartbeat { worker: index };
            driver.roster.worker(index).heartbeat =
                driver.arm(driver.now, driver.heartbeat_timeout, timer);
            Ok(driver.worker_ref(index))
        })
    }

    /// Notes that the worker is alive, and says whether it is still registered.
    pub fn heartbeat(&mut self, worker: WorkerRef) -> bool {
        let Some(index) = self.resolve(worker) else { return false };
        if let Some(key) = self.roster.worker(index).heartbeat {
            let deadline = self.now() + self.heartbeat_timeout + self.clock_lag;
            self.timers.rearm(key, deadline.as_millis());
        }
        true
    }

    /// Removes a worker and its slots, and says whether it was registered.
    ///
    /// An [`Event::Returned`] follows for each of its free slots and an [`Event::LeaseLost`] for
    /// each leased one, as for any other loss. The cost is that of its own slots.
    pub fn remove_worker(&mut self, worker: WorkerRef) -> bool {
        self.command(|driver| {
            let index = driver.resolve(worker);
            index.map(|index| driver.lose_worker(index, Cause::Removed)).is_some()
        })
    }

    /// Lets a worker run dry, and says whether it was registered. Its offers are refused, each of
    /// its slots is returned as soon as it is free, and with the last one the worker is removed.
    pub fn drain_worker(&mut self, worker: WorkerRef) -> bool {
        self.command(|driver| {
            let Some(index) = driver.resolve(worker) else { return false };
            driver.roster.worker(index).is_draining = true;
            driver.each_cell_of(index, |driver, cell| driver.recall(cell, Cause::Drained));
            driver.finish_drain(index);
            true
        })
    }

    /// Puts a worker on the blocklist until `until`, or extends its time there.
    ///
    /// Meanwhile its new slots are refused, and each of the others is returned as soon as it is
    /// free. Leases are left alone. The block is on the id, so registering again does not lift it.
    pub fn block_worker(&mut self, id: H::WorkerId, until: Timestamp) {
        self.command(|driver| driver.apply_block(id, until));
    }

    /// Ends a block early, and says whether there was one.
    pub fn unblock_worker<Q>(&mut self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.command(|driver| {
            let Some((id, &key)) = driver.blocklist.get_key_value(id) else { return false };
            let id = id.clone();
            driver.disarm(Some(key));
            driver.lift_block(id);
            true
        })
    }

    pub(super) fn resolve(&self, worker: WorkerRef) -> Option<u32> {
        self.roster.resolve(self.kernel().table(), worker)
    }

    pub(super) fn apply_block(&mut self, id: H::WorkerId, until: Timestamp) {
        let key = self.blocklist.get(&id).copied();
        let ends = key.and_then(|key| self.timers.deadline(key)).map(Timestamp::from_millis);
        if until <= self.now || Some(until) <= ends {
            return;
        }
        // The id's code may panic, so it runs before anything changes.
        let index = self.roster.by_id.get(&id).copied();
        let (unblock, entry) = (Box::new(id.clone()), self.blocklist.entry(id.clone()));
        entry.insert(self.timers.insert(until.as_millis(), Timer::Unblock(unblock)));
        self.disarm(key);
        self.emit(Event::WorkerBlocked { id, until });
        if let (Some(index), None) = (index, ends) {
            self.roster.worker(index).is_blocked = true;
            self.each_cell_of(index, |driver, cell| driver.recall(cell, Cause::Blocked));
        }
    }

    pub(super) fn lift_block(&mut self, id: H::WorkerId) {
        let index = self.lessor.kernel.table().signal.shield(|| {
            self.blocklist.remove(&id);
            self.roster.by_id.get(&id).copied()
        });
        if let Some(index) = index.flatten() {
            self.roster.worker(index).is_blocked = false;
            if self.roster.worker(index).recall().is_none() {
                self.each_cell_of(index, Self::cancel_recall);
            }
        }
        self.emit(Event::WorkerUnblocked { id });
    }

    /// Lets a release free its slot directly again, unless the driver wants it for another reason.
    fn cancel_recall(&mut self, index: u32) {
        if !self.grants.contains_key(&index) {
            let _ = self.kernel().table().cell(index).update(|word| {
                let is_held = word.is(State::Leased) || word.is(State::Token);
                (is_held && !word.has(LOST)).then(|| word.without(HAND_BACK))
            });
        }
    }

    /// The one path for every kind of loss.
    pub(super) fn lose_worker(&mut self, index: u32, cause: Cause) {
        let worker = self.worker_ref(index);
        self.settle_all();
        // Settling may have finished a drain.
        if self.resolve(worker).is_some() {
            self.each_cell_of(index, |driver, cell| driver.evict(cell, cause));
            self.unregister(index, cause);
        }
    }

    pub(super) fn finish_drain(&mut self, index: u32) {
        let worker = self.roster.worker(index);
        if worker.is_registered && worker.is_draining && worker.slots == 0 {
            self.unregister(index, Cause::Drained);
        }
    }

    fn unregister(&mut self, index: u32, cause: Cause) {
        let (id, worker) = (self.clone_worker_id(index), self.worker_ref(index));
        let record = self.roster.worker(index);
        record.is_registered = false;
        let heartbeat = record.heartbeat.take();
        self.disarm(heartbeat);
        let kernel = &*self.lessor.kernel;
        self.roster.forget_id(kernel.table(), id.as_ref(), index);
        kernel.gauges.workers.set(self.roster.by_id.len() as u64);
        kernel.table().signal.shield(|| kernel.placement.on_unregister(index as usize));
        if let Some(id) = id {
            self.emit(Event::WorkerLost { id, worker, cause });
        }
        self.try_dissolve(index);
    }

    pub(super) fn try_dissolve(&mut self, index: u32) {
        let kernel = &*self.lessor.kernel;
        if self.roster.try_dissolve(kernel.table(), index) {
            // SAFETY: this is the driver, and the roster only dissolves a worker whose cells are
            // all vacant.
            let id = unsafe { kernel.store.replace_worker_id(index, None) };
            kernel.table().signal.shield(|| drop(id));
        }
    }

    fn each_cell_of(&mut self, worker: u32, mut visit: impl FnMut(&mut Self, u32)) {
        let extents: Vec<_> = self.kernel().table().workers.extents(worker).collect();
        for index in extents.into_iter().rev().flat_map(|(_, cells)| cells) {
            visit(self, index);
        }
    }
}
