//! How slots enter the pool.

use std::array;

use super::idle::PREFETCH_BATCH;
use super::state::Driver;
use crate::ids::{Host, SlotRef, WorkerRef};
use crate::placement::Placement;
use crate::pool::error::{OfferError, Refusal, RefusedSlot};
use crate::pool::event::{Cause, ReturnedSlot};
use crate::pool::kernel::Mode;
use crate::table::{Absent, ClassId, Content, ProfileId, ProfileRef, Word};

/// A slot that may enter, and the cell that it will have.
struct Admission {
    index: u32,
    class: ClassId,
    absent: Absent,
}

impl<H: Host, P: Placement> Driver<H, P> {
    /// Adds slots of one worker and one profile, each with its id and payload.
    ///
    /// A slot that is in the pool already counts as accepted, and nothing about it changes. The
    /// error lists the slots that were refused, as is normal in a [declared](Mode::Declared) pool.
    pub fn offer(
        &mut self,
        worker: WorkerRef,
        profile: &ProfileRef,
        slots: impl IntoIterator<Item = (H::SlotId, H::Payload)>,
    ) -> Result<(), OfferError<H>> {
        let refused = self.command(|driver| {
            let worker = driver.prepare_offer(worker, profile);
            let (mut slots, mut refused) = (slots.into_iter().fuse(), Vec::new());
            loop {
                let batch: [_; PREFETCH_BATCH] = array::from_fn(|_| slots.next());
                let mut expected = slots.size_hint().0;
                for (id, _) in batch.iter().flatten() {
                    // SAFETY: this is the driver.
                    unsafe { driver.kernel().store.prefetch(id) };
                    expected = expected.saturating_add(1);
                }
                let is_last = batch[PREFETCH_BATCH - 1].is_none();
                for (id, payload) in batch.into_iter().flatten() {
                    match worker.and_then(|worker| driver.judge(worker, profile.id, &id, expected))
                    {
                        Ok(Some(admission)) => driver.admit(admission, Content { id, payload }),
                        Ok(None) => {}
                        Err(reason) => refused.push(RefusedSlot { id, payload, reason }),
                    }
                    expected -= 1;
                }
                if is_last {
                    return refused;
                }
            }
        });
        if refused.is_empty() { Ok(()) } else { Err(OfferError { refused }) }
    }

    /// Takes back a slot that its worker has refused. It is free again, with a fresh stamp.
    ///
    /// The slot is discarded instead if the registration that it came from has ended, if that
    /// worker takes no offers now, or if it has offered the slot again since.
    pub fn restore(&mut self, slot: ReturnedSlot<H>) -> Result<SlotRef, Refusal> {
        self.command(|driver| {
            let origin = &*slot.origin;
            let worker = driver.prepare_offer(slot.worker, &origin.profile)?;
            let found = driver.kernel().store.find(&slot.id);
            let (Err(absent), false) = (found, slot.offers_since.contains(&slot.id)) else {
                return Err(Refusal::Duplicate);
            };
            driver.check_takes_offers(worker)?;
            driver.ledger.open(&origin.booking);
            let booking = driver.booking_for(origin.profile.id).unwrap_or(origin.booking.id);
            let class = ClassId::new(origin.profile.id, booking);
            let admission = driver.place(worker, &slot.id, class, absent, 1)?;
            let index = admission.index;
            driver.admit(admission, Content { id: slot.id, payload: slot.payload });
            let table = driver.kernel().table();
            Ok(table.slot_ref(index, table.cell(index)))
        })
    }

    /// Brings demand up to date, and gives the worker's index.
    fn prepare_offer(&mut self, worker: WorkerRef, profile: &ProfileRef) -> Result<u32, Refusal> {
        // An offer often answers a request, or must obey a block, that no poll has seen yet.
        self.read_all_letters();
        self.measure_pressure();

        let table = self.lessor.kernel.table();
        let worker = self.roster.resolve(table, worker).ok_or(Refusal::UnknownWorker)?;
        if profile.pool != table.id || profile.id == ProfileId::UNKNOWN {
            return Err(Refusal::BadProfile);
        }
        self.ledger.open(profile);
        Ok(worker)
    }

    /// `None` for a slot that is in the pool already.
    fn judge(
        &mut self,
        worker: u32,
        own: ProfileId,
        id: &H::SlotId,
        expected: usize,
    ) -> Result<Option<Admission>, Refusal> {
        let kernel = self.kernel();
        let absent = match kernel.store.find(id) {
            Err(absent) => absent,
            Ok(_) if kernel.mode == Mode::Declared => return Ok(None),
            Ok(known) if kernel.table().cell(known.index).worker() == worker => return Ok(None),
            Ok(_) => return Err(Refusal::Duplicate),
        };
        self.check_takes_offers(worker)?;
        let booking = match self.booking_for(own) {
            Some(booking) => booking,
            None if self.accounts.accepting_all.is_empty() => return Err(Refusal::NotWanted),
            None => self.open_any(),
        };
        self.place(worker, id, ClassId::new(own, booking), absent, expected).map(Some)
    }

    fn open_any(&mut self) -> ProfileId {
        if self.ledger.get(ProfileId::ANY).is_none() {
            let any = self.kernel().table().profiles.get(ProfileId::ANY);
            self.ledger.open(&any);
        }
        ProfileId::ANY
    }

    fn check_takes_offers(&mut self, worker: u32) -> Result<(), Refusal> {
        match self.roster.worker(worker).recall() {
            None => Ok(()),
            Some(Cause::Drained) => Err(Refusal::Draining),
            Some(_) => Err(Refusal::Blocked),
        }
    }

    fn booking_for(&self, own: ProfileId) -> Option<ProfileId> {
        match self.kernel().mode {
            Mode::OnRequest => Some(own),
            Mode::Declared => self.ledger.unmet_for(own).or_else(|| {
                self.grants_can_rebook().then(|| self.ledger.indirect_use_for(own)).flatten()
            }),
        }
    }

    fn place(
        &mut self,
        worker: u32,
        id: &H::SlotId,
        class: ClassId,
        absent: Absent,
        expected: usize,
    ) -> Result<Admission, Refusal> {
        // Before a cell is taken, since the id's clone or hash may panic.
        self.roster.worker(worker).reoffers.record(id);
        let index = self.roster.occupy(self.lessor.kernel.table(), worker, expected);
        Ok(Admission { index: index.ok_or(Refusal::Full)?, class, absent })
    }

    fn admit(&mut self, Admission { index, class, absent }: Admission, content: Content<H>) {
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        kernel.table().assign(index, class);
        // SAFETY: this is the driver, and the roster only gives out vacant, empty cells.
        unsafe { kernel.store.fill(index, content, absent) };
        self.ledger.add_slot(class, &kernel.gauges);
        kernel.notify(P::on_offer, index, cell);
        self.set_free(index);
    }

    /// Makes free a filled cell that the driver holds, with a fresh stamp.
    pub(super) fn set_free(&mut self, index: u32) {
        // First, so that a request for which this slot makes enough has its gates closed in time.
        if self.waitlist.has_shelved() {
            self.unshelve_within_reach();
        }
        let table = self.lessor.kernel.table();
        let cell = table.cell(index);
        cell.set_stamp(self.now);
        let before = cell.modify(Word::offered);
        table.relist(index, cell, cell.class());
        self.idle.track(table, index, before, self.now);
    }
}
