//! The kernel's models. `docs/verification.md` says which promise each of them holds.
//!
//! Slots 0 to 9 belong to worker 0, and 10 to 19 to worker 1. Each offer goes to the emptiest
//! shard. The first thread of a race is at home in shard 0, and the second in shard 1.

mod awaiting;
mod bitmap;
mod checker;
mod expiry;
mod freeze;
mod jobs;
mod parking;
mod placement;
mod preemption;
mod reuse;
mod standard;
mod stock;
mod table;
mod tokens;
mod waiting;

use slotwheel_loom::Model;

/// A plain `cargo test` halves each bound, which is many times as quick.
fn sized(bound: u8) -> u8 {
    if std::env::var_os("SLOTWHEEL_THOROUGH").is_some() { bound } else { bound / 2 }
}

/// A model with the usual bound.
fn new_model(name: impl Into<String>) -> Model {
    Model::new(name).preemptions(sized(4))
}
