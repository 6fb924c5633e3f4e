//! What is kept of a log as its events go by: 48 bytes an attempt.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use slotwheel::graph::{MAX_TASKS, MAX_VERTICES};

use super::super::workload::MAX_WORKERS;
use super::event::{Ending, Event, Instant, ProfileAdded, StageInfo};
use super::settings::{self, Cpus, Settings};

#[derive(Default)]
pub(super) struct Log {
    pub(super) start: Option<Instant>,
    pub(super) settings: Settings,
    pub(super) executors: Vec<Executor>,
    pub(super) jobs: BTreeMap<u64, Job>,
    pub(super) stages: BTreeMap<u64, Stage>,
    /// The position of each executor that has not been removed, by id.
    live: BTreeMap<String, usize>,
    attempts: u32,
    /// What a task needs, by resource profile.
    cpus: BTreeMap<u64, Cpus>,
    pools: IndexSet<String>,
    failed_jobs: BTreeSet<u64>,
    needs_devices: bool,
    has_barrier: bool,
}

pub(super) struct Executor {
    pub(super) cores: u32,
    pub(super) added: Instant,
    pub(super) removed: Option<Instant>,
    profile: u64,
}

#[derive(Default)]
pub(super) struct Job {
    pub(super) submitted: Option<Instant>,
    pub(super) ended: Option<Instant>,
    pub(super) stages: Vec<u64>,
    /// Its pool of the fair scheduler, which is 0 for the default one.
    pub(super) pool: usize,
}

#[derive(Default)]
pub(super) struct Stage {
    pub(super) name: Option<String>,
    pub(super) parents: BTreeSet<u64>,
    pub(super) submitted: Option<Instant>,
    pub(super) attempts: Vec<Attempt>,
    tasks: Option<u64>,
    profile: Option<u64>,
    /// The last of its RDDs.
    dataset: Option<u64>,
}

/// What tells the output of a stage from that of others.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shuffle<'a> {
    Of(u64),
    Named(&'a str, u64),
}

impl Stage {
    pub(super) fn output(&self) -> Option<Shuffle<'_>> {
        let named = || Some(Shuffle::Named(self.name.as_ref()?, self.tasks?));
        self.dataset.map(Shuffle::Of).or_else(named)
    }
}

/// These sort by the run of their stage, and then in launch order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attempt {
    pub(super) run: i32,
    pub(super) launched: Instant,
    id: i64,
    pub(super) finished: Instant,
    pub(super) bytes: u64,
    pub(super) index: Option<u32>,
    pub(super) ending: Ending,
}

impl Log {
    pub(super) fn note(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Environment(environment) => {
                self.settings = Settings::new(&environment.properties)?
            }
            Event::ProfileAdded(profile) => self.add_profile(profile)?,
            Event::ApplicationStart(start) => {
                ensure!(self.start.is_none_or(|at| at == start.at), "a second application starts");
                self.start = Some(start.at);
            }
            Event::ExecutorAdded(change) if !self.live.contains_key(&change.id) => {
                let info = change.info.context("the executor has no Executor Info")?;
                let (cores, profile) = (info.cores, info.profile);
                self.live.insert(change.id, self.executors.len());
                self.executors.push(Executor { cores, added: change.at, removed: None, profile });
            }
            Event::ExecutorRemoved(change) => {
                if let Some(position) = self.live.remove(&change.id) {
                    self.executors[position].removed = Some(change.at);
                }
            }
            Event::JobStart(start) => {
                let job = self.jobs.entry(start.id).or_default();
                job.submitted = start.at;
                let pool = start.properties.and_then(|it| it.pool).filter(|it| it != "default");
                job.pool = pool.map_or(0, |pool| 1 + self.pools.insert_full(pool).0);
                job.stages = start.stage_ids;
                job.stages.extend(start.stages.iter().map(|stage| stage.id));
                start.stages.into_iter().for_each(|stage| self.describe(stage));
            }
            Event::JobEnd(end) => {
                self.jobs.entry(end.id).or_default().ended = end.at;
                self.failed_jobs.extend(end.has_failed().then_some(end.id));
            }
            Event::Stage(change) => self.describe(change.stage),
            Event::TaskEnd(end) => {
                let Some(ending) = end.ending() else { return Ok(()) };
                let (run, id, launched) = (end.run, end.info.id, end.info.launched);
                let index = end.info.index.and_then(|index| index.try_into().ok());
                let (finished, bytes) = (end.info.finished.max(launched), end.shuffle_bytes());
                let attempt = Attempt { run, launched, id, finished, bytes, index, ending };
                self.stages.entry(end.stage).or_default().attempts.push(attempt);
                self.attempts += 1;
            }
            Event::ExecutorAdded(_) | Event::Other => {}
        }
        let counts = [
            (self.attempts as usize, MAX_TASKS, "task attempts"),
            (self.stages.len(), MAX_VERTICES, "stages"),
            (self.jobs.len(), MAX_VERTICES, "jobs"),
            (self.cpus.len(), MAX_VERTICES, "resource profiles"),
            (self.executors.len(), MAX_WORKERS, "executors"),
        ];
        for (count, limit, what) in counts {
            ensure!(count <= limit as usize, "a log may have at most {limit} {what}");
        }
        Ok(())
    }

    /// What each task of `stage` needs.
    pub(super) fn cpus_of(&self, stage: u64) -> Cpus {
        let profile = self.stages[&stage].profile.unwrap_or(0);
        self.cpus.get(&profile).copied().unwrap_or(self.settings.task_cpus)
    }

    /// Where a replay may differ from what Spark would do.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut profiles = self.executors.iter().map(|executor| executor.profile);
        let has_kinds = profiles.next().is_some_and(|first| profiles.any(|it| it != first));
        let doubts = [
            (
                self.start.is_none(),
                "the log lacks its start, so executors and jobs may be missing: give all its parts",
            ),
            (has_kinds, "executors have several resource profiles, but each takes any task here"),
            (self.needs_devices, "tasks need resources other than cpus, which are not modelled"),
            (self.has_barrier, "the tasks of a barrier stage do not wait for each other here"),
        ];
        let doubts = doubts.into_iter().filter(|doubt| doubt.0).map(|doubt| doubt.1.to_owned());
        let failed = self.failed_jobs.first().map(|first| match self.failed_jobs.len() - 1 {
            0 => format!("job {first} failed in the log, and counts as finished where it stopped"),
            more => format!(
                "job {first} and {more} more failed in the log, and count as finished where they stopped"
            ),
        });
        doubts.chain(failed).chain(self.settings.warnings.iter().cloned()).collect()
    }

    fn add_profile(&mut self, ProfileAdded { id, mut task_needs }: ProfileAdded) -> Result<()> {
        if let Some(amount) = task_needs.remove("cpus").map(|need| need.amount) {
            let cpus = settings::cpus(amount);
            self.cpus
                .insert(id, cpus.with_context(|| format!("a task cannot need {amount} cpus"))?);
        }
        self.needs_devices |= task_needs.values().any(|need| need.amount > 0.0);
        Ok(())
    }

    fn describe(&mut self, info: StageInfo) {
        let stage = self.stages.entry(info.id).or_default();
        stage.name = stage.name.take().or(info.name);
        stage.parents.extend(info.parents);
        stage.submitted = stage.submitted.or(info.submitted);
        stage.tasks = stage.tasks.or(info.tasks);
        stage.profile = stage.profile.or(info.profile);
        stage.dataset = stage.dataset.or(info.datasets.iter().filter_map(|it| it.id).max());
        self.has_barrier |= info.datasets.iter().any(|dataset| dataset.is_barrier);
    }
}
