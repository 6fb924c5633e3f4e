//! Taking a slot by name, for a profile that it may not be booked to.

use super::parts::Parts;
use super::status::{SlotState, SlotStatus};
use crate::fit::ProfileId;
use crate::ids::{Host, SlotRef};
use crate::placement::Placement;
use crate::pool::error::ReserveError;
use crate::pool::lease::OwnedLease;
use crate::table::{ProfileRef, Scope};

/// See [`Driver::reserve`](crate::Driver::reserve).
pub(super) fn reserve<H: Host, P: Placement>(
    parts: &mut Parts<H, P>,
    slot: SlotRef,
    profile: &ProfileRef,
) -> Result<OwnedLease<H, P>, ReserveError> {
    let (kernel, table) = (parts.kernel(), parts.table());
    // Only the driver changes a class, so this one holds until the claim.
    let class = table.get(slot.index).ok_or(ReserveError::Gone)?.class();
    if profile.pool != table.id || !class.own().fits(profile.id) {
        let status = SlotStatus::at(parts, slot.index).filter(|status| status.slot == slot);
        return Err(match status.map(|status| status.state) {
            None => ReserveError::Gone,
            Some(SlotState::Leased) => ReserveError::Leased,
            Some(SlotState::Free { .. }) => ReserveError::Mismatch,
        });
    }
    let index = table.claim_named(slot, Scope::EVERY)?.index();
    kernel.notify(P::on_acquire, index, table.cell(index));
    let booking = class.booking();
    if kernel.mode.booking(class.own(), profile.id) != booking {
        parts.command(|parts| {
            let books = &mut parts.records.books;
            books.ledger_mut().open(profile);
            parts.inventory.book(index, profile.id, books.ledger_mut());
            if booking != ProfileId::ANY {
                books.change_hosts_demand(profile.id, |slots| slots.saturating_sub(1));
                books.change_hosts_demand(booking, |slots| slots + 1);
            }
        });
    }
    Ok(parts.lessor.owned(index))
}
