//! The pool: its lock-free data plane (`handle`, `lease`), its sequential control plane
//! (`driver`), and the queues between clients and the driver (`mailbox`, `inbox`, `reply`).

mod builder;
mod ceiling;
mod client;
mod counts;
mod driver;
mod error;
mod event;
mod handle;
mod inbox;
mod kernel;
mod lease;
mod mailbox;
#[cfg(feature = "metrics")]
mod metrics;
mod notice;
mod outlook;
mod pending;
mod polled;
mod queue_plan;
mod registration;
mod reoffers;
mod reply;
mod request;
mod request_error;
mod series;
mod share;
mod terms;
#[cfg(feature = "driver-thread")]
mod thread;
mod waiters;

pub use builder::PoolBuilder;
pub use client::Client;
pub use counts::Counts;
pub use driver::{Desk, Driver, GrantError, ProfileCounts, SlotState, SlotStatus};
pub use error::{
    BuildError, OfferError, Refusal, RefusedSlot, RegisterError, ReserveError, WrongEpoch,
};
pub use event::{Cause, Demand, Event, Events, LostLease, ProfileDemand, ReturnedSlot};
pub use handle::Pool;
pub use inbox::ClientEvent;
pub use lease::{Lease, OwnedLease};
pub(crate) use mailbox::Ground;
#[cfg(feature = "metrics")]
pub(crate) use metrics::Level;
pub use notice::{ClientRef, Notice, Terms};
pub(crate) use outlook::Outlook;
pub use pending::{Acquire, AcquireAll};
pub(crate) use polled::{Pace, Polled, next_event};
pub use queue_plan::QueueError;
#[cfg(feature = "flink")]
pub(crate) use queue_plan::{QueuePlan, check_name as check_queue_name};
pub use registration::Registration;
pub use request::{Arrangement, Request};
pub use request_error::{Limit, Obstacle, RequestError, WaitReason};
pub(crate) use series::Series;
pub use share::Share;
pub(crate) use share::WantedBack;
pub use terms::{ClientOptions, QueueOptions};
#[cfg(feature = "driver-thread")]
pub use thread::{DriverThread, EventReceiver};
