//! What cannot be provoked or seen from Java. The comparison with Flink is in `run-tests`.

use std::time::Duration;

use slotwheel::time::Timestamp;

use super::profiles::{ANY, UNKNOWN};
use super::{Offer, SlotPool, Verdict};
use crate::boundary::contain;
use crate::error::{Error, Result};
use crate::registry::Registry;

const TIMEOUT: Duration = Duration::from_secs(1);

fn pool() -> SlotPool {
    SlotPool::new(TIMEOUT).unwrap()
}

/// Gives each worker four slots, whose handles count up from zero.
fn filled(workers: u32) -> SlotPool {
    let mut pool = pool();
    for worker in 0..workers {
        let offer = |handle: u32| Offer { id: [handle.into(), 0], profile: ANY, handle };
        let offers: Vec<_> = (4 * worker..4 * worker + 4).map(offer).collect();
        let verdicts = pool.offer((worker.to_string(), 0), &offers, true, Timestamp::ZERO).unwrap();
        assert_eq!(verdicts, [Verdict::Added; 4]);
    }
    pool
}

#[test]
fn a_panic_becomes_a_message_and_spoils_only_its_own_pool() {
    let registry = Registry::new();
    let (broken, sound) = (registry.open(pool()), registry.open(pool()));
    let outcome = contain(|| registry.with(broken, |_| -> Result<()> { panic!("pool {broken}") }));
    assert_eq!(outcome.unwrap_err(), "slotwheel panicked: pool 1");

    assert!(matches!(registry.with(broken, |_| Ok(())), Err(Error::Poisoned)));
    assert!(registry.with(sound, |_| Ok(())).is_ok());
    registry.close(broken);
    assert_eq!(registry.len(), 1);
}

#[test]
fn a_pool_that_is_closed_during_a_call_outlives_that_call() {
    let registry = Registry::new();
    let number = registry.open(filled(1));
    let free = registry.with(number, |pool| {
        registry.close(number);
        Ok(pool.totals().free)
    });
    assert_eq!(free.unwrap(), 4);
    assert_ne!(registry.open(pool()), number);
    assert!(matches!(registry.with(number, |_| Ok(())), Err(Error::Closed)));
}

#[test]
fn listing_free_slots_stops_early_and_passes_over_busy_workers() {
    let mut pool = filled(4);
    for handle in 0..5 {
        pool.reserve([handle, 0], UNKNOWN).unwrap();
    }
    assert_eq!(pool.free_slots(0, 1), (vec![5, 6, 7], Some(2)));
    assert_eq!(pool.free_slots(2, 5), ((8..16).collect(), None));
}

#[test]
fn expiry_keeps_to_its_budget_and_asks_for_another_turn() {
    let (mut pool, due) = (filled(100), Timestamp::ZERO + TIMEOUT);
    let first = pool.expire(due, 50).len();
    assert!((1..=50).contains(&first), "{first} slots expired");
    assert_eq!(pool.next_deadline(), Some(due));
    assert_eq!(pool.expire(due, usize::MAX).len(), 400 - first);
}

#[test]
fn only_profiles_in_use_count_towards_the_limit() {
    let mut pool = pool();
    for profile in 2..3000 {
        pool.change_demand(&[(profile, 1)], true).unwrap();
        pool.expire(Timestamp::ZERO, usize::MAX);
    }
    let too_many: Vec<_> = (2..3000).map(|profile| (profile, 1)).collect();
    assert!(matches!(pool.change_demand(&too_many, true), Err(Error::Profiles(_))));
    let demand: Vec<_> = pool.demand().map(|demand| (demand.profile, demand.required)).collect();
    assert_eq!(demand, [(2999, 1)]);
}
