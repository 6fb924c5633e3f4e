//! The calls that are counted, each with the polls that finish its work. Each leaves the scene as
//! it found it.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use slotwheel::{
    Cause, ClientEvent, Event, Profile, ProfileRef, Registration, Request, RequestError, Resources,
    WorkerRef,
};

use super::scene::{DAY, IDLE_TIMEOUT, POLL_BUDGET, Scene, answer, granted, take_all};
use crate::callgrind::counted;

/// Counts some operations, and says how many.
type Call = fn(&mut Scene) -> Result<u64>;

pub(super) const CALLS: [(&str, Call); 11] = [
    ("acquire", acquire),
    ("release", release),
    ("grant", grant),
    ("next-job", |scene| pass_on(scene, |profile| Request::new().slots(profile, 1))),
    ("next-gang", |scene| {
        pass_on(scene, |profile| Request::new().slots(profile, SLOTS).indefinite())
    }),
    ("cancel", cancel),
    ("offer", offer),
    ("worker-loss", worker_loss),
    ("expiry", expiry),
    ("poll", poll),
    // Last, because a demand for "unknown" touches every profile.
    ("acquire-unknown", acquire_unknown),
];

/// The slots of the one worker that the calls use.
const SLOTS: usize = 8;
/// Rounds that are not counted, in which tables may still grow.
const WARM_UP: u64 = 2;
const ROUNDS: u64 = 16;

/// Runs the part of a round that is to be counted.
type Count = fn(&mut dyn FnMut() -> Result<()>) -> Result<()>;

fn repeat(mut round: impl FnMut(Count) -> Result<()>) -> Result<u64> {
    (0..WARM_UP).try_for_each(|_| round(|work| work()))?;
    (0..ROUNDS).try_for_each(|_| round(counted))?;
    Ok(ROUNDS)
}

fn acquire(scene: &mut Scene) -> Result<u64> {
    acquire_unparked(scene, &scene.measured.clone(), add_worker)
}

/// The only free slots that it can have are the measured profile's, so it must get past all others.
fn acquire_unknown(scene: &mut Scene) -> Result<u64> {
    let spare = Vec::from_iter(scene.others.iter().flat_map(|other| take_all(&scene.pool, other)));
    let unknown = scene.pool.profile(Profile::Unknown)?;
    scene.driver.set_demand(&unknown, SLOTS);
    let operations = acquire_unparked(scene, &unknown, |scene| {
        let worker = register(scene)?;
        offer_slots(scene, worker).map(|()| worker)
    })?;
    scene.driver.set_demand(&unknown, 0);
    drop(spare);
    Ok(operations)
}

/// Each round has a new worker, since a slot that has been parked takes no search.
fn acquire_unparked(
    scene: &mut Scene,
    profile: &ProfileRef,
    add_worker: impl Fn(&mut Scene) -> Result<WorkerRef>,
) -> Result<u64> {
    repeat(|count| {
        let worker = add_worker(scene)?;
        let (first, mut lease) = (scene.pool.try_acquire(profile).context("no slot")?, None);
        count(&mut || {
            lease = scene.pool.try_acquire(profile);
            Ok(())
        })?;
        ensure!(*lease.context("no slot")?.id() >= scene.unused_id, "took a bystander's slot");
        drop(first);
        remove_worker(scene, worker)?;
        Ok(())
    })
}

/// All the worker's slots in a row.
fn release(scene: &mut Scene) -> Result<u64> {
    let worker = add_worker(scene)?;
    let rounds = repeat(|count| {
        let mut leases = take_all(&scene.pool, &scene.measured);
        ensure!(leases.len() == SLOTS, "{} slots were free", leases.len());
        count(&mut || {
            leases.clear();
            scene.settle();
            Ok(())
        })
    })?;
    remove_worker(scene, worker)?;
    Ok(rounds * SLOTS as u64)
}

/// A client's request, its grant, and the release.
fn grant(scene: &mut Scene) -> Result<u64> {
    let (worker, client) = (add_worker(scene)?, scene.pool.client(1));
    // The slots are now the client's to want.
    client.declare(&scene.measured, 1..=SLOTS);
    want(scene, 0);
    let operations = repeat(|count| {
        count(&mut || {
            client.request(Request::new().slots(&scene.measured, 1))?;
            scene.settle();
            drop(granted(&client)?);
            scene.settle();
            Ok(())
        })
    })?;
    remove_worker(scene, worker)?;
    Ok(operations)
}

/// One of many clients in line releases what it was granted, and the next gets that. The line is as
/// long as the scene has clients. An indefinite grant makes all the others hopeless meanwhile.
fn pass_on(scene: &mut Scene, request: fn(&ProfileRef) -> Request) -> Result<u64> {
    let profile = scene.pool.profile(Resources::new().with_extra("disk", 1))?;
    let (request, worker) = (request(&profile), register(scene)?);
    let mut line = VecDeque::from_iter((0..scene.clients()).map(|_| scene.pool.client(1)));
    line.iter().try_for_each(|client| client.request(request.clone()).map(drop))?;
    scene.settle();
    let slots = (scene.unused_id..).take(request.len()).map(|id| (id, ()));
    scene.driver.offer(worker, &profile, slots)?;
    scene.settle();
    let operations = repeat(|count| {
        let client = line.pop_front().context("the line is too short")?;
        let mut ending = Some((granted(&client)?, client));
        count(&mut || {
            ending = None;
            scene.settle();
            Ok(())
        })
    })?;
    drop(line);
    remove_worker(scene, worker)?;
    Ok(operations)
}

/// A request that has to wait, and its cancellation.
fn cancel(scene: &mut Scene) -> Result<u64> {
    let client = scene.pool.client(1);
    repeat(|count| {
        count(&mut || {
            let request = client.request(Request::new().slots(&scene.measured, 1))?;
            scene.settle();
            client.cancel(request);
            scene.settle();
            Ok(())
        })?;
        let answer = answer(&client);
        ensure!(
            matches!(answer, Some(ClientEvent::Failed { error: RequestError::Canceled, .. })),
            "the request ended in {answer:?}"
        );
        Ok(())
    })
}

fn offer(scene: &mut Scene) -> Result<u64> {
    repeat(|count| {
        let worker = register(scene)?;
        want(scene, SLOTS);
        count(&mut || offer_slots(scene, worker))?;
        remove_worker(scene, worker)
    })
}

/// A worker of whose slots a client holds half.
fn worker_loss(scene: &mut Scene) -> Result<u64> {
    let client = scene.pool.client(1);
    repeat(|count| {
        let worker = add_worker(scene)?;
        want(scene, SLOTS / 2);
        client.request(Request::new().slots(&scene.measured, SLOTS / 2))?;
        scene.settle();
        let (mut leases, mut events) = (granted(&client)?, Vec::new());
        count(&mut || {
            scene.driver.remove_worker(worker);
            events = scene.settle();
            leases.clear();
            scene.settle();
            Ok(())
        })?;
        let told = std::iter::from_fn(|| answer(&client));
        let lost = told.filter(|event| matches!(event, ClientEvent::LeaseLost { .. })).count();
        let returned = returned(&events, Cause::Removed);
        ensure!(
            [lost, returned] == [SLOTS / 2; 2],
            "{lost} leases lost, {returned} slots returned"
        );
        want(scene, 0);
        Ok(())
    })
}

/// All slots of one worker fall due together.
fn expiry(scene: &mut Scene) -> Result<u64> {
    repeat(|count| {
        let worker = add_worker(scene)?;
        // A declared pool gives up only slots beyond demand.
        want(scene, 0);
        let mut events = Vec::new();
        scene.clock.advance(2 * IDLE_TIMEOUT);
        count(&mut || {
            events.extend(scene.driver.poll(POLL_BUDGET));
            events.extend(scene.settle());
            Ok(())
        })?;
        let expired = returned(&events, Cause::Idle);
        ensure!(expired == SLOTS, "{expired} slots expired");
        remove_worker(scene, worker)
    })
}

/// A client's message stirs the driver, which has nothing to grant.
fn poll(scene: &mut Scene) -> Result<u64> {
    let client = scene.pool.client(1);
    repeat(|count| {
        client.set_timer(0, client.now() + DAY);
        ensure!(scene.driver.has_work(), "the driver was not stirred");
        count(&mut || {
            ensure!(scene.settle().is_empty(), "something was due");
            Ok(())
        })
    })
}

/// Has the host demand `slots` of the measured profile beyond those that it holds.
fn want(scene: &mut Scene, slots: usize) {
    scene.driver.set_demand(&scene.measured, scene.host_demand + slots);
    scene.settle();
}

fn register(scene: &mut Scene) -> Result<WorkerRef> {
    Ok(scene.driver.register(scene.unused_id, Registration::new())?)
}

fn offer_slots(scene: &mut Scene, worker: WorkerRef) -> Result<()> {
    let slots = (scene.unused_id..).take(SLOTS).map(|id| (id, ()));
    scene.driver.offer(worker, &scene.measured, slots)?;
    scene.settle();
    Ok(())
}

/// A worker with free slots of the measured profile.
fn add_worker(scene: &mut Scene) -> Result<WorkerRef> {
    let worker = register(scene)?;
    want(scene, SLOTS);
    offer_slots(scene, worker)?;
    Ok(worker)
}

fn remove_worker(scene: &mut Scene, worker: WorkerRef) -> Result<()> {
    ensure!(scene.driver.remove_worker(worker), "the worker was gone");
    want(scene, 0);
    Ok(())
}

fn returned(events: &[Event], cause: Cause) -> usize {
    let is_returned =
        |event: &&Event| matches!(event, Event::Returned(slot) if slot.cause == cause);
    events.iter().filter(is_returned).count()
}
