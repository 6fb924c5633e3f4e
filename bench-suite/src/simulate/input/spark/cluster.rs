//! Executors as workers, and the cpus of tasks as slots.

use slotwheel::{Profile, Resources};

use super::super::workload::{MAX_SLOTS, WorkerSpec};
use super::event::Instant;
use super::log::Log;
use super::runs::Run;
use super::settings::Cpus;

/// How the cores of an executor are divided.
#[derive(Clone, Copy)]
pub(super) enum Slots {
    /// Every task needs this much, and gets a slot.
    Equal(Cpus),
    /// Each task gets what it needs. This much counts as one slot of a worker.
    Cut(Cpus),
}

impl Slots {
    pub(super) fn new(log: &Log, runs: &[Run]) -> Self {
        let mut needs = runs.iter().map(|run| log.cpus_of(run.stage));
        let first = needs.next().unwrap_or(log.settings.task_cpus);
        if needs.all(|cpus| cpus == first) {
            Self::Equal(first)
        } else {
            Self::Cut(log.settings.task_cpus)
        }
    }

    pub(super) fn cut_from(self) -> Option<Cpus> {
        if let Self::Cut(cpus) = self { Some(cpus) } else { None }
    }

    pub(super) fn profile(self, needed: Cpus) -> Option<Profile> {
        self.cut_from().map(|_| Resources::new().with_cpu_millis(needed).into())
    }

    pub(super) fn workers(
        self,
        log: &Log,
        origin: Instant,
        last_finish: Instant,
    ) -> Vec<WorkerSpec> {
        let (Self::Equal(cpus) | Self::Cut(cpus)) = self;
        let useful = log.executors.iter().filter(|executor| executor.added <= last_finish);
        let workers = useful.map(|executor| WorkerSpec {
            kind: 0,
            // One more than a cluster may have, for the limit to refuse.
            slots: (u64::from(executor.cores) * 1000 / cpus).min(u64::from(MAX_SLOTS) + 1) as u32,
            joins: executor.added - origin,
            // Those that went because the work was done stay for a replay that takes longer.
            retires: (executor.removed.filter(|&at| at < last_finish))
                .map(|at| at.max(executor.added) - origin),
        });
        let mut workers: Vec<_> = workers.filter(|worker| worker.slots > 0).collect();
        workers.sort_by_key(|worker| worker.joins);
        workers
    }
}
