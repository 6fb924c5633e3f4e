//! The resource manager: workers state a capacity, and slots are cut from it as they are asked for.
//!
//! ```
//! use slotwheel::cluster::{Cluster, WorkerSpec};
//! use slotwheel::{Constraint, Profile, Resources};
//!
//! let (pool, mut cluster) = Cluster::fixed().build()?;
//! let capacity = Resources::new().with_cpu_millis(8000).with_devices("gpu", 2);
//! cluster.add_worker(1, WorkerSpec::new(capacity).label("region", "paris"))?;
//!
//! let task = Resources::new().with_cpu_millis(2000).with_device_shares("gpu", 1, 250);
//! let task = pool.profile(Profile::from(task).on(Constraint::equals("region", "paris")))?;
//! let pending = pool.acquire(&task);
//! while cluster.has_work() {
//!     cluster.poll(1024).for_each(|event| println!("{event:?}"));
//! }
//! let lease = pending.wait()?;
//! assert_eq!((*lease.worker_id(), lease.payload().devices("gpu")), (1, &[0][..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Only the cluster knows what fits, so it also decides who is served, at the pool's [desk](crate::Desk).
//! Clients and jobs use the pool as ever.

mod agenda;
mod backoff;
mod books;
mod builder;
mod choice;
mod comebacks;
mod error;
mod event;
mod fleet;
mod forecast;
mod front;
mod link;
mod minimums;
mod rounds;
mod scaling;
mod spec;
mod steps;

pub use builder::ClusterBuilder;
pub use choice::{BestFit, Spread, Unstranded, WorkerChoice};
pub use error::{ClusterError, WorkerError};
pub use event::{ClusterEvent, ClusterHost, Cut, WorkerName};
pub use fleet::{Need, Proposal, Resource, Room, Rooms};
pub use front::Cluster;
pub use spec::{Kind, Launch, WorkerSpec};
