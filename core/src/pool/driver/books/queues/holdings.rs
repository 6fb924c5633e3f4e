//! What the queues hold, and when they were last served.

use super::tree::{QueueId, Tree};
use super::usage::Usage;
use crate::collections::{IdMap, Worklist};
use crate::fit::ProfileId;

/// What one line adds to its queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::pool::driver::books) struct Counted {
    pub(in crate::pool::driver::books) held: u32,
    /// Those that are held indefinitely, and are not coming.
    pub(in crate::pool::driver::books) lasting: u32,
}

#[derive(Default)]
pub(in crate::pool::driver::books) struct Holdings {
    held: Usage,
    lasting: Usage,
    /// The age of a queue, which tells it from an earlier one of its id, and its last grant.
    served: IdMap<QueueId, (u64, u64)>,
    /// The queues whose place in the order may have changed.
    moved: Worklist<QueueId>,
    /// Those under whose limit requests may have turned hopeless, or ceased to be.
    limited: Worklist<QueueId>,
}

impl Holdings {
    #[inline]
    pub(in crate::pool::driver::books) fn held(&self) -> &Usage {
        &self.held
    }

    pub(in crate::pool::driver::books) fn lasting(&self) -> &Usage {
        &self.lasting
    }

    /// The number of the queue's last grant.
    #[inline]
    pub(in crate::pool::driver::books) fn served(&self, queue: QueueId) -> u64 {
        self.served[queue].1
    }

    /// Has the new queues among `queue` and those above it count as served by that `grant`.
    pub(in crate::pool::driver::books) fn welcome(
        &mut self,
        tree: &Tree,
        queue: QueueId,
        grant: u64,
    ) {
        for queue in tree.path(queue) {
            if self.served.get(queue).is_none_or(|last| last.0 != tree.age(queue)) {
                self.served.insert(queue, (tree.age(queue), grant));
            }
        }
    }

    #[inline]
    pub(in crate::pool::driver::books) fn note_served(
        &mut self,
        tree: &Tree,
        queue: QueueId,
        grant: u64,
    ) {
        tree.path(queue).for_each(|queue| _ = self.served.insert(queue, (tree.age(queue), grant)));
    }

    #[inline]
    pub(in crate::pool::driver::books) fn replace(
        &mut self,
        tree: &Tree,
        at @ (queue, _): (QueueId, ProfileId),
        old: Counted,
        new: Counted,
    ) {
        self.held.replace(tree, at, old.held as usize, new.held as usize);
        self.moved.push(queue);
        if old.lasting != new.lasting {
            let had_reserves = self.lasting.reserved() > 0;
            self.lasting.replace(tree, at, old.lasting as usize, new.lasting as usize);
            let highest = tree.path(queue).filter(|&queue| tree.options(queue).has_max()).last();
            let has_reserves = had_reserves || self.lasting.reserved() > 0;
            self.limited.extend(if has_reserves { Some(QueueId::ROOT) } else { highest });
        }
    }

    /// Takes in the queue's new options.
    pub(in crate::pool::driver::books) fn refresh(&mut self, tree: &Tree, queue: QueueId) {
        let before = self.lasting.of(QueueId::ROOT);
        self.held.refresh(tree, queue);
        self.lasting.refresh(tree, queue);
        self.moved.push(queue);
        let is_felt_by_all = self.lasting.of(QueueId::ROOT) != before;
        self.limited.extend(if is_felt_by_all {
            Some(QueueId::ROOT)
        } else {
            tree.path(queue).last()
        });
    }

    /// Takes note that the pool has more slots or fewer.
    pub(in crate::pool::driver::books) fn note_supply(&mut self) {
        self.limited.extend((self.lasting.reserved() > 0).then_some(QueueId::ROOT));
    }

    #[inline]
    pub(in crate::pool::driver::books) fn moved(&mut self) -> &mut Worklist<QueueId> {
        &mut self.moved
    }

    #[inline]
    pub(in crate::pool::driver::books) fn limited(&mut self) -> &mut Worklist<QueueId> {
        &mut self.limited
    }

    #[inline]
    pub(in crate::pool::driver::books) fn has_news(&self) -> bool {
        !self.moved.is_empty() || !self.limited.is_empty()
    }
}
