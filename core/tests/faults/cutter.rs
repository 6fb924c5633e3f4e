//! A cluster as the manager, with the checks on capacity and constraints.
//!
//! A worker has as many default slots as it would offer slots, and no requirement takes more than one of
//! those. So a job that the count of default slots allows can run, however its slots are packed.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;

use fastrand::Rng;
use slotwheel::cluster::{
    BestFit, Cluster, ClusterEvent, Cut, Kind as WorkerKind, Spread, Unstranded, WorkerChoice,
    WorkerError, WorkerSpec,
};
use slotwheel::time::Timestamp;
use slotwheel::{
    Cause, DefaultHost, Driver, Event, Pool, PoolBuilder, RegisterError, Registration, Resources,
    WorkerRef,
};

use crate::fleet::Worker;
use crate::manager::{Host, Manager};
use crate::site::{Site, some_time};
use crate::supply::{Kind, SERVES, SIZE};
use crate::traps::Spy;

pub(crate) struct Cutter {
    cluster: Cluster<u64, Box<dyn WorkerChoice>, Spy>,
    /// The capacity of each worker, and what it serves.
    workers: BTreeMap<u64, (Resources, &'static str)>,
    /// The slots that exist by the events alone, with their workers.
    slots: BTreeMap<u64, (u64, Cut)>,
    causes: Vec<Cause>,
}

fn capacity(slots: u64, serves: &str) -> Resources {
    let capacity = Resources::new().with_cpu_millis(slots * SIZE).with_heap_bytes(slots * SIZE);
    capacity.with_devices("gpu", if serves == "cpu" { 0 } else { slots as u32 })
}

fn spec(slots: u64, serves: &str) -> WorkerSpec {
    WorkerSpec::new(capacity(slots, serves)).default_slots(slots as u32).label(SERVES, serves)
}

impl Cutter {
    /// Each event counts, so a slot must be returned before its room is cut anew.
    fn check_capacity(&self, worker: u64) {
        let (capacity, _) = &self.workers[&worker];
        let (mut cpu, mut heap) = (0, 0);
        let mut gpus = vec![0; capacity.devices().next().map_or(0, |kind| kind.1 as usize)];
        for (_, cut) in self.slots.values().filter(|slot| slot.0 == worker) {
            (cpu, heap) = (cpu + cut.resources().cpu_millis(), heap + cut.resources().heap_bytes());
            let (_, count, each) = cut.resources().devices().next().unwrap_or_default();
            assert_eq!(cut.devices("gpu").len(), count as usize, "{cut:?} names other devices");
            cut.devices("gpu").iter().for_each(|&gpu| gpus[gpu as usize] += each);
        }
        let fits = cpu <= capacity.cpu_millis() && heap <= capacity.heap_bytes();
        assert!(fits && gpus.iter().all(|&used| used <= 1000), "worker {worker} is over-committed");
    }
}

impl Manager for Cutter {
    type Payload = Cut;
    const CUTS: bool = true;

    fn build(
        builder: PoolBuilder<DefaultHost, Spy>,
        waker: &Waker,
        rng: &mut Rng,
    ) -> (Pool<Host<Self>, Spy>, Self) {
        let choice: Box<dyn WorkerChoice> = match rng.u8(..3) {
            0 => Box::new(BestFit::new()),
            1 => Box::new(Spread::new()),
            _ => Box::new(Unstranded::new()),
        };
        // Or a job that asks before the right worker has registered would fail, and might restart at once.
        let expected = WorkerKind::new("expected", spec(1, "all"), 0..=0);
        let (pool, mut cluster) =
            Cluster::elastic([expected]).choice(choice).pool(|_| builder.host()).build().unwrap();
        cluster.set_waker(waker);
        (
            pool,
            Self { cluster, workers: BTreeMap::new(), slots: BTreeMap::new(), causes: Vec::new() },
        )
    }

    fn payload(_: &Arc<()>) -> Option<Cut> {
        None
    }

    fn add(
        &mut self,
        worker: &Worker,
        registration: Registration,
    ) -> Result<WorkerRef, RegisterError> {
        let (slots, serves) = (worker.slot_count(), worker.serves());
        self.workers.insert(worker.id, (capacity(slots, serves), serves));
        let spec = spec(slots, serves);
        self.cluster.add_worker(worker.id, spec.registration(registration)).map_err(|error| {
            match error {
                WorkerError::Register(error) => error,
                _ => panic!("{error}"),
            }
        })
    }

    fn events(&mut self, budget: usize) -> Vec<Event<Host<Self>>> {
        let mut events = Vec::new();
        for event in Vec::from_iter(self.cluster.poll(budget)) {
            match &event {
                ClusterEvent::Cut { id, worker_id, cut, .. } => {
                    assert!(
                        self.slots.insert(*id, (*worker_id, cut.clone())).is_none(),
                        "slot {id} was cut twice"
                    );
                    self.check_capacity(*worker_id);
                }
                ClusterEvent::Pool(Event::Returned(slot)) => {
                    self.slots.remove(&slot.id).expect("promise 2: a slot left twice");
                    self.causes.extend((!self.causes.contains(&slot.cause)).then_some(slot.cause));
                }
                ClusterEvent::Pool(Event::LeaseLost(lost)) => {
                    self.slots.remove(&lost.id).expect("promise 2: a slot left twice");
                }
                ClusterEvent::Pool(Event::WorkerLost { id, .. }) => {
                    self.slots.retain(|_, slot| slot.0 != *id)
                }
                _ => {}
            }
            if let ClusterEvent::Pool(event) = event {
                events.push(event);
            }
        }
        events
    }

    fn is_busy(&self) -> bool {
        self.cluster.has_work()
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.cluster.next_deadline()
    }

    fn recount(&self) {
        self.cluster.check();
    }

    fn serves(&self, worker: u64) -> &str {
        self.workers[&worker].1
    }

    fn strike(site: &mut Site<'_, Self>) {
        let one = site.rng.choice(Kind::ALL).unwrap();
        for kind in Kind::ALL.into_iter().filter(|&kind| kind == one || !site.is_stormy) {
            let warm = if site.is_stormy { site.rng.usize(..3) } else { 0 };
            let age = (site.is_stormy && site.rng.bool()).then(|| some_time(&mut site.rng, 1, 9));
            site.note(format_args!("{warm} of {kind:?} are kept warm, for {age:?}"));
            let profile = site.profile(kind);
            site.driver.cluster.keep_warm(&profile, warm);
            site.driver.cluster.set_max_age(&profile, age);
        }
    }

    fn audit(site: &Site<'_, Self>) {
        let Self { workers, slots, causes, .. } = &site.driver;
        for stay in &site.books.stays {
            let status = site.driver.slot(stay.slot).expect("the slots have been checked");
            let (worker, cut) =
                slots.get(status.id).expect("promise 2: a slot came without an event");
            assert_eq!((site.driver.worker_id(stay.worker), status.payload), (Some(worker), cut));
            let is_allowed =
                status.profile.constraints().all(|it| it.accepts(Some(workers[worker].1)));
            assert!(is_allowed, "{status:?} is on a worker that it must not be on");
            assert!(
                status.profile.resources().is_none_or(|it| it == cut.resources()),
                "{status:?}"
            );
        }
        assert_eq!(slots.len(), site.books.stays.len(), "promise 2: a slot went without an event");
        workers.keys().for_each(|&worker| site.driver.check_capacity(worker));
        for (cause, case) in [
            (Cause::Recut, "slot recut"),
            (Cause::Aged, "slot aged"),
            (Cause::Discarded, "slot discarded"),
        ] {
            if causes.contains(&cause) {
                site.journal.reach(case);
            }
        }
    }
}

impl Deref for Cutter {
    type Target = Driver<Host<Self>, Spy>;

    fn deref(&self) -> &Self::Target {
        self.cluster.driver()
    }
}

impl DerefMut for Cutter {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.cluster.driver_mut()
    }
}
