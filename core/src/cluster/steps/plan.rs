//! Finding room that can be had now.

use std::collections::BTreeSet;
use std::iter::repeat_n;

use smallvec::SmallVec;

use crate::Arrangement;
use crate::cluster::books::{Books, Piece, ShapeId, Shortfall, SlotId, Wish, WishParts};
use crate::cluster::choice::WorkerChoice;
use crate::cluster::fleet::{Load, Need, Proposal, Room, Tier, Use, WorkerId};
use crate::placement::Hint;

pub(super) type Pieces = SmallVec<[Piece; 1]>;

/// The hint of one slot, with the name of its previous slot if that is still in the pool.
pub(super) struct Lead {
    pub(super) shape: ShapeId,
    pub(super) hint: Hint,
    pub(super) previous: Option<u64>,
}

/// The workers that an arrangement has ruled out so far.
#[derive(Clone, Default)]
pub(super) struct Apart<'a> {
    arrangement: Option<&'a Arrangement>,
    workers: BTreeSet<WorkerId>,
    values: BTreeSet<String>,
}

impl<'a> Apart<'a> {
    pub(super) fn new(arrangement: Option<&'a Arrangement>) -> Self {
        Self { arrangement, ..Self::default() }
    }

    pub(super) fn values(&self) -> &BTreeSet<String> {
        &self.values
    }

    #[inline]
    pub(super) fn allows(&self, worker: WorkerId, books: &Books) -> bool {
        match self.arrangement {
            Some(Arrangement::DifferentWorkers) => !self.workers.contains(&worker),
            Some(Arrangement::DifferentValues(label)) => {
                let value = books.fleet[worker].facts().labels.get(label);
                value.is_some_and(|value| !self.values.contains(value))
            }
            _ => true,
        }
    }

    #[inline]
    pub(super) fn note(&mut self, worker: WorkerId, books: &Books) {
        match self.arrangement {
            Some(Arrangement::DifferentWorkers) => _ = self.workers.insert(worker),
            Some(Arrangement::DifferentValues(label)) => {
                self.values.extend(books.fleet[worker].facts().labels.get(label).cloned());
            }
            _ => {}
        }
    }
}

/// Places the slots of one request. Each is entered in the fleet before the next is placed, and all are
/// taken out again at the [`end`](Self::end).
pub(super) struct Plan<'a, C> {
    books: &'a mut Books,
    choice: &'a mut C,
    apart: Apart<'a>,
    pieces: Pieces,
    /// How many of them have been entered.
    entered: usize,
    /// The idle slots that they use.
    reused: BTreeSet<u64>,
    /// Of the shape at hand, the idle slots from this serial on have been looked at.
    looked_at: Option<(ShapeId, u64)>,
    lacking: Shortfall,
}

impl<'a, C: WorkerChoice> Plan<'a, C> {
    pub(super) fn new(books: &'a mut Books, choice: &'a mut C, apart: Apart<'a>) -> Self {
        let (pieces, entered, reused, looked_at, lacking) = Default::default();
        Self { books, choice, apart, pieces, entered, reused, looked_at, lacking }
    }

    /// Places as much of `wish` as fits, its `parts` in the given order. The `leads` are in the order of its
    /// slots, or there are none.
    pub(super) fn add_wish(&mut self, wish: &Wish, parts: WishParts, leads: &[Lead]) {
        if wish.arrangement == Some(Arrangement::OneWorker) {
            self.books.fleet.relist(|room| self.choice.rank(room));
            match together(self.books, &parts) {
                Some(pieces) => self.pieces = pieces,
                None => self.lacking.parts = parts,
            }
            return;
        }
        for (shape, slots) in parts {
            let mut leads = leads.iter().filter(|lead| lead.shape == shape);
            let placed = (0..slots).take_while(|_| self.add(shape, leads.next())).count();
            self.lacking.parts.extend((placed < slots).then_some((shape, slots - placed)));
        }
    }

    /// Places one slot, and says whether it fits.
    pub(super) fn add(&mut self, shape: ShapeId, lead: Option<&Lead>) -> bool {
        let Some(need) = self.books.shapes[shape].need().cloned() else { return false };
        self.enter();
        let avoided = lead.map_or(&[][..], |lead| lead.hint.avoided());
        let avoided = SmallVec::<[_; 2]>::from_iter(
            avoided.iter().filter_map(|&it| self.books.fleet.find(it)),
        );
        let piece = lead.and_then(|lead| self.follow(lead, &need, &avoided));
        let piece = piece.or_else(|| self.search(shape, &need, &avoided));
        let piece = piece.or_else(|| {
            self.looked_at.take_if(|_| !avoided.is_empty())?;
            self.search(shape, &need, &[])
        });
        piece.map(|piece| self.pieces.push(piece)).is_some()
    }

    /// Lets `look` see the books with all pieces entered, and what is still lacking.
    pub(super) fn with_pieces<R>(
        &mut self,
        look: impl FnOnce(&Books, Apart<'a>, &Shortfall) -> R,
    ) -> R {
        self.enter();
        self.books.fleet.relist(|room| self.choice.rank(room));
        look(self.books, self.apart.clone(), &self.lacking)
    }

    /// Gives the pieces, and what is lacking if anything is.
    pub(super) fn end(mut self) -> (Pieces, Option<Shortfall>) {
        (0..self.entered).for_each(|position| self.count(position, false));
        let lacking =
            Shortfall { placed: self.pieces.len(), values: self.apart.values, ..self.lacking };
        (self.pieces, (!lacking.parts.is_empty()).then_some(lacking))
    }

    fn enter(&mut self) {
        for position in self.entered..self.pieces.len() {
            self.count(position, true);
            self.apart.note(self.pieces[position].worker, self.books);
            self.reused.extend(self.pieces[position].idle);
        }
        self.entered = self.pieces.len();
    }

    fn count(&mut self, position: usize, is_in: bool) {
        let Piece { worker, ref load, idle, .. } = self.pieces[position];
        self.books.fleet.count(worker, Use::Taken, load, is_in);
        if idle.is_some() {
            self.books.fleet.count(worker, Use::Idle, load, !is_in);
        }
        // Out of the index, or each further search would have to pass over it.
        if self.apart.arrangement == Some(&Arrangement::DifferentWorkers) {
            self.books.fleet.set_open(worker, !is_in);
        }
    }

    /// The previous slot, or room on a preferred worker that costs no idle slot.
    fn follow(&self, lead: &Lead, need: &Need, avoided: &[WorkerId]) -> Option<Piece> {
        let Books { fleet, shapes, slots, .. } = &*self.books;
        let (shape, previous) = (lead.shape, lead.previous.and_then(|name| slots.find(name)));
        let on = |worker: WorkerId| {
            self.books.find_idle(worker, shape, |slot| self.reuse(slot, shape, avoided)).or_else(
                || {
                    let is_allowed =
                        self.allows(worker, avoided) && fleet.is_in(shapes[shape].view(), worker);
                    is_allowed
                        .then(|| fleet[worker].room(Tier::Uncut).cut(need))?
                        .map(|way| piece(way, shape))
                },
            )
        };
        let mut preferred = lead.hint.preferred_workers().iter().filter_map(|&it| fleet.find(it));
        previous
            .and_then(|slot| self.reuse(slot, shape, avoided))
            .or_else(|| preferred.find_map(on))
    }

    /// An idle slot of the shape, or else uncut room, or else the room of idle slots.
    fn search(&mut self, shape: ShapeId, need: &Need, avoided: &[WorkerId]) -> Option<Piece> {
        while self.pieces.is_empty()
            && let Some((_, slot)) = { self.books.shapes[shape].idle_before(u64::MAX).next() }
            && !self.is_spare(slot)
        {
            self.books.set_aside(slot);
        }
        let before = self.looked_at.filter(|it| it.0 == shape).map_or(u64::MAX, |it| it.1);
        let reusable = |(serial, slot)| Some((serial, self.reuse(slot, shape, avoided)?));
        let (serial, reused) =
            self.books.shapes[shape].idle_before(before).find_map(reusable).unzip();
        self.looked_at = Some((shape, serial.unwrap_or(0)));
        reused.or_else(|| {
            self.books.fleet.relist(|room| self.choice.rank(room));
            let Self { books, choice, apart, .. } = self;
            let allows = |worker| !avoided.contains(&worker) && apart.allows(worker, books);
            let in_tier =
                |tier| choose(books, *choice, (shape, need, tier), |room| allows(room.worker()));
            [Tier::Uncut, Tier::Idle].into_iter().find_map(in_tier)
        })
    }

    fn reuse(&self, id: SlotId, shape: ShapeId, avoided: &[WorkerId]) -> Option<Piece> {
        let slot = &self.books.slots[id];
        let is_usable = slot.is_idle()
            && slot.shape == shape
            && !self.reused.contains(&slot.name)
            && self.allows(slot.worker, avoided)
            && self.is_spare(id);
        is_usable.then(|| Piece {
            worker: slot.worker,
            shape,
            load: slot.load.clone(),
            idle: Some(slot.name),
        })
    }

    /// Whether no collection counts on the room of an idle slot.
    fn is_spare(&self, slot: SlotId) -> bool {
        let slot = &self.books.slots[slot];
        self.books.fleet[slot.worker].room(Tier::Idle).holds(&slot.load)
    }

    fn allows(&self, worker: WorkerId, avoided: &[WorkerId]) -> bool {
        self.books.fleet[worker].is_open()
            && !avoided.contains(&worker)
            && self.apart.allows(worker, self.books)
    }
}

/// The strategy's choice among the rooms of one tier that `suit`, if that passes the checks, or else the
/// first of them. The fleet has been relisted.
pub(super) fn choose<C: WorkerChoice>(
    Books { fleet, shapes, .. }: &Books,
    choice: &mut C,
    (shape, need, tier): (ShapeId, &Need, Tier),
    suit: impl Fn(&Room<'_>) -> bool,
) -> Option<Piece> {
    let (view, suits) =
        (shapes[shape].view(), |room: &Room<'_>| room.fitting(need) > 0 && suit(room));
    let mut rooms = fleet.rooms((view, tier), need.least(), &suits);
    let is_sound = |way: &Proposal| {
        let worker =
            fleet.get(way.worker).filter(|it| it.is_open() && fleet.is_in(view, way.worker));
        worker
            .map(|it| it.room(tier))
            .is_some_and(|room| room.allows(need, &way.load) && suit(&room))
    };
    let proposal = choice.propose(need, rooms.clone()).filter(is_sound);
    proposal.or_else(|| rooms.next()?.cut(need)).map(|way| piece(way, shape))
}

pub(super) fn piece(Proposal { worker, load }: Proposal, shape: ShapeId) -> Piece {
    Piece { worker, shape, load, idle: None }
}

/// Cuts all of `parts` from one room, if the worker meets their constraints.
pub(super) fn cut_together(
    books: &Books,
    mut room: Room<'_>,
    parts: &[(ShapeId, usize)],
) -> Option<Pieces> {
    let (shapes, worker) = (&books.shapes, room.worker());
    let may_fit = |&(it, slots): &(ShapeId, usize)| {
        books.fleet.is_in(shapes[it].view(), worker)
            && shapes[it].need().is_some_and(|it| room.fitting(it) >= slots)
    };
    parts.iter().all(may_fit).then_some(())?;
    let cut = |shape: ShapeId| {
        let way = room.cut(shapes[shape].need()?)?;
        room.take(&way.load);
        Some(piece(way, shape))
    };
    parts.iter().flat_map(|&(shape, slots)| repeat_n(shape, slots)).map(cut).collect()
}

/// All of `parts` on the first worker that holds them. The fleet has been relisted.
fn together(books: &Books, parts: &[(ShapeId, usize)]) -> Option<Pieces> {
    let mut least = Load::default();
    for &(shape, slots) in parts {
        books.shapes[shape].need()?.add_least(slots, &mut least);
    }
    let view = books.shapes[parts[0].0].view();
    [Tier::Uncut, Tier::Idle].into_iter().find_map(|tier| {
        books
            .fleet
            .rooms((view, tier), &least, &|_| true)
            .find_map(|room| cut_together(books, room, parts))
    })
}
