//! A job's record as the host stores it, and what a resumed job must therefore not do again.

use std::collections::{BTreeMap, BTreeSet};

use slotwheel::graph::{EdgeId, Exchange, ExecutionGraph, Partitioning, TaskId};
use slotwheel::job::{AttemptId, Context, Record, RecordEntry, RecordError, TaskState};

use crate::manager::Manager;
use crate::site::Site;

/// What a job has done, as its context shows.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) parallelisms: Vec<Option<u32>>,
    pub(crate) winners: BTreeMap<TaskId, AttemptId>,
}

impl Progress {
    pub(crate) fn of(cx: &Context) -> Self {
        let vertices = || cx.graph().vertices().map(|(vertex, _)| vertex);
        let tasks = vertices().flat_map(|vertex| cx.execution().tasks(vertex));
        let finished = tasks.filter(|&task| cx.task_state(task) == TaskState::Finished);
        Self {
            parallelisms: vertices().map(|vertex| cx.execution().parallelism(vertex)).collect(),
            winners: finished.map(|task| (task, cx.result(task).unwrap().0)).collect(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Archive {
    lines: Vec<String>,
    /// As of the last line.
    stored: Progress,
}

impl Archive {
    pub(crate) fn store(&mut self, entries: &[RecordEntry], cx: &Context) {
        if !entries.is_empty() {
            self.lines.extend(entries.iter().map(|entry| serde_json::to_string(entry).unwrap()));
            self.stored = Progress::of(cx);
        }
    }

    /// The crash comes while the last `entries` are being stored. Gives the record, and what it is
    /// certain to have.
    pub(crate) fn salvage(
        &mut self,
        site: &mut Site<'_, impl Manager>,
        entries: &[RecordEntry],
        cx: &Context,
    ) -> (Record, Progress) {
        let (mut certain, last) = (std::mem::take(&mut self.stored), Progress::of(cx));
        certain.winners.retain(|task, winner| last.winners.get(task) == Some(winner));
        let (whole, rest) = entries.split_at(site.rng.usize(..=entries.len()));
        self.lines.extend(whole.iter().map(|entry| serde_json::to_string(entry).unwrap()));
        let read =
            |lines: &[String]| Record::read(lines.iter().map(|line| serde_json::from_str(line)));
        if let Some(entry) = rest.first() {
            let line = serde_json::to_string(entry).unwrap();
            let torn =
                [&self.lines[..], &[line[..site.rng.usize(1..line.len())].to_owned()]].concat();
            let Err(RecordError::Unreadable { intact, .. }) = read(&torn) else {
                panic!("a record that is cut off was read");
            };
            assert_eq!(intact, self.lines.len());
            site.journal.reach("record cut off");
        }
        (read(&self.lines).unwrap(), certain)
    }
}

/// Those of the `finished` tasks that no other can need to run again. `is_lost` says which have lost
/// their partitions. It tries every rule on every task until nothing changes, as the job does not.
pub(crate) fn survivors(
    execution: &ExecutionGraph,
    mut finished: BTreeSet<TaskId>,
    is_lost: impl Fn(TaskId) -> bool,
) -> BTreeSet<TaskId> {
    let graph = execution.graph();
    let consumers = |id: EdgeId, task: TaskId| {
        let indices = execution.consumers(id, task.index());
        indices.map(move |index| TaskId::new(graph.edge(id).consumer(), index))
    };
    let mut tainted = BTreeSet::new();
    loop {
        let before = (finished.len(), tainted.len());
        for task in graph.vertices().flat_map(|(vertex, _)| execution.tasks(vertex)) {
            let region = execution.region_tasks(execution.region_of(task));
            let mut runs = tainted.contains(&task) || region.iter().any(|t| !finished.contains(t));
            for &id in graph.outputs(task.vertex()) {
                let edge = graph.edge(id);
                let is_awaited = execution.parallelism(edge.consumer()).is_none()
                    || consumers(id, task).any(|consumer| !finished.contains(&consumer));
                runs |=
                    is_awaited && (is_lost(task) || edge.exchange() == Exchange::HybridSelective);
                let by_key =
                    matches!(edge.partitioning(), Partitioning::Hash | Partitioning::Broadcast);
                if tainted.contains(&task) || (runs && !by_key && consumers(id, task).len() > 1) {
                    tainted.extend(consumers(id, task));
                }
            }
            if runs {
                finished.remove(&task);
            }
        }
        if before == (finished.len(), tainted.len()) {
            return finished;
        }
    }
}
