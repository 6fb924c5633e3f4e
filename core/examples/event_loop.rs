//! A host with an event loop of its own, here in virtual time. The pool declares demand, a
//! resource manager starts workers for it, and the slots go back once the work is done.
//!
//!     cargo run --example event_loop

use std::error::Error;
use std::time::Duration;

use slotwheel::time::ManualClock;
use slotwheel::{ClientEvent, Event, Mode, Pool, Profile, Registration, Request};

const SLOTS_A_WORKER: u64 = 2;
const WORKER_START: Duration = Duration::from_secs(20);
const TASK_TIME: Duration = Duration::from_secs(90);

fn main() -> Result<(), Box<dyn Error>> {
    let clock = ManualClock::new();
    let (pool, mut driver) = Pool::builder()
        .mode(Mode::Declared)
        .clock(clock.clone())
        .heartbeat_timeout(Duration::MAX)
        .build()?;
    let any = pool.profile(Profile::Any)?;
    driver.connect_resource_manager(driver.epoch())?;

    let job = pool.client(1);
    job.request(Request::new().slots(&pool.profile(Profile::Unknown)?, 3))?;
    let mut running = Vec::new();
    let mut workers_started = 0;

    // A real host would sleep until the deadline, or until the driver's waker is woken.
    while let Some(deadline) = driver.next_deadline() {
        clock.advance_to(deadline);
        let now = driver.now();
        for event in driver.poll(1024).collect::<Vec<_>>() {
            match event {
                Event::Demand(demand) => {
                    let required: usize = demand.profiles.iter().map(|each| each.required).sum();
                    println!("{now}: {required} slots are required");
                    while workers_started * SLOTS_A_WORKER < required as u64 {
                        driver.set_timer(workers_started, now + WORKER_START);
                        workers_started += 1;
                    }
                }
                Event::Timer(id) => {
                    println!("{now}: worker {id} has started");
                    let worker = driver.register(id, Registration::new())?;
                    let slots = (0..SLOTS_A_WORKER).map(|slot| (id * SLOTS_A_WORKER + slot, ()));
                    if let Err(refusal) = driver.offer(worker, &any, slots) {
                        println!("{now}: {refusal}");
                    }
                }
                Event::Returned(slot) => println!("{now}: slot {} goes: {}", slot.id, slot.cause),
                _ => {}
            }
        }
        while let Some(event) = job.next_event() {
            match event {
                ClientEvent::Granted { leases, .. } => {
                    println!("{now}: the job runs on {} slots", leases.len());
                    running = leases;
                    job.set_timer(0, now + TASK_TIME);
                }
                ClientEvent::Timer(_) => running.clear(),
                ClientEvent::Failed { error, .. } => return Err(error.into()),
                _ => {}
            }
        }
    }
    println!("{}", driver.status());
    Ok(())
}
