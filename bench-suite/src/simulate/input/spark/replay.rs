//! From a log to jobs. A stage becomes a vertex, and each of its attempts a task.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex, VertexId};

use super::super::workload::{Cost, JobSpec, MAX_TIME, Millis, Output, Time, WorkerSpec, Workload};
use super::event::Instant;
use super::log::{Log, Stage};

/// A job as it was submitted, or a stage whose job the log has lost.
struct Submission {
    name: String,
    at: Instant,
    stages: Vec<u64>,
}

pub(super) fn workload(mut log: Log) -> Result<Workload> {
    refuse_cycles(&log)?;
    // A stage that never ran was skipped, and counts as done.
    log.stages.retain(|_, stage| !stage.attempts.is_empty());
    log.stages.values_mut().for_each(|stage| stage.attempts.sort_unstable());
    let attempts = || log.stages.values().flat_map(|stage| &stage.attempts);
    let last_finish = attempts().map(|attempt| attempt.finished).max();
    let last_finish = last_finish.context("the Spark log has no finished task")?;

    let submissions = submissions(&log);
    let added = log.executors.iter().map(|executor| executor.added);
    let starts = added.chain(log.start).chain(attempts().map(|attempt| attempt.launched));
    let origin = starts.fold(submissions[0].at, Instant::min);
    let length = last_finish - origin;
    ensure!(length <= MAX_TIME, "the Spark log spans more than 365 days");

    let mut homes = BTreeMap::new();
    let mut jobs = Vec::new();
    for submission in &submissions {
        let job = job(submission, jobs.len(), &log, &mut homes).context(submission.name.clone())?;
        jobs.extend(job.map(|job| JobSpec { arrivals: vec![submission.at - origin], ..job }));
    }
    let defaults = [
        // Spark tries a task four times, and waits for executors however long they take.
        ("restart-strategy.type", "fixed-delay".to_owned()),
        ("restart-strategy.fixed-delay.attempts", "3".to_owned()),
        ("restart-strategy.fixed-delay.delay", "0 ms".to_owned()),
        ("slot.request.timeout", format!("{} ms", length.max(300_000))),
    ];
    Ok(Workload {
        jobs,
        defaults: defaults.map(|(key, value)| (key.to_owned(), value)).into(),
        recorded_workers: workers(&log, origin, last_finish),
        recorded_busy: Some(covered(attempts().map(|it| (it.launched, it.finished)).collect())),
        ..Workload::default()
    })
}

/// Checks all stages as one graph, since a cycle may pass through several jobs.
fn refuse_cycles(log: &Log) -> Result<()> {
    let mut graph = JobGraph::builder("", JobType::Batch);
    let add = |&id: &u64| (id, graph.vertex(Vertex::new(format!("stage {id}"))));
    let vertices: BTreeMap<_, _> = log.stages.keys().map(add).collect();
    for (id, stage) in &log.stages {
        for &parent in stage.parents.iter().filter_map(|parent| vertices.get(parent)) {
            graph.edge(parent, vertices[id], Partitioning::Hash, Exchange::Blocking);
        }
    }
    if !vertices.is_empty() {
        graph.build()?;
    }
    Ok(())
}

/// In order of arrival. Every stage is in at least one.
fn submissions(log: &Log) -> Vec<Submission> {
    let first_launch = |id: &u64| Some(log.stages.get(id)?.attempts[0].launched);
    let mut submissions = Vec::new();
    for (id, job) in &log.jobs {
        // A stage that first ran after the job had ended was run for another.
        let ran_for_it =
            |id: &u64| first_launch(id).is_some_and(|at| job.ended.is_none_or(|end| at <= end));
        let stages: Vec<_> = job.stages.iter().copied().filter(ran_for_it).collect();
        if let Some(first) = stages.iter().filter_map(first_launch).min() {
            // A stage that it shares with an earlier job may have begun before it came.
            let last = stages.iter().filter_map(first_launch).fold(first, Instant::max);
            let at = job.submitted.unwrap_or(first).min(last);
            submissions.push(Submission { name: format!("job {id}"), at, stages });
        }
    }
    let listed: BTreeSet<_> = submissions.iter().flat_map(|it| &it.stages).copied().collect();
    for (&id, stage) in log.stages.iter().filter(|(id, _)| !listed.contains(id)) {
        let at = stage.submitted.unwrap_or(Instant::MAX).min(stage.attempts[0].launched);
        submissions.push(Submission { name: format!("job of stage {id}"), at, stages: vec![id] });
    }
    submissions.sort_by_key(|submission| submission.at);
    submissions
}

/// The job that runs those stages of `submission` that have no home yet, if there are any.
///
/// It takes in their homeless ancestors too, so a job only ever waits for earlier ones.
fn job(
    submission: &Submission,
    position: usize,
    log: &Log,
    homes: &mut BTreeMap<u64, (usize, VertexId)>,
) -> Result<Option<JobSpec>> {
    let (mut own, mut unvisited) = (BTreeSet::new(), submission.stages.clone());
    while let Some(id) = unvisited.pop() {
        if !homes.contains_key(&id) && own.insert(id) {
            unvisited.extend(earlier_parents(log, id));
        }
    }
    if own.is_empty() {
        return Ok(None);
    }
    let mut graph = JobGraph::builder(&submission.name, JobType::Batch);
    for &id in &own {
        let Stage { name, attempts, .. } = &log.stages[&id];
        let name =
            name.as_ref().map_or(format!("stage {id}"), |name| format!("stage {id}: {name}"));
        let vertex = graph.vertex(Vertex::new(name).with_parallelism(attempts.len() as u32));
        homes.insert(id, (position, vertex));
    }
    let mut after = Vec::new();
    for &id in &own {
        for &(job, producer) in log.stages[&id].parents.iter().filter_map(|id| homes.get(id)) {
            if job == position {
                graph.edge(producer, homes[&id].1, Partitioning::Hash, Exchange::Blocking);
            } else {
                after.push((job, producer));
            }
        }
    }
    let costs = own.iter().map(|id| cost(&log.stages[id])).collect();
    Ok(Some(JobSpec { after, ..JobSpec::new(graph.build()?, costs) }))
}

/// The parents of `stage` that ran, but for those that ran only after it, to replace lost output.
fn earlier_parents(log: &Log, stage: u64) -> impl Iterator<Item = u64> {
    let Stage { parents, attempts, .. } = &log.stages[&stage];
    let ran_before =
        |parent: &Stage| parent.attempts[0].launched <= attempts[attempts.len() - 1].launched;
    parents.iter().copied().filter(move |id| log.stages.get(id).is_some_and(ran_before))
}

fn cost(stage: &Stage) -> Cost {
    let attempts = stage.attempts.iter();
    Cost {
        time: Some(Time::Listed(attempts.clone().map(|it| it.finished - it.launched).collect())),
        output: Some(Output::ByTask(attempts.map(|it| it.bytes).collect())),
    }
}

fn workers(log: &Log, origin: Instant, last_finish: Instant) -> Vec<WorkerSpec> {
    let useful = log.executors.iter().filter(|executor| executor.added <= last_finish);
    let workers = useful.map(|executor| WorkerSpec {
        kind: 0,
        slots: executor.cores / log.task_cpus.unwrap_or(1),
        joins: executor.added - origin,
        // Those that went because the work was done stay for a replay that takes longer.
        retires: (executor.removed.filter(|&at| at < last_finish))
            .map(|at| at.max(executor.added) - origin),
    });
    let mut workers: Vec<_> = workers.filter(|worker| worker.slots > 0).collect();
    workers.sort_by_key(|worker| worker.joins);
    workers
}

/// The time that lies within any of `spans`.
fn covered(mut spans: Vec<(Instant, Instant)>) -> Millis {
    spans.sort_unstable();
    let (mut total, mut reached) = (0, 0);
    for (start, end) in spans {
        total += end.saturating_sub(start.max(reached));
        reached = reached.max(end);
    }
    total
}
