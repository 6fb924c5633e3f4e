//! A call costs no more for the clients, requests and profiles that it does not touch.
//!
//! Work is counted in polls of the least budget, and in bytes allocated. A walk that shows in
//! neither is left to the instruction counts of `bench-suite/instructions`.

use std::collections::VecDeque;

use allocation_counter::measure;
use slotwheel::time::Timestamp;
use slotwheel::{Client, Request, Resources};

use crate::fixture::{Fixture, granted, on_request};

/// Does what `call` has left for the driver, and gives the polls and the bytes that both took.
fn work(f: &mut Fixture, call: impl FnOnce(&mut Fixture)) -> [u64; 2] {
    let mut polls = 0;
    let allocated = measure(|| {
        call(f);
        while f.driver.has_work() {
            f.driver.poll(1).for_each(drop);
            polls += 1;
        }
    });
    [polls, allocated.bytes_total]
}

/// `scene` builds a pool with so many bystanders, and gives the work of each of some calls.
fn assert_ignores_bystanders(few: u64, scene: impl Fn(u64) -> Vec<[u64; 2]>) {
    let total = |size| scene(size).iter().fold([0, 0], |sum, w| [sum[0] + w[0], sum[1] + w[1]]);
    let (small, large) = (total(few), total(100 * few));
    assert!(small[0] > 0, "the calls gave the driver no work");
    // A tree's node may happen to split.
    assert!(
        large[0] <= 2 * small[0] && large[1] <= 2 * small[1] + 4096,
        "{small:?}, then {large:?}"
    );
}

#[test]
fn starting_the_next_job_ignores_those_that_are_queued() {
    for (slots, is_streaming) in [(1, false), (4, false), (4, true)] {
        assert_ignores_bystanders(40, |jobs| {
            let mut f = on_request();
            f.worker(1, 0..8);
            let request = Request::new().slots(&f.cpu, slots);
            let request = if is_streaming { request.indefinite() } else { request };
            let submit = |_| Some(f.pool.client(1)).inspect(|c| _ = c.request(request.clone()));
            let mut queue: VecDeque<Client> = (0..jobs).filter_map(submit).collect();
            f.run();
            let next_job = |_| {
                let client = queue.pop_front().unwrap();
                let leases = granted(&client);
                assert_eq!(leases.len(), slots);
                work(&mut f, |_| drop((leases, client)))
            };
            (0..20).map(next_job).collect()
        });
    }
}

#[test]
fn a_grant_ignores_the_shares_of_other_clients() {
    assert_ignores_bystanders(40, |others| {
        let mut f = on_request();
        f.worker(1, 0..2 * others);
        let clients = Vec::from_iter((0..others).map(|_| f.pool.client(1)));
        for client in &clients {
            client.request(Request::new().slots(&f.unknown, 1)).unwrap();
            client.declare(&f.unknown, 1..=1);
        }
        let busy = f.pool.client(1);
        f.run();
        let cycle = |_| {
            let work = work(&mut f, |f| _ = busy.request(Request::new().slots(&f.unknown, 1)));
            assert_eq!(granted(&busy).len(), 1);
            work
        };
        (0..20).map(cycle).collect()
    });
}

#[test]
fn a_poll_ignores_the_profiles_that_others_wait_for() {
    assert_ignores_bystanders(10, |profiles| {
        let mut f = on_request();
        let occupy = |id| {
            let profile = f.pool.profile(Resources::new().with_heap_bytes(id + 1)).unwrap();
            f.offer(id, &profile, id..id + 1);
            (f.take(&profile), f.pool.acquire(&profile))
        };
        let _held_and_waiting = Vec::from_iter((0..profiles).map(occupy));
        f.driver.connect_resource_manager(0).unwrap();
        f.run();
        (0..20).map(|_| work(&mut f, |f| f.driver.set_timer(0, Timestamp::MAX))).collect()
    });
}

#[test]
fn a_waiting_request_is_small_and_its_memory_comes_back() {
    const REQUESTS: i64 = 100_000;
    let mut f = on_request();
    let client = f.pool.client(1);
    // One request stays throughout, so that no table is ever empty.
    let _lingering = f.pool.acquire(&f.gpu);
    let drain = |f: &mut Fixture| {
        while f.driver.has_work() {
            f.driver.poll(1024).for_each(drop);
        }
    };
    let mut futures = Vec::new();
    let waiting = measure(|| {
        futures.extend((0..REQUESTS).map(|_| f.pool.acquire(&f.cpu)));
        drain(&mut f);
    });
    let by_client = measure(|| {
        (0..REQUESTS).for_each(|_| _ = client.request(Request::new().slots(&f.cpu, 1)));
        drain(&mut f);
    });
    let [waiting, by_client] = [waiting, by_client].map(|bytes| bytes.bytes_current);
    assert!(waiting.max(by_client) <= 400 * REQUESTS, "{waiting} and {by_client} bytes");

    let freed = measure(|| {
        drop((futures, client));
        drain(&mut f);
    });
    let kept = waiting + by_client + freed.bytes_current;
    assert!(f.pool.counts().waiting == 1 && kept < 4 << 20, "{kept} bytes are kept");
}
