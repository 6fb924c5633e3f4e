//! What is waited for. Requests for the same thing are one *ask*: if one finds no room, none does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use smallvec::SmallVec;

use super::collections::CollectionId;
use super::members::MemberId;
use super::order::Ladder;
use super::shapes::{ShapeId, Shapes};
use crate::Arrangement;
use crate::cluster::backoff::{self, Backoff};
use crate::collections::{Slab, Worklist, id};
use crate::time::Timestamp;

id! {
    /// One [`Wish`], while somebody has it.
    AskId
}

/// So many slots of each shape, by rising shape.
pub(in crate::cluster) type Parts = SmallVec<[(ShapeId, usize); 1]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Wish {
    pub(in crate::cluster) parts: Parts,
    pub(in crate::cluster) arrangement: Option<Arrangement>,
    pub(in crate::cluster) is_indefinite: bool,
    /// Whether it is what a declaration lacks, and no request.
    pub(in crate::cluster) is_declared: bool,
}

impl Wish {
    pub(in crate::cluster) fn declared(parts: Parts) -> Self {
        Self { parts, arrangement: None, is_indefinite: true, is_declared: true }
    }

    #[inline]
    pub(in crate::cluster) fn total(&self) -> usize {
        self.parts.iter().fold(0, |sum, part| sum.saturating_add(part.1))
    }
}

/// A plan that has placed fewer slots than this is made anew whenever there may be room.
const SMALL_PLAN: usize = 64;

/// What the first in line found no room for.
#[derive(Clone, Debug, Default)]
pub(in crate::cluster) struct Shortfall {
    pub(in crate::cluster) parts: Parts,
    /// How many other slots it has placed, and the values of its arrangement's label that they have taken.
    pub(in crate::cluster) placed: usize,
    pub(in crate::cluster) values: BTreeSet<String>,
}

/// When the first in line may search again.
#[derive(Default)]
pub(in crate::cluster) struct Searches {
    /// For victims.
    pub(in crate::cluster) taking: Backoff,
    /// For slots that could be waited for.
    pub(in crate::cluster) waiting: Backoff,
}

pub(in crate::cluster) struct Ask {
    wish: Wish,
    clients: BTreeSet<MemberId>,
    collections: BTreeSet<CollectionId>,
    searches: Searches,
}

impl Ask {
    #[inline]
    pub(in crate::cluster) fn wish(&self) -> &Wish {
        &self.wish
    }

    pub(in crate::cluster) fn clients(&self) -> impl Iterator<Item = MemberId> {
        self.clients.iter().copied()
    }

    pub(in crate::cluster) fn searches(&self) -> &Searches {
        &self.searches
    }
}

#[derive(Default)]
pub(in crate::cluster) struct Asks {
    asks: Slab<AskId, Ask>,
    by_wish: BTreeMap<Wish, AskId>,
    /// Those that may find room, and those that will not until a worker has more.
    open: BTreeSet<AskId>,
    stuck: BTreeMap<AskId, Shortfall>,
    /// Those that are stuck, but might fit if their parts were placed differently, and when to try that.
    doubted: BTreeMap<AskId, Timestamp>,
    /// Those with collections, and whether the oldest of them may find room elsewhere.
    collecting: BTreeMap<AskId, bool>,
    maybe_unused: Worklist<AskId>,
}

impl Asks {
    #[inline]
    pub(in crate::cluster) fn find(&self, wish: &Wish) -> Option<AskId> {
        self.by_wish.get(wish).copied()
    }

    /// The ask lasts until a [`tidy`](Self::tidy) finds it unused.
    pub(in crate::cluster) fn open(&mut self, wish: Wish, shapes: &mut Shapes) -> AskId {
        self.find(&wish).unwrap_or_else(|| {
            wish.parts.iter().for_each(|&(shape, _)| shapes.count_use(shape, true));
            let (clients, collections, searches) = Default::default();
            let id = self.asks.insert(Ask { wish: wish.clone(), clients, collections, searches });
            self.open.insert(id);
            self.by_wish.insert(wish, id);
            self.maybe_unused.push(id);
            id
        })
    }

    #[inline]
    pub(in crate::cluster) fn tidy(&mut self, shapes: &mut Shapes) {
        while let Some(id) = self.maybe_unused.pop() {
            if self.asks[id].clients.is_empty() && self.asks[id].collections.is_empty() {
                let Ask { wish, .. } = self.asks.remove(id);
                wish.parts.iter().for_each(|&(shape, _)| shapes.count_use(shape, false));
                self.by_wish.remove(&wish);
                self.set_open(id);
                self.open.remove(&id);
            }
        }
    }

    #[inline]
    pub(in crate::cluster) fn ladder(&self, ask: AskId) -> Ladder {
        Ladder::Waiting(ask, self.asks[ask].wish.total())
    }

    pub(in crate::cluster) fn open_ones(&self) -> impl Iterator<Item = AskId> {
        self.open.iter().copied()
    }

    pub(in crate::cluster) fn stuck_ones(&self) -> impl Iterator<Item = (AskId, &Shortfall)> {
        self.stuck.iter().map(|(&ask, shortfall)| (ask, shortfall))
    }

    fn set_open(&mut self, ask: AskId) {
        self.open.extend(self.stuck.remove(&ask).map(|_| ask));
        self.doubted.remove(&ask);
    }

    pub(in crate::cluster) fn set_stuck(&mut self, ask: AskId, shortfall: Shortfall) {
        self.open.remove(&ask);
        self.stuck.insert(ask, shortfall);
    }

    /// The oldest collection of each ask, if it may find room elsewhere.
    pub(in crate::cluster) fn open_collections(
        &self,
    ) -> impl Iterator<Item = (AskId, CollectionId)> {
        let open = self.collecting.iter().filter(|it| *it.1);
        open.filter_map(|(&ask, _)| Some((ask, *self.asks[ask].collections.first()?)))
    }

    pub(in crate::cluster) fn set_collections_stuck(&mut self, ask: AskId) {
        self.collecting.insert(ask, false);
    }

    /// Whether anybody has found no room.
    #[inline]
    pub(in crate::cluster) fn has_unmet(&self) -> bool {
        !self.stuck.is_empty() || !self.collecting.is_empty()
    }

    /// Opens the asks that a worker may have made enough room for. So many slots of a shape are `fitting`
    /// there.
    pub(in crate::cluster) fn reopen(
        &mut self,
        fitting: impl Fn(ShapeId) -> usize,
        now: Timestamp,
    ) {
        let Self { asks, open, stuck, doubted, collecting, .. } = self;
        let is_of_use =
            |id: AskId| asks[id].wish.parts.iter().any(|&(shape, _)| fitting(shape) > 0);
        collecting.iter_mut().for_each(|(&id, is_open)| *is_open = *is_open || is_of_use(id));
        stuck.retain(|&id, Shortfall { parts, placed, .. }| {
            if !is_of_use(id) {
                return true;
            }
            // A large request is not planned anew for each slot that falls free.
            parts.iter_mut().for_each(|(shape, lack)| *lack = lack.saturating_sub(fitting(*shape)));
            parts.retain(|part| part.1 > 0);
            let stays = *placed >= SMALL_PLAN && !parts.is_empty();
            if !stays {
                doubted.remove(&id);
                open.insert(id);
            } else if asks[id].wish.parts.len() > 1 {
                doubted.entry(id).or_insert(now + backoff::LONGEST);
            }
            stays
        });
    }

    /// When some ask that is stuck is to be tried again.
    pub(in crate::cluster) fn next_doubt(&self) -> Option<Timestamp> {
        self.doubted.values().min().copied()
    }

    pub(in crate::cluster) fn reopen_doubted(&mut self, now: Timestamp) {
        let due = Vec::from_iter(self.doubted.iter().filter(|it| *it.1 <= now).map(|it| *it.0));
        due.into_iter().for_each(|ask| self.set_open(ask));
    }

    /// Opens the asks that have found a part of their room, for when some of that may be gone.
    pub(super) fn reopen_placed(&mut self) {
        let placed = Vec::from_iter(self.stuck.iter().filter(|it| it.1.placed > 0).map(|it| *it.0));
        placed.into_iter().for_each(|ask| self.set_open(ask));
    }

    pub(super) fn searches(&mut self, ask: AskId) -> &mut Searches {
        &mut self.asks[ask].searches
    }

    pub(super) fn count_client(&mut self, ask: AskId, client: MemberId, is_in: bool) {
        super::toggle(&mut self.asks[ask].clients, client, is_in);
        self.maybe_unused.push(ask);
    }

    /// The room that there is changes hands, so the shortfall of the first in line is no longer right.
    pub(super) fn count_collection(&mut self, ask: AskId, collection: CollectionId, is_in: bool) {
        super::toggle(&mut self.asks[ask].collections, collection, is_in);
        match self.asks[ask].collections.is_empty() {
            true => self.collecting.remove(&ask),
            false => self.collecting.insert(ask, true),
        };
        self.set_open(ask);
        self.maybe_unused.push(ask);
    }
}

impl Index<AskId> for Asks {
    type Output = Ask;

    #[inline]
    fn index(&self, ask: AskId) -> &Ask {
        &self.asks[ask]
    }
}
