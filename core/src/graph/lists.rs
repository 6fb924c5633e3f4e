//! Many short lists in two allocations.

/// A list of items for each key in `0..len`.
#[derive(Clone, Debug)]
pub(super) struct Lists<T> {
    /// List `key` is `items[starts[key]..starts[key + 1]]`.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Clone + Default> Lists<T> {
    /// Groups `pairs` by key, keeping their order within a key.
    pub(super) fn group(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // Counts go two places up, so that filling leaves each start where it belongs.
        let mut starts = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = vec![T::default(); total as usize];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Adds the list of the next key.
    pub(super) fn push(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
        self.starts.push(self.items.len() as u32);
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn get(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
