//! Keeps newcomers away from the slots that waiting requests fit.
//!
//! A request closes its gates and is then served by the driver, which looks for free slots. A
//! release frees its slot and then looks at the gate. With `SeqCst` on both sides, the driver
//! sees the slot or the release sees the gate and wakes the driver.

use super::class::{ClassId, ProfileId};
use super::geometry::MAX_PROFILES;
use crate::sync::AtomicUsize;
use crate::sync::Ordering::SeqCst;

pub(crate) struct Gates {
    /// The sum of `by_requirement`, so that while nobody waits one load says so.
    total: AtomicUsize,
    by_requirement: Box<[AtomicUsize]>,
}

impl Gates {
    pub(super) fn new() -> Self {
        let by_requirement = (0..MAX_PROFILES).map(|_| AtomicUsize::new(0)).collect();
        Self { total: AtomicUsize::new(0), by_requirement }
    }

    pub(crate) fn close(&self, requirement: ProfileId) {
        self.by_requirement[requirement.index()].fetch_add(1, SeqCst);
        self.total.fetch_add(1, SeqCst);
    }

    /// Undoes one [`close`](Self::close).
    pub(crate) fn open(&self, requirement: ProfileId) {
        self.total.fetch_sub(1, SeqCst);
        self.by_requirement[requirement.index()].fetch_sub(1, SeqCst);
    }

    #[inline]
    pub(crate) fn is_closed(&self, class: ClassId) -> bool {
        self.total.load(SeqCst) != 0 && self.is_wanted(class.own())
    }

    #[cold]
    fn is_wanted(&self, own: ProfileId) -> bool {
        let waits = |profile: ProfileId| self.by_requirement[profile.index()].load(SeqCst) != 0;
        own == ProfileId::ANY || waits(own) || waits(ProfileId::UNKNOWN)
    }
}
