//! Reading Apache Flink's files. This module needs the `flink` feature.
//!
//! A [`Config`] holds the scheduling keys of a Flink configuration, and yields the scheduler, the
//! restart strategy and the pool's settings that they describe.

mod cluster;
mod config;
mod diagnostic;
mod file;
mod form;
mod keys;
mod plan;
mod queues;
mod requirements;
mod restart;
mod scheduling;
mod selection;
mod sharing;
mod value;

pub use config::Config;
pub use diagnostic::{ConfigError, Warning};
pub use plan::{Plan, PlanError, PlanFormat};
pub use requirements::RequirementsError;
pub use selection::SchedulerKind;
pub use value::{ValueError, parse_duration, parse_size};
