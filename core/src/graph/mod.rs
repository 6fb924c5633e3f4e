//! Job graphs: what a job is made of, as plain data.
//!
//! A [`JobGraph`] is an acyclic graph of [vertices](Vertex) joined by [edges](Edge). An
//! [`ExecutionGraph`] lays each vertex out as parallel tasks and groups those into regions.
//! Nothing here touches a pool, recurses, or stores a link per pair of tasks.

mod builder;
mod components;
mod disjoint;
mod edge;
mod error;
mod execution;
mod failover;
mod job_graph;
mod layout;
mod lists;
mod packing;
mod regions;
mod vertex;
mod wiring;

pub use crate::ids::{EdgeId, RegionId, SharingGroupId, TaskId, VertexId};
pub use builder::JobGraphBuilder;
pub use edge::{Edge, Exchange, Partitioning};
pub use error::{GraphError, MAX_EDGES, MAX_LINKS, MAX_TASKS, MAX_VERTICES};
pub use execution::ExecutionGraph;
pub(crate) use failover::Activity;
pub use job_graph::{JobGraph, JobType};
pub use packing::{Packing, SharedSlots};
pub use vertex::{SharingGroup, Vertex};
pub use wiring::{Read, Reads};
