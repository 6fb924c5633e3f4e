//! The workers that meet each set of constraints in use, with indexes of their rooms.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use smallvec::SmallVec;

use super::build::{Build, unmet};
use super::index::{Index, Key};
use super::room::Room;
use super::worker::{Tier, Worker, WorkerId};
use crate::Constraint;
use crate::collections::{Id, IdMap, Slab, Worklist, id};

/// So many views that nothing uses are kept up, since making one may look at every worker.
const SPARE_VIEWS: usize = 16;

id! {
    /// The workers that meet some constraints.
    ViewId
}

#[derive(Default)]
struct View {
    constraints: Vec<Constraint>,
    uses: usize,
    workers: BTreeSet<WorkerId>,
    /// How many of them have each build.
    builds: BTreeMap<Arc<Build>, usize>,
    indexes: [Index; Tier::ALL.len()],
}

/// Where one worker is listed.
#[derive(Default)]
struct Listing {
    views: SmallVec<[ViewId; 2]>,
    keys: [Option<Key>; Tier::ALL.len()],
}

#[derive(Default)]
pub(super) struct Views {
    views: Slab<ViewId, View>,
    by_constraints: BTreeMap<Vec<Constraint>, ViewId>,
    spare: VecDeque<ViewId>,
    listings: IdMap<WorkerId, Listing>,
    /// By label and value.
    labelled: BTreeSet<(String, String, WorkerId)>,
    stale: Worklist<WorkerId>,
}

impl Views {
    /// The view for these constraints, until it is [closed](Self::close).
    pub(super) fn open(
        &mut self,
        constraints: Vec<Constraint>,
        workers: &IdMap<WorkerId, Worker>,
    ) -> ViewId {
        let view = self.by_constraints.get(&constraints).copied().unwrap_or_else(|| {
            let candidates = self.candidates(&constraints, workers);
            let view =
                self.views.insert(View { constraints: constraints.clone(), ..View::default() });
            self.by_constraints.insert(constraints, view);
            candidates.into_iter().for_each(|id| self.admit(view, id, &workers[id]));
            view
        });
        self.views[view].uses += 1;
        self.spare.retain(|&spare| spare != view);
        view
    }

    pub(super) fn close(&mut self, view: ViewId) {
        self.views[view].uses -= 1;
        self.spare.extend((self.views[view].uses == 0).then_some(view));
        if self.spare.len() > SPARE_VIEWS {
            let oldest = self.spare.pop_front().expect("there are some");
            let View { constraints, workers, .. } = self.views.remove(oldest);
            self.by_constraints.remove(&constraints);
            workers.into_iter().for_each(|id| self.listings[id].views.retain(|it| *it != oldest));
        }
    }

    pub(super) fn add(&mut self, id: WorkerId, worker: &Worker) {
        self.listings.insert(id, Listing::default());
        let labels = worker.facts().labels.clone().into_iter();
        self.labelled.extend(labels.map(|(label, value)| (label, value, id)));
        for view in Vec::from_iter(self.by_constraints.values().copied()) {
            self.admit(view, id, worker);
        }
    }

    pub(super) fn remove(&mut self, id: WorkerId, worker: &Worker) {
        self.unlist(id);
        for (label, value) in worker.facts().labels.clone() {
            self.labelled.remove(&(label, value, id));
        }
        for view in self.listings.remove(id).expect("it was added").views {
            let (View { workers, builds, .. }, build) =
                (&mut self.views[view], &worker.facts().build);
            workers.remove(&id);
            builds.entry(Arc::clone(build)).and_modify(|count| *count -= 1);
            if builds[build] == 0 {
                builds.remove(build);
            }
        }
    }

    #[inline]
    pub(super) fn note_change(&mut self, worker: WorkerId) {
        self.stale.push(worker);
    }

    /// Moves the workers that have changed to where they now belong.
    #[inline]
    pub(super) fn relist(
        &mut self,
        workers: &IdMap<WorkerId, Worker>,
        rank: impl Fn(&Room<'_>) -> u128,
    ) {
        while let Some(id) = self.stale.pop() {
            let Some(worker) = workers.get(id) else { continue };
            let Listing { views, keys } = &mut self.listings[id];
            for (tier, old) in Tier::ALL.into_iter().zip(keys) {
                let room = worker.is_in(tier).then(|| worker.room(tier));
                let key = |room: &Room<'_>| Key {
                    rank: rank(room),
                    fingerprint: room.fingerprint(),
                    number: room.number(),
                };
                let new = room.as_ref().map(key);
                if new == *old {
                    continue;
                }
                for &view in views.iter() {
                    let index = &mut self.views[view].indexes[tier as usize];
                    old.inspect(|&old| index.remove(old));
                    new.zip(room.as_ref())
                        .inspect(|(new, room)| index.insert(*new, room.measure(), id));
                }
                *old = new;
            }
        }
    }

    #[inline]
    pub(super) fn index(&self, view: ViewId, tier: Tier) -> &Index {
        &self.views[view].indexes[tier as usize]
    }

    #[inline]
    pub(super) fn has(&self, view: ViewId, worker: WorkerId) -> bool {
        let View { constraints, workers, .. } = &self.views[view];
        constraints.is_empty() || workers.contains(&worker)
    }

    pub(super) fn workers(&self, view: ViewId) -> impl Iterator<Item = WorkerId> {
        self.views[view].workers.iter().copied()
    }

    pub(super) fn builds(&self, view: ViewId) -> &BTreeMap<Arc<Build>, usize> {
        &self.views[view].builds
    }

    /// All workers, unless a constraint lists its values.
    fn candidates(
        &self,
        constraints: &[Constraint],
        workers: &IdMap<WorkerId, Worker>,
    ) -> Vec<WorkerId> {
        let Some((label, values)) =
            constraints.iter().find_map(|it| Some((it.label(), it.values()?)))
        else {
            return workers.iter().map(|(id, _)| id).collect();
        };
        let having = |value: &str| {
            let [first, last] =
                [0, u32::MAX].map(|it| (label.into(), value.into(), WorkerId::from_number(it)));
            self.labelled.range(first..=last).map(|entry| entry.2)
        };
        values.flat_map(having).collect()
    }

    /// Adds the worker to the view, if it meets the constraints.
    fn admit(&mut self, view: ViewId, id: WorkerId, worker: &Worker) {
        if unmet(&worker.facts().labels, &self.views[view].constraints).is_none() {
            self.unlist(id);
            self.listings[id].views.push(view);
            self.views[view].workers.insert(id);
            *self.views[view].builds.entry(Arc::clone(&worker.facts().build)).or_default() += 1;
        }
    }

    fn unlist(&mut self, worker: WorkerId) {
        let Listing { views, keys } = &mut self.listings[worker];
        for (tier, key) in
            keys.iter_mut().enumerate().filter_map(|(it, key)| Some((it, key.take()?)))
        {
            views.iter().for_each(|&view| self.views[view].indexes[tier].remove(key));
        }
        self.stale.push(worker);
    }
}
