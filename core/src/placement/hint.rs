//! What a request would like.

use smallvec::SmallVec;

use crate::ids::{SlotRef, WorkerRef};

/// Wishes about where a slot should be. They never exclude a slot, and stale handles are ignored.
///
/// ```
/// use slotwheel::placement::Hint;
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let far = driver.register(1, Registration::new())?;
/// let near = driver.register(2, Registration::new())?;
/// driver.offer(far, &any, [(10, ())])?;
/// driver.offer(near, &any, [(20, ())])?;
///
/// let hint = Hint::new().with_preferred_worker(near);
/// let leases = [(); 2].map(|()| pool.try_acquire_with(&any, &hint).expect("a slot is free"));
/// assert_eq!(leases.map(|lease| lease.worker()), [near, far]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Hint {
    previous: Option<SlotRef>,
    /// Most hints name one or two, which then cost no allocation and no further cache miss.
    workers: SmallVec<[WorkerRef; 2]>,
    tag: u64,
    detour: Option<Box<Detour>>,
}

/// What a job asks for a task that should not run where it did before.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Detour {
    avoided: SmallVec<[WorkerRef; 2]>,
    is_optional: bool,
}

impl Hint {
    /// No wishes.
    #[inline]
    pub const fn new() -> Self {
        Self { previous: None, workers: SmallVec::new_const(), tag: 0, detour: None }
    }

    /// Asks for the slot that this work had before.
    pub fn with_previous_slot(mut self, slot: SlotRef) -> Self {
        self.previous = Some(slot);
        self
    }

    /// Asks to be on `worker`, or near it. A worker that is named twice weighs twice as much.
    pub fn with_preferred_worker(mut self, worker: WorkerRef) -> Self {
        self.workers.push(worker);
        self
    }

    /// Passes a number to a strategy of your own. The built-in ones ignore it.
    pub fn with_tag(mut self, tag: u64) -> Self {
        self.tag = tag;
        self
    }

    /// The slot given to [`with_previous_slot`](Self::with_previous_slot).
    #[inline]
    pub fn previous_slot(&self) -> Option<SlotRef> {
        self.previous
    }

    /// The workers given to [`with_preferred_worker`](Self::with_preferred_worker).
    #[inline]
    pub fn preferred_workers(&self) -> &[WorkerRef] {
        &self.workers
    }

    /// The number given to [`with_tag`](Self::with_tag), or zero.
    #[inline]
    pub fn tag(&self) -> u64 {
        self.tag
    }

    /// Has a request get a slot on one of `workers` only if no other is free. `is_optional` says that
    /// nobody depends on its getting any.
    pub(crate) fn avoiding(mut self, workers: &[WorkerRef], is_optional: bool) -> Self {
        let empty = || Box::new(Detour { avoided: SmallVec::new(), is_optional });
        let avoided = &mut self.detour.get_or_insert_with(empty).avoided;
        for worker in workers {
            avoided.extend((!avoided.contains(worker)).then_some(*worker));
        }
        self
    }

    /// The workers that a job would rather not have, because the task has failed or runs there.
    #[inline]
    pub fn avoided(&self) -> &[WorkerRef] {
        self.detour.as_ref().map_or(&[], |detour| &detour.avoided)
    }

    pub(crate) fn is_optional(&self) -> bool {
        self.detour.as_ref().is_some_and(|detour| detour.is_optional)
    }
}
