//! Cases that other timer wheels have got wrong.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Mutex;
use std::{iter, thread};

use slotwheel_timer::{Polled, Wheel};

fn next_due<T>(wheel: &mut Wheel<T>, now: u64) -> Option<T> {
    match wheel.poll(now, &mut { usize::MAX }) {
        Polled::Fired { payload, .. } => Some(payload),
        Polled::Idle => None,
        Polled::OutOfBudget => panic!("an endless budget ran out"),
    }
}

fn all_due<T>(wheel: &mut Wheel<T>, now: u64) -> Vec<T> {
    iter::from_fn(|| next_due(wheel, now)).collect()
}

/// A wheel on which a timer has fired at `now`.
fn wheel_at(now: u64) -> Wheel<char> {
    let mut wheel = Wheel::new();
    wheel.insert(now, '-');
    assert_eq!(all_due(&mut wheel, now), ['-']);
    wheel
}

#[test]
fn a_far_timer_does_not_hide_a_near_one_across_a_boundary() {
    for bit in [30, 32, 36, 56, 63] {
        let boundary = 1 << bit;
        let mut wheel = wheel_at(boundary - 2);
        wheel.insert(u64::MAX - 5, 'f');
        wheel.insert(boundary + 3, 'n');
        assert_eq!(wheel.next_deadline(), Some(boundary + 3));
        assert_eq!(all_due(&mut wheel, boundary + 2), []);
        assert_eq!(all_due(&mut wheel, boundary + 3), ['n']);
    }
}

#[test]
fn the_largest_deadline_is_an_ordinary_one() {
    let mut wheel = Wheel::new();
    let key = wheel.insert(u64::MAX, 'a');
    assert_eq!(all_due(&mut wheel, u64::MAX - 1), []);
    assert_eq!((wheel.deadline(key), wheel.next_deadline()), (Some(u64::MAX), Some(u64::MAX)));
    assert_eq!(all_due(&mut wheel, u64::MAX), ['a']);
}

#[test]
fn a_top_level_timer_at_a_large_clock_value_is_not_early() {
    let now = 0xf0 << 56;
    let mut wheel = wheel_at(now);
    wheel.insert(now + (1 << 58), 'a');
    assert!((0..58).all(|bit| all_due(&mut wheel, now + (1 << bit)).is_empty()));
    assert_eq!(all_due(&mut wheel, now + (1 << 58)), ['a']);
}

#[test]
fn past_deadlines_fire_next_and_leave_far_timers_alone() {
    let mut wheel = wheel_at(1000);
    wheel.insert(1_000_000, 'f');
    wheel.insert(700, 'b');
    wheel.insert(3, 'a');
    wheel.insert(1001, 'c');
    assert_eq!(all_due(&mut wheel, 1000), ['a', 'b']);
    assert_eq!(all_due(&mut wheel, 999_999), ['c']);
    assert_eq!(all_due(&mut wheel, 1_000_000), ['f']);
}

#[test]
fn having_been_overdue_leaves_no_mark_on_a_reused_entry() {
    let mut wheel = wheel_at(100);
    let old = wheel.insert(5, 'o');
    assert!(wheel.rearm(old, 200));
    assert_eq!(all_due(&mut wheel, 100), []);
    assert_eq!(wheel.cancel(old), Some('o'));

    let new = wheel.insert(300, 'n');
    assert!(!wheel.rearm(old, 0) && wheel.cancel(old).is_none());
    assert_eq!(all_due(&mut wheel, 299), []);
    assert_eq!(wheel.deadline(new), Some(300));
}

#[test]
fn a_due_but_undelivered_timer_can_be_canceled_or_rearmed() {
    let mut wheel = Wheel::new();
    let [_, canceled, rearmed] = ['a', 'b', 'c'].map(|name| wheel.insert(64, name));
    assert_eq!(next_due(&mut wheel, 64), Some('a'));
    assert_eq!(wheel.cancel(canceled), Some('b'));
    assert!(wheel.rearm(rearmed, 65));
    assert_eq!(all_due(&mut wheel, 64), []);
    assert_eq!(all_due(&mut wheel, 65), ['c']);
}

#[test]
fn a_sleeper_learns_of_an_earlier_deadline() {
    let mut wheel = wheel_at(3);
    wheel.insert(900, 'b');
    let key = wheel.insert(200, 'a');
    for deadline in [200, 5, 1] {
        wheel.rearm(key, deadline);
        assert_eq!(wheel.next_deadline(), Some(deadline));
    }
}

#[test]
fn a_shortened_deadline_fires_at_the_new_time_only() {
    let mut wheel = Wheel::new();
    let key = wheel.insert(u64::MAX, 'a');
    wheel.rearm(key, 10);
    assert_eq!(all_due(&mut wheel, 10), ['a']);
    assert_eq!(all_due(&mut wheel, u64::MAX), []);
}

#[test]
fn canceling_while_a_bucket_drains_gives_each_timer_one_outcome() {
    let mut wheel = Wheel::new();
    let keys: Vec<_> = (0..2000).map(|timer| wheel.insert(70_000, timer)).collect();
    let mut ended = Vec::new();
    for &key in keys.iter().rev() {
        if let Polled::Fired { payload, .. } = wheel.poll(70_000, &mut 3) {
            ended.push(payload);
        }
        ended.extend(wheel.cancel(key));
    }
    ended.sort_unstable();
    assert!(wheel.is_empty() && ended.into_iter().eq(0..2000));
}

#[test]
fn a_dead_record_does_not_speak_for_the_next_timer_in_its_entry() {
    let mut wheel = Wheel::new();
    let canceled = wheel.insert(500, 'x');
    let moved = wheel.insert(500, 'b');
    wheel.insert(500, 'a');
    wheel.rearm(moved, 900);
    wheel.rearm(moved, 500);
    wheel.cancel(canceled);
    wheel.insert(500, 'c');
    assert_eq!(all_due(&mut wheel, 1000), ['a', 'b', 'c']);
}

#[test]
fn a_backlog_is_reported_and_worked_off_within_the_budget() {
    let mut wheel = Wheel::new();
    (0..1000).for_each(|timer| _ = wheel.insert(1 << 24, timer));
    let (mut fired, mut turns) = (0, 0);
    loop {
        let mut budget = 10;
        let stop = iter::repeat_with(|| wheel.poll(1 << 24, &mut budget))
            .inspect(|polled| fired += usize::from(matches!(polled, Polled::Fired { .. })))
            .find(|polled| !matches!(polled, Polled::Fired { .. }));
        turns += 1;
        if stop == Some(Polled::Idle) {
            break;
        }
    }
    // Each record is cascaded once and fired once.
    assert_eq!((fired, turns), (1000, 200));
}

#[test]
fn one_thread_cancels_while_another_drains() {
    let mut wheel = Wheel::new();
    let keys: Vec<_> = (0..1000).map(|timer| wheel.insert(7, timer)).collect();
    let wheel = Mutex::new(wheel);
    let (canceled, fired) = thread::scope(|scope| {
        let cancel = |key| wheel.lock().unwrap().cancel(key);
        let canceled = scope.spawn(move || keys.into_iter().rev().filter_map(cancel).collect());
        let fired: BTreeSet<_> =
            iter::from_fn(|| next_due(&mut wheel.lock().unwrap(), 7)).collect();
        (canceled.join().unwrap(), fired)
    });
    assert!(fired.is_disjoint(&canceled) && fired.len() + canceled.len() == 1000);
}

#[test]
fn a_jump_of_ages_costs_only_the_timers_it_passes() {
    let mut wheel = Wheel::new();
    (0..64).for_each(|bit| _ = wheel.insert(1 << bit, bit));
    let mut budget = 64 * 8;
    for bit in 0..64 {
        let fired = Polled::Fired { deadline: 1 << bit, payload: bit };
        assert_eq!(wheel.poll(u64::MAX, &mut budget), fired);
    }
}

#[test]
fn a_key_beyond_the_slab_is_stale() {
    let mut other = Wheel::new();
    let foreign = (0..5000).map(|tick| other.insert(tick, 'x')).last().unwrap();
    assert_eq!(wheel_at(0).cancel(foreign), None);
}

#[test]
fn every_payload_is_dropped_once() {
    let payload = Rc::new(());
    let mut wheel = Wheel::new();
    let keys = [1, 2, 3].map(|tick| wheel.insert(tick, Rc::clone(&payload)));
    wheel.cancel(keys[1]);
    all_due(&mut wheel, 2);
    assert_eq!(Rc::strong_count(&payload), 2);
    drop(wheel);
    assert_eq!(Rc::strong_count(&payload), 1);
}
