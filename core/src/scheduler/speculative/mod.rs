//! Further attempts for the slow tasks of a batch job.

mod blame;
mod detector;
mod watch;

use std::time::Duration;

use self::blame::Blame;
pub use self::detector::{Baseline, SlowTaskDetector, TaskTime};
use self::watch::{Time, Watch, time_of};
use super::batch::{AdaptiveBatch, HybridStart};
use crate::graph::TaskId;
use crate::job::{Attempt, AttemptState, Context, HookResult, Produced, Scheduler, SchedulerError};

const CHECK_TIMER: u64 = 0;
/// How many attempts of one task may wait for a slot, however many it may have.
const MAX_WAITING_ATTEMPTS: u32 = 8;

/// Wraps [`AdaptiveBatch`], and races its slow tasks against further attempts on other workers.
///
/// The first attempt to finish is the one whose result counts, and the job cancels the others.
/// The workers of slow attempts are [blocked on suspicion](Context::suspect_worker) for a time, for
/// every job on the pool. A task that is slow on two workers blames neither.
///
/// ```
/// use slotwheel::Pool;
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::{Job, JobState};
/// use slotwheel::scheduler::{AdaptiveBatch, SlowTaskDetector, Speculative};
/// use std::time::Duration;
///
/// let mut graph = JobGraph::builder("render", JobType::Batch);
/// graph.vertex(Vertex::new("frames").with_parallelism(100));
///
/// let scheduler = Speculative::new(AdaptiveBatch::new())
///     .detector(SlowTaskDetector::new().lower_bound(Duration::from_secs(10)))
///     .max_concurrent_attempts(3);
/// let (pool, _driver) = Pool::builder().build()?;
/// let job = Job::new(graph.build()?, scheduler, pool.client(1))?;
/// assert_eq!(job.state(), JobState::Running);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Speculative {
    batch: AdaptiveBatch,
    check_interval: Duration,
    block_duration: Duration,
    max_concurrent_attempts: u32,
    watch: Watch,
    blame: Blame,
    check_pending: bool,
}

impl Default for Speculative {
    fn default() -> Self {
        Self::new(AdaptiveBatch::new())
    }
}

impl Speculative {
    /// Adds speculation to `batch`, with Flink's defaults.
    ///
    /// A consumer must not read from an attempt that may yet lose, so a task has no
    /// [result](crate::job::Job::result) until it has finished. Hybrid edges therefore default to
    /// [`HybridStart::OneProducerFinished`], and the job is refused if `batch` asks for less.
    pub fn new(mut batch: AdaptiveBatch) -> Self {
        batch.hybrid_start.get_or_insert(HybridStart::OneProducerFinished);
        Self {
            batch,
            check_interval: Duration::from_secs(1),
            block_duration: Duration::from_mins(1),
            max_concurrent_attempts: 2,
            watch: Watch::default(),
            blame: Blame::default(),
            check_pending: false,
        }
    }

    /// Sets what counts as slow. The job is refused if a setting of `detector` is out of range.
    pub fn detector(mut self, detector: SlowTaskDetector) -> Self {
        self.watch.detector = detector;
        self
    }

    /// Sets the time between checks, which is at least 1 ms. The default is 1 s.
    pub fn check_interval(self, interval: Duration) -> Self {
        Self { check_interval: interval.max(Duration::from_millis(1)), ..self }
    }

    /// Sets how long a worker stays blocked after the last check that found a slow attempt on it.
    /// The default is 1 min. Zero blocks none, and a further attempt then lands on the slow worker
    /// if no other has a free slot.
    pub fn block_duration(self, block_duration: Duration) -> Self {
        Self { block_duration, ..self }
    }

    /// Sets how many attempts a slow task may have at once, the first included. The default is 2.
    pub fn max_concurrent_attempts(self, max_concurrent_attempts: u32) -> Self {
        Self { max_concurrent_attempts, ..self }
    }

    /// The scheduler that is wrapped.
    pub fn batch(&self) -> &AdaptiveBatch {
        &self.batch
    }

    fn check(&mut self, cx: &mut Context) -> HookResult {
        let slow = self.watch.slow_attempts(cx, |task| self.batch.input_bytes(cx, task));
        if !self.block_duration.is_zero() {
            self.blame.assign(cx, &slow, cx.now() + self.block_duration);
        }
        for task in slow.iter().map(Attempt::task) {
            if cx.allows_concurrent_attempts(task.vertex()) {
                for _ in 0..self.missing_attempts(cx, task) {
                    cx.schedule_alone(task)?;
                }
            }
        }
        Ok(())
    }

    fn missing_attempts(&self, cx: &Context, task: TaskId) -> u32 {
        let count = |state| cx.attempts(task).filter(|a| a.state() == state).count() as u32;
        let racing = cx.attempts(task).count() as u32 - count(AttemptState::Canceling);
        let room = MAX_WAITING_ATTEMPTS.saturating_sub(count(AttemptState::Scheduled));
        self.max_concurrent_attempts.saturating_sub(racing).min(room)
    }

    /// No timer runs while nothing is deployed.
    fn plan_check(&mut self, cx: &mut Context) {
        if !self.check_pending && !self.watch.is_idle() {
            self.check_pending = true;
            cx.set_timer(CHECK_TIMER, cx.now() + self.check_interval);
        }
    }
}

impl Scheduler for Speculative {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.enable_concurrent_attempts()?;
        self.batch.start(cx)?;
        let reads_too_early = self.batch.hybrid_start == Some(HybridStart::ProducersDeployed);
        let too_early = "speculation needs hybrid consumers to wait for finished producers";
        if let Some(flaw) = reads_too_early.then_some(too_early).or(self.watch.detector.flaw()) {
            return Err(SchedulerError::Refused(flaw.to_owned()));
        }
        self.watch.start(cx.graph().vertices().len());
        self.blame = Blame::default();
        self.check_pending = false;
        Ok(())
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        self.batch.on_tasks_reset(cx, tasks)
    }

    fn on_task_deployed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        self.watch.deployed(attempt);
        self.plan_check(cx);
        self.batch.on_task_deployed(cx, attempt)
    }

    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        produced: &Produced,
    ) -> HookResult {
        let taken = time_of(attempt, cx.now(), self.batch.input_bytes(cx, attempt.task()));
        let time = if attempt.is_replayed() { Time::Unknown } else { Time::Taken(taken) };
        self.watch.set_time(cx, attempt.task(), time);
        self.blame.forget(attempt.task());
        self.batch.on_task_finished(cx, attempt, produced)
    }

    fn on_failover(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        tasks.iter().for_each(|&task| self.watch.set_time(cx, task, Time::Unfinished));
        self.batch.on_failover(cx, tasks)
    }

    fn on_timer(&mut self, cx: &mut Context, _: u64) -> HookResult {
        self.check_pending = false;
        self.check(cx)?;
        self.plan_check(cx);
        Ok(())
    }
}
