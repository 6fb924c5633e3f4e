//! Offering, acquiring, reserving and releasing.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use slotwheel::{
    BuildError, LeaseToken, Pool, Profile, Refusal, Registration, Request, RequestError,
    ReserveError, Resources,
};

use crate::fixture::{IDLE, NO_SLOTS, builder, declared, on_request, ready, told};

#[test]
fn every_slot_is_handed_out_once_and_comes_back() {
    let mut f = on_request();
    let mut next = 0;
    for (worker, slots) in (0..).zip([1, 8, 3, 70, 5000, 2]) {
        f.worker(worker, next..next + slots);
        next += slots;
    }
    for _ in 0..2 {
        let leases: Vec<_> = iter::from_fn(|| f.pool.try_acquire(&f.cpu)).collect();
        let ids: BTreeSet<_> = leases.iter().map(|lease| *lease.id()).collect();
        assert_eq!((leases.len() as u64, ids), (next, (0..next).collect()));
        assert_eq!((f.pool.counts().free, f.pool.counts().leased), (0, leases.len()));
    }
    assert_eq!(f.pool.counts().free as u64, next);
}

#[test]
fn a_slot_fits_its_own_profile_and_unknown_and_any_fits_all() {
    let mut f = on_request();
    let big = f.pool.profile(Resources::new().with_cpu_millis(4000)).unwrap();
    f.offer(1, &big, 0..1);
    assert!(f.take(&f.cpu).is_none(), "a bigger slot does not fit a smaller requirement");
    assert_eq!(f.take(&f.unknown).unwrap().profile(), big);

    f.offer(1, &f.any.clone(), 1..2);
    f.worker(1, 2..3);
    let taken = [f.take(&f.cpu), f.take(&f.cpu), f.take(&f.cpu)];
    assert_eq!(taken.map(|lease| lease.map(|lease| *lease.id())), [Some(2), Some(1), None]);
}

#[test]
fn a_repeated_offer_changes_nothing() {
    let mut f = on_request();
    f.worker(1, 0..2);
    let lease = f.lease(0);
    f.run_at(IDLE / 2);
    f.worker(1, 0..2);
    assert_eq!((f.pool.counts().slots, f.pool.counts().leased), (2, 1));
    assert_eq!(f.gone_at(IDLE + 1), [1], "the stamp is the first offer's");
    assert!(!lease.is_lost());
}

#[test]
fn an_id_twice_in_one_offer_counts_once() {
    let mut f = declared();
    let worker = f.worker(1, 0..0);
    f.driver.set_demand(&f.cpu, 2);
    f.driver.offer(worker, &f.cpu, [(5, ()), (5, ()), (6, ())]).unwrap();
    assert_eq!(f.pool.counts().slots, 2);
}

#[test]
fn a_refused_offer_says_why_and_gives_the_payloads_back() {
    let (pool, mut driver) = builder().host::<(&str, String, u8)>().build().unwrap();
    let [any, unknown] = [Profile::Any, Profile::Unknown].map(|p| pool.profile(p).unwrap());
    let [a, b, gone] = ["a", "b", "c"].map(|id| driver.register(id, Registration::new()).unwrap());
    driver.offer(a, &any, [("x".into(), 1)]).unwrap();
    driver.remove_worker(gone);

    let cases = [
        (gone, &any, Refusal::UnknownWorker),
        (b, &unknown, Refusal::BadProfile),
        (b, &any, Refusal::Duplicate),
    ];
    for (worker, profile, reason) in cases {
        let error = driver.offer(worker, profile, [("x".into(), 2)]).unwrap_err();
        assert_eq!(error.to_string(), format!("slot \"x\" was refused: {reason}"));
        assert_eq!(error.into_refused().pop().map(|slot| slot.payload), Some(2));
    }
    assert_eq!(*pool.reserve(pool.find("x").unwrap()).unwrap().payload(), 1);
}

#[test]
fn a_stale_handle_does_not_reach_the_cells_next_slot() {
    let mut f = on_request();
    let old_worker = f.worker(1, 0..1);
    let old_slot = f.slot(0);
    assert_eq!(f.pool.reserve(f.lease(0).slot()).err(), Some(ReserveError::Leased));
    f.driver.remove_worker(old_worker);
    let new_worker = f.worker(1, 0..1);
    assert_eq!(new_worker.index(), old_worker.index());

    assert_eq!(f.pool.reserve(old_slot).err(), Some(ReserveError::Gone));
    assert!(!f.driver.remove_slot(old_slot));
    assert!(!f.driver.heartbeat(old_worker) && !f.driver.drain_worker(old_worker));
    assert!(!f.driver.remove_worker(old_worker));
    assert_eq!(f.pool.counts().free, 1);
}

#[test]
fn the_handles_of_another_pool_name_nothing() {
    let (mut ours, mut theirs) = (on_request(), on_request());
    ours.worker(1, 0..2);
    let worker = theirs.worker(1, 0..2);
    let (_own, token) = (ours.lease(1).into_token(), theirs.lease(1).into_token());

    assert!(ours.take(&theirs.cpu).is_none() && ours.pool.redeem(token).is_none());
    assert_eq!(ours.pool.reserve(theirs.slot(0)).err(), Some(ReserveError::Gone));
    assert!(!ours.driver.remove_worker(worker) && !ours.driver.remove_slot(theirs.slot(0)));
    let mut request = ours.pool.request(Request::new().slots(&theirs.cpu, 1));
    assert_eq!(ready(&mut request).unwrap().err(), Some(RequestError::ForeignProfile));
}

#[test]
fn a_token_redeems_once() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let token = LeaseToken::from_bits(f.lease(0).into_token().to_bits());
    assert_eq!(f.gone_at(10 * IDLE), NO_SLOTS, "a token holds its slot");
    let second = f.pool.redeem(token).unwrap().into_token();
    assert!(f.pool.redeem(token).is_none());
    assert_eq!(f.pool.redeem(second).map(|lease| *lease.id()), Some(0));
    assert_eq!(f.pool.counts().free, 1);

    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let bits = second.to_bits() ^ u128::from(rng.u32(..)) << rng.u32(0..96);
        assert!(f.pool.redeem(LeaseToken::from_bits(bits)).is_none());
    }
}

#[test]
fn a_payload_is_dropped_once_and_not_while_it_is_borrowed() {
    let payload = Arc::new(());
    let alive = || Arc::strong_count(&payload) - 1;
    let (pool, mut driver) = builder().host::<(u8, u8, Arc<()>)>().build().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let [lost, kept] = [1, 2].map(|id| driver.register(id, Registration::new()).unwrap());
    driver.offer(lost, &any, (0..4).map(|id| (id, Arc::clone(&payload)))).unwrap();
    driver.offer(kept, &any, (4..6).map(|id| (id, Arc::clone(&payload)))).unwrap();
    let [token, lease, late, last] = [0, 1, 2, 4]
        .map(|id| pool.find(&id).unwrap())
        .map(|slot| pool.reserve(slot).unwrap().into_owned());
    let token = token.into_token();

    driver.remove_worker(lost);
    driver.poll(100).for_each(drop);
    assert_eq!(alive(), 4, "the free slot and the token's have gone");
    assert!(pool.redeem(token).is_none() && pool.redeem(late.into_token()).is_none());
    drop(lease);
    driver.poll(100).for_each(drop);
    assert_eq!(alive(), 2);
    drop((pool, driver));
    assert_eq!((alive(), *last.worker_id()), (2, 2), "a lease outlives its pool");
    drop(last);
    assert_eq!(alive(), 0);
}

#[test]
fn a_lost_lease_does_not_disturb_a_new_slot_of_the_same_id() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let lost = f.lease(0);
    f.driver.remove_slot(lost.slot());
    f.worker(1, 0..1);
    let fresh = f.lease(0);
    drop(lost);
    assert_eq!(told(&f.run()), ["lose lease 0 Removed"]);
    assert_eq!((f.slot(0), f.pool.counts().free), (fresh.slot(), 0));
}

#[test]
fn profiles_are_limited_but_forgotten_when_unused() {
    let mut f = on_request();
    let worker = f.worker(1, 0..0);
    for round in 0..3000 {
        let profile = f.pool.profile(Resources::new().with_heap_bytes(round + 1)).unwrap();
        f.driver.offer(worker, &profile, [(round, ())]).unwrap();
        assert_eq!(f.take(&profile).map(|lease| *lease.id()), Some(round));
        f.driver.remove_slot(f.slot(round));
        f.run();
    }
    let kept = (0..).map_while(|n| f.pool.profile(Resources::new().with_network_bytes(n)).ok());
    assert_eq!(kept.collect::<Vec<_>>().len(), 1024 - 4);
}

#[test]
fn impossible_settings_are_refused() {
    for shards in [0, 3, 128] {
        assert_eq!(Pool::builder().shards(shards).build().err(), Some(BuildError::Shards(shards)));
    }
    let zero = Pool::builder().heartbeat_timeout(std::time::Duration::ZERO).build();
    assert_eq!(zero.err(), Some(BuildError::ZeroHeartbeatTimeout));
}

#[test]
fn slots_keep_their_profile_after_the_driver_is_dropped() {
    let (pool, mut driver) = builder().build().unwrap();
    let of_cpus = |millis| pool.profile(Resources::new().with_cpu_millis(millis)).unwrap();
    let worker = driver.register(1, Registration::new()).unwrap();
    driver.offer(worker, &of_cpus(1), [(7, ())]).unwrap();
    drop(driver);
    assert!(pool.try_acquire(&of_cpus(2)).is_none());
    assert_eq!(pool.try_acquire(&of_cpus(1)).map(|lease| *lease.id()), Some(7));
}

#[test]
fn each_returned_slot_knows_only_of_the_offers_since_it_left() {
    let mut f = on_request();
    f.worker(1, 0..2);
    let mut returned = Vec::new();
    for id in [0, 1, 0] {
        f.driver.remove_slot(f.slot(id));
        returned.extend(f.returned_at(0));
        f.worker(1, id..id + 1);
    }
    f.driver.remove_slot(f.slot(1));
    f.driver.remove_slot(f.slot(0));
    returned.extend(f.returned_at(0));
    let restored = Vec::from_iter(returned.into_iter().map(|slot| f.driver.restore(slot).is_ok()));
    assert_eq!(restored, [false, false, false, true, true]);
}
