//! A job's end of the pool: its client and its leases.

use std::mem;
use std::vec::IntoIter;

use super::attempt::AttemptId;
use super::context::{Command, Context};
use super::slots::Turn;
use crate::placement::Placement;
use crate::{Client, ClientEvent, Host, OwnedLease, RequestError};

pub(super) struct Link<H: Host, P: Placement> {
    /// Dropped first, so that its requests are gone before its slots come free.
    pub(super) client: Client<H, P>,
    /// By place.
    leases: Vec<Option<OwnedLease<H, P>>>,
    /// The bulks that the event at hand is for. Only kept so that it need not be allocated again.
    answered: Vec<u32>,
}

impl<H: Host, P: Placement> Link<H, P> {
    pub(super) fn new(client: Client<H, P>) -> Self {
        Self { client, leases: Vec::new(), answered: Vec::new() }
    }

    pub(super) fn lease(&self, place: u32) -> Option<&OwnedLease<H, P>> {
        self.leases.get(place as usize)?.as_ref()
    }

    /// Takes in all the pool's events, but for the timers, whose tags it gives.
    ///
    /// Failures come before timers and shares, so that nothing is restarted into a lost slot.
    pub(super) fn receive(&mut self, cx: &mut Context) -> Vec<u64> {
        cx.now = self.client.now();
        let (mut timers, mut evicted, mut share) = (Vec::new(), Vec::new(), None);
        let mut unserved: Option<(Vec<AttemptId>, RequestError)> = None;
        let mut bulks = mem::take(&mut self.answered);
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Granted { request, leases } => {
                    cx.slots.answered(request, leases.len(), &mut bulks);
                    let mut leases = leases.into_iter();
                    for (arrival, &bulk) in (request.arrival..).zip(&bulks) {
                        if cx.slots.awaits(bulk, arrival) {
                            self.accept(cx, bulk, &mut leases);
                        } else {
                            // In a series it has one lease. Otherwise all go with the event.
                            leases.next();
                        }
                    }
                }
                ClientEvent::Failed { request, error } => {
                    cx.slots.answered(request, 0, &mut bulks);
                    let awaited =
                        bulks.pop().filter(|&bulk| cx.slots.awaits(bulk, request.arrival));
                    let Some(bulk) = awaited else { continue };
                    if let Some((attempts, error)) = cx.refused(bulk, error) {
                        unserved.get_or_insert((Vec::new(), error)).0.extend(attempts);
                    }
                }
                ClientEvent::LeaseLost { slot, worker } => {
                    let keys = cx.slots.lose(slot);
                    evicted.extend(cx.ids(&keys).into_iter().map(|attempt| (worker, attempt)));
                }
                ClientEvent::Share(latest) => share = Some(latest),
                ClientEvent::Timer(tag) => timers.push(tag),
            }
        }
        self.answered = bulks;
        if !evicted.is_empty() {
            cx.fail_evicted(evicted);
        }
        if let Some((attempts, error)) = unserved {
            cx.fail_unserved(attempts, error);
        }
        if let Some(share) = share {
            cx.set_share(share);
        }
        timers
    }

    #[inline]
    fn accept(&mut self, cx: &mut Context, bulk: u32, leases: &mut IntoIter<OwnedLease<H, P>>) {
        // A place may have been reused since its last lease was given up.
        self.flush(cx);
        let first = &leases.as_slice()[0];
        if let Some(place) = cx.deploy_in_one(bulk, first.slot(), first.worker()) {
            self.hold(place, leases.next());
            return;
        }
        cx.slots.fill(bulk, |place| {
            let lease = leases.next().expect("a grant has all that was asked for");
            let at = (lease.slot(), lease.worker());
            self.hold(place, Some(lease));
            at
        });
        cx.deploy(bulk);
    }

    #[inline]
    fn hold(&mut self, place: u32, lease: Option<OwnedLease<H, P>>) {
        if self.leases.len() <= place as usize {
            self.leases.resize_with((place as usize + 1).next_multiple_of(4), || None);
        }
        self.leases[place as usize] = lease;
    }

    /// Passes on what the context wants of the pool. Returns true if it stopped early, because
    /// attempts were deployed or failed and the scheduler should hear of that first.
    #[inline(always)]
    pub(super) fn send(&mut self, cx: &mut Context) -> bool {
        self.flush(cx);
        cx.slots.has_turn() && self.give_turns(cx)
    }

    fn give_turns(&mut self, cx: &mut Context) -> bool {
        while let Some(turn) = cx.slots.next_turn() {
            let bulk = match turn {
                Turn::Ask(bulk) => bulk,
                Turn::Ready(bulk) => {
                    cx.deploy(bulk);
                    return true;
                }
            };
            let taken = self.client.request_series(cx.request_for(bulk));
            cx.slots.asked(taken.as_ref().ok().copied());
            if let Err(error) = taken {
                if let Some((attempts, error)) = cx.refused(bulk, error) {
                    cx.fail_unserved(attempts, error);
                }
                return true;
            }
        }
        false
    }

    #[inline(always)]
    pub(super) fn flush(&mut self, cx: &mut Context) {
        if cx.slots.has_returns() {
            self.pass_on_returns(cx);
        }
        if !(cx.alarms.changes.is_empty() && cx.commands.is_empty()) {
            self.pass_on_commands(cx);
        }
    }

    fn pass_on_returns(&mut self, cx: &mut Context) {
        let release = |place: u32| self.leases[place as usize] = None;
        cx.slots.take_returns(|request| self.client.cancel(request), release);
    }

    fn pass_on_commands(&self, cx: &mut Context) {
        for (tag, at) in cx.alarms.changes.drain(..) {
            match at {
                Some(at) => self.client.set_timer(tag, at),
                None => self.client.cancel_timer(tag),
            }
        }
        for command in cx.commands.drain(..) {
            match command {
                Command::Declare(profile, demand) => self.client.declare(&profile, demand),
                Command::Block(worker, until) => self.client.block_worker(worker, until),
                Command::AcceptAllOffers(accept) => self.client.accept_all_offers(accept),
            }
        }
    }
}
