//! Where a task would like to run.

use super::tasks::Tasks;
use crate::WorkerRef;
use crate::graph::{EdgeId, TaskId};
use crate::placement::Hint;

/// An input with more producers or consumers than this says little about where to run.
const MAX_FAN: usize = 8;

/// A task wishes for its previous slot, and to be near its state or else near its inputs.
#[inline]
pub(super) fn add_wishes(tasks: &Tasks, task: TaskId, has_state: bool, hint: &mut Option<Hint>) {
    // A further attempt is meant to run elsewhere.
    if tasks.keys(task).nth(1).is_some() {
        return;
    }
    if let Some((slot, worker)) = tasks.row(task).previous {
        let so_far = hint.take().unwrap_or_default().with_previous_slot(slot);
        if has_state {
            *hint = Some(so_far.with_preferred_worker(worker));
            return;
        }
        *hint = Some(so_far);
    }
    let inputs = tasks.execution.graph().inputs(task.vertex).iter().copied();
    let near = inputs.filter(|&edge| is_local(tasks, edge, task));
    let spreads = near.map(|edge| (workers(tasks, edge, task).count(), edge));
    if let Some((_, edge)) = spreads.filter(|&(count, _)| count > 0).min() {
        *hint = Some(
            workers(tasks, edge, task)
                .fold(hint.take().unwrap_or_default(), Hint::with_preferred_worker),
        );
    }
}

#[inline]
fn is_local(tasks: &Tasks, edge: EdgeId, task: TaskId) -> bool {
    let execution = &tasks.execution;
    let producers = execution.producers(edge, task.index);
    producers.len() <= MAX_FAN && execution.consumers(edge, producers.start).len() <= MAX_FAN
}

/// The distinct workers from which `task` reads over an edge that [`is_local`].
fn workers(tasks: &Tasks, edge: EdgeId, task: TaskId) -> impl Iterator<Item = WorkerRef> {
    let vertex = tasks.execution.graph().edge(edge).producer();
    let mut seen = [None; MAX_FAN];
    tasks.execution.producers(edge, task.index).enumerate().filter_map(move |(at, index)| {
        let (_, worker) = tasks.result(TaskId::new(vertex, index))?;
        let is_new = !seen.contains(&Some(worker));
        seen[at] = Some(worker);
        is_new.then_some(worker)
    })
}
