//! Flink's configuration and plans.
