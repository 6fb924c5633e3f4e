//! The driver as the host sees it.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::books::Books;
use super::budget::Budget;
use super::desk::Desk;
use super::inventory::{Block, Inventory};
use super::leader::Leader;
use super::named;
use super::offer::Offer;
use super::outbox::Outbox;
use super::parts::Parts;
use super::poll::{CALL_BUDGET, Stages};
use super::queues::Queues;
use super::records::Records;
use super::status::{ProfileCounts, SlotStatus, Status};
use super::timers::Timers;
use super::waitlist::Waitlist;
use crate::ids::{DefaultHost, Host, RequestId, SlotRef, WorkerRef};
use crate::placement::{DefaultPlacement, Placement};
use crate::pool::error::{OfferError, Refusal, RegisterError, ReserveError, WrongEpoch};
use crate::pool::event::{Cause, Event, Events, ReturnedSlot};
use crate::pool::handle::Pool;
use crate::pool::kernel::Kernel;
use crate::pool::lease::OwnedLease;
use crate::pool::mailbox::ClientId;
#[cfg(feature = "metrics")]
use crate::pool::metrics::Meter;
use crate::pool::notice::{ClientRef, Notice};
use crate::pool::polled::{Pace, Polled, next_event};
use crate::pool::queue_plan::QueueError;
use crate::pool::registration::Registration;
use crate::pool::request_error::{RequestError, WaitReason};
use crate::pool::terms::QueueOptions;
use crate::table::{Listener, Owner, ProfileRef};
use crate::time::Timestamp;

/// The one owner of a pool's workers, offers, demand, timers and waiting requests.
///
/// It does no I/O and has no thread. The host tells it what has happened, and
/// [polls](Self::poll) it when its [waker](Self::set_waker) is woken or its
/// [deadline](Self::next_deadline) comes, or awaits its next [`event`](Self::event). Dropping it fails
/// the waiting requests.
///
/// ```
/// use slotwheel::time::ManualClock;
/// use slotwheel::{Event, Pool, Profile, Registration};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let (pool, mut driver) = Pool::builder().clock(clock.clone()).build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, [(7, ())])?;
///
/// clock.advance(Duration::from_secs(51));
/// driver.heartbeat(worker);
/// let Some(Event::Returned(slot)) = driver.poll(1024).next() else { panic!() };
/// assert_eq!((slot.worker_id, slot.id), (1, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Driver<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    /// Boxed, like the stages, so that a driver is cheap to move.
    parts: Box<Parts<H, P>>,
    stages: Box<Stages<H, P>>,
    queues: Queues,
    leader: Leader,
    grace: Option<Duration>,
    listener: Option<Listener>,
    pace: Pace,
    #[cfg(feature = "tracing")]
    has_status_timer: bool,
}

/// Polling.
impl<H: Host, P: Placement> Driver<H, P> {
    /// Does the work that is due, and gives the events not yet taken. Polling early is harmless.
    ///
    /// The work has stages: messages, releases, timers, the slots of lost workers, grants,
    /// timeouts, idle slots and shares. Each stops after about `budget` items and none holds up
    /// another, so a million slots that fall due together cannot stall the caller; then
    /// [`has_work`](Self::has_work) says to poll again. Neither one request nor the loss of a few
    /// dozen slots is split. A budget of zero does nothing, and only gives the events.
    pub fn poll(&mut self, budget: usize) -> Events<'_, H> {
        if budget > 0 {
            self.work(Budget::new(budget));
        }
        self.parts.records.outbox.events()
    }

    /// Does the driver's work until there is an event, on any runtime. `sleep` is the runtime's own,
    /// such as `tokio::time::sleep`.
    ///
    /// Requests are served and timers fire only while this is awaited, so call it in a loop. It lets
    /// other tasks run between its polls, and replaces the driver's [waker](Self::set_waker). A pool
    /// with a [desk](Self::desk) must be polled by hand: notices are not events, and this would
    /// spin while one is queued.
    ///
    /// Dropping the future loses nothing, so it can be raced against the host's own messages:
    ///
    /// ```
    /// use slotwheel::{Driver, WorkerRef};
    /// use tokio::sync::mpsc::Receiver;
    ///
    /// async fn run(mut driver: Driver, mut heartbeats: Receiver<WorkerRef>) {
    ///     loop {
    ///         tokio::select! {
    ///             event = driver.event(tokio::time::sleep) => println!("to do: {event:?}"),
    ///             Some(worker) = heartbeats.recv() => { driver.heartbeat(worker); }
    ///         }
    ///     }
    /// }
    /// ```
    pub async fn event<F: Future>(&mut self, sleep: impl FnMut(Duration) -> F) -> Event<H> {
        next_event(self, sleep).await
    }

    /// Whether to poll again before sleeping: the last poll ran out of budget, something has
    /// happened since it began, or events have not been taken. It is true after every wake.
    pub fn has_work(&self) -> bool {
        self.stages.has_work_left()
            || self.parts.table().signal.is_raised()
            || self.parts.records.outbox.has_events()
            || self.listener.as_ref().is_some_and(Listener::is_spent)
    }

    /// When to poll again if the waker is not woken before. Nothing falls due earlier, though
    /// there may be nothing to do then either.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let timers = &self.parts.records.timers;
        if self.has_work() {
            return Some(timers.now());
        }
        let deadlines =
            timers.next_deadline().into_iter().chain(self.parts.inventory.next_deadline());
        #[cfg(feature = "metrics")]
        let deadlines = deadlines.chain(self.parts.records.outbox.meter_due());
        deadlines.min()
    }

    /// Has `waker` woken whenever the driver gets new work, and now if it has some.
    ///
    /// It is called from whichever thread causes that work, also inside a release. So it should
    /// do no more than wake: a release is only as lock-free as this is.
    pub fn set_waker(&mut self, waker: &Waker) {
        let known = self.listener.take().filter(|listener| listener.wakes(waker));
        let listener = self.listener.insert(known.unwrap_or_else(|| Listener::new(waker)));
        self.parts.table().signal.arm(listener);
        if self.has_work() {
            waker.wake_by_ref();
        }
    }

    /// Counts as new work, so that the waker is woken. It is for whatever wraps the driver and has work of
    /// its own.
    pub fn request_poll(&mut self) {
        self.parts.table().signal.raise();
    }

    /// The time on the pool's clock.
    pub fn now(&self) -> Timestamp {
        self.parts.kernel().clock.now()
    }

    /// Sets, or moves, the host's timer called `tag`, which ends in an [`Event::Timer`]. Timers
    /// for one time fire in the order set.
    pub fn set_timer(&mut self, tag: u64, at: Timestamp) {
        self.command(|parts, _| parts.records.timers.set_alarm(ClientId::HOST, tag, Some(at)));
    }

    /// Cancels the host's timer called `tag`, unless it has fired.
    pub fn cancel_timer(&mut self, tag: u64) {
        self.parts.records.timers.set_alarm(ClientId::HOST, tag, None);
    }
}

/// Workers.
impl<H: Host, P: Placement> Driver<H, P> {
    /// Registers a worker, which counts as its first heartbeat. Repeating a registration gives
    /// the same handle.
    ///
    /// A higher attempt number than the standing one replaces that, and a lower one is refused. The pool
    /// forgets the number of a worker that has gone, so a very late registration is accepted, and then
    /// lost for lack of heartbeats.
    pub fn register(
        &mut self,
        id: H::WorkerId,
        registration: Registration,
    ) -> Result<WorkerRef, RegisterError> {
        self.leader.check(registration.epoch.unwrap_or(self.epoch()))?;
        self.command(|parts, _| {
            parts.inventory.workers(&mut parts.records).register(id, &registration)
        })
    }

    /// Notes that the worker is alive, and says whether it is still registered.
    ///
    /// A large worker that misses its heartbeat is removed over several polls. Until its
    /// [`Event::WorkerLost`], an acquire can still get a lease there, which is lost at once.
    pub fn heartbeat(&mut self, worker: WorkerRef) -> bool {
        let Some(index) = self.parts.inventory.resolve(worker) else { return false };
        let (now, parts) = (self.now(), &mut *self.parts);
        parts.inventory.heartbeat(index, now, &mut parts.records.timers);
        true
    }

    /// Removes a worker and its slots, and says whether it was registered.
    ///
    /// An [`Event::Returned`] follows for each of its free slots and an [`Event::LeaseLost`] for
    /// each leased one, as for any other loss. The cost is that of its own slots.
    pub fn remove_worker(&mut self, worker: WorkerRef) -> bool {
        self.recall(worker, Cause::Removed, Some(Timestamp::ZERO))
    }

    /// Lets a worker run dry, and says whether it was registered. Its offers are refused, each of
    /// its slots is returned as soon as it is free, and with the last one the worker is removed.
    pub fn drain_worker(&mut self, worker: WorkerRef) -> bool {
        self.recall(worker, Cause::Drained, None)
    }

    /// [Drains](Self::drain_worker) a worker that will be gone at `deadline`, as when a spot machine
    /// has had its notice. Leases that are still held then are lost, with the worker. Of several
    /// deadlines the earliest stands.
    pub fn drain_worker_by(&mut self, worker: WorkerRef, deadline: Timestamp) -> bool {
        self.recall(worker, Cause::Drained, Some(deadline))
    }

    /// Puts a worker on the blocklist until `until`, or extends its time there.
    ///
    /// Meanwhile its new slots are refused, and each of the others is returned as soon as it is
    /// free. Leases are left alone. The block is on the id, so registering again does not lift it.
    pub fn block_worker(&mut self, id: H::WorkerId, until: Timestamp) {
        self.command(|parts, _| {
            let mut budget = Budget::UNLIMITED;
            parts.inventory.workers(&mut parts.records).block(
                id,
                (until, Block::Firm),
                &mut budget,
            );
        });
    }

    /// Ends a block early, and says whether there was one.
    pub fn unblock_worker<Q>(&mut self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.command(|parts, _| parts.inventory.workers(&mut parts.records).unblock(id))
    }
}

/// Slots.
impl<H: Host, P: Placement> Driver<H, P> {
    /// Adds slots of one worker and one profile, each with its id and payload.
    ///
    /// A slot that is in the pool already counts as accepted, and nothing about it changes. The
    /// error lists the slots that were refused, as is normal in a [declared](crate::Mode::Declared)
    /// pool. While the driver is far behind with its clients' messages, or with the slots of lost
    /// workers, it refuses none that may turn out to be wanted.
    pub fn offer(
        &mut self,
        worker: WorkerRef,
        profile: &ProfileRef,
        slots: impl IntoIterator<Item = (H::SlotId, H::Payload)>,
    ) -> Result<(), OfferError<H>> {
        let refused = self.command(|parts, stages| {
            Offer::new(parts, stages.mail(), worker, profile).add(slots.into_iter())
        });
        if refused.is_empty() { Ok(()) } else { Err(OfferError { refused }) }
    }

    /// Takes back a slot that its worker has refused. It is free again, with a fresh stamp.
    ///
    /// The slot is discarded instead if the registration that it came from has ended, if that
    /// worker takes no offers now, or if it has offered the slot again since.
    pub fn restore(&mut self, slot: ReturnedSlot<H>) -> Result<SlotRef, Refusal> {
        self.command(|parts, stages| {
            Offer::new(parts, stages.mail(), slot.worker, slot.profile()).restore(slot)
        })
    }

    /// Removes one slot, as when its worker reports that it has failed, and says whether it was
    /// in the pool. An [`Event::Returned`] or an [`Event::LeaseLost`] follows.
    pub fn remove_slot(&mut self, slot: SlotRef) -> bool {
        let is_in_pool = self.slot(slot).is_some();
        self.command(|parts, _| {
            if is_in_pool {
                parts.inventory.workers(&mut parts.records).evict(slot.index, Cause::Removed);
            }
        });
        is_in_pool
    }

    /// Has one slot [returned](Event::Returned) for `cause` as soon as it is free, and says whether it
    /// has left in this call. A holder may keep it for as long as it likes, and is not told.
    pub fn retire_slot(&mut self, slot: SlotRef, cause: Cause) -> bool {
        self.command(|parts, _| parts.retire(slot, cause))
    }

    /// Takes a named slot to serve `profile`, whatever it is booked to.
    ///
    /// In a [declared](crate::Mode::Declared) pool the slot is rebooked, and the host's demand
    /// follows as it does in Flink: one less of `profile`, and one more of the old booking unless
    /// that is "any". A slot that does not fit is left free.
    pub fn reserve(
        &mut self,
        slot: SlotRef,
        profile: &ProfileRef,
    ) -> Result<OwnedLease<H, P>, ReserveError> {
        named::reserve(&mut self.parts, slot, profile)
    }

    /// Changes the idle timeout, also for slots that are free already. After a shortening, the
    /// next polls look at every slot once, within their budgets.
    pub fn set_idle_timeout(&mut self, timeout: Duration) {
        self.command(|parts, _| parts.inventory.set_idle_timeout(timeout));
    }

    /// Gives the slots whose own profile is `profile` an idle timeout of their own, or with `None`
    /// the pool's again. A profile of another pool is ignored.
    pub fn set_profile_idle_timeout(&mut self, profile: &ProfileRef, timeout: Option<Duration>) {
        if self.is_own(profile) {
            self.command(|parts, _| {
                parts.inventory.set_idle_timeout_of(profile, timeout, &parts.records.books);
            });
        }
    }
}

/// Demand, queues, the resource manager and leaders.
impl<H: Host, P: Placement> Driver<H, P> {
    /// Declares how many slots of `profile` the host itself wants, beside its clients. It covers
    /// the leases that are taken on the pool directly. A profile of another pool is ignored.
    pub fn set_demand(&mut self, profile: &ProfileRef, slots: usize) {
        if self.is_own(profile) {
            self.command(|parts, _| {
                parts.records.books.ledger_mut().open(profile);
                let slots = parts.records.books.change_hosts_demand(profile.id, |_| slots);
                parts.records.outbox.notify(|| Notice::Declared {
                    client: ClientRef::HOST,
                    profile: profile.clone(),
                    slots: 0..=slots,
                });
            });
        }
    }

    /// What the host has declared for `profile`.
    pub fn demand(&self, profile: &ProfileRef) -> usize {
        if self.is_own(profile) { self.parts.records.books.hosts_demand(profile.id) } else { 0 }
    }

    /// The host's own [`Client::accept_all_offers`](crate::Client::accept_all_offers). Slots that
    /// meet no demand are booked to [`Profile::Any`](crate::Profile::Any).
    pub fn accept_all_offers(&mut self, accept: bool) {
        let books = &mut self.parts.records.books;
        books.set_accepting_all(books.host(), accept);
    }

    /// Sets the options of some queues, all together or, if their limits would disagree, not at all.
    /// Others stay as they are, and the [default](QueueOptions::new) undoes a setting.
    ///
    /// It can be done at any time. What a queue holds beyond a lower maximum is not recalled, but it
    /// gets no more. See [`QueueOptions`] for an example.
    pub fn set_queues<S: Into<String>>(
        &mut self,
        queues: impl IntoIterator<Item = (S, QueueOptions)>,
    ) -> Result<(), QueueError> {
        let queues =
            Vec::from_iter(queues.into_iter().map(|(name, options)| (name.into(), options)));
        self.queues.set(&queues, &mut self.parts)
    }

    /// Where the host serves the waiting requests, if the pool was built
    /// [with a desk](crate::PoolBuilder::desk).
    pub fn desk(&mut self) -> Option<Desk<'_, H, P>> {
        let Self { parts, stages, grace, .. } = self;
        parts.records.outbox.has_desk().then(|| Desk::new(parts, stages.mail(), *grace))
    }

    /// The current leader epoch, at first zero.
    pub fn epoch(&self) -> u64 {
        self.leader.epoch()
    }

    /// Starts over as the leader of a later epoch. Naming the current one changes nothing.
    ///
    /// Every worker and lease is lost, but no slot is returned: the workers register with the new
    /// leader and offer them again. Demand and waiting requests stay, and the resource manager
    /// has to connect anew.
    ///
    /// The call clears about a thousand slots away, and leaves any others to the next polls. Until
    /// those are through, or all workers have registered again, only waiting requests get slots, and
    /// the counts still include the old ones.
    pub fn begin_epoch(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        if self.leader.begin(epoch)? {
            self.command(|parts, _| {
                let mut workers = parts.inventory.workers(&mut parts.records);
                workers.depose_all();
                workers.sweep_all(CALL_BUDGET);
            });
        }
        Ok(())
    }

    /// Notes that a resource manager has connected to the leader of `epoch`. The next poll gives
    /// an [`Event::Demand`], and so does each poll after which demand has changed.
    pub fn connect_resource_manager(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.leader.set_connected(epoch, true)?;
        self.command(|_, _| Ok(()))
    }

    /// Holds demand back until a resource manager connects again.
    pub fn disconnect_resource_manager(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.leader.set_connected(epoch, false)
    }

    /// Notes that the resource manager cannot find more slots. Each
    /// [indefinite](crate::Request::indefinite) request that the pool is too small for fails now,
    /// not at its timeout. Other requests go on waiting. If the driver is far behind, they fail
    /// once its polls have caught up with this call.
    pub fn report_unavailable(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.leader.check(epoch)?;
        self.command(|parts, stages| stages.give_up_on_unavailable(parts));
        Ok(())
    }
}

/// Looking inside.
impl<H: Host, P: Placement> Driver<H, P> {
    /// The current registration of the worker called `id`.
    pub fn worker<Q>(&self, id: &Q) -> Option<WorkerRef>
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.parts.inventory.find_worker(id).map(|index| self.parts.table().worker_at(index))
    }

    /// The host's id of `worker`, if it is still registered.
    pub fn worker_id(&self, worker: WorkerRef) -> Option<&H::WorkerId> {
        self.parts.inventory.resolve(worker).map(|index| self.parts.inventory.worker_id(index))
    }

    /// All registered workers.
    pub fn workers(&self) -> impl Iterator<Item = WorkerRef> {
        self.parts.inventory.registered().map(|index| self.parts.table().worker_at(index))
    }

    /// Whether `worker` is registered, and neither blocked nor draining.
    pub fn takes_offers(&self, worker: WorkerRef) -> bool {
        let inventory = &self.parts.inventory;
        inventory.resolve(worker).is_some_and(|index| inventory.check_takes_offers(index).is_ok())
    }

    /// Whether the worker called `id` is on the blocklist.
    pub fn is_blocked<Q>(&self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.parts.inventory.is_blocked(id)
    }

    /// The slot that `slot` names, if it is in the pool.
    pub fn slot(&self, slot: SlotRef) -> Option<SlotStatus<'_, H>> {
        SlotStatus::at(&self.parts, slot.index).filter(|status| status.slot == slot)
    }

    /// The slots of `worker`.
    pub fn slots_of(&self, worker: WorkerRef) -> impl Iterator<Item = SlotStatus<'_, H>> {
        let (workers, index) = (&self.parts.table().workers, self.parts.inventory.resolve(worker));
        let cells =
            index.into_iter().flat_map(|index| workers.extents(index)).flat_map(|(_, cells)| cells);
        cells.filter_map(|index| SlotStatus::at(&self.parts, index))
    }

    /// The figures of each profile that has slots or demand, as of the last poll or offer.
    pub fn profiles(&self) -> impl Iterator<Item = ProfileCounts> {
        ProfileCounts::all(&self.parts)
    }

    /// Why `request` waits, or `None` if it has ended or no poll has seen it yet. In a cluster, ask
    /// [that](crate::cluster::Cluster::wait_reason) instead: the driver knows only the slots cut so far.
    pub fn wait_reason(&self, request: RequestId) -> Option<WaitReason> {
        self.parts.wait_reason(request.arrival).filter(|_| request.pool == self.parts.table().id)
    }

    /// A few lines on the pool, for a person to read. Their wording may change.
    pub fn status(&self) -> impl fmt::Display {
        Status { parts: &self.parts, epoch: self.epoch(), is_connected: self.leader.is_connected() }
    }

    /// Recounts the driver's records from the table and the requests, and panics if one is wrong.
    /// It is for the project's own tests, and walks the whole pool.
    #[doc(hidden)]
    pub fn check(&self) {
        self.parts.check();
    }
}

impl<H: Host, P: Placement> Driver<H, P> {
    pub(in crate::pool) fn new(
        pool: &Pool<H, P>,
        owner: Owner<Kernel<H, P>>,
        (idle, heartbeat): (Duration, Duration),
        grace: Option<Duration>,
    ) -> Self {
        let (timers, has_desk) = (Timers::new(&*pool.lessor.kernel.clock), pool.mailbox.has_desk);
        let own_grace = grace.filter(|_| !has_desk);
        let parts = Parts {
            lessor: pool.lessor.clone(),
            mailbox: Arc::clone(&pool.mailbox),
            inventory: Inventory::new(owner, idle, heartbeat),
            waitlist: Waitlist::new(has_desk),
            records: Records {
                books: Books::new(own_grace.is_some()),
                timers,
                outbox: Outbox::new(has_desk),
            },
        };
        Self {
            parts: parts.into(),
            stages: Stages::new(own_grace).into(),
            queues: Queues::default(),
            leader: Leader::default(),
            grace,
            pace: Pace::default(),
            listener: None,
            #[cfg(feature = "tracing")]
            has_status_timer: false,
        }
    }

    #[cfg(feature = "metrics")]
    pub(in crate::pool) fn set_meter(&mut self, meter: Meter) {
        self.parts.records.outbox.set_meter(meter);
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn meter(&mut self) -> Option<&mut Meter> {
        self.parts.records.outbox.meter()
    }

    /// Runs the host's code, and counts a panic in it.
    #[cfg(feature = "driver-thread")]
    pub(in crate::pool) fn shield(&self, call: impl FnOnce()) {
        self.parts.table().signal.shield(call);
    }

    fn command<R>(&mut self, call: impl FnOnce(&mut Parts<H, P>, &mut Stages<H, P>) -> R) -> R {
        self.parts.command(|parts| call(parts, &mut self.stages))
    }

    /// Says whether the worker was registered.
    fn recall(&mut self, worker: WorkerRef, reason: Cause, deadline: Option<Timestamp>) -> bool {
        self.command(|parts, _| {
            let Some(index) = parts.inventory.resolve(worker) else { return false };
            if reason == Cause::Drained {
                parts.records.outbox.notify(|| Notice::Draining { worker });
            }
            let mut budget = Budget::UNLIMITED;
            parts.inventory.workers(&mut parts.records).recall(
                index,
                reason,
                deadline,
                &mut budget,
            );
            true
        })
    }

    fn work(&mut self, budget: Budget) {
        let signal = &self.parts.table().signal;
        if let Some(listener) = &self.listener {
            signal.arm(listener);
        }
        let is_signalled = signal.lower();
        self.parts.read_clock();
        let sequel = self.stages.run(&mut self.parts, budget, is_signalled);
        if sequel.may_report {
            self.leader.report(&mut self.parts);
        }
        if sequel.is_eventful {
            self.parts.records.books.ledger_mut().tidy();
            self.parts.end_call();
        }
        #[cfg(feature = "tracing")]
        self.log_status(sequel.is_status_due);
        #[cfg(feature = "metrics")]
        super::levels::report_if_due(&mut self.parts);
    }

    /// The timer only runs while someone listens, so that the feature alone changes no deadline.
    #[cfg(feature = "tracing")]
    fn log_status(&mut self, is_due: bool) {
        if is_due {
            self.has_status_timer = false;
            tracing::debug!("pool status\n{}", self.status());
        }
        if !self.has_status_timer && tracing::enabled!(tracing::Level::DEBUG) {
            self.has_status_timer = true;
            self.parts.records.timers.arm(Duration::from_secs(60), super::timers::Timer::Status);
        }
    }

    fn is_own(&self, profile: &ProfileRef) -> bool {
        profile.pool == self.parts.table().id
    }
}

impl<H: Host, P: Placement> Polled for Driver<H, P> {
    type Event = Event<H>;

    fn pace(&mut self) -> (&mut Pace, Timestamp) {
        let now = self.now();
        (&mut self.pace, now)
    }

    fn take_event(&mut self) -> Option<Event<H>> {
        self.poll(0).next()
    }

    fn work(&mut self, budget: usize) -> Option<Duration> {
        _ = self.poll(budget);
        self.now().until(self.next_deadline())
    }

    fn listen(&mut self, waker: &Waker) -> bool {
        self.set_waker(waker);
        self.has_work()
    }
}

impl<H: Host, P: Placement> Drop for Driver<H, P> {
    fn drop(&mut self) {
        let parts = &mut *self.parts;
        parts.mailbox.close();
        self.stages.mail().read(parts, Budget::UNLIMITED);
        while let Some(arrival) = parts.waitlist.oldest() {
            parts.fail(arrival, |_| RequestError::Closed);
        }
        parts.end_call();
        parts.records.outbox.end(&parts.table().signal);
        // The slots stay, and only the ledger has kept their profiles in use.
        let profiles = parts.records.books.ledger().entries().map(|entry| entry.profile().clone());
        parts.table().profiles.keep(profiles);
    }
}

impl<H: Host, P: Placement> fmt::Debug for Driver<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.parts.kernel();
        f.debug_tuple("Driver").field(&kernel.gauges.snapshot(kernel.table())).finish()
    }
}
