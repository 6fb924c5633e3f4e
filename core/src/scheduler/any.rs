//! A scheduler chosen at run time.

use super::adaptive::Adaptive;
use super::batch::AdaptiveBatch;
use super::default::DefaultScheduler;
use super::speculative::Speculative;
use crate::graph::TaskId;
use crate::job::{Attempt, Context, HookResult, Produced, Scheduler};

/// Any of the built-in schedulers, for a host that chooses at run time.
///
/// ```
/// use slotwheel::scheduler::{Adaptive, AnyScheduler, DefaultScheduler};
///
/// let choose = |elastic| -> AnyScheduler {
///     if elastic { Adaptive::reactive().into() } else { DefaultScheduler::new().into() }
/// };
/// assert_eq!(choose(true).name(), "Adaptive");
/// assert!(choose(false).as_adaptive_mut().is_none());
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AnyScheduler {
    /// Fixed parallelism, region by region.
    Default(DefaultScheduler),
    /// Streaming jobs that follow the slots available.
    Adaptive(Adaptive),
    /// Batch jobs that follow the data produced.
    AdaptiveBatch(AdaptiveBatch),
    /// The same, with further attempts for slow tasks.
    Speculative(Speculative),
}

impl AnyScheduler {
    /// The name of the variant.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Default(_) => "Default",
            Self::Adaptive(_) => "Adaptive",
            Self::AdaptiveBatch(_) => "AdaptiveBatch",
            Self::Speculative(_) => "Speculative",
        }
    }

    /// The adaptive scheduler, if it is that one, for [`Adaptive::set_bounds`].
    pub fn as_adaptive_mut(&mut self) -> Option<&mut Adaptive> {
        match self {
            Self::Adaptive(adaptive) => Some(adaptive),
            _ => None,
        }
    }
}

macro_rules! conversions {
    ($($variant:ident($scheduler:ty)),*) => {$(
        impl From<$scheduler> for AnyScheduler {
            fn from(scheduler: $scheduler) -> Self {
                Self::$variant(scheduler)
            }
        }
    )*};
}

conversions!(
    Default(DefaultScheduler),
    Adaptive(Adaptive),
    AdaptiveBatch(AdaptiveBatch),
    Speculative(Speculative)
);

macro_rules! delegate {
    ($($hook:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $hook(&mut self, cx: &mut Context, $($argument: $type),*) -> HookResult {
            match self {
                Self::Default(inner) => inner.$hook(cx, $($argument),*),
                Self::Adaptive(inner) => inner.$hook(cx, $($argument),*),
                Self::AdaptiveBatch(inner) => inner.$hook(cx, $($argument),*),
                Self::Speculative(inner) => inner.$hook(cx, $($argument),*),
            }
        }
    )*};
}

// A hook that is added to the trait, and not here, would be swallowed by its default.
#[deny(clippy::missing_trait_methods)]
impl Scheduler for AnyScheduler {
    delegate! {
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
}
