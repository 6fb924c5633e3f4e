//! Cutting slots, and merging them back.

use std::iter;
use std::time::Duration;

use slotwheel::cluster::{Cluster, ClusterEvent, WorkerError, WorkerSpec};
use slotwheel::placement::Hint;
use slotwheel::{
    Cause, Event, Profile, Registration, Request, RequestError, Resources, WaitReason,
};

use crate::site::{Held, SECOND, Site, size, worker};

fn gpus(count: u32, thousandths: u32) -> Resources {
    Resources::new().with_device_shares("gpu", count, thousandths)
}

fn devices(lease: &Held) -> Vec<u32> {
    lease.payload().devices("gpu").into()
}

#[test]
fn a_worker_is_cut_until_one_resource_runs_out() {
    let mut site = Site::fixed([WorkerSpec::new(size(8, 16).with_extra("licence", 2))]);
    let licensed = Vec::from_iter(iter::from_fn(|| site.take(size(1, 1).with_extra("licence", 1))));
    let large = Vec::from_iter(iter::from_fn(|| site.take(size(1, 5))));
    assert_eq!((licensed.len(), large.len()), (2, 2));
    assert_eq!(*large[0].payload().resources(), size(1, 5));
}

#[test]
fn shares_fill_one_device_and_leave_the_others_whole() {
    let mut site = Site::fixed([WorkerSpec::new(gpus(4, 1000))]);
    let held =
        [gpus(1, 600), gpus(1, 400), gpus(2, 1000), gpus(1, 700)].map(|it| site.take(it).unwrap());
    assert_eq!(held.each_ref().map(devices), [vec![0], vec![0], vec![1, 2], vec![3]]);
    assert!(site.take(gpus(1, 301)).is_none());
    drop(held);
    let halves = [(); 2].map(|()| site.take(gpus(4, 500)).unwrap());
    assert_eq!(halves.each_ref().map(devices), [[0, 1, 2, 3]; 2]);
}

#[test]
fn a_share_is_never_made_up_of_the_rests_of_two_devices() {
    let mut site = Site::fixed([WorkerSpec::new(gpus(2, 1000))]);
    let _held = [(); 2].map(|()| site.take(gpus(1, 600)).unwrap());
    assert!(site.take(gpus(1, 500)).is_none());
}

#[test]
fn an_extra_that_the_workers_have_as_devices_stands_for_whole_ones() {
    let mut site = Site::fixed([WorkerSpec::new(gpus(3, 1000))]);
    assert_eq!(devices(&site.take(Resources::new().with_extra("gpu", 2)).unwrap()), [0, 1]);
}

#[test]
fn unknown_gets_each_workers_default_slot_and_never_an_idle_one_of_another_size() {
    let large = WorkerSpec::new(size(12, 6).with_devices("gpu", 2)).default_slots(3);
    let mut site = Site::fixed([worker(2, 2).default_slots(2), large]);
    drop(site.take(Resources::new().with_cpu_millis(1)));
    let held = Vec::from_iter(iter::from_fn(|| site.take(Profile::Unknown)));
    let sizes = Vec::from_iter(held.iter().map(|lease| lease.payload().resources().to_string()));
    assert_eq!(sizes.iter().filter(|it| *it == "cpu 1, heap 1 GiB").count(), 2);
    assert_eq!(sizes.iter().filter(|it| *it == "cpu 4, heap 2 GiB, gpu 1 x 0.5").count(), 3);
    assert_eq!(sizes.len(), 5);
}

#[test]
fn idle_slots_are_recut_at_once_and_only_as_far_as_their_room_is_needed() {
    let mut site = Site::fixed([worker(8, 8)]);
    drop([(); 6].map(|()| site.take(size(1, 1))));
    let beside = site.take(size(2, 2));
    assert!(beside.is_some() && site.returned().is_empty());
    site.events.clear();
    assert!(site.take(size(3, 3)).is_some());
    assert!(matches!(site.events[..], [.., ClusterEvent::Pool(_), ClusterEvent::Cut { .. }]));
    assert_eq!(site.returned(), [Cause::Recut; 3]);
}

#[test]
fn an_idle_slot_of_the_same_shape_is_used_again() {
    let mut site = Site::fixed([worker(8, 8)]);
    let ids = [(); 2].map(|()| *site.take(size(1, 1)).unwrap().id());
    assert_eq!(ids[0], ids[1]);
}

#[test]
fn a_slot_that_the_host_has_taken_unseen_is_not_recut_before_it_is_released() {
    let mut site = Site::fixed([worker(4, 4)]);
    drop(site.take(size(3, 3)));
    site.settle([]);
    let unseen = site.pool.try_acquire(&site.profile(size(3, 3))).unwrap().into_owned();
    let mut user = site.user();
    user.ask(&site.profile(size(2, 2)), 1);
    site.settle([&mut user]);
    assert!(user.held.is_empty() && !unseen.is_lost());
    drop(unseen);
    site.settle([&mut user]);
    assert_eq!(user.held.len(), 1);
}

#[test]
fn a_fixed_cluster_still_has_its_slots_after_an_idle_hour() {
    let mut site = Site::fixed([worker(4, 4).default_slots(4)]);
    drop([(); 4].map(|()| site.take(Profile::Unknown)));
    site.wait(3600 * SECOND, []);
    assert_eq!((site.pool.counts().workers, site.pool.counts().free), (1, 4));
    assert!(site.take(size(4, 4)).is_some());
}

#[test]
fn the_leases_of_a_request_come_in_the_order_asked() {
    let mut site = Site::fixed([worker(8, 8)]);
    let sizes = [1, 3, 1, 2].map(|cpus| size(cpus, 1));
    let request =
        sizes.iter().fold(Request::new(), |all, it| all.slots(&site.profile(it.clone()), 1));
    let leases = site.answer(request).unwrap().unwrap();
    assert!(leases.iter().map(|lease| lease.payload().resources()).eq(&sizes));
}

#[test]
fn two_requests_that_each_need_most_of_the_cluster_do_not_deadlock() {
    let mut site = Site::fixed([worker(4, 4), worker(4, 4)]);
    let [mut one, mut other] = [site.user(), site.user()];
    one.send(Request::new().slots(&site.profile(size(1, 1)), 6));
    other.send(Request::new().slots(&site.profile(size(2, 1)), 3));
    site.settle([&mut one, &mut other]);
    assert_eq!((one.held.len(), other.held.len()), (6, 0));
    one.held.clear();
    site.settle([&mut other]);
    assert_eq!(other.held.len(), 3);
}

#[test]
fn a_preferred_worker_is_cut_from_if_it_has_room() {
    let mut site = Site::fixed([worker(2, 2)]);
    let hint = Hint::new().with_preferred_worker(site.add(worker(3, 3)));
    let profile = site.profile(size(2, 2));
    let leases = site.answer(Request::new().slot(&profile, hint.clone()).slot(&profile, hint));
    assert!(leases.unwrap().unwrap().iter().map(|lease| *lease.worker_id()).eq([1, 0]));
}

#[test]
fn nothing_is_cut_from_a_worker_that_is_blocked_draining_or_lost() {
    let mut site = Site::fixed([]);
    let [_, draining, lost] = [(); 3].map(|()| site.add(worker(2, 2)));
    let held = [(); 3].map(|()| site.take(size(2, 1)).unwrap());
    let (until, driver) = (site.now() + SECOND, site.cluster.driver_mut());
    driver.block_worker(0, until);
    assert!(driver.drain_worker(draining) && driver.remove_worker(lost));
    let mut user = site.user();
    user.ask(&site.profile(size(0, 1)), 3);
    site.settle([&mut user]);
    assert!(user.held.is_empty() && held[2].is_lost());
    site.wait(SECOND, [&mut user]);
    assert_eq!(user.workers(), [0]);
}

#[test]
fn a_worker_that_registers_anew_has_its_new_capacity() {
    let mut site = Site::fixed([worker(2, 2)]);
    let old = site.take(size(2, 2)).unwrap();
    assert_eq!(site.cluster.add_worker(0, worker(2, 2)), Ok(old.worker()));
    assert_eq!(site.cluster.add_worker(0, worker(4, 4)), Err(WorkerError::Changed));
    site.cluster.add_worker(0, worker(4, 4).registration(Registration::new().attempt(1))).unwrap();
    assert!(site.take(size(4, 4)).is_some() && old.is_lost());
}

#[test]
fn a_patient_request_outwaits_busy_room_but_not_room_that_is_held_for_good() {
    let mut site = Site::fixed([worker(4, 4)]);
    let [mut holder, mut waiter] = [site.user(), site.user()];
    let (small, large) = (site.profile(size(1, 1)), site.profile(size(4, 4)));
    holder.ask(&small, 1);
    let request =
        waiter.client.request(Request::new().slots(&large, 1).patient().timeout(SECOND)).unwrap();
    site.wait(10 * SECOND, [&mut holder, &mut waiter]);
    assert_eq!(site.cluster.wait_reason(request), Some(WaitReason::Busy));
    holder.held.clear();
    site.settle([&mut waiter]);
    assert!(waiter.held.pop_front().is_some());

    holder.send(Request::new().slots(&small, 1).indefinite());
    site.settle([]);
    for slots in [1, 2] {
        waiter
            .client
            .request(Request::new().slots(&large, slots).patient().timeout(SECOND))
            .unwrap();
    }
    site.wait(2 * SECOND, [&mut waiter]);
    let profile = Profile::clone(&large);
    let held = WaitReason::HeldIndefinitely { profile: profile.clone(), needed: 1, available: 0 };
    let too_few = WaitReason::TooFewSlots { profile, needed: 2, existing: 1 };
    assert_eq!(waiter.failures, [held, too_few].map(RequestError::TimedOut));
}

#[test]
fn more_profiles_can_come_and_go_than_a_pool_tells_apart() {
    let mut site = Site::fixed([worker(1, 1)]);
    for bytes in 1..1100 {
        assert!(site.take(Resources::new().with_heap_bytes(bytes)).is_some());
        site.events.clear();
    }
}

#[test]
fn a_slot_is_merged_back_when_it_expires() {
    let builder = Cluster::fixed().pool(|pool| pool.idle_timeout(Duration::from_secs(5)));
    let mut site = Site::new(builder, [worker(2, 2)]);
    drop(site.take(size(2, 2)));
    site.wait(6 * SECOND, []);
    assert!(matches!(site.events[..], [_, ClusterEvent::Pool(Event::Returned(_))]));
    assert!(site.take(size(1, 1)).is_some());
    assert_eq!(site.returned(), [Cause::Idle]);
}

#[test]
fn a_worker_that_makes_no_sense_is_refused_by_name() {
    let mut site = Site::fixed([WorkerSpec::new(gpus(1, 1000).with_extra("disk", u64::MAX / 2))]);
    let many = (0..63).fold(Resources::new(), |all, it| all.with_extra(format!("r{it:02}"), 1));
    let cases = [
        (Resources::new().with_extra("gpu", 1), WorkerError::DeviceAndExtra("gpu".into())),
        (gpus(1, 500), WorkerError::PartOfDevice("gpu".into())),
        (gpus(u32::MAX, 1000), WorkerError::TooManyDevices),
        (many, WorkerError::TooManyResources("r62".into())),
        (Resources::new().with_extra("disk", 1), WorkerError::TooLarge("disk".into())),
    ];
    for (capacity, error) in cases {
        assert_eq!(site.cluster.add_worker(1, WorkerSpec::new(capacity)), Err(error));
    }
    let unknown = WorkerError::UnknownKind("spot".into());
    assert_eq!(site.cluster.add_worker(1, worker(1, 1).kind("spot")), Err(unknown));
    assert_eq!(site.pool.counts().workers, 1);
}

#[test]
fn a_request_that_will_not_wait_still_gets_the_room_that_there_is() {
    let mut site = Site::fixed([worker(1, 1)]);
    let request = Request::new().slots(&site.profile(size(1, 1)), 1).timeout(Duration::ZERO);
    let (first, second) = (site.answer(request.clone()), site.answer(request));
    assert!(matches!((first, second), (Some(Ok(_)), Some(Err(RequestError::TimedOut(_))))));
}
