//! What is waited for. Requests for the same thing are one *ask*: if one finds no room, none does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use smallvec::SmallVec;

use super::collections::CollectionId;
use super::members::MemberId;
use super::order::Ladder;
use super::shapes::{ShapeId, Shapes};
use crate::Layout;
use crate::cluster::backoff::Backoff;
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
    pub(in crate::cluster) layout: Option<Layout>,
    pub(in crate::cluster) is_indefinite: bool,
    /// Whether it is what a declaration lacks, and no request.
    pub(in crate::cluster) is_declared: bool,
}

impl Wish {
    pub(in crate::cluster) fn declared(parts: Parts) -> Self {
        Self { parts, layout: None, is_indefinite: true, is_declared: true }
    }

    #[inline]
    pub(in crate::cluster) fn total(&self) -> usize {
        self.parts.iter().fold(0, |sum, part| sum.saturating_add(part.1))
    }
}

/// What the first in line found no room for.
#[derive(Clone, Debug, Default)]
pub(in crate::cluster) struct Shortfall {
    pub(in crate::cluster) parts: Parts,
    /// The values of its layout's label that its other slots have taken.
    pub(in crate::cluster) values: BTreeSet<String>,
}

pub(in crate::cluster) struct Ask {
    wish: Wish,
    clients: BTreeSet<MemberId>,
    collections: BTreeSet<CollectionId>,
    /// For the searches for victims, and for slots that could be waited for.
    backoffs: [Backoff; 2],
}

impl Ask {
    #[inline]
    pub(in crate::cluster) fn wish(&self) -> &Wish {
        &self.wish
    }

    pub(in crate::cluster) fn clients(&self) -> impl Iterator<Item = MemberId> {
        self.clients.iter().copied()
    }

    /// When to search for victims again.
    pub(in crate::cluster) fn preemption_due(&self, changes: u64) -> Option<Timestamp> {
        self.backoffs[0].due(changes)
    }

    /// The oldest first.
    pub(in crate::cluster) fn collections(&self) -> impl Iterator<Item = CollectionId> {
        self.collections.iter().copied()
    }
}

#[derive(Default)]
pub(in crate::cluster) struct Asks {
    asks: Slab<AskId, Ask>,
    by_wish: BTreeMap<Wish, AskId>,
    /// Those that may find room, and those that will not until a worker has more.
    open: BTreeSet<AskId>,
    stuck: BTreeMap<AskId, Shortfall>,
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
            let (clients, collections, backoffs) = Default::default();
            let id = self.asks.insert(Ask { wish: wish.clone(), clients, collections, backoffs });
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
                self.open.remove(&id);
                self.stuck.remove(&id);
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

    pub(in crate::cluster) fn stuck_ones(
        &self,
    ) -> impl ExactSizeIterator<Item = (AskId, &Shortfall)> {
        self.stuck.iter().map(|(&ask, shortfall)| (ask, shortfall))
    }

    pub(in crate::cluster) fn set_open(&mut self, ask: AskId) {
        self.open.extend(self.stuck.remove(&ask).map(|_| ask));
    }

    pub(in crate::cluster) fn set_stuck(&mut self, ask: AskId, shortfall: Shortfall) {
        self.open.remove(&ask);
        self.stuck.insert(ask, shortfall);
    }

    /// Opens the stuck asks that a worker may have made enough room for. So many slots of a shape are
    /// `fitting` there.
    #[inline]
    pub(in crate::cluster) fn reopen(&mut self, fitting: impl Fn(ShapeId) -> usize) {
        let Self { asks, open, stuck, .. } = self;
        stuck.retain(|&id, shortfall| {
            let Ask { wish, collections, .. } = &asks[id];
            let stays = match (&wish.parts[..], &mut shortfall.parts[..]) {
                // A large request is not planned anew for each slot that falls free.
                ([_], [(shape, lack)]) if collections.is_empty() && wish.layout.is_none() => {
                    *lack = lack.saturating_sub(fitting(*shape));
                    *lack > 0
                }
                _ => wish.parts.iter().all(|&(shape, _)| fitting(shape) == 0),
            };
            open.extend((!stays).then_some(id));
            stays
        });
    }

    /// That of the search for victims.
    pub(in crate::cluster) fn preemption(&mut self, ask: AskId) -> &mut Backoff {
        &mut self.asks[ask].backoffs[0]
    }

    /// That of the search for slots that could be waited for.
    pub(in crate::cluster) fn gathering(&mut self, ask: AskId) -> &mut Backoff {
        &mut self.asks[ask].backoffs[1]
    }

    pub(super) fn count_client(&mut self, ask: AskId, client: MemberId, is_in: bool) {
        super::toggle(&mut self.asks[ask].clients, client, is_in);
        self.maybe_unused.push(ask);
    }

    /// The first in line changes, and with it the shortfall.
    pub(super) fn count_collection(&mut self, ask: AskId, collection: CollectionId, is_in: bool) {
        super::toggle(&mut self.asks[ask].collections, collection, is_in);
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
