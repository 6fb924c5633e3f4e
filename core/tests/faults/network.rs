//! Messages between the host and its workers, which a storm loses, repeats, delays and reorders.

use std::collections::BTreeMap;
use std::time::Duration;

use slotwheel::WorkerRef;
use slotwheel::job::AttemptId;
use slotwheel::time::Timestamp;

use crate::manager::Manager;
use crate::site::Site;
use crate::supply::Kind;

/// An attempt, and the number of its job.
pub(crate) type Work = (usize, AttemptId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Initializing,
    Running,
    Finished,
    Failed,
    Canceled,
}

#[derive(Clone, Debug)]
pub(crate) enum ToHost {
    Register { id: u64, attempt: u64, epoch: u64 },
    Heartbeat { id: u64, worker: WorkerRef },
    Offer { worker: WorkerRef, kind: Kind, slots: Vec<u64> },
    Status { work: Work, status: Status },
    Checkpoint { job: usize, number: u64 },
    Savepoint { job: usize, request: u32, has_succeeded: bool },
}

/// The host repeats `Run` and `Stop` until it hears that the attempt has ended.
#[derive(Clone, Debug)]
pub(crate) enum ToWorker {
    Registered { attempt: u64, worker: WorkerRef },
    NewLeader { epoch: u64 },
    Unknown { worker: WorkerRef },
    Run { worker: WorkerRef, work: Work },
    Stop { worker: WorkerRef, work: Work },
}

#[derive(Clone, Debug)]
pub(crate) enum Message {
    Host(ToHost),
    Worker(u64, ToWorker),
}

pub(crate) struct Network {
    in_flight: BTreeMap<(Timestamp, u64), Message>,
    sent: u64,
    /// In percent, of each of loss, repetition and a long delay.
    mishap_rate: u8,
}

impl Network {
    pub(crate) fn new(mishap_rate: u8) -> Self {
        Self { in_flight: BTreeMap::new(), sent: 0, mishap_rate }
    }

    pub(crate) fn send(&mut self, site: &mut Site<'_, impl Manager>, message: Message) {
        let rate = if site.is_stormy { self.mishap_rate } else { 0 };
        if site.rng.u8(..100) < rate {
            self.post(site, rate, message.clone());
        }
        if site.rng.u8(..100) >= rate {
            self.post(site, rate, message);
        }
    }

    fn post(&mut self, site: &mut Site<'_, impl Manager>, rate: u8, message: Message) {
        let longest = if site.rng.u8(..100) < rate { 150 } else { 3 };
        let tenths = site.rng.u64(..longest);
        self.sent += 1;
        let arrival = site.now() + Duration::from_millis(100 * tenths);
        self.in_flight.insert((arrival, self.sent), message);
    }

    pub(crate) fn next_arrival(&self) -> Option<Timestamp> {
        self.in_flight.keys().next().map(|&(arrival, _)| arrival)
    }

    pub(crate) fn take_next(&mut self) -> Option<Message> {
        self.in_flight.pop_first().map(|(_, message)| message)
    }
}
