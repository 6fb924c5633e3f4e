//! The slots that a job holds or has asked for.

use std::mem;
use std::ops::{Index, IndexMut};

use hashbrown::HashMap;

use super::lanes::Lanes;
use super::lists::List;
use crate::graph::{SharedSlots, SharingGroupId, TaskId};
use crate::job::slab::Slab;
use crate::pool::{Outlook, WantedBack};
use crate::{Profile, SlotRef, WorkerRef};

#[derive(Debug)]
pub(in crate::job) struct Place {
    pub(super) state: PlaceState,
    /// The shared slot that it serves or has served, if it is not one attempt's own.
    pub(super) shared: Option<u32>,
    pub(super) lane: u32,
    pub(super) occupants: List,
    /// Whether it may be kept empty for restarting tasks.
    may_be_kept: bool,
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

impl Place {
    #[inline]
    pub(super) fn held(&self) -> Option<(SlotRef, WorkerRef)> {
        if let PlaceState::Held(slot, worker) = self.state { Some((slot, worker)) } else { None }
    }
}

#[derive(Debug, Default)]
pub(in crate::job) struct Places {
    table: Slab<Place>,
    packing: SharedSlots,
    /// Where further attempts of each shared slot go.
    by_shared: Vec<Option<u32>>,
    held: usize,
    /// By the index of a slot, the place that it last filled. Nothing is ever taken out.
    by_slot: HashMap<u32, u32>,
    /// Those that are held only because a task has turned them down. Some may have gone since.
    declined: Vec<SlotRef>,
    /// Places whose leases must be dropped before another is filled.
    released: Vec<u32>,
}

impl Places {
    pub(in crate::job) fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub(in crate::job) fn shared_slot(&self, task: TaskId) -> Option<u32> {
        self.packing.slot_of(task)
    }

    #[inline]
    pub(super) fn of_shared(&self, shared: u32) -> Option<u32> {
        self.by_shared[shared as usize]
    }

    /// The place of a shared slot and its worker, if the job holds it.
    pub(in crate::job) fn held_for(&self, shared: u32) -> Option<(u32, WorkerRef)> {
        let place = self.of_shared(shared)?;
        Some((place, self.table[place].held()?.1))
    }

    pub(in crate::job) fn of_slot(&self, slot: SlotRef) -> Option<u32> {
        let place = *self.by_slot.get(&slot.index)?;
        (self.table.get(place)?.held()?.0 == slot).then_some(place)
    }

    /// The slots of `profile` that the whole layout needs, and those of them that are held.
    pub(in crate::job) fn needed_and_held(
        &self,
        profile: &Profile,
        lanes: &Lanes,
    ) -> (usize, usize) {
        let lane = lanes.find(profile);
        let groups = groups(lanes).filter(|&(_, other)| Some(other) == lane);
        let places = self.table.iter().map(|(_, place)| place);
        let held = places.filter(|place| Some(place.lane) == lane && place.held().is_some());
        (groups.map(|(group, _)| self.packing.slots_of(group).len()).sum(), held.count())
    }

    /// Whether a slot that would fit `profile` is held for another, which other slots fit too.
    pub(in crate::job) fn diverts(
        &self,
        profile: &Profile,
        lanes: &Lanes,
        outlook: &Outlook,
    ) -> bool {
        let Some(wanted) = lanes.profile(profile).map(|profile| profile.id) else { return false };
        self.table.iter().any(|(_, place)| {
            let requirement = lanes.lanes[place.lane as usize].profile.id;
            let own = place.held().and_then(|(slot, _)| outlook.profile_of(slot));
            requirement != wanted && own.is_some_and(|own| own != requirement && own.fits(wanted))
        })
    }

    #[inline]
    pub(super) fn open(&mut self, shared: Option<u32>, lane: u32, state: PlaceState) -> u32 {
        let (occupants, may_be_kept) = (List::EMPTY, shared.is_some());
        let place = self.table.insert(Place { state, shared, lane, occupants, may_be_kept });
        if let Some(shared) = shared {
            self.by_shared[shared as usize] = Some(place);
        }
        place
    }

    #[inline]
    pub(super) fn fill(&mut self, place: u32, slot: SlotRef, worker: WorkerRef) {
        self.table[place].state = PlaceState::Held(slot, worker);
        self.held += 1;
        self.by_slot.insert(slot.index, place);
    }

    /// Closes an empty place, or if it is on a `shunned` worker holds it for no attempt until
    /// [`release_declined`](Self::release_declined).
    pub(super) fn decline(&mut self, place: u32, shunned: &[WorkerRef]) {
        let Some((slot, _)) = self.table[place].held().filter(|at| shunned.contains(&at.1)) else {
            return self.close(place);
        };
        self.unshare(place);
        self.table[place].shared = None;
        self.declined.push(slot);
    }

    pub(in crate::job) fn release_declined(&mut self) {
        for slot in mem::take(&mut self.declined) {
            self.of_slot(slot).inspect(|&place| self.close_if_empty(place));
        }
    }

    /// Keeps further attempts out of a place.
    pub(in crate::job) fn unshare(&mut self, place: u32) {
        let entry = &mut self.table[place];
        entry.may_be_kept = false;
        if let Some(shared) = entry.shared {
            self.by_shared[shared as usize].take_if(|current| *current == place);
        }
    }

    /// Lets further attempts of a shared slot into a place.
    pub(super) fn share(&mut self, place: u32, shared: u32) {
        (self.table[place].shared, self.table[place].may_be_kept) = (Some(shared), true);
        self.by_shared[shared as usize] = Some(place);
    }

    /// The pool has lost the place's slot.
    pub(in crate::job) fn lose(&mut self, place: u32) {
        self.recall(place, false);
    }

    /// Has the place go as soon as it is empty. Unless it `stays_shared`, no further attempt joins it.
    pub(in crate::job) fn recall(&mut self, place: u32, stays_shared: bool) {
        self.table[place].may_be_kept = false;
        if !stays_shared {
            self.unshare(place);
        }
        self.close_if_empty(place);
    }

    /// An occupant has left. With `keep`, the job holds on to a place that this leaves empty.
    #[inline]
    pub(super) fn note_left(&mut self, place: u32, keep: bool) {
        if !(keep && self.table[place].may_be_kept) {
            self.close_if_empty(place);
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
            self.by_shared[shared as usize].take_if(|current| *current == place);
        }
        if let PlaceState::Held(..) = state {
            self.held -= 1;
            self.released.push(place);
        }
    }

    #[inline]
    pub(super) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    /// The places whose leases are about to be dropped.
    pub(in crate::job) fn released(&self) -> &[u32] {
        &self.released
    }

    /// Gives the places whose leases must be dropped.
    #[inline]
    pub(super) fn take_released(&mut self, release: impl FnMut(u32)) {
        self.released.iter().copied().for_each(release);
        self.released.clear();
    }

    pub(in crate::job) fn release_kept(&mut self) {
        let held = self.table.iter().filter(|(_, place)| place.held().is_some());
        let places: Vec<_> = held.map(|(key, _)| key).collect();
        places.into_iter().for_each(|place| self.close_if_empty(place));
    }

    /// The shared places that hold what the pool wants back, from the last position on.
    pub(in crate::job) fn wanted_back(
        &self,
        wanted: &[WantedBack],
        lanes: &Lanes,
        outlook: &Outlook,
    ) -> impl Iterator<Item = u32> {
        wanted.iter().flat_map(move |wanted| {
            let is_wanted = move |&place: &u32| {
                let place = &self.table[place];
                lanes.lanes[place.lane as usize].profile.id == wanted.requirement
                    && place.held().and_then(|at| outlook.profile_of(at.0)) == Some(wanted.own)
            };
            self.by_shared.iter().rev().flatten().copied().filter(is_wanted).take(wanted.slots)
        })
    }

    /// Moves the kept places to a new packing, and releases those that are `wanted` back or left
    /// over. None may be in use. Says whether any was wanted back.
    pub(super) fn repack(
        &mut self,
        packing: SharedSlots,
        wanted: &[WantedBack],
        lanes: &Lanes,
        outlook: &Outlook,
    ) -> bool {
        let wanted_back: Vec<_> = self.wanted_back(wanted, lanes, outlook).collect();
        wanted_back.iter().for_each(|&place| self.close(place));
        self.release_surplus(&packing, lanes, outlook);

        let old = mem::replace(&mut self.packing, packing);
        let kept = mem::replace(&mut self.by_shared, vec![None; self.packing.count() as usize]);
        if !self.table.is_empty() {
            self.carry_over(&old, &kept, lanes);
        }
        !wanted_back.is_empty()
    }

    /// Keeps no more places in each lane than `new` has use for: those that the placement prefers.
    fn release_surplus(&mut self, new: &SharedSlots, lanes: &Lanes, outlook: &Outlook) {
        // By lane: how many it needs, and those that it has. Where the placement has no opinion the
        // first are chosen, so those that can keep their position come first.
        let mut by_lane = vec![(0, Vec::new(), Vec::new()); lanes.lanes.len()];
        for (group, lane) in groups(lanes) {
            let (needed, staying, moving) = &mut by_lane[lane as usize];
            let (width, mut old) = (new.slots_of(group).len(), self.packing.slots_of(group));
            *needed += width;
            staying.extend(old.by_ref().take(width).filter_map(|shared| self.of_shared(shared)));
            moving.extend(old.filter_map(|shared| self.of_shared(shared)));
        }
        for (needed, mut places, moving) in by_lane {
            places.extend(moving);
            if places.len() > needed {
                let slot = |&place: &u32| self.table[place].held().expect("nothing is asked for").0;
                let chosen = outlook.choose(&Vec::from_iter(places.iter().map(slot)), needed);
                let surplus = places.into_iter().zip(chosen).filter(|(_, is_chosen)| !is_chosen);
                surplus.for_each(|(place, _)| self.close(place));
            }
        }
    }

    /// Gives each place that was `kept` under the `old` packing a position in the present one.
    fn carry_over(&mut self, old: &SharedSlots, kept: &[Option<u32>], lanes: &Lanes) {
        let mut spare = vec![Vec::new(); lanes.lanes.len()];
        for (group, lane) in groups(lanes) {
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
        for (group, lane) in groups(lanes) {
            for shared in self.packing.slots_of(group) {
                if self.of_shared(shared).is_none()
                    && let Some(place) = spare[lane as usize].pop()
                {
                    self.share(place, shared);
                }
            }
        }
    }
}

/// Each sharing group with its lane.
fn groups(lanes: &Lanes) -> impl Iterator<Item = (SharingGroupId, u32)> {
    (0..).map(SharingGroupId::from_index).zip(lanes.of_group.iter().copied())
}

impl Index<u32> for Places {
    type Output = Place;

    #[inline]
    fn index(&self, place: u32) -> &Place {
        &self.table[place]
    }
}

impl IndexMut<u32> for Places {
    #[inline]
    fn index_mut(&mut self, place: u32) -> &mut Place {
        &mut self.table[place]
    }
}
