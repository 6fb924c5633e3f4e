//! One count of slots, added up along the tree of queues.

use smallvec::SmallVec;

use super::tree::{QueueId, Tree};
use crate::collections::IdMap;
use crate::fit::ProfileId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Row {
    /// The slots of all clients in and below it.
    slots: usize,
    /// The slots of its clients, and what the queues in it count for.
    inside: usize,
    /// What it counts for in its parent: that, or its reserve.
    outside: usize,
    /// By rising requirement, without reserves. The root has none.
    by_profile: SmallVec<[(ProfileId, usize); 1]>,
}

#[derive(Default)]
pub(in crate::pool::driver) struct Usage {
    rows: IdMap<QueueId, Row>,
}

impl Usage {
    /// The queue's slots, with the reserves of the queues in it.
    #[inline]
    pub(in crate::pool::driver) fn of(&self, queue: QueueId) -> usize {
        self.rows.get(queue).map_or(0, |row| row.inside)
    }

    /// The slots by which the queue is compared with its siblings, when they want `profile`.
    #[inline]
    pub(in crate::pool::driver) fn compared(
        &self,
        tree: &Tree,
        queue: QueueId,
        profile: ProfileId,
    ) -> usize {
        if !tree.counts_apart(tree.parent(queue)) {
            return self.of(queue);
        }
        let parts = self.rows.get(queue).map_or(&[][..], |row| &row.by_profile);
        parts.binary_search_by_key(&profile, |part| part.0).map_or(0, |at| parts[at].1)
    }

    /// What the queue leaves unused of its own reserve.
    #[inline]
    pub(in crate::pool::driver) fn unused(&self, queue: QueueId) -> usize {
        self.rows.get(queue).map_or(0, |row| row.outside - row.inside)
    }

    /// The same of all queues.
    #[inline]
    pub(in crate::pool::driver) fn reserved(&self) -> usize {
        self.rows.get(QueueId::ROOT).map_or(0, |row| row.inside - row.slots)
    }

    /// How many more slots the limit of this one queue allows, where so many are `unused` in reserves.
    /// What is taken from those is no news to it, but counts towards its maximum all the same.
    #[inline]
    pub(in crate::pool::driver) fn room_of(
        &self,
        tree: &Tree,
        queue: QueueId,
        slots: usize,
        unused: usize,
    ) -> usize {
        let (limit, (own, inside)) = (self.limit(tree, queue, slots), self.counts(queue));
        let room = limit.saturating_sub(inside).saturating_add(unused);
        if queue == QueueId::ROOT { room } else { room.min(limit.saturating_sub(own)) }
    }

    /// Each queue from `queue` up to the root, with how many more slots its limit allows in `queue`.
    #[inline]
    pub(in crate::pool::driver) fn rooms(
        &self,
        tree: &Tree,
        queue: QueueId,
        slots: usize,
    ) -> impl Iterator<Item = (QueueId, usize)> {
        tree.full_path(queue).scan(0, move |unused, queue| {
            let room = self.room_of(tree, queue, slots, *unused);
            *unused += self.unused(queue);
            Some((queue, room))
        })
    }

    /// Whether a limit has been lowered so far that one slot less would still leave no room in `queue`.
    pub(in crate::pool::driver) fn is_overfull(
        &self,
        tree: &Tree,
        queue: QueueId,
        slots: usize,
    ) -> bool {
        let mut has_unused = false;
        tree.full_path(queue).any(|queue| {
            let (own, inside) = self.counts(queue);
            let counted = if has_unused { own } else { inside };
            has_unused |= self.unused(queue) > 0;
            counted > self.limit(tree, queue, slots)
        })
    }

    /// The least of those [`rooms`](Self::rooms).
    #[inline]
    pub(in crate::pool::driver) fn room(&self, tree: &Tree, queue: QueueId, slots: usize) -> usize {
        self.rooms(tree, queue, slots).fold(usize::MAX, |least, (_, room)| least.min(room))
    }

    /// Replaces the count of one client in `queue`.
    #[inline]
    pub(in crate::pool::driver::books) fn replace(
        &mut self,
        tree: &Tree,
        (queue, profile): (QueueId, ProfileId),
        old: usize,
        new: usize,
    ) {
        if old == new {
            return;
        }
        for queue in tree.full_path(queue) {
            let row = self.rows.get_or_default(queue);
            row.slots = row.slots - old + new;
        }
        for queue in tree.path(queue) {
            let parts = &mut self.rows.get_or_default(queue).by_profile;
            match parts.binary_search_by_key(&profile, |part| part.0) {
                Ok(at) if parts[at].1 + new == old => _ = parts.remove(at),
                Ok(at) => parts[at].1 = parts[at].1 - old + new,
                Err(at) => parts.insert(at, (profile, new)),
            }
        }
        self.pass_up(tree, queue, old, new);
    }

    /// Takes in a change to the queue's reserve.
    pub(in crate::pool::driver::books) fn refresh(&mut self, tree: &Tree, queue: QueueId) {
        self.pass_up(tree, queue, 0, 0);
    }

    /// Compares it with a recount from each client's queue, profile and `counts`.
    pub(in crate::pool::driver::books) fn check(
        &self,
        tree: &Tree,
        counts: impl Iterator<Item = (QueueId, ProfileId, usize)>,
    ) {
        let mut recount = Self::default();
        tree.iter().for_each(|queue| recount.refresh(tree, queue));
        counts
            .for_each(|(queue, profile, slots)| recount.replace(tree, (queue, profile), 0, slots));
        for (queue, _) in self.rows.iter().chain(recount.rows.iter()) {
            let row = |usage: &Self| usage.rows.get(queue).cloned().unwrap_or_default();
            assert_eq!(row(self), row(&recount), "the slots of {queue:?}");
        }
    }

    /// The queue's slots, without and with the reserves in it.
    #[inline]
    fn counts(&self, queue: QueueId) -> (usize, usize) {
        self.rows.get(queue).map_or((0, 0), |row| (row.slots, row.inside))
    }

    /// The most that the queue may have. While slots are reserved, the root's is the pool's `slots`.
    #[inline]
    fn limit(&self, tree: &Tree, queue: QueueId, slots: usize) -> usize {
        match queue {
            QueueId::ROOT if self.reserved() > 0 => slots,
            _ => tree.options(queue).max_slots,
        }
    }

    #[inline]
    fn pass_up(&mut self, tree: &Tree, queue: QueueId, mut old: usize, mut new: usize) {
        for queue in tree.full_path(queue) {
            let row = self.rows.get_or_default(queue);
            row.inside = row.inside - old + new;
            (old, new) = (row.outside, row.inside.max(tree.options(queue).reserve()));
            row.outside = new;
        }
    }
}
