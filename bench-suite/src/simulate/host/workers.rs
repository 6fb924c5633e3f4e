//! The workers, which come and go as the scenario and the cluster say.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result};
use slotwheel::cluster::{
    BestFit, Cluster, ClusterEvent, ClusterHost, Kind as ClusterKind, Resource, Room, Spread,
    WorkerChoice, WorkerSpec,
};
use slotwheel::flink::Config;
use slotwheel::placement::AnyPlacement;
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{DefaultHost, Event, Mode, Pool, PoolBuilder, Registration, Resources, WorkerRef};

use super::agenda::{Agenda, Happening};
use crate::simulate::input::workload::{MAX_SLOTS, MAX_TIME, MAX_WORKERS, Millis, WorkerKind};
use crate::simulate::options::Like;
use crate::simulate::record::{Kind, Record};
use crate::simulate::scenario::Scenario;

pub(super) type SharedPool = Pool<ClusterHost, AnyPlacement>;

/// Which worker a slot is cut from.
enum Choice {
    /// The first to have joined, as in Flink.
    Oldest,
    /// The one with the fewest default slots in the pool.
    Fewest,
    BestFit,
    Spread,
}

impl WorkerChoice for Choice {
    fn rank(&self, room: &Room<'_>) -> u128 {
        let slots = || room.capacity(Resource::DEFAULT_SLOTS) - room.free(Resource::DEFAULT_SLOTS);
        match self {
            Self::Oldest => room.number().into(),
            Self::Fewest => u128::from(slots()) << 64 | u128::from(room.number()),
            Self::BestFit => BestFit::new().rank(room),
            Self::Spread => Spread::new().rank(room),
        }
    }
}

/// A worker's id is its position in the order of joining.
pub(super) struct Workers<'a> {
    scenario: &'a Scenario,
    cluster: Cluster<u64, Choice, AnyPlacement>,
    clock: ManualClock,
    workers: Vec<Worker>,
    /// Those on their way, each with its kind and the time of its coming. All take equally long.
    starting: VecDeque<(WorkerSpec, usize, Millis)>,
    /// The default slots of the workers that are there now, and of all that ever were or will be.
    live_slots: u32,
    all_slots: u32,
}

struct Worker {
    /// `None` once it has gone.
    handle: Option<WorkerRef>,
    kind: usize,
    slots: u32,
    takes_no_work: bool,
}

fn spec_of(kind: &WorkerKind, slots: u32) -> WorkerSpec {
    let cores =
        kind.slot_cpus.map(|cpus| Resources::new().with_cpu_millis(cpus * u64::from(slots)));
    let spec = WorkerSpec::new(cores.unwrap_or_else(|| kind.capacity.clone())).default_slots(slots);
    kind.labels.iter().fold(spec, |spec, (label, value)| spec.label(label, value))
}

/// A pool with none of the policies that stock Flink lacks, in which nothing times out.
fn flink_pool(config: &Config, clock: ManualClock) -> PoolBuilder<DefaultHost, AnyPlacement> {
    let pool = Pool::builder().mode(Mode::Declared).placement(config.placement());
    pool.request_timeout(Duration::MAX)
        .heartbeat_timeout(Duration::MAX)
        .queue_limit(usize::MAX)
        .clock(clock)
        .shards(1)
}

impl<'a> Workers<'a> {
    pub(super) fn new(scenario: &'a Scenario, clock: ManualClock) -> Result<(SharedPool, Self)> {
        let Scenario { options, config, fleet, .. } = scenario;
        let kinds = fleet.kinds.iter().map(|kind| {
            let (min, max) =
                (kind.min_workers.unwrap_or(0), kind.max_workers.unwrap_or(MAX_WORKERS));
            let workers = if options.elastic { min as usize..=max as usize } else { 0..=0 };
            ClusterKind::new(&kind.name, spec_of(kind, kind.slots.unwrap_or(1)), workers)
        });
        let has_sizes = scenario.first_with_sizes().is_some();
        let choice = match (has_sizes, matches!(config.placement(), AnyPlacement::Spread(_))) {
            (false, false) => Choice::Oldest,
            (false, true) => Choice::Fewest,
            (true, false) => Choice::BestFit,
            (true, true) => Choice::Spread,
        };
        let most = config.max_slots().unwrap_or(MAX_SLOTS).min(MAX_SLOTS);
        let pool = match options.like {
            // A failure is noticed at once, so heartbeats would add nothing.
            Like::Slotwheel => config
                .pool_builder()
                .heartbeat_timeout(Duration::MAX)
                .clock(clock.clone())
                .shards(1),
            Like::Flink => flink_pool(config, clock.clone()),
        };
        let builder = (Cluster::elastic(kinds).choice(choice).pool(|_| pool.host()))
            .total_slots(config.min_slots().min(most) as usize..=most as usize)
            .start_timeout(Duration::MAX)
            .worker_idle_timeout(config.worker_idle_timeout().min(Duration::from_millis(MAX_TIME)));
        let (pool, cluster) =
            if has_sizes { builder } else { builder.default_slots_only() }.build()?;
        let (workers, starting) = Default::default();
        Ok((
            pool,
            Self { scenario, cluster, clock, workers, starting, live_slots: 0, all_slots: 0 },
        ))
    }

    /// A pool for one job, beside the shared one.
    pub(super) fn job_pool(&self) -> PoolBuilder<ClusterHost, AnyPlacement> {
        let config = &self.scenario.config;
        flink_pool(config, self.clock.clone()).idle_timeout(config.idle_timeout()).host()
    }

    pub(super) fn idle_timeout(&self) -> Duration {
        self.scenario.config.idle_timeout()
    }

    /// How the worker introduces itself to the pool of a job.
    pub(super) fn registration(&self, worker: usize) -> Registration {
        let labels = &self.scenario.fleet.kinds[self.workers[worker].kind].labels;
        labels.iter().fold(Registration::new(), |it, (label, value)| it.label(label, value))
    }

    pub(super) fn block(&mut self, worker: u64, until: Timestamp) {
        self.cluster.driver_mut().block_worker(worker, until);
    }

    /// When the next of the workers that are starting comes.
    pub(super) fn next_start(&self) -> Option<Millis> {
        self.starting.front().map(|&(.., at)| at)
    }

    pub(super) fn live_slots(&self) -> u32 {
        self.live_slots
    }

    pub(super) fn handle_of(&self, worker: usize) -> Option<WorkerRef> {
        self.workers.get(worker)?.handle
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.cluster.next_deadline().map(|at| at.as_millis())
    }

    fn now(&self) -> Millis {
        self.cluster.driver().now().as_millis()
    }

    pub(super) fn join(
        &mut self,
        position: usize,
        slots: u32,
        record: &mut Record,
    ) -> Result<usize> {
        let kind = &self.scenario.fleet.kinds[position];
        let spec = spec_of(kind, slots);
        self.all_slots += slots;
        let spec = if self.scenario.options.elastic { spec.kind(&kind.name) } else { spec };
        self.add(spec, (position, slots), record)
            .with_context(|| format!("worker kind {:?}", kind.name))
    }

    pub(super) fn finish_start(&mut self, record: &mut Record) -> Result<()> {
        let (spec, kind, _) = self.starting.pop_front().expect("one was started");
        let slots = self.scenario.fleet.kinds[kind].slots.unwrap_or(1);
        self.add(spec, (kind, slots), record).map(drop)
    }

    pub(super) fn remove(&mut self, worker: usize) {
        if let Some(handle) = self.handle_of(worker) {
            self.cluster.driver_mut().remove_worker(handle);
            self.forget(worker);
        }
    }

    /// Its running tasks may finish.
    pub(super) fn retire(&mut self, worker: usize, record: &mut Record) {
        if let Some(handle) = self.handle_of(worker) {
            self.cluster.driver_mut().drain_worker(handle);
            self.workers[worker].takes_no_work = true;
            record.tell(self.now(), Kind::Worker, || format!("worker {} leaves", worker + 1));
        }
    }

    pub(super) fn drop_unused(&mut self, agenda: &mut Agenda, record: &mut Record) {
        if self.scenario.options.elastic {
            self.cluster.stop_idle_workers();
            self.poll(0, agenda, record);
        }
    }

    /// Polls the cluster and does as it says. Says whether there is more to do at this moment.
    pub(super) fn poll(&mut self, budget: usize, agenda: &mut Agenda, record: &mut Record) -> bool {
        let now = self.now();
        let is_news = |event: &ClusterEvent| {
            !matches!(event, ClusterEvent::Cut { .. } | ClusterEvent::Pool(Event::Returned(_)))
        };
        for event in Vec::from_iter(self.cluster.poll(budget).filter(is_news)) {
            match event {
                ClusterEvent::Start { kind, spec, .. } => self.start(&kind, *spec, agenda),
                ClusterEvent::Stop { worker_id: id, .. } => {
                    record.tell(now, Kind::Worker, || {
                        format!("worker {} is dropped as unused", id + 1)
                    });
                }
                ClusterEvent::Impossible { profile, obstacle, .. } => {
                    let warning = format!("no slot for ({profile}) can be had: {obstacle}");
                    record
                        .warnings
                        .extend((!record.warnings.contains(&warning)).then_some(warning));
                }
                ClusterEvent::Pool(Event::WorkerLost { id, .. }) => self.forget(id as usize),
                ClusterEvent::Pool(Event::WorkerBlocked { id, .. })
                    if !self.workers[id as usize].takes_no_work =>
                {
                    self.workers[id as usize].takes_no_work = true;
                    record.tell(now, Kind::Speculation, || {
                        format!("worker {} is blocked as slow", id + 1)
                    });
                }
                ClusterEvent::Pool(Event::WorkerUnblocked { id, .. }) => {
                    self.workers[id as usize].takes_no_work = false
                }
                _ => {}
            }
        }
        self.cluster.has_work()
    }

    /// One that would take the run past its limits never comes.
    fn start(&mut self, kind: &str, spec: WorkerSpec, agenda: &mut Agenda) {
        let Scenario { fleet, options, .. } = self.scenario;
        let kind =
            fleet.kinds.iter().position(|it| it.name == kind).expect("it is one of the fleet's");
        let (slots, at) = (fleet.kinds[kind].slots.unwrap_or(1), self.now() + options.start_delay);
        if self.all_slots + slots <= MAX_SLOTS
            && self.workers.len() + self.starting.len() < MAX_WORKERS as usize
        {
            self.all_slots += slots;
            self.starting.push_back((spec, kind, at));
            agenda.plan(at, Happening::WorkerStarted);
        }
    }

    fn add(
        &mut self,
        spec: WorkerSpec,
        (kind, slots): (usize, u32),
        record: &mut Record,
    ) -> Result<usize> {
        let position = self.workers.len();
        let handle = Some(self.cluster.add_worker(position as u64, spec)?);
        self.workers.push(Worker { handle, kind, slots, takes_no_work: false });
        self.live_slots += slots;
        record.worker_joined(self.now(), slots);
        Ok(position)
    }

    fn forget(&mut self, position: usize) {
        if self.workers[position].handle.take().is_some() {
            self.live_slots -= self.workers[position].slots;
        }
    }
}
