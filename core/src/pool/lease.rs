//! Holding a slot.

use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::{fmt, ptr};

use crossbeam_utils::CachePadded;

use super::kernel::Kernel;
use crate::ids::{DefaultHost, Host, LeaseToken, SlotRef, WorkerRef};
use crate::placement::{DefaultPlacement, Placement};

use crate::table::{Cell, Claim, ProfileRef};

/// Keeps the kernel alive for the owned leases of one shard's threads, so that they do not all
/// count on one cache line.
type Anchor<H, P> = Arc<CachePadded<Arc<Kernel<H, P>>>>;

/// Makes the leases for cells that have been claimed.
pub(super) struct Lessor<H: Host, P> {
    pub(super) kernel: Arc<Kernel<H, P>>,
    anchors: Arc<[Anchor<H, P>]>,
}

impl<H: Host, P: Placement> Lessor<H, P> {
    pub(super) fn new(kernel: Arc<Kernel<H, P>>) -> Self {
        let anchor = |_| Arc::new(CachePadded::new(Arc::clone(&kernel)));
        Self { anchors: (0..kernel.table().shards()).map(anchor).collect(), kernel }
    }

    #[inline]
    pub(super) fn lease(&self, claim: Claim) -> Lease<'_, H, P> {
        Lease { lessor: self, claim }
    }

    /// The lease of a slot that the driver has claimed, and has finished booking.
    #[inline]
    pub(super) fn owned(&self, index: u32) -> OwnedLease<H, P> {
        self.lease(self.kernel.table().claim_of(index)).into_owned()
    }

    pub(super) fn redeem(&self, token: LeaseToken) -> Option<Lease<'_, H, P>> {
        let table = self.kernel.table();
        table.redeem(token).then(|| self.lease(table.claim_of(token.index)))
    }
}

impl<H: Host, P> Clone for Lessor<H, P> {
    fn clone(&self) -> Self {
        Self { kernel: Arc::clone(&self.kernel), anchors: Arc::clone(&self.anchors) }
    }
}

/// A slot that is held, borrowing its [`Pool`](crate::Pool). Dropping it releases the slot.
///
/// A release is lock-free and allocates nothing. If the driver has to know of it, it calls the
/// driver's waker.
///
/// ```
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().host::<(&str, u32, &str)>().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.register("worker-1", Registration::new())?;
/// driver.offer(worker, &any, [(7, "/scratch/7")])?;
///
/// let lease = pool.try_acquire(&any).expect("one slot is free");
/// assert_eq!((*lease.worker_id(), *lease.id(), *lease.payload()), ("worker-1", 7, "/scratch/7"));
///
/// driver.remove_worker(worker);
/// assert!(lease.is_lost());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a lease releases its slot"]
pub struct Lease<'pool, H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    lessor: &'pool Lessor<H, P>,
    claim: Claim,
}

/// A [`Lease`] that borrows nothing, and so can go to another thread or task.
///
/// ```
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &any, [(7, ())])?;
///
/// let lease = pool.try_acquire(&any).expect("one slot is free").into_owned();
/// assert_eq!(std::thread::spawn(move || *lease.id()).join().ok(), Some(7));
/// assert_eq!(pool.counts().free, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a lease releases its slot"]
pub struct OwnedLease<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    anchor: Anchor<H, P>,
    claim: Claim,
}

impl<H: Host, P: Placement> Lease<'_, H, P> {
    /// The same lease, no longer tied to a borrow of the pool. Wait-free.
    #[inline]
    pub fn into_owned(self) -> OwnedLease<H, P> {
        let Self { lessor, claim } = *ManuallyDrop::new(self);
        let anchor = &lessor.anchors[lessor.kernel.table().home().shard()];
        OwnedLease { anchor: Arc::clone(anchor), claim }
    }

    /// Keeps the slot leased under a token, to be [redeemed](crate::Pool::redeem). Lock-free.
    pub fn into_token(self) -> LeaseToken {
        let (token, swapped) = self.kernel().table().tokenise(self.claim.index());
        if swapped {
            mem::forget(self);
        }
        token
    }

    #[inline]
    fn kernel(&self) -> &Kernel<H, P> {
        &self.lessor.kernel
    }
}

impl<H: Host, P: Placement> OwnedLease<H, P> {
    /// Keeps the slot leased under a token, to be [redeemed](crate::Pool::redeem). Lock-free.
    pub fn into_token(self) -> LeaseToken {
        let (token, swapped) = self.kernel().table().tokenise(self.claim.index());
        if swapped {
            let this = ManuallyDrop::new(self);
            // SAFETY: `this` is neither used nor dropped again.
            drop(unsafe { ptr::read(&this.anchor) });
        }
        token
    }

    #[inline]
    fn kernel(&self) -> &Kernel<H, P> {
        &self.anchor
    }
}

impl<H: Host, P: Placement> Drop for Lease<'_, H, P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this lease holds the slot, and ends here.
        unsafe { self.kernel().release(self.claim) };
    }
}

impl<H: Host, P: Placement> Drop for OwnedLease<H, P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this lease holds the slot, and ends here.
        unsafe { self.kernel().release(self.claim) };
    }
}

macro_rules! accessors {
    ($name:ident $(<$lifetime:lifetime>)?) => {
        impl<H: Host, P: Placement> $name<$($lifetime,)? H, P> {
            /// The host's id of the slot.
            #[inline]
            pub fn id(&self) -> &H::SlotId {
                // SAFETY: a leased cell is filled, and stays so until the lease is dropped.
                unsafe { &self.kernel().store.content(self.claim.index()).id }
            }

            /// What the worker offered with the slot.
            #[inline]
            pub fn payload(&self) -> &H::Payload {
                // SAFETY: a leased cell is filled, and stays so until the lease is dropped.
                unsafe { &self.kernel().store.content(self.claim.index()).payload }
            }

            /// The host's id of the slot's worker.
            pub fn worker_id(&self) -> &H::WorkerId {
                // SAFETY: the id stays until all of the worker's cells are vacant, this one too.
                unsafe { self.kernel().store.worker_id(self.cell().worker()) }
            }

            /// The handle by which the slot can be reserved, or asked for, again.
            #[inline]
            pub fn slot(&self) -> SlotRef {
                self.kernel().table().slot_ref(self.claim.index(), self.cell())
            }

            /// The handle of the slot's worker.
            #[inline]
            pub fn worker(&self) -> WorkerRef {
                self.kernel().table().worker_ref(self.cell())
            }

            /// The slot's own profile. Unlike the other methods, this takes a lock.
            pub fn profile(&self) -> ProfileRef {
                self.kernel().table().profiles.get(self.claim.class().own())
            }

            /// Whether the slot has left the pool. The lease can still be read.
            #[inline]
            pub fn is_lost(&self) -> bool {
                self.kernel().table().is_lost(self.cell())
            }

            #[inline]
            fn cell(&self) -> &Cell {
                self.kernel().table().cell(self.claim.index())
            }
        }

        impl<H: Host, P: Placement> fmt::Debug for $name<$($lifetime,)? H, P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("id", self.id())
                    .field("worker_id", self.worker_id())
                    .finish_non_exhaustive()
            }
        }
    };
}

accessors!(Lease<'_>);
accessors!(OwnedLease);
