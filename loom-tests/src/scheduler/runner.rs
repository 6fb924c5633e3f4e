//! The host of one job, whose tasks succeed as soon as it lets them.

use std::sync::Arc;
use std::task::Waker;

use slotwheel::WorkerRef;
use slotwheel::job::{Action, Context, Deployment, Job, Outcome, Produced, Report, Scheduler};

use super::watched::Watched;
use crate::engine::note;
use crate::rig::{Alarm, Erased, Ids};

/// No job of a model has this many actions in a row.
const MAX_ACTIONS: usize = 1000;

type Condition<S> = dyn Fn(&S, &Context) -> bool + Send + Sync;

pub(super) struct Invariant<S> {
    pub(super) name: String,
    pub(super) holds: Box<Condition<S>>,
}

pub(super) struct Runner<'a, S> {
    name: &'static str,
    job: Job<Watched<S>, (), Ids, Erased>,
    invariants: &'a [Invariant<S>],
    alarm: Arc<Alarm>,
    running: Vec<Deployment>,
    /// Whether a running task has ended without finishing.
    pub(super) was_interrupted: bool,
}

impl<'a, S: Scheduler> Runner<'a, S> {
    pub(super) fn new(
        name: &'static str,
        mut job: Job<Watched<S>, (), Ids, Erased>,
        invariants: &'a [Invariant<S>],
    ) -> Self {
        note(format_args!("starts {name}"));
        let alarm = Arc::new(Alarm::default());
        job.set_waker(&Waker::from(Arc::clone(&alarm)));
        let mut runner =
            Self { name, job, invariants, alarm, running: Vec::new(), was_interrupted: false };
        runner.act();
        runner
    }

    /// The worker of a task that is running.
    pub(super) fn busy_worker(&self) -> Option<WorkerRef> {
        self.running.first().map(Deployment::worker)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.job.outcome().is_some()
    }

    /// Polls the job if it has been woken, and says whether it had been.
    pub(super) fn attend(&mut self) -> bool {
        let is_woken = self.alarm.has_rung();
        if is_woken {
            self.act();
        }
        is_woken
    }

    pub(super) fn attend_and_finish(&mut self) {
        self.attend();
        self.finish_tasks();
    }

    /// Lets the running tasks succeed, and says whether there were any.
    pub(super) fn finish_tasks(&mut self) -> bool {
        let running = self.running.clone();
        for deployment in &running {
            note(format_args!("{} finishes {:?}", self.name, deployment.attempt()));
            self.stop(|other| other == deployment);
            self.job.handle(Report::Finished(deployment.attempt(), Produced::new()));
        }
        if !running.is_empty() {
            self.act();
        }
        !running.is_empty()
    }

    /// Polls the job until it has nothing to do.
    fn act(&mut self) {
        for _ in 0..MAX_ACTIONS {
            self.check_invariants();
            match self.job.poll() {
                Some(Action::Deploy(deployment)) => self.deploy(deployment),
                Some(Action::Cancel { attempt, .. }) => {
                    note(format_args!("{} cancels {attempt:?}", self.name));
                    self.stop(|deployment| deployment.attempt() == attempt);
                    self.was_interrupted = true;
                    self.job.handle(Report::Canceled(attempt));
                }
                Some(Action::Ended(outcome)) => assert!(
                    outcome == Outcome::Finished,
                    "a job must finish once the faults stop, but {} ended as {outcome:?}",
                    self.name,
                ),
                Some(_) => {}
                None => {
                    // The attempts of a lost slot end without an action.
                    let before = self.running.len();
                    self.running.retain(|running| self.job.lease(running.attempt()).is_some());
                    self.was_interrupted |= self.running.len() < before;
                    return self.check_invariants();
                }
            }
        }
        panic!("{} still has actions after {MAX_ACTIONS} polls", self.name);
    }

    fn deploy(&mut self, deployment: Deployment) {
        let Some(lease) = self.job.lease(deployment.attempt()) else { return };
        note(format_args!(
            "{} deploys {:?} in slot {}",
            self.name,
            deployment.attempt(),
            lease.id()
        ));
        if !self.is_in_use(&deployment) {
            lease.payload().occupy();
        }
        self.running.push(deployment);
        self.job.handle(Report::Running(deployment.attempt()));
    }

    fn stop(&mut self, is_meant: impl FnMut(&Deployment) -> bool) {
        let Some(position) = self.running.iter().position(is_meant) else { return };
        let stopped = self.running.remove(position);
        if let Some(lease) = self.job.lease(stopped.attempt())
            && !self.is_in_use(&stopped)
        {
            lease.payload().leave();
        }
    }

    /// The tasks of one job may share a slot.
    fn is_in_use(&self, deployment: &Deployment) -> bool {
        self.running.iter().any(|other| other.slot() == deployment.slot())
    }

    fn check_invariants(&self) {
        for Invariant { name, holds } in self.invariants {
            let holds = holds(&self.job.scheduler().scheduler, self.job.context());
            assert!(holds, "the invariant \"{name}\" is broken in {}", self.name);
        }
    }
}
