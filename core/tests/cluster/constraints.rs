//! Constraints, arrangements, and requests that could never be served.

use std::collections::BTreeSet;

use slotwheel::cluster::{Cluster, ClusterEvent, Kind, WorkerSpec};
use slotwheel::{
    Arrangement, Constraint, Pool, Profile, Registration, Request, RequestError, Resources,
};

use crate::site::{Held, Site, size, worker};

/// Two workers in zone a, one in b with an SSD, and one without labels.
fn zones() -> Site {
    let in_zone = |zone| worker(4, 4).default_slots(4).label("zone", zone);
    Site::fixed([
        in_zone("a"),
        in_zone("a"),
        in_zone("b").label("ssd", ""),
        worker(4, 4).default_slots(4),
    ])
}

fn workers(leases: &[Held]) -> Vec<u64> {
    BTreeSet::from_iter(leases.iter().map(|lease| *lease.worker_id())).into_iter().collect()
}

#[test]
fn a_label_on_the_registration_counts_too() {
    let in_zone = Registration::new().label("zone", "a");
    let mut site = Site::fixed([worker(4, 4), worker(4, 4).label("ssd", "").registration(in_zone)]);
    let profile = Profile::from(size(1, 1)).on(Constraint::equals("zone", "a"));
    assert_eq!(*site.take(profile.on(Constraint::exists("ssd"))).unwrap().worker_id(), 1);
}

fn obstacle(site: &mut Site, request: Request) -> String {
    match site.answer(request) {
        Some(Err(RequestError::Impossible(obstacle))) => obstacle.to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn slots_are_cut_on_all_the_workers_that_meet_the_constraints_and_on_no_other() {
    let cases = [
        (vec![Constraint::equals("zone", "a")], vec![0, 1]),
        (vec![Constraint::one_of("zone", ["b", "c"])], vec![2]),
        (vec![Constraint::is_not("zone", "a")], vec![2, 3]),
        (vec![Constraint::exists("zone")], vec![0, 1, 2]),
        (vec![Constraint::exists("zone"), Constraint::is_not("ssd", "")], vec![0, 1]),
    ];
    for (constraints, expected) in cases {
        for size in [Profile::Unknown, size(1, 1).into()] {
            let (mut site, profile) =
                (zones(), constraints.iter().cloned().fold(size, Profile::on));
            let held = Vec::from_iter(std::iter::from_fn(|| site.take(profile.clone())));
            assert_eq!(
                (held.len(), workers(&held)),
                (4 * expected.len(), expected.clone()),
                "{profile}"
            );
        }
    }
}

#[test]
fn a_worker_that_joins_later_serves_a_constraint_that_is_in_use() {
    let mut site = zones();
    let mut user = site.user();
    user.ask(&site.profile(Profile::from(size(4, 4)).on(Constraint::equals("zone", "b"))), 2);
    site.settle([&mut user]);
    site.add(worker(4, 4).label("zone", "a"));
    site.add(worker(4, 4).label("zone", "b"));
    site.settle([&mut user]);
    assert_eq!(user.workers(), [2, 5]);
}

#[test]
fn the_slots_of_a_request_lie_as_its_arrangement_says_or_it_waits() {
    let zone = || Arrangement::DifferentValues("zone".into());
    let cases = [
        (Arrangement::OneWorker, 3, Some(1)),
        (Arrangement::DifferentWorkers, 4, Some(4)),
        (Arrangement::DifferentWorkers, 5, None),
        (zone(), 2, Some(2)),
        (zone(), 3, None),
    ];
    for (arrangement, slots, expected) in cases {
        let mut site = zones();
        // Idle slots must not tempt it, nor a worker that is nearly full.
        let _held = site.take(size(2, 2));
        drop([(); 2].map(|()| site.take(size(1, 1))));
        let request =
            Request::new().slots(&site.profile(size(1, 1)), slots).arrangement(arrangement.clone());
        let workers = site.answer(request).map(|leases| workers(&leases.unwrap()));
        assert_eq!(workers.as_ref().map(Vec::len), expected, "{arrangement:?}");
        assert!(arrangement != zone() || workers.is_none_or(|it| it[1] == 2));
    }
}

#[test]
fn the_part_with_constraints_is_placed_before_one_that_could_take_its_room() {
    let mut site = Site::fixed([worker(1, 1).label("ssd", ""), worker(2, 1)]);
    let [anywhere, on_ssd] =
        [Profile::from(size(1, 1)), Profile::from(size(1, 1)).on(Constraint::exists("ssd"))];
    let request = Request::new().slots(&site.profile(anywhere), 1).slots(&site.profile(on_ssd), 1);
    assert!(site.answer(request).unwrap().unwrap().iter().map(|it| *it.worker_id()).eq([1, 0]));
}

#[test]
fn room_is_collected_for_each_arrangement() {
    for (arrangement, expected) in [
        (Arrangement::OneWorker, 1),
        (Arrangement::DifferentWorkers, 2),
        (Arrangement::DifferentValues("zone".into()), 2),
    ] {
        let mut site = zones();
        let [mut small, mut laid_out] = [site.user(), site.user()];
        small.ask(&site.profile(size(1, 1)), 100);
        site.settle([&mut small]);
        laid_out.send(Request::new().slots(&site.profile(size(2, 2)), 2).arrangement(arrangement));
        for _ in 0..16 {
            small.held.pop_front();
            site.settle([&mut small, &mut laid_out]);
        }
        assert_eq!(workers(laid_out.held.make_contiguous()).len(), expected);
    }
}

#[test]
fn a_request_that_no_worker_could_hold_fails_at_once_and_names_why() {
    let with_gpus = WorkerSpec::new(size(2, 8).with_devices("gpu", 2)).label("zone", "b");
    let mut site = Site::fixed([worker(8, 2).label("zone", "a"), with_gpus]);
    let gpus = |count, each| Profile::from(Resources::new().with_device_shares("gpu", count, each));
    let in_zone = |zone| Constraint::equals("zone", zone);
    let cases = [
        (
            size(9, 1).into(),
            r#"9000 of "cpu millis" on one worker, and none that it could use has over 8000"#,
        ),
        (size(8, 8).into(), r#""heap bytes""#),
        (size(1, 1).with_extra("fpga", 1).into(), r#"1 of "fpga""#),
        (gpus(3, 1000), r#"3 of "gpu" on one worker, and none that it could use has over 2"#),
        (gpus(3, 100), r#"3 of "gpu" on one worker, and none that it could use has over 2"#),
        (gpus(1, 1000).on(in_zone("a")), r#"1 of "gpu""#),
        (Profile::Unknown.on(in_zone("c")), r#"where "zone" is "c""#),
        (Profile::Unknown.on(Constraint::exists("rack")), r#"where "rack" exists"#),
        (gpus(1, 1001), "at most 1,000 thousandths"),
        (Resources::new().into(), "no resource at all"),
        (Profile::Any, r#"ask for "unknown""#),
    ];
    for (profile, expected) in cases {
        let request = Request::new().slots(&site.profile(profile), 1);
        let text = obstacle(&mut site, request);
        assert!(text.contains(expected), "{text}");
    }
    let three = Request::new().slots(&site.profile(size(3, 0)), 3);
    assert!(
        obstacle(&mut site, three.clone().arrangement(Arrangement::OneWorker)).contains("9000")
    );
    assert!(
        obstacle(&mut site, three.arrangement(Arrangement::DifferentValues("rack".into())))
            .contains("rack")
    );
}

#[test]
fn a_declaration_that_no_worker_could_hold_is_reported_to_the_host() {
    let mut site = Site::fixed([worker(1, 1)]);
    let (user, large) = (site.user(), site.profile(size(2, 1)));
    user.client.declare(&large, 1..=2);
    site.settle([]);
    assert!(
        matches!(&site.events[..], [ClusterEvent::Impossible { profile, .. }] if *profile == large)
    );
}

#[test]
fn a_request_waits_for_a_worker_that_may_come() {
    let one =
        |site: &Site| Request::new().slots(&site.profile(size(2, 2).with_devices("gpu", 1)), 1);
    let with_gpu = || WorkerSpec::new(size(2, 2).with_devices("gpu", 1));
    let mut empty = Site::fixed([]);
    let mut user = empty.user();
    user.send(one(&empty));
    empty.settle([]);
    let only = empty.add(with_gpu());
    empty.add(worker(1, 1));
    empty.settle([&mut user]);
    assert_eq!(user.held.len(), 1);

    empty.cluster.driver_mut().remove_worker(only);
    assert!(empty.answer(one(&empty)).is_none(), "it may be restarting");
    let mut announced =
        Site::new(Cluster::elastic([Kind::new("gpu", with_gpu(), 0..=0)]), [worker(1, 1)]);
    assert!(announced.answer(one(&announced)).is_none());
}

#[test]
fn a_pool_without_a_cluster_refuses_an_arrangement() {
    let (pool, _driver) = Pool::builder().build().unwrap();
    let request = Request::new()
        .slots(&pool.profile(Profile::Unknown).unwrap(), 2)
        .arrangement(Arrangement::OneWorker);
    assert!(matches!(pool.client(1).request(request), Err(RequestError::Impossible(_))));
}
