//! How attempts and jobs change state and end.

use super::queues::{Command, Hook};
use super::tables::Context;
use crate::graph::{JobType, TaskId};
use crate::job::action::{Action, Outcome};
use crate::job::attempt::{Attempt, AttemptState};
use crate::job::failure::SavepointError;
use crate::job::observer::Note;
use crate::job::state::{JobState, TaskState};

impl Context {
    #[inline]
    pub(super) fn set_attempt_state(&mut self, key: u32, state: AttemptState) -> Attempt {
        let attempt = &mut self.tasks.live[key].attempt;
        attempt.state = state;
        let attempt = *attempt;
        self.note(|| Note::Attempt(attempt));
        attempt
    }

    /// Removes an attempt that is in a terminal state, and gives up its slot.
    pub(super) fn retire(&mut self, key: u32) {
        let row = self.tasks.end_attempt(key);
        let failover =
            (row.state == TaskState::Restarting && self.outcome.is_none()).then_some(row.failover);
        let pending = failover.and_then(|id| self.failovers.get(&id));
        self.slots.leave(key, pending.is_some_and(|pending| pending.keeps_slots));
        if let Some(failover) = failover {
            self.stop_awaiting(failover, 1);
        }
    }

    pub(super) fn cancel_attempt(&mut self, key: u32) {
        let live = &self.tasks.live[key];
        match live.attempt.worker() {
            _ if !live.attempt.state.may_finish() => {}
            Some(worker) if live.announced => {
                let attempt = self.set_attempt_state(key, AttemptState::Canceling).id;
                self.actions.push_back(Action::Cancel { attempt, worker });
            }
            _ => self.confirm_canceled(key),
        }
    }

    pub(super) fn confirm_canceled(&mut self, key: u32) {
        self.set_attempt_state(key, AttemptState::Canceled);
        self.retire(key);
    }

    #[inline]
    pub(super) fn cancel_attempts_of(&mut self, task: TaskId) {
        loop {
            let may_finish = |&key: &u32| self.tasks.live[key].attempt.state.may_finish();
            let Some(key) = self.tasks.keys(task).find(may_finish) else { return };
            self.cancel_attempt(key);
        }
    }

    pub(super) fn set_state(&mut self, state: JobState) {
        let before = std::mem::replace(&mut self.state, state);
        if before != state {
            self.note(|| Note::State(state));
            if [before, state].contains(&JobState::Restarting) {
                self.commands.push(Command::AcceptAllOffers(state == JobState::Restarting));
            }
        }
    }

    /// Cancels every attempt. The job ends with `outcome`, unless it was ending already.
    pub(in crate::job) fn begin_ending(&mut self, outcome: Outcome) {
        if self.outcome.is_some() {
            return;
        }
        if let Outcome::Failed(failure) = &outcome {
            self.note(|| Note::Failure(failure.clone(), None));
        }
        self.abort_savepoint();
        self.set_state(outcome.states().0);
        self.outcome = Some(outcome);
        self.failovers.clear();
        self.live_keys().into_iter().for_each(|key| self.cancel_attempt(key));
        self.slots.release_kept();
    }

    fn live_keys(&self) -> Vec<u32> {
        self.tasks.live.iter().map(|(key, _)| key).collect()
    }

    /// Ends the job without waiting to hear that its attempts have stopped.
    pub(in crate::job) fn suspend(&mut self) {
        self.begin_ending(Outcome::Suspended);
        self.live_keys().into_iter().for_each(|key| self.confirm_canceled(key));
    }

    /// Ends the job if it has nothing left to wait for, and says whether it did so now.
    #[inline]
    pub(in crate::job) fn try_end(&mut self) -> bool {
        if self.savepoint.is_none() && self.tasks.is_all(self.tasks.total.finished) {
            self.begin_ending(Outcome::Finished);
        }
        self.tasks.live.is_empty() && !self.state.is_terminal() && self.end()
    }

    /// Says whether the job had an outcome to end with.
    fn end(&mut self) -> bool {
        let Some(outcome) = self.outcome.clone() else { return false };
        self.set_state(outcome.states().1);
        self.actions.push_back(Action::Ended(outcome));
        true
    }

    pub(in crate::job) fn request_savepoint(&mut self) -> Result<u32, SavepointError> {
        if self.graph().job_type() != JobType::Streaming {
            return Err(SavepointError::NotStreaming);
        }
        if self.state != JobState::Running
            || self.outcome.is_some()
            || !self.tasks.is_all(self.tasks.total.deployed)
        {
            return Err(SavepointError::NotRunning);
        }
        self.last_savepoint += 1;
        let request = *self.savepoint.insert(self.last_savepoint);
        self.set_state(JobState::Stopping);
        self.actions.push_back(Action::TakeSavepoint { request });
        Ok(request)
    }

    pub(super) fn abort_savepoint(&mut self) {
        if let Some(request) = self.savepoint.take() {
            self.actions.push_back(Action::AbortSavepoint { request });
        }
    }

    #[inline]
    pub(in crate::job) fn has_hooks(&self) -> bool {
        !self.hooks.is_empty()
    }

    /// The next hook that is still worth calling.
    #[inline(always)]
    pub(in crate::job) fn next_hook(&mut self) -> Option<Hook> {
        if self.outcome.is_some() || self.tasks.has_restarted() {
            self.drop_stale_hooks();
        }
        self.hooks.pop_front()
    }

    fn drop_stale_hooks(&mut self) {
        while let Some(hook) = self.hooks.front() {
            let is_stale = match hook {
                _ if self.outcome.is_some() => true,
                Hook::Deployed(attempt) | Hook::Running(attempt) | Hook::Finished(attempt, _) => {
                    !self.tasks.is_current(attempt.id)
                }
                _ => false,
            };
            if !is_stale {
                return;
            }
            self.hooks.pop_front();
        }
    }
}
