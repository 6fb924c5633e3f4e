//! A pool and its jobs in virtual time, with workers that do only what a test says.
#![allow(dead_code, reason = "several test binaries share this file, and each uses a part")]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use slotwheel::graph::{JobGraph, TaskId, VertexId};
use slotwheel::job::{
    Action, AttemptId, Deployment, Job, JobOptions, Outcome, Produced, Report, RestartStrategy,
    SchedulerError,
};
use slotwheel::scheduler::{Adaptive, AnyScheduler};
use slotwheel::time::{Clock, ManualClock, Timestamp};
use slotwheel::{Driver, Event, Mode, Pool, Profile, Registration, WorkerRef};

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) struct Cluster {
    pub(crate) pool: Pool,
    pub(crate) driver: Driver,
    pub(crate) jobs: Vec<Run>,
    /// How many more slots the pool last said that it wants.
    pub(crate) missing_slots: usize,
    clock: ManualClock,
    next_id: u64,
}

/// A job, and what its workers have been told.
pub(crate) struct Run {
    pub(crate) job: Job<AnyScheduler>,
    pub(crate) live: BTreeMap<AttemptId, Deployment>,
    pub(crate) deployed: Vec<Deployment>,
    pub(crate) canceled: Vec<(Timestamp, AttemptId)>,
    pub(crate) outcome: Option<Outcome>,
    /// Whether workers confirm a cancellation by themselves.
    pub(crate) confirms: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct JobRef(usize);

impl Cluster {
    pub(crate) fn new() -> Self {
        Self::in_mode(Mode::OnRequest)
    }

    pub(crate) fn in_mode(mode: Mode) -> Self {
        let clock = ManualClock::new();
        let builder = Pool::builder().mode(mode).clock(clock.clone()).shards(1);
        let builder = builder.idle_timeout(Duration::MAX).heartbeat_timeout(Duration::MAX);
        let (pool, mut driver) = builder.build().unwrap();
        driver.connect_resource_manager(driver.epoch()).unwrap();
        Self { pool, driver, jobs: Vec::new(), missing_slots: 0, clock, next_id: 0 }
    }

    pub(crate) fn with_workers<const N: usize>(slots: [u64; N]) -> (Self, [WorkerRef; N]) {
        let mut cluster = Self::new();
        let workers = slots.map(|slots| cluster.add_worker(slots));
        (cluster, workers)
    }

    pub(crate) fn add_worker(&mut self, slots: u64) -> WorkerRef {
        self.add_worker_of(Profile::Any, slots)
    }

    pub(crate) fn add_worker_of(&mut self, profile: Profile, slots: u64) -> WorkerRef {
        let first = self.next_id;
        self.next_id += slots + 1;
        let worker = self.driver.register(first, Registration::new()).unwrap();
        let profile = self.pool.profile(profile).unwrap();
        self.driver.offer(worker, &profile, (first..first + slots).map(|id| (id, ()))).unwrap();
        self.settle();
        worker
    }

    pub(crate) fn lose_worker(&mut self, worker: WorkerRef) {
        self.driver.remove_worker(worker);
        for run in &mut self.jobs {
            run.live.retain(|_, task| task.worker() != worker);
        }
        self.settle();
    }

    /// Submits a job of weight 1 that restarts a second after each failure.
    pub(crate) fn submit(
        &mut self,
        graph: &JobGraph,
        scheduler: impl Into<AnyScheduler>,
    ) -> JobRef {
        let restarts = RestartStrategy::fixed_delay(u32::MAX, secs(1));
        self.try_submit(graph, scheduler, 1, JobOptions::new().restart_strategy(restarts)).unwrap()
    }

    pub(crate) fn try_submit(
        &mut self,
        graph: &JobGraph,
        scheduler: impl Into<AnyScheduler>,
        weight: u32,
        options: JobOptions,
    ) -> Result<JobRef, SchedulerError> {
        let client = self.pool.client(weight);
        let job = Job::with_options(graph.clone(), scheduler.into(), client, options, ())?;
        let (live, deployed, canceled) = Default::default();
        self.jobs.push(Run { job, live, deployed, canceled, outcome: None, confirms: true });
        self.settle();
        Ok(JobRef(self.jobs.len() - 1))
    }

    /// Why a job is refused.
    pub(crate) fn refusal(graph: &JobGraph, scheduler: impl Into<AnyScheduler>) -> String {
        let submitted = Self::new().try_submit(graph, scheduler, 1, JobOptions::new());
        submitted.err().expect("a refusal").to_string()
    }

    pub(crate) fn report(&mut self, job: JobRef, report: Report) {
        self[job].handle(report);
        self.settle();
    }

    /// Finishes the attempts that are live now and pass `filter`, and returns their number.
    pub(crate) fn finish(&mut self, job: JobRef, filter: impl Fn(TaskId) -> bool) -> usize {
        let chosen: Vec<_> =
            self[job].live.keys().copied().filter(|id| filter(id.task())).collect();
        chosen.iter().for_each(|&id| self[job].handle(Report::Finished(id, Produced::new())));
        self.settle();
        chosen.len()
    }

    /// Finishes every attempt as it is deployed, until the job has finished.
    pub(crate) fn run_to_end(&mut self, job: JobRef, produced: impl Fn(&Run, TaskId) -> Produced) {
        while let Some(&attempt) = self[job].live.keys().next() {
            self.report(job, Report::Finished(attempt, produced(&self[job], attempt.task())));
        }
        assert_eq!(self[job].outcome, Some(Outcome::Finished));
    }

    pub(crate) fn with_adaptive<R>(
        &mut self,
        job: JobRef,
        call: impl FnOnce(&mut Adaptive, &mut slotwheel::job::Context) -> R,
    ) -> R {
        let result =
            self[job].job.with_scheduler(|any, cx| call(any.as_adaptive_mut().unwrap(), cx));
        self.settle();
        result
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Lets `time` pass, stopping at every deadline.
    pub(crate) fn advance(&mut self, time: Duration) {
        let end = self.now() + time;
        while self.now() < end {
            let next = self.driver.next_deadline().unwrap_or(end);
            self.clock.advance_to(next.clamp(self.now() + Duration::from_millis(1), end));
            self.settle();
        }
    }

    /// Polls until nobody has anything left to do.
    pub(crate) fn settle(&mut self) {
        for _ in 0..100_000 {
            for event in self.driver.poll(4096) {
                if let Event::Demand(demand) = event {
                    self.missing_slots = demand.profiles.iter().map(|wanted| wanted.missing).sum();
                }
            }
            let now = self.now();
            self.jobs.iter_mut().for_each(|run| run.drain(now));
            if !self.driver.has_work() {
                return;
            }
        }
        panic!("the cluster never comes to rest");
    }
}

impl Run {
    pub(crate) fn handle(&mut self, report: Report) {
        if let Report::Finished(id, _) | Report::Failed(id, _) | Report::Canceled(id) = &report {
            self.live.remove(id);
        }
        self.job.handle(report);
    }

    fn drain(&mut self, now: Timestamp) {
        while let Some(action) = self.job.poll() {
            match action {
                Action::Deploy(task) => {
                    self.live.insert(task.attempt(), task);
                    self.deployed.push(task);
                }
                Action::Cancel { attempt, .. } => {
                    self.canceled.push((now, attempt));
                    if self.confirms {
                        self.handle(Report::Canceled(attempt));
                    }
                }
                Action::Ended(outcome) => self.outcome = Some(outcome),
                _ => {}
            }
        }
    }

    /// The live attempts of each vertex.
    pub(crate) fn running(&self) -> Vec<usize> {
        let mut counts = vec![0; self.job.execution().graph().vertices().len()];
        self.live.keys().for_each(|id| counts[id.task().vertex().index()] += 1);
        counts
    }

    pub(crate) fn slots(&self) -> usize {
        self.live.values().map(Deployment::slot).collect::<BTreeSet<_>>().len()
    }

    pub(crate) fn parallelism(&self, vertex: VertexId) -> Option<u32> {
        self.job.execution().parallelism(vertex)
    }

    /// The live attempts of `task`, oldest first.
    pub(crate) fn attempts(&self, task: TaskId) -> Vec<Deployment> {
        self.live.values().copied().filter(|live| live.task() == task).collect()
    }

    /// How often `task` has been deployed.
    pub(crate) fn starts(&self, task: TaskId) -> usize {
        self.deployed.iter().filter(|deployed| deployed.task() == task).count()
    }
}

impl Index<JobRef> for Cluster {
    type Output = Run;

    fn index(&self, job: JobRef) -> &Run {
        &self.jobs[job.0]
    }
}

impl IndexMut<JobRef> for Cluster {
    fn index_mut(&mut self, job: JobRef) -> &mut Run {
        &mut self.jobs[job.0]
    }
}
