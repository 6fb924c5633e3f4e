//! A request's life, from the letter that brings it to its answer, and the clients' other letters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::state::{Driver, Link, Timer, Waiting};
use crate::ids::{Host, RequestId};
use crate::placement::Placement;
use crate::pool::inbox::ClientEvent;
use crate::pool::lease::OwnedLease;
use crate::pool::mailbox::{ClientId, Message, Submission};
use crate::pool::matching::Needs;
use crate::pool::request_error::{RequestError, WaitReason};
use crate::time::Timestamp;

impl<H: Host, P: Placement> Driver<H, P> {
    /// Why `request` waits, or `None` if it has ended or no poll has seen it yet.
    pub fn wait_reason(&self, request: RequestId) -> Option<WaitReason> {
        let is_waiting = request.pool == self.kernel().table().id
            && self.requests.contains_key(&request.arrival);
        is_waiting.then(|| self.reason_of(request.arrival))
    }

    pub(super) fn read_letters(&mut self, budget: &mut usize) {
        while *budget > 0
            && let Some((client, message)) = self.letters.pop_front()
        {
            *budget -= 1;
            self.read(client, message);
        }
    }

    pub(super) fn read_all_letters(&mut self) {
        self.mailbox.collect(&mut self.letters);
        self.read_letters(&mut { usize::MAX });
    }

    fn read(&mut self, client: ClientId, message: Message<H, P>) {
        match message {
            Message::Open { weight, inbox } => {
                self.accounts.open(client, weight);
                let link =
                    Link { inbox, shelved: BTreeSet::new(), has_declared: false, share: None };
                self.links.insert(client, link);
            }
            Message::Request(submission) => self.enqueue(client, submission),
            Message::Cancel { arrival } => {
                if self.requests.get(&arrival).is_some_and(|waiting| waiting.client == client) {
                    self.fail(arrival, RequestError::Canceled);
                }
            }
            Message::Declare { profile, sufficient, desired } => {
                self.ledger.open(&profile);
                self.accounts.adjust(client, profile.id, &mut self.ledger, |line| {
                    (line.sufficient, line.desired) = (sufficient, desired);
                });
                if let Some(link) = self.links.get_mut(&client) {
                    (link.has_declared, link.share) = (true, None);
                }
            }
            Message::AcceptAll(accept) => self.accounts.set_accepting_all(client, accept),
            Message::SetTimer { tag, at } => self.set_alarm(client, tag, Some(at)),
            Message::CancelTimer { tag } => self.set_alarm(client, tag, None),
            Message::Block { worker, until } => {
                if let Some(index) = self.resolve(worker) {
                    let kernel = Arc::clone(&self.lessor.kernel);
                    let block = || self.apply_block(self.id_of_worker(index).clone(), until);
                    kernel.table().signal.shield(block);
                }
            }
            Message::Close => self.close_client(client),
        }
    }

    pub(super) fn set_alarm(&mut self, client: ClientId, tag: u64, at: Option<Timestamp>) {
        let replaced = match at {
            Some(at) => {
                let key = self.timers.insert(at.as_millis(), Timer::Alarm(client, tag));
                self.alarms.insert((client, tag), key)
            }
            None => self.alarms.remove(&(client, tag)),
        };
        self.disarm(replaced);
    }

    fn close_client(&mut self, client: ClientId) {
        let shelved = self.links.remove(&client).map(|link| link.shelved);
        for arrival in shelved.into_iter().flatten() {
            self.fail(arrival, RequestError::Canceled);
        }
        while let Some(arrival) = self.waitlist.head(client, &[]) {
            self.fail(arrival, RequestError::Canceled);
        }
        while let Some((&(_, tag), _)) = self.alarms.range((client, 0)..=(client, u64::MAX)).next()
        {
            self.set_alarm(client, tag, None);
        }
        self.accounts.close(client, &mut self.ledger);
    }

    fn enqueue(&mut self, client: ClientId, submission: Submission<H, P>) {
        let Submission { arrival, made_at, ref request, ref needs, .. } = submission;
        for want in &request.wants {
            self.ledger.open(&want.profile);
        }
        for (profile, slots) in needs.iter() {
            self.accounts.adjust(client, profile, &mut self.ledger, |line| {
                line.add_waiting(slots, request.indefinite);
            });
        }
        self.waitlist.line_up(client, arrival, needs);
        let timeout = request.timeout.unwrap_or(self.mailbox.request_timeout);
        let timer = self.arm(made_at, timeout, Timer::Request { arrival });
        let was_hopeless = self.is_hopeless(needs);
        let waiting = Waiting { client, submission, timer, shelved: None, was_hopeless };
        self.requests.insert(arrival, waiting);
        self.kernel().gauges.waiting.set(self.requests.len() as u64);
        if was_hopeless {
            self.shelve_if_hopeless(arrival);
        }
    }

    /// Whether `needs` could not be met even if all who will release did so.
    pub(super) fn is_hopeless(&self, needs: &Needs) -> bool {
        needs.shortage(|own| self.ledger.attainable.of(own)).is_some()
    }

    /// Moves a request for several slots from its lane to the shelf, if it is hopeless. A request
    /// for one stays in line: no slot is free that it could keep from others.
    pub(super) fn shelve_if_hopeless(&mut self, arrival: u64) -> bool {
        let waiting = self.requests.get_mut(&arrival).expect("the request is waiting");
        let needs = &waiting.submission.needs;
        let shortage = || needs.shortage(|own| self.ledger.attainable.of(own));
        let Some(shortage) = needs.is_bulk().then(shortage).flatten() else { return false };
        self.waitlist.step_out(self.lessor.kernel.table(), waiting.client, arrival, needs);
        waiting.shelved = Some(self.waitlist.shelve(arrival, shortage));
        if let Some(link) = self.links.get_mut(&waiting.client) {
            link.shelved.insert(arrival);
        }
        true
    }

    pub(super) fn unshelve_within_reach(&mut self) {
        for arrival in self.waitlist.within_reach(&self.ledger.attainable) {
            let waiting = self.requests.get_mut(&arrival).expect("the request is waiting");
            let needs = &waiting.submission.needs;
            let Some(shelved) = waiting.shelved.take() else { continue };
            self.waitlist.unshelve(arrival, shelved);
            if let Some(shortage) = needs.shortage(|own| self.ledger.attainable.of(own)) {
                waiting.shelved = Some(self.waitlist.shelve(arrival, shortage));
                continue;
            }
            needs.profiles().for_each(|profile| self.lessor.kernel.table().gates.close(profile));
            self.waitlist.line_up(waiting.client, arrival, needs);
            if let Some(link) = self.links.get_mut(&waiting.client) {
                link.shelved.remove(&arrival);
            }
        }
    }

    /// Acts on a request's timer, once the request has had its chance at the free slots.
    pub(super) fn time_out(&mut self, arrival: u64) {
        let Some(Waiting { submission, was_hopeless, .. }) = self.requests.get(&arrival) else {
            return;
        };
        let is_hopeless = self.is_hopeless(&submission.needs);
        if !submission.request.patient || (is_hopeless && *was_hopeless) {
            return self.fail(arrival, RequestError::TimedOut(self.reason_of(arrival)));
        }
        let timeout = submission.request.timeout.unwrap_or(self.mailbox.request_timeout);
        let timeout = timeout.max(Duration::from_millis(1));
        let timer = self.arm(self.now, timeout, Timer::Request { arrival });
        if let Some(waiting) = self.requests.get_mut(&arrival) {
            (waiting.timer, waiting.was_hopeless) = (timer, is_hopeless);
        }
    }

    pub(super) fn reason_of(&self, arrival: u64) -> WaitReason {
        let kernel = self.kernel();
        WaitReason::of(&self.requests[&arrival].submission.request, &kernel.gauges, kernel.table())
    }

    /// All waiting requests, oldest first.
    pub(super) fn arrivals(&self) -> Vec<u64> {
        let mut arrivals: Vec<_> = self.requests.keys().copied().collect();
        arrivals.sort_unstable();
        arrivals
    }

    pub(super) fn fail(&mut self, arrival: u64, error: RequestError) {
        #[cfg(feature = "tracing")]
        tracing::debug!(request = arrival, %error, "request failed");
        let waiting = self.withdraw(arrival);
        self.answer(waiting, Err(error));
    }

    /// Takes a request out of the queue and of its client's demand.
    pub(super) fn withdraw(&mut self, arrival: u64) -> Waiting<H, P> {
        let waiting = self.requests.remove(&arrival).expect("the request is waiting");
        let (client, Submission { request, needs, .. }) = (waiting.client, &waiting.submission);
        if let Some(shelved) = waiting.shelved {
            self.waitlist.unshelve(arrival, shelved);
            self.links.get_mut(&client).map(|link| link.shelved.remove(&arrival));
        } else {
            self.waitlist.step_out(self.lessor.kernel.table(), client, arrival, needs);
        }
        for (profile, slots) in needs.iter() {
            self.accounts.adjust(client, profile, &mut self.ledger, |line| {
                line.remove_waiting(slots, request.indefinite);
            });
        }
        self.disarm(waiting.timer);
        waiting
    }

    pub(super) fn answer(
        &mut self,
        waiting: Waiting<H, P>,
        outcome: Result<Vec<OwnedLease<H, P>>, RequestError>,
    ) {
        let Submission { arrival, reply_to, .. } = waiting.submission;
        let request = RequestId { pool: self.kernel().table().id, arrival };
        let event = match outcome {
            Ok(leases) => ClientEvent::Granted { request, leases },
            Err(error) => ClientEvent::Failed { request, error },
        };
        match reply_to {
            Some(inbox) => self.replies.push((inbox, event)),
            None => self.outbox.push((waiting.client, event)),
        }
        self.answered += 1;
    }
}

impl<H: Host, P: Placement> Drop for Driver<H, P> {
    fn drop(&mut self) {
        self.mailbox.close();
        self.read_all_letters();
        for arrival in self.arrivals() {
            self.fail(arrival, RequestError::Closed);
        }
        self.flush();
        self.kernel().gauges.earmarked.set(0);
        // The slots stay, and only the ledger has kept their profiles in use.
        self.kernel()
            .table()
            .profiles
            .keep(self.ledger.entries().map(|entry| entry.profile.clone()));
    }
}
