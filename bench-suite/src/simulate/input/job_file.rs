//! Our own job file, in TOML. `docs/inputs.md` describes it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use slotwheel::flink::Config;
use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex, VertexId};
use toml::de::DeValue;
use toml::{Table, Value};

use super::sizes::{Amounts, ConstraintEntry, GroupSize, KindEntry, MAX_LISTED, Size};
use super::toml_text::TomlText;
use super::workload::{self, Cost, JobSpec, MAX_WORKERS, Millis, Output, Time, Workload};

/// The key that marks a job file, and whose value is the version of the format.
const MARK: &str = "slotwheel-job";
const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct JobFile {
    #[serde(rename = "slotwheel-job")]
    _version: i64,
    #[serde(default)]
    name: String,
    #[serde(rename = "type")]
    job_type: Word<JobType>,
    arrivals: Option<Vec<Span>>,
    weight: Option<u32>,
    queue: Option<String>,
    priority: Option<i32>,
    workers: Option<u32>,
    #[serde(default)]
    config: Table,
    #[serde(default, rename = "vertex")]
    vertices: Vec<VertexEntry>,
    #[serde(default, rename = "worker-kind")]
    kinds: Vec<KindEntry>,
}

/// Some of the vertices of a long file.
#[derive(Deserialize)]
struct Piece {
    vertex: Vec<VertexEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct VertexEntry {
    name: String,
    parallelism: Option<u32>,
    min_parallelism: Option<u32>,
    max_parallelism: Option<u32>,
    group: Option<String>,
    task_time: Option<Span>,
    work: Option<Span>,
    spread: Option<f64>,
    task_times: Option<Vec<Span>>,
    output: Option<Size>,
    resources: Option<Box<Amounts>>,
    #[serde(default)]
    constraints: Vec<ConstraintEntry>,
    #[serde(default)]
    inputs: Vec<InputEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InputEntry {
    from: String,
    partitioning: Option<Word<Partitioning>>,
    exchange: Option<Word<Exchange>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Span(Millis);

impl TryFrom<String> for Span {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        workload::parse_time(&text).map(Self)
    }
}

/// One of a few names, in any letter case.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String", bound = "T: Named")]
struct Word<T>(T);

trait Named: Copy + 'static {
    const NAMES: &[(&str, Self)];
}

impl Named for JobType {
    const NAMES: &[(&str, Self)] = &[("batch", Self::Batch), ("streaming", Self::Streaming)];
}

impl Named for Partitioning {
    const NAMES: &[(&str, Self)] = &[
        ("hash", Self::Hash),
        ("rebalance", Self::Rebalance),
        ("broadcast", Self::Broadcast),
        ("rescale", Self::Rescale),
        ("forward", Self::Forward),
    ];
}

impl Named for Exchange {
    const NAMES: &[(&str, Self)] = &[
        ("pipelined", Self::Pipelined),
        ("blocking", Self::Blocking),
        ("hybrid-full", Self::HybridFull),
        ("hybrid-selective", Self::HybridSelective),
    ];
}

impl<T: Named> TryFrom<String> for Word<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let word = text.trim().replace('_', "-");
        let found = T::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        found.map(|&(_, value)| Self(value)).ok_or_else(|| {
            let names: Vec<_> = T::NAMES.iter().map(|&(name, _)| name).collect();
            format!("expected one of {}", names.join(", "))
        })
    }
}

impl JobFile {
    pub(super) const MAX_BYTES: usize = 16 << 20;

    /// `None` if the text is not marked as a job file.
    pub(super) fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let mut text = TomlText::new(bytes);
        if !text.has_line_with_key(MARK) {
            return Ok(None);
        }
        ensure!(bytes.len() <= Self::MAX_BYTES, "a job file may have at most 16 MiB");
        let pieces = text.take_pieces("vertex");
        let mut file = Self::from_text(&text)?;
        ensure!(pieces.is_empty() || file.vertices.is_empty(), "vertex is defined twice");
        for piece in pieces {
            let table = piece.parse()?.into_deserializer();
            file.vertices
                .extend(Piece::deserialize(table).map_err(|it| piece.explain(&it))?.vertex);
        }
        Ok(Some(file))
    }

    fn from_text(text: &TomlText) -> Result<Self> {
        let (table, explain) = (text.parse()?, |error| text.explain(&error));
        // The version comes first, since a later format may have other keys.
        match table.get_ref().get(MARK).map(|value| (value.get_ref(), value.span())) {
            Some((DeValue::Integer(version), _))
                if i64::from_str_radix(version.as_str(), version.radix()) == Ok(VERSION) =>
            {
                Self::deserialize(table.into_deserializer()).map_err(explain)
            }
            Some((_, span)) => {
                bail!("{MARK} is {}, but this slotwheel reads format {VERSION}", text.at(span))
            }
            None => bail!("{MARK} must come before the first table"),
        }
    }

    pub(super) fn workload(&self, config: &Config) -> Result<Workload> {
        let mut defaults = Vec::new();
        flatten("", &self.config, &mut defaults);
        let own = Config::from_pairs(defaults.iter().cloned())?;
        let mut warnings: Vec<_> = own.warnings().iter().map(ToString::to_string).collect();
        let is_explained = |key: &str| own.warnings().iter().any(|it| it.key() == key);
        for (key, _) in defaults.extract_if(.., |(key, _)| own.get(key).is_none()) {
            if warnings.len() < 20 && !is_explained(&key) {
                warnings.push(format!("{key:?} is ignored: it is not a scheduling key"));
            }
        }
        let graph = self.graph(&workload::with_defaults(config, &defaults)?)?;

        let cost =
            |entry: &VertexEntry| entry.cost().with_context(|| format!("vertex {:?}", entry.name));
        let mut job = JobSpec::new(graph, self.vertices.iter().map(cost).collect::<Result<_>>()?);
        if let Some(arrivals) = &self.arrivals {
            ensure!(!arrivals.is_empty(), "arrivals must list at least one time");
            job.arrivals = arrivals.iter().map(|arrival| arrival.0).collect();
        }
        ensure!(self.weight != Some(0), "weight must be at least 1");
        (job.weight, job.priority) = (self.weight, self.priority);
        job.queue = self.queue.as_deref().map(|queue| queue.trim().to_owned());
        ensure!(self.workers <= Some(MAX_WORKERS), "workers may be at most {MAX_WORKERS}");
        ensure!(
            self.workers.is_none() || self.kinds.is_empty(),
            "workers cannot go with a worker-kind, which has its own"
        );
        ensure!(
            self.kinds.len() <= MAX_LISTED,
            "a file may have at most {MAX_LISTED} kinds of worker"
        );
        Ok(Workload {
            kinds: self.kinds.iter().map(KindEntry::kind).collect::<Result<_>>()?,
            jobs: vec![job],
            defaults,
            workers: self.workers,
            warnings,
            ..Workload::default()
        })
    }

    fn graph(&self, config: &Config) -> Result<JobGraph> {
        let Word(job_type) = self.job_type;
        let mut graph = JobGraph::builder(&self.name, job_type);
        let (mut ids, mut groups) = (BTreeMap::<&str, VertexId>::new(), BTreeMap::new());
        let mut sizes = BTreeMap::<_, GroupSize>::new();
        for (entry, group) in self.vertices.iter().filter_map(|entry| Some((entry, entry.group()?)))
        {
            let added =
                sizes.entry(group).or_default().add(entry.resources.as_deref(), &entry.constraints);
            added.with_context(|| format!("vertex {:?}", entry.name))?;
        }
        for entry in &self.vertices {
            let mut vertex =
                Vertex::new(&entry.name).with_min_parallelism(entry.min_parallelism.unwrap_or(1));
            if let Some(parallelism) = entry.parallelism {
                vertex = vertex.with_parallelism(parallelism);
            }
            if let Some(max) = entry.max_parallelism.or(config.max_parallelism()) {
                vertex = vertex.with_max_parallelism(max);
            }
            if let Some(group @ (name, _)) = entry.group() {
                let add = || graph.sharing_group(name, sizes[&group].profile());
                vertex = vertex.with_sharing_group(*groups.entry(group).or_insert_with(add));
            }
            let is_new = ids.insert(&entry.name, graph.vertex(vertex)).is_none();
            ensure!(is_new, "two vertices are named {:?}", entry.name);
        }
        for VertexEntry { name, inputs, .. } in &self.vertices {
            for InputEntry { from, partitioning, exchange } in inputs {
                let Some(&producer) = ids.get(from.as_str()) else {
                    bail!("vertex {name:?} reads from {from:?}, which is not a vertex");
                };
                let partitioning = partitioning.map_or(Partitioning::Hash, |word| word.0);
                let exchange = exchange.map_or(config.exchange(job_type), |word| word.0);
                graph.edge(producer, ids[name.as_str()], partitioning, exchange);
            }
        }
        Ok(graph.build()?)
    }
}

impl VertexEntry {
    /// The name of its sharing group unless that is the default one, and whether the group is its own.
    fn group(&self) -> Option<(&str, bool)> {
        let has_needs = self.resources.is_some() || !self.constraints.is_empty();
        self.group.as_deref().map(|name| (name, false)).or(has_needs.then_some((&self.name, true)))
    }

    fn cost(&self) -> Result<Cost> {
        let is_modelled = self.task_time.is_some() || self.work.is_some();
        ensure!(is_modelled || self.spread.is_none(), "spread needs a task-time or work");
        let spread = self.spread.unwrap_or(0.0);
        ensure!((0.0..=1.0).contains(&spread), "spread must be from 0 to 1");
        let [each, shared] = [self.task_time, self.work].map(|span| span.map_or(0, |span| span.0));
        let time = match &self.task_times {
            Some(_) if is_modelled => bail!("task-times cannot go with task-time or work"),
            Some(times) if times.is_empty() => bail!("task-times must list at least one time"),
            Some(times) => Some(Time::Listed(times.iter().map(|time| time.0).collect())),
            None => is_modelled.then_some(Time::Modelled { each, shared, spread }),
        };
        Ok(Cost { time, output: self.output.map(|size| Output::Total(size.0)) })
    }
}

/// TOML reads `a.b = 1` as a table `a`, where Flink means one key.
fn flatten(prefix: &str, table: &Table, pairs: &mut Vec<(String, String)>) {
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        match value {
            // No scheduling key is this long, and each level would copy it.
            Value::Table(inner) if key.len() < 200 => flatten(&format!("{key}."), inner, pairs),
            Value::String(text) => pairs.push((key, text.clone())),
            other => pairs.push((key, other.to_string())),
        }
    }
}
