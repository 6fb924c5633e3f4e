//! An ordered set that is mostly used at its front.

use std::collections::BTreeSet;
use std::mem;

/// The least item is kept outside the tree. So it is found at once, and a set of one item allocates
/// nothing.
pub(crate) struct FrontSet<T> {
    /// `None` only if the set is empty.
    first: Option<T>,
    rest: BTreeSet<T>,
}

impl<T: Ord> FrontSet<T> {
    #[inline]
    pub(crate) fn first(&self) -> Option<&T> {
        self.first.as_ref()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    pub(crate) fn contains(&self, item: &T) -> bool {
        self.first() == Some(item) || self.rest.contains(item)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(&self.rest)
    }

    /// `item` is not in the set.
    #[inline]
    pub(crate) fn insert(&mut self, item: T) {
        debug_assert!(!self.contains(&item));
        match &mut self.first {
            None => self.first = Some(item),
            Some(first) => {
                let later = if item < *first { mem::replace(first, item) } else { item };
                self.rest.insert(later);
            }
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, item: &T) {
        if self.first() == Some(item) {
            self.pop_first();
        } else if !self.rest.is_empty() {
            self.rest.remove(item);
        }
    }

    #[inline]
    pub(crate) fn pop_first(&mut self) -> Option<T> {
        let next = if self.rest.is_empty() { None } else { self.rest.pop_first() };
        mem::replace(&mut self.first, next)
    }

    /// `old` is in the set, and `new` is not.
    #[inline]
    pub(crate) fn replace(&mut self, old: &T, new: T) {
        if self.rest.is_empty() {
            self.first = Some(new);
        } else {
            self.remove(old);
            self.insert(new);
        }
    }
}

impl<T> Default for FrontSet<T> {
    fn default() -> Self {
        Self { first: None, rest: BTreeSet::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::{BTreeSet, FrontSet};

    #[test]
    fn agrees_with_a_tree() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut set, mut model) = (FrontSet::default(), BTreeSet::new());
        for _ in 0..5000 {
            let (item, old) = (rng.u8(..6), rng.choice(model.iter().copied()));
            match (rng.u8(..4), old) {
                (0, _) => assert_eq!(set.pop_first(), model.pop_first()),
                (1, Some(old)) if model.insert(item) => {
                    model.remove(&old);
                    set.replace(&old, item);
                }
                (2, _) if model.insert(item) => set.insert(item),
                _ => {
                    model.remove(&item);
                    set.remove(&item);
                }
            }
            assert!(set.iter().eq(&model));
            assert_eq!((set.first(), set.len()), (model.first(), model.len()));
        }
    }
}
