//! What the keys turn into.

use std::time::Duration;

use slotwheel::flink::{Config, ConfigError};
use slotwheel::job::{ExponentialDelay, RestartStrategy};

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
