//! What a host needs beside the kernel itself: futures, its own ids, a wire format and metrics.

mod awaiting;
mod metrics;
mod origins;
mod support;
mod wire;
mod worker_ids;
