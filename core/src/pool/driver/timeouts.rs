//! Ending the requests that have waited too long, or that the resource manager has given up on.

use std::collections::VecDeque;
use std::time::Duration;

use super::budget::Budget;
use super::parts::{Parts, Waiting};
use super::suspects::Suspects;
use crate::ids::{Host, RequestId};
use crate::placement::Placement;
use crate::pool::notice::{ClientRef, Notice};
use crate::pool::request_error::{RequestError, WaitReason};
use crate::time::Timestamp;

/// Letters and releases are taken in batches. Once this many are through, all that came before is
/// known: one may just have ended, one is at hand, and one was still piling up.
const BATCHES_TO_CATCH_UP: u8 = 3;

#[derive(Default)]
pub(super) struct Timeouts {
    /// Only a request that has had its chance times out. These fell due while the grants were
    /// behind, and wait until those catch up, or until so many turns have passed that each request
    /// could have had one.
    deferred: VecDeque<(u64, u64)>,
    /// Polls count as turns too, so that a deferral ends even if there are none.
    polls: u64,
    /// The resource manager has said that it has no slots for the requests up to this one.
    unavailable_up_to: Option<u64>,
    /// The batches of letters, and those of releases, that have been finished since it did.
    batches: [u8; 2],
}

impl Timeouts {
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.deferred.is_empty() || self.unavailable_up_to.is_some()
    }

    /// Ends the requests that were due by `time`. `is_served` says that all have had their chance.
    pub(super) fn end_due<H: Host, P: Placement>(
        &mut self,
        (parts, suspects): (&mut Parts<H, P>, &mut Suspects<H>),
        time: Timestamp,
        is_served: bool,
        mut budget: Budget,
    ) {
        self.polls += 1;
        let (turns, mut for_deferred) = (parts.waitlist.turns() + self.polls, budget);
        while self.deferred.front().is_some_and(|&(until, _)| is_served || until < turns)
            && for_deferred.spend()
        {
            let (_, arrival) = self.deferred.pop_front().expect("there is one");
            time_out(parts, suspects, arrival);
        }
        self.deferred.shrink_to(2 * self.deferred.len().next_power_of_two());
        while parts.records.timers.has_timeout_by(time) && budget.spend() {
            let last = parts.records.timers.next_timeout().expect("there is one");
            let arrival = parts.waitlist.run_of(last).expect("it is waiting").first();
            // This puts the request's own timeout in front of that of the rest of its run.
            parts.isolate(arrival);
            parts.records.timers.pop_timeout();
            let (waitlist, books) = (&parts.waitlist, &parts.records.books);
            if !is_served && waitlist.is_open(arrival, books) && !is_hopeless(parts, arrival) {
                self.deferred.push_back((turns + 2 * waitlist.len() as u64, arrival));
            } else {
                time_out(parts, suspects, arrival);
            }
        }
    }

    pub(super) fn note_unavailable(&mut self, last_arrival: u64) {
        (self.unavailable_up_to, self.batches) = (Some(last_arrival), [0; 2]);
    }

    /// Counts the batches that a poll has finished, and says whether the driver knows by now all
    /// that happened before the resource manager's word.
    pub(super) fn catch_up(&mut self, letters: bool, releases: bool) -> bool {
        for (batches, has_finished) in self.batches.iter_mut().zip([letters, releases]) {
            *batches = batches.saturating_add(has_finished.into());
        }
        self.batches.iter().all(|&batches| batches >= BATCHES_TO_CATCH_UP)
    }

    /// Ends the indefinite requests that the resource manager's word has left without hope.
    pub(super) fn end_unavailable<H: Host, P: Placement>(
        &mut self,
        parts: &mut Parts<H, P>,
        mut budget: Budget,
    ) {
        let Some(last) = self.unavailable_up_to else { return };
        let short = parts.waitlist.unavailable(&parts.records.books);
        let hopeless = short.filter(|&arrival| arrival <= last && is_hopeless(parts, arrival));
        let mut arrivals = Vec::from_iter(hopeless.take_while(|_| budget.spend()));
        arrivals.sort_unstable();
        for arrival in arrivals {
            parts.fail(arrival, |parts| RequestError::Unavailable(reason(parts, arrival)));
        }
        self.unavailable_up_to = budget.is_spent().then_some(last);
    }
}

/// The request has been isolated.
fn time_out<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    suspects: &mut Suspects<H>,
    arrival: u64,
) {
    let Some((account, _)) = parts.waitlist.get(arrival) else { return };
    if parts.records.outbox.has_desk() {
        let client = ClientRef(parts.records.books.client(account));
        let request = RequestId { pool: parts.table().id, arrival };
        return parts.records.outbox.notify(|| Notice::Due { client, request });
    }
    let is_hopeless = is_hopeless(parts, arrival);
    end_or_extend((parts, suspects), arrival, is_hopeless, |parts| reason(parts, arrival));
}

/// A patient request gets another timeout, unless too few slots exist for the second time running and
/// no suspect worker is about to bring more. The request has been isolated.
pub(super) fn end_or_extend<H: Host, P: Placement>(
    (parts, suspects): (&mut Parts<H, P>, &mut Suspects<H>),
    arrival: u64,
    is_hopeless: bool,
    reason: impl FnOnce(&Parts<H, P>) -> WaitReason,
) {
    let Some((_, waiting)) = parts.waitlist.get(arrival) else { return };
    if !waiting.request.patient || (is_hopeless && waiting.was_hopeless && !suspects.appeal(parts))
    {
        return parts.fail(arrival, |parts| RequestError::TimedOut(reason(parts)));
    }
    let waiting = parts.waitlist.get_mut(arrival).expect("it has been isolated");
    let timeout = waiting.request.timeout.unwrap_or(parts.mailbox.request_timeout);
    let timers = &mut parts.records.timers;
    timers.remove_timeout(waiting.deadline, arrival);
    waiting.deadline = timers.after(timers.now(), timeout.max(Duration::from_millis(1)));
    waiting.was_hopeless = is_hopeless;
    timers.add_timeout(waiting.deadline, arrival);
}

fn reason<H: Host, P: Placement>(parts: &Parts<H, P>, arrival: u64) -> WaitReason {
    parts.wait_reason(arrival).expect("the request is waiting")
}

fn is_hopeless<H: Host, P: Placement>(parts: &Parts<H, P>, arrival: u64) -> bool {
    parts.waitlist.get(arrival).is_some_and(|(account, Waiting { request, .. })| {
        parts.records.books.is_hopeless_for(account, request, &request.needs())
    })
}
