//! Values under small numbers, in pages that are freed when they fall empty.

use std::array;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

const PAGE_LEN: u32 = u32::BITS;

/// A number with a type of its own. It is reused once its value has been removed.
pub(crate) trait Id: Copy {
    fn from_number(number: u32) -> Self;
    fn number(self) -> u32;
}

macro_rules! id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl $crate::collections::Id for $name {
            #[inline]
            fn from_number(number: u32) -> Self {
                Self(number)
            }

            #[inline]
            fn number(self) -> u32 {
                self.0
            }
        }
    };
}

pub(crate) use id;

struct Page<T> {
    /// One bit for each item that is present.
    used: u32,
    items: Box<[Option<T>; PAGE_LEN as usize]>,
}

/// Further values for the ids that some [`Slab`] has given out.
pub(crate) struct IdMap<I, T> {
    pages: Vec<Option<Page<T>>>,
    id: PhantomData<fn(I)>,
}

#[inline]
fn locate(id: impl Id) -> (usize, usize) {
    ((id.number() / PAGE_LEN) as usize, (id.number() % PAGE_LEN) as usize)
}

impl<I: Id, T> IdMap<I, T> {
    #[inline]
    pub(crate) fn get(&self, id: I) -> Option<&T> {
        let (page, item) = locate(id);
        self.pages.get(page)?.as_ref()?.items[item].as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: I) -> Option<&mut T> {
        let (page, item) = locate(id);
        self.pages.get_mut(page)?.as_mut()?.items[item].as_mut()
    }

    pub(crate) fn insert(&mut self, id: I, value: T) -> &mut T {
        let (page, item) = locate(id);
        if self.pages.len() <= page {
            self.pages.resize_with(page + 1, || None);
        }
        let new = || Page { used: 0, items: Box::new(array::from_fn(|_| None)) };
        let page = self.pages[page].get_or_insert_with(new);
        page.used |= 1 << item;
        page.items[item].insert(value)
    }

    #[inline]
    pub(crate) fn get_or_default(&mut self, id: I) -> &mut T
    where
        T: Default,
    {
        if self.get(id).is_none() { self.insert(id, T::default()) } else { &mut self[id] }
    }

    pub(crate) fn remove(&mut self, id: I) -> Option<T> {
        let (number, item) = locate(id);
        let page = self.pages.get_mut(number)?.as_mut()?;
        page.used &= !(1 << item);
        let value = page.items[item].take();
        // The first page stays, for a pool whose one request comes and goes.
        if page.used == 0 && number > 0 {
            self.pages[number] = None;
        }
        value
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        let pages = (0..).zip(&self.pages).filter_map(|(n, page)| Some((n, page.as_ref()?)));
        let items = pages.flat_map(|(n, page)| (n * PAGE_LEN..).zip(page.items.iter()));
        items.filter_map(|(number, item)| Some((I::from_number(number), item.as_ref()?)))
    }

    fn used_in(&self, page: u32) -> u32 {
        self.pages.get(page as usize).and_then(Option::as_ref).map_or(0, |page| page.used)
    }
}

impl<I, T> Default for IdMap<I, T> {
    fn default() -> Self {
        Self { pages: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for IdMap<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.get(id).expect("an id in use has a value")
    }
}

impl<I: Id, T> IndexMut<I> for IdMap<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.get_mut(id).expect("an id in use has a value")
    }
}

/// Gives each value the lowest number that is free, so that the pages stay few.
pub(crate) struct Slab<I, T> {
    values: IdMap<I, T>,
    pages_with_room: BTreeSet<u32>,
}

impl<I: Id, T> Slab<I, T> {
    pub(crate) fn insert(&mut self, value: T) -> I {
        let page = self.pages_with_room.first().copied().unwrap_or_else(|| {
            let fresh = self.values.pages.len() as u32;
            self.pages_with_room.insert(fresh);
            fresh
        });
        let id = I::from_number(page * PAGE_LEN + self.values.used_in(page).trailing_ones());
        self.values.insert(id, value);
        if self.values.used_in(page) == u32::MAX {
            self.pages_with_room.remove(&page);
        }
        id
    }

    #[inline]
    pub(crate) fn get(&self, id: I) -> Option<&T> {
        self.values.get(id)
    }

    pub(crate) fn remove(&mut self, id: I) -> T {
        let page = id.number() / PAGE_LEN;
        if self.values.used_in(page) == u32::MAX {
            self.pages_with_room.insert(page);
        }
        self.values.remove(id).expect("an id in use has a value")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.values.iter()
    }
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { values: IdMap::default(), pages_with_room: BTreeSet::new() }
    }
}

impl<I: Id, T> Index<I> for Slab<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id]
    }
}

impl<I: Id, T> IndexMut<I> for Slab<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.values[id]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::{Id, Slab};

    id!(Number);

    #[test]
    fn takes_the_lowest_free_number_and_frees_its_pages() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut slab, mut model) = (Slab::<Number, u32>::default(), BTreeMap::new());
        for value in 0..3000 {
            if rng.u32(..3000) > value {
                let lowest = (0..).map(Number::from_number).find(|id| !model.contains_key(id));
                assert_eq!(Some(slab.insert(value)), lowest);
                model.extend(lowest.map(|id| (id, value)));
            } else if let Some(id) = rng.choice(model.keys().copied()) {
                assert_eq!(Some(slab.remove(id)), model.remove(&id));
            }
        }
        assert!(slab.iter().eq(model.iter().map(|(&id, value)| (id, value))));
        model.into_keys().for_each(|id| _ = slab.remove(id));
        assert_eq!(slab.values.pages.iter().flatten().count(), 1);
    }
}
