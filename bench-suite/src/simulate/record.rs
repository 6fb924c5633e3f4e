//! What happened in a run: running totals, and for a report the whole trace.

use serde::{Serialize, Serializer};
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
    /// Recorded attempts that were replayed as a part of another.
    pub(crate) retries: u64,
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
    /// By worker, the row after its last, once the run has [ended](Self::end). A worker has a row for each
    /// default slot, or for as many slots as it has had at once.
    pub(crate) row_ends: Vec<u32>,
    pub(crate) trace: Option<Trace>,
    /// By worker, and by the number of the slot on it.
    occupants: Vec<Vec<Occupancy>>,
    pub(super) used_slots: u32,
    /// By job, the lane of its first vertex.
    first_lanes: Vec<u32>,
}

/// The attempts in one slot, and since when it has had any.
#[derive(Clone, Copy, Default)]
struct Occupancy {
    attempts: u32,
    since: Millis,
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
    pub(crate) worker: u32,
    /// Among those of its worker, and once the run has ended among all.
    pub(crate) row: u32,
    /// By position among the results.
    pub(crate) job: u32,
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
    /// When its first task began.
    pub(crate) start_ms: Option<Millis>,
    pub(crate) end_ms: Millis,
    /// Those in which its tasks ran.
    #[serde(rename = "slot_seconds", serialize_with = "as_seconds")]
    pub(crate) slot_time: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<String>,
    pub(crate) vertices: Vec<VertexResult>,
}

fn as_seconds<S: Serializer>(millis: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(*millis as f64 / 1000.0)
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
            start_ms: None,
            end_ms: arrival_ms,
            slot_time: 0,
            cause: None,
            vertices: Vec::new(),
        }
    }

    pub(super) fn arrive(&mut self, now: Millis) {
        (self.arrival_ms, self.end_ms) = (now, now);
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
        // Slots that are cut to measure may outnumber the default ones.
        let on_workers = on_workers.max(pooled);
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
        self.occupants.push(vec![Occupancy::default(); slots.max(1) as usize]);
        let number = self.occupants.len();
        if now > 0 {
            self.tell(now, Kind::Worker, || format!("worker {number} joins"));
        }
    }

    pub(super) fn attempt_started(
        &mut self,
        job: usize,
        (worker, row): (u32, u32),
        waited: Millis,
    ) {
        let (rows, row) = (&mut self.occupants[worker as usize], row as usize);
        rows.resize(rows.len().max(row + 1), Occupancy::default());
        if rows[row].attempts == 0 {
            self.used_slots += 1;
            rows[row].since = self.now;
        }
        rows[row].attempts += 1;
        self.jobs[job].start_ms.get_or_insert(self.now);
        self.peak_slots = self.peak_slots.max(self.used_slots);
        self.waits.push(waited);
    }

    pub(super) fn attempt_ended(&mut self, span: Span) {
        let slot = &mut self.occupants[span.worker as usize][span.row as usize];
        slot.attempts -= 1;
        if slot.attempts == 0 {
            self.used_slots -= 1;
            self.jobs[span.job as usize].slot_time += u128::from(self.now - slot.since);
        }
        if let Some(trace) = &mut self.trace {
            trace.spans.push(span);
        }
    }

    /// Puts the workers' rows one below the other.
    pub(super) fn end(&mut self) {
        let mut rows = 0;
        let starts = Vec::from_iter(self.occupants.iter().map(|own| {
            rows += own.len() as u32;
            self.row_ends.push(rows);
            rows - own.len() as u32
        }));
        for span in self.trace.iter_mut().flat_map(|trace| &mut trace.spans) {
            span.row += starts[span.worker as usize];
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
