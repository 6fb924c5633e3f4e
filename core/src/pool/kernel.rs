//! The table joined to a placement and a clock: all that a lease needs.

use std::iter;

use super::counts::Gauges;
use crate::fit::{Mode, ProfileId};
use crate::ids::{Host, SlotRef};
use crate::placement::{FreeSlots, Hint, Placement, SlotInfo};
use crate::table::{Cell, Claim, Home, Scope, Shared, Store, Table};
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

    /// Claims the slot that the placement proposes, or else the first.
    #[inline(always)]
    pub(super) fn pick(&self, scope: Scope<'_>, hint: &Hint, home: Home<'_>) -> Option<Claim<'_>> {
        let claim = match self.propose(scope, hint, home) {
            Some(slot) => self.claim_proposed(slot, scope, hint, home)?,
            None => self.table().claim_first(scope, home)?,
        };
        self.notify(P::on_acquire, claim.index, claim.cell);
        Some(claim)
    }

    #[inline(always)]
    fn propose(&self, scope: Scope<'_>, hint: &Hint, home: Home<'_>) -> Option<SlotRef> {
        let propose =
            move || self.placement.propose(&FreeSlots::new(self.table(), scope, home.shard), hint);
        self.table().signal.shield(propose).flatten()
    }

    fn claim_proposed(
        &self,
        first: SlotRef,
        scope: Scope<'_>,
        hint: &Hint,
        home: Home<'_>,
    ) -> Option<Claim<'_>> {
        let later = (1..PROPOSALS).map_while(|_| self.propose(scope, hint, home));
        let mut proposals = iter::once(first).chain(later);
        let claimed = proposals.find_map(|slot| self.table().claim_named(slot, scope).ok());
        claimed.or_else(|| self.table().claim_first(scope, home))
    }

    #[inline(always)]
    pub(super) fn release(&self, index: u32) {
        let table = self.table();
        let cell = table.get_recent(index).expect("cells are never removed");
        // Before the clock is read, so that a miss on the cell overlaps with that.
        let slot = SlotInfo::of(table, index, cell);
        // The hook of a slot that is handed back is the driver's to call.
        if table.release(Claim { index, cell }, self.clock.now()) {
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
