//! Asking for slots, and deploying into them.

use std::time::Duration;

use super::queues::Hook;
use super::tables::Context;
use crate::graph::JobType;
use crate::job::action::{Action, Deployment, Outcome};
use crate::job::alarms::Alarm;
use crate::job::attempt::{AttemptId, AttemptState};
use crate::job::failure::Failure;
use crate::job::locality::Wishes;
use crate::pool::Series;
use crate::{Profile, Request, RequestError, SlotRef, WaitReason, WorkerRef};

/// How long to wait when the pool's queue is full of other jobs' requests.
const RETRY_AFTER: Duration = Duration::from_millis(100);

impl Context {
    pub(in crate::job) fn request_for(&mut self, bulk: u32) -> Series {
        let (terms, tasks, has_state) = (self.terms(bulk), &self.tasks, self.checkpoint.is_some());
        let mut wishes = Wishes::new(tasks, has_state);
        self.slots.request(bulk, terms, |key, hint| wishes.add(key, hint))
    }

    /// The request of `bulk`, as yet without slots.
    fn terms(&self, bulk: u32) -> Request {
        let mut request = Request::new();
        let is_streaming = self.graph().job_type() == JobType::Streaming;
        if is_streaming {
            request = request.indefinite();
        }
        // The pool ends a patient request after one timeout only if it was hopeless on arrival.
        // A streaming region can become hopeless just after, as the job's other regions take
        // their slots for good. So it is patient only once it has found the slots merely busy.
        if !is_streaming || self.execution().regions().len() == 1 || self.slots.was_busy(bulk) {
            request = request.patient();
        }
        match self.options.request_timeout {
            Some(timeout) => request.timeout(timeout),
            None => request,
        }
    }

    /// Deploys a bulk that is ready or was just granted.
    pub(in crate::job) fn deploy(&mut self, bulk: u32) {
        let mut keys = std::mem::take(&mut self.scratch);
        self.slots.seat(bulk, &mut keys);
        let blocked = keys.iter().find_map(|&key| {
            let task = self.tasks.live[key].attempt.task();
            Some(Failure::InputLost { task, producer: self.tasks.lost_input(task)? })
        });
        match blocked {
            Some(failure) => self.fail_attempts(&self.ids(&keys), failure),
            None => {
                for &key in &keys {
                    let (_, slot, worker) =
                        self.slots.seat_of(key).expect("the attempt was just seated");
                    self.deploy_attempt(key, slot, worker);
                }
            }
        }
        keys.clear();
        self.scratch = keys;
    }

    /// Deploys a bulk in one step, if all its attempts run in this slot, which it has just been
    /// granted. Gives the place under which to hold the lease.
    #[inline]
    pub(in crate::job) fn deploy_in_one(
        &mut self,
        bulk: u32,
        slot: SlotRef,
        worker: WorkerRef,
    ) -> Option<u32> {
        if !self.tasks.lost.is_empty() {
            return None;
        }
        let (first, place) = self.slots.seat_in_one(bulk, slot, worker)?;
        let mut next = Some(first);
        while let Some(key) = next {
            self.deploy_attempt(key, slot, worker);
            next = self.slots.occupant_after(place, key);
        }
        Some(place)
    }

    #[inline(always)]
    fn deploy_attempt(&mut self, key: u32, slot: SlotRef, worker: WorkerRef) {
        self.tasks.live[key].attempt.deployed = Some((worker, self.now));
        let attempt = self.set_attempt_state(key, AttemptState::Deploying);
        self.tasks.mark_deployed(key, (slot, worker));
        self.actions.push_back(Action::Deploy(Deployment {
            attempt: attempt.id,
            slot,
            worker,
            parallelism: self.execution().tasks(attempt.task().vertex).len() as u32,
            checkpoint: self.checkpoint,
        }));
        self.hooks.push_back(Hook::Deployed(attempt));
    }

    /// The pool has refused `bulk`. Gives the attempts that must fail for it, and why.
    pub(in crate::job) fn refused(
        &mut self,
        bulk: u32,
        error: RequestError,
    ) -> Option<(Vec<AttemptId>, RequestError)> {
        match error {
            RequestError::QueueFull { .. } => {
                self.slots.postpone(bulk);
                self.alarms.set(Alarm::Retry, self.now + RETRY_AFTER);
            }
            RequestError::TimedOut(WaitReason::Busy) => self.slots.ask_again(bulk),
            _ => {
                let keys = self.slots.refused(bulk);
                return Some((self.ids(&keys), error));
            }
        }
        None
    }

    /// Counts one failure for attempts that got no slots.
    pub(in crate::job) fn fail_unserved(
        &mut self,
        mut attempts: Vec<AttemptId>,
        error: RequestError,
    ) {
        let may_be_own_doing = self.may_hold_what_it_lacks(&error);
        let failure = match error {
            RequestError::TimedOut(ref reason) | RequestError::Unavailable(ref reason) => {
                self.shortage(reason).unwrap_or_else(|| Failure::Request(Box::new(error)))
            }
            RequestError::Closed => {
                return self.begin_ending(Outcome::Failed(Failure::Request(Box::new(error))));
            }
            _ => Failure::Request(Box::new(error)),
        };
        // A further attempt that never ran has cost its task nothing.
        attempts.retain(|&id| {
            let Some(key) = self.tasks.find(id) else { return false };
            let has_rival = self.attempts(id.task()).any(|other| other.state.is_deployed());
            if has_rival {
                self.cancel_attempt(key);
            }
            !has_rival
        });
        if !attempts.is_empty() {
            if may_be_own_doing {
                self.fail_and_start_afresh(&attempts, failure);
            } else {
                self.fail_attempts(&attempts, failure);
            }
            // Two jobs that each keep what the other lacks must not go on waiting.
            self.slots.release_kept();
        }
    }

    /// Whether the slots that a request lacked may be ones that this job holds for good, for
    /// another profile that other slots would fit too.
    fn may_hold_what_it_lacks(&self, error: &RequestError) -> bool {
        let (RequestError::TimedOut(reason) | RequestError::Unavailable(reason)) = error else {
            return false;
        };
        let WaitReason::HeldIndefinitely { profile, .. } = reason else { return false };
        self.graph().job_type() == JobType::Streaming
            && *profile != Profile::Unknown
            && self.slots.needed_and_held(profile).1 < self.slots.held()
    }

    /// Restates the shortage of one request as that of the job.
    fn shortage(&self, reason: &WaitReason) -> Option<Failure> {
        let (WaitReason::TooFewSlots { profile, needed, existing: count }
        | WaitReason::HeldIndefinitely { profile, needed, available: count }) = reason
        else {
            return None;
        };
        // A streaming job needs all its slots at once, though it asks region by region.
        let (all, held) = match self.graph().job_type() {
            JobType::Streaming => self.slots.needed_and_held(profile),
            JobType::Batch => (0, 0),
        };
        let is_own_left_out = matches!(reason, WaitReason::HeldIndefinitely { .. });
        Some(Failure::TooFewSlots {
            profile: Box::new(profile.clone()),
            needed: all.max(needed + held),
            existing: count + if is_own_left_out { held } else { 0 },
        })
    }

    pub(in crate::job) fn ids(&self, keys: &[u32]) -> Vec<AttemptId> {
        keys.iter().map(|&key| self.tasks.live[key].attempt.id).collect()
    }

    /// The next thing for the host to do.
    #[inline]
    pub(in crate::job) fn next_action(&mut self) -> Option<Action> {
        // An attempt that ended before the host heard of it is never mentioned.
        while let Action::Deploy(deployment) = self.actions.front()? {
            if let Some(key) = self.tasks.find(deployment.attempt) {
                self.tasks.live[key].announced = true;
                break;
            }
            self.actions.pop_front();
        }
        self.actions.pop_front()
    }
}
