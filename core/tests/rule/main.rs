//! The one rule for who is served, against a slow model of it, on seeded random pools.

mod grants;
mod model;
mod queues;
mod shares;
mod site;
#[path = "../support/size.rs"]
mod size;
