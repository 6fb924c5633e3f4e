//! The checks that follow every step: the pool against the books.

use slotwheel::{Counts, Mode, SlotRef, SlotState};

use crate::books::Stay;
use crate::manager::Manager;
use crate::site::Site;
use crate::supply::Kind;

/// Who, by the test's own records, is using a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// Each lease or token of a tenant is a holder by itself.
    Tenant(usize),
    Job(usize),
}

/// Promise 1.
pub(crate) fn check_holders(site: &Site<'_, impl Manager>, holdings: &[(SlotRef, Holder)]) {
    for (position, &(slot, holder)) in holdings.iter().enumerate() {
        let rival = holdings[..position].iter().find(|other| other.0 == slot && other.1 != holder);
        assert!(rival.is_none(), "promise 1: {holder:?} holds the same slot as {rival:?}");
        let is_held = match site.books.stay(slot) {
            Some(stay) => stay.free_since.is_none(),
            None => site.books.lost.contains(&slot),
        };
        assert!(is_held, "promise 1: {slot:?} was freed or expired under {holder:?}");
    }
}

/// Promise 2.
pub(crate) fn check_slots<M: Manager>(site: &mut Site<'_, M>, counts: &Counts) {
    for position in 0..site.books.stays.len() {
        let mut stay = site.books.stays[position];
        let status = site.driver.slot(stay.slot);
        let status = status.unwrap_or_else(|| panic!("promise 2: {stay:?} has vanished"));
        // A grant that a cluster has begun and called off leaves a slot's stamp as it was.
        if let (true, Some(stamp), SlotState::Free { since }) =
            (M::CUTS, &mut stay.free_since, status.state)
        {
            *stamp = since.min(*stamp);
        }
        let state = stay.free_since.map_or(SlotState::Leased, |since| SlotState::Free { since });
        let shown = (*status.id, status.worker, site.kind(status.profile), status.state);
        assert_eq!(shown, (stay.id, stay.worker, stay.kind, state), "promise 2: a slot's record");
        site.books.stays[position] = Stay { booking: site.kind(status.booking), ..stay };
    }
    let (books, free) = (&site.books, site.books.free().count());
    assert_eq!(
        (counts.accepted, counts.free + counts.earmarked, counts.leased, counts.gone),
        (books.accepted, free, books.stays.len() - free, books.gone.len() as u64),
        "promise 2: accepted, free, leased and gone"
    );
    assert_eq!(counts.workers, books.workers.len(), "promise 2: the workers");
    assert_eq!(counts.panics, site.fuse.panics(), "the pool caught a panic that was not planned");
    if counts.earmarked > 0 {
        site.journal.reach("slot earmarked");
    }
}

/// The most demand that the slots, less `without`, could meet. It is found as the smallest cut,
/// which is not how the pool finds it.
fn demand_met(site: &Site<'_, impl Manager>, without: Option<SlotRef>) -> usize {
    let cut = |chosen: u32| {
        let is_chosen = |kind: Kind| chosen >> kind as u32 & 1 == 1;
        let others = site.driver.profiles().filter(|counts| !is_chosen(site.kind(&counts.profile)));
        let fitting = site.books.stays.iter().filter(|stay| {
            Some(stay.slot) != without
                && Kind::ALL.into_iter().any(|kind| is_chosen(kind) && stay.kind.fits(kind))
        });
        others.map(|counts| counts.required).sum::<usize>() + fitting.count()
    };
    (0..1 << Kind::ALL.len()).map(cut).min().unwrap()
}

/// Promise 4, for a driver that has asked for no poll by now.
pub(crate) fn check_nothing_is_overdue(site: &Site<'_, impl Manager>, counts: &Counts) {
    let (books, now) = (&site.books, site.now());
    let is_wanted = |booking| {
        let booking = site.profile(booking);
        let mut profiles = site.driver.profiles();
        books.mode == Mode::Declared
            && profiles.any(|counts| counts.profile == booking && counts.booked <= counts.required)
    };
    let due = books.free().filter(|stay| books.is_due(stay, now));
    let due = due.inspect(|_| site.journal.reach("due slot kept"));
    let is_relied_on = |slot| {
        books.mode == Mode::Declared && demand_met(site, Some(slot)) < demand_met(site, None)
    };
    let unwanted: Vec<_> =
        due.filter(|stay| !is_wanted(stay.booking) && !is_relied_on(stay.slot)).collect();
    assert!(unwanted.len() <= counts.earmarked, "promise 4: {unwanted:?} stayed until {now}");

    let silent = books.workers.iter().find(|(_, at)| **at + books.heartbeat_timeout <= now);
    assert!(silent.is_none(), "promise 4: the silent worker {silent:?} stayed until {now}");
    let late = books.timers.values().find(|&&at| at <= now);
    assert!(late.is_none(), "promise 4: the timer for {late:?} has not fired by {now}");
}
