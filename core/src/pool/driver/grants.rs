//! Giving free slots to waiting requests.
//!
//! Each pass counts the free slots and goes through the requests in order of priority. One that
//! the spare slots cover is granted. One that they do not cover *earmarks* what there is, which
//! only keeps those slots from the rest of the pass: nothing is claimed until all of it can be.
//! So two requests can never hold halves of what each other needs.
//!
//! Priority goes to the client that holds least for its weight, and within a client by arrival.
//! A request that has begun to earmark keeps its place in front, or shifting shares could starve it.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::mem;

use super::state::{Driver, Grant};
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::kernel::Mode;
use crate::pool::mailbox::ClientId;
use crate::pool::request::Want;
use crate::table::{Claim, ClassId, HAND_BACK, ProfileId, Scope, State};

/// A client's next request. The least of these goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Turn {
    held: usize,
    weight: u32,
    arrival: u64,
    client: ClientId,
}

impl Ord for Turn {
    fn cmp(&self, other: &Self) -> Ordering {
        let scaled = |a: &Self, b: &Self| a.held as u64 * u64::from(b.weight);
        scaled(self, other).cmp(&scaled(other, self)).then(self.arrival.cmp(&other.arrival))
    }
}

impl PartialOrd for Turn {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<H: Host, P: Placement> Driver<H, P> {
    /// One pass over the waiting requests.
    pub(super) fn serve(&mut self, budget: &mut usize) {
        if mem::take(&mut self.ledger.has_shrunk) {
            // Such a request may stand behind another for good, and keep unrelated gates closed.
            for arrival in self.waitlist.mixed() {
                self.shelve_if_hopeless(arrival);
            }
        }
        let front = mem::take(&mut self.round.front);
        self.round.earmarked.clear();
        self.round.exhausted.clear();
        if self.waitlist.clients().len() > 0 {
            let mut spare = mem::take(&mut self.round.spare);
            self.count_free(&mut spare);
            self.round.spare = spare;
            self.serve_front(front, budget);
            self.serve_by_share(budget);
            // A single slot needs no collecting. Such a request only keeps its place if it would
            // otherwise lose it to a bulk.
            while let Some((_, last)) = self.round.front.last()
                && !self.requests.get(last).is_some_and(|last| last.submission.needs.is_bulk())
            {
                self.round.front.pop();
            }
        }
        self.kernel().gauges.earmarked.set(self.round.earmarked.total() as u64);
    }

    fn serve_front(&mut self, front: Vec<(ClientId, u64)>, budget: &mut usize) {
        for (client, collector) in front {
            // The client's older requests still go before it.
            while *budget > 0
                && self.requests.contains_key(&collector)
                && let Some(arrival) = self.head(client).filter(|&head| head <= collector)
            {
                self.attempt(arrival, budget);
            }
            if *budget == 0 && !self.round.front.contains(&(client, collector)) {
                self.round.front.push((client, collector));
            }
        }
    }

    fn serve_by_share(&mut self, budget: &mut usize) {
        let clients = self.waitlist.clients().filter(|&client| client != ClientId::HOST);
        let mut turns: BinaryHeap<_> = clients.filter_map(|client| self.turn(client)).collect();
        while *budget > 0 {
            // What the host holds is not known, so its requests go by arrival alone.
            let hosts = self.head(ClientId::HOST);
            match turns.peek() {
                Some(&Reverse(turn)) if hosts.is_none_or(|hosts| turn.arrival < hosts) => {
                    turns.pop();
                    if self.head(turn.client) == Some(turn.arrival) {
                        self.attempt(turn.arrival, budget);
                    }
                    turns.extend(self.turn(turn.client));
                }
                _ => match hosts {
                    Some(arrival) => self.attempt(arrival, budget),
                    None => return,
                },
            }
        }
    }

    fn head(&self, client: ClientId) -> Option<u64> {
        self.waitlist.head(client, &self.round.exhausted)
    }

    fn turn(&self, client: ClientId) -> Option<Reverse<Turn>> {
        let (arrival, account) = (self.head(client)?, self.accounts.get(client));
        Some(Reverse(Turn { held: account.held, weight: account.weight, arrival, client }))
    }

    /// Shelves, grants or blocks one request. Only the first two are progress, so only they cost
    /// budget: each block exhausts a profile, which bounds their number.
    fn attempt(&mut self, arrival: u64, budget: &mut usize) {
        if self.shelve_if_hopeless(arrival) {
            *budget -= 1;
            return;
        }
        loop {
            let (waiting, round) = (&self.requests[&arrival], &mut self.round);
            let needs = &waiting.submission.needs;
            let short = needs.matched(|own| round.spare.of(own)).filter(|m| m.missing() > 0);
            let exhausted_before = round.exhausted.len();
            round.exhausted.extend(short.map(|outcome| outcome.profile));
            if round.exhausted.len() > exhausted_before {
                round.spare.set_aside(needs, &mut round.earmarked);
                return round.front.push((waiting.client, arrival));
            }
            // A failure corrects the counts, so this ends.
            if let Some(claims) = self.claim_all(arrival) {
                *budget = budget.saturating_sub(claims.len().max(1));
                return self.grant(arrival, claims);
            }
        }
    }

    /// Claims the cells for a request that the counts cover, in the order asked. It fails only if
    /// a call that passed the gate before it closed has taken one, or is moving one.
    fn claim_all(&mut self, arrival: u64) -> Option<Vec<u32>> {
        let kernel = &*self.lessor.kernel;
        let wants = &self.requests[&arrival].submission.request.wants;
        let mut order: Vec<_> = (0..wants.len()).collect();
        if wants.len() > 1 {
            // Concrete profiles first. Then those who can have their previous slot, before another
            // part of the request takes it.
            order.sort_by_cached_key(|&part| {
                let Want { profile, hint, .. } = &wants[part];
                let is_free = |slot| kernel.table().is_free(slot);
                (profile.id == ProfileId::UNKNOWN, !hint.previous_slot().is_some_and(is_free))
            });
        }
        let (spare, mut classes) = (&mut self.round.spare, Vec::new());
        let mut claims: Vec<(usize, u32)> = Vec::with_capacity(wants.len());
        for part in order {
            let Want { profile, count, hint } = &wants[part];
            for _ in 0..*count {
                // As the counts were matched: "any" slots only once the profile's own are gone.
                let source = if spare.of(profile.id) > 0 { profile.id } else { ProfileId::ANY };
                let serves = |class: &&ClassId| {
                    spare.of(class.own()) > 0 && [class.own(), ProfileId::UNKNOWN].contains(&source)
                };
                classes.clear();
                classes.extend(self.ledger.classes.iter().filter(serves));
                classes.sort_by_key(|class: &ClassId| {
                    (class.booking() != profile.id, class.own() == ProfileId::ANY)
                });
                let (classes, home) = (classes.as_slice(), kernel.table().home_in(0));
                if let Some(Claim { index, cell }) =
                    kernel.pick(Scope::promised(&classes), hint, home)
                {
                    spare.take(cell.class().own(), 1);
                    claims.push((part, index));
                    continue;
                }
                for class in classes {
                    spare.take(class.own(), usize::MAX);
                }
                for (_, index) in claims {
                    // Not a release: the slot has not been used, and keeps its stamp.
                    let cell = kernel.table().cell(index);
                    kernel.notify(P::on_release, index, cell);
                    cell.modify(|word| word.to(State::Free));
                    kernel.table().relist(index, cell, cell.class());
                    spare.add(cell.class().own(), 1);
                }
                return None;
            }
        }
        claims.sort_by_key(|&(part, _)| part);
        Some(claims.into_iter().map(|(_, index)| index).collect())
    }

    fn grant(&mut self, arrival: u64, claims: Vec<u32>) {
        #[cfg(feature = "tracing")]
        tracing::trace!(request = arrival, slots = claims.len(), "request granted");
        let waiting = self.withdraw(arrival);
        let (client, request) = (waiting.client, &waiting.submission.request);
        let indefinite = request.indefinite;
        let wanted = request.wants.iter().flat_map(|w| std::iter::repeat_n(w.profile.id, w.count));
        let leases = claims.into_iter().zip(wanted).map(|(index, requirement)| {
            let kernel = self.kernel();
            let booking = kernel.table().cell(index).class().booking();
            if kernel.mode == Mode::Declared && booking != requirement {
                self.rebook(index, requirement);
            }
            if client != ClientId::HOST || indefinite {
                self.begin_grant(index, Grant { client, requirement, indefinite });
            }
            self.lessor.owned(index)
        });
        let leases = leases.collect();
        self.answer(waiting, Ok(leases));
    }

    /// Counts a lease as its client's, and has its release come to the driver.
    fn begin_grant(&mut self, index: u32, grant: Grant) {
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        self.grants.insert(index, grant);
        self.accounts.adjust(grant.client, grant.requirement, &mut self.ledger, |line| {
            line.held += 1;
            line.held_indefinitely += usize::from(grant.indefinite);
        });
        if grant.indefinite {
            self.ledger.set_attainable(cell.class().own(), false, &kernel.gauges);
        }
        cell.modify(|word| word.with(HAND_BACK));
    }

    /// Undoes [`begin_grant`](Self::begin_grant), if the cell had one, and names the client.
    pub(super) fn end_grant(&mut self, index: u32) -> Option<ClientId> {
        let kernel = &*self.lessor.kernel;
        let grant = self.grants.remove(&index)?;
        self.accounts.adjust(grant.client, grant.requirement, &mut self.ledger, |line| {
            line.held -= 1;
            line.held_indefinitely -= usize::from(grant.indefinite);
        });
        if grant.indefinite {
            let own = kernel.table().cell(index).class().own();
            self.ledger.set_attainable(own, true, &kernel.gauges);
        }
        Some(grant.client)
    }
}
