//! What is known about the execution that is running.
//!
//! Loom runs all threads of a model on one real thread, so this is a thread-local.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::mem;
use std::panic::Location;

use super::steps::{Access, Action, Step, is_in_kernel};

/// Loom has five threads. One is its own, and one runs the model.
pub(super) const MAX_RACERS: usize = 3;
/// An execution this long is taken to be spinning.
const MAX_ACCESSES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    SetUp,
    Race,
    Inspection,
}

#[derive(Default)]
pub(super) struct Execution {
    pub(super) phase: Phase,
    pub(super) words_made: usize,
    /// The words that threads are known to share, by order of creation.
    pub(super) shared: BTreeSet<usize>,
    /// Whether this execution has added to `shared`. Loom has then missed some of its
    /// synchronisation, so the rest of it runs on plain values.
    pub(super) has_learned: bool,
    pub(super) steps: Vec<Step>,
    pub(super) accesses: usize,
    /// What to run in the middle of a call, once `accesses` has reached this number.
    pub(super) interruption: Option<(usize, Box<dyn FnOnce()>)>,
    pub(super) has_frozen: bool,
    /// Where each thread is, if the kernel is [folded](super::control::fold_kernel).
    pub(super) places: Option<[Place; MAX_RACERS]>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) is_in_hook: bool,
    /// Whether its next access, if that is the kernel's, belongs to the same step as its last.
    pub(super) is_in_step: bool,
    /// The locks and shared words that its hook has used: in all, and from its own lines.
    pub(super) uses: (usize, usize),
}

/// How loom is shown an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    InFull,
    /// Another thread may run first, but it sees the latest value.
    BeginsStep,
    /// Neither.
    WithinStep,
}

thread_local!(pub(super) static EXECUTION: RefCell<Option<Execution>> = const { RefCell::new(None) });
loom::thread_local!(static RACER: Cell<usize> = Cell::new(0));

/// `access` must not call loom, which may switch threads.
pub(super) fn with<R>(access: impl FnOnce(&mut Execution) -> R) -> R {
    EXECUTION.with_borrow_mut(|execution| {
        access(execution.as_mut().expect(
            "with `--cfg slotwheel_loom`, slotwheel runs only inside a model of slotwheel-loom",
        ))
    })
}

/// The calling thread's place in the race, if one is on.
pub(super) fn racer() -> Option<usize> {
    with(|now| now.phase == Phase::Race).then(|| RACER.with(Cell::get))
}

pub(super) fn become_racer(racer: usize) {
    RACER.with(|own| own.set(racer));
}

/// Whether loom is being shown the accesses to memory.
pub(super) fn is_modelled() -> bool {
    with(|now| now.phase == Phase::Race && !now.has_learned)
}

/// Comes before each access to an atomic or a lock. It is where a thread can be frozen.
pub(super) fn begin_access() {
    let (accesses, interruption) = with(|now| {
        now.accesses += 1;
        (now.accesses, now.interruption.take_if(|(due, _)| *due < now.accesses))
    });
    assert!(accesses < MAX_ACCESSES, "a thread spins, and waits for one that is not running");
    if let Some((_, interruption)) = interruption {
        with(|now| now.has_frozen = true);
        interruption();
        with(|now| now.has_frozen = false);
    }
}

/// Comes before each access that loom is shown.
#[track_caller]
pub(super) fn classify(racer: usize) -> Shown {
    let at = Location::caller();
    with(|now| {
        let Some(places) = &mut now.places else { return Shown::InFull };
        let place = &mut places[racer];
        let is_users = place.is_in_hook && !is_in_kernel(at);
        place.uses = (place.uses.0 + 1, place.uses.1 + usize::from(is_users));
        match (is_users, mem::replace(&mut place.is_in_step, !is_users)) {
            (true, _) => Shown::InFull,
            (false, false) => Shown::BeginsStep,
            (false, true) => Shown::WithinStep,
        }
    })
}

/// Changes what is known of the calling thread, if it is in a race whose kernel is folded.
pub(super) fn change_place(change: impl FnOnce(&mut Place)) {
    if let Some(racer) = racer() {
        with(|now| now.places.as_mut().map(|places| change(&mut places[racer])));
    }
}

#[track_caller]
pub(super) fn record(racer: usize, access: Access) {
    let action = Action::Access(access, Location::caller());
    with(|now| now.steps.push(Step { racer: Some(racer), action }));
}

/// Runs `steps` of a race as part of the step before, with no switch of threads between them.
pub(super) fn without_switching<R>(steps: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = steps();
    loom::explore();
    result
}
