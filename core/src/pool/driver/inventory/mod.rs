//! The workers and their slots: offers, idle slots, blocks and recalls.
//!
//! `slots` takes one slot through the pool, and holds the table's owner. `idle` knows when free
//! slots fall due. `workers` has the life of a worker, which the `roster` records and a `recall`
//! ends.

mod blocklist;
mod calendar;
mod directory;
mod idle;
mod lifetimes;
mod overdue;
mod recall;
mod returns;
mod roster;
mod rounds;
mod slots;
mod workers;

use std::borrow::Borrow;
use std::hash::Hash;
use std::time::Duration;

pub(super) use blocklist::Block;
use idle::Idle;
pub(super) use idle::{BATCH_LEN, Batch, Due};
use lifetimes::Lifetimes;
use overdue::Overdue;
pub(super) use slots::Incoming;
use slots::{Settled, Slots};
use workers::{WorkerRecords, Workers};

use super::books::{Books, Ledger};
use super::budget::Budget;
use super::need::Need;
use super::records::Records;
use super::timers::Timers;
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::error::Refusal;
use crate::pool::event::Cause;
use crate::pool::kernel::Kernel;
use crate::table::{Absent, ClassId, Content, Owner, ProfileRef, Table, Vacancy};
use crate::time::Timestamp;

pub(super) struct Inventory<H: Host, P: Placement> {
    slots: Slots<H, P>,
    workers: WorkerRecords<H>,
    /// The most slots that any worker has been seen to have.
    largest_offer: usize,
}

impl<H: Host, P: Placement> Inventory<H, P> {
    pub(super) fn new(owner: Owner<Kernel<H, P>>, idle: Duration, heartbeat: Duration) -> Self {
        let kernel = owner.shared();
        let margin = kernel.clock.lag().saturating_add(kernel.mode.idle_margin());
        let idle = Idle::new(Lifetimes::new(idle, margin));
        Self {
            slots: Slots::new(owner, idle),
            workers: WorkerRecords::new(heartbeat),
            largest_offer: 1,
        }
    }

    /// For a change to workers.
    #[inline]
    pub(super) fn workers<'a>(&'a mut self, records: &'a mut Records<H, P>) -> Workers<'a, H, P> {
        Workers::new(&mut self.workers, &mut self.slots, records)
    }

    /// The index of `worker`, if that registration still stands.
    #[inline]
    pub(super) fn resolve(&self, worker: WorkerRef) -> Option<u32> {
        self.workers.roster().resolve(self.table(), worker)
    }

    /// The registered worker called `id`.
    pub(super) fn find_worker<Q>(&self, id: &Q) -> Option<u32>
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let roster = self.workers.roster();
        roster.find(id, self.slots.owner()).filter(|&index| roster.is_registered(index))
    }

    pub(super) fn registered(&self) -> impl Iterator<Item = u32> {
        self.workers.roster().registered()
    }

    #[inline]
    pub(super) fn worker_count(&self) -> usize {
        self.workers.roster().registered_count()
    }

    pub(super) fn worker_id(&self, worker: u32) -> &H::WorkerId {
        self.slots.owner().worker_id(worker)
    }

    pub(super) fn is_blocked<Q>(&self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.workers.blocklist().get(id).is_some()
    }

    pub(super) fn largest_offer(&self) -> usize {
        self.largest_offer
    }

    /// Takes note of the end of a worker's offer, of which so many slots were `refused`.
    pub(super) fn end_offer(&mut self, worker: u32, own: ProfileId, refused: usize) {
        if refused > 0 {
            self.table().workers.note_profile(worker, own);
        }
        let slots = self.workers.roster_mut().worker(worker).slots as usize + refused;
        self.largest_offer = self.largest_offer.max(slots);
    }

    pub(super) fn blocked_count(&self) -> usize {
        self.workers.blocklist().len()
    }

    /// Has the worker's block end at `until`, as far as it is not firm. Says whether it now will.
    pub(super) fn shorten_block(
        &self,
        worker: u32,
        until: Timestamp,
        timers: &mut Timers<H>,
    ) -> bool {
        let shorten = || self.workers.blocklist().shorten(self.worker_id(worker), until, timers);
        self.table().signal.shield(shorten).unwrap_or(false)
    }

    pub(super) fn heartbeat(&mut self, worker: u32, now: Timestamp, timers: &mut Timers<H>) {
        self.workers.heartbeat(worker, now, timers);
    }

    /// Whether some worker's recall has yet to reach all of its cells.
    #[inline]
    pub(super) fn is_sweeping(&self) -> bool {
        self.workers.is_sweeping()
    }

    /// Whether the slots of a worker that is registered are asked back.
    pub(super) fn is_recalled(&self, worker: u32) -> bool {
        self.workers.roster().recall(worker).is_some()
    }

    /// Why the cell's slot is asked back, if it is.
    #[inline]
    pub(super) fn recall_of(&self, index: u32) -> Option<Cause> {
        self.workers.roster().recall(self.table().cell(index).worker()).map(|recall| recall.reason)
    }

    /// The id and payload in a cell, if it has any.
    pub(super) fn content(&self, index: u32) -> Option<&Content<H>> {
        self.slots.owner().content(index)
    }

    /// The profiles whose free slots have changed. Whoever has dealt with one takes it out.
    #[inline]
    pub(super) fn changed(&mut self) -> &mut ProfileSet {
        self.slots.changed()
    }

    /// The cell that holds the slot called `id`. One whose worker is lost makes way first.
    #[inline]
    pub(super) fn find_slot(
        &mut self,
        id: &H::SlotId,
        records: &mut Records<H, P>,
    ) -> Result<u32, Absent> {
        let index = self.slots.owner().find(id)?;
        if self.is_sweeping() && self.table().is_lost(self.table().cell(index)) {
            let cause = self.recall_of(index).expect("a loss is a recall");
            self.workers(records).evict(index, cause);
            return self.slots.owner().find(id);
        }
        Ok(index)
    }

    #[inline]
    pub(super) fn check_takes_offers(&self, worker: u32) -> Result<(), Refusal> {
        match self.workers.roster().recall(worker).map(|recall| recall.reason) {
            _ if !self.workers.roster().is_registered(worker) => Err(Refusal::UnknownWorker),
            None => Ok(()),
            Some(Cause::Blocked) => Err(Refusal::Blocked),
            Some(_) => Err(Refusal::Draining),
        }
    }

    /// A cell for the slot called `id`, of a worker that expects to offer `expected` in all.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        worker: u32,
        id: &H::SlotId,
        class: ClassId,
        expected: usize,
    ) -> Result<Vacancy, Refusal> {
        let record = self.workers.roster_mut().worker(worker);
        // Before a cell is taken, since the id's clone or hash may panic.
        self.slots.returns().end_shipment();
        record.reoffers.record(worker, id);
        let vacancy =
            self.slots.owner_mut().occupy(worker, class, expected).ok_or(Refusal::Full)?;
        record.slots += 1;
        Ok(vacancy)
    }

    #[inline]
    pub(super) fn admit(
        &mut self,
        vacancy: Vacancy,
        content: Content<H>,
        absent: Absent,
        ledger: &mut Ledger,
    ) -> Incoming<H> {
        self.slots.admit(vacancy, content, absent, ledger)
    }

    /// Makes the slot free, with a fresh stamp, and gives its cell.
    #[inline]
    pub(super) fn set_free(&mut self, slot: Incoming<H>, now: Timestamp) -> u32 {
        self.slots.set_free(slot, now)
    }

    /// Whether slots that were handed back have been taken on and not settled.
    #[inline]
    pub(super) fn has_handed_back(&self) -> bool {
        self.slots.owner().has_handed_back()
    }

    /// Takes on the slots that have been handed back, unless some are left from before.
    #[inline]
    pub(super) fn take_handed_back(&mut self) {
        self.slots.owner_mut().take_handed_back();
    }

    /// Settles the next of those slots, and gives it if it stays in the pool.
    #[inline]
    pub(super) fn settle(&mut self, records: &mut Records<H, P>) -> Option<Incoming<H>> {
        match self.slots.settle(self.workers.roster_mut(), records)? {
            Settled::Stays(slot) => return Some(slot),
            Settled::Vacant(worker) => self.workers(records).note_vacancy(worker),
        }
        None
    }

    /// Readies a slot that the driver has claimed for its lease, which is to serve `requirement`.
    #[inline]
    pub(super) fn book(&mut self, index: u32, requirement: ProfileId, ledger: &mut Ledger) {
        let class = self.table().cell(index).class();
        let booking = self.slots.kernel().mode.booking(class.own(), requirement);
        if booking != class.booking() {
            self.slots.rebook(index, booking, ledger);
        }
    }

    /// Has the release of a slot that the driver has claimed come back to it.
    #[inline]
    pub(super) fn expect_back(&mut self, index: u32) {
        self.slots.owner_mut().expect_back(index);
    }

    /// Puts back a slot that the driver has claimed and made no lease for.
    pub(super) fn unclaim(&mut self, index: u32) {
        self.slots.unclaim(index);
    }

    /// Sends back such a slot, which its worker's sweep has not come to yet.
    pub(super) fn return_recalled(
        &mut self,
        index: u32,
        cause: Cause,
        records: &mut Records<H, P>,
    ) {
        let worker = self.table().cell(index).worker();
        self.slots.unclaim(index);
        self.slots.recall(index, cause, self.workers.roster_mut(), records);
        self.flush();
        self.workers(records).note_vacancy(worker);
    }

    /// Has the cell's slot leave as soon as it is free, and says whether it has left.
    pub(super) fn retire(&mut self, index: u32, cause: Cause, records: &mut Records<H, P>) -> bool {
        let worker = self.table().cell(index).worker();
        let has_left = self.slots.retire(index, cause, self.workers.roster_mut(), records);
        self.flush();
        if has_left {
            self.workers(records).note_vacancy(worker);
        } else {
            records.books.note_leaving(index);
        }
        has_left
    }

    pub(super) fn set_idle_timeout(&mut self, timeout: Duration) {
        self.slots.idle_mut().set_timeout(timeout);
    }

    pub(super) fn set_idle_timeout_of(
        &mut self,
        own: &ProfileRef,
        timeout: Option<Duration>,
        books: &Books,
    ) {
        self.slots.idle_mut().set_timeout_of(
            own,
            timeout,
            books.ledger().tally().slots(own.id) > 0,
        );
    }

    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        self.slots.idle().next_deadline().map(Timestamp::from_millis)
    }

    #[inline]
    pub(super) fn overdue(&mut self) -> &mut Overdue {
        self.slots.idle_mut().overdue()
    }

    /// Takes a slot of `class` off its overdue list, and gives it if it is still due.
    pub(super) fn pop_overdue(&mut self, class: ClassId, now: Timestamp) -> Option<Due> {
        self.slots.pop_overdue(class, now)
    }

    /// Whether some idle slot may need attention at `now`.
    #[inline]
    pub(super) fn begin_expiry(&mut self, now: Timestamp) -> bool {
        self.slots.idle_mut().begin(now)
    }

    /// Takes on the slots that have been released without a timer.
    #[inline]
    pub(super) fn take_unfiled(&mut self, now: Timestamp) {
        self.slots.take_unfiled(now);
    }

    /// Takes on the parked slots that are due by `now`, and says whether there may have been any.
    #[inline]
    pub(super) fn make_rounds(&mut self, now: Timestamp, budget: &mut Budget) -> bool {
        self.slots.make_rounds(now, budget)
    }

    /// Fills an empty `batch` with some of the slots that are due by `now`. Each must be expired or kept.
    #[inline]
    pub(super) fn due_batch(&mut self, now: Timestamp, budget: &mut Budget, batch: &mut Batch) {
        self.slots.due_batch(now, budget, self.workers.roster(), batch);
    }

    pub(super) fn keep_overdue(&mut self, due: Due, need: Need) {
        self.slots.keep_overdue(due, need);
    }

    /// Returns due slots of one class, unless they have been used meanwhile. Says how many went.
    #[inline]
    pub(super) fn expire(&mut self, dues: &[Due], records: &mut Records<H, P>) -> usize {
        // During a sweep, any of them may be the last slot that its worker's removal waits for.
        let together = if self.is_sweeping() { 1 } else { dues.len() };
        let expire = |dues: &[Due]| {
            let gone = self.slots.expire(dues, self.workers.roster_mut(), records);
            if gone > 0 && self.is_sweeping() {
                self.workers(records).note_vacancy(dues[0].worker);
            }
            gone
        };
        dues.chunks(together).map(expire).sum()
    }

    /// Lets searches and counts see the slots that have been freed or taken out so far.
    #[inline]
    pub(super) fn flush(&mut self) {
        self.slots.owner_mut().flush();
    }

    #[inline]
    pub(super) fn end_call(&mut self, ledger: &Ledger) {
        self.slots.returns().tidy(ledger);
    }

    /// Recounts the workers' slots, and gives each cell that has a class: its index, that class,
    /// and whether its slot is in the pool.
    pub(super) fn check(&self) -> Vec<(u32, ClassId, bool)> {
        let table = self.table();
        let cells_of = |worker| table.workers.extents(worker).flat_map(|(_, cells)| cells);
        let slots_of = |worker| cells_of(worker).filter(|&i| table.cell(i).word().is_in_pool());
        let workers = self.workers.roster().check(|worker| slots_of(worker).count() as u32);
        let cells = (0..workers).flat_map(cells_of).map(|index| (index, table.cell(index)));
        let filled = cells.filter(|(_, cell)| cell.word().is_filled());
        filled.map(|(index, cell)| (index, cell.class(), cell.word().is_in_pool())).collect()
    }

    #[inline]
    fn table(&self) -> &Table {
        self.slots.table()
    }
}
