//! Importing Flink's job details, job plans and stream graphs.

mod facts;
mod reading;
