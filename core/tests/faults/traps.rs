//! A placement, a waker and a scheduler that do their work, and panic when the test says so.

use std::panic;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::task::Wake;

use slotwheel::SlotRef;
use slotwheel::graph::TaskId;
use slotwheel::job::{
    Attempt, Context, Failure, HookResult, Observer, Produced, Restart, Scheduler,
};
use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, SlotInfo};
use slotwheel::scheduler::AnyScheduler;
use slotwheel::time::Timestamp;

pub(crate) const PLANNED_PANIC: &str = "a planned panic";

/// Counts calls down to a panic. One thread uses it, so no ordering matters.
#[derive(Default)]
pub(crate) struct Fuse {
    calls_left: AtomicU32,
    panics: AtomicU64,
}

impl Fuse {
    /// Zero is never.
    pub(crate) fn panic_at_call(&self, call: u32) {
        self.calls_left.store(call, Relaxed);
    }

    pub(crate) fn panics(&self) -> u64 {
        self.panics.load(Relaxed)
    }

    fn burn(&self) {
        if self.calls_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
            self.panics.fetch_add(1, Relaxed);
            // Unlike `panic!`, this prints nothing.
            panic::resume_unwind(Box::new(PLANNED_PANIC));
        }
    }
}

/// Says that its owner should be polled.
pub(crate) struct Bell {
    has_rung: AtomicBool,
    fuse: Arc<Fuse>,
}

impl Bell {
    pub(crate) fn new(fuse: &Arc<Fuse>) -> Arc<Self> {
        Arc::new(Self { has_rung: AtomicBool::new(true), fuse: Arc::clone(fuse) })
    }

    pub(crate) fn has_rung(&self) -> bool {
        self.has_rung.load(Relaxed)
    }

    pub(crate) fn set(&self, has_rung: bool) {
        self.has_rung.store(has_rung, Relaxed);
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.set(true);
        self.fuse.burn();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Offer,
    Acquire,
    Release,
    Loss,
}

/// Wraps a built-in placement, and writes down its hooks.
pub(crate) struct Spy {
    inner: Box<dyn Placement>,
    fuse: Arc<Fuse>,
    pub(crate) hooks: Mutex<Vec<(Hook, SlotRef)>>,
    /// Proposed in place of the inner one's choice, be it held, unfit or long gone.
    pub(crate) obsession: Mutex<Option<SlotRef>>,
}

impl Spy {
    pub(crate) fn new(inner: Box<dyn Placement>, fuse: &Arc<Fuse>) -> Self {
        Self { inner, fuse: Arc::clone(fuse), hooks: Mutex::default(), obsession: Mutex::default() }
    }
}

macro_rules! spy_on {
    ($($method:ident: $hook:ident),*) => {$(
        fn $method(&self, slot: SlotInfo) {
            self.hooks.lock().unwrap().push((Hook::$hook, slot.slot()));
            self.inner.$method(slot);
            self.fuse.burn();
        }
    )*};
}

impl Placement for Spy {
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        self.fuse.burn();
        let obsession = *self.obsession.lock().unwrap();
        obsession.or_else(|| self.inner.propose(free, hint))
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.inner.on_register(worker, attributes);
        self.fuse.burn();
    }

    fn on_unregister(&self, worker: usize) {
        self.inner.on_unregister(worker);
        self.fuse.burn();
    }

    spy_on!(on_offer: Offer, on_acquire: Acquire, on_release: Release, on_loss: Loss);
}

/// The failures that a job has told of.
#[derive(Default)]
pub(crate) struct Failures(pub(crate) Vec<Failure>);

impl Observer for Failures {
    fn on_failure(&mut self, _: Timestamp, failure: &Failure, _: Option<Restart>) {
        self.0.push(failure.clone());
    }
}

/// Wraps a built-in scheduler. It panics after a hook's work, with that work half delivered.
pub(crate) struct Brittle {
    pub(crate) inner: AnyScheduler,
    pub(crate) fuse: Fuse,
}

macro_rules! forward {
    ($($hook:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $hook(&mut self, cx: &mut Context, $($argument: $type),*) -> HookResult {
            self.inner.$hook(cx, $($argument),*).inspect(|()| self.fuse.burn())
        }
    )*};
}

#[deny(clippy::missing_trait_methods)]
impl Scheduler for Brittle {
    forward! {
        start();
        on_timer(token: u64);
        on_share_changed();
        on_checkpoint_completed();
        on_checkpoint_failed();
        on_failover(tasks: &[TaskId]);
        on_tasks_reset(tasks: &[TaskId]);
        on_task_deployed(attempt: &Attempt);
        on_task_running(attempt: &Attempt);
        on_task_failed(attempt: &Attempt);
        on_task_finished(attempt: &Attempt, produced: &Produced);
    }
}
