//! What a worker is made of.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::catalog::{Catalog, Resource, Size, WHOLE};
use super::load::Load;
use crate::cluster::error::{MAX_DEVICES, WorkerError};
use crate::{Constraint, Resources};

pub(in crate::cluster) type Labels = BTreeMap<String, String>;

/// The first of the `constraints` that a worker with these labels does not meet.
pub(in crate::cluster) fn unmet<'a>(
    labels: &Labels,
    constraints: impl IntoIterator<Item = &'a Constraint>,
) -> Option<&'a Constraint> {
    constraints.into_iter().find(|it| !it.accepts(labels.get(it.label()).map(String::as_str)))
}

/// A capacity and its default slot. Workers that have the same share one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Build {
    capacity: Load,
    /// How many cells of the capacity are resources. The devices follow.
    width: usize,
    /// For each kind of device, its number and its cells.
    devices: Vec<(usize, [usize; 2])>,
    /// Its extras and kinds of device.
    named: Vec<(String, Resource)>,
    default_size: Size,
    default_resources: Arc<Resources>,
}

impl Build {
    pub(super) fn new(
        capacity: &Resources,
        default_slots: u32,
        catalog: &mut Catalog,
    ) -> Result<Self, WorkerError> {
        if let Some((name, ..)) = capacity.devices().find(|it| u64::from(it.2) != WHOLE) {
            return Err(WorkerError::PartOfDevice(name.into()));
        } else if capacity.devices().map(|it| u64::from(it.1)).sum::<u64>() > MAX_DEVICES {
            return Err(WorkerError::TooManyDevices);
        }
        let Size { amounts: mut cells, devices: kinds } = catalog.learn(capacity)?;
        cells.set(Resource::DEFAULT_SLOTS.0, default_slots.into());
        let (width, mut devices) = (cells.len(), Vec::new());
        for kind in kinds {
            let own = cells.len()..cells.len() + kind.count as usize;
            devices.push((kind.resource, [own.start, own.end]));
            own.for_each(|cell| cells.set(cell, WHOLE));
        }
        let default_resources = Arc::new(divide(capacity, default_slots.max(1)));
        let mut default_size = catalog.size_of(&default_resources).expect("its names are known");
        default_size.amounts.set(Resource::DEFAULT_SLOTS.0, 1);
        let names = capacity.extras().map(|it| it.0).chain(capacity.devices().map(|it| it.0));
        let named = names.filter_map(|name| Some((name.into(), catalog.find(name)?))).collect();
        Ok(Self { capacity: cells, width, devices, named, default_size, default_resources })
    }

    pub(super) fn find(&self, name: &str) -> Option<Resource> {
        self.named.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    #[inline]
    pub(in crate::cluster) fn capacity(&self) -> &Load {
        &self.capacity
    }

    pub(in crate::cluster) fn default_slots(&self) -> u64 {
        self.capacity.at(Resource::DEFAULT_SLOTS.0)
    }

    /// `None` stands for its default slot.
    #[inline]
    pub(in crate::cluster) fn size<'a>(&'a self, size: Option<&'a Size>) -> &'a Size {
        size.unwrap_or(&self.default_size)
    }

    pub(in crate::cluster) fn default_resources(&self) -> &Arc<Resources> {
        &self.default_resources
    }

    /// The part of a load on such a worker that is not about single devices.
    #[inline]
    pub(in crate::cluster) fn amounts<'a>(&self, load: &'a [u64]) -> &'a [u64] {
        &load[..self.width.min(load.len())]
    }

    /// Each kind of device, with its cells.
    #[inline]
    pub(in crate::cluster) fn devices(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.devices.iter().map(|&(resource, [start, end])| (resource, start..end))
    }

    #[inline]
    pub(super) fn cells_of(&self, resource: usize) -> Range<usize> {
        self.devices().find(|kind| kind.0 == resource).map_or(0..0, |kind| kind.1)
    }
}

/// The largest slot of which `capacity` holds so many `parts`.
fn divide(capacity: &Resources, parts: u32) -> Resources {
    let part = |amount: u64| amount / u64::from(parts);
    let slot = Resources::new()
        .with_cpu_millis(part(capacity.cpu_millis()))
        .with_heap_bytes(part(capacity.heap_bytes()))
        .with_off_heap_bytes(part(capacity.off_heap_bytes()))
        .with_managed_bytes(part(capacity.managed_bytes()))
        .with_network_bytes(part(capacity.network_bytes()));
    let slot = capacity.extras().fold(slot, |slot, (name, all)| slot.with_extra(name, part(all)));
    capacity.devices().fold(slot, |slot, (name, count, whole)| match count / parts {
        0 => slot.with_device_shares(name, 1, whole / parts.div_ceil(count)),
        each => slot.with_devices(name, each),
    })
}
