//! Reading Flink configurations.
#![cfg(feature = "flink")]

mod files;
mod keys;
mod settings;
