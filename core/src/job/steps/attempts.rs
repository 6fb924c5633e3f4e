//! One attempt, from its deployment to its end.

use crate::graph::TaskId;
use crate::job::action::{Action, Deployment};
use crate::job::attempt::{Attempt, AttemptState};
use crate::job::observer::Note;
use crate::job::outbox::Hook;
use crate::job::parts::Parts;
use crate::job::report::Produced;
use crate::{SlotRef, WorkerRef};

#[inline]
pub(super) fn set_state(parts: &mut Parts, key: u32, state: AttemptState) -> Attempt {
    let attempt = parts.tasks.attempt_mut(key);
    attempt.state = state;
    let attempt = *attempt;
    parts.outbox.note(|| Note::Attempt(attempt));
    attempt
}

#[inline(always)]
pub(super) fn deploy(parts: &mut Parts, key: u32, slot: SlotRef, worker: WorkerRef) {
    let now = parts.outbox.now();
    parts.tasks.attempt_mut(key).deployed = Some((worker, now));
    let attempt = set_state(parts, key, AttemptState::Deploying);
    parts.tasks.mark_deployed(key, (slot, worker));
    if let Some(time_limit) = &mut parts.time_limit {
        time_limit.start(attempt.id, now, &parts.tasks, &mut parts.alarms);
    }
    parts.outbox.act(Action::Deploy(Deployment {
        attempt: attempt.id,
        slot,
        worker,
        parallelism: parts.tasks.execution().tasks(attempt.task().vertex).len() as u32,
        checkpoint: parts.checkpoints.latest(),
    }));
    parts.outbox.hook(Hook::Deployed(attempt));
}

/// The next thing for the host to do.
#[inline]
pub(in crate::job) fn next_action(parts: &mut Parts) -> Option<Action> {
    // An attempt that ended before the host heard of it is never mentioned.
    while let Action::Deploy(deployment) = parts.outbox.first_action()? {
        if let Some(key) = parts.tasks.find(deployment.attempt) {
            parts.tasks.announce(key, parts.results.era());
            break;
        }
        parts.outbox.next_action();
    }
    parts.outbox.next_action()
}

/// The next hook that is still worth calling.
#[inline(always)]
pub(in crate::job) fn next_hook(parts: &mut Parts) -> Option<Hook> {
    if parts.lifecycle.is_ending() || parts.tasks.has_restarted() {
        parts.outbox.skip_hooks(|hook| match hook {
            _ if parts.lifecycle.is_ending() => true,
            Hook::Deployed(attempt) | Hook::Running(attempt) | Hook::Finished(attempt, _) => {
                !parts.tasks.is_current(attempt.id)
            }
            _ => false,
        });
    }
    parts.outbox.next_hook()
}

/// The attempt has been announced, and is the first of its task to finish.
#[inline]
pub(super) fn finish(parts: &mut Parts, key: u32, produced: Produced) {
    let attempt = set_state(parts, key, AttemptState::Finished);
    let Parts { tasks, slots, results, .. } = parts;
    let (at, era) = (slots.vacate(key), tasks.announced_in(key).unwrap_or(results.era()));
    tasks.mark_finished(key, at);
    results.add(attempt.id, at.1, era, tasks.graph());
    results.end_attempt(key, Some(attempt.task()));
    if tasks.end_attempt(key).has_live_attempt() {
        cancel_all_of(parts, attempt.task());
    }
    if !parts.bad_workers.is_empty() {
        parts.bad_workers.note_finish(parts.tasks.leader(attempt.task()), at.1, parts.outbox.now());
    }
    if let Some(recorder) = &mut parts.recorder {
        recorder.finished(attempt.id, &produced);
    }
    parts.outbox.hook(Hook::Finished(attempt, produced));
}

/// Removes an attempt that has failed or been canceled, and gives up its slot.
pub(super) fn retire(parts: &mut Parts, key: u32) {
    parts.results.end_attempt(key, None);
    let failover = parts.tasks.end_attempt(key).failover();
    parts.slots.leave(key, failover.is_some_and(|id| parts.failovers.keeps_slots(id)));
    if let Some(id) = failover {
        parts.failovers.stop_awaiting(id, 1, &mut parts.outbox);
    }
}

pub(super) fn cancel(parts: &mut Parts, key: u32) {
    let attempt = *parts.tasks.attempt(key);
    match attempt.worker() {
        _ if !attempt.state.may_finish() => {}
        Some(worker) if parts.tasks.is_announced(key) => {
            set_state(parts, key, AttemptState::Canceling);
            parts.outbox.act(Action::Cancel { attempt: attempt.id, worker });
        }
        _ => confirm_canceled(parts, key),
    }
}

pub(super) fn confirm_canceled(parts: &mut Parts, key: u32) {
    set_state(parts, key, AttemptState::Canceled);
    retire(parts, key);
}

pub(super) fn cancel_all_of(parts: &mut Parts, task: TaskId) {
    loop {
        let may_finish = |&key: &u32| parts.tasks.attempt(key).state.may_finish();
        let Some(key) = parts.tasks.keys(task).find(may_finish) else { return };
        cancel(parts, key);
    }
}
