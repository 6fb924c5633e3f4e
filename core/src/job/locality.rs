//! Where a task would like to run.

use smallvec::SmallVec;

use super::bad_workers::BadWorkers;
use super::tasks::Tasks;
use crate::WorkerRef;
use crate::graph::{EdgeId, TaskId, VertexId};
use crate::placement::Hint;

/// An input with more producers or consumers than this says little about where to run.
const MAX_FAN: usize = 8;

type Workers = SmallVec<[WorkerRef; MAX_FAN]>;

/// A task wishes for its previous slot, and to be near its state or else near its inputs. It avoids
/// the workers where it has failed, and those where it is running.
pub(super) struct Wishes<'a> {
    tasks: &'a Tasks,
    bad_workers: &'a BadWorkers,
    has_state: bool,
    /// The workers near the inputs of the latest task.
    near: Workers,
    /// Its vertex, if they are the same for all of that one's tasks.
    alike: Option<VertexId>,
}

impl<'a> Wishes<'a> {
    pub(super) fn new(tasks: &'a Tasks, bad_workers: &'a BadWorkers, has_state: bool) -> Self {
        Self { tasks, bad_workers, has_state, near: Workers::new(), alike: None }
    }

    /// Adds those of a live attempt to `hint`.
    #[inline]
    pub(super) fn add(&mut self, key: u32, hint: &mut Option<Hint>) {
        let task = self.tasks.attempt(key).task();
        if self.alike != Some(task.vertex) {
            self.look_at_inputs(task);
        }
        if !self.near.is_empty() || self.tasks.row_of(key).previous().is_some() {
            self.add_some(key, hint);
        }
    }

    fn add_some(&self, key: u32, hint: &mut Option<Hint>) {
        let (task, mut so_far) = (self.tasks.attempt(key).task(), hint.take().unwrap_or_default());
        let has_rival = self.tasks.has_rival(key);
        if has_rival || !self.bad_workers.is_empty() {
            let mut avoided = self.bad_workers.avoided_by(self.tasks.leader(task));
            let failed = avoided.len();
            avoided.extend(self.tasks.attempts(task).filter_map(|attempt| attempt.worker()));
            if !avoided.is_empty() {
                so_far = so_far.avoiding(&avoided, avoided.len() > failed);
            }
        }
        let near = |hint| self.near.iter().copied().fold(hint, Hint::with_preferred_worker);
        *hint = Some(match self.tasks.row_of(key).previous() {
            _ if has_rival => so_far,
            Some((slot, worker)) if self.has_state => {
                so_far.with_previous_slot(slot).with_preferred_worker(worker)
            }
            Some((slot, _)) => near(so_far.with_previous_slot(slot)),
            None => near(so_far),
        });
    }

    /// Finds the first of the inputs that is spread over the fewest workers.
    fn look_at_inputs(&mut self, task: TaskId) {
        let execution = self.tasks.execution();
        let inputs = execution.graph().inputs(task.vertex);
        self.alike =
            inputs.iter().all(|&edge| execution.is_all_to_all(edge)).then_some(task.vertex);
        self.near.clear();
        for &edge in inputs {
            let workers = local_workers(self.tasks, edge, task);
            if self.near.is_empty() || (1..self.near.len()).contains(&workers.len()) {
                self.near = workers;
            }
        }
    }
}

/// The distinct workers from which `task` reads over `edge`, unless that fans in or out too far.
#[inline]
fn local_workers(tasks: &Tasks, edge: EdgeId, task: TaskId) -> Workers {
    let (execution, mut workers) = (tasks.execution(), Workers::new());
    let producers = execution.producers(edge, task.index);
    if producers.len() <= MAX_FAN && execution.consumers(edge, producers.start).len() <= MAX_FAN {
        let vertex = execution.graph().edge(edge).producer();
        for (_, worker) in producers.filter_map(|index| tasks.result(TaskId::new(vertex, index))) {
            if !workers.contains(&worker) {
                workers.push(worker);
            }
        }
    }
    workers
}
