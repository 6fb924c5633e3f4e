//! Turning room into slots in the pool, and slots into leases.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Parts, news};
use crate::cluster::agenda::Timer;
use crate::cluster::books::{AskId, Books, MemberId, Piece, ShapeId, Slot, SlotId, State};
use crate::cluster::event::{ClusterEvent, Cut};
use crate::cluster::fleet::{Load, Use, WorkerId};
use crate::cluster::link::Setup;
use crate::{Cause, GrantError, RequestId};

/// Slots by name, since any call on the pool may take one away.
pub(super) type Names = SmallVec<[u64; 2]>;

/// What becomes of warm slots that are in the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Warm {
    Merge,
    Keep,
}

/// Gives the client these pieces as slots: for its request, or else to be kept for its declarations. If
/// that fails, the books have learnt why, and it waits on.
pub(super) fn deliver<S: Setup>(
    parts: &mut Parts<S>,
    (client, ask, request): (MemberId, AskId, Option<RequestId>),
    pieces: &[Piece],
) {
    let is_indefinite = parts.books.asks[ask].wish().is_indefinite;
    let state =
        request.map_or(State::Kept(client), |_| State::Held { client, is_indefinite, claim: None });
    // First those that exist, or they could be merged to make room for the others.
    let reused = SmallVec::<[_; 2]>::from_iter(pieces.iter().map(|it| reuse(parts, it, state)));
    let mut names = Names::new();
    for (piece, reused) in pieces.iter().zip(&reused) {
        let Some(name) = reused.or_else(|| cut(parts, piece, state, Warm::Merge)) else { break };
        names.push(name);
    }
    parts.books.members.note_served(client);
    let is_granted = |it| grant(parts, (client, ask, it), &names);
    if names.len() < pieces.len() || !request.is_none_or(is_granted) {
        let names = names.into_iter().chain(reused.into_iter().flatten());
        names.for_each(|name| news::take_back(&mut parts.books, name, state, State::Idle));
    }
}

/// Grants a request these slots, in their order among those of each shape. Says whether it has them.
pub(super) fn grant<S: Setup>(
    parts: &mut Parts<S>,
    (client, ask, request): (MemberId, AskId, RequestId),
    names: &[u64],
) -> bool {
    let Some(names) = in_order(parts, request, names) else { return false };
    let slots = names.iter().map_while(|name| parts.link.pool.find(name));
    let slots = SmallVec::<[_; 2]>::from_iter(slots);
    let outcome = match slots.len() < names.len() {
        true => Err(GrantError::NotFree(slots.len())),
        false => parts.link.desk().grant(request, &slots),
    };
    match outcome {
        Err(GrantError::NotFree(position)) => retire(parts, names[position], Cause::Recut),
        _ => parts.books.remove_request(client, ask, request),
    }
    // One that follows its share may be granted slots again and again, and still go round in a circle.
    if parts.books.clients[client].lines().is_empty() {
        parts.agenda.comebacks.forgive(client);
    }
    outcome.is_ok()
}

/// `None` if a slot has gone.
fn in_order<S: Setup>(parts: &mut Parts<S>, request: RequestId, names: &[u64]) -> Option<Names> {
    let (Books { slots, shapes, .. }, desk) = (&parts.books, parts.link.desk());
    let Some(request) = desk.request(request).filter(|_| names.len() > 1) else {
        return Some(names.into());
    };
    let mut by_shape = BTreeMap::<ShapeId, Vec<u64>>::new();
    for &name in names.iter().rev() {
        by_shape.entry(slots[slots.find(name)?].shape).or_default().push(name);
    }
    let wanted =
        request.parts().flat_map(|(profile, slots, _)| repeat_n(shapes.find(profile), slots));
    wanted.map(|shape| by_shape.get_mut(&shape?)?.pop()).collect()
}

/// Has a slot leave that no client holds. If the host has taken it, the books learn so, and one that was only
/// to be cut anew then stays.
pub(super) fn retire<S: Setup>(parts: &mut Parts<S>, name: u64, cause: Cause) {
    parts.link.retire(name, cause);
    news::absorb(parts);
    parts.books.slots.find(name).inspect(|&slot| parts.books.set_state(slot, State::Lent));
}

/// Takes an idle slot that is just this room, if there is one.
fn reuse<S: Setup>(parts: &mut Parts<S>, piece: &Piece, state: State) -> Option<u64> {
    let slots = &parts.books.slots;
    let named = piece.idle.and_then(|name| slots.find(name)).filter(|&id| slots[id].is_idle());
    let is_same = |id| (slots[id].load == piece.load).then_some(id);
    let id = named.or_else(|| parts.books.find_idle(piece.worker, piece.shape, is_same))?;
    parts.books.set_state(id, state);
    Some(parts.books.slots[id].name)
}

/// Merges as many idle slots as are in the way, those that are kept warm last, and cuts a slot.
pub(super) fn cut<S: Setup>(
    parts: &mut Parts<S>,
    piece: &Piece,
    state: State,
    warm: Warm,
) -> Option<u64> {
    let worker = piece.worker;
    while let Some(missing) = missing_for(&parts.books, worker, &piece.load)? {
        let slots = &parts.books.slots;
        let helpful =
            || slots.idle_on(worker).map(|it| it.1).filter(|it| it.load.overlaps(&missing));
        let is_spare =
            |shape| parts.books.shapes[shape].upkeep().warm == 0 || news::spare(parts, shape) > 0;
        let spare = helpful().find(|it| is_spare(it.shape));
        let name = spare.or_else(|| helpful().next().filter(|_| warm == Warm::Merge))?.name;
        retire(parts, name, Cause::Recut);
    }
    let slot = add(parts, piece.clone(), state);
    let name = parts.books.slots[slot].name;
    (offer(parts, &[slot]) == 1).then_some(name)
}

/// What the slots that exist leave too little of for `load`, if anything. `None` if the worker has closed.
fn missing_for(books: &Books, worker: WorkerId, load: &Load) -> Option<Option<Load>> {
    let worker = books.fleet.get(worker).filter(|worker| worker.is_open())?;
    let missing = load.less(&worker.facts().build.capacity().less(worker.load(Use::Cut)));
    Some((!missing.is_zero()).then_some(missing))
}

/// Enters a slot in the books, for an [`offer`]. Nothing is in its way.
pub(super) fn add<S: Setup>(parts: &mut Parts<S>, piece: Piece, state: State) -> SlotId {
    let (worker, age) = (piece.worker, parts.books.shapes[piece.shape].upkeep().max_age);
    let slot = parts.books.add_slot(piece, state, parts.now);
    let aged = Timer::Aged(parts.books.slots[slot].name);
    parts.agenda.timers.extend(age.map(|age| (parts.now + age, aged)));
    parts.scaling.note_busy(worker);
    slot
}

/// Offers the pool new slots of one worker and shape, and says how many it takes. The others are removed.
pub(super) fn offer<S: Setup>(parts: &mut Parts<S>, ids: &[SlotId]) -> usize {
    let Parts { books, link, .. } = parts;
    let Slot { worker, shape, .. } = books.slots[ids[0]];
    let (handle, own) =
        (books.fleet[worker].handle(), link.own(books.shapes[shape].requirement()).clone());
    let contents =
        || ids.iter().map(|&id| (books.slots[id].name, payload(books, &books.slots[id])));
    // A refusal holds for the rest of the offer too.
    let refused =
        link.driver.offer(handle, &own, contents()).err().map_or(0, |it| it.refused().len());
    let taken = ids.len() - refused;
    if let Some(worker_id) = link.driver.worker_id(handle) {
        let event =
            |(id, cut)| ClusterEvent::Cut { id, worker_id: S::Worker::clone(worker_id), cut };
        link.events.extend(contents().take(taken).map(event));
    }
    ids[taken..].iter().rev().for_each(|&slot| news::remove(parts, slot));
    if refused > 0 {
        // Where the pool divides the slots it may just want no more. Any other refusal would be repeated.
        let is_open = parts.missing.is_some() && parts.link.driver.takes_offers(handle);
        parts.books.set_open(worker, is_open);
    }
    news::absorb(parts);
    taken
}

fn payload(Books { fleet, shapes, .. }: &Books, slot: &Slot) -> Cut {
    let build = &fleet[slot.worker].facts().build;
    let devices =
        build.devices().filter(|kind| slot.load.at(kind.0) > 0).map(|(resource, cells)| {
            let numbers = (0..).zip(cells).filter(|&(_, cell)| slot.load.at(cell) > 0);
            (fleet.catalog().name(resource).into(), numbers.map(|it| it.0).collect())
        });
    let resources = Arc::clone(shapes[slot.shape].resources().unwrap_or(build.default_resources()));
    Cut { resources, devices: devices.collect(), number: slot.number }
}
