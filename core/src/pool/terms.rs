//! The terms on which clients and queues share a pool.

/// A client's weight, priority and maximum, for [`Pool::client_in`](crate::Pool::client_in).
///
/// Weight and priority count among the clients and queues that are directly in the same queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ClientOptions {
    pub(crate) weight: u32,
    pub(crate) priority: i32,
    pub(crate) max_slots: usize,
}

impl ClientOptions {
    /// Weight 1, priority 0 and no maximum.
    pub const fn new() -> Self {
        Self { weight: 1, priority: 0, max_slots: usize::MAX }
    }

    /// Its share is in proportion to this, among those of its priority. Zero counts as one.
    pub fn weight(self, weight: u32) -> Self {
        Self { weight: weight.max(1), ..self }
    }

    /// A higher number is served first, and in full.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// The most slots that it may hold, of all profiles together. [`usize::MAX`] is no maximum.
    pub fn max_slots(self, max_slots: usize) -> Self {
        Self { max_slots, ..self }
    }

    #[inline]
    pub(crate) fn has_max(&self) -> bool {
        self.max_slots < usize::MAX
    }
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// A queue's weight, priority and limits, for [`Driver::set_queues`](crate::Driver::set_queues).
///
/// Limits count the slots of all profiles, of all clients in the queue and in the queues below it.
///
/// ```
/// use slotwheel::{ClientOptions, Pool, QueueOptions};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// driver.set_queues([
///     ("ads", QueueOptions::new().weight(2).min_slots(40)),
///     ("ads.reports", QueueOptions::new().min_slots(10).max_slots(20)),
/// ])?;
/// let client = pool.client_in("ads.reports", ClientOptions::new().priority(5))?;
///
/// let error = driver.set_queues([("ads", QueueOptions::new().min_slots(5))]).unwrap_err();
/// assert!(error.to_string().contains("\"ads\""));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct QueueOptions {
    pub(crate) weight: u32,
    pub(crate) priority: i32,
    pub(crate) min_slots: usize,
    pub(crate) max_slots: usize,
    pub(crate) lends: bool,
}

impl QueueOptions {
    /// Weight 1, priority 0, no guarantee and no maximum, as for a queue that was never set.
    pub const fn new() -> Self {
        Self { weight: 1, priority: 0, min_slots: 0, max_slots: usize::MAX, lends: true }
    }

    /// Its share is in proportion to this, among its siblings of one priority. Zero counts as one.
    pub fn weight(self, weight: u32) -> Self {
        Self { weight: weight.max(1), ..self }
    }

    /// Among siblings a higher number is served first, once all have their guarantees.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Its *guarantee*: while it holds fewer slots than this, it goes before any sibling that has
    /// its own. A queue's guarantee must cover those of the queues in it.
    pub fn min_slots(self, slots: usize) -> Self {
        Self { min_slots: slots.min(super::ceiling::MAX_COUNT), ..self }
    }

    /// The most slots that it may hold. [`usize::MAX`] is no maximum.
    pub fn max_slots(self, max_slots: usize) -> Self {
        Self { max_slots, ..self }
    }

    /// Whether others may use what it leaves of its guarantee, as they may by default.
    ///
    /// If not, so many slots are *reserved*: no other client gets them, they count as demand, and
    /// they do not expire.
    pub fn lends(self, lends: bool) -> Self {
        Self { lends, ..self }
    }

    #[inline]
    pub(crate) fn has_max(&self) -> bool {
        self.max_slots < usize::MAX
    }

    /// What it counts as holding even when it holds less.
    #[inline]
    pub(crate) fn reserve(&self) -> usize {
        if self.lends { 0 } else { self.min_slots }
    }
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self::new()
    }
}
