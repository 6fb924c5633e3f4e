//! The parts of the restart strategies that Flink's vectors leave out.

use std::time::Duration;

use slotwheel::job::{ExponentialDelay, RestartError, RestartStrategy, RestartTracker};
use slotwheel::time::Timestamp;

/// The delays when each failure comes just after the restart before it.
fn delays(settings: ExponentialDelay, count: usize) -> Vec<u128> {
    let mut tracker = RestartTracker::new(RestartStrategy::exponential_delay(settings).unwrap());
    let mut now = Timestamp::ZERO;
    let next = |_| {
        let delay = tracker.on_failure(now).unwrap().delay;
        now = now + delay + Duration::from_millis(1);
        delay.as_millis()
    };
    (0..count).map(next).collect()
}

#[test]
fn jitter_follows_its_seed_and_stays_within_its_fraction() {
    let settings = ExponentialDelay::new().multiplier(2.0).jitter(0.25);
    assert_eq!(delays(settings.seed(7), 6), delays(settings.seed(7), 6));
    let third: Vec<_> = (0..200).map(|seed| delays(settings.seed(seed), 3)[2]).collect();
    let (least, most) = (*third.iter().min().unwrap(), *third.iter().max().unwrap());
    assert!((3000..3200).contains(&least) && (4800..=5000).contains(&most), "{least} to {most}");
}

#[test]
fn a_delay_that_overflows_stays_at_the_maximum() {
    let delays = delays(ExponentialDelay::new().multiplier(1e30), 50);
    assert_eq!(delays[1..], [60_000; 49]);
}

#[test]
fn settings_out_of_range_are_refused() {
    let new = ExponentialDelay::new;
    for (settings, error) in [
        (new().initial_backoff(Duration::ZERO), RestartError::ZeroBackoff),
        (new().max_backoff(Duration::from_millis(1)), RestartError::InitialAboveMax),
        (new().multiplier(f64::NAN), RestartError::Multiplier),
        (new().jitter(f64::NAN), RestartError::Jitter),
        (new().jitter(1.5), RestartError::Jitter),
        (new().reset_threshold(Duration::ZERO), RestartError::ZeroResetThreshold),
        (new().attempts(0), RestartError::ZeroAttempts),
    ] {
        assert_eq!(RestartStrategy::exponential_delay(settings), Err(error));
    }
}
