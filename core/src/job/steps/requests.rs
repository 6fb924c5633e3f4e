//! Asking the pool for slots, and what the job makes of the pool's news.

use std::time::Duration;

use super::recovery::{self, Incident};
use super::{attempts, ending};
use crate::graph::JobType;
use crate::job::action::Outcome;
use crate::job::alarms::Alarm;
use crate::job::attempt::AttemptId;
use crate::job::bad_workers::Avoided;
use crate::job::count::Blame;
use crate::job::failure::Failure;
use crate::job::locality::Wishes;
use crate::job::observer::Note;
use crate::job::outbox::Command;
use crate::job::parts::Parts;
use crate::pool::Series;
use crate::time::Timestamp;
use crate::{Request, RequestError, SlotRef, WaitReason, WorkerRef};

/// How long to wait when the pool's queue is full.
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// Slots that a task has turned down are held this long, so that it is not given the same again at
/// once, and so that the pool asks for others.
const DECLINED_FOR: Duration = Duration::from_secs(1);
/// How long a task turns slots down for other workers to make an offer.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);
/// The longest that it does so for slots that are busy, whatever its request timeout.
const MAX_PATIENCE: Duration = Duration::from_hours(1);

pub(in crate::job) fn request_for(parts: &mut Parts, bulk: u32) -> Series {
    let (terms, has_state) = (terms(parts, bulk), parts.checkpoints.latest().is_some());
    let mut wishes = Wishes::new(&parts.tasks, &parts.bad_workers, has_state);
    let terms = (terms, parts.outbox.now());
    match &parts.names {
        None => parts.slots.request(bulk, terms, |key, hint| wishes.add(key, hint)),
        Some(names) => parts.slots.request(bulk, terms, |key, hint| {
            wishes.add(key, hint);
            names.sign(parts.tasks.attempt(key).task(), hint.get_or_insert_default());
        }),
    }
}

/// The request of `bulk`, as yet without slots.
fn terms(parts: &Parts, bulk: u32) -> Request {
    let mut request = Request::new();
    let is_streaming = parts.tasks.graph().job_type() == JobType::Streaming;
    if is_streaming {
        request = request.indefinite();
    }
    // The pool ends a patient request after one timeout only if it was hopeless on arrival.
    // A streaming region can become hopeless just after, as others of the job that ask beside it
    // take their slots for good. So it is patient only once it has found the slots merely busy.
    if !is_streaming || parts.slots.has_one_bulk() || parts.slots.was_busy(bulk) {
        request = request.patient();
    }
    // A victim outwaits its preemptor, unless it holds a part of what another job may need.
    if parts.preempted.is_displaced() && (!is_streaming || parts.slots.places().held() == 0) {
        request = request.displaced();
    }
    match parts.options.request_timeout {
        Some(timeout) => request.timeout(timeout),
        None => request,
    }
}

/// Deploys a bulk that is ready or was just granted. `keys` is empty before and after.
pub(in crate::job) fn deploy(parts: &mut Parts, bulk: u32, keys: &mut Vec<u32>) {
    parts.slots.seat(bulk, keys);
    let mut tasks = keys.iter().map(|&key| parts.tasks.attempt(key).task());
    match tasks.find_map(|task| Some((task, parts.results.lost_input(task, &parts.tasks)?))) {
        Some((task, producer)) => {
            let blame = recovery::blame_for_lost(parts, producer);
            let incident = Incident::new(Failure::InputLost { task, producer }, blame);
            recovery::fail_attempts(parts, &ids(parts, keys), incident);
        }
        None => {
            for &key in keys.iter() {
                let (_, slot, worker) = parts.slots.seat_of(key).expect("it was just seated");
                attempts::deploy(parts, key, slot, worker);
            }
        }
    }
    keys.clear();
}

/// Deploys a bulk in one step, if all its attempts run in this slot, which it has just been
/// granted. Gives the place under which to hold the lease.
#[inline]
pub(in crate::job) fn deploy_in_one(
    parts: &mut Parts,
    bulk: u32,
    (slot, worker): (SlotRef, WorkerRef),
) -> Option<u32> {
    if !parts.results.lost().is_empty() {
        return None;
    }
    let (first, place) = parts.slots.seat_in_one(bulk, slot, worker)?;
    let mut next = Some(first);
    while let Some(key) = next {
        attempts::deploy(parts, key, slot, worker);
        next = parts.slots.occupant_after(place, key);
    }
    Some(place)
}

/// The workers on which `bulk` turns down the slots that it has been granted, if it does. That is where
/// its tasks have failed, while other workers may do.
#[cold]
pub(in crate::job) fn declines(
    parts: &mut Parts,
    bulk: u32,
    granted: impl Iterator<Item = WorkerRef>,
    pools_timeout: Duration,
) -> Option<Avoided> {
    let Parts { tasks, slots, bad_workers, outlook, .. } = parts;
    let region_of = |attempt: &AttemptId| tasks.leader(attempt.task());
    let mut attempts = slots.members(bulk).map(|key| tasks.attempt(key).id);
    let attempt = attempts.find(|id| !bad_workers.avoided_by(region_of(id)).is_empty())?;
    let (region, now) = (region_of(&attempt), parts.outbox.now());
    let (worker, avoided) = bad_workers.worst_of(region, &Vec::from_iter(granted))?;
    let needs = slots.wanted(bulk).map(|place| (slots.requirement_of(place), 1)).collect();
    let is_busy_elsewhere = outlook.has_slots_elsewhere(&needs, &avoided);
    let timeout = parts.options.request_timeout.unwrap_or(pools_timeout);
    // One failure may be chance, and not worth a long wait. After more there must still be a limit,
    // since the other slots may be held by someone who waits for this task.
    let patience = |failures: u32| match failures.checked_sub(2) {
        Some(more) if is_busy_elsewhere => {
            timeout.saturating_mul(2_u32.saturating_pow(more)).min(MAX_PATIENCE)
        }
        _ if outlook.has_worker_besides(&needs, &avoided) => SHORT_PATIENCE,
        _ => Duration::ZERO,
    };
    let attempt = AttemptId::new(region, attempt.number());
    bad_workers.may_decline((attempt, worker), now, patience).then(|| {
        parts.alarms.ensure(Alarm::Declined, now + DECLINED_FOR);
        parts.outbox.command(Command::Declining(true));
        avoided
    })
}

/// The pool has refused `bulk`. Gives the attempts that must fail for it, and why.
pub(in crate::job) fn refused(
    parts: &mut Parts,
    bulk: u32,
    error: RequestError,
) -> Option<(Vec<AttemptId>, RequestError)> {
    match error {
        RequestError::QueueFull { .. } => {
            parts.slots.postpone(bulk, parts.outbox.now());
            parts.alarms.ensure(Alarm::Retry, parts.outbox.now() + RETRY_AFTER);
        }
        RequestError::TimedOut(ref reason) if reason.is_passing() => parts.slots.ask_again(bulk),
        _ => {
            let keys = parts.slots.refused(bulk);
            return Some((ids(parts, &keys), error));
        }
    }
    None
}

/// Counts one failure for attempts that got no slots.
pub(in crate::job) fn fail_unserved(
    parts: &mut Parts,
    mut ids: Vec<AttemptId>,
    error: RequestError,
) {
    let failure = match error {
        RequestError::TimedOut(ref reason) | RequestError::Unavailable(ref reason) => {
            shortage(parts, reason).unwrap_or_else(|| Failure::Request(Box::new(error)))
        }
        RequestError::Closed => {
            return ending::begin(parts, Outcome::Failed(Failure::Request(Box::new(error))));
        }
        _ => Failure::Request(Box::new(error)),
    };
    // A further attempt that never ran has cost its task nothing.
    ids.retain(|&id| {
        let Some(key) = parts.tasks.find(id) else { return false };
        let has_rival = parts.tasks.attempts(id.task()).any(|other| other.state.is_deployed());
        if has_rival {
            attempts::cancel(parts, key);
        }
        !has_rival
    });
    if !ids.is_empty() {
        // A part of a streaming job is of no use, and may hold for good what another job lacks, or
        // the only slots that fit the rest.
        let is_streaming = parts.tasks.graph().job_type() == JobType::Streaming;
        let blame = match &failure {
            Failure::TooFewSlots { profile, .. }
                if is_streaming
                    && parts.slots.places().diverts(
                        profile,
                        parts.slots.lanes(),
                        &parts.outlook,
                    ) =>
            {
                Blame::Arrangement
            }
            _ => Blame::Job,
        };
        let incident = Incident::new(failure, blame).afresh_if(is_streaming);
        recovery::fail_attempts(parts, &ids, incident);
        parts.slots.places_mut().release_kept();
    }
}

/// Restates the shortage of one request as that of the job.
fn shortage(parts: &Parts, reason: &WaitReason) -> Option<Failure> {
    let (WaitReason::TooFewSlots { profile, needed, existing: count }
    | WaitReason::HeldIndefinitely { profile, needed, available: count }) = reason
    else {
        return None;
    };
    // A streaming job needs all its slots at once, also when it asks for only some regions.
    let (all, held) = match parts.tasks.graph().job_type() {
        JobType::Streaming => parts.slots.places().needed_and_held(profile, parts.slots.lanes()),
        JobType::Batch => (0, 0),
    };
    let is_own_left_out = matches!(reason, WaitReason::HeldIndefinitely { .. });
    Some(Failure::TooFewSlots {
        profile: Box::new(profile.clone()),
        needed: all.max(needed + held),
        existing: count + if is_own_left_out { held } else { 0 },
    })
}

/// The pool has lost `slot`. Gives its occupants, which must [fail](fail_evicted).
pub(in crate::job) fn lose(parts: &mut Parts, slot: SlotRef) -> Vec<AttemptId> {
    let Some(place) = parts.slots.places().of_slot(slot) else { return Vec::new() };
    let occupants = ids(parts, &Vec::from_iter(parts.slots.occupants(place)));
    parts.slots.places_mut().lose(place);
    occupants
}

/// Fails the occupants of lost slots, as one failure for each worker.
pub(in crate::job) fn fail_evicted(parts: &mut Parts, mut evicted: Vec<(WorkerRef, AttemptId)>) {
    evicted.sort_by_key(|&(worker, _)| worker);
    for of_one_worker in evicted.chunk_by(|a, b| a.0 == b.0) {
        let ids: Vec<_> = of_one_worker.iter().map(|&(_, attempt)| attempt).collect();
        let (worker, attempt) = of_one_worker[0];
        let blame = if parts.outlook.is_gone(worker) { Blame::Loss(worker) } else { Blame::Job };
        let incident = Incident::new(Failure::SlotLost { attempt, worker }, blame);
        recovery::fail_attempts(parts, &ids, incident);
    }
}

/// Keeps new attempts out of a slot that is wanted back. One that is co-located with an occupant has
/// nowhere else to go. If another client needs the slot, it must be empty by `preempted_at`.
pub(in crate::job) fn recall(parts: &mut Parts, slot: SlotRef, preempted_at: Option<Timestamp>) {
    let Parts { slots, tasks, preempted, alarms, outbox, .. } = parts;
    let Some(place) = slots.places().of_slot(slot) else { return };
    match preempted_at {
        Some(deadline) => {
            preempted.add(slot, deadline, alarms);
            outbox.note(|| Note::Preemption(slot, deadline));
        }
        None => _ = preempted.withdraw(slot),
    }
    let is_colocated =
        |key| tasks.graph().colocation_of(tasks.attempt(key).task().vertex).is_some();
    let stays_shared = slots.occupants(place).any(is_colocated);
    slots.places_mut().recall(place, stays_shared);
}

fn ids(parts: &Parts, keys: &[u32]) -> Vec<AttemptId> {
    keys.iter().map(|&key| parts.tasks.attempt(key).id).collect()
}
