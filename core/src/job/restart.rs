//! Whether and when a job restarts after a failure.

use std::collections::VecDeque;
use std::time::Duration;

use crate::time::Timestamp;

/// Whether and when a job restarts after a failure. One count serves the whole job.
///
/// The default is [`none`](Self::none).
///
/// ```
/// use slotwheel::job::{ExponentialDelay, RestartStrategy};
/// use std::time::Duration;
///
/// let three_times = RestartStrategy::fixed_delay(3, Duration::from_secs(10));
/// let backing_off = RestartStrategy::exponential_delay(ExponentialDelay::new().multiplier(2.0))?;
/// assert_ne!(three_times, backing_off);
/// assert!(RestartStrategy::exponential_delay(ExponentialDelay::new().multiplier(1.0)).is_err());
/// # Ok::<(), slotwheel::job::RestartError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RestartStrategy(Rule);

#[derive(Clone, Debug, Default, PartialEq)]
enum Rule {
    #[default]
    None,
    FixedDelay {
        attempts: u32,
        delay: Duration,
    },
    FailureRate {
        max_failures: u32,
        interval: Duration,
        delay: Duration,
    },
    ExponentialDelay(ExponentialDelay),
}

impl RestartStrategy {
    /// The first failure fails the job.
    pub fn none() -> Self {
        Self(Rule::None)
    }

    /// The first `attempts` failures restart after `delay`.
    pub fn fixed_delay(attempts: u32, delay: Duration) -> Self {
        Self(Rule::FixedDelay { attempts, delay })
    }

    /// Restarts after `delay`, until more than `max_failures` fall within one `interval`.
    ///
    /// # Errors
    ///
    /// If `max_failures` or `interval` is zero.
    pub fn failure_rate(
        max_failures: u32,
        interval: Duration,
        delay: Duration,
    ) -> Result<Self, RestartError> {
        if max_failures == 0 {
            return Err(RestartError::ZeroFailures);
        }
        if interval.is_zero() {
            return Err(RestartError::ZeroInterval);
        }
        Ok(Self(Rule::FailureRate { max_failures, interval, delay }))
    }

    /// Restarts after a delay that grows while failures keep coming.
    ///
    /// # Errors
    ///
    /// If a setting is outside the range that its setter gives.
    pub fn exponential_delay(settings: ExponentialDelay) -> Result<Self, RestartError> {
        let ExponentialDelay { initial, max, multiplier, jitter, .. } = settings;
        let rules = [
            (initial >= Duration::from_millis(1), RestartError::ZeroBackoff),
            (initial <= max, RestartError::InitialAboveMax),
            (multiplier > 1.0, RestartError::Multiplier),
            ((0.0..=1.0).contains(&jitter), RestartError::Jitter),
            (!settings.reset_threshold.is_zero(), RestartError::ZeroResetThreshold),
            (settings.attempts > 0, RestartError::ZeroAttempts),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, error)) => Err(error),
            None => Ok(Self(Rule::ExponentialDelay(settings))),
        }
    }

    /// The delay after a first failure, or a second if there is no restart after one.
    pub(super) fn first_delay(&self) -> Duration {
        match self.0 {
            Rule::None => Duration::from_secs(1),
            Rule::FixedDelay { delay, .. } | Rule::FailureRate { delay, .. } => delay,
            Rule::ExponentialDelay(settings) => settings.initial,
        }
    }
}

/// The settings of [`RestartStrategy::exponential_delay`], with Flink's defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ExponentialDelay {
    initial: Duration,
    max: Duration,
    multiplier: f64,
    reset_threshold: Duration,
    jitter: f64,
    attempts: u32,
    seed: u64,
}

impl Default for ExponentialDelay {
    fn default() -> Self {
        Self {
            initial: Duration::from_secs(1),
            max: Duration::from_mins(1),
            multiplier: 1.5,
            reset_threshold: Duration::from_hours(1),
            jitter: 0.1,
            attempts: u32::MAX,
            seed: 0,
        }
    }
}

impl ExponentialDelay {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The first delay, at least a millisecond. The default is 1 s.
    pub fn initial_backoff(self, initial: Duration) -> Self {
        Self { initial, ..self }
    }

    /// The longest delay, no shorter than the first. The default is 1 min.
    pub fn max_backoff(self, max: Duration) -> Self {
        Self { max, ..self }
    }

    /// The factor from one delay to the next, above 1. The default is 1.5.
    pub fn multiplier(self, multiplier: f64) -> Self {
        Self { multiplier, ..self }
    }

    /// How long a job must run without failing for the delay and the count of attempts to start
    /// over, above zero. The default is 1 h.
    pub fn reset_threshold(self, reset_threshold: Duration) -> Self {
        Self { reset_threshold, ..self }
    }

    /// The most by which chance moves a delay, as a fraction from 0 to 1. The default is 0.1.
    pub fn jitter(self, jitter: f64) -> Self {
        Self { jitter, ..self }
    }

    /// The restarts allowed between resets, at least 1. By default there is no limit.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Seeds the jitter. Jobs that should not restart in step need different seeds.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn delay(&self, earlier_attempts: u32, random: &mut fastrand::Rng) -> Duration {
        let millis = |duration: Duration| duration.as_millis() as f64;
        let plain = (millis(self.initial) * self.multiplier.powf(earlier_attempts.into())).trunc();
        let spread = (plain.min(f64::MAX) * self.jitter).trunc();
        let jittered = plain + (spread * (2.0 * random.f64() - 1.0)).round();
        Duration::from_millis(jittered as u64).clamp(self.initial, self.max)
    }
}

/// A setting of a restart strategy is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestartError {
    /// Use [`RestartStrategy::none`] to allow no failure.
    #[error("the failures allowed per interval must be at least 1")]
    ZeroFailures,
    /// See [`RestartStrategy::failure_rate`].
    #[error("the failure rate interval must be above zero")]
    ZeroInterval,
    /// See [`ExponentialDelay::initial_backoff`].
    #[error("the initial backoff must be at least 1 ms")]
    ZeroBackoff,
    /// See [`ExponentialDelay::max_backoff`].
    #[error("the initial backoff must not be above the maximum backoff")]
    InitialAboveMax,
    /// See [`ExponentialDelay::multiplier`].
    #[error("the backoff multiplier must be above 1")]
    Multiplier,
    /// See [`ExponentialDelay::jitter`].
    #[error("the jitter must be from 0 to 1")]
    Jitter,
    /// See [`ExponentialDelay::reset_threshold`].
    #[error("the reset threshold must be above zero")]
    ZeroResetThreshold,
    /// See [`ExponentialDelay::attempts`].
    #[error("the attempts before a reset must be at least 1")]
    ZeroAttempts,
}

/// A restart that the strategy allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restart {
    /// The time from the failure to the restart.
    pub delay: Duration,
    /// False if the failure is not counted: it joins a restart that was already planned, or is
    /// [not the job's fault](super::Fault::External).
    pub new_attempt: bool,
}

/// Applies a strategy to the failures of one job.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct RestartTracker {
    rule: Rule,
    attempts: u32,
    /// For the failure rate: the times of the last failures, oldest first.
    recent: VecDeque<Timestamp>,
    /// For the exponential delay: the time of the last restart that was planned.
    due: Option<Timestamp>,
    random: fastrand::Rng,
}

impl RestartTracker {
    /// Starts with no failures.
    pub fn new(RestartStrategy(rule): RestartStrategy) -> Self {
        let seed = if let Rule::ExponentialDelay(settings) = rule { settings.seed } else { 0 };
        let random = fastrand::Rng::with_seed(seed);
        Self { rule, attempts: 0, recent: VecDeque::new(), due: None, random }
    }

    /// Counts a failure. `None` means that the job must fail.
    pub fn on_failure(&mut self, now: Timestamp) -> Option<Restart> {
        let delay = match self.rule {
            Rule::None => return None,
            Rule::FixedDelay { attempts, delay } => (self.attempts < attempts).then_some(delay)?,
            Rule::FailureRate { max_failures, interval, delay } => {
                self.recent.push_back(now);
                while self.recent.pop_front_if(|at| now.duration_since(*at) > interval).is_some() {}
                (self.recent.len() <= max_failures as usize).then_some(delay)?
            }
            Rule::ExponentialDelay(settings) => {
                if let Some(due) = self.due {
                    if now <= due {
                        return Some(Restart {
                            delay: due.duration_since(now),
                            new_attempt: false,
                        });
                    }
                    if now.duration_since(due) >= settings.reset_threshold {
                        self.attempts = 0;
                    }
                }
                if self.attempts >= settings.attempts {
                    return None;
                }
                let delay = settings.delay(self.attempts, &mut self.random);
                self.due = Some(now + delay);
                delay
            }
        };
        self.attempts = self.attempts.saturating_add(1);
        Some(Restart { delay, new_attempt: true })
    }
}
