//! Job graphs, jobs and the default scheduler, through the public API.

mod cluster;
mod examples;
mod failover;
mod graphs;
mod life_cycle;
mod packing;
mod random;
mod restarts;
mod scale;
#[path = "../support/size.rs"]
mod size;
mod slots;
mod strategies;
mod support;
mod threads;
