//! Bulks of attempts, from their scheduling until they are seated.

use std::mem;
use std::num::NonZero;

use super::draft::Draft;
use super::lanes::Lanes;
use super::lists::{Links, List};
use super::places::{PlaceState, Places};
use super::sent::Sent;
use crate::fit::ProfileId;
use crate::graph::{SharedSlots, SharingGroupId};
use crate::job::slab::Slab;
use crate::placement::Hint;
use crate::pool::{Outlook, Series, WantedBack};
use crate::time::Timestamp;
use crate::{Request, RequestId, SlotRef, WorkerRef};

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
    members: List,
    lane: u32,
    /// In its lane's backlog or parked. If it loses all members, it goes when its turn comes.
    queued: bool,
    /// An earlier request timed out although enough slots existed.
    was_busy: bool,
    /// The places that it is asking for, in the order asked.
    wanted: List,
    /// Bulks that need one of those places too.
    parked: List,
    /// The arrival of its request, while the pool has yet to answer that.
    request: Option<NonZero<u64>>,
}

/// What a bulk needs when its turn has come.
#[derive(Clone, Copy, Debug)]
pub(in crate::job) enum Turn {
    /// Nothing: [`Slots::seat`] it.
    Ready(u32),
    /// Send [`Slots::request`], and then call `asked`.
    Ask(u32),
}

/// Attempts are named by their keys in the table of live attempts.
#[derive(Debug)]
pub(in crate::job) struct Slots {
    lanes: Lanes,
    places: Places,
    bulks: Slab<Bulk>,
    members: Vec<Member>,
    member_links: Links,
    place_links: Links,
    bulk_links: Links,
    sent: Sent,
    draft: Draft,
    withdrawn: Vec<RequestId>,
}

impl Slots {
    pub(in crate::job) fn new(lanes: Lanes) -> Self {
        let (places, bulks, members, sent, withdrawn) = Default::default();
        let ((member_links, place_links, bulk_links), draft) = (Default::default(), Draft::new());
        Self {
            lanes,
            places,
            bulks,
            members,
            member_links,
            place_links,
            bulk_links,
            sent,
            draft,
            withdrawn,
        }
    }

    pub(in crate::job) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    #[inline]
    pub(in crate::job) fn places(&self) -> &Places {
        &self.places
    }

    pub(in crate::job) fn places_mut(&mut self) -> &mut Places {
        &mut self.places
    }

    pub(in crate::job) fn requirement_of(&self, place: u32) -> ProfileId {
        self.lanes.lanes[self.places[place].lane as usize].profile.id
    }

    pub(in crate::job) fn occupants(&self, place: u32) -> impl Iterator<Item = u32> {
        self.member_links.iter(self.places[place].occupants)
    }

    pub(in crate::job) fn members(&self, bulk: u32) -> impl Iterator<Item = u32> {
        self.member_links.iter(self.bulks[bulk].members)
    }

    /// See [`Places::repack`].
    pub(in crate::job) fn repack(
        &mut self,
        to: SharedSlots,
        wanted: &[WantedBack],
        outlook: &Outlook,
    ) -> bool {
        self.places.repack(to, wanted, &self.lanes, outlook)
    }

    #[inline]
    pub(in crate::job) fn has_returns(&self) -> bool {
        !self.withdrawn.is_empty() || self.places.has_released()
    }

    /// Gives the requests to `cancel`, and then the places whose leases must be dropped.
    #[inline]
    pub(in crate::job) fn take_returns(
        &mut self,
        cancel: impl Fn(RequestId),
        release: impl FnMut(u32),
    ) {
        self.withdrawn.iter().copied().for_each(cancel);
        self.withdrawn.clear();
        self.places.take_released(release);
    }

    /// Makes room for attempts with keys below `bound`, and for so many more `bulks`.
    #[inline]
    pub(in crate::job) fn make_room(&mut self, bound: usize, bulks: usize) {
        self.members.reserve(bound.saturating_sub(self.members.len()));
        self.bulks.reserve(bulks);
    }

    /// Queues an empty bulk, in the lane of `group`.
    #[inline(always)]
    pub(in crate::job) fn open_bulk(&mut self, group: SharingGroupId) -> u32 {
        let lane = self.lanes.of_group[group.index()];
        let bulk = self.bulks.insert(Bulk {
            members: List::EMPTY,
            lane,
            queued: true,
            was_busy: false,
            wanted: List::EMPTY,
            parked: List::EMPTY,
            request: None,
        });
        self.lanes.lanes[lane as usize].backlog.push_back(bulk);
        bulk
    }

    #[inline(always)]
    pub(in crate::job) fn join(
        &mut self,
        bulk: u32,
        key: u32,
        group: SharingGroupId,
        shared: Option<u32>,
    ) {
        let lane = self.lanes.of_group[group.index()];
        let member = Member { shared, lane, at: Position::Bulk(bulk) };
        // A key that has never been used is the next one.
        match self.members.get_mut(key as usize) {
            Some(old) => *old = member,
            None => self.members.push(member),
        }
        self.member_links.push(&mut self.bulks[bulk].members, key);
    }

    /// An attempt has ended. With `keep`, the job holds on to a shared slot that it leaves empty.
    #[inline]
    pub(in crate::job) fn leave(&mut self, key: u32, keep: bool) {
        match self.members[key as usize].at {
            Position::Place(place) => {
                self.member_links.remove(&mut self.places[place].occupants, key);
                self.places.note_left(place, keep);
            }
            Position::Bulk(bulk) => {
                let entry = &mut self.bulks[bulk];
                self.member_links.remove(&mut entry.members, key);
                if entry.members.is_empty() && !entry.queued {
                    let request = self.stop_asking(bulk);
                    self.withdrawn.extend(request);
                    self.bulks.remove(bulk);
                }
            }
        }
    }

    /// A seated attempt [leaves](Self::leave), and its slot is not kept. Gives where it was.
    #[inline]
    pub(in crate::job) fn vacate(&mut self, key: u32) -> (SlotRef, WorkerRef) {
        let (place, slot, worker) = self.seat_of(key).expect("a deployed attempt has a slot");
        self.member_links.remove(&mut self.places[place].occupants, key);
        self.places.close_if_empty(place);
        (slot, worker)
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
    #[inline]
    pub(in crate::job) fn seat_of(&self, key: u32) -> Option<(u32, SlotRef, WorkerRef)> {
        let Position::Place(place) = self.members[key as usize].at else { return None };
        self.places[place].held().map(|(slot, worker)| (place, slot, worker))
    }

    #[inline]
    pub(in crate::job) fn has_turn(&self) -> bool {
        self.lanes.lanes.iter().any(|lane| lane.next().is_some())
    }

    #[inline]
    pub(in crate::job) fn next_turn(&mut self) -> Option<Turn> {
        loop {
            let bulk = self.lanes.pop()?;
            if let turn @ Some(_) = self.take_turn(bulk) {
                return turn;
            }
        }
    }

    fn take_turn(&mut self, bulk: u32) -> Option<Turn> {
        let members = self.bulks[bulk].members;
        if members.is_empty() {
            self.lanes.lanes[self.bulks.remove(bulk).lane as usize].note_progress();
            return None;
        }
        // Answers mostly come in order, so waiting for the latest one is waiting for all.
        let places = self.member_links.iter(members).filter_map(|key| self.place_of(key));
        let others = places.filter_map(|place| match self.places[place].state {
            PlaceState::Wanted { bulk, .. } => Some(bulk),
            PlaceState::Held(..) => None,
        });
        let Some(latest) = others.max_by_key(|&other| self.bulks[other].request) else {
            return Some(self.want_missing(bulk));
        };
        self.bulk_links.push(&mut self.bulks[latest].parked, bulk);
        None
    }

    fn want_missing(&mut self, bulk: u32) -> Turn {
        let entry = &mut self.bulks[bulk];
        entry.queued = false;
        let mut ordinal = 0;
        for key in self.member_links.iter(entry.members) {
            let Member { shared, lane, .. } = self.members[key as usize];
            if shared.and_then(|shared| self.places.of_shared(shared)).is_none() {
                let place = self.places.open(shared, lane, PlaceState::Wanted { bulk, ordinal });
                self.place_links.push(&mut entry.wanted, place);
                ordinal += 1;
            }
        }
        if entry.wanted.is_empty() {
            return Turn::Ready(bulk);
        }
        self.lanes.lanes[entry.lane as usize].requested += 1;
        Turn::Ask(bulk)
    }

    /// The request on these `terms` for the places that `bulk` lacks, with those of the bulks that
    /// can join it. `wish` adds a member's wishes, if it has any, to the hint of its place.
    pub(in crate::job) fn request(
        &mut self,
        bulk: u32,
        (terms, now): (Request, Timestamp),
        mut wish: impl FnMut(u32, &mut Option<Hint>),
    ) -> Series {
        let Bulk { members, wanted, lane, was_busy, .. } = self.bulks[bulk];
        self.draft.push(bulk);
        for key in self.member_links.iter(members) {
            let ordinal = match self.place_of(key).map(|place| self.places[place].state) {
                Some(PlaceState::Held(..)) => continue,
                Some(PlaceState::Wanted { ordinal, .. }) => ordinal as usize,
                // An attempt that shares no slot is alone in its bulk.
                None => 0,
            };
            self.draft.wish(ordinal, |hint| wish(key, hint));
        }
        if wanted.only().is_some_and(|place| self.places[place].lane == lane) {
            self.extend_series(lane, was_busy, wish);
        }
        let insistence = self.lanes.lanes[lane as usize].insistence(self.draft.bulks().len(), now);
        let wanted = self.place_links.iter(wanted).map(|place| self.places[place].lane);
        self.draft.series(terms, wanted, &self.lanes).insisting(insistence)
    }

    /// Gives the next bulks of `lane` their turns, while each would ask for one slot of it, on the
    /// same terms.
    fn extend_series(
        &mut self,
        lane: u32,
        was_busy: bool,
        mut wish: impl FnMut(u32, &mut Option<Hint>),
    ) {
        let queue = &mut self.lanes.lanes[lane as usize];
        while self.draft.has_room()
            && let Some(bulk) = queue.next()
        {
            let entry = &mut self.bulks[bulk];
            let Some(first) = entry.members.first() else { return };
            let Member { shared, lane: wanted_lane, .. } = self.members[first as usize];
            let keys = || self.member_links.iter(entry.members);
            if (wanted_lane, entry.was_busy) != (lane, was_busy)
                || shared.is_some_and(|shared| self.places.of_shared(shared).is_some())
                || keys().any(|key| self.members[key as usize].shared != shared)
            {
                return;
            }
            self.draft
                .wish(self.draft.bulks().len(), |hint| keys().for_each(|key| wish(key, hint)));
            let place = self.places.open(shared, lane, PlaceState::Wanted { bulk, ordinal: 0 });
            self.place_links.push(&mut entry.wanted, place);
            entry.queued = false;
            queue.backlog.pop_front();
            queue.requested += 1;
            self.draft.push(bulk);
        }
    }

    /// The pool has taken so many requests of the series, from this one on. The other bulks are
    /// queued again, except for a first one, which must be postponed or refused.
    pub(in crate::job) fn asked(&mut self, taken: Option<(RequestId, usize)>) {
        for bulk in self.draft.cut_to(taken.map_or(0, |(_, count)| count)).into_iter().rev() {
            self.stop_asking(bulk);
            self.requeue(bulk);
        }
        if let Some((RequestId { arrival: first, .. }, _)) = taken {
            for (arrival, &bulk) in (first..).zip(self.draft.bulks()) {
                self.bulks[bulk].request = NonZero::new(arrival);
            }
            self.sent.add(first, self.draft.bulks());
        }
        self.draft.clear();
    }

    /// Lists the `bulks` whose requests an answer is for, in order. It has so many `leases`.
    pub(in crate::job) fn answered(
        &mut self,
        request: RequestId,
        leases: usize,
        bulks: &mut Vec<u32>,
    ) {
        bulks.clear();
        self.sent.answer(request.arrival, leases.max(1), bulks);
    }

    /// Whether `bulk` still waits for this request. If it was withdrawn, its key may be another's.
    #[inline]
    pub(in crate::job) fn awaits(&self, bulk: u32, arrival: u64) -> bool {
        self.bulks.get(bulk).is_some_and(|bulk| bulk.request.map(NonZero::get) == Some(arrival))
    }

    /// Closes the places that are wanted, and ends the request. Gives its id, if it was sent.
    fn stop_asking(&mut self, bulk: u32) -> Option<RequestId> {
        let Bulk { lane, request, .. } = self.bulks[bulk];
        let wanted = self.end_request(bulk);
        self.place_links.iter(wanted).for_each(|place| self.places.close_if_empty(place));
        Some(RequestId {
            pool: self.lanes.lanes[lane as usize].profile.pool,
            arrival: request?.get(),
        })
    }

    /// Lets parked bulks look again, and gives the places that were wanted.
    #[inline]
    fn end_request(&mut self, bulk: u32) -> List {
        let entry = &mut self.bulks[bulk];
        let wanted = mem::replace(&mut entry.wanted, List::EMPTY);
        let mut parked = mem::replace(&mut entry.parked, List::EMPTY);
        let lane = &mut self.lanes.lanes[entry.lane as usize];
        lane.requested -= u32::from(!wanted.is_empty());
        if entry.request.take().is_some() {
            lane.note_progress();
        }
        while let Some(other) = self.bulk_links.pop_back(&mut parked) {
            self.requeue(other);
        }
        wanted
    }

    fn requeue(&mut self, bulk: u32) {
        self.bulks[bulk].queued = true;
        self.lanes.lanes[self.bulks[bulk].lane as usize].backlog.push_front(bulk);
    }

    /// The pool's queue is full: the lane waits for [`resume`](Self::resume), or for an answer.
    pub(in crate::job) fn postpone(&mut self, bulk: u32, now: Timestamp) {
        self.stop_asking(bulk);
        self.requeue(bulk);
        self.lanes.lanes[self.bulks[bulk].lane as usize].pause(now);
    }

    /// The places that `bulk` has asked for, in the order asked.
    pub(in crate::job) fn wanted(&self, bulk: u32) -> impl Iterator<Item = u32> {
        self.place_links.iter(self.bulks[bulk].wanted)
    }

    /// Has `bulk` ask again in place of taking what it has just been [filled](Self::fill) with. The
    /// slots on the `shunned` workers are set aside, and the others are given back.
    pub(in crate::job) fn decline(&mut self, bulk: u32, shunned: &[WorkerRef]) {
        let granted = self.end_request(bulk);
        self.place_links.iter(granted).for_each(|place| self.places.decline(place, shunned));
        self.requeue(bulk);
    }

    /// Lets attempts into a recalled slot again, unless another has taken its place.
    pub(in crate::job) fn end_recall(&mut self, slot: SlotRef) {
        let Some(place) = self.places.of_slot(slot) else { return };
        let Some(shared) = self.places[place].shared else { return };
        let other = self.places.of_shared(shared).filter(|&other| other != place);
        match other.map(|other| self.places[other].state) {
            Some(PlaceState::Held(..)) => return,
            Some(PlaceState::Wanted { bulk, .. }) => {
                let request = self.stop_asking(bulk);
                self.withdrawn.extend(request);
                self.requeue(bulk);
            }
            None => {}
        }
        self.places.share(place, shared);
    }

    /// The slots for `bulk` exist but are busy.
    pub(in crate::job) fn ask_again(&mut self, bulk: u32) {
        self.stop_asking(bulk);
        self.requeue(bulk);
        self.bulks[bulk].was_busy = true;
    }

    pub(in crate::job) fn has_one_bulk(&self) -> bool {
        self.bulks.len() == 1
    }

    pub(in crate::job) fn was_busy(&self, bulk: u32) -> bool {
        self.bulks[bulk].was_busy
    }

    pub(in crate::job) fn resume(&mut self) {
        self.lanes.resume();
    }

    /// The pool will not serve `bulk`. Gives its members, which must all leave.
    pub(in crate::job) fn refused(&mut self, bulk: u32) -> Vec<u32> {
        self.stop_asking(bulk);
        self.members(bulk).collect()
    }

    /// Fills the places that `bulk` has asked for. `hold` keeps the next lease of the grant under a
    /// place, and says what it is for.
    #[inline]
    pub(in crate::job) fn fill(
        &mut self,
        bulk: u32,
        mut hold: impl FnMut(u32) -> (SlotRef, WorkerRef),
    ) {
        for place in self.place_links.iter(self.bulks[bulk].wanted) {
            let (slot, worker) = hold(place);
            self.places.fill(place, slot, worker);
        }
    }

    /// Moves the members of a bulk that is ready, or was just granted, into their places and
    /// lists them in `seated`. If a place has gone meanwhile, the bulk is queued again instead.
    #[inline]
    pub(in crate::job) fn seat(&mut self, bulk: u32, seated: &mut Vec<u32>) {
        let (mut members, granted) = (self.bulks[bulk].members, self.end_request(bulk));
        let place_for = |this: &Self, key: u32| match this.members[key as usize].shared {
            Some(shared) => this.places.of_shared(shared),
            // An attempt that shares no slot is alone in its bulk.
            None => granted.first(),
        };
        let is_held = |place: u32| self.places[place].held().is_some();
        if self.member_links.iter(members).all(|key| place_for(self, key).is_some_and(is_held)) {
            while let Some(key) = self.member_links.pop_front(&mut members) {
                let place = place_for(self, key).expect("each place was just found");
                self.member_links.push(&mut self.places[place].occupants, key);
                self.members[key as usize].at = Position::Place(place);
                seated.push(key);
            }
            self.bulks.remove(bulk);
        } else {
            self.requeue(bulk);
        }
        self.place_links.iter(granted).for_each(|place| self.places.close_if_empty(place));
    }

    /// Fills and seats a bulk that has asked for one place, which is that of all its members. Gives
    /// the first member and the place, or does nothing to any other bulk.
    #[inline]
    pub(in crate::job) fn seat_in_one(
        &mut self,
        bulk: u32,
        slot: SlotRef,
        worker: WorkerRef,
    ) -> Option<(u32, u32)> {
        let Bulk { members, wanted, .. } = self.bulks[bulk];
        let (first, place) = (members.first()?, wanted.only()?);
        let entry = &mut self.places[place];
        let is_elsewhere = |key: u32| self.members[key as usize].shared != entry.shared;
        let others = || self.member_links.iter(members).skip(1);
        if is_elsewhere(first) || (members.only().is_none() && others().any(is_elsewhere)) {
            return None;
        }
        self.members[first as usize].at = Position::Place(place);
        if members.only().is_none() {
            others().for_each(|key| self.members[key as usize].at = Position::Place(place));
        }
        entry.occupants = members;
        self.places.fill(place, slot, worker);
        self.end_request(bulk);
        self.bulks.remove(bulk);
        Some((first, place))
    }

    #[inline]
    pub(in crate::job) fn occupant_after(&self, place: u32, key: u32) -> Option<u32> {
        self.member_links.after(self.places[place].occupants, key)
    }
}
