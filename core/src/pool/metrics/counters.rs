//! What is counted as it happens.

use std::time::Duration;

use hashbrown::HashMap;
use metrics::{
    Counter, Histogram, Label, Unit, counter, describe_counter, describe_histogram, histogram,
};

use crate::ids::Host;
use crate::pool::event::{Cause, Event};
use crate::pool::request_error::RequestError;

const EXPIRIES: &str = "slotwheel_expiries_total";
const LOSSES: &str = "slotwheel_losses_total";
const PREEMPTIONS: &str = "slotwheel_preemptions_total";
const TIMEOUTS: &str = "slotwheel_timeouts_total";
const WAITS: &str = "slotwheel_wait_seconds";

/// Each handle is looked up once, since a million slots may expire together.
pub(super) struct Counters {
    pool: Label,
    expiries: Counter,
    preemptions: Counter,
    timeouts: Counter,
    losses: HashMap<(Loss, Cause), Counter>,
    waits: [Histogram; Ending::NAMES.len()],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Loss {
    Slot,
    Lease,
    Worker,
}

#[derive(Clone, Copy)]
enum Ending {
    Granted,
    TimedOut,
    Canceled,
    Refused,
}

impl Ending {
    const NAMES: [&str; 4] = ["granted", "timed_out", "canceled", "refused"];
}

impl Counters {
    pub(super) fn new(pool: Label) -> Self {
        describe_counter!(EXPIRIES, "Slots that were returned because they lay idle");
        describe_counter!(LOSSES, "Free slots, leases and workers that left for any other cause");
        describe_counter!(PREEMPTIONS, "Slots that were recalled for another client");
        describe_counter!(TIMEOUTS, "Requests that timed out");
        describe_histogram!(WAITS, Unit::Seconds, "How long requests waited, by how they ended");
        let counter = |name| counter!(name, vec![pool.clone()]);
        let wait = |outcome| histogram!(WAITS, vec![pool.clone(), Label::new("outcome", outcome)]);
        Self {
            expiries: counter(EXPIRIES),
            preemptions: counter(PREEMPTIONS),
            timeouts: counter(TIMEOUTS),
            losses: HashMap::new(),
            waits: Ending::NAMES.map(wait),
            pool,
        }
    }

    pub(super) fn count_event<H: Host>(&mut self, event: &Event<H>) {
        let (loss, cause) = match *event {
            Event::Returned(ref slot) if slot.cause == Cause::Idle => {
                return self.expiries.increment(1);
            }
            Event::Returned(ref slot) => (Loss::Slot, slot.cause),
            Event::LeaseLost(ref lease) => (Loss::Lease, lease.cause),
            Event::WorkerLost { cause, .. } => (Loss::Worker, cause),
            _ => return,
        };
        self.count_loss(loss, cause);
    }

    pub(super) fn count_lost_slot(&mut self, cause: Cause) {
        self.count_loss(Loss::Slot, cause);
    }

    fn count_loss(&mut self, loss: Loss, cause: Cause) {
        let register = || {
            let (of, cause) = (Label::new("of", loss.name()), Label::new("cause", name_of(cause)));
            counter!(LOSSES, vec![self.pool.clone(), of, cause])
        };
        self.losses.entry((loss, cause)).or_insert_with(register).increment(1);
    }

    pub(super) fn count_preemption(&self) {
        self.preemptions.increment(1);
    }

    pub(super) fn count_waits(
        &self,
        requests: usize,
        wait: Duration,
        error: Option<&RequestError>,
    ) {
        let ending = match error {
            None => Ending::Granted,
            Some(RequestError::TimedOut(_)) => {
                self.timeouts.increment(requests as u64);
                Ending::TimedOut
            }
            Some(RequestError::Canceled) => Ending::Canceled,
            Some(_) => Ending::Refused,
        };
        self.waits[ending as usize].record_many(wait, requests);
    }
}

impl Loss {
    fn name(self) -> &'static str {
        match self {
            Self::Slot => "slot",
            Self::Lease => "lease",
            Self::Worker => "worker",
        }
    }
}

/// Not its `Display`, whose wording may change.
fn name_of(cause: Cause) -> &'static str {
    match cause {
        Cause::Idle => "idle",
        Cause::Removed => "removed",
        Cause::HeartbeatTimeout => "heartbeat_timeout",
        Cause::Replaced => "replaced",
        Cause::Blocked => "blocked",
        Cause::Drained => "drained",
        Cause::LeaderChanged => "leader_changed",
        Cause::Preempted => "preempted",
        Cause::Recut => "recut",
        Cause::Aged => "aged",
        Cause::Discarded => "discarded",
    }
}
