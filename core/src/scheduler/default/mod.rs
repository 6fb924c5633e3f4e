//! The default scheduler.

mod readiness;

use readiness::{Progress, Readiness};

use crate::graph::TaskId;
use crate::job::{Attempt, Context, HookResult, Produced, Scheduler, TaskState};

/// Runs a job at its configured parallelism, region by region.
///
/// A region is scheduled once every partition that it reads from outside itself can be read: a
/// blocking one when its producer has finished, a hybrid one when its producer is deployed. It
/// takes its slots all or none, and shares them as the sharing groups say.
///
/// It refuses a graph with an open parallelism. See [`Job`](crate::job::Job) for an example.
#[derive(Clone, Debug, Default)]
pub struct DefaultScheduler {
    readiness: Readiness,
}

impl DefaultScheduler {
    /// A scheduler for one job.
    pub fn new() -> Self {
        Self::default()
    }

    fn advance(&mut self, cx: &mut Context, task: TaskId, progress: Progress) -> HookResult {
        self.readiness.advance(cx.execution(), task, progress);
        self.schedule_ready(cx)
    }

    fn schedule_ready(&mut self, cx: &mut Context) -> HookResult {
        for region in self.readiness.take_ready() {
            // The tasks of a region leave `Created`, and come back to it, together.
            if cx.task_state(cx.execution().region_tasks(region)[0]) == TaskState::Created {
                cx.schedule_region(region)?;
            }
        }
        Ok(())
    }
}

impl Scheduler for DefaultScheduler {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.lay_out_as_configured()?;
        self.readiness = Readiness::new(cx.execution());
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

    fn on_task_deployed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        self.advance(cx, attempt.task(), Progress::Deployed)
    }

    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        _: &Produced,
    ) -> HookResult {
        self.advance(cx, attempt.task(), Progress::Finished)
    }
}
