//! When each deployed attempt runs out of time.

use std::collections::VecDeque;
use std::time::Duration;

use super::alarms::{Alarm, Alarms};
use super::attempt::AttemptId;
use super::tasks::Tasks;
use crate::time::Timestamp;

/// All attempts have the same limit, so they fall due in order and one alarm serves them all.
#[derive(Debug)]
pub(super) struct TimeLimit {
    limit: Duration,
    /// Some of them have ended.
    deadlines: VecDeque<(Timestamp, AttemptId)>,
}

impl TimeLimit {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, deadlines: VecDeque::new() }
    }

    pub(super) fn limit(&self) -> Duration {
        self.limit
    }

    #[inline(never)]
    pub(super) fn start(
        &mut self,
        id: AttemptId,
        now: Timestamp,
        tasks: &Tasks,
        alarms: &mut Alarms,
    ) {
        if self.deadlines.len() == self.deadlines.capacity() {
            self.deadlines.retain(|&(_, id)| tasks.find(id).is_some());
            self.deadlines.reserve(self.deadlines.len());
        }
        self.deadlines.push_back((now + self.limit, id));
        alarms.ensure(Alarm::TimeLimit, self.deadlines[0].0);
    }

    /// An attempt whose time is up, if it has not ended. After the last, the alarm is set again.
    pub(super) fn next_overdue(
        &mut self,
        now: Timestamp,
        tasks: &Tasks,
        alarms: &mut Alarms,
    ) -> Option<AttemptId> {
        while self.deadlines.pop_front_if(|&mut (_, id)| tasks.find(id).is_none()).is_some() {}
        let &(deadline, _) = self.deadlines.front()?;
        if deadline > now {
            alarms.ensure(Alarm::TimeLimit, deadline);
        }
        self.deadlines.pop_front_if(|_| deadline <= now).map(|(_, id)| id)
    }
}
