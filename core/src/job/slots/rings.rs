//! Doubly linked lists of small keys, all in one array.

use std::iter;

/// The head of one list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ring(Option<u32>);

impl Ring {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_none()
    }
}

/// The links of any number of lists. A key is in at most one of them.
#[derive(Debug, Default)]
pub(super) struct Rings {
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    before: u32,
    after: u32,
}

impl Rings {
    /// Makes room for keys below `bound`.
    pub(super) fn make_room(&mut self, bound: usize) {
        self.links.reserve(bound.saturating_sub(self.links.len()));
    }

    #[inline]
    pub(super) fn push(&mut self, ring: &mut Ring, key: u32) {
        if self.links.len() <= key as usize {
            self.links.resize(key as usize + 1, Link::default());
        }
        let first = *ring.0.get_or_insert(key);
        let last = if first == key { key } else { self.links[first as usize].before };
        self.links[key as usize] = Link { before: last, after: first };
        self.links[last as usize].after = key;
        self.links[first as usize].before = key;
    }

    #[inline]
    pub(super) fn remove(&mut self, ring: &mut Ring, key: u32) {
        let Link { before, after } = self.links[key as usize];
        self.links[before as usize].after = after;
        self.links[after as usize].before = before;
        if ring.0 == Some(key) {
            ring.0 = (after != key).then_some(after);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, ring: &mut Ring) -> Option<u32> {
        let first = ring.0?;
        self.remove(ring, first);
        Some(first)
    }

    #[inline]
    pub(super) fn iter(&self, Ring(first): Ring) -> impl Iterator<Item = u32> {
        iter::successors(first, move |&key| {
            Some(self.links[key as usize].after).filter(|&after| Some(after) != first)
        })
    }
}
