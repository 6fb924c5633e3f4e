//! The control plane. It has one owner, and races only where it touches a cell's word.
//!
//! Each of these knows only those above it, and the two in one line do not know each other:
//!
//! | | Keeps |
//! |---|---|
//! | `books`, `timers`, `outbox` | the records: supply, demand and shares; the time; events and answers |
//! | `inventory`, `waitlist` | workers and their slots; requests and their order |
//! | `parts` | all of these, and the few steps that need both of the last two |
//! | `mail`, `offer`, `grants` with its `claims`, `timeouts`, `expiry`, `preempt`, `suspects`, `named`, `queues`, `leader` with its `demand`, `levels` | one duty each |
//! | `poll` | the order of those duties, and their budgets |
//! | `desk`, `front` | for a host that serves requests itself; the `Driver`, with the waker |

mod books;
mod budget;
mod claims;
mod demand;
mod desk;
mod expiry;
mod front;
mod grants;
mod inventory;
mod leader;
#[cfg(feature = "metrics")]
mod levels;
mod mail;
mod named;
mod need;
mod offer;
mod outbox;
mod parts;
mod poll;
mod preempt;
mod queues;
mod records;
mod status;
mod suspects;
mod timeouts;
mod timers;
mod waitlist;

pub use desk::{Desk, GrantError};
pub use front::Driver;
pub use status::{ProfileCounts, SlotState, SlotStatus};
