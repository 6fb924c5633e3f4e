//! Returning the idle slots that neither demand nor a waiting request needs.

use super::books::Reader;
use super::budget::Budget;
use super::inventory::{BATCH_LEN, Batch, Due};
use super::need::Need;
use super::parts::Parts;
use crate::ids::Host;
use crate::placement::Placement;
use crate::table::ClassId;
use crate::time::Timestamp;

/// One poll's work on idle slots.
pub(super) struct Expiry<'a, H: Host, P: Placement> {
    parts: &'a mut Parts<H, P>,
    budget: Budget,
    /// Whether some requests have not been read, or have not had their turn.
    has_backlog: bool,
    /// Whether the counts of the pool have changed.
    has_news: bool,
}

impl<'a, H: Host, P: Placement> Expiry<'a, H, P> {
    #[inline]
    pub(super) fn new(parts: &'a mut Parts<H, P>, budget: Budget, has_backlog: bool) -> Self {
        Self { parts, budget, has_backlog, has_news: false }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        !self.budget.is_spent()
    }

    /// Returns the slots that were kept for a need that has ended.
    pub(super) fn review_overdue(&mut self) {
        let changed = self.parts.records.books.ledger_mut().changes().unread(Reader::Overdue);
        let overdue = self.parts.inventory.overdue();
        if overdue.is_empty() {
            return changed.clear();
        }
        while let Some(profile) = changed.pop() {
            overdue.doubt(profile);
        }
        for filed in [None].into_iter().chain(Need::SHARED.map(Some)) {
            while !self.budget.is_spent()
                && let Some(class) = self.parts.inventory.overdue().first(filed)
            {
                match self.need_for(class) {
                    // Then it holds for the other classes that it keeps, too.
                    need @ Some(_) if need == filed => break,
                    need @ Some(_) => self.parts.inventory.overdue().refile(class, need),
                    None => {
                        let now = self.parts.records.timers.now();
                        let due = self.parts.inventory.pop_overdue(class, now);
                        due.into_iter().for_each(|due| self.expire(&[due]));
                    }
                }
                self.budget.spend();
            }
        }
    }

    /// Returns the slots that have fallen due by `time`, or keeps them overdue.
    #[inline]
    pub(super) fn expire_due(&mut self, time: Timestamp) {
        if self.parts.inventory.begin_expiry(self.parts.records.timers.now()) {
            self.expire_batches(time);
        }
        self.parts.inventory.flush();
    }

    fn expire_batches(&mut self, time: Timestamp) {
        // One round comes first, so that the other slots cannot starve the parked ones.
        self.parts.inventory.make_rounds(time, &mut Budget::new(1));
        self.parts.inventory.take_unfiled(self.parts.records.timers.now());
        let mut batch = Batch::new();
        loop {
            self.parts.inventory.due_batch(time, &mut self.budget, &mut batch);
            batch.chunk_by(|a, b| a.class == b.class).for_each(|dues| self.expire_or_keep(dues));
            if batch.len() < BATCH_LEN {
                if !self.parts.inventory.make_rounds(time, &mut self.budget) {
                    return;
                }
                self.parts.inventory.take_unfiled(self.parts.records.timers.now());
            }
            batch.clear();
        }
    }

    /// They are of one class.
    #[inline]
    fn expire_or_keep(&mut self, mut dues: &[Due]) {
        while let Some(&Due { class, .. }) = dues.first() {
            if let Some(need) = self.need_for(class) {
                self.has_news |= need.is_awaited();
                return dues.iter().for_each(|&due| self.parts.inventory.keep_overdue(due, need));
            }
            let (surplus, rest) = dues.split_at(self.surplus(class).clamp(1, dues.len()));
            self.expire(surplus);
            dues = rest;
        }
    }

    /// How many slots of a class that is not needed can surely go, before that is asked again.
    #[inline]
    fn surplus(&mut self, class: ClassId) -> usize {
        let (unawaited, books) = (self.unawaited(class).unwrap_or(0), &self.parts.records.books);
        if self.parts.waitlist.earmarked() > 0 {
            1
        } else if self.parts.kernel().mode.books_to_demand() {
            books.ledger().surplus(class, books.can_rebook()).min(unawaited)
        } else {
            unawaited
        }
    }

    /// A gang for which too few slots exist earmarks none, but it would never get enough if those
    /// that have come went again.
    #[inline]
    fn unawaited(&mut self, class: ClassId) -> Result<usize, Need> {
        let ledger = self.parts.records.books.ledger_mut();
        let is_gathering = self.parts.waitlist.has_shelved() || ledger.has_expected();
        if is_gathering { ledger.unawaited(class.own()) } else { Ok(usize::MAX) }
    }

    #[inline]
    fn need_for(&mut self, class: ClassId) -> Option<Need> {
        // What earmarks need depends on the count of free slots.
        if self.parts.waitlist.earmarked() > 0 {
            self.parts.inventory.flush();
        }
        let (kernel, books) = (&*self.parts.lessor.kernel, &self.parts.records.books);
        let is_behind_gate = || self.has_backlog && kernel.table().gates.is_closed(class);
        (kernel.mode.books_to_demand().then(|| books.ledger().need_for(class, books.can_rebook())))
            .flatten()
            .or_else(|| self.parts.waitlist.need_for(class.own(), kernel.table()))
            .or_else(|| is_behind_gate().then_some(Need::Backlog))
            .or_else(|| self.unawaited(class).err())
    }

    #[inline]
    fn expire(&mut self, dues: &[Due]) {
        let gone = self.parts.inventory.expire(dues, &mut self.parts.records);
        self.parts.waitlist.note_taken(dues[0].class, gone);
        self.has_news |= gone > 0;
    }
}
