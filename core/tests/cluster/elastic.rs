//! Starting and stopping workers.

use std::time::Duration;

use slotwheel::cluster::{Cluster, ClusterError, ClusterEvent, Kind, Launch, WorkerSpec};
use slotwheel::{Arrangement, ClientOptions, Constraint, Profile, Request};

use crate::site::{SECOND, Site, size, worker};

fn elastic(kinds: impl IntoIterator<Item = Kind>) -> Site {
    Site::new(Cluster::elastic(kinds).pool(|pool| pool.idle_timeout(10 * SECOND)), [])
}

/// The starts since the last call.
fn starts(site: &mut Site) -> Vec<(String, Launch, WorkerSpec)> {
    site.settle([]);
    site.pick(|event| match event {
        ClusterEvent::Start { launch, kind, spec, .. } => {
            Some((kind.clone(), *launch, (**spec).clone()))
        }
        _ => None,
    })
}

/// Has the workers that are asked for come, and gives their kinds.
fn start_all(site: &mut Site) -> Vec<String> {
    let starts = starts(site);
    starts.iter().for_each(|start| _ = site.add(start.2.clone()));
    starts.into_iter().map(|start| start.0).collect()
}

fn stops(site: &mut Site) -> Vec<u64> {
    site.pick(
        |event| if let ClusterEvent::Stop { worker_id: id, .. } = event { Some(*id) } else { None },
    )
}

#[test]
fn the_first_kind_that_fits_is_started_and_those_on_their_way_are_counted() {
    let with_gpu = WorkerSpec::new(size(8, 8).with_devices("gpu", 1));
    let kinds =
        [("small", worker(4, 4)), ("gpu", with_gpu), ("far", worker(4, 4).label("zone", "b"))];
    let mut site = elastic(kinds.map(|(name, spec)| Kind::new(name, spec, 0..=9)));
    let mut user = site.user();
    user.ask(&site.profile(size(1, 1)), 5);
    let first = starts(&mut site);
    assert!(first.iter().map(|it| &it.0).eq(["small"; 2]));
    user.ask(&site.profile(size(1, 1)), 3);
    assert!(starts(&mut site).is_empty());
    user.ask(&site.profile(size(1, 1).with_device_shares("gpu", 1, 500)), 3);
    user.ask(&site.profile(Profile::Unknown.on(Constraint::equals("zone", "b"))), 1);
    assert_eq!(start_all(&mut site), ["gpu", "gpu", "far"]);
    first.into_iter().for_each(|start| _ = site.add(start.2));
    site.settle([&mut user]);
    assert_eq!((user.held.len(), starts(&mut site).len()), (12, 0));
}

#[test]
fn workers_are_started_only_for_what_a_large_request_lacks() {
    let mut site = elastic([Kind::new("w", worker(4, 4), 2..=9)]);
    assert_eq!(start_all(&mut site).len(), 2);
    let mut user = site.user();
    user.send(Request::new().slots(&site.profile(size(2, 2)), 7));
    let mut asked = starts(&mut site);
    assert_eq!(asked.len(), 2);
    site.add(asked.remove(0).2);
    site.wait(120 * SECOND, []);
    assert!(starts(&mut site).is_empty() && stops(&mut site).is_empty());
    site.add(asked.remove(0).2);
    site.settle([&mut user]);
    assert_eq!(user.held.len(), 7);
}

#[test]
fn arrangements_get_the_workers_that_they_need() {
    let zone = |zone| Kind::new(zone, worker(4, 4).label("zone", zone), 0..=9);
    let cases = [
        (Arrangement::OneWorker, 2, vec!["a"]),
        (Arrangement::DifferentWorkers, 3, vec!["a", "a"]),
        (Arrangement::DifferentValues("zone".into()), 2, vec!["b"]),
        (Arrangement::DifferentValues("zone".into()), 3, vec![]),
    ];
    for (arrangement, slots, expected) in cases {
        let mut site = elastic([zone("a"), zone("b")]);
        site.add(worker(3, 3).label("zone", "a"));
        let mut user = site.user();
        user.send(Request::new().slots(&site.profile(size(2, 2)), slots).arrangement(arrangement));
        assert_eq!(start_all(&mut site), expected);
        site.settle([&mut user]);
        assert_eq!(user.held.len(), if expected.is_empty() { 0 } else { slots });
    }
}

#[test]
fn no_maximum_is_passed_of_a_kind_of_all_slots_or_of_a_client() {
    let kinds =
        || ["spot", "own"].map(|name| Kind::new(name, worker(2, 2).default_slots(2), 0..=2));
    let cases = [(usize::MAX, usize::MAX, 4), (7, usize::MAX, 3), (usize::MAX, 3, 2)];
    for (total, of_client, expected) in cases {
        let mut site = Site::new(Cluster::elastic(kinds()).total_slots(0..=total), []);
        let user = site.user_in("", ClientOptions::new().max_slots(of_client));
        user.ask(&site.profile(Profile::Unknown), 100);
        assert_eq!(start_all(&mut site), ["spot", "spot", "own", "own"][..expected]);
        assert!(starts(&mut site).is_empty());
    }
}

#[test]
fn declarations_and_warm_slots_have_workers_started() {
    let mut site = elastic([Kind::new("w", worker(4, 4), 0..=9)]);
    let mut user = site.user();
    user.client.declare(&site.profile(size(1, 1)), 2..=8);
    assert_eq!(start_all(&mut site).len(), 2);
    site.cluster.keep_warm(&site.profile(size(3, 3)), 2);
    assert_eq!(start_all(&mut site).len(), 2);
    site.wait(600 * SECOND, [&mut user]);
    assert_eq!((user.share.total(), site.pool.counts().free, stops(&mut site)), (8, 10, vec![]));
}

#[test]
fn a_warm_pool_grows_as_the_host_empties_it_however_soon_workers_are_stopped() {
    let kinds = [Kind::new("k", worker(4, 4), 0..=9)];
    let mut site = Site::new(Cluster::elastic(kinds).worker_idle_timeout(Duration::ZERO), []);
    let (warm, mut held) = (site.profile(size(1, 1)), Vec::new());
    site.cluster.keep_warm(&warm, 4);
    for _ in 0..3 {
        site.wait(SECOND, []);
        assert_eq!(start_all(&mut site), ["k"]);
        site.settle([]);
        held.extend([(); 4].map(|()| site.pool.try_acquire(&warm).unwrap().into_owned()));
    }
}

#[test]
fn a_request_gets_a_larger_kind_if_too_few_of_the_first_are_allowed() {
    let kinds =
        [Kind::new("small", worker(4, 4), 0..=9), Kind::new("large", worker(16, 16), 0..=9)];
    let mut site = Site::new(Cluster::elastic(kinds).total_slots(0..=2), []);
    let user = site.user();
    user.send(Request::new().slots(&site.profile(size(4, 4)), 3));
    assert_eq!(start_all(&mut site), ["large"]);
}

#[test]
fn the_room_of_a_worker_that_drains_is_not_counted_on() {
    let mut site = elastic([Kind::new("k", worker(4, 4), 0..=4)]);
    let (user, small) = (site.user(), site.profile(size(1, 1)));
    user.ask(&small, 1);
    start_all(&mut site);
    user.send(Request::new().slots(&small, 6));
    assert_eq!(starts(&mut site).len(), 1);
    let busy = site.cluster.driver().worker(&0).unwrap();
    site.cluster.driver_mut().drain_worker(busy);
    assert_eq!(starts(&mut site).len(), 1);
}

#[test]
fn a_request_that_the_maximum_rules_out_keeps_no_worker_running() {
    let mut site = elastic([Kind::new("k", worker(4, 4), 0..=4)]);
    let (mut user, whole) = (site.user(), site.profile(size(4, 4)));
    user.ask(&whole, 4);
    start_all(&mut site);
    site.settle([&mut user]);
    user.held.clear();
    user.send(Request::new().slots(&whole, 5));
    site.wait(60 * SECOND, []);
    assert_eq!((stops(&mut site).len(), starts(&mut site).len()), (4, 0));
}

#[test]
fn an_idle_worker_is_stopped_once_another_makes_up_the_minimum() {
    let kinds =
        [Kind::new("small", worker(4, 4), 0..=9), Kind::new("large", worker(16, 16), 0..=9)];
    let mut site = Site::new(Cluster::elastic(kinds).total_slots(1..=9), []);
    start_all(&mut site);
    site.wait(60 * SECOND, []);
    let user = site.user();
    user.ask(&site.profile(size(8, 8)), 1);
    start_all(&mut site);
    site.wait(60 * SECOND, []);
    assert_eq!(stops(&mut site), [0]);
}

#[test]
fn a_worker_that_never_comes_is_given_up_on_and_another_is_asked_for() {
    let mut site = elastic([Kind::new("w", worker(1, 1), 1..=1)]);
    let first = starts(&mut site)[0].1;
    site.wait(299 * SECOND, []);
    assert!(site.events.is_empty());
    site.wait(SECOND, []);
    assert!(matches!(site.events[0], ClusterEvent::GiveUp { launch, .. } if launch == first));
    let second = starts(&mut site)[0].1;
    assert!(site.cluster.give_up(second) && !site.cluster.give_up(first));
    assert_eq!(starts(&mut site).len(), 1);
}

#[test]
fn a_worker_that_describes_itself_ends_the_start_that_it_names() {
    let mut site = elastic([Kind::new("w", worker(1, 1), 1..=1)]);
    let (kind, launch, _) = starts(&mut site).remove(0);
    site.add(worker(1, 1).kind(kind).launch(launch));
    assert!(!site.cluster.give_up(launch) && starts(&mut site).is_empty());
}

#[test]
fn idle_workers_of_a_kind_are_stopped_down_to_the_minimum_and_a_lost_one_is_replaced() {
    let mut site = elastic([Kind::new("w", worker(1, 1), 1..=9)]);
    site.add(worker(1, 1));
    let mut user = site.user();
    user.ask(&site.profile(size(1, 1)), 4);
    assert_eq!(start_all(&mut site).len(), 3);
    site.wait(100 * SECOND, [&mut user]);
    user.held.clear();
    site.wait(40 * SECOND, []);
    assert!(stops(&mut site).is_empty());
    site.wait(3600 * SECOND, []);
    assert_eq!((stops(&mut site), site.pool.counts().workers), (vec![1, 2], 2));
    let last = site.cluster.driver().worker(&3).unwrap();
    site.cluster.driver_mut().remove_worker(last);
    assert_eq!(starts(&mut site).len(), 1);
}

#[test]
fn with_default_slots_only_the_pool_divides_them() {
    let kind = Kind::new("w", worker(2, 2).default_slots(2), 0..=2);
    let mut site = Site::new(Cluster::elastic([kind]).default_slots_only(), []);
    let mut users = [1, 3].map(|weight| site.user_in("", ClientOptions::new().weight(weight)));
    users.iter().for_each(|user| user.ask(&site.profile(Profile::Unknown), 9));
    assert_eq!(start_all(&mut site).len(), 2);
    site.settle(&mut users);
    assert_eq!(users.each_ref().map(|user| user.held.len()), [1, 3]);
    users[0].ask(&site.profile(size(1, 1)), 1);
    site.settle([]);
    assert!(matches!(site.events.last(), Some(ClusterEvent::Impossible { .. })));
}

#[test]
fn kinds_that_make_no_sense_are_refused_by_name() {
    let build = |kinds: Vec<Kind>| Cluster::elastic(kinds).build().map(drop);
    let kind = |min, max| Kind::new("w", worker(1, 1), min..=max);
    assert_eq!(build(vec![kind(0, 1), kind(0, 2)]), Err(ClusterError::SameName("w".into())));
    assert_eq!(build(vec![kind(2, 1)]), Err(ClusterError::EmptyWorkerRange("w".into())));
}

/// The sums of their slots could overflow only with 32 bits, as in `.ci/long 32bit`.
#[test]
fn clients_that_want_all_there_is_start_all_workers_and_share_them() {
    let mut site = elastic([Kind::new("only", worker(150, 150), 0..=2)]);
    let (small, never) = (site.profile(size(1, 1)), site.profile(size(1000, 1)));
    let mut users = Vec::from_iter((0..300).map(|_| site.user_in("a.b", ClientOptions::new())));
    for user in &users {
        user.client.declare(&small, 1..=usize::MAX);
        user.send(Request::new().slots(&never, (1 << 24) - 1).patient());
    }
    assert_eq!(start_all(&mut site).len(), 2);
    site.settle(&mut users);
    assert!(users.iter().all(|user| user.share.total() == 1));
}
