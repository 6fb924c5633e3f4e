//! What the job makes of the host's reports, and of its own alarms.

use super::recovery::{self, Incident};
use super::{attempts, ending, preemption};
use crate::job::action::Outcome;
use crate::job::alarms::Alarm;
use crate::job::attempt::{AttemptId, AttemptState};
use crate::job::count::Blame;
use crate::job::failure::Failure;
use crate::job::outbox::{Command, Hook};
use crate::job::parts::Parts;
use crate::job::report::{Fault, Report};
use crate::job::state::JobState;
use crate::job::tasks::Tasks;

pub(in crate::job) fn handle(parts: &mut Parts, report: Report, fault: Fault) {
    use AttemptState::{Canceling, Deploying, Initializing, Running};
    match report {
        Report::Initializing(id) => {
            if let Some((key, Deploying)) = reported(&parts.tasks, id) {
                attempts::set_state(parts, key, Initializing);
            }
        }
        Report::Running(id) => {
            if let Some((key, Deploying | Initializing)) = reported(&parts.tasks, id) {
                let attempt = attempts::set_state(parts, key, Running);
                parts.outbox.hook(Hook::Running(attempt));
            }
        }
        Report::Finished(id, produced) => match reported(&parts.tasks, id) {
            Some((key, Canceling)) => attempts::confirm_canceled(parts, key),
            Some((key, _)) => attempts::finish(parts, key, produced),
            None => {}
        },
        Report::Failed(id, cause) => {
            if let Some((key, Canceling)) = reported(&parts.tasks, id) {
                recovery::hold_against_worker(parts, key);
            }
            stopped(parts, id, fault, || cause);
        }
        Report::Canceled(id) => stopped(parts, id, fault, || "its worker canceled it".into()),
        Report::PartitionLost(edge, producer) => {
            parts.results.lose_partition(edge, producer, &parts.tasks);
        }
        Report::ResultsLost(worker) => {
            parts.results.lose_worker(worker, parts.outlook.is_gone(worker), &parts.tasks);
            if fault == Fault::External {
                parts.count.excuse(worker, parts.outbox.now());
            }
        }
        Report::GlobalFailure { number, cause } => {
            if parts.count.note_global(number) {
                parts.recorder.iter_mut().for_each(|recorder| recorder.global_failure(number));
                let incident = Incident::new(Failure::Global(cause), blame(fault, Blame::Job));
                recovery::recover(parts, None, incident);
            }
        }
        Report::CheckpointCompleted(checkpoint) => {
            if !parts.lifecycle.is_ending() && parts.checkpoints.complete(checkpoint) {
                parts.outbox.hook(Hook::CheckpointCompleted);
                preemption::on_checkpoint(parts);
            }
        }
        Report::CheckpointFailed(checkpoint) => {
            if parts.checkpoints.fail(checkpoint) {
                parts.outbox.hook(Hook::CheckpointFailed);
            }
        }
        Report::SavepointCompleted { request, checkpoint } => {
            if parts.checkpoints.answer(request, Some(checkpoint)) {
                ending::begin(parts, Outcome::Stopped { checkpoint });
            }
        }
        Report::SavepointFailed { request } => {
            if parts.checkpoints.answer(request, None) {
                parts.lifecycle.enter(JobState::Running, &mut parts.outbox);
                parts.outbox.hook(Hook::CheckpointFailed);
            }
        }
    }
}

pub(in crate::job) fn fire(parts: &mut Parts, tag: u64) {
    match parts.alarms.fire(tag) {
        Some(Alarm::Backoff(id)) => parts.failovers.stop_awaiting(id, 1, &mut parts.outbox),
        Some(Alarm::Scheduler(tag)) => parts.outbox.hook(Hook::Timer(tag)),
        Some(Alarm::Retry) => parts.slots.resume(),
        Some(Alarm::Declined) => {
            parts.bad_workers.end_round();
            parts.outbox.command(Command::Declining(false));
            parts.slots.places_mut().release_declined();
        }
        Some(Alarm::TimeLimit) => enforce_time_limit(parts),
        Some(Alarm::Preemption) => preemption::give_up(parts, parts.outbox.now()),
        None => {}
    }
}

/// The key and state of a live attempt that the host has been told to deploy.
#[inline]
fn reported(tasks: &Tasks, id: AttemptId) -> Option<(u32, AttemptState)> {
    let key = tasks.find(id)?;
    tasks.is_announced(key).then(|| (key, tasks.attempt(key).state))
}

fn blame(fault: Fault, ordinary: Blame) -> Blame {
    match fault {
        Fault::Ordinary => ordinary,
        Fault::Unrecoverable => Blame::Fatal,
        Fault::External => Blame::Nobody,
    }
}

fn stopped(parts: &mut Parts, attempt: AttemptId, fault: Fault, cause: impl FnOnce() -> String) {
    let key = match reported(&parts.tasks, attempt) {
        Some((key, AttemptState::Canceling)) => return attempts::confirm_canceled(parts, key),
        Some((key, _)) => key,
        None => return,
    };
    // The pool's word of the loss may be on its way.
    let era = parts.tasks.announced_in(key).unwrap_or(parts.results.era());
    let is_gone = |&worker: &_| parts.outlook.is_gone(worker) || parts.results.is_lost(worker, era);
    let gone = parts.tasks.attempt(key).worker().filter(is_gone);
    let is_cornered = gone.is_none() && recovery::is_cornered(parts, key);
    let ordinary = match (gone, parts.results.lost_input(attempt.task(), &parts.tasks)) {
        (Some(worker), _) => Blame::Loss(worker),
        (None, Some(producer)) => recovery::blame_for_lost(parts, producer),
        (None, None) => {
            recovery::hold_against_worker(parts, key);
            Blame::Job
        }
    };
    if let (Some(worker), Fault::External) = (gone, fault) {
        parts.count.excuse(worker, parts.outbox.now());
    }
    let incident = Incident::new(Failure::Task { attempt, cause: cause() }, blame(fault, ordinary));
    recovery::fail_attempts(parts, &[attempt], incident.afresh_if(is_cornered));
}

fn enforce_time_limit(parts: &mut Parts) {
    while let Some(time_limit) = &mut parts.time_limit
        && let Some(attempt) =
            time_limit.next_overdue(parts.outbox.now(), &parts.tasks, &mut parts.alarms)
    {
        let failure = Failure::TimeLimit { attempt, limit: time_limit.limit() };
        let is_running = |&key: &u32| parts.tasks.attempt(key).state.is_deployed();
        if let Some(key) = parts.tasks.find(attempt).filter(is_running) {
            let is_cornered = recovery::is_cornered(parts, key);
            recovery::hold_against_worker(parts, key);
            let incident = Incident::new(failure, Blame::Job).afresh_if(is_cornered);
            recovery::give_up_on(parts, key, incident);
        }
    }
}
