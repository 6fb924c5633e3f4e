//! Whether a wish could ever be met, and why it waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cluster::books::{Books, MemberId, ShapeId, Slot, State, Wish};
use crate::cluster::fleet::{Build, Facts, Load, Room, WHOLE, WorkerId, unmet};
use crate::cluster::scaling::Scaling;
use crate::{Arrangement, Constraint, Limit, Obstacle, Profile, WaitReason};

/// Why no worker could hold it, going by those that are there, have been, or can be started. While none
/// is known, only a senseless wish has an obstacle.
pub(in crate::cluster) fn obstacle(
    books: &mut Books,
    scaling: &Scaling,
    wish: &Wish,
) -> Option<Obstacle> {
    if let Some(why) = wish.parts.iter().find_map(|part| books.shapes[part.0].senseless()) {
        return Some(Obstacle::Unsupported(why));
    } else if books.fleet.joined() == 0 && scaling.kinds().len() == 0 {
        return None;
    }
    let label = match &wish.arrangement {
        Some(Arrangement::OneWorker) => return on_one_worker(books, scaling, &wish.parts, None),
        Some(Arrangement::DifferentValues(label)) => Some(Constraint::exists(label)),
        _ => None,
    };
    wish.parts.iter().find_map(|&(shape, _)| {
        let is_plain = label.is_none() && fits_some_build(books, shape);
        (!is_plain).then(|| on_one_worker(books, scaling, &[(shape, 1)], label.as_ref()))?
    })
}

/// The quick test, which looks at no worker.
fn fits_some_build(books: &mut Books, id: ShapeId) -> bool {
    let shape = &books.shapes[id];
    let holds = |build: &Arc<Build>| {
        shape.need().is_some_and(|it| Facts::of(build).whole().cut(it).is_some())
    };
    let fits = shape.is_known_to_fit() || books.fleet.builds_in(shape.view()).any(holds);
    if fits {
        books.shapes.note_fit(id);
    }
    fits
}

/// Narrows the workers down by one condition after another, and names the one that leaves none.
fn on_one_worker(
    Books { fleet, shapes, .. }: &Books,
    scaling: &Scaling,
    parts: &[(ShapeId, usize)],
    label: Option<&Constraint>,
) -> Option<Obstacle> {
    let known = || scaling.kinds().chain(fleet.iter().map(|it| it.1.facts())).chain(fleet.lost());
    let constraints =
        || parts.iter().flat_map(|it| shapes[it.0].requirement().constraints()).chain(label);
    let holds = |facts: &Facts| {
        let mut room = facts.whole();
        let fill = |&(shape, slots): &(ShapeId, usize)| {
            shapes[shape].need().is_some_and(|it| room.fill(it, slots) == slots)
        };
        unmet(&facts.labels, constraints()).is_none()
            && shapes.hardest_first(parts, fleet).iter().all(fill)
    };
    if known().any(holds) {
        return None;
    }
    let mut workers = Vec::from_iter(known());
    for constraint in constraints() {
        workers.retain(|facts| unmet(&facts.labels, [constraint]).is_none());
        if workers.is_empty() {
            return Some(Obstacle::Constraint(constraint.clone()));
        }
    }
    let mut needed = Load::default();
    for &(shape, slots) in parts {
        let amounts = match shapes[shape].resources().map(|it| fleet.catalog().size_of(it)) {
            None => Load::from_iter([1]),
            Some(Ok(size)) => size.amounts().clone(),
            Some(Err((name, needed))) => {
                return Some(Obstacle::Resource { name: name.into(), needed, most: 0 });
            }
        };
        needed += &amounts.times(slots);
    }
    let mut devices = None;
    for (resource, &needed) in needed.iter().enumerate().filter(|it| *it.1 > 0) {
        let has = |facts: &&Facts| {
            facts.build.amounts(facts.build.capacity()).get(resource).copied().unwrap_or(0)
        };
        let (most, name) = (workers.iter().map(has).max()?, fleet.catalog().name(resource).into());
        let unit = if fleet.catalog().is_device(resource) { WHOLE } else { 1 };
        if needed > most {
            return Some(Obstacle::Resource {
                name,
                needed: needed.div_ceil(unit),
                most: most / unit,
            });
        }
        workers.retain(|facts| has(facts) >= needed);
        let of_shape = |part: &(ShapeId, usize)| {
            let mut kinds = shapes[part.0].resources()?.devices();
            kinds.find(|kind| kind.0 == name).map(|kind| u64::from(kind.1) * part.1 as u64)
        };
        // The sum fits, so its shares are too many for the devices, or too large to go together.
        let (shares, most) = (parts.iter().filter_map(of_shape).sum(), most / unit);
        devices = devices.or((shares > most).then_some(Obstacle::Resource {
            name,
            needed: shares,
            most,
        }));
    }
    devices.or(Some(Obstacle::Unsupported("no worker holds its default slots beside the others")))
}

/// The maximum that keeps the client's wish waiting, if any does.
pub(in crate::cluster) fn limit(
    books: &Books,
    client: MemberId,
    wish: &Wish,
) -> Option<WaitReason> {
    let needed = wish.total();
    let full = books.members.upwards(client).filter(|&member| books.members.room(member) < needed);
    let member = full.min_by_key(|&member| books.members.attainable(member))?;
    let (max, name) = books.members.limit(member);
    let kept: usize = books.clients[client].lines().values().map(|line| line.kept().len()).sum();
    let attainable = books.members.attainable(member).saturating_add(kept).min(max);
    let limit = name.map_or(Limit::Client { max }, |name| Limit::Queue { queue: name.into(), max });
    Some(WaitReason::Limited { limit, needed, attainable })
}

/// Why else it waits: whether it could be met once all who will release have done so.
pub(in crate::cluster) fn supply(books: &Books, client: MemberId, wish: &Wish) -> WaitReason {
    let named = |shape| Profile::clone(books.shapes[shape].requirement());
    if let Some((shape, needed, existing)) = shortage(books, wish, |_| false) {
        return WaitReason::TooFewSlots { profile: named(shape), needed, existing };
    }
    let mut surplus = BTreeMap::new();
    let is_lasting = |slot: &Slot| {
        let holder = match slot.state {
            State::Held { client, is_indefinite: true, claim: None } => client,
            State::Kept(holder) if holder != client => holder,
            _ => return false,
        };
        let line = books.clients[holder].lines().get(&slot.shape);
        let surplus =
            surplus.entry((holder, slot.shape)).or_insert(line.map_or(0, |it| it.surplus()));
        surplus.checked_sub(1).map(|less| *surplus = less).is_none()
    };
    shortage(books, wish, is_lasting).map_or(WaitReason::Busy, |(shape, needed, available)| {
        WaitReason::HeldIndefinitely { profile: named(shape), needed, available }
    })
}

/// The first part that does not fit beside the slots that `stay`: its shape, its size, and how much of
/// it does.
fn shortage(
    books: &Books,
    wish: &Wish,
    mut stays: impl FnMut(&Slot) -> bool,
) -> Option<(ShapeId, usize, usize)> {
    let Books { fleet, shapes, slots, .. } = books;
    let mut empty_room = |worker: WorkerId| {
        let mut room = fleet[worker].room_beside(|_| 0);
        slots.on(worker).filter(|it| stays(it.1)).for_each(|it| room.take(&it.1.load));
        room
    };
    let open_in =
        |shape: ShapeId| fleet.workers_in(shapes[shape].view()).filter(|&it| fleet[it].is_open());
    let fill = |room: &mut Room<'_>, shape: ShapeId, most| {
        shapes[shape].need().map_or(0, |it| room.fill(it, most))
    };
    let parts = shapes.hardest_first(&wish.parts, fleet);
    if wish.arrangement == Some(Arrangement::OneWorker) {
        let holds_all = |worker| {
            let mut room = empty_room(worker);
            parts.iter().all(|&(it, slots)| {
                fleet.is_in(shapes[it].view(), worker) && fill(&mut room, it, slots) == slots
            })
        };
        return (!open_in(parts[0].0).any(holds_all)).then_some((parts[0].0, parts[0].1, 0));
    }
    let (mut rooms, mut taken) = (BTreeMap::new(), BTreeSet::new());
    parts.iter().find_map(|&(shape, needed)| {
        let mut found = 0;
        for worker in open_in(shape) {
            let room = rooms.entry(worker).or_insert_with(|| empty_room(worker));
            let place = match &wish.arrangement {
                None => None,
                Some(Arrangement::DifferentValues(label)) => Some(Err(room.label(label))),
                Some(_) => Some(Ok(worker)),
            };
            found += match place {
                None => fill(room, shape, needed - found),
                Some(place) if place == Err(None) || taken.contains(&place) => 0,
                Some(place) => usize::from(fill(room, shape, 1) == 1 && taken.insert(place)),
            };
            if found == needed {
                return None;
            }
        }
        Some((shape, needed, found))
    })
}
