//! Which slots may enter the pool, and under which booking.

use std::array;

use super::budget::Budget;
use super::mail::Mail;
use super::parts::Parts;
use crate::fit::ProfileId;
use crate::ids::{Host, SlotRef, WorkerRef};
use crate::placement::Placement;
use crate::pool::error::{Refusal, RefusedSlot};
use crate::pool::event::ReturnedSlot;
use crate::table::{Absent, ClassId, Content, ProfileRef, Vacancy};

/// An offer often answers a request, or must obey a block, that no poll has seen yet. So it reads
/// this many letters first, and as many again for each slot that nothing read so far wants.
const LETTERS: Budget = Budget::new(64);
/// It takes this many slots from the iterator at a time, since a size hint may say too little.
const LOOKAHEAD: usize = 16;
/// Slots that are on their way out still count as meeting demand. So for each such batch it sweeps
/// this many away, and the slots that replace them are seen to be wanted.
const SWEEP: Budget = Budget::new(4 * LOOKAHEAD);

/// Slots of one worker and one profile.
pub(super) struct Offer<'a, H: Host, P: Placement> {
    parts: &'a mut Parts<H, P>,
    mail: &'a mut Mail<H, P>,
    own: ProfileId,
    /// The worker's index, unless all slots are refused.
    worker: Result<u32, Refusal>,
}

/// The slots that have entered must be found, even if the host's ids or iterator panic.
impl<H: Host, P: Placement> Drop for Offer<'_, H, P> {
    fn drop(&mut self) {
        self.parts.inventory.flush();
    }
}

impl<'a, H: Host, P: Placement> Offer<'a, H, P> {
    pub(super) fn new(
        parts: &'a mut Parts<H, P>,
        mail: &'a mut Mail<H, P>,
        worker: WorkerRef,
        profile: &ProfileRef,
    ) -> Self {
        mail.read(parts, LETTERS);
        let mut worker = parts.inventory.resolve(worker).ok_or(Refusal::UnknownWorker);
        if profile.pool == parts.table().id && profile.id != ProfileId::UNKNOWN {
            let ledger = parts.records.books.ledger_mut();
            ledger.open(profile);
            ledger.changes().note(profile.id);
        } else {
            worker = worker.and(Err(Refusal::BadProfile));
        }
        parts.measure_pressure();
        Self { parts, mail, own: profile.id, worker }
    }

    /// Gives the slots that were refused.
    pub(super) fn add(
        mut self,
        slots: impl Iterator<Item = (H::SlotId, H::Payload)>,
    ) -> Vec<RefusedSlot<H>> {
        let (mut slots, mut refused) = (slots.fuse(), Vec::new());
        loop {
            // The iterator may take its time, or use the pool.
            self.parts.inventory.flush();
            let batch: [_; LOOKAHEAD] = array::from_fn(|_| slots.next());
            let len = batch.iter().flatten().count();
            let mut expected = slots.size_hint().0.saturating_add(len);
            if len > 0 && self.parts.inventory.is_sweeping() {
                self.parts.inventory.workers(&mut self.parts.records).sweep_all(SWEEP);
            }
            for (id, payload) in batch.into_iter().flatten() {
                match self.judge(&id, expected) {
                    Ok(Some((vacancy, absent))) => {
                        _ = self.admit(vacancy, Content { id, payload }, absent)
                    }
                    Ok(None) => {}
                    Err(reason) => refused.push(RefusedSlot { id, payload, reason }),
                }
                expected -= 1;
            }
            if len < LOOKAHEAD {
                if let Ok(worker) = self.worker {
                    self.parts.inventory.end_offer(worker, self.own, refused.len());
                }
                return refused;
            }
        }
    }

    /// Takes back a slot that was returned. Unlike a new one, it need not meet any demand.
    pub(super) fn restore(mut self, slot: ReturnedSlot<H>) -> Result<SlotRef, Refusal> {
        let (worker, parts) = (self.worker?, &mut *self.parts);
        let found = parts.inventory.find_slot(&slot.id, &mut parts.records);
        let is_superseded = slot.shipment.was_offered_since(worker, &slot.id);
        let (Err(absent), false) = (found, is_superseded) else {
            return Err(Refusal::Duplicate);
        };
        parts.records.books.ledger_mut().open(&slot.shipment.booking);
        let class = ClassId::new(self.own, self.booking().unwrap_or(slot.shipment.booking.id));
        self.parts.inventory.check_takes_offers(worker)?;
        let vacancy = self.parts.inventory.make_room(worker, &slot.id, class, 1)?;
        let index = self.admit(vacancy, Content { id: slot.id, payload: slot.payload }, absent);
        let table = self.parts.table();
        Ok(table.slot_ref(index, table.cell(index)))
    }

    /// `None` for a slot that is in the pool already.
    #[inline]
    fn judge(
        &mut self,
        id: &H::SlotId,
        expected: usize,
    ) -> Result<Option<(Vacancy, Absent)>, Refusal> {
        let (worker, parts) = (self.worker?, &mut *self.parts);
        let absent = match parts.inventory.find_slot(id, &mut parts.records) {
            Err(absent) => absent,
            Ok(_) if parts.kernel().mode.acknowledges_duplicates() => return Ok(None),
            Ok(known) if parts.table().cell(known).worker() == worker => return Ok(None),
            Ok(_) => return Err(Refusal::Duplicate),
        };
        let booking = self.booking().or_else(|| self.booking_beyond_demand());
        self.parts.inventory.check_takes_offers(worker)?;
        let class = ClassId::new(self.own, booking.ok_or(Refusal::NotWanted)?);
        Ok(Some((self.parts.inventory.make_room(worker, id, class, expected)?, absent)))
    }

    /// The requirement that the next slot would serve.
    #[inline]
    fn booking(&mut self) -> Option<ProfileId> {
        if !self.parts.kernel().mode.books_to_demand() {
            return Some(self.own);
        }
        self.wanted_for().or_else(|| {
            self.mail.has_unread().then(|| self.mail.read(self.parts, LETTERS))?;
            self.parts.measure_pressure();
            self.wanted_for()
        })
    }

    #[inline]
    fn wanted_for(&self) -> Option<ProfileId> {
        let books = &self.parts.records.books;
        let indirect = || books.ledger().indirect_use_for(self.own).filter(|_| books.can_rebook());
        books.ledger().unmet_for(self.own).or_else(indirect)
    }

    /// While slots are on their way out, or letters are unread, the slot gets the benefit of the
    /// doubt. If nothing turns out to want it, it goes back when it has been idle for the timeout.
    fn booking_beyond_demand(&mut self) -> Option<ProfileId> {
        let (books, table) = (&mut self.parts.records.books, self.parts.lessor.kernel.table());
        if self.parts.inventory.is_sweeping()
            && let Some(requirement) = books.ledger().required_for(self.own)
        {
            return Some(requirement);
        }
        if !books.accepts_all() && !self.mail.has_unread() {
            return None;
        }
        if books.ledger().get(ProfileId::ANY).is_none() {
            books.ledger_mut().open(&table.profiles.get(ProfileId::ANY));
        }
        Some(ProfileId::ANY)
    }

    #[inline]
    fn admit(&mut self, vacancy: Vacancy, content: Content<H>, absent: Absent) -> u32 {
        let ledger = self.parts.records.books.ledger_mut();
        let slot = self.parts.inventory.admit(vacancy, content, absent, ledger);
        self.parts.set_free(slot)
    }
}
