//! How one slot enters the pool, is granted, and leaves: its cell, its hooks, the books and its
//! event.

use std::sync::Arc;

use super::idle::{Batch, Due, Idle, PREFETCH_BATCH};
use super::roster::Roster;
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::{Host, SlotRef};
use crate::placement::{Placement, SlotInfo};
use crate::pool::driver::books::{AccountId, Books, Ledger};
use crate::pool::driver::budget::Budget;
use crate::pool::driver::need::Need;
use crate::pool::driver::records::Records;
use crate::pool::event::{Cause, Event, LostLease, ReturnedSlot};
use crate::pool::kernel::Kernel;
use crate::pool::reoffers::Shipment;
use crate::table::{
    Absent, Cell, ClassId, Content, Evicted, HandedBack, Owner, Remains, Table, Vacancy, WAS_PARKED,
};
use crate::time::Timestamp;

/// A slot that counts in the books and is about to fall free. In between, the gates of the requests
/// that it makes enough for must be closed.
#[must_use]
pub(in crate::pool::driver) struct Incoming<H: Host> {
    own: ProfileId,
    source: Source<H>,
}

enum Source<H: Host> {
    Offer(Vacancy, Content<H>, Absent),
    Release(u32),
}

impl<H: Host> Incoming<H> {
    #[inline]
    pub(in crate::pool::driver) fn own(&self) -> ProfileId {
        self.own
    }
}

/// What has become of a cell that was handed back.
pub(super) enum Settled<H: Host> {
    Stays(Incoming<H>),
    /// Its slot has gone, now or earlier. It is this worker's.
    Vacant(u32),
}

pub(super) struct Slots<H: Host, P: Placement> {
    owner: Owner<Kernel<H, P>>,
    idle: Idle,
    /// The profiles whose free slots the driver has changed, or has been told of a change to.
    changed: ProfileSet,
    /// The shipment that the next slot of this class joins.
    shipment: Option<(ClassId, Arc<Shipment<H>>)>,
}

impl<H: Host, P: Placement> Slots<H, P> {
    pub(super) fn new(owner: Owner<Kernel<H, P>>, idle: Idle) -> Self {
        Self { owner, idle, changed: ProfileSet::default(), shipment: None }
    }

    #[inline]
    pub(super) fn kernel(&self) -> &Kernel<H, P> {
        self.owner.shared()
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        self.owner.table()
    }

    #[inline]
    pub(super) fn owner(&self) -> &Owner<Kernel<H, P>> {
        &self.owner
    }

    /// For what concerns workers, and the lists of cells. Slots change through the methods below.
    #[inline]
    pub(super) fn owner_mut(&mut self) -> &mut Owner<Kernel<H, P>> {
        &mut self.owner
    }

    #[inline]
    pub(super) fn idle(&self) -> &Idle {
        &self.idle
    }

    #[inline]
    pub(super) fn idle_mut(&mut self) -> &mut Idle {
        &mut self.idle
    }

    #[inline]
    pub(super) fn changed(&mut self) -> &mut ProfileSet {
        &mut self.changed
    }

    /// Lets go of the profiles that only the last shipment still names.
    #[inline]
    pub(super) fn end_call(&mut self, ledger: &Ledger) {
        let is_unused = |profile| ledger.get(profile).is_none();
        if let Some((class, _)) = self.shipment
            && (is_unused(class.own()) || is_unused(class.booking()))
        {
            self.end_shipment();
        }
    }

    #[inline]
    pub(super) fn end_shipment(&mut self) {
        self.shipment = None;
    }

    #[inline]
    pub(super) fn admit(
        &mut self,
        vacancy: Vacancy,
        content: Content<H>,
        absent: Absent,
        ledger: &mut Ledger,
    ) -> Incoming<H> {
        let (index, cell) = (vacancy.index(), self.table().cell(vacancy.index()));
        ledger.add_slot(cell.class());
        self.kernel().notify(P::on_offer, index, cell);
        Incoming { own: cell.class().own(), source: Source::Offer(vacancy, content, absent) }
    }

    /// Makes the slot free, with a fresh stamp, and gives its cell.
    #[inline]
    pub(super) fn set_free(
        &mut self,
        Incoming { own, source }: Incoming<H>,
        now: Timestamp,
    ) -> u32 {
        self.changed.insert(own);
        match source {
            Source::Offer(vacancy, content, absent) => {
                let index = vacancy.index();
                let was_filed = self.owner.fill(vacancy, content, absent, now);
                self.idle.track(self.owner.table(), index, was_filed, now);
                index
            }
            Source::Release(index) => {
                let was_filed = self.owner.set_free(index, now);
                self.idle.track_again(self.owner.table(), index, was_filed, now);
                index
            }
        }
    }

    /// Deals with the next cell of the list that was handed back.
    #[inline]
    pub(super) fn settle(
        &mut self,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> Option<Settled<H>> {
        let (content, vacancy) = match self.owner.next_handed_back()? {
            HandedBack::Slot(index) => {
                let cell = self.table().cell(index);
                let (own, worker) = (cell.class().own(), cell.worker());
                self.end_lease(index, &mut records.books);
                let Some(recall) = roster.recall(worker) else {
                    return Some(Settled::Stays(Incoming { own, source: Source::Release(index) }));
                };
                let remains = self.owner.remove(index);
                self.idle.forget(&mut self.owner, index);
                self.give_back(index, remains, recall.reason, roster, records);
                return Some(Settled::Vacant(worker));
            }
            HandedBack::Lost(content, vacancy) => (Some(content), vacancy),
            HandedBack::Emptied(vacancy) => (None, vacancy),
        };
        let (index, worker) = (vacancy.index(), self.table().cell(vacancy.index()).worker());
        match content {
            Some(content) => {
                let remains = Remains { content, vacancy: Some(vacancy) };
                self.discard(index, remains, records.books.ledger_mut());
            }
            None => self.owner.recycle(vacancy),
        }
        Some(Settled::Vacant(worker))
    }

    /// Returns the cell's slot if it is free, and otherwise has its release come to the driver.
    pub(super) fn recall(
        &mut self,
        index: u32,
        cause: Cause,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) {
        if let Some(remains) = self.owner.recall(index) {
            self.idle.forget(&mut self.owner, index);
            self.give_back(index, remains, cause, roster, records);
        }
    }

    /// Takes whatever slot is in the cell out of the pool. If a client held it, that must be told.
    pub(super) fn evict(
        &mut self,
        index: u32,
        cause: Cause,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> Option<(AccountId, SlotRef)> {
        let token = match self.owner.evict(index)? {
            Evicted::Leased => None,
            Evicted::Token(remains) => Some(remains),
            Evicted::Free(remains) => {
                return self.return_evicted(index, remains, cause, roster, records);
            }
            Evicted::HandedBack(remains) => {
                self.end_lease(index, &mut records.books);
                return self.return_evicted(index, remains, cause, roster, records);
            }
        };
        let (table, ledger) = (self.table(), records.books.ledger());
        let cell = table.cell(index);
        let (slot, class) = (table.slot_ref(index, cell), cell.class());
        let content =
            token.as_ref().map(|token| &token.content).or_else(|| self.owner.content(index));
        let lost = table.signal.shield(|| LostLease {
            id: content.expect("a leased cell keeps its content").id.clone(),
            slot,
            worker_id: self.owner.worker_id(cell.worker()).clone(),
            booking: ledger.profile(class.booking()).clone(),
            cause,
        });
        lost.into_iter()
            .for_each(|lost| records.outbox.emit(Event::LeaseLost(lost), &table.signal));
        let holder = records.books.end_lease(index, class.own());
        records.books.ledger_mut().remove_slot(class);
        roster.worker(cell.worker()).slots -= 1;
        if let Some(token) = token {
            self.discard(index, token, records.books.ledger_mut());
        }
        holder.map(|account| (account, slot))
    }

    /// Puts back a slot that the driver has claimed and made no lease for.
    pub(super) fn unclaim(&mut self, index: u32) {
        self.kernel().notify(P::on_release, index, self.table().cell(index));
        self.owner.unclaim(index);
    }

    /// Books a slot that the driver has claimed to `booking`.
    pub(super) fn rebook(&mut self, index: u32, booking: ProfileId, ledger: &mut Ledger) {
        let from = self.table().cell(index).class();
        let to = ClassId::new(from.own(), booking);
        self.idle.leave_overdue(&mut self.owner, index);
        self.notify_both(P::on_release, P::on_loss, index);
        self.owner.rebook(index, to);
        self.idle.note_rebooked(self.owner.table().cell(index));
        ledger.rebook(from, to);
        self.notify_both(P::on_offer, P::on_acquire, index);
    }

    #[inline]
    pub(super) fn take_unfiled(&mut self, now: Timestamp) {
        self.idle.take_unfiled(&mut self.owner, now);
    }

    #[inline]
    pub(super) fn make_rounds(&mut self, now: Timestamp, budget: &mut Budget) -> bool {
        self.idle.make_rounds(self.owner.table(), now, budget)
    }

    /// Adds some of the slots that are due by `now`, and starts to fetch what their departure
    /// reads.
    #[inline]
    pub(super) fn due_batch(
        &mut self,
        now: Timestamp,
        budget: &mut Budget,
        roster: &Roster<H>,
        batch: &mut Batch,
    ) {
        let Self { owner, idle, .. } = self;
        while batch.len() < PREFETCH_BATCH
            && let Some(due) = idle
                .next_unfiled(owner, now, budget)
                .or_else(|| idle.next_fired(owner, now, budget))
        {
            let cell = owner.table().cell(due.index);
            owner.prefetch_departure(due.index, cell);
            roster.prefetch(cell.worker());
            batch.push(due);
        }
    }

    /// Takes a slot of `class` off its overdue list, and gives it if it is still due.
    pub(super) fn pop_overdue(&mut self, class: ClassId, now: Timestamp) -> Option<Due> {
        let index = self.idle.overdue().pop(self.owner.table(), class)?;
        self.idle.examine(&mut self.owner, index, now)
    }

    pub(super) fn keep_overdue(&mut self, due: Due, need: Need) {
        self.idle.overdue().push(self.owner.table(), due.index, need);
    }

    /// Returns a due slot, and says so. If it has been claimed meanwhile it is looked at again.
    #[inline]
    pub(super) fn expire(
        &mut self,
        mut due: Due,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> bool {
        loop {
            if let Some(remains) = self.owner.expire(due.index, due.word) {
                // The sweep of a large worker may not have come to it yet.
                let recall = roster.recall(self.table().cell(due.index).worker());
                let cause = recall.map_or(Cause::Idle, |recall| recall.reason);
                self.give_back(due.index, remains, cause, roster, records);
                return true;
            }
            match self.idle.examine(&mut self.owner, due.index, records.timers.now()) {
                Some(again) => due = again,
                None => return false,
            }
        }
    }

    #[inline]
    fn end_lease(&self, index: u32, books: &mut Books) {
        let cell = self.table().cell(index);
        books.end_lease(index, cell.class().own());
        self.notify_handed_back(index, cell);
    }

    #[inline]
    fn notify_handed_back(&self, index: u32, cell: &Cell) {
        if !cell.word().has(WAS_PARKED) {
            self.kernel().notify(P::on_release, index, cell);
        }
    }

    fn return_evicted<T>(
        &mut self,
        index: u32,
        remains: Remains<H>,
        cause: Cause,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> Option<T> {
        self.idle.forget(&mut self.owner, index);
        self.give_back(index, remains, cause, roster, records);
        None
    }

    /// Sends a slot that nobody held back to its worker.
    #[inline]
    fn give_back(
        &mut self,
        index: u32,
        remains: Remains<H>,
        cause: Cause,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) {
        let cell = self.table().cell(index);
        let (class, worker) = (cell.class(), self.table().worker_ref(cell));
        let (ledger, record) = (records.books.ledger_mut(), roster.worker(worker.index));
        ledger.remove_slot(class);
        record.slots -= 1;
        self.changed.insert(class.own());
        let content = self.clear(index, remains, ledger);
        // Under a new leader the worker keeps the slot, to offer it again.
        if cause == Cause::LeaderChanged {
            return self.drop_content(content);
        }
        self.shipment.take_if(|(of, _)| *of != class);
        let (_, shipment) = self.shipment.get_or_insert_with(|| {
            let profile = |id| ledger.profile(id).clone();
            (class, Arc::new(Shipment::new(profile(class.own()), profile(class.booking()))))
        });
        let signal = &self.owner.table().signal;
        let Some(worker_id) = signal.shield(|| {
            record.reoffers.ship(worker.index, shipment);
            self.owner.worker_id(worker.index).clone()
        }) else {
            return self.drop_content(content);
        };
        let (Content { id, payload }, shipment) = (content, Arc::clone(shipment));
        let slot = ReturnedSlot { id, payload, worker_id, cause, worker, shipment };
        records.outbox.emit(Event::Returned(slot), signal);
    }

    /// Ends the lease of a slot that was lost.
    fn discard(&mut self, index: u32, remains: Remains<H>, ledger: &mut Ledger) {
        self.notify_handed_back(index, self.table().cell(index));
        self.idle.forget(&mut self.owner, index);
        let content = self.clear(index, remains, ledger);
        self.drop_content(content);
    }

    #[inline]
    fn clear(&mut self, index: u32, remains: Remains<H>, ledger: &mut Ledger) -> Content<H> {
        let cell = self.table().cell(index);
        self.kernel().notify(P::on_loss, index, cell);
        ledger.forget_cell(cell.class());
        remains.vacancy.into_iter().for_each(|vacancy| self.owner.recycle(vacancy));
        remains.content
    }

    /// One at a time, since a second panic during the first would abort.
    fn drop_content(&self, Content { id, payload }: Content<H>) {
        self.table().signal.shield(|| drop(id));
        self.table().signal.shield(|| drop(payload));
    }

    fn notify_both(&self, first: fn(&P, SlotInfo), second: fn(&P, SlotInfo), index: u32) {
        let cell = self.table().cell(index);
        self.kernel().notify(first, index, cell);
        self.kernel().notify(second, index, cell);
    }
}
