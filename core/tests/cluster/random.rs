//! Seeded sequences of requests, declarations and releases on small clusters.

use std::collections::BTreeSet;

use fastrand::Rng;
use slotwheel::cluster::{Cluster, Spread, Unstranded, WorkerChoice, WorkerSpec};
use slotwheel::{
    Arrangement, ClientOptions, Constraint, Profile, ProfileRef, QueueOptions, Request, Resources,
    SlotState,
};

use crate::site::{GRACE, SECOND, Site, User, failing_seeds, size};

const QUEUES: [&str; 5] = ["", "", "a", "a.x", "b"];

struct Run<C: WorkerChoice> {
    rng: Rng,
    site: Site<C>,
    /// Each with its zone.
    workers: Vec<(Resources, &'static str)>,
    profiles: Vec<ProfileRef>,
    /// That of queue "a".
    max: usize,
}

impl<C: WorkerChoice> Run<C> {
    fn new(seed: u64, choice: C) -> Self {
        let mut rng = Rng::with_seed(seed);
        let worker = |_| {
            (
                size(rng.u64(4..9), rng.u64(4..9)).with_devices("gpu", rng.u32(..3)),
                rng.choice(["a", "b"]).unwrap(),
            )
        };
        let mut workers = Vec::from_iter((0..5).map(worker));
        workers.truncate(rng.usize(1..6));
        let specs = workers
            .iter()
            .map(|it| WorkerSpec::new(it.0.clone()).default_slots(3).label("zone", it.1));
        let grace = if rng.bool() { GRACE } else { std::time::Duration::MAX };
        let mut site =
            Site::new(Cluster::fixed().choice(choice).pool(|it| it.preemption_grace(grace)), specs);
        let max = if seed % 8 >= 5 { 3 + seed as usize % 5 } else { usize::MAX };
        let queues = [("a", 3), ("a.x", 1), ("b", 2)].map(|(name, min)| {
            let options = QueueOptions::new().weight(rng.u32(1..3)).priority(rng.i32(0..2));
            (name, options.min_slots(min).max_slots(if name == "a" { max } else { usize::MAX }))
        });
        site.cluster.driver_mut().set_queues(queues).unwrap();
        let profile = |_| {
            let gpus = rng
                .choice([(0, 0), (0, 0), (0, 0), (1, 300), (1, 600), (1, 1000), (2, 500)])
                .unwrap();
            let size = size(rng.u64(1..5), rng.u64(..5)).with_device_shares("gpu", gpus.0, gpus.1);
            let size = if rng.u8(..6) == 0 { Profile::Unknown } else { size.into() };
            site.profile(if rng.u8(..4) == 0 {
                size.on(Constraint::equals("zone", "a"))
            } else {
                size
            })
        };
        let profiles = (0..5).map(profile).collect();
        Self { rng, site, workers, profiles, max }
    }

    fn user(&mut self) -> User {
        let options =
            ClientOptions::new().weight(self.rng.u32(1..3)).priority(self.rng.i32(0..4) / 3);
        self.site.user_in(self.rng.choice(QUEUES).unwrap(), options)
    }

    fn profile(&mut self) -> ProfileRef {
        self.rng.choice(&self.profiles).unwrap().clone()
    }

    fn request(&mut self) -> Request {
        let mut request = Request::new().slots(&self.profile(), 1);
        while self.rng.u8(..3) == 0 {
            request = request.slots(&self.profile(), 1);
        }
        let arrangements = [
            Arrangement::OneWorker,
            Arrangement::DifferentWorkers,
            Arrangement::DifferentValues("zone".into()),
        ];
        arrangements
            .into_iter()
            .nth(self.rng.usize(..12))
            .into_iter()
            .fold(request, Request::arrangement)
    }

    /// Checks the slots against the test's own records of the workers.
    fn check_slots(&self) {
        let driver = self.site.cluster.driver();
        for worker in driver.workers() {
            let (capacity, zone) = &self.workers[*driver.worker_id(worker).unwrap() as usize];
            let (mut cpu, mut heap, mut gpus) = (0, 0, [0; 2]);
            for slot in driver.slots_of(worker) {
                let has = slot.payload.resources();
                (cpu, heap) = (cpu + has.cpu_millis(), heap + has.heap_bytes());
                let (_, count, each) = has.devices().next().unwrap_or_default();
                assert_eq!(slot.payload.devices("gpu").len(), count as usize);
                slot.payload.devices("gpu").iter().for_each(|&gpu| gpus[gpu as usize] += each);
                assert!(slot.profile.constraints().all(|it| it.accepts(Some(zone))));
            }
            assert!(
                cpu <= capacity.cpu_millis()
                    && heap <= capacity.heap_bytes()
                    && gpus.iter().all(|&it| it <= 1000)
            );
        }
    }

    /// Anything goes for a while. Then tasks end, and all that is left must be served or be too large.
    fn all_requests_end(mut self) {
        let mut users = [(); 4].map(|()| self.user());
        let mut requests = Vec::new();
        for _ in 0..60 {
            let user = self.rng.usize(..users.len());
            match self.rng.u8(..16) {
                0..7 => {
                    let request = self.request();
                    let request =
                        if self.rng.u8(..5) == 0 { request.indefinite() } else { request };
                    requests.push((user, users[user].send(request.clone()), request));
                }
                7 => _ = self.rng.choice(&requests).map(|it| users[it.0].client.cancel(it.1)),
                8 => users[user]
                    .client
                    .declare(&self.profile(), self.rng.usize(..3)..=self.rng.usize(..9)),
                9 => users[user] = self.user(),
                10 => users[user].release_recalled(),
                11 => self.site.wait(20 * SECOND, &mut users),
                12 => {
                    let profile = self.profile();
                    self.site.cluster.keep_warm(&profile, self.rng.usize(..3));
                }
                _ => {
                    _ = self
                        .rng
                        .choice(0..users[user].held.len())
                        .map(|it| users[user].held.remove(it))
                }
            }
            if self.rng.bool() {
                self.site.settle(&mut users);
                self.check_slots();
                let in_a = users.iter().filter(|it| it.queue.starts_with('a'));
                assert!(in_a.map(|it| it.held.len()).sum::<usize>() <= self.max);
            }
        }
        for profile in &self.profiles {
            users.iter().for_each(|user| user.client.declare(profile, 0..=0));
            self.site.cluster.keep_warm(profile, 0);
        }
        self.site.settle(&mut users);
        while users.iter_mut().filter_map(|user| user.held.pop_front()).count() > 0 {
            self.site.wait(SECOND, &mut users);
            self.check_slots();
        }
        let driver = self.site.cluster.driver();
        assert!(
            driver
                .workers()
                .flat_map(|it| driver.slots_of(it))
                .all(|it| it.state != SlotState::Leased)
        );
        for (_, id, request) in requests {
            let is_waiting = self.site.cluster.wait_reason(id).is_some();
            assert!(!is_waiting || request.len() > 1, "{request:?} waits in an empty cluster");
        }
    }

    /// Others ask without end, and release in the order of their grants. One request must get through.
    fn nobody_starves(mut self) {
        let queue = if self.max < usize::MAX { "a" } else { QUEUES[self.workers.len() - 1] };
        let (request, mut patient) =
            (self.request(), self.site.user_in(queue, ClientOptions::new()));
        if request.len() > self.max || !matches!(self.site.answer(request.clone()), Some(Ok(_))) {
            return;
        }
        let mut others =
            [(); 3].map(|()| (self.site.user_in(queue, ClientOptions::new()), self.profile()));
        others.iter().for_each(|(user, profile)| user.ask(profile, 50));
        self.site.settle(others.iter_mut().map(|it| &mut it.0));
        patient.send(request.clone());
        for turn in 0..300 {
            let (user, profile) = &mut others[turn % 3];
            user.held.pop_front().inspect(|_| user.ask(profile, 1));
            self.site.settle(others.iter_mut().map(|it| &mut it.0).chain([&mut patient]));
            if !patient.held.is_empty() {
                let zones = patient.workers().into_iter().map(|it| self.workers[it as usize].1);
                let (zones, workers) = (
                    BTreeSet::from_iter(zones).len(),
                    BTreeSet::from_iter(patient.workers()).len(),
                );
                return assert!(match request.required_arrangement() {
                    Some(Arrangement::OneWorker) => workers == 1,
                    Some(Arrangement::DifferentWorkers) => workers == request.len(),
                    Some(_) => zones == request.len(),
                    None => patient.held.len() == request.len(),
                });
            }
        }
        panic!("{request:?} starves on {:?}", self.workers);
    }

    /// Users take their shares, as adaptive jobs do. Those must come to rest.
    fn shares_settle(mut self) {
        let mut users = Vec::new();
        for _ in 0..self.rng.u8(2..6) {
            let (user, profiles) = (self.user(), [self.profile(), self.profile()]);
            let profiles = Vec::from(&profiles[..self.rng.usize(1..3)]);
            profiles.iter().for_each(|it| {
                user.client.declare(it, self.rng.usize(..3)..=self.rng.usize(3..20))
            });
            users.push((user, profiles));
            let is_at_rest = (0..100).any(|_| {
                self.site.wait(2 * SECOND, users.iter_mut().map(|it| &mut it.0));
                users
                    .iter_mut()
                    .map(|(user, profiles)| rescale(user, profiles))
                    .filter(|&it| it)
                    .count()
                    == 0
            });
            assert!(is_at_rest, "{:?}", Vec::from_iter(users.iter().map(|it| &it.0.share)));
            self.check_slots();
        }
    }
}

/// Says whether it had to.
fn rescale(user: &mut User, profiles: &[ProfileRef]) -> bool {
    let is_at_rest = user.recalls.is_empty() && user.held.len() == user.share.total();
    if !is_at_rest {
        user.held.clear();
        user.recalls.clear();
        let distinct = profiles.iter().enumerate().filter(|(at, it)| !profiles[..*at].contains(it));
        let request =
            distinct.fold(Request::new(), |all, (_, it)| all.slots(it, user.share.of(it)));
        // It lasts until the next look, by when the share may be another.
        user.client.request(request.indefinite().timeout(SECOND)).unwrap();
    }
    !is_at_rest
}

macro_rules! for_each_seed {
    ($check:ident, $once_failed:expr) => {{
        let run = |seed| match seed % 3 {
            0 => Run::new(seed, slotwheel::cluster::BestFit::new()).$check(),
            1 => Run::new(seed, Spread::new()).$check(),
            _ => Run::new(seed, Unstranded::new()).$check(),
        };
        assert_eq!(failing_seeds(&$once_failed, run), [0; 0]);
    }};
}

#[test]
fn no_worker_is_over_committed_and_all_requests_end() {
    for_each_seed!(all_requests_end, [171, 280, 407, 1392, 1800, 7680]);
}

#[test]
fn a_request_that_fits_the_empty_cluster_does_not_starve() {
    for_each_seed!(nobody_starves, [55, 128, 2540, 10445, 11870, 22632, 24908, 26010, 32709]);
}

#[test]
fn declared_shares_come_to_rest() {
    for_each_seed!(shares_settle, [588, 1972]);
}
