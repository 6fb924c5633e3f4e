//! The profiles that are asked for, each with its idle slots.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::asks::Parts;
use super::slots::SlotId;
use crate::cluster::fleet::{Fleet, Need, ViewId};
use crate::collections::{Slab, Worklist, id};
use crate::{Profile, ProfileRef, Resources};

/// The parts of a request are placed in at most so many orders.
const MOST_ORDERS: usize = 4;

id! {
    /// A requirement that has slots, or that somebody asks for.
    ShapeId
}

/// What the host has set for one shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::cluster) struct Upkeep {
    pub(in crate::cluster) warm: usize,
    pub(in crate::cluster) max_age: Option<Duration>,
}

pub(in crate::cluster) struct Shape {
    requirement: ProfileRef,
    resources: Option<Arc<Resources>>,
    need: Option<Need>,
    view: ViewId,
    uses: usize,
    /// By when they fell idle.
    idle: BTreeSet<(u64, SlotId)>,
    /// How many of its free slots are kept for a client.
    kept: usize,
    upkeep: Upkeep,
    is_known_to_fit: bool,
}

impl Shape {
    pub(in crate::cluster) fn requirement(&self) -> &ProfileRef {
        &self.requirement
    }

    /// `None` for a default slot.
    pub(in crate::cluster) fn resources(&self) -> Option<&Arc<Resources>> {
        self.resources.as_ref()
    }

    /// `None` while no such slot can be cut: it names a resource that no worker has, or is
    /// [senseless](Self::senseless).
    #[inline]
    pub(in crate::cluster) fn need(&self) -> Option<&Need> {
        self.need.as_ref()
    }

    #[inline]
    pub(in crate::cluster) fn view(&self) -> ViewId {
        self.view
    }

    /// The idle slots from before `serial`, the latest first.
    pub(in crate::cluster) fn idle_before(
        &self,
        serial: u64,
    ) -> impl Iterator<Item = (u64, SlotId)> {
        self.idle.range(..(serial, SlotId::FIRST)).rev().copied()
    }

    pub(in crate::cluster) fn idle(&self) -> usize {
        self.idle.len()
    }

    pub(in crate::cluster) fn kept(&self) -> usize {
        self.kept
    }

    pub(in crate::cluster) fn upkeep(&self) -> Upkeep {
        self.upkeep
    }

    pub(in crate::cluster) fn is_known_to_fit(&self) -> bool {
        self.is_known_to_fit
    }

    /// Why no cluster could cut it, if none could.
    pub(in crate::cluster) fn senseless(&self) -> Option<&'static str> {
        match self.resources.as_deref() {
            None if *self.requirement == Profile::Any => {
                Some("a cluster cuts no slot that fits everything: ask for \"unknown\"")
            }
            Some(it) if *it == Resources::new() => Some("it needs no resource at all"),
            Some(it) if it.devices().any(|(.., thousandths)| thousandths > 1000) => {
                Some("a share of a device is at most 1,000 thousandths")
            }
            _ => None,
        }
    }

    fn measure(&mut self, fleet: &Fleet) {
        let need = || Need::new(&self.requirement, fleet.catalog());
        self.need = self.senseless().is_none().then(need).flatten();
    }
}

#[derive(Default)]
pub(in crate::cluster) struct Shapes {
    shapes: Slab<ShapeId, Shape>,
    by_requirement: HashMap<ProfileRef, ShapeId>,
    warm: BTreeSet<ShapeId>,
    maybe_unused: Worklist<ShapeId>,
    made: u64,
}

impl Shapes {
    #[inline]
    pub(in crate::cluster) fn find(&self, requirement: &ProfileRef) -> Option<ShapeId> {
        self.by_requirement.get(requirement).copied()
    }

    /// The shape lasts until a [`tidy`](Self::tidy) finds it unused.
    #[inline]
    pub(in crate::cluster) fn open(
        &mut self,
        requirement: &ProfileRef,
        fleet: &mut Fleet,
    ) -> ShapeId {
        self.find(requirement).unwrap_or_else(|| {
            let (need, uses, idle, kept, upkeep, is_known_to_fit) = Default::default();
            let (resources, view) =
                (requirement.resources().cloned().map(Arc::new), fleet.open_view(requirement));
            let mut shape = Shape {
                requirement: requirement.clone(),
                resources,
                need,
                view,
                uses,
                idle,
                kept,
                upkeep,
                is_known_to_fit,
            };
            shape.measure(fleet);
            let id = self.shapes.insert(shape);
            self.by_requirement.insert(requirement.clone(), id);
            self.made += 1;
            self.maybe_unused.push(id);
            id
        })
    }

    #[inline]
    pub(in crate::cluster) fn count_use(&mut self, shape: ShapeId, is_in: bool) {
        super::count(&mut self.shapes[shape].uses, is_in);
        self.maybe_unused.extend((self.shapes[shape].uses == 0).then_some(shape));
    }

    /// Lets go of the profiles that nothing needs, since a pool can tell only so many apart.
    pub(in crate::cluster) fn tidy(&mut self, fleet: &mut Fleet) {
        while let Some(id) = self.maybe_unused.pop() {
            if self.shapes[id].uses == 0 && self.shapes[id].upkeep == Upkeep::default() {
                let shape = self.shapes.remove(id);
                self.by_requirement.remove(&shape.requirement);
                fleet.close_view(shape.view);
            }
        }
    }

    /// Takes in resources that the fleet has learnt of.
    pub(in crate::cluster) fn measure_anew(&mut self, fleet: &Fleet) {
        let unmeasured = self.shapes.iter().filter(|(_, shape)| shape.need.is_none());
        for id in Vec::from_iter(unmeasured.map(|(id, _)| id)) {
            self.shapes[id].measure(fleet);
        }
    }

    pub(in crate::cluster) fn set_upkeep(&mut self, shape: ShapeId, upkeep: Upkeep) {
        self.shapes[shape].upkeep = upkeep;
        super::toggle(&mut self.warm, shape, upkeep.warm > 0);
        self.maybe_unused.push(shape);
    }

    /// The order in which a request's parts are placed: by the number of their constraints, and then by
    /// size. Placing is greedy, and the others could take the only room that those fit.
    pub(in crate::cluster) fn hardest_first(
        &self,
        parts: &[(ShapeId, usize)],
        fleet: &Fleet,
    ) -> Parts {
        let mut parts = Parts::from_slice(parts);
        parts.sort_by_cached_key(|&(shape, _)| {
            let Shape { requirement, need, .. } = &self.shapes[shape];
            let amounts =
                need.iter().flat_map(|need| need.least().iter().zip(fleet.totals().iter()));
            let size =
                amounts.map(|(&it, &total)| it as f64 / total.max(1) as f64).fold(0.0, f64::max);
            Reverse((requirement.constraints().count(), size.to_bits()))
        });
        parts
    }

    /// That order, and a few that begin with other parts, for when it fails.
    pub(in crate::cluster) fn orders(
        &self,
        parts: &[(ShapeId, usize)],
        fleet: &Fleet,
    ) -> SmallVec<[Parts; 1]> {
        let hardest = self.hardest_first(parts, fleet);
        let beginning_at =
            |first| hardest[first..].iter().chain(&hardest[..first]).copied().collect();
        (0..parts.len().min(MOST_ORDERS)).map(beginning_at).collect()
    }

    /// Those of which some slots are to be kept free.
    pub(in crate::cluster) fn warm(&self) -> &BTreeSet<ShapeId> {
        &self.warm
    }

    /// Of more than so many shapes, one that has nothing but idle slots and has been unused for longest.
    pub(in crate::cluster) fn stalest_beyond(&self, most: usize) -> Option<ShapeId> {
        let shapes = (self.by_requirement.len() > most).then(|| self.shapes.iter())?;
        let stale =
            shapes.filter(|(_, it)| it.uses == it.idle.len() && it.upkeep == Upkeep::default());
        stale.filter_map(|(id, shape)| Some((shape.idle.last()?, id))).min().map(|it| it.1)
    }

    /// How many have ever been made.
    pub(in crate::cluster) fn made(&self) -> u64 {
        self.made
    }

    /// Those with more idle slots than are kept warm.
    pub(in crate::cluster) fn beyond_warm(&self) -> impl Iterator<Item = ShapeId> {
        self.shapes.iter().filter(|(_, it)| it.idle.len() > it.upkeep.warm).map(|it| it.0)
    }

    pub(in crate::cluster) fn note_fit(&mut self, shape: ShapeId) {
        self.shapes[shape].is_known_to_fit = true;
    }

    pub(super) fn count_idle(&mut self, shape: ShapeId, slot: (u64, SlotId), is_in: bool) {
        super::toggle(&mut self.shapes[shape].idle, slot, is_in);
    }

    pub(super) fn count_kept(&mut self, shape: ShapeId, is_in: bool) {
        super::count(&mut self.shapes[shape].kept, is_in);
    }
}

impl Index<ShapeId> for Shapes {
    type Output = Shape;

    #[inline]
    fn index(&self, shape: ShapeId) -> &Shape {
        &self.shapes[shape]
    }
}
