//! Which worker is cut from.

use std::cell::Cell;
use std::rc::Rc;

use slotwheel::cluster::{
    BestFit, Cluster, Need, Proposal, Room, Rooms, Spread, Unstranded, WorkerChoice, WorkerSpec,
};
use slotwheel::{Constraint, Profile, Resources};

use crate::site::{Site, size, worker};

/// The worker of each task, all of which are held.
fn places(
    choice: impl WorkerChoice,
    workers: Vec<WorkerSpec>,
    tasks: &[Resources],
) -> Vec<Option<u64>> {
    let mut site = Site::new(Cluster::fixed().choice(choice), workers);
    let held = Vec::from_iter(tasks.iter().map(|task| site.take(task.clone())));
    held.iter().map(|lease| lease.as_ref().map(|it| *it.worker_id())).collect()
}

#[test]
fn best_fit_takes_the_tightest_worker_and_spread_the_least_used() {
    let workers = || vec![worker(8, 8), worker(4, 1), worker(4, 8)];
    let tasks = [size(2, 2), size(2, 1), size(2, 1), size(2, 1)];
    assert_eq!(places(BestFit::new(), workers(), &tasks), [2, 2, 1, 0].map(Some));
    assert_eq!(places(Spread::new(), workers(), &tasks), [0, 1, 2, 0].map(Some));
}

#[test]
fn the_third_strategy_leaves_a_gpu_the_cpu_that_it_needs() {
    let with_gpus = |cpus, gpus| size(cpus, 0).with_devices("gpu", gpus);
    let workers = || vec![WorkerSpec::new(with_gpus(8, 2)), WorkerSpec::new(with_gpus(16, 2))];
    let tasks = [with_gpus(4, 1), size(4, 0), with_gpus(4, 1), with_gpus(4, 1), with_gpus(4, 1)];
    assert_eq!(places(BestFit::new(), workers(), &tasks).last(), Some(&None));
    assert_eq!(places(Unstranded::new(), workers(), &tasks), [0, 1, 0, 1, 1].map(Some));
}

/// Takes the worker with the most of one resource free.
struct MostOf(&'static str);

impl WorkerChoice for MostOf {
    fn rank(&self, room: &Room<'_>) -> u128 {
        u128::MAX - u128::from(room.resource(self.0).map_or(0, |it| room.free(it)))
    }
}

#[test]
fn a_strategy_finds_a_resource_by_its_name() {
    let with =
        |gpus, licences| size(1, 1).with_devices("gpu", gpus).with_extra("licence", licences);
    let workers = || [with(0, 0), with(1, 9), with(2, 3)].map(WorkerSpec::new).to_vec();
    let first = |name| places(MostOf(name), workers(), &[size(1, 1)])[0];
    assert_eq!(["gpu", "licence", "tape"].map(first), [2, 1, 0].map(Some));
}

/// Proposes the first thing that it ever proposed.
#[derive(Default)]
struct Stubborn(Option<Proposal>);

impl WorkerChoice for Stubborn {
    fn rank(&self, room: &Room<'_>) -> u128 {
        room.number().into()
    }

    fn propose(&mut self, need: &Need, mut rooms: Rooms<'_>) -> Option<Proposal> {
        self.0 = self.0.take().or_else(|| rooms.next()?.ways(need).next());
        self.0.clone()
    }
}

#[test]
fn a_proposal_that_is_full_forbidden_or_of_another_size_is_not_followed() {
    let workers = [worker(3, 3), worker(9, 9).label("ssd", "")];
    let mut site = Site::new(Cluster::fixed().choice(Stubborn::default()), workers);
    let small = || Profile::from(size(1, 1));
    let tasks = [small(), small().on(Constraint::exists("ssd")), size(2, 2).into(), small()];
    let held = tasks.map(|task| site.take(task).unwrap());
    assert_eq!(held.each_ref().map(|lease| *lease.worker_id()), [0, 1, 0, 1]);
}

/// Counts how often it is asked.
struct Counting(Rc<Cell<usize>>);

impl WorkerChoice for Counting {
    fn rank(&self, room: &Room<'_>) -> u128 {
        self.0.set(self.0.get() + 1);
        BestFit::new().rank(room)
    }

    fn propose(&mut self, _: &Need, rooms: Rooms<'_>) -> Option<Proposal> {
        self.0.set(self.0.get() + rooms.count());
        None
    }
}

#[test]
fn a_strategy_sees_only_the_workers_that_change_and_the_rooms_that_differ() {
    let calls = Rc::default();
    let mut site = Site::new(
        Cluster::fixed().choice(Counting(Rc::clone(&calls))),
        (0..500).map(|_| worker(4, 4)),
    );
    let _first = site.take(size(1, 1));
    calls.set(0);
    let _second = site.take(size(1, 1));
    assert_eq!(calls.get(), 1 + 2);
}
