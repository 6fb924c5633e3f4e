//! The scheduler for batch jobs that follow the data produced.

mod divide;
mod forward;
mod layout;
mod parallelism;
mod readiness;
mod sizes;
mod split;

use self::layout::Layout;
pub use self::parallelism::AutoParallelism;
pub use self::readiness::HybridStart;
use self::readiness::{Progress, Readiness};
use crate::graph::{Exchange, JobGraph, JobType, TaskId, VertexId};
use crate::job::{Attempt, Context, HookResult, Produced, Scheduler, SchedulerError, TaskState};

/// Runs a batch job task by task, and sizes each open vertex by the bytes that it must read.
///
/// Every task has a slot of its own and gives it back when it ends, so the job runs on any number
/// of slots. The host reports the bytes that each task [`Produced`], and finds the subpartitions
/// to write and to read in the job's [`ExecutionGraph`](crate::graph::ExecutionGraph).
///
/// ```
/// use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
/// use slotwheel::job::{Action, Job, Produced, Report};
/// use slotwheel::scheduler::AdaptiveBatch;
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, [(0, ())])?;
///
/// let mut graph = JobGraph::builder("word count", JobType::Batch);
/// let split = graph.vertex(Vertex::new("split").with_parallelism(2));
/// let count = graph.vertex(Vertex::new("count"));
/// let words = graph.edge(split, count, Partitioning::Hash, Exchange::Blocking);
/// let mut job = Job::new(graph.build()?, AdaptiveBatch::new(), pool.client(1))?;
///
/// while job.execution().parallelism(count).is_none() {
///     driver.poll(64).for_each(drop);
///     if let Some(Action::Deploy(task)) = job.poll() {
///         job.handle(Report::Finished(task.attempt(), Produced::new().with_bytes(words, 32 << 20)));
///     }
/// }
/// assert_eq!(job.execution().parallelism(count), Some(4)); // 64 MiB at 16 MiB a task
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AdaptiveBatch {
    rule: AutoParallelism,
    fixed_parallelism: Option<u32>,
    pub(super) hybrid_start: Option<HybridStart>,
    layout: Layout,
    readiness: Readiness,
}

impl AdaptiveBatch {
    /// A scheduler with Flink's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how open vertices are sized.
    pub fn auto_parallelism(self, rule: AutoParallelism) -> Self {
        Self { rule, fixed_parallelism: None, ..self }
    }

    /// Gives every open vertex this parallelism, within its own bounds, whatever it must read.
    pub fn fixed_parallelism(self, parallelism: u32) -> Self {
        Self { fixed_parallelism: Some(parallelism), ..self }
    }

    /// Sets when the consumers of hybrid edges may start. An open vertex always waits for all its
    /// producers to finish.
    pub fn hybrid_start(self, start: HybridStart) -> Self {
        Self { hybrid_start: Some(start), ..self }
    }

    /// The bytes that `task` reads, once it is deployed, with every broadcast input counted whole.
    ///
    /// They are unknown for a source, for a task with a hybrid input, and if the host has
    /// reported no bytes for any input of its vertex.
    ///
    /// # Panics
    ///
    /// If `task` or `cx` is not of this scheduler's job.
    pub fn input_bytes(&self, cx: &Context, task: TaskId) -> Option<u64> {
        self.layout.input_bytes(cx, task)
    }

    fn lay_out(&mut self, cx: &mut Context, vertices: Vec<VertexId>) -> HookResult {
        for vertex in self.layout.extend(cx, vertices)? {
            self.readiness.add(cx.execution(), vertex);
            let tasks = cx.execution().tasks(vertex);
            self.schedule(cx, tasks)?;
        }
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context, task: TaskId, to: Progress) -> HookResult {
        let mut ready = Vec::new();
        self.readiness.update(cx.execution(), task, to, &mut ready);
        self.schedule(cx, ready)
    }

    /// Schedules those of `tasks` that may start and have not.
    fn schedule(&self, cx: &mut Context, tasks: impl IntoIterator<Item = TaskId>) -> HookResult {
        for task in tasks {
            if self.readiness.is_ready(cx.execution(), task)
                && cx.task_state(task) == TaskState::Created
            {
                cx.schedule_alone(task)?;
            }
        }
        Ok(())
    }
}

fn check(graph: &JobGraph) -> HookResult {
    let reason = match graph.edges().find(|(_, edge)| edge.exchange() == Exchange::Pipelined) {
        _ if graph.job_type() != JobType::Batch => "runs only batch jobs".to_owned(),
        Some((_, edge)) => {
            let [from, to] = [edge.producer(), edge.consumer()].map(|end| graph.vertex(end).name());
            format!(
                "cannot run the pipelined edge from {from:?} to {to:?}: make it blocking or hybrid"
            )
        }
        None => return Ok(()),
    };
    Err(SchedulerError::Refused(format!("the adaptive batch scheduler {reason}")))
}

impl Scheduler for AdaptiveBatch {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        let graph = cx.graph();
        check(graph)?;
        self.layout = Layout::new(graph, self.rule, self.fixed_parallelism);
        self.readiness = Readiness::new(graph.edges().len(), self.hybrid_start.unwrap_or_default());
        let vertices = graph.topological_order().to_vec();
        self.lay_out(cx, vertices)
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        self.schedule(cx, tasks.iter().copied())
    }

    fn on_task_deployed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        self.advance(cx, attempt.task(), Progress::Deployed)
    }

    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        produced: &Produced,
    ) -> HookResult {
        let sized = self.layout.record(cx, attempt.task(), produced);
        self.advance(cx, attempt.task(), Progress::Finished)?;
        if sized.is_empty() { Ok(()) } else { self.lay_out(cx, sized) }
    }

    fn on_failover(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        tasks.iter().try_for_each(|&task| self.advance(cx, task, Progress::NotDeployed))
    }
}
