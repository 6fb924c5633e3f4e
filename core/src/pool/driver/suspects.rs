//! Blocking the workers that jobs suspect, without starving the pool.
//!
//! A job may be wrong about a worker, and cannot see what the others need. So at most half of the
//! workers are blocked on suspicion, and a block is lifted if someone cannot do without its worker.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use smallvec::SmallVec;

use super::budget::Budget;
use super::inventory::Block;
use super::parts::Parts;
use super::timers::Timer;
use crate::fit::{Needs, PerProfile, ProfileId, ProfileSet};
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::mailbox::{ClientId, Ground};
use crate::time::Timestamp;

/// A block is lifted once two reviews running have found that it starves someone. So an elastic
/// host has this long to bring a better worker.
const REVIEW_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Suspect {
    /// Who suspects it, why, and until when.
    charges: SmallVec<[((ClientId, Ground), Timestamp); 1]>,
    was_needed: bool,
    /// Its block was lifted, and it is not blocked again before that would have ended.
    spared_until: Timestamp,
}

impl Suspect {
    fn until(&self) -> Timestamp {
        self.charges.iter().map(|&(_, until)| until).max().unwrap_or(Timestamp::ZERO)
    }
}

#[derive(Default)]
pub(super) struct Suspects {
    by_worker: BTreeMap<WorkerRef, Suspect>,
    has_timer: bool,
}

impl Suspects {
    /// Takes a client's word on a worker, in place of its last one on the same ground.
    pub(super) fn charge<H: Host, P: Placement>(
        &mut self,
        parts: &mut Parts<H, P>,
        (worker, until): (WorkerRef, Timestamp),
        by: (ClientId, Ground),
        sweep: &mut Budget,
    ) {
        let Parts { inventory, records, .. } = parts;
        let Some(index) = inventory.resolve(worker) else { return };
        let (now, suspect) = (records.timers.now(), self.by_worker.entry(worker).or_default());
        suspect.charges.retain(|&mut (other, until)| other != by && until > now);
        suspect.charges.push((by, until));
        inventory.shorten_block(index, suspect.until(), &mut records.timers);
        if !mem::replace(&mut self.has_timer, true) {
            records.timers.arm(REVIEW_EVERY, Timer::Review);
        }

        let (id, blocked) = (inventory.worker_id(index).clone(), inventory.blocked_count());
        let has_room = blocked == 0 || 2 * (blocked + 1) <= inventory.worker_count();
        if suspect.spared_until <= now && (has_room || inventory.is_blocked(&id)) {
            inventory.workers(records).block(id, (until, Block::Guarded), sweep);
        }
    }

    /// Lifts the blocks that starve someone, and forgets those that have ended.
    pub(super) fn review<H: Host, P: Placement>(&mut self, parts: &mut Parts<H, P>) {
        let now = parts.records.timers.now();
        self.by_worker.retain(|&worker, suspect| {
            suspect.until().max(suspect.spared_until) > now
                && parts.inventory.resolve(worker).is_some()
        });
        let starving = self.starving(parts);
        for (worker, suspect) in &mut self.by_worker {
            let own = parts.table().workers.only_profile(worker.index).unwrap_or(ProfileId::ANY);
            let is_needed = starving.iter().any(|requirement| own.fits(requirement));
            if mem::replace(&mut suspect.was_needed, is_needed) && is_needed {
                (suspect.spared_until, suspect.was_needed) = (suspect.until(), false);
                parts.inventory.shorten_block(worker.index, now, &mut parts.records.timers);
            }
        }
        self.has_timer = !self.by_worker.is_empty();
        if self.has_timer {
            parts.records.timers.arm(REVIEW_EVERY, Timer::Review);
        }
    }

    /// The requirements for which somebody could not get enough slots, however long it waited.
    fn starving<H: Host, P: Placement>(&self, parts: &Parts<H, P>) -> ProfileSet {
        let (ledger, mut starving) = (parts.records.books.ledger(), ProfileSet::default());
        if parts.waitlist.len() == 0 && !ledger.has_lacking() {
            return starving;
        }
        let leaving = self.leaving(parts);
        let supply = |own| ledger.attainable(own).saturating_sub(leaving.of(own));
        let is_optional = |arrival| {
            let waiting = parts.waitlist.get(arrival);
            waiting.is_some_and(|(_, waiting)| waiting.hint(arrival).is_optional())
        };
        for (needs, mut arrivals) in parts.waitlist.kinds() {
            if needs.shortage(supply).is_some() && !arrivals.all(is_optional) {
                needs.profiles().for_each(|profile| starving.insert(profile));
            }
        }
        for entry in ledger.entries().filter(|entry| entry.lacking() > 0) {
            if Needs::of(entry.profile().id, entry.lacking()).shortage(supply).is_some() {
                starving.insert(entry.profile().id);
            }
        }
        starving
    }

    /// The slots that count as attainable, but will go back to a blocked worker when released.
    fn leaving<H: Host, P: Placement>(&self, parts: &Parts<H, P>) -> PerProfile<usize> {
        let (table, mut leaving) = (parts.table(), PerProfile::<usize>::default());
        let extents = self.by_worker.keys().flat_map(|worker| table.workers.extents(worker.index));
        for index in extents.flat_map(|(_, cells)| cells) {
            if table.cell(index).word().is_in_pool()
                && parts.inventory.recall_of(index).is_some()
                && !parts.records.books.is_held_indefinitely(index)
            {
                *leaving.get_mut(table.cell(index).class().own()) += 1;
                *leaving.get_mut(ProfileId::UNKNOWN) += 1;
            }
        }
        leaving
    }
}
