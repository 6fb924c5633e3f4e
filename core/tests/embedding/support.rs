//! A pool whose workers go by name.

use std::time::Duration;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::{Action, Deployment, Job, Scheduler};
use slotwheel::placement::{DefaultPlacement, Placement};
use slotwheel::time::ManualClock;
use slotwheel::{Driver, Pool, PoolBuilder, Profile, ProfileRef, Registration, WorkerRef};

pub(crate) type Ids = (String, u64, ());
pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Nothing times out in it, unless a test says so.
pub(crate) fn settings() -> PoolBuilder<Ids> {
    Pool::builder().host::<Ids>().heartbeat_timeout(Duration::MAX).idle_timeout(Duration::MAX)
}

pub(crate) struct Site<P: Placement = DefaultPlacement> {
    pub(crate) pool: Pool<Ids, P>,
    pub(crate) driver: Driver<Ids, P>,
    pub(crate) clock: ManualClock,
    pub(crate) any: ProfileRef,
    offered: u64,
}

impl<P: Placement> Site<P> {
    pub(crate) fn new(settings: PoolBuilder<Ids, P>) -> Self {
        let clock = ManualClock::new();
        let (pool, driver) = settings.clock(clock.clone()).build().unwrap();
        Self { any: pool.profile(Profile::Any).unwrap(), pool, driver, clock, offered: 0 }
    }

    pub(crate) fn add_worker(&mut self, name: &str, slots: u64) -> WorkerRef {
        self.add_worker_as(name, slots, &self.any.clone())
    }

    pub(crate) fn add_worker_as(
        &mut self,
        name: &str,
        slots: u64,
        profile: &ProfileRef,
    ) -> WorkerRef {
        let worker = self.driver.register(name.into(), Registration::new().label("name", name));
        let ids = self.offered..self.offered + slots;
        self.offered = ids.end;
        self.driver.offer(worker.unwrap(), profile, ids.map(|id| (id, ()))).unwrap();
        worker.unwrap()
    }

    pub(crate) fn settle(&mut self) {
        self.driver.poll(1024).for_each(drop);
        while self.driver.has_work() {
            self.driver.poll(1024).for_each(drop);
        }
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.settle();
        self.clock.advance(time);
        self.settle();
    }

    /// All that the job has to do before a worker reports.
    pub(crate) fn actions<S: Scheduler>(&mut self, job: &mut Job<S, (), Ids, P>) -> Vec<Action> {
        let mut actions = Vec::new();
        loop {
            self.settle();
            actions.extend(std::iter::from_fn(|| job.poll()));
            if !self.driver.has_work() {
                return actions;
            }
        }
    }

    pub(crate) fn deployments<S: Scheduler>(
        &mut self,
        job: &mut Job<S, (), Ids, P>,
    ) -> Vec<Deployment> {
        let deployment = |action| if let Action::Deploy(it) = action { Some(it) } else { None };
        self.actions(job).into_iter().filter_map(deployment).collect()
    }
}

/// The vertices "read" and "sum", joined as is usual for the type of job.
pub(crate) fn chain(name: &str, job_type: JobType, width: u32) -> JobGraph {
    let mut graph = JobGraph::builder(name, job_type);
    let [read, sum] =
        ["read", "sum"].map(|it| graph.vertex(Vertex::new(it).with_parallelism(width)));
    let exchange =
        if job_type == JobType::Batch { Exchange::Blocking } else { Exchange::Pipelined };
    graph.edge(read, sum, Partitioning::Hash, exchange);
    graph.build().unwrap()
}
