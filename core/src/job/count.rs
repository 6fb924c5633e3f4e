//! Which failures count against the restart strategy.

use std::time::Duration;

use hashbrown::HashMap;

use super::restart::{Restart, RestartStrategy, RestartTracker};
use crate::WorkerRef;
use crate::time::Timestamp;

/// How long the pool may take to notice that a worker has died, after its partitions were missed.
const TIME_TO_NOTICE: Duration = Duration::from_mins(2);

/// What a failure is put down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blame {
    Job,
    /// The loss of this worker or of its results, which counts once however often it is felt.
    Loss(WorkerRef),
    /// The loss of one partition on this worker, which may be the first sign of its loss.
    Partition(WorkerRef),
    Nobody,
    /// The job holds for one group the slots that another needs. Only twice in a row does that count.
    Arrangement,
    /// Something that no restart can mend.
    Fatal,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    Fail,
    Restart(Restart),
    /// It is part of an earlier failure, of whose delay this much is left.
    Join(Duration),
}

#[derive(Debug)]
pub(super) struct FailureCount {
    tracker: RestartTracker,
    uncounted_delay: Duration,
    /// The losses that have been counted or excused, each with the end of its delay.
    losses: HashMap<WorkerRef, Timestamp>,
    /// The same for the last partition that was counted on each worker.
    partitions: HashMap<WorkerRef, Timestamp>,
    last_global: Option<u64>,
    last_blame: Option<Blame>,
}

impl FailureCount {
    pub(super) fn new(strategy: &RestartStrategy, last_global: Option<u64>) -> Self {
        let tracker = RestartTracker::new(strategy.clone());
        Self {
            tracker,
            uncounted_delay: strategy.first_delay(),
            losses: HashMap::new(),
            partitions: HashMap::new(),
            last_global,
            last_blame: None,
        }
    }

    pub(super) fn judge(&mut self, now: Timestamp, blame: Blame) -> Verdict {
        let is_repeated = self.last_blame.replace(blame) == Some(blame);
        let restart = match blame {
            Blame::Fatal => None,
            Blame::Job => self.tracker.on_failure(now),
            Blame::Arrangement if is_repeated => self.tracker.on_failure(now),
            Blame::Nobody | Blame::Arrangement => {
                Some(Restart { delay: self.uncounted_delay, new_attempt: false })
            }
            Blame::Loss(worker) => {
                let sign =
                    self.partitions.remove(&worker).filter(|&due| now <= due + TIME_TO_NOTICE);
                self.losses.extend(sign.map(|due| (worker, due)));
                if let Some(due) = self.losses.get(&worker) {
                    return Verdict::Join(due.duration_since(now));
                }
                let restart = self.tracker.on_failure(now);
                self.losses.extend(restart.map(|restart| (worker, now + restart.delay)));
                restart
            }
            Blame::Partition(worker) => {
                if let Some(due) = self.partitions.get(&worker).filter(|&&due| now < due) {
                    return Verdict::Join(due.duration_since(now));
                }
                let restart = self.tracker.on_failure(now);
                self.partitions.extend(restart.map(|restart| (worker, now + restart.delay)));
                restart
            }
        };
        restart.map_or(Verdict::Fail, Verdict::Restart)
    }

    /// What `blame` comes to where no failure is part of another.
    pub(super) fn apart(&self, blame: Blame) -> Blame {
        match blame {
            Blame::Loss(worker) if self.losses.contains_key(&worker) => blame,
            Blame::Loss(_) | Blame::Partition(_) | Blame::Arrangement => Blame::Job,
            Blame::Job | Blame::Nobody | Blame::Fatal => blame,
        }
    }

    /// Has the loss of `worker` not count, unless it has been counted.
    pub(super) fn excuse(&mut self, worker: WorkerRef, now: Timestamp) {
        self.losses.entry(worker).or_insert(now + self.uncounted_delay);
    }

    /// Says whether the global failure of this number is news.
    pub(super) fn note_global(&mut self, number: u64) -> bool {
        let is_news = Some(number) > self.last_global;
        self.last_global = self.last_global.max(Some(number));
        is_news
    }
}
