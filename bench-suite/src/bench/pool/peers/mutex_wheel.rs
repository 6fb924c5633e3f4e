//! What an engine author would write: one mutex around a free list and a timer wheel.

use std::time::{Duration, Instant};

use anyhow::Result;
use nexus_timer::{BoundedWheel, TimerHandle};
use parking_lot::Mutex;
use slotwheel::time::Clock;

use crate::bench::pool::subject::{SlotPool, idle_timeout};
use crate::bench::sample::POLL_BUDGET;

pub(crate) struct MutexWheel {
    state: Mutex<State>,
    clock: Box<dyn Clock>,
    start: Instant,
    timeout: Duration,
}

struct State {
    /// The slot released last is on top, so that cold slots expire.
    free: Vec<(u64, TimerHandle<u64>)>,
    /// Where in `free` each free slot is. Expiry alone reads it.
    position: Vec<u32>,
    /// Bounded, because the growing kind searches its chunks at every cancel.
    wheel: BoundedWheel<u64>,
}

// SAFETY: a handle points into the wheel and is used only with it. The wheel is `Send`, and here
// every handle moves together with it.
unsafe impl Send for State {}

impl Drop for State {
    fn drop(&mut self) {
        self.free.drain(..).for_each(|(_, timer)| self.wheel.free(timer));
    }
}

impl MutexWheel {
    #[inline]
    fn now(&self) -> Instant {
        self.start + Duration::from_millis(self.clock.now().as_millis())
    }
}

impl SlotPool for MutexWheel {
    type Lease<'a> = u64;
    type Driver = ();

    fn filled(size: usize, clock: impl Clock) -> Result<(Self, ())> {
        let start = Instant::now();
        let (free, wheel) = (Vec::with_capacity(size), BoundedWheel::bounded(size, start));
        let state = Mutex::new(State { free, position: vec![0; size], wheel });
        // The wheel rounds the very start of a tick down to the tick before.
        let start = start + Duration::from_micros(500);
        let pool = Self { state, clock: Box::new(clock), start, timeout: idle_timeout(size) };
        (0..size as u64).for_each(|id| pool.release(id));
        Ok((pool, ()))
    }

    #[inline]
    fn acquire(&self) -> Option<u64> {
        let mut state = self.state.lock();
        let (_, timer) = state.free.pop()?;
        state.wheel.cancel(timer)
    }

    #[inline]
    fn release(&self, id: u64) {
        let deadline = self.now() + self.timeout;
        let state = &mut *self.state.lock();
        state.position[id as usize] = state.free.len() as u32;
        state.free.push((id, state.wheel.schedule(deadline, id)));
    }

    fn id(lease: &u64) -> u64 {
        *lease
    }

    fn poll(&self, (): &mut (), expired: &mut Vec<u64>) -> bool {
        let (now, state) = (self.now(), &mut *self.state.lock());
        let count = state.wheel.poll_and_rebalance_with_limit(now, POLL_BUDGET, expired);
        for &id in &expired[expired.len() - count..] {
            let position = state.position[id as usize];
            let (_, timer) = state.free.swap_remove(position as usize);
            state.wheel.free(timer);
            if let Some(&(moved, _)) = state.free.get(position as usize) {
                state.position[moved as usize] = position;
            }
        }
        count < POLL_BUDGET
    }
}
