//! One user of a pool, such as a job.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::inbox::{ClientEvent, Inbox};
use super::mailbox::{ClientId, Ground, Mailbox, Message};
use super::outlook::Outlook;
use super::request::Request;
use super::request_error::{RequestError, WaitReason};
use super::series::Series;
use super::terms::ClientOptions;
use crate::Profile;
use crate::ids::{DefaultHost, Host, RequestId, WorkerRef};
use crate::placement::{DefaultPlacement, Origin, Placement};
use crate::table::{ProfileRef, TooManyProfiles};
use crate::time::Timestamp;

/// One user of a pool, with its own demand, requests, timers and events.
///
/// It can live on any thread. Its calls take a short lock to post a message, which the driver
/// acts on at its next poll. Releasing a client's lease is lock-free, and also takes effect at
/// that poll. If calls come faster than the driver polls, those that a later one replaces are dropped.
/// Dropping a client withdraws all that it asked for.
///
/// ```
/// use slotwheel::{ClientEvent, Pool, Profile, Registration, Request};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &any, (0..4).map(|id| (id, ())))?;
///
/// let client = pool.client(1);
/// client.request(Request::new().slots(&any, 3))?;
/// driver.poll(1024).for_each(drop);
/// let Some(ClientEvent::Granted { leases, .. }) = client.next_event() else { panic!() };
/// assert_eq!(leases.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Client<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    id: ClientId,
    mailbox: Arc<Mailbox<H, P>>,
    inbox: Arc<Inbox<H, P>>,
}

impl<H: Host, P: Placement> Client<H, P> {
    pub(super) fn open(
        mailbox: Arc<Mailbox<H, P>>,
        queue: Option<&str>,
        options: ClientOptions,
    ) -> Self {
        let inbox = Arc::new(Inbox::new());
        Self { id: mailbox.open(queue, options, &inbox), mailbox, inbox }
    }

    /// The time on the pool's clock.
    pub fn now(&self) -> Timestamp {
        self.mailbox.kernel().clock.now()
    }

    /// The same as [`Pool::profile`](crate::Pool::profile).
    pub fn profile(&self, profile: impl Into<Profile>) -> Result<ProfileRef, TooManyProfiles> {
        self.mailbox.kernel().table().profiles.intern(profile.into())
    }

    /// The timeout of a request that sets none.
    pub fn request_timeout(&self) -> Duration {
        self.mailbox.request_timeout
    }

    /// Replaces its weight, priority and maximum. What it holds beyond a lower maximum it may keep
    /// until it releases it.
    pub fn set_options(&self, options: ClientOptions) {
        self.send(Message::SetOptions(options));
    }

    /// Queues a request. It counts as demand until its leases are released.
    ///
    /// Among the clients of one queue and priority, a slot goes to one that is below its minimum, or
    /// else to the one that holds the fewest of that profile for its weight. A client's own requests
    /// are served in order of arrival.
    pub fn request(&self, request: Request) -> Result<RequestId, RequestError> {
        self.request_series(Series::of_one(request)).map(|(request, _)| request)
    }

    /// Queues as much of `series` as the pool has room for. Gives the first id, and how many there
    /// are. Those that are granted together come as one event, under the first of their ids.
    #[inline]
    pub(crate) fn request_series(
        &self,
        series: Series,
    ) -> Result<(RequestId, usize), RequestError> {
        self.mailbox.submit(self.id, series, None)
    }

    /// Why `request` waits, or would wait, as far as the pool's slots go. Limits, priorities and
    /// recalls are known only to the [driver](crate::Driver::wait_reason) or the cluster, and named when a request
    /// times out.
    pub fn wait_reason(&self, request: &Request) -> WaitReason {
        let kernel = self.mailbox.kernel();
        WaitReason::of(request, &kernel.gauges, kernel.table())
    }

    /// Ends one of this client's requests as [`Canceled`](RequestError::Canceled), unless it
    /// has already ended in another way.
    pub fn cancel(&self, request: RequestId) {
        if self.is_own_pool(request.pool) {
            self.send(Message::Cancel { arrival: request.arrival });
        }
    }

    /// Declares the fewest slots of `profile` that the client can work with, and the most that it
    /// can use, in place of any earlier figures. `0..=0` withdraws them.
    ///
    /// Its demand is then the larger of that most and of what it has requested. It is also told
    /// its [`Share`](crate::Share), and is expected to release what it holds beyond that.
    /// A profile of another pool is ignored.
    pub fn declare(&self, profile: &ProfileRef, slots: RangeInclusive<usize>) {
        if self.is_own_pool(profile.pool) {
            let (sufficient, desired) = (*slots.start(), *slots.end().max(slots.start()));
            self.send(Message::Declare { profile: profile.clone(), sufficient, desired });
        }
    }

    /// While any client asks for it, a [declared](crate::Mode::Declared) pool accepts offers
    /// beyond demand. A job does so while it restarts, when its demand dips.
    pub fn accept_all_offers(&self, accept: bool) {
        self.send(Message::AcceptAll(accept));
    }

    /// Sets, or moves, the timer called `tag`. Timers for one time fire in the order set.
    pub fn set_timer(&self, tag: u64, at: Timestamp) {
        self.send(Message::SetTimer { tag, at });
    }

    /// Cancels the timer called `tag`. Its event may be on its way all the same.
    pub fn cancel_timer(&self, tag: u64) {
        self.send(Message::CancelTimer { tag });
    }

    /// Has the driver [block](crate::Driver::block_worker) a worker, for all clients. The free slots of a
    /// large worker go over several polls, and an acquire can get them until then.
    pub fn block_worker(&self, worker: WorkerRef, until: Timestamp) {
        self.send(Message::Block { worker, until });
    }

    /// Has the worker blocked until then, unless that would starve the pool. This replaces the
    /// client's last word on the same ground, so a time that has passed clears the worker.
    pub(crate) fn suspect_worker(&self, worker: WorkerRef, until: Timestamp, ground: Ground) {
        self.send(Message::Suspect { worker, until, ground });
    }

    /// Promises to take the slots that it declares from now on, and to give back whatever its share
    /// names as wanted back. That share is told anew.
    pub(crate) fn offer_swaps(&self) {
        self.send(Message::OfferSwaps);
    }

    /// Says whether it holds slots only until it finds better ones. Meanwhile the pool asks for those
    /// even if a maximum has been reached.
    pub(crate) fn set_declining(&self, is_declining: bool) {
        self.send(Message::Declining(is_declining));
    }

    /// A number that no other client of the pool has. The driver's [status](crate::Driver::status) names
    /// it by that.
    pub fn number(&self) -> u64 {
        self.id.0
    }

    /// For the job of this name, whose client it is.
    pub(crate) fn outlook(&self, job_name: &str) -> Outlook {
        Outlook::new(self.mailbox.shared_kernel(), || Origin::new(self.number(), job_name))
    }

    /// The host's id of a worker that is in the pool.
    pub(crate) fn worker_id(&self, worker: WorkerRef) -> Option<H::WorkerId> {
        self.mailbox.kernel().store.copy_worker_id(worker)
    }

    /// Once this is true, nothing wakes the client again.
    pub(crate) fn has_lost_its_driver(&self) -> bool {
        self.inbox.has_ended()
    }

    /// Has `waker` woken whenever events arrive, and now if some are queued.
    pub fn set_waker(&self, waker: &Waker) {
        if self.inbox.set_waker(waker) {
            waker.wake_by_ref();
        }
    }

    /// The oldest event not yet taken.
    pub fn next_event(&self) -> Option<ClientEvent<H, P>> {
        self.inbox.next()
    }

    /// Awaits the next event, on any runtime. It is `None` once the driver has been dropped and all
    /// events have been taken.
    ///
    /// Dropping the future loses no event. If several tasks wait, each event goes to one of them.
    pub async fn event(&self) -> Option<ClientEvent<H, P>> {
        self.inbox.await_next().await
    }

    fn send(&self, message: Message<H, P>) {
        self.mailbox.send(self.id, message);
    }

    fn is_own_pool(&self, pool: u32) -> bool {
        pool == self.mailbox.kernel().table().id
    }
}

impl<H: Host, P: Placement> Drop for Client<H, P> {
    fn drop(&mut self) {
        self.send(Message::Close);
        self.inbox.close();
    }
}

impl<H: Host, P: Placement> fmt::Debug for Client<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.id.0).finish()
    }
}
