//! What is kept of a log as its events go by: 32 bytes an attempt.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use slotwheel::graph::{MAX_TASKS, MAX_VERTICES};

use super::super::workload::MAX_WORKERS;
use super::event::{Event, Instant, StageInfo};

#[derive(Default)]
pub(super) struct Log {
    pub(super) start: Option<Instant>,
    pub(super) task_cpus: Option<u32>,
    pub(super) executors: Vec<Executor>,
    pub(super) jobs: BTreeMap<u64, Job>,
    pub(super) stages: BTreeMap<u64, Stage>,
    /// The position of each executor that has not been removed, by id.
    live: BTreeMap<String, usize>,
    attempts: u32,
}

pub(super) struct Executor {
    pub(super) cores: u32,
    pub(super) added: Instant,
    pub(super) removed: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Job {
    pub(super) submitted: Option<Instant>,
    pub(super) ended: Option<Instant>,
    pub(super) stages: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Stage {
    pub(super) name: Option<String>,
    pub(super) parents: BTreeSet<u64>,
    pub(super) submitted: Option<Instant>,
    pub(super) attempts: Vec<Attempt>,
}

/// These sort in launch order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attempt {
    pub(super) launched: Instant,
    id: i64,
    pub(super) finished: Instant,
    pub(super) bytes: u64,
}

impl Log {
    pub(super) fn note(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Environment(environment) => {
                if let Some(cpus) = environment.properties.task_cpus {
                    let count = cpus.trim().parse().ok().filter(|&count| count > 0);
                    let problem = || format!("spark.task.cpus cannot be {cpus:?}");
                    self.task_cpus = Some(count.with_context(problem)?);
                }
            }
            Event::ApplicationStart(start) => {
                ensure!(self.start.is_none_or(|at| at == start.at), "a second application starts");
                self.start = Some(start.at);
            }
            Event::ExecutorAdded(change) if !self.live.contains_key(&change.id) => {
                let cores = change.info.context("the executor has no Executor Info")?.cores;
                self.live.insert(change.id, self.executors.len());
                self.executors.push(Executor { cores, added: change.at, removed: None });
            }
            Event::ExecutorRemoved(change) => {
                if let Some(position) = self.live.remove(&change.id) {
                    self.executors[position].removed = Some(change.at);
                }
            }
            Event::JobStart(start) => {
                let job = self.jobs.entry(start.id).or_default();
                job.submitted = start.at;
                job.stages = start.stage_ids;
                job.stages.extend(start.stages.iter().map(|stage| stage.id));
                start.stages.into_iter().for_each(|stage| self.describe(stage));
            }
            Event::JobEnd(end) => self.jobs.entry(end.id).or_default().ended = end.at,
            Event::Stage(change) => self.describe(change.stage),
            Event::TaskEnd(end) if !end.is_repeat() => {
                let (id, launched) = (end.info.id, end.info.launched);
                let (finished, bytes) = (end.info.finished.max(launched), end.shuffle_bytes());
                let attempt = Attempt { launched, id, finished, bytes };
                self.stages.entry(end.stage).or_default().attempts.push(attempt);
                self.attempts += 1;
            }
            Event::ExecutorAdded(_) | Event::TaskEnd(_) | Event::Other => {}
        }
        let counts = [
            (self.attempts as usize, MAX_TASKS, "task attempts"),
            (self.stages.len(), MAX_VERTICES, "stages"),
            (self.jobs.len(), MAX_VERTICES, "jobs"),
            (self.executors.len(), MAX_WORKERS, "executors"),
        ];
        for (count, limit, what) in counts {
            ensure!(count <= limit as usize, "a log may have at most {limit} {what}");
        }
        Ok(())
    }

    fn describe(&mut self, info: StageInfo) {
        let stage = self.stages.entry(info.id).or_default();
        stage.name = stage.name.take().or(info.name);
        stage.parents.extend(info.parents);
        stage.submitted = stage.submitted.or(info.submitted);
    }
}
