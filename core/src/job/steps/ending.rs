//! The end of the job, with a savepoint or without.

use super::attempts;
use crate::graph::JobType;
use crate::job::action::Outcome;
use crate::job::failure::SavepointError;
use crate::job::parts::Parts;
use crate::job::state::JobState;

/// Cancels every attempt. The job ends with `outcome`, unless it was ending already.
pub(in crate::job) fn begin(parts: &mut Parts, outcome: Outcome) {
    if parts.lifecycle.is_ending() {
        return;
    }
    parts.checkpoints.abort_savepoint(&mut parts.outbox);
    parts.lifecycle.begin_ending(outcome, &mut parts.outbox);
    parts.failovers.clear();
    live_keys(parts).into_iter().for_each(|key| attempts::cancel(parts, key));
    parts.slots.places_mut().release_kept();
}

/// Ends the job without waiting to hear that its attempts have stopped.
pub(in crate::job) fn suspend(parts: &mut Parts) {
    begin(parts, Outcome::Suspended);
    live_keys(parts).into_iter().for_each(|key| attempts::confirm_canceled(parts, key));
}

/// Ends the job if it has nothing left to wait for, and says whether it did so now.
#[inline]
pub(in crate::job) fn try_end(parts: &mut Parts) -> bool {
    if !parts.checkpoints.awaits_savepoint() && parts.tasks.are_all(|tasks| tasks.finished) {
        begin(parts, Outcome::Finished);
    }
    !parts.tasks.has_live() && parts.lifecycle.end(&mut parts.outbox)
}

pub(in crate::job) fn request_savepoint(parts: &mut Parts) -> Result<u32, SavepointError> {
    if parts.tasks.graph().job_type() != JobType::Streaming {
        return Err(SavepointError::NotStreaming);
    }
    if parts.lifecycle.state() != JobState::Running
        || parts.lifecycle.is_ending()
        || !parts.tasks.are_all(|tasks| tasks.deployed)
    {
        return Err(SavepointError::NotRunning);
    }
    parts.lifecycle.enter(JobState::Stopping, &mut parts.outbox);
    let request = parts.checkpoints.request_savepoint(&mut parts.outbox);
    parts.recorder.iter_mut().for_each(|recorder| recorder.uses_number(request));
    Ok(request)
}

fn live_keys(parts: &Parts) -> Vec<u32> {
    parts.tasks.live().map(|(key, _)| key).collect()
}
