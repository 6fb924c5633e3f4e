//! Flink 1.7's design in Rust: a mutex, a map of free slots with stamps, and a scan for each check.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;
use slotwheel::time::{Clock, Timestamp};

use super::subject::{Reserving, SlotPool, idle_timeout};

/// Scans once a timeout as Flink does.
pub(crate) struct FullScan {
    /// When each free slot became free. The entries are dense, so taking any one costs nothing to
    /// find and a scan reads memory in order.
    free: Mutex<IndexMap<u64, Timestamp, hashbrown::DefaultHashBuilder>>,
    clock: Box<dyn Clock>,
    timeout: Duration,
}

impl SlotPool for FullScan {
    type Lease<'a> = u64;
    /// When the next scan is due.
    type Driver = Timestamp;

    fn filled(size: usize, clock: impl Clock) -> Result<(Self, Timestamp)> {
        let pool =
            Self { free: Mutex::default(), clock: Box::new(clock), timeout: idle_timeout(size) };
        (0..size as u64).for_each(|id| pool.release(id));
        let first_scan = pool.clock.now() + pool.timeout;
        Ok((pool, first_scan))
    }

    #[inline]
    fn acquire(&self) -> Option<u64> {
        self.free.lock().pop().map(|(id, _)| id)
    }

    #[inline]
    fn release(&self, id: u64) {
        let now = self.clock.now();
        self.free.lock().insert(id, now);
    }

    fn id(lease: &u64) -> u64 {
        *lease
    }

    fn poll(&self, next_scan: &mut Timestamp, expired: &mut Vec<u64>) -> bool {
        self.clock.now() < *next_scan || self.check(next_scan, expired)
    }

    fn check(&self, next_scan: &mut Timestamp, expired: &mut Vec<u64>) -> bool {
        let now = self.clock.now();
        *next_scan = now + self.timeout;
        let cutoff = now.as_millis() as i64 - self.timeout.as_millis() as i64;
        let (mut free, earlier) = (self.free.lock(), expired.len());
        let due = free.iter().filter(|(_, since)| (since.as_millis() as i64) < cutoff);
        expired.extend(due.map(|(&id, _)| id));
        expired[earlier..].iter().for_each(|id| _ = free.swap_remove(id));
        true
    }
}

impl Reserving for FullScan {
    type Name = u64;

    fn name(&self, id: u64) -> Option<u64> {
        Some(id)
    }

    #[inline]
    fn reserve(&self, id: u64) -> Option<u64> {
        self.free.lock().swap_remove(&id).map(|_| id)
    }
}
