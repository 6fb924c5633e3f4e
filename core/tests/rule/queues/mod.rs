//! The rule with queues, priorities, limits and preemption.

mod model;
mod preemption;
mod serving;
mod site;
