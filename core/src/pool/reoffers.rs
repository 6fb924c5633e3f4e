//! The ids that a worker has offered while slots that were returned to it are unanswered.
//!
//! Most slots are never restored, and most workers offer nothing meanwhile. So a slot only shares a
//! *shipment* with those that go back beside it, and the record begins with the worker's next offer.

use std::mem;
use std::sync::{Arc, PoisonError, Weak};

use hashbrown::{HashMap, HashSet};

use crate::ids::Host;
use crate::sync::{Mutex, lock};
use crate::table::ProfileRef;

/// Slots of one class that went back with no offer in between.
pub(super) struct Shipment<H: Host> {
    pub(super) profile: ProfileRef,
    pub(super) booking: ProfileRef,
    /// By worker, the first page of what it has offered since. Only the driver takes the lock.
    offers: Mutex<HashMap<u32, Arc<Page<H>>>>,
}

/// The worker's end of a chain of pages. Only shipments keep pages alive, each the page that began
/// after it and all later ones, so the chain reaches back to the oldest of them.
pub(super) struct Reoffers<H: Host> {
    last_page: Weak<Page<H>>,
    /// The worker's last shipment, until it has been given its page.
    shipment: Weak<Shipment<H>>,
}

/// Only the driver takes the lock. Other threads may drop the page.
struct Page<H: Host>(Mutex<Entries<H>>);

struct Entries<H: Host> {
    ids: HashSet<H::SlotId>,
    later: Option<Arc<Page<H>>>,
}

impl<H: Host> Shipment<H> {
    pub(super) fn new(profile: ProfileRef, booking: ProfileRef) -> Self {
        Self { profile, booking, offers: Mutex::default() }
    }

    /// Whether `worker` has offered `id` since its slots of this shipment left.
    pub(super) fn was_offered_since(&self, worker: u32, id: &H::SlotId) -> bool {
        let first = lock(&self.offers).get(&worker).cloned();
        let later = |page: &Arc<Page<H>>| lock(&page.0).later.clone();
        std::iter::successors(first, later).any(|page| lock(&page.0).ids.contains(id))
    }
}

impl<H: Host> Reoffers<H> {
    pub(super) fn new() -> Self {
        Self { last_page: Weak::new(), shipment: Weak::new() }
    }

    /// Notes that a slot of this `worker` goes back in `shipment`.
    #[inline]
    pub(super) fn ship(&mut self, worker: u32, shipment: &Arc<Shipment<H>>) {
        if self.shipment.as_ptr() != Arc::as_ptr(shipment) {
            self.replace_shipment(worker, Arc::downgrade(shipment));
        }
    }

    /// Notes an offer by this `worker`. No further slot may join a shipment that is under way.
    #[inline]
    pub(super) fn record(&mut self, worker: u32, id: &H::SlotId) {
        self.replace_shipment(worker, Weak::new());
        if let Some(page) = self.last_page.upgrade() {
            lock(&page.0).ids.insert(id.clone());
        }
    }

    #[inline]
    fn replace_shipment(&mut self, worker: u32, next: Weak<Shipment<H>>) {
        if let Some(last) = mem::replace(&mut self.shipment, next).upgrade() {
            let page = self.empty_page();
            lock(&last.offers).insert(worker, page);
        }
    }

    /// The page on which the next offer will be recorded.
    fn empty_page(&mut self) -> Arc<Page<H>> {
        let last = match self.last_page.upgrade() {
            Some(last) if lock(&last.0).ids.is_empty() => return last,
            last => last,
        };
        let page = Arc::new(Page(Mutex::new(Entries { ids: HashSet::new(), later: None })));
        if let Some(last) = last {
            lock(&last.0).later = Some(Arc::clone(&page));
        }
        self.last_page = Arc::downgrade(&page);
        page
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
