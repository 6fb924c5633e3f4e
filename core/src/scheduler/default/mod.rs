//! The default scheduler.

mod readiness;

use readiness::{Progress, Readiness};

use crate::graph::{JobType, TaskId};
use crate::job::{Attempt, Context, HookResult, Produced, Scheduler, TaskState};

/// Runs a job at its configured parallelism, region by region.
///
/// A region is scheduled once every partition that it reads from outside itself can be read: a
/// blocking one when its producer has finished, a hybrid one when its producer is deployed. It
/// takes its slots all or none, and shares them as the sharing groups say. The regions of a streaming
/// job take theirs together, unless they are [apart](crate::job::JobOptions::regions_apart).
///
/// It refuses a graph with an open parallelism. See [`Job`](crate::job::Job) for an example.
#[derive(Clone, Debug, Default)]
pub struct DefaultScheduler {
    readiness: Readiness,
    /// Whether the regions that are ready ask for their slots as one. Those of a streaming job might
    /// otherwise each hold for good a part that is of no use.
    asks_as_one: bool,
}

impl DefaultScheduler {
    /// A scheduler for one job.
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn advance(&mut self, cx: &mut Context, task: TaskId, progress: Progress) -> HookResult {
        self.readiness.advance(cx.execution(), task, progress);
        if self.readiness.has_ready() { self.schedule_ready(cx) } else { Ok(()) }
    }

    fn schedule_ready(&mut self, cx: &mut Context) -> HookResult {
        let mut together = Vec::new();
        let ready = self.readiness.take_ready();
        cx.make_room(ready.len(), if self.asks_as_one { 1 } else { ready.len() });
        for region in ready {
            // The tasks of a region leave `Created`, and come back to it, together.
            let tasks = cx.execution().region_tasks(region);
            match cx.task_state(tasks[0]) {
                TaskState::Created if self.asks_as_one => together.extend(tasks),
                TaskState::Created => cx.schedule_region(region)?,
                _ => {}
            }
        }
        cx.schedule(&together)
    }
}

impl Scheduler for DefaultScheduler {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.lay_out_as_configured()?;
        self.readiness = Readiness::new(cx.execution());
        self.asks_as_one = cx.graph().job_type() == JobType::Streaming && !cx.has_regions_apart();
        cx.execution().regions().for_each(|region| self.readiness.consider(region));
        self.schedule_ready(cx)
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        tasks.iter().for_each(|&task| self.readiness.consider(cx.execution().region_of(task)));
        self.schedule_ready(cx)
    }

    fn on_failover(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        tasks.iter().for_each(|&task| self.readiness.undo(cx.execution(), task));
        Ok(())
    }

    #[inline]
    fn on_task_deployed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        if !self.readiness.awaits_deployment() {
            return Ok(());
        }
        self.advance(cx, attempt.task(), Progress::Deployed)
    }

    #[inline]
    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        _: &Produced,
    ) -> HookResult {
        self.advance(cx, attempt.task(), Progress::Finished)
    }
}
