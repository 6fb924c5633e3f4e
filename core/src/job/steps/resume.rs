//! Taking over from the job that wrote a record.
//!
//! The scheduler starts as usual, and each task that it schedules is played back to it at once:
//! deployed, and finished if it ever was. That brings any scheduler to where the earlier one stood.
//! Then a failover that counts as no failure reopens the tasks that must really run.

use std::time::Duration;

use super::recovery;
use crate::WorkerRef;
use crate::graph::TaskId;
use crate::job::attempt::{Attempt, AttemptId, AttemptState};
use crate::job::failovers::Terms;
use crate::job::outbox::Hook;
use crate::job::parts::Parts;
use crate::job::record::{Record, tasks_to_reopen};
use crate::job::state::TaskState;

pub(in crate::job) struct Resumption<'a, F> {
    record: &'a Record,
    held: F,
}

impl<'a, F: FnMut(AttemptId) -> Option<WorkerRef>> Resumption<'a, F> {
    pub(in crate::job) fn new(record: &'a Record, held: F) -> Self {
        Self { record, held }
    }

    /// Plays back the tasks that have been scheduled, and says whether there were any.
    pub(in crate::job) fn replay_scheduled(&mut self, parts: &mut Parts) -> bool {
        let scheduled = parts.replay.as_mut().map(|replay| replay.take_scheduled());
        let scheduled = scheduled.unwrap_or_default();
        for &task in &scheduled {
            if parts.tasks.get(task).is_some_and(|row| row.state() == TaskState::Live) {
                self.replay(parts, task);
            }
        }
        !scheduled.is_empty()
    }

    fn replay(&mut self, parts: &mut Parts, task: TaskId) {
        let finish = self.record.finishes().get(&task);
        let id = AttemptId::new(task, finish.map_or(u32::MAX, |finish| finish.attempt));
        let holder = finish.filter(|finish| !finish.is_void).and_then(|_| (self.held)(id));
        let worker = holder.unwrap_or(WorkerRef::NOWHERE);
        let deployed = Some((worker, parts.outbox.now()));
        let attempt = |state| Attempt { id, state, deployed, is_replayed: true };
        parts.tasks.restore(task, finish.map(|finish| (finish.attempt, worker)));
        parts.outbox.hook(Hook::Deployed(attempt(AttemptState::Deploying)));
        let Some(finish) = finish else { return };
        match holder {
            Some(worker) => parts.results.add(id, worker, parts.results.era(), parts.tasks.graph()),
            None => parts.results.lose_all_of(task, parts.tasks.graph()),
        }
        parts.outbox.hook(Hook::Finished(attempt(AttemptState::Finished), finish.produced.clone()));
    }

    /// Ends the replay.
    pub(in crate::job) fn reopen(self, parts: &mut Parts) {
        parts.replay = None;
        // A result that is missed only later went with the crash, which is no fault of the job's.
        parts.count.excuse(WorkerRef::NOWHERE, parts.outbox.now());
        let (tasks, finishes) = (&parts.tasks, self.record.finishes());
        let state = |task| tasks.get(task).map(|row| row.state());
        let is_valid = |task: &TaskId| finishes.get(task).is_some_and(|finish| !finish.is_void);
        let is_kept = |task| state(task) == Some(TaskState::Finished) && is_valid(&task);
        let mut reopened =
            tasks_to_reopen(tasks.execution(), parts.results.lost(), |t| !is_kept(t));
        reopened.retain(|&task| state(task) != Some(TaskState::Created));

        // A scheduler that waits for a timer or a share may not have come to all that had finished.
        let unreached = finishes.keys().filter(|&&task| state(task) != Some(TaskState::Finished));
        let was_finished = |task: &&TaskId| state(**task) == Some(TaskState::Finished);
        let void = unreached.chain(reopened.iter().filter(was_finished)).copied().filter(is_valid);
        parts.recorder.as_mut().expect("a resumed job goes on with its record").voided(void);
        if !reopened.is_empty() && !parts.lifecycle.is_ending() {
            let terms = Terms { delay: Duration::ZERO, keeps_slots: false };
            recovery::begin_failover(parts, &reopened, terms);
        }
    }
}
