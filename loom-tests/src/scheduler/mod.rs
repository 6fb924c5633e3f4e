//! Checking a scheduler in the standard races.

mod races;
mod runner;
mod watched;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use slotwheel::graph::JobGraph;
use slotwheel::job::{Context, Scheduler};

use crate::child;
use crate::explore::{self, Failure, explore};
use crate::survey::{Survey, Verdict};
use races::{Second, Setting};
use runner::Invariant;

/// The rig numbers a worker's slots with one digit.
const MAX_SLOTS: usize = 10;

/// Checks the scheduler that `make` returns, with the defaults of a [`SchedulerCheck`].
///
/// ```no_run
/// use slotwheel::scheduler::DefaultScheduler;
///
/// slotwheel_loom::check_scheduler(DefaultScheduler::new);
/// ```
#[track_caller]
pub fn check_scheduler<S: Scheduler + Send + 'static>(
    make: impl Fn() -> S + Send + Sync + 'static,
) {
    SchedulerCheck::new(make).run();
}

/// Runs two jobs under a [`Scheduler`] on one pool of two workers, while the driver loses one of
/// those on another thread.
///
/// Every task that is deployed runs and succeeds, unless its worker is the lost one. Both jobs
/// must then finish, though they are polled only when woken, and give back all their slots.
///
/// ```no_run
/// use slotwheel::scheduler::DefaultScheduler;
/// use slotwheel_loom::SchedulerCheck;
///
/// SchedulerCheck::new(DefaultScheduler::new)
///     .invariant("it holds one slot at most", |_, job| job.held_slots() <= 1)
///     .run();
/// ```
#[must_use = "nothing is checked until `run` is called"]
pub struct SchedulerCheck<S> {
    setting: Setting<S>,
    preemptions: u8,
    is_strict: bool,
}

impl<S: Scheduler + Send + 'static> SchedulerCheck<S> {
    /// A check that calls `make` for each job of each execution.
    pub fn new(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        let (invariants, graph, calls) = Default::default();
        let setting = Setting { make: Box::new(make), invariants, graph, slots: 1, calls };
        Self { setting, preemptions: 4, is_strict: false }
    }

    /// Sets the graph of both jobs, and how many slots each worker has. One worker's must be
    /// enough to run it. The default is one slot, and a batch job of one task, or a streaming one
    /// if the scheduler refuses that.
    ///
    /// # Panics
    ///
    /// Unless `slots` is from 1 to 10.
    #[track_caller]
    pub fn graph(mut self, graph: JobGraph, slots: usize) -> Self {
        assert!(
            (1..=MAX_SLOTS).contains(&slots),
            "a worker has 1 to {MAX_SLOTS} slots, not {slots}"
        );
        (self.setting.graph, self.setting.slots) = (Some(graph), slots);
        self
    }

    /// Adds a condition that must hold after every call on a job.
    pub fn invariant(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&S, &Context) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.setting.invariants.push(Invariant { name: name.into(), holds: Box::new(holds) });
        self
    }

    /// Sets the [bound](crate::Model::preemptions), at least 3, which is otherwise 4. The races in which
    /// each job has its own thread get two less.
    pub fn preemptions(mut self, bound: u8) -> Self {
        self.preemptions = bound.max(3);
        self
    }

    /// Fails the check, where it would otherwise warn, if the loss never takes one of its three
    /// courses: that it comes too late to matter, that it takes a lease, and that a task runs again.
    pub fn strict(mut self) -> Self {
        self.is_strict = true;
        self
    }

    /// Runs every race, and prints a line for each and the hooks that none called.
    ///
    /// # Panics
    ///
    /// If any breaks a promise or an invariant, with the steps that led to the shortest failure.
    #[track_caller]
    pub fn run(self) {
        if !child::is_ours_to_run() {
            return;
        }
        let (mut survey, setting) = (Survey::of::<S>(self.is_strict), Arc::new(self.setting));
        let (deep, shallow) = (self.preemptions, self.preemptions - 2);
        for (name, role, preemptions) in [
            ("two jobs on one thread against loss", Second::FinishesOnTheSameThread, deep),
            ("two jobs on two threads against loss", Second::Finishes, shallow),
            ("a job and the start of another against loss", Second::Starts, shallow),
        ] {
            survey.add(name, judge(Arc::clone(&setting), role, preemptions));
        }
        survey.end(watched::HOOKS, &setting.calls);
    }
}

fn judge<S: Scheduler + Send + 'static>(
    setting: Arc<Setting<S>>,
    role: Second,
    preemptions: u8,
) -> Verdict {
    let unreached = Arc::new(Mutex::new(BTreeSet::from(races::OUTCOMES)));
    let (bound, to_reach) = (explore::bound(preemptions), Arc::clone(&unreached));
    let verdict = explore(bound, move || {
        let outcome = races::lose_a_worker(&setting, role);
        to_reach.lock().expect("nothing panics under this lock").remove(outcome);
    });
    let unreached = unreached.lock().expect("nothing panics under this lock");
    match verdict {
        Ok(executions) if bound >= preemptions && !unreached.is_empty() => {
            let why = format!("none of its {executions} executions reached {unreached:?}");
            Verdict::Warned(Failure { why, trace: String::new() })
        }
        Ok(executions) => Verdict::Passed { executions },
        Err(failure) => Verdict::Failed(failure),
    }
}

impl<S> fmt::Debug for SchedulerCheck<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let invariants: Vec<_> = self.setting.invariants.iter().map(|known| &known.name).collect();
        f.debug_struct("SchedulerCheck")
            .field("invariants", &invariants)
            .field("preemptions", &self.preemptions)
            .finish_non_exhaustive()
    }
}
