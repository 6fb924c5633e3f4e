//! Which slots the requests of a plan get.

use smallvec::SmallVec;

use super::books::Reserves;
use super::budget::Budget;
use super::parts::{Parts, Waiting};
use super::waitlist::Taken;
use crate::fit::{ProfileId, ProfileSet};
use crate::ids::Host;
use crate::placement::{Hint, Placement};
use crate::pool::request::Request;
use crate::table::{Claim, ClassId, Scan, Scope};

/// The claims for one plan. One fails only if a call that passed the gate before it closed has
/// taken a slot or is moving one, or if the slots turn out to be recalled.
pub(super) struct Claims<'a, H: Host, P: Placement> {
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
    /// From the first indefinite request for "unknown" on.
    reserves: Option<Box<Reserves>>,
    /// Whether the request at hand should leave those alone.
    spares_reserves: bool,
}

impl<'a, H: Host, P: Placement> Claims<'a, H, P> {
    pub(super) fn new(parts: &'a mut Parts<H, P>, for_recalled: &'a mut Budget) -> Self {
        let (exhausted, given_up, taken, scan, reserves, spares_reserves) = Default::default();
        Self { parts, exhausted, given_up, for_recalled, taken, scan, reserves, spares_reserves }
    }

    /// Says whether some profile was left for a later poll.
    pub(super) fn end(mut self) -> bool {
        self.report_taken();
        !self.given_up.is_empty()
    }

    /// Claims the `cells` for those parts of the requests that are for "unknown", or for the others.
    /// The error is the number of requests before the first that failed.
    #[inline]
    pub(super) fn for_requests(
        &mut self,
        Taken { request: waiting, planned, .. }: &Taken<Waiting<H, P>>,
        is_unknown: bool,
        cells: &mut [u32],
    ) -> Result<(), usize> {
        self.spares_reserves = is_unknown && waiting.request.indefinite;
        let [want] = &waiting.request.wants[..] else {
            return self.for_parts(&waiting.request, is_unknown, cells).ok_or(0);
        };
        if (want.profile.id == ProfileId::UNKNOWN) != is_unknown {
            return Ok(());
        }
        for (position, (arrival, cell)) in (planned.run.first()..).zip(cells).enumerate() {
            let index = self.for_requirement(want.profile.id, waiting.hint(arrival));
            *cell = index.ok_or_else(|| position / want.count)?;
        }
        Ok(())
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
            // Those who can have their previous slot go first, before another part takes it. Those
            // who avoid a worker are next.
            let is_free = |slot| self.parts.table().is_free(slot);
            wants.sort_by_cached_key(|(_, want)| {
                let hint = want.hint();
                (!hint.previous_slot().is_some_and(is_free), hint.avoided().is_empty())
            });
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
            let exists = self.parts.records.books.ledger().tally().slots(own) > 0;
            let Some(claim) = exists.then(|| self.pick(own, requirement, hint)).flatten() else {
                self.report_taken();
                self.parts.waitlist.note_none_left(own);
                self.exhausted.insert(own);
                break;
            };
            let index = claim.index();
            self.note_taken(claim.class());
            let Parts { inventory, records, .. } = &mut *self.parts;
            let recall = inventory.is_sweeping().then(|| inventory.recall_of(index));
            let Some(cause) = recall.flatten() else {
                if claim.class().own() == ProfileId::ANY {
                    self.parts.waitlist.note_overflow(requirement);
                }
                return Some(index);
            };
            inventory.return_recalled(index, cause, records);
            if !self.for_recalled.spend() {
                self.exhausted.insert(own);
                self.given_up.insert(own);
            }
        }
        None
    }

    #[inline]
    fn pick(&mut self, own: ProfileId, requirement: ProfileId, hint: &Hint) -> Option<Claim> {
        let preferred = match (self.spares_reserves, hint.avoided()) {
            (false, []) => None,
            (false, _) => self.pick_elsewhere(own, requirement, hint),
            (true, _) => self.pick_unreserved(hint),
        };
        preferred.or_else(|| {
            let (kernel, barred) = (&*self.parts.lessor.kernel, self.parts.waitlist.barred());
            let scope = Scope::promised(own, kernel.mode.booking(own, requirement), barred);
            kernel.pick_next(scope, hint, &mut self.scan)
        })
    }

    /// A slot on a worker that `hint` does not avoid, even if that takes a spare "any" slot.
    #[cold]
    fn pick_elsewhere(
        &mut self,
        own: ProfileId,
        requirement: ProfileId,
        hint: &Hint,
    ) -> Option<Claim> {
        self.report_taken();
        let Parts { lessor, waitlist, .. } = &mut *self.parts;
        let kernel = &*lessor.kernel;
        let pick = |own, barred: &ProfileSet| {
            let scope = Scope::promised(own, kernel.mode.booking(own, requirement), barred);
            kernel.pick_elsewhere(scope, hint)
        };
        if let claim @ Some(_) = pick(own, waitlist.barred()) {
            return claim;
        }
        let may_overflow = own.is_concrete()
            && !self.exhausted.contains(ProfileId::ANY)
            && waitlist.may_overflow(own, kernel.table());
        let claim = may_overflow.then(|| pick(ProfileId::ANY, waitlist.barred()))??;
        waitlist.note_passed_over(own, kernel.table());
        Some(claim)
    }

    /// A slot for "unknown" that no share of a fussier requirement counts on.
    fn pick_unreserved(&mut self, hint: &Hint) -> Option<Claim> {
        let Parts { lessor, waitlist, records, .. } = &*self.parts;
        let reserves = self.reserves.get_or_insert_with(|| records.books.reserves().into());
        if reserves.is_empty() {
            return None;
        }
        let mut barred = waitlist.barred().clone();
        barred.insert_all(reserves.used_up());
        let scope = Scope::promised(ProfileId::UNKNOWN, ProfileId::UNKNOWN, &barred);
        let claim = lessor.kernel.pick_next(scope, hint, &mut self.scan)?;
        reserves.note_taken(claim.class().own());
        Some(claim)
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
