//! How slots leave the pool: by idle expiry, by recall, and by loss.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use super::idle::{Due, Idle, Lifetimes, PREFETCH_BATCH};
use super::state::Driver;
use crate::ids::{Host, SlotRef};
use crate::placement::Placement;
use crate::pool::event::{Cause, Event, LostLease, Origin, ReturnedSlot};
use crate::pool::inbox::ClientEvent;
use crate::pool::kernel::Mode;
use crate::table::geometry::linked;
use crate::table::{ClassId, Content, HAND_BACK, LOST, ProfileRef, State};

impl<H: Host, P: Placement> Driver<H, P> {
    /// Removes one slot, as when its worker reports that it has failed, and says whether it was
    /// in the pool. An [`Event::Returned`] or an [`Event::LeaseLost`] follows.
    pub fn remove_slot(&mut self, slot: SlotRef) -> bool {
        self.command(|driver| {
            driver.settle_all();
            let is_in_pool = driver.slot(slot).is_some();
            if is_in_pool {
                let worker = driver.kernel().table().cell(slot.index).worker();
                driver.evict(slot.index, Cause::Removed);
                driver.finish_drain(worker);
            }
            is_in_pool
        })
    }

    /// Changes the idle timeout, also for slots that are free already. After a shortening, the
    /// next polls look at every slot once, within their budgets.
    pub fn set_idle_timeout(&mut self, timeout: Duration) {
        self.idle_timeout = timeout;
        self.command(Self::update_lifetimes);
    }

    /// Gives the slots whose own profile is `profile` an idle timeout of their own, or with `None`
    /// the pool's again. A profile of another pool is ignored.
    pub fn set_profile_idle_timeout(&mut self, profile: &ProfileRef, timeout: Option<Duration>) {
        if profile.pool == self.kernel().table().id {
            self.ledger.open(profile).idle_timeout = timeout;
            self.command(Self::update_lifetimes);
        }
    }

    pub(super) fn update_lifetimes(&mut self) {
        // On request, a slot must be idle for *more* than the timeout.
        let strictness = Duration::from_millis((self.kernel().mode == Mode::OnRequest).into());
        let by_profile = self.ledger.entries();
        let by_profile =
            by_profile.filter_map(|entry| Some((entry.profile.id, entry.idle_timeout?)));
        let margin = self.clock_lag.saturating_add(strictness);
        self.idle.set_lifetimes(Lifetimes::new(self.idle_timeout, by_profile, margin));
    }

    /// Returns the due slots that nothing needs.
    pub(super) fn expire_idle(&mut self, budget: &mut usize) {
        for class in self.idle.overdue_classes() {
            while *budget > 0 && self.can_spare(class) {
                let table = self.lessor.kernel.table();
                let Some(index) = self.idle.pop_overdue(table, class) else { break };
                *budget -= 1;
                let due = self.idle.examine(table, index, self.now);
                self.expire_or_hold(due);
            }
        }
        self.idle.take_inboxes(self.lessor.kernel.table(), self.now);
        loop {
            let store = &self.lessor.kernel.store;
            let mut due =
                iter::from_fn(|| self.idle.next_due(&store.table, self.now, budget)).fuse();
            let Some(first) = due.next() else { return };
            let mut batch = [None; PREFETCH_BATCH];
            for (place, due) in batch.iter_mut().zip(iter::once(first).chain(due)) {
                let cell = store.table.cell(due.index);
                store.prefetch_departure(due.index, cell);
                self.roster.prefetch(cell.worker());
                *place = Some(due);
            }
            for due in batch.iter().flatten() {
                // SAFETY: this is the driver, and the cell held a slot just now.
                unsafe { store.prefetch(&store.content(due.index).id) };
            }
            batch.into_iter().for_each(|due| self.expire_or_hold(due));
        }
    }

    fn expire_or_hold(&mut self, mut candidate: Option<Due>) {
        while let Some(due) = candidate {
            let table = self.lessor.kernel.table();
            let class = table.cell(due.index).class();
            if !self.can_spare(class) {
                return self.idle.hold_over(table, due);
            }
            if Idle::expire(table, due) {
                self.round.spare.take(class.own(), 1);
                return self.give_back(due.index, Cause::Idle);
            }
            candidate = self.idle.examine(table, due.index, self.now);
        }
    }

    /// Whether one slot of `class` could go without harm to demand or to a collecting request.
    fn can_spare(&self, class: ClassId) -> bool {
        let own = class.own();
        let is_collected = self.round.earmarked.of(own) > 0 && self.round.spare.of(own) == 0;
        let is_surplus = || {
            let booking = self.ledger.entry(class.booking());
            booking.booked > booking.required()
                && !(self.grants_can_rebook() && self.ledger.relies_on(own))
        };
        !is_collected && (self.kernel().mode == Mode::OnRequest || is_surplus())
    }

    /// Takes whatever slot is in the cell out of the pool.
    pub(super) fn evict(&mut self, index: u32, cause: Cause) {
        let table = self.lessor.kernel.table();
        let cell = table.cell(index);
        let evicted = cell.update(|word| {
            if word.is(State::Vacant) || word.has(LOST) {
                None
            } else if word.is(State::Free) || word.is(State::Token) {
                Some(word.to(State::Vacant))
            } else {
                // A lease may be borrowing the payload, so the cell stays until it is handed back.
                Some(word.with(LOST).with(HAND_BACK))
            }
        });
        let Ok(before) = evicted else { return };
        if before.is(State::Free) {
            self.idle.forget(table, index);
            return self.give_back(index, cause);
        }

        let (slot, worker) = (table.slot_ref(index, cell), table.worker_ref(cell));
        let lost = table.signal.shield(|| LostLease {
            // SAFETY: the cell is filled, and only the driver empties it.
            id: unsafe { self.kernel().store.content(index) }.id.clone(),
            slot,
            worker_id: self.id_of_worker(worker.index).clone(),
            booking: self.ledger.entry(cell.class().booking()).profile.clone(),
            cause,
        });
        if let Some(lost) = lost {
            self.emit(Event::LeaseLost(lost));
        }
        if let Some(client) = self.end_grant(index) {
            self.outbox.push((client, ClientEvent::LeaseLost { slot, worker }));
        }
        self.strike_off(index);
        if before.is(State::Token) {
            self.discard(index);
        }
    }

    /// Returns the cell's slot if it is free, and otherwise has its release come to the driver.
    pub(super) fn recall(&mut self, index: u32, cause: Cause) {
        let table = self.lessor.kernel.table();
        let recalled = table.cell(index).update(|word| match word.is(State::Free) {
            true => Some(word.to(State::Vacant)),
            false => (!word.is(State::Vacant)).then(|| word.with(HAND_BACK)),
        });
        if recalled.is_ok_and(|before| before.is(State::Free)) {
            self.idle.forget(table, index);
            self.give_back(index, cause);
        }
    }

    /// Deals with the slots that have been handed back.
    pub(super) fn settle(&mut self, budget: &mut usize) {
        if let Some(latest) = self.kernel().table().handed_back.take() {
            self.handed_back.push(latest);
            // They may have been released since the call began, and must not be stamped earlier.
            self.read_clock();
        }
        while *budget > 0
            && let Some(index) = self.handed_back.pop()
        {
            *budget -= 1;
            self.handed_back.extend(linked(self.lessor.kernel.table().cell(index).next_unused()));
            self.settle_one(index);
        }
    }

    /// So that a slot whose release has returned is not then reported as a lost lease.
    pub(super) fn settle_all(&mut self) {
        self.settle(&mut { usize::MAX });
    }

    fn settle_one(&mut self, index: u32) {
        self.end_grant(index);
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        let worker = cell.worker();
        if cell.word().has(LOST) {
            cell.modify(|word| word.to(State::Vacant));
            self.discard(index);
            return self.try_dissolve(worker);
        }
        kernel.notify(P::on_release, index, cell);
        let Some(cause) = self.roster.worker(worker).recall() else { return self.set_free(index) };
        cell.modify(|word| word.to(State::Vacant));
        self.idle.forget(kernel.table(), index);
        self.give_back(index, cause);
        self.finish_drain(worker);
    }

    /// Sends the slot of a cell that has just been made vacant back to its worker.
    fn give_back(&mut self, index: u32, cause: Cause) {
        let table = self.lessor.kernel.table();
        let cell = table.cell(index);
        let (class, worker) = (cell.class(), table.worker_ref(cell));
        table.relist(index, cell, class);
        self.strike_off(index);
        let Content { id, payload } = self.clear(index);
        // Under a new leader the worker keeps the slot, to offer it again.
        let worker_id = (cause != Cause::LeaderChanged).then(|| self.clone_worker_id(worker.index));
        let Some(worker_id) = worker_id.flatten() else {
            self.kernel().table().signal.shield(|| drop((id, payload)));
            return;
        };
        let slot = ReturnedSlot {
            id,
            payload,
            worker_id,
            cause,
            worker,
            origin: self.origin_of(class),
            offers_since: self.roster.worker(worker.index).reoffers.watch(),
        };
        self.emit(Event::Returned(slot));
    }

    fn origin_of(&mut self, class: ClassId) -> Arc<Origin> {
        if let Some(last) = &self.origin
            && (last.profile.id, last.booking.id) == (class.own(), class.booking())
        {
            return Arc::clone(last);
        }
        let profile = self.ledger.entry(class.own()).profile.clone();
        let booking = self.ledger.entry(class.booking()).profile.clone();
        Arc::clone(self.origin.insert(Arc::new(Origin { profile, booking })))
    }

    /// Ends the lease of a lost slot, whose cell has just been made vacant.
    fn discard(&mut self, index: u32) {
        let kernel = &*self.lessor.kernel;
        kernel.notify(P::on_release, index, kernel.table().cell(index));
        self.idle.forget(kernel.table(), index);
        let content = self.clear(index);
        self.kernel().table().signal.shield(|| drop(content));
    }

    /// Takes the cell's slot out of the index and the counts.
    fn strike_off(&mut self, index: u32) {
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        // SAFETY: this is the driver, and a slot is struck off before its cell is cleared.
        unsafe { kernel.store.unindex(index) };
        self.ledger.remove_slot(cell.class(), &kernel.gauges);
        self.roster.worker(cell.worker()).slots -= 1;
    }

    /// Empties a vacant cell whose slot has been struck off.
    fn clear(&mut self, index: u32) -> Content<H> {
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        kernel.notify(P::on_loss, index, cell);
        self.ledger.forget_cell(cell.class());
        self.roster.vacate(kernel.table(), index);
        // SAFETY: this is the driver. Each caller has just made the filled cell vacant, by a CAS
        // that no lease outlives, and has taken it out of the index.
        unsafe { kernel.store.empty(index) }
    }
}
