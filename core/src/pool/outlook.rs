//! What a job can find out about its pool at once, without the driver.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use super::counts::Gauges;
use super::kernel::Kernel;
use crate::fit::{Needs, PerProfile, ProfileId};
use crate::ids::{Host, SlotRef, WorkerRef};
use crate::placement::{FreeSlots, Hint, Origin, Placement, Shortlist, SlotInfo};
use crate::table::{Scope, Table};

/// Beyond this many, some worker is taken to fit.
const WORKERS_LOOKED_AT: u32 = 1024;

/// The kernel without its types.
trait Erased: Send + Sync {
    fn table(&self) -> &Table;
    fn gauges(&self) -> &Gauges;
    fn choose(&self, held: &[SlotRef], count: usize, hint: &Hint) -> Vec<bool>;
}

/// It does not keep the pool alive, since a job that has ended may be kept for long. The kernel
/// catches all panics in the code that it runs, so none can leave it half changed.
pub(crate) struct Outlook {
    kernel: AssertUnwindSafe<Weak<dyn Erased>>,
    /// The job, if the placement wants to know it.
    origin: Option<Box<Origin>>,
}

impl Outlook {
    pub(super) fn new<H: Host, P: Placement>(
        kernel: &Arc<Kernel<H, P>>,
        origin: impl FnOnce() -> Origin,
    ) -> Self {
        let weak: Weak<Kernel<H, P>> = Arc::downgrade(kernel);
        let is_read = kernel.table().signal.shield(|| kernel.placement.reads_origin());
        let origin = (is_read == Some(true)).then(|| origin().into());
        Self { kernel: AssertUnwindSafe(weak), origin }
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }

    /// Whether that registration has ended, or never was this pool's.
    pub(crate) fn is_gone(&self, worker: WorkerRef) -> bool {
        self.kernel.upgrade().is_none_or(|kernel| is_gone(kernel.table(), worker))
    }

    /// The own profile of a slot that the caller holds.
    pub(crate) fn profile_of(&self, held: SlotRef) -> Option<ProfileId> {
        self.kernel.upgrade().map(|kernel| kernel.table().cell(held.index).class().own())
    }

    /// Whether a worker other than these may have slots for one of `needs`, in the pool or not.
    pub(crate) fn has_worker_besides(&self, needs: &Needs, workers: &[WorkerRef]) -> bool {
        let Some(kernel) = self.kernel.upgrade() else { return false };
        let (table, count) = (kernel.table(), kernel.gauges().workers.get());
        let registered = (0..WORKERS_LOOKED_AT).filter(|&index| !table.workers.is_lost(index));
        let mut seen = 0;
        let is_candidate = |index| {
            seen += 1;
            let own = table.workers.only_profile(index).unwrap_or(ProfileId::ANY);
            !workers.contains(&table.worker_at(index))
                && needs.profiles().any(|need| own.fits(need))
        };
        registered.take(count as usize).any(is_candidate) || seen < count
    }

    /// Whether slots for `needs` are free, or will be, on workers other than these.
    pub(crate) fn has_slots_elsewhere(&self, needs: &Needs, workers: &[WorkerRef]) -> bool {
        let Some(kernel) = self.kernel.upgrade() else { return false };
        let (table, mut theirs) = (kernel.table(), PerProfile::<usize>::default());
        let present = workers.iter().filter(|&&worker| !is_gone(table, worker));
        let extents = present.flat_map(|worker| table.workers.extents(worker.index));
        let cells = extents.flat_map(|(_, cells)| cells).filter_map(|index| table.get(index));
        for cell in cells.filter(|cell| cell.word().is_in_pool()) {
            *theirs.get_mut(cell.class().own()) += 1;
            *theirs.get_mut(ProfileId::UNKNOWN) += 1;
        }
        let supply = |own| kernel.gauges().attainable.get(own).saturating_sub(theirs.of(own));
        needs.shortage(supply).is_none()
    }

    /// For each slot that the caller holds, whether the placement would choose it as one of `count`
    /// if they were all free, and no others. Where it has no opinion, the first are chosen.
    pub(crate) fn choose(&self, held: &[SlotRef], count: usize) -> Vec<bool> {
        let first = || (0..held.len()).map(|position| position < count).collect();
        let hint = self.origin().cloned().map_or(Hint::new(), |job| Hint::new().with_origin(job));
        self.kernel.upgrade().map_or_else(first, |kernel| kernel.choose(held, count, &hint))
    }
}

fn is_gone(table: &Table, worker: WorkerRef) -> bool {
    worker.pool != table.id
        || table.workers.is_lost(worker.index)
        || table.workers.generation(worker.index) != Some(worker.generation)
}

impl<H: Host, P: Placement> Erased for Kernel<H, P> {
    fn table(&self) -> &Table {
        self.table()
    }

    fn gauges(&self) -> &Gauges {
        &self.gauges
    }

    /// The placement is told that the slots are released, and that each is acquired again as it is
    /// chosen. So one that goes by load sees the loads that it would have seen.
    fn choose(&self, held: &[SlotRef], count: usize, hint: &Hint) -> Vec<bool> {
        let table = self.table();
        let notify = |hook: fn(&P, SlotInfo), position: usize| {
            self.notify(hook, held[position].index, table.cell(held[position].index));
        };
        let describe = |slot: &SlotRef| SlotInfo::of(table, slot.index, table.cell(slot.index));
        let mut shortlist = Shortlist::new(held.iter().map(describe).collect());
        (0..held.len()).for_each(|position| notify(P::on_release, position));
        let mut is_chosen = vec![false; held.len()];
        for _ in 0..count.min(held.len()) {
            let free = FreeSlots::new(table, Scope::EVERY, table.home_in(0)).only(&shortlist);
            let proposal = table.signal.shield(|| self.placement.propose(&free, hint));
            let position = shortlist.take(proposal.flatten());
            is_chosen[position] = true;
            notify(P::on_acquire, position);
        }
        let others = (0..held.len()).filter(|&position| !is_chosen[position]);
        others.for_each(|position| notify(P::on_acquire, position));
        is_chosen
    }
}

impl fmt::Debug for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outlook").finish_non_exhaustive()
    }
}
