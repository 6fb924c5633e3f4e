//! The permits that one job holds and waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use hashbrown::HashMap;
use slotwheel::time::Timestamp;
use slotwheel::{
    Client, ClientEvent, ClientOptions, OwnedLease, ProfileRef, Request, RequestId, SlotRef,
};

pub(super) struct Permits {
    client: Client,
    profile: ProfileRef,
    are_indefinite: bool,
    /// Those that are not recalled.
    kept: BTreeMap<SlotRef, OwnedLease>,
    recalled: HashMap<SlotRef, (Timestamp, OwnedLease)>,
    /// A request for several permits that are of use only together, and their number.
    bulk: Option<(RequestId, usize)>,
    singles: BTreeSet<RequestId>,
    share: usize,
}

impl Permits {
    pub(super) fn new((client, profile): (Client, ProfileRef), are_indefinite: bool) -> Self {
        let (kept, recalled, bulk, singles, share) = Default::default();
        Self { client, profile, are_indefinite, kept, recalled, bulk, singles, share }
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len() + self.recalled.len()
    }

    pub(super) fn kept(&self) -> usize {
        self.kept.len()
    }

    pub(super) fn share(&self) -> usize {
        self.share
    }

    /// One for each permit that is recalled.
    pub(super) fn deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.recalled.values().map(|recall| recall.0)
    }

    pub(super) fn hasten_recalls(&mut self, latest: Timestamp) {
        self.recalled.values_mut().for_each(|recall| recall.0 = recall.0.min(latest));
    }

    pub(super) fn set_options(&self, options: ClientOptions) {
        self.client.set_options(options);
    }

    pub(super) fn declare(&self, slots: RangeInclusive<usize>) {
        self.client.declare(&self.profile, slots);
    }

    /// Waits for `together` permits at once, and for `singles` more one by one. Says whether that is new.
    pub(super) fn wait_for(&mut self, together: usize, singles: usize) -> bool {
        let before = (self.bulk.map_or(0, |bulk| bulk.1), self.singles.len());
        if before.0 != together {
            self.bulk.take().inspect(|bulk| self.client.cancel(bulk.0));
            self.bulk = (together > 0).then(|| (self.request(together), together));
        }
        for _ in singles..before.1 {
            self.singles.pop_last().inspect(|&request| self.client.cancel(request));
        }
        self.wait_for_at_least(singles);
        before != (together, singles)
    }

    pub(super) fn wait_for_at_least(&mut self, singles: usize) {
        for _ in self.singles.len()..singles {
            self.singles.insert(self.request(1));
        }
    }

    /// Releases all but `len`, the most urgently recalled first. Says whether there were more.
    pub(super) fn truncate(&mut self, len: usize) -> bool {
        let surplus = self.len().saturating_sub(len);
        if surplus > 0 {
            let mut recalled = Vec::from_iter(self.recalled.iter().map(|(&slot, it)| (it.0, slot)));
            recalled.sort_unstable();
            recalled.iter().take(surplus).for_each(|it| _ = self.recalled.remove(&it.1));
            (recalled.len()..surplus).for_each(|_| _ = self.kept.pop_last());
        }
        surplus > 0
    }

    /// Takes in the pool's answers.
    pub(super) fn listen(&mut self) {
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Granted { request, leases, .. } => {
                    self.bulk.take_if(|bulk| bulk.0 == request);
                    self.singles.remove(&request);
                    self.kept.extend(leases.into_iter().map(|lease| (lease.slot(), lease)));
                }
                ClientEvent::Recalled { slot, deadline: Some(deadline), .. } => {
                    let lease = self.kept.remove(&slot).or_else(|| self.end_recall(slot));
                    self.recalled.extend(lease.map(|lease| (slot, (deadline, lease))));
                }
                ClientEvent::RecallEnded { slot, .. } => {
                    let lease = self.end_recall(slot);
                    self.kept.extend(lease.map(|lease| (slot, lease)));
                }
                ClientEvent::Share(share) => self.share = share.total(),
                _ => {}
            }
        }
    }

    fn end_recall(&mut self, slot: SlotRef) -> Option<OwnedLease> {
        self.recalled.remove(&slot).map(|recall| recall.1)
    }

    fn request(&self, permits: usize) -> RequestId {
        let request = Request::new().slots(&self.profile, permits);
        let request = if self.are_indefinite { request.indefinite() } else { request };
        self.client.request(request).expect("the pool is open, and its queue has no limit")
    }
}
