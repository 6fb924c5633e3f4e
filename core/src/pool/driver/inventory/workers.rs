//! A worker's life: registration, heartbeats, recalls and loss.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::time::Duration;

use slotwheel_timer::Key;

use super::blocklist::{Block, Blocklist};
use super::recall::{Deadline, Recall, Sweep, Sweeps};
use super::roster::Roster;
use super::slots::Slots;
use crate::fit::ProfileId;
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::driver::budget::Budget;
use crate::pool::driver::records::Records;
use crate::pool::driver::timers::{Timer, Timers};
use crate::pool::error::RegisterError;
use crate::pool::event::{Cause, Event};
use crate::pool::inbox::ClientEvent;
use crate::pool::registration::Registration;
use crate::time::Timestamp;

/// Looking at this many vacant cells costs about as much as removing one slot.
const CELLS_PER_ITEM: usize = 16;

/// What the inventory keeps about workers, between calls.
pub(super) struct WorkerRecords<H: Host> {
    roster: Roster<H>,
    blocklist: Blocklist<H>,
    sweeps: Sweeps,
    /// By worker, for the recalls whose deadline is pending.
    recall_timers: BTreeMap<u32, Key>,
    heartbeat_timeout: Duration,
}

impl<H: Host> WorkerRecords<H> {
    pub(super) fn new(heartbeat_timeout: Duration) -> Self {
        let (roster, blocklist) = (Roster::new(), Blocklist::new());
        let (sweeps, recall_timers) = Default::default();
        Self { roster, blocklist, sweeps, recall_timers, heartbeat_timeout }
    }

    #[inline]
    pub(super) fn roster(&self) -> &Roster<H> {
        &self.roster
    }

    #[inline]
    pub(super) fn roster_mut(&mut self) -> &mut Roster<H> {
        &mut self.roster
    }

    pub(super) fn blocklist(&self) -> &Blocklist<H> {
        &self.blocklist
    }

    /// Whether some worker's recall has yet to reach all of its cells.
    #[inline]
    pub(super) fn is_sweeping(&self) -> bool {
        !self.sweeps.is_empty() || self.roster.has_deposed()
    }

    pub(super) fn heartbeat(&mut self, worker: u32, now: Timestamp, timers: &mut Timers<H>) {
        if let Some(key) = self.roster.worker(worker).heartbeat {
            timers.move_to(key, timers.after(now, self.heartbeat_timeout));
        }
    }
}

/// A change to workers, and to their slots with them.
pub(in crate::pool::driver) struct Workers<'a, H: Host, P: Placement> {
    own: &'a mut WorkerRecords<H>,
    slots: &'a mut Slots<H, P>,
    records: &'a mut Records<H, P>,
}

impl<'a, H: Host, P: Placement> Workers<'a, H, P> {
    #[inline]
    pub(super) fn new(
        own: &'a mut WorkerRecords<H>,
        slots: &'a mut Slots<H, P>,
        records: &'a mut Records<H, P>,
    ) -> Self {
        Self { own, slots, records }
    }

    pub(in crate::pool::driver) fn register(
        &mut self,
        id: H::WorkerId,
        registration: &Registration,
    ) -> Result<WorkerRef, RegisterError> {
        if let Some(index) = self.own.roster.find(&id, self.slots.owner()) {
            let (given, current) = (registration.attempt, self.own.roster.worker(index).attempt);
            if self.own.roster.is_registered(index) {
                if given < current {
                    return Err(RegisterError::Outdated { given, current });
                } else if given == current {
                    return Ok(self.slots.table().worker_at(index));
                }
                self.lose(index, Cause::Replaced, Budget::UNLIMITED);
            } else if self.own.roster.is_present(index) {
                let mut budget = Budget::UNLIMITED;
                self.sweep(index, &mut budget);
            }
        }
        let index = self.slots.owner().next_worker().ok_or(RegisterError::Full)?;
        let block = Recall { reason: Cause::Blocked, deadline: Deadline::Never };
        let recall = self.own.blocklist.get(&id).map(|_| block);
        let generation = self.slots.table().workers.generation(index).unwrap_or(0);
        self.own.roster.enrol((index, generation), &id, registration.attempt, recall);
        self.slots.owner_mut().add_worker(id);
        let (kernel, timers) = (self.slots.kernel(), &mut self.records.timers);
        #[cfg(feature = "tracing")]
        kernel.table().signal.shield(|| {
            let worker = self.slots.owner().worker_id(index);
            tracing::debug!(?worker, attempt = registration.attempt, "worker registered");
        });
        let hook = || kernel.placement.on_register(index as usize, &registration.attributes);
        kernel.table().signal.shield(hook);
        self.own.roster.worker(index).heartbeat =
            timers.arm(self.own.heartbeat_timeout, Timer::Heartbeat(index));
        Ok(kernel.table().worker_at(index))
    }

    /// Asks back the slots of a worker, if it is registered, and sweeps them as far as `budget`
    /// goes. Those that are still held at `until` are lost, with the worker.
    pub(in crate::pool::driver) fn recall(
        &mut self,
        worker: u32,
        reason: Cause,
        until: Option<Timestamp>,
        budget: &mut Budget,
    ) {
        let (roster, timers) = (&mut self.own.roster, &mut self.records.timers);
        if !roster.is_present(worker)
            || roster.recall(worker).is_some_and(|r| r.stands_against(reason))
        {
            return;
        }
        // A later recall does not put off the deadline of an earlier one.
        let earlier = self.own.recall_timers.get(&worker).and_then(|&key| timers.deadline(key));
        let until = until.into_iter().chain(earlier).min().filter(|&at| at < Timestamp::MAX);
        let deadline = match until {
            None => Deadline::Never,
            Some(at) if at <= timers.now() => Deadline::Passed,
            Some(_) => Deadline::Pending,
        };
        self.store_recall(worker, Some(Recall { reason, deadline }));
        if let Some(at) = until.filter(|_| deadline == Deadline::Pending) {
            self.own
                .recall_timers
                .insert(worker, self.records.timers.set(at, Timer::Recall(worker)));
        }
        self.restart_sweep(worker, budget);
    }

    /// The one path for every kind of loss.
    pub(in crate::pool::driver) fn lose(&mut self, worker: u32, reason: Cause, mut budget: Budget) {
        self.recall(worker, reason, Some(Timestamp::ZERO), &mut budget);
    }

    /// Begins the loss of a worker whose recall has reached its deadline.
    pub(in crate::pool::driver) fn enforce_recall(&mut self, worker: u32) {
        if let Some(recall) = self.own.roster.recall(worker) {
            self.lose(worker, recall.reason, Budget::new(0));
        }
    }

    /// Begins the loss of all workers, at the cost of one. Until their sweeps are over, every gate
    /// is closed, so that no newcomer gets one of their slots.
    pub(in crate::pool::driver) fn depose_all(&mut self) {
        let was_closed = self.own.roster.has_deposed();
        self.own.roster.depose_all();
        if !was_closed && self.own.roster.has_deposed() {
            self.slots.table().gates.close(ProfileId::UNKNOWN);
        }
        self.slots.owner_mut().lose_all_workers();
    }

    pub(in crate::pool::driver) fn block(
        &mut self,
        id: H::WorkerId,
        (until, block): (Timestamp, Block),
        budget: &mut Budget,
    ) {
        let worker = self.own.roster.find(&id, self.slots.owner());
        if self.own.blocklist.extend(&id, (until, block), &mut self.records.timers) {
            self.records
                .outbox
                .emit(Event::WorkerBlocked { id, until }, &self.slots.table().signal);
            worker.into_iter().for_each(|worker| self.recall(worker, Cause::Blocked, None, budget));
        }
    }

    /// Ends a block early, and says whether there was one.
    pub(in crate::pool::driver) fn unblock<Q>(&mut self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let id = self.own.blocklist.get(id).cloned();
        id.map(|id| self.end_block(id, Budget::UNLIMITED)).is_some()
    }

    pub(in crate::pool::driver) fn end_block(&mut self, id: H::WorkerId, mut budget: Budget) {
        let signal = &self.slots.table().signal;
        self.own.blocklist.remove(&id, &mut self.records.timers, signal);
        if let Some(worker) =
            signal.shield(|| self.own.roster.find(&id, self.slots.owner())).flatten()
            && self.own.roster.recall(worker).is_some_and(|recall| recall.reason == Cause::Blocked)
        {
            self.store_recall(worker, None);
            self.restart_sweep(worker, &mut budget);
        }
        self.records.outbox.emit(Event::WorkerUnblocked { id }, &self.slots.table().signal);
    }

    /// Goes on with the sweeps, and says whether they are all over.
    pub(in crate::pool::driver) fn sweep_all(&mut self, mut budget: Budget) -> bool {
        while self.own.is_sweeping() && budget.spend() {
            if let Some(worker) = self.own.sweeps.first() {
                // At least one cell, so that any budget makes progress.
                budget = budget.at_least(1);
                self.sweep(worker, &mut budget);
            } else if let Some(worker) = self.own.roster.next_deposed()
                && self.own.roster.is_present(worker)
                && !self.own.roster.is_registered(worker)
            {
                self.sweep(worker, &mut budget);
            }
        }
        !self.own.is_sweeping()
    }

    /// Takes one slot out of the pool, and tells the client that holds it.
    pub(in crate::pool::driver) fn evict(&mut self, index: u32, cause: Cause) {
        let table = self.slots.table();
        let worker = table.worker_ref(table.cell(index));
        if let Some((holder, slot)) =
            self.slots.evict(index, cause, &mut self.own.roster, self.records)
        {
            self.records.outbox.send(holder, ClientEvent::LeaseLost { slot, worker });
        }
        self.note_vacancy(worker.index);
    }

    /// Sees to a worker one of whose cells has just been emptied.
    #[inline]
    pub(super) fn note_vacancy(&mut self, worker: u32) {
        let roster = &mut self.own.roster;
        if !roster.is_present(worker) {
            self.slots.owner_mut().remove_worker(worker);
        } else if roster.worker(worker).slots == 0
            && roster.recall(worker).is_some_and(|r| r.reason == Cause::Drained && !r.is_loss())
        {
            self.own.sweeps.take(worker);
            let loss = Recall { reason: Cause::Drained, deadline: Deadline::Passed };
            self.store_recall(worker, Some(loss));
            self.strike_off(worker, Cause::Drained);
        }
    }

    fn store_recall(&mut self, worker: u32, recall: Option<Recall>) {
        self.own.roster.set_recall(worker, recall);
        self.records.timers.cancel(self.own.recall_timers.remove(&worker));
        if recall.is_some_and(Recall::is_loss) {
            self.slots.owner_mut().lose_worker(worker);
        }
    }

    /// A sweep that was under way starts over.
    fn restart_sweep(&mut self, worker: u32, budget: &mut Budget) {
        self.own.sweeps.take(worker);
        self.sweep(worker, budget);
    }

    /// Begins the worker's sweep, or goes on with it.
    fn sweep(&mut self, worker: u32, budget: &mut Budget) {
        let Self { own, slots, records } = self;
        let recall = own.roster.recall(worker);
        let is_loss = recall.is_some_and(Recall::is_loss);
        // One that began before a new leader came has not taken the leases that it passed.
        let sweep = own.sweeps.take(worker).filter(|sweep| sweep.is_for_loss() == is_loss);
        let mut sweep = sweep.unwrap_or_else(|| Sweep::of(worker, is_loss, slots.table()));
        let mut vacant = 0;
        while !budget.is_spent()
            && let Some(index) = sweep.next_cell()
        {
            if !slots.table().cell(index).word().is_in_pool() {
                vacant += 1;
                budget.charge(usize::from(vacant % CELLS_PER_ITEM == 0));
                continue;
            }
            budget.spend();
            match recall {
                Some(Recall { reason, deadline: Deadline::Passed }) => {
                    if let Some((holder, slot)) =
                        slots.evict(index, reason, &mut own.roster, records)
                    {
                        sweep.note_lost_lease(records.books.client(holder), slot);
                    }
                }
                Some(Recall { reason, .. }) => {
                    slots.recall(index, reason, &mut own.roster, records);
                    if let Some(holder) = records.books.note_leaving(index) {
                        let slot = slots.table().slot_ref(index, slots.table().cell(index));
                        let timer = own.recall_timers.get(&worker);
                        let deadline = timer.and_then(|&key| records.timers.deadline(key));
                        let event = ClientEvent::Recalled { slot, cause: reason, deadline };
                        records.outbox.send(holder, event);
                    }
                }
                None if slots.is_retiring(index) => {}
                None => match records.books.holder_of(index) {
                    Some(_) if !records.books.note_staying(index) => {}
                    Some(holder) => {
                        let slot = slots.table().slot_ref(index, slots.table().cell(index));
                        records.outbox.send(holder, ClientEvent::RecallEnded { slot });
                    }
                    // The desk counts on the release of every slot that it has granted.
                    None if records.outbox.has_desk() => {}
                    None => slots.owner_mut().cancel_recall(index),
                },
            }
        }
        for (client, slot) in sweep.take_lost_leases() {
            let worker = slots.table().worker_at(worker);
            records.send(client, ClientEvent::LeaseLost { slot, worker });
        }
        match recall {
            _ if !sweep.is_over() => own.sweeps.put(worker, sweep),
            Some(Recall { reason, deadline: Deadline::Passed }) => self.strike_off(worker, reason),
            _ => self.note_vacancy(worker),
        }
    }

    /// Ends the loss of a worker that has no slot any more.
    fn strike_off(&mut self, index: u32, cause: Cause) {
        let (kernel, roster) = (self.slots.kernel(), &mut self.own.roster);
        let (table, was_closed) = (kernel.table(), roster.has_deposed());
        let id = self.slots.owner().worker_id(index);
        self.records.timers.cancel(roster.strike_off(index, id, &table.signal));
        self.records.timers.cancel(self.own.recall_timers.remove(&index));
        let id = table.signal.shield(|| id.clone());
        if was_closed && !roster.has_deposed() {
            table.gates.open(ProfileId::UNKNOWN);
        }
        table.signal.shield(|| kernel.placement.on_unregister(index as usize));
        if let Some(id) = id {
            let worker = table.worker_at(index);
            self.records.outbox.emit(Event::WorkerLost { id, worker, cause }, &table.signal);
        }
        self.slots.owner_mut().remove_worker(index);
    }
}
