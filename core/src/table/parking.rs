//! Releasing a slot, and taking it again, without touching its cell.
//!
//! In a large pool a cell is seldom in the cache. So a release *parks* its slot in a ring, and
//! leaves the cell `Leased`. The slot is free all the same, and whoever takes the entry holds it.
//!
//! An *eviction* turns a parked slot into one that its cell calls free. The slot can be had at
//! every step, so a thread that stalls on the way never makes a reserve fail:
//!
//! 1. The evictor marks the entry as leaving, which ends the race over the ring's word.
//! 2. Whoever sees the mark may *settle* it: copy the stamp, free the cell and flag it `SETTLED`.
//! 3. The evictor lists the cell, replaces the entry, and clears the flag.
//!
//! The flag says that the mark is spent, should the slot be claimed before step 3. Such a claim is
//! never parked, so a cell has one entry at most.

use super::cell::{Cell, Released, State, Word};
use super::claim::Claim;
use super::class::ClassId;
use super::ring::{Entry, Ring, Spot};
use super::slots::Table;
use crate::time::Timestamp;

/// An eviction starts to fetch the cell of the one that is so many releases away.
const LOOKAHEAD: u32 = 8;

/// The parked slots of one class.
#[derive(Clone, Copy)]
pub(crate) struct Parking<'table> {
    table: &'table Table,
    class: ClassId,
}

impl<'table> Parking<'table> {
    #[inline(always)]
    pub(super) fn new(table: &'table Table, class: ClassId) -> Self {
        Self { table, class }
    }

    /// Whether a slot that is released at `now` can be parked, with no more questions asked.
    #[inline(always)]
    pub(super) fn is_plain(self, ring: &Ring, now: Timestamp) -> bool {
        self.table.is_calm() && ring.reaches(now)
    }

    /// Whether the slot at `index` can be parked, if need be once the ring is prepared for it.
    #[inline]
    pub(super) fn admits(self, ring: &Ring, index: u32, now: Timestamp) -> bool {
        self.is_plain(ring, now) || self.prepare(ring, index, now)
    }

    /// Releases a slot that the caller's home `ring` admits, as [`Table::release`] does.
    #[inline(always)]
    pub(super) fn park(self, ring: &Ring, claim: Claim, now: Timestamp) -> bool {
        if !ring.advance().fill(Entry::parked(claim.index(), now)) {
            return self.park_over_oldest(ring, claim, now);
        }
        self.confirm(ring, claim.index());
        true
    }

    /// Takes the newest slot of the caller's home `ring`.
    #[inline(always)]
    pub(super) fn take_top(self, ring: &Ring) -> Option<Claim> {
        let spot = ring.top();
        self.take(spot).inspect(|_| spot.retreat())
    }

    /// The same, but it gives up unless the table is calm, and so calls nothing.
    #[inline(always)]
    pub(super) fn take_top_if_calm(self, ring: &Ring) -> Option<Claim> {
        let spot = ring.top();
        self.take_if(spot, |_| self.table.is_calm()).inspect(|_| spot.retreat())
    }

    /// Takes the slot of one cell, if it is parked.
    pub(super) fn take_named(self, index: u32) -> Option<Claim> {
        let spot = self.find(index)?;
        let claim = self.take(spot)?;
        spot.retreat_if_top();
        Some(claim)
    }

    /// Takes a slot if it is still parked. If it is leaving, its cell calls it free afterwards.
    pub(super) fn take_or_settle(self, spot: Spot<'_>) -> Option<Claim> {
        let claim = self.take(spot);
        match claim {
            // The next search of this ring should begin below.
            Some(_) => spot.retreat(),
            None => _ = spot.if_leaving().map(|spot| self.help(spot)),
        }
        claim
    }

    /// Takes a parked slot, unless it is promised or recalled.
    #[inline(always)]
    fn take(self, spot: Spot<'_>) -> Option<Claim> {
        self.take_if(spot, |index| self.table.is_calm() || self.is_open(index))
    }

    /// `is_open` runs between the read of the word and the CAS. So a slot is only ever taken if it
    /// was there to be had at some moment of the call.
    #[inline(always)]
    fn take_if(self, spot: Spot<'_>, is_open: impl FnOnce(u32) -> bool) -> Option<Claim> {
        let index = spot.entry.index();
        (spot.entry.is_parked() && is_open(index) && spot.take())
            .then(|| Claim::new(index, self.class, true))
    }

    /// Has the slot's cell call it free, and says so, unless the entry has been taken.
    fn evict(self, spot: Spot<'_>) -> bool {
        if spot.entry.is_parked() {
            let is_evicted = self.displace(spot, Entry::EMPTY);
            if is_evicted {
                spot.retreat_if_top();
            }
            return is_evicted;
        }
        self.help(spot);
        true
    }

    /// The same, even if another thread has marked the slot since its word was read.
    pub(super) fn evict_surely(self, spot: Spot<'_>) {
        if !self.evict(spot)
            && let Some(spot) = spot.if_leaving()
        {
            self.help(spot);
        }
    }

    /// The word of a cell, once its slot is not parked. So `Leased` means that the slot was held at
    /// some moment of the call. It goes round again only when another thread has moved the slot.
    ///
    /// `evicted` hears the class of each slot that it had to evict. That may have hidden the slot from
    /// the driver's count, so any other caller must then report it.
    pub(super) fn unpark(
        table: &Table,
        index: u32,
        cell: &Cell,
        evicted: impl Fn(ClassId),
    ) -> Word {
        loop {
            let word = cell.word();
            let parking = Parking::new(table, cell.class());
            match word.may_be_parked().then(|| parking.find(index)).flatten() {
                Some(spot) if parking.evict(spot) => evicted(parking.class),
                None if cell.word() == word => return word,
                _ => {}
            }
        }
    }

    /// Since when the cell's slot has been free, in its cell or parked.
    pub(super) fn free_since(table: &Table, index: u32, cell: &Cell) -> Option<Timestamp> {
        loop {
            let word = cell.word();
            let find = || Parking::new(table, cell.class()).find(index);
            let since = match word.may_be_parked().then(find).flatten().map(Spot::stamp) {
                Some(None) => continue,
                Some(stamp) => stamp,
                None => word.is(State::Free).then(|| cell.stamp()),
            };
            if cell.word() == word {
                return since;
            }
        }
    }

    /// Evicts the slots that were parked by `cutoff`, and gives the stamp of the oldest one left.
    /// That is zero if another thread is moving one, which may then have to be looked for again. It
    /// is for the driver, and so reports nothing.
    pub(crate) fn evict_up_to(self, cutoff: Option<Timestamp>) -> Option<Timestamp> {
        let stays = |spot: Spot<'_>| match spot.stamp() {
            Some(stamp) if Some(stamp) > cutoff && spot.entry.is_parked() => Some(stamp),
            Some(_) if self.evict(spot) && spot.entry.is_parked() => None,
            _ => Some(Timestamp::ZERO),
        };
        self.table.free_set(self.class)?.rings.occupied().filter_map(stays).min()
    }

    pub(super) fn find(self, index: u32) -> Option<Spot<'table>> {
        let rings = &self.table.free_set(self.class)?.rings;
        rings.each(rings.in_use(), 0).find_map(|ring| ring.find(index))
    }

    /// Whether a slot of this class may be parked or taken, although the table is not calm.
    #[cold]
    fn is_open(self, index: u32) -> bool {
        !self.table.gates.is_closed(self.class) && !self.is_recalled(index)
    }

    fn is_recalled(self, index: u32) -> bool {
        self.table.alerts.is_raised(index) && self.table.cell(index).word().goes_to_owner()
    }

    /// Says whether the slot can be parked after all.
    #[cold]
    fn prepare(self, ring: &Ring, index: u32, now: Timestamp) -> bool {
        if !ring.reaches(now) {
            ring.occupied().for_each(|spot| self.evict_surely(spot));
            ring.extend_to(now);
            self.table.report_if_wanted(self.class);
        }
        ring.reaches(now) && self.is_open(index)
    }

    /// Sees to what may have changed while the slot was being parked.
    #[inline(always)]
    fn confirm(self, ring: &Ring, index: u32) {
        // In this order: a recall that has passed over the ring as unknown is then seen, even if
        // another thread has made the ring known since.
        if !(ring.is_known() && self.table.is_calm()) {
            self.follow_up(ring, index);
        }
    }

    #[cold]
    fn follow_up(self, ring: &Ring, index: u32) {
        let table = self.table;
        if !ring.is_known() {
            ring.make_known(|| {
                table.set_of(self.class).rings.mark(ring.shard());
                table.stock.mark(self.class);
            });
        }
        if self.is_recalled(index) {
            Self::unpark(table, index, table.cell(index), |class| table.report_if_wanted(class));
        }
        table.report_if_wanted(self.class);
    }

    /// Parks in a ring that is full. If another thread is at that word, the cell takes the slot.
    #[inline(never)]
    fn park_over_oldest(self, ring: &Ring, claim: Claim, now: Timestamp) -> bool {
        let spot = ring.top();
        self.table.prefetch_cell(spot.index_ahead(LOOKAHEAD));
        if !self.displace(spot, Entry::parked(claim.index(), now)) {
            return self.table.release_to_cell(claim, now);
        }
        self.confirm(ring, claim.index());
        true
    }

    /// Evicts a parked slot and puts `entry` in its place. Says whether it did.
    #[inline(always)]
    fn displace(self, spot: Spot<'_>, entry: Entry) -> bool {
        let Some(marked) = spot.mark() else { return false };
        let index = spot.entry.index();
        let cell = self.table.cell(index);
        self.settle(marked.spot(), cell);
        self.table.list_one(index, cell, self.class);
        marked.replace(entry);
        cell.end_eviction();
        true
    }

    /// Settles the mark of another thread.
    fn help(self, spot: Spot<'_>) {
        // The mark may be gone before the cell is on its list, so the driver's round can miss both.
        if self.settle(spot, self.table.cell(spot.entry.index())) == Some(Released::Unfiled) {
            self.table.signal.raise();
        }
    }

    /// Releases a slot that is marked as leaving to its `cell`, unless another thread has.
    #[inline(always)]
    fn settle(self, spot: Spot<'_>, cell: &Cell) -> Option<Released> {
        let mut word = cell.word();
        // The mark is read again after the word. A CAS from that word then proves that it was the
        // word of the lease that was parked, and not of a later one.
        while word.may_be_parked()
            && let Some(stamp) = spot.stamp()
        {
            // Once the slot is settled the horizon may move, and the stamp would then read too late.
            if cell.word() == word {
                cell.raise_stamp(stamp);
            }
            match cell.settle(word) {
                Ok(released) => {
                    self.table.pass_on(spot.entry.index(), cell, released);
                    return Some(released);
                }
                Err(found) => word = found,
            }
        }
        None
    }
}
