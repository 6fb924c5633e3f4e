//! Whom a slot is for.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::ids::TaskId;

/// The job, and the tasks, that a slot is asked for. A placement gets it from [`Hint::origin`](super::Hint::origin).
///
/// ```
/// use slotwheel::SlotRef;
/// use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, WorkerSet};
///
/// /// Puts the vertex "sort" of every job on a fast disk, if one is free.
/// #[derive(Default)]
/// struct SortOnSsd(WorkerSet);
///
/// impl Placement for SortOnSsd {
///     fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
///         hint.origin()?.tasks().find(|&(_, vertex)| vertex == "sort")?;
///         self.0.find_from(0, |worker| free.on_worker(worker))
///     }
///
///     fn on_register(&self, worker: usize, attributes: &Attributes) {
///         self.0.set(worker, attributes.label("disk") == Some("ssd"));
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Origin {
    job: u64,
    job_name: Arc<str>,
    tasks: SmallVec<[(TaskId, Arc<str>); 1]>,
}

impl Origin {
    /// A job, as yet without tasks. A [`Job`](crate::job::Job) makes its own; this is for testing a
    /// placement, and for hosts that request slots themselves.
    pub fn new(job_number: u64, job_name: impl Into<Arc<str>>) -> Self {
        Self { job: job_number, job_name: job_name.into(), tasks: SmallVec::new() }
    }

    /// Adds a task, with the name of its vertex.
    pub fn with_task(mut self, task: TaskId, vertex_name: impl Into<Arc<str>>) -> Self {
        self.add_task(task, vertex_name.into());
        self
    }

    /// The job's [number](crate::job::Job::number).
    pub fn job_number(&self) -> u64 {
        self.job
    }

    /// The name of the job's graph.
    pub fn job_name(&self) -> &str {
        &self.job_name
    }

    /// The tasks that wait for the slot, each with the name of its vertex. There are several if they
    /// share it, and others of their sharing group may join them later. There are none when a job
    /// shrinks, and the placement chooses which slots it keeps.
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = (TaskId, &str)> {
        self.tasks.iter().map(|(task, name)| (*task, &**name))
    }

    pub(crate) fn add_task(&mut self, task: TaskId, vertex_name: Arc<str>) {
        self.tasks.push((task, vertex_name));
    }
}
