//! The slab of timers, and the two kinds of reference into it.

use alloc::vec::Vec;
use core::hint;
use core::num::NonZeroU32;

/// How many records are looked up together, so that their cache misses overlap.
pub(crate) const BATCH_LEN: usize = u64::BITS as usize;
const PAGE_LEN: usize = 1024;
/// Ends the free list, so it is never an entry's index.
const NO_ENTRY: u32 = u32::MAX;
/// Once set in a stamp this bit stays, and the entry is not used for another timer. No key is
/// therefore ever issued twice, at the price of one entry for every 2^31 timers.
const WORN: u32 = 1 << 31;

/// Names one timer of the [`Wheel`](crate::Wheel) that issued it.
///
/// A key survives re-arming. It goes stale for good when its timer fires or is canceled. Both
/// `Key` and `Option<Key>` take 8 bytes.
///
/// ```
/// let mut wheel = slotwheel_timer::Wheel::new();
/// let old = wheel.insert(10, 'a');
/// wheel.cancel(old);
/// let new = wheel.insert(10, 'b');
/// assert_eq!((wheel.cancel(old), wheel.cancel(new)), (None, Some('b')));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    index: u32,
    /// The entry's stamp when the timer was inserted.
    generation: NonZeroU32,
}

impl Key {
    #[inline]
    pub(crate) fn index(self) -> u32 {
        self.index
    }
}

/// Names one arming of a timer. It is live while the entry has the same stamp.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub(crate) struct Record {
    pub(crate) index: u32,
    pub(crate) stamp: u32,
    /// The deadline's lowest byte, so that the last cascade need not look at the entry.
    pub(crate) tick: u8,
}

#[repr(C)]
struct Timer<T> {
    payload: T,
    generation: u32,
    /// Raised at every re-arm and removal. It comes round only after 2^31 re-arms of one timer,
    /// whose dead records force sweeps of the older ones on the way.
    stamp: NonZeroU32,
}

fn raised(stamp: NonZeroU32) -> NonZeroU32 {
    const FIRST_WORN: NonZeroU32 = NonZeroU32::new(WORN).unwrap();
    stamp.checked_add(1).unwrap_or(FIRST_WORN)
}

/// The deadline comes first and the stamp last, so reading both fetches an entry that straddles
/// two cache lines whole.
#[repr(C)]
struct Entry<T> {
    /// The halves of the deadline, or in a vacant entry the next free index and the next stamp.
    /// As a `u64` it would pad a small payload.
    words: [u32; 2],
    timer: Option<Timer<T>>,
}

impl<T> Entry<T> {
    fn vacant(next_free: u32, stamp: NonZeroU32) -> Self {
        Self { words: [next_free, stamp.get()], timer: None }
    }

    fn deadline(&self) -> u64 {
        u64::from(self.words[0]) | u64::from(self.words[1]) << 32
    }

    fn set_deadline(&mut self, deadline: u64) {
        self.words = [deadline as u32, (deadline >> 32) as u32];
    }
}

pub(crate) struct Entries<T> {
    /// All but the last hold `PAGE_LEN` entries.
    pages: Vec<Vec<Entry<T>>>,
    first_free: u32,
    len: usize,
}

impl<T> Entries<T> {
    pub(crate) const fn new() -> Self {
        Self { pages: Vec::new(), first_free: NO_ENTRY, len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn insert(&mut self, deadline: u64, payload: T) -> (Key, Record) {
        if self.first_free == NO_ENTRY {
            self.grow();
        }
        let index = self.first_free;
        let entry = self.entry_mut(index);
        let [next_free, generation] = entry.words;
        let stamp = NonZeroU32::new(generation).expect("a vacant entry keeps its stamp");
        entry.set_deadline(deadline);
        entry.timer = Some(Timer { stamp, generation, payload });
        self.first_free = next_free;
        self.len += 1;
        (
            Key { index, generation: stamp },
            Record { index, stamp: generation, tick: deadline as u8 },
        )
    }

    /// The deadline of the timer that `key` names, unless the key is stale.
    #[inline]
    pub(crate) fn deadline(&self, key: Key) -> Option<u64> {
        let index = key.index as usize;
        let entry = self.pages.get(index / PAGE_LEN)?.get(index % PAGE_LEN)?;
        (entry.timer.as_ref()?.generation == key.generation.get()).then(|| entry.deadline())
    }

    /// Whether `record` is live, and if so its deadline. There is no branch on what is loaded, so
    /// the cache misses of successive calls overlap.
    #[inline]
    pub(crate) fn inspect(&self, record: Record) -> (bool, u64) {
        let index = record.index as usize;
        let entry = &self.pages[index / PAGE_LEN][index % PAGE_LEN];
        let stamp = entry.timer.as_ref().map_or(0, |timer| timer.stamp.get());
        (stamp == record.stamp, entry.deadline())
    }

    /// Drops the dead in a batch, and says how many are left at the front, in their
    /// order. Their entries are then in cache.
    #[inline]
    pub(crate) fn keep_live(&self, records: &mut [Record]) -> usize {
        // All lookups come first, so that none waits for a store whose address is unknown.
        let (mut is_live, mut deadlines) = (0u64, 0);
        for (position, &record) in records.iter().enumerate() {
            let (live, deadline) = self.inspect(record);
            is_live |= u64::from(live) << position;
            deadlines ^= deadline;
        }
        hint::black_box(deadlines);
        let count = is_live.count_ones() as usize;
        for front in 0..count {
            records[front] = records[is_live.trailing_zeros() as usize];
            is_live &= is_live - 1;
        }
        count
    }

    /// Moves an occupied entry's deadline, which kills its record, and gives the new one.
    #[inline]
    pub(crate) fn rearm(&mut self, index: u32, deadline: u64) -> Record {
        let entry = self.entry_mut(index);
        entry.set_deadline(deadline);
        let timer = entry.timer.as_mut().expect("a live key names a timer");
        timer.stamp = raised(timer.stamp);
        Record { index, stamp: timer.stamp.get(), tick: deadline as u8 }
    }

    /// Vacates an occupied entry, which kills its key and its record.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let next_free = self.first_free;
        let entry = self.entry_mut(index);
        let Timer { stamp, payload, .. } =
            entry.timer.take().expect("a live key or record names a timer");
        let stamp = raised(stamp);
        *entry = Entry::vacant(next_free, stamp);
        if stamp.get() & WORN == 0 {
            self.first_free = index;
        }
        self.len -= 1;
        payload
    }

    #[inline]
    fn entry_mut(&mut self, index: u32) -> &mut Entry<T> {
        &mut self.pages[index as usize / PAGE_LEN][index as usize % PAGE_LEN]
    }

    /// Fills the empty free list: by doubling within the first page, then a page at a time.
    #[cold]
    fn grow(&mut self) {
        if self.pages.last().is_none_or(|page| page.len() == PAGE_LEN) {
            self.pages.push(Vec::new());
        }
        let last = self.pages.len() - 1;
        let page = &mut self.pages[last];
        let start = (last * PAGE_LEN + page.len()) as u64;
        let end = start + start.clamp(4, PAGE_LEN as u64);
        assert!(end <= u64::from(NO_ENTRY), "the wheel is full at {start} timers");
        page.extend((start..end).map(|index| {
            let next_free = if index + 1 < end { index as u32 + 1 } else { NO_ENTRY };
            Entry::vacant(next_free, NonZeroU32::MIN)
        }));
        self.first_free = start as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_adds_sixteen_bytes_to_its_payload() {
        assert_eq!((size_of::<Entry<u32>>(), size_of::<Entry<u64>>()), (20, 24));
        assert_eq!((size_of::<Key>(), size_of::<Option<Key>>()), (8, 8));
    }

    #[test]
    fn a_worn_entry_is_retired_rather_than_repeat_a_key() {
        let mut entries = Entries::new();
        let (first, _) = entries.insert(1, ());
        entries.remove(first.index);
        entries.entry_mut(first.index).words[1] = WORN - 1;

        let (last, _) = entries.insert(2, ());
        assert_eq!(last.index, first.index);
        entries.remove(last.index);
        assert!((0..100).all(|deadline| entries.insert(deadline, ()).0.index != first.index));
        assert_eq!((entries.deadline(first), entries.deadline(last)), (None, None));
    }

    #[test]
    fn a_key_survives_its_stamp_coming_round() {
        let mut entries = Entries::new();
        let (key, _) = entries.insert(1, ());
        entries.entry_mut(key.index).timer.as_mut().unwrap().stamp = NonZeroU32::MAX;

        let record = entries.rearm(key.index, 7);
        assert_eq!((entries.inspect(record), entries.deadline(key)), ((true, 7), Some(7)));
        entries.remove(key.index);
        assert_ne!(entries.insert(1, ()).0.index, key.index);
    }
}
