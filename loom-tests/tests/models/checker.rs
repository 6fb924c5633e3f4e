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
