//! The policy of a job.

use super::attempt::Attempt;
use super::context::Context;
use super::failure::SchedulerError;
use super::report::Produced;
use crate::graph::TaskId;

/// What a [`Scheduler`]'s hooks return. An error fails the job.
pub type HookResult = Result<(), SchedulerError>;

/// Decides which tasks of a job run, when, and how wide.
///
/// A scheduler proposes and the job checks, so a mistake cannot lose a slot or count a result
/// twice. A hook that panics fails the job, as an error does.
///
/// Hooks never nest. What one does shows in the [`Context`] at once, and what follows from it
/// comes as later hooks. None is called once the job is ending.
///
/// ```
/// use slotwheel::graph::TaskId;
/// use slotwheel::job::{Context, HookResult, Scheduler};
///
/// /// Runs the whole job at once.
/// struct Eager;
///
/// impl Scheduler for Eager {
///     fn start(&mut self, cx: &mut Context) -> HookResult {
///         cx.lay_out_as_configured()?;
///         cx.schedule_all()
///     }
///
///     fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
///         cx.schedule(tasks)
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Scheduler {
    /// The job begins, with nothing laid out. An error here is returned by
    /// [`Job::new`](super::Job::new).
    fn start(&mut self, cx: &mut Context) -> HookResult;

    /// A failover's backoff and cancellations are over, and `tasks` can be scheduled again.
    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult;

    /// `tasks` are restarting, and their results no longer count.
    ///
    /// This overtakes other hooks, and those about the tasks' old attempts are dropped. So it may
    /// name tasks whose deployment or finish the scheduler has not heard of.
    fn on_failover(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        Ok(())
    }

    /// An attempt has a slot, and the host is told to start it.
    fn on_task_deployed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        Ok(())
    }

    /// An attempt's worker reports that it runs.
    fn on_task_running(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        Ok(())
    }

    /// A task has finished. Of several concurrent attempts, only the first gets here.
    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        produced: &Produced,
    ) -> HookResult {
        Ok(())
    }

    /// An attempt has failed. The job sees to the failover, if one is needed.
    fn on_task_failed(&mut self, cx: &mut Context, attempt: &Attempt) -> HookResult {
        Ok(())
    }

    /// The time of [`Context::set_timer`] has come.
    fn on_timer(&mut self, cx: &mut Context, tag: u64) -> HookResult {
        Ok(())
    }

    /// The pool has answered [`Context::declare`], or [`Context::share`] has changed.
    fn on_share_changed(&mut self, cx: &mut Context) -> HookResult {
        Ok(())
    }

    /// A checkpoint has completed, and is later than any before it.
    fn on_checkpoint_completed(&mut self, cx: &mut Context) -> HookResult {
        Ok(())
    }

    /// A checkpoint has failed, or a savepoint has and the job runs on.
    fn on_checkpoint_failed(&mut self, cx: &mut Context) -> HookResult {
        Ok(())
    }
}
