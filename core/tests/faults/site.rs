//! The pool under test, with the books on it and the clock and dice of the run.
//!
//! Like a host that sleeps, the site knows only what the driver's waker and last deadline told it.

use std::fmt::Arguments;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::placement::{FirstFree, Locality, Packed, Placement, Previous, Spread};
use slotwheel::time::{Clock, ManualClock, Timestamp};
use slotwheel::{
    Cause, Client, Event, Mode, Pool, Profile, ProfileRef, Refusal, ReturnedSlot, SlotRef,
    SlotStatus, WorkerRef,
};

use crate::books::{Books, Stay};
use crate::journal::Journal;
use crate::manager::{Host, Manager};
use crate::plans::Plan;
use crate::supply::Kind;
use crate::traps::{Bell, Fuse, Hook, Spy};

pub(crate) struct Site<'a, M: Manager> {
    pub(crate) rng: Rng,
    pub(crate) clock: ManualClock,
    pub(crate) journal: &'a Journal,
    pub(crate) is_stormy: bool,
    pub(crate) pool: Pool<Host<M>, Spy>,
    pub(crate) driver: M,
    pub(crate) bell: Arc<Bell>,
    pub(crate) deadline: Option<Timestamp>,
    /// Shared by the placement and all wakers.
    pub(crate) fuse: Arc<Fuse>,
    pub(crate) books: Books,
    pub(crate) queue_limit: usize,
    pub(crate) grace: Option<Duration>,
    pub(crate) has_reserves: bool,
    /// The workers that have been told to drain.
    pub(crate) draining: Vec<WorkerRef>,
    pub(crate) payload: Arc<()>,
    /// The requirements that the resource manager was last told are unmet.
    pub(crate) missing: Vec<Kind>,
    /// Slots on their way back, each with the number of slots accepted when it left.
    returns: Vec<(ReturnedSlot<Host<M>>, u64)>,
    profiles: [ProfileRef; 4],
}

fn placement(rng: &mut Rng, journal: &Journal) -> Box<dyn Placement> {
    fn boxed(inner: impl Placement, is_wrapped: bool) -> Box<dyn Placement> {
        if is_wrapped { Box::new(Previous::new(inner)) } else { Box::new(inner) }
    }
    let (choice, is_wrapped) = (rng.usize(..4), rng.bool());
    let name = ["FirstFree", "Locality", "Spread", "Packed"][choice];
    journal.note(format_args!("placement {name}, previous slot first: {is_wrapped}"));
    match choice {
        0 => boxed(FirstFree, is_wrapped),
        1 => boxed(Locality::new(), is_wrapped),
        2 => boxed(Spread::new(), is_wrapped),
        _ => boxed(Packed::new(), is_wrapped),
    }
}

/// Whole and half seconds, so that deadlines often coincide.
pub(crate) fn some_time(rng: &mut Rng, least_seconds: u64, most_seconds: u64) -> Duration {
    Duration::from_millis(500 * rng.u64(2 * least_seconds..=2 * most_seconds))
}

impl<'a, M: Manager> Site<'a, M> {
    pub(crate) fn new(
        mut rng: Rng,
        clock: ManualClock,
        grace: Option<Duration>,
        journal: &'a Journal,
    ) -> Self {
        let fuse = Arc::default();
        let mode = if rng.bool() && !M::CUTS { Mode::Declared } else { Mode::OnRequest };
        let silence = if rng.u8(..8) == 0 { Duration::MAX } else { some_time(&mut rng, 3, 9) };
        let books = Books::new(mode, some_time(&mut rng, 1, 8), silence);
        let builder = (Pool::builder().mode(mode).clock(clock.clone()))
            .placement(Spy::new(placement(&mut rng, journal), &fuse))
            .idle_timeout(books.idle_timeout)
            .heartbeat_timeout(silence)
            .request_timeout(some_time(&mut rng, 2, 12));
        let queue_limit = if rng.u8(..6) == 0 { rng.usize(2..8) } else { 1000 };
        let builder = builder.queue_limit(queue_limit).shards(1 << rng.u8(..3));
        let builder = builder.preemption_grace(grace.unwrap_or(Duration::MAX));
        journal.note(format_args!("{builder:?}"));
        let bell = Bell::new(&fuse);
        let (pool, mut driver) = M::build(builder, &Arc::clone(&bell).into(), &mut rng);
        driver.connect_resource_manager(0).unwrap();
        // A cluster has no slot that fits everything.
        let profile = |kind: Kind| {
            if M::CUTS && kind == Kind::Any { Profile::DefaultSlot } else { kind.profile() }
        };
        Self {
            profiles: Kind::ALL.map(|kind| pool.profile(profile(kind)).unwrap()),
            is_stormy: true,
            deadline: None,
            payload: Arc::default(),
            missing: Vec::new(),
            returns: Vec::new(),
            rng,
            clock,
            journal,
            pool,
            driver,
            bell,
            fuse,
            books,
            queue_limit,
            grace,
            has_reserves: false,
            draining: Vec::new(),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn note(&self, line: Arguments<'_>) {
        self.journal.note(format_args!("{} {line}", self.now()));
    }

    pub(crate) fn client_for(&self, plan: &Plan) -> Client<Host<M>, Spy> {
        self.pool.client_in(plan.queue, plan.client_options()).unwrap()
    }

    /// Whether the worker is draining or blocked.
    pub(crate) fn is_recalled(&self, worker: WorkerRef) -> bool {
        self.draining.contains(&worker)
            || self.driver.worker_id(worker).is_none_or(|id| self.driver.is_blocked(id))
    }

    pub(crate) fn profile(&self, kind: Kind) -> ProfileRef {
        self.profiles[kind as usize].clone()
    }

    pub(crate) fn kind(&self, profile: &ProfileRef) -> Kind {
        Kind::ALL[self.profiles.iter().position(|known| known == profile).unwrap()]
    }

    pub(crate) fn set_demand(&mut self, kind: Kind, slots: usize) {
        self.driver.set_demand(&self.profiles[kind as usize], slots);
    }

    pub(crate) fn fits(&self, own: Kind, requirement: Kind) -> bool {
        if M::CUTS {
            own == requirement || requirement == Kind::Unknown
        } else {
            own.fits(requirement)
        }
    }

    /// A slot that is in the pool, or now and then one that was.
    pub(crate) fn some_slot(&mut self) -> Option<SlotRef> {
        match self.rng.u8(..4) {
            0 => self.rng.choice(&self.books.gone).copied(),
            _ => self.rng.choice(&self.books.stays).map(|stay| stay.slot),
        }
    }

    pub(crate) fn some_worker(&mut self) -> Option<WorkerRef> {
        self.rng.choice(self.books.workers.keys()).copied()
    }

    pub(crate) fn wants_poll(&self) -> bool {
        self.bell.has_rung() || self.deadline.is_some_and(|deadline| deadline <= self.now())
    }

    pub(crate) fn poll(&mut self, budget: usize) {
        self.note(format_args!("poll({budget})"));
        self.bell.set(false);
        let events = self.driver.events(budget);
        self.driver.recount();
        let expired = self.take_in(events);
        assert!(expired.len() <= budget, "promise 7: poll({budget}) expired {expired:?}");
        if self.books.mode == Mode::Declared && !expired.is_empty() {
            let mut short = self.driver.profiles().filter(|counts| counts.booked < counts.required);
            let robbed = short.find(|counts| expired.contains(&self.kind(&counts.profile)));
            assert!(robbed.is_none(), "promise 4: a slot expired that {robbed:?} needs");
        }
        self.deadline = self.driver.deadline();
        if self.driver.is_busy() {
            self.bell.set(true);
        }
    }

    /// Brings the books up to date after a call that was not a poll.
    pub(crate) fn catch_up(&mut self) {
        let events = self.driver.events(0);
        self.take_in(events);
    }

    /// Enters the hooks since the last call in the books, and says how many there were.
    pub(crate) fn read_hooks(&mut self) -> usize {
        let (now, mut hooks) = (self.now(), self.pool.placement().hooks.lock().unwrap());
        let count = hooks.len();
        for (hook, slot) in hooks.drain(..) {
            // Nobody knows beforehand which slots a cluster cuts. One that has gone again has no status.
            if M::CUTS && hook == Hook::Offer {
                let status = self.driver.slot(slot);
                let stay = |it: SlotStatus<'_, _>| (*it.id, it.worker, self.kind(it.profile));
                self.books.cut(slot, status.map(stay), now);
            } else if M::CUTS && hook == Hook::Loss {
                self.books.merged(slot);
            }
            self.books.hook(hook, slot, now);
        }
        count
    }

    /// Gives the bookings of the slots that expired.
    fn take_in(&mut self, events: Vec<Event<Host<M>>>) -> Vec<Kind> {
        self.read_hooks();
        let (now, mut expired) = (self.now(), Vec::new());
        for event in events {
            self.note(format_args!("  {event:?}"));
            match event {
                Event::Returned(_) if M::CUTS => {}
                Event::LeaseLost(lost) if M::CUTS => {
                    self.journal.reach("lease lost");
                    self.books.cut_lease_lost(lost.slot);
                }
                Event::Returned(slot) => {
                    let stay = self.books.returned(slot.id, slot.cause, now);
                    if slot.cause == Cause::Idle {
                        self.journal.reach("idle expiry");
                        expired.push(stay.booking);
                    }
                    self.returns.push((slot, self.books.accepted));
                }
                Event::LeaseLost(lost) => {
                    self.journal.reach("lease lost");
                    self.books.lease_lost(lost.id, lost.slot);
                }
                Event::WorkerLost { worker, cause, .. } => {
                    self.journal.reach(match cause {
                        Cause::HeartbeatTimeout => "heartbeat timeout",
                        Cause::Replaced => "worker replaced",
                        Cause::Drained => "worker drained",
                        Cause::LeaderChanged => "leader changed",
                        _ => "worker removed",
                    });
                    self.books.worker_lost(worker, cause, now);
                }
                Event::Demand(demand) => {
                    let unmet = demand.profiles.iter().filter(|wanted| wanted.missing > 0);
                    self.missing = unmet.map(|wanted| self.kind(&wanted.profile)).collect();
                }
                Event::Timer(tag) => self.books.timer_fired(tag, now),
                _ => {}
            }
        }
        expired
    }

    pub(crate) fn offer(&mut self, worker: WorkerRef, kind: Kind, ids: &[u64]) {
        let slots = ids.iter().map(|&id| (id, M::payload(&self.payload).expect("workers offer")));
        let outcome = self.driver.offer(worker, &self.profiles[kind as usize], slots);
        let refused = outcome.map_or_else(|error| error.into_refused(), |()| Vec::new());
        self.note(format_args!("  refused {refused:?}"));
        self.catch_up();
        let is_registered = self.books.workers.contains_key(&worker);
        for &id in ids {
            match refused.iter().find(|slot| slot.id == id) {
                Some(slot) if is_registered => {
                    let is_known = self.books.stays.iter().any(|stay| stay.id == id);
                    assert!(!is_known, "promise 3: a repeated offer was refused: {slot:?}");
                    assert_ne!(slot.reason, Refusal::UnknownWorker);
                }
                Some(_) => {}
                None => {
                    assert!(is_registered, "promise 3: the offer of a lost worker was accepted");
                    self.enter(id, worker, kind);
                }
            }
        }
    }

    /// A worker refuses a slot that was returned to it, perhaps long ago.
    pub(crate) fn restore_one(&mut self) {
        let recent = self.returns.len().saturating_sub(6)..self.returns.len();
        let Some(position) = self.rng.choice(recent) else { return };
        let (slot, accepted_then) = self.returns.remove(position);
        let (id, worker, kind) = (slot.id, slot.worker(), self.kind(slot.profile()));
        let outcome = self.driver.restore(slot);
        self.note(format_args!("restore {id}: {outcome:?}"));
        self.catch_up();
        if outcome.is_ok() {
            let is_stale = self.books.last_accepted[&id] > accepted_then
                || !self.books.workers.contains_key(&worker);
            assert!(!is_stale, "promise 3: a stale refusal brought slot {id} back");
            self.journal.reach("slot restored");
            self.enter(id, worker, kind);
        }
    }

    fn enter(&mut self, id: u64, worker: WorkerRef, kind: Kind) {
        let slot = self.pool.find(&id).expect("promise 2: an accepted slot is not in the pool");
        let free_since = Some(self.now());
        self.books.enter(Stay { id, slot, worker, kind, free_since, booking: kind });
    }
}
