//! The levels of buckets, which of them hold records, and the sweep that drops dead records.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use crate::entries::{BATCH_LEN, Entries, Record};
use crate::queue::Queue;

const LEVEL_BITS: u32 = 8;
const LEVEL_LEN: usize = 1 << LEVEL_BITS;
const BUCKETS: usize = (u64::BITS / LEVEL_BITS) as usize * LEVEL_LEN;
const GROUP_LEN: usize = u64::BITS as usize;
const GROUPS: usize = BUCKETS / GROUP_LEN;

/// The level for `deadline` as seen from `cursor`: that of the highest byte in which they differ.
#[inline]
pub(crate) fn level_for(cursor: u64, deadline: u64) -> u32 {
    ((cursor ^ deadline) | 1).ilog2() / LEVEL_BITS
}

/// A bucket's number, lowest level first. Of two occupied buckets the lower one is due first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BucketId(usize);

impl BucketId {
    #[inline]
    pub(crate) fn new(level: u32, deadline: u64) -> Self {
        let position = (deadline >> (level * LEVEL_BITS)) as usize % LEVEL_LEN;
        Self(level as usize * LEVEL_LEN + position)
    }

    #[inline]
    pub(crate) fn level(self) -> u32 {
        (self.0 / LEVEL_LEN) as u32
    }

    #[inline]
    fn group(self) -> usize {
        self.0 / GROUP_LEN % GROUPS
    }

    #[inline]
    fn member(self) -> usize {
        self.0 % GROUP_LEN
    }
}

struct Bucket {
    records: Queue,
    /// The least deadline filed here since the bucket was last empty.
    earliest: u64,
}

/// Neighbouring buckets, allocated when one of them is first used.
struct Group {
    occupied: u64,
    buckets: [Bucket; GROUP_LEN],
}

impl Group {
    #[cold]
    fn boxed() -> Box<Self> {
        let buckets = [const { Bucket { records: Queue::new(), earliest: u64::MAX } }; GROUP_LEN];
        Box::new(Self { occupied: 0, buckets })
    }
}

pub(crate) struct Buckets {
    groups: [Option<Box<Group>>; GROUPS],
    /// A bit for each group with an occupied bucket.
    occupied: u32,
    /// Live and dead.
    records: usize,
    /// The bucket that the sweep has reached, if one is under way.
    sweeping: Option<BucketId>,
    /// The records of that bucket that the sweep has spared. They are older than those still in
    /// it, so they leave first, and the bucket is never empty while there are any.
    spared: Queue,
}

impl Buckets {
    pub(crate) const fn new() -> Self {
        let groups = [const { None }; GROUPS];
        Self { groups, occupied: 0, records: 0, sweeping: None, spared: Queue::new() }
    }

    #[inline]
    pub(crate) fn records(&self) -> usize {
        self.records
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, id: BucketId, deadline: u64, record: Record) {
        self.records += 1;
        let group = self.groups[id.group()].get_or_insert_with(Group::boxed);
        let bucket = &mut group.buckets[id.member()];
        if bucket.records.is_empty() {
            self.occupied |= 1 << id.group();
            group.occupied |= 1 << id.member();
        }
        bucket.earliest = bucket.earliest.min(deadline);
        bucket.records.push(record);
    }

    /// The lowest occupied bucket, and a lower bound on its deadlines.
    #[inline]
    pub(crate) fn first(&self) -> Option<(BucketId, u64)> {
        let number = self.occupied.trailing_zeros() as usize;
        let group = self.groups.get(number)?.as_ref()?;
        let member = group.occupied.trailing_zeros() as usize;
        Some((BucketId(number * GROUP_LEN + member), group.buckets.get(member)?.earliest))
    }

    #[inline]
    pub(crate) fn is_occupied(&self, id: BucketId) -> bool {
        self.occupancy(id.group()) >> id.member() & 1 == 1
    }

    /// Moves up to `limit` of a bucket's oldest records into `batch`, which is empty.
    #[inline]
    pub(crate) fn take(&mut self, id: BucketId, limit: usize, batch: &mut Vec<Record>) {
        let queue = self.oldest_queue(id);
        batch.extend_from_slice(queue.oldest(limit.min(BATCH_LEN)));
        queue.consume(batch.len());
        self.records -= batch.len();
        self.vacate_if_empty(id);
    }

    #[inline]
    pub(crate) fn is_sweeping(&self) -> bool {
        self.sweeping.is_some()
    }

    /// Takes the sweep through all buckets one batch further, or starts one.
    #[inline(never)]
    pub(crate) fn sweep<T>(&mut self, entries: &Entries<T>) {
        let Some(id) = self.sweeping.or_else(|| self.occupied_from(0)) else { return };
        let mut batch = [Record::default(); BATCH_LEN];
        let queue = self.queue_mut(id);
        let oldest = queue.oldest(BATCH_LEN);
        let batch = &mut batch[..oldest.len()];
        batch.copy_from_slice(oldest);
        queue.consume(batch.len());
        let live = entries.keep_live(batch);
        self.records -= batch.len() - live;
        batch[..live].iter().for_each(|&record| self.spared.push(record));

        self.sweeping = Some(id);
        if self.queue_mut(id).is_empty() {
            *self.queue_mut(id) = mem::replace(&mut self.spared, Queue::new());
            self.vacate_if_empty(id);
            self.sweeping = self.occupied_from(id.0 + 1);
        }
    }

    fn occupied_from(&self, start: usize) -> Option<BucketId> {
        (start / GROUP_LEN..GROUPS).find_map(|group| {
            let from = start.max(group * GROUP_LEN);
            let ahead = self.occupancy(group) >> (from % GROUP_LEN);
            (ahead != 0).then(|| BucketId(from + ahead.trailing_zeros() as usize))
        })
    }

    #[inline]
    fn occupancy(&self, group: usize) -> u64 {
        self.groups[group].as_ref().map_or(0, |group| group.occupied)
    }

    #[inline]
    fn group_mut(&mut self, id: BucketId) -> &mut Group {
        self.groups[id.group()].get_or_insert_with(Group::boxed)
    }

    #[inline]
    fn queue_mut(&mut self, id: BucketId) -> &mut Queue {
        &mut self.group_mut(id).buckets[id.member()].records
    }

    #[inline]
    fn oldest_queue(&mut self, id: BucketId) -> &mut Queue {
        if self.sweeping == Some(id) && !self.spared.is_empty() {
            &mut self.spared
        } else {
            self.queue_mut(id)
        }
    }

    #[inline]
    fn vacate_if_empty(&mut self, id: BucketId) {
        let group = self.group_mut(id);
        let bucket = &mut group.buckets[id.member()];
        if bucket.records.is_empty() {
            bucket.earliest = u64::MAX;
            group.occupied &= !(1 << id.member());
            if group.occupied == 0 {
                self.occupied &= !(1 << id.group());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_change_at_byte_boundaries() {
        assert_eq!((level_for(9, 9), level_for(0, u64::MAX)), (0, 7));
        for level in 1..8 {
            let boundary = 1 << (level * LEVEL_BITS);
            assert_eq!(level_for(0, boundary - 1), level - 1);
            assert_eq!(level_for(0, boundary), level);
            assert_eq!(level_for(boundary - 1, boundary), level);
            assert_eq!(level_for(boundary, boundary + 1), 0);
        }
    }
}
