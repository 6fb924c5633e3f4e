//! Waiting for slots as a future, or by blocking.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::lease::OwnedLease;
use super::mailbox::{ClientId, Mailbox, Message};
use super::reply::Reply;
use super::request::Request;
use super::request_error::{RequestError, WaitReason};
use super::series::Series;
use crate::fit::Needs;
use crate::ids::{DefaultHost, Host, RequestId};
use crate::placement::{DefaultPlacement, Placement};
use crate::sync;

/// The slots of a [`Request`], from [`Pool::request`](crate::Pool::request).
///
/// It is a future for any runtime, and needs the driver to be polled meanwhile. Dropping it, at
/// any point, cancels the request and releases whatever it had been granted.
#[must_use = "dropping it cancels the request"]
pub struct AcquireAll<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    state: State<H, P>,
}

/// It is kept small, since a million may be waiting.
enum State<H: Host, P: Placement> {
    Waiting {
        arrival: u64,
        needs: Needs,
        mailbox: Arc<Mailbox<H, P>>,
        reply: Arc<Reply<H, P>>,
    },
    /// It was never queued.
    Refused(Box<RequestError>),
    /// The outcome has been handed over.
    Ended,
}

impl<H: Host, P: Placement> AcquireAll<H, P> {
    pub(super) fn submit(mailbox: &Arc<Mailbox<H, P>>, request: Request) -> Self {
        let (reply, needs) = (Arc::new(Reply::new()), request.needs());
        let series = Series::of_one(request);
        let state = match mailbox.submit(ClientId::HOST, series, Some(Arc::clone(&reply))) {
            Ok((RequestId { arrival, .. }, _)) => {
                State::Waiting { arrival, needs, mailbox: Arc::clone(mailbox), reply }
            }
            Err(error) => State::Refused(error.into()),
        };
        Self { state }
    }

    /// Blocks the thread until the request ends. Another thread must be polling the driver.
    pub fn wait(self) -> Result<Vec<OwnedLease<H, P>>, RequestError> {
        block_on(self)
    }

    /// Why the request waits, or `None` if it has ended.
    pub fn wait_reason(&self) -> Option<WaitReason> {
        let State::Waiting { needs, mailbox, reply, .. } = &self.state else { return None };
        let kernel = mailbox.kernel();
        // In this order, because it is the waiting request that keeps its profiles in use.
        let reason = WaitReason::for_needs(needs, &kernel.gauges, kernel.table());
        reply.is_awaited().then_some(reason)
    }
}

impl<H: Host, P: Placement> Future for AcquireAll<H, P> {
    type Output = Result<Vec<OwnedLease<H, P>>, RequestError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = match &self.state {
            State::Waiting { reply, .. } => reply.take(context.waker()),
            State::Refused(error) => Some(Err(RequestError::clone(error))),
            State::Ended => None,
        };
        outcome.map_or(Poll::Pending, |outcome| {
            self.state = State::Ended;
            Poll::Ready(outcome)
        })
    }
}

impl<H: Host, P: Placement> Drop for AcquireAll<H, P> {
    fn drop(&mut self) {
        if let State::Waiting { arrival, mailbox, reply, .. } = &self.state
            && reply.close()
        {
            mailbox.send(ClientId::HOST, Message::Cancel { arrival: *arrival });
        }
    }
}

/// One slot, from [`Pool::acquire`](crate::Pool::acquire). It behaves as [`AcquireAll`] does.
///
/// ```
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let in_line = pool.acquire(&any);
///
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &any, [(7, ())])?;
/// driver.poll(1024).for_each(drop);
/// assert_eq!(*in_line.wait()?.id(), 7); // or `.await`
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping it cancels the request"]
pub struct Acquire<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    at_once: Option<OwnedLease<H, P>>,
    queued: AcquireAll<H, P>,
}

impl<H: Host, P: Placement> Acquire<H, P> {
    pub(super) fn ready(lease: OwnedLease<H, P>) -> Self {
        Self { at_once: Some(lease), queued: AcquireAll { state: State::Ended } }
    }

    pub(super) fn queued(queued: AcquireAll<H, P>) -> Self {
        Self { at_once: None, queued }
    }

    /// Blocks the thread until the request ends. Another thread must be polling the driver.
    pub fn wait(mut self) -> Result<OwnedLease<H, P>, RequestError> {
        self.at_once.take().map_or_else(|| block_on(self), Ok)
    }

    /// Why the request waits, or `None` if it has ended.
    pub fn wait_reason(&self) -> Option<WaitReason> {
        self.queued.wait_reason()
    }
}

impl<H: Host, P: Placement> Future for Acquire<H, P> {
    type Output = Result<OwnedLease<H, P>, RequestError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.at_once.take() {
            Some(lease) => Poll::Ready(Ok(lease)),
            None => Pin::new(&mut self.queued).poll(context).map_ok(|mut one| one.remove(0)),
        }
    }
}

/// Parks through `sync`, which no crate for this would, so that loom can see the wait.
fn block_on<F: Future + Unpin>(mut future: F) -> F::Output {
    let waker = sync::unparker();
    loop {
        match Pin::new(&mut future).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => sync::park(),
        }
    }
}

impl<H: Host, P: Placement> fmt::Debug for AcquireAll<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcquireAll").field("wait_reason", &self.wait_reason()).finish()
    }
}

impl<H: Host, P: Placement> fmt::Debug for Acquire<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acquire").field("wait_reason", &self.wait_reason()).finish()
    }
}
