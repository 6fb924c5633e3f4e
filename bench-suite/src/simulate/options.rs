//! The flags of `simulate`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use slotwheel::flink::parse_size;

use super::input::workload::{MAX_SLOTS, MAX_WORKERS, Millis, parse_time};

#[derive(Args, Clone)]
pub(crate) struct Options {
    /// Flink archives, job details or plans, Spark event logs, or job files, on one cluster
    #[arg(value_name = "FILE", required = true)]
    pub(super) files: Vec<PathBuf>,

    /// A Flink configuration file
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// Set a Flink key
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub(super) definitions: Vec<String>,

    /// Set the keys that choose this scheduler
    #[arg(long, ignore_case = true)]
    pub(super) scheduler: Option<SchedulerName>,

    /// The system that hands out the slots
    #[arg(long, ignore_case = true, default_value = "slotwheel")]
    pub(super) like: Like,

    /// One run for each value of a Flink key, or of like, scheduler, workers, slots-per-worker,
    /// start-delay, task-time, stragglers or seed; 1..8 is a range, and several sweeps multiply
    #[arg(long, value_name = "KEY=A,B,..")]
    pub(super) sweep: Vec<String>,

    /// Find the fewest workers with which all batch jobs have finished by then
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with_all = ["workers", "elastic"])]
    pub(super) deadline: Option<Millis>,

    /// Workers at the start [default: the recorded ones, or else just enough]
    #[arg(long, value_name = "N", value_parser = workers, help_heading = "Cluster")]
    #[arg(allow_negative_numbers = true)]
    pub(super) workers: Option<u32>,

    /// Slots of each worker [default: taskmanager.numberOfTaskSlots, as recorded, or just enough]
    #[arg(long, value_name = "N", value_parser = slots, help_heading = "Cluster")]
    #[arg(allow_negative_numbers = true)]
    pub(super) slots_per_worker: Option<u32>,

    /// Start workers on demand, and drop those idle for resourcemanager.taskmanager-timeout
    #[arg(long, help_heading = "Cluster")]
    pub(super) elastic: bool,

    /// How long an elastic worker takes to start
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_time)]
    #[arg(requires = "elastic", help_heading = "Cluster")]
    pub(super) start_delay: Millis,

    /// Lose workers, as in 2@90s or 1-4@5min; they are numbered from 1 as they join
    #[arg(long, value_name = "WORKERS@TIME", value_parser = failure, help_heading = "What if")]
    pub(super) fail: Vec<Incident>,

    /// Add workers, as in 3@2min
    #[arg(long, value_name = "N@TIME", value_parser = arrival, help_heading = "What if")]
    pub(super) join: Vec<(u32, Millis)>,

    /// Make workers' tasks take longer, as in 2@0s:10; a factor of 1 ends that
    #[arg(long, value_name = "WORKERS@TIME:FACTOR", value_parser = slowdown)]
    #[arg(help_heading = "What if")]
    pub(super) slow: Vec<Incident>,

    /// How long a streaming job runs
    #[arg(long, value_name = "TIME", default_value = "10min", value_parser = parse_time)]
    #[arg(help_heading = "Where the input is silent")]
    pub(super) duration: Millis,

    /// How long a batch task takes
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_time)]
    #[arg(help_heading = "Where the input is silent")]
    pub(super) task_time: Millis,

    /// The fraction by which that time varies either way
    #[arg(long, value_name = "FRACTION", default_value = "0.2", value_parser = fraction)]
    #[arg(allow_negative_numbers = true, help_heading = "Where the input is silent")]
    pub(super) spread: f64,

    /// What a batch vertex writes to each of its edges
    #[arg(long, value_name = "SIZE", default_value = "256mb", value_parser = parse_size)]
    #[arg(help_heading = "Where the input is silent")]
    pub(super) output_size: u64,

    /// The slots on which Flink's job details were recorded [default: by their busy time]
    #[arg(long, value_name = "N", value_parser = slots, allow_negative_numbers = true)]
    #[arg(help_heading = "Where the input is silent")]
    pub(super) recorded_slots: Option<u32>,

    /// Why a recorded task was slow, which decides what a speculative attempt of it takes
    #[arg(long, ignore_case = true, default_value = "data")]
    #[arg(help_heading = "Where the input is silent")]
    pub(super) stragglers: Stragglers,

    /// Seeds the spread of task times and the jitter of restarts
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    pub(super) seed: u64,

    /// Also write a report, as one HTML file
    #[arg(long, value_name = "FILE")]
    pub(super) report: Option<PathBuf>,

    /// Print one JSON object a run instead of the table
    #[arg(long)]
    pub(super) json: bool,
}

impl Options {
    pub(super) fn changes_the_cluster(&self) -> bool {
        let Self { workers, slots_per_worker, elastic, scheduler, sweep, fail, join, slow, .. } =
            self;
        workers.or(*slots_per_worker).is_some()
            || *elastic
            || scheduler.is_some()
            || sweep.len() + fail.len() + join.len() + slow.len() > 0
    }

    /// Those that replay the files as they were recorded.
    pub(super) fn unchanged(&self) -> Self {
        let (workers, slots_per_worker, elastic, scheduler, deadline, sweep, fail, join, slow) =
            Default::default();
        Self {
            workers,
            slots_per_worker,
            elastic,
            scheduler,
            deadline,
            sweep,
            fail,
            join,
            slow,
            ..self.clone()
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub(super) enum Like {
    /// All jobs share one pool
    Slotwheel,
    /// Stock Flink, with a pool for each job
    Flink,
}

impl Like {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Slotwheel => "slotwheel",
            Self::Flink => "flink",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Stragglers {
    /// Its data was skewed, so any attempt takes as long
    Data,
    /// Its host was slow, so another attempt takes the median time of its vertex
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum SchedulerName {
    Default,
    Adaptive,
    #[value(alias = "adaptivebatch")]
    AdaptiveBatch,
    Speculative,
}

/// Something that befalls workers.
#[derive(Clone)]
pub(super) struct Incident {
    pub(super) workers: RangeInclusive<u32>,
    pub(super) at: Millis,
    /// `None` for a failure.
    pub(super) slowdown: Option<f64>,
}

fn count(text: &str, range: RangeInclusive<u32>) -> Result<u32> {
    let count = text.trim().replace('_', "").parse().ok().filter(|count| range.contains(count));
    count.with_context(|| {
        format!("expected a whole number from {} to {}", range.start(), range.end())
    })
}

pub(super) fn workers(text: &str) -> Result<u32> {
    count(text, 0..=MAX_WORKERS)
}

pub(super) fn slots(text: &str) -> Result<u32> {
    count(text, 1..=MAX_SLOTS)
}

fn real(text: &str, range: RangeInclusive<f64>) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("expected a number from {} to {}", range.start(), range.end()))
}

fn fraction(text: &str) -> Result<f64> {
    real(text, 0.0..=1.0)
}

fn arrival(text: &str) -> Result<(u32, Millis)> {
    let (workers, at) = text.split_once('@').context("expected N@TIME, as in 3@2min")?;
    Ok((count(workers, 1..=MAX_WORKERS)?, parse_time(at)?))
}

fn failure(text: &str) -> Result<Incident> {
    let (workers, at) = text.split_once('@').context("expected WORKERS@TIME, as in 2@90s")?;
    let (first, last) = workers.split_once('-').unwrap_or((workers, workers));
    let workers = count(first, 1..=MAX_WORKERS)?..=count(last, 1..=MAX_WORKERS)?;
    ensure!(!workers.is_empty(), "a range of workers must rise");
    Ok(Incident { workers, at: parse_time(at)?, slowdown: None })
}

fn slowdown(text: &str) -> Result<Incident> {
    let (incident, factor) = text.split_once(':').context("expected a factor, as in 2@90s:10")?;
    let factor = real(factor.trim().trim_end_matches(['x', 'X']), 0.001..=1000.0)?;
    Ok(Incident { slowdown: Some(factor), ..failure(incident)? })
}
