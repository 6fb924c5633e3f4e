//! The states through which an adaptive job goes between two restarts.

use std::time::Duration;

use super::demand::{Demand, Plan};
use super::phase::{Level, Phases, Timing};
use crate::job::{Context, HookResult, SchedulerError};
use crate::time::Timestamp;

const TIMER: u64 = 0;
/// After a swap the job may have been given the same slots again, and must not swap without end.
const LEAST_COOLDOWN_AFTER_SWAP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) wait_timeout: Duration,
    pub(super) start_stabilization: Duration,
    pub(super) cooldown: Duration,
    pub(super) rescale_stabilization: Duration,
    pub(super) max_trigger_delay: Option<Duration>,
    pub(super) checkpoint_interval: Duration,
    pub(super) max_checkpoint_failures: u32,
}

impl Settings {
    fn waiting(&self) -> Timing {
        let stabilization = self.start_stabilization;
        Timing { cooldown: Duration::ZERO, stabilization, max_trigger_delay: Duration::ZERO }
    }

    fn executing(&self, has_swapped: bool) -> Timing {
        let least = if has_swapped { LEAST_COOLDOWN_AFTER_SWAP } else { Duration::ZERO };
        let checkpoints = self.max_checkpoint_failures.saturating_add(1);
        let default_delay = self.checkpoint_interval.saturating_mul(checkpoints);
        Timing {
            cooldown: self.cooldown.max(least),
            stabilization: self.rescale_stabilization,
            max_trigger_delay: self.max_trigger_delay.unwrap_or(default_delay),
        }
    }
}

/// What makes the scheduler look at its slots again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The state has just begun.
    Entry,
    /// The share or the bounds are new.
    Change,
    Timer,
    Deployed,
    CheckpointCompleted,
    CheckpointFailed,
    /// Tasks are being canceled, for a failure or a rescale.
    Failover,
    /// The cancellations and the backoff are over.
    Reset,
}

#[derive(Clone, Debug)]
pub(super) enum State {
    /// The pool has not yet answered the first declaration.
    Submitted,
    Waiting {
        phases: Phases,
        give_up_at: Timestamp,
    },
    /// It has given back slots that another job needs. It asks for others only once the pool has
    /// answered, so that the other job has had its turn.
    Yielding(Plan),
    /// The slots are requested. Other jobs may still hold some.
    Starting {
        plan: Plan,
        has_swapped: bool,
    },
    Executing(Executing),
    /// `target` is the plan that prompted a rescale.
    Restarting {
        target: Option<Plan>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Executing {
    plan: Plan,
    phases: Phases,
    /// Counts from a change to the next trigger.
    failed_checkpoints: Option<u32>,
    /// A rescale was due while the job was taking the savepoint with which it means to stop.
    postponed: bool,
}

/// One step of a [`State`], with all that it needs.
pub(super) struct Step<'a> {
    pub(super) settings: &'a Settings,
    pub(super) demand: &'a Demand,
    pub(super) cx: &'a mut Context,
}

type Transition = Result<Option<State>, SchedulerError>;

impl Step<'_> {
    pub(super) fn run(&mut self, state: &mut State, mut event: Event) -> HookResult {
        while let Some(next) = self.transition(state, event)? {
            (*state, event) = (next, Event::Entry);
        }
        let deadline = match state {
            State::Waiting { phases, give_up_at } => {
                Some(phases.deadline().unwrap_or(Timestamp::MAX).min(*give_up_at))
            }
            State::Executing(executing) => executing.phases.deadline(),
            _ => None,
        };
        match deadline.filter(|&at| at < Timestamp::MAX) {
            Some(at) => self.cx.set_timer(TIMER, at),
            None => self.cx.cancel_timer(TIMER),
        }
        Ok(())
    }

    fn waiting(&self) -> State {
        let now = self.cx.now();
        let phases = Phases::new(self.settings.waiting(), now);
        State::Waiting { phases, give_up_at: now + self.settings.wait_timeout }
    }

    fn transition(&mut self, state: &mut State, event: Event) -> Transition {
        match (state, event) {
            (State::Restarting { target }, Event::Reset) => self.resume(target.as_ref()),
            (State::Restarting { .. }, _) => Ok(None),
            (_, Event::Failover) => Ok(Some(State::Restarting { target: None })),
            (State::Submitted, _) => Ok((event == Event::Change).then(|| self.waiting())),
            (State::Waiting { phases, give_up_at }, _) => self.wait(phases, give_up_at),
            (State::Yielding(plan), Event::Change) if self.can_start(plan) => {
                self.ask(plan.clone(), true)
            }
            (State::Yielding(_), Event::Change) => self.resume(None),
            (State::Starting { plan, has_swapped }, Event::Deployed) => {
                self.cx.end_preemption();
                Ok(Some(State::Executing(Executing {
                    plan: plan.clone(),
                    phases: Phases::new(self.settings.executing(*has_swapped), self.cx.now()),
                    failed_checkpoints: None,
                    postponed: false,
                })))
            }
            (State::Starting { plan, .. }, Event::Change) => {
                let target = self.demand.plan(self.cx, None).map(|(plan, _)| plan);
                let given_up = !self.can_start(plan) && self.cx.restart_all();
                Ok(given_up.then_some(State::Restarting { target }))
            }
            (State::Yielding(_) | State::Starting { .. }, _) => Ok(None),
            (State::Executing(executing), _) => Ok(self.execute(executing, event)),
        }
    }

    /// Skips the wait if it could gain nothing.
    fn resume(&mut self, target: Option<&Plan>) -> Transition {
        match self.demand.plan(self.cx, None) {
            Some((plan, _)) if target == Some(&plan) || self.cx.is_preempted() => self.start(plan),
            Some((plan, Level::Desired)) => self.start(plan),
            _ => Ok(Some(self.waiting())),
        }
    }

    fn wait(&mut self, phases: &mut Phases, give_up_at: &mut Timestamp) -> Transition {
        let now = self.cx.now();
        if self.cx.is_preempted() {
            *give_up_at = Timestamp::MAX;
        }
        let Some((plan, level)) = self.demand.plan(self.cx, None) else {
            // Slots that are too few for this job may be what another one lacks.
            self.cx.release_kept_slots();
            if now >= *give_up_at {
                return Err(SchedulerError::Refused(self.demand.shortfall(self.cx)));
            }
            let _ = phases.advance(now, Level::None);
            return Ok(None);
        };
        phases.change(now, level);
        if phases.advance(now, level) || phases.trigger(level) || now >= *give_up_at {
            return self.start(plan);
        }
        Ok(None)
    }

    fn can_start(&self, plan: &Plan) -> bool {
        plan.is_covered(self.cx) && !self.cx.must_swap()
    }

    fn start(&mut self, plan: Plan) -> Transition {
        let swaps = self.cx.must_swap();
        self.cx.lay_out(|vertex, _| plan.parallelism[vertex.index()])?;
        if swaps { Ok(Some(State::Yielding(plan))) } else { self.ask(plan, false) }
    }

    fn ask(&mut self, plan: Plan, has_swapped: bool) -> Transition {
        if plan.may_need_other_slots(self.cx) {
            self.cx.release_kept_slots();
        }
        self.cx.schedule_all()?;
        Ok(Some(State::Starting { plan, has_swapped }))
    }

    fn execute(&mut self, state: &mut Executing, event: Event) -> Option<State> {
        let now = self.cx.now();
        let target = self.demand.plan(self.cx, Some(&state.plan));
        let target = target
            .filter(|(plan, _)| plan.parallelism != state.plan.parallelism || self.cx.must_swap());
        let level = target.as_ref().map_or(Level::None, |&(_, level)| level);
        if matches!(event, Event::Entry | Event::Change) {
            state.phases.change(now, level);
            state.failed_checkpoints.get_or_insert(0);
        }
        let triggered = match event {
            Event::Entry | Event::CheckpointCompleted => true,
            Event::CheckpointFailed => state.failed_checkpoints.as_mut().is_some_and(|failed| {
                *failed += 1;
                *failed >= self.settings.max_checkpoint_failures
            }),
            _ => false,
        };
        if triggered && event != Event::Entry {
            state.failed_checkpoints = None;
        }
        let due = state.phases.advance(now, level) || (triggered && state.phases.trigger(level));
        if !((due || state.postponed) && target.is_some()) {
            state.postponed = false;
            return None;
        }
        state.postponed = !self.cx.restart_all();
        (!state.postponed).then(|| State::Restarting { target: target.map(|(plan, _)| plan) })
    }
}
