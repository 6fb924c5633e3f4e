//! Collecting room for a wish that finds none: claiming slots, and following what becomes of them.
//!
//! On one worker all collections that still wait are urgent, or none is, and the claims there are theirs
//! together. They get the room in the order in which they began.
//!
//! A maximum is collected in the same way. Promised room counts against it, so nobody else in that member is
//! served, and the collection waits until enough of the member's slots have ended.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Parts;
use super::claimant::Claimant;
use super::plan::{Apart, Plan};
use super::victims::{Finding, Right, Search};
use crate::cluster::agenda::Timer;
use crate::cluster::books::{
    AskId, Books, Claim, Collection, Ladder, MemberId, Piece, Rank, Slot, SlotId, Standing, State,
    WishParts,
};
use crate::cluster::choice::WorkerChoice;
use crate::cluster::fleet::{Load, Tier, Use, WorkerId};
use crate::cluster::link::Setup;
use crate::{Arrangement, Cause};

/// A slot that is still held this long after its deadline is no longer counted on.
const PATIENCE: Duration = Duration::from_mins(1);
/// So many workers are tried for room that others' claims have to spare.
const SPARE_ROOMS: usize = 8;

/// Claims room from those whom the claimant may preempt, or who are above their share. Says whether it
/// found enough.
pub(super) fn take<S: Setup>(parts: &mut Parts<S>, claimant: &Claimant) -> bool {
    let (&Claimant { ask, bar, .. }, changes) = (claimant, parts.books.changes());
    if !parts.books.searches(ask, bar).taking.is_due(changes, parts.now) {
        return false;
    }
    let (depth, mut steps, mut has_hope) = (claimant.depth_of_bar(), 0, false);
    let may_take = parts.agenda.comebacks.may_take(claimant.client(), parts.now);
    let is_found = [Right::Preempt, Right::Elastic].into_iter().any(|right| {
        let (has_victims, more) = has_victims(&parts.books, claimant, right);
        (has_hope, steps) = (has_hope || has_victims, steps + more);
        has_victims && may_take && {
            let (is_found, more) = claim(parts, claimant, right, |books, search| {
                // Only those under the same maximum make way there, so their room is tried first.
                let holders = |depth| victims(books, (claimant, depth), right);
                let all = holders(depth).chain(bar.into_iter().flat_map(|_| holders(0)));
                let workers = all.flat_map(|it| books.clients[it].workers());
                search.run(spare_rooms(books, ask).into_iter().chain(workers), holders(depth))
            });
            steps += more;
            is_found
        }
    });
    if !is_found {
        parts.books.searches(ask, bar).taking.note_search(steps, changes, parts.now);
    }
    if let Some(bar) = bar.filter(|_| !has_hope) {
        parts.books.order.barred_mut().give_up_hope((bar, ask));
    }
    is_found
}

/// Whether anybody may have to yield, and under a maximum enough for that. Also says how long it took.
fn has_victims(books: &Books, claimant: &Claimant, right: Right) -> (bool, usize) {
    let mut holders = victims(books, (claimant, claimant.depth_of_bar()), right).peekable();
    if holders.peek().is_none() || claimant.bar.is_none() {
        return (holders.peek().is_some(), 0);
    }
    let whose = (claimant.client(), books.asks[claimant.ask].wish(), right);
    let (finding, steps) =
        Search::new(books, whose, Apart::default(), WishParts::new()).run([], holders);
    (finding.is_some(), steps)
}

/// Has the claimant wait for slots on these workers, where somebody behind it is about to be served. A
/// request for several workers may add any others, and so may one that is barred. Says whether it found
/// enough.
pub(super) fn wait<S: Setup>(parts: &mut Parts<S>, claimant: &Claimant, near: &[WorkerId]) -> bool {
    let (&Claimant { ask, bar, .. }, changes) = (claimant, parts.books.changes());
    let (books @ Books { members, .. }, wish) = (&parts.books, parts.books.asks[ask].wish());
    let is_wide =
        bar.is_some() || (wish.total() > 1 && wish.arrangement != Some(Arrangement::OneWorker));
    let is_of_use = match bar {
        Some(_) => {
            members.upwards(claimant.client()).all(|it| members.can_promise(it, wish.total()))
        }
        None => claimant.could_use(near, books),
    };
    if !is_of_use || !parts.books.searches(ask, bar).waiting.is_due(changes, parts.now) {
        return false;
    }
    let may_take = parts.agenda.comebacks.may_take(claimant.client(), parts.now);
    let right = if may_take { Right::Wait } else { Right::OnlyWait };
    let (is_found, steps) = claim(parts, claimant, right, |books, search| {
        let views = books.asks[ask]
            .wish()
            .parts
            .iter()
            .filter(|_| is_wide)
            .map(|it| books.shapes[it.0].view());
        search.run(
            near.iter().copied().chain(views.flat_map(|view| books.fleet.workers_in(view))),
            [],
        )
    });
    if is_wide && !is_found {
        parts.books.searches(ask, bar).waiting.note_search(steps, changes, parts.now);
    }
    is_found
}

/// The clients that may have to yield and share so much of the claimant's path, those that should do so
/// first.
fn victims<'a>(
    books: &'a Books,
    (claimant, depth): (&'a Claimant, usize),
    right: Right,
) -> impl Iterator<Item = MemberId> {
    let ladder = if right == Right::Preempt { Ladder::Holding } else { Ladder::Elastic };
    let beats = move |own: &Rank, other: &Rank| {
        let is_poorer =
            matches!(own.standing, Standing::BelowMinimum(_)) || own.standing < other.standing;
        own.precedence < other.precedence
            || (right == Right::Elastic && own.precedence == other.precedence && is_poorer)
    };
    // A request can also have what is kept for its own client's declarations.
    let client = claimant.client();
    let has_kept = || books.clients[client].lines().values().any(|line| !line.kept().is_empty());
    let is_own_victim =
        right == Right::Elastic && !books.asks[claimant.ask].wish().is_declared && has_kept();
    books
        .order
        .behind(ladder, (&claimant.path, depth), beats)
        .chain(is_own_victim.then_some(client))
}

/// Workers on which the claimed slots will leave more room than is waited for.
fn spare_rooms(books: &Books, ask: AskId) -> Vec<WorkerId> {
    let shapes = books.asks[ask].wish().parts.iter().map(|part| &books.shapes[part.0]);
    let rooms = shapes.filter_map(|it| {
        Some(books.fleet.rooms((it.view(), Tier::Coming), it.need()?.least(), &|_| true))
    });
    rooms.flat_map(|rooms| rooms.take(SPARE_ROOMS)).map(|room| room.worker()).collect()
}

/// Takes the room that is there, and has `search` look for the rest. Says whether that begins a
/// collection, and how long it took.
fn claim<S: Setup>(
    parts: &mut Parts<S>,
    &Claimant { ask, ref path, bar }: &Claimant,
    right: Right,
    search: impl for<'a> Fn(&'a Books, Search<'a>) -> (Option<Finding>, usize),
) -> (bool, usize) {
    let (wish, first) = (parts.books.asks[ask].wish().clone(), path[path.len() - 1]);
    let (claimant, apart) = ((first.member, &wish, right), Apart::new(wish.arrangement.as_ref()));
    let hardest = parts.books.shapes.hardest_first(&wish.parts, &parts.books.fleet);
    let mut plan = Plan::new(&mut parts.books, &mut parts.choice, apart.clone());
    plan.add_wish(&wish, hardest, &[]);
    let (mut finding, mut steps) = plan.with_pieces(|books, apart, lacking| {
        search(books, Search::new(books, claimant, apart, lacking.parts.clone()))
    });
    let mut pieces = plan.end().0.into_vec();
    steps += pieces.len();
    // One part may have taken room on the only worker that another could be collected on.
    if finding.is_none() && wish.parts.len() > 1 {
        let Parts { books, choice, .. } = parts;
        books.fleet.relist(|room| choice.rank(room));
        let orders = books.shapes.orders(&wish.parts, &books.fleet).into_iter();
        finding = orders.skip(pieces.is_empty().into()).find_map(|all| {
            let (finding, more) = search(books, Search::new(books, claimant, apart.clone(), all));
            steps += more;
            finding
        });
        pieces.clear();
    }
    parts.agenda.steps += steps;
    let Some(finding) = finding else { return (false, steps) };

    parts.agenda.comebacks.note_claim(first.member);
    for id in finding.overruled {
        parts.agenda.comebacks.note_loss(parts.books.dissolve(id).client, parts.now);
    }

    let is_urgent = right == Right::Preempt;
    let claim =
        parts.grace.filter(|_| is_urgent).map_or(Claim::Soft, |it| Claim::Until(parts.now + it));
    for slot in finding.victims {
        let state = parts.books.slots[slot].state;
        if let State::Kept(client) | State::Held { client, is_indefinite: true, .. } = state {
            parts.agenda.comebacks.note_loss(client, parts.now);
        }
        match state {
            State::Kept(_) => parts.books.set_state(slot, State::Idle),
            State::Held { claim: Some(_), .. } if !is_urgent && is_ousted(parts, slot) => {}
            _ => set_claim(parts, slot, Some(claim)),
        }
        parts.agenda.ousting.extend(bar.map(|_| parts.books.slots[slot].worker));
    }
    let lacking = BTreeSet::from_iter(finding.pieces.iter().map(|it| it.shape).zip(pieces.len()..));
    pieces.extend(finding.pieces);
    let mut amounts = Load::default();
    pieces
        .iter()
        .for_each(|it| amounts += parts.books.fleet[it.worker].facts().build.amounts(&it.load));
    parts.books.collect(Collection {
        amounts,
        client: first.member,
        ask,
        request: first.request(),
        is_urgent,
        since: parts.now,
        pieces,
        lacking,
    });
    finding.spared.into_iter().for_each(|slot| spare(parts, slot, claim));
    (true, steps)
}

/// Ends a claim of the other kind. If the collections on its worker count on it, it becomes `claim`.
fn spare<S: Setup>(parts: &mut Parts<S>, slot: SlotId, claim: Claim) {
    let Slot { worker, ref load, .. } = parts.books.slots[slot];
    let is_needless = parts.books.fleet[worker].room(Tier::Coming).holds(load);
    if !is_ousted(parts, slot) {
        set_claim(parts, slot, (!is_needless).then_some(claim));
    }
}

/// Whether a claimed slot must leave because of a maximum, whatever becomes of its room. If so, its worker
/// is looked at again when that changes.
fn is_ousted<S: Setup>(Parts { books, agenda, .. }: &mut Parts<S>, slot: SlotId) -> bool {
    let Slot { state: State::Held { client, .. }, worker, .. } = books.slots[slot] else {
        return false;
    };
    let is_ousted = books.members.upwards(client).any(|it| books.members.counts_on_claims(it));
    agenda.ousting.extend(is_ousted.then_some(worker));
    is_ousted
}

/// Follows the members in which room is collected under a maximum.
pub(super) fn follow_maxima<S: Setup>(Parts { books, agenda, .. }: &mut Parts<S>) {
    while let Some(member) = books.members.next_collecting() {
        books.collections.unpark(member);
        if !books.members.counts_on_claims(member) {
            agenda.loose.append(&mut agenda.ousting);
        }
    }
}

fn set_claim<S: Setup>(parts: &mut Parts<S>, slot: SlotId, claim: Option<Claim>) {
    let name = parts.books.slots[slot].name;
    if let Some(Claim::Until(deadline)) = claim {
        parts.agenda.timers.insert((deadline + PATIENCE, Timer::Overdue(name)));
    }
    parts.agenda.claims.doubt(name);
    parts.books.set_claim(slot, claim);
}

/// Hands the room that has come on a worker to its collections.
pub(super) fn advance(books: &mut Books, id: WorkerId) {
    while let Some((collection, position)) = { books.collections.on(id, true).next() } {
        let (worker, piece) = (&books.fleet[id], &books.collections[collection].pieces[position]);
        let used = |cell| worker.load(Use::Taken).at(cell) + worker.load(Use::Claimed).at(cell);
        if !worker.room_beside(used).holds(&piece.load) {
            return;
        }
        let is_same = |it: SlotId| {
            Some(&books.slots[it]).filter(|it| it.load == piece.load).map(|it| it.name)
        };
        let idle = books.find_idle(id, piece.shape, is_same);
        books.fill(collection, position, Piece { idle, ..Piece::clone(piece) });
    }
}

/// Ends the claims that no collection needs any more, and says whether there were any.
pub(super) fn trim<S: Setup>(parts: &mut Parts<S>) -> bool {
    let changes = parts.books.changes();
    while let Some(id) = parts.agenda.loose.pop_first() {
        let Some(worker) = parts.books.fleet.get(id) else { continue };
        let capacity = worker.facts().build.capacity();
        let mut spare = capacity.less(worker.load(Use::Taken)).less(worker.load(Use::Promised));
        let (is_wanted, mut claimed) = (!worker.load(Use::Promised).is_zero(), Vec::new());
        for (id, slot @ Slot { state, load, since, .. }) in parts.books.slots.on(id) {
            match (state, slot.claim()) {
                (State::Lent, _) | (_, Some(Claim::Overdue(_))) => spare = spare.less(load),
                // A task that is waited for ends sooner if it is old. Any other loses more.
                (State::Held { is_indefinite: false, .. }, Some(Claim::Soft)) => {
                    claimed.push((u64::MAX - since, id))
                }
                (_, Some(_)) => claimed.push((*since, id)),
                _ => {}
            }
        }
        claimed.sort_unstable();
        for (_, slot) in claimed {
            let is_needless = !is_wanted || parts.books.slots[slot].load.fits_in(&spare);
            if is_needless && !is_ousted(parts, slot) {
                spare = spare.less(&parts.books.slots[slot].load);
                set_claim(parts, slot, None);
            }
        }
    }
    parts.books.changes() > changes
}

/// Stops counting on a preempted slot that is long past its deadline.
pub(super) fn give_up_on<S: Setup>(parts: &mut Parts<S>, name: u64) {
    let Some(id) = parts.books.slots.find(name) else { return };
    let Slot { worker, state, .. } = parts.books.slots[id];
    if let State::Held { client, claim: Some(Claim::Until(deadline)), .. } = state
        && deadline + PATIENCE <= parts.now
    {
        parts.books.set_claim(id, Some(Claim::Overdue(deadline)));
        parts.books.dissolve_on(worker, |it| it.is_urgent && !it.lacking.is_empty());
        let Books { members, collections, .. } = &parts.books;
        let parked = members.upwards(client).flat_map(|it| collections.parked_at(it));
        for id in Vec::from_iter(parked.filter(|&id| collections[id].is_urgent)) {
            parts.books.dissolve(id);
        }
    }
}

/// Tells holders what has become of the claims on their slots.
pub(in crate::cluster) fn tell_holders<S: Setup>(parts: &mut Parts<S>) {
    let Parts { books, agenda, link, now, .. } = parts;
    while let Some(name) = agenda.claims.next_doubted() {
        let Some(slot) = books.slots.find(name).map(|id| &books.slots[id]) else { continue };
        // That a deadline is long past is no news to the holder.
        let claim =
            slot.claim().map(|it| if let Claim::Overdue(at) = it { Claim::Until(at) } else { it });
        let Some(handle) = link.pool.find(&name).filter(|_| agenda.claims.tell(name, claim)) else {
            continue;
        };
        let is_aged =
            books.shapes[slot.shape].upkeep().max_age.is_some_and(|age| slot.cut_at + age <= *now);
        match slot.claim() {
            Some(Claim::Until(at) | Claim::Overdue(at)) => {
                link.desk().recall(handle, Cause::Preempted, Some(at))
            }
            _ if is_aged => link.desk().recall(handle, Cause::Aged, None),
            Some(Claim::Soft) => link.desk().recall(handle, Cause::Recut, None),
            None => link.desk().end_recall(handle),
        }
    }
}
