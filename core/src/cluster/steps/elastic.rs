//! Telling the host which workers to start and to stop.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::plan::Apart;
use super::{Parts, news, verdict};
use crate::cluster::books::{AskId, Books, Collection, MemberId, ShapeId, Shortfall, WishParts};
use crate::cluster::event::ClusterEvent;
use crate::cluster::fleet::WorkerId;
use crate::cluster::forecast::Forecast;
use crate::cluster::link::Setup;
use crate::cluster::scaling::Scaling;
use crate::{Arrangement, WaitReason};

/// An idle worker that a waiting request could use is looked at again after this long.
const REPRIEVE: Duration = Duration::from_secs(10);

/// Gives up on up to `budget` workers that have not come, and stops as many that are idle.
pub(in crate::cluster) fn shrink<S: Setup>(parts: &mut Parts<S>, budget: usize) {
    for _ in 0..budget {
        let Some(launch) = parts.scaling.next_overdue(parts.now) else { break };
        parts.link.events.push_back(ClusterEvent::GiveUp { launch });
        parts.books.note_change();
    }
    let mut verdicts = BTreeMap::new();
    for _ in 0..budget {
        let Some(worker) = parts.scaling.next_idle(parts.now) else { break };
        if is_wanted(parts, worker, &mut verdicts) {
            parts.scaling.look_at(worker, parts.now + REPRIEVE);
            continue;
        }
        let handle = parts.books.fleet[worker].handle();
        let id = parts.link.driver.worker_id(handle).cloned();
        parts.link.driver.remove_worker(handle);
        news::absorb(parts);
        parts.link.events.extend(id.map(|worker_id| ClusterEvent::Stop { worker_id }));
    }
}

/// A request for several slots may be waiting for further workers. The `verdicts` are on whether it will
/// get them.
fn is_wanted<S: Setup>(
    parts: &Parts<S>,
    worker: WorkerId,
    verdicts: &mut BTreeMap<AskId, bool>,
) -> bool {
    let Parts { books, missing, .. } = parts;
    let could_use =
        |ask| books.asks[ask].wish().parts.iter().any(|part| books.could_hold(worker, part.0));
    let could_warm =
        |&shape| books.could_hold(worker, shape) && news::lacking_warm(parts, shape) > 0;
    books.collections.all_on(worker).next().is_some()
        || (missing.is_some_and(|slots| slots > 0) && books.fleet[worker].is_open())
        || books.shapes.warm().iter().any(could_warm)
        || books.asks.stuck_ones().any(|(ask, shortfall)| {
            could_use(ask)
                && *verdicts.entry(ask).or_insert_with(|| has_prospects(parts, ask, shortfall))
        })
}

/// Whether the first in line will find room, on workers to come or once tasks have ended.
fn has_prospects<S: Setup>(
    Parts { books, scaling, .. }: &Parts<S>,
    ask: AskId,
    lack: &Shortfall,
) -> bool {
    let Some(path) = books.order.first(books.asks.ladder(ask)) else { return false };
    let wish = books.asks[ask].wish();
    scaling.starting().next().is_some()
        || Unmet::new(books, scaling).add_request(
            &lack.parts,
            wish.arrangement.as_ref(),
            &lack.values,
        )
        || verdict::supply(books, path[path.len() - 1].member, wish) == WaitReason::Busy
}

/// Starts the workers that the minimums and the unmet demand call for. Says how long it took to find them.
pub(in crate::cluster) fn grow<S: Setup>(parts: &mut Parts<S>) -> usize {
    let missing = parts.missing.unwrap_or(0) as u64;
    let for_missing =
        |it: &Scaling| it.first_with_slots().filter(|_| it.starting_slots() < missing);
    while let Some(kind) = parts.scaling.below_minimum().or_else(|| for_missing(&parts.scaling)) {
        start(parts, kind);
    }
    let (books, warm) = (&parts.books, parts.books.shapes.warm());
    if (!books.asks.has_unmet() && warm.is_empty()) || !parts.scaling.may_grow() {
        return 0;
    }
    let mut unmet = Unmet::new(books, &parts.scaling);
    unmet.add_stuck();
    for (&shape, need) in warm.iter().filter_map(|it| Some((it, books.shapes[*it].need()?))) {
        unmet.forecast.add_slots(need, news::lacking_warm(parts, shape));
    }
    let (own_steps, (kinds, steps)) = (unmet.steps, unmet.forecast.end());
    kinds.into_iter().for_each(|kind| start(parts, kind));
    own_steps + steps
}

fn start<S: Setup>(parts: &mut Parts<S>, kind: usize) {
    let (launch, kind) = parts.scaling.launch(kind, parts.now);
    let mut spec = Box::new(kind.spec.clone());
    spec.launch = Some(launch);
    parts.link.events.push_back(ClusterEvent::Start { launch, kind: kind.name.clone(), spec });
}

/// Enters in a forecast what finds no room, as far as maxima allow it.
struct Unmet<'a> {
    books: &'a Books,
    forecast: Forecast<'a>,
    /// How many more slots each member may have.
    allowed: BTreeMap<MemberId, usize>,
    steps: usize,
}

impl<'a> Unmet<'a> {
    fn new(books: &'a Books, scaling: &'a Scaling) -> Self {
        Self { books, forecast: Forecast::new(scaling), allowed: BTreeMap::new(), steps: 0 }
    }

    fn add_stuck(&mut self) {
        let Books { asks, order, clients, collections, .. } = self.books;
        let mut stuck =
            Vec::from_iter(asks.stuck_ones().map(|it| (order.first(asks.ladder(it.0)), it)));
        stuck.sort_by(|one, other| one.0.cmp(&other.0));
        let mut declared = BTreeSet::new();
        for (_, collection) in collections.iter().filter(|it| !it.1.lacking.is_empty()) {
            self.add_collection(collection);
        }
        for (first, (ask, shortfall)) in stuck {
            let wish = asks[ask].wish();
            // Only the first in line has the room that there is.
            let mut shortfall = Some(shortfall);
            let first = first.and_then(|path| Some(path.last()?.member));
            for client in
                first.into_iter().chain(asks[ask].clients().filter(|&it| Some(it) != first))
            {
                let requests =
                    if wish.is_declared { 1 } else { clients[client].rows()[&ask].waiting.len() };
                self.steps += 1;
                if !self.add_row(client, (ask, requests), &mut shortfall) {
                    break;
                } else if wish.is_declared && declared.insert(client) {
                    self.add_declared(client);
                }
            }
        }
    }

    /// A new worker may come sooner than the room that it waits for.
    fn add_collection(&mut self, collection: &Collection) {
        let wish = self.books.asks[collection.ask].wish();
        let mut apart = Apart::new(wish.arrangement.as_ref());
        let at_hand = (0..collection.pieces.len()).filter(|&position| !collection.lacks(position));
        at_hand.for_each(|position| apart.note(collection.pieces[position].worker, self.books));
        let lacking = WishParts::from_iter(collection.lacking.iter().map(|piece| (piece.0, 1)));
        let parts =
            if wish.arrangement == Some(Arrangement::OneWorker) { &wish.parts } else { &lacking };
        self.steps += collection.pieces.len();
        self.add_request(parts, wish.arrangement.as_ref(), apart.values());
    }

    /// Says whether there is room for them, or for as many as are allowed.
    fn add_row(
        &mut self,
        client: MemberId,
        (ask, requests): (AskId, usize),
        shortfall: &mut Option<&Shortfall>,
    ) -> bool {
        let wish = self.books.asks[ask].wish();
        let requests = self.allow(client, wish.total(), requests);
        if let (&[(shape, 1)], None) = (&wish.parts[..], &wish.arrangement) {
            return self.add_slots(shape, requests);
        }
        (0..requests).all(|_| match shortfall.take() {
            Some(it) => self.add_request(&it.parts, wish.arrangement.as_ref(), &it.values),
            None => self.add_request(&wish.parts, wish.arrangement.as_ref(), &BTreeSet::new()),
        })
    }

    /// What the client has declared beyond that which it is in line for.
    fn add_declared(&mut self, client: MemberId) {
        let lines = self.books.clients[client].lines();
        let is_short = self.books.clients[client].is_short();
        for (&shape, line) in lines {
            let in_line = if is_short { line.has().max(line.sufficient()) } else { line.has() + 1 };
            let slots = self.allow(client, 1, line.wants().saturating_sub(in_line));
            self.add_slots(shape, slots);
        }
    }

    fn add_slots(&mut self, shape: ShapeId, slots: usize) -> bool {
        self.books.shapes[shape]
            .need()
            .is_some_and(|need| self.forecast.add_slots(need, slots) == slots)
    }

    fn add_request(
        &mut self,
        parts: &[(ShapeId, usize)],
        arrangement: Option<&Arrangement>,
        values: &BTreeSet<String>,
    ) -> bool {
        let Books { shapes, fleet, .. } = self.books;
        let needs = shapes
            .hardest_first(parts, fleet)
            .into_iter()
            .map(|it| Some((shapes[it.0].need()?, it.1)));
        needs
            .collect::<Option<Vec<_>>>()
            .is_some_and(|it| self.forecast.add_request(&it, arrangement, values))
    }

    /// How many of so many `requests`, each for so many `slots`, the maxima allow. Those count from now on.
    fn allow(&mut self, client: MemberId, slots: usize, requests: usize) -> usize {
        let members = &self.books.members;
        let mut left = |member| *self.allowed.entry(member).or_insert(members.room(member));
        let requests =
            members.upwards(client).fold(requests, |most, it| most.min(left(it) / slots));
        for member in members.upwards(client) {
            self.allowed.entry(member).and_modify(|left| *left -= requests * slots);
        }
        requests
    }
}
