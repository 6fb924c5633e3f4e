//! A pool with the default timeouts, its jobs, and a host that offers slots whenever some are missing.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};
use std::time::Duration;

use slotwheel::graph::JobGraph;
use slotwheel::job::{Action, AttemptId, Deployment, Job, JobOptions, Outcome, Produced, Report};
use slotwheel::placement::{AnyPlacement, Locality, Previous};
use slotwheel::scheduler::AnyScheduler;
use slotwheel::time::ManualClock;
use slotwheel::{
    DefaultHost, Driver, Event, Mode, Pool, PoolBuilder, Profile, ProfileRef, Registration,
    WorkerRef,
};

use crate::graphs::secs;

type Placing = Previous<AnyPlacement>;
pub(crate) type AnyJob = Job<AnyScheduler, (), DefaultHost, Placing>;

pub(crate) const MODES: [Mode; 2] = [Mode::Declared, Mode::OnRequest];

pub(crate) struct Site {
    pub(crate) pool: Pool<DefaultHost, Placing>,
    pub(crate) driver: Driver<DefaultHost, Placing>,
    pub(crate) clock: ManualClock,
    /// From the last `Event::Demand`.
    pub(crate) missing: usize,
    runs: Vec<Run>,
    offers: Vec<(WorkerRef, ProfileRef, Range<u64>)>,
    next_id: u64,
}

/// A job, and what its workers have been told.
pub(crate) struct Run {
    pub(crate) job: AnyJob,
    pub(crate) history: Vec<Deployment>,
    live: BTreeMap<AttemptId, Deployment>,
}

#[derive(Clone, Copy)]
pub(crate) struct JobRef(usize);

impl Site {
    pub(crate) fn new(mode: Mode) -> Self {
        Self::with(Pool::builder().mode(mode), Locality::new().into())
    }

    pub(crate) fn with(builder: PoolBuilder, placement: AnyPlacement) -> Self {
        let clock = ManualClock::new();
        let builder = builder.placement(Previous::new(placement)).heartbeat_timeout(Duration::MAX);
        let (pool, mut driver) = builder.clock(clock.clone()).build().unwrap();
        driver.connect_resource_manager(0).unwrap();
        Self { pool, driver, clock, missing: 0, runs: Vec::new(), offers: Vec::new(), next_id: 0 }
    }

    pub(crate) fn worker(&mut self, slots: u64) -> WorkerRef {
        self.worker_of(Profile::Any, slots)
    }

    pub(crate) fn workers<const N: usize>(&mut self, slots: u64) -> [WorkerRef; N] {
        [(); N].map(|()| self.worker(slots))
    }

    /// The worker's id is that of its first slot.
    pub(crate) fn worker_of(&mut self, profile: Profile, slots: u64) -> WorkerRef {
        self.next_id += slots;
        self.register(profile, self.next_id - slots..self.next_id)
    }

    pub(crate) fn register(&mut self, profile: Profile, ids: Range<u64>) -> WorkerRef {
        let worker = self.driver.register(ids.start, Registration::new()).unwrap();
        let profile = self.pool.profile(profile).unwrap();
        let _ = self.driver.offer(worker, &profile, ids.clone().map(|id| (id, ())));
        self.offers.push((worker, profile, ids));
        self.settle();
        worker
    }

    /// As with an autoscaler: the workers so far are shut down once they are given back.
    pub(crate) fn offer_no_more(&mut self) {
        self.offers.clear();
    }

    pub(crate) fn is_blocked(&self, worker: WorkerRef) -> bool {
        self.driver.is_blocked(self.driver.worker_id(worker).unwrap())
    }

    pub(crate) fn submit(
        &mut self,
        graph: JobGraph,
        scheduler: impl Into<AnyScheduler>,
        options: JobOptions,
    ) -> JobRef {
        self.adopt(
            Job::with_options(graph, scheduler.into(), self.pool.client(1), options, ()).unwrap(),
        )
    }

    pub(crate) fn adopt(&mut self, job: AnyJob) -> JobRef {
        self.runs.push(Run { job, history: Vec::new(), live: BTreeMap::new() });
        self.settle();
        JobRef(self.runs.len() - 1)
    }

    pub(crate) fn report(&mut self, job: JobRef, report: Report) {
        self[job].hear(report);
        self.settle();
    }

    pub(crate) fn fail(&mut self, job: JobRef, deployment: Deployment) {
        self.report(job, Report::Failed(deployment.attempt(), "broken".into()));
    }

    /// Finishes, one by one, the `chosen` of the attempts that are live now.
    pub(crate) fn finish(&mut self, job: JobRef, chosen: impl Fn(&Deployment) -> bool) {
        for deployment in self[job].live().into_iter().filter(chosen) {
            self.report(job, Report::Finished(deployment.attempt(), Produced::new()));
        }
    }

    /// For `seconds`, lets every `chosen` attempt of every job finish after a second.
    pub(crate) fn play(&mut self, seconds: u64, chosen: impl Fn(&Deployment) -> bool) {
        for _ in 0..seconds {
            self.wait(1);
            (0..self.runs.len()).for_each(|job| self.finish(JobRef(job), &chosen));
        }
    }

    /// For `seconds`, has every attempt of `job` on `broken` fail, and the `chosen` others finish.
    pub(crate) fn play_beside(
        &mut self,
        broken: WorkerRef,
        job: JobRef,
        seconds: u64,
        chosen: impl Fn(&Deployment) -> bool,
    ) {
        for _ in 0..seconds {
            for deployment in self[job].live().into_iter().filter(|live| live.worker() == broken) {
                self[job].hear(Report::Failed(deployment.attempt(), "broken".into()));
            }
            self.settle();
            self.finish(job, |live| live.worker() != broken && chosen(live));
            self.wait(1);
        }
    }

    /// Lets time pass, stopping at each of the driver's deadlines.
    pub(crate) fn wait(&mut self, seconds: u64) {
        let end = self.pool.now() + secs(seconds);
        while self.pool.now() < end {
            let soonest = self.pool.now() + Duration::from_millis(1);
            self.clock.advance_to(self.driver.next_deadline().unwrap_or(end).clamp(soonest, end));
            self.settle();
        }
    }

    /// Polls the driver and the jobs until all are at rest.
    pub(crate) fn settle(&mut self) {
        for _ in 0..10_000 {
            Vec::from_iter(self.driver.poll(1024)).into_iter().for_each(|event| self.act(event));
            self.runs.iter_mut().for_each(Run::work);
            if !self.driver.has_work() {
                return self.driver.check();
            }
        }
        panic!("the site never comes to rest");
    }

    fn act(&mut self, event: Event) {
        match event {
            Event::Demand(demand) => {
                self.missing = demand.profiles.iter().map(|of| of.missing).sum()
            }
            Event::WorkerLost { .. } | Event::WorkerUnblocked { .. } => {}
            _ => return,
        }
        for (worker, profile, ids) in self.offers.iter().filter(|_| self.missing > 0) {
            let _ = self.driver.offer(*worker, profile, ids.clone().map(|id| (id, ())));
        }
    }
}

impl Run {
    pub(crate) fn live(&self) -> Vec<Deployment> {
        self.live.values().copied().collect()
    }

    /// How many attempts are live on each of `workers`.
    pub(crate) fn live_on<const N: usize>(&self, workers: [WorkerRef; N]) -> [usize; N] {
        workers.map(|worker| self.live.values().filter(|live| live.worker() == worker).count())
    }

    /// The job's state, or the text of its failure.
    pub(crate) fn state(&self) -> String {
        match self.job.outcome() {
            Some(Outcome::Failed(failure)) => failure.to_string(),
            _ => self.job.state().to_string(),
        }
    }

    pub(crate) fn hear(&mut self, report: Report) {
        if let Report::Finished(id, _) | Report::Failed(id, _) | Report::Canceled(id) = &report {
            self.live.remove(id);
        }
        self.job.handle(report);
    }

    fn work(&mut self) {
        while let Some(action) = self.job.poll() {
            match action {
                Action::Deploy(deployment) => {
                    self.live.insert(deployment.attempt(), deployment);
                    self.history.push(deployment);
                }
                Action::Cancel { attempt, .. } => self.hear(Report::Canceled(attempt)),
                _ => {}
            }
        }
        let cx = self.job.context();
        self.live.retain(|&id, _| cx.attempts(id.task()).any(|attempt| attempt.id() == id));
    }
}

impl Index<JobRef> for Site {
    type Output = Run;

    fn index(&self, job: JobRef) -> &Run {
        &self.runs[job.0]
    }
}

impl IndexMut<JobRef> for Site {
    fn index_mut(&mut self, job: JobRef) -> &mut Run {
        &mut self.runs[job.0]
    }
}
