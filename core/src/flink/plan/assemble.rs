//! From what any format says of a job to its graph.

use std::time::Duration;

use hashbrown::HashMap;

use super::document::Input;
use super::error::PlanError;
use crate::Profile;
use crate::flink::config::{Apply, Config};
use crate::flink::diagnostic::Quoted;
use crate::flink::keys;
use crate::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex, VertexId};

#[derive(Default)]
pub(super) struct Outline {
    pub(super) name: String,
    pub(super) job_type: Option<String>,
    pub(super) steps: Vec<Step>,
    pub(super) assumptions: Vec<String>,
}

/// A vertex to be.
#[derive(Default)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) uid: Option<String>,
    pub(super) parallelism: Option<u32>,
    pub(super) max_parallelism: Option<u32>,
    pub(super) group: Option<String>,
    pub(super) has_sink: bool,
    pub(super) links: Vec<Link>,
    pub(super) recorded: Recorded,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Recorded {
    pub(super) run_time: Option<Duration>,
    pub(super) bytes_written: Option<u64>,
}

/// An edge to be.
pub(super) struct Link {
    /// The position of the step that writes.
    producer: usize,
    partitioning: Option<Partitioning>,
    exchange: Option<Exchange>,
}

impl Link {
    pub(super) fn new(producer: usize, input: &Input) -> Result<Self, PlanError> {
        let exchange = input.exchange.as_ref().or(input.exchange_mode.as_ref());
        let exchange = exchange.map(|name| self::exchange(name)).transpose()?;
        Ok(Self { producer, partitioning: partitioning(input), exchange })
    }
}

pub(super) fn partitioning(input: &Input) -> Option<Partitioning> {
    // The keys may follow, as in `HASH[country, category]` or `Hash Partition on [0]`.
    let strategy = input.ship_strategy.as_deref()?.trim().split(['[', ' ']).next()?;
    Some(match strategy.to_ascii_uppercase().as_str() {
        "FORWARD" => Partitioning::Forward,
        "RESCALE" => Partitioning::Rescale,
        "REBALANCE" | "SHUFFLE" | "REDISTRIBUTE" => Partitioning::Rebalance,
        "BROADCAST" => Partitioning::Broadcast,
        "HASH" | "GLOBAL" | "CUSTOM" => Partitioning::Hash,
        _ => return None,
    })
}

fn exchange(name: &str) -> Result<Exchange, PlanError> {
    Ok(match name.trim().to_ascii_lowercase().as_str() {
        "pipelined" | "pipelined_bounded" | "pipelined_approximate" => Exchange::Pipelined,
        "pipeline_with_batch_fallback" => Exchange::Pipelined,
        "blocking" | "blocking_persistent" | "batch" => Exchange::Blocking,
        "hybrid_full" => Exchange::HybridFull,
        "hybrid_selective" => Exchange::HybridSelective,
        _ => return Err(PlanError::Malformed(format!("unknown exchange {}", Quoted(name)))),
    })
}

/// Whether a chain of operators has a sink, going by the names that Flink gives to sinks.
pub(super) fn names_a_sink(chain: &str) -> bool {
    let mut operators = chain.split(" -> ").map(|it| it.trim_matches(['(', ')', ' ']));
    operators.any(|operator| {
        let mut words = operator.split(|it: char| !it.is_ascii_alphabetic());
        let first = words.find(|word| !word.is_empty()).unwrap_or_default();
        ["Sink", "DataSink"].iter().any(|sink| first.eq_ignore_ascii_case(sink))
            || [", Sink:", ": Writer", ": Committer"].iter().any(|mark| operator.contains(mark))
    })
}

impl Outline {
    /// Gives the graph, and all that had to be assumed for it.
    pub(super) fn assemble(
        mut self,
        config: &Config,
    ) -> Result<(JobGraph, Vec<String>), PlanError> {
        let job_type = self.decide_job_type(config)?;
        if self.steps.len() > 1 && self.steps.iter().all(|step| step.group.is_none()) {
            self.assume("the vertices are in Flink's default slot sharing groups");
        }
        if self.links().any(|link| link.partitioning.is_none()) {
            self.assume("an edge with no known ship strategy is all-to-all, by key");
        }

        let races_sinks = config.flag(keys::SPECULATE_SINKS) == Some(true);
        if config.flag(keys::SPECULATION) == Some(true)
            && !races_sinks
            && self.steps.iter().any(|step| step.has_sink)
        {
            self.assume("no sink supports speculative attempts (slotwheel.speculate-sinks)");
        }

        let mut graph = JobGraph::builder(self.name, job_type);
        let mut groups = HashMap::new();
        for (position, step) in (0..).zip(self.steps) {
            let group = step.group.map(|name| {
                let add = |name: &String| graph.sharing_group(name, Profile::Unknown);
                *groups.entry(name.clone()).or_insert_with_key(add)
            });
            let vertex = Vertex::new(step.name)
                .with_concurrent_attempts(races_sinks || !step.has_sink)
                .apply(step.uid, Vertex::with_uid)
                .apply(step.parallelism, Vertex::with_parallelism)
                .apply(
                    step.max_parallelism.or(config.max_parallelism()),
                    Vertex::with_max_parallelism,
                )
                .apply(group, Vertex::with_sharing_group);
            graph.vertex(vertex);
            for link in step.links {
                graph.edge(
                    VertexId::from_index(link.producer as u32),
                    VertexId::from_index(position),
                    link.partitioning.unwrap_or(Partitioning::Hash),
                    link.exchange.unwrap_or(config.exchange(job_type)),
                );
            }
        }
        Ok((graph.build()?, self.assumptions))
    }

    fn decide_job_type(&mut self, config: &Config) -> Result<JobType, PlanError> {
        if let Some(name) = &self.job_type {
            return match name.trim().to_ascii_uppercase().as_str() {
                "STREAMING" => Ok(JobType::Streaming),
                "BATCH" => Ok(JobType::Batch),
                _ => Err(PlanError::Malformed(format!("unknown job type {}", Quoted(name)))),
            };
        }
        // Older versions of Flink write no type, but only a batch job has such edges.
        if self.links().any(|link| link.exchange.is_some_and(|it| it != Exchange::Pipelined)) {
            return Ok(JobType::Batch);
        }
        Ok(config.job_type().unwrap_or_else(|| {
            self.assume("the job is a streaming one (execution.runtime-mode)");
            JobType::Streaming
        }))
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.steps.iter().flat_map(|step| &step.links)
    }

    pub(super) fn assume(&mut self, what: impl Into<String>) {
        self.assumptions.push(what.into());
    }
}
