//! The driver's parts, and the steps that several of its duties share.

use std::sync::Arc;

use super::books::{AccountId, LineId};
use super::budget::Budget;
use super::inventory::{Incoming, Inventory};
use super::records::Records;
use super::waitlist::Waitlist;
use crate::ids::{Host, RequestId, SlotRef};
use crate::placement::{Hint, Placement};
use crate::pool::event::Cause;
use crate::pool::kernel::Kernel;
use crate::pool::lease::Lessor;
use crate::pool::mailbox::Mailbox;
use crate::pool::reply::{Outcome, Reply};
use crate::pool::request::Request;
use crate::pool::request_error::{RequestError, WaitReason};
use crate::pool::series::{Hints, Run};
use crate::table::Table;
use crate::time::Timestamp;

/// What the waitlist keeps for the driver of a request, or of a run from one series. The timeout of
/// a run is set under its last request.
pub(super) struct Waiting<H: Host, P: Placement> {
    pub(super) request: Request,
    pub(super) hints: Option<Arc<Hints>>,
    pub(super) made_at: Timestamp,
    pub(super) deadline: Timestamp,
    /// Whether too few slots existed at the last check of a patient request.
    pub(super) was_hopeless: bool,
    /// Where the answer goes, if not to the client's inbox.
    pub(super) reply_to: Option<Arc<Reply<H, P>>>,
}

impl<H: Host, P: Placement> Clone for Waiting<H, P> {
    fn clone(&self) -> Self {
        let (request, hints) = (self.request.clone(), self.hints.clone());
        Self { request, hints, reply_to: self.reply_to.clone(), ..*self }
    }
}

impl<H: Host, P: Placement> Waiting<H, P> {
    /// The hint of one of the requests, or of its first part.
    #[inline]
    pub(super) fn hint(&self, arrival: u64) -> &Hint {
        let own = self.hints.as_ref().and_then(|hints| hints.of(arrival));
        own.unwrap_or(self.request.wants[0].hint())
    }
}

pub(super) struct Parts<H: Host, P: Placement> {
    pub(super) lessor: Lessor<H, P>,
    pub(super) mailbox: Arc<Mailbox<H, P>>,
    pub(super) inventory: Inventory<H, P>,
    pub(super) waitlist: Waitlist<Waiting<H, P>>,
    pub(super) records: Records<H, P>,
}

impl<H: Host, P: Placement> Parts<H, P> {
    #[inline]
    pub(super) fn kernel(&self) -> &Kernel<H, P> {
        &self.lessor.kernel
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        self.kernel().table()
    }

    #[inline]
    pub(super) fn read_clock(&mut self) {
        self.records.timers.read(&*self.lessor.kernel.clock);
    }

    /// Runs one of the host's calls that changes something, and leaves the rest to a poll.
    #[inline]
    pub(super) fn command<R>(&mut self, call: impl FnOnce(&mut Self) -> R) -> R {
        self.read_clock();
        // First, so that the poll comes even if the host's ids or iterator panic half-way.
        self.table().signal.raise();
        let result = call(self);
        self.end_call();
        result
    }

    /// Makes a slot free, and gives its cell. A request that it makes enough for is first in line.
    #[inline]
    pub(super) fn set_free(&mut self, slot: Incoming<H>) -> u32 {
        let table = self.lessor.kernel.table();
        self.waitlist.expect_slot(slot.own(), &mut self.records.books, table);
        self.inventory.set_free(slot, self.records.timers.now())
    }

    /// Has a slot leave as soon as it is free, and says whether it has left.
    pub(super) fn retire(&mut self, slot: SlotRef, cause: Cause) -> bool {
        self.has(slot) && self.inventory.retire(slot.index, cause, &mut self.records)
    }

    /// Whether the slot is in the pool.
    pub(super) fn has(&self, slot: SlotRef) -> bool {
        let table = self.table();
        table.get(slot.index).is_some_and(|cell| {
            cell.word().is_in_pool()
                && !table.is_lost(cell)
                && table.slot_ref(slot.index, cell) == slot
        })
    }

    /// Brings the minimums up to date, and with them the order. Says whether it got through that.
    pub(super) fn update_order(&mut self, lines: &mut Vec<LineId>, budget: Budget) -> bool {
        let (books, table) = (&mut self.records.books, self.lessor.kernel.table());
        let is_done = books.catch_up(lines, budget);
        lines.drain(..).for_each(|line| self.waitlist.rerank(line, books, table));
        self.waitlist.follow_policy(books, table);
        is_done
    }

    /// Only a declared pool needs the pressure, to know which slots to accept and to keep.
    pub(super) fn measure_pressure(&mut self) {
        let kernel = &*self.lessor.kernel;
        if kernel.mode.books_to_demand() {
            self.inventory.flush();
            self.records.books.ledger_mut().measure_pressure(kernel.table().census());
        }
    }

    /// Why a request waits, as of the last [`publish`](Self::publish).
    pub(super) fn wait_reason(&self, arrival: u64) -> Option<WaitReason> {
        let (account, Waiting { request, .. }) = self.waitlist.get(arrival)?;
        if self.records.outbox.has_desk() {
            return Some(WaitReason::Busy);
        }
        let (needs, supply) =
            (request.needs(), WaitReason::of(request, &self.kernel().gauges, self.table()));
        let books = &self.records.books;
        let rival = books.is_limited(account).then(|| self.waitlist.first_rival(&needs, books));
        Some(books.wait_reason((account, &needs), supply, rival.flatten()))
    }

    /// Gives a request of a series a record and a timeout of its own.
    pub(super) fn isolate(&mut self, arrival: u64) {
        let timers = &mut self.records.timers;
        self.waitlist
            .isolate(arrival, |run, waiting| timers.add_timeout(waiting.deadline, run.last()));
    }

    /// Ends a request without slots, unless it has ended already.
    pub(super) fn fail(&mut self, arrival: u64, error: impl FnOnce(&Self) -> RequestError) {
        let Some((_, Waiting { request, .. })) = self.waitlist.get(arrival) else { return };
        let (needs, error) = (request.needs(), error(self));
        self.isolate(arrival);
        let (books, table) = (&mut self.records.books, self.lessor.kernel.table());
        let (account, waiting) =
            self.waitlist.withdraw((arrival, &needs), books, table).expect("it is waiting");
        books.remove_request(account, &needs, waiting.request.indefinite);
        #[cfg(feature = "tracing")]
        self.table().signal.shield(|| tracing::debug!(request = arrival, %error, "request failed"));
        self.answer(account, Run::new(arrival, 1), waiting, Err(error));
    }

    /// Ends requests that have left the waitlist. Only a grant ends several at once.
    #[inline]
    pub(super) fn answer(
        &mut self,
        account: AccountId,
        run: Run,
        waiting: Waiting<H, P>,
        outcome: Outcome<H, P>,
    ) {
        let request = RequestId { pool: self.table().id, arrival: run.first() };
        self.records.timers.remove_timeout(waiting.deadline, run.last());
        #[cfg(feature = "metrics")]
        if let Some(meter) = self.records.outbox.meter() {
            let wait = self.records.timers.now().duration_since(waiting.made_at);
            meter.note_answer(run.len(), wait, outcome.as_ref().err());
        }
        self.records.outbox.answer((account, request), run.len(), waiting.reply_to, outcome);
    }

    /// Lets other threads see the pool's figures.
    pub(super) fn publish(&mut self) {
        let gauges = &self.lessor.kernel.gauges;
        self.records.books.ledger_mut().publish(gauges);
        gauges.workers.set(self.inventory.worker_count() as u64);
        gauges.waiting.set(self.waitlist.len() as u64);
        gauges
            .earmarked
            .set((self.waitlist.earmarked() + self.inventory.overdue().awaited()) as u64);
    }

    /// Hands over what this call has for other threads. The figures go first, for those that it
    /// wakes.
    pub(super) fn end_call(&mut self) {
        self.inventory.flush();
        self.publish();
        self.inventory.end_call(self.records.books.ledger());
        let answered = self.records.outbox.take_answered();
        if answered > 0 {
            self.mailbox.note_answered(answered);
        }
        self.records.outbox.deliver(&self.lessor.kernel.table().signal);
    }

    /// # Panics
    ///
    /// If any record is not as a recount has it.
    pub(super) fn check(&self) {
        let requests = self.waitlist.iter().map(|(_, account, Waiting { request, .. })| {
            (account, request.needs(), request.indefinite)
        });
        self.records.books.check(self.inventory.check().into_iter(), requests);
        self.waitlist.check(&self.records.books);
    }
}
