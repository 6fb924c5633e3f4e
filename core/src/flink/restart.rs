//! The restart strategy that a configuration describes.

use std::time::Duration;

use super::config::{Apply, Config};
use super::diagnostic::ConfigError;
use super::keys;
use crate::job::{ExponentialDelay, RestartStrategy};

impl Config {
    /// `execution.checkpointing.interval`, or `None` if checkpointing is off.
    pub fn checkpoint_interval(&self) -> Option<Duration> {
        self.duration(keys::CHECKPOINT_INTERVAL).filter(|interval| !interval.is_zero())
    }

    /// The strategy that `restart-strategy.type` names, with its keys applied and its jitter, if
    /// it has any, drawn from `seed`.
    ///
    /// With no type set, a job that takes checkpoints gets the stock exponential delay, and any
    /// other job does not restart.
    ///
    /// # Errors
    /// If the strategy's keys contradict each other.
    pub fn restart_strategy(&self, seed: u64) -> Result<RestartStrategy, ConfigError> {
        let delay = |key| self.duration(key).unwrap_or(Duration::from_secs(1));
        let stock = ExponentialDelay::new().seed(seed);
        let strategy = match self.choice(keys::RESTART) {
            Some("fixed-delay" | "fixeddelay") => Ok(RestartStrategy::fixed_delay(
                self.count(keys::FIXED_ATTEMPTS).unwrap_or(1),
                delay(keys::FIXED_DELAY),
            )),
            Some("failure-rate" | "failurerate") => RestartStrategy::failure_rate(
                self.count(keys::RATE_FAILURES).unwrap_or(1),
                self.duration(keys::RATE_INTERVAL).unwrap_or(Duration::from_mins(1)),
                delay(keys::RATE_DELAY),
            ),
            Some("exponential-delay" | "exponentialdelay") => {
                RestartStrategy::exponential_delay(self.exponential_delay(stock))
            }
            None if self.checkpoint_interval().is_some() => {
                RestartStrategy::exponential_delay(stock)
            }
            _ => Ok(RestartStrategy::none()),
        };
        // Each key was checked when it was set, which leaves only the order of these two.
        let (lower, upper) = (keys::BACKOFF_INITIAL.name, keys::BACKOFF_MAX.name);
        strategy.map_err(|_| ConfigError::OutOfOrder { lower, upper })
    }

    fn exponential_delay(&self, stock: ExponentialDelay) -> ExponentialDelay {
        stock
            .apply(self.duration(keys::BACKOFF_INITIAL), ExponentialDelay::initial_backoff)
            .apply(self.duration(keys::BACKOFF_MAX), ExponentialDelay::max_backoff)
            .apply(self.duration(keys::BACKOFF_RESET), ExponentialDelay::reset_threshold)
            .apply(self.real(keys::BACKOFF_MULTIPLIER), ExponentialDelay::multiplier)
            .apply(self.real(keys::BACKOFF_JITTER), ExponentialDelay::jitter)
            .apply(self.count(keys::BACKOFF_ATTEMPTS), ExponentialDelay::attempts)
    }
}
