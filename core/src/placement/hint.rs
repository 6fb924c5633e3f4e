//! What a request would like.

use smallvec::SmallVec;

use super::origin::Origin;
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
    /// Boxed, since most hints have none of it.
    from_job: Option<Box<FromJob>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct FromJob {
    origin: Option<Origin>,
    /// For a task that should not run where it did before.
    avoided: SmallVec<[WorkerRef; 2]>,
    /// Whether nobody depends on the task's getting a slot. `None` until a worker is avoided.
    is_optional: Option<bool>,
}

impl Hint {
    /// No wishes.
    #[inline]
    pub const fn new() -> Self {
        Self { previous: None, workers: SmallVec::new_const(), tag: 0, from_job: None }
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

    /// Says whom the slot is for. A job does so by itself.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.from_job.get_or_insert_default().origin = Some(origin);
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

    /// The job and the tasks that the slot is for. Every request of a [`Job`](crate::job::Job) has them,
    /// unless the placement [declines](super::Placement::reads_origin).
    #[inline]
    pub fn origin(&self) -> Option<&Origin> {
        self.from_job.as_ref()?.origin.as_ref()
    }

    /// Its origin, which is a copy of `job` if it has had none.
    pub(crate) fn origin_or(&mut self, job: &Origin) -> &mut Origin {
        self.from_job.get_or_insert_default().origin.get_or_insert_with(|| job.clone())
    }

    /// Has a request get a slot on one of `workers` only if no other is free. `is_optional` says that
    /// nobody depends on its getting any.
    pub(crate) fn avoiding(mut self, workers: &[WorkerRef], is_optional: bool) -> Self {
        let from_job = self.from_job.get_or_insert_default();
        from_job.is_optional.get_or_insert(is_optional);
        let avoided = &mut from_job.avoided;
        for worker in workers {
            avoided.extend((!avoided.contains(worker)).then_some(*worker));
        }
        self
    }

    /// The workers that a job would rather not have, because the task has failed or runs there.
    #[inline]
    pub fn avoided(&self) -> &[WorkerRef] {
        self.from_job.as_ref().map_or(&[], |from_job| &from_job.avoided)
    }

    pub(crate) fn is_optional(&self) -> bool {
        self.from_job.as_ref().is_some_and(|from_job| from_job.is_optional == Some(true))
    }
}
