//! Seeded runs of a whole system: a pool, its workers, several jobs and some direct users.
//!
//! Each run is a *storm* of faults and then a *calm*, in which every job must end. The promises
//! are checked after every step, against records that the test keeps itself.
//!
//! `SLOTWHEEL_SEEDS` is the number of seeds, and `SLOTWHEEL_FIRST_SEED` the first. A run of one
//! seed prints all its steps.

mod archive;
mod audit;
mod books;
mod crash;
mod cutter;
mod fleet;
mod journal;
mod manager;
mod network;
mod plans;
mod run;
mod site;
#[path = "../support/size.rs"]
mod size;
mod storm;
mod supply;
mod teams;
mod tenants;
mod traps;
mod world;

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use cutter::Cutter;
use journal::Journal;
use manager::{Manager, Offers};
use size::{quick_or_thorough, size};
use world::{Setup, World};

/// A simulation that no longer gets to one of these has stopped testing it.
const MUST_BE_REACHED: &[&str] = &[
    "Default finished",
    "Default stopped",
    "Adaptive finished",
    "Adaptive stopped",
    "AdaptiveBatch finished",
    "Speculative finished",
    "concurrent attempts",
    "rescale",
    "job failed",
    "job canceled",
    "job suspended",
    "scheduler panicked",
    "placement or waker panicked",
    "stale report",
    "stale handle",
    "outdated registration",
    "idle expiry",
    "due slot kept",
    "slot restored",
    "slot earmarked",
    "lease lost",
    "heartbeat timeout",
    "worker replaced",
    "worker drained",
    "leader changed",
    "bulk granted",
    "request timed out",
    "finished task spared",
    "finished task reopened",
    "record cut off",
    "finished beside a broken worker",
    "several endless jobs",
    "time limit",
    "unrecoverable",
];

/// The same for the runs with queues.
const MUST_BE_REACHED_WITH_QUEUES: &[&str] = &[
    "batch task preempted",
    "streaming job preempted",
    "queue at its maximum",
    "queue below its guarantee",
    "rescale",
    "bulk granted",
    "lease lost",
];

/// The same for the runs on cut slots, with queues and without.
const MUST_BE_REACHED_WHEN_CUT: &[&str] = &[
    "Default finished",
    "Adaptive stopped",
    "AdaptiveBatch finished",
    "Speculative finished",
    "rescale",
    "slot recut",
    "slot aged",
    "slot discarded",
    "arrangement granted",
    "request impossible",
    "request timed out",
    "lease lost",
    "leader changed",
    "worker drained",
];

/// The runs with queues and a cluster that are known to fail; docs/verification.md says why.
const KNOWN_TO_FAIL_WHEN_CUT: &[u64] = &[2235, 6151];

/// One seed in this many runs twice, for promise 8.
const REPLAY_EVERY: u64 = 16;

fn simulate<M: Manager>(setup: Setup, journal: &Journal) -> Result<(), String> {
    let run = AssertUnwindSafe(|| World::<M>::new(setup, journal).run());
    panic::catch_unwind(run).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned()
    })
}

/// Runs one seed twice with its steps written down, and gives them if they are the same.
fn replay<M: Manager>(setup: Setup) -> Result<Vec<String>, String> {
    let [first, second] = [(); 2].map(|()| {
        let journal = Journal::verbose();
        let outcome = simulate::<M>(setup, &journal);
        journal.note(format_args!("{outcome:?}"));
        journal.into_lines()
    });
    match first.iter().zip(&second).find(|(first, second)| first != second) {
        Some((first, second)) => Err(format!("promise 8: `{first}` replayed as `{second}`")),
        None => Ok(first),
    }
}

/// The failed seeds, a few at most, and all that the others reached.
fn survey<M: Manager>(
    seeds: impl Iterator<Item = u64>,
    has_queues: bool,
) -> (Vec<(u64, String)>, BTreeSet<&'static str>) {
    let journal = Journal::default();
    let failure = |seed| {
        let setup = Setup { seed, has_queues };
        let replayed =
            || if seed % REPLAY_EVERY == 0 { replay::<M>(setup).map(drop) } else { Ok(()) };
        Some((seed, simulate::<M>(setup, &journal).and_then(|()| replayed()).err()?))
    };
    (seeds.filter_map(failure).take(10).collect(), journal.into_reached())
}

/// Seeds beyond the usual 200 that have found a fault.
#[test]
fn the_promises_hold_in_runs_that_few_seeds_bring_about() {
    assert_eq!(survey::<Offers>([6412, 9509, 9611, 25_166].into_iter(), false).0, []);
}

#[test]
fn rare_cases_with_queues_keep_the_promises() {
    let seeds = [6437, 336, 395, 1363, 2115, 3098, 3483, 11_647, 22_205];
    assert_eq!(
        survey::<Offers>(seeds.into_iter().take(quick_or_thorough(2, seeds.len())), true).0,
        []
    );
}

#[test]
fn the_promises_hold_under_faults_and_every_job_ends_after_them() {
    run_seeds::<Offers>(false, MUST_BE_REACHED, &[]);
}

#[test]
fn so_they_do_with_queues_whose_limits_and_guarantees_hold_too() {
    run_seeds::<Offers>(true, MUST_BE_REACHED_WITH_QUEUES, &[]);
}

#[test]
fn so_they_do_on_cut_slots_whose_capacity_and_constraints_hold_too() {
    run_seeds::<Cutter>(false, MUST_BE_REACHED_WHEN_CUT, &[]);
}

#[test]
fn so_they_do_on_cut_slots_with_queues() {
    let must_be_reached = [MUST_BE_REACHED_WHEN_CUT, MUST_BE_REACHED_WITH_QUEUES].concat();
    run_seeds::<Cutter>(true, &must_be_reached, KNOWN_TO_FAIL_WHEN_CUT);
}

#[test]
fn rare_cases_on_cut_slots_keep_the_promises() {
    let (failures, _) = survey::<Cutter>([6080, 9959, 10664].into_iter(), true);
    assert_eq!(failures, []);
    // A slot that is put back meets a block of its worker, and the host must hear that it has gone.
    assert_eq!(survey::<Cutter>([9665].into_iter(), false).0, []);
}

fn run_seeds<M: Manager>(has_queues: bool, must_be_reached: &[&str], known_to_fail: &[u64]) {
    let (first, count) =
        (size("SLOTWHEEL_FIRST_SEED", 0), size("SLOTWHEEL_SEEDS", quick_or_thorough(2, 200)));
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let (mut failures, mut reached) = (Vec::new(), BTreeSet::new());
    thread::scope(|scope| {
        let part = |offset| (first..first + count).skip(offset).step_by(threads);
        let parts: Vec<_> = (0..threads)
            .map(part)
            .map(|seeds| scope.spawn(move || survey::<M>(seeds, has_queues)))
            .collect();
        for (failed, seen) in parts.into_iter().map(|part| part.join().unwrap()) {
            failures.extend(failed);
            reached.extend(seen);
        }
    });
    // A seed that is replayed by itself shows its failure.
    failures.retain(|(seed, _)| count == 1 || !known_to_fail.contains(seed));
    failures.sort();

    let shown = if count == 1 { Some(first) } else { failures.first().map(|failure| failure.0) };
    if let Some(seed) = shown {
        let steps =
            replay::<M>(Setup { seed, has_queues }).unwrap_or_else(|difference| vec![difference]);
        let from = if count == 1 { 0 } else { steps.len().saturating_sub(40) };
        println!("seed {seed}:\n{}", steps[from..].join("\n"));
    }
    let lines: Vec<_> = failures.iter().map(|(seed, why)| format!("seed {seed}: {why}")).collect();
    let advice = "replay one with SLOTWHEEL_SEEDS=1 SLOTWHEEL_FIRST_SEED=<seed>";
    assert!(failures.is_empty(), "{advice}\n{}", lines.join("\n"));

    let missed: Vec<_> = must_be_reached.iter().filter(|&case| !reached.contains(case)).collect();
    assert!(count < 200 || missed.is_empty(), "no seed reached {missed:?}");
}
