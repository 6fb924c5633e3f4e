//! Random jobs, each of which the fleet could run if it had nothing else to do.

use std::iter;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::ClientOptions;
use slotwheel::graph::Exchange::{Blocking, HybridFull, HybridSelective, Pipelined};
use slotwheel::graph::Partitioning::{Broadcast, Forward, Hash, Rebalance, Rescale};
use slotwheel::graph::{
    Exchange, ExecutionGraph, JobGraph, JobType, Packing, TaskId, Vertex, VertexId,
};
use slotwheel::job::{ExponentialDelay, Failover, JobOptions, RestartStrategy};
use slotwheel::scheduler::{
    Adaptive, AdaptiveBatch, AnyScheduler, AutoParallelism, DefaultScheduler, HybridStart,
    SlowTaskDetector, Speculative,
};

use crate::site::some_time;
use crate::supply::{Kind, Tally};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) graph: JobGraph,
    pub(crate) scheduler: AnyScheduler,
    pub(crate) options: JobOptions,
    pub(crate) queue: &'static str,
    /// Without the maximum.
    pub(crate) client: ClientOptions,
    pub(crate) max_slots: usize,
    /// Its tasks never finish, so it must be stopped with a savepoint.
    pub(crate) is_endless: bool,
    pub(crate) has_broken_worker: bool,
    pub(crate) has_limited_restarts: bool,
    pub(crate) has_limited_patience: bool,
}

impl Plan {
    pub(crate) fn new(rng: &mut Rng, capacity: Tally, has_broken_worker: bool) -> Self {
        let has_limited_patience = rng.u8(..8) == 0;
        let (scheduler, job_type): (AnyScheduler, _) = match rng.u8(..6) {
            0 => (DefaultScheduler::new().into(), JobType::Streaming),
            1 => (DefaultScheduler::new().into(), JobType::Batch),
            2 | 3 => (adaptive(rng, has_limited_patience).into(), JobType::Streaming),
            4 => (batch(rng, HybridStart::ProducersDeployed).into(), JobType::Batch),
            _ => (speculative(rng).into(), JobType::Batch),
        };
        let mut graphs = iter::repeat_with(|| graph(rng, &scheduler, job_type)).flatten();
        let graph = graphs.find(|graph| fits(graph, &scheduler, capacity)).unwrap();
        let is_adaptive = matches!(scheduler, AnyScheduler::Adaptive(_));
        let has_limited_restarts = rng.u8(..6) == 0;
        let mut options = JobOptions::new()
            .record(true)
            .restart_strategy(restarts(rng, has_limited_restarts))
            .keep_slots(rng.u8(..4) > 0)
            .packing(if rng.bool() { Packing::Local } else { Packing::Balanced })
            .failover(if rng.u8(..5) == 0 { Failover::Full } else { Failover::Region });
        // Only a task that has a slot to itself gets away from a broken worker by its own means.
        if has_broken_worker && (rng.bool() || is_adaptive || scheduler.name() == "Default") {
            options = options.block_failing_workers(1, some_time(rng, 60, 90));
        } else if rng.u8(..4) == 0 {
            options = options.block_failing_workers(rng.u32(1..4), some_time(rng, 0, 30));
        }
        let is_endless = job_type == JobType::Streaming && rng.bool();
        if !is_endless && rng.u8(..3) == 0 {
            options = options.task_time_limit(some_time(rng, 50, 70));
        }
        Self {
            graph,
            scheduler,
            options,
            queue: "",
            client: ClientOptions::new().weight(rng.u32(1..4)),
            max_slots: usize::MAX,
            is_endless,
            has_broken_worker,
            has_limited_restarts,
            has_limited_patience: has_limited_patience && is_adaptive,
        }
    }

    pub(crate) fn client_options(&self) -> ClientOptions {
        self.client.max_slots(self.max_slots)
    }
}

fn adaptive(rng: &mut Rng, has_limited_patience: bool) -> Adaptive {
    (if rng.u8(..3) == 0 { Adaptive::reactive() } else { Adaptive::new() })
        .wait_timeout(if has_limited_patience { some_time(rng, 1, 9) } else { Duration::MAX })
        .start_stabilization(some_time(rng, 0, 2))
        .cooldown(some_time(rng, 0, 3))
        .rescale_stabilization(some_time(rng, 0, 3))
        .checkpoint_interval(some_time(rng, 0, 1))
}

fn batch(rng: &mut Rng, earliest: HybridStart) -> AdaptiveBatch {
    let starts = [earliest, HybridStart::OneProducerFinished, HybridStart::AllProducersFinished];
    let rule = AutoParallelism::new().bytes_per_task(100).max_parallelism(rng.u32(2..6));
    AdaptiveBatch::new().auto_parallelism(rule).hybrid_start(rng.choice(starts).unwrap())
}

fn speculative(rng: &mut Rng) -> Speculative {
    Speculative::new(batch(rng, HybridStart::OneProducerFinished))
        .detector(SlowTaskDetector::new().ratio(0.3).lower_bound(some_time(rng, 0, 2)))
        .block_duration(some_time(rng, 0, 4))
        .max_concurrent_attempts(rng.u32(2..4))
}

fn restarts(rng: &mut Rng, is_limited: bool) -> RestartStrategy {
    let delay = some_time(rng, 0, 2);
    let growing = ExponentialDelay::new().max_backoff(Duration::from_secs(4)).seed(rng.u64(..));
    match (is_limited, rng.bool()) {
        (true, true) => RestartStrategy::fixed_delay(rng.u32(..4), delay),
        (true, false) => RestartStrategy::failure_rate(2, Duration::from_secs(9), delay).unwrap(),
        (false, true) => RestartStrategy::fixed_delay(u32::MAX, delay),
        (false, false) => RestartStrategy::exponential_delay(growing).unwrap(),
    }
}

fn graph(rng: &mut Rng, scheduler: &AnyScheduler, job_type: JobType) -> Option<JobGraph> {
    let (exchanges, may_be_open): (&[Exchange], _) = match (scheduler, job_type) {
        (_, JobType::Streaming) => (&[Pipelined], false),
        (AnyScheduler::Default(_), _) => {
            (&[Pipelined, Pipelined, Blocking, Blocking, HybridFull, HybridSelective], false)
        }
        _ => (&[Blocking, Blocking, HybridFull, HybridSelective], true),
    };
    let mut builder = JobGraph::builder("random", job_type);
    let groups = ["a", "b"].map(|name| {
        let kind = rng.choice([Kind::Unknown, Kind::Cpu, Kind::Gpu]).unwrap();
        builder.sharing_group(name, kind.profile())
    });
    for index in 0..rng.u32(1..5) {
        let mut vertex = Vertex::new("v").with_max_parallelism(5);
        if !may_be_open || rng.u8(..3) == 0 {
            let parallelism = rng.u32(1..5);
            vertex = vertex.with_parallelism(parallelism);
            vertex = vertex.with_min_parallelism(rng.u32(1..=parallelism));
        }
        if let Some(&group) = groups.get(rng.usize(..3)) {
            vertex = vertex.with_sharing_group(group);
        }
        let consumer = builder.vertex(vertex.with_concurrent_attempts(rng.u8(..6) > 0));
        for _ in 0..rng.u32(..3).min(index) {
            let partitioning = rng.choice([Forward, Rescale, Hash, Rebalance, Broadcast])?;
            let producer = VertexId::from_index(rng.u32(..index));
            builder.edge(producer, consumer, partitioning, *rng.choice(exchanges)?);
        }
    }
    builder.build().ok()
}

pub(crate) fn kind_of(graph: &JobGraph, vertex: VertexId) -> Kind {
    Kind::of(graph.sharing_group(graph.sharing_group_of(vertex)).profile())
}

/// Each sharing group's widest vertex.
pub(crate) fn all_at_once(graph: &JobGraph, width: impl Fn(VertexId, &Vertex) -> u32) -> Tally {
    let slots = graph.sharing_groups().flat_map(|(id, group)| {
        let members = graph.vertices().filter(|&(vertex, _)| graph.sharing_group_of(vertex) == id);
        let widest = members.map(|(id, vertex)| width(id, vertex)).max().unwrap_or(0);
        iter::repeat_n(Kind::of(group.profile()), widest as usize)
    });
    slots.collect()
}

fn fits(graph: &JobGraph, scheduler: &AnyScheduler, capacity: Tally) -> bool {
    let covers = |tasks: &[TaskId]| {
        capacity.covers(tasks.iter().map(|task| kind_of(graph, task.vertex())).collect())
    };
    match scheduler {
        AnyScheduler::Default(_) => {
            let execution = ExecutionGraph::new(graph).unwrap();
            let mut regions = execution.regions().map(|region| execution.region_tasks(region));
            capacity.covers(all_at_once(graph, |_, vertex| vertex.parallelism().unwrap()))
                || (graph.job_type() == JobType::Batch && regions.all(covers))
        }
        AnyScheduler::Adaptive(_) => {
            capacity.covers(all_at_once(graph, |_, vertex| vertex.min_parallelism()))
        }
        _ => graph.vertices().all(|(vertex, _)| covers(&[TaskId::new(vertex, 0)])),
    }
}
