//! What each client waits for, has declared, and has.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, RangeInclusive};

use super::asks::AskId;
use super::collections::CollectionId;
use super::members::MemberId;
use super::shapes::ShapeId;
use super::slots::SlotId;
use crate::cluster::fleet::WorkerId;
use crate::collections::{IdMap, Worklist};
use crate::{ClientRef, RequestId};

/// One client's requests of one ask. That of a declaration has none.
#[derive(Debug, Default)]
pub(in crate::cluster) struct Row {
    pub(in crate::cluster) waiting: BTreeSet<RequestId>,
    /// Those that room is being collected for.
    pub(in crate::cluster) promised: BTreeMap<RequestId, CollectionId>,
}

/// What a client has declared of one shape, and has of it.
#[derive(Debug, Default)]
pub(in crate::cluster) struct Line {
    sufficient: usize,
    desired: usize,
    /// Without those that are claimed.
    held: usize,
    kept: BTreeSet<SlotId>,
    promised: usize,
}

impl Line {
    pub(in crate::cluster) fn has(&self) -> usize {
        self.held + self.kept.len() + self.promised
    }

    pub(in crate::cluster) fn wants(&self) -> usize {
        self.desired.max(self.held)
    }

    pub(in crate::cluster) fn held(&self) -> usize {
        self.held
    }

    pub(in crate::cluster) fn sufficient(&self) -> usize {
        self.sufficient
    }

    pub(in crate::cluster) fn promised(&self) -> usize {
        self.promised
    }

    /// What it can do without. Room that is only promised does not make up for a slot.
    pub(in crate::cluster) fn surplus(&self) -> usize {
        (self.held + self.kept.len()).saturating_sub(self.sufficient)
    }

    pub(in crate::cluster) fn share(&self) -> usize {
        (self.held + self.kept.len()).min(self.desired)
    }

    pub(in crate::cluster) fn kept(&self) -> &BTreeSet<SlotId> {
        &self.kept
    }

    pub(in crate::cluster) fn is_unused(&self) -> bool {
        self.desired + self.promised + self.kept.len() == 0
    }
}

/// How a client has a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tenure {
    Held(SlotId),
    Kept(SlotId),
    PromisedToRequest,
    PromisedToDeclaration,
}

#[derive(Debug)]
pub(in crate::cluster) struct Client {
    name: ClientRef,
    is_open: bool,
    rows: BTreeMap<AskId, Row>,
    lines: BTreeMap<ShapeId, Line>,
    /// Where its slots and its promised room are, the latest last.
    sites: BTreeMap<u64, (WorkerId, ShapeId, Tenure)>,
    /// Those for its declarations.
    collections: BTreeSet<CollectionId>,
}

impl Client {
    pub(in crate::cluster) fn name(&self) -> ClientRef {
        self.name
    }

    pub(in crate::cluster) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(in crate::cluster) fn rows(&self) -> &BTreeMap<AskId, Row> {
        &self.rows
    }

    pub(in crate::cluster) fn lines(&self) -> &BTreeMap<ShapeId, Line> {
        &self.lines
    }

    /// Whether it has less than it has declared as sufficient.
    pub(in crate::cluster) fn is_short(&self) -> bool {
        self.lines.values().any(|line| line.has() < line.sufficient)
    }

    /// The workers on which it has something, the latest first. They may repeat.
    pub(in crate::cluster) fn workers(&self) -> impl Iterator<Item = WorkerId> {
        self.sites.values().rev().map(|site| site.0)
    }

    /// Those that it holds or that are kept for it, unless they are claimed. The latest come first.
    pub(in crate::cluster) fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.sites.values().rev().filter_map(|site| match site.2 {
            Tenure::Held(slot) | Tenure::Kept(slot) => Some(slot),
            _ => None,
        })
    }

    /// Those for its requests too.
    pub(in crate::cluster) fn all_collections(&self) -> impl Iterator<Item = CollectionId> {
        self.collections()
            .chain(self.rows.values().flat_map(|it| it.promised.values().rev().copied()))
    }

    /// Those for its declarations, the latest first.
    pub(in crate::cluster) fn collections(&self) -> impl Iterator<Item = CollectionId> {
        self.collections.iter().rev().copied()
    }

    pub(in crate::cluster) fn ask_of(&self, request: RequestId) -> Option<AskId> {
        let has = |row: &Row| row.waiting.contains(&request) || row.promised.contains_key(&request);
        self.rows.iter().find(|(_, row)| has(row)).map(|(&ask, _)| ask)
    }
}

#[derive(Default)]
pub(in crate::cluster) struct Clients {
    clients: IdMap<MemberId, Client>,
    /// Those that are open.
    by_name: BTreeMap<ClientRef, MemberId>,
    changed: Worklist<MemberId>,
}

impl Clients {
    #[inline]
    pub(in crate::cluster) fn find(&self, name: ClientRef) -> Option<MemberId> {
        self.by_name.get(&name).copied()
    }

    pub(in crate::cluster) fn iter(&self) -> impl Iterator<Item = (MemberId, &Client)> {
        self.clients.iter()
    }

    /// Has the client looked at again.
    #[inline]
    pub(in crate::cluster) fn note_change(&mut self, client: MemberId) {
        self.changed.push(client);
    }

    #[inline]
    pub(in crate::cluster) fn next_changed(&mut self) -> Option<MemberId> {
        std::iter::from_fn(|| self.changed.pop()).find(|&id| self.clients.get(id).is_some())
    }

    pub(super) fn add(&mut self, client: MemberId, name: ClientRef) {
        let (rows, lines, sites, collections) = Default::default();
        self.clients
            .insert(client, Client { name, is_open: true, rows, lines, sites, collections });
        self.by_name.insert(name, client);
    }

    /// Withdraws its declarations. It stays while it holds slots.
    pub(super) fn close(&mut self, client: MemberId) {
        let Client { name, is_open, lines, .. } = &mut self.clients[client];
        lines.values_mut().for_each(|it| (it.sufficient, it.desired) = (0, 0));
        *is_open = false;
        self.by_name.remove(name);
        self.changed.push(client);
    }

    pub(super) fn remove(&mut self, client: MemberId) {
        self.clients.remove(client);
    }

    /// Says whether the line is new.
    pub(super) fn declare(
        &mut self,
        client: MemberId,
        shape: ShapeId,
        slots: RangeInclusive<usize>,
    ) -> bool {
        let Client { lines, sites, .. } = &mut self.clients[client];
        let (is_new, held) = (!lines.contains_key(&shape), || {
            sites.values().filter(|it| it.1 == shape && matches!(it.2, Tenure::Held(_))).count()
        });
        let line = lines.entry(shape).or_insert_with(|| Line { held: held(), ..Line::default() });
        (line.sufficient, line.desired) = slots.into_inner();
        self.changed.push(client);
        is_new
    }

    pub(super) fn remove_line(&mut self, client: MemberId, shape: ShapeId) {
        self.clients[client].lines.remove(&shape);
    }

    pub(super) fn row(&mut self, client: MemberId, ask: AskId) -> &mut Row {
        self.clients[client].rows.entry(ask).or_default()
    }

    pub(super) fn remove_row(&mut self, client: MemberId, ask: AskId) -> Option<Row> {
        self.clients[client].rows.remove(&ask)
    }

    pub(super) fn count_collection(&mut self, client: MemberId, id: CollectionId, is_in: bool) {
        super::toggle(&mut self.clients[client].collections, id, is_in);
    }

    #[inline]
    pub(super) fn count(
        &mut self,
        client: MemberId,
        (serial, worker, shape): (u64, WorkerId, ShapeId),
        tenure: Tenure,
        is_in: bool,
    ) {
        let Client { sites, lines, .. } = &mut self.clients[client];
        match is_in {
            true => sites.insert(serial, (worker, shape, tenure)),
            false => sites.remove(&serial),
        };
        match (lines.get_mut(&shape), tenure) {
            (None, _) | (_, Tenure::PromisedToRequest) => {}
            (Some(line), Tenure::Held(_)) => super::count(&mut line.held, is_in),
            (Some(line), Tenure::Kept(slot)) => super::toggle(&mut line.kept, slot, is_in),
            (Some(line), Tenure::PromisedToDeclaration) => super::count(&mut line.promised, is_in),
        }
        self.changed.push(client);
    }
}

impl Index<MemberId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, client: MemberId) -> &Client {
        &self.clients[client]
    }
}
