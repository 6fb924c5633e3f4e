//! The names of the workloads.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Workload {
    /// Two uncontended compare-and-swaps
    Floor,
    /// Acquire any slot and release it at once
    Hot,
    /// Hold a tenth of the slots, release a random one and acquire another
    Churn,
    /// Hold a tenth of the slots, release 32 and acquire 32
    Burst,
    /// The same, 20,000 at a time
    Wave,
    /// Acquire on one thread and release on another
    Handoff,
    /// Reserve a random known slot and release it
    Reserve,
    /// Fill the empty pool
    Offer,
    /// Poll with every slot free and none due
    IdleCheck,
    /// Return the hundredth of the slots that is due
    Expire,
    /// Return all slots, which fall due at once
    ExpireAll,
    /// Ten idle timeouts of virtual time under churn
    Upkeep,
    /// Pick a slot with each placement strategy (only when named)
    Placement,
    /// Pass a released slot to a waiter, with every slot held (only when named)
    Handover,
    /// Insert, re-arm, cancel and fire timers
    Timers,
    /// The same, 2^24 ticks ahead
    TimersFar,
    /// Plan a streaming job of two vertices joined all-to-all
    PlanStreaming,
    /// Plan the same as a batch job
    PlanBatch,
    /// Find the tasks to restart when a source of the streaming job fails
    Failover,
    /// Run a batch job on 10,000 slots (only when named)
    Job,
    /// Run many batch jobs of 10 tasks on those slots, beside an adaptive job (only when named)
    ManyJobs,
    /// Give up one slot of a full cluster, and cut one of another shape (only when named)
    Cut,
    /// Latency at a fixed rate on 2 threads (only when named)
    TailSteady,
    /// The same on 16 threads (only when named)
    TailCrowded,
    /// The same while nearly every slot expires (only when named)
    TailExpiry,
    /// The same with nearly every slot held (only when named)
    TailExhausted,
}

impl Workload {
    pub(crate) fn runs_by_default(self) -> bool {
        self < Self::TailSteady
            && !matches!(
                self,
                Self::Placement | Self::Handover | Self::Job | Self::ManyJobs | Self::Cut
            )
    }

    /// Whether it runs on the pool that `offer` has filled, if that comes before it.
    pub(crate) fn reuses_pool(self) -> bool {
        matches!(
            self,
            Self::Hot
                | Self::Churn
                | Self::Burst
                | Self::Wave
                | Self::Handoff
                | Self::Reserve
                | Self::IdleCheck
        )
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
