//! What a task takes and writes, and when its input is complete.

use std::ops::Range;

use slotwheel::graph::{Exchange, JobGraph, TaskId};
use slotwheel::job::{Context, Produced, TaskState};

use crate::simulate::input::workload::{Millis, Output, Time};

/// The time of `task` on a healthy worker. It depends on nothing that a scheduler decides but the
/// parallelism, so the runs of a sweep draw the same times.
pub(super) fn time(time: &Time, task: TaskId, parallelism: u32, seed: u64, job: usize) -> Millis {
    match *time {
        Time::Listed(ref times) => times[task.index() as usize % times.len()],
        Time::Modelled { each, shared, spread } => {
            let parts = [job as u64, task.vertex().index() as u64, task.index().into()];
            let draw = |seed| fastrand::Rng::with_seed(seed).u64(..);
            let seed = parts.into_iter().fold(draw(seed), |seed, part| draw(seed ^ part));
            let factor = 1.0 + spread * (2.0 * fastrand::Rng::with_seed(seed).f64() - 1.0);
            scaled(each + shared / u64::from(parallelism), factor)
        }
    }
}

pub(super) fn scaled(time: Millis, factor: f64) -> Millis {
    (time as f64 * factor).round() as Millis
}

pub(super) fn produced(
    output: &Output,
    graph: &JobGraph,
    task: TaskId,
    parallelism: u32,
) -> Produced {
    let (index, tasks) = (u64::from(task.index()), u64::from(parallelism));
    let bytes = match output {
        Output::Total(total) => total / tasks + u64::from(index < total % tasks),
        Output::ByTask(sizes) => sizes[index as usize % sizes.len()],
    };
    let edges = graph.outputs(task.vertex()).iter();
    edges.fold(Produced::new(), |produced, &edge| produced.with_bytes(edge, bytes))
}

/// A task that reads while its producers write cannot end before they do.
pub(super) fn has_all_input(cx: &Context, task: TaskId) -> bool {
    let (graph, execution) = (cx.graph(), cx.execution());
    graph.inputs(task.vertex()).iter().all(|&id| {
        let (edge, producer) = (graph.edge(id), graph.edge(id).producer());
        let is_done = |index| cx.task_state(TaskId::new(producer, index)) == TaskState::Finished;
        edge.exchange() == Exchange::Blocking
            || Some(cx.finished_tasks(producer)) == execution.parallelism(producer)
            || !edge.partitioning().is_all_to_all()
                && execution.producers(id, task.index()).rev().all(is_done)
    })
}

/// The ranges of tasks whose input may have become complete now that `task` has finished.
pub(super) fn readers(cx: &Context, task: TaskId) -> Vec<Range<TaskId>> {
    let (graph, execution, vertex) = (cx.graph(), cx.execution(), task.vertex());
    let was_last = Some(cx.finished_tasks(vertex)) == execution.parallelism(vertex);
    let ranges = graph.outputs(vertex).iter().filter_map(|&id| {
        let edge = graph.edge(id);
        let matters = edge.exchange() != Exchange::Blocking
            && (was_last || !edge.partitioning().is_all_to_all());
        let readers = matters.then(|| execution.consumers(id, task.index()))?;
        Some(TaskId::new(edge.consumer(), readers.start)..TaskId::new(edge.consumer(), readers.end))
    });
    ranges.collect()
}
