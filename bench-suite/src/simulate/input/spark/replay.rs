//! From a log to jobs. Each run of a stage becomes a vertex.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex, VertexId};

use super::super::workload::{
    Cost, JobSpec, MAX_TIME, Millis, Output, Recorded, SparkJob, Time, Workload,
};
use super::cluster::Slots;
use super::event::Instant;
use super::log::Log;
use super::runs::{self, Run};

/// A job as it was submitted, or a run whose job the log has lost.
struct Submission {
    name: String,
    at: Instant,
    ended: Option<Instant>,
    pool: usize,
    stages: Vec<u64>,
}

/// When a job came, when its last task finished, and when it ended.
struct Course {
    submitted: Instant,
    finished: Instant,
    ended: Instant,
}

pub(super) fn workload(mut log: Log) -> Result<Workload> {
    refuse_cycles(&log)?;
    let runs = runs::of(&mut log)?;
    let last_finish = runs.iter().map(|run| run.finished).max();
    let last_finish = last_finish.context("the Spark log has no finished task")?;
    let submissions = submissions(&log, &runs);
    let added = log.executors.iter().map(|executor| executor.added);
    let origin =
        added.chain(log.start).chain([runs[0].launched]).fold(submissions[0].at, Instant::min);
    ensure!(last_finish - origin <= MAX_TIME, "the Spark log spans more than 365 days");

    let slots = Slots::new(&log, &runs);
    let mut homes = Homes::new(&log, &runs, slots);
    let (mut jobs, mut courses) = (Vec::new(), Vec::new());
    for submission in &submissions {
        let own = homes.claim(submission);
        let Some(finished) = own.iter().map(|&run| runs[run].finished).max() else { continue };
        let job = homes.job(submission, &own, jobs.len()).context(submission.name.clone())?;
        jobs.push(JobSpec { arrivals: vec![submission.at - origin], ..job });
        let ended = submission.ended.unwrap_or(finished).max(submission.at);
        courses.push(Course { submitted: submission.at, finished, ended });
    }
    let endings = put_in_succession(&mut jobs, &courses);

    let defaults = [
        // Spark counts the failures of each task, and waits for executors however long they take.
        ("restart-strategy.type", "fixed-delay"),
        ("restart-strategy.fixed-delay.attempts", "2147483647"),
        ("restart-strategy.fixed-delay.delay", "0 ms"),
        ("slot.request.timeout", "365 d"),
    ];
    let attempts = log.stages.values().flat_map(|stage| &stage.attempts);
    let dynamic = "executors come and go when they did, whatever is asked of them (--elastic)";
    Ok(Workload {
        jobs,
        endings,
        defaults: defaults.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        slot_cpus: slots.cut_from(),
        recorded: Recorded {
            workers: slots.workers(&log, origin, last_finish),
            time: Some(last_finish - origin),
            busy: Some(covered(attempts.map(|it| (it.launched, it.finished)).collect())),
            ..Recorded::default()
        },
        cluster_assumption: log.settings.is_dynamic.then_some(dynamic),
        warnings: log.warnings(),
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

/// In order of arrival. Every run belongs to at least one.
fn submissions(log: &Log, runs: &[Run]) -> Vec<Submission> {
    let first_launches =
        BTreeMap::from_iter(runs.iter().rev().map(|run| (run.stage, run.launched)));
    // By stage, until when some job wanted it. What ran later was run for a job that is lost.
    let mut wanted_until = BTreeMap::new();
    let mut submissions = Vec::new();
    for (id, job) in &log.jobs {
        let end = job.ended.unwrap_or(Instant::MAX);
        let launches = job.stages.iter().filter_map(|stage| first_launches.get(stage).copied());
        let launches = launches.filter(|&at| at <= end);
        if let Some((first, last)) = launches.clone().min().zip(launches.max()) {
            for &stage in &job.stages {
                wanted_until
                    .entry(stage)
                    .and_modify(|until| *until = end.max(*until))
                    .or_insert(end);
            }
            // A stage that it shares with an earlier job may have begun before it came.
            let at = job.submitted.unwrap_or(first).min(last);
            let (name, stages) = (format!("job {id}"), job.stages.clone());
            submissions.push(Submission { name, at, ended: job.ended, pool: job.pool, stages });
        }
    }
    let is_lost = |run: &&Run| wanted_until.get(&run.stage).is_none_or(|&end| end < run.launched);
    for &Run { stage, number, launched, finished, .. } in runs.iter().filter(is_lost) {
        let submitted = log.stages[&stage].submitted.filter(|_| number == 0);
        let (name, at) =
            (format!("job of stage {stage}"), submitted.unwrap_or(launched).min(launched));
        submissions.push(Submission {
            name,
            at,
            ended: Some(finished),
            pool: 0,
            stages: vec![stage],
        });
    }
    submissions.sort_by_key(|submission| submission.at);
    submissions
}

/// Which job each run is in.
struct Homes<'a> {
    log: &'a Log,
    runs: &'a [Run],
    slots: Slots,
    /// By stage, its runs that no job has asked for yet.
    unclaimed: BTreeMap<u64, VecDeque<usize>>,
    /// By run.
    homes: Vec<Option<(usize, VertexId)>>,
}

impl<'a> Homes<'a> {
    fn new(log: &'a Log, runs: &'a [Run], slots: Slots) -> Self {
        let mut unclaimed = BTreeMap::<_, VecDeque<_>>::new();
        for (position, run) in runs.iter().enumerate() {
            unclaimed.entry(run.stage).or_default().push_back(position);
        }
        Self { log, runs, slots, unclaimed, homes: vec![None; runs.len()] }
    }

    /// The runs of `submission` that have no home yet, by stage. Their homeless ancestors come
    /// with them, so a job only ever waits for earlier ones.
    fn claim(&mut self, submission: &Submission) -> Vec<usize> {
        let is_in_time =
            |run: &mut usize| submission.ended.is_none_or(|end| self.runs[*run].launched <= end);
        let (mut own, mut unvisited) = (BTreeSet::new(), Vec::new());
        for stage in &submission.stages {
            if let Some(runs) = self.unclaimed.get_mut(stage) {
                unvisited.extend(std::iter::from_fn(|| runs.pop_front_if(is_in_time)));
            }
        }
        while let Some(run) = unvisited.pop() {
            if self.homes[run].is_none() && own.insert((self.runs[run].stage, run)) {
                unvisited.extend(&self.runs[run].parents);
            }
        }
        own.into_iter().map(|(_, run)| run).collect()
    }

    fn job(&mut self, submission: &Submission, own: &[usize], position: usize) -> Result<JobSpec> {
        let mut graph = JobGraph::builder(&submission.name, JobType::Batch);
        let mut vertices = Vec::new();
        for &run in own {
            let Run { stage, number, ref times, .. } = self.runs[run];
            let again =
                if number > 0 { format!(", attempt {}", number + 1) } else { String::new() };
            let title = self.log.stages[&stage].name.as_ref().map(|name| format!(": {name}"));
            let name = format!("stage {stage}{again}{}", title.unwrap_or_default());
            let mut vertex = Vertex::new(&name).with_parallelism(times.len() as u32);
            if let Some(profile) = self.slots.profile(self.log.cpus_of(stage)) {
                vertex = vertex.with_sharing_group(graph.sharing_group(name, profile));
            }
            vertices.push(graph.vertex(vertex));
            self.homes[run] = vertices.last().map(|&vertex| (position, vertex));
        }
        let mut after = Vec::new();
        for (&run, consumer) in own.iter().zip(vertices.iter().copied()) {
            for (job, producer) in self.runs[run].parents.iter().filter_map(|&run| self.homes[run])
            {
                if job == position {
                    graph.edge(producer, consumer, Partitioning::Hash, Exchange::Blocking);
                } else {
                    after.push((job, producer));
                }
            }
        }
        let runs = || own.iter().map(|&run| &self.runs[run]);
        let costs = runs().map(|run| Cost {
            time: Some(Time::Listed(run.times.clone())),
            output: Some(Output::ByTask(run.bytes.clone())),
        });
        let retried = runs().zip(vertices).flat_map(|(run, vertex)| {
            run.retried
                .iter()
                .map(move |(&task, times)| (TaskId::new(vertex, task as u32), times.clone()))
        });
        let spark = Some(SparkJob {
            pool: self.log.settings.is_fair.then_some(submission.pool),
            retried: Arc::new(retried.collect()),
            max_failures: self.log.settings.max_failures,
        });
        Ok(JobSpec { after, spark, ..JobSpec::new(graph.build()?, costs.collect()) })
    }
}

/// Has each job follow all that had ended when it came, and gives the order in which they ended.
fn put_in_succession(jobs: &mut [JobSpec], courses: &[Course]) -> Vec<usize> {
    let mut endings = Vec::from_iter(0..jobs.len());
    endings.sort_by_key(|&job| courses[job].ended);
    let (mut count, mut last_finish) = (0, 0);
    for (position, (job, course)) in jobs.iter_mut().zip(courses).enumerate() {
        let has_ended =
            |&&other: &&usize| (courses[other].ended, other) < (course.submitted, position);
        while let Some(&earlier) = endings.get(count).filter(has_ended) {
            (count, last_finish) = (count + 1, courses[earlier].finished.max(last_finish));
        }
        // A replayed job ends with its last task, so the gap has the driver's work on its result.
        job.follows = (count > 0).then(|| (count, course.submitted.saturating_sub(last_finish)));
    }
    endings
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
