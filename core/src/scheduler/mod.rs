//! The built-in [`Scheduler`](crate::job::Scheduler)s. They use only the public API.

mod default;

pub use default::DefaultScheduler;
