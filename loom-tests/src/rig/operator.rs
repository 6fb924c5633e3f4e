//! The control plane's side of a model: a host that sleeps whenever it may.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use slotwheel::sync::{AtomicBool, Ordering};
use slotwheel::time::ManualClock;
use slotwheel::{Cause, Driver, Event, Pool, ProfileRef, Registration, WorkerRef};

use super::erased::Erased;
use super::seat::{Ids, Seat};
use super::users::Users;
use crate::audit::{audit, counted_free_slots};
use crate::engine::note;

/// The idle timeout.
pub const TIMEOUT: Duration = Duration::from_millis(20);
const BUDGET: usize = 64;
/// No model has work for this many polls in a row.
const MAX_POLLS: usize = 100;

/// A waker that remembers being woken.
#[derive(Debug, Default)]
pub struct Alarm(AtomicBool);

impl Alarm {
    /// Whether it has been woken since the last call.
    pub fn has_rung(&self) -> bool {
        self.0.swap(false, Ordering::Acquire)
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Release);
    }
}

/// The driver, and what it has reported.
#[derive(Debug)]
pub struct Operator {
    /// The driver.
    pub driver: Driver<Ids, Erased>,
    /// The slots that left the pool while nobody held them.
    pub returned: Vec<u64>,
    /// The slots that left the pool while they were held.
    pub lost: Vec<u64>,
    pool: Pool<Ids, Erased>,
    clock: ManualClock,
    cpu: ProfileRef,
    alarm: Arc<Alarm>,
    has_work: bool,
    offered: usize,
}

impl Operator {
    pub(super) fn new(mut driver: Driver<Ids, Erased>, users: &Users, clock: ManualClock) -> Self {
        let (pool, cpu) = (users.pool.clone(), users.cpu.clone());
        let alarm = Arc::new(Alarm::default());
        driver.set_waker(&Waker::from(Arc::clone(&alarm)));
        let (returned, lost) = Default::default();
        Self { driver, returned, lost, pool, clock, cpu, alarm, has_work: false, offered: 0 }
    }

    /// Registers a worker, unless it is there already.
    pub fn register(&mut self, id: u64, registration: Registration) -> WorkerRef {
        let known = self.driver.worker(&id);
        known.unwrap_or_else(|| self.driver.register(id, registration).expect("there is room"))
    }

    /// Offers CPU slots, and registers their workers. Slots 10 to 19 are those of worker 1.
    pub fn offer(&mut self, slots: &[u64]) {
        self.offer_as(&self.cpu.clone(), slots);
    }

    /// Offers slots of `profile`.
    pub fn offer_as(&mut self, profile: &ProfileRef, slots: &[u64]) {
        note(format_args!("offers slots {slots:?}"));
        for own in slots.chunk_by(|a, b| a / 10 == b / 10) {
            let worker = self.register(own[0] / 10, Registration::new().machine("the machine"));
            let seats = own.iter().map(|&id| (id, Seat::new(id, self.clock.clone())));
            self.driver.offer(worker, profile, seats).expect("the slots are wanted");
        }
        self.offered += slots.len();
    }

    /// Offers CPU slots, and [rests](Self::rest).
    pub fn start_with(&mut self, slots: &[u64]) {
        self.offer(slots);
        self.rest();
    }

    /// The handle of a worker that is registered.
    pub fn worker(&self, id: u64) -> WorkerRef {
        self.driver.worker(&id).expect("the worker is registered")
    }

    /// Removes a worker that is registered.
    pub fn remove_worker(&mut self, id: u64) {
        note(format_args!("removes worker {id}"));
        self.driver.remove_worker(self.worker(id));
    }

    /// Moves the clock on. Loom does not see it, so this is not for use in a race.
    pub fn advance(&self, time: Duration) {
        self.clock.advance(time);
    }

    /// Moves the clock just past the idle timeout.
    pub fn pass_timeout(&self) {
        self.advance(TIMEOUT + Duration::from_millis(1));
    }

    /// Polls once.
    pub fn poll(&mut self) {
        note("polls the driver");
        self.alarm.has_rung();
        for event in self.driver.poll(BUDGET) {
            match event {
                Event::Returned(slot) => {
                    note(format_args!("returns slot {}: {}", slot.id, slot.cause));
                    let idle = slot.payload.occupy();
                    assert!(
                        slot.cause != Cause::Idle || idle >= TIMEOUT,
                        "promise 4 (no slot expires early) is broken: slot {} went after {idle:?}",
                        slot.id,
                    );
                    self.returned.push(slot.id);
                }
                Event::LeaseLost(lease) => self.lost.push(lease.id),
                _ => {}
            }
        }
        self.has_work = self.driver.has_work();
    }

    /// Polls for as long as the driver asks for it, and no longer: a lost wake-up stays lost.
    /// Then checks the counts, and says whether it polled.
    pub fn rest(&mut self) -> bool {
        for polls in 0..MAX_POLLS {
            if !self.has_work && !self.alarm.has_rung() {
                counted_free_slots(&self.pool, &self.driver);
                return polls > 0;
            }
            self.poll();
        }
        panic!("the driver still has work after {MAX_POLLS} polls");
    }

    /// Takes any wake, but polls only while the driver says that it has work. Says whether it did.
    pub fn poll_while_there_is_work(&mut self) -> bool {
        self.alarm.has_rung();
        self.has_work = self.driver.has_work();
        self.rest()
    }

    /// Sleeps until the driver's deadline and polls, unless it has none.
    pub fn sleep(&mut self) -> bool {
        let Some(deadline) = self.driver.next_deadline() else { return false };
        self.clock.advance_to(deadline);
        self.poll();
        true
    }

    /// Checks a pool whose leases have all been dropped: each slot is found, and then expires.
    pub fn finish(&mut self, users: &Users) {
        self.rest();
        audit(&users.pool, &self.driver);
        self.let_all_expire();
    }

    /// The second half of [`finish`](Self::finish). The first releases each slot once more, which
    /// would give a timer back to one that the race had left without.
    pub fn let_all_expire(&mut self) {
        self.rest();
        let counts = self.pool.counts();
        assert!(
            counts.leased + counts.earmarked + counts.waiting == 0,
            "promise 2 (no slot is lost) is broken: nobody holds or wants a slot, but {counts:?}"
        );
        self.driver.set_demand(&self.cpu, 0);
        self.rest();
        let due = self.driver.now() + TIMEOUT + Duration::from_millis(1);
        while self.driver.next_deadline().is_some_and(|deadline| deadline <= due) {
            self.sleep();
        }
        let counts = self.pool.counts();
        assert!(counts.slots == 0, "promise 4 (a due slot goes) is broken: {counts:?}");
        let mut gone = [&self.returned[..], &self.lost].concat();
        gone.sort_unstable();
        assert!(
            gone.len() == self.offered && gone.is_sorted_by(|a, b| a < b),
            "promise 2 (no slot is lost) is broken: of {} slots, {gone:?} were reported gone",
            self.offered,
        );
    }
}
