//! A pool in virtual time, with workers that do as they are told.

use std::time::Duration;

use slotwheel::graph::TaskId;
use slotwheel::job::{Action, AttemptId, Deployment, Job, Observer, Produced, Report, Scheduler};
use slotwheel::time::ManualClock;
use slotwheel::{Driver, Pool, Profile, Registration, WorkerRef};

pub(crate) struct Cluster {
    pub(crate) pool: Pool,
    pub(crate) driver: Driver,
    pub(crate) clock: ManualClock,
    next_id: u64,
}

/// What a job asked for until it had nothing more to say.
#[derive(Debug, Default)]
pub(crate) struct Step {
    pub(crate) deployed: Vec<Deployment>,
    pub(crate) canceled: Vec<AttemptId>,
    pub(crate) other: Vec<Action>,
}

impl Step {
    /// The tasks that were deployed, as sorted pairs of vertex and index.
    pub(crate) fn tasks(&self) -> Vec<(u32, u32)> {
        sorted(self.deployed.iter().map(Deployment::task))
    }
}

pub(crate) fn sorted(tasks: impl IntoIterator<Item = TaskId>) -> Vec<(u32, u32)> {
    let pair = |task: TaskId| (task.vertex().index() as u32, task.index());
    let mut pairs: Vec<_> = tasks.into_iter().map(pair).collect();
    pairs.sort_unstable();
    pairs
}

pub(crate) fn finish<S: Scheduler, O: Observer>(job: &mut Job<S, O>, deployed: &[Deployment]) {
    for deployment in deployed {
        job.handle(Report::Finished(deployment.attempt(), Produced::new()));
    }
}

impl Cluster {
    pub(crate) fn new(workers: u32, slots_each: u32) -> Self {
        Self::with_queue_limit(workers, slots_each, 1 << 20)
    }

    pub(crate) fn with_queue_limit(workers: u32, slots_each: u32, limit: usize) -> Self {
        let clock = ManualClock::new();
        let builder = Pool::builder().clock(clock.clone()).queue_limit(limit);
        let builder = builder.idle_timeout(Duration::MAX).heartbeat_timeout(Duration::MAX);
        let (pool, driver) = builder.build().unwrap();
        let mut cluster = Self { pool, driver, clock, next_id: 0 };
        for _ in 0..workers {
            cluster.add_worker(slots_each, Profile::Any);
        }
        cluster
    }

    pub(crate) fn add_worker(&mut self, slots: u32, profile: Profile) -> WorkerRef {
        let first = self.next_id;
        self.next_id += u64::from(slots);
        let worker = self.driver.register(first, Registration::new()).unwrap();
        let profile = self.pool.profile(profile).unwrap();
        self.driver.offer(worker, &profile, (first..self.next_id).map(|id| (id, ()))).unwrap();
        worker
    }

    pub(crate) fn run_driver(&mut self) {
        loop {
            self.driver.poll(4096).for_each(drop);
            if !self.driver.has_work() {
                break;
            }
        }
    }

    /// Runs the driver and the job until both are idle. Nothing is reported to the job.
    pub(crate) fn step<S: Scheduler, O: Observer>(&mut self, job: &mut Job<S, O>) -> Step {
        let mut step = Step::default();
        loop {
            self.run_driver();
            while let Some(action) = job.poll() {
                match action {
                    Action::Deploy(deployment) => step.deployed.push(deployment),
                    Action::Cancel { attempt, .. } => step.canceled.push(attempt),
                    other => step.other.push(other),
                }
            }
            if !self.driver.has_work() {
                return step;
            }
        }
    }

    /// As [`step`](Self::step), but the workers confirm each cancellation.
    pub(crate) fn settle<S: Scheduler, O: Observer>(&mut self, job: &mut Job<S, O>) -> Step {
        let mut all = Step::default();
        loop {
            let step = self.step(job);
            step.canceled.iter().for_each(|&attempt| job.handle(Report::Canceled(attempt)));
            all.deployed.extend(step.deployed);
            all.other.extend(step.other);
            if step.canceled.is_empty() {
                return all;
            }
            all.canceled.extend(step.canceled);
        }
    }

    /// Finishes each task as it is deployed, until the job ends. Gives the size of each wave.
    pub(crate) fn run_to_end<S: Scheduler, O: Observer>(
        &mut self,
        job: &mut Job<S, O>,
    ) -> Vec<usize> {
        let (mut waves, mut waits) = (Vec::new(), 0);
        loop {
            let deployed = self.settle(job).deployed;
            if job.state().is_terminal() {
                return waves;
            }
            if deployed.is_empty() {
                waits += 1;
                assert!(waits < 1000, "{job:?} is stuck");
                self.clock.advance(Duration::from_secs(10));
            } else {
                waves.push(deployed.len());
                finish(job, &deployed);
            }
        }
    }

    #[track_caller]
    pub(crate) fn assert_all_free(&mut self) {
        self.run_driver();
        let counts = self.pool.counts();
        assert_eq!((counts.leased, counts.free), (0, counts.slots), "{counts:?}");
    }
}
