//! Flink's descriptions of a job, read into a [`JobGraph`].

mod assemble;
mod chains;
mod document;
mod error;
mod rest;

use std::io::Read;
use std::time::Duration;

use self::assemble::{Outline, Recorded};
use self::document::Document;
pub use self::error::PlanError;
use super::config::Config;
use super::file::decode;
use crate::graph::{JobGraph, VertexId};

const MAX_BYTES: usize = 64 << 20;

/// The three ways in which Flink describes a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlanFormat {
    /// The body of `GET /jobs/:id`. It alone has sharing groups, max parallelisms and metrics.
    JobDetails,
    /// The body of `GET /jobs/:id/plan`.
    JobPlan,
    /// The result of `getExecutionPlan()`: operators before chaining, with no job type.
    StreamGraph,
}

/// A job as Flink describes it in JSON.
///
/// ```
/// use slotwheel::flink::{Config, Plan, PlanFormat};
///
/// let json = r#"{"nodes": [
///     {"id": 1, "type": "read", "parallelism": 2},
///     {"id": 2, "type": "parse", "parallelism": 2,
///      "predecessors": [{"id": 1, "ship_strategy": "FORWARD"}]},
///     {"id": 3, "type": "count", "parallelism": 4,
///      "predecessors": [{"id": 2, "ship_strategy": "HASH"}]}
/// ]}"#;
/// let plan = Plan::parse(json, &Config::new())?;
///
/// assert_eq!(plan.format(), PlanFormat::StreamGraph);
/// let names: Vec<_> = plan.graph().vertices().map(|(_, vertex)| vertex.name()).collect();
/// assert_eq!(names, ["read -> parse", "count"]);
/// # Ok::<(), slotwheel::flink::PlanError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    format: PlanFormat,
    graph: JobGraph,
    scheduler: Option<String>,
    /// By vertex.
    recorded: Vec<Recorded>,
    assumptions: Vec<String>,
}

impl Plan {
    /// Reads any [`PlanFormat`], telling them apart by content.
    ///
    /// `config` supplies the job type, the exchanges and the max parallelism where the input has
    /// none. Flink's id of a vertex becomes its [`uid`](crate::graph::Vertex::uid), and a
    /// parallelism of -1 is left open. `pipeline.operator-chaining.enabled` applies to a stream
    /// graph. A vertex with a sink allows no concurrent attempts, unless
    /// `slotwheel.speculate-sinks` is set.
    ///
    /// # Errors
    /// See [`PlanError`].
    pub fn parse(input: impl AsRef<[u8]>, config: &Config) -> Result<Self, PlanError> {
        let input = input.as_ref();
        if input.len() > MAX_BYTES {
            return Err(PlanError::TooLarge);
        }
        let mut document = Document::parse(&decode(input))?;
        let scheduler = document.scheduler.take();
        let (format, outline): (_, Outline) = if document.is_stream_graph() {
            (PlanFormat::StreamGraph, chains::outline(document.nodes.unwrap_or_default(), config)?)
        } else if document.vertices.is_some() {
            (PlanFormat::JobDetails, rest::outline(document)?)
        } else {
            (PlanFormat::JobPlan, rest::outline(document)?)
        };
        let recorded = outline.steps.iter().map(|step| step.recorded).collect();
        let (graph, assumptions) = outline.assemble(config)?;
        Ok(Self { format, graph, scheduler, recorded, assumptions })
    }

    /// Like [`parse`](Self::parse), and stops reading at the size limit.
    ///
    /// # Errors
    /// Those of `parse`, and any of the reader's.
    pub fn read(reader: impl Read, config: &Config) -> Result<Self, PlanError> {
        let mut bytes = Vec::new();
        let read = reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| PlanError::Malformed(error.to_string()))?;
        Self::parse(bytes, config)
    }

    /// What the input was.
    pub fn format(&self) -> PlanFormat {
        self.format
    }

    /// The job. Its name is empty if the input gives none.
    pub fn graph(&self) -> &JobGraph {
        &self.graph
    }

    /// The value of `jobmanager.scheduler` under which the job ran, if that is recorded.
    pub fn scheduler(&self) -> Option<&str> {
        self.scheduler.as_deref()
    }

    /// The time from the start of the first task of `vertex` to the end of its last, if it is
    /// recorded as finished.
    pub fn run_time(&self, vertex: VertexId) -> Option<Duration> {
        self.recorded.get(vertex.index())?.run_time
    }

    /// The bytes that all tasks of `vertex` wrote, if it is recorded as finished.
    pub fn bytes_written(&self, vertex: VertexId) -> Option<u64> {
        self.recorded.get(vertex.index())?.bytes_written
    }

    /// What the input left unsaid and how that was filled in, a line each, for people.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }
}
