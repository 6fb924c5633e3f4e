//! Model-check slotwheel, and your own strategies for it, with [loom](https://docs.rs/loom).
//!
//! Add this crate as a dev-dependency, and call a check from an ordinary `#[test]` function:
//!
//! ```no_run
//! # use slotwheel::placement::Locality as MyPlacement;
//! slotwheel_loom::check_placement(MyPlacement::default);
//! ```
//!
//! | To check | Use |
//! |---|---|
//! | a `Placement` | [`check_placement`], or a [`PlacementCheck`] with invariants of your own |
//! | a `Scheduler` | [`check_scheduler`], or a [`SchedulerCheck`] |
//! | a cluster's `WorkerChoice`, which needs no loom | [`check_worker_choice`], or a [`WorkerChoiceCheck`] |
//! | your own code around a pool | a [`Model`], with [`race`] and [`audit()`] |
//!
//! Plain `cargo test` is enough. The first check builds its test binary again, with
//! `--cfg slotwheel_loom`, in `target/slotwheel-loom`. Each test then runs itself from that binary,
//! and fails unless a model really ran there. The rest of such a test therefore runs twice, and
//! must not use a pool outside a model.
//!
//! Loom sees the kernel, and whatever else takes its atomics and locks from [`slotwheel::sync`].
//! It does not see those of the standard library or of other crates, such as tokio.
//!
//! | Environment variable | Effect |
//! |---|---|
//! | `SLOTWHEEL_LOOM_DEEPER` | is added to the preemption bound of every model |
//! | `SLOTWHEEL_LOOM_TRACE` | if `all`, a failure shows the kernel's steps as well as yours |
//! | `SLOTWHEEL_LOOM_CARGO_ARGS` | further arguments for the second build, such as `--features x` |

mod audit;
mod child;
mod choice;
mod engine;
mod explore;
mod model;
mod placement;
#[cfg(not(slotwheel_loom))]
mod rebuild;
#[doc(hidden)]
pub mod rig;
mod scheduler;
mod survey;

pub use audit::audit;
pub use choice::{Decision, WorkerChoiceCheck, check_worker_choice};
pub use engine::note;
pub use model::{Model, race, race3};
pub use placement::{PlacementCheck, Snapshot, check_placement};
pub use scheduler::{SchedulerCheck, check_scheduler};
