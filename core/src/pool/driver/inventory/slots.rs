//! How one slot enters the pool, is granted, and leaves: its cell, its hooks, the books and its
//! event.

use std::collections::BTreeMap;

use super::idle::{Batch, Due, Idle};
use super::returns::{Address, Returns};
use super::roster::Roster;
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::{Host, SlotRef};
use crate::placement::{Placement, SlotInfo};
use crate::pool::driver::books::{AccountId, Books, Ledger};
use crate::pool::driver::budget::Budget;
use crate::pool::driver::need::Need;
use crate::pool::driver::records::Records;
use crate::pool::event::{Cause, Event, LostLease};
use crate::pool::kernel::Kernel;

use crate::table::{
    Absent, Cell, ClassId, Content, Evicted, HandedBack, Owner, Remains, Table, Vacancy, WAS_PARKED,
};
use crate::time::Timestamp;

/// What a departure reads is fetched this many slots ahead. A processor drops fetches that are
/// begun all at once.
const LOOKAHEAD: usize = 6;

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
    returns: Returns<H>,
    /// The held cells whose slots leave when they are released, whatever becomes of their workers.
    retiring: BTreeMap<u32, Cause>,
}

impl<H: Host, P: Placement> Slots<H, P> {
    pub(super) fn new(owner: Owner<Kernel<H, P>>, idle: Idle) -> Self {
        let (changed, retiring) = Default::default();
        Self { owner, idle, changed, returns: Returns::new(), retiring }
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

    #[inline]
    pub(super) fn returns(&mut self) -> &mut Returns<H> {
        &mut self.returns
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
                let cause = if self.retiring.is_empty() {
                    None
                } else {
                    self.retiring.get(&index).copied()
                };
                let Some(cause) = cause.or(roster.recall(worker).map(|recall| recall.reason))
                else {
                    return Some(Settled::Stays(Incoming { own, source: Source::Release(index) }));
                };
                let remains = self.owner.remove(index);
                self.idle.forget(&self.owner, index);
                self.give_back(index, remains, cause, roster, records);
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
            self.idle.forget(&self.owner, index);
            self.give_back(index, remains, cause, roster, records);
        }
    }

    /// [Recalls](Self::recall) one slot for good, and says whether it has left.
    pub(super) fn retire(
        &mut self,
        index: u32,
        cause: Cause,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> bool {
        self.recall(index, cause, roster, records);
        let has_left = !self.table().cell(index).word().is_in_pool();
        if !has_left {
            self.retiring.insert(index, cause);
        }
        has_left
    }

    pub(super) fn is_retiring(&self, index: u32) -> bool {
        self.retiring.contains_key(&index)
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
        records.books.ledger_mut().remove_slots(class, 1);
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
        self.idle.leave_overdue(&self.owner, index);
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

    /// Fills `batch` with slots that are due by `now`, and starts to fetch what their departure reads.
    #[inline]
    pub(super) fn due_batch(
        &mut self,
        now: Timestamp,
        budget: &mut Budget,
        roster: &Roster<H>,
        batch: &mut Batch,
    ) {
        self.idle.collect(&self.owner, now, budget, batch);
        let expirer = self.owner.expirer();
        let prefetch = |index, worker, class| {
            expirer.prefetch(index, worker, class);
            roster.prefetch(worker);
        };
        batch.iter().take(LOOKAHEAD).for_each(|due| prefetch(due.index, due.worker, due.class));
        for index in self.idle.take_upcoming() {
            let cell = expirer.shared().table().cell(index);
            prefetch(index, cell.worker(), cell.class());
        }
    }

    /// Takes a slot of `class` off its overdue list, and gives it if it is still due.
    pub(super) fn pop_overdue(&mut self, class: ClassId, now: Timestamp) -> Option<Due> {
        let index = self.idle.overdue().pop(self.owner.table(), class)?;
        self.idle.examine(&self.owner, index, self.owner.table().cell(index), now)
    }

    pub(super) fn keep_overdue(&mut self, due: Due, need: Need) {
        self.idle.overdue().push(self.owner.table(), due.index, need);
    }

    /// Returns due slots of one class, and says how many went. One that has been claimed meanwhile
    /// is looked at again.
    #[inline]
    pub(super) fn expire(
        &mut self,
        dues: &[Due],
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> usize {
        let (class, mut claimed) = (dues[0].class, Vec::new());
        let mut gone = self.take_out(dues, &mut claimed, roster, records);
        while let Some(index) = claimed.pop() {
            let (cell, now) = (self.owner.table().cell(index), records.timers.now());
            if let Some(again) = self.idle.examine(&self.owner, index, cell, now) {
                gone += self.take_out(&[again], &mut claimed, roster, records);
            }
        }
        if gone > 0 {
            records.books.ledger_mut().remove_slots(class, gone);
            records.books.ledger_mut().forget_cells(class, gone);
            self.changed.insert(class.own());
        }
        gone
    }

    /// The part of [`expire`](Self::expire) that is done for each slot.
    #[inline(never)]
    fn take_out(
        &mut self,
        dues: &[Due],
        claimed: &mut Vec<u32>,
        roster: &mut Roster<H>,
        records: &mut Records<H, P>,
    ) -> usize {
        let shipment = self.returns.shipment(dues[0].class, records.books.ledger());
        let (mut expirer, claimed_before) = (self.owner.expirer(), claimed.len());
        let kernel = expirer.shared();
        let mut ahead = dues.iter().skip(LOOKAHEAD);
        for of_worker in dues.chunk_by(|a, b| a.worker == b.worker) {
            if let Some(due) = ahead.nth(of_worker.len() - 1) {
                expirer.prefetch(due.index, due.worker, due.class);
                roster.prefetch(due.worker);
            }
            let worker = roster.handle(kernel.table(), of_worker[0].worker);
            // The sweep of a large worker may not have come to these yet.
            let cause = roster.recall(worker.index).map_or(Cause::Idle, |recall| recall.reason);
            let (worker_id, record) =
                (expirer.worker_id(worker.index), roster.worker(worker.index));
            let address = Address { worker, worker_id, cause, shipment };
            for &Due { index, word, .. } in of_worker {
                match expirer.expire(index, word, |cell| kernel.notify(P::on_loss, index, cell)) {
                    Some(content) => {
                        address.send(content, record, &mut records.outbox, &kernel.table().signal)
                    }
                    None => claimed.push(index),
                }
            }
        }
        dues.len() - (claimed.len() - claimed_before)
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
        self.idle.forget(&self.owner, index);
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
        let (class, worker) = (cell.class(), roster.handle(self.table(), cell.worker()));
        let ledger = records.books.ledger_mut();
        ledger.remove_slots(class, 1);
        self.changed.insert(class.own());
        let content = self.clear(index, remains, ledger);
        let (worker_id, record) = (self.owner.worker_id(worker.index), roster.worker(worker.index));
        let shipment = self.returns.shipment(class, ledger);
        let address = Address { worker, worker_id, cause, shipment };
        address.send(content, record, &mut records.outbox, &self.owner.table().signal);
    }

    /// Ends the lease of a slot that was lost.
    fn discard(&mut self, index: u32, remains: Remains<H>, ledger: &mut Ledger) {
        self.notify_handed_back(index, self.table().cell(index));
        self.idle.forget(&self.owner, index);
        self.clear(index, remains, ledger).drop_shielded(&self.table().signal);
    }

    #[inline]
    fn clear(&mut self, index: u32, remains: Remains<H>, ledger: &mut Ledger) -> Content<H> {
        let cell = self.table().cell(index);
        self.kernel().notify(P::on_loss, index, cell);
        ledger.forget_cells(cell.class(), 1);
        self.retiring.remove(&index);
        remains.vacancy.into_iter().for_each(|vacancy| self.owner.recycle(vacancy));
        remains.content
    }

    fn notify_both(&self, first: fn(&P, SlotInfo), second: fn(&P, SlotInfo), index: u32) {
        let cell = self.table().cell(index);
        self.kernel().notify(first, index, cell);
        self.kernel().notify(second, index, cell);
    }
}
