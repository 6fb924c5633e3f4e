//! What is known about the execution that is running.
//!
//! Loom runs all threads of a model on one real thread, so this is a thread-local.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt;
use std::panic::Location;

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
}

pub(super) struct Step {
    pub(super) racer: Option<usize>,
    pub(super) action: Action,
}

pub(super) enum Action {
    Read { word: usize, value: u64, is_stale: bool, at: &'static Location<'static> },
    Write { word: usize, old: u64, new: u64, at: &'static Location<'static> },
    Lock,
    Note(String),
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

pub(super) fn record(racer: Option<usize>, action: Action) {
    with(|now| now.steps.push(Step { racer, action }));
}

/// Runs `steps` of a race as part of the step before, with no switch of threads between them.
pub(super) fn without_switching<R>(steps: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = steps();
    loom::explore();
    result
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.racer {
            Some(racer) => write!(f, "thread {}  ", racer + 1)?,
            None => f.write_str("model     ")?,
        }
        match &self.action {
            Action::Read { word, value, is_stale, at } => {
                let stale = if *is_stale { " (stale)" } else { "" };
                write!(f, "  reads  #{word} = {value:#x}{stale} at {}:{}", at.file(), at.line())
            }
            Action::Write { word, old, new, at } => {
                write!(
                    f,
                    "  writes #{word} = {new:#x}, was {old:#x}, at {}:{}",
                    at.file(),
                    at.line()
                )
            }
            Action::Lock => f.write_str("  takes a lock"),
            Action::Note(note) => f.write_str(note),
        }
    }
}
