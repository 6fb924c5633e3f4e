//! `slotwheel simulate`, run as a user runs it.

mod bad_input;
mod command;
mod jobs;
mod queues;
mod report;
mod sizes;
mod spark;
mod what_if;
