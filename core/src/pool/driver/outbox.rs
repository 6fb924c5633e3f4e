//! Events for the host, and what a call has for clients and futures.
//!
//! The latter are handed over when the call ends, with one lock and one wake for each of them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{iter, mem};

use super::books::AccountId;
use crate::collections::IdMap;
use crate::ids::{Host, RequestId};
use crate::placement::Placement;
use crate::pool::event::{Event, Events};
use crate::pool::inbox::{ClientEvent, Inbox};
use crate::pool::mailbox::KEPT_CAPACITY;
#[cfg(feature = "metrics")]
use crate::pool::metrics::Meter;
use crate::pool::notice::Notice;
use crate::pool::reply::{Outcome, Reply};
use crate::table::Signal;
#[cfg(feature = "metrics")]
use crate::time::Timestamp;

struct Recipient<H: Host, P: Placement> {
    inbox: Arc<Inbox<H, P>>,
    /// The positions of the first and the last event that this call has for it.
    chain: Option<(usize, usize)>,
}

/// An event for a client, and the position of that client's next one.
type Chained<H, P> = (Option<ClientEvent<H, P>>, Option<usize>);

type Answer<H, P> = (Arc<Reply<H, P>>, Outcome<H, P>);

pub(super) struct Outbox<H: Host, P: Placement> {
    events: VecDeque<Event<H>>,
    recipients: IdMap<AccountId, Recipient<H, P>>,
    for_clients: Vec<Chained<H, P>>,
    /// The recipients that have a chain.
    addressed: Vec<AccountId>,
    for_futures: Vec<Answer<H, P>>,
    answered: usize,
    /// Only for a pool with a desk.
    notices: Option<VecDeque<Notice>>,
    #[cfg(feature = "metrics")]
    meter: Option<Box<Meter>>,
}

impl<H: Host, P: Placement> Outbox<H, P> {
    pub(super) fn new(has_desk: bool) -> Self {
        let notices = has_desk.then(VecDeque::new);
        let (events, recipients, for_clients, addressed, for_futures) = Default::default();
        Self {
            events,
            recipients,
            for_clients,
            addressed,
            for_futures,
            answered: 0,
            notices,
            #[cfg(feature = "metrics")]
            meter: None,
        }
    }

    #[cfg(feature = "metrics")]
    pub(super) fn set_meter(&mut self, meter: Meter) {
        self.meter = Some(meter.into());
    }

    #[cfg(feature = "metrics")]
    #[inline]
    pub(super) fn meter(&mut self) -> Option<&mut Meter> {
        self.meter.as_deref_mut()
    }

    #[cfg(feature = "metrics")]
    #[inline]
    pub(super) fn meter_due(&self) -> Option<Timestamp> {
        self.meter.as_ref()?.due()
    }

    #[inline]
    pub(super) fn has_desk(&self) -> bool {
        self.notices.is_some()
    }

    /// Leaves a notice at the desk, if there is one.
    #[inline]
    pub(super) fn notify(&mut self, notice: impl FnOnce() -> Notice) {
        if let Some(notices) = &mut self.notices {
            notices.push_back(notice());
        }
    }

    pub(super) fn next_notice(&mut self) -> Option<Notice> {
        let notices = self.notices.as_mut()?;
        if notices.is_empty() {
            notices.shrink_to(KEPT_CAPACITY);
        }
        notices.pop_front()
    }

    #[inline]
    #[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
    pub(super) fn emit(&mut self, event: Event<H>, signal: &Signal) {
        #[cfg(feature = "tracing")]
        signal.shield(|| match &event {
            Event::WorkerLost { .. } | Event::WorkerBlocked { .. } => tracing::info!(?event),
            Event::Timer(_) => tracing::trace!(?event),
            _ => tracing::debug!(?event),
        });
        #[cfg(feature = "metrics")]
        if let Some(meter) = self.meter() {
            meter.note_event(&event);
        }
        self.events.push_back(event);
    }

    #[inline]
    pub(super) fn has_events(&self) -> bool {
        !self.events.is_empty() || self.notices.as_ref().is_some_and(|notices| !notices.is_empty())
    }

    #[inline]
    pub(super) fn events(&mut self) -> Events<'_, H> {
        if self.events.capacity() > KEPT_CAPACITY && self.events.is_empty() {
            self.events.shrink_to(KEPT_CAPACITY);
        }
        Events(&mut self.events)
    }

    pub(super) fn open(&mut self, account: AccountId, inbox: Arc<Inbox<H, P>>) {
        self.recipients.insert(account, Recipient { inbox, chain: None });
    }

    pub(super) fn close(&mut self, account: AccountId, signal: &Signal) {
        signal.shield(|| drop(self.recipients.remove(account)));
    }

    /// Tells each client that no more events will come.
    pub(super) fn end(&self, signal: &Signal) {
        for (_, recipient) in self.recipients.iter() {
            signal.shield(|| recipient.inbox.end());
        }
    }

    /// An event for the host's account, or for a client that has closed, is dropped with the call's
    /// end.
    #[inline]
    pub(super) fn send(&mut self, account: AccountId, event: ClientEvent<H, P>) {
        let position = self.for_clients.len();
        self.for_clients.push((Some(event), None));
        match self.recipients.get_mut(account).map(|recipient| &mut recipient.chain) {
            Some(Some((_, last))) => {
                self.for_clients[mem::replace(last, position)].1 = Some(position)
            }
            Some(chain) => {
                *chain = Some((position, position));
                self.addressed.push(account);
            }
            None => {}
        }
    }

    /// Ends `count` requests from this one on. It is a future's if it has a `reply`.
    #[inline]
    pub(super) fn answer(
        &mut self,
        (account, request): (AccountId, RequestId),
        count: usize,
        reply: Option<Arc<Reply<H, P>>>,
        outcome: Outcome<H, P>,
    ) {
        self.answered += count;
        match (reply, outcome) {
            (Some(reply), outcome) => self.for_futures.push((reply, outcome)),
            (None, Ok(leases)) => self.send(account, ClientEvent::Granted { request, leases }),
            (None, Err(error)) => self.send(account, ClientEvent::Failed { request, error }),
        }
    }

    /// How many requests have ended since the last call.
    #[inline]
    pub(super) fn take_answered(&mut self) -> usize {
        mem::take(&mut self.answered)
    }

    #[inline]
    pub(super) fn deliver(&mut self, signal: &Signal) {
        if !self.for_futures.is_empty() {
            for (reply, outcome) in self.for_futures.drain(..) {
                signal.shield(move || reply.send(outcome));
            }
            self.for_futures.shrink_to(KEPT_CAPACITY);
        }
        if !self.for_clients.is_empty() {
            self.deliver_to_clients(signal);
        }
    }

    fn deliver_to_clients(&mut self, signal: &Signal) {
        for account in self.addressed.drain(..) {
            let Some(Recipient { inbox, chain }) = self.recipients.get_mut(account) else {
                continue;
            };
            let mut next = chain.take().map(|(first, _)| first);
            let events = iter::from_fn(|| {
                let (event, after) = &mut self.for_clients[next?];
                next = *after;
                event.take()
            });
            signal.shield(|| inbox.deliver(events));
        }
        self.for_clients.clear();
        self.for_clients.shrink_to(KEPT_CAPACITY);
    }
}
