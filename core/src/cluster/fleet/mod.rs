//! The workers, and the room that each has. Nothing here knows of slots or clients.

mod build;
mod catalog;
mod index;
mod load;
mod need;
mod room;
mod rooms;
mod views;
mod worker;

use std::collections::VecDeque;
use std::ops::Index;
use std::sync::Arc;

pub(super) use build::{Build, unmet};
pub use catalog::Resource;
pub(super) use catalog::{Catalog, WHOLE};
pub(super) use load::Load;
pub use need::Need;
pub(super) use room::Facts;
pub use room::{Proposal, Room};
pub use rooms::Rooms;
pub(super) use views::ViewId;
use views::Views;
pub(super) use worker::{Tier, Use, Worker, WorkerId};

use super::error::WorkerError;
use super::spec::WorkerSpec;
use crate::collections::{IdMap, Worklist};
use crate::{Profile, WorkerRef};

/// So many lost workers are remembered, as ones that may come back.
const REMEMBERED: usize = 1024;

pub(super) struct Fleet {
    catalog: Catalog,
    workers: IdMap<WorkerId, Worker>,
    views: Views,
    everyone: ViewId,
    totals: Load,
    is_resized: bool,
    joined: u64,
    lost: VecDeque<Worker>,
    /// The workers that may have more room than when they were last looked at.
    grown: Worklist<WorkerId>,
}

impl Fleet {
    pub(super) fn new() -> Self {
        let (catalog, workers, totals, lost, grown) = Default::default();
        let mut views = Views::default();
        let everyone = views.open(Vec::new(), &workers);
        Self {
            catalog,
            workers,
            views,
            everyone,
            totals,
            is_resized: false,
            joined: 0,
            lost,
            grown,
        }
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The capacity of all workers together.
    pub(super) fn totals(&self) -> &Load {
        &self.totals
    }

    /// Whether those have changed since the last call.
    #[inline]
    pub(super) fn take_resized(&mut self) -> bool {
        std::mem::take(&mut self.is_resized)
    }

    /// How many workers there have ever been.
    pub(super) fn joined(&self) -> u64 {
        self.joined
    }

    /// What the next worker would be, with this spec.
    pub(super) fn describe(&mut self, spec: &WorkerSpec) -> Result<Facts, WorkerError> {
        let build = Build::new(&spec.capacity, spec.default_slots, &mut self.catalog)?;
        // Half of the range, so that two loads can be added.
        let overflows =
            |(cell, &more): (_, &u64)| self.totals.at(cell).saturating_add(more) > u64::MAX / 2;
        if let Some(resource) =
            build.amounts(build.capacity()).iter().enumerate().position(overflows)
        {
            return Err(WorkerError::TooLarge(self.catalog.name(resource).into()));
        }
        let known = self.views.builds(self.everyone).get_key_value(&build);
        let build = known.map_or_else(|| Arc::new(build), |(known, _)| Arc::clone(known));
        Ok(Facts::new(build, spec.labels.clone(), self.joined))
    }

    pub(super) fn add(&mut self, handle: WorkerRef, facts: Facts) -> WorkerId {
        let id = WorkerId::of(handle);
        self.totals += facts.build.amounts(facts.build.capacity());
        (self.is_resized, self.joined) = (true, self.joined + 1);
        self.views.add(id, self.workers.insert(id, Worker::new(handle, facts)));
        self.grown.push(id);
        id
    }

    pub(super) fn remove(&mut self, id: WorkerId) {
        let worker = self.workers.remove(id).expect("it was added");
        let build = &worker.facts().build;
        self.totals -= build.amounts(build.capacity());
        self.is_resized = true;
        self.views.remove(id, &worker);
        let is_alike = |other: &Worker| other.facts().is_like(worker.facts());
        self.lost.retain(|other| !is_alike(other));
        self.lost.truncate(REMEMBERED - 1);
        self.lost.push_front(worker);
    }

    /// The worker, unless it has been lost or was never the cluster's.
    #[inline]
    pub(super) fn find(&self, handle: WorkerRef) -> Option<WorkerId> {
        let id = WorkerId::of(handle);
        self.get(id).is_some_and(|worker| worker.handle() == handle).then_some(id)
    }

    #[inline]
    pub(super) fn get(&self, id: WorkerId) -> Option<&Worker> {
        self.workers.get(id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.workers.iter()
    }

    /// The latest workers that have been lost.
    pub(super) fn lost(&self) -> impl Iterator<Item = &Facts> {
        self.lost.iter().map(Worker::facts)
    }

    pub(super) fn set_open(&mut self, id: WorkerId, is_open: bool) {
        self.workers[id].set_open(is_open);
        self.views.note_change(id);
    }

    /// Adds a load to the worker, or takes it off.
    #[inline]
    pub(super) fn count(&mut self, id: WorkerId, of: Use, load: &Load, is_in: bool) {
        self.workers[id].count(of, load, is_in);
        self.views.note_change(id);
    }

    #[inline]
    pub(super) fn note_growth(&mut self, id: WorkerId) {
        self.grown.push(id);
    }

    #[inline]
    pub(super) fn next_grown(&mut self) -> Option<WorkerId> {
        std::iter::from_fn(|| self.grown.pop()).find(|&id| self.workers.get(id).is_some())
    }

    /// The workers that meet the profile's constraints, until the view is closed.
    pub(super) fn open_view(&mut self, profile: &Profile) -> ViewId {
        self.views.open(profile.constraints().cloned().collect(), &self.workers)
    }

    pub(super) fn close_view(&mut self, view: ViewId) {
        self.views.close(view);
    }

    #[inline]
    pub(super) fn is_in(&self, view: ViewId, worker: WorkerId) -> bool {
        self.views.has(view, worker)
    }

    pub(super) fn workers_in(&self, view: ViewId) -> impl Iterator<Item = WorkerId> {
        self.views.workers(view)
    }

    /// Brings the indexes up to date, which [`rooms`](Self::rooms) relies on.
    #[inline]
    pub(super) fn relist(&mut self, rank: impl Fn(&Room<'_>) -> u128) {
        self.views.relist(&self.workers, rank);
    }

    /// The rooms that have at `least` this measure and that `suits` accepts.
    #[inline]
    pub(super) fn rooms<'a>(
        &'a self,
        (view, tier): (ViewId, Tier),
        least: &'a Load,
        suits: &'a dyn Fn(&Room<'_>) -> bool,
    ) -> Rooms<'a> {
        let index = self.views.index(view, tier);
        Rooms { workers: &self.workers, index, tier, least, suits, start: Default::default() }
    }

    pub(super) fn builds_in(&self, view: ViewId) -> impl Iterator<Item = &Arc<Build>> {
        self.views.builds(view).keys()
    }
}

impl Index<WorkerId> for Fleet {
    type Output = Worker;

    #[inline]
    fn index(&self, id: WorkerId) -> &Worker {
        &self.workers[id]
    }
}
