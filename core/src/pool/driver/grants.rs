//! Carrying the waitlist's plan to the inventory: claiming the slots, and making the leases.
//!
//! The plan is made by counts, and says nothing of which slots a request for "unknown" gets. Those
//! are claimed last, so that they take only what the concrete requirements leave.

use std::mem;

use smallvec::SmallVec;

use super::budget::Budget;
use super::parts::{Parts, Waiting};
use super::waitlist::{Planned, Taken};
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::Host;
use crate::placement::{Hint, Placement};
use crate::pool::mailbox::KEPT_CAPACITY;
use crate::pool::request::Request;
use crate::table::geometry::{NONE, linked};
use crate::table::{ClassId, Scan, Scope};
use crate::time::Timestamp;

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

        let (mut for_shelf, mut for_recalled) = (budget, budget);
        loop {
            let (table, books) = (parts.lessor.kernel.table(), &mut parts.records.books);
            let is_reviewed = parts.waitlist.review(books.ledger_mut(), table, &mut for_shelf);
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
                let mut claims = Claims::new(parts, &mut for_recalled);
                let failed = self.carry_out(&mut claims);
                // A claim that fails corrects the counts, so another turn does not fail the same
                // way.
                budget =
                    if claims.has_given_up() { Budget::new(0) } else { budget.at_least(failed) };
            }
        }
    }

    /// Says how many requests had to be put back.
    fn carry_out(&mut self, claims: &mut Claims<'_, H, P>) -> usize {
        claims.parts.waitlist.begin_claims(&self.plan, claims.parts.lessor.kernel.table());
        for mut planned in self.plan.drain(..) {
            while !planned.run.is_empty() {
                let taken = claims.parts.waitlist.take_planned(&mut planned);
                let (start, served) = (self.cells.len(), taken.planned.run.len());
                let len = served * taken.request.request.len();
                self.cells.resize(start + len, NONE);
                self.grants.push(Grant { taken, start, len, served });
            }
        }
        for is_unknown in [false, true] {
            for grant in self.grants.iter_mut().filter(|grant| grant.served > 0) {
                claims.for_grant(grant, is_unknown, &mut self.cells[grant.start..][..grant.len]);
            }
        }
        claims.report_taken();
        let mut failed = 0;
        for Grant { mut taken, start, len, served } in self.grants.drain(..) {
            let mut cells = &self.cells[start..][..len];
            if served == taken.planned.run.len() {
                lease(claims.parts, taken, cells);
                continue;
            }
            if served > 0 {
                let (planned, request) = (taken.planned.take(served), taken.request.clone());
                lease(
                    claims.parts,
                    Taken { planned, request, is_split_off: true, ..taken },
                    &cells[..served],
                );
                cells = &cells[served..];
            }
            failed += taken.planned.run.len();
            put_back(claims.parts, taken, cells);
        }
        self.cells.clear();
        self.cells.shrink_to(KEPT_CAPACITY);
        self.plan.shrink_to(KEPT_CAPACITY);
        self.grants.shrink_to(KEPT_CAPACITY);
        claims.parts.waitlist.end_plan(claims.parts.lessor.kernel.table());
        failed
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

/// The claims for one plan. One fails only if a call that passed the gate before it closed has
/// taken a slot or is moving one, or if the slots turn out to be recalled.
struct Claims<'a, H: Host, P: Placement> {
    parts: &'a mut Parts<H, P>,
    /// The profiles of which no slot was found. Later requests must not get ahead by luck.
    exhausted: ProfileSet,
    /// Those of them that were left for a later poll, because too many of their slots were
    /// recalled.
    given_up: ProfileSet,
    for_recalled: &'a mut Budget,
    /// The latest slots of one class, of which the waitlist has yet to hear.
    taken: Option<(ClassId, usize)>,
    scan: Scan,
}

impl<'a, H: Host, P: Placement> Claims<'a, H, P> {
    fn new(parts: &'a mut Parts<H, P>, for_recalled: &'a mut Budget) -> Self {
        let (exhausted, given_up, scan) = Default::default();
        Self { parts, exhausted, given_up, for_recalled, taken: None, scan }
    }

    fn has_given_up(&self) -> bool {
        !self.given_up.is_empty()
    }

    /// Claims the `cells` for those parts of the requests that are for "unknown", or for the others.
    #[inline]
    fn for_grant(&mut self, grant: &mut Grant<H, P>, is_unknown: bool, cells: &mut [u32]) {
        let (Waiting { request, hints, .. }, run) = (&grant.taken.request, grant.taken.planned.run);
        let [want] = &request.wants[..] else {
            grant.served = self.for_parts(request, is_unknown, cells).map_or(0, |()| 1);
            return;
        };
        if (want.profile.id == ProfileId::UNKNOWN) != is_unknown {
            return;
        }
        for (position, (arrival, cell)) in (run.first()..).zip(cells).enumerate() {
            let hint = hints.as_ref().and_then(|hints| hints.of(arrival)).unwrap_or(want.hint());
            let Some(index) = self.for_requirement(want.profile.id, hint) else {
                grant.served = position / want.count;
                return;
            };
            *cell = index;
        }
    }

    /// The same for one request of several parts.
    fn for_parts(&mut self, request: &Request, is_unknown: bool, cells: &mut [u32]) -> Option<()> {
        let mut start = 0;
        let mut wants = SmallVec::<[_; 1]>::new();
        for want in &request.wants {
            wants.extend(
                ((want.profile.id == ProfileId::UNKNOWN) == is_unknown).then_some((start, want)),
            );
            start += want.count;
        }
        if wants.len() > 1 {
            // Those who can have their previous slot go first, before another part takes it.
            let is_free = |slot| self.parts.table().is_free(slot);
            wants.sort_by_cached_key(|(_, want)| !want.hint().previous_slot().is_some_and(is_free));
        }
        for (start, want) in wants {
            for cell in &mut cells[start..][..want.count] {
                *cell = self.for_requirement(want.profile.id, want.hint())?;
            }
        }
        Some(())
    }

    /// As the plan has counted them: "any" slots only once the profile's own are gone.
    #[inline]
    fn for_requirement(&mut self, requirement: ProfileId, hint: &Hint) -> Option<u32> {
        self.claim(requirement, requirement, hint).or_else(|| {
            let may_overflow = requirement.is_concrete() && !self.given_up.contains(requirement);
            may_overflow.then(|| self.claim(ProfileId::ANY, requirement, hint))?
        })
    }

    #[inline]
    fn claim(&mut self, own: ProfileId, requirement: ProfileId, hint: &Hint) -> Option<u32> {
        while !self.exhausted.contains(own) {
            let Parts { lessor, waitlist, records, .. } = &*self.parts;
            let kernel = &*lessor.kernel;
            let scope =
                Scope::promised(own, kernel.mode.booking(own, requirement), waitlist.barred());
            let exists = records.books.ledger().tally().slots(own) > 0;
            let claim = exists.then(|| kernel.pick_next(scope, hint, &mut self.scan));
            let Some(claim) = claim.flatten() else {
                self.report_taken();
                let waitlist = &mut self.parts.waitlist;
                waitlist.note_none_left(own);
                self.exhausted.insert(own);
                break;
            };
            let index = claim.index();
            self.note_taken(claim.class());
            let Parts { inventory, records, .. } = &mut *self.parts;
            let recall = inventory.is_sweeping().then(|| inventory.recall_of(index));
            let Some(cause) = recall.flatten() else { return Some(index) };
            inventory.return_recalled(index, cause, records);
            if !self.for_recalled.spend() {
                self.exhausted.insert(own);
                self.given_up.insert(own);
            }
        }
        None
    }

    #[inline]
    fn note_taken(&mut self, class: ClassId) {
        match &mut self.taken {
            Some((same, slots)) if *same == class => *slots += 1,
            _ => {
                self.report_taken();
                self.taken = Some((class, 1));
                // Beside earmarks, each claim may bar a profile for the next.
                if self.parts.waitlist.earmarked() > 0 {
                    self.report_taken();
                }
            }
        }
    }

    fn report_taken(&mut self) {
        if let Some((class, slots)) = self.taken.take() {
            self.parts.waitlist.note_taken(class, slots);
        }
    }
}
