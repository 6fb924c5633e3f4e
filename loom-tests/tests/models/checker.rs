//! The checker itself: litmus tests whose outcomes the memory model fixes, and its reports.

use slotwheel::sync::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use slotwheel::sync::{AtomicU32, Mutex, fence};
use slotwheel_loom::{Model, note, race, race3};

fn store_buffering(write: Ordering, between: Option<Ordering>, read: Ordering) -> (u32, u32) {
    let words = [AtomicU32::new(0), AtomicU32::new(0)];
    let side = |own: usize| {
        words[own].swap(1, write);
        between.into_iter().for_each(fence);
        words[1 - own].load(read)
    };
    race(|| side(0), || side(1))
}

#[test]
fn only_seq_cst_forbids_store_buffering() {
    let (ordered, all) = ([(0, 1), (1, 0), (1, 1)], [(0, 0), (0, 1), (1, 0), (1, 1)]);
    Model::new("SeqCst").reaches(ordered, || store_buffering(SeqCst, None, SeqCst));
    Model::new("fences").reaches(ordered, || store_buffering(Relaxed, Some(SeqCst), Relaxed));
    Model::new("a weak write").reaches(all, || store_buffering(AcqRel, None, SeqCst));
    Model::new("a weak read").reaches(all, || store_buffering(SeqCst, None, Acquire));
}

fn message_passing(write: Ordering, read: Ordering) -> Option<u32> {
    let (data, flag) = (AtomicU32::new(0), AtomicU32::new(0));
    let send = || {
        data.store(7, Relaxed);
        flag.store(1, write);
    };
    race(send, || (flag.load(read) == 1).then(|| data.load(Relaxed))).1
}

#[test]
fn only_release_and_acquire_pass_a_message() {
    let torn = [None, Some(0), Some(7)];
    Model::new("both").reaches([None, Some(7)], || message_passing(Release, Acquire));
    Model::new("no release").reaches(torn, || message_passing(Relaxed, SeqCst));
    Model::new("no acquire").reaches(torn, || message_passing(SeqCst, Relaxed));
}

/// Loom alone sees only the old value here.
#[test]
fn a_load_races_with_a_write_that_follows_another_load() {
    let outcomes = [(0, 0), (0, 1), (1, 0), (1, 1)];
    Model::new("two loads against a load and a store").reaches(outcomes, || {
        let word = AtomicU32::new(0);
        let increment = || word.store(word.load(SeqCst) + 1, SeqCst);
        let (first, second, ()) = race3(|| word.load(SeqCst), || word.load(SeqCst), increment);
        (first, second)
    });
}

/// Loom alone also ends with the swap's value after the swap has read zero.
#[test]
fn a_store_does_not_split_a_swap() {
    Model::new("swap against store").reaches([(0, 1), (1, 2)], || {
        let word = AtomicU32::new(0);
        let (swapped, ()) = race(|| word.swap(2, Relaxed), || word.store(1, Relaxed));
        (swapped, word.load(Relaxed))
    });
}

#[test]
fn one_cas_wins_and_the_other_sees_its_value() {
    Model::new("CAS against CAS").reaches([(Ok(0), Err(1), 1), (Err(2), Ok(0), 2)], || {
        let word = AtomicU32::new(0);
        let claim = |new| word.compare_exchange(0, new, Relaxed, Relaxed);
        let (first, second) = race(|| claim(1), || claim(2));
        (first, second, word.into_inner())
    });
}

#[test]
fn a_store_does_not_split_a_cas() {
    Model::new("CAS against store").reaches([(Ok(0), 1), (Err(1), 1)], || {
        let word = AtomicU32::new(0);
        let claim = || word.compare_exchange(0, 2, Relaxed, Relaxed);
        (race(claim, || word.store(1, Relaxed)).0, word.into_inner())
    });
}

#[test]
fn a_cas_succeeds_on_a_value_that_has_come_back() {
    Model::new("CAS against two swaps").reaches([(Ok(0), 2), (Err(1), 0), (Ok(0), 0)], || {
        let word = AtomicU32::new(0);
        let there_and_back = || [1, 0].map(|value| word.swap(value, Relaxed))[0];
        let (claimed, swapped) =
            race(|| word.compare_exchange(0, 2, Relaxed, Relaxed), there_and_back);
        (claimed, swapped)
    });
}

#[test]
fn a_cas_loop_loses_no_update() {
    Model::new("three CAS loops").preemptions(2).reaches([3], || {
        let word = AtomicU32::new(0);
        let add = || word.fetch_update(Relaxed, Relaxed, |old| Some(old + 1)).is_ok();
        race3(add, add, add);
        word.into_inner()
    });
}

/// The flag is raised by a CAS, and read by one that then succeeds if it `expects` 1, and else fails.
fn message_by_cas(
    write: Ordering,
    expects: u32,
    success: Ordering,
    failure: Ordering,
) -> Option<u32> {
    let (data, flag) = (AtomicU32::new(0), AtomicU32::new(0));
    let send = || {
        data.store(7, Relaxed);
        flag.compare_exchange(0, 1, write, Relaxed)
    };
    let receive = || {
        let (Ok(seen) | Err(seen)) = flag.compare_exchange(expects, 2, success, failure);
        (seen == 1).then(|| data.load(Relaxed))
    };
    race(send, receive).1
}

#[test]
fn a_cas_has_the_ordering_of_the_way_it_ends() {
    let (whole, torn) = ([None, Some(7)], [None, Some(0), Some(7)]);
    Model::new("success").reaches(whole, || message_by_cas(Release, 1, Acquire, Relaxed));
    Model::new("failure").reaches(whole, || message_by_cas(Release, 9, Relaxed, Acquire));
    Model::new("a weak success").reaches(torn, || message_by_cas(Release, 1, Relaxed, Acquire));
    Model::new("a weak failure").reaches(torn, || message_by_cas(Release, 9, SeqCst, Relaxed));
    Model::new("no release").reaches(torn, || message_by_cas(Relaxed, 1, SeqCst, SeqCst));
}

#[test]
fn a_cas_that_fails_releases_nothing() {
    Model::new("a failed CAS against a swap").reaches([(false, 0), (true, 0), (true, 7)], || {
        let (data, flag, is_done) = (AtomicU32::new(0), AtomicU32::new(0), AtomicU32::new(0));
        let fail = || {
            data.store(7, Relaxed);
            flag.compare_exchange(9, 1, SeqCst, SeqCst).expect_err("it is never 9");
            is_done.store(1, Relaxed);
        };
        let follow = || {
            let has_failed = is_done.load(Relaxed) == 1;
            flag.swap(2, SeqCst);
            (has_failed, if has_failed { data.load(Relaxed) } else { 0 })
        };
        race(fail, follow).1
    });
}

#[test]
fn a_relaxed_cas_carries_a_release_on() {
    Model::new("a release sequence").reaches([None, Some(7)], || {
        let (data, flag) = (AtomicU32::new(0), AtomicU32::new(0));
        let send = || {
            data.store(7, Relaxed);
            flag.store(1, Release);
        };
        let pass_on = || flag.compare_exchange(1, 2, Relaxed, Relaxed);
        race3(send, pass_on, || (flag.load(Acquire) == 2).then(|| data.load(Relaxed))).2
    });
}

#[test]
fn only_a_seq_cst_cas_forbids_store_buffering() {
    let buffering = |write| {
        let words = [AtomicU32::new(0), AtomicU32::new(0)];
        let side = |own: usize| {
            words[own].compare_exchange(0, 1, write, Relaxed).expect("nobody else writes it");
            words[1 - own].load(SeqCst)
        };
        race(|| side(0), || side(1))
    };
    Model::new("SeqCst").reaches([(0, 1), (1, 0), (1, 1)], move || buffering(SeqCst));
    Model::new("AcqRel").reaches([(0, 0), (0, 1), (1, 0), (1, 1)], move || buffering(AcqRel));
}

#[test]
fn a_spin_lock_is_as_good_as_its_orderings() {
    let count_under_lock = |unlock| {
        let (lock, count) = (AtomicU32::new(0), AtomicU32::new(0));
        let add = || {
            while lock.compare_exchange_weak(0, 1, Acquire, Relaxed).is_err() {}
            count.store(count.load(Relaxed) + 1, Relaxed);
            lock.store(0, unlock);
        };
        race(add, add);
        count.into_inner()
    };
    Model::new("Release").reaches([2], move || count_under_lock(Release));
    Model::new("Relaxed").reaches([1, 2], move || count_under_lock(Relaxed));
}

#[test]
#[should_panic(expected = "a thread loops")]
fn a_spin_that_nothing_ends_fails() {
    Model::new("a wait for the wrong value").check(|| {
        let word = AtomicU32::new(0);
        race(|| while word.load(SeqCst) != 2 {}, || word.store(1, SeqCst));
    });
}

/// Two threads of three steps interleave in 20 ways, and each bound must reach its own.
#[test]
fn the_bound_counts_preemptions() {
    let preemptions = |order: u32| ((order ^ order >> 1) & 0b11111).count_ones() - 1;
    let deeper = std::env::var("SLOTWHEEL_LOOM_DEEPER").map_or(0, |text| text.parse().unwrap());
    for bound in 1..=4u32 {
        let in_force = bound.saturating_add_signed(deeper).max(1);
        let orders = (0..64u32).filter(|order| order.count_ones() == 3);
        let within = orders.filter(|&order| preemptions(order) <= in_force);
        Model::new("three steps each").preemptions(bound as u8).reaches(within, move || {
            let (clock, order) = (AtomicU32::new(0), AtomicU32::new(0));
            let ticks = || (0..3).map(|_| 1 << clock.fetch_add(1, SeqCst)).sum::<u32>();
            order.store(race(ticks, ticks).0, Relaxed);
            order.into_inner()
        });
    }
}

#[test]
#[should_panic(expected = "it has only one execution")]
fn one_execution_is_no_check() {
    Model::new("atomics that loom cannot see").check(|| {
        let unseen = std::sync::atomic::AtomicU32::new(0);
        race(|| unseen.fetch_add(1, SeqCst), || unseen.fetch_add(1, SeqCst));
    });
}

#[test]
#[should_panic(expected = "reached [3]")]
fn an_outcome_that_is_never_reached_fails() {
    Model::new("two increments").reaches([2, 3], || {
        let word = AtomicU32::new(0);
        race(|| word.fetch_add(1, Relaxed), || word.fetch_add(1, Relaxed));
        word.into_inner()
    });
}

#[test]
#[should_panic(expected = "thread 2  has read 0")]
fn a_failure_prints_its_steps() {
    Model::new("a lost update").reaches([2], || {
        let word = AtomicU32::new(0);
        let increment = || {
            let read = word.load(SeqCst);
            note(format_args!("has read {read}"));
            word.store(read + 1, SeqCst);
        };
        race(increment, increment);
        word.into_inner()
    });
}

#[test]
#[should_panic(expected = "every thread waits")]
fn a_deadlock_fails() {
    Model::new("two locks in two orders").check(|| {
        let locks = [Mutex::new(()), Mutex::new(())];
        let both = |first: usize| drop((locks[first].lock(), locks[1 - first].lock()));
        race(|| both(0), || both(1));
    });
}
