//! Histories of real threads on a small pool, checked against a sequential model.
//!
//! `SLOTWHEEL_HISTORIES` is how many to record for each placement.

mod check;
mod model;
mod record;
#[path = "../support/size.rs"]
mod size;

use slotwheel::placement::{AnyPlacement, FirstFree, Locality, Packed, Spread};

use check::{check, overlaps};
use model::{Call, Effect, Step, TIMEOUT, Verb};
use size::size;

fn check_recorded(placement: fn() -> AnyPlacement) {
    let (mut overlapping, mut empty) = (0, 0);
    for seed in 0..size("SLOTWHEEL_HISTORIES", 10) {
        let history = record::record(placement(), seed);
        if let Err(flaw) = check(&history) {
            // Threads do not replay, so the history is all the evidence there will be.
            history.iter().for_each(|call| println!("{call:?}"));
            panic!("{flaw}");
        }
        overlapping += history.windows(2).filter(|pair| overlaps(&pair[0], &pair[1])).count();
        empty += history.iter().filter(|call| matches!(call.verb, Verb::Empty { .. })).count();
    }
    println!("{overlapping} calls overlapped the next, and {empty} acquires were empty");
    assert!(overlapping > 0 && empty > 0, "the histories show no race, or no empty acquire");
}

#[test]
fn first_free() {
    check_recorded(|| AnyPlacement::FirstFree(FirstFree));
}

#[test]
fn locality() {
    check_recorded(|| AnyPlacement::Locality(Locality::new()));
}

#[test]
fn spread() {
    check_recorded(|| AnyPlacement::Spread(Spread::new()));
}

#[test]
fn packed() {
    check_recorded(|| AnyPlacement::Packed(Packed::new()));
}

const OFFER: Step = Step::Offer { at: 0 };
const RELEASE: Step = Step::Release { at: 0 };

/// Each call has a thread of its own, and two slots are free before the first.
fn written(calls: &[(u64, u64, Verb, Option<Effect>)]) -> Result<(), String> {
    let offers = [0, 1].map(|slot| (2 * slot, 2 * slot + 1, Verb::Other, Some((slot, OFFER))));
    let call = |(thread, &(start, end, verb, effect)): (_, &(_, _, _, Option<_>))| Call {
        thread,
        start,
        end,
        verb,
        effects: effect.into_iter().collect(),
    };
    check(&offers.iter().chain(calls).enumerate().map(call).collect::<Vec<_>>())
}

fn on_one_slot(steps: &[(u64, u64, Step)]) -> Result<(), String> {
    let call = |&(start, end, step)| (start, end, Verb::Other, Some((0, step)));
    written(&steps.iter().map(call).collect::<Vec<_>>())
}

#[test]
fn the_checker_reorders_only_calls_that_overlap() {
    assert_eq!(
        on_one_slot(&[(10, 11, Step::Take), (12, 15, Step::Take), (13, 14, RELEASE)]),
        Ok(())
    );
    assert!(on_one_slot(&[(10, 11, Step::Take), (12, 13, Step::Take), (14, 15, RELEASE)]).is_err());
}

#[test]
fn the_checker_refuses_each_broken_promise() {
    let (due, early) = (Step::Expire { at: TIMEOUT + 1 }, Step::Expire { at: TIMEOUT });
    assert_eq!(on_one_slot(&[(10, 11, due)]), Ok(()));
    for steps in [
        &[early][..],
        &[Step::Take, due],
        &[due, Step::Take],
        &[Step::SeeGone],
        &[Step::Take, Step::Return],
        &[Step::Take, Step::Tokenise(1), Step::Redeem(1), Step::Redeem(1)],
        &[Step::Take, Step::Tokenise(1), Step::FailToRedeem(1)],
    ] {
        let timed = (10..).step_by(2).zip(steps).map(|(start, &step)| (start, start + 1, step));
        assert!(on_one_slot(&timed.collect::<Vec<_>>()).is_err(), "{steps:?} passed");
    }
}

#[test]
fn an_empty_acquire_is_not_a_snapshot() {
    let step = |start, slot, step| (start, start + 1, Verb::Other, Some((slot, step)));
    let empty = (20, 30, Verb::Empty { wants_gpu: false }, None);
    // One of the two slots is free at every moment, but neither is throughout.
    let relay = [step(10, 0, Step::Take), empty, step(22, 0, RELEASE), step(24, 1, Step::Take)];
    assert_eq!(written(&relay), Ok(()));

    let bystander = (21, 22, Verb::Other, None);
    assert!(written(&[step(10, 0, Step::Take), empty]).is_err());
    assert_eq!(written(&[step(10, 0, Step::Take), empty, bystander]), Ok(()), "one is in transit");
    assert!(written(&[empty, bystander]).is_err(), "one call cannot hide two");
}
