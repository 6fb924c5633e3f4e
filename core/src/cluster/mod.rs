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
//! Clients and jobs use the pool as they would any other, with two differences:
//!
//! - Ask for a size, or for [`Unknown`](crate::Profile::Unknown) to get a worker's default slot.
//!   [`Any`](crate::Profile::Any) describes a slot that is offered, and a cluster cuts none.
//! - `try_acquire` gets only slots that have been cut already, such as [warm](Cluster::keep_warm) ones.
//!
//! An elastic cluster also says which workers to start and to stop:
//!
//! ```
//! use slotwheel::Resources;
//! use slotwheel::cluster::{Cluster, ClusterEvent, Kind, WorkerSpec};
//!
//! let cpus = |count: u64| Resources::new().with_cpu_millis(1000 * count);
//! let kind = Kind::new("general", WorkerSpec::new(cpus(8)), 0..=10);
//! let (pool, mut cluster) = Cluster::elastic([kind]).build()?;
//! let pending = pool.acquire(&pool.profile(cpus(2))?);
//! while cluster.has_work() {
//!     // The events borrow the cluster, so take them out before answering.
//!     for event in Vec::from_iter(cluster.poll(1024)) {
//!         match event {
//!             // A real host starts a machine, and adds the worker once it is there.
//!             ClusterEvent::Start { spec, .. } => _ = cluster.add_worker(1, *spec)?,
//!             ClusterEvent::GiveUp { launch, .. } => println!("call {launch:?} off"),
//!             ClusterEvent::Stop { worker_id, .. } => println!("stop worker {worker_id}"),
//!             _ => {}
//!         }
//!     }
//! }
//! assert_eq!(*pending.wait()?.worker_id(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
