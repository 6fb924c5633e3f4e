//! Configuration, and the rules of the adaptive and batch schedulers.

mod adaptive_parallelism;
mod batch_parallelism;
#[path = "../../schedulers/cluster.rs"]
mod cluster;
mod rescale_timing;
mod selection;
mod slow_tasks;
mod values;
