//! The promises that can be checked on any pool at rest.

use slotwheel::placement::Placement;
use slotwheel::{Driver, Host, Pool, Profile, SlotState, SlotStatus};

/// Checks a pool after a [`race`](crate::race), once the driver has no work left.
///
/// Its counts must agree with its slots, one by one. Unless requests are waiting, an acquire must
/// also find every free slot. Those are then released again, so their idle times start anew.
///
/// # Panics
///
/// If a promise is broken, with its number.
#[track_caller]
pub fn audit<H: Host, P: Placement>(pool: &Pool<H, P>, driver: &Driver<H, P>) {
    let free = counted_free_slots(pool, driver);
    if pool.counts().waiting > 0 {
        return;
    }
    // A slot that was accepted beyond all demand is for the driver alone to hand out.
    let open =
        free.iter().filter(|slot| **slot.booking != Profile::Any || slot.booking == slot.profile);
    let leases: Vec<_> = open.map(|slot| pool.try_acquire(slot.booking)).collect();
    let hidden = leases.iter().filter(|lease| lease.is_none()).count();
    assert!(
        hidden == 0,
        "promise 5 (a free slot is found) is broken: an acquire misses {hidden} of {} free slots",
        leases.len(),
    );
}

/// The free slots, once it is clear that the pool counts as many. This changes nothing.
#[track_caller]
pub(crate) fn counted_free_slots<'a, H: Host, P: Placement>(
    pool: &Pool<H, P>,
    driver: &'a Driver<H, P>,
) -> Vec<SlotStatus<'a, H>> {
    let slots = driver.workers().flat_map(|worker| driver.slots_of(worker));
    let (leased, free): (Vec<_>, Vec<_>) = slots.partition(|slot| slot.state == SlotState::Leased);
    let counts = pool.counts();
    assert!(
        (counts.leased, counts.free + counts.earmarked) == (leased.len(), free.len()),
        "promise 2 (no slot is lost) is broken: {} slots are leased and {} free, but the pool has \
         {counts:?}",
        leased.len(),
        free.len(),
    );
    free
}
