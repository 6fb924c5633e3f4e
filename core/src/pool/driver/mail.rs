//! Reading the clients' letters.
//!
//! They are taken from the mailbox in batches, and the next batch only once the last has been read.
//! So however fast they come, there is a time up to which all have been read, and it moves on.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::books::AccountId;
use super::budget::Budget;
use super::inventory::Block;
use super::parts::{Parts, Waiting};
use super::suspects::Suspects;
use crate::ids::{Host, RequestId};
use crate::placement::Placement;
use crate::pool::ceiling;
use crate::pool::event::Cause;
use crate::pool::mailbox::{ClientId, KEPT_CAPACITY, Letters, Message, Submission};
use crate::pool::notice::{ClientRef, Notice, Terms};
use crate::pool::request_error::RequestError;
use crate::pool::series::Run;
use crate::time::Timestamp;

/// A letter that blocks a worker sweeps this many of its slots at once. Later polls do the rest.
const SLOTS_PER_LETTER: usize = 64;

pub(super) struct Mail<H: Host, P: Placement> {
    batch: Letters<H, P>,
    taken_at: Timestamp,
    read_up_to: Timestamp,
    has_finished_batch: bool,
    /// Clients that have closed and still have alarms.
    closed: VecDeque<ClientId>,
    suspects: Suspects<H>,
}

impl<H: Host, P: Placement> Mail<H, P> {
    pub(super) fn new() -> Self {
        let (batch, taken_at, read_up_to, has_finished_batch, closed) = Default::default();
        let suspects = Suspects::new();
        Self { batch, taken_at, read_up_to, has_finished_batch, closed, suspects }
    }

    /// The workers that letters have asked to block on suspicion.
    pub(super) fn suspects(&mut self) -> &mut Suspects<H> {
        &mut self.suspects
    }

    #[inline]
    pub(super) fn has_unread(&self) -> bool {
        !self.batch.is_empty()
    }

    /// All letters that were posted before this time have been read.
    #[inline]
    pub(super) fn read_up_to(&self, now: Timestamp) -> Timestamp {
        if self.has_unread() { self.read_up_to } else { now }
    }

    /// Whether all letters have been read, or at least a whole batch since the last call.
    #[inline]
    pub(super) fn has_come_round(&mut self) -> bool {
        mem::take(&mut self.has_finished_batch) || !self.has_unread()
    }

    /// Says whether it has read all that was posted before the call.
    pub(super) fn read(&mut self, parts: &mut Parts<H, P>, mut budget: Budget) -> bool {
        if self.has_unread() && !self.read_batch(parts, &mut budget) {
            return false;
        }
        parts.mailbox.collect(&mut self.batch);
        self.taken_at = parts.records.timers.now();
        self.read_batch(parts, &mut budget)
    }

    /// Ends the requests and alarms of clients that have closed, and says whether none is left.
    #[inline]
    pub(super) fn clear_up(&mut self, parts: &mut Parts<H, P>, mut budget: Budget) -> bool {
        let mut for_alarms = budget;
        while parts.waitlist.has_abandoned() && budget.spend() {
            let arrival = parts.waitlist.next_abandoned().expect("there is one");
            parts.fail(arrival, |_| RequestError::Canceled);
        }
        while let Some(&client) = self.closed.front()
            && for_alarms.spend()
        {
            let timers = &mut parts.records.timers;
            timers.some_alarm(client).inspect(|&tag| timers.set_alarm(client, tag, None));
            self.closed.pop_front_if(|_| timers.some_alarm(client).is_none());
        }
        !parts.waitlist.has_abandoned() && self.closed.is_empty()
    }

    fn read_batch(&mut self, parts: &mut Parts<H, P>, budget: &mut Budget) -> bool {
        // A client's letters mostly come in runs.
        let mut last = None;
        while self.has_unread() && budget.spend() {
            let (client, message) = self.batch.pop_front().expect("there is one");
            let known = last.filter(|&(known, _)| known == client).map(|(_, account)| account);
            let account = known.or_else(|| parts.records.books.account(client));
            last = self.act_on(parts, (client, account), message, budget).map(|id| (client, id));
        }
        if !self.has_unread() {
            (self.read_up_to, self.has_finished_batch) = (self.taken_at, true);
            self.batch.shrink_to(KEPT_CAPACITY);
        }
        !self.has_unread()
    }

    /// Gives the client's account, if it is open afterwards.
    #[inline]
    fn act_on(
        &mut self,
        parts: &mut Parts<H, P>,
        (client, account): (ClientId, Option<AccountId>),
        message: Message<H, P>,
        budget: &mut Budget,
    ) -> Option<AccountId> {
        let (records, table) = (&mut parts.records, parts.lessor.kernel.table());
        if let Message::Open { queue, options, inbox } = message {
            let account = records.books.open(client, queue.as_deref(), options);
            records.outbox.open(account, inbox);
            let name = || queue.unwrap_or_default().into();
            records.outbox.notify(|| Notice::Opened {
                client: ClientRef(client),
                queue: name(),
                terms: Terms::of_client(options),
            });
            return Some(account);
        }
        let account = account.expect("a client's letters come between its opening and its close");
        match message {
            Message::Open { .. } => {}
            Message::Request(mut submission) => {
                // Each request of a series counts as a letter. The first has been paid for.
                let affordable = budget.left().saturating_add(1);
                budget.charge(submission.run.len() - 1);
                if affordable < submission.run.len() {
                    let front = submission.take(affordable);
                    // The front takes over the gates, and the rest needs its own.
                    front.request.needs().profiles().for_each(|profile| table.gates.close(profile));
                    let rest = mem::replace(&mut submission, front);
                    self.batch.push_front((client, Message::Request(rest)));
                }
                enqueue(parts, account, submission);
            }
            Message::Cancel { arrival } => {
                if parts.waitlist.get(arrival).is_some_and(|(owner, _)| owner == account) {
                    parts.fail(arrival, |_| RequestError::Canceled);
                    let request = RequestId { pool: parts.table().id, arrival };
                    parts
                        .records
                        .outbox
                        .notify(|| Notice::Canceled { client: ClientRef(client), request });
                }
            }
            Message::Declare { profile, sufficient, desired } => {
                let slots = records.books.declare(account, &profile, sufficient, desired);
                records.outbox.notify(|| Notice::Declared {
                    client: ClientRef(client),
                    profile,
                    slots,
                });
            }
            Message::AcceptAll(accept) => records.books.set_accepting_all(account, accept),
            Message::SetTimer { tag, at } => records.timers.set_alarm(client, tag, Some(at)),
            Message::CancelTimer { tag } => records.timers.set_alarm(client, tag, None),
            Message::Block { worker, until } => sweep_some(parts, budget, |parts, sweep| {
                if let Some(index) = parts.inventory.resolve(worker) {
                    let id = parts.inventory.worker_id(index).clone();
                    let mut workers = parts.inventory.workers(&mut parts.records);
                    workers.block(id, (until, Block::Firm), sweep);
                }
            }),
            Message::Suspect { worker, until, ground } => {
                sweep_some(parts, budget, |parts, sweep| {
                    self.suspects.charge(parts, (worker, until), (client, ground), sweep);
                })
            }
            Message::SetOptions(options) => {
                records.books.policy().set_client(account, options);
                records.outbox.notify(|| Notice::Changed {
                    client: ClientRef(client),
                    terms: Terms::of_client(options),
                });
            }
            Message::Discard(lease) => {
                parts.retire(lease.slot(), Cause::Discarded);
                drop(lease);
            }
            Message::Declining(is_so) => records.books.policy().set_declining(account, is_so),
            Message::OfferSwaps => records.books.offer_swaps(account),
            Message::Close => {
                parts.waitlist.abandon(account, &mut records.books, table);
                self.closed.extend(records.timers.some_alarm(client).map(|_| client));
                records.outbox.close(account, &table.signal);
                records.books.close(account);
                records.outbox.notify(|| Notice::Closed { client: ClientRef(client) });
                return None;
            }
        }
        Some(account)
    }
}

/// Lets `block`, which runs the code of the host's ids, sweep some of a worker's slots.
fn sweep_some<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    budget: &mut Budget,
    block: impl FnOnce(&mut Parts<H, P>, &mut Budget),
) {
    let (kernel, mut sweep) = (Arc::clone(&parts.lessor.kernel), Budget::new(SLOTS_PER_LETTER));
    kernel.table().signal.shield(|| block(parts, &mut sweep));
    budget.charge(SLOTS_PER_LETTER - *sweep.left());
}

#[inline]
fn enqueue<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    account: AccountId,
    submission: Submission<H, P>,
) {
    let Submission { run, made_at, request, hints, reply_to } = submission;
    let (records, needs, is_indefinite) = (&mut parts.records, request.needs(), request.indefinite);
    request.profiles().for_each(|profile| records.books.ledger_mut().open(profile));
    let timeout = request.timeout.unwrap_or(parts.mailbox.request_timeout);
    let deadline = records.timers.after(made_at, timeout);
    let was_hopeless = request.patient
        && !records.outbox.has_desk()
        && records.books.is_hopeless_for(account, &request, &needs);
    let waiting = Waiting { request, hints, made_at, deadline, was_hopeless, reply_to };
    if waiting.request.is_empty() {
        return parts.answer(account, run, waiting, Ok(Vec::new()));
    }
    let table = parts.lessor.kernel.table();
    let limit = ceiling::for_requests(records.books.ledger().waiting(), run.len());
    if needs.total() > limit {
        needs.profiles().for_each(|profile| table.gates.open(profile));
        return refuse(parts, (account, run), waiting, limit);
    }
    records.timers.add_timeout(deadline, run.last());
    if records.outbox.has_desk() {
        let client = ClientRef(records.books.client(account));
        for arrival in run.iter() {
            records.outbox.notify(|| Notice::Requested {
                client,
                request: RequestId { pool: table.id, arrival },
            });
        }
    }
    parts.waitlist.add((account, run), (needs, is_indefinite), waiting, &mut records.books, table);
}

#[cold]
fn refuse<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    (account, run): (AccountId, Run),
    waiting: Waiting<H, P>,
    limit: usize,
) {
    for arrival in run.iter() {
        let error = RequestError::TooLarge { limit };
        parts.answer(account, Run::new(arrival, 1), waiting.clone(), Err(error));
    }
}
