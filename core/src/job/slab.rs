//! An array with reusable cells, so that nothing is allocated per attempt.

use std::ops::{Index, IndexMut};

/// Values under keys that are reused. Indexing with a key that is not in use panics.
///
/// Unlike the `slab` crate it has `u32` keys and no tag beside a value, since a job may have
/// millions of both.
#[derive(Debug)]
pub(super) struct Slab<T> {
    cells: Vec<Option<T>>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { cells: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// Makes room for `more` values, and gives a bound on their keys.
    #[inline]
    pub(super) fn reserve(&mut self, more: usize) -> usize {
        let fresh = more.saturating_sub(self.vacant.len());
        self.cells.reserve(fresh);
        self.cells.len() + fresh
    }

    #[inline]
    pub(super) fn insert(&mut self, value: T) -> u32 {
        if let Some(key) = self.vacant.pop() {
            self.cells[key as usize] = Some(value);
            return key;
        }
        self.cells.push(Some(value));
        self.cells.len() as u32 - 1
    }

    #[inline]
    pub(super) fn remove(&mut self, key: u32) -> T {
        let value = self.cells[key as usize].take().expect("the key is in use");
        self.vacant.push(key);
        if self.is_empty() {
            // The next values go in order again, which is kinder to the cache.
            self.cells.clear();
            self.vacant.clear();
        }
        value
    }

    #[inline]
    pub(super) fn get(&self, key: u32) -> Option<&T> {
        self.cells.get(key as usize)?.as_ref()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.cells.len() == self.vacant.len()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.cells.len() - self.vacant.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.cells).filter_map(|(key, cell)| Some((key, cell.as_ref()?)))
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: u32) -> &T {
        self.cells[key as usize].as_ref().expect("the key is in use")
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, key: u32) -> &mut T {
        self.cells[key as usize].as_mut().expect("the key is in use")
    }
}
