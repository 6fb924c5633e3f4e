//! Finding the slots whose room a wish may have: enough for all of it, or none. Nothing here changes
//! the books.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use super::plan::{Apart, Pieces, cut_together};
use crate::cluster::books::{
    Books, Claim, CollectionId, MemberId, Piece, ShapeId, Slot, SlotId, State, Usage, Wish,
    WishParts,
};
use crate::cluster::fleet::{Load, Use, WorkerId};
use crate::{ClientRef, Layout};

/// Whose slots may be claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    /// Those of a client that has declared that it can do with fewer, and is above its share.
    Elastic,
    /// Those too that will be released anyway, unless their holder has precedence.
    Wait,
    /// Any of a client that the claimant has precedence over.
    Preempt,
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

/// One worker, as it would be.
struct Site {
    /// What stays, and the pieces so far.
    used: Load,
    /// The slots that could go, those that lose least first, and whether they do.
    slots: Vec<(SlotId, bool)>,
    overruled: BTreeSet<CollectionId>,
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

    /// Takes what it can on one of `workers` after another. Also says how long that took.
    pub(super) fn run(
        mut self,
        workers: impl IntoIterator<Item = WorkerId>,
    ) -> (Option<Finding>, usize) {
        let is_found = workers.into_iter().any(|worker| {
            self.steps += 1;
            if self.could_use(worker) && self.visited.insert(worker) {
                self.visit(worker);
            }
            self.lacking.is_empty()
        });
        (is_found.then_some(self.finding), self.steps)
    }

    fn could_use(&self, worker: WorkerId) -> bool {
        self.lacking.iter().any(|&(shape, _)| self.books.could_hold(worker, shape))
    }

    fn visit(&mut self, worker: WorkerId) {
        let Some(mut site) = self.survey(worker) else { return };
        let (before, mut lacking) = (self.finding.pieces.len(), std::mem::take(&mut self.lacking));
        if self.wish.layout == Some(Layout::OneWorker) {
            if self.make_room(worker, &mut site, &lacking) {
                lacking.clear();
            }
        } else {
            for (shape, slots) in
                lacking.iter_mut().filter(|it| self.books.could_hold(worker, it.0))
            {
                while *slots > 0
                    && self.apart.allows(worker, self.books)
                    && self.make_room(worker, &mut site, &[(*shape, 1)])
                {
                    self.apart.note(worker, self.books);
                    *slots -= 1;
                }
            }
        }
        lacking.retain(|part| part.1 > 0);
        self.lacking = lacking;
        if self.finding.pieces.len() > before {
            self.finding.overruled.extend(site.overruled);
            for (slot, goes) in site.slots {
                self.finding.victims.extend(goes.then_some(slot));
                self.finding
                    .spared
                    .extend((!goes && self.books.slots[slot].claim().is_some()).then_some(slot));
            }
        }
    }

    /// `None` if room is collected there in the other way, for somebody whom the claimant cannot overrule.
    fn survey(&mut self, worker: WorkerId) -> Option<Site> {
        let Books { fleet, slots, collections, members, .. } = self.books;
        let is_urgent = self.right == Right::Preempt;
        let (mut used, mut overruled) = (fleet[worker].load(Use::Taken).clone(), BTreeSet::new());
        used += fleet[worker].load(Use::Promised);
        for (id, position) in collections.all_on(worker) {
            let collection = &collections[id];
            if self.compare_precedence(collection.client).is_lt() {
                used -= &collection.pieces[position].load;
                overruled.insert(id);
            } else if collection.lacks(position) && collection.is_urgent != is_urgent {
                return None;
            }
        }
        let mut candidates = Vec::new();
        for (id, slot) in slots.on(worker) {
            self.steps += 1;
            match (slot.state, slot.claim(), is_urgent) {
                // These are on their way already.
                (_, Some(Claim::Soft), false)
                | (_, Some(Claim::Until(_)), true)
                | (State::Leaving, _, false) => {}
                (_, Some(Claim::Overdue(_)), _) | (State::Leaving, ..) => used += &slot.load,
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
            let age = if self.right == Right::Wait { since } else { u64::MAX - since };
            (Reverse(members.path(holder, 0)), state != State::Kept(holder), age)
        });
        Some(Site {
            used,
            slots: candidates.into_iter().map(|it| (it.1, false)).collect(),
            overruled,
        })
    }

    /// Claims slots until `parts` fit, and says whether they do. If not, it has claimed none.
    fn make_room(&mut self, worker: WorkerId, site: &mut Site, parts: &[(ShapeId, usize)]) -> bool {
        let (books, mut taken, mut next) = (self.books, Vec::new(), 0);
        let cut = |site: &Site| {
            cut_together(books, books.fleet[worker].room_beside(|it| site.used.at(it)), parts)
        };
        let pieces: Option<Pieces> = loop {
            if let pieces @ Some(_) = cut(site) {
                break pieces;
            }
            let may_go =
                |&it: &usize| !site.slots[it].1 && self.may_claim(&books.slots[site.slots[it].0]);
            let Some(position) = (next..site.slots.len()).find(may_go) else { break None };
            self.set_going(site, position, true);
            taken.push(position);
            next = position + 1;
        };
        self.steps += next;
        pieces.iter().flatten().for_each(|piece| site.used += &piece.load);
        // The last one may have made some of the earlier ones needless.
        let capacity = books.fleet[worker].facts().build.capacity();
        for position in taken.into_iter().rev() {
            let load = &books.slots[site.slots[position].0].load;
            if pieces.is_none() || load.fits_in(&capacity.less(&site.used)) {
                self.set_going(site, position, false);
            }
        }
        pieces.map(|pieces| self.finding.pieces.extend(pieces)).is_some()
    }

    fn set_going(&mut self, site: &mut Site, position: usize, goes: bool) {
        let slot = &self.books.slots[site.slots[position].0];
        site.slots[position].1 = goes;
        site.used.count(&slot.load, !goes);
        if let State::Held { client, claim: None, .. } | State::Kept(client) = slot.state {
            let amounts = self.books.fleet[slot.worker].facts().build.amounts(&slot.load);
            for member in self.books.members.upwards(client) {
                self.lost.entry(member).or_default().count(amounts, goes);
            }
            let lost = self.lost_of_line.entry((client, slot.shape)).or_default();
            *lost = if goes { *lost + 1 } else { *lost - 1 };
        }
    }

    fn may_claim(&self, slot: &Slot) -> bool {
        let (holder, is_finite) = match slot.state {
            State::Held { client, is_indefinite, .. } => (client, !is_indefinite),
            State::Kept(client) => (client, false),
            _ => return false,
        };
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
            true => is_free && !self.wish.is_declared,
            false => is_surplus && (precedence.is_lt() || self.is_poorer_than(holder, slot.worker)),
        };
        precedence.is_le() && ((is_finite && self.right == Right::Wait) || yields)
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
