//! Doubly linked lists of small keys, all in one array.

use std::iter;

const NONE: u32 = u32::MAX;

/// The ends of one list.
#[derive(Clone, Copy, Debug)]
pub(super) struct List {
    first: u32,
    last: u32,
}

impl List {
    pub(super) const EMPTY: Self = Self { first: NONE, last: NONE };

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.first == NONE
    }

    #[inline]
    pub(super) fn first(self) -> Option<u32> {
        (!self.is_empty()).then_some(self.first)
    }

    /// Its key, if it has exactly one.
    #[inline]
    pub(super) fn only(self) -> Option<u32> {
        self.first().filter(|&first| first == self.last)
    }
}

/// The links of any number of lists. A key is in at most one of them.
///
/// Only links between two keys are kept, so a list of one key never touches the array.
#[derive(Debug, Default)]
pub(super) struct Links(Vec<Link>);

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    before: u32,
    after: u32,
}

impl Links {
    #[inline]
    pub(super) fn push(&mut self, list: &mut List, key: u32) {
        if list.is_empty() {
            list.first = key;
        } else {
            self.link(list.last, key);
        }
        list.last = key;
    }

    #[inline]
    pub(super) fn remove(&mut self, list: &mut List, key: u32) {
        match (key == list.first, key == list.last) {
            (true, true) => *list = List::EMPTY,
            (true, false) => list.first = self.0[key as usize].after,
            (false, true) => list.last = self.0[key as usize].before,
            (false, false) => self.link(self.0[key as usize].before, self.0[key as usize].after),
        }
    }

    #[inline]
    pub(super) fn pop_front(&mut self, list: &mut List) -> Option<u32> {
        list.first().inspect(|&key| self.remove(list, key))
    }

    #[inline]
    pub(super) fn pop_back(&mut self, list: &mut List) -> Option<u32> {
        (!list.is_empty()).then_some(list.last).inspect(|&key| self.remove(list, key))
    }

    #[inline]
    pub(super) fn iter(&self, list: List) -> impl Iterator<Item = u32> {
        iter::successors(list.first(), move |&key| self.after(list, key))
    }

    #[inline]
    pub(super) fn after(&self, list: List, key: u32) -> Option<u32> {
        (key != list.last).then(|| self.0[key as usize].after)
    }

    fn link(&mut self, before: u32, after: u32) {
        let highest = before.max(after) as usize;
        if self.0.len() <= highest {
            self.0.resize((highest + 1).next_multiple_of(16), Link::default());
        }
        self.0[before as usize].after = after;
        self.0[after as usize].before = before;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::{Links, List};

    #[test]
    fn lists_that_share_their_links_agree_with_queues() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut links, mut lists) = (Links::default(), [List::EMPTY; 3]);
        let mut models = [const { VecDeque::new() }; 3];
        for _ in 0..5000 {
            let (key, at) = (rng.u32(..20), rng.usize(..3));
            match (rng.u8(..6), models.iter().position(|model| model.contains(&key))) {
                (0, _) => assert_eq!(links.pop_front(&mut lists[at]), models[at].pop_front()),
                (1, _) => assert_eq!(links.pop_back(&mut lists[at]), models[at].pop_back()),
                (_, Some(at)) => {
                    links.remove(&mut lists[at], key);
                    models[at].retain(|&other| other != key);
                }
                (_, None) => {
                    links.push(&mut lists[at], key);
                    models[at].push_back(key);
                }
            }
            for (&list, model) in lists.iter().zip(&models) {
                assert!(links.iter(list).eq(model.iter().copied()));
                assert_eq!(list.only().is_some(), model.len() == 1);
            }
        }
    }
}
