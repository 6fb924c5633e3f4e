//! Job graphs: what a job is made of, as plain data.
//!
//! A [`JobGraph`] is an acyclic graph of [vertices](Vertex), each of which runs as a number of
//! parallel tasks, joined by [edges](Edge). Nothing here touches a pool.

mod builder;
mod disjoint;
mod edge;
mod error;
mod ids;
mod job_graph;
mod lists;
mod vertex;

pub use builder::JobGraphBuilder;
pub use edge::{Edge, Exchange, Partitioning};
pub use error::{GraphError, MAX_EDGES, MAX_LINKS, MAX_TASKS, MAX_VERTICES};
pub use ids::{EdgeId, SharingGroupId, VertexId};
pub use job_graph::{JobGraph, JobType};
pub use vertex::{SharingGroup, Vertex};
