//! An array that grows while it is read, because its items never move.

use super::geometry::SEGMENT_BITS;
use crate::sync::OnceLock;

/// Segment lengths double after every `1 << STEP` segments, so at most one part in `1 << STEP`
/// of a long array is unused.
///
/// Reading is wait-free. Growing waits for another thread that is making the same segment.
pub(crate) struct Segments<T, const STEP: u32 = 0> {
    directory: Box<[OnceLock<Box<[T]>>]>,
}

struct Place {
    segment: usize,
    offset: usize,
    segment_len: usize,
}

impl<T, const STEP: u32> Segments<T, STEP> {
    /// Room for the indexes up to `last`, none of it allocated yet.
    pub(crate) fn up_to(last: u32) -> Self {
        Self { directory: (0..=Self::locate(last).segment).map(|_| OnceLock::new()).collect() }
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let place = Self::locate(index);
        self.directory.get(place.segment)?.get()?.get(place.offset)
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
        let place = Self::locate(index);
        let make = || (0..place.segment_len).map(|_| T::default()).collect();
        &self.directory[place.segment].get_or_init(make)[place.offset]
    }

    /// Reads the index as a float: exponent and leading digits name the segment.
    #[inline]
    fn locate(index: u32) -> Place {
        let biased = u64::from(index) + (1 << (STEP + SEGMENT_BITS));
        let offset_bits = biased.ilog2() - STEP;
        let doublings = (offset_bits - SEGMENT_BITS) as usize;
        Place {
            segment: (doublings << STEP) + (biased >> offset_bits) as usize - (1 << STEP),
            offset: (biased & ((1 << offset_bits) - 1)) as usize,
            segment_len: 1 << offset_bits,
        }
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use super::Segments;

    fn assert_tiles<const STEP: u32>() {
        let (mut segment, mut offset) = (0, 0);
        for index in 0..100_000 {
            let place = Segments::<u8, STEP>::locate(index);
            assert_eq!((place.segment, place.offset), (segment, offset), "index {index}");
            offset += 1;
            if offset == place.segment_len {
                (segment, offset) = (segment + 1, 0);
            }
        }
    }

    #[test]
    fn segments_tile_the_indexes() {
        assert_tiles::<0>();
        assert_tiles::<3>();
    }

    #[test]
    fn an_index_never_grown_reads_as_absent() {
        let array = Segments::<u8>::up_to(1000);
        array.get_or_grow(1000);
        assert_eq!([0, 1000, u32::MAX].map(|index| array.get(index)), [None, Some(&0), None]);
    }
}
