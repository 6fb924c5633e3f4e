//! The data plane's handle.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use super::client::Client;
use super::counts::Counts;
use super::error::ReserveError;
use super::lease::{Lease, Lessor, OwnedLease};
use super::mailbox::{ClientId, Mailbox, Message};
use super::pending::{Acquire, AcquireAll};
use super::queue_plan::{QueueError, check_name};
use super::request::Request;
use super::terms::ClientOptions;
use crate::Profile;
use crate::ids::{DefaultHost, Host, LeaseToken, SlotRef};
use crate::placement::{DefaultPlacement, Hint, Placement};
use crate::table::{ProfileRef, Scope, TooManyProfiles};
use crate::time::Timestamp;

/// A pool of slots, for any number of threads. Clones are handles to the same pool.
///
/// Slots come and go through the [`Driver`](crate::Driver) that is built with it.
///
/// ```
/// use slotwheel::{Pool, Registration, Resources};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let small = pool.profile(Resources::new().with_cpu_millis(1000))?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &small, (0..8).map(|id| (id, ())))?;
///
/// std::thread::scope(|threads| {
///     for _ in 0..4 {
///         threads.spawn(|| pool.try_acquire(&small).map(|lease| *lease.id()));
///     }
/// });
/// assert_eq!(pool.counts().free, 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pool<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    pub(super) lessor: Lessor<H, P>,
    pub(super) mailbox: Arc<Mailbox<H, P>>,
}

impl<H: Host, P: Placement> Pool<H, P> {
    /// The handle by which this pool knows `profile`. It takes a lock.
    pub fn profile(&self, profile: impl Into<Profile>) -> Result<ProfileRef, TooManyProfiles> {
        self.lessor.kernel.table().profiles.intern(profile.into())
    }

    /// Takes a free slot that fits `profile`. Lock-free, and allocates nothing.
    ///
    /// It finds none only if each such slot was, at some moment of the call, held, promised to a
    /// waiting request, or being moved by another call, which hides one slot at most. In a
    /// [declared](crate::Mode::Declared) pool it takes only slots that are booked to `profile`.
    #[inline]
    pub fn try_acquire(&self, profile: &ProfileRef) -> Option<Lease<'_, H, P>> {
        self.try_acquire_with(profile, const { &Hint::new() })
    }

    /// [`try_acquire`](Self::try_acquire), with a hint for the placement.
    #[inline(always)]
    pub fn try_acquire_with(&self, profile: &ProfileRef, hint: &Hint) -> Option<Lease<'_, H, P>> {
        let kernel = &*self.lessor.kernel;
        if profile.pool != kernel.table().id {
            return None;
        }
        let claim = kernel.pick(kernel.scope(profile.id), hint, kernel.table().home())?;
        Some(self.lessor.lease(claim))
    }

    /// Takes the slot that `slot` names. Lock-free, and allocates nothing.
    #[inline]
    pub fn reserve(&self, slot: SlotRef) -> Result<Lease<'_, H, P>, ReserveError> {
        let kernel = &*self.lessor.kernel;
        let claim = kernel.table().claim_named(slot, Scope::EVERY)?;
        // SAFETY: it has just been claimed.
        unsafe { kernel.notify_acquired(claim) };
        Ok(self.lessor.lease(claim))
    }

    /// The slot that was offered under `id`, if it is in the pool. It takes a shared lock on one
    /// shard of a map, so keep the handle if the slot is reserved often.
    #[inline]
    pub fn find<Q>(&self, id: &Q) -> Option<SlotRef>
    where
        H::SlotId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.lessor.kernel.store.find(id)
    }

    /// Turns a token back into its lease, which works once, and not after the slot is lost.
    /// Lock-free.
    pub fn redeem(&self, token: LeaseToken) -> Option<Lease<'_, H, P>> {
        self.lessor.redeem(token)
    }

    /// Takes a slot that fits `profile`, waiting in line if none is free. Await the result, or
    /// [`wait`](Acquire::wait) for it. The place in line is taken now, under a short lock.
    pub fn acquire(&self, profile: &ProfileRef) -> Acquire<H, P> {
        match self.try_acquire(profile) {
            Some(lease) => Acquire::ready(lease.into_owned()),
            None => Acquire::queued(self.request(Request::new().slots(profile, 1))),
        }
    }

    /// Queues `request`, under a short lock. Await the result, or [`wait`](AcquireAll::wait) for it.
    pub fn request(&self, request: Request) -> AcquireAll<H, P> {
        AcquireAll::submit(&self.mailbox, request)
    }

    /// Gives up a slot that is broken, so that nobody gets it again. It is
    /// [returned](crate::Event::Returned) at the driver's next poll. This takes a short lock, and a
    /// lease of another pool is only released. For a borrowed lease, call [`Lease::into_owned`] first.
    pub fn discard(&self, lease: OwnedLease<H, P>) {
        self.mailbox.send(ClientId::HOST, Message::Discard(lease));
    }

    /// The free slots whose own profile is `profile`. Wait-free, and as exact as [`counts`](Self::counts).
    pub fn free_slots(&self, profile: &ProfileRef) -> usize {
        let kernel = &self.lessor.kernel;
        if profile.pool == kernel.table().id { kernel.free_slots(profile.id) } else { 0 }
    }

    /// A new client, whose fair share is in proportion to `weight`. Zero counts as one.
    pub fn client(&self, weight: u32) -> Client<H, P> {
        Client::open(Arc::clone(&self.mailbox), None, ClientOptions::new().weight(weight))
    }

    /// A new client in `queue`, or for `""` in none. Dots nest queues, as in `"ads.reports"`, and one
    /// that has not been [set](crate::Driver::set_queues) has the default options.
    pub fn client_in(
        &self,
        queue: &str,
        options: ClientOptions,
    ) -> Result<Client<H, P>, QueueError> {
        let queue = Some(queue).filter(|queue| !queue.is_empty());
        queue.map_or(Ok(()), check_name)?;
        Ok(Client::open(Arc::clone(&self.mailbox), queue, options))
    }

    /// The pool in numbers. Wait-free, at a cost that does not grow with the slots.
    pub fn counts(&self) -> Counts {
        self.lessor.kernel.gauges.snapshot(self.lessor.kernel.table())
    }

    /// The time on the pool's clock.
    pub fn now(&self) -> Timestamp {
        self.lessor.kernel.clock.now()
    }

    /// The pool's placement.
    pub fn placement(&self) -> &P {
        &self.lessor.kernel.placement
    }
}

impl<H: Host, P: Placement> Clone for Pool<H, P> {
    fn clone(&self) -> Self {
        Self { lessor: self.lessor.clone(), mailbox: Arc::clone(&self.mailbox) }
    }
}

impl<H: Host, P: Placement> fmt::Debug for Pool<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.counts()).finish()
    }
}
