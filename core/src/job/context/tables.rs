//! The state of a job, and the ways to look at it.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::queues::{Command, Hook};
use crate::graph::{Exchange, ExecutionGraph, JobGraph, JobType, TaskId, VertexId};
use crate::job::action::{Action, Outcome};
use crate::job::alarms::Alarms;
use crate::job::attempt::{Attempt, AttemptId};
use crate::job::observer::Note;
use crate::job::options::JobOptions;
use crate::job::restart::RestartTracker;
use crate::job::slots::{Lanes, Slots};
use crate::job::state::{JobState, TaskState};
use crate::job::tasks::Tasks;
use crate::time::Timestamp;
use crate::{Profile, Share, WorkerRef};

/// A job as its [`Scheduler`](crate::job::Scheduler) sees and steers it.
///
/// Calls that change something check their arguments and return an error. Calls that only look
/// panic on a vertex or task that is not there, unless their answer is an `Option` or a list.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::Job;
/// use slotwheel::scheduler::DefaultScheduler;
///
/// let (pool, _driver) = slotwheel::Pool::builder().build()?;
/// let mut graph = JobGraph::builder("five tasks", JobType::Batch);
/// let work = graph.vertex(Vertex::new("work").with_parallelism(5));
/// let job = Job::new(graph.build()?, DefaultScheduler::new(), pool.client(1))?;
///
/// let cx = job.context();
/// assert_eq!(cx.execution().parallelism(work), Some(5));
/// assert_eq!((cx.finished_tasks(work), cx.held_slots()), (0, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Context {
    pub(in crate::job) now: Timestamp,
    pub(in crate::job) options: JobOptions,
    pub(super) state: JobState,
    /// Set once the job is ending. It ends when its last attempt does.
    pub(in crate::job) outcome: Option<Outcome>,
    pub(in crate::job) tasks: Tasks,
    pub(in crate::job) slots: Slots,
    pub(in crate::job) alarms: Alarms,
    pub(super) share: Option<Share>,

    pub(super) restarts: RestartTracker,
    pub(super) failovers: HashMap<u32, PendingFailover>,
    pub(super) last_failover: u32,
    pub(super) last_global_failure: Option<u64>,
    pub(super) has_selective_edge: bool,

    pub(super) checkpoint: Option<u64>,
    pub(super) last_failed_checkpoint: Option<u64>,
    /// The request for a savepoint that is awaited.
    pub(super) savepoint: Option<u32>,
    pub(super) last_savepoint: u32,

    pub(super) hooks: VecDeque<Hook>,
    pub(super) actions: VecDeque<Action>,
    pub(in crate::job) commands: Vec<Command>,
    /// `None` if nobody observes the job.
    pub(in crate::job) notes: Option<VecDeque<(Timestamp, Note)>>,
    /// Empty between calls, and kept for its allocation.
    pub(super) scratch: Vec<u32>,
}

/// Tasks that wait to be reset.
#[derive(Debug)]
pub(super) struct PendingFailover {
    /// A later failover may have claimed some of these.
    pub(super) tasks: Vec<TaskId>,
    /// How many of them are still its own.
    pub(super) owned: usize,
    /// The live attempts of those, plus one until the backoff is over.
    pub(super) awaited: usize,
    pub(super) keeps_slots: bool,
}

impl Context {
    pub(in crate::job) fn new(
        graph: &JobGraph,
        mut options: JobOptions,
        lanes: Lanes,
        now: Timestamp,
        observed: bool,
    ) -> Self {
        let mut exchanges = graph.edges().map(|(_, edge)| edge.exchange());
        // Otherwise a kept slot could be the one that a producer needs in order to run again.
        options.keep_slots &= graph.job_type() == JobType::Streaming
            && exchanges.clone().all(|exchange| exchange == Exchange::Pipelined);
        Self {
            now,
            state: JobState::Running,
            outcome: None,
            tasks: Tasks::new(graph),
            slots: Slots::new(lanes),
            alarms: Alarms::default(),
            share: None,
            restarts: RestartTracker::new(options.restart_strategy.clone()),
            failovers: HashMap::new(),
            last_failover: 0,
            last_global_failure: None,
            has_selective_edge: exchanges.any(|exchange| exchange == Exchange::HybridSelective),
            checkpoint: options.resume_from,
            last_failed_checkpoint: None,
            savepoint: None,
            last_savepoint: 0,
            hooks: VecDeque::new(),
            actions: VecDeque::new(),
            commands: Vec::new(),
            notes: observed.then(|| [(now, Note::State(JobState::Running))].into()),
            scratch: Vec::new(),
            options,
        }
    }

    #[inline]
    pub(super) fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push_back((self.now, note()));
        }
    }

    /// The time on the pool's clock when the host last gave the job something to do.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The job's state.
    pub fn state(&self) -> JobState {
        self.state
    }

    /// The job's graph.
    #[inline]
    pub fn graph(&self) -> &JobGraph {
        self.tasks.execution.graph()
    }

    /// The graph as it is laid out now.
    #[inline]
    pub fn execution(&self) -> &ExecutionGraph {
        &self.tasks.execution
    }

    /// Whether no attempt is live and no task is restarting.
    pub fn is_quiet(&self) -> bool {
        self.tasks.live.is_empty() && self.failovers.is_empty()
    }

    /// The state of a task that is laid out.
    #[inline]
    pub fn task_state(&self, task: TaskId) -> TaskState {
        self.tasks.row(task).state
    }

    /// The attempts of `task` that have not ended, newest first.
    pub fn attempts(&self, task: TaskId) -> impl Iterator<Item = Attempt> {
        self.tasks.keys(task).map(|key| self.tasks.live[key].attempt)
    }

    /// Every attempt that has not ended. A host can check these against what its workers run.
    pub fn live_attempts(&self) -> impl Iterator<Item = Attempt> {
        self.tasks.live.iter().map(|(_, live)| live.attempt)
    }

    /// Whether the tasks of `vertex` may have several attempts at once, which none may before
    /// [`enable_concurrent_attempts`](Self::enable_concurrent_attempts).
    pub fn allows_concurrent_attempts(&self, vertex: VertexId) -> bool {
        self.tasks.is_raceable(vertex)
    }

    /// The same as [`Job::result`](crate::job::Job::result).
    pub fn result(&self, task: TaskId) -> Option<(AttemptId, WorkerRef)> {
        self.tasks.result(task)
    }

    /// How many tasks of `vertex` are finished.
    #[inline]
    pub fn finished_tasks(&self, vertex: VertexId) -> u32 {
        self.tasks.counts(vertex).finished
    }

    /// How many slots the job holds, those kept for restarting tasks included.
    pub fn held_slots(&self) -> u32 {
        self.slots.held() as u32
    }

    /// How many slots of `profile` the job may have, those that it holds included. Zero until the
    /// pool has answered [`declare`](Self::declare).
    pub fn share(&self, profile: &Profile) -> u32 {
        let slots = self.share.as_ref().zip(self.slots.profile(profile));
        slots.map_or(0, |(share, profile)| share.of(profile).try_into().unwrap_or(u32::MAX))
    }

    /// The checkpoint or savepoint that a task would resume from now.
    pub fn latest_checkpoint(&self) -> Option<u64> {
        self.checkpoint
    }
}
