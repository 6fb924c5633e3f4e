//! Finding the slots whose room a wish may have: enough for all of it, or none. Nothing here changes
//! the books.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use super::plan::{Apart, Pieces, cut_together};
use crate::cluster::books::{
    Books, Claim, Collection, CollectionId, MemberId, Piece, ShapeId, Slot, SlotId, State, Usage,
    Wish, WishParts,
};
use crate::cluster::fleet::{Load, Use, WorkerId};
use crate::{Arrangement, ClientRef};

/// Whose slots may be claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    /// Those that will be released anyway, unless their holder has precedence.
    OnlyWait,
    /// Those of a client that has declared that it can do with fewer, and is above its share.
    Elastic,
    /// Both of these.
    Wait,
    /// Any of a client that the claimant has precedence over.
    Preempt,
}

impl Right {
    fn waits(self) -> bool {
        matches!(self, Self::OnlyWait | Self::Wait)
    }
}

/// What a claim would change.
#[derive(Default)]
pub(super) struct Finding {
    pub(super) pieces: Vec<Piece>,
    pub(super) victims: Vec<SlotId>,
    /// Slots that were claimed in the other way, urgently or not, and no longer are.
    pub(super) spared: Vec<SlotId>,
    /// Collections whose room it takes.
    pub(super) overruled: BTreeSet<CollectionId>,
}

/// Something whose room could be had.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Prey {
    Collection(CollectionId),
    Slot(SlotId),
}

/// One worker, as it would be.
struct Site {
    worker: WorkerId,
    /// What stays, and the pieces so far.
    used: Load,
    /// Those that lose least first, each with its room here and whether it goes.
    prey: Vec<(Prey, Load, bool)>,
}

pub(super) struct Search<'a> {
    books: &'a Books,
    client: MemberId,
    wish: &'a Wish,
    right: Right,
    apart: Apart<'a>,
    lacking: WishParts,
    /// What the victims so far cost each member, and each of the clients' lines.
    lost: BTreeMap<MemberId, Usage>,
    lost_of_line: BTreeMap<(MemberId, ShapeId), usize>,
    visited: BTreeSet<WorkerId>,
    finding: Finding,
    steps: usize,
}

impl<'a> Search<'a> {
    /// A search for what the client's wish is `lacking`.
    pub(super) fn new(
        books: &'a Books,
        (client, wish, right): (MemberId, &'a Wish, Right),
        apart: Apart<'a>,
        lacking: WishParts,
    ) -> Self {
        let (lost, lost_of_line, visited, finding, steps) = Default::default();
        Self {
            books,
            client,
            wish,
            right,
            apart,
            lacking,
            lost,
            lost_of_line,
            visited,
            finding,
            steps,
        }
    }

    /// Takes what it can on one of `workers` after another, and then from `holders` as much as the maxima
    /// call for. One that waits leaves those to tasks that end. Also says how long all that took.
    pub(super) fn run(
        mut self,
        workers: impl IntoIterator<Item = WorkerId>,
        holders: impl IntoIterator<Item = MemberId>,
    ) -> (Option<Finding>, usize) {
        let has_room = self.lacking.is_empty()
            || workers.into_iter().any(|worker| {
                self.steps += 1;
                if self.could_use(worker) && self.visited.insert(worker) {
                    self.visit(worker);
                }
                self.lacking.is_empty()
            });
        let is_found = has_room
            && (self.right.waits()
                || self.is_allowed()
                || holders.into_iter().any(|it| self.oust(it)));
        (is_found.then_some(self.finding), self.steps)
    }

    /// Whether the maxima allow the wish once the claimed slots have left.
    fn is_allowed(&self) -> bool {
        let members = &self.books.members;
        members.upwards(self.client).all(|member| {
            let lost = self.lost.get(&member).map_or(0, |lost| lost.slots);
            (members.staying(member) - lost).saturating_add(self.wish.total())
                <= members.limit(member).0
        })
    }

    /// Takes from a holder until the maxima allow the wish, and says whether they do.
    fn oust(&mut self, holder: MemberId) -> bool {
        let (client, going) = (&self.books.clients[holder], self.finding.victims.iter().copied());
        let going = BTreeSet::from_iter(going);
        let slots = client.slots().filter(|slot| !going.contains(slot)).map(Prey::Slot);
        self.steps += going.len();
        client.all_collections().map(Prey::Collection).chain(slots).any(|prey| {
            self.steps += 1;
            self.may_take(prey) && {
                self.count_prey(prey, true);
                match prey {
                    Prey::Collection(id) => _ = self.finding.overruled.insert(id),
                    Prey::Slot(id) => self.finding.victims.push(id),
                }
                self.is_allowed()
            }
        })
    }

    fn could_use(&self, worker: WorkerId) -> bool {
        self.lacking.iter().any(|&(shape, _)| self.books.could_hold(worker, shape))
    }

    fn visit(&mut self, worker: WorkerId) {
        let Some(mut site) = self.survey(worker) else { return };
        let (before, mut lacking) = (self.finding.pieces.len(), std::mem::take(&mut self.lacking));
        if self.wish.arrangement == Some(Arrangement::OneWorker) {
            if self.make_room(&mut site, &lacking) {
                lacking.clear();
            }
        } else {
            for (shape, slots) in
                lacking.iter_mut().filter(|it| self.books.could_hold(worker, it.0))
            {
                while *slots > 0
                    && self.apart.allows(worker, self.books)
                    && self.make_room(&mut site, &[(*shape, 1)])
                {
                    self.apart.note(worker, self.books);
                    *slots -= 1;
                }
            }
        }
        lacking.retain(|part| part.1 > 0);
        self.lacking = lacking;
        if self.finding.pieces.len() > before {
            for (prey, _, goes) in site.prey {
                match (prey, goes) {
                    (Prey::Collection(id), true) => _ = self.finding.overruled.insert(id),
                    (Prey::Slot(id), true) => self.finding.victims.push(id),
                    (Prey::Slot(id), false) if self.books.slots[id].claim().is_some() => {
                        self.finding.spared.push(id)
                    }
                    _ => {}
                }
            }
        } else {
            (0..site.prey.len()).for_each(|position| self.set_going(&mut site, position, false));
        }
    }

    /// `None` if room is collected there in the other way, for somebody whom the claimant cannot overrule.
    fn survey(&mut self, worker: WorkerId) -> Option<Site> {
        let Books { fleet, slots, collections, members, .. } = self.books;
        let is_urgent = self.right == Right::Preempt;
        let mut used = fleet[worker].load(Use::Taken).clone();
        used += fleet[worker].load(Use::Promised);
        let (mut rooms, mut in_the_way) = (BTreeMap::<_, Load>::new(), BTreeSet::new());
        for (id, position) in collections.all_on(worker) {
            *rooms.entry(id).or_default() += &collections[id].pieces[position].load;
            in_the_way.extend(
                (collections[id].lacks(position) && collections[id].is_urgent != is_urgent)
                    .then_some(id),
            );
        }
        let mut candidates = Vec::new();
        for (id, slot) in slots.on(worker) {
            self.steps += 1;
            match (slot.state, slot.claim(), is_urgent) {
                // These are on their way already.
                (_, Some(Claim::Soft), false)
                | (_, Some(Claim::Until(_)), true)
                | (State::Lent, _, false) => {}
                (_, Some(Claim::Overdue(_)), _) | (State::Lent, ..) => used += &slot.load,
                (State::Held { client, .. } | State::Kept(client), claim, _) => {
                    claim.inspect(|_| used += &slot.load);
                    candidates.push((client, id));
                }
                (State::Idle | State::Pooled, ..) => {}
            }
        }
        // A free slot loses nothing, and a young task little. An old one is likely to end sooner.
        candidates.sort_by_cached_key(|&(holder, id)| {
            let Slot { state, since, .. } = slots[id];
            let age = if self.right.waits() { since } else { u64::MAX - since };
            (Reverse(members.path(holder, 0)), state != State::Kept(holder), age)
        });
        let of_collections =
            rooms.into_iter().rev().map(|(id, room)| (Prey::Collection(id), room, false));
        let of_slots =
            candidates.into_iter().map(|(_, id)| (Prey::Slot(id), slots[id].load.clone(), false));
        let mut site = Site { worker, used, prey: of_collections.chain(of_slots).collect() };
        let is_clear = (0..site.prey.len()).all(|position| match site.prey[position].0 {
            Prey::Collection(id)
                if in_the_way.contains(&id) || self.finding.overruled.contains(&id) =>
            {
                self.may_take(Prey::Collection(id)) && {
                    self.set_going(&mut site, position, true);
                    true
                }
            }
            _ => true,
        });
        if !is_clear {
            (0..site.prey.len()).for_each(|position| self.set_going(&mut site, position, false));
        }
        is_clear.then_some(site)
    }

    /// Takes prey until `parts` fit, and says whether they do. If not, it has taken none.
    fn make_room(&mut self, site: &mut Site, parts: &[(ShapeId, usize)]) -> bool {
        let (books, worker) = (self.books, &self.books.fleet[site.worker]);
        let (mut taken, mut next) = (Vec::new(), 0);
        let pieces: Option<Pieces> = loop {
            if let pieces @ Some(_) =
                cut_together(books, worker.room_beside(|it| site.used.at(it)), parts)
            {
                break pieces;
            }
            let may_go = |&it: &usize| !site.prey[it].2 && self.may_take(site.prey[it].0);
            let Some(position) = (next..site.prey.len()).find(may_go) else { break None };
            self.set_going(site, position, true);
            taken.push(position);
            next = position + 1;
        };
        self.steps += next;
        pieces.iter().flatten().for_each(|piece| site.used += &piece.load);
        // The last one may have made some of the earlier ones needless.
        for position in taken.into_iter().rev() {
            let spare = worker.facts().build.capacity().less(&site.used);
            if pieces.is_none() || site.prey[position].1.fits_in(&spare) {
                self.set_going(site, position, false);
            }
        }
        pieces.map(|pieces| self.finding.pieces.extend(pieces)).is_some()
    }

    fn set_going(&mut self, site: &mut Site, position: usize, goes: bool) {
        let (prey, load, was_going) = &mut site.prey[position];
        if std::mem::replace(was_going, goes) != goes {
            site.used.count(load, !goes);
            self.count_prey(*prey, goes);
        }
    }

    fn count_prey(&mut self, prey: Prey, goes: bool) {
        let books = self.books;
        match prey {
            Prey::Collection(id) if self.finding.overruled.contains(&id) => {}
            Prey::Collection(id) => {
                let Collection { client, pieces, .. } = &books.collections[id];
                pieces.iter().for_each(|it| self.count_loss(*client, (it.worker, &it.load), goes));
            }
            Prey::Slot(id) => {
                let slot = &books.slots[id];
                if let State::Held { client, claim: None, .. } | State::Kept(client) = slot.state {
                    self.count_loss(client, (slot.worker, &slot.load), goes);
                    let lost = self.lost_of_line.entry((client, slot.shape)).or_default();
                    *lost = if goes { *lost + 1 } else { *lost - 1 };
                }
            }
        }
    }

    fn count_loss(&mut self, client: MemberId, (worker, load): (WorkerId, &Load), is_lost: bool) {
        let amounts = self.books.fleet[worker].facts().build.amounts(load);
        for member in self.books.members.upwards(client) {
            self.lost.entry(member).or_default().count(amounts, is_lost);
        }
    }

    fn may_take(&self, prey: Prey) -> bool {
        match prey {
            Prey::Collection(id) if self.finding.overruled.contains(&id) => true,
            Prey::Collection(_) if self.right == Right::OnlyWait => false,
            Prey::Collection(id) => {
                self.compare_precedence(self.books.collections[id].client).is_lt()
            }
            Prey::Slot(id) => self.may_claim(&self.books.slots[id]),
        }
    }

    fn may_claim(&self, slot: &Slot) -> bool {
        let (holder, is_finite) = match slot.state {
            State::Held { client, is_indefinite, .. } => (client, !is_indefinite),
            State::Kept(client) => (client, false),
            _ => return false,
        };
        // One line of a declaration would only take from another, which would then ask in its turn.
        if holder == self.client && self.wish.is_declared {
            return false;
        }
        let (precedence, is_free) =
            (self.compare_precedence(holder), slot.state == State::Kept(holder));
        let client = &self.books.clients[holder];
        if self.right == Right::Preempt {
            // Nobody could tell the host of a deadline.
            return precedence.is_lt() && (is_free || client.name() != ClientRef::HOST);
        }
        let lost = self.lost_of_line.get(&(holder, slot.shape)).copied().unwrap_or(0);
        let is_surplus = client.lines().get(&slot.shape).is_some_and(|line| line.surplus() > lost);
        let yields = match holder == self.client {
            true => is_free,
            false => is_surplus && (precedence.is_lt() || self.is_poorer_than(holder, slot.worker)),
        };
        precedence.is_le()
            && ((is_finite && self.right.waits()) || (yields && self.right != Right::OnlyWait))
    }

    /// Less if the claimant has precedence, with its wish, over `other` with what that has left.
    fn compare_precedence(&self, other: MemberId) -> Ordering {
        let members = &self.books.members;
        if other == self.client {
            return Ordering::Equal;
        }
        let (own, other) = members.sides(self.client, other);
        let left = members.usage(other).slots - self.lost.get(&other).map_or(0, |lost| lost.slots);
        let wanted = members.usage(own).slots.saturating_add(self.wish.total());
        members.precedence(own, wanted).cmp(&members.precedence(other, left))
    }

    /// Whether the claimant is below its minimum, or would be poorer with its wish than `other` is
    /// now. So no two take slots from each other in turn.
    fn is_poorer_than(&self, other: MemberId, worker: WorkerId) -> bool {
        let Books { members, shapes, fleet, .. } = self.books;
        let (own, other) = members.sides(self.client, other);
        let mut after = members.usage(own).amounts.clone();
        for (need, slots) in
            self.wish.parts.iter().filter_map(|it| Some((shapes[it.0].need()?, it.1)))
        {
            let each = fleet[worker].facts().build.size(need.size()).amounts();
            after += &each.times(slots);
        }
        let left =
            members.usage(other).amounts.less(self.lost.get(&other).map_or(&[], |it| &it.amounts));
        // As in the pool, a share is never less than one request.
        let has_nothing = !self.wish.is_declared && members.usage(own).slots == 0;
        has_nothing
            || members.is_below_minimum(own)
            || members.level(own, &after) < members.level(other, &left)
    }
}
