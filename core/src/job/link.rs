//! A job's end of the pool: its client and its leases.

use std::mem;
use std::vec::IntoIter;

use super::attempt::AttemptId;
use super::outbox::{Command, Hook};
use super::parts::Parts;
use super::slots::Turn;
use super::steps::{preemption, requests};
use super::worker_ids::WorkerIds;
use crate::placement::Placement;
use crate::{Cause, Client, ClientEvent, Host, OwnedLease, RequestError, WorkerRef};

pub(super) struct Link<H: Host, P: Placement> {
    /// Dropped first, so that its requests are gone before its slots come free.
    pub(super) client: Client<H, P>,
    /// By place.
    leases: Vec<Option<OwnedLease<H, P>>>,
    /// The bulks that the event at hand is for, and the attempts of the bulk at hand. Only kept so
    /// that they need not be allocated again.
    answered: Vec<u32>,
    seated: Vec<u32>,
}

impl<H: Host, P: Placement> Link<H, P> {
    pub(super) fn new(client: Client<H, P>) -> Self {
        Self { client, leases: Vec::new(), answered: Vec::new(), seated: Vec::new() }
    }

    pub(super) fn lease(&self, place: u32) -> Option<&OwnedLease<H, P>> {
        self.leases.get(place as usize)?.as_ref()
    }

    /// The worker of each lease.
    pub(super) fn workers(&self) -> impl Iterator<Item = WorkerRef> {
        self.leases.iter().flatten().map(OwnedLease::worker)
    }

    /// Takes in all the pool's events, but for the timers, whose tags it gives.
    ///
    /// Failures come before timers and shares, so that nothing is restarted into a lost slot.
    pub(super) fn receive(
        &mut self,
        parts: &mut Parts,
        worker_ids: &mut WorkerIds<H::WorkerId>,
    ) -> Vec<u64> {
        parts.outbox.set_now(self.client.now());
        let (mut timers, mut evicted, mut share) = (Vec::new(), Vec::new(), None);
        let mut unserved: Option<(Vec<AttemptId>, RequestError)> = None;
        let mut bulks = mem::take(&mut self.answered);
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Granted { request, leases } => {
                    parts.slots.answered(request, leases.len(), &mut bulks);
                    let mut leases = leases.into_iter();
                    for (arrival, &bulk) in (request.arrival..).zip(&bulks) {
                        if parts.slots.awaits(bulk, arrival) {
                            self.accept((parts, worker_ids), bulk, &mut leases);
                        } else {
                            // In a series it has one lease. Otherwise all go with the event.
                            leases.next();
                        }
                    }
                }
                ClientEvent::Failed { request, error } => {
                    parts.slots.answered(request, 0, &mut bulks);
                    let awaited =
                        bulks.pop().filter(|&bulk| parts.slots.awaits(bulk, request.arrival));
                    let Some(bulk) = awaited else { continue };
                    if let Some((attempts, error)) = requests::refused(parts, bulk, error) {
                        unserved.get_or_insert((Vec::new(), error)).0.extend(attempts);
                    }
                }
                ClientEvent::LeaseLost { slot, worker } => {
                    evicted.extend(requests::lose(parts, slot).into_iter().map(|id| (worker, id)));
                }
                ClientEvent::Recalled { slot, cause, deadline } => {
                    requests::recall(parts, slot, deadline.filter(|_| cause == Cause::Preempted));
                }
                ClientEvent::RecallEnded { slot } => {
                    parts.preempted.withdraw(slot);
                    parts.slots.end_recall(slot);
                }
                ClientEvent::Share(latest) => share = Some(latest),
                ClientEvent::Timer(tag) => timers.push(tag),
            }
        }
        self.answered = bulks;
        if !evicted.is_empty() {
            requests::fail_evicted(parts, evicted);
        }
        if parts.preempted.is_pending() {
            preemption::on_notice(parts);
        }
        if let Some((attempts, error)) = unserved {
            requests::fail_unserved(parts, attempts, error);
        }
        if let Some(share) = share {
            parts.share = share;
            parts.outbox.hook(Hook::ShareChanged);
        }
        timers
    }

    #[inline]
    fn accept(
        &mut self,
        (parts, worker_ids): (&mut Parts, &mut WorkerIds<H::WorkerId>),
        bulk: u32,
        leases: &mut IntoIter<OwnedLease<H, P>>,
    ) {
        // A place may have been reused since its last lease was given up.
        self.flush(parts);
        let first = &leases.as_slice()[0];
        let at = (first.slot(), first.worker());
        let declined = (!parts.bad_workers.is_empty()).then(|| {
            let granted = leases.as_slice().iter().take(parts.slots.wanted(bulk).count());
            requests::declines(
                parts,
                bulk,
                granted.map(OwnedLease::worker),
                self.client.request_timeout(),
            )
        });
        let declined = declined.flatten();
        if declined.is_none()
            && let Some(place) = requests::deploy_in_one(parts, bulk, at)
        {
            worker_ids.learn(at.1, || Some(first.worker_id().clone()));
            self.hold(place, leases.next());
            return;
        }
        parts.slots.fill(bulk, |place| {
            let lease = leases.next().expect("a grant has all that was asked for");
            let at = (lease.slot(), lease.worker());
            worker_ids.learn(at.1, || Some(lease.worker_id().clone()));
            self.hold(place, Some(lease));
            at
        });
        match declined {
            Some(workers) => parts.slots.decline(bulk, &workers),
            None => requests::deploy(parts, bulk, &mut self.seated),
        }
    }

    #[inline]
    fn hold(&mut self, place: u32, lease: Option<OwnedLease<H, P>>) {
        if self.leases.len() <= place as usize {
            self.leases.resize_with((place as usize + 1).next_multiple_of(4), || None);
        }
        self.leases[place as usize] = lease;
    }

    /// Passes on what the job wants of the pool. Returns true if it stopped early, because
    /// attempts were deployed or failed and the scheduler should hear of that first.
    #[inline(always)]
    pub(super) fn send(&mut self, parts: &mut Parts) -> bool {
        self.flush(parts);
        parts.slots.has_turn() && self.give_turns(parts)
    }

    fn give_turns(&mut self, parts: &mut Parts) -> bool {
        while let Some(turn) = parts.slots.next_turn() {
            let bulk = match turn {
                Turn::Ask(bulk) => bulk,
                Turn::Ready(bulk) => {
                    requests::deploy(parts, bulk, &mut self.seated);
                    return true;
                }
            };
            let taken = self.client.request_series(requests::request_for(parts, bulk));
            parts.slots.asked(taken.as_ref().ok().copied());
            if let Err(error) = taken {
                if let Some((attempts, error)) = requests::refused(parts, bulk, error) {
                    requests::fail_unserved(parts, attempts, error);
                }
                return true;
            }
        }
        false
    }

    #[inline(always)]
    pub(super) fn flush(&mut self, parts: &mut Parts) {
        if parts.slots.has_returns() {
            self.pass_on_returns(parts);
        }
        if parts.alarms.has_changes() || parts.outbox.has_commands() {
            self.pass_on_commands(parts);
        }
    }

    fn pass_on_returns(&mut self, parts: &mut Parts) {
        if parts.preempted.is_pending() {
            let leases =
                parts.slots.places().released().iter().flat_map(|&place| self.lease(place));
            leases.for_each(|lease| parts.preempted.note_released(lease.slot()));
        }
        let release = |place: u32| self.leases[place as usize] = None;
        parts.slots.take_returns(|request| self.client.cancel(request), release);
    }

    fn pass_on_commands(&self, parts: &mut Parts) {
        for (tag, at) in parts.alarms.take_changes() {
            match at {
                Some(at) => self.client.set_timer(tag, at),
                None => self.client.cancel_timer(tag),
            }
        }
        for command in parts.outbox.take_commands() {
            match command {
                Command::Declare(profile, demand) => self.client.declare(&profile, demand),
                Command::Block(worker, until) => self.client.block_worker(worker, until),
                Command::Suspect(worker, until, ground) => {
                    self.client.suspect_worker(worker, until, ground)
                }
                Command::OfferSwaps => self.client.offer_swaps(),
                Command::Declining(is_so) => self.client.set_declining(is_so),
                Command::AcceptAllOffers(accept) => self.client.accept_all_offers(accept),
            }
        }
    }
}
