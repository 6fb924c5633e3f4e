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
    /// Reserve a random known slot and release it
    Reserve,
    /// Fill the empty pool
    Offer,
    /// Poll with every slot free and none due
    IdleCheck,
    /// Return the hundredth of the slots that is due
    Expire,
    /// Ten idle timeouts of virtual time under churn
    Upkeep,
    /// Pick a slot with each placement strategy
    Placement,
    /// Pass a released slot to a waiter, with every slot held
    Handover,
    /// Insert, re-arm, cancel and fire timers
    Timers,
    /// The same, 2^24 ticks ahead
    TimersFar,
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
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
