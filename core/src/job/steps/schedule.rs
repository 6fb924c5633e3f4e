//! Beginning the attempts that the scheduler asks for.

use crate::fit::Needs;
use crate::graph::{ExecutionGraph, TaskId};
use crate::job::failure::SchedulerError;
use crate::job::observer::Note;
use crate::job::parts::Parts;
use crate::job::state::TaskState;
use crate::job::tasks::Tasks;

/// Begins an attempt of each of `count` tasks, in shared slots.
#[inline]
pub(in crate::job) fn together(
    parts: &mut Parts,
    count: usize,
    task_at: impl Fn(&ExecutionGraph, usize) -> TaskId,
) -> Result<(), SchedulerError> {
    parts.lifecycle.check_active()?;
    let tasks = &mut parts.tasks;
    // Marking as it checks is what finds a task that is named twice.
    for at in 0..count {
        let task = task_at(tasks.execution(), at);
        if let Err(error) = check_state(tasks, task, &[TaskState::Created]) {
            (0..at)
                .for_each(|at| tasks.set_state(task_at(tasks.execution(), at), TaskState::Created));
            return Err(error);
        }
        tasks.set_state(task, TaskState::Live);
    }
    if let Some(replay) = &mut parts.replay {
        (0..count).for_each(|at| replay.note_scheduled(task_at(tasks.execution(), at)));
        return Ok(());
    }
    if count > 1 {
        make_room(parts, count, 1);
    }
    let mut together = None;
    for at in 0..count {
        let task = task_at(parts.tasks.execution(), at);
        let shared = parts.slots.places().shared_slot(task);
        if !parts.bad_workers.is_empty() {
            shared.inspect(|&shared| move_away(parts, task, shared));
        }
        let bulk = enqueue(parts, task, shared, shared.and(together));
        together = shared.map(|_| bulk).or(together);
    }
    Ok(())
}

/// Begins an attempt of `task` in a slot of its own.
pub(in crate::job) fn alone(parts: &mut Parts, task: TaskId) -> Result<(), SchedulerError> {
    parts.lifecycle.check_active()?;
    let state = check_state(&parts.tasks, task, &[TaskState::Created, TaskState::Live])?;
    if state == TaskState::Live && !parts.tasks.is_raceable(task.vertex) {
        return Err(SchedulerError::WrongState { task, state });
    }
    parts.tasks.set_state(task, TaskState::Live);
    match &mut parts.replay {
        Some(_) if state == TaskState::Live => {}
        Some(replay) => replay.note_scheduled(task),
        None => _ = enqueue(parts, task, None, None),
    }
    Ok(())
}

/// Makes room for so many more attempts and bulks, so that the tables grow only once.
pub(in crate::job) fn make_room(parts: &mut Parts, attempts: usize, bulks: usize) {
    parts.slots.make_room(parts.tasks.reserve(attempts), bulks);
}

#[inline]
pub(in crate::job) fn check_state(
    tasks: &Tasks,
    task: TaskId,
    allowed: &[TaskState],
) -> Result<TaskState, SchedulerError> {
    let Some(row) = tasks.get(task) else { return Err(SchedulerError::UnknownTask(task)) };
    if !allowed.contains(&row.state()) {
        return Err(SchedulerError::WrongState { task, state: row.state() });
    }
    Ok(row.state())
}

/// Keeps `task` out of its shared slot, if other tasks hold that on a worker where it has failed.
#[cold]
fn move_away(parts: &mut Parts, task: TaskId, shared: u32) {
    let Parts { tasks, slots, bad_workers, outlook, .. } = parts;
    let Some((place, worker)) = slots.places().held_for(shared) else { return };
    let is_colocated = |task: TaskId| tasks.graph().colocation_of(task.vertex).is_some();
    let avoided = bad_workers.avoided_by(tasks.leader(task));
    if avoided.contains(&worker)
        && !is_colocated(task)
        && !slots.occupants(place).any(|key| is_colocated(tasks.attempt(key).task()))
        && outlook.has_slots_elsewhere(&Needs::of(slots.requirement_of(place), 1), &avoided)
    {
        slots.places_mut().unshare(place);
    }
}

/// Begins an attempt in `bulk`, or else in a new one, and gives its bulk.
#[inline(always)]
fn enqueue(parts: &mut Parts, task: TaskId, shared: Option<u32>, bulk: Option<u32>) -> u32 {
    let Parts { tasks, slots, outbox, recorder, .. } = parts;
    let group = tasks.graph().sharing_group_of(task.vertex);
    let key = tasks.begin_attempt(task);
    let bulk = bulk.unwrap_or_else(|| slots.open_bulk(group));
    slots.join(bulk, key, group, shared);
    outbox.note(|| Note::Attempt(*tasks.attempt(key)));
    if let Some(recorder) = recorder {
        recorder.uses_number(tasks.attempt(key).id.number());
    }
    bulk
}
