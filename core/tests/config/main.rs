//! Reading Flink configurations.
#![cfg(feature = "flink")]

mod files;
mod keys;
mod queues;
mod settings;
