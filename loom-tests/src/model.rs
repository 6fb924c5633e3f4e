//! One model: its bound, its outcomes, and the report of its failure.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::{self, PanicHookInfo};
use std::sync::{Arc, Mutex, Once};
use std::{env, process};

use crate::child::{self, PASSED};
use crate::engine::control;

/// A number, which may be negative, to add to the preemption bound of every model.
const DEEPER: &str = "SLOTWHEEL_LOOM_DEEPER";

thread_local!(static RUNNING: RefCell<Option<String>> = const { RefCell::new(None) });

/// A check of your own code, together with the pool that it uses, in every interleaving.
///
/// The model is a closure that builds what it needs, calls [`race`] once, and asserts what must
/// hold afterwards. It runs many times, so it must be deterministic: give the pool a
/// [`ManualClock`](slotwheel::time::ManualClock). Loom sees the pool's atomics and locks, and
/// yours if they come from [`slotwheel::sync`]. Any panic fails the model, even one that is caught.
///
/// ```no_run
/// use slotwheel::time::ManualClock;
/// use slotwheel::{Pool, Profile, Registration};
/// use slotwheel_loom::{Model, race};
///
/// Model::new("two threads, one slot").reaches([(true, false), (false, true)], || {
///     let (pool, mut driver) = Pool::builder().clock(ManualClock::new()).build().unwrap();
///     let any = pool.profile(Profile::Any).unwrap();
///     let worker = driver.register(1, Registration::new()).unwrap();
///     driver.offer(worker, &any, [(7, ())]).unwrap();
///
///     let (first, second) = race(|| pool.try_acquire(&any), || pool.try_acquire(&any));
///     (first.is_some(), second.is_some())
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is checked until `check` or `reaches` is called"]
pub struct Model {
    name: String,
    preemptions: u8,
}

impl Model {
    /// A model that goes by `name` in reports.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), preemptions: 4 }
    }

    /// Sets how often one execution may switch away from a thread that could go on. The default
    /// is 4. Each one more takes several times as long.
    pub fn preemptions(mut self, bound: u8) -> Self {
        self.preemptions = bound;
        self
    }

    /// Runs `model` in every interleaving within the bound.
    ///
    /// # Panics
    ///
    /// If it panics in any of them, with the steps that led there. Also if there is only one,
    /// since then no race has been checked.
    #[track_caller]
    pub fn check(self, model: impl Fn() + Send + Sync + 'static) {
        self.reaches([()], model);
    }

    /// As [`check`](Self::check), and the values that `model` returns must be exactly `outcomes`.
    /// That shows that the race which it was written for does occur.
    #[track_caller]
    pub fn reaches<O: Ord + Debug + Send + 'static>(
        self,
        outcomes: impl IntoIterator<Item = O>,
        model: impl Fn() -> O + Send + Sync + 'static,
    ) {
        if !child::is_ours_to_run() {
            return;
        }
        let sets = Arc::new(Mutex::new((BTreeSet::from_iter(outcomes), BTreeSet::new())));
        let bound = self.preemptions.saturating_add_signed(deeper()).max(self.preemptions.min(1));
        let executions = explore(&self.name, bound, {
            let sets = Arc::clone(&sets);
            Arc::new(move || {
                let outcome = model();
                let (allowed, reached) = &mut *sets.lock().expect("a panic ends the model");
                assert!(allowed.contains(&outcome), "{outcome:?} is not one of {allowed:?}");
                reached.insert(outcome);
            })
        });
        if executions == 1 {
            fail(&self.name, ONE_EXECUTION);
        }
        let (allowed, reached) = &*sets.lock().expect("a panic ends the model");
        if bound >= self.preemptions && allowed != reached {
            let missed: Vec<_> = allowed.difference(reached).collect();
            fail(&self.name, &format!("none of its {executions} executions reached {missed:?}"));
        }
        eprintln!("{PASSED}{} ({executions} executions, bound {bound})", self.name);
    }
}

const ONE_EXECUTION: &str = "it has only one execution, so no race was checked. Either its \
    threads share nothing, or they share it through types that are not from `slotwheel::sync`";

/// Runs two closures of a [`Model`] as two threads, and gives their results.
///
/// A model has one race. In a pool of two shards, the threads are at home in different ones.
pub fn race<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    control::race(vec![racer(first, &mut a), racer(second, &mut b)]);
    a.zip(b).expect("the threads have ended")
}

/// [`race`] for three threads, which takes far longer.
pub fn race3<A: Send, B: Send, C: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
    third: impl FnOnce() -> C + Send,
) -> (A, B, C) {
    let (mut a, mut b, mut c) = (None, None, None);
    control::race(vec![racer(first, &mut a), racer(second, &mut b), racer(third, &mut c)]);
    let ((a, b), c) = a.zip(b).zip(c).expect("the threads have ended");
    (a, b, c)
}

fn racer<'a, R>(
    body: impl FnOnce() -> R + 'a,
    result: &'a mut Option<R>,
) -> Box<dyn FnOnce() + 'a> {
    Box::new(move || *result = Some(body()))
}

fn deeper() -> i8 {
    env::var(DEEPER).map_or(0, |text| {
        text.parse().unwrap_or_else(|_| panic!("{DEEPER} must be a small number, not {text:?}"))
    })
}

/// Gives the number of executions. A panic in any of them is reported, and ends the process.
pub(crate) fn explore(name: &str, bound: u8, model: Arc<dyn Fn() + Send + Sync>) -> usize {
    static HOOK: Once = Once::new();

    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match RUNNING.take() {
            Some(name) => fail(&name, &describe(panic)),
            None => usual(panic),
        }));
    });
    RUNNING.set(Some(name.into()));
    let executions = control::explore(bound.into(), model);
    RUNNING.set(None);
    executions
}

fn describe(panic: &PanicHookInfo<'_>) -> String {
    let message = panic.payload_as_str().unwrap_or("a panic without a message");
    let mut text = if message.contains("Causality violation") {
        "promise 1 (a slot has one holder) is broken, or other memory is not safely handed over: \
         two threads use it, and nothing orders them"
            .into()
    } else if message.starts_with("deadlock") {
        "promise 5 (no lost wake-up) is broken, or locks deadlock: every thread waits".into()
    } else {
        message.to_owned()
    };
    if let Some(at) = panic.location() {
        text.push_str(&format!("\n  at {}:{}", at.file(), at.line()));
    }
    text.push_str("\n\nThe steps that led to it (#n is an atomic that the threads share):");
    for same in control::steps().unwrap_or_default().chunk_by(|a, b| a == b) {
        text.push_str(&format!("\n  {}", same[0]));
        if same.len() > 1 {
            text.push_str(&format!(" ({} times)", same.len()));
        }
    }
    text
}

fn fail(name: &str, why: &str) -> ! {
    eprintln!("model failed: {name}\n{why}");
    process::exit(1)
}
