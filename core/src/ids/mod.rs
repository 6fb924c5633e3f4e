//! The ids of things. They lie below all else, so that every layer can name them.

mod graph;
mod pool;

pub use graph::{EdgeId, RegionId, SharingGroupId, TaskId, VertexId};
pub use pool::{DefaultHost, Host, LeaseToken, RequestId, SlotRef, WorkerRef};
