//! Carrying the waitlist's plan to the inventory: having its slots claimed, and making the leases.
//!
//! The plan is made by counts, and says nothing of which slots a request for "unknown" gets. Those
//! are claimed last, so that they take only what the concrete requirements leave.

use std::mem;

use super::books::AccountId;
use super::budget::Budget;
use super::claims::Claims;
use super::parts::{Parts, Waiting};
use super::waitlist::{Planned, Taken};
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::mailbox::KEPT_CAPACITY;
use crate::pool::series::Run;
use crate::table::geometry::{NONE, linked};
use crate::time::Timestamp;

/// A limit that moves has several groups judged at once. Any that is left on the shelf can be overtaken.
const LEAST_REVIEW: usize = 64;

/// A request of the plan, or a run from one series, on its way to its leases.
struct Grant<H: Host, P: Placement> {
    taken: Taken<Waiting<H, P>>,
    /// Where its cells begin among those of the plan, and how many it has.
    start: usize,
    len: usize,
    /// How many of the requests, from the first on, have not failed to claim a slot.
    served: usize,
}

/// Its lists are only kept so that they need not be allocated again.
pub(super) struct Grants<H: Host, P: Placement> {
    plan: Vec<Planned>,
    grants: Vec<Grant<H, P>>,
    /// For each slot of the plan in the order asked, its cell or `NONE`.
    cells: Vec<u32>,
    is_behind: bool,
}

impl<H: Host, P: Placement> Grants<H, P> {
    pub(super) fn new() -> Self {
        Self { plan: Vec::new(), grants: Vec::new(), cells: Vec::new(), is_behind: false }
    }

    /// Serves the waiting requests, and says whether each has had its chance at the free slots.
    pub(super) fn serve(&mut self, parts: &mut Parts<H, P>, mut budget: Budget) -> bool {
        let (table, books) = (parts.lessor.kernel.table(), &mut parts.records.books);
        let changed = parts.inventory.changed();
        table.gates.take_freed(changed);
        changed.iter().for_each(|own| books.ledger_mut().changes().note(own));
        parts.waitlist.restock(changed, books, table);

        let mut for_shelf = budget.at_least(if books.has_policy() { LEAST_REVIEW } else { 0 });
        let mut for_recalled = budget;
        loop {
            let (table, books) = (parts.lessor.kernel.table(), &mut parts.records.books);
            let is_reviewed = parts.waitlist.review(books, table, &mut for_shelf);
            let has_open_group = parts.waitlist.has_open_group();
            if !has_open_group || budget.is_spent() {
                self.is_behind = has_open_group;
                return is_reviewed && !has_open_group;
            }
            if mem::take(&mut self.is_behind) {
                parts.waitlist.plan_out_of_turn(&mut self.plan, books, table, budget);
            }
            parts.waitlist.plan(&mut self.plan, books, table, &mut budget);
            if !self.plan.is_empty() {
                let (failed, has_given_up) = self.carry_out(parts, &mut for_recalled);
                // A claim that fails corrects the counts, so another turn does not fail the same
                // way.
                budget = if has_given_up { Budget::new(0) } else { budget.at_least(failed) };
            }
        }
    }

    /// Says how many requests had to be put back, and whether some must wait for a later poll.
    fn carry_out(&mut self, parts: &mut Parts<H, P>, for_recalled: &mut Budget) -> (usize, bool) {
        parts.waitlist.begin_claims(&self.plan, parts.lessor.kernel.table());
        for mut planned in self.plan.drain(..) {
            while !planned.run.is_empty() {
                let taken = parts.waitlist.take_planned(&mut planned);
                let (start, served) = (self.cells.len(), taken.planned.run.len());
                let len = served * taken.request.request.len();
                self.cells.resize(start + len, NONE);
                self.grants.push(Grant { taken, start, len, served });
            }
        }
        let mut claims = Claims::new(parts, for_recalled);
        for is_unknown in [false, true] {
            for grant in self.grants.iter_mut().filter(|grant| grant.served > 0) {
                let cells = &mut self.cells[grant.start..][..grant.len];
                if let Err(served) = claims.for_requests(&grant.taken, is_unknown, cells) {
                    grant.served = served;
                }
            }
        }
        let has_given_up = claims.end();
        let mut failed = 0;
        for Grant { mut taken, start, len, served } in self.grants.drain(..) {
            let mut cells = &self.cells[start..][..len];
            if served == taken.planned.run.len() {
                lease(parts, taken, cells);
                continue;
            }
            if served > 0 {
                let (planned, request) = (taken.planned.take(served), taken.request.clone());
                lease(
                    parts,
                    Taken { planned, request, is_split_off: true, ..taken },
                    &cells[..served],
                );
                cells = &cells[served..];
            }
            failed += taken.planned.run.len();
            put_back(parts, taken, cells);
        }
        self.cells.clear();
        self.cells.shrink_to(KEPT_CAPACITY);
        self.plan.shrink_to(KEPT_CAPACITY);
        self.grants.shrink_to(KEPT_CAPACITY);
        parts.waitlist.end_plan(&mut parts.records.books, parts.lessor.kernel.table());
        (failed, has_given_up)
    }
}

#[inline]
fn lease<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    taken: Taken<Waiting<H, P>>,
    cells: &[u32],
) {
    let Taken { planned: Planned { run, .. }, account, request: mut waiting, is_split_off } = taken;
    if is_split_off {
        // The timeout stays with the rest of the run.
        waiting.deadline = Timestamp::MAX;
    }
    grant(parts, (account, run), waiting, cells);
}

/// Answers requests that the books count as granted, with leases for the claimed `cells`.
#[inline(always)]
pub(super) fn grant<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    (account, run): (AccountId, Run),
    waiting: Waiting<H, P>,
    cells: &[u32],
) {
    #[cfg(feature = "tracing")]
    parts.table().signal.shield(|| {
        for request in run.iter() {
            tracing::trace!(request, slots = waiting.request.len(), "request granted");
        }
    });
    let (request, mut leases) = (&waiting.request, Vec::with_capacity(cells.len()));
    let Parts { lessor, inventory, records, .. } = parts;
    for want in &request.wants {
        let holder = records.books.holder((account, want.profile.id), request.indefinite);
        for &index in &cells[leases.len()..][..want.count * run.len()] {
            inventory.book(index, want.profile.id, records.books.ledger_mut());
            if let Some(holder) = holder {
                let own = || lessor.kernel.table().cell(index).class().own();
                records.books.begin_lease(holder, index, own);
                inventory.expect_back(index);
            }
            leases.push(lessor.owned(index));
        }
    }
    parts.answer(account, run, waiting, Ok(leases));
}

#[cold]
fn put_back<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    taken: Taken<Waiting<H, P>>,
    cells: &[u32],
) {
    let table = parts.lessor.kernel.table();
    for index in cells.iter().copied().filter_map(linked) {
        parts.inventory.unclaim(index);
        parts.waitlist.note_put_back(table.cell(index).class(), table);
    }
    if taken.is_split_off {
        parts.records.timers.add_timeout(taken.request.deadline, taken.planned.run.last());
    }
    parts.waitlist.put_back(taken, &mut parts.records.books, table);
}
