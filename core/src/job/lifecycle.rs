//! The state of the job as a whole.

use std::mem;

use super::action::{Action, Outcome};
use super::failure::SchedulerError;
use super::observer::Note;
use super::outbox::{Command, Outbox};
use super::state::JobState;

#[derive(Debug)]
pub(super) struct Lifecycle {
    state: JobState,
    /// Set once the job is ending. It ends when its last attempt does.
    outcome: Option<Outcome>,
}

impl Lifecycle {
    pub(super) fn new(outbox: &mut Outbox) -> Self {
        outbox.note(|| Note::State(JobState::Running));
        Self { state: JobState::Running, outcome: None }
    }

    #[inline]
    pub(super) fn state(&self) -> JobState {
        self.state
    }

    /// How the job has ended, once it has.
    pub(super) fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref().filter(|_| self.state.is_terminal())
    }

    /// It stays true after the end.
    #[inline]
    pub(super) fn is_ending(&self) -> bool {
        self.outcome.is_some()
    }

    #[inline]
    pub(super) fn check_active(&self) -> Result<(), SchedulerError> {
        if self.is_ending() { Err(SchedulerError::Ending) } else { Ok(()) }
    }

    pub(super) fn enter(&mut self, state: JobState, outbox: &mut Outbox) {
        let before = mem::replace(&mut self.state, state);
        if before != state {
            outbox.note(|| Note::State(state));
            if [before, state].contains(&JobState::Restarting) {
                outbox.command(Command::AcceptAllOffers(state == JobState::Restarting));
            }
        }
    }

    pub(super) fn begin_ending(&mut self, outcome: Outcome, outbox: &mut Outbox) {
        if let Outcome::Failed(failure) = &outcome {
            outbox.note(|| Note::Failure(failure.clone(), None));
        }
        self.enter(outcome.states().0, outbox);
        self.outcome = Some(outcome);
    }

    /// Ends a job that is ending, and says whether it did so now.
    pub(super) fn end(&mut self, outbox: &mut Outbox) -> bool {
        let outcome = self.outcome.clone().filter(|_| !self.state.is_terminal());
        let Some(outcome) = outcome else { return false };
        self.enter(outcome.states().1, outbox);
        outbox.act(Action::Ended(outcome));
        true
    }
}
