//! The workers that are blocked. A block is on the id, so it outlasts a registration.

use std::borrow::Borrow;
use std::hash::Hash;

use hashbrown::HashMap;
use slotwheel_timer::Key;

use crate::ids::Host;
use crate::pool::driver::timers::{Timer, Timers};
use crate::table::Signal;
use crate::time::Timestamp;

/// Whether a block stands whatever becomes of the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool::driver) enum Block {
    Firm,
    /// It is only for a suspicion, and can be lifted.
    Guarded,
}

struct Entry {
    /// The timer that ends the block.
    key: Key,
    firm_until: Timestamp,
}

pub(super) struct Blocklist<H: Host>(HashMap<H::WorkerId, Entry>);

impl<H: Host> Blocklist<H> {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get<Q>(&self, id: &Q) -> Option<&H::WorkerId>
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.0.get_key_value(id).map(|(id, _)| id)
    }

    /// Begins or extends a block, and says whether that is any change.
    pub(super) fn extend(
        &mut self,
        id: &H::WorkerId,
        (until, block): (Timestamp, Block),
        timers: &mut Timers<H>,
    ) -> bool {
        if until <= timers.now() {
            return false;
        }
        let firm_until = if block == Block::Firm { until } else { Timestamp::ZERO };
        if let Some(entry) = self.0.get_mut(id) {
            entry.firm_until = entry.firm_until.max(firm_until);
            return Some(until) > timers.deadline(entry.key) && timers.move_to(entry.key, until);
        }
        // The id's code may panic, so it runs before anything changes.
        let (unblock, entry) = (Timer::Unblock(Box::new(id.clone())), self.0.entry(id.clone()));
        entry.insert(Entry { key: timers.set(until, unblock), firm_until });
        true
    }

    /// Has a block end at `until`, or else as soon after that as it is no longer firm. Says whether it
    /// has been moved to `until`.
    pub(super) fn shorten(
        &self,
        id: &H::WorkerId,
        until: Timestamp,
        timers: &mut Timers<H>,
    ) -> bool {
        self.0.get(id).is_some_and(|&Entry { key, firm_until }| {
            let end = until.max(firm_until);
            Some(end) < timers.deadline(key) && timers.move_to(key, end) && end == until
        })
    }

    pub(super) fn remove(&mut self, id: &H::WorkerId, timers: &mut Timers<H>, signal: &Signal) {
        signal.shield(|| timers.cancel(self.0.remove(id).map(|entry| entry.key)));
    }
}
