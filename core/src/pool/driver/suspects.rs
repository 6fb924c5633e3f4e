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
use crate::fit::{Needs, PerProfile, ProfileId};
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::ceiling::MAX_COUNT;
use crate::pool::mailbox::{ClientId, Ground};
use crate::time::Timestamp;

/// A block is lifted once two reviews running have found that it starves someone. So an elastic
/// host has this long to bring a better worker.
const REVIEW_EVERY: Duration = Duration::from_secs(10);

struct Suspect<H: Host> {
    /// The block is on this, and outlasts a registration.
    id: H::WorkerId,
    /// Who suspects it, why, and until when.
    charges: SmallVec<[((ClientId, Ground), Timestamp); 1]>,
    was_needed: bool,
    /// Its block was lifted, and it is not blocked again before that would have ended.
    spared_until: Timestamp,
}

impl<H: Host> Suspect<H> {
    fn until(&self) -> Timestamp {
        self.charges.iter().map(|&(_, until)| until).max().unwrap_or(Timestamp::ZERO)
    }
}

pub(super) struct Suspects<H: Host> {
    /// Under the last registration that has been seen.
    by_worker: BTreeMap<WorkerRef, Suspect<H>>,
    has_timer: bool,
    /// When the blocks were last reviewed for a request that was about to fail.
    last_appeal: Option<Timestamp>,
    /// A worker whose block was lifted has until then to offer its slots.
    grace_until: Timestamp,
}

impl<H: Host> Suspects<H> {
    pub(super) fn new() -> Self {
        let (by_worker, has_timer, last_appeal, grace_until) = Default::default();
        Self { by_worker, has_timer, last_appeal, grace_until }
    }

    /// Takes a client's word on a worker, in place of its last one on the same ground.
    pub(super) fn charge<P: Placement>(
        &mut self,
        parts: &mut Parts<H, P>,
        (worker, until): (WorkerRef, Timestamp),
        by: (ClientId, Ground),
        sweep: &mut Budget,
    ) {
        let Parts { inventory, records, .. } = parts;
        let Some(index) = inventory.resolve(worker) else { return };
        let (id, now) = (inventory.worker_id(index).clone(), records.timers.now());
        let (charges, was_needed, spared_until) = Default::default();
        let new = || Suspect { id: id.clone(), charges, was_needed, spared_until };
        let suspect = self.by_worker.entry(worker).or_insert_with(new);
        suspect.charges.retain(|&mut (other, until)| other != by && until > now);
        suspect.charges.push((by, until));
        inventory.shorten_block(index, suspect.until(), &mut records.timers);
        if !mem::replace(&mut self.has_timer, true) {
            records.timers.arm(REVIEW_EVERY, Timer::Review);
        }

        let blocked = inventory.blocked_count();
        let has_room = blocked == 0 || 2 * (blocked + 1) <= inventory.worker_count();
        if suspect.spared_until <= now && (has_room || inventory.is_blocked(&id)) {
            inventory.workers(records).block(id, (until, Block::Guarded), sweep);
        }
    }

    /// For the timer.
    pub(super) fn review<P: Placement>(&mut self, parts: &mut Parts<H, P>) {
        self.lift_needed(parts, false);
        self.has_timer = !self.by_worker.is_empty();
        if self.has_timer {
            parts.records.timers.arm(REVIEW_EVERY, Timer::Review);
        }
    }

    /// For a request that is about to fail for lack of slots. Says whether some may come now.
    pub(super) fn appeal<P: Placement>(&mut self, parts: &mut Parts<H, P>) -> bool {
        let now = parts.records.timers.now();
        if !self.by_worker.is_empty() && self.last_appeal.replace(now) != Some(now) {
            self.lift_needed(parts, true);
        }
        now < self.grace_until
    }

    /// Lifts as many blocks as those who starve need, if they did so last time too or it `is_urgent`.
    fn lift_needed<P: Placement>(&mut self, parts: &mut Parts<H, P>, is_urgent: bool) {
        let now = parts.records.timers.now();
        self.tidy(parts);
        let (mut missing, size) = (self.missing(parts), parts.inventory.largest_offer());
        for (&worker, suspect) in &mut self.by_worker {
            let own = blocked_profile(parts, worker);
            let mut lacks = missing.iter_mut().filter(|(_, slots)| *slots > 0);
            let relieved = lacks.find(|lack| own.is_some_and(|own| own.fits(lack.0)));
            let is_needed =
                relieved.map(|(_, slots)| *slots = slots.saturating_sub(size)).is_some();
            if (mem::replace(&mut suspect.was_needed, is_needed) || is_urgent) && is_needed {
                (suspect.spared_until, suspect.was_needed) = (suspect.until(), false);
                if parts.inventory.shorten_block(worker.index, now, &mut parts.records.timers) {
                    self.grace_until = now + REVIEW_EVERY;
                }
            }
        }
    }

    /// Forgets the suspicions that have ended, and follows the workers that have registered anew.
    fn tidy<P: Placement>(&mut self, parts: &Parts<H, P>) {
        let (table, now) = (parts.table(), parts.records.timers.now());
        for (worker, suspect) in mem::take(&mut self.by_worker) {
            table.signal.shield(|| {
                if suspect.until().max(suspect.spared_until) > now {
                    let index = parts.inventory.find_worker(&suspect.id);
                    self.by_worker
                        .insert(index.map_or(worker, |index| table.worker_at(index)), suspect);
                }
            });
        }
    }

    /// For each requirement, the most slots that somebody lacks however long it waits, and could
    /// hope to get from the blocked suspects.
    fn missing<P: Placement>(&self, parts: &Parts<H, P>) -> Vec<(ProfileId, usize)> {
        let (ledger, mut missing) = (parts.records.books.ledger(), BTreeMap::new());
        if parts.waitlist.len() == 0 && !ledger.has_expected() {
            return Vec::new();
        }
        let (leaving, blocked) = (self.leaving(parts), self.blocked_slots(parts));
        let supply = |own| ledger.attainable(own).saturating_sub(leaving.of(own));
        let shortage = |needs: &Needs| {
            let is_curable = || needs.shortage(|own| supply(own) + blocked.of(own)).is_none();
            needs.shortage(supply).filter(|_| is_curable())
        };
        let is_optional = |arrival| {
            let waiting = parts.waitlist.get(arrival);
            waiting.is_some_and(|(_, waiting)| waiting.hint(arrival).is_optional())
        };
        let requests = parts.waitlist.kinds().filter_map(|(needs, mut arrivals)| {
            shortage(needs).filter(|_| !arrivals.all(is_optional))
        });
        let minimums = ledger.entries().filter(|entry| entry.lacking() > 0);
        let minimums =
            minimums.filter_map(|entry| shortage(&Needs::of(entry.profile().id, entry.lacking())));
        for short in requests.chain(minimums) {
            let slots = missing.entry(short.profile).or_insert(0);
            *slots = (short.needed - short.available).max(*slots);
        }
        missing.into_iter().rev().collect()
    }

    /// What the blocked suspects may have to offer. The pool knows no worker's size, so each is taken
    /// to be as large as the largest, or without limit if no other worker is left.
    fn blocked_slots<P: Placement>(&self, parts: &Parts<H, P>) -> PerProfile<usize> {
        let profiles =
            || self.by_worker.keys().filter_map(|&worker| blocked_profile(parts, worker));
        let are_all = profiles().count() == parts.inventory.worker_count();
        let size = if are_all { MAX_COUNT / 2 } else { parts.inventory.largest_offer() };
        let mut slots = PerProfile::<usize>::default();
        for profile in profiles().flat_map(|own| [own, ProfileId::UNKNOWN]) {
            *slots.get_mut(profile) = (slots.of(profile) + size).min(MAX_COUNT / 2);
        }
        slots
    }

    /// The slots that count as attainable, but will go back to a blocked worker when released.
    fn leaving<P: Placement>(&self, parts: &Parts<H, P>) -> PerProfile<usize> {
        let (table, mut leaving) = (parts.table(), PerProfile::<usize>::default());
        let blocked =
            self.by_worker.keys().filter(|&&worker| blocked_profile(parts, worker).is_some());
        let extents = blocked.flat_map(|worker| table.workers.extents(worker.index));
        for index in extents.flat_map(|(_, cells)| cells) {
            if table.cell(index).word().is_in_pool()
                && !parts.records.books.is_held_indefinitely(index)
            {
                *leaving.get_mut(table.cell(index).class().own()) += 1;
                *leaving.get_mut(ProfileId::UNKNOWN) += 1;
            }
        }
        leaving
    }
}

/// The profile of the slots of a worker that is registered and blocked, or "any" if that is not known.
fn blocked_profile<H: Host, P: Placement>(
    parts: &Parts<H, P>,
    worker: WorkerRef,
) -> Option<ProfileId> {
    let index =
        parts.inventory.resolve(worker).filter(|&index| parts.inventory.is_recalled(index))?;
    // A host with a desk may cut any slot from any worker.
    let only =
        parts.table().workers.only_profile(index).filter(|_| !parts.records.outbox.has_desk());
    Some(only.unwrap_or(ProfileId::ANY))
}
