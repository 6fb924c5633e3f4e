//! A lock-free scheduling kernel: a pool for millions of slots, and schedulers to run jobs on it.
//!
//! The kernel does no I/O and needs no thread or runtime. The host tells it what has happened, and
//! collects what to do.
//!
//! - A [`Pool`] is shared by any number of threads, which acquire and release slots without a lock.
//! - Its [`Driver`] has one owner, and keeps the workers, their offers, demand and all timers.
//! - A [`Client`] is one user of the pool, with a fair share of it.
//! - A [`cluster`] cuts the pool's slots from workers that state a capacity.
//! - A [`job`] runs a [`graph`] of tasks on a client, under one of the [`scheduler`]s.
//!
//! ```
//! use slotwheel::{Pool, Registration, Resources};
//!
//! // This worker sends no heartbeats, and never wants its slots back.
//! let never = std::time::Duration::MAX;
//! let (pool, mut driver) = Pool::builder().heartbeat_timeout(never).idle_timeout(never).build()?;
//! let small = pool.profile(Resources::new().with_cpu_millis(1000))?;
//!
//! let worker = driver.register(1, Registration::new())?;
//! driver.offer(worker, &small, (0..8).map(|id| (id, ())))?;
//!
//! let lease = pool.try_acquire(&small).expect("eight slots are free");
//! println!("run the task in slot {} of worker {}", lease.id(), lease.worker_id());
//! drop(lease);
//!
//! for event in driver.poll(1024) {
//!     println!("to do: {event:?}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `driver-thread` | `Driver::spawn`, a thread that runs the driver |
//! | `flink` | readers for Flink's configuration files and job plans |
//! | `metrics` | `PoolBuilder::metrics`, which has the driver report through the `metrics` crate |
//! | `serde` | `Serialize` and `Deserialize` for ids, [reports](job::Report), [deployments](job::Deployment) and the entries of a job's [record](job::Record) |
//! | `tracing` | events from the driver, and its status at debug level every 60 s |

pub mod cluster;
mod collections;
mod fit;
#[cfg(feature = "flink")]
pub mod flink;
pub mod graph;
mod ids;
pub mod job;
pub mod placement;
mod pool;
mod profile;
pub mod scheduler;
pub mod sync;
mod table;
pub mod time;

pub use fit::Mode;
pub use ids::{DefaultHost, Host, LeaseToken, RequestId, SlotRef, WorkerRef};
pub use pool::*;
pub use profile::{Constrained, Constraint, Profile, Resources};
pub use table::{ProfileRef, TooManyProfiles};

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../guide.md")]
struct Guide;
