//! The pool, through its public API.

mod budgets;
mod ceilings;
mod cost;
mod demand;
mod driver_thread;
mod expiry;
mod fixture;
mod ids;
mod observing;
mod parking;
mod placement;
mod queues;
mod shares;
mod slots;
mod waiting;
mod workers;
