//! Which scheduler a job gets, and what the configuration leaves to the job's graph.

use super::config::Config;
use super::diagnostic::ConfigError;
use super::{form, keys};
use crate::graph::{Exchange, JobType};

/// The three values of `jobmanager.scheduler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchedulerKind {
    /// Fixed parallelism, region by region.
    Default,
    /// Streaming jobs that follow the slots available.
    Adaptive,
    /// Batch jobs that follow the data produced, with or without speculation.
    AdaptiveBatch,
}

impl Config {
    /// `execution.runtime-mode`, or `None` if it is unset or `AUTOMATIC`.
    pub fn job_type(&self) -> Option<JobType> {
        match self.choice(keys::RUNTIME_MODE)? {
            "STREAMING" => Some(JobType::Streaming),
            "BATCH" => Some(JobType::Batch),
            _ => None,
        }
    }

    /// The exchange for an edge that names none: pipelined in a streaming job, and as
    /// `execution.batch-shuffle-mode` says in a batch job.
    pub fn exchange(&self, job_type: JobType) -> Exchange {
        match (job_type, self.choice(keys::SHUFFLE_MODE)) {
            (JobType::Streaming, _) | (_, Some("ALL_EXCHANGES_PIPELINED")) => Exchange::Pipelined,
            (_, Some("ALL_EXCHANGES_HYBRID_FULL")) => Exchange::HybridFull,
            (_, Some("ALL_EXCHANGES_HYBRID_SELECTIVE")) => Exchange::HybridSelective,
            _ => Exchange::Blocking,
        }
    }

    /// `parallelism.default`, if it is set. Flink's default is 1.
    pub fn default_parallelism(&self) -> Option<u32> {
        self.count(keys::PARALLELISM)
    }

    /// `pipeline.max-parallelism`, for the vertices of a graph that set none themselves.
    pub fn max_parallelism(&self) -> Option<u32> {
        self.count(keys::MAX_PARALLELISM)
    }

    /// `pipeline.jobvertex-parallelism-overrides`: ids of vertices, each with the parallelism that
    /// the host should give it. If an id is repeated, the last counts.
    pub fn parallelism_overrides(&self) -> Vec<(&str, u32)> {
        let listed = self.get(keys::OVERRIDES.name).and_then(form::counts);
        listed.into_iter().flatten().chain(self.single_overrides()).collect()
    }

    /// The scheduler that Flink would choose for a job of this type.
    ///
    /// ```
    /// use slotwheel::flink::{Config, SchedulerKind};
    /// use slotwheel::graph::JobType;
    ///
    /// let config = Config::parse("scheduler-mode: reactive")?;
    /// assert_eq!(config.scheduler_kind(JobType::Streaming)?, SchedulerKind::Adaptive);
    /// assert_eq!(config.scheduler_kind(JobType::Batch)?, SchedulerKind::AdaptiveBatch);
    /// # Ok::<(), slotwheel::flink::ConfigError>(())
    /// ```
    ///
    /// # Errors
    /// If the hybrid consume constraint is set and the choice is not `AdaptiveBatch`.
    pub fn scheduler_kind(&self, job_type: JobType) -> Result<SchedulerKind, ConfigError> {
        let kind = match (job_type, self.is_reactive(), self.choice(keys::SCHEDULER)) {
            (JobType::Streaming, true, _) | (JobType::Streaming, _, Some("Adaptive")) => {
                SchedulerKind::Adaptive
            }
            (JobType::Streaming, _, None) | (_, false, Some("Default")) => SchedulerKind::Default,
            _ => SchedulerKind::AdaptiveBatch,
        };
        if kind != SchedulerKind::AdaptiveBatch && self.value(keys::CONSUME_CONSTRAINT).is_some() {
            return Err(ConfigError::ConstraintNeedsAdaptiveBatch);
        }
        Ok(kind)
    }

    pub(super) fn is_reactive(&self) -> bool {
        self.value(keys::SCHEDULER_MODE).is_some()
    }
}
