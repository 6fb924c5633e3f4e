//! A job's end of the pool: its client and its leases.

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
}

impl<H: Host, P: Placement> Link<H, P> {
    pub(super) fn new(client: Client<H, P>) -> Self {
        Self { client, leases: Vec::new() }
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
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Granted { request, leases } => {
                    if let Some(bulk) = cx.slots.bulk_of(request) {
                        self.accept(cx, bulk, leases);
                    }
                }
                ClientEvent::Failed { request, error } => {
                    let Some(bulk) = cx.slots.bulk_of(request) else { continue };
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
        cx.fail_evicted(evicted);
        if let Some((attempts, error)) = unserved {
            cx.fail_unserved(attempts, error);
        }
        if let Some(share) = share {
            cx.set_share(share);
        }
        timers
    }

    fn accept(&mut self, cx: &mut Context, bulk: u32, leases: Vec<OwnedLease<H, P>>) {
        // A place may have been reused since its last lease was given up.
        self.flush(cx);
        for lease in leases {
            let Some(place) = cx.slots.fill(bulk, lease.slot(), lease.worker()) else { break };
            if self.leases.len() <= place as usize {
                self.leases.resize_with(place as usize + 1, || None);
            }
            self.leases[place as usize] = Some(lease);
        }
        cx.deploy(bulk);
    }

    /// Passes on what the context wants of the pool. Returns true if it stopped early, because
    /// attempts were deployed or failed and the scheduler should hear of that first.
    pub(super) fn send(&mut self, cx: &mut Context) -> bool {
        self.flush(cx);
        while let Some(turn) = cx.slots.next_turn() {
            let bulk = match turn {
                Turn::Ask(bulk) => bulk,
                Turn::Ready(bulk) => {
                    cx.deploy(bulk);
                    return true;
                }
            };
            match self.client.request(cx.request_for(bulk)) {
                Ok(request) => cx.slots.asked(bulk, request),
                Err(error) => {
                    if let Some((attempts, error)) = cx.refused(bulk, error) {
                        cx.fail_unserved(attempts, error);
                    }
                    return true;
                }
            }
        }
        false
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        let (withdrawn, released) = cx.slots.take_returns();
        withdrawn.for_each(|request| self.client.cancel(request));
        released.for_each(|place| self.leases[place as usize] = None);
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
