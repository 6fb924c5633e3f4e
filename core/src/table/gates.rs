//! Keeps newcomers away from the slots that waiting requests fit.
//!
//! A request closes its gates and is then served by the driver, which looks for free slots. A
//! release frees its slot and then looks at the gate. With `SeqCst` on both sides, the driver
//! sees the slot, or the release sees the gate and reports the slot's profile to the driver.

use super::class::ClassId;
use crate::fit::{MAX_PROFILES, ProfileId, ProfileSet};
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU32, AtomicU64, AtomicUsize};

pub(crate) struct Gates {
    /// The sum of `by_requirement`, so that while nobody waits one load says so.
    total: AtomicUsize,
    by_requirement: Box<[AtomicU32]>,
    /// The profiles of slots that were freed behind a closed gate. A release writes here and then
    /// reads the signal, while the driver lowers that and then reads here, so this is `SeqCst` too.
    freed: Box<[AtomicU64; ProfileSet::WORDS]>,
}

impl Gates {
    pub(super) fn new() -> Self {
        let by_requirement = (0..MAX_PROFILES).map(|_| AtomicU32::new(0)).collect();
        Self { total: AtomicUsize::new(0), by_requirement, freed: Box::default() }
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
    pub(super) fn is_any_closed(&self) -> bool {
        self.total.load(SeqCst) != 0
    }

    #[inline]
    pub(crate) fn is_closed(&self, class: ClassId) -> bool {
        self.is_any_closed() && self.is_wanted(class.own())
    }

    /// Notes that a slot of `own` has been freed behind its gate.
    pub(super) fn report_freed(&self, own: ProfileId) {
        let (word, bit) = ProfileSet::locate(own);
        self.freed[word].fetch_or(bit, SeqCst);
    }

    /// Moves the profiles that have been reported to `into`.
    pub(crate) fn take_freed(&self, into: &mut ProfileSet) {
        for (position, word) in self.freed.iter().enumerate() {
            if word.load(SeqCst) != 0 {
                into.insert_word(position, word.swap(0, SeqCst));
            }
        }
    }

    #[cold]
    fn is_wanted(&self, own: ProfileId) -> bool {
        let waits = |profile: ProfileId| self.by_requirement[profile.index()].load(SeqCst) != 0;
        own.requirements().is_none_or(|requirements| requirements.into_iter().any(waits))
    }
}
