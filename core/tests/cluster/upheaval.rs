//! Seeded sequences on an elastic cluster, whose host also takes slots, and drains and loses workers.

use fastrand::Rng;
use slotwheel::cluster::{Cluster, ClusterEvent, Kind};
use slotwheel::{Arrangement, ClientOptions, Profile, QueueOptions, Registration, Request};

use crate::site::{GRACE, SECOND, Site, failing_seeds, size, worker};

fn start_workers(site: &mut Site) {
    let registration = Registration::new().epoch(site.cluster.driver().epoch());
    let specs = site.pick(|event| match event {
        ClusterEvent::Start { spec, .. } => Some(spec.clone().registration(registration.clone())),
        _ => None,
    });
    specs.into_iter().for_each(|spec| _ = site.add(spec));
}

fn upset_a_worker(site: &mut Site, rng: &mut Rng) {
    let (until, driver) = (site.now() + 20 * SECOND, site.cluster.driver_mut());
    let Some(worker) = rng.choice(Vec::from_iter(driver.workers())) else { return };
    match rng.u8(..10) {
        0..3 => _ = driver.drain_worker(worker),
        3..6 => _ = driver.remove_worker(worker),
        6..9 => driver.block_worker(*driver.worker_id(worker).unwrap(), until),
        _ => driver.begin_epoch(driver.epoch() + 1).unwrap(),
    }
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let kinds = [("small", 4), ("large", 8)]
        .map(|(name, cpus)| Kind::new(name, worker(cpus, cpus).default_slots(2), 0..=3));
    let grace = if rng.bool() { GRACE } else { std::time::Duration::MAX };
    let mut site = Site::new(Cluster::elastic(kinds).pool(|it| it.preemption_grace(grace)), []);
    site.cluster.driver_mut().set_queues([("q", QueueOptions::new().max_slots(5))]).unwrap();
    let profiles = [Profile::Unknown, size(1, 1).into(), size(3, 1).into(), size(8, 8).into()]
        .map(|it| site.profile(it));
    let mut users =
        ["", "q", "q"].map(|it| site.user_in(it, ClientOptions::new().priority(rng.i32(0..2))));
    let (mut taken, mut requests) = (Vec::new(), Vec::new());
    for _ in 0..60 {
        let (user, profile) = (&mut users[rng.usize(..3)], &profiles[rng.usize(..4)]);
        match rng.u8(..16) {
            0..3 => requests.push(user.send(Request::new().slots(profile, rng.usize(1..4)))),
            3 => {
                requests.push(user.send(
                    Request::new().slots(profile, 2).arrangement(Arrangement::DifferentWorkers),
                ))
            }
            4 => user.client.declare(profile, 0..=rng.usize(..3)),
            5 => drop(user.held.pop_front()),
            6 => user.held.pop_back().into_iter().for_each(|it| site.pool.discard(it)),
            7 => site.cluster.keep_warm(profile, rng.usize(..3)),
            8 => site.cluster.set_max_age(profile, Some(15 * SECOND)),
            9 => taken.extend(site.pool.try_acquire(profile).map(|it| it.into_owned())),
            10 => drop(taken.pop()),
            11 => upset_a_worker(&mut site, &mut rng),
            12 => site.wait(rng.u32(..40) * SECOND, []),
            _ => start_workers(&mut site),
        }
        if rng.bool() {
            site.settle(&mut users);
            assert!(
                users[1..].iter().flat_map(|it| &it.held).filter(|it| !it.is_lost()).count() <= 5
            );
        }
    }

    taken.clear();
    for profile in &profiles {
        site.cluster.keep_warm(profile, 0);
        users.iter().for_each(|user| user.client.declare(profile, 0..=0));
    }
    for _ in 0..60 {
        users.iter_mut().for_each(|user| user.held.clear());
        start_workers(&mut site);
        site.wait(10 * SECOND, &mut users);
    }
    assert_eq!(requests.into_iter().find_map(|it| site.cluster.wait_reason(it)), None);
    assert_eq!(site.cluster.driver().workers().count(), 0);
}

#[test]
fn all_requests_end_and_all_workers_are_stopped() {
    assert_eq!(failing_seeds(&[], run), [0; 0]);
}
