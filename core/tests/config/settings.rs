//! What the keys turn into.

use std::time::Duration;

use slotwheel::flink::{Config, ConfigError};
use slotwheel::graph::{JobType, Packing};
use slotwheel::job::{ExponentialDelay, Failover, JobOptions, RestartStrategy};
use slotwheel::placement::AnyPlacement;
use slotwheel::scheduler::{
    Adaptive, AdaptiveBatch, AnyScheduler, AutoParallelism, HybridStart, SlowTaskDetector,
    Speculative,
};

#[test]
fn the_idle_timeout_does_not_follow_the_heartbeat() {
    let config = Config::parse("heartbeat.timeout: 5000").unwrap();
    assert_eq!(config.heartbeat_timeout(), Duration::from_secs(5));
    assert_eq!(config.idle_timeout(), Duration::from_secs(50));
}

#[test]
fn checkpointing_turns_on_the_stock_exponential_delay() {
    let mut config = Config::parse("restart-strategy.exponential-delay.max-backoff: 5 s").unwrap();
    assert_eq!(config.restart_strategy(7), Ok(RestartStrategy::none()));

    let stock = ExponentialDelay::new().seed(7);
    config.define("execution.checkpointing.interval=10 s").unwrap();
    assert_eq!(config.restart_strategy(7).ok(), RestartStrategy::exponential_delay(stock).ok());

    config.define("restart-strategy.type=exponential-delay").unwrap();
    let capped = RestartStrategy::exponential_delay(stock.max_backoff(Duration::from_secs(5)));
    assert_eq!(config.restart_strategy(7).ok(), capped.ok());

    config.define("restart-strategy.exponential-delay.initial-backoff=6 s").unwrap();
    assert!(matches!(config.restart_strategy(7), Err(ConfigError::OutOfOrder { .. })));
}

/// Schedulers have no equality, but their debug text holds every setting.
fn assert_builds(job_type: JobType, text: &str, expected: impl Into<AnyScheduler>) {
    let config = Config::parse(text).unwrap();
    assert_eq!(config.warnings(), []);
    assert_eq!(
        format!("{:#?}", config.scheduler(job_type).unwrap()),
        format!("{:#?}", expected.into())
    );
}

#[test]
fn every_adaptive_key_reaches_the_scheduler() {
    let text = "
jobmanager:
  scheduler: adaptive
  adaptive-scheduler:
    resource-wait-timeout: -1
    resource-stabilization-timeout: 1 s
    scaling-interval.min: 2 s
    executing.resource-stabilization-timeout: 3 s
    rescale-trigger: {max-checkpoint-failures: 4, max-delay: 5 s}
execution.checkpointing.interval: 6 s
pipeline.max-parallelism: 7
";
    let expected = Adaptive::new()
        .wait_timeout(Duration::MAX)
        .start_stabilization(Duration::from_secs(1))
        .cooldown(Duration::from_secs(2))
        .rescale_stabilization(Duration::from_secs(3))
        .max_checkpoint_failures(4)
        .max_trigger_delay(Duration::from_secs(5))
        .checkpoint_interval(Duration::from_secs(6))
        .default_max_parallelism(7);
    assert_builds(JobType::Streaming, text, expected);
    assert_builds(JobType::Streaming, "scheduler-mode: reactive", Adaptive::reactive());
}

#[test]
fn every_batch_key_reaches_the_scheduler() {
    let text = "
jobmanager.adaptive-batch-scheduler:
  min-parallelism: 2
  max-parallelism: 9
  avg-data-volume-per-task: 1 kb
  default-source-parallelism: 3
  speculative: {enabled: true, max-concurrent-executions: 4, block-slow-node-duration: 5 s}
jobmanager.partition.hybrid.partition-data-consume-constraint: all_producers_finished
slow-task-detector:
  check-interval: 6 s
  execution-time: {baseline-lower-bound: 7 s, baseline-ratio: 0.5, baseline-multiplier: 2}
pipeline.max-parallelism: 8
";
    let rule = AutoParallelism::new().min_parallelism(2).max_parallelism(9).bytes_per_task(1024);
    let batch = AdaptiveBatch::new()
        .auto_parallelism(rule.source_parallelism(3).default_max_parallelism(8))
        .hybrid_start(HybridStart::AllProducersFinished);
    let detector = SlowTaskDetector::new().lower_bound(Duration::from_secs(7));
    let expected = Speculative::new(batch)
        .max_concurrent_attempts(4)
        .block_duration(Duration::from_secs(5))
        .check_interval(Duration::from_secs(6))
        .detector(detector.ratio(0.5).multiplier(2.0));
    assert_builds(JobType::Batch, text, expected);
}

#[test]
fn the_default_parallelism_stands_in_for_the_batch_maximum() {
    let capped = AdaptiveBatch::new().auto_parallelism(AutoParallelism::new().max_parallelism(6));
    assert_builds(JobType::Batch, "parallelism.default: 6", capped);

    let with =
        |key| format!("parallelism.default: 6\nexecution.batch.adaptive.auto-parallelism.{key}");
    assert_builds(
        JobType::Batch,
        &with("enabled: false"),
        AdaptiveBatch::new().fixed_parallelism(6),
    );
    let crossed = Config::parse(with("min-parallelism: 7")).unwrap().scheduler(JobType::Batch);
    assert!(crossed.unwrap_err().to_string().ends_with("must not exceed parallelism.default"));
}

#[test]
fn job_and_pool_keys_reach_their_builders() {
    let config = Config::from_pairs([
        ("restart-strategy", "FixedDelay"),
        ("jobmanager.execution.failover-strategy", "full"),
        ("taskmanager.load-balance.mode", "tasks"),
        ("slot.request.timeout", "9 s"),
        ("state.backend.local-recovery", "false"),
    ]);
    let config = config.unwrap();
    let expected = JobOptions::new()
        .restart_strategy(RestartStrategy::fixed_delay(1, Duration::from_secs(1)))
        .failover(Failover::Full)
        .packing(Packing::Balanced)
        .request_timeout(Duration::from_secs(9))
        .keep_slots(false);
    assert_eq!(config.job_options(0), Ok(expected));
    assert!(matches!(config.placement(), AnyPlacement::Spread(_)));
    let (pool, _driver) = config.pool_builder().build().unwrap();
    assert_eq!(pool.client(1).request_timeout(), Duration::from_secs(9));
}
