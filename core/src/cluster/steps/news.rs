//! Taking in the pool's events, and passing them on to the host.

use super::Parts;
use crate::cluster::agenda::Timer;
use crate::cluster::books::{Books, ShapeId, SlotId, State};
use crate::cluster::event::ClusterEvent;
use crate::cluster::fleet::{Use, WorkerId};
use crate::cluster::link::Setup;
use crate::{Cause, Demand, Event, Obstacle, Profile, WorkerRef};

/// Any slot or worker may be gone afterwards.
pub(in crate::cluster) fn absorb<S: Setup>(parts: &mut Parts<S>) {
    while let Some(event) = parts.link.next_event() {
        match event {
            Event::Returned(ref slot) if stays(parts, slot.id, slot.cause) => {
                // It can be refused all the same, since the call may read of a block.
                if parts.link.driver.restore(slot.copy()).is_ok() {
                    take_back(&mut parts.books, slot.id, State::Lent, State::Idle);
                    continue;
                }
                merge(parts, slot.id);
            }
            Event::Returned(ref slot) => {
                merge(parts, slot.id);
                if slot.cause == Cause::Drained {
                    look_at(parts, slot.worker());
                }
            }
            Event::LeaseLost(ref lease) => merge(parts, lease.id),
            Event::WorkerLost { worker, .. } => {
                parts.books.fleet.find(worker).inspect(|&worker| lose(parts, worker));
            }
            Event::WorkerBlocked { ref id, .. } | Event::WorkerUnblocked { ref id } => {
                parts.link.driver.worker(id).inspect(|&worker| look_at(parts, worker));
            }
            Event::Demand(demand) => {
                note_demand(parts, demand);
                continue;
            }
            Event::Timer(_) => {}
        }
        #[cfg(feature = "metrics")]
        if let Some(meter) = parts.link.driver.meter() {
            meter.count_event(&event);
        }
        parts.link.events.push_back(ClusterEvent::Pool(event));
    }
}

/// Opens or closes a worker, as the pool takes its offers or not.
pub(in crate::cluster) fn look_at<S: Setup>(parts: &mut Parts<S>, worker: WorkerRef) {
    if let Some(id) = parts.books.fleet.find(worker) {
        parts.agenda.comebacks.start_afresh();
        parts.books.set_open(id, parts.link.driver.takes_offers(worker));
    }
}

/// How many more free slots of the shape are to be kept warm.
pub(super) fn lacking_warm<S: Setup>(parts: &Parts<S>, shape: ShapeId) -> usize {
    parts.books.shapes[shape].upkeep().warm.saturating_sub(free(parts, shape))
}

/// How many it has beyond those.
pub(super) fn spare<S: Setup>(parts: &Parts<S>, shape: ShapeId) -> usize {
    match (parts.books.shapes[shape].idle(), parts.books.shapes[shape].upkeep().warm) {
        (idle, 0) => idle,
        (_, warm) => free(parts, shape).saturating_sub(warm),
    }
}

/// The pool is asked, since the books do not see `try_acquire`.
fn free<S: Setup>(parts: &Parts<S>, shape: ShapeId) -> usize {
    let shape = &parts.books.shapes[shape];
    parts.link.pool.free_slots(parts.link.own(shape.requirement())).saturating_sub(shape.kept())
}

/// Has a slot that is still in one state be in another.
pub(super) fn take_back(books: &mut Books, name: u64, from: State, to: State) {
    let slot = books.slots.find(name).filter(|&slot| books.slots[slot].state == from);
    slot.inspect(|&slot| books.set_state(slot, to));
}

/// Whether a slot that the pool has returned is to stay all the same.
fn stays<S: Setup>(parts: &Parts<S>, name: u64, cause: Cause) -> bool {
    parts.books.slots.find(name).map(|id| &parts.books.slots[id]).is_some_and(|slot| {
        let is_wanted = match (cause, slot.state) {
            (Cause::Recut, State::Lent) | (Cause::Idle, State::Kept(_)) => true,
            (Cause::Idle, State::Idle | State::Pooled) => {
                parts.books.shapes[slot.shape].upkeep().warm > 0
                    && lacking_warm(parts, slot.shape) > 0
            }
            _ => false,
        };
        is_wanted && parts.link.driver.takes_offers(parts.books.fleet[slot.worker].handle())
    })
}

fn merge<S: Setup>(parts: &mut Parts<S>, name: u64) {
    parts.books.slots.find(name).inspect(|&slot| remove(parts, slot));
}

/// Gives the room of a slot that is not in the pool back to its worker.
pub(super) fn remove<S: Setup>(parts: &mut Parts<S>, slot: SlotId) {
    let slot = parts.books.remove_slot(slot);
    if let Some(age) = parts.books.shapes[slot.shape].upkeep().max_age {
        parts.agenda.timers.remove(&(slot.cut_at + age, Timer::Aged(slot.name)));
    }
    parts.agenda.claims.forget(slot.name);
    if parts.books.fleet[slot.worker].load(Use::Cut).is_zero() {
        parts.scaling.note_idle(slot.worker, parts.now);
    }
}

fn lose<S: Setup>(parts: &mut Parts<S>, worker: WorkerId) {
    parts.agenda.comebacks.start_afresh();
    parts.books.set_open(worker, false);
    // A new leader has no event for a free slot.
    let left = Vec::from_iter(parts.books.slots.on(worker).map(|(id, _)| id));
    left.into_iter().for_each(|slot| remove(parts, slot));
    parts.scaling.remove(worker);
    parts.books.remove_worker(worker);
}

fn note_demand<S: Setup>(parts: &mut Parts<S>, demand: Demand) {
    let Some(missing) = &mut parts.missing else { return };
    *missing = 0;
    for wanted in demand.profiles {
        if *wanted.profile == Profile::Unknown {
            *missing = wanted.missing;
        } else {
            let obstacle =
                Obstacle::Unsupported("this cluster cuts only default slots, for \"unknown\"");
            parts
                .link
                .events
                .push_back(ClusterEvent::Impossible { profile: wanted.profile, obstacle });
        }
    }
}
