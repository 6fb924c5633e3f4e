//! What a job tells the placement about itself.

use std::sync::Arc;

use crate::graph::{JobGraph, TaskId};
use crate::placement::{Hint, Origin};

/// The names of a job and its vertices, in a form that hints can share.
#[derive(Debug)]
pub(super) struct Names {
    job: Origin,
    vertices: Vec<Arc<str>>,
}

impl Names {
    pub(super) fn new(job: Origin, graph: &JobGraph) -> Self {
        Self { job, vertices: graph.vertices().map(|(_, vertex)| vertex.name().into()).collect() }
    }

    /// Adds `task` to those that `hint` is for.
    pub(super) fn sign(&self, task: TaskId, hint: &mut Hint) {
        let name = Arc::clone(&self.vertices[task.vertex().index()]);
        hint.origin_or(&self.job).add_task(task, name);
    }
}
