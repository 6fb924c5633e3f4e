//! The part of a job that does not depend on the pool's type or on the scheduler.
//!
//! `tables` has the state and the ways to look at it. Each other file adds one kind of change.
//! None of them calls out: hooks, actions, notes and messages for the pool are queued, and the
//! [`Job`](super::Job) delivers them when the tables are consistent.

mod control;
mod deploy;
mod lifecycle;
mod queues;
mod recovery;
mod reports;
mod tables;

pub(super) use queues::{Command, Hook};
pub use tables::Context;
