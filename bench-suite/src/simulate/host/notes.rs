//! What a job's observer has heard, kept until the host reads it.

use slotwheel::SlotRef;
use slotwheel::graph::VertexId;
use slotwheel::job::{Attempt, AttemptId, AttemptState, Failure, Observer, Restart};
use slotwheel::time::Timestamp;

pub(super) enum Note {
    Attempt(AttemptId, AttemptState),
    Failure(Box<Failure>, Option<Restart>),
    Layout(VertexId, u32),
    Preemption(Timestamp),
}

#[derive(Default)]
pub(super) struct Notes(pub(super) Vec<Note>);

impl Observer for Notes {
    fn on_attempt(&mut self, _: Timestamp, attempt: &Attempt) {
        if attempt.state() == AttemptState::Scheduled || attempt.state().is_terminal() {
            self.0.push(Note::Attempt(attempt.id(), attempt.state()));
        }
    }

    fn on_failure(&mut self, _: Timestamp, failure: &Failure, restart: Option<Restart>) {
        self.0.push(Note::Failure(Box::new(failure.clone()), restart));
    }

    fn on_preemption(&mut self, _: Timestamp, _: SlotRef, deadline: Timestamp) {
        self.0.push(Note::Preemption(deadline));
    }

    fn on_layout(&mut self, _: Timestamp, vertex: VertexId, parallelism: u32) {
        self.0.push(Note::Layout(vertex, parallelism));
    }
}
