//! `slotwheel simulate`, run as a user runs it.

mod accuracy;
mod answers;
mod bad_input;
mod command;
mod flink_files;
mod jobs;
mod keys;
mod like_flink;
mod on_disk;
mod queues;
mod report;
mod sizes;
mod spark;
mod spark_order;
mod what_if;
