//! What the job makes of news from the host and from the pool.

use super::queues::Hook;
use super::tables::Context;
use crate::job::action::Outcome;
use crate::job::alarms::Alarm;
use crate::job::attempt::{AttemptId, AttemptState};
use crate::job::failure::Failure;
use crate::job::report::{Produced, Report};
use crate::job::state::JobState;
use crate::{Share, WorkerRef};

impl Context {
    pub(in crate::job) fn handle(&mut self, report: Report) {
        match report {
            Report::Initializing(id) => {
                if let Some((key, AttemptState::Deploying)) = self.reported(id) {
                    self.set_attempt_state(key, AttemptState::Initializing);
                }
            }
            Report::Running(id) => {
                if let Some((key, AttemptState::Deploying | AttemptState::Initializing)) =
                    self.reported(id)
                {
                    let attempt = self.set_attempt_state(key, AttemptState::Running);
                    self.hooks.push_back(Hook::Running(attempt));
                }
            }
            Report::Finished(id, produced) => match self.reported(id) {
                Some((key, AttemptState::Canceling)) => self.confirm_canceled(key),
                Some((key, _)) => self.finish(key, produced),
                None => {}
            },
            Report::Failed(id, cause) => self.stopped(id, || cause),
            Report::Canceled(id) => self.stopped(id, || "its worker canceled it".into()),
            Report::PartitionLost(edge, producer) => self.tasks.lose_partition(edge, producer),
            Report::ResultsLost(worker) => self.tasks.lose_results(worker),
            Report::GlobalFailure { number, cause } => {
                if Some(number) > self.last_global_failure {
                    self.last_global_failure = Some(number);
                    self.recover(None, Failure::Global(cause));
                }
            }
            Report::CheckpointCompleted(checkpoint) => {
                if self.outcome.is_none() && Some(checkpoint) > self.checkpoint {
                    self.checkpoint = Some(checkpoint);
                    self.hooks.push_back(Hook::CheckpointCompleted);
                }
            }
            Report::CheckpointFailed(checkpoint) => {
                if Some(checkpoint) > self.checkpoint.max(self.last_failed_checkpoint) {
                    self.last_failed_checkpoint = Some(checkpoint);
                    self.hooks.push_back(Hook::CheckpointFailed);
                }
            }
            Report::SavepointCompleted { request, checkpoint } => {
                if self.savepoint.take_if(|awaited| *awaited == request).is_some() {
                    self.checkpoint = Some(checkpoint);
                    self.begin_ending(Outcome::Stopped { checkpoint });
                }
            }
            Report::SavepointFailed { request } => {
                if self.savepoint.take_if(|awaited| *awaited == request).is_some() {
                    self.set_state(JobState::Running);
                    self.hooks.push_back(Hook::CheckpointFailed);
                }
            }
        }
    }

    /// The key and state of a live attempt that the host has been told to deploy.
    #[inline]
    fn reported(&self, id: AttemptId) -> Option<(u32, AttemptState)> {
        let key = self.tasks.find(id)?;
        let live = &self.tasks.live[key];
        live.announced.then_some((key, live.attempt.state))
    }

    fn finish(&mut self, key: u32, produced: Produced) {
        let attempt = self.set_attempt_state(key, AttemptState::Finished);
        let at = self.slots.vacate(key);
        self.tasks.mark_finished(key, at);
        if self.tasks.end_attempt(key).has_live_attempt() {
            self.cancel_attempts_of(attempt.task());
        }
        self.hooks.push_back(Hook::Finished(attempt, produced));
    }

    fn stopped(&mut self, attempt: AttemptId, cause: impl FnOnce() -> String) {
        match self.reported(attempt) {
            Some((key, AttemptState::Canceling)) => self.confirm_canceled(key),
            Some(_) => self.fail_attempts(&[attempt], Failure::Task { attempt, cause: cause() }),
            None => {}
        }
    }

    /// Fails the occupants of lost slots, as one failure for each worker.
    pub(in crate::job) fn fail_evicted(&mut self, mut evicted: Vec<(WorkerRef, AttemptId)>) {
        evicted.sort_by_key(|&(worker, _)| worker);
        for of_one_worker in evicted.chunk_by(|a, b| a.0 == b.0) {
            let attempts: Vec<_> = of_one_worker.iter().map(|&(_, attempt)| attempt).collect();
            let (worker, attempt) = of_one_worker[0];
            self.fail_attempts(&attempts, Failure::SlotLost { attempt, worker });
        }
    }

    pub(in crate::job) fn fire(&mut self, tag: u64) {
        match self.alarms.fire(tag) {
            Some(Alarm::Backoff(failover)) => self.stop_awaiting(failover, 1),
            Some(Alarm::Scheduler(tag)) => self.hooks.push_back(Hook::Timer(tag)),
            Some(Alarm::Retry) => self.slots.resume(),
            None => {}
        }
    }

    pub(in crate::job) fn set_share(&mut self, share: Share) {
        self.share = Some(share);
        self.hooks.push_back(Hook::ShareChanged);
    }
}
