//! What is left of a worker, and the ways to cut a slot from that.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::build::{Build, Labels, unmet};
use super::catalog::{Resource, Shares, Size, WHOLE};
use super::load::Load;
use super::need::Need;
use super::worker::WorkerId;
use crate::collections::Id;

/// What never changes about a worker.
#[derive(Debug)]
pub(in crate::cluster) struct Facts {
    pub(in crate::cluster) build: Arc<Build>,
    pub(in crate::cluster) labels: Labels,
    /// Workers are numbered as they join.
    pub(super) number: u64,
    /// A hash of the build and the labels.
    class: u64,
}

impl Facts {
    pub(super) fn new(build: Arc<Build>, labels: Labels, number: u64) -> Self {
        let texts = labels.iter().flat_map(|(label, value)| [label, value]);
        let words = texts.flat_map(|text| text.bytes().map(u64::from).chain([u64::MAX]));
        let class = build.capacity().iter().copied().chain(words).fold(0, mix);
        Self { build, labels, number, class }
    }

    /// A worker of this build that has no label.
    pub(in crate::cluster) fn of(build: &Arc<Build>) -> Self {
        Self::new(Arc::clone(build), Labels::new(), 0)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.class == other.class
    }

    /// All of it.
    pub(in crate::cluster) fn whole(&self) -> Room<'_> {
        Room::new(WorkerId::from_number(u32::MAX), self, |_| 0)
    }
}

/// The same on every machine and in every run, unlike the standard hashers.
#[inline]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// What is free on one worker, as a [`WorkerChoice`](crate::cluster::WorkerChoice) sees it.
#[derive(Clone)]
pub struct Room<'a> {
    worker: WorkerId,
    facts: &'a Facts,
    free: SmallVec<[u64; 16]>,
}

/// One way to cut a slot from a [`Room`]: the worker, and the devices on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub(in crate::cluster) worker: WorkerId,
    pub(in crate::cluster) load: Load,
}

impl<'a> Room<'a> {
    /// `used` gives what is taken of each cell, which may be more than there is.
    #[inline]
    pub(in crate::cluster) fn new(
        worker: WorkerId,
        facts: &'a Facts,
        used: impl Fn(usize) -> u64,
    ) -> Self {
        let cells = facts.build.capacity().iter().enumerate();
        let mut free = SmallVec::from_iter(cells.map(|(cell, all)| all.saturating_sub(used(cell))));
        for (resource, cells) in facts.build.devices() {
            free[resource] = free[cells].iter().sum();
        }
        Self { worker, facts, free }
    }

    /// The worker's place in the order of joining, from zero.
    pub fn number(&self) -> u64 {
        self.facts.number
    }

    /// The value of one of the worker's labels.
    pub fn label(&self, label: &str) -> Option<&'a str> {
        self.facts.labels.get(label).map(String::as_str)
    }

    /// The extra or the kind of device that is called `name`, if the worker has any.
    pub fn resource(&self, name: &str) -> Option<Resource> {
        self.facts.build.find(name)
    }

    /// The resources that the worker has any of.
    #[inline]
    pub fn resources(&self) -> impl Iterator<Item = Resource> + use<'a> {
        let build = &*self.facts.build;
        let amounts = build.amounts(build.capacity()).iter().enumerate();
        amounts.filter(|it| *it.1 > 0).map(|(number, _)| Resource(number))
    }

    /// How much of it the worker has in all.
    #[inline]
    pub fn capacity(&self, resource: Resource) -> u64 {
        self.amount_in(self.facts.build.capacity(), resource.0)
    }

    /// How much of it is free.
    #[inline]
    pub fn free(&self, resource: Resource) -> u64 {
        self.amount_in(&self.free, resource.0)
    }

    /// The free thousandths of each device of that kind. Empty for any other resource.
    #[inline]
    pub fn devices(&self, resource: Resource) -> &[u64] {
        &self.free[self.facts.build.cells_of(resource.0)]
    }

    /// How much of it such a slot would take here.
    pub fn taken_by(&self, need: &Need, resource: Resource) -> u64 {
        self.size(need).amounts.at(resource.0)
    }

    /// The thousandths that such a slot would take of each of its devices of that kind, if it takes any.
    pub fn share_taken_by(&self, need: &Need, resource: Resource) -> Option<u64> {
        let mut kinds = self.size(need).devices.iter();
        kinds.find(|shares| shares.resource == resource.0).map(|shares| shares.thousandths)
    }

    /// How many such slots fit, which is none if the worker does not meet their constraints.
    pub fn copies(&self, need: &Need) -> u64 {
        let is_allowed = unmet(&self.facts.labels, need.profile().constraints()).is_none();
        if is_allowed { self.copies_of(self.size(need)) } else { 0 }
    }

    /// The ways to cut such a slot that leave different rooms. The first takes the fullest devices.
    pub fn ways<'s>(&'s self, need: &'s Need) -> impl Iterator<Item = Proposal> + 's {
        let size = self.size(need);
        let mut floors = SmallVec::<[u64; 8]>::from_slice(&[0]);
        if let [Shares { resource, count: 1, thousandths }] = size.devices[..] {
            floors = self.devices(Resource(resource)).into();
            floors.retain(|free| *free >= thousandths);
            floors.sort_unstable();
            floors.dedup();
        }
        floors.into_iter().filter_map(move |floor| self.cut_above(size, floor))
    }

    /// What would be left.
    #[must_use]
    pub fn after(&self, way: &Proposal) -> Self {
        let mut rest = self.clone();
        rest.take(&way.load);
        rest
    }

    /// A hash of the capacity, the labels and what is free. Rooms that agree in it are interchangeable.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let build = &self.facts.build;
        // A sum, since it does not matter which device has how much.
        let any_order = |free: &[u64]| free.iter().fold(0, |sum, &it| mix(0, it).wrapping_add(sum));
        let devices = build.devices().map(|(_, cells)| any_order(&self.free[cells]));
        build.amounts(&self.free).iter().copied().chain(devices).fold(self.facts.class, mix)
    }

    pub(in crate::cluster) fn worker(&self) -> WorkerId {
        self.worker
    }

    /// The [`copies`](Self::copies), whatever the constraints.
    #[inline]
    pub(in crate::cluster) fn fitting(&self, need: &Need) -> usize {
        self.copies_of(self.size(need)).try_into().unwrap_or(usize::MAX)
    }

    /// Takes up to so many such slots, and says how many.
    pub(in crate::cluster) fn fill(&mut self, need: &Need, most: usize) -> usize {
        let size = self.facts.build.size(need.size());
        if !size.devices.is_empty() {
            let take = |_: &usize| self.cut(need).map(|way| self.take(&way.load)).is_some();
            return (0..most).take_while(take).count();
        }
        let count = most.min(self.fitting(need));
        self.take(&size.amounts.times(count));
        count
    }

    /// The first of the [`ways`](Self::ways), whatever the constraints.
    #[inline]
    pub(in crate::cluster) fn cut(&self, need: &Need) -> Option<Proposal> {
        self.cut_above(self.size(need), 0)
    }

    #[inline]
    pub(in crate::cluster) fn holds(&self, load: &Load) -> bool {
        load.fits_in(&self.free)
    }

    /// Whether `load` fits, and is a way to cut such a slot.
    pub(in crate::cluster) fn allows(&self, need: &Need, load: &Load) -> bool {
        let (size, build) = (self.size(need), &self.facts.build);
        let is_right = |(resource, cells): (usize, Range<usize>)| {
            let each = self.share_taken_by(need, Resource(resource)).unwrap_or(0);
            cells.clone().all(|cell| [0, each].contains(&load.at(cell)))
                && cells.map(|cell| load.at(cell)).sum::<u64>() == size.amounts.at(resource)
        };
        let amounts = Load::from_iter(build.amounts(load).iter().copied());
        self.holds(load)
            && amounts.fits_in(&size.amounts)
            && size.amounts.fits_in(&amounts)
            && build.devices().all(is_right)
    }

    pub(in crate::cluster) fn take(&mut self, load: &[u64]) {
        self.free
            .iter_mut()
            .zip(load)
            .for_each(|(free, &taken)| *free = free.saturating_sub(taken));
    }

    /// What the index compares with a [need](Need::least). For default slots it is how many fit, and for
    /// devices the whole ones, or else the largest part of one.
    #[inline]
    pub(super) fn measure(&self) -> Load {
        let build = &self.facts.build;
        let mut measure = Load::from_iter(build.amounts(&self.free).iter().copied());
        for (resource, cells) in build.devices() {
            let whole = self.free[cells.clone()].iter().filter(|&&free| free == WHOLE).sum();
            measure.set(resource, self.free[cells].iter().copied().fold(whole, u64::max));
        }
        measure.set(Resource::DEFAULT_SLOTS.0, self.copies_of(build.size(None)));
        measure
    }

    #[inline]
    fn size<'s>(&'s self, need: &'s Need) -> &'s Size {
        self.facts.build.size(need.size())
    }

    #[inline]
    fn amount_in(&self, cells: &[u64], resource: usize) -> u64 {
        self.facts.build.amounts(cells).get(resource).copied().unwrap_or(0)
    }

    #[inline]
    fn copies_of(&self, size: &Size) -> u64 {
        let amounts = size.amounts.iter().enumerate().filter(|it| *it.1 > 0);
        let most =
            amounts.map(|(resource, each)| self.amount_in(&self.free, resource) / each).min();
        size.devices.iter().fold(most.unwrap_or(0), |mut most, shares| {
            // A device gives each copy one share at most.
            let devices = self.devices(Resource(shares.resource));
            let of =
                |copies: u64| devices.iter().map(move |it| copies.min(it / shares.thousandths));
            while let fewer = of(most).sum::<u64>() / shares.count
                && fewer < most
            {
                most = fewer;
            }
            most
        })
    }

    /// Takes the fullest devices that have at least `floor` free.
    #[inline]
    fn cut_above(&self, size: &Size, floor: u64) -> Option<Proposal> {
        let build = &self.facts.build;
        let mut load =
            size.amounts.fits_in(build.amounts(&self.free)).then(|| size.amounts.clone())?;
        for &Shares { resource, count, thousandths } in &size.devices {
            let cells =
                build.cells_of(resource).filter(|&it| self.free[it] >= thousandths.max(floor));
            let mut cells = SmallVec::<[_; 8]>::from_iter(cells);
            cells.sort_by_key(|&cell| self.free[cell]);
            cells.get(..count as usize)?.iter().for_each(|&cell| load.set(cell, thousandths));
        }
        Some(Proposal { worker: self.worker, load })
    }
}

impl fmt::Debug for Room<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room").field("number", &self.number()).field("free", &self.free).finish()
    }
}
