//! Writing a record.

use std::mem;

use super::entry::{Event, FORMAT, RecordEntry, fingerprint};
use super::read::Record;
use crate::graph::{EdgeId, ExecutionGraph, JobGraph, JobType, Read, Reads, TaskId, VertexId};
use crate::job::attempt::AttemptId;
use crate::job::report::Produced;

/// Numbers are reserved this many at a time, so that restarts hardly add to the record.
pub(super) const NUMBERS: u32 = 1 << 16;

#[derive(Debug)]
pub(in crate::job) struct Recorder {
    entries: Vec<RecordEntry>,
    sum: u32,
    numbers_below: u32,
    /// A streaming job resumes from its checkpoints, and its rescales would add up over time.
    keeps_work: bool,
}

impl Recorder {
    pub(in crate::job) fn new(graph: &JobGraph) -> Self {
        let (mut this, job) = (Self::at(0, 0, graph), graph.name().to_owned());
        this.write(Event::Header { format: FORMAT, job, graph: fingerprint(graph) });
        this.uses_number(0);
        this
    }

    /// Goes on where `record` ends.
    pub(in crate::job) fn after(record: &Record, graph: &JobGraph) -> Self {
        let mut this = Self::at(record.sum(), record.unused_number(), graph);
        this.uses_number(record.unused_number());
        this
    }

    fn at(sum: u32, numbers_below: u32, graph: &JobGraph) -> Self {
        let keeps_work = graph.job_type() == JobType::Batch;
        Self { entries: Vec::new(), sum, numbers_below, keeps_work }
    }

    pub(in crate::job) fn take(&mut self) -> Vec<RecordEntry> {
        mem::take(&mut self.entries)
    }

    /// An attempt or a savepoint is about to be given this number.
    pub(in crate::job) fn uses_number(&mut self, number: u32) {
        if number >= self.numbers_below {
            self.numbers_below = number.saturating_add(NUMBERS);
            self.write(Event::Numbers { below: self.numbers_below });
        }
    }

    pub(in crate::job) fn laid_out(&mut self, execution: &ExecutionGraph) {
        let vertices = execution.graph().vertices();
        let parallelisms = vertices.map(|(vertex, _)| execution.tasks(vertex).len() as u32);
        self.write_work(|| Event::Layout { parallelisms: parallelisms.collect() });
    }

    pub(in crate::job) fn laid_out_vertex(
        &mut self,
        vertex: VertexId,
        parallelism: u32,
        reads: &[(EdgeId, Reads)],
    ) {
        let block =
            |Read { producers: p, subpartitions: s }: &Read| [p.start, p.end, s.start, s.end];
        let blocks = |task: &[Read]| task.iter().map(block).collect();
        let reads = reads.iter().map(|(edge, reads)| (edge.0, reads.tasks().map(blocks).collect()));
        self.write_work(|| Event::Vertex { vertex: vertex.0, parallelism, reads: reads.collect() });
    }

    pub(in crate::job) fn set_subpartitions(&mut self, edge: EdgeId, count: u32) {
        self.write_work(|| Event::Subpartitions { edge: edge.0, count });
    }

    pub(in crate::job) fn finished(&mut self, winner: AttemptId, produced: &Produced) {
        let (task, attempt) = ((winner.task().vertex.0, winner.task().index), winner.number());
        let bytes =
            produced.edges().map(|(edge, total, parts)| (edge.0, total, parts.map(Vec::from)));
        self.write_work(|| Event::Finished { task, attempt, bytes: bytes.collect() });
    }

    pub(in crate::job) fn voided(&mut self, tasks: impl Iterator<Item = TaskId>) {
        let tasks: Vec<_> = tasks.map(|task| (task.vertex.0, task.index)).collect();
        if !tasks.is_empty() {
            self.write_work(|| Event::Voided { tasks });
        }
    }

    pub(in crate::job) fn global_failure(&mut self, number: u64) {
        self.write(Event::GlobalFailure { number });
    }

    fn write_work(&mut self, event: impl FnOnce() -> Event) {
        if self.keeps_work {
            self.write(event());
        }
    }

    fn write(&mut self, event: Event) {
        self.sum = event.sum(self.sum);
        self.entries.push(RecordEntry { sum: self.sum, event });
    }
}
