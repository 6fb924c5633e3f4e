//! A pool on a manual clock, with short ways to say the usual things.

use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use slotwheel::placement::{DefaultPlacement, Placement};
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{
    Client, ClientEvent, DefaultHost, Driver, Event, Mode, OwnedLease, Pool, PoolBuilder, Profile,
    ProfileRef, Refusal, Registration, Resources, ReturnedSlot, SlotRef, WorkerRef,
};

/// The default idle timeout, in milliseconds.
pub(crate) const IDLE: u64 = 50_000;

pub(crate) const NO_SLOTS: [u64; 0] = [];

pub(crate) struct Fixture<P: Placement = DefaultPlacement> {
    pub(crate) pool: Pool<DefaultHost, P>,
    pub(crate) driver: Driver<DefaultHost, P>,
    pub(crate) clock: ManualClock,
    pub(crate) cpu: ProfileRef,
    pub(crate) gpu: ProfileRef,
    pub(crate) any: ProfileRef,
    pub(crate) unknown: ProfileRef,
}

pub(crate) fn builder() -> PoolBuilder {
    Pool::builder().heartbeat_timeout(Duration::MAX)
}

pub(crate) fn on_request() -> Fixture {
    Fixture::new(builder())
}

pub(crate) fn declared() -> Fixture {
    Fixture::new(builder().mode(Mode::Declared))
}

pub(crate) fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

impl<P: Placement> Fixture<P> {
    pub(crate) fn new(builder: PoolBuilder<DefaultHost, P>) -> Self {
        let clock = ManualClock::new();
        let (pool, driver) = builder.clock(clock.clone()).build().unwrap();
        let cpu = pool.profile(Resources::new().with_cpu_millis(1000)).unwrap();
        let gpu = pool.profile(Resources::new().with_extra("gpu", 1)).unwrap();
        let [any, unknown] = [Profile::Any, Profile::Unknown].map(|p| pool.profile(p).unwrap());
        Self { pool, driver, clock, cpu, gpu, any, unknown }
    }

    /// Registers worker `id` if need be, and has it offer cpu slots, which must be accepted.
    pub(crate) fn worker(&mut self, id: u64, slots: Range<u64>) -> WorkerRef {
        assert_eq!(self.offer(id, &self.cpu.clone(), slots), []);
        self.driver.worker(&id).unwrap()
    }

    /// The refusals of an offer from worker `id`, which is registered if need be.
    pub(crate) fn offer(
        &mut self,
        id: u64,
        profile: &ProfileRef,
        slots: Range<u64>,
    ) -> Vec<(u64, Refusal)> {
        let known = self.driver.worker(&id);
        let worker =
            known.unwrap_or_else(|| self.driver.register(id, Registration::new()).unwrap());
        let refused = self.driver.offer(worker, profile, slots.map(|id| (id, ()))).err();
        refused
            .iter()
            .flat_map(|error| error.refused())
            .map(|slot| (slot.id, slot.reason))
            .collect()
    }

    pub(crate) fn slot(&self, id: u64) -> SlotRef {
        self.pool.find(&id).unwrap()
    }

    pub(crate) fn lease(&self, id: u64) -> OwnedLease<DefaultHost, P> {
        self.pool.reserve(self.slot(id)).unwrap().into_owned()
    }

    pub(crate) fn take(&self, profile: &ProfileRef) -> Option<OwnedLease<DefaultHost, P>> {
        self.pool.try_acquire(profile).map(|lease| lease.into_owned())
    }

    /// Polls until no work is left.
    pub(crate) fn run(&mut self) -> Vec<Event> {
        let mut events: Vec<_> = self.driver.poll(7).collect();
        for _ in 0..1_000_000 {
            if !self.driver.has_work() {
                self.driver.check();
                return events;
            }
            events.extend(self.driver.poll(7));
        }
        panic!("the driver never runs out of work");
    }

    pub(crate) fn run_at(&mut self, now: u64) -> Vec<Event> {
        self.clock.advance_to(at(now));
        self.run()
    }

    pub(crate) fn returned_at(&mut self, now: u64) -> Vec<ReturnedSlot> {
        let returned = self.run_at(now).into_iter().filter_map(|event| match event {
            Event::Returned(slot) => Some(slot),
            _ => None,
        });
        returned.collect()
    }

    /// The ids of the slots that go back once the clock reads `now`, sorted.
    pub(crate) fn gone_at(&mut self, now: u64) -> Vec<u64> {
        let mut ids: Vec<_> = self.returned_at(now).iter().map(|slot| slot.id).collect();
        ids.sort_unstable();
        ids
    }
}

/// Each event in a few words.
pub(crate) fn told(events: &[Event]) -> Vec<String> {
    let describe = |event: &Event| match event {
        Event::Returned(slot) => format!("return {} {:?}", slot.id, slot.cause),
        Event::LeaseLost(lost) => format!("lose lease {} {:?}", lost.id, lost.cause),
        Event::WorkerLost { id, cause, .. } => format!("lose worker {id} {cause:?}"),
        Event::WorkerBlocked { id, until, .. } => format!("block {id} until {}", until.as_millis()),
        Event::WorkerUnblocked { id, .. } => format!("unblock {id}"),
        Event::Demand(demand) => demand.profiles.iter().fold("demand".into(), |text, each| {
            format!(
                "{text} [{}: {} required, {} missing]",
                each.profile, each.required, each.missing
            )
        }),
        other => format!("{other:?}"),
    };
    events.iter().map(describe).collect()
}

/// The leases of all grants in the client's queue.
pub(crate) fn granted<P: Placement>(
    client: &Client<DefaultHost, P>,
) -> Vec<OwnedLease<DefaultHost, P>> {
    let leases = |event| match event {
        ClientEvent::Granted { leases, .. } => leases,
        _ => Vec::new(),
    };
    std::iter::from_fn(|| client.next_event()).flat_map(leases).collect()
}

/// The future's output, if it is ready.
pub(crate) fn ready<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    match Pin::new(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

#[derive(Default)]
pub(crate) struct Wakes(AtomicUsize);

impl Wakes {
    pub(crate) fn new() -> (Arc<Self>, Waker) {
        let wakes = Arc::new(Self::default());
        (Arc::clone(&wakes), wakes.into())
    }

    /// The wakes since the last call.
    pub(crate) fn take(&self) -> usize {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}
