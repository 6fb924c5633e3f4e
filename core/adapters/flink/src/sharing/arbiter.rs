//! All the jobs of one cluster.

use std::collections::BTreeMap;

use slotwheel::flink::Config;
use slotwheel::time::{Clock, ManualClock, Timestamp};

use super::supply::Supply;
use super::tenant::{Kind, Orders, Report, Tenant};
use crate::error::{Error, Result};

/// A few rounds settle any change. The limit only keeps a fault from hanging the JobManager.
const MOST_ROUNDS: usize = 1000;

/// Java's number for a job. An older job has a lower one.
pub(super) type JobNumber = i64;

pub(super) struct Arbiter {
    config: Config,
    clock: ManualClock,
    /// The slots that the resource manager knows of.
    capacity: usize,
    supply: Supply,
    tenants: BTreeMap<JobNumber, (Tenant, Orders)>,
    /// Whether the pool no longer matches the jobs.
    is_stale: bool,
}

impl Arbiter {
    pub(super) fn new(config: Config) -> Result<Self> {
        let (clock, tenants) = (ManualClock::new(), BTreeMap::new());
        let mut supply = Supply::new(&config, &clock)?;
        supply.set_queues(&config)?;
        Ok(Self { config, clock, capacity: 0, supply, tenants, is_stale: false })
    }

    pub(super) fn set_capacity(&mut self, slots: usize) {
        self.capacity = slots;
        self.forgive(usize::MAX);
    }

    pub(super) fn join(&mut self, job: JobNumber, kind: Kind, config: &Config) -> Result<()> {
        let tenant = Tenant::new(kind, config, &self.supply)?;
        // The pool takes the order of its clients for their age.
        self.is_stale |= self.tenants.last_key_value().is_some_and(|(&last, _)| last > job);
        self.tenants.insert(job, (tenant, Orders::default()));
        Ok(())
    }

    pub(super) fn leave(&mut self, job: JobNumber) {
        self.tenants.remove(&job);
        self.forgive(usize::MAX);
    }

    pub(super) fn report(&mut self, job: JobNumber, report: Report) -> Result<()> {
        let (tenant, _) = self.tenants.get_mut(&job).ok_or(Error::NoSuchJob(job))?;
        self.is_stale |= tenant.take_report(report);
        Ok(())
    }

    /// As they were last decided.
    pub(super) fn orders(&self, job: JobNumber) -> Result<Orders> {
        self.tenants.get(&job).map(|entry| entry.1).ok_or(Error::NoSuchJob(job))
    }

    /// Acts on all that has changed, and gives the jobs that have new orders. It looks at every job.
    pub(super) fn decide(&mut self, now: Timestamp) -> Result<Vec<JobNumber>> {
        self.clock.advance_to(now);
        // Jobs and the resource manager do not learn of a TaskManager at the same moment.
        let len = self.capacity.max(self.sum(Tenant::occupied));
        let yielded = self.sum(|tenant| tenant.has_yielded().into());
        if self.is_stale || len < self.supply.len() {
            self.rebuild(len)?;
        } else {
            self.supply.grow_to(len);
            self.settle();
        }
        // The pool would put such a job behind all that it has not served yet.
        if self.sum(|tenant| tenant.has_yielded().into()) > yielded {
            self.rebuild(len)?;
        }
        if self.forgive(len - self.sum(Tenant::permits)) {
            self.settle();
        }
        Ok(self.update_orders())
    }

    /// Says whether any job asks again.
    fn forgive(&mut self, room: usize) -> bool {
        self.tenants.values_mut().map(|it| it.0.forgive(room)).filter(|&is_back| is_back).count()
            > 0
    }

    fn rebuild(&mut self, len: usize) -> Result<()> {
        let mut supply = Supply::new(&self.config, &self.clock)?;
        supply.grow_to(len);
        let moves = self.tenants.values_mut().map(|(tenant, _)| tenant.move_to(&supply));
        let deadlines = moves.collect::<Result<Vec<_>>>()?;
        supply.poll();
        supply.set_queues(&self.config)?;
        self.tenants.values_mut().for_each(|(tenant, _)| tenant.move_in());
        (self.supply, self.is_stale) = (supply, false);
        self.settle();
        // Or a job would get a new grace period each time.
        for ((tenant, _), deadline) in self.tenants.values_mut().zip(deadlines) {
            deadline.inspect(|&deadline| tenant.hasten_recalls(deadline));
        }
        Ok(())
    }

    fn settle(&mut self) {
        for _ in 0..MOST_ROUNDS {
            self.supply.poll();
            let adjusted = self.tenants.values_mut().map(|it| it.0.adjust(self.supply.len()));
            if adjusted.filter(|&has_acted| has_acted).count() == 0 {
                return;
            }
        }
        debug_assert!(false, "the permits go round in a circle");
    }

    fn update_orders(&mut self) -> Vec<JobNumber> {
        let asked = self.sum(|tenant| tenant.permits().saturating_sub(tenant.held()));
        let unallocated = self.capacity.saturating_sub(self.sum(Tenant::held));
        let (mut missing, permits) = (asked.saturating_sub(unallocated), self.sum(Tenant::permits));
        let mut changed = Vec::new();
        for (&job, (tenant, orders)) in &mut self.tenants {
            let to_return = missing.min(tenant.held().saturating_sub(tenant.permits()));
            missing -= to_return;
            let is_crowded = tenant.fits_in(self.capacity) && permits > tenant.permits();
            let new = tenant.orders(self.clock.now(), to_return, is_crowded);
            changed.extend((std::mem::replace(orders, new) != new).then_some(job));
        }
        changed
    }

    fn sum(&self, count: impl Fn(&Tenant) -> usize) -> usize {
        self.tenants.values().map(|(tenant, _)| count(tenant)).sum()
    }
}
