//! When to act on a change in slots or bounds. One machine serves waiting and executing.

use std::time::Duration;

use crate::time::Timestamp;

/// What the slots at hand would allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    /// Too few slots, or nothing to gain.
    None,
    Sufficient,
    Desired,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub(super) cooldown: Duration,
    pub(super) stabilization: Duration,
    pub(super) max_trigger_delay: Duration,
}

/// `since` is the time of the first change that was sufficient.
#[derive(Clone, Copy, Debug)]
enum Phase {
    Cooldown {
        until: Timestamp,
        since: Option<Timestamp>,
    },
    Idle,
    /// Acts only at the desired level.
    Stabilizing {
        since: Timestamp,
        own_trigger: Option<Timestamp>,
    },
    /// Acts at the sufficient level too.
    Stabilized {
        since: Timestamp,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Phases {
    timing: Timing,
    phase: Phase,
}

impl Phases {
    pub(super) fn new(timing: Timing, now: Timestamp) -> Self {
        Self { timing, phase: Phase::Cooldown { until: now + timing.cooldown, since: None } }
    }

    pub(super) fn change(&mut self, now: Timestamp, level: Level) {
        match &mut self.phase {
            Phase::Cooldown { since, .. } if level > Level::None => _ = since.get_or_insert(now),
            Phase::Idle if level > Level::None => self.phase = self.stabilizing(now),
            Phase::Stabilizing { own_trigger, .. } => {
                own_trigger.get_or_insert(now + self.timing.max_trigger_delay);
            }
            _ => {}
        }
    }

    /// Whether to act, now that it is a good moment to.
    #[must_use]
    pub(super) fn trigger(&mut self, level: Level) -> bool {
        match self.phase {
            Phase::Cooldown { .. } | Phase::Idle => false,
            Phase::Stabilizing { .. } => level == Level::Desired,
            Phase::Stabilized { .. } => {
                self.phase = Phase::Idle;
                level > Level::None
            }
        }
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        match self.phase {
            Phase::Cooldown { until, .. } => Some(until),
            Phase::Idle => None,
            Phase::Stabilizing { since, own_trigger } => {
                Some(own_trigger.unwrap_or(Timestamp::MAX).min(since + self.timing.stabilization))
            }
            Phase::Stabilized { since } => Some(since + self.timing.max_trigger_delay),
        }
    }

    /// Passes every deadline up to `now`, the end of a phase first. Returns whether to act.
    #[must_use]
    pub(super) fn advance(&mut self, now: Timestamp, level: Level) -> bool {
        while self.deadline().is_some_and(|deadline| deadline <= now) {
            let (next, triggers) = match self.phase {
                Phase::Cooldown { since, .. } => {
                    (since.map_or(Phase::Idle, |since| self.stabilizing(since)), false)
                }
                Phase::Stabilizing { since, .. } if since + self.timing.stabilization <= now => {
                    (Phase::Stabilized { since }, false)
                }
                Phase::Stabilizing { since, .. } => {
                    (Phase::Stabilizing { since, own_trigger: None }, true)
                }
                phase => (phase, true),
            };
            self.phase = next;
            if triggers && self.trigger(level) {
                return true;
            }
        }
        false
    }

    fn stabilizing(&self, since: Timestamp) -> Phase {
        Phase::Stabilizing { since, own_trigger: Some(since + self.timing.max_trigger_delay) }
    }
}
