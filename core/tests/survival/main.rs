//! Jobs on a cluster that misbehaves: bad workers, drains, mass loss and a coordinator's crash.

mod bad_workers;
mod counting;
mod graphs;
mod kept_slots;
mod preemption;
mod records;
mod resuming;
mod site;
#[path = "../support/size.rs"]
mod size;
mod waiting;
