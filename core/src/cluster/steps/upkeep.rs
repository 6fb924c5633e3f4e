//! Keeping slots warm, and retiring old ones.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::cutting::Warm;
use super::{Parts, claimant, collect, cutting, news, plan, verdict};
use crate::cluster::agenda::Timer;
use crate::cluster::books::{Books, Piece, ShapeId, State, Upkeep, Wish};
use crate::cluster::choice::WorkerChoice;
use crate::cluster::event::ClusterEvent;
use crate::cluster::fleet::{Room, Tier, WorkerId};
use crate::cluster::link::Setup;
use crate::{Cause, ProfileRef};

/// Half of the profiles that a pool tells apart. Idle slots that never expire must not use them all up.
const MOST_SHAPES: usize = 512;
/// A search for room to keep warm is put off if the last has looked at more than this many in vain.
const FEW_ROOMS: usize = 16;

pub(in crate::cluster) fn set_warm<S: Setup>(
    parts: &mut Parts<S>,
    profile: &ProfileRef,
    warm: usize,
) {
    let Parts { books, scaling, link, .. } = parts;
    let shape = books.shapes.open(profile, &mut books.fleet);
    books.shapes.set_upkeep(shape, Upkeep { warm, ..books.shapes[shape].upkeep() });
    let obstacle =
        (warm > 0).then(|| verdict::obstacle(books, scaling, &Wish::declared([(shape, 1)].into())));
    link.events.extend(
        obstacle
            .flatten()
            .map(|obstacle| ClusterEvent::Impossible { profile: profile.clone(), obstacle }),
    );
}

/// It looks at every slot.
pub(in crate::cluster) fn set_max_age<S: Setup>(
    parts: &mut Parts<S>,
    profile: &ProfileRef,
    max_age: Option<Duration>,
) {
    let Parts { books, agenda, .. } = parts;
    let shape = books.shapes.open(profile, &mut books.fleet);
    let old = books.shapes[shape].upkeep();
    books.shapes.set_upkeep(shape, Upkeep { max_age, ..old });
    for (_, slot) in books.slots.iter().filter(|(_, slot)| slot.shape == shape) {
        let timer = |age| (slot.cut_at + age, Timer::Aged(slot.name));
        old.max_age.inspect(|&age| _ = agenda.timers.remove(&timer(age)));
        agenda.timers.extend(max_age.map(timer));
    }
}

/// Fires up to `budget` of the timers that are due.
pub(in crate::cluster) fn fire_timers<S: Setup>(parts: &mut Parts<S>, budget: usize) {
    for _ in 0..budget {
        let Some(&due @ (_, timer)) = parts.agenda.timers.first().filter(|it| it.0 <= parts.now)
        else {
            return;
        };
        parts.agenda.timers.remove(&due);
        match timer {
            Timer::Aged(name) => retire_aged(parts, name),
            Timer::Overdue(name) => collect::give_up_on(parts, name),
        }
    }
}

fn retire_aged<S: Setup>(parts: &mut Parts<S>, name: u64) {
    let Some(slot) = parts.books.slots.find(name) else { return };
    let State::Held { claim, .. } = parts.books.slots[slot].state else {
        return cutting::retire(parts, name, Cause::Aged);
    };
    parts.link.retire(name, Cause::Aged);
    if let Some(handle) = parts.link.pool.find(&name).filter(|_| claim.is_none()) {
        parts.link.desk().recall(handle, Cause::Aged, None);
    }
}

/// Merges up to `budget` idle slots of shapes that nobody has asked for lately, while there are too many.
/// Says whether that was enough.
pub(in crate::cluster) fn shed_shapes<S: Setup>(parts: &mut Parts<S>, budget: usize) -> bool {
    (0..budget).any(|_| {
        let Books { shapes, slots, fleet, .. } = &mut parts.books;
        shapes.tidy(fleet);
        let stalest = shapes
            .stalest_beyond(MOST_SHAPES)
            .and_then(|it| shapes[it].idle_before(u64::MAX).next());
        stalest
            .map(|(_, slot)| slots[slot].name)
            .map(|it| cutting::retire(parts, it, Cause::Recut))
            .is_none()
    })
}

/// Cuts up to `budget` slots for each shape that has too few free. Says whether that was enough for all
/// that there is room for.
pub(in crate::cluster) fn warm_up<S: Setup>(parts: &mut Parts<S>, budget: usize) -> bool {
    let state = if parts.missing.is_some() { State::Pooled } else { State::Idle };
    let (mut is_done, mut left) = (true, 0_usize);
    for shape in parts.books.shapes.warm().clone() {
        let lacking = news::lacking_warm(parts, shape);
        let cut = |_: &usize| {
            let Some(piece) = find_room(parts, shape) else { return false };
            // Or `try_acquire` could starve a large request, by using up warm slots.
            let gives_way = claimant::stuck_in_order(&parts.books)
                .iter()
                .any(|it| collect::wait(parts, it, &[piece.worker]));
            is_done &= !gives_way;
            !gives_way && cutting::cut(parts, &piece, state, Warm::Keep).is_some()
        };
        let added = (0..lacking.min(budget)).take_while(cut).count();
        is_done &= added < budget;
        left = left.saturating_add(lacking - added);
    }
    // Nothing else tells that `try_acquire` calls for another worker.
    if std::mem::replace(&mut parts.agenda.lacking_warm, left) < left {
        parts.books.note_change();
    }

    is_done
}

/// Uncut room, or that of idle slots which are not kept warm themselves.
fn find_room<S: Setup>(parts: &mut Parts<S>, shape: ShapeId) -> Option<Piece> {
    let Parts { books, choice, .. } = parts;
    books.fleet.relist(|room| choice.rank(room));
    let need = books.shapes[shape].need()?;
    if let piece @ Some(_) = plan::choose(books, choice, (shape, need, Tier::Uncut), |_| true) {
        return piece;
    }
    let (books, need) = (&parts.books, parts.books.shapes[shape].need()?);
    let has_spare = || books.shapes.beyond_warm().any(|it| news::spare(parts, it) > 0);
    (parts.agenda.warming.is_due(books.changes(), parts.now) && has_spare()).then_some(())?;
    let (cut, looks) =
        (|room: &Room<'_>| beside_warm(parts, room.worker()).cut(need), Cell::new(0));
    let suits = |room: &Room<'_>| {
        looks.set(looks.get() + 1);
        cut(room).is_some()
    };
    let room =
        books.fleet.rooms((books.shapes[shape].view(), Tier::Idle), need.least(), &suits).next();
    let way = room.and_then(|room| cut(&room));
    if way.is_none() && looks.get() > FEW_ROOMS {
        parts.agenda.warming.note_search(looks.get() * FEW_ROOMS, books.changes(), parts.now);
    }
    way.map(|way| plan::piece(way, shape))
}

fn beside_warm<S: Setup>(parts: &Parts<S>, worker: WorkerId) -> Room<'_> {
    let (mut room, mut spare) = (parts.books.fleet[worker].room(Tier::Idle), BTreeMap::new());
    for (_, slot) in parts.books.slots.idle_on(worker) {
        match spare.entry(slot.shape).or_insert_with(|| news::spare(parts, slot.shape)) {
            0 => room.take(&slot.load),
            spare => *spare -= 1,
        }
    }
    room
}
