//! Checking a cluster's strategy in seeded sequences. It runs on one thread, so it has no races.

mod sequence;
mod watched;

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use slotwheel::Profile;
use slotwheel::cluster::{WorkerChoice, WorkerSpec};

use crate::child;
use sequence::Supplied;
pub use watched::Decision;
use watched::{Invariant, Log, Watched};

/// Checks the strategy that `make` returns, with the defaults of a [`WorkerChoiceCheck`].
///
/// ```no_run
/// slotwheel_loom::check_worker_choice(slotwheel::cluster::BestFit::new);
/// ```
#[track_caller]
pub fn check_worker_choice<C: WorkerChoice>(make: impl Fn() -> C + 'static) {
    WorkerChoiceCheck::new(make).run();
}

/// Runs a [`WorkerChoice`] in a real cluster, while workers come and go, and slots are asked for
/// and released.
///
/// It must not panic, a room's rank must depend on that room alone, and a proposal must be one of
/// the ways that it was shown. A cluster survives the last two faults without a word, and just
/// stops doing what the strategy's author meant.
///
/// ```
/// use slotwheel::cluster::{BestFit, Room};
/// use slotwheel_loom::WorkerChoiceCheck;
///
/// WorkerChoiceCheck::new(BestFit::new)
///     .invariant("it spares the GPUs", |_, decision| {
///         let has_gpus = |room: &Room<'_>| room.resources().any(|it| it.is_named() && room.free(it) > 0);
///         !has_gpus(decision.chosen()) || decision.rooms().iter().all(has_gpus)
///     })
///     .seeds(10)
///     .run();
/// ```
#[must_use = "nothing is checked until `run` is called"]
pub struct WorkerChoiceCheck<C> {
    make: Box<dyn Fn() -> C>,
    invariants: Vec<Invariant<C>>,
    supplied: Supplied,
    seeds: u64,
}

impl<C: WorkerChoice> WorkerChoiceCheck<C> {
    /// A check that calls `make` for each sequence.
    pub fn new(make: impl Fn() -> C + 'static) -> Self {
        let (invariants, supplied) = Default::default();
        Self { make: Box::new(make), invariants, supplied, seeds: 100 }
    }

    /// Adds a condition that each of its decisions must meet.
    pub fn invariant(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&C, &Decision<'_>) -> bool + 'static,
    ) -> Self {
        self.invariants.push((name.into(), Box::new(holds)));
        self
    }

    /// Adds a kind of worker. Without any there are three, of which one has GPUs, and their label
    /// `rack` is `0` or `1`.
    pub fn worker(mut self, spec: WorkerSpec) -> Self {
        self.supplied.workers.push(spec);
        self
    }

    /// Adds a kind of slot to ask for. Without any there are default slots, several sizes, whole
    /// and shared GPUs, and a constraint on the rack.
    pub fn slot(mut self, profile: impl Into<Profile>) -> Self {
        self.supplied.slots.push(profile.into());
        self
    }

    /// Sets the number of sequences, which is otherwise 100.
    pub fn seeds(mut self, seeds: u64) -> Self {
        self.seeds = seeds;
        self
    }

    /// Runs every sequence, and prints how often each hook was called.
    ///
    /// # Panics
    ///
    /// If any fails, with the steps of the shortest. Also if the strategy was never asked.
    #[track_caller]
    pub fn run(self) {
        if cfg!(slotwheel_loom) {
            // The test has a model too, and its ordinary build makes this check.
            return assert!(child::is_child(), "this check needs a build without loom");
        }
        let (log, mut failures) = (Log::default(), Vec::new());
        for seed in 0..self.seeds {
            let choice = Watched::new((self.make)(), &self.invariants, &log);
            let run = AssertUnwindSafe(|| sequence::run(choice, &self.supplied, seed, &log));
            let ended = panic::catch_unwind(run);
            let steps = log.take_steps();
            if let Err(panic) = ended {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let why = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
                failures.push((steps, seed, why.to_owned()));
            }
            if failures.len() == MAX_FAILURES {
                break;
            }
        }
        let name = std::any::type_name::<C>();
        if let Some((steps, seed, why)) = failures.iter().min_by_key(|(steps, ..)| steps.len()) {
            let steps = steps.join("\n  ");
            panic!("{name} fails with seed {seed}: {why}\n\nThe steps that led to it:\n  {steps}");
        }
        assert!(log.has_decisions(), "{name} was never asked: no slot fits any of the workers");
        println!("{name} passed {} sequences: {log}", self.seeds);
    }
}

/// A few are enough to choose a short one from.
const MAX_FAILURES: usize = 5;

impl<C> fmt::Debug for WorkerChoiceCheck<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let invariants: Vec<_> = self.invariants.iter().map(|(name, _)| name).collect();
        f.debug_struct("WorkerChoiceCheck")
            .field("invariants", &invariants)
            .field("supplied", &self.supplied)
            .field("seeds", &self.seeds)
            .finish_non_exhaustive()
    }
}
