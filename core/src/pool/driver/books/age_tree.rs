//! Clients by age, each with a number of slots that it has been promised or has been refused.
//!
//! It is a treap whose nodes sum up their subtrees, so every call takes logarithmic time.

use std::cmp::Ordering;

use crate::pool::mailbox::ClientId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slots {
    Admitted(usize),
    Refused(usize),
}

/// What a run of clients comes to.
#[derive(Clone, Copy, Debug)]
struct Sums {
    admitted: usize,
    /// The least room in which a refused client would fit, after the admitted ones before it.
    least_room: usize,
}

impl Sums {
    const EMPTY: Self = Self { admitted: 0, least_room: usize::MAX };

    fn of(slots: Slots) -> Self {
        match slots {
            Slots::Admitted(admitted) => Self { admitted, ..Self::EMPTY },
            Slots::Refused(least_room) => Self { least_room, ..Self::EMPTY },
        }
    }

    fn then(self, younger: Self) -> Self {
        let least_room = self.least_room.min(younger.least_room.saturating_add(self.admitted));
        Self { admitted: self.admitted + younger.admitted, least_room }
    }
}

#[derive(Debug)]
struct Node {
    client: ClientId,
    slots: Slots,
    sums: Sums,
    older: AgeTree,
    younger: AgeTree,
}

impl Node {
    /// Scattered, which keeps the tree shallow, but the same on every run.
    fn priority(&self) -> u64 {
        fastrand::Rng::with_seed(self.client.0).u64(..)
    }

    fn summed(mut self: Box<Self>) -> AgeTree {
        self.sums = self.older.sums().then(Sums::of(self.slots)).then(self.younger.sums());
        AgeTree(Some(self))
    }
}

#[derive(Debug, Default)]
pub(super) struct AgeTree(Option<Box<Node>>);

impl AgeTree {
    /// A number of slots is never zero.
    pub(super) fn set(&mut self, client: ClientId, slots: Option<Slots>) {
        let (older, younger) = self.take().without(client);
        let node = slots.map(|slots| {
            let (older, younger) = Default::default();
            Box::new(Node { client, slots, sums: Sums::of(slots), older, younger })
        });
        *self = older.join(Self(node)).join(younger);
    }

    /// The slots of all admitted clients.
    pub(super) fn admitted(&self) -> usize {
        self.sums().admitted
    }

    /// The slots of the admitted clients that are older than `client`.
    pub(super) fn admitted_before(&self, client: ClientId) -> usize {
        match &self.0 {
            None => 0,
            Some(node) if client <= node.client => node.older.admitted_before(client),
            Some(node) => {
                node.sums.admitted - node.younger.admitted() + node.younger.admitted_before(client)
            }
        }
    }

    pub(super) fn youngest_admitted(&self) -> Option<ClientId> {
        let node = self.0.as_ref().filter(|node| node.sums.admitted > 0)?;
        node.younger.youngest_admitted().or_else(|| match node.slots {
            Slots::Admitted(_) => Some(node.client),
            Slots::Refused(_) => node.older.youngest_admitted(),
        })
    }

    /// The least room for which [`oldest_fitting`](Self::oldest_fitting) finds a client.
    pub(super) fn least_room(&self) -> Option<usize> {
        Some(self.sums().least_room).filter(|&room| room < usize::MAX)
    }

    /// The oldest refused client that fits in `room`, after the admitted ones before it.
    pub(super) fn oldest_fitting(&self, room: usize) -> Option<ClientId> {
        let node = self.0.as_ref().filter(|node| node.sums.least_room <= room)?;
        node.older.oldest_fitting(room).or_else(|| {
            let left = room - node.older.admitted();
            match node.slots {
                Slots::Refused(slots) if slots <= left => Some(node.client),
                Slots::Refused(_) => node.younger.oldest_fitting(left),
                Slots::Admitted(slots) => node.younger.oldest_fitting(left - slots),
            }
        })
    }

    fn sums(&self) -> Sums {
        self.0.as_ref().map_or(Sums::EMPTY, |node| node.sums)
    }

    fn take(&mut self) -> Self {
        Self(self.0.take())
    }

    /// Those older than `client`, and those younger.
    fn without(self, client: ClientId) -> (Self, Self) {
        let Some(mut node) = self.0 else { return Default::default() };
        match client.cmp(&node.client) {
            Ordering::Equal => (node.older, node.younger),
            Ordering::Less => {
                let older;
                (older, node.older) = node.older.take().without(client);
                (older, node.summed())
            }
            Ordering::Greater => {
                let younger;
                (node.younger, younger) = node.younger.take().without(client);
                (node.summed(), younger)
            }
        }
    }

    fn join(self, younger: Self) -> Self {
        match (self.0, younger.0) {
            (None, only) | (only, None) => Self(only),
            (Some(mut old), Some(young)) if old.priority() > young.priority() => {
                old.younger = old.younger.take().join(Self(Some(young)));
                old.summed()
            }
            (old, Some(mut young)) => {
                young.older = Self(old).join(young.older.take());
                young.summed()
            }
        }
    }
}
