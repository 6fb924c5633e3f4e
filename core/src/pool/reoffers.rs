//! The ids that a worker has offered while slots that were returned to it are unanswered.

use std::sync::{Arc, PoisonError, Weak};

use hashbrown::HashSet;

use crate::ids::Host;
use crate::sync::{Mutex, lock};

/// The worker's end of a chain of pages. Only returned slots keep pages alive, each the page that
/// began when it left and all later ones, so the chain reaches back to the oldest of them.
pub(super) struct Reoffers<H: Host>(Weak<Page<H>>);

/// A returned slot's end of that chain.
pub(super) struct OffersSince<H: Host>(Arc<Page<H>>);

/// Only the driver takes the lock. Other threads may drop the page.
struct Page<H: Host>(Mutex<Entries<H>>);

struct Entries<H: Host> {
    ids: HashSet<H::SlotId>,
    later: Option<Arc<Page<H>>>,
}

impl<H: Host> Reoffers<H> {
    pub(super) fn new() -> Self {
        Self(Weak::new())
    }

    #[inline]
    pub(super) fn record(&self, id: &H::SlotId) {
        if let Some(page) = self.0.upgrade() {
            lock(&page.0).ids.insert(id.clone());
        }
    }

    /// Has offers recorded from now on, for as long as the result lives.
    pub(super) fn watch(&mut self) -> OffersSince<H> {
        let last = match self.0.upgrade() {
            Some(last) if lock(&last.0).ids.is_empty() => return OffersSince(last),
            last => last,
        };
        let page = Arc::new(Page(Mutex::new(Entries { ids: HashSet::new(), later: None })));
        if let Some(last) = last {
            lock(&last.0).later = Some(Arc::clone(&page));
        }
        self.0 = Arc::downgrade(&page);
        OffersSince(page)
    }
}

impl<H: Host> OffersSince<H> {
    pub(super) fn contains(&self, id: &H::SlotId) -> bool {
        let later = |page: &Arc<Page<H>>| lock(&page.0).later.clone();
        std::iter::successors(Some(Arc::clone(&self.0)), later)
            .any(|page| lock(&page.0).ids.contains(id))
    }
}

impl<H: Host> Page<H> {
    fn take_later(&mut self) -> Option<Arc<Self>> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).later.take()
    }
}

/// In a loop, since a long chain would overflow the stack.
impl<H: Host> Drop for Page<H> {
    fn drop(&mut self) {
        let mut later = self.take_later();
        while let Some(mut page) = later.and_then(Arc::into_inner) {
            later = page.take_later();
        }
    }
}
