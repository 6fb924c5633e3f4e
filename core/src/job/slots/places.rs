//! The slots that a job holds or has asked for.

use hashbrown::HashMap;

use super::lists::List;
use crate::graph::{SharedSlots, SharingGroupId};
use crate::job::slab::Slab;
use crate::{SlotRef, WorkerRef};

#[derive(Debug)]
pub(super) struct Place {
    pub(super) state: PlaceState,
    /// The shared slot that it serves, if it is not one attempt's own.
    pub(super) shared: Option<u32>,
    pub(super) lane: u32,
    pub(super) occupants: List,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum PlaceState {
    /// It is slot number `ordinal` of the request of `bulk`.
    Wanted {
        bulk: u32,
        ordinal: u32,
    },
    Held(SlotRef, WorkerRef),
}

#[derive(Debug, Default)]
pub(super) struct Places {
    pub(super) table: Slab<Place>,
    pub(super) packing: SharedSlots,
    by_shared: Vec<Option<u32>>,
    held: usize,
    /// Only the loss of a slot needs it, so it is kept from the first one on.
    by_slot: Option<HashMap<SlotRef, u32>>,
    /// Places whose leases must be dropped before another is filled.
    pub(super) released: Vec<u32>,
}

impl Places {
    #[inline]
    pub(super) fn of_shared(&self, shared: u32) -> Option<u32> {
        self.by_shared[shared as usize]
    }

    pub(super) fn of_slot(&mut self, slot: SlotRef) -> Option<u32> {
        let held = self.table.iter().filter_map(|(key, place)| match place.state {
            PlaceState::Held(slot, _) => Some((slot, key)),
            PlaceState::Wanted { .. } => None,
        });
        self.by_slot.get_or_insert_with(|| held.collect()).get(&slot).copied()
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub(super) fn open(&mut self, shared: Option<u32>, lane: u32, state: PlaceState) -> u32 {
        let place = self.table.insert(Place { state, shared, lane, occupants: List::EMPTY });
        if let Some(shared) = shared {
            self.by_shared[shared as usize] = Some(place);
        }
        place
    }

    #[inline]
    pub(super) fn fill(&mut self, place: u32, slot: SlotRef, worker: WorkerRef) {
        self.table[place].state = PlaceState::Held(slot, worker);
        self.held += 1;
        self.by_slot.as_mut().map(|by_slot| by_slot.insert(slot, place));
    }

    /// Keeps further attempts out of a place.
    pub(super) fn unshare(&mut self, place: u32) {
        if let Some(shared) = self.table[place].shared.take() {
            self.by_shared[shared as usize] = None;
        }
    }

    #[inline]
    pub(super) fn close_if_empty(&mut self, place: u32) {
        if self.table[place].occupants.is_empty() {
            self.close(place);
        }
    }

    #[inline(always)]
    fn close(&mut self, place: u32) {
        let Place { state, shared, .. } = self.table.remove(place);
        if let Some(shared) = shared {
            self.by_shared[shared as usize] = None;
        }
        if let PlaceState::Held(slot, _) = state {
            self.held -= 1;
            self.by_slot.as_mut().map(|by_slot| by_slot.remove(&slot));
            self.released.push(place);
        }
    }

    pub(super) fn release_kept(&mut self) {
        let held =
            self.table.iter().filter(|(_, place)| matches!(place.state, PlaceState::Held(..)));
        let places: Vec<_> = held.map(|(key, _)| key).collect();
        places.into_iter().for_each(|place| self.close_if_empty(place));
    }

    /// Moves the kept places to a new packing and releases those left over. None may be in use.
    ///
    /// `lanes` has each sharing group's lane.
    pub(super) fn repack(&mut self, packing: SharedSlots, lanes: &[u32]) {
        let old = std::mem::replace(&mut self.packing, packing);
        let kept =
            std::mem::replace(&mut self.by_shared, vec![None; self.packing.count() as usize]);
        if self.table.is_empty() {
            return;
        }
        let groups = || (0..).map(SharingGroupId::from_index).zip(lanes);
        let mut spare = vec![Vec::new(); lanes.len()];
        for (group, &lane) in groups() {
            // A slot keeps its position in its group, and with it most of its tasks' local state.
            let mut positions = self.packing.slots_of(group);
            for shared in old.slots_of(group) {
                match (kept[shared as usize], positions.next()) {
                    (Some(place), Some(position)) => self.share(place, position),
                    (Some(place), None) => spare[lane as usize].push(place),
                    (None, _) => {}
                }
            }
        }
        for (group, &lane) in groups() {
            for shared in self.packing.slots_of(group) {
                if self.of_shared(shared).is_none()
                    && let Some(place) = spare[lane as usize].pop()
                {
                    self.share(place, shared);
                }
            }
        }
        for place in spare.into_iter().flatten() {
            self.table[place].shared = None;
            self.close_if_empty(place);
        }
    }

    fn share(&mut self, place: u32, shared: u32) {
        self.table[place].shared = Some(shared);
        self.by_shared[shared as usize] = Some(place);
    }
}
