//! All that the cluster knows of workers, slots and clients.
//!
//! A slot, a piece of collected room and a request each count in several of these records. So they change
//! only through [`Books`], which takes the old state out of all and enters the new.

mod asks;
mod barred;
mod clients;
mod collections;
mod members;
mod order;
mod recount;
mod shapes;
mod slots;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub(super) use asks::{AskId, Asks, Parts as WishParts, Searches, Shortfall, Wish};
use clients::Tenure;
pub(super) use clients::{Clients, Row};
pub(super) use collections::{Collection, CollectionId, Collections, Piece};
use members::Tally;
pub(super) use members::{MemberId, Members, Path, Rank, Standing, Ticket, Usage};
pub(super) use order::{Ladder, Order};
pub(super) use recount::recount;
pub(super) use shapes::{ShapeId, Shapes, Upkeep};
pub(super) use slots::{Claim, Slot, SlotId, Slots, State};

use super::fleet::{Fleet, Use, WorkerId};
use crate::time::Timestamp;
use crate::{ClientRef, RequestId, Terms};

pub(super) struct Books {
    pub(super) fleet: Fleet,
    pub(super) shapes: Shapes,
    pub(super) slots: Slots,
    pub(super) members: Members,
    pub(super) clients: Clients,
    pub(super) asks: Asks,
    pub(super) order: Order,
    pub(super) collections: Collections,
    /// The workers with idle slots that are [set aside](Self::set_aside).
    aside: BTreeSet<WorkerId>,
    /// Rises with each change, and numbers slots' tenures and collections' pieces.
    serial: u64,
}

impl Books {
    pub(super) fn new() -> Self {
        let (shapes, slots, clients, asks, order, collections) = Default::default();
        let (fleet, members) = (Fleet::new(), Members::new());
        let mut books = Self {
            fleet,
            shapes,
            slots,
            members,
            clients,
            asks,
            order,
            collections,
            aside: BTreeSet::new(),
            serial: 0,
        };
        books.add_client(ClientRef::HOST, "", Terms::default());
        books
    }

    /// For each queue, the largest part that it has of any resource.
    #[cfg(feature = "metrics")]
    pub(super) fn dominant_shares(&self) -> impl Iterator<Item = (&str, f64)> {
        self.members.queues().map(|(name, usage)| {
            let parts = usage.amounts.iter().zip(self.fleet.totals().iter()).filter(|it| *it.1 > 0);
            (name, parts.map(|(&amount, &total)| amount as f64 / total as f64).fold(0.0, f64::max))
        })
    }

    /// A number that rises whenever anything changes.
    #[inline]
    pub(super) fn changes(&self) -> u64 {
        self.serial
    }

    #[inline]
    pub(super) fn note_change(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Whether such a slot could be cut from the worker, if that were empty.
    #[inline]
    pub(super) fn could_hold(&self, id: WorkerId, shape: ShapeId) -> bool {
        let (worker, shape) = (&self.fleet[id], &self.shapes[shape]);
        worker.is_open()
            && shape.need().is_some_and(|need| worker.room_beside(|_| 0).fitting(need) > 0)
            && self.fleet.is_in(shape.view(), id)
    }

    /// An idle slot of one shape on one worker that `suits`. It looks through both lists side by side, so the
    /// shorter one sets the cost.
    pub(super) fn find_idle<T>(
        &self,
        worker: WorkerId,
        shape: ShapeId,
        suits: impl Fn(SlotId) -> Option<T>,
    ) -> Option<T> {
        let pairs = self.slots.idle_on(worker).rev().zip(self.shapes[shape].idle_before(u64::MAX));
        let ids = pairs.flat_map(|((one, _), (_, other))| [one, other]);
        ids.filter(|&id| (self.slots[id].worker, self.slots[id].shape) == (worker, shape))
            .find_map(suits)
    }

    /// Takes an idle slot off its shape's list, because a collection counts on its room. So it is not looked
    /// at again and again.
    pub(super) fn set_aside(&mut self, id: SlotId) {
        let Slot { worker, shape, since, .. } = self.slots[id];
        self.shapes.count_idle(shape, (since, id), false);
        self.aside.insert(worker);
    }

    /// Undoes that for a worker that may have more room.
    #[inline]
    pub(super) fn bring_back(&mut self, worker: WorkerId) {
        if self.aside.remove(&worker) {
            for (id, slot) in self.slots.idle_on(worker) {
                self.shapes.count_idle(slot.shape, (slot.since, id), true);
            }
        }
    }

    pub(super) fn add_slot(&mut self, piece: Piece, state: State, cut_at: Timestamp) -> SlotId {
        let (Piece { worker, shape, load, .. }, since) = (piece, self.note_change());
        self.fleet.count(worker, Use::Cut, &load, true);
        self.shapes.count_use(shape, true);
        let id = self.slots.insert(Slot {
            name: 0,
            worker,
            shape,
            load,
            number: 0,
            cut_at,
            state,
            since,
        });
        self.count_slot(id, true);
        id
    }

    pub(super) fn remove_slot(&mut self, id: SlotId) -> Slot {
        self.note_change();
        self.count_slot(id, false);
        let slot = self.slots.remove(id);
        self.fleet.count(slot.worker, Use::Cut, &slot.load, false);
        self.fleet.note_growth(slot.worker);
        self.shapes.count_use(slot.shape, false);
        slot
    }

    /// The slot changes hands.
    pub(super) fn set_state(&mut self, id: SlotId, state: State) {
        let since = self.note_change();
        self.count_slot(id, false);
        self.slots.set_state(id, state, since);
        self.count_slot(id, true);
        if state == State::Idle {
            self.fleet.note_growth(self.slots[id].worker);
        }
    }

    /// The slot is held.
    pub(super) fn set_claim(&mut self, id: SlotId, claim: Option<Claim>) {
        if let Slot { state: State::Held { client, is_indefinite, .. }, since, .. } = self.slots[id]
        {
            self.note_change();
            self.count_slot(id, false);
            self.slots.set_state(id, State::Held { client, is_indefinite, claim }, since);
            self.count_slot(id, true);
        }
    }

    /// The worker has no slot and no piece.
    pub(super) fn remove_worker(&mut self, worker: WorkerId) {
        self.note_change();
        self.aside.remove(&worker);
        self.slots.forget(worker);
        self.fleet.remove(worker);
    }

    pub(super) fn add_client(&mut self, name: ClientRef, queue: &str, terms: Terms) {
        self.clients.add(self.members.add_client(queue, terms), name);
    }

    /// Gives the requests that it leaves.
    pub(super) fn close_client(&mut self, client: MemberId) -> Vec<BTreeSet<RequestId>> {
        let promised = self.clients[client].rows().values().flat_map(|row| row.promised.values());
        Vec::from_iter(promised.copied()).into_iter().for_each(|id| _ = self.dissolve(id));
        self.clients.close(client);
        let asks = Vec::from_iter(self.clients[client].rows().keys().copied());
        asks.into_iter().map(|ask| self.remove_row(client, ask).waiting).collect()
    }

    /// It is closed, and has nothing.
    pub(super) fn remove_client(&mut self, client: MemberId) {
        self.clients.remove(client);
        self.members.remove_client(client);
    }

    pub(super) fn declare(
        &mut self,
        client: MemberId,
        shape: ShapeId,
        slots: RangeInclusive<usize>,
    ) {
        if self.clients.declare(client, shape, slots) {
            self.shapes.count_use(shape, true);
        }
    }

    pub(super) fn remove_line(&mut self, client: MemberId, shape: ShapeId) {
        self.clients.remove_line(client, shape);
        self.shapes.count_use(shape, false);
    }

    /// Has the client wait for the ask on behalf of its declarations.
    pub(super) fn add_row(&mut self, client: MemberId, ask: AskId, ticket: Ticket) {
        self.clients.row(client, ask);
        self.asks.count_client(ask, client, true);
        self.order.enter(client, self.asks.ladder(ask), Some(ticket), &self.members);
    }

    pub(super) fn remove_row(&mut self, client: MemberId, ask: AskId) -> Row {
        self.asks.count_client(ask, client, false);
        self.order.leave(client, self.asks.ladder(ask), &self.members);
        self.clients.remove_row(client, ask).expect("the client waits for it")
    }

    /// Those of the first in line for the ask, or of the first whom this member's maximum bars.
    pub(super) fn searches(&mut self, ask: AskId, bar: Option<MemberId>) -> &mut Searches {
        match bar {
            Some(bar) => self.order.barred_mut().searches((bar, ask)),
            None => self.asks.searches(ask),
        }
    }

    /// The client and the ask of a request that waits.
    pub(super) fn find_request(
        &self,
        name: ClientRef,
        request: RequestId,
    ) -> Option<(MemberId, AskId)> {
        let client = self.clients.find(name)?;
        Some((client, self.clients[client].ask_of(request)?))
    }

    pub(super) fn add_request(&mut self, client: MemberId, ask: AskId, request: RequestId) {
        self.change_row(client, ask, |row| _ = row.waiting.insert(request));
    }

    /// The request waits, or is promised room, which is let go.
    pub(super) fn remove_request(&mut self, client: MemberId, ask: AskId, request: RequestId) {
        if let Some(&collection) = self.clients[client].rows()[&ask].promised.get(&request) {
            self.dissolve(collection);
        }

        self.change_row(client, ask, |row| _ = row.waiting.remove(&request));
    }

    /// Sets room aside. Its request, if it has one, leaves the order.
    pub(super) fn collect(&mut self, collection: Collection) {
        let (id, len) = (CollectionId(self.serial + 1), collection.pieces.len());
        self.serial += len as u64;
        let Collection { client, ask, request, .. } = collection;
        self.collections.insert(id, collection);
        (0..len).for_each(|position| self.count_piece(id, position, true));
        self.asks.count_collection(ask, id, true);
        match request {
            Some(request) => self.change_row(client, ask, |row| {
                row.waiting.remove(&request);
                row.promised.insert(request, id);
            }),
            None => self.clients.count_collection(client, id, true),
        }
    }

    /// Replaces a piece that a collection lacks with one that is at hand.
    pub(super) fn fill(&mut self, id: CollectionId, position: usize, piece: Piece) {
        self.note_change();
        self.count_piece(id, position, false);
        self.collections.fill(id, position, piece);
        self.count_piece(id, position, true);
    }

    /// Lets a collection's room go. Its request waits again.
    pub(super) fn dissolve(&mut self, id: CollectionId) -> Collection {
        self.note_change();
        (0..self.collections[id].pieces.len())
            .for_each(|position| self.count_piece(id, position, false));
        let collection @ Collection { client, ask, request, .. } =
            self.collections.remove(id, &self.members);
        self.asks.count_collection(ask, id, false);
        match request {
            Some(request) => self.change_row(client, ask, |row| {
                row.promised.remove(&request);
                row.waiting.insert(request);
            }),
            None => self.clients.count_collection(client, id, false),
        }
        collection
    }

    /// Says whether slots can be cut from the worker. If not, no room is collected there either.
    pub(super) fn set_open(&mut self, worker: WorkerId, is_open: bool) {
        self.note_change();
        self.fleet.set_open(worker, is_open);
        self.fleet.note_growth(worker);
        if !is_open {
            self.dissolve_on(worker, |_| true);
            self.asks.reopen_placed();
        }
    }

    /// Dissolves those of the collections with room on the worker that are `doomed`.
    pub(super) fn dissolve_on(&mut self, worker: WorkerId, doomed: impl Fn(&Collection) -> bool) {
        let ids = self.collections.all_on(worker).map(|(id, _)| id);
        for id in BTreeSet::from_iter(ids.filter(|&id| doomed(&self.collections[id]))) {
            self.dissolve(id);
        }
    }

    fn change_row(&mut self, client: MemberId, ask: AskId, change: impl FnOnce(&mut Row)) {
        self.note_change();
        self.clients.note_change(client);
        let row = self.clients.row(client, ask);
        let before = row.waiting.first().copied();
        change(row);
        let (first, ladder) = (row.waiting.first().copied(), self.asks.ladder(ask));
        match first {
            None if row.promised.is_empty() => _ = self.remove_row(client, ask),
            None => self.order.leave(client, ladder, &self.members),
            Some(_) if first == before => {}
            Some(first) => {
                self.order.enter(client, ladder, Some(Ticket::Request(first)), &self.members)
            }
        }
        if before.is_none() && first.is_some() {
            self.asks.count_client(ask, client, true);
        }
    }

    fn count_slot(&mut self, id: SlotId, is_in: bool) {
        let &Slot { worker, shape, ref load, state, since, .. } = &self.slots[id];
        self.fleet.count(worker, use_of(state), load, is_in);
        let (client, tenure) = match state {
            State::Lent | State::Pooled => return,
            State::Idle => {
                self.shapes.count_idle(shape, (since, id), is_in);
                return self.slots.count_idle(id, is_in);
            }
            State::Held { client, claim: Some(claim), .. } => {
                self.clients.note_change(client);
                if let Claim::Overdue(_) = claim {
                    self.members.tally(client, Tally::Overdue, is_in);
                }
                return self.members.tally(client, Tally::Leaving, is_in);
            }
            State::Held { client, .. } => (client, Tenure::Held(id)),
            State::Kept(client) => {
                self.shapes.count_kept(shape, is_in);
                (client, Tenure::Kept(id))
            }
        };
        if !matches!(state, State::Held { is_indefinite: false, .. }) {
            self.members.tally(client, Tally::Lasting, is_in);
        }
        self.members.count(client, self.fleet[worker].facts().build.amounts(load), is_in);
        self.clients.count(client, (since, worker, shape), tenure, is_in);
    }

    fn count_piece(&mut self, id: CollectionId, position: usize, is_in: bool) {
        self.collections.list(id, position, is_in);
        let collection @ &Collection { client, request, .. } = &self.collections[id];
        let &Piece { worker, shape, ref load, .. } = &collection.pieces[position];
        let of = if collection.lacks(position) { Use::Promised } else { Use::Taken };
        self.fleet.count(worker, of, load, is_in);
        self.fleet.note_growth(worker);
        self.members.count(client, self.fleet[worker].facts().build.amounts(load), is_in);
        self.members.tally(client, Tally::Promised, is_in);
        let tenure = request.map_or(Tenure::PromisedToDeclaration, |_| Tenure::PromisedToRequest);
        self.clients.count(client, (id.0 + position as u64, worker, shape), tenure, is_in);
    }
}

#[inline]
fn use_of(state: State) -> Use {
    match state {
        State::Idle => Use::Idle,
        State::Held { claim: Some(_), .. } | State::Lent => Use::Claimed,
        State::Held { .. } | State::Kept(_) | State::Pooled => Use::Taken,
    }
}

#[inline]
fn count(count: &mut usize, is_in: bool) {
    *count = if is_in { *count + 1 } else { *count - 1 };
}

#[inline]
fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, is_in: bool) {
    _ = if is_in { set.insert(item) } else { set.remove(&item) };
}
