//! Keeping the times that the detector needs, so that a check looks only at long attempts.

use std::collections::VecDeque;

use super::detector::{Baseline, SlowTaskDetector, TaskTime};
use crate::graph::{TaskId, VertexId};
use crate::job::{Attempt, AttemptId, Context};
use crate::time::Timestamp;

#[derive(Clone, Debug, Default)]
pub(super) struct Watch {
    pub(super) detector: SlowTaskDetector,
    /// Attempts below the lower bound, oldest first. Some have ended.
    young: VecDeque<(AttemptId, Timestamp)>,
    /// Attempts past it that were live at the last check, with their input bytes.
    long: Vec<(AttemptId, Option<u64>)>,
    /// By vertex.
    finished: Vec<Finished>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Time {
    Unfinished,
    /// It finished before the job was resumed.
    Unknown,
    Taken(TaskTime),
}

#[derive(Clone, Debug, Default)]
struct Finished {
    /// By task index.
    times: Vec<Time>,
    /// What the detector made of `times`, until they change.
    verdict: Option<Option<Baseline>>,
}

impl Watch {
    pub(super) fn start(&mut self, vertices: usize) {
        let finished = vec![Finished::default(); vertices];
        *self = Self { detector: self.detector, finished, ..Self::default() };
    }

    pub(super) fn deployed(&mut self, attempt: &Attempt) {
        self.young.extend(attempt.deployed_at().map(|at| (attempt.id(), at)));
    }

    pub(super) fn set_time(&mut self, cx: &Context, task: TaskId, time: Time) {
        let finished = &mut self.finished[task.vertex().index()];
        finished.times.resize(cx.execution().tasks(task.vertex()).len(), Time::Unfinished);
        finished.times[task.index() as usize] = time;
        finished.verdict = None;
    }

    pub(super) fn is_idle(&self) -> bool {
        self.young.is_empty() && self.long.is_empty()
    }

    pub(super) fn slow_attempts(
        &mut self,
        cx: &Context,
        input_bytes: impl Fn(TaskId) -> Option<u64>,
    ) -> Vec<Attempt> {
        let now = cx.now();
        let live = |id: AttemptId| cx.attempts(id.task()).find(|attempt| attempt.id() == id);
        let lower_bound = self.detector.lower_bound;
        let grown = |&mut (id, at): &mut (AttemptId, Timestamp)| {
            at + lower_bound <= now || live(id).is_none()
        };
        while let Some((id, _)) = self.young.pop_front_if(grown) {
            self.long.extend(live(id).map(|_| (id, input_bytes(id.task()))));
        }
        let mut slow = Vec::new();
        self.long.retain(|&(id, bytes)| {
            let Some(attempt) = live(id) else { return false };
            let vertex = id.task().vertex();
            let baseline = self.finished[vertex.index()].baseline(cx, vertex, &self.detector);
            let taken = time_of(&attempt, now, bytes);
            slow.extend(baseline.filter(|b| b.is_slow(attempt.state(), taken)).map(|_| attempt));
            true
        });
        slow
    }
}

impl Finished {
    fn baseline(
        &mut self,
        cx: &Context,
        vertex: VertexId,
        detector: &SlowTaskDetector,
    ) -> Option<Baseline> {
        *self.verdict.get_or_insert_with(|| {
            let taken =
                |time: &Time| if let Time::Taken(taken) = *time { Some(taken) } else { None };
            let times: Vec<_> = self.times.iter().filter_map(taken).collect();
            let unknown = self.times.iter().filter(|&&time| time == Time::Unknown).count();
            detector.baseline((cx.execution().tasks(vertex).len() - unknown).max(1) as u32, &times)
        })
    }
}

pub(super) fn time_of(attempt: &Attempt, now: Timestamp, input_bytes: Option<u64>) -> TaskTime {
    TaskTime::new(now.duration_since(attempt.deployed_at().unwrap_or(now)), input_bytes)
}
