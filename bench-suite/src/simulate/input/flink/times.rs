//! What each task of a recorded job took, and on how many slots.
//!
//! An archive says both. Job details have only the time of each whole vertex, whose tasks may have
//! run in several waves.

use std::collections::{BTreeMap, BTreeSet};

use slotwheel::flink::Plan;
use slotwheel::graph::{JobGraph, VertexId};

use super::super::workload::{MAX_TIME, Time, WorkerSpec, Workload, millis};
use super::archive::{Archive, Subtask};
use super::details::Details;

/// How closely the waves that are guessed must explain the time of their vertex.
const TOLERANCE: f64 = 0.15;

/// Gives a time for each vertex, and tells `workload` of the recorded cluster.
pub(super) fn of_tasks(
    plan: &Plan,
    details: &Details,
    archive: &Archive,
    given_slots: Option<u32>,
    workload: &mut Workload,
) -> Vec<Option<Time>> {
    let graph = plan.graph();
    let listed = Vec::from_iter(graph.vertices().map(|(_, vertex)| {
        let subtasks = archive.subtasks(vertex.uid()?)?;
        (Some(subtasks.len() as u32) == vertex.parallelism()).then_some(subtasks)
    }));
    let width = |vertex| graph.vertex(vertex).parallelism().unwrap_or(1);
    let unlisted = graph.vertices().map(|(id, _)| id).filter(|id| listed[id.index()].is_none());
    let widest = unlisted.filter(|&id| plan.run_time(id).is_some()).map(width).max();

    let known = given_slots.or(peak_slots(graph, &listed));
    let slots = known.or_else(|| guess_slots(plan, details));
    let Workload { recorded, assumptions, .. } = workload;
    recorded.slots = slots;
    // Time that is missing from the metrics makes for too many waves, never for too few.
    recorded.lacks_slots = known.is_none() && widest > Some(slots.unwrap_or(1));
    match slots.filter(|&slots| Some(slots) < widest) {
        Some(slots) if known.is_some() => {
            assumptions.push(format!("the tasks of a vertex ran in equal waves of {slots}"));
        }
        Some(slots) => assumptions.push(format!(
            "the tasks of a vertex ran in waves of {slots}, by their busy time (--recorded-slots)"
        )),
        None if recorded.lacks_slots => {
            assumptions
                .push("each task takes as long as its whole vertex did (--recorded-slots)".into());
        }
        None if widest.is_some() => {
            assumptions.push("each task takes as long as its whole vertex did".into())
        }
        None => {}
    }

    let subtasks = listed.iter().flatten().copied().flatten();
    let names = BTreeSet::from_iter(subtasks.filter_map(|subtask| subtask.worker.as_ref()));
    if let Some(slots) = slots.filter(|_| !names.is_empty()) {
        let worker = WorkerSpec {
            kind: 0,
            slots: slots.div_ceil(names.len() as u32),
            joins: 0,
            retires: None,
        };
        recorded.workers = vec![worker; names.len()];
        recorded.worker_names = names.into_iter().cloned().collect();
    }

    let time = |((vertex, _), subtasks): ((VertexId, _), Option<&[Subtask]>)| match subtasks {
        Some(subtasks) => Some(subtasks.iter().map(|subtask| subtask.time).collect()),
        None => {
            let waves = slots.map_or(1, |slots| width(vertex).div_ceil(slots).max(1));
            Some(vec![millis(plan.run_time(vertex)?).min(MAX_TIME) / u64::from(waves)])
        }
    };
    graph.vertices().zip(listed).map(|it| time(it).map(Time::Listed)).collect()
}

/// The most slots in use at once. Tasks of one group and one index count as sharing a slot.
fn peak_slots(graph: &JobGraph, listed: &[Option<&[Subtask]>]) -> Option<u32> {
    let mut changes = Vec::new();
    for ((vertex, _), subtasks) in graph.vertices().zip(listed) {
        for (index, subtask) in subtasks.iter().copied().flatten().enumerate() {
            let (start, slot) = (subtask.start?, (graph.sharing_group_of(vertex), index));
            changes.extend([(start, 1, slot), (start + subtask.time.max(1), -1, slot)]);
        }
    }
    changes.sort_unstable();
    let mut occupants = BTreeMap::new();
    let in_use = changes.into_iter().map(|(_, change, slot)| {
        if *occupants.entry(slot).and_modify(|count| *count += change).or_insert(change) == 0 {
            occupants.remove(&slot);
        }
        occupants.len() as u32
    });
    in_use.max()
}

/// From the vertex that had the most tasks running on average, if whole waves explain that.
fn guess_slots(plan: &Plan, details: &Details) -> Option<u32> {
    let averages = plan.graph().vertices().filter_map(|(id, vertex)| {
        let time = millis(plan.run_time(id)?).max(1);
        Some((details.task_time(vertex.uid()?)? as f64 / time as f64, vertex.parallelism()?))
    });
    let (average, width) = averages.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let waves = f64::from(width) / average;
    // The metrics are short, if anything, so the true number is below this one.
    let whole = (waves * 1.02).floor().max(1.0);
    let slots = (f64::from(width) / whole).ceil() as u32;
    let is_possible = f64::from(width.div_ceil(slots.max(1))) == whole;
    (is_possible && waves <= whole * (1.0 + TOLERANCE)).then_some(slots)
}
