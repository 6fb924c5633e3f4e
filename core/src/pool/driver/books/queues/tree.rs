//! The queues, each with its options and its parent.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::{Included, Unbounded};

use crate::collections::{Slab, id};
use crate::pool::queue_plan::parent_of;
use crate::pool::terms::QueueOptions;

id! {
    /// A queue, for as long as it has options, a client or a queue in it.
    QueueId
}

impl QueueId {
    /// The pool itself, which has no options.
    pub(in crate::pool::driver) const ROOT: Self = Self(0);
}

/// Where ages break a tie, a client is older than any queue.
const FIRST_AGE: u64 = 1 << 63;

struct Queue {
    name: Box<str>,
    parent: QueueId,
    options: QueueOptions,
    age: u64,
    /// Its accounts and its queues, and one more while it has options.
    uses: usize,
}

pub(in crate::pool::driver) struct Tree {
    queues: Slab<QueueId, Queue>,
    by_name: BTreeMap<Box<str>, QueueId>,
    last_age: u64,
    /// How many queues keep a reserve, and how many have a maximum.
    reserving: usize,
    capped: usize,
    /// Whether some slot could serve two of the requirements in use.
    has_shared_slots: bool,
}

impl Tree {
    pub(in crate::pool::driver::books) fn new() -> Self {
        let (mut queues, options) = (Slab::default(), QueueOptions::new());
        queues.insert(Queue { name: "".into(), parent: QueueId::ROOT, options, age: 0, uses: 1 });
        let by_name = BTreeMap::new();
        Self {
            queues,
            by_name,
            last_age: FIRST_AGE,
            reserving: 0,
            capped: 0,
            has_shared_slots: false,
        }
    }

    /// The root is its own parent.
    #[inline]
    pub(in crate::pool::driver) fn parent(&self, queue: QueueId) -> QueueId {
        self.queues[queue].parent
    }

    /// `queue` and those that it is in, upwards, without the root.
    #[inline]
    pub(in crate::pool::driver) fn path(&self, queue: QueueId) -> impl Iterator<Item = QueueId> {
        iter::successors(Some(queue), |&queue| Some(self.parent(queue)))
            .take_while(|&queue| queue != QueueId::ROOT)
    }

    /// The same, with the root.
    pub(in crate::pool::driver) fn full_path(
        &self,
        queue: QueueId,
    ) -> impl Iterator<Item = QueueId> {
        self.path(queue).chain([QueueId::ROOT])
    }

    /// The lowest queue that both are, or are in.
    pub(in crate::pool::driver) fn meeting(&self, one: QueueId, other: QueueId) -> QueueId {
        let is_shared = |&queue: &QueueId| self.path(other).any(|above| above == queue);
        self.path(one).find(is_shared).unwrap_or(QueueId::ROOT)
    }

    #[inline]
    pub(in crate::pool::driver) fn options(&self, queue: QueueId) -> &QueueOptions {
        &self.queues[queue].options
    }

    #[inline]
    pub(in crate::pool::driver) fn age(&self, queue: QueueId) -> u64 {
        self.queues[queue].age
    }

    pub(in crate::pool::driver) fn name(&self, queue: QueueId) -> &str {
        &self.queues[queue].name
    }

    /// Whether the id is in use. One that was noted earlier may have gone, or be another's by now.
    #[inline]
    pub(in crate::pool::driver) fn has(&self, queue: QueueId) -> bool {
        self.queues.get(queue).is_some()
    }

    /// All but the root, by name.
    pub(in crate::pool::driver) fn iter(&self) -> impl Iterator<Item = QueueId> {
        self.by_name.values().copied()
    }

    /// Whether the queues in `parent` are compared by what they hold of each profile, and not of
    /// all. That is so while no slot, maximum or reserve is wanted for two profiles at once.
    #[inline]
    pub(in crate::pool::driver) fn counts_apart(&self, parent: QueueId) -> bool {
        !self.has_shared_slots
            && self.reserving == 0
            && !self.path(parent).any(|queue| self.options(queue).has_max())
    }

    /// Whether any queue has a maximum or a reserve.
    #[inline]
    pub(in crate::pool::driver) fn has_limits(&self) -> bool {
        self.reserving + self.capped > 0
    }

    /// Says whether that is a change.
    pub(in crate::pool::driver::books) fn set_shared_slots(&mut self, has_any: bool) -> bool {
        std::mem::replace(&mut self.has_shared_slots, has_any) != has_any
    }

    /// Counts one more use of the queue called `name`, which is made if need be.
    pub(in crate::pool::driver::books) fn enter(&mut self, name: Option<&str>) -> QueueId {
        let known = name.map_or(Some(QueueId::ROOT), |name| self.by_name.get(name).copied());
        let queue = known.unwrap_or_else(|| self.add(name.expect("the root is known")));
        self.queues[queue].uses += 1;
        queue
    }

    /// Ends one use.
    pub(in crate::pool::driver::books) fn leave(&mut self, mut queue: QueueId) {
        loop {
            self.queues[queue].uses -= 1;
            if self.queues[queue].uses > 0 {
                return;
            }
            let Queue { name, parent, .. } = self.queues.remove(queue);
            self.by_name.remove(&name);
            queue = parent;
        }
    }

    /// The caller has [entered](Self::enter) the queue. Says whether this may change which queues
    /// are [counted apart](Self::counts_apart).
    pub(in crate::pool::driver::books) fn set(
        &mut self,
        queue: QueueId,
        new: QueueOptions,
    ) -> bool {
        let (entry, had_reserves) = (&mut self.queues[queue], self.reserving > 0);
        let old = std::mem::replace(&mut entry.options, new);
        let is_set = |options| usize::from(options != QueueOptions::new());
        entry.uses = entry.uses + is_set(new) - is_set(old);
        self.reserving = self.reserving + new.reserve().min(1) - old.reserve().min(1);
        self.capped = self.capped + usize::from(new.has_max()) - usize::from(old.has_max());
        let has_queues = || {
            let prefix = format!("{}.", self.name(queue));
            let mut later = self.by_name.range::<str, _>((Included(&*prefix), Unbounded));
            later.next().is_some_and(|(name, _)| name.starts_with(&prefix))
        };
        had_reserves != (self.reserving > 0) || (old.has_max() != new.has_max() && has_queues())
    }

    fn add(&mut self, name: &str) -> QueueId {
        let (parent, options) = (self.enter(parent_of(name)), QueueOptions::new());
        self.last_age += 1;
        let queue = Queue { name: name.into(), parent, options, age: self.last_age, uses: 0 };
        let queue = self.queues.insert(queue);
        self.by_name.insert(name.into(), queue);
        queue
    }
}
