//! The workers that are blocked. A block is on the id, so it outlasts a registration.

use std::borrow::Borrow;
use std::hash::Hash;

use hashbrown::HashMap;
use slotwheel_timer::Key;

use crate::ids::Host;
use crate::pool::driver::timers::{Timer, Timers};
use crate::table::Signal;
use crate::time::Timestamp;

/// Each id has the timer that ends its block.
pub(super) struct Blocklist<H: Host>(HashMap<H::WorkerId, Key>);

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
        until: Timestamp,
        timers: &mut Timers<H>,
    ) -> bool {
        if until <= timers.now() {
            return false;
        }
        if let Some(&key) = self.0.get(id) {
            return Some(until) > timers.deadline(key) && timers.move_to(key, until);
        }
        // The id's code may panic, so it runs before anything changes.
        let (unblock, entry) = (Timer::Unblock(Box::new(id.clone())), self.0.entry(id.clone()));
        entry.insert(timers.set(until, unblock));
        true
    }

    pub(super) fn remove(&mut self, id: &H::WorkerId, timers: &mut Timers<H>, signal: &Signal) {
        signal.shield(|| timers.cancel(self.0.remove(id)));
    }
}
