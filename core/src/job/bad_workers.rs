//! Where the regions of a batch job have failed, so that they are tried elsewhere.

use std::time::Duration;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::SmallVec;

use super::attempt::AttemptId;
use crate::WorkerRef;
use crate::graph::TaskId;
use crate::time::Timestamp;

/// A region keeps away from this many workers at most, the latest.
const MAX_AVOIDED: usize = 8;
/// How many grants it may turn down before their slots are given back.
const MAX_DECLINED: u32 = 256;

pub(super) type Avoided = SmallVec<[WorkerRef; MAX_AVOIDED]>;

#[derive(Debug, Default)]
struct History {
    /// Each with how often the region has failed there. The latest is last.
    workers: SmallVec<[(WorkerRef, u32); 1]>,
    /// The number of the attempt that last turned a grant down, and when it first did.
    declining: Option<(u32, Timestamp)>,
    /// The round in which it last did, and how often.
    declined: (u32, u32),
}

/// A region is named by its [leader](super::tasks::Tasks::leader).
#[derive(Debug, Default)]
pub(super) struct BadWorkers {
    by_region: HashMap<TaskId, History>,
    round: u32,
    last_finish: Timestamp,
}

impl BadWorkers {
    /// If so, no task avoids any worker.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_region.is_empty()
    }

    pub(super) fn note_failure(&mut self, region: TaskId, worker: WorkerRef) {
        let workers = &mut self.by_region.entry(region).or_default().workers;
        let earlier = workers.iter().position(|entry| entry.0 == worker);
        let failures = earlier.map_or(0, |position| workers[position].1);
        let oldest = (workers.len() == MAX_AVOIDED).then_some(0);
        earlier.or(oldest).map(|position| workers.remove(position));
        workers.push((worker, failures.saturating_add(1)));
    }

    /// The region goes on avoiding the other workers, since a failover may have it run again.
    pub(super) fn note_finish(&mut self, region: TaskId, worker: WorkerRef, now: Timestamp) {
        self.last_finish = now;
        if let Entry::Occupied(mut history) = self.by_region.entry(region) {
            history.get_mut().workers.retain(|entry| entry.0 != worker);
            if history.get().workers.is_empty() {
                history.remove();
            }
        }
    }

    pub(super) fn avoided_by(&self, region: TaskId) -> Avoided {
        let workers = self.by_region.get(&region).into_iter().flat_map(|history| &history.workers);
        workers.map(|&(worker, _)| worker).collect()
    }

    /// The one of `granted` where the region has failed most often, if any, and all the workers that
    /// are no better. A region that has failed everywhere can still prefer the lesser evil.
    pub(super) fn worst_of(
        &self,
        region: TaskId,
        granted: &[WorkerRef],
    ) -> Option<(WorkerRef, Avoided)> {
        let workers = self.by_region.get(&region)?.workers.iter();
        let among_granted = workers.clone().filter(|(worker, _)| granted.contains(worker));
        let &(worst, most) = among_granted.max_by_key(|&&(_, failures)| failures)?;
        let no_better = workers.filter(|&&(_, failures)| failures >= most);
        Some((worst, no_better.map(|&(worker, _)| worker).collect()))
    }

    /// Counts a grant on an avoided `worker` that a region's `attempt` turns down, unless it has done so
    /// for too long with no task finishing. `patience` is told how often it has failed there.
    pub(super) fn may_decline(
        &mut self,
        (attempt, worker): (AttemptId, WorkerRef),
        now: Timestamp,
        patience: impl FnOnce(u32) -> Duration,
    ) -> bool {
        let Some(History { workers, declining, declined }) =
            self.by_region.get_mut(&attempt.task())
        else {
            return false;
        };
        let failures = workers.iter().find(|entry| entry.0 == worker).map_or(0, |entry| entry.1);
        *declined = (self.round, if declined.0 == self.round { declined.1 + 1 } else { 1 });
        declining.take_if(|(number, _)| *number != attempt.number());
        let since = declining.get_or_insert((attempt.number(), now)).1.max(self.last_finish);
        let until = since + patience(failures);
        declined.1 <= MAX_DECLINED && now < until && until < Timestamp::MAX
    }

    /// The slots that were turned down have been given back.
    pub(super) fn end_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }
}
