//! Memory follows the number of timers, not the number of calls.

use allocation_counter::measure;
use fastrand::Rng;
use slotwheel_timer::{Key, Polled, Wheel};

const TIMERS: u32 = 2000;
const CALLS: usize = 150_000;

/// Gives `step` a wheel with its keys `CALLS` times, and checks the peak memory.
fn stays_bounded(mut step: impl FnMut(&mut Wheel<u32>, &mut Key, &mut Rng)) {
    let mut rng = Rng::with_seed(1);
    let usage = measure(|| {
        let mut wheel = Wheel::new();
        wheel.insert(100, 0);
        assert!(matches!(wheel.poll(100, &mut 1), Polled::Fired { .. }));
        let mut keys: Vec<_> = (0..TIMERS).map(|timer| wheel.insert(70_000, timer)).collect();
        for _ in 0..CALLS {
            let timer = rng.usize(..keys.len());
            step(&mut wheel, &mut keys[timer], &mut rng);
        }
    });
    // A record kept for each call would take 1.2 MB.
    assert!(usage.bytes_max < 300_000, "{} bytes", usage.bytes_max);
}

#[test]
fn a_new_wheel_allocates_nothing() {
    assert_eq!(measure(|| assert!(Wheel::<u64>::new().is_empty())).count_total, 0);
}

#[test]
fn endless_rearming_without_polls() {
    stays_bounded(|wheel, key, rng| assert!(wheel.rearm(*key, rng.u64(100..5000))));
}

#[test]
fn endless_rearming_into_the_past() {
    stays_bounded(|wheel, key, rng| assert!(wheel.rearm(*key, rng.u64(..100))));
}

#[test]
fn endless_canceling_and_inserting() {
    stays_bounded(|wheel, key, _| {
        let payload = wheel.cancel(*key).unwrap();
        *key = wheel.insert(u64::MAX, payload);
    });
}

#[test]
fn endless_rearming_into_a_cascade_that_is_starved_of_budget() {
    stays_bounded(|wheel, key, rng| {
        assert!(wheel.rearm(*key, 100_000));
        if rng.u8(..8) == 0 {
            assert!(!matches!(wheel.poll(70_000, &mut 1), Polled::Fired { .. }));
        }
    });
}
