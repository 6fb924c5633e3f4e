//! Checking a placement in the standard races.

mod races;
mod trial;

use std::fmt;
use std::sync::Arc;

use slotwheel::placement::Placement;

use crate::model::Model;
pub use trial::Snapshot;
use trial::Trial;

/// Checks the placement that `make` returns, with the defaults of a [`PlacementCheck`].
///
/// ```no_run
/// use slotwheel::placement::Locality;
///
/// slotwheel_loom::check_placement(Locality::new);
/// ```
#[track_caller]
pub fn check_placement<P: Placement>(make: impl Fn() -> P + Send + Sync + 'static) {
    PlacementCheck::new(make).run();
}

type Invariant<P> = (String, Box<dyn Fn(&P, &Snapshot) -> bool + Send + Sync>);

/// Runs a [`Placement`] in the real pool, through races of acquires, releases, requests, offers,
/// expiry and loss. It must not panic or deadlock, and the pool must keep its promises.
///
/// A placement cannot hand out a slot twice, so its usual fault is to lose track of the pool.
/// Say what it should know in an [`invariant`](Self::invariant).
///
/// ```no_run
/// use slotwheel::SlotRef;
/// use slotwheel::placement::{FreeSlots, Hint, Placement, SlotInfo};
/// use slotwheel::sync::{AtomicUsize, Ordering::Relaxed};
/// use slotwheel_loom::PlacementCheck;
///
/// #[derive(Default)]
/// struct Counting(AtomicUsize);
///
/// impl Placement for Counting {
///     fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
///         free.first()
///     }
///     fn on_acquire(&self, _: SlotInfo) {
///         self.0.fetch_add(1, Relaxed);
///     }
///     fn on_release(&self, _: SlotInfo) {
///         self.0.fetch_sub(1, Relaxed);
///     }
/// }
///
/// PlacementCheck::new(Counting::default)
///     .invariant("it counts the leases", |own, pool| own.0.load(Relaxed) == pool.counts().leased)
///     .run();
/// ```
#[must_use = "nothing is checked until `run` is called"]
pub struct PlacementCheck<P> {
    make: Box<dyn Fn() -> P + Send + Sync>,
    invariants: Vec<Invariant<P>>,
    preemptions: u8,
}

impl<P: Placement> PlacementCheck<P> {
    /// A check that calls `make` for each execution. The placement must take its atomics and
    /// locks from [`slotwheel::sync`], or loom cannot see them.
    pub fn new(make: impl Fn() -> P + Send + Sync + 'static) -> Self {
        Self { make: Box::new(make), invariants: Vec::new(), preemptions: 4 }
    }

    /// Adds a condition that must hold whenever no call is under way: before each race, after it,
    /// and when the pool has emptied.
    pub fn invariant(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&P, &Snapshot) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.invariants.push((name.into(), Box::new(holds)));
        self
    }

    /// Sets the [bound](Model::preemptions), at least 2, which is otherwise 4. Lower it for a
    /// placement whose hooks have many steps. The longest race gets one fewer.
    pub fn preemptions(mut self, bound: u8) -> Self {
        self.preemptions = bound.max(2);
        self
    }

    /// Runs every race.
    ///
    /// # Panics
    ///
    /// At the first broken promise or invariant, with its name and the steps that led to it.
    #[track_caller]
    pub fn run(self) {
        let check = Arc::new(self);
        for race in races::STANDARD {
            let bound = (check.preemptions - u8::from(race.is_long)).max(2);
            let model = Model::new(race.name).preemptions(bound);
            let check = Arc::clone(&check);
            model.reaches(race.outcomes.iter().copied(), move || {
                let placement = Arc::new((check.make)());
                let invariants = |pool: &Snapshot| {
                    for (name, holds) in &check.invariants {
                        assert!(
                            holds(&placement, pool),
                            "the invariant \"{name}\" is broken in {pool:?}"
                        );
                    }
                };
                let mut trial = Trial::new(placement.clone(), race.mode, &invariants);
                let outcome = (race.run)(&mut trial);
                trial.finish();
                outcome
            });
        }
    }
}

impl<P> fmt::Debug for PlacementCheck<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let invariants: Vec<_> = self.invariants.iter().map(|(name, _)| name).collect();
        f.debug_struct("PlacementCheck")
            .field("invariants", &invariants)
            .field("preemptions", &self.preemptions)
            .finish_non_exhaustive()
    }
}
