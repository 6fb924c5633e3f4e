//! Adding up the entries of a record.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::entry::{Block, Bytes, Event, FORMAT, RecordEntry, Task, fingerprint};
use super::error::RecordError;
use super::recorder::NUMBERS;
use crate::graph::{EdgeId, JobGraph, Read, Reads, TaskId, VertexId};
use crate::job::report::Produced;

/// What a job had done when its last entry was stored, for [`Job::resume`](crate::job::Job::resume).
///
/// A job adds an entry for each layout that it decides, each task that finishes, each restart of
/// tasks that had finished, and each global failure. The host [takes](crate::job::Job::take_record) them
/// and appends them to its store. Any number of whole entries from the first on is a record, of an earlier moment.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::{Action, Job, JobOptions, Produced, Record, RecordError, Report};
/// use slotwheel::scheduler::DefaultScheduler;
/// use slotwheel::{Pool, Profile, Registration};
/// use std::collections::HashMap;
///
/// let mut graph = JobGraph::builder("three tasks", JobType::Batch);
/// let work = graph.vertex(Vertex::new("work").with_parallelism(3));
/// let (graph, options) = (graph.build()?, JobOptions::new().record(true));
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, [(0, ())])?;
/// let scheduler = DefaultScheduler::new();
/// let mut job = Job::with_options(graph.clone(), scheduler, pool.client(1), options.clone(), ())?;
/// driver.poll(1024).for_each(drop);
/// let Some(Action::Deploy(first)) = job.poll() else { panic!() };
/// job.handle(Report::Finished(first.attempt(), Produced::new()));
/// let mut stored = String::new();
/// for entry in job.take_record() {
///     stored += &(serde_json::to_string(&entry)? + "\n");
/// }
/// drop((job, pool, driver)); // The crash, which tears the entry that is being written.
/// stored += r#"{"sum":12"#;
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let worker = driver.register(1, Registration::new())?;
/// let entries = || stored.lines().map(serde_json::from_str);
/// let record = match Record::read(entries()) {
///     // Cut the torn entry from the store too, before you append to it.
///     Err(RecordError::Unreadable { intact, .. }) if intact + 1 == entries().count() => {
///         Record::read(entries().take(intact))?
///     }
///     whole => whole?,
/// };
/// // Each worker has said whose results it still holds.
/// let holders = HashMap::from([(first.attempt(), worker)]);
/// let held = |attempt| holders.get(&attempt).copied();
/// let (scheduler, client) = (DefaultScheduler::new(), pool.client(1));
/// let job = Job::resume(graph, scheduler, client, options, (), &record, held)?;
/// assert_eq!(job.context().finished_tasks(work), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Record {
    job: String,
    graph: u64,
    sum: u32,
    unused_number: u32,
    last_global_failure: Option<u64>,
    decisions: Decisions,
    finishes: BTreeMap<TaskId, Finish>,
}

/// How the job was laid out.
#[derive(Clone, Debug, Default)]
pub(super) struct Decisions {
    /// By vertex, if they were all laid out at once.
    pub(super) whole: Option<Vec<u32>>,
    pub(super) vertices: BTreeMap<VertexId, (u32, Vec<(EdgeId, Reads)>)>,
    pub(super) subpartitions: BTreeMap<EdgeId, u32>,
}

/// The last time that a task finished.
#[derive(Clone, Debug)]
pub(in crate::job) struct Finish {
    pub(in crate::job) attempt: u32,
    pub(in crate::job) produced: Produced,
    /// It must run again. What it produced may still have decided a layout.
    pub(in crate::job) is_void: bool,
}

impl Record {
    /// Reads the entries, oldest first, each as the host has decoded it or failed to.
    ///
    /// # Errors
    ///
    /// If they are not the beginning of one job's record, whole and in order.
    pub fn read<E: Display>(
        entries: impl IntoIterator<Item = Result<RecordEntry, E>>,
    ) -> Result<Self, RecordError> {
        let mut entries = entries.into_iter().enumerate().map(|(intact, entry)| match entry {
            Ok(entry) => Ok((intact, entry)),
            Err(cause) => Err(RecordError::Unreadable { intact, cause: cause.to_string() }),
        });
        let (_, header) = entries.next().ok_or(RecordError::NoHeader)??;
        let mut record = Self::begin(&header.event)?;
        for entry in [Ok((0, header))].into_iter().chain(entries) {
            let (intact, RecordEntry { sum, event }) = entry?;
            if sum != event.sum(record.sum) {
                return Err(RecordError::Damaged { intact });
            }
            record.sum = sum;
            record.apply(event);
        }
        Ok(record)
    }

    fn begin(header: &Event) -> Result<Self, RecordError> {
        match *header {
            Event::Header { format: FORMAT, ref job, graph } => Ok(Self {
                job: job.clone(),
                graph,
                sum: 0,
                unused_number: NUMBERS,
                last_global_failure: None,
                decisions: Decisions::default(),
                finishes: BTreeMap::new(),
            }),
            Event::Header { format, .. } => Err(RecordError::Format { found: format }),
            _ => Err(RecordError::NoHeader),
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Header { .. } => {}
            Event::Numbers { below } => self.unused_number = below,
            Event::Layout { parallelisms } => {
                self.decisions = Decisions { whole: Some(parallelisms), ..Decisions::default() };
                self.finishes.clear();
            }
            Event::Vertex { vertex, parallelism, reads } => {
                let reads = reads.into_iter().map(|(edge, tasks)| (EdgeId(edge), to_reads(tasks)));
                self.decisions.vertices.insert(VertexId(vertex), (parallelism, reads.collect()));
            }
            Event::Subpartitions { edge, count } => {
                self.decisions.subpartitions.insert(EdgeId(edge), count);
            }
            Event::Finished { task, attempt, bytes } => {
                let finish = Finish { attempt, produced: to_produced(bytes), is_void: false };
                self.finishes.insert(to_task(task), finish);
            }
            Event::Voided { tasks } => {
                for task in tasks {
                    self.finishes.entry(to_task(task)).and_modify(|finish| finish.is_void = true);
                }
            }
            Event::GlobalFailure { number } => self.last_global_failure = Some(number),
        }
    }

    /// Whether a job of `graph` can go on from here.
    pub(in crate::job) fn check(&self, graph: &JobGraph) -> Result<(), RecordError> {
        if self.graph != fingerprint(graph) {
            return Err(RecordError::OtherGraph { job: self.job.clone() });
        }
        self.unused_number.checked_add(2 * NUMBERS).map(drop).ok_or(RecordError::Exhausted)
    }

    /// A number above those of all attempts and savepoints so far.
    pub(in crate::job) fn unused_number(&self) -> u32 {
        self.unused_number
    }

    pub(in crate::job) fn last_global_failure(&self) -> Option<u64> {
        self.last_global_failure
    }

    pub(in crate::job) fn finishes(&self) -> &BTreeMap<TaskId, Finish> {
        &self.finishes
    }

    pub(super) fn sum(&self) -> u32 {
        self.sum
    }

    pub(super) fn decisions(&self) -> &Decisions {
        &self.decisions
    }
}

fn to_task((vertex, index): Task) -> TaskId {
    TaskId::new(VertexId(vertex), index)
}

fn to_reads(tasks: Vec<Vec<Block>>) -> Reads {
    let mut reads = Reads::new();
    let read = |[a, b, c, d]: Block| Read { producers: a..b, subpartitions: c..d };
    tasks.into_iter().for_each(|blocks| reads.push_task(blocks.into_iter().map(read)));
    reads
}

fn to_produced(bytes: Vec<Bytes>) -> Produced {
    bytes.into_iter().fold(Produced::new(), |produced, (edge, total, parts)| match parts {
        Some(parts) => produced.with_subpartition_bytes(EdgeId(edge), parts),
        None => produced.with_bytes(EdgeId(edge), total),
    })
}
