//! Who is served, across sizes.

use slotwheel::{Cause, ClientOptions, QueueError, QueueOptions, Request};

use crate::site::{GRACE, SECOND, Site, User, size, worker};

/// Has the users' oldest tasks end in turn.
fn churn<const N: usize>(site: &mut Site, users: &mut [User; N], tasks: usize) {
    for turn in 0..tasks {
        users[turn % N].held.pop_front();
        site.settle(&mut *users);
    }
}

fn held<const N: usize>(users: &[User; N]) -> [usize; N] {
    users.each_ref().map(|user| user.held.len())
}

#[test]
fn shares_go_by_the_dominant_resource_whoever_comes_first() {
    for first in [None, Some(0), Some(1)] {
        let mut site = Site::fixed([worker(9, 18)]);
        let (mut users, sizes) = ([site.user(), site.user()], [size(1, 4), size(3, 1)]);
        let order = first.map_or([0, 1], |first| [first, 1 - first]);
        for user in order {
            users[user].ask(&site.profile(sizes[user].clone()), 100);
            first.inspect(|_| site.settle(&mut users));
        }
        site.settle(&mut users);
        churn(&mut site, &mut users, if first.is_some() { 6 } else { 0 });
        for _ in 0..10 {
            assert_eq!(held(&users), [3, 2], "{first:?}");
            churn(&mut site, &mut users, 2);
        }
    }
}

#[test]
fn a_client_with_many_shapes_gets_no_more_than_one_with_a_single_shape() {
    let mut site = Site::fixed([worker(12, 100)]);
    let mut users = [site.user(), site.user()];
    (0..30).for_each(|task| users[0].ask(&site.profile(size(1, 1 + task % 3)), 1));
    users[1].ask(&site.profile(size(1, 1)), 30);
    site.settle(&mut users);
    assert_eq!(held(&users), [6, 6]);
    churn(&mut site, &mut users, 20);
    assert_eq!(held(&users), [6, 6]);
}

#[test]
fn queues_divide_by_weight_and_keep_to_their_maxima() {
    let mut site = Site::fixed([worker(24, 24)]);
    let queues = [("a", QueueOptions::new().weight(2)), ("a.x", QueueOptions::new().max_slots(1))];
    site.cluster.driver_mut().set_queues(queues).unwrap();
    let mut users = ["a.x", "a.y", "b", "b"].map(|queue| site.user_in(queue, ClientOptions::new()));
    users
        .iter()
        .zip([4, 2, 1, 4])
        .for_each(|(user, cpus)| user.ask(&site.profile(size(cpus, 1)), 9));
    site.settle(&mut users);
    assert_eq!(held(&users), [1, 6, 4, 1]);

    let reserve = site
        .cluster
        .driver_mut()
        .set_queues([("c", QueueOptions::new().min_slots(1).lends(false))]);
    assert!(matches!(reserve, Err(QueueError::MustLend { .. })));
}

#[test]
fn room_is_collected_for_a_large_task_on_one_worker_while_the_others_run_on() {
    let mut site = Site::fixed([(); 3].map(|()| worker(8, 8)));
    let [mut small, mut large] = [site.user(), site.user()];
    small.ask(&site.profile(size(1, 1)), 1000);
    site.settle([&mut small]);
    large.ask(&site.profile(size(8, 8)), 1);
    // Across the workers, so that none falls empty by itself.
    fastrand::Rng::with_seed(1).shuffle(small.held.make_contiguous());
    for _ in 0..24 {
        small.held.pop_front();
        site.settle([&mut small, &mut large]);
        assert!(small.held.len() >= 16);
    }
    assert_eq!((small.held.len(), large.held.len()), (16, 1));
}

#[test]
fn a_clients_own_small_tasks_do_not_starve_its_large_one() {
    let mut site = Site::fixed([worker(4, 4)]);
    let (mut users, small) = ([site.user()], site.profile(size(1, 1)));
    users[0].ask(&small, 4);
    users[0].ask(&site.profile(size(4, 4)), 1);
    users[0].ask(&small, 100);
    site.settle(&mut users);
    churn(&mut site, &mut users, 4);
    assert_eq!(*users[0].held[0].payload().resources(), size(4, 4));
}

#[test]
fn large_tasks_reach_their_share_of_many_workers_within_a_few_lives_of_a_task() {
    let mut site = Site::fixed((0..20).map(|_| worker(4, 4)));
    let mut users = [site.user(), site.user()];
    users[0].ask(&site.profile(size(1, 1)), 400);
    site.settle(&mut users);
    users[1].ask(&site.profile(size(4, 4)), 50);
    let mut rng = fastrand::Rng::with_seed(1);
    rng.shuffle(users[0].held.make_contiguous());
    for _ in 0..80 {
        users[0].held.pop_front();
        site.settle(&mut users);
    }
    assert_eq!(held(&users), [40, 10]);
}

#[test]
fn one_who_waits_for_a_long_task_takes_room_that_comes_sooner() {
    let mut site = Site::fixed([worker(2, 2), worker(2, 2)]);
    let [mut small, mut large] = [site.user(), site.user()];
    small.ask(&site.profile(size(1, 1)), 5);
    site.settle([&mut small]);
    large.ask(&site.profile(size(2, 2)), 1);
    small.held.pop_front();
    site.settle([&mut small]);
    assert_eq!(small.recalls, [(small.held[0].slot(), Cause::Recut, None)]);
    small.held.truncate(1);
    site.settle([&mut small, &mut large]);
    assert_eq!((large.workers(), small.workers(), small.recalls), (vec![1], vec![0, 0], vec![]));
}

#[test]
fn a_request_that_can_never_have_the_room_holds_nobody_up() {
    let mut site = Site::fixed([worker(4, 4)]);
    let [mut stream, mut large, mut small] = [site.user(), site.user(), site.user()];
    stream.send(Request::new().slots(&site.profile(size(1, 1)), 1).indefinite());
    site.settle([&mut stream]);
    large.ask(&site.profile(size(4, 4)), 1);
    small.ask(&site.profile(size(1, 1)), 3);
    site.settle([&mut large, &mut small]);
    assert_eq!(small.held.len(), 3);
}

#[test]
fn a_higher_priority_has_just_enough_recalled_on_one_worker() {
    let mut site = Site::preempting([worker(4, 4), worker(4, 4)]);
    let [mut low, mut high] = [0, 1].map(|it| site.user_in("", ClientOptions::new().priority(it)));
    (0..8).for_each(|_| {
        _ = low.send(Request::new().slots(&site.profile(size(1, 1)), 1).indefinite())
    });
    low.ask(&site.profile(size(1, 1)), 5);
    site.settle([&mut low]);
    high.ask(&site.profile(size(3, 1)), 1);
    site.settle([&mut low]);
    let deadline = Some(site.now() + GRACE);
    assert!(low.recalls.iter().map(|it| (it.1, it.2)).eq([(Cause::Preempted, deadline); 3]));
    low.release_recalled();
    site.settle([&mut low, &mut high]);
    assert_eq!((low.held.len(), high.held.len()), (5, 1));
}

#[test]
fn one_large_victim_makes_room_for_several_small_claimants() {
    let mut site = Site::preempting([worker(4, 4), worker(4, 4)]);
    let mut low = site.user();
    low.ask(&site.profile(size(4, 4)), 2);
    site.settle([&mut low]);
    let mut highs = [1, 2, 1].map(|cpus| {
        let high = site.user_in("", ClientOptions::new().priority(1));
        high.ask(&site.profile(size(cpus, 1)), 1);
        site.wait(SECOND, [&mut low]);
        high
    });
    assert_eq!(low.recalls.len(), 1);
    low.release_recalled();
    site.settle(&mut highs);
    assert_eq!(held(&highs), [1; 3]);
}

#[test]
fn nothing_is_recalled_in_vain_and_a_recall_ends_with_its_need() {
    let mut site = Site::preempting([worker(4, 4)]);
    let [mut low, mut peer, high] =
        [0, 1, 1].map(|it| site.user_in("", ClientOptions::new().priority(it)));
    low.ask(&site.profile(size(3, 3)), 1);
    peer.send(Request::new().slots(&site.profile(size(1, 1)), 1).indefinite());
    site.settle([&mut peer]);
    high.ask(&site.profile(size(4, 4)), 1);
    site.settle([&mut low]);
    assert!(low.recalls.is_empty());
    let request = high.send(Request::new().slots(&site.profile(size(2, 2)), 1));
    site.settle([&mut low]);
    assert_eq!(low.recalls.len(), 1);
    high.client.cancel(request);
    site.settle([&mut low]);
    assert!(low.recalls.is_empty());
}

#[test]
fn a_queue_takes_back_its_guarantee_and_no_more() {
    let mut site = Site::preempting([worker(8, 8)]);
    site.cluster.driver_mut().set_queues([("owner", QueueOptions::new().min_slots(2))]).unwrap();
    let [mut borrower, mut owner] =
        ["other", "owner"].map(|it| site.user_in(it, ClientOptions::new()));
    borrower.ask(&site.profile(size(1, 1)), 8);
    site.settle([&mut borrower]);
    owner.ask(&site.profile(size(2, 2)), 4);
    site.settle([&mut borrower]);
    borrower.release_recalled();
    site.settle([&mut borrower, &mut owner]);
    assert_eq!((borrower.held.len(), owner.held.len(), borrower.recalls.len()), (4, 2, 0));
}

#[test]
fn another_slot_is_recalled_when_a_holder_ignores_its_deadline() {
    let mut site = Site::preempting([worker(2, 2), worker(2, 2)]);
    let [mut low, high] = [0, 1].map(|it| site.user_in("", ClientOptions::new().priority(it)));
    low.ask(&site.profile(size(2, 2)), 2);
    site.settle([&mut low]);
    high.ask(&site.profile(size(1, 1)), 1);
    site.wait(GRACE + 59 * SECOND, [&mut low]);
    assert_eq!(low.recalls.len(), 1);
    site.wait(SECOND, [&mut low]);
    assert_eq!(low.recalls.len(), 2);
}

#[test]
fn another_slot_is_recalled_at_once_when_the_victims_worker_drains() {
    let mut site = Site::preempting([worker(4, 4), worker(4, 4)]);
    let [mut low, high] = [0, 1].map(|it| site.user_in("", ClientOptions::new().priority(it)));
    let whole = site.profile(size(4, 4));
    low.ask(&whole, 2);
    site.settle([&mut low]);
    high.ask(&whole, 1);
    site.settle([]);
    site.cluster.driver_mut().drain_worker(low.held[1].worker());
    site.wait(std::time::Duration::ZERO, [&mut low]);
    assert!(low.recalls.iter().any(|it| (it.0, it.1) == (low.held[0].slot(), Cause::Preempted)));
}

#[test]
fn declared_shares_go_by_the_dominant_resource_and_are_kept_free() {
    let mut site = Site::fixed([worker(9, 18)]);
    let mut users = [site.user(), site.user()];
    let profiles = [size(1, 4), size(3, 1)].map(|it| site.profile(it));
    users[0].client.declare(&profiles[0], 1..=100);
    site.settle(&mut users);
    assert_eq!(users[0].share.total(), 4);
    users[1].client.declare(&profiles[1], 1..=100);
    site.settle(&mut users);
    assert_eq!([0, 1].map(|it| users[it].share.of(&profiles[it])), [3, 2]);
    users[1].send(Request::new().slots(&profiles[1], 2).indefinite());
    site.settle(&mut users);
    assert_eq!((held(&users), site.pool.counts().free), ([0, 2], 3));
}
