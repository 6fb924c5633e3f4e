//! Reading Apache Flink's files. This module needs the `flink` feature.
//!
//! A [`Config`] holds the scheduling keys of a Flink configuration, and yields the scheduler, the
//! restart strategy and the pool's settings that they describe.

mod cluster;
#[allow(dead_code, reason = "the schedulers read the remaining kinds of value")]
mod config;
mod diagnostic;
mod file;
mod form;
#[allow(dead_code, reason = "the schedulers read the remaining keys")]
mod keys;
mod restart;
mod selection;
mod value;

pub use config::Config;
pub use diagnostic::{ConfigError, Warning};
pub use selection::SchedulerKind;
pub use value::{ValueError, parse_duration, parse_size};
