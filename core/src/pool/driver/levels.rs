//! Reading the pool's gauges off the driver's records.

use super::parts::Parts;
use super::status::ProfileCounts;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::metrics::Level;

/// Reports them if the pool has a meter, and that is due.
pub(super) fn report_if_due<H: Host, P: Placement>(parts: &mut Parts<H, P>) {
    let now = parts.records.timers.now();
    if parts.records.outbox.meter_due().is_some_and(|due| due <= now) {
        let levels =
            levels(parts).into_iter().map(|(level, count)| (level, count as f64)).collect();
        parts.records.outbox.meter().expect("it is due").report(now, levels);
    }
}

fn levels<H: Host, P: Placement>(parts: &Parts<H, P>) -> Vec<(Level, usize)> {
    let (kernel, books) = (parts.kernel(), &parts.records.books);
    let counts = kernel.gauges.snapshot(kernel.table());
    let mut levels = vec![
        (Level::Workers, counts.workers),
        (Level::WaitingRequests, counts.waiting),
        (Level::EarmarkedSlots, counts.earmarked),
    ];
    for ProfileCounts { profile, slots, .. } in ProfileCounts::all(parts).filter(|it| it.slots > 0)
    {
        let (free, name) = (kernel.free_slots(profile.id).min(slots), profile.to_string());
        levels.push((Level::FreeSlots(name.clone()), free));
        levels.push((Level::LeasedSlots(name), slots - free));
    }
    let tree = books.limits().tree();
    for queue in tree.iter() {
        let ((held, share), name) = (books.slots_of(queue), tree.name(queue));
        levels.push((Level::QueueSlots(name.into()), held));
        // Shares are not the pool's to decide if it has a desk.
        if !parts.records.outbox.has_desk() {
            levels.push((Level::QueueShare(name.into()), share));
        }
    }
    levels
}
