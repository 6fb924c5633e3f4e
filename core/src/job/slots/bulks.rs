//! Bulks of attempts, from their scheduling until they are seated.

use std::iter;
use std::vec::Drain;

use hashbrown::HashMap;

use super::lanes::Lanes;
use super::places::{PlaceState, Places};
use super::rings::{Ring, Rings};
use crate::graph::{SharedSlots, SharingGroupId, TaskId};
use crate::job::slab::Slab;
use crate::placement::Hint;
use crate::{Profile, ProfileRef, Request, RequestId, SlotRef, WorkerRef};

/// What an attempt needs, and where it is.
#[derive(Clone, Copy, Debug)]
struct Member {
    shared: Option<u32>,
    lane: u32,
    at: Position,
}

#[derive(Clone, Copy, Debug)]
enum Position {
    Bulk(u32),
    Place(u32),
}

#[derive(Debug)]
struct Bulk {
    members: Ring,
    lane: u32,
    /// In its lane's backlog or parked. If it loses all members, it goes when its turn comes.
    queued: bool,
    /// An earlier request timed out although enough slots existed.
    was_busy: bool,
}

/// A request that the pool has yet to answer.
#[derive(Debug)]
struct Asking {
    id: Option<RequestId>,
    /// Higher for a later request.
    serial: u64,
    /// Its places, in the order asked for.
    wanted: Ring,
    /// Bulks that need one of those places too.
    parked: Vec<u32>,
}

/// What a bulk needs when its turn has come.
#[derive(Clone, Copy, Debug)]
pub(in crate::job) enum Turn {
    /// Nothing: [`Slots::seat`] it.
    Ready(u32),
    /// Send [`Slots::request`], and then call `asked` or `refused`.
    Ask(u32),
}

/// Attempts are named by their keys in the table of live attempts.
#[derive(Debug)]
pub(in crate::job) struct Slots {
    lanes: Lanes,
    places: Places,
    bulks: Slab<Bulk>,
    members: Vec<Member>,
    member_rings: Rings,
    place_rings: Rings,
    /// By bulk.
    asking: HashMap<u32, Asking>,
    by_request: HashMap<RequestId, u32>,
    serial: u64,
    /// The pool's queue was full, and no request has left it since.
    paused: bool,
    withdrawn: Vec<RequestId>,
    /// The places of the grant at hand.
    filled: Vec<u32>,
    /// For the request at hand, up to the last place that has one.
    hints: Vec<Option<Hint>>,
}

impl Slots {
    pub(in crate::job) fn new(lanes: Lanes) -> Self {
        Self {
            lanes,
            places: Places::default(),
            bulks: Slab::default(),
            members: Vec::new(),
            member_rings: Rings::default(),
            place_rings: Rings::default(),
            asking: HashMap::new(),
            by_request: HashMap::new(),
            serial: 0,
            paused: false,
            withdrawn: Vec::new(),
            filled: Vec::new(),
            hints: Vec::new(),
        }
    }

    pub(in crate::job) fn profile(&self, profile: &Profile) -> Option<&ProfileRef> {
        Some(&self.lanes.lanes[self.lanes.find(profile)? as usize].profile)
    }

    pub(in crate::job) fn held(&self) -> usize {
        self.places.held()
    }

    /// The slots of `profile` that the whole layout needs, and those of them that are held.
    pub(in crate::job) fn needed_and_held(&self, profile: &Profile) -> (usize, usize) {
        let lane = self.lanes.find(profile);
        let groups = (0..).map(SharingGroupId::from_index).zip(&self.lanes.of_group);
        let groups = groups.filter(|&(_, &other)| Some(other) == lane);
        let held = self.places.table.iter().filter(|(_, place)| {
            Some(place.lane) == lane && matches!(place.state, PlaceState::Held(..))
        });
        (groups.map(|(group, _)| self.places.packing.slots_of(group).len()).sum(), held.count())
    }

    pub(in crate::job) fn shared_slot(&self, task: TaskId) -> Option<u32> {
        self.places.packing.slot_of(task)
    }

    pub(in crate::job) fn repack(&mut self, packing: SharedSlots) {
        self.places.repack(packing, &self.lanes.of_group);
    }

    pub(in crate::job) fn release_kept(&mut self) {
        self.places.release_kept();
    }

    /// The requests to cancel, and the places whose leases must be dropped.
    pub(in crate::job) fn take_returns(&mut self) -> (Drain<'_, RequestId>, Drain<'_, u32>) {
        (self.withdrawn.drain(..), self.places.released.drain(..))
    }

    /// Makes room for attempts with keys below `bound`.
    pub(in crate::job) fn make_room(&mut self, bound: usize) {
        self.members.reserve(bound.saturating_sub(self.members.len()));
        self.member_rings.make_room(bound);
    }

    /// Queues an empty bulk, in the lane of `group`.
    pub(in crate::job) fn open_bulk(&mut self, group: SharingGroupId) -> u32 {
        let lane = self.lanes.of_group[group.index()];
        let bulk = self.bulks.insert(Bulk {
            members: Ring::default(),
            lane,
            queued: true,
            was_busy: false,
        });
        self.lanes.lanes[lane as usize].backlog.push_back(bulk);
        bulk
    }

    pub(in crate::job) fn join(
        &mut self,
        bulk: u32,
        key: u32,
        group: SharingGroupId,
        shared: Option<u32>,
    ) {
        let lane = self.lanes.of_group[group.index()];
        let member = Member { shared, lane, at: Position::Bulk(bulk) };
        if self.members.len() <= key as usize {
            self.members.resize(key as usize + 1, member);
        }
        self.members[key as usize] = member;
        self.member_rings.push(&mut self.bulks[bulk].members, key);
    }

    /// An attempt has ended. With `keep`, the job holds on to a shared slot that it leaves empty.
    pub(in crate::job) fn leave(&mut self, key: u32, keep: bool) {
        match self.members[key as usize].at {
            Position::Place(place) => {
                let entry = &mut self.places.table[place];
                self.member_rings.remove(&mut entry.occupants, key);
                if !keep || entry.shared.is_none() {
                    self.places.close_if_empty(place);
                }
            }
            Position::Bulk(bulk) => {
                let entry = &mut self.bulks[bulk];
                self.member_rings.remove(&mut entry.members, key);
                if entry.members.is_empty() && !entry.queued {
                    let request = self.stop_asking(bulk);
                    self.withdrawn.extend(request);
                    self.bulks.remove(bulk);
                }
            }
        }
    }

    /// The place of a member, if the job holds it or is asking for it.
    #[inline]
    fn place_of(&self, key: u32) -> Option<u32> {
        match self.members[key as usize] {
            Member { at: Position::Place(place), .. } => Some(place),
            Member { shared, .. } => self.places.of_shared(shared?),
        }
    }

    /// Where a seated attempt is.
    pub(in crate::job) fn seat_of(&self, key: u32) -> Option<(u32, SlotRef, WorkerRef)> {
        let Position::Place(place) = self.members[key as usize].at else { return None };
        let PlaceState::Held(slot, worker) = self.places.table[place].state else { return None };
        Some((place, slot, worker))
    }

    pub(in crate::job) fn next_turn(&mut self) -> Option<Turn> {
        while !self.paused {
            let bulk = self.lanes.pop()?;
            let members = self.bulks[bulk].members;
            if members.is_empty() {
                self.bulks.remove(bulk);
                continue;
            }
            // Answers mostly come in order, so waiting for the latest one is waiting for all.
            let places = self.member_rings.iter(members).filter_map(|key| self.place_of(key));
            let others = places.filter_map(|place| match self.places.table[place].state {
                PlaceState::Wanted { bulk, .. } => Some(bulk),
                PlaceState::Held(..) => None,
            });
            let latest = others.max_by_key(|other| self.asking[other].serial);
            match latest.and_then(|other| self.asking.get_mut(&other)) {
                Some(asking) => asking.parked.push(bulk),
                None => return Some(self.want_missing(bulk)),
            }
        }
        None
    }

    fn want_missing(&mut self, bulk: u32) -> Turn {
        let entry = &mut self.bulks[bulk];
        entry.queued = false;
        let (mut wanted, mut ordinal) = (Ring::default(), 0);
        for key in self.member_rings.iter(entry.members) {
            let Member { shared, lane, .. } = self.members[key as usize];
            if shared.and_then(|shared| self.places.of_shared(shared)).is_none() {
                let place = self.places.open(shared, lane, PlaceState::Wanted { bulk, ordinal });
                self.place_rings.push(&mut wanted, place);
                ordinal += 1;
            }
        }
        if wanted.is_empty() {
            return Turn::Ready(bulk);
        }
        self.serial += 1;
        self.lanes.lanes[entry.lane as usize].requested += 1;
        self.asking
            .insert(bulk, Asking { id: None, serial: self.serial, wanted, parked: Vec::new() });
        Turn::Ask(bulk)
    }

    /// The request for the places that `bulk` lacks. `wish` adds a member's wishes, if it has
    /// any, to the hint of its place.
    pub(in crate::job) fn request(
        &mut self,
        bulk: u32,
        mut wish: impl FnMut(u32, &mut Option<Hint>),
    ) -> Request {
        for key in self.member_rings.iter(self.bulks[bulk].members) {
            let ordinal = match self.place_of(key).map(|place| self.places.table[place].state) {
                Some(PlaceState::Held(..)) => continue,
                Some(PlaceState::Wanted { ordinal, .. }) => ordinal as usize,
                // An attempt that shares no slot is alone in its bulk.
                None => 0,
            };
            let mut first = None;
            wish(key, self.hints.get_mut(ordinal).unwrap_or(&mut first));
            if first.is_some() {
                self.hints.resize(ordinal, None);
                self.hints.push(first);
            }
        }
        let places = self.place_rings.iter(self.asking[&bulk].wanted);
        let lanes = places.map(|place| self.places.table[place].lane);
        self.lanes.request(lanes.zip(self.hints.drain(..).chain(iter::repeat(None))))
    }

    pub(in crate::job) fn asked(&mut self, bulk: u32, request: RequestId) {
        self.by_request.insert(request, bulk);
        if let Some(asking) = self.asking.get_mut(&bulk) {
            asking.id = Some(request);
        }
    }

    /// The bulk that waits for this answer, unless it has been withdrawn.
    pub(in crate::job) fn bulk_of(&self, request: RequestId) -> Option<u32> {
        self.by_request.get(&request).copied()
    }

    /// Closes the places still wanted, lets parked bulks look again, and gives the request's id.
    fn stop_asking(&mut self, bulk: u32) -> Option<RequestId> {
        let Asking { id, mut wanted, parked, .. } = self.asking.remove(&bulk)?;
        while let Some(place) = self.place_rings.pop(&mut wanted) {
            self.places.close_if_empty(place);
        }
        parked.into_iter().rev().for_each(|other| self.requeue(other));
        self.lanes.lanes[self.bulks[bulk].lane as usize].requested -= 1;
        self.by_request.remove(&id?);
        self.paused = false;
        id
    }

    fn requeue(&mut self, bulk: u32) {
        self.bulks[bulk].queued = true;
        self.lanes.lanes[self.bulks[bulk].lane as usize].backlog.push_front(bulk);
    }

    /// The pool's queue is full: nobody asks until [`resume`](Self::resume), or until an answer.
    pub(in crate::job) fn postpone(&mut self, bulk: u32) {
        self.stop_asking(bulk);
        self.requeue(bulk);
        self.paused = true;
    }

    /// The slots for `bulk` exist but are busy.
    pub(in crate::job) fn ask_again(&mut self, bulk: u32) {
        self.stop_asking(bulk);
        self.requeue(bulk);
        self.bulks[bulk].was_busy = true;
    }

    pub(in crate::job) fn was_busy(&self, bulk: u32) -> bool {
        self.bulks[bulk].was_busy
    }

    pub(in crate::job) fn resume(&mut self) {
        self.paused = false;
    }

    /// The pool will not serve `bulk`. Gives its members, which must all leave.
    pub(in crate::job) fn refused(&mut self, bulk: u32) -> Vec<u32> {
        self.stop_asking(bulk);
        self.member_rings.iter(self.bulks[bulk].members).collect()
    }

    /// Takes the next slot of the grant for `bulk`, and says under which place to hold its lease.
    pub(in crate::job) fn fill(
        &mut self,
        bulk: u32,
        slot: SlotRef,
        worker: WorkerRef,
    ) -> Option<u32> {
        let place = self.place_rings.pop(&mut self.asking.get_mut(&bulk)?.wanted)?;
        self.places.fill(place, slot, worker);
        self.filled.push(place);
        Some(place)
    }

    /// Moves the members of a bulk that is ready, or was just granted, into their places and
    /// lists them in `seated`. If a place has gone meanwhile, the bulk is queued again instead.
    pub(in crate::job) fn seat(&mut self, bulk: u32, seated: &mut Vec<u32>) {
        self.stop_asking(bulk);
        // An attempt that shares no slot is alone in its bulk.
        let own = self.filled.first().copied();
        let place_for = |this: &Self, key: u32| match this.members[key as usize].shared {
            Some(shared) => this.places.of_shared(shared),
            None => own,
        };
        let is_held = |place: u32| matches!(self.places.table[place].state, PlaceState::Held(..));
        let mut members = self.bulks[bulk].members;
        if self.member_rings.iter(members).all(|key| place_for(self, key).is_some_and(is_held)) {
            while let Some(key) = self.member_rings.pop(&mut members) {
                let place = place_for(self, key).expect("each place was just found");
                self.member_rings.push(&mut self.places.table[place].occupants, key);
                self.members[key as usize].at = Position::Place(place);
                seated.push(key);
            }
            self.bulks.remove(bulk);
        } else {
            self.requeue(bulk);
        }
        self.filled.drain(..).for_each(|place| self.places.close_if_empty(place));
    }

    /// The pool has lost `slot`. Gives its occupants, which must all leave.
    pub(in crate::job) fn lose(&mut self, slot: SlotRef) -> Vec<u32> {
        let Some(place) = self.places.of_slot(slot) else { return Vec::new() };
        let occupants = self.member_rings.iter(self.places.table[place].occupants).collect();
        self.places.unshare(place);
        self.places.close_if_empty(place);
        occupants
    }
}
