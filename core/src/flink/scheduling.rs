//! The scheduler and the job options that a configuration describes.

use std::time::Duration;

use super::config::{Apply, Config};
use super::diagnostic::ConfigError;
use super::form::Value;
use super::keys;
use super::selection::SchedulerKind;
use crate::graph::{JobType, Packing};
use crate::job::{Failover, JobOptions};
use crate::scheduler::{
    Adaptive, AdaptiveBatch, AnyScheduler, AutoParallelism, DefaultScheduler, HybridStart,
    SlowTaskDetector, Speculative,
};

impl Config {
    /// The [chosen](Self::scheduler_kind) scheduler, with all its keys applied.
    ///
    /// Whether it can run a given graph shows when the job is made.
    ///
    /// ```
    /// use slotwheel::flink::Config;
    /// use slotwheel::graph::{JobGraph, JobType, Vertex};
    /// use slotwheel::job::Job;
    ///
    /// let config = Config::parse("execution.batch.speculative.enabled: true")?;
    /// let (pool, _driver) = config.pool_builder().build()?;
    ///
    /// let mut graph = JobGraph::builder("report", JobType::Batch);
    /// graph.vertex(Vertex::new("scan"));
    /// let (scheduler, options) = (config.scheduler(JobType::Batch)?, config.job_options(0)?);
    /// let job = Job::with_options(graph.build()?, scheduler, pool.client(1), options, ())?;
    /// assert_eq!(job.scheduler().name(), "Speculative");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Those of `scheduler_kind`, and if the batch scheduler's bounds on parallelism cross.
    pub fn scheduler(&self, job_type: JobType) -> Result<AnyScheduler, ConfigError> {
        Ok(match self.scheduler_kind(job_type)? {
            SchedulerKind::Default => DefaultScheduler::new().into(),
            SchedulerKind::Adaptive => self.adaptive().into(),
            SchedulerKind::AdaptiveBatch if self.flag(keys::SPECULATION) == Some(true) => {
                self.speculative(self.adaptive_batch()?).into()
            }
            SchedulerKind::AdaptiveBatch => self.adaptive_batch()?.into(),
        })
    }

    /// The [restart strategy](Self::restart_strategy), the failover strategy, the request
    /// timeout, the packing and local recovery.
    ///
    /// # Errors
    /// Those of `restart_strategy`.
    pub fn job_options(&self, seed: u64) -> Result<JobOptions, ConfigError> {
        let failover = (self.choice(keys::FAILOVER) == Some("full")).then_some(Failover::Full);
        let balanced = self.choice(keys::LOAD_BALANCE) == Some("TASKS");
        Ok(JobOptions::new()
            .restart_strategy(self.restart_strategy(seed)?)
            .apply(failover, JobOptions::failover)
            .apply(balanced.then_some(Packing::Balanced), JobOptions::packing)
            .apply(self.duration(keys::REQUEST_TIMEOUT), JobOptions::request_timeout)
            .apply(self.flag(keys::LOCAL_RECOVERY), JobOptions::keep_slots))
    }

    fn adaptive(&self) -> Adaptive {
        let wait_timeout = match self.value(keys::WAIT_TIMEOUT) {
            Some(Value::Absent) => Some(Duration::MAX),
            _ => self.duration(keys::WAIT_TIMEOUT),
        };
        let stock = if self.is_reactive() { Adaptive::reactive() } else { Adaptive::new() };
        stock
            .apply(wait_timeout, Adaptive::wait_timeout)
            .apply(self.duration(keys::START_STABILIZATION), Adaptive::start_stabilization)
            .apply(self.duration(keys::COOLDOWN), Adaptive::cooldown)
            .apply(self.duration(keys::RESCALE_STABILIZATION), Adaptive::rescale_stabilization)
            .apply(self.checkpoint_interval(), Adaptive::checkpoint_interval)
            .apply(self.count(keys::MAX_CHECKPOINT_FAILURES), Adaptive::max_checkpoint_failures)
            .apply(self.duration(keys::MAX_TRIGGER_DELAY), Adaptive::max_trigger_delay)
            .apply(self.max_parallelism(), Adaptive::default_max_parallelism)
    }

    fn adaptive_batch(&self) -> Result<AdaptiveBatch, ConfigError> {
        let start = self.choice(keys::CONSUME_CONSTRAINT).map(|constraint| match constraint {
            "ALL_PRODUCERS_FINISHED" => HybridStart::AllProducersFinished,
            "ONLY_FINISHED_PRODUCERS" => HybridStart::OneProducerFinished,
            _ => HybridStart::ProducersDeployed,
        });
        let batch = AdaptiveBatch::new().apply(start, AdaptiveBatch::hybrid_start);
        Ok(match self.flag(keys::AUTO_PARALLELISM) {
            Some(false) => batch.fixed_parallelism(self.default_parallelism().unwrap_or(1)),
            _ => batch.auto_parallelism(self.auto_parallelism()?),
        })
    }

    /// The keys under `execution.batch.adaptive.auto-parallelism`. Where the maximum is unset,
    /// `parallelism.default` stands in for it.
    ///
    /// # Errors
    /// If the minimum exceeds the maximum.
    pub fn auto_parallelism(&self) -> Result<AutoParallelism, ConfigError> {
        let stands_in =
            self.count(keys::AUTO_MAX).is_none() && self.default_parallelism().is_some();
        let max_key = if stands_in { keys::PARALLELISM } else { keys::AUTO_MAX };
        let (min, max) = (self.count(keys::AUTO_MIN), self.count(max_key));
        if min.is_some_and(|min| min > max.unwrap_or(AutoParallelism::STOCK_MAX)) {
            return Err(ConfigError::OutOfOrder {
                lower: keys::AUTO_MIN.name,
                upper: max_key.name,
            });
        }
        Ok(AutoParallelism::new()
            .apply(min, AutoParallelism::min_parallelism)
            .apply(max, AutoParallelism::max_parallelism)
            .apply(self.size(keys::BYTES_PER_TASK), AutoParallelism::bytes_per_task)
            .apply(self.count(keys::SOURCE_PARALLELISM), AutoParallelism::source_parallelism)
            .apply(self.max_parallelism(), AutoParallelism::default_max_parallelism))
    }

    fn speculative(&self, batch: AdaptiveBatch) -> Speculative {
        Speculative::new(batch)
            .detector(self.slow_task_detector())
            .apply(self.duration(keys::CHECK_INTERVAL), Speculative::check_interval)
            .apply(self.duration(keys::BLOCK_DURATION), Speculative::block_duration)
            .apply(self.count(keys::MAX_ATTEMPTS), Speculative::max_concurrent_attempts)
    }

    /// The keys under `slow-task-detector.execution-time`.
    pub fn slow_task_detector(&self) -> SlowTaskDetector {
        SlowTaskDetector::new()
            .apply(self.duration(keys::SLOW_LOWER_BOUND), SlowTaskDetector::lower_bound)
            .apply(self.real(keys::SLOW_RATIO), SlowTaskDetector::ratio)
            .apply(self.real(keys::SLOW_MULTIPLIER), SlowTaskDetector::multiplier)
    }
}
