//! The table joined to a placement and a clock: all that a lease needs.

use std::iter;

use super::counts::Gauges;
use crate::fit::{Mode, ProfileId};
use crate::ids::{Host, SlotRef};
use crate::placement::{FreeSlots, Hint, Placement, SlotInfo};
use crate::table::{Cell, Claim, Home, Scan, Scope, Shared, Store, Table};
use crate::time::Clock;

/// How often a placement may lose a race before the kernel takes the first free slot.
const PROPOSALS: usize = if cfg!(slotwheel_loom) { 2 } else { 4 };

pub(super) struct Kernel<H: Host, P> {
    pub(super) store: Store<H>,
    pub(super) placement: P,
    pub(super) clock: Box<dyn Clock>,
    pub(super) mode: Mode,
    pub(super) gauges: Gauges,
}

impl<H: Host, P> Shared for Kernel<H, P> {
    type Host = H;

    #[inline]
    fn store(&self) -> &Store<H> {
        &self.store
    }
}

impl<H: Host, P: Placement> Kernel<H, P> {
    #[inline]
    pub(super) fn table(&self) -> &Table {
        &self.store.table
    }

    /// The classes that the data plane may serve `requirement` from.
    #[inline]
    pub(super) fn scope(&self, requirement: ProfileId) -> Scope<'static> {
        Scope::fitting(requirement, self.mode)
    }

    /// The free slots whose own profile is `own`.
    pub(super) fn free_slots(&self, own: ProfileId) -> usize {
        let census = self.table().census();
        match own {
            ProfileId::UNKNOWN => 0,
            ProfileId::ANY => census.any_classes().map(|class| census.tidily(class)).sum(),
            _ => census.of_profile(own),
        }
    }

    /// Claims the slot that the placement proposes, or else the first.
    #[inline(always)]
    pub(super) fn pick(&self, scope: Scope<'_>, hint: &Hint, home: Home<'_>) -> Option<Claim> {
        let claim = match self.propose(scope, hint, home) {
            Some(slot) => self.claim_proposed(slot, scope, hint, home)?,
            None => self.table().claim_first(scope, home)?,
        };
        // SAFETY: it has just been claimed.
        unsafe { self.notify_acquired(claim) };
        Some(claim)
    }

    /// The same for the driver, as one of the claims that share `scan`.
    #[inline]
    pub(super) fn pick_next(
        &self,
        scope: Scope<'_>,
        hint: &Hint,
        scan: &mut Scan,
    ) -> Option<Claim> {
        let home = self.table().home_in(0);
        let claim = match self.propose(scope, hint, home) {
            Some(slot) => {
                *scan = Scan::default();
                self.claim_proposed(slot, scope, hint, home)?
            }
            None => scan.claim(self.table(), scope, home.shard())?,
        };
        // SAFETY: it has just been claimed.
        unsafe { self.notify_acquired(claim) };
        Some(claim)
    }

    /// The same, on a worker that `hint` does not avoid.
    #[cold]
    pub(super) fn pick_elsewhere(&self, scope: Scope<'_>, hint: &Hint) -> Option<Claim> {
        let table = self.table();
        let free = FreeSlots::new(table, scope, table.home_in(0)).except(hint);
        let claim = |slot| table.claim_proposed(slot, scope);
        let proposal = table.signal.shield(|| self.placement.propose(&free, hint)).flatten();
        let claimed = proposal.filter(|&slot| free.contains(slot)).and_then(claim);
        let claim =
            claimed.or_else(|| (0..PROPOSALS).map_while(|_| free.first()).find_map(claim))?;
        // SAFETY: it has just been claimed.
        unsafe { self.notify_acquired(claim) };
        Some(claim)
    }

    /// # Safety
    ///
    /// The caller holds the slot, which is this kernel's.
    #[inline(always)]
    pub(super) unsafe fn notify_acquired(&self, claim: Claim) {
        // SAFETY: the caller's promise.
        let slot = unsafe { SlotInfo::of_claim(self.table(), claim) };
        self.table().signal.shield(|| self.placement.on_acquire(slot));
    }

    #[inline(always)]
    fn propose(&self, scope: Scope<'_>, hint: &Hint, home: Home<'_>) -> Option<SlotRef> {
        let propose =
            move || self.placement.propose(&FreeSlots::new(self.table(), scope, home), hint);
        self.table().signal.shield(propose).flatten()
    }

    fn claim_proposed(
        &self,
        first: SlotRef,
        scope: Scope<'_>,
        hint: &Hint,
        home: Home<'_>,
    ) -> Option<Claim> {
        let later = (1..PROPOSALS).map_while(|_| self.propose(scope, hint, home));
        let mut proposals = iter::once(first).chain(later);
        let claimed = proposals.find_map(|slot| self.table().claim_proposed(slot, scope));
        claimed.or_else(|| self.table().claim_first(scope, home))
    }

    /// # Safety
    ///
    /// The caller holds the slot, which is this kernel's, and gives it up.
    #[inline(always)]
    pub(super) unsafe fn release(&self, claim: Claim) {
        let table = self.table();
        // SAFETY: the slot is held until the release below.
        let slot = unsafe {
            self.store.prefetch_content(claim.index());
            SlotInfo::of_claim(table, claim)
        };
        // The hook of a slot that is handed back is the driver's to call.
        if table.release(claim, self.clock.now()) {
            table.signal.shield(|| self.placement.on_release(slot));
        }
    }

    /// Calls a hook about a cell that the caller holds.
    #[inline]
    pub(super) fn notify(&self, hook: impl FnOnce(&P, SlotInfo), index: u32, cell: &Cell) {
        let slot = SlotInfo::of(self.table(), index, cell);
        self.table().signal.shield(|| hook(&self.placement, slot));
    }
}
