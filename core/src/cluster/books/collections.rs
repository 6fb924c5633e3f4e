//! Room that is being collected for a request, or for a declaration.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use super::asks::AskId;
use super::members::{MemberId, Members};
use super::shapes::ShapeId;
use crate::RequestId;
use crate::cluster::fleet::{Load, WorkerId};
use crate::time::Timestamp;

/// Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct CollectionId(pub(in crate::cluster) u64);

/// The room for one slot.
#[derive(Clone, Debug)]
pub(in crate::cluster) struct Piece {
    pub(in crate::cluster) worker: WorkerId,
    pub(in crate::cluster) shape: ShapeId,
    pub(in crate::cluster) load: Load,
    /// The name of an idle slot that is just this room.
    pub(in crate::cluster) idle: Option<u64>,
}

#[derive(Debug)]
pub(in crate::cluster) struct Collection {
    pub(in crate::cluster) client: MemberId,
    pub(in crate::cluster) ask: AskId,
    /// `None` for a declaration.
    pub(in crate::cluster) request: Option<RequestId>,
    /// Whether the slots that it waits for are preempted. All that wait on one worker agree in this.
    pub(in crate::cluster) is_urgent: bool,
    pub(in crate::cluster) since: Timestamp,
    pub(in crate::cluster) pieces: Vec<Piece>,
    /// What they came to when it began.
    pub(in crate::cluster) amounts: Load,
    /// The shapes and positions of the pieces that are not at hand yet.
    pub(in crate::cluster) lacking: BTreeSet<(ShapeId, usize)>,
}

impl Collection {
    /// The first piece that it lacks of each shape.
    pub(in crate::cluster) fn first_lacking(&self) -> Vec<(ShapeId, usize)> {
        let next = |&(shape, _): &(ShapeId, usize)| {
            self.lacking.range((shape, usize::MAX)..).next().copied()
        };
        std::iter::successors(self.lacking.first().copied(), next).collect()
    }

    pub(in crate::cluster) fn lacks(&self, position: usize) -> bool {
        self.lacking.contains(&(self.pieces[position].shape, position))
    }
}

#[derive(Default)]
pub(in crate::cluster) struct Collections {
    collections: BTreeMap<CollectionId, Collection>,
    /// Each piece, by its worker and whether it is lacking.
    pieces: BTreeSet<(WorkerId, bool, CollectionId, usize)>,
    complete: BTreeSet<CollectionId>,
    /// Those that are complete but wait for a maximum, by the member whose it is.
    parked: BTreeSet<(MemberId, CollectionId)>,
}

impl Collections {
    pub(in crate::cluster) fn iter(&self) -> impl Iterator<Item = (CollectionId, &Collection)> {
        self.collections.iter().map(|(&id, collection)| (id, collection))
    }

    /// The pieces on a worker that are lacking, or those that are at hand. The oldest come first.
    pub(in crate::cluster) fn on(
        &self,
        worker: WorkerId,
        is_lacking: bool,
    ) -> impl Iterator<Item = (CollectionId, usize)> {
        let [first, last] = [0, u64::MAX].map(|it| (worker, is_lacking, CollectionId(it), 0));
        self.pieces.range(first..last).map(|&(.., id, position)| (id, position))
    }

    pub(in crate::cluster) fn all_on(
        &self,
        worker: WorkerId,
    ) -> impl Iterator<Item = (CollectionId, usize)> {
        self.on(worker, false).chain(self.on(worker, true))
    }

    /// The oldest that lacks nothing.
    #[inline]
    pub(in crate::cluster) fn first_complete(&self) -> Option<CollectionId> {
        self.complete.first().copied()
    }

    /// Has a complete one wait until the member's maximum allows it.
    pub(in crate::cluster) fn park(&mut self, id: CollectionId, member: MemberId) {
        self.complete.remove(&id);
        self.parked.insert((member, id));
    }

    /// Those that wait for the member's maximum, the oldest first.
    pub(in crate::cluster) fn parked_at(
        &self,
        member: MemberId,
    ) -> impl Iterator<Item = CollectionId> {
        let [first, last] = [0, u64::MAX].map(|it| (member, CollectionId(it)));
        self.parked.range(first..last).map(|entry| entry.1)
    }

    /// Has the oldest of them looked at again.
    pub(in crate::cluster) fn unpark(&mut self, member: MemberId) {
        if let Some(id) = { self.parked_at(member).next() } {
            self.parked.remove(&(member, id));
            self.complete.insert(id);
        }
    }

    /// Its pieces are [listed](Self::list) next.
    pub(super) fn insert(&mut self, id: CollectionId, collection: Collection) {
        self.complete.extend(collection.lacking.is_empty().then_some(id));
        self.collections.insert(id, collection);
    }

    /// Its pieces are not listed.
    pub(super) fn remove(&mut self, id: CollectionId, members: &Members) -> Collection {
        let collection = self.collections.remove(&id).expect("it is under way");
        self.complete.remove(&id);
        members.upwards(collection.client).for_each(|it| _ = self.parked.remove(&(it, id)));
        collection
    }

    pub(super) fn list(&mut self, id: CollectionId, position: usize, is_in: bool) {
        let collection = &self.collections[&id];
        let entry = (collection.pieces[position].worker, collection.lacks(position), id, position);
        super::toggle(&mut self.pieces, entry, is_in);
    }

    /// Replaces a lacking piece, which is not listed, with one that is at hand.
    pub(super) fn fill(&mut self, id: CollectionId, position: usize, piece: Piece) {
        let collection = self.collections.get_mut(&id).expect("it is under way");
        collection.lacking.remove(&(piece.shape, position));
        collection.pieces[position] = piece;
        self.complete.extend(collection.lacking.is_empty().then_some(id));
    }
}

impl Index<CollectionId> for Collections {
    type Output = Collection;

    fn index(&self, id: CollectionId) -> &Collection {
        &self.collections[&id]
    }
}
