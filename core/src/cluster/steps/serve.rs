//! Who is served next.
//!
//! The first in line that finds room gets it. But before anybody is served on a worker, those ahead of it
//! that found none may begin to collect room there. So nothing is held back unless it would have gone to
//! somebody less deserving, and nobody starves.

use std::mem;
use std::time::Duration;

use smallvec::SmallVec;

use super::cutting::{self, Names};
use super::plan::{Apart, Lead, Pieces, Plan};
use super::{Parts, claimant, clients, collect, news};
use crate::cluster::books::{
    AskId, Books, Collection, CollectionId, MemberId, Path, Piece, Shortfall, Standing, State,
};
use crate::cluster::fleet::{Tier, Use};
use crate::cluster::link::Setup;
use crate::placement::Hint;
use crate::time::Timestamp;
use crate::{Arrangement, RequestError, RequestId};

/// A request can be for billions of slots. Those beyond this many are placed without their hints.
const MOST_HINTS: usize = 1 << 16;

/// So many steps of a search for victims count against the budget as one slot.
const STEPS_PER_SLOT: usize = 16;

/// A request times out once it has had its chance, but under any load no later than this.
const LATEST_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves about `budget` slots, and says whether nothing is left to do.
pub(in crate::cluster) fn serve<S: Setup>(parts: &mut Parts<S>, budget: usize) -> bool {
    let is_cleared = refuse_abandoned(parts, budget);
    let mut spent = 0;
    parts.books.asks.reopen_doubted(parts.now);
    loop {
        catch_up(parts);
        let step = (spent < budget).then(|| {
            let served =
                serve_complete(parts).or_else(|| serve_kept(parts)).or_else(|| serve_open(parts));
            served
                .or_else(|| take_for_stuck(parts).then_some(1))
                .or_else(|| {
                    Some(clients::time_out(parts, Duration::ZERO, budget)).filter(|&it| it > 0)
                })
                .or_else(|| collect::trim(parts).then_some(1))
        });
        match step {
            Some(Some(slots)) => {
                spent += slots.max(1) + mem::take(&mut parts.agenda.steps) / STEPS_PER_SLOT
            }
            Some(None) => return is_cleared,
            None => {
                clients::time_out(parts, LATEST_TIMEOUT, budget);
                collect::trim(parts);
                return false;
            }
        }
    }
}

/// When a search that was put off is due.
pub(in crate::cluster) fn next_deadline(books: &Books) -> Option<Timestamp> {
    let taking = books.order.has_victims().then(|| claimant::next_deadline(books));
    taking.flatten().into_iter().chain(books.asks.next_doubt()).min()
}

/// Says whether none is left.
fn refuse_abandoned<S: Setup>(parts: &mut Parts<S>, budget: usize) -> bool {
    for _ in 0..budget {
        let Some(requests) = parts.agenda.abandoned.last_mut() else { break };
        match requests.pop_first() {
            Some(request) => parts.link.desk().refuse(request, RequestError::Canceled),
            None => _ = parts.agenda.abandoned.pop(),
        }
    }
    parts.agenda.abandoned.is_empty()
}

/// Brings the order up to date, and opens the asks that there may be room for.
fn catch_up<S: Setup>(parts: &mut Parts<S>) {
    clients::read_notices(parts);
    clients::review(parts);
    while let Some(id) = parts.books.fleet.next_grown() {
        parts.books.bring_back(id);
        collect::advance(&mut parts.books, id);
        let Books { fleet, shapes, asks, .. } = &mut parts.books;
        parts.agenda.loose.extend((!fleet[id].load(Use::Claimed).is_zero()).then_some(id));
        if fleet[id].is_open() && asks.has_unmet() {
            let room = fleet[id].room(Tier::Idle);
            asks.reopen(
                |shape| {
                    let fitting = shapes[shape].need().map_or(0, |need| room.fitting(need));
                    if fitting > 0 && fleet.is_in(shapes[shape].view(), id) { fitting } else { 0 }
                },
                parts.now,
            );
        }
    }
    clients::review(parts);
    collect::follow_maxima(parts);
    parts.books.asks.tidy(&mut parts.books.shapes);
}

fn serve_complete<S: Setup>(parts: &mut Parts<S>) -> Option<usize> {
    let id = parts.books.collections.first_complete()?;
    if let Some(bar) = bar_of(&parts.books, id) {
        match parts.books.members.can_promise(bar, 0) {
            true => parts.books.collections.park(id, bar),
            false => _ = parts.books.dissolve(id),
        }
        return Some(1);
    }

    let (path, pieces) = (path_of(&parts.books, id), parts.books.collections[id].pieces.clone());
    // Those ahead of one that has only just begun have had their chance.
    if parts.books.collections[id].since == parts.now || !gives_way(parts, &path, &pieces) {
        let collection = parts.books.dissolve(id);
        cutting::deliver(parts, (collection.client, collection.ask, collection.request), &pieces);
    }
    Some(pieces.len())
}

/// Serves a request from the slots that are kept for its client.
fn serve_kept<S: Setup>(parts: &mut Parts<S>) -> Option<usize> {
    let (client, (ask, request)) = std::iter::from_fn(|| parts.agenda.keeping.pop_first())
        .find_map(|name| {
            let client = parts.books.clients.find(name)?;
            Some((client, first_kept_for(&parts.books, client)?))
        })?;
    let (leads, books) = (leads_of(parts, Some(request)), &mut parts.books);
    let wish = books.asks[ask].wish().clone();
    let held = State::Held { client, is_indefinite: wish.is_indefinite, claim: None };
    let mut names = Names::new();
    for (shape, slots) in wish.parts {
        let mut leads = leads.iter().filter(|lead| lead.shape == shape);
        for _ in 0..slots {
            let kept = books.clients[client].lines()[&shape].kept();
            let previous = leads.next().and_then(|lead| books.slots.find(lead.previous?));
            let slot = previous.filter(|it| kept.contains(it)).or(kept.first().copied())?;
            books.set_state(slot, held);
            names.push(books.slots[slot].name);
        }
    }
    if !cutting::grant(parts, (client, ask, request), &names) {
        names
            .iter()
            .for_each(|&it| news::take_back(&mut parts.books, it, held, State::Kept(client)));
    }
    Some(names.len())
}

/// The oldest of the client's requests that its kept slots are enough for.
fn first_kept_for(
    Books { clients, asks, .. }: &Books,
    client: MemberId,
) -> Option<(AskId, RequestId)> {
    let kept = |shape| clients[client].lines().get(&shape).map_or(0, |line| line.kept().len());
    let is_ready = |ask| {
        asks[ask].wish().arrangement.is_none()
            && asks[ask].wish().parts.iter().all(|it| kept(it.0) >= it.1)
    };
    let ready = clients[client].rows().iter().filter(|(ask, _)| is_ready(**ask));
    ready.filter_map(|(&ask, row)| Some((ask, *row.waiting.first()?))).min_by_key(|it| it.1)
}

/// Gives room to the first in line that finds any. Those before it are stuck from now on.
fn serve_open<S: Setup>(parts: &mut Parts<S>) -> Option<usize> {
    let Books { asks, order, members, collections, .. } = &parts.books;
    let firsts =
        asks.open_ones().filter_map(|ask| Some((order.first(asks.ladder(ask))?, ask, None)));
    // A collection has not had its turn for other room, so there it stands as its request would.
    let collectors = asks.open_collections().map(|(ask, id)| {
        let Collection { client, amounts, .. } = &collections[id];
        (members.path_without(*client, amounts), ask, Some(id))
    });
    let mut turns = SmallVec::<[_; 2]>::from_iter(firsts.chain(collectors));
    turns.sort_unstable();
    turns.iter().find_map(|&(ref path, ask, collection)| match collection {
        Some(id) => serve_collector(parts, id, path).or_else(|| {
            parts.books.asks.set_collections_stuck(ask);
            None
        }),
        None => {
            serve_first(parts, ask, path).map_err(|it| parts.books.asks.set_stuck(ask, it)).ok()
        }
    })
}

fn serve_first<S: Setup>(
    parts: &mut Parts<S>,
    ask: AskId,
    path: &Path,
) -> Result<usize, Shortfall> {
    let first = path[path.len() - 1];
    let pieces = plan(parts, ask, first.request())?;
    if !gives_way(parts, path, &pieces) {
        cutting::deliver(parts, (first.member, ask, first.request()), &pieces);
    }
    Ok(pieces.len())
}

/// Room elsewhere may come sooner than that which it waits for.
fn serve_collector<S: Setup>(parts: &mut Parts<S>, id: CollectionId, path: &Path) -> Option<usize> {
    let collection = &parts.books.collections[id];
    let (ask, arrangement) =
        (collection.ask, parts.books.asks[collection.ask].wish().arrangement.clone());
    if arrangement == Some(Arrangement::OneWorker) {
        let pieces = bar_of(&parts.books, id).is_none().then(|| plan(parts, ask, None))?.ok()?;
        if !gives_way(parts, path, &pieces) {
            let collection = parts.books.dissolve(id);
            cutting::deliver(parts, (collection.client, ask, collection.request), &pieces);
        }
        return Some(pieces.len());
    }

    for (shape, position) in collection.first_lacking() {
        let (books, mut apart) = (&mut parts.books, Apart::new(arrangement.as_ref()));
        let others = books.collections[id].pieces.iter().enumerate().filter(|it| it.0 != position);
        others
            .take_while(|_| arrangement.is_some())
            .for_each(|(_, other)| apart.note(other.worker, books));

        let mut plan = Plan::new(books, &mut parts.choice, apart);
        plan.add(shape, None);
        if let Some(piece) = plan.end().0.pop() {
            if !gives_way(parts, path, std::slice::from_ref(&piece)) {
                parts.books.fill(id, position, piece);
            }
            return Some(1);
        }
    }
    None
}

fn plan<S: Setup>(
    parts: &mut Parts<S>,
    ask: AskId,
    request: Option<RequestId>,
) -> Result<Pieces, Shortfall> {
    let (wish, leads) = (parts.books.asks[ask].wish().clone(), leads_of(parts, request));
    let (Parts { books, choice, .. }, mut first) = (parts, None);
    for order in books.shapes.orders(&wish.parts, &books.fleet) {
        let mut plan = Plan::new(books, choice, Apart::new(wish.arrangement.as_ref()));
        plan.add_wish(&wish, order, &leads);
        match plan.end() {
            (pieces, None) => return Ok(pieces),
            (_, shortfall) => first = first.or(shortfall),
        }
    }
    first.map_or(Ok(Pieces::new()), Err)
}

/// The hints of a request's slots, unless none of them names a slot or a worker.
fn leads_of<S: Setup>(parts: &mut Parts<S>, id: Option<RequestId>) -> Vec<Lead> {
    let desk = parts.link.desk();
    let Some((id, request)) = id.and_then(|id| Some((id, desk.request(id)?))) else {
        return Vec::new();
    };
    let names_nothing = |hint: &Hint| {
        hint.previous_slot().is_none()
            && hint.preferred_workers().is_empty()
            && hint.avoided().is_empty()
    };
    if desk.hints(id).take(MOST_HINTS).all(names_nothing) {
        return Vec::new();
    }
    let shapes = request
        .parts()
        .flat_map(|(it, slots, _)| std::iter::repeat_n(parts.books.shapes.find(it), slots));
    let hints = Vec::from_iter(shapes.flatten().zip(desk.hints(id).cloned()).take(MOST_HINTS));
    let lead = |(shape, hint): (_, Hint)| Lead {
        shape,
        previous: hint.previous_slot().and_then(|slot| parts.link.name_of(slot)),
        hint,
    };
    hints.into_iter().map(lead).collect()
}

/// Lets those who are stuck ahead of `path` claim the room of these pieces. Says whether one has.
fn gives_way<S: Setup>(parts: &mut Parts<S>, path: &Path, pieces: &[Piece]) -> bool {
    let ahead = claimant::ahead_of(&parts.books, path);
    let mut near = Vec::from_iter(pieces.iter().filter(|_| !ahead.is_empty()).map(|it| it.worker));
    near.dedup();
    // Collections may be all that is in the way of one. Then those behind it must not keep beginning more.
    let is_crowded = near.iter().any(|&it| parts.books.collections.all_on(it).next().is_some());
    let mut may_wait = true;
    ahead.iter().any(|it| {
        let has_begun = collect::take(parts, it) || (may_wait && collect::wait(parts, it, &near));
        may_wait &= !(is_crowded && it.could_use(&near, &parts.books));
        has_begun
    })
}

/// Has the first who is stuck and can take room from others do so. Says whether one has.
fn take_for_stuck<S: Setup>(parts: &mut Parts<S>) -> bool {
    parts.books.order.has_victims()
        && claimant::all(&parts.books, parts.now).iter().any(|it| collect::take(parts, it))
}

/// A member whose maximum does not yet allow the collection its slots.
fn bar_of(Books { members, collections, .. }: &Books, id: CollectionId) -> Option<MemberId> {
    let Collection { client, pieces, .. } = &collections[id];
    members.upwards(*client).find(|&it| !members.allows_promised(it, pieces.len()))
}

/// A collection has had its turn, and keeps it against its client's siblings.
fn path_of(books: &Books, id: CollectionId) -> Path {
    let mut path = books.members.path(books.collections[id].client, 1);
    path.last_mut().into_iter().for_each(|own| own.standing = Standing::Promised(id.0));
    path
}
