//! Checking a placement in the standard races.

mod races;
mod scene;
mod snapshot;
mod trial;
mod watched;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwheel::Registration;
use slotwheel::placement::{Hint, Placement};

use crate::child;
use crate::explore::{self, Failure, explore};
use crate::survey::{Calls, Survey, Verdict};
use races::Race;
use scene::{Scene, Supplied};
pub use snapshot::Snapshot;
use watched::{HOOKS, Sharing, Watched};

const NOTHING_SHARED: &str = "its hooks share nothing from `slotwheel::sync` with the other thread";
const UNSEEN: &str = "no race reached it. Loom sees only the atomics and locks of `slotwheel::sync`, and \
    only the paths that the check's workers and hints lead to";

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

/// Runs a [`Placement`] in the real pool, and races each pair of its hooks that can overlap: on one
/// slot, on one worker, on two profiles and on two workers. It must not panic or deadlock, and the
/// pool must keep its promises.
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
    supplied: Supplied,
    preemptions: u8,
    is_strict: bool,
}

impl<P: Placement> PlacementCheck<P> {
    /// A check that calls `make` for each execution. The placement must take its atomics and
    /// locks from [`slotwheel::sync`], or loom cannot see them.
    pub fn new(make: impl Fn() -> P + Send + Sync + 'static) -> Self {
        let (invariants, supplied) = Default::default();
        Self { make: Box::new(make), invariants, supplied, preemptions: 3, is_strict: false }
    }

    /// Adds a condition that must hold whenever no call is under way: before each race, after it,
    /// and as the pool fills and empties again.
    pub fn invariant(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&P, &Snapshot) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.invariants.push((name.into(), Box::new(holds)));
        self
    }

    /// Adds a kind of worker. Each race is run with each kind, or each pair of kinds.
    ///
    /// Without any, the workers are on `machine-0` and `machine-1`, and their label `rack` is `0` and `1`.
    pub fn worker(mut self, registration: Registration) -> Self {
        self.supplied.workers.push(registration);
        self
    }

    /// Adds a hint for the acquires. It is tried as it is, and with a previous slot and a preferred
    /// worker added. Without any, the tags are 0 and 1.
    pub fn hint(mut self, hint: Hint) -> Self {
        self.supplied.hints.push(hint);
        self
    }

    /// Sets the [bound](crate::Model::preemptions), at least 2, which is otherwise 3. Lower it for a
    /// placement whose hooks have many steps.
    pub fn preemptions(mut self, bound: u8) -> Self {
        self.preemptions = bound.max(2);
        self
    }

    /// Fails the check, where it would otherwise warn, if no race reaches the placement's state, or if
    /// it is misled by an `on_release` after its worker's index [has been reused](Placement::on_unregister).
    pub fn strict(mut self) -> Self {
        self.is_strict = true;
        self
    }

    /// Runs every race, and prints a line for each.
    ///
    /// # Panics
    ///
    /// If any breaks a promise or an invariant, with the steps that led to the shortest failure.
    #[track_caller]
    pub fn run(self) {
        if !child::is_ours_to_run() {
            return;
        }
        let (mut survey, calls) = (Survey::of::<P>(self.is_strict), Calls::default());
        let (check, mut has_seen_state) = (Arc::new(self), size_of::<P>() == 0);
        for race in Race::all() {
            let sharing = Arc::default();
            survey.add(race.to_string(), check.judge(race, &calls, &sharing));
            has_seen_state |= sharing.own_state.load(Relaxed);
        }
        if !has_seen_state {
            let unseen = Failure { why: UNSEEN.into(), trace: String::new() };
            survey.add("the placement's own state", Verdict::Warned(unseen));
        }
        survey.end(HOOKS, &calls);
    }

    fn judge(self: &Arc<Self>, race: Race, calls: &Calls, sharing: &Arc<Sharing>) -> Verdict {
        let mut executions = 0;
        for scene in self.supplied.scenes(race) {
            let (check, calls, sharing) = (Arc::clone(self), calls.clone(), Arc::clone(sharing));
            let model = move || check.execute(race, &scene, calls.clone(), Arc::clone(&sharing));
            match explore(explore::bound(self.preemptions), model) {
                Ok(more) => executions += more,
                Err(failure) if race.only_warns() => return Verdict::Warned(failure),
                Err(failure) => return Verdict::Failed(failure),
            }
        }
        match sharing.anything.load(Relaxed) {
            true => Verdict::Passed { executions },
            false => Verdict::Skipped(NOTHING_SHARED),
        }
    }

    fn execute(&self, race: Race, scene: &Scene, calls: Calls, sharing: Arc<Sharing>) {
        let placement = Arc::new((self.make)());
        let watched = Arc::new(Watched::new(placement.clone(), calls, sharing));
        trial::run(race, scene, &watched, |pool, when| {
            for (name, holds) in &self.invariants {
                assert!(
                    holds(&placement, pool),
                    "the invariant \"{name}\" is broken\n{when}:\n{}",
                    pool.to_string().trim_end()
                );
            }
        });
    }
}

impl<P> fmt::Debug for PlacementCheck<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let invariants: Vec<_> = self.invariants.iter().map(|(name, _)| name).collect();
        f.debug_struct("PlacementCheck")
            .field("invariants", &invariants)
            .field("supplied", &self.supplied)
            .field("preemptions", &self.preemptions)
            .finish_non_exhaustive()
    }
}
