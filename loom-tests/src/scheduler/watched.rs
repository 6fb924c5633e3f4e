//! A scheduler whose calls are noted.

use slotwheel::graph::TaskId;
use slotwheel::job::{Attempt, Context, HookResult, Produced, Scheduler};

use crate::survey::Calls;

pub(super) struct Watched<S> {
    pub(super) scheduler: S,
    pub(super) calls: Calls,
}

macro_rules! watch {
    ($($hook:ident($($argument:ident: $type:ty),*);)*) => {
        pub(super) const HOOKS: &[&str] = &[$(stringify!($hook)),*];

        #[warn(clippy::missing_trait_methods, reason = "a new hook must be watched too")]
        impl<S: Scheduler> Scheduler for Watched<S> {
            $(fn $hook(&mut self, cx: &mut Context, $($argument: $type),*) -> HookResult {
                self.calls.add(stringify!($hook));
                self.scheduler.$hook(cx, $($argument),*)
            })*
        }
    };
}

watch! {
    start();
    on_tasks_reset(tasks: &[TaskId]);
    on_failover(tasks: &[TaskId]);
    on_task_deployed(attempt: &Attempt);
    on_task_running(attempt: &Attempt);
    on_task_finished(attempt: &Attempt, produced: &Produced);
    on_task_failed(attempt: &Attempt);
    on_timer(tag: u64);
    on_share_changed();
    on_checkpoint_completed();
    on_checkpoint_failed();
}
