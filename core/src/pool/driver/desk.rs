//! Serving requests by hand.

use std::fmt;
use std::iter::repeat_n;
use std::time::Duration;

use smallvec::SmallVec;

use super::grants::grant;
use super::mail::Mail;
use super::parts::{Parts, Waiting};
use super::timeouts::end_or_extend;
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::{DefaultHost, Host, RequestId, SlotRef};
use crate::placement::{DefaultPlacement, Hint, Placement};
use crate::pool::event::Cause;
use crate::pool::inbox::ClientEvent;
use crate::pool::notice::{ClientRef, Notice};
use crate::pool::request::Request;
use crate::pool::request_error::{Limit, RequestError, WaitReason};
use crate::pool::series::Run;
use crate::pool::share::Share;
use crate::table::{ProfileRef, Scope};
use crate::time::Timestamp;

/// Why a [grant](Desk::grant) was not made. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrantError {
    /// The request has ended.
    #[error("the request is not waiting")]
    NotWaiting,
    /// The slots are too few or too many, or one does not fit its part.
    #[error("the slots are not those that the request asks for")]
    Mismatch,
    /// The slot at this position has left the pool, or somebody holds it.
    #[error("slot {0} of the grant is not free")]
    NotFree(usize),
}

/// Where a resource manager serves a pool's requests, from [`Driver::desk`](crate::Driver::desk).
///
/// The pool's own rule counts slots, which is no use where they differ in size and are cut on demand.
/// A pool [with a desk](crate::PoolBuilder::desk) grants, recalls and divides nothing itself, and
/// heeds no limit. It still keeps the requests and their timeouts, and keeps `try_acquire` from the slots
/// that they wait for. Take all notices after each poll.
///
/// ```
/// use slotwheel::{Notice, Pool, Profile, Registration, Request};
///
/// let (pool, mut driver) = Pool::builder().desk().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &any, [(7, ()), (8, ())])?;
///
/// let pending = pool.request(Request::new().slots(&any, 1));
/// driver.poll(1024).for_each(drop);
/// let mut desk = driver.desk().expect("it was built with one");
/// let Some(Notice::Requested { request, .. }) = desk.next_notice() else { panic!() };
/// desk.grant(request, &[pool.find(&8).expect("it was offered")])?;
/// assert_eq!(*pending.wait()?[0].id(), 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Desk<'driver, H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    parts: &'driver mut Parts<H, P>,
    mail: &'driver mut Mail<H, P>,
    grace: Option<Duration>,
}

impl<'driver, H: Host, P: Placement> Desk<'driver, H, P> {
    pub(super) fn new(
        parts: &'driver mut Parts<H, P>,
        mail: &'driver mut Mail<H, P>,
        grace: Option<Duration>,
    ) -> Self {
        Self { parts, mail, grace }
    }

    /// The oldest notice not yet taken.
    pub fn next_notice(&mut self) -> Option<Notice> {
        self.parts.records.outbox.next_notice()
    }

    /// The pool's [grace period](crate::PoolBuilder::preemption_grace), if it has one.
    pub fn preemption_grace(&self) -> Option<Duration> {
        self.grace
    }

    /// The request, while it waits.
    pub fn request(&self, request: RequestId) -> Option<&Request> {
        self.waiting(request).map(|waiting| &waiting.request)
    }

    /// The hint for each slot of a waiting request. A job's are not in the [`request`](Self::request).
    pub fn hints(&self, request: RequestId) -> impl Iterator<Item = &Hint> {
        self.waiting(request).into_iter().flat_map(move |waiting| {
            waiting.request.wants.iter().enumerate().flat_map(move |(part, want)| {
                let hint = if part == 0 { waiting.hint(request.arrival) } else { want.hint() };
                repeat_n(hint, want.count)
            })
        })
    }

    /// Grants a request these free slots, in the order that it asked for them. The end of each
    /// lease comes as a [`Notice::Released`], or as an [`Event`](crate::Event) if its slot leaves the pool.
    pub fn grant(&mut self, request: RequestId, slots: &[SlotRef]) -> Result<(), GrantError> {
        let asked = &self.waiting(request).ok_or(GrantError::NotWaiting)?.request;
        if asked.len() != slots.len() {
            return Err(GrantError::Mismatch);
        }
        let wanted = asked.wants.iter().flat_map(|want| repeat_n(want.profile.id, want.count));
        let (wanted, needs) = (SmallVec::<[_; 4]>::from_iter(wanted), asked.needs());
        self.command(|parts, _| {
            let cells = claim_all(parts, wanted.into_iter().zip(slots.iter().copied()))?;
            parts.isolate(request.arrival);
            let (books, table) = (&mut parts.records.books, parts.lessor.kernel.table());
            let taken = parts.waitlist.withdraw((request.arrival, &needs), books, table);
            let (account, waiting) = taken.expect("it is waiting");
            books.grant(account, (&needs, 1), waiting.request.indefinite);
            cells.iter().for_each(|&index| parts.inventory.expect_back(index));
            grant(parts, (account, Run::new(request.arrival, 1)), waiting, &cells);
            Ok(())
        })
    }

    /// Ends a request with `error`, unless it has ended.
    pub fn refuse(&mut self, request: RequestId, error: RequestError) {
        if self.waiting(request).is_some() {
            self.command(|parts, _| parts.fail(request.arrival, |_| error));
        }
    }

    /// Answers a [`Notice::Due`] with why the request waits. A [patient](Request::patient) one may wait on.
    pub fn time_out(&mut self, request: RequestId, reason: WaitReason) {
        let Some(Waiting { request: asked, .. }) = self.waiting(request) else { return };
        let outwaits = asked.is_displaced
            && match reason {
                WaitReason::HeldIndefinitely { .. } => true,
                WaitReason::Limited { limit: Limit::Queue { max, .. }, needed, .. } => {
                    needed <= max
                }
                _ => false,
            };
        let is_hopeless = !reason.is_passing() && !outwaits;
        self.command(|parts, mail| {
            parts.isolate(request.arrival);
            end_or_extend((parts, mail.suspects()), request.arrival, is_hopeless, |_| reason);
        });
    }

    /// Tells the client that holds `slot` that it is [wanted back](ClientEvent::Recalled).
    pub fn recall(&mut self, slot: SlotRef, cause: Cause, deadline: Option<Timestamp>) {
        let event = ClientEvent::Recalled { slot, cause, deadline };
        if self.tell_holder(slot, event) && cause == Cause::Preempted {
            #[cfg(feature = "metrics")]
            self.parts.records.outbox.meter().inspect(|meter| meter.note_preemption());
        }
    }

    /// Tells it that it may keep the slot after all.
    pub fn end_recall(&mut self, slot: SlotRef) {
        self.tell_holder(slot, ClientEvent::RecallEnded { slot });
    }

    /// Tells a client its [`Share`]. One that has declared waits for that.
    pub fn tell_share(
        &mut self,
        client: ClientRef,
        slots: impl IntoIterator<Item = (ProfileRef, usize)>,
    ) {
        let by_profile = slots.into_iter().filter(|part| part.1 > 0).collect();
        let share = Share { by_profile, wanted_back: Vec::new() };
        self.command(|parts, _| parts.records.send(client.0, ClientEvent::Share(share)));
    }

    fn waiting(&self, request: RequestId) -> Option<&Waiting<H, P>> {
        let (_, waiting) = self.parts.waitlist.get(request.arrival)?;
        (request.pool == self.parts.table().id).then_some(waiting)
    }

    /// Says whether it was told. The recall of the slot's worker stands against anything said here.
    fn tell_holder(&mut self, slot: SlotRef, event: ClientEvent<H, P>) -> bool {
        if self.parts.has(slot)
            && self.parts.inventory.recall_of(slot.index).is_none()
            && let Some(holder) = self.parts.records.books.holder_of(slot.index)
        {
            self.command(|parts, _| parts.records.outbox.send(holder, event));
            return true;
        }
        false
    }

    fn command<R>(&mut self, call: impl FnOnce(&mut Parts<H, P>, &mut Mail<H, P>) -> R) -> R {
        self.parts.command(|parts| call(parts, self.mail))
    }
}

/// Claims each slot for its requirement, or none.
fn claim_all<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    slots: impl Iterator<Item = (ProfileId, SlotRef)>,
) -> Result<SmallVec<[u32; 4]>, GrantError> {
    let (mut cells, none_barred) = (SmallVec::new(), ProfileSet::default());
    let past_gates = Scope::promised(ProfileId::UNKNOWN, ProfileId::UNKNOWN, &none_barred);
    let claimed = slots.enumerate().try_for_each(|(position, (requirement, slot))| {
        let (kernel, not_free) = (parts.kernel(), GrantError::NotFree(position));
        if !parts.has(slot) || parts.inventory.recall_of(slot.index).is_some() {
            return Err(not_free);
        }
        let cell = kernel.table().cell(slot.index);
        if !cell.class().own().fits(requirement) {
            return Err(GrantError::Mismatch);
        }
        cells.push(kernel.table().claim_named(slot, past_gates).or(Err(not_free))?.index());
        kernel.notify(P::on_acquire, slot.index, cell);
        Ok(())
    });
    if claimed.is_err() {
        cells.iter().for_each(|&index| parts.inventory.unclaim(index));
    }
    claimed.map(|()| cells)
}

impl<H: Host, P: Placement> fmt::Debug for Desk<'_, H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Desk").field("waiting", &self.parts.waitlist.len()).finish()
    }
}
