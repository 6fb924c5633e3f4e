//! An array that grows while it is read, because its items never move.

use super::geometry::{CHAPTER_LEN, PAGE_LEN, SHORT_PAGE_LEN, VOLUMES};
use super::prefetch::prefetch;
use crate::sync::LazyBox;

type Lazy<T, const LEN: usize> = LazyBox<[T; LEN]>;
type Chapter<T, const LEN: usize> = Lazy<Lazy<T, LEN>, CHAPTER_LEN>;
type Volume<T, const LEN: usize> = Lazy<Chapter<T, LEN>, CHAPTER_LEN>;

/// Pages of `LEN` items, found through chapters of pages and volumes of chapters. All are of a
/// fixed size, so that finding an item takes only shifts and loads, and small, so that a small pool
/// is.
///
/// Reading is wait-free, and growing waits only for the allocator.
pub(crate) struct Pages<T, const LEN: usize = PAGE_LEN> {
    volumes: [Volume<T, LEN>; VOLUMES],
}

/// For items of which there is one for each worker.
pub(crate) type ShortPages<T> = Pages<T, SHORT_PAGE_LEN>;

/// By way of a `Vec`, since an array of large items might not fit on the stack.
fn allocate<T: Default, const LEN: usize>() -> Box<[T; LEN]> {
    let items: Box<[T]> = (0..LEN).map(|_| T::default()).collect();
    items.try_into().ok().expect("it has that length")
}

impl<T, const LEN: usize> Default for Pages<T, LEN> {
    fn default() -> Self {
        Self { volumes: std::array::from_fn(|_| LazyBox::default()) }
    }
}

impl<T, const LEN: usize> Pages<T, LEN> {
    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let [volume, chapter, page, item] = Self::locate(index);
        Some(&self.volumes.get(volume)?.get()?[chapter].get()?[page].get()?[item])
    }

    /// # Safety
    ///
    /// The array's growth to `index` happens before this call.
    #[inline(always)]
    pub(super) unsafe fn get_unchecked(&self, index: u32) -> &T {
        let [volume, chapter, page, item] = Self::locate(index);
        // SAFETY: by the caller's promise the volume, the chapter and the page have been made.
        unsafe {
            let chapters = self.volumes.get_unchecked(volume).get_unchecked();
            &chapters[chapter].get_unchecked()[page].get_unchecked()[item]
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, index: u32) {
        self.get(index).inspect(|&item| prefetch(item));
    }

    #[inline]
    pub(crate) fn get_or_grow(&self, index: u32) -> &T
    where
        T: Default,
    {
        match self.get(index) {
            Some(item) => item,
            None => self.grow(index),
        }
    }

    #[cold]
    fn grow(&self, index: u32) -> &T
    where
        T: Default,
    {
        let [volume, chapter, page, item] = Self::locate(index);
        let chapters = self.volumes[volume].get_or_init(allocate);
        &chapters[chapter].get_or_init(allocate)[page].get_or_init(allocate)[item]
    }

    /// The volume, and within each other the chapter, the page and the item.
    #[inline(always)]
    fn locate(index: u32) -> [usize; 4] {
        let page = index as usize / LEN;
        let chapter = page / CHAPTER_LEN;
        [chapter / CHAPTER_LEN, chapter % CHAPTER_LEN, page % CHAPTER_LEN, index as usize % LEN]
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::cell::Cell;

    use super::{CHAPTER_LEN, PAGE_LEN, Pages};

    #[test]
    fn every_index_has_an_item_of_its_own() {
        let array = Pages::<Cell<u32>>::default();
        let edges =
            [1, CHAPTER_LEN, CHAPTER_LEN * CHAPTER_LEN].map(|pages| (pages * PAGE_LEN) as u32);
        let around = |edge: u32| edge.saturating_sub(1000)..edge + 1000;
        let indexes = || edges.into_iter().flat_map(around).chain([u32::MAX]);
        indexes().for_each(|index| array.get_or_grow(index).set(index));
        assert!(indexes().all(|index| array.get(index).map(Cell::get) == Some(index)));
    }

    #[test]
    fn an_index_never_grown_reads_as_absent() {
        let array = Pages::<u8>::default();
        array.get_or_grow(1000);
        assert_eq!([0, 1000, u32::MAX].map(|index| array.get(index)), [None, Some(&0), None]);
    }
}
