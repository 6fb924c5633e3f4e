//! Warm pools: free slots, their age, and broken ones.

use slotwheel::cluster::Cluster;
use slotwheel::{Cause, Pool, Profile, ProfileRef, Registration};

use crate::site::{Held, SECOND, Site, size, worker};

/// Takes a slot without asking the cluster, which then has time to notice.
fn help_yourself(site: &mut Site, profile: &ProfileRef) -> Option<Held> {
    let lease = site.pool.try_acquire(profile).map(|it| it.into_owned());
    site.wait(SECOND, []);
    lease
}

#[test]
fn so_many_slots_stay_free_whoever_takes_some_and_however_long_they_idle() {
    let mut site =
        Site::new(Cluster::fixed().pool(|pool| pool.idle_timeout(SECOND)), [worker(8, 8)]);
    let warm = site.profile(size(1, 1));
    site.cluster.keep_warm(&warm, 3);
    site.settle([]);
    let taken = (site.pool.try_acquire(&warm).unwrap().into_owned(), site.take(size(1, 1)));
    site.wait(SECOND / 10, []);
    assert_eq!((site.pool.free_slots(&warm), site.pool.counts().slots), (3, 5));
    drop(taken);
    site.wait(60 * SECOND, []);
    assert_eq!((site.pool.free_slots(&warm), site.returned()), (3, vec![Cause::Idle; 2]));
    site.cluster.keep_warm(&warm, 0);
    site.wait(2 * SECOND, []);
    assert_eq!((site.pool.counts().slots, site.cluster.next_deadline()), (0, None));
}

#[test]
fn warm_slots_yield_to_a_request_and_come_back_but_do_not_oust_each_other() {
    let mut site = Site::fixed([worker(4, 4)]);
    let [one, other] = [size(2, 2), size(1, 1)].map(|it| site.profile(it));
    site.cluster.keep_warm(&one, 2);
    site.cluster.keep_warm(&other, 2);
    let whole = site.take(size(4, 4));
    assert!(whole.is_some() && site.pool.counts().free == 0);
    drop(whole);
    site.settle([]);
    site.events.clear();
    site.wait(10 * SECOND, []);
    assert_eq!((site.pool.free_slots(&one), site.events.len()), (2, 0));
}

#[test]
fn a_warm_pool_that_is_short_of_room_keeps_the_slots_that_it_has() {
    let mut site = Site::fixed([worker(4, 4), worker(4, 4)]);
    let warm = site.profile(size(1, 1));
    site.cluster.keep_warm(&warm, 4);
    site.settle([]);
    let mut held = Vec::from_iter((0..6).map(|_| help_yourself(&mut site, &warm).unwrap()));
    for _ in 0..20 {
        drop(held.remove(0));
        site.wait(SECOND, []);
        held.push(help_yourself(&mut site, &warm).unwrap());
    }
    assert_eq!((site.pool.counts().slots, site.returned()), (8, vec![]));
}

#[test]
fn slots_that_the_host_holds_outlast_a_request_that_could_have_used_them() {
    let mut site = Site::fixed([worker(100, 100)]);
    let warm = site.profile(size(1, 1));
    site.cluster.keep_warm(&warm, 10);
    site.settle([]);
    let held = [(); 10].map(|()| site.pool.try_acquire(&warm).unwrap().into_owned());
    let _granted = site.take(size(1, 1)).unwrap();
    drop(held);
    site.settle([]);
    assert_eq!((site.pool.free_slots(&warm), site.returned()), (20, vec![]));
}

#[test]
fn the_hosts_use_of_warm_slots_does_not_starve_a_large_request() {
    let mut site = Site::fixed([worker(4, 4)]);
    let (mut user, warm) = (site.user(), site.profile(size(1, 1)));
    site.cluster.keep_warm(&warm, 2);
    site.settle([]);
    let mut held = help_yourself(&mut site, &warm);
    user.ask(&site.profile(size(4, 4)), 1);
    for _ in 0..3 {
        site.wait(SECOND, [&mut user]);
        held = help_yourself(&mut site, &warm);
    }
    assert_eq!((user.held.len(), held.is_some()), (1, false));
}

#[test]
fn an_old_slot_is_replaced_when_it_is_free_and_its_holder_is_told() {
    let mut site = Site::fixed([worker(8, 8)]);
    let (mut user, warm) = (site.user(), site.profile(size(1, 1)));
    site.cluster.keep_warm(&warm, 2);
    user.ask(&warm, 1);
    site.wait(10 * SECOND, [&mut user]);
    site.cluster.set_max_age(&warm, Some(60 * SECOND));
    site.wait(49 * SECOND, []);
    assert!(site.returned().is_empty());
    site.wait(SECOND, [&mut user]);
    assert_eq!((site.returned(), site.pool.free_slots(&warm)), (vec![Cause::Aged; 2], 2));
    assert_eq!(user.recalls, [(user.held[0].slot(), Cause::Aged, None)]);
    assert!(!user.held.pop_front().unwrap().is_lost());
    site.settle([]);
    assert_eq!(site.returned(), [Cause::Aged]);
}

#[test]
fn a_discarded_slot_goes_to_nobody_and_its_room_is_cut_anew() {
    let mut site = Site::fixed([worker(1, 1)]);
    let mut user = site.user();
    user.ask(&site.profile(size(1, 1)), 2);
    site.settle([&mut user]);
    let broken = user.held.pop_front().unwrap();
    let id = *broken.id();
    site.pool.discard(broken);
    site.settle([&mut user]);
    assert_eq!(site.returned(), [Cause::Discarded]);
    assert_ne!(*user.held[0].id(), id);
}

#[test]
fn a_retired_slot_leaves_when_it_is_released_even_if_its_workers_block_has_ended() {
    let (pool, mut driver) = Pool::builder().build().unwrap();
    let (any, worker) =
        (pool.profile(Profile::Any).unwrap(), driver.register(1, Registration::new()).unwrap());
    driver.offer(worker, &any, [(7, ())]).unwrap();
    let lease = pool.try_acquire(&any).unwrap();
    assert!(!driver.retire_slot(lease.slot(), Cause::Aged));
    driver.block_worker(1, pool.now() + 60 * SECOND);
    driver.unblock_worker(&1);
    drop(lease);
    assert!(pool.try_acquire(&any).is_none());
    driver.poll(64).for_each(drop);
    assert_eq!(pool.counts().gone, 1);
}
