//! The pools of all jobs under `--like flink`, and the resource manager's word to them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use slotwheel::cluster::ClusterHost;
use slotwheel::placement::AnyPlacement;
use slotwheel::{Client, WorkerRef};

use super::job_pool::JobPool;
use super::woken::Woken;
use super::workers::{SharedPool, Workers};
use crate::simulate::input::workload::{Millis, millis};
use crate::simulate::keys;
use crate::simulate::scenario::Scenario;

/// How long Flink's resource manager takes to look at what has changed.
const CHECK_DELAY: Millis = 50;

/// Jobs are known by their positions among the submissions.
pub(super) struct JobPools {
    pools: BTreeMap<usize, JobPool>,
    opened: i32,
    polls: Schedule,
    /// When the resource manager will next tell a job that its slots cannot be had.
    checks: Schedule,
    /// Until then it expects more workers, and tells nobody. `None` is for ever.
    start_up_end: Option<Millis>,
}

/// At most one time for each job.
#[derive(Default)]
struct Schedule {
    times: BTreeMap<usize, Millis>,
    order: BTreeSet<(Millis, usize)>,
}

impl Schedule {
    fn set(&mut self, job: usize, at: Option<Millis>) {
        if let Some(before) = self.times.remove(&job) {
            self.order.remove(&(before, job));
        }
        self.times.extend(at.map(|at| (job, at)));
        self.order.extend(at.map(|at| (at, job)));
    }

    fn next(&self) -> Option<Millis> {
        self.order.first().map(|&(at, _)| at)
    }

    fn take_due(&mut self, now: Millis) -> Option<usize> {
        let &(_, job) = self.order.first().filter(|&&(at, _)| at <= now)?;
        self.set(job, None);
        Some(job)
    }
}

impl JobPools {
    pub(super) fn new(Scenario { options, config, .. }: &Scenario) -> Self {
        // Only a standalone resource manager has to guess whether workers are on their way.
        let start_up_end =
            if options.elastic { Some(0) } else { keys::start_up_time(config).map(millis) };
        let (pools, polls, checks) = Default::default();
        Self { pools, opened: 0, polls, checks, start_up_end }
    }

    pub(super) fn open(
        &mut self,
        job: usize,
        (workers, shared): (&Workers, &SharedPool),
        woken: &Woken,
    ) -> Result<Client<ClusterHost, AnyPlacement>> {
        self.opened += 1;
        let pool = JobPool::new(workers, shared, self.opened, &woken.waker(job))?;
        Ok(self.pools.entry(job).or_insert(pool).client())
    }

    pub(super) fn close(&mut self, job: usize) {
        self.pools.remove(&job);
        self.polls.set(job, None);
        self.checks.set(job, None);
    }

    pub(super) fn lose_worker(&mut self, job: usize, worker: usize) -> Option<WorkerRef> {
        self.pools.get_mut(&job)?.lose_worker(worker)
    }

    pub(super) fn poll(&mut self, job: usize, workers: &mut Workers, now: Millis) -> Result<()> {
        let Some(pool) = self.pools.get_mut(&job) else { return Ok(()) };
        if pool.poll(workers)? {
            let at = self.start_up_end.filter(|_| pool.lacks_slots());
            self.checks.set(job, at.map(|end| end.max(now + CHECK_DELAY)));
        }
        self.polls.set(job, pool.next_deadline());
        Ok(())
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.polls.next().into_iter().chain(self.checks.next()).min()
    }

    pub(super) fn wake_due(&mut self, now: Millis, woken: &Woken) {
        while let Some(job) = self.polls.take_due(now) {
            woken.add(job);
        }
    }

    /// Call when all slots that can be had at this moment have been handed out.
    pub(super) fn check(&mut self, now: Millis, workers: &Workers, woken: &Woken) {
        while let Some(job) = self.checks.take_due(now) {
            if let Some(at) = workers.next_start() {
                self.checks.set(job, Some(at + CHECK_DELAY));
            } else if let Some(pool) = self.pools.get_mut(&job) {
                pool.report_unavailable();
                woken.add(job);
            }
        }
    }
}
