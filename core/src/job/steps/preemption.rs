//! Giving up slots that another client has a better claim to. None of it counts as a failure.

use super::recovery;
use crate::graph::JobType;
use crate::job::parts::Parts;
use crate::job::state::JobState;
use crate::time::Timestamp;

/// A streaming job that is restarting anyway has nothing to wait for.
pub(in crate::job) fn on_notice(parts: &mut Parts) {
    if parts.lifecycle.state() == JobState::Restarting && parts.must_run_whole() {
        give_up(parts, Timestamp::MAX);
    }
}

/// A streaming job loses least just after a checkpoint.
pub(super) fn on_checkpoint(parts: &mut Parts) {
    if parts.preempted.is_pending()
        && is_streaming(parts)
        && parts.lifecycle.state() != JobState::Stopping
    {
        give_up(parts, Timestamp::MAX);
    }
}

/// Ends what runs in the slots that are due by `time`.
pub(super) fn give_up(parts: &mut Parts, time: Timestamp) {
    let due = parts.preempted.take_due(time, &mut parts.alarms);
    if due.is_empty() || parts.lifecycle.is_ending() {
        return;
    }
    if is_streaming(parts) {
        // No slot that is recalled is kept, so one restart sees to all of them.
        parts.preempted.take_due(Timestamp::MAX, &mut parts.alarms);
        return recovery::make_way(parts);
    }
    let places = due.into_iter().filter_map(|slot| parts.slots.places().of_slot(slot));
    let keys = Vec::from_iter(places.flat_map(|place| parts.slots.occupants(place)));
    recovery::run_again(parts, keys);
}

fn is_streaming(parts: &Parts) -> bool {
    parts.tasks.graph().job_type() == JobType::Streaming
}
