//! `timers` and `timers-far`, and the timer queues that they run on.

#[cfg(feature = "peers")]
pub(super) mod peers;
pub(super) mod queue;
pub(super) mod script;
