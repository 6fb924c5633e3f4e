//! The scheduler for streaming jobs that follow the slots available.

mod bounds;
mod demand;
mod lifecycle;
mod phase;

use std::ops::{RangeBounds, RangeInclusive};
use std::time::Duration;

pub use self::bounds::BoundsError;
use self::demand::Demand;
use self::lifecycle::{Event, Settings, State, Step};
use crate::graph::{Exchange, GraphError, JobGraph, JobType, TaskId, VertexId};
use crate::job::{Attempt, Context, Failover, HookResult, Scheduler, SchedulerError};

/// Runs a streaming job as wide as its share of the pool allows.
///
/// Each vertex has bounds, at first its minimum parallelism and its parallelism. The job starts
/// with the slots that are there, shrinks when a worker is lost or another job needs its share,
/// and grows when slots come. It also moves off slots that only another job is fussy about.
/// If it is preempted, it shrinks at its next checkpoint or else at the deadline, whatever its
/// cooldown. Every rescale or failure restarts all tasks as new attempts, whose
/// deployments name the last completed checkpoint.
///
/// In either [`Mode`](crate::Mode), the slots that it is going to take do not expire as idle.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::{Action, Job};
/// use slotwheel::scheduler::Adaptive;
/// use slotwheel::{Pool, Profile, Registration};
/// use std::time::Duration;
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, (0..3).map(|id| (id, ())))?;
///
/// let mut graph = JobGraph::builder("clicks", JobType::Streaming);
/// graph.vertex(Vertex::new("count").with_parallelism(8));
/// let scheduler = Adaptive::new().start_stabilization(Duration::ZERO);
/// let mut job = Job::new(graph.build()?, scheduler, pool.client(1))?;
///
/// let action = loop {
///     driver.poll(64).for_each(drop);
///     if let Some(action) = job.poll() {
///         break action;
///     }
/// };
/// assert!(matches!(action, Action::Deploy(task) if task.parallelism() == 3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Adaptive {
    settings: Settings,
    reactive: bool,
    default_max_parallelism: Option<u32>,
    demand: Demand,
    state: State,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self::new()
    }
}

impl Adaptive {
    /// A scheduler with Flink's defaults.
    pub fn new() -> Self {
        Self {
            settings: Settings {
                wait_timeout: Duration::from_mins(5),
                start_stabilization: Duration::from_secs(10),
                cooldown: Duration::from_secs(30),
                rescale_stabilization: Duration::from_mins(1),
                max_trigger_delay: None,
                checkpoint_interval: Duration::ZERO,
                max_checkpoint_failures: 2,
            },
            reactive: false,
            default_max_parallelism: None,
            demand: Demand::default(),
            state: State::Submitted,
        }
    }

    /// Reactive mode, which uses every slot that it can get.
    ///
    /// Each upper bound is the vertex's max parallelism. The job starts as soon as it can, and
    /// waits for that without a timeout.
    pub fn reactive() -> Self {
        let scheduler = Self { reactive: true, ..Self::new() };
        scheduler.start_stabilization(Duration::ZERO).wait_timeout(Duration::MAX)
    }

    /// Sets how long the job waits for slots before it starts with what it has, or fails if that
    /// is too little. The default is 5 min, and [`Duration::MAX`] is never.
    pub fn wait_timeout(mut self, timeout: Duration) -> Self {
        self.settings.wait_timeout = timeout;
        self
    }

    /// Sets how long a waiting job that has sufficient slots holds out for all that it desires.
    /// The default is 10 s.
    pub fn start_stabilization(mut self, time: Duration) -> Self {
        self.settings.start_stabilization = time;
        self
    }

    /// Sets the least time from a start to the next rescale. The default is 30 s.
    pub fn cooldown(mut self, time: Duration) -> Self {
        self.settings.cooldown = time;
        self
    }

    /// Sets how long a running job that could rescale holds out for all that it desires. The
    /// default is 1 min.
    pub fn rescale_stabilization(mut self, time: Duration) -> Self {
        self.settings.rescale_stabilization = time;
        self
    }

    /// Tells the scheduler how often the host takes checkpoints, so that a rescale can wait for
    /// the next one. By default it takes none.
    pub fn checkpoint_interval(mut self, interval: Duration) -> Self {
        self.settings.checkpoint_interval = interval;
        self
    }

    /// Sets after how many failed checkpoints a rescale stops waiting for one. The default is 2.
    pub fn max_checkpoint_failures(mut self, failures: u32) -> Self {
        self.settings.max_checkpoint_failures = failures;
        self
    }

    /// Sets the longest that a rescale waits for a checkpoint. The default is one checkpoint
    /// interval more than the [failures allowed](Self::max_checkpoint_failures) take.
    pub fn max_trigger_delay(mut self, delay: Duration) -> Self {
        self.settings.max_trigger_delay = Some(delay);
        self
    }

    /// Sets the max parallelism of the vertices that have none. The default is each one's
    /// [`parallelism_limit`](crate::graph::Vertex::parallelism_limit).
    pub fn default_max_parallelism(mut self, max: u32) -> Self {
        self.default_max_parallelism = Some(max);
        self
    }

    /// The bounds of `vertex`, if this scheduler runs a job that has it.
    pub fn bounds(&self, vertex: VertexId) -> Option<RangeInclusive<u32>> {
        self.demand.bounds().get(vertex.index()).cloned()
    }

    /// Gives some vertices new bounds. Call it through
    /// [`Job::with_scheduler`](crate::job::Job::with_scheduler).
    ///
    /// An open end stands for the vertex's minimum or maximum parallelism. The job rescales as it
    /// would for new slots. If its share cannot cover the new lower bounds, it runs on as it is.
    ///
    /// # Errors
    ///
    /// See [`BoundsError`]. No bound has changed then.
    pub fn set_bounds(
        &mut self,
        cx: &mut Context,
        bounds: impl IntoIterator<Item = (VertexId, impl RangeBounds<u32>)>,
    ) -> Result<(), BoundsError> {
        if self.reactive {
            return Err(BoundsError::Reactive);
        }
        let mut all = self.demand.bounds().to_vec();
        for (id, wanted) in bounds {
            let index = id.index();
            let bounds = all.get_mut(index).ok_or(BoundsError::UnknownVertex { index })?;
            let vertex = cx.graph().vertex(id);
            let limits = bounds::limits(vertex, self.default_max_parallelism);
            *bounds = bounds::resolve(vertex, &wanted, limits)?;
        }
        // The pool answers each declaration with a share, and that is when the change counts.
        self.declare(cx, all);
        Ok(())
    }

    fn declare(&mut self, cx: &mut Context, bounds: Vec<RangeInclusive<u32>>) {
        self.demand = Demand::new(cx.graph(), bounds);
        self.demand.declare(cx);
    }

    fn first_bounds(&self, graph: &JobGraph) -> Result<Vec<RangeInclusive<u32>>, GraphError> {
        let bounds = graph.vertices().map(|(_, vertex)| match vertex.parallelism() {
            _ if self.reactive => Ok(bounds::limits(vertex, self.default_max_parallelism)),
            Some(parallelism) => Ok(vertex.min_parallelism()..=parallelism),
            None => Err(GraphError::OpenParallelism { vertex: vertex.name().to_owned() }),
        });
        bounds.collect()
    }

    fn handle(&mut self, cx: &mut Context, event: Event) -> HookResult {
        Step { settings: &self.settings, demand: &self.demand, cx }.run(&mut self.state, event)
    }
}

fn check(graph: &JobGraph) -> HookResult {
    let refuse =
        |what: &str| Err(SchedulerError::Refused(format!("the adaptive scheduler {what}")));
    if graph.job_type() != JobType::Streaming {
        return refuse("runs only streaming jobs");
    }
    if let Some((_, edge)) = graph.edges().find(|(_, edge)| edge.exchange() != Exchange::Pipelined)
    {
        let [from, to] = [edge.producer(), edge.consumer()].map(|end| graph.vertex(end).name());
        return refuse(&format!("needs pipelined edges, and {from:?} to {to:?} is not one"));
    }
    Ok(())
}

impl Scheduler for Adaptive {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        check(cx.graph())?;
        cx.set_failover(Failover::Full);
        // It asks only for its share, which comes however long another job takes to shrink.
        cx.set_request_timeout(Duration::MAX);
        cx.offer_swaps();
        self.declare(cx, self.first_bounds(cx.graph())?);
        self.state = State::Submitted;
        Ok(())
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, _: &[TaskId]) -> HookResult {
        self.handle(cx, Event::Reset)
    }

    fn on_task_deployed(&mut self, cx: &mut Context, _: &Attempt) -> HookResult {
        match self.state {
            State::Starting { .. } => self.handle(cx, Event::Deployed),
            _ => Ok(()),
        }
    }

    fn on_failover(&mut self, cx: &mut Context, _: &[TaskId]) -> HookResult {
        self.handle(cx, Event::Failover)
    }

    fn on_timer(&mut self, cx: &mut Context, _: u64) -> HookResult {
        self.handle(cx, Event::Timer)
    }

    fn on_share_changed(&mut self, cx: &mut Context) -> HookResult {
        self.handle(cx, Event::Change)
    }

    fn on_checkpoint_completed(&mut self, cx: &mut Context) -> HookResult {
        self.handle(cx, Event::CheckpointCompleted)
    }

    fn on_checkpoint_failed(&mut self, cx: &mut Context) -> HookResult {
        self.handle(cx, Event::CheckpointFailed)
    }
}
