//! Plain threads share a few slots, while the driver runs on a thread of its own.
//!
//!     cargo run --example threads

use std::error::Error;
use std::thread;
use std::time::Duration;

use slotwheel::{Event, Pool, Registration, RequestError, Resources};

const SLOTS: u64 = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let (pool, driver) = Pool::builder().idle_timeout(Duration::from_millis(200)).build()?;
    let (driver, events) = driver.spawn()?;
    let core = pool.profile(Resources::new().with_cpu_millis(1000))?;

    let worker = driver.with(|driver| driver.register(1, Registration::new()))?;
    let tasks: Vec<_> = (0..8)
        .map(|task| {
            // The task takes its place in line here, and its thread blocks until its turn.
            let turn = pool.acquire(&core);
            thread::spawn(move || {
                let lease = turn.wait()?;
                println!("task {task} runs in slot {}", lease.id());
                thread::sleep(Duration::from_millis(10));
                Ok::<_, RequestError>(())
            })
        })
        .collect();
    driver.with(|driver| driver.offer(worker, &core, (0..SLOTS).map(|id| (id, ()))))?;
    for task in tasks {
        task.join().expect("a task panicked")?;
    }

    for event in events.take(SLOTS as usize) {
        if let Event::Returned(slot) = event {
            println!("slot {} goes back to worker {}: {}", slot.id, slot.worker_id, slot.cause);
        }
    }
    Ok(())
}
