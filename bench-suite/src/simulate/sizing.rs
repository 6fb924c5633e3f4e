//! The workers of a run: as the user says, else as recorded, else just enough.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use slotwheel::flink::Config;
use slotwheel::graph::{Exchange, JobGraph, JobType, Vertex};

use super::input::workload::{MAX_SLOTS, MAX_WORKERS, WorkerKind, WorkerSpec, Workload};
use super::options::Options;
use crate::report::text;

/// A cluster that nobody has described gets larger workers rather than more than this many.
const MOST_ASSUMED_WORKERS: u64 = 1000;

/// One file, with the slots that its widest job can use.
pub(super) struct Need<'a> {
    pub(super) slots: u64,
    pub(super) workload: &'a Workload,
}

#[derive(Default)]
pub(super) struct Fleet {
    /// In order of joining.
    pub(super) workers: Vec<WorkerSpec>,
    /// At least one, and each says how many slots it has.
    pub(super) kinds: Vec<WorkerKind>,
    /// Nothing says how large a worker is, so the more there are, the smaller each.
    pub(super) shares_out_slots: bool,
}

pub(super) fn fleet(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let at_first =
        if needs.iter().any(|need| !need.workload.kinds.is_empty()) { described } else { uniform };
    let Fleet { mut workers, kinds, shares_out_slots } = at_first(needs, options, config, assumed)?;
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
    Ok(Fleet { workers, kinds, shares_out_slots })
}

/// Workers that have nothing but slots.
fn uniform(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let given_size = options.slots_per_worker.or(config.slots_per_worker());
    let recorded = recorded_workers(needs);
    let unrecorded = || needs.iter().filter(|need| need.workload.recorded.workers.is_empty());
    let wanted = |need: &Need| need.workload.recorded.slots.map_or(need.slots, u64::from);
    let known_size = given_size.or(recorded.iter().map(|worker| worker.slots).max());
    let size = known_size.unwrap_or_else(|| {
        let slots: u64 = needs.iter().map(wanted).sum();
        let stated = needs.iter().filter_map(|it| it.workload.workers).reduce(u32::saturating_add);
        let given = options.workers.filter(|_| options.deadline.is_none());
        let workers = given.or(stated).filter(|&count| count > 0 && !options.elastic);
        let size = slots.div_ceil(workers.map_or(MOST_ASSUMED_WORKERS, u64::from)).max(1);
        assumed
            .insert(format!("a worker has {} (--slots-per-worker)", text::counted(size, "slot")));
        size.min(MAX_SLOTS.into()) as u32
    });

    let (mut workers, mut joins) = (Vec::new(), 0);
    let count = match options.workers {
        Some(count) => {
            let first = recorded.iter().map(|worker| worker.joins).min();
            joins =
                first.filter(|_| unrecorded().next().is_none() && !options.elastic).unwrap_or(0);
            if joins > 0 {
                assumed.insert(format!(
                    "the workers join at {}, as the first recorded one did",
                    text::time(joins)
                ));
            }
            count.into()
        }
        None if options.elastic => 0,
        None => {
            let resized = |&worker: &WorkerSpec| WorkerSpec {
                slots: given_size.unwrap_or(worker.slots),
                ..worker
            };
            workers.extend(recorded.iter().map(resized));
            assumed.extend(
                needs.iter().filter_map(|it| it.workload.cluster_assumption).map(Into::into),
            );
            let stated: u64 =
                unrecorded().filter_map(|it| it.workload.workers).map(u64::from).sum();
            let open = || unrecorded().filter(|need| need.workload.workers.is_none());
            let enough = open().map(wanted).sum::<u64>().div_ceil(size.into());
            let added =
                enough.min(config.max_slots().map_or(u64::MAX, |slots| (slots / size).into()));
            let why = if added < enough {
                Some("all that slotmanager.number-of-slots.max allows")
            } else if needs.len() > 1 && unrecorded().next().is_some() {
                Some("the sum of what the files state or need")
            } else if open().any(|need| wanted(need) < need.slots) {
                Some("enough for the recorded slots")
            } else {
                (enough > 0).then_some("just enough")
            };
            let all = text::counted(workers.len() as u64 + stated + added, "worker");
            assumed.extend(why.map(|why| format!("the cluster has {all}, {why} (--workers)")));
            stated + added
        }
    };
    add(&mut workers, count, WorkerSpec { kind: 0, slots: size, joins, retires: None })?;
    let slot_cpus = needs.iter().find_map(|need| need.workload.slot_cpus);
    let kind =
        WorkerKind { name: "worker".into(), slots: Some(size), slot_cpus, ..WorkerKind::default() };
    Ok(Fleet {
        workers,
        kinds: vec![kind],
        shares_out_slots: known_size.is_none() && !options.elastic,
    })
}

/// Those of all files. One that several name counts once, and named ones are all of one size, since
/// a job may have used only a part of each.
fn recorded_workers(needs: &[Need]) -> Vec<WorkerSpec> {
    let files = || needs.iter().map(|need| &need.workload.recorded);
    let named = || files().filter(|file| !file.worker_names.is_empty());
    let names = BTreeSet::from_iter(named().flat_map(|file| &file.worker_names));
    let largest = named().flat_map(|file| &file.workers).max_by_key(|worker| worker.slots);
    let others = files().filter(|file| file.worker_names.is_empty()).flat_map(|file| &file.workers);
    names.iter().filter_map(|_| largest).chain(others).copied().collect()
}

/// The kinds of all files. One that several describe alike counts once.
fn described(
    needs: &[Need],
    options: &Options,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<Fleet> {
    let mut kinds = Vec::<WorkerKind>::new();
    for kind in needs.iter().flat_map(|need| &need.workload.kinds) {
        match kinds.iter().find(|known| known.name == kind.name) {
            Some(known) => {
                ensure!(known == kind, "two different kinds of worker are named {:?}", kind.name)
            }
            None => kinds.push(kind.clone()),
        }
    }
    if needs
        .iter()
        .any(|need| need.workload.workers.is_some() || !need.workload.recorded.workers.is_empty())
    {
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
    Ok(Fleet { workers, kinds, shares_out_slots: false })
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
