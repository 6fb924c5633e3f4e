//! What happened in a run: running totals, and for a report the whole trace.

use serde::Serialize;
use slotwheel::graph::VertexId;

use super::input::workload::Millis;
use super::scenario::Scenario;
use crate::report::text;

/// The events of one kind that are kept. The rest are only counted.
const MAX_EVENTS: usize = 200;

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) now: Millis,
    pub(crate) jobs: Vec<JobResult>,
    pub(crate) warnings: Vec<String>,
    /// Attempts that wait for a slot now.
    pub(crate) waiting: u32,
    pub(crate) failures: u64,
    pub(crate) restarts: u64,
    pub(crate) rescales: u64,
    pub(crate) speculative_wins: u64,
    /// The slots that were recalled from one job for another.
    pub(crate) preemptions: u64,
    pub(crate) peak_slots: u32,
    pub(crate) busy: Millis,
    /// Slot-milliseconds in which a task ran, in the pool, and on the workers.
    pub(crate) slot_time: [u128; 3],
    /// One for each attempt that was deployed.
    pub(crate) waits: Vec<Millis>,
    /// By worker, the row after its last. Each slot of each worker that ever joined has a row.
    pub(crate) row_ends: Vec<u32>,
    pub(crate) trace: Option<Trace>,
    /// By row.
    occupants: Vec<u32>,
    used_slots: u32,
    /// By job, the lane of its first vertex.
    first_lanes: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) spans: Vec<Span>,
    /// Each holds until the next.
    pub(crate) levels: Vec<(Millis, Levels)>,
    /// One for each vertex of each job.
    pub(crate) lanes: Vec<Lane>,
    pub(crate) events: Vec<(Millis, Kind, String)>,
    /// By kind, those that were not kept included.
    pub(crate) event_counts: [usize; 6],
}

/// One attempt in its slot.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) row: u32,
    pub(crate) lane: u32,
    pub(crate) index: u32,
    pub(crate) start: Millis,
    pub(crate) end: Millis,
    pub(crate) ending: Ending,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Finished,
    /// Finished, ahead of an attempt that had started earlier.
    Won,
    Canceled,
    Failed,
    StillRunning,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Levels {
    pub(crate) used: u32,
    pub(crate) pooled: u32,
    pub(crate) on_workers: u32,
    pub(crate) waiting: u32,
}

pub(crate) struct Lane {
    pub(crate) job: String,
    pub(crate) vertex: String,
    /// Each parallelism that it has had.
    pub(crate) widths: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Job,
    Worker,
    Incident,
    Failure,
    Rescale,
    Speculation,
}

/// How a job stands at the end, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub(crate) enum State {
    Finished,
    Running,
    Restarting,
    Waiting,
    Stalled,
    Failed,
    Refused,
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        match state {
            State::Finished => "finished",
            State::Running => "running",
            State::Restarting => "restarting",
            State::Waiting => "waiting",
            State::Stalled => "stalled",
            State::Failed => "failed",
            State::Refused => "refused",
        }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct JobResult {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    queue: String,
    pub(crate) state: State,
    pub(crate) tasks: u64,
    pub(crate) arrival_ms: Millis,
    pub(crate) end_ms: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<String>,
    pub(crate) vertices: Vec<VertexResult>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct VertexResult {
    name: String,
    /// The last that it had.
    pub(crate) parallelism: Option<u32>,
    pub(crate) start_ms: Option<Millis>,
    pub(crate) end_ms: Option<Millis>,
}

impl VertexResult {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl JobResult {
    pub(super) fn new(name: &str, queue: &str, arrival_ms: Millis) -> Self {
        let (name, queue, state) = (name.to_owned(), queue.to_owned(), State::Stalled);
        Self {
            name,
            queue,
            state,
            tasks: 0,
            arrival_ms,
            end_ms: arrival_ms,
            cause: None,
            vertices: Vec::new(),
        }
    }
}

impl Record {
    pub(super) fn new(scenario: &Scenario, keeps_trace: bool) -> Self {
        let mut record = Self { trace: keeps_trace.then(Trace::default), ..Self::default() };
        let mut lanes = 0;
        for job in &scenario.jobs {
            let vertices = job.spec.graph.vertices();
            record.first_lanes.push(lanes);
            lanes += vertices.len() as u32;
            if let Some(trace) = &mut record.trace {
                trace.lanes.extend(vertices.map(|(_, vertex)| Lane {
                    job: text::name(&job.name),
                    vertex: text::name(vertex.name()),
                    widths: Vec::new(),
                }));
            }
        }
        record
    }

    pub(super) fn lane(&self, job: usize, vertex: VertexId) -> u32 {
        self.first_lanes[job] + vertex.index() as u32
    }

    /// Accounts for the time until `then`, during which nothing changes.
    pub(super) fn advance(&mut self, then: Millis, pooled: u32, on_workers: u32) {
        let (elapsed, used) = (then - self.now, self.used_slots);
        for (total, slots) in self.slot_time.iter_mut().zip([used, pooled, on_workers]) {
            *total += u128::from(slots) * u128::from(elapsed);
        }
        self.busy += if used > 0 { elapsed } else { 0 };
        let levels = Levels { used, pooled, on_workers, waiting: self.waiting };
        if let Some(trace) = self.trace.as_mut().filter(|_| elapsed > 0)
            && trace.levels.last().is_none_or(|&(_, last)| last != levels)
        {
            trace.levels.push((self.now, levels));
        }
        self.now = then;
    }

    pub(super) fn worker_joined(&mut self, now: Millis, slots: u32) {
        self.occupants.resize(self.occupants.len() + slots as usize, 0);
        self.row_ends.push(self.occupants.len() as u32);
        let number = self.row_ends.len();
        if now > 0 {
            self.tell(now, Kind::Worker, || format!("worker {number} joins"));
        }
    }

    pub(super) fn attempt_started(&mut self, row: u32, waited: Millis) {
        self.used_slots += u32::from(self.occupants[row as usize] == 0);
        self.occupants[row as usize] += 1;
        self.peak_slots = self.peak_slots.max(self.used_slots);
        self.waits.push(waited);
    }

    pub(super) fn attempt_ended(&mut self, span: Span) {
        self.occupants[span.row as usize] -= 1;
        self.used_slots -= u32::from(self.occupants[span.row as usize] == 0);
        if let Some(trace) = &mut self.trace {
            trace.spans.push(span);
        }
    }

    pub(super) fn laid_out(&mut self, job: usize, vertex: VertexId, width: u32) {
        let lane = self.lane(job, vertex) as usize;
        if let Some(Lane { widths, .. }) = self.trace.as_mut().map(|trace| &mut trace.lanes[lane])
            && widths.last() != Some(&width)
        {
            widths.push(width);
        }
    }

    pub(super) fn tell(&mut self, now: Millis, kind: Kind, text: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.event_counts[kind as usize] += 1;
            if trace.event_counts[kind as usize] <= MAX_EVENTS {
                trace.events.push((now, kind, text()));
            }
        }
    }
}
