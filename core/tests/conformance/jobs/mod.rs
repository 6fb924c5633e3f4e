//! Regions and restarts, through a running job.

#[allow(dead_code)]
#[path = "../../jobs/cluster.rs"]
mod cluster;
mod regions;
mod restart_backoff;
