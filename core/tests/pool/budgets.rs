//! A poll keeps to its budget, and every kind of work makes progress under any load.

use std::iter;

use slotwheel::{
    Cause, Client, ClientEvent, Event, Pool, Refusal, Registration, Request, RequestError,
    ReserveError, Resources,
};

use crate::fixture::{Fixture, IDLE, at, declared, granted, millis, on_request, ready};

const BUDGET: usize = 100;

/// Polls until no work is left, and gives the events. No poll may give more than its budget.
fn within_budget(f: &mut Fixture) -> Vec<Event> {
    let mut events = Vec::new();
    loop {
        let polled = f.driver.poll(BUDGET);
        assert!(polled.len() <= BUDGET + 1, "one poll gave {} events", polled.len());
        events.extend(polled);
        f.driver.check();
        if !f.driver.has_work() {
            return events;
        }
    }
}

fn returned(events: &[Event], cause: Cause) -> usize {
    events.iter().filter(|e| matches!(e, Event::Returned(slot) if slot.cause == cause)).count()
}

/// A client that uses up the budget of every poll for letters, releases and grants.
struct Load(Client);

impl Load {
    fn new(f: &mut Fixture) -> Self {
        let client = f.pool.client(1);
        (0..4 * BUDGET).for_each(|_| _ = client.request(Request::new().slots(&f.cpu, 1)));
        client.declare(&f.cpu, 0..=4 * BUDGET);
        f.worker(1, 0..4 * BUDGET as u64);
        Self(client)
    }

    /// How many polls it takes until `is_done`.
    fn polls_until(
        &self,
        f: &mut Fixture,
        mut is_done: impl FnMut(&mut Fixture, &[Event]) -> bool,
    ) -> usize {
        let poll = |_: &usize| {
            let events = Vec::from_iter(f.driver.poll(BUDGET));
            assert!(f.driver.has_work(), "the load is too light");
            granted(&self.0)
                .iter()
                .for_each(|_| _ = self.0.request(Request::new().slots(&f.cpu, 1)));
            is_done(f, &events)
        };
        (1..1000).find(poll).expect("it is never done")
    }
}

#[test]
fn workers_that_fall_silent_together_are_lost_within_the_budget() {
    for (workers, each) in [(1, 3000), (30, 100), (1000, 3)] {
        let mut f = Fixture::new(Pool::builder());
        let handles =
            Vec::from_iter((0..workers).map(|id| f.worker(id, id * each..(id + 1) * each)));
        f.clock.advance_to(at(50_000));
        let events = within_budget(&mut f);
        assert_eq!(returned(&events, Cause::HeartbeatTimeout), 3000);
        assert_eq!((events.len() as u64, f.pool.counts().workers), (3000 + workers, 0));
        assert!(!f.driver.heartbeat(handles[0]));
    }
}

#[test]
fn a_large_worker_is_gone_from_the_first_poll_of_its_loss() {
    let mut f = Fixture::new(Pool::builder());
    let silent = f.worker(1, 0..2000);
    let (holder, newcomer) = (f.pool.client(1), f.pool.client(1));
    let (lease, tokenised) = (f.lease(1999), f.lease(1998));
    let (slot, token) = (tokenised.slot(), tokenised.into_token());
    holder.request(Request::new().slots(&f.cpu, 1000)).unwrap();
    f.run_at(1000);
    let leases = granted(&holder);
    let alive = f.worker(2, 2000..2001);

    f.clock.advance_to(at(50_000));
    newcomer.request(Request::new().slots(&f.cpu, 1)).unwrap();
    f.driver.poll(BUDGET).for_each(drop);
    assert!(lease.is_lost() && f.pool.redeem(token).is_none() && !f.driver.heartbeat(silent));
    assert_eq!(f.pool.reserve(slot).err(), Some(ReserveError::Gone), "its token is dead");
    assert!(f.driver.workers().eq([alive]) && f.driver.slot(lease.slot()).is_none());
    f.run();
    assert_eq!(iter::from_fn(|| holder.next_event()).count(), leases.len());
    assert_eq!(granted(&newcomer)[0].worker(), alive);
}

#[test]
fn a_client_hears_of_a_few_lost_leases_together_and_of_many_within_the_budget() {
    for (slots, most) in [(50, 50..=50), (3000, 1..=2 * BUDGET)] {
        let mut f = Fixture::new(Pool::builder());
        // With these, the first poll's budget ends among the holder's slots.
        assert_eq!(f.offer(1, &f.gpu.clone(), 5000..5080), []);
        f.run_at(1);
        f.worker(2, 0..slots);
        let holder = f.pool.client(1);
        holder.request(Request::new().slots(&f.cpu, slots as usize)).unwrap();
        f.run();
        let _leases = granted(&holder);

        f.clock.advance_to(at(60_000));
        let poll = |_| {
            f.driver.poll(BUDGET).for_each(drop);
            iter::from_fn(|| holder.next_event()).count()
        };
        let told = Vec::from_iter((0..100).map(poll));
        assert_eq!(told.iter().sum::<usize>(), slots as usize);
        assert!(most.contains(told.iter().max().unwrap()), "{told:?}");
    }
}

#[test]
fn a_block_by_a_client_returns_a_large_workers_slots_within_the_budget() {
    let mut f = on_request();
    let worker = f.worker(1, 0..3000);
    let held = f.lease(2999);
    f.pool.client(1).block_worker(worker, at(100));
    let first = f.driver.poll(BUDGET).count();
    assert!(first < 2 * BUDGET, "{first} events");
    assert_eq!(first - 1 + returned(&within_budget(&mut f), Cause::Blocked), 2999);
    drop(held);
    assert_eq!(returned(&f.run(), Cause::Blocked), 1);
}

#[test]
fn a_new_epoch_fences_a_large_pool_at_once_and_clears_it_in_polls() {
    let mut f = on_request();
    let old = Vec::from_iter((0..100).map(|id| f.worker(id, id * 100..(id + 1) * 100)));
    let (lease, free) = (f.lease(9999), f.slot(9998));
    let mut waiter = f.pool.request(Request::new().slots(&f.gpu, 1));
    f.driver.begin_epoch(1).unwrap();
    assert!(f.pool.counts().gone <= 1024, "the call itself cleared {:?}", f.pool.counts());
    assert!(lease.is_lost() && f.take(&f.cpu).is_none() && !f.driver.heartbeat(old[99]));
    assert_eq!(f.pool.reserve(free).err(), Some(ReserveError::Gone));
    assert_eq!((f.driver.workers().count(), f.pool.counts().workers), (0, 0));

    // One worker comes back as itself, and another offers an id that the old pool still has.
    assert_ne!(f.worker(99, 9900..10_000), old[99]);
    assert_eq!(f.offer(500, &f.gpu.clone(), 9800..9801), []);
    f.driver.poll(BUDGET).for_each(drop);
    assert_eq!(*ready(&mut waiter).unwrap().unwrap()[0].worker_id(), 500);
    within_budget(&mut f);
    assert_eq!((f.pool.counts().workers, f.pool.counts().slots), (2, 101));
    assert_eq!(*f.take(&f.cpu).unwrap().worker_id(), 99);
}

#[test]
fn the_gates_open_as_soon_as_all_workers_have_joined_the_new_leader() {
    let mut f = on_request();
    (0..2).for_each(|id| _ = f.worker(id, id * 5000..(id + 1) * 5000));
    f.driver.begin_epoch(1).unwrap();
    f.driver.begin_epoch(2).unwrap();
    (0..2).for_each(|id| _ = f.worker(id, id * 5000..(id + 1) * 5000));
    assert!(f.take(&f.cpu).is_some_and(|lease| !lease.is_lost()));
    f.run();
    assert_eq!(f.pool.counts().slots, 10_000);
}

#[test]
fn slots_that_replace_those_of_the_last_epoch_are_wanted() {
    let mut f = declared();
    f.driver.set_demand(&f.cpu, 8000);
    f.driver.set_demand(&f.gpu, 1);
    (0..8).for_each(|id| _ = f.worker(id, id * 1000..(id + 1) * 1000));
    assert_eq!(f.offer(20, &f.gpu.clone(), 20_000..20_001), []);
    f.run();
    f.driver.begin_epoch(1).unwrap();

    // The slot that this one replaces is the last to be swept.
    assert_eq!(f.offer(21, &f.gpu.clone(), 21_000..21_001), []);
    (8..16).for_each(|id| _ = f.worker(id, id * 1000..(id + 1) * 1000));
    assert!(f.take(&f.cpu).is_some_and(|lease| !lease.is_lost()));
    assert!(f.take(&f.gpu).is_some_and(|lease| !lease.is_lost()));
    assert_eq!(f.offer(15, &f.cpu.clone(), 16_000..16_001), [(16_000, Refusal::NotWanted)]);
}

#[test]
fn slots_that_are_on_their_way_out_save_no_request_from_being_unavailable() {
    let mut f = on_request();
    f.worker(1, 0..8000);
    let _held = Vec::from_iter(iter::from_fn(|| f.take(&f.cpu)));
    let mut waiter = f.pool.request(Request::new().slots(&f.cpu, 2).indefinite());
    f.run();
    f.driver.begin_epoch(1).unwrap();
    f.driver.report_unavailable(1).unwrap();
    f.run();
    assert!(matches!(ready(&mut waiter), Some(Err(RequestError::Unavailable { .. }))));
}

#[test]
fn a_client_that_is_dropped_is_cleared_up_within_the_budget_and_gets_nothing_more() {
    let mut f = on_request();
    let (leaver, stayer) = (f.pool.client(1), f.pool.client(1));
    for tag in 0..3000 {
        leaver.request(Request::new().slots(&f.cpu, 1)).unwrap();
        leaver.set_timer(tag, at(9));
    }
    stayer.request(Request::new().slots(&f.cpu, 1)).unwrap();
    f.run();
    drop(leaver);
    f.worker(1, 0..1);
    f.driver.poll(BUDGET).for_each(drop);
    assert_eq!((granted(&stayer).len(), f.pool.counts().waiting), (1, 3000 - BUDGET));
    f.run();
    assert_eq!((f.pool.counts().waiting, f.driver.next_deadline()), (0, Some(at(IDLE + 1))));
}

#[test]
fn an_offer_reads_few_letters_and_refuses_nothing_that_the_others_may_want() {
    let mut f = declared();
    let client = f.pool.client(1);
    (0..3000).for_each(|_| _ = client.request(Request::new().slots(&f.cpu, 1)));
    client.request(Request::new().slots(&f.gpu, 1)).unwrap();
    assert_eq!(f.offer(1, &f.gpu.clone(), 0..1), []);
    assert!(f.pool.counts().waiting < 200, "it has read {:?}", f.pool.counts());
    f.run();
    assert_eq!(granted(&client).len(), 1);
    f.run();
    assert_eq!(f.offer(1, &f.gpu.clone(), 1..2), [(1, Refusal::NotWanted)]);
}

#[test]
fn removing_a_slot_leaves_other_releases_to_the_poll() {
    let mut f = on_request();
    f.worker(1, 0..1000);
    let client = f.pool.client(1);
    client.request(Request::new().slots(&f.cpu, 1000)).unwrap();
    f.run();
    drop(granted(&client));
    assert!(f.driver.remove_slot(f.slot(500)));
    assert_eq!((f.pool.counts().slots, f.pool.counts().free), (999, 0));
    f.worker(1, 500..501);
    assert_eq!((returned(&f.run(), Cause::Removed), f.pool.counts().free), (1, 1000));
}

#[test]
fn a_backlog_times_out_no_request_that_a_free_slot_awaits() {
    let mut f = on_request();
    let client = f.pool.client(1);
    (0..1000).for_each(|_| _ = client.request(Request::new().slots(&f.cpu, 1).timeout(millis(5))));
    f.run();
    f.worker(1, 0..1000);
    f.run_at(10);
    assert_eq!(granted(&client).len(), 1000);
}

#[test]
fn requests_time_out_under_load() {
    for has_busy_slot in [false, true] {
        let mut f = on_request();
        f.offer(2, &f.gpu.clone(), 9000..9000 + u64::from(has_busy_slot));
        let _held = f.take(&f.gpu);
        let load = Load::new(&mut f);
        let mut waiter = f.pool.request(Request::new().slots(&f.gpu, 1).timeout(millis(10)));
        f.clock.advance(millis(10));
        let mut outcome = None;
        let polls = load.polls_until(&mut f, |_, _| {
            outcome = ready(&mut waiter);
            outcome.is_some()
        });
        assert!(matches!(outcome, Some(Err(RequestError::TimedOut(_)))) && polls < 20, "{polls}");
    }
}

#[test]
fn requests_are_found_unavailable_under_load() {
    let mut f = on_request();
    let load = Load::new(&mut f);
    let mut waiter = f.pool.request(Request::new().slots(&f.gpu, 1).indefinite());
    (0..3000).for_each(|tag| load.0.cancel_timer(tag));
    f.driver.report_unavailable(0).unwrap();
    let mut outcome = None;
    let polls = load.polls_until(&mut f, |_, _| {
        (0..BUDGET as u64).for_each(|tag| load.0.cancel_timer(tag));
        outcome = ready(&mut waiter);
        outcome.is_some()
    });
    assert!(matches!(outcome, Some(Err(RequestError::Unavailable(_)))) && polls < 200, "{polls}");
}

#[test]
fn slots_expire_and_demand_and_shares_are_told_under_load() {
    let mut f = declared();
    f.driver.set_demand(&f.gpu, 1);
    f.offer(2, &f.gpu.clone(), 9000..9001);
    f.driver.set_demand(&f.gpu, 0);
    let load = Load::new(&mut f);
    load.polls_until(&mut f, |f, _| f.pool.counts().leased > 0);
    f.clock.advance(millis(IDLE));
    let is_gpu = |event: &Event| matches!(event, Event::Returned(slot) if slot.id == 9000);
    assert!(load.polls_until(&mut f, |_, events| events.iter().any(is_gpu)) < 20);

    f.driver.connect_resource_manager(0).unwrap();
    let is_demand = |event: &Event| matches!(event, Event::Demand(_));
    assert!(load.polls_until(&mut f, |_, events| events.iter().any(is_demand)) < 20);

    let newcomer = f.pool.client(1);
    newcomer.declare(&f.cpu, 1..=5);
    let is_told = || matches!(newcomer.next_event(), Some(ClientEvent::Share(s)) if s.total() == 5);
    assert!(load.polls_until(&mut f, |_, _| is_told()) < 20);
}

#[test]
fn a_busy_profile_does_not_keep_another_from_its_grants() {
    let mut f = on_request();
    let quiet = f.pool.profile(Resources::new().with_extra("disk", 1)).unwrap();
    let worker = f.driver.register(2, Registration::new()).unwrap();
    f.driver.offer(worker, &quiet, (9000..10_000).map(|id| (id, ()))).unwrap();
    // It holds more than the busy client ever does, so it is never first in the pool's order.
    let rich = f.pool.client(1);
    rich.request(Request::new().slots(&quiet, 999)).unwrap();
    f.run();
    let _held = granted(&rich);
    let busy = f.pool.client(1000);
    (0..50_000).for_each(|_| _ = busy.request(Request::new().slots(&f.cpu, 1)));
    f.run();
    f.worker(1, 0..5000);
    rich.request(Request::new().slots(&quiet, 1)).unwrap();
    (0..3).for_each(|_| f.driver.poll(BUDGET).for_each(drop));
    assert_eq!(granted(&rich).len(), 1);
}
