//! The stages of a poll, in their order.
//!
//! Each stage has a budget of its own and runs in every poll, so none can starve another. One that
//! must not act on stale records, as a timeout must not while a slot's release is unseen, acts up
//! to the time for which they are current.

use std::mem;
use std::time::Duration;

use super::books::LineId;
use super::budget::Budget;
use super::expiry::Expiry;
use super::grants::Grants;
use super::mail::Mail;
use super::parts::Parts;
use super::preempt::Preempt;
use super::suspects::Suspects;
use super::timeouts::Timeouts;
use super::timers::Timer;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::event::{Cause, Event};
use crate::pool::inbox::ClientEvent;
use crate::pool::mailbox::ClientId;
use crate::pool::notice::Notice;
use crate::time::Timestamp;

/// However small the budget, a poll sweeps this many slots. So a small worker is lost all at once.
const LEAST_SWEEP: usize = 64;
/// The books have to keep up with letters, releases, sweeps and grants.
const BOOKS_FACTOR: usize = 4;
/// A minimum that is admitted leads to recalls, and those to slots that are coming. A request must
/// not fail as hopeless in between.
const POLICY_ROUNDS: usize = 3;
/// The budget of a call by the host that has to know how things stand.
pub(super) const CALL_BUDGET: Budget = Budget::new(1024);

/// What the driver still has to do after the stages of a poll.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sequel {
    /// Something has happened, of which clients must hear.
    pub(super) is_eventful: bool,
    /// Enough letters have been read for demand to be worth reporting.
    pub(super) may_report: bool,
    #[cfg(feature = "tracing")]
    pub(super) is_status_due: bool,
}

pub(super) struct Stages<H: Host, P: Placement> {
    mail: Mail<H, P>,
    grants: Grants<H, P>,
    timeouts: Timeouts,
    preempt: Option<Preempt>,
    /// Whether the last grants gave every request its chance.
    is_served: bool,
    /// When the handed-back slots at hand were taken on.
    releases_taken_at: Timestamp,
    /// All slots that were handed back before this time have been settled.
    releases_seen_at: Timestamp,
    /// A whole list of them has been settled since the last poll looked.
    has_settled_list: bool,
    /// Only kept so that it need not be allocated again.
    lines: Vec<LineId>,
    has_work_left: bool,
}

impl<H: Host, P: Placement> Stages<H, P> {
    pub(super) fn new(grace: Option<Duration>) -> Self {
        Self {
            mail: Mail::new(),
            grants: Grants::new(),
            timeouts: Timeouts::default(),
            preempt: grace.map(Preempt::new),
            is_served: true,
            releases_taken_at: Timestamp::ZERO,
            releases_seen_at: Timestamp::ZERO,
            has_settled_list: false,
            lines: Vec::new(),
            has_work_left: false,
        }
    }

    #[inline]
    pub(super) fn has_work_left(&self) -> bool {
        self.has_work_left
    }

    pub(super) fn mail(&mut self) -> &mut Mail<H, P> {
        &mut self.mail
    }

    /// `is_signalled` says that some thread has given the driver work since the last poll.
    #[inline]
    pub(super) fn run(
        &mut self,
        parts: &mut Parts<H, P>,
        budget: Budget,
        is_signalled: bool,
    ) -> Sequel {
        let now = parts.records.timers.now();
        let has_timer =
            parts.records.timers.next_deadline().is_some_and(|deadline| deadline <= now);
        if is_signalled || self.has_work_left || has_timer {
            return self.run_all(parts, budget);
        }
        let mut expiry = Expiry::new(parts, budget, false);
        expiry.expire_due(now);
        let has_news = expiry.has_news();
        self.has_work_left = !expiry.is_done();
        // Without lines nobody has a share or waits, and the books can catch up once one does.
        if has_news && parts.records.books.has_lines() {
            self.has_work_left |= !self.conclude(parts, budget, true);
        }
        let mut sequel = Sequel::default();
        (sequel.is_eventful, sequel.may_report) = (has_news, has_news);
        sequel
    }

    /// Fails the indefinite requests that the pool is too small for: now, unless the driver is so
    /// far behind that it cannot tell, and otherwise once it has caught up with the call.
    pub(super) fn give_up_on_unavailable(&mut self, parts: &mut Parts<H, P>) {
        self.timeouts.note_unavailable(parts.mailbox.last_arrival());
        let mut is_current = self.mail.read(parts, CALL_BUDGET);
        is_current &= self.settle_releases(parts, CALL_BUDGET);
        is_current &= parts.inventory.workers(&mut parts.records).sweep_all(CALL_BUDGET);
        is_current &= self.serve(parts, CALL_BUDGET);
        if is_current && self.divide(parts, CALL_BUDGET, true) {
            parts.publish();
            self.timeouts.end_unavailable(parts, Budget::UNLIMITED);
        }
    }

    fn run_all(&mut self, parts: &mut Parts<H, P>, budget: Budget) -> Sequel {
        let mut sequel = Sequel::default();
        // Letters first: a slot that was released before a request was posted is then seen with it.
        let is_read = self.mail.read(parts, budget);
        let is_settled = self.settle_releases(parts, budget);
        let mut is_done = fire_timers(parts, self.mail.suspects(), budget, &mut sequel);
        let is_swept =
            parts.inventory.workers(&mut parts.records).sweep_all(budget.at_least(LEAST_SWEEP));
        is_done &= self.mail.clear_up(parts, budget) && is_swept;
        let is_served = self.serve(parts, budget);
        let has_settled_list = mem::take(&mut self.has_settled_list);
        let (has_come_round, is_current) =
            (self.mail.has_come_round(), is_read && is_settled && is_served);

        if parts.records.timers.has_timeout_by(self.releases_seen_at) || self.timeouts.has_work() {
            // What is hopeless depends on the shares, since they say which slots are coming.
            let is_divided = self.divide(parts, budget, has_come_round);
            parts.publish();
            self.timeouts.end_due(
                (parts, self.mail.suspects()),
                self.releases_seen_at,
                is_served,
                budget,
            );
            let has_caught_up = self.timeouts.catch_up(has_come_round, has_settled_list);
            if is_swept && (has_caught_up || (is_current && is_divided)) {
                self.timeouts.end_unavailable(parts, budget);
            }
            is_done &= !self.timeouts.has_work();
        }
        is_done &= !parts.records.timers.has_timeout_by(parts.records.timers.now());

        // A slot must not go for lack of a demand that is still unread.
        parts.records.books.policy().count_reserves();
        parts.measure_pressure();
        let time = self.mail.read_up_to(parts.records.timers.now());
        let has_backlog = !is_current || parts.waitlist.has_open_group();
        let mut expiry = Expiry::new(parts, budget, has_backlog);
        if has_come_round {
            expiry.review_overdue();
        }
        expiry.expire_due(time);
        is_done &= expiry.is_done() && !has_backlog;

        self.has_work_left = !(self.conclude(parts, budget, has_come_round) && is_done);
        (sequel.is_eventful, sequel.may_report) = (true, has_come_round);
        sequel
    }

    /// Says whether it has settled all that was handed back before the call.
    fn settle_releases(&mut self, parts: &mut Parts<H, P>, mut budget: Budget) -> bool {
        if parts.inventory.has_handed_back() && !self.settle_list(parts, &mut budget) {
            return false;
        }
        self.releases_taken_at = parts.records.timers.now();
        parts.inventory.take_handed_back();
        if parts.inventory.has_handed_back() {
            // They may have been released since the call began, and must not be stamped earlier.
            parts.read_clock();
        }
        self.settle_list(parts, &mut budget)
    }

    fn settle_list(&mut self, parts: &mut Parts<H, P>, budget: &mut Budget) -> bool {
        while parts.inventory.has_handed_back() {
            if !budget.spend() {
                return false;
            }
            if let Some(slot) = parts.inventory.settle(&mut parts.records) {
                let (index, table) = (parts.set_free(slot), parts.lessor.kernel.table());
                parts
                    .records
                    .outbox
                    .notify(|| Notice::Released { slot: table.slot_ref(index, table.cell(index)) });
            }
        }
        (self.releases_seen_at, self.has_settled_list) = (self.releases_taken_at, true);
        true
    }

    fn serve(&mut self, parts: &mut Parts<H, P>, budget: Budget) -> bool {
        parts.inventory.flush();
        parts.update_order(&mut self.lines, budget.times(BOOKS_FACTOR));
        self.is_served = self.grants.serve(parts, budget);
        self.is_served
    }

    /// Brings the shares and the preemptions up to date, and says whether it got through that.
    fn divide(&mut self, parts: &mut Parts<H, P>, budget: Budget, may_send: bool) -> bool {
        let rounds = if parts.records.books.has_policy() && may_send { POLICY_ROUNDS } else { 1 };
        (0..rounds).any(|_| self.divide_once(parts, budget, may_send))
    }

    fn divide_once(&mut self, parts: &mut Parts<H, P>, budget: Budget, may_send: bool) -> bool {
        parts.update_order(&mut self.lines, budget.times(BOOKS_FACTOR));
        let mut is_done = parts.records.books.settle(budget);
        if !may_send || !(is_done || parts.records.books.is_restless()) {
            return false;
        }
        if let Some(preempt) = &mut self.preempt {
            is_done &= preempt.run(parts, self.is_served, budget);
        }
        let outbox = &mut parts.records.outbox;
        let send = |account, share| {
            if !outbox.has_desk() {
                outbox.send(account, ClientEvent::Share(share))
            }
        };
        parts.records.books.announce(budget, send) && is_done
    }

    /// Sends the shares, and says whether neither they nor the waitlist need another poll.
    fn conclude(&mut self, parts: &mut Parts<H, P>, budget: Budget, may_send: bool) -> bool {
        self.divide(parts, budget, may_send)
            && !parts.waitlist.has_work(parts.inventory.changed(), &mut parts.records.books)
    }
}

/// Says whether all that were due have fired.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
fn fire_timers<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    suspects: &mut Suspects<H>,
    mut budget: Budget,
    sequel: &mut Sequel,
) -> bool {
    // The slots of a worker are left to the sweeps, which follow.
    const LATER: Budget = Budget::new(0);
    while let Some(timer) = parts.records.timers.fire(&mut budget) {
        let Parts { inventory, records, lessor, .. } = parts;
        match timer {
            Timer::Heartbeat(worker) => {
                inventory.workers(records).lose(worker, Cause::HeartbeatTimeout, LATER)
            }
            Timer::Recall(worker) => inventory.workers(records).enforce_recall(worker),
            Timer::Unblock(id) => inventory.workers(records).end_block(*id, LATER),
            Timer::Review => suspects.review(parts),
            // The poll that this brings about sees to them.
            Timer::Overdue => {}
            Timer::Alarm(alarm) => match *alarm {
                (ClientId::HOST, tag) => {
                    records.outbox.emit(Event::Timer(tag), &lessor.kernel.table().signal)
                }
                (client, tag) => records.send(client, ClientEvent::Timer(tag)),
            },
            #[cfg(feature = "tracing")]
            Timer::Status => sequel.is_status_due = true,
        }
    }
    !budget.is_spent()
}
