//! Other Rust timer queues. Each is told its size beforehand if it has a way to be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use hierarchical_hash_wheel_timer::wheels::{Skip, cancellable, quad_wheel};
use tokio::runtime::{self, EnterGuard, Runtime};
use tokio_util::time::delay_queue;

use super::queue::TimerQueue;
use crate::bench::sample::POLL_BUDGET;

/// In an array of deadlines, marks a timer that has fired or is canceled.
const UNARMED: u64 = u64::MAX;

static PAUSED_RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without threads or I/O starts")
});

/// tokio-util's `DelayQueue`, on a paused clock.
pub(crate) struct DelayQueue {
    queue: delay_queue::DelayQueue<u32>,
    keys: Vec<delay_queue::Key>,
    start: tokio::time::Instant,
    now: u64,
    _context: EnterGuard<'static>,
}

impl TimerQueue for DelayQueue {
    fn new(timers: usize) -> Self {
        let _context = PAUSED_RUNTIME.enter();
        let (queue, keys) =
            (delay_queue::DelayQueue::with_capacity(timers), Vec::with_capacity(timers));
        Self { queue, keys, start: tokio::time::Instant::now(), now: 0, _context }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        self.keys.push(self.queue.insert_at(timer, self.start + Duration::from_millis(deadline)));
    }

    fn rearm(&mut self, timer: u32, deadline: u64) {
        let deadline = self.start + Duration::from_millis(deadline);
        self.queue.reset_at(&self.keys[timer as usize], deadline);
    }

    fn cancel(&mut self, timer: u32) {
        self.queue.remove(&self.keys[timer as usize]);
    }

    fn set_clock(&mut self, now: u64) {
        PAUSED_RUNTIME.block_on(tokio::time::advance(Duration::from_millis(now - self.now)));
        self.now = now;
    }

    fn poll(&mut self, _now: u64, fired: &mut Vec<u32>) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        for _ in 0..POLL_BUDGET {
            let Poll::Ready(Some(due)) = self.queue.poll_expired(&mut context) else { return true };
            fired.push(due.into_inner());
        }
        false
    }
}

/// `nexus-timer`'s wheel, with a level more than its default so that it spans the far deadlines.
pub(crate) struct Nexus {
    wheel: nexus_timer::BoundedWheel<u32>,
    handles: Vec<Option<nexus_timer::TimerHandle<u32>>>,
    start: Instant,
}

impl Nexus {
    /// The middle of a tick, since the wheel rounds its very start down to the tick before.
    fn instant(&self, tick: u64) -> Instant {
        self.start + Duration::from_micros(1000 * tick + 500)
    }
}

impl TimerQueue for Nexus {
    fn new(timers: usize) -> Self {
        let start = Instant::now();
        let wheel = nexus_timer::WheelBuilder::new().num_levels(8).bounded(timers).build(start);
        Self {
            wheel: wheel.expect("the layout is valid"),
            handles: Vec::with_capacity(timers),
            start,
        }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        self.handles.push(Some(self.wheel.schedule(self.instant(deadline), timer)));
    }

    fn rearm(&mut self, timer: u32, deadline: u64) {
        let deadline = self.instant(deadline);
        let handle = &mut self.handles[timer as usize];
        *handle = handle.take().map(|handle| self.wheel.reschedule(handle, deadline));
    }

    fn cancel(&mut self, timer: u32) {
        if let Some(handle) = self.handles[timer as usize].take() {
            self.wheel.cancel(handle);
        }
    }

    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool {
        let count = self.wheel.poll_and_rebalance_with_limit(self.instant(now), POLL_BUDGET, fired);
        // A fired timer keeps its memory until its handle is given back.
        fired[fired.len() - count..].iter().for_each(|&timer| self.cancel(timer));
        count < POLL_BUDGET
    }
}

impl Drop for Nexus {
    fn drop(&mut self) {
        self.handles.drain(..).flatten().for_each(|handle| self.wheel.free(handle));
    }
}

/// How far a hash wheel at `tick` may skip on its way to `now`, leaving the last tick to be taken.
fn skippable(tick: u64, now: u64, can_skip: impl FnOnce() -> Skip) -> u32 {
    let gap = u32::try_from(now - tick - 1).unwrap_or(u32::MAX);
    match (gap > 0).then(can_skip) {
        Some(Skip::Empty) => gap,
        Some(Skip::Millis(millis)) => millis.min(gap),
        _ => 0,
    }
}

#[derive(Debug)]
struct Numbered(u32);

impl cancellable::CancellableTimerEntry for Numbered {
    type Id = u32;

    fn id(&self) -> &u32 {
        &self.0
    }
}

/// `hierarchical_hash_wheel_timer`'s cancellable wheel. All arming precedes its first tick.
pub(crate) struct HashWheel {
    wheel: cancellable::QuadWheelWithOverflow<Numbered>,
    tick: u64,
}

impl TimerQueue for HashWheel {
    fn new(_timers: usize) -> Self {
        Self { wheel: cancellable::QuadWheelWithOverflow::new(), tick: 0 }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        let delay = Duration::from_millis(deadline - self.tick);
        self.wheel.insert_ref_with_delay(Rc::new(Numbered(timer)), delay).expect("it lies ahead");
    }

    /// Inserting an id again replaces its timer.
    fn rearm(&mut self, timer: u32, deadline: u64) {
        self.insert(timer, deadline);
    }

    fn cancel(&mut self, timer: u32) {
        self.wheel.cancel(&timer).expect("it is armed");
    }

    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool {
        while self.tick < now {
            let skip = skippable(self.tick, now, || self.wheel.can_skip());
            self.wheel.skip(skip);
            self.tick += u64::from(skip) + 1;
            fired.extend(self.wheel.tick().iter().map(|entry| entry.0));
        }
        true
    }
}

/// Logs a timer that a lazy queue has come to, unless it has been re-armed or canceled since.
fn fire_if_current(deadlines: &mut [u64], timer: u32, deadline: u64, fired: &mut Vec<u32>) {
    if deadlines[timer as usize] == deadline {
        deadlines[timer as usize] = UNARMED;
        fired.push(timer);
    }
}

/// That crate's plain wheel and an array of deadlines: no keys, and dead records are never swept.
pub(crate) struct LazyHashWheel {
    wheel: quad_wheel::QuadWheelWithOverflow<u32>,
    deadlines: Vec<u64>,
    tick: u64,
}

impl TimerQueue for LazyHashWheel {
    fn new(timers: usize) -> Self {
        Self { wheel: Default::default(), deadlines: vec![0; timers], tick: 0 }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        self.deadlines[timer as usize] = deadline;
        let delay = Duration::from_millis(deadline - self.tick);
        self.wheel.insert_with_delay(timer, delay).expect("it lies ahead");
    }

    fn rearm(&mut self, timer: u32, deadline: u64) {
        self.insert(timer, deadline);
    }

    fn cancel(&mut self, timer: u32) {
        self.deadlines[timer as usize] = UNARMED;
    }

    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool {
        while self.tick < now {
            let skip = skippable(self.tick, now, || self.wheel.can_skip());
            self.wheel.skip(skip);
            self.tick += u64::from(skip) + 1;
            for timer in self.wheel.tick() {
                fire_if_current(&mut self.deadlines, timer, self.tick, fired);
            }
        }
        true
    }
}

/// The standard library's heap and an array of deadlines.
pub(crate) struct Heap {
    heap: BinaryHeap<Reverse<(u64, u32)>>,
    deadlines: Vec<u64>,
}

impl TimerQueue for Heap {
    fn new(timers: usize) -> Self {
        Self { heap: BinaryHeap::with_capacity(timers), deadlines: vec![0; timers] }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        self.deadlines[timer as usize] = deadline;
        self.heap.push(Reverse((deadline, timer)));
    }

    fn rearm(&mut self, timer: u32, deadline: u64) {
        self.insert(timer, deadline);
    }

    fn cancel(&mut self, timer: u32) {
        self.deadlines[timer as usize] = UNARMED;
    }

    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool {
        for _ in 0..POLL_BUDGET {
            let Some(&Reverse((deadline, timer))) = self.heap.peek() else { return true };
            if deadline > now {
                return true;
            }
            self.heap.pop();
            fire_if_current(&mut self.deadlines, timer, deadline, fired);
        }
        false
    }
}
