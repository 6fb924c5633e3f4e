//! How the `slotwheel-loom` crate runs a model. This is not public API.
//!
//! A panic inside a model must not unwind, since its other threads cannot be unwound.

use std::cell::Cell;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::execution::{self, EXECUTION, Execution, MAX_RACERS, Phase, Place};
use super::steps::{self, Action, Step, is_in_kernel};

/// In words. Loom's own first thread has too little for a pool and a panic's report.
const STACK_SIZE: usize = 1 << 16;
const MAX_BRANCHES: usize = 20_000;

/// Runs `model` in every way that has at most `preemptions`, and gives the number of executions.
///
/// Lower bounds come first. They find the shared words cheaply, and give the shortest failures.
pub fn explore(preemptions: usize, model: Arc<dyn Fn() + Send + Sync>) -> usize {
    EXECUTION.set(Some(Execution::default()));
    let mut executions = 0;
    for bound in (1..preemptions.min(3)).chain([preemptions]) {
        executions = loop {
            if let Some(executions) = explore_once(bound, Arc::clone(&model)) {
                break executions;
            }
        };
    }
    EXECUTION.set(None);
    executions
}

/// `None` if it found another shared word, and so has to start again.
fn explore_once(bound: usize, model: Arc<dyn Fn() + Send + Sync>) -> Option<usize> {
    struct StartAgain;

    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(bound);
    builder.max_branches = MAX_BRANCHES;
    builder.expect_explicit_explore = true;
    // Loom's environment variables could otherwise cut a check short without a word.
    (builder.max_duration, builder.max_permutations, builder.checkpoint_file) = (None, None, None);

    let executions = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&executions);
    let execute = move || {
        if execution::with(|last| last.has_learned) {
            panic::resume_unwind(Box::new(StartAgain));
        }
        counter.fetch_add(1, Relaxed);
        execution::with(|now| {
            now.steps.clear();
            (now.phase, now.words_made, now.accesses) = (Phase::SetUp, 0, 0);
            now.places = None;
        });
        run_threads(vec![Box::new(|| model())]);
    };
    match panic::catch_unwind(AssertUnwindSafe(|| builder.check(execute))) {
        Err(panic) if !panic.is::<StartAgain>() => panic::resume_unwind(panic),
        _ if execution::with(|last| mem::take(&mut last.has_learned)) => None,
        _ => Some(executions.load(Relaxed)),
    }
}

/// Runs each of `racers` on a thread of its own, and waits for them all.
pub fn race(racers: Vec<Box<dyn FnOnce() + '_>>) {
    assert!(racers.len() <= MAX_RACERS, "a race has {MAX_RACERS} threads at most");
    let phase = execution::with(|now| mem::replace(&mut now.phase, Phase::Race));
    assert!(phase == Phase::SetUp, "a model has one race: split this one in two");
    let numbered = racers.into_iter().enumerate().map(|(number, racer)| {
        Box::new(move || {
            execution::become_racer(number);
            racer();
        }) as Box<dyn FnOnce()>
    });
    loom::explore();
    run_threads(numbered.collect());
    loom::stop_exploring();
    execution::with(|now| now.phase = Phase::Inspection);
}

/// Waits by parking. Loom takes a `join` for a race, and explores it to no purpose.
fn run_threads(bodies: Vec<Box<dyn FnOnce() + '_>>) {
    let running = Rc::new(Cell::new(bodies.len()));
    for body in bodies {
        // SAFETY: this function returns only after `body` has.
        let body = unsafe { extend(body) };
        let (running, parent) = (Rc::clone(&running), loom::thread::current());
        let thread = SameRealThread(move || {
            body();
            running.set(running.get() - 1);
            parent.unpark();
        });
        let builder = loom::thread::Builder::new().stack_size(STACK_SIZE);
        builder.spawn(move || thread.run()).expect("loom's threads always start");
    }
    while running.get() > 0 {
        loom::thread::park();
    }
}

struct SameRealThread<F>(F);

// SAFETY: loom's threads take turns on the real thread that made them.
unsafe impl<F> Send for SameRealThread<F> {}

impl<F: FnOnce()> SameRealThread<F> {
    fn run(self) {
        self.0();
    }
}

/// # Safety
///
/// The result is called or dropped before the borrows of `call` end.
unsafe fn extend<'a>(call: Box<dyn FnOnce() + 'a>) -> Box<dyn FnOnce()> {
    // SAFETY: the two types differ only in the lifetime, for which the caller answers.
    unsafe { mem::transmute::<Box<dyn FnOnce() + 'a>, Box<dyn FnOnce()>>(call) }
}

/// Runs `victim`, and stops it after `accesses` to atomics and locks for as long as `others`
/// takes, which runs as a second thread. Says whether `victim` got that far.
pub fn freeze(accesses: usize, victim: impl FnOnce(), others: impl FnOnce()) -> bool {
    // SAFETY: it is taken out again below, and a panic in between never unwinds.
    let others = unsafe { extend(Box::new(others)) };
    execution::with(|now| now.interruption = Some((now.accesses + accesses, others)));
    victim();
    execution::with(|now| now.interruption.take()).is_none()
}

/// Has this execution show loom only a strategy's own accesses in full. What the kernel does between
/// two of them, or between two hooks, is one step on the latest values. So is each call that a hook
/// makes into the kernel. That leaves far fewer executions.
pub fn fold_kernel() {
    execution::with(|now| now.places = Some(Default::default()));
}

/// Runs a strategy's code. Also says how often it used a lock or a word that the threads share: in
/// all, and from lines outside the kernel.
pub fn hook<R>(call: impl FnOnce() -> R) -> (R, (usize, usize)) {
    execution::change_place(|place| *place = Place { is_in_hook: true, ..Place::default() });
    let (result, mut uses) = (call(), (0, 0));
    execution::change_place(|place| uses = mem::take(place).uses);
    (result, uses)
}

/// Whether the caller is one of the threads of a race.
pub fn is_racing() -> bool {
    execution::with(|now| now.phase == Phase::Race)
}

/// Adds a line to the steps.
pub fn note(note: String) {
    let step = Step { racer: execution::racer(), action: Action::Note(note) };
    execution::with(|now| now.steps.push(step));
}

/// The steps of the current execution so far, if a model is running. If a folder of source files is
/// `hidden`, its accesses and the kernel's are only counted.
pub fn steps(hidden: Option<&str>) -> Option<Vec<String>> {
    EXECUTION.with(|execution| {
        Some(steps::lines(&execution.try_borrow().ok()?.as_ref()?.steps, |at| {
            hidden.is_some_and(|folder| is_in_kernel(at) || at.file().starts_with(folder))
        }))
    })
}

/// Stands for plain data: loom fails the model if a write is not ordered with another access.
#[derive(Debug)]
pub struct Unshared(loom::cell::UnsafeCell<()>);

// SAFETY: the cell holds nothing.
unsafe impl Sync for Unshared {}

impl Unshared {
    /// Counts as a read of the data.
    pub fn read(&self) {
        if execution::is_modelled() {
            self.0.with(|_| ());
        }
    }

    /// Counts as a write of the data.
    pub fn write(&self) {
        if execution::is_modelled() {
            self.0.with_mut(|_| ());
        }
    }
}

impl Default for Unshared {
    fn default() -> Self {
        Self(loom::cell::UnsafeCell::new(()))
    }
}
