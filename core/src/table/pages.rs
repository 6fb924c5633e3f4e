//! An array that grows while it is read, because its items never move.

use super::geometry::{CHAPTER_BITS, PAGE_BITS};
use super::prefetch::prefetch;
use crate::sync::LazyBox;

const PAGE_LEN: usize = 1 << PAGE_BITS;
const CHAPTER_LEN: usize = 1 << CHAPTER_BITS;

type Lazy<T, const LEN: usize> = LazyBox<[T; LEN]>;
type Page<T> = Lazy<T, PAGE_LEN>;
type Chapter<T> = Lazy<Page<T>, CHAPTER_LEN>;

/// Pages of items, found through chapters of pages. Both are of a fixed size, so that finding an
/// item takes only shifts and loads: every acquire and release waits for that.
///
/// Reading is wait-free, and growing waits only for the allocator.
pub(crate) struct Pages<T> {
    chapters: Box<[Chapter<T>]>,
}

/// The chapter, the page within it, and the item within that.
#[inline]
fn locate(index: u32) -> (usize, usize, usize) {
    let page = index as usize / PAGE_LEN;
    (page / CHAPTER_LEN, page % CHAPTER_LEN, index as usize % PAGE_LEN)
}

/// By way of a `Vec`, since an array of large items might not fit on the stack.
fn allocate<T: Default, const LEN: usize>() -> Box<[T; LEN]> {
    let items: Box<[T]> = (0..LEN).map(|_| T::default()).collect();
    items.try_into().ok().expect("it has that length")
}

impl<T> Pages<T> {
    /// Room for the indexes up to `last`, none of it allocated yet.
    pub(crate) fn up_to(last: u32) -> Self {
        Self { chapters: (0..=locate(last).0).map(|_| LazyBox::default()).collect() }
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let (chapter, page, item) = locate(index);
        Some(&self.chapters.get(chapter)?.get()?[page].get()?[item])
    }

    /// # Safety
    ///
    /// The array's growth to `index` happens before this call.
    #[inline(always)]
    pub(super) unsafe fn get_unchecked(&self, index: u32) -> &T {
        let (chapter, page, item) = locate(index);
        // SAFETY: by the caller's promise the chapter and the page have been made.
        unsafe { &self.chapters.get_unchecked(chapter).get_unchecked()[page].get_unchecked()[item] }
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
        let (chapter, page, item) = locate(index);
        &self.chapters[chapter].get_or_init(allocate)[page].get_or_init(allocate)[item]
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::cell::Cell;

    use super::{CHAPTER_LEN, PAGE_LEN, Pages};

    #[test]
    fn every_index_has_an_item_of_its_own() {
        let last = (PAGE_LEN * (CHAPTER_LEN + 1)) as u32;
        let array = Pages::<Cell<u32>>::up_to(last);
        (0..=last).for_each(|index| array.get_or_grow(index).set(index));
        assert!((0..=last).all(|index| array.get(index).map(Cell::get) == Some(index)));
    }

    #[test]
    fn an_index_never_grown_reads_as_absent() {
        let array = Pages::<u8>::up_to(1000);
        array.get_or_grow(1000);
        assert_eq!([0, 1000, u32::MAX].map(|index| array.get(index)), [None, Some(&0), None]);
    }
}
