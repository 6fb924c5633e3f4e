//! A placement that keeps each request in the rack that its hint names.
//!
//!     cargo run --example custom_placement

use std::error::Error;

use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, WorkerSet};
use slotwheel::{Pool, Profile, Registration, SlotRef};

const RACKS: usize = 3;

#[derive(Default)]
struct InRack {
    racks: [WorkerSet; RACKS],
}

impl Placement for InRack {
    /// A full rack proposes nothing, and the kernel then takes any free slot.
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        let rack = self.racks.get(usize::try_from(hint.tag()).ok()?)?;
        rack.find_from(0, |worker| free.on_worker(worker))
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        let number = attributes.label("rack").and_then(|rack| rack.parse::<usize>().ok());
        if let Some(rack) = number.and_then(|number| self.racks.get(number)) {
            rack.set(worker, true);
        }
    }

    fn on_unregister(&self, worker: usize) {
        self.racks.iter().for_each(|rack| rack.set(worker, false));
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let builder = Pool::builder().host::<(String, String, ())>();
    let (pool, mut driver) = builder.placement(InRack::default()).build()?;
    let any = pool.profile(Profile::Any)?;
    for rack in 0..RACKS {
        let name = format!("rack-{rack}-node");
        let registration = Registration::new().label("rack", rack.to_string());
        let worker = driver.register(name.clone(), registration)?;
        driver.offer(worker, &any, (0..2).map(|slot| (format!("{name}/{slot}"), ())))?;
    }

    let in_rack_two = Hint::new().with_tag(2);
    let mut leases = Vec::new();
    for task in 0..3 {
        let lease = pool.try_acquire_with(&any, &in_rack_two).ok_or("no slot is free")?;
        println!("task {task} wants rack 2 and gets {}", lease.id());
        leases.push(lease);
    }
    Ok(())
}
