//! What a check prints.

use std::process::Command;

use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, SlotInfo};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::sync::AtomicUsize;
use slotwheel::sync::Ordering::Relaxed;
use slotwheel::time::ManualClock;
use slotwheel::{Pool, Profile, Registration, SlotRef};
use slotwheel_loom::{Model, PlacementCheck, SchedulerCheck, race};

use crate::counters::add;

/// Counts each worker's leases, from zero when it registers.
#[derive(Default)]
struct Afresh<const RACY: bool>([AtomicUsize; 4]);

impl<const RACY: bool> Placement for Afresh<RACY> {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        None
    }
    fn on_register(&self, worker: usize, _: &Attributes) {
        self.0[worker].store(0, Relaxed);
    }
    fn on_acquire(&self, slot: SlotInfo) {
        add(&self.0[slot.worker()], 1, RACY);
    }
    fn on_release(&self, slot: SlotInfo) {
        add(&self.0[slot.worker()], -1, false);
    }
}

fn afresh<const RACY: bool>() -> PlacementCheck<Afresh<RACY>> {
    PlacementCheck::new(Afresh::default).invariant("it knows each worker's leases", |own, pool| {
        pool.workers().all(|worker| own.0[worker].load(Relaxed) == pool.leased(worker))
    })
}

/// Runs the ignored test of this name, and gives whether it passed and its lines, with single spaces.
fn output_of(test: &str, trace: &str) -> (bool, String) {
    let mut run = Command::new(std::env::current_exe().unwrap());
    run.args([&format!("reports::{test}"), "--exact", "--ignored", "--nocapture"]);
    let output = run.env("SLOTWHEEL_LOOM_TRACE", trace).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let tidy = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    (output.status.success(), Vec::from_iter(text.lines().map(tidy)).join("\n"))
}

#[test]
#[ignore = "another test reads its output"]
fn a_racy_placement() {
    afresh::<true>().run();
}

#[test]
#[ignore = "another test reads its output"]
fn a_placement_and_a_scheduler_that_pass() {
    afresh::<false>().run();
    SchedulerCheck::new(DefaultScheduler::new).preemptions(3).run();
}

#[test]
fn all_races_run_after_a_failure_and_the_trace_has_the_users_lines() {
    let (has_passed, text) = output_of("a_racy_placement", "");
    assert!(!has_passed);
    for line in [
        "FAILED acquire against acquire, one worker the invariant",
        "passed release against release, one worker",
        "FAILED acquire against release, one slot",
        "on_acquire for worker 0",
        "counters.rs:",
    ] {
        assert!(text.contains(line), "no {line:?} in:\n{text}");
    }
}

#[test]
#[ignore = "another test reads its output"]
fn a_wrong_model() {
    Model::new("the first thread wins").check(|| {
        let (pool, mut driver) = Pool::builder().clock(ManualClock::new()).build().unwrap();
        let any = pool.profile(Profile::Any).unwrap();
        let worker = driver.register(1, Registration::new()).unwrap();
        driver.offer(worker, &any, [(7, ())]).unwrap();
        let (first, _) = race(|| pool.try_acquire(&any), || pool.try_acquire(&any));
        assert!(first.is_some(), "the first thread has lost");
    });
}

#[test]
fn the_kernels_steps_are_folded_unless_asked_for() {
    let (folded, whole) = (output_of("a_wrong_model", "").1, output_of("a_wrong_model", "all").1);
    assert!(folded.contains("steps of the kernel)") && !folded.contains("cell.rs:"), "{folded}");
    assert!(whole.contains("cell.rs:") && !whole.contains("steps of the kernel)"), "{whole}");
}

#[test]
#[should_panic(expected = "Loom sees only the atomics and locks of `slotwheel::sync`")]
fn state_that_loom_cannot_see_is_pointed_out() {
    #[derive(Default)]
    struct Unseen(std::sync::atomic::AtomicUsize);

    impl Placement for Unseen {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            free.on_worker(self.0.fetch_add(1, Relaxed) % 2)
        }
    }

    PlacementCheck::new(Unseen::default).strict().run();
}

#[test]
fn a_summary_has_what_was_skipped_what_is_doubtful_and_what_was_not_called() {
    let (has_passed, text) = output_of("a_placement_and_a_scheduler_that_pass", "");
    assert!(has_passed, "{text}");
    for line in [
        "building this test with loom",
        "skipped acquire against offer, two workers its hooks share nothing",
        "warned release against reuse of a worker's index, one slot the invariant",
        "slotwheel-loom warns: strategies::reports::Afresh<false>: release against reuse",
        "passed two jobs on one thread against loss",
        "on_checkpoint_completed, on_checkpoint_failed.",
    ] {
        assert!(text.contains(line), "no {line:?} in:\n{text}");
    }
}

#[test]
#[should_panic(expected = "FAILED   release against reuse of a worker's index")]
fn a_strict_check_fails_instead_of_warning() {
    afresh::<false>().strict().run();
}

#[test]
#[ignore = "another test reads its output"]
fn a_panic_only_under_loom() {
    afresh::<false>().run();
    if cfg!(slotwheel_loom) {
        panic!("after the models");
    }
}

#[test]
fn a_panic_outside_the_models_fails_the_test() {
    let (has_passed, text) = output_of("a_panic_only_under_loom", "");
    assert!(!has_passed && text.contains("after the models"), "{text}");
}
