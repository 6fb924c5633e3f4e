//! Other Rust pools.

pub(crate) mod array_queue;
pub(crate) mod async_pools;
pub(crate) mod mutex_wheel;
