//! Who is served in a queue that is at its maximum, while the workers have room to spare.

use slotwheel::{ClientOptions, ProfileRef, QueueOptions, Request, RequestError, WaitReason};

use crate::site::{GRACE, SECOND, Site, User, size, worker};

/// A queue of at most four slots with two users of these priorities, and a small and a large profile.
fn team(priorities: [i32; 2]) -> (Site, [User; 2], [ProfileRef; 2]) {
    let mut site = Site::preempting([worker(16, 16), worker(16, 16)]);
    site.cluster.driver_mut().set_queues([("team", QueueOptions::new().max_slots(4))]).unwrap();
    let users = priorities.map(|it| site.user_in("team", ClientOptions::new().priority(it)));
    let profiles = [size(1, 1), size(4, 4)].map(|it| site.profile(it));
    (site, users, profiles)
}

#[test]
fn a_request_for_several_slots_is_not_overtaken_by_single_ones() {
    let (mut site, [mut busy, mut wide], [small, large]) = team([0, 0]);
    busy.ask(&small, 100);
    site.settle([&mut busy]);
    wide.send(Request::new().slots(&large, 3));
    for wanted in [(3, 0), (2, 0), (1, 3)] {
        busy.held.pop_front();
        site.settle([&mut busy, &mut wide]);
        assert_eq!((busy.held.len(), wide.held.len()), wanted);
    }
}

#[test]
fn nor_by_later_ones_of_its_own_client() {
    let (mut site, _, [small, large]) = team([0, 0]);
    let mut user = site.user_in("", ClientOptions::new().max_slots(2));
    user.ask(&small, 2);
    user.send(Request::new().slots(&large, 2));
    user.ask(&small, 100);
    for _ in 0..2 {
        site.settle([&mut user]);
        user.held.pop_front();
    }
    site.settle([&mut user]);
    assert!(user.held.iter().map(|it| it.payload().resources()).eq([&size(4, 4); 2]));
}

#[test]
fn one_that_lasting_slots_rule_out_holds_nobody_up_and_times_out() {
    let (mut site, [mut busy, mut wide], [small, large]) = team([0, 0]);
    busy.send(Request::new().slots(&small, 2).indefinite());
    site.settle([]);
    wide.client.request(Request::new().slots(&large, 3).patient().timeout(SECOND)).unwrap();
    busy.ask(&small, 2);
    site.wait(3 * SECOND, [&mut busy, &mut wide]);
    assert_eq!(busy.held.len(), 4);
    assert!(matches!(
        wide.failures[..],
        [RequestError::TimedOut(WaitReason::Limited { needed: 3, attainable: 2, .. })]
    ));
}

#[test]
fn a_higher_priority_has_just_enough_recalled_inside_the_queue() {
    let (mut site, [mut low, mut high], [small, large]) = team([0, 1]);
    let mut outsider = site.user_in("", ClientOptions::new().priority(-1));
    outsider.ask(&small, 4);
    low.ask(&small, 100);
    site.settle([]);
    high.ask(&large, 2);
    let needless = high.send(Request::new().slots(&large, 1));
    site.settle([&mut low, &mut high]);
    assert_eq!((low.recalls.len(), high.held.len()), (3, 0));
    high.client.cancel(needless);
    site.settle([&mut low]);
    assert_eq!(low.recalls.len(), 2);
    low.release_recalled();
    site.settle([&mut low, &mut high, &mut outsider]);
    assert_eq!((low.held.len(), high.held.len()), (2, 2));
    assert!(low.recalls.is_empty() && outsider.recalls.is_empty());
}

#[test]
fn another_slot_is_recalled_when_a_holder_ignores_its_deadline() {
    let (mut site, [mut low, high], [small, _]) = team([0, 1]);
    low.ask(&small, 4);
    site.settle([]);
    high.ask(&small, 1);
    site.wait(GRACE + 59 * SECOND, [&mut low]);
    assert_eq!(low.recalls.len(), 1);
    site.wait(SECOND, [&mut low]);
    assert_eq!(low.recalls.len(), 2);
}

#[test]
fn those_who_declare_divide_the_maximum() {
    let (mut site, [mut first, mut second], [small, _]) = team([0, 0]);
    first.client.declare(&small, 1..=100);
    first.send(Request::new().slots(&small, 4).indefinite());
    site.settle([&mut first]);
    second.client.declare(&small, 1..=100);
    site.settle([&mut first, &mut second]);
    assert_eq!((first.held.len(), first.share.total(), second.share.total()), (4, 2, 0));
    first.held.clear();
    site.settle([&mut first, &mut second]);
    assert_eq!((first.share.total(), second.share.total()), (2, 2));
}
