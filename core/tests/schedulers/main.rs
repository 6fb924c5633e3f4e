//! The adaptive, adaptive batch and speculative schedulers, each driving jobs on a real pool.

mod adaptive;
mod batch;
mod cluster;
mod fair_shares;
mod graphs;
mod profiles;
#[cfg(feature = "flink")]
mod requirements;
mod speculative;
mod storms;
