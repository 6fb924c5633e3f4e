//! Where a task would like to run.

use super::tasks::Tasks;
use crate::WorkerRef;
use crate::graph::{EdgeId, TaskId, VertexId};
use crate::placement::Hint;

/// An input with more producers or consumers than this says little about where to run.
const MAX_FAN: usize = 8;

/// A task wishes for its previous slot, and to be near its state or else near its inputs.
pub(super) struct Wishes<'a> {
    tasks: &'a Tasks,
    has_state: bool,
    /// The latest vertex that was found to have no input that its tasks could be near.
    remote: Option<VertexId>,
}

impl<'a> Wishes<'a> {
    pub(super) fn new(tasks: &'a Tasks, has_state: bool) -> Self {
        Self { tasks, has_state, remote: None }
    }

    /// Adds those of a live attempt to `hint`.
    #[inline]
    pub(super) fn add(&mut self, key: u32, hint: &mut Option<Hint>) {
        let task = self.tasks.live[key].attempt.task();
        if self.remote != Some(task.vertex) || self.tasks.row_of(key).previous.is_some() {
            self.look_for(key, task, hint);
        }
    }

    fn look_for(&mut self, key: u32, task: TaskId, hint: &mut Option<Hint>) {
        let (tasks, has_state) = (self.tasks, self.has_state);
        // A further attempt is meant to run elsewhere.
        if tasks.has_rival(key) {
            return;
        }
        if let Some((slot, worker)) = tasks.row_of(key).previous {
            let so_far = hint.take().unwrap_or_default().with_previous_slot(slot);
            if has_state {
                *hint = Some(so_far.with_preferred_worker(worker));
                return;
            }
            *hint = Some(so_far);
        }
        let inputs = tasks.execution.graph().inputs(task.vertex).iter().copied();
        // An all-to-all edge is local for all of its consumers or for none.
        let is_remote = |edge| tasks.execution.is_all_to_all(edge) && !is_local(tasks, edge, task);
        if inputs.clone().all(is_remote) {
            self.remote = Some(task.vertex);
            return;
        }
        let near = inputs.filter(|&edge| is_local(tasks, edge, task));
        let spreads = near.map(|edge| (workers(tasks, edge, task).count(), edge));
        if let Some((_, edge)) = spreads.filter(|&(count, _)| count > 0).min() {
            *hint = Some(
                workers(tasks, edge, task)
                    .fold(hint.take().unwrap_or_default(), Hint::with_preferred_worker),
            );
        }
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
