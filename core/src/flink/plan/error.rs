//! Why a plan is refused.

use crate::flink::diagnostic::Quoted;
use crate::graph::GraphError;

/// Why a [`Plan`](super::Plan) cannot be read. A message is one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The input exceeds 64 MiB.
    #[error("a plan may have at most 64 MiB")]
    TooLarge,
    /// The input ends in the middle of its JSON.
    #[error("the plan is cut off at line {line}")]
    #[non_exhaustive]
    CutOff {
        /// Where it ends, counted from 1.
        line: usize,
    },
    /// The input is not JSON, or a field has a value that it cannot take.
    #[error("invalid plan: {0}")]
    Malformed(String),
    /// The input is JSON, but none of the [formats](super::PlanFormat).
    #[error(
        "the JSON has no plan nodes, so it is not Flink's job details, job plan or stream graph"
    )]
    UnknownFormat,
    /// A node reads from this id, which no node has.
    #[error("no node has the id {}, which is named as an input", Quoted(.0))]
    UnknownNode(String),
    /// Several nodes have this id.
    #[error("several nodes have the id {}", Quoted(.0))]
    RepeatedNode(String),
    /// The nodes do not make a job: they form a cycle, for example.
    #[error(transparent)]
    Graph(#[from] GraphError),
}
