//! One model: its bound, its outcomes and its race.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use crate::child;
use crate::engine::control;
use crate::explore::{self, Failure, explore};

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
        let bound = explore::bound(self.preemptions);
        let executions = explore_or_fail(&self.name, bound, {
            let sets = Arc::clone(&sets);
            move || {
                let outcome = model();
                let (allowed, reached) = &mut *sets.lock().expect("a panic ends the model");
                assert!(allowed.contains(&outcome), "{outcome:?} is not one of {allowed:?}");
                reached.insert(outcome);
            }
        });
        let name = self.name;
        if executions == 1 {
            child::fail(&format!("{name}\n{ONE_EXECUTION}"));
        }
        let (allowed, reached) = &*sets.lock().expect("a panic ends the model");
        if bound >= self.preemptions && allowed != reached {
            let missed: Vec<_> = allowed.difference(reached).collect();
            child::fail(&format!("{name}\nnone of its {executions} executions reached {missed:?}"));
        }
        child::pass(&format!("{name} ({executions} executions, bound {bound})"));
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

/// Gives the number of executions. A panic in any of them fails the test.
pub(crate) fn explore_or_fail(
    name: &str,
    bound: u8,
    model: impl Fn() + Send + Sync + 'static,
) -> usize {
    explore(bound, model)
        .unwrap_or_else(|Failure { why, trace }| child::fail(&format!("{name}\n{why}\n{trace}")))
}
