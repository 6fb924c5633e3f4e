//! From a failure to the reset of the tasks that it affects.

use std::time::Duration;

use super::{attempts, ending};
use crate::graph::{Activity, Exchange, JobType, TaskId};
use crate::job::action::Outcome;
use crate::job::attempt::{AttemptId, AttemptState};
use crate::job::count::{Blame, Verdict};
use crate::job::failovers::Terms;
use crate::job::failure::Failure;
use crate::job::observer::Note;
use crate::job::options::Failover;
use crate::job::outbox::{Command, Hook};
use crate::job::parts::Parts;
use crate::job::state::{JobState, TaskState};
use crate::job::tasks::Tasks;
use crate::pool::Ground;

/// One failure, however many attempts it ends.
#[derive(Debug)]
pub(in crate::job) struct Incident {
    failure: Failure,
    blame: Blame,
    /// Every task restarts, and no slot is kept.
    is_afresh: bool,
}

impl Incident {
    pub(in crate::job) fn new(failure: Failure, blame: Blame) -> Self {
        Self { failure, blame, is_afresh: false }
    }

    pub(super) fn afresh_if(self, is_afresh: bool) -> Self {
        Self { is_afresh, ..self }
    }
}

/// Ends attempts for one incident. Those that were being canceled end as canceled, and do not count.
pub(super) fn fail_attempts(parts: &mut Parts, ids: &[AttemptId], incident: Incident) {
    if !parts.options.regions_apart {
        return fail_together(parts, ids, incident);
    }
    let mut by_region = Vec::from_iter(ids.iter().map(|&id| (parts.tasks.leader(id.task()), id)));
    by_region.sort_unstable();
    // A region that restarts for an earlier one is being canceled by its turn, and does not count.
    for region in by_region.chunk_by(|a, b| a.0 == b.0) {
        let ids = Vec::from_iter(region.iter().map(|&(_, id)| id));
        let failure = match incident.failure {
            Failure::SlotLost { worker, .. } => Failure::SlotLost { attempt: ids[0], worker },
            ref other => other.clone(),
        };
        let blame = parts.count.apart(incident.blame);
        fail_together(parts, &ids, Incident::new(failure, blame));
    }
}

fn fail_together(parts: &mut Parts, ids: &[AttemptId], incident: Incident) {
    let mut failed = Vec::new();
    for &id in ids {
        let Some(key) = parts.tasks.find(id) else { continue };
        match parts.tasks.attempt(key).state {
            AttemptState::Canceling => attempts::confirm_canceled(parts, key),
            AttemptState::Failed => {}
            _ => failed.push((key, attempts::set_state(parts, key, AttemptState::Failed))),
        }
    }
    if failed.is_empty() {
        return;
    }
    let tasks = failed.iter().map(|(_, attempt)| attempt.task());
    let hopeless: Vec<_> = tasks.filter(|&task| is_hopeless(parts, task)).collect();
    failed.iter().for_each(|&(_, attempt)| parts.outbox.hook(Hook::Failed(attempt)));
    // They retire only once their tasks are restarting, so that their slots can be kept.
    recover(parts, Some(&hopeless), incident);
    failed.into_iter().for_each(|(key, _)| attempts::retire(parts, key));
}

/// Counts a failure for an attempt that still runs, and so must be canceled.
pub(super) fn give_up_on(parts: &mut Parts, key: u32, incident: Incident) {
    let task = parts.tasks.attempt(key).task();
    attempts::cancel(parts, key);
    let hopeless = is_hopeless(parts, task).then_some(task);
    recover(parts, Some(hopeless.as_slice()), incident);
}

/// Holds the failure of a deployed attempt against its worker.
pub(super) fn hold_against_worker(parts: &mut Parts, key: u32) {
    let (attempt, now) = (*parts.tasks.attempt(key), parts.outbox.now());
    let Some(worker) = attempt.worker() else { return };
    // One that is being canceled may have failed only with another, so it merely adds to a doubt.
    let is_first_hand = attempt.state != AttemptState::Canceling;
    // A streaming task goes back to its state instead.
    if is_first_hand && parts.tasks.graph().job_type() == JobType::Batch {
        parts.bad_workers.note_failure(parts.tasks.leader(attempt.task()), worker);
    }
    if let Some(rule) = &mut parts.block_rule
        && (is_first_hand || rule.has_doubts(worker, now))
        && let Some(until) = rule.note_failure(attempt.task(), worker, now)
    {
        parts.outbox.command(Command::Suspect(worker, until, Ground::Failures));
    }
}

/// Whether an attempt of a streaming job was deployed to a worker that the job suspects. The slots that
/// the job keeps may be what leaves it no other choice, so it had better start afresh.
pub(super) fn is_cornered(parts: &Parts, key: u32) -> bool {
    let suspicion = parts.block_rule.as_ref().zip(parts.tasks.attempt(key).deployed);
    parts.tasks.graph().job_type() == JobType::Streaming
        && suspicion.is_some_and(|(rule, (worker, at))| rule.was_suspected(worker, at))
}

/// What the loss of the producer's partition is put down to.
pub(super) fn blame_for_lost(parts: &Parts, producer: TaskId) -> Blame {
    let Some((_, worker)) = parts.tasks.result(producer) else { return Blame::Job };
    let is_lost = parts.results.was_lost_with_worker(producer) || parts.outlook.is_gone(worker);
    if is_lost { Blame::Loss(worker) } else { Blame::Partition(worker) }
}

/// Counts the incident, then restarts what `failed` affects, or with `None` everything.
pub(in crate::job) fn recover(parts: &mut Parts, failed: Option<&[TaskId]>, incident: Incident) {
    if parts.lifecycle.is_ending() {
        return;
    }
    let Incident { failure, blame, mut is_afresh } = incident;
    // It could not come back without the slots that are recalled, so it keeps none.
    is_afresh |= parts.preempted.is_pending() && parts.must_run_whole();
    let delay = match parts.count.judge(parts.outbox.now(), blame) {
        Verdict::Fail => return ending::begin(parts, Outcome::Failed(failure)),
        Verdict::Join(delay) => delay,
        Verdict::Restart(restart) => {
            parts.outbox.note(|| Note::Failure(failure, Some(restart)));
            restart.delay
        }
    };
    let tasks = match (failed, parts.options.failover) {
        (Some([]), _) => return,
        (Some(failed), Failover::Region) if !is_afresh => affected_tasks(parts, failed),
        _ => started_tasks(&parts.tasks),
    };
    restart(parts, &tasks, Terms { delay, keeps_slots: parts.options.keep_slots && !is_afresh });
}

/// Restarts every task with no failure and no delay.
pub(in crate::job) fn restart_all(parts: &mut Parts) {
    let terms = Terms { delay: Duration::ZERO, keeps_slots: parts.options.keep_slots };
    restart(parts, &started_tasks(&parts.tasks), terms);
}

/// The same for a preempted streaming job. One that cannot shrink gives back all its slots.
pub(super) fn make_way(parts: &mut Parts) {
    let keeps_slots = parts.options.keep_slots && !parts.must_run_whole();
    restart(parts, &started_tasks(&parts.tasks), Terms { delay: Duration::ZERO, keeps_slots });
    if !keeps_slots {
        parts.slots.places_mut().release_kept();
    }
}

/// Cancels attempts, and restarts what cannot do without them, with no failure and no delay.
pub(super) fn run_again(parts: &mut Parts, mut keys: Vec<u32>) {
    keys.retain(|&key| parts.tasks.attempt(key).state.may_finish());
    let mut tasks = Vec::from_iter(keys.iter().map(|&key| parts.tasks.attempt(key).task()));
    keys.into_iter().for_each(|key| attempts::cancel(parts, key));
    tasks.retain(|&task| is_hopeless(parts, task));
    if !tasks.is_empty() {
        restart(
            parts,
            &affected_tasks(parts, &tasks),
            Terms { delay: Duration::ZERO, keeps_slots: false },
        );
    }
}

fn restart(parts: &mut Parts, tasks: &[TaskId], terms: Terms) {
    if let Some(recorder) = &mut parts.recorder {
        let is_finished = |task: &TaskId| parts.tasks.row(*task).state() == TaskState::Finished;
        recorder.voided(tasks.iter().copied().filter(is_finished));
    }
    begin_failover(parts, tasks, terms);
}

/// Cancels `tasks`, to be reset after the delay and after their attempts have ended.
pub(super) fn begin_failover(parts: &mut Parts, tasks: &[TaskId], terms: Terms) {
    tasks.iter().for_each(|&task| parts.results.void(task, parts.tasks.graph()));
    parts.failovers.begin((tasks, terms), &mut parts.tasks, &mut parts.alarms, &mut parts.outbox);
    parts.checkpoints.abort_savepoint(&mut parts.outbox);
    parts.lifecycle.enter(JobState::Restarting, &mut parts.outbox);
    tasks.iter().for_each(|&task| attempts::cancel_all_of(parts, task));
}

/// Makes the tasks of a failover `Created`, unless later ones have claimed them all.
pub(in crate::job) fn reset(parts: &mut Parts, id: u32) -> Option<Vec<TaskId>> {
    let tasks = parts.failovers.reset(id, &mut parts.tasks)?;
    if parts.failovers.is_empty() {
        parts.lifecycle.enter(JobState::Running, &mut parts.outbox);
    }
    Some(tasks)
}

/// Whether no other attempt can stand in for one that has failed. Consumers that started before
/// the task finished count on its having a slot, and might keep it from getting another.
fn is_hopeless(parts: &Parts, task: TaskId) -> bool {
    let graph = parts.tasks.graph();
    let mut outputs = graph.outputs(task.vertex).iter().map(|&edge| graph.edge(edge));
    let may_wait = outputs.all(|edge| edge.exchange() == Exchange::Blocking);
    let mut states = parts.tasks.attempts(task).map(|attempt| attempt.state);
    !states.any(|state| if may_wait { state.may_finish() } else { state.is_deployed() })
        || parts.results.lost_input(task, &parts.tasks).is_some()
}

fn started_tasks(tasks: &Tasks) -> Vec<TaskId> {
    tasks.all().filter(|&task| tasks.row(task).state() != TaskState::Created).collect()
}

fn affected_tasks(Parts { tasks, results, .. }: &Parts, failed: &[TaskId]) -> Vec<TaskId> {
    // A vertex that has not started matters only if it needs a partition to be made again.
    // Skipping it keeps a failure in the first stage of a large job from walking the rest.
    let is_loss_ahead = results.damaged_edges().any(|edge| {
        let consumer = tasks.graph().edge(edge).consumer();
        (tasks.counts(consumer).started as usize) < tasks.execution().tasks(consumer).len()
    });
    let skips_unstarted = !results.has_selective_edge() && !is_loss_ahead;
    let activity = |vertex| match tasks.is_idle(vertex) {
        true if skips_unstarted && tasks.counts(vertex).started == 0 => Activity::Irrelevant,
        true => Activity::Idle,
        false => Activity::Active,
    };
    let has_started = |task| tasks.row(task).state() != TaskState::Created;
    tasks.execution().failover(failed, results.lost(), has_started, activity)
}
