//! Taking in what clients have done, and keeping their places in the order up to date.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Parts, news, verdict};
use crate::cluster::books::{
    AskId, Books, Collection, Ladder, MemberId, State, Ticket, Wish, WishParts,
};
use crate::cluster::choice::WorkerChoice;
use crate::cluster::event::ClusterEvent;
use crate::cluster::fleet::Load;
use crate::cluster::link::Setup;
use crate::{ClientRef, Notice, Obstacle, ProfileRef, RequestError, RequestId, SlotRef};

pub(in crate::cluster) fn read_notices<S: Setup>(parts: &mut Parts<S>) {
    // A verdict may have looked at every worker, so it is reused.
    let mut obstacles = BTreeMap::new();
    while let Some(notice) = { parts.link.desk().next_notice() } {
        let books = &mut parts.books;
        books.note_change();
        if !matches!(
            notice,
            Notice::Requested { .. }
                | Notice::Due { .. }
                | Notice::Canceled { .. }
                | Notice::Released { .. }
        ) {
            parts.agenda.comebacks.start_afresh();
        }
        match notice {
            Notice::Queue { queue, terms } => {
                let queue = books.members.set_queue(&queue, terms);
                reconsider(parts, queue);
            }
            Notice::Opened { client: name, queue, terms } => books.add_client(name, &queue, terms),
            Notice::Changed { client: name, terms } => {
                let client = open(books, name);
                books.members.set_terms(client, terms);
                reconsider(parts, client);
            }
            Notice::Closed { client: name } => {
                parts.agenda.abandoned.extend(books.close_client(open(books, name)));
                parts.agenda.shares.forget(name);
            }
            Notice::Declared { client: name, profile, slots } => {
                declare(parts, name, profile, slots)
            }
            Notice::Requested { client: name, request } => {
                add(parts, name, request, &mut obstacles)
            }
            Notice::Due { client: name, request } => {
                parts.agenda.due.push_back((parts.now, name, request))
            }
            Notice::Canceled { client: name, request } => {
                books
                    .find_request(name, request)
                    .inspect(|it| books.remove_request(it.0, it.1, request));
            }
            Notice::Released { slot } => release(parts, slot),
            Notice::Draining { worker } => news::look_at(parts, worker),
        }
    }
}

fn open(books: &Books, name: ClientRef) -> MemberId {
    books.clients.find(name).expect("a client's notices come between its opening and its close")
}

/// With its new terms, a member may be able to preempt where it only waits for room.
fn reconsider<S: Setup>(Parts { books, grace, .. }: &mut Parts<S>, member: MemberId) {
    let is_patient =
        |it: &Collection| !it.is_urgent && books.members.upwards(it.client).any(|it| it == member);
    let all = books.collections.iter().take_while(|_| grace.is_some());
    let ids = Vec::from_iter(all.filter(|it| is_patient(it.1)).map(|it| it.0));
    ids.into_iter().for_each(|id| _ = books.dissolve(id));
}

fn add<S: Setup>(
    parts: &mut Parts<S>,
    name: ClientRef,
    id: RequestId,
    obstacles: &mut BTreeMap<Wish, Obstacle>,
) {
    let Parts { books, scaling, link, choice, .. } = parts;
    let (client, mut desk) = (open(books, name), link.desk());
    let Some(request) = desk.request(id) else { return };
    let mut wanted = WishParts::new();
    for (profile, slots, _) in request.parts() {
        let shape = books.shapes.open(profile, &mut books.fleet);
        match wanted.binary_search_by_key(&shape, |part| part.0) {
            Ok(position) => wanted[position].1 += slots,
            Err(position) => wanted.insert(position, (shape, slots)),
        }
    }
    let (arrangement, is_indefinite) =
        (request.required_arrangement().cloned(), request.is_indefinite());
    let wish = Wish { parts: wanted, arrangement, is_indefinite, is_declared: false };

    let known = obstacles.get(&wish).cloned();
    let judge =
        || books.asks.find(&wish).is_none().then(|| verdict::obstacle(books, scaling, &wish))?;
    if let Some(obstacle) = known.or_else(judge) {
        desk.refuse(id, RequestError::Impossible(obstacle.clone().into()));
        obstacles.insert(wish, obstacle);
        return;
    }
    for &(shape, slots) in &wish.parts {
        books.shapes[shape].need().inspect(|need| choice.on_request(need, slots));
    }
    let ask = books.asks.open(wish, &mut books.shapes);
    books.add_request(client, ask, id);
}

/// Answers up to `budget` requests that have been due for so `long`, and says how many.
pub(super) fn time_out<S: Setup>(parts: &mut Parts<S>, long: Duration, budget: usize) -> usize {
    let Parts { books, link, agenda, now, .. } = parts;
    let count = agenda.due.iter().take(budget).take_while(|it| it.0 + long <= *now).count();
    let mut reasons = BTreeMap::new();
    for (_, name, request) in agenda.due.drain(..count) {
        let Some((client, ask)) = books.find_request(name, request) else { continue };
        let wish = books.asks[ask].wish();
        let reason = verdict::limit(books, client, wish).unwrap_or_else(|| {
            // The slots that are kept for a client are no obstacle to it.
            let keeper = Some(client).filter(|&it| !books.clients[it].lines().is_empty());
            reasons
                .entry((ask, keeper))
                .or_insert_with(|| verdict::supply(books, client, wish))
                .clone()
        });
        let mut desk = link.desk();
        desk.time_out(request, reason);
        if desk.request(request).is_none() {
            books.remove_request(client, ask, request);
        }
    }
    count
}

fn declare<S: Setup>(
    parts: &mut Parts<S>,
    name: ClientRef,
    profile: ProfileRef,
    slots: RangeInclusive<usize>,
) {
    let Parts { books, scaling, link, choice, agenda, .. } = parts;
    let (shape, most) = (books.shapes.open(&profile, &mut books.fleet), *slots.end());
    books.declare(open(books, name), shape, slots);
    agenda.shares.forget(name);
    agenda.shares.doubt(name);
    if most > 0 {
        books.shapes[shape].need().inspect(|need| choice.on_request(need, 1));
        let obstacle = verdict::obstacle(books, scaling, &Wish::declared([(shape, 1)].into()));
        link.events.extend(obstacle.map(|obstacle| ClusterEvent::Impossible { profile, obstacle }));
    }
}

fn release<S: Setup>(parts: &mut Parts<S>, slot: SlotRef) {
    let Parts { books, link, agenda, .. } = parts;
    let Some(id) = link.name_of(slot).and_then(|name| books.slots.find(name)) else { return };
    let slot = &books.slots[id];
    let State::Held { client, claim, .. } = slot.state else { return };
    let stays = claim.is_none() && books.clients[client].lines().contains_key(&slot.shape);
    agenda.claims.forget(slot.name);
    books.set_state(id, if stays { State::Kept(client) } else { State::Idle });
}

/// Looks at each client that has changed.
pub(in crate::cluster) fn review<S: Setup>(parts: &mut Parts<S>) {
    let Parts { books, agenda, grace, .. } = parts;
    if books.fleet.take_resized() {
        books.members.rescale(books.fleet.totals());
        agenda.minimums.review(books.fleet.totals()).for_each(|it| books.clients.note_change(it));
    }
    while let Some(id) = books.clients.next_changed() {
        if !books.clients[id].lines().is_empty() {
            drop_surplus(books, id);
            ask_for_lack(books, id);
            agenda.shares.doubt(books.clients[id].name());
            agenda.keeping.insert(books.clients[id].name());
        }
        let is_below = agenda.minimums.judge(id, minimum_of(books, id), books.fleet.totals());
        let minimum = is_below.then_some(books.clients[id].name());
        let Books { clients, members, order, .. } = books;
        members.set_below_minimum(id, minimum);
        let is_elastic =
            clients[id].lines().values().any(|line| line.surplus() + line.kept().len() > 0);
        let is_holding = grace.is_some() && !members.is_empty(id);
        for (ladder, is_on) in [(Ladder::Elastic, is_elastic), (Ladder::Holding, is_holding)] {
            if is_on {
                order.enter(id, ladder, None, members)
            } else {
                order.leave(id, ladder, members)
            }
        }
        if !clients[id].is_open() && members.is_empty(id) {
            books.remove_client(id);
        }
    }
    books.order.catch_up(&mut books.members);
}

/// Lets go of what is kept or collected beyond the declarations. A part of a minimum is of no use, and may
/// be what another client lacks, so then all goes.
fn drop_surplus(books: &mut Books, client: MemberId) {
    let is_short = books.clients[client].is_short();
    for shape in Vec::from_iter(books.clients[client].lines().keys().copied()) {
        while let line = &books.clients[client].lines()[&shape]
            && line.has() > if is_short { line.held() } else { line.wants() }
        {
            let is_for_it =
                |&id: &_| books.collections[id].pieces.iter().any(|it| it.shape == shape);
            let promised =
                (line.promised() > 0).then(|| books.clients[client].collections().find(is_for_it));
            match promised.flatten() {
                Some(collection) => _ = books.dissolve(collection),
                None => books
                    .set_state(*line.kept().last().expect("it wants what it holds"), State::Idle),
            }
        }
        if books.clients[client].lines()[&shape].is_unused() {
            books.remove_line(client, shape);
        }
    }
}

/// Has the client wait for all that its minimum lacks, or else for one more slot of each shape.
fn ask_for_lack(books: &mut Books, client: MemberId) {
    let lines = || books.clients[client].lines().iter();
    let short = lines().filter(|(_, line)| line.has() < line.sufficient());
    let minimum =
        WishParts::from_iter(short.map(|(&shape, line)| (shape, line.sufficient() - line.has())));
    let more = lines().filter(|(_, line)| line.has() < line.wants());
    let wishes = match minimum.is_empty() {
        true => Vec::from_iter(more.map(|(&shape, line)| ([(shape, 1)].into(), line.has()))),
        false => vec![(minimum, 0)],
    };
    let open = |(parts, has)| (books.asks.open(Wish::declared(parts), &mut books.shapes), has);
    let asks = BTreeMap::from_iter(wishes.into_iter().map(open));
    let is_stale = |ask: &AskId| books.asks[*ask].wish().is_declared && !asks.contains_key(ask);
    for ask in Vec::from_iter(books.clients[client].rows().keys().copied().filter(is_stale)) {
        books.remove_row(client, ask);
    }
    asks.into_iter().for_each(|(ask, has)| books.add_row(client, ask, Ticket::Declared(has)));
}

/// What a client that is below its minimum would have with all of that. The minimum is what it has declared
/// as sufficient, or else all that it wants indefinitely.
fn minimum_of(books: &Books, id: MemberId) -> Option<Load> {
    let mut lack = None::<Load>;
    for (&ask, row) in books.clients[id].rows() {
        let wish = books.asks[ask].wish();
        let times = match wish.is_declared {
            true => books.clients[id].is_short().into(),
            false if wish.is_indefinite && books.clients[id].lines().is_empty() => {
                row.waiting.len()
            }
            false => 0,
        };
        for &(shape, slots) in wish.parts.iter().filter(|_| times > 0) {
            let sum = lack.get_or_insert_with(|| books.members.usage(id).amounts.clone());
            books.shapes[shape]
                .need()
                .inspect(|need| *sum += &need.times(slots.saturating_mul(times)));
        }
    }
    lack
}

/// Tells the clients that have declared what has become of their shares.
pub(in crate::cluster) fn tell_shares<S: Setup>(parts: &mut Parts<S>) {
    let Parts { books, agenda, link, .. } = parts;
    while let Some(name) = agenda.shares.next_doubted() {
        let Some(client) = books.clients.find(name) else { continue };
        let lines = books.clients[client].lines().iter();
        let share =
            WishParts::from_iter(lines.map(|(&it, line)| (it, line.share())).filter(|it| it.1 > 0));
        if agenda.shares.tell(name, Some(share.clone())) {
            let named =
                |(shape, slots)| (ProfileRef::clone(books.shapes[shape].requirement()), slots);
            link.desk().tell_share(name, share.into_iter().map(named));
        }
    }
}
