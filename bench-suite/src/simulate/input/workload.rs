//! What any input comes to: jobs, what their tasks take, and perhaps a cluster.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use slotwheel::Resources;
use slotwheel::flink::{Config, parse_duration};
use slotwheel::graph::{JobGraph, TaskId, VertexId};

/// Virtual time, and spans of it.
pub(crate) type Millis = u64;

pub(crate) const DAY: Millis = 24 * 60 * 60 * 1000;
/// The longest task, delay or time that an input or a flag may give.
pub(crate) const MAX_TIME: Millis = 365 * DAY;
pub(crate) const MAX_WORKERS: u32 = 1_000_000;
pub(crate) const MAX_SLOTS: u32 = 1 << 24;

#[derive(Clone, Default)]
pub(crate) struct Workload {
    pub(crate) jobs: Vec<JobSpec>,
    /// The jobs that others follow, by position, in the order in which they ended.
    pub(crate) endings: Vec<usize>,
    /// Flink keys that hold unless the user sets them.
    pub(crate) defaults: Vec<(String, String)>,
    pub(crate) workers: Option<u32>,
    pub(crate) kinds: Vec<WorkerKind>,
    /// If vertices ask for cpus, the thousandths of a core that a worker has for each of its slots.
    pub(crate) slot_cpus: Option<u64>,
    pub(crate) recorded: Recorded,
    pub(crate) assumptions: Vec<String>,
    /// It holds only while the recorded workers are used.
    pub(crate) cluster_assumption: Option<&'static str>,
    pub(crate) warnings: Vec<String>,
}

/// What a file says of a real run.
#[derive(Clone, Default)]
pub(crate) struct Recorded {
    /// In order of joining.
    pub(crate) workers: Vec<WorkerSpec>,
    /// Those of `workers`, if other files may name the same ones.
    pub(crate) worker_names: Vec<String>,
    pub(crate) slots: Option<u32>,
    /// The times of its tasks depend on a number of slots that the file does not give.
    pub(crate) lacks_slots: bool,
    /// Its time to finish.
    pub(crate) time: Option<Millis>,
    pub(crate) busy: Option<Millis>,
    /// In milliseconds since 1970, if other files may have run beside it.
    pub(crate) span: Option<Range<u64>>,
}

#[derive(Clone)]
pub(crate) struct JobSpec {
    pub(crate) graph: JobGraph,
    /// The job is submitted once for each.
    pub(crate) arrivals: Vec<Millis>,
    /// Vertices that must finish first, of earlier jobs that arrive once, by position.
    pub(crate) after: Vec<(usize, VertexId)>,
    /// Instead of at its one arrival, it comes so long after the first so many of the `endings`.
    pub(crate) follows: Option<(usize, Millis)>,
    pub(crate) spark: Option<SparkJob>,
    /// What the input says of these three beats the configuration, which may be the whole cluster's.
    pub(crate) weight: Option<u32>,
    pub(crate) priority: Option<i32>,
    pub(crate) queue: Option<String>,
    /// By vertex.
    pub(crate) costs: Arc<[Cost]>,
}

impl JobSpec {
    pub(crate) fn new(graph: JobGraph, costs: Vec<Cost>) -> Self {
        let (after, follows, spark, weight, priority, queue) = Default::default();
        Self {
            graph,
            arrivals: vec![0],
            after,
            follows,
            spark,
            weight,
            priority,
            queue,
            costs: costs.into(),
        }
    }
}

/// For each task that failed and was tried again, the times of all its attempts.
pub(crate) type Retried = BTreeMap<TaskId, Vec<Millis>>;

#[derive(Clone)]
pub(crate) struct SparkJob {
    /// The number of its pool, under the fair scheduler. Within a pool, earlier jobs go first.
    pub(crate) pool: Option<usize>,
    pub(crate) retried: Arc<Retried>,
    /// The job fails when one task has failed so often.
    pub(crate) max_failures: u32,
}

impl SparkJob {
    pub(crate) fn retries(&self) -> u64 {
        self.retried.values().map(|attempts| attempts.len() as u64 - 1).sum()
    }
}

/// What the tasks of one vertex take and write. `None` is left to a flag.
#[derive(Clone, Default)]
pub(crate) struct Cost {
    pub(crate) time: Option<Time>,
    pub(crate) output: Option<Output>,
}

#[derive(Clone)]
pub(crate) enum Time {
    /// `each + shared / parallelism`, off by up to the fraction `spread`.
    Modelled { each: Millis, shared: Millis, spread: f64 },
    /// By task, starting over if there are more tasks.
    Listed(Vec<Millis>),
}

/// The bytes written to each edge.
#[derive(Clone)]
pub(crate) enum Output {
    Total(u64),
    ByTask(Vec<u64>),
}

/// A kind of worker, as a job file describes it.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct WorkerKind {
    pub(crate) name: String,
    pub(crate) capacity: Resources,
    pub(crate) labels: BTreeMap<String, String>,
    /// Its default slots.
    pub(crate) slots: Option<u32>,
    /// Instead of `capacity`, so many thousandths of a core for each of them.
    pub(crate) slot_cpus: Option<u64>,
    /// At the start.
    pub(crate) workers: Option<u32>,
    pub(crate) min_workers: Option<u32>,
    pub(crate) max_workers: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct WorkerSpec {
    /// By position among the fleet's kinds.
    pub(crate) kind: usize,
    pub(crate) slots: u32,
    pub(crate) joins: Millis,
    /// From then on it takes no new tasks.
    pub(crate) retires: Option<Millis>,
}

/// `config`, with each of `defaults` that it does not set itself.
pub(crate) fn with_defaults(config: &Config, defaults: &[(String, String)]) -> Result<Config> {
    let mut config = config.clone();
    for (key, value) in defaults {
        if config.get(key).is_none() {
            config.set(key, value)?;
        }
    }
    Ok(config)
}

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// A time as Flink writes it, such as `90s` or `2 min`.
pub(crate) fn parse_time(text: &str) -> Result<Millis> {
    let time = millis(parse_duration(text)?);
    ensure!(time <= MAX_TIME, "a time may be at most 365 days");
    Ok(time)
}
