//! Regions and restarts, through a running job.
