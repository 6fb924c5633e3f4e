//! The workers of a run: as the user says, else as recorded, else just enough.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use slotwheel::flink::Config;
use slotwheel::graph::{Exchange, JobGraph, JobType, Vertex};

use super::input::workload::{MAX_SLOTS, MAX_WORKERS, WorkerKind, WorkerSpec};
use super::options::Options;
use crate::report::text;

/// A cluster that nobody has described gets larger workers rather than more than this many.
const MOST_ASSUMED_WORKERS: u64 = 1000;

/// What one file says of the cluster.
pub(super) struct Need {
    pub(super) slots: u64,
    pub(super) recorded: Vec<WorkerSpec>,
    pub(super) workers: Option<u32>,
    pub(super) kinds: Vec<WorkerKind>,
}

#[derive(Default)]
pub(super) struct Fleet {
    /// In order of joining.
    pub(super) workers: Vec<WorkerSpec>,
    /// At least one, and each says how many slots it has.
    pub(super) kinds: Vec<WorkerKind>,
}

pub(super) fn fleet(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let at_first =
        if needs.iter().any(|need| !need.kinds.is_empty()) { described } else { uniform };
    let Fleet { mut workers, kinds } = at_first(needs, options, config, assumed)?;
    let size = kinds[0].slots.unwrap_or(1);
    for &(count, joins) in &options.join {
        add(&mut workers, count.into(), WorkerSpec { kind: 0, slots: size, joins, retires: None })?;
    }
    let slots = workers.iter().map(|worker| u64::from(worker.slots)).sum::<u64>().max(size.into());
    ensure!(slots <= MAX_SLOTS.into(), "a cluster may have at most {MAX_SLOTS} slots");
    workers.sort_by_key(|worker| worker.joins);

    let named = options.fail.iter().chain(&options.slow).map(|it| *it.workers.end() as usize).max();
    if let Some(named) = named.filter(|_| !options.elastic) {
        let has = text::counted(workers.len() as u64, "worker");
        ensure!(named <= workers.len(), "there is no worker {named}: the cluster has {has}");
    }
    if options.elastic {
        let delay = text::time(options.start_delay);
        assumed.insert(format!("a worker takes {delay} to start (--start-delay)"));
    }
    Ok(Fleet { workers, kinds })
}

/// Workers that have nothing but slots.
fn uniform(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let given_size = options.slots_per_worker.or(config.slots_per_worker());
    let recorded = || needs.iter().flat_map(|need| &need.recorded);
    let unrecorded = || needs.iter().filter(|need| need.recorded.is_empty());
    let size = given_size.or(recorded().map(|worker| worker.slots).max()).unwrap_or_else(|| {
        let slots: u64 = needs.iter().map(|need| need.slots).sum();
        let stated = needs.iter().filter_map(|need| need.workers).reduce(u32::saturating_add);
        let workers = options.workers.or(stated).filter(|&count| count > 0 && !options.elastic);
        let size = slots.div_ceil(workers.map_or(MOST_ASSUMED_WORKERS, u64::from)).max(1);
        assumed
            .insert(format!("a worker has {} (--slots-per-worker)", text::counted(size, "slot")));
        size.min(MAX_SLOTS.into()) as u32
    });

    let mut workers = Vec::new();
    let count = match options.workers {
        Some(count) => count.into(),
        None if options.elastic => 0,
        None => {
            let resized = |&worker: &WorkerSpec| WorkerSpec {
                slots: given_size.unwrap_or(worker.slots),
                ..worker
            };
            workers.extend(recorded().map(resized));
            let stated: u64 = unrecorded().filter_map(|need| need.workers).map(u64::from).sum();
            let open = unrecorded().filter(|need| need.workers.is_none());
            let wanted = open.map(|need| need.slots).sum::<u64>();
            let allowed = config.max_slots().map_or(u64::MAX, |slots| (slots / size).into());
            let added = wanted.div_ceil(size.into()).min(allowed);
            if wanted > 0 {
                let why = if added < wanted.div_ceil(size.into()) {
                    "all that slotmanager.number-of-slots.max allows"
                } else {
                    "just enough"
                };
                let added = text::counted(added, "worker");
                assumed.insert(format!("the cluster has {added}, {why} (--workers)"));
            }
            stated + added
        }
    };
    add(&mut workers, count, WorkerSpec { kind: 0, slots: size, joins: 0, retires: None })?;
    let kind = WorkerKind { name: "worker".into(), slots: Some(size), ..WorkerKind::default() };
    Ok(Fleet { workers, kinds: vec![kind] })
}

/// The kinds of all files. One that several describe alike counts once.
fn described(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let mut kinds = Vec::<WorkerKind>::new();
    for kind in needs.iter().flat_map(|need| &need.kinds) {
        match kinds.iter().find(|known| known.name == kind.name) {
            Some(known) => {
                ensure!(known == kind, "two different kinds of worker are named {:?}", kind.name)
            }
            None => kinds.push(kind.clone()),
        }
    }
    if needs.iter().any(|need| need.workers.is_some() || !need.recorded.is_empty()) {
        assumed.insert("the kinds of worker replace the other files' workers (worker-kind)".into());
    }
    let mut workers = Vec::new();
    for (position, kind) in kinds.iter_mut().enumerate() {
        let slots =
            options.slots_per_worker.or(kind.slots).or(config.slots_per_worker()).unwrap_or(1);
        let count = options.workers.filter(|_| position == 0).or(kind.workers);
        let name = text::name(&kind.name);
        if count.is_none() && !options.elastic {
            assumed.insert(format!("there is one worker of kind {name} (workers)"));
        }
        if kind.min_workers.or(kind.max_workers).is_some() && !options.elastic {
            assumed.insert(format!("no worker of kind {name} is started or stopped (--elastic)"));
        }
        kind.slots = Some(slots);
        let count = count.unwrap_or((!options.elastic).into());
        add(
            &mut workers,
            count.into(),
            WorkerSpec { kind: position, slots, joins: 0, retires: None },
        )?;
    }
    Ok(Fleet { workers, kinds })
}

fn add(workers: &mut Vec<WorkerSpec>, count: u64, worker: WorkerSpec) -> Result<()> {
    let total = workers.len() as u64 + count;
    ensure!(total <= MAX_WORKERS.into(), "a cluster may have at most {MAX_WORKERS} workers");
    workers.resize(total as usize, worker);
    Ok(())
}

/// The slots in which the widest set of vertices that must run together can do so in one wave.
pub(super) fn slots_needed(graph: &JobGraph, config: &Config) -> u64 {
    let limit = config.get("execution.batch.adaptive.auto-parallelism.max-parallelism");
    let limit = limit.and_then(|text| text.parse().ok()).or(config.default_parallelism());
    let width = |vertex: &Vertex| {
        let open = limit.unwrap_or(128).min(vertex.max_parallelism().unwrap_or(u32::MAX));
        u64::from(vertex.parallelism().unwrap_or(open.max(vertex.min_parallelism())))
    };
    let is_streaming = graph.job_type() == JobType::Streaming;
    let mut is_seen = vec![false; graph.vertices().len()];
    let (mut most, mut by_group) = (0, BTreeMap::new());
    for (start, _) in graph.vertices() {
        let mut unvisited = vec![start];
        while let Some(vertex) = unvisited.pop() {
            if !std::mem::replace(&mut is_seen[vertex.index()], true) {
                let widest = by_group.entry(graph.sharing_group_of(vertex)).or_insert(0);
                *widest = width(graph.vertex(vertex)).max(*widest);
                let edges = graph.inputs(vertex).iter().chain(graph.outputs(vertex));
                let pipelined = edges
                    .map(|&id| graph.edge(id))
                    .filter(|it| it.exchange() == Exchange::Pipelined);
                unvisited.extend(pipelined.flat_map(|edge| [edge.producer(), edge.consumer()]));
            }
        }
        if !is_streaming {
            most = most.max(std::mem::take(&mut by_group).values().sum());
        }
    }
    most.max(by_group.values().sum())
}
