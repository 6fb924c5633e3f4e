//! The open pools. Java holds a number that is never reused, not a pointer, so no call can reach
//! freed memory, whichever thread makes it and however late.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

pub(crate) type PoolNumber = i64;

pub(crate) struct Registry<P>(Mutex<Pools<P>>);

struct Pools<P> {
    last: PoolNumber,
    open: BTreeMap<PoolNumber, Arc<Mutex<P>>>,
}

impl<P> Registry<P> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Pools { last: 0, open: BTreeMap::new() }))
    }

    pub(crate) fn open(&self, pool: P) -> PoolNumber {
        let mut pools = self.pools();
        let number = pools.last + 1;
        pools.last = number;
        pools.open.insert(number, Arc::new(Mutex::new(pool)));
        number
    }

    /// Frees the pool, as soon as any call on it has returned. Closing twice is harmless.
    pub(crate) fn close(&self, number: PoolNumber) {
        let pool = self.pools().open.remove(&number);
        // Outside the lock, so that freeing a large pool holds up no other job.
        drop(pool);
    }

    pub(crate) fn len(&self) -> usize {
        self.pools().open.len()
    }

    /// If `call` panics, the pool may be half changed, so it refuses all later calls.
    pub(crate) fn with<T>(
        &self,
        number: PoolNumber,
        call: impl FnOnce(&mut P) -> Result<T>,
    ) -> Result<T> {
        let pool = self.pools().open.get(&number).cloned().ok_or(Error::Closed)?;
        let mut pool = pool.lock().map_err(|_| Error::Poisoned)?;
        call(&mut pool)
    }

    fn pools(&self) -> MutexGuard<'_, Pools<P>> {
        // No change to the map can stop half-way.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
