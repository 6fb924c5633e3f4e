//! Numbers for the resources that workers have.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::load::Load;
use crate::Resources;
use crate::cluster::error::{MAX_NAMED, WorkerError};

/// A whole device, in thousandths.
pub(in crate::cluster) const WHOLE: u64 = 1000;

const BUILT_IN: [&str; 6] = [
    "default slots",
    "cpu millis",
    "heap bytes",
    "off-heap bytes",
    "managed bytes",
    "network bytes",
];

/// One of the things that a cluster's workers have. Devices are counted in thousandths.
/// [`Room::resource`](super::Room::resource) finds an extra or a kind of device by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource(pub(super) usize);

impl Resource {
    /// How many default slots a worker may have at once.
    pub const DEFAULT_SLOTS: Self = Self(0);
    /// Thousandths of a core.
    pub const CPU: Self = Self(1);
    /// Bytes of heap.
    pub const HEAP: Self = Self(2);
    /// Bytes of off-heap memory.
    pub const OFF_HEAP: Self = Self(3);
    /// Bytes of managed memory.
    pub const MANAGED: Self = Self(4);
    /// Bytes of network buffers.
    pub const NETWORK: Self = Self(5);

    /// Whether it is an extra or a kind of device.
    pub fn is_named(self) -> bool {
        self.0 >= BUILT_IN.len()
    }
}

/// So many thousandths of each of `count` devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shares {
    pub(super) resource: usize,
    pub(super) count: u64,
    pub(super) thousandths: u64,
}

/// [`Resources`] by number.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Size {
    /// For a kind of device, the thousandths of all.
    pub(super) amounts: Load,
    pub(super) devices: SmallVec<[Shares; 1]>,
}

impl Size {
    pub(in crate::cluster) fn amounts(&self) -> &Load {
        &self.amounts
    }
}

/// The named resources of all workers and kinds that the cluster has known.
#[derive(Default)]
pub(in crate::cluster) struct Catalog {
    /// Each one's number, and whether it is a kind of device.
    by_name: BTreeMap<String, (usize, bool)>,
    names: Vec<String>,
}

impl Catalog {
    pub(in crate::cluster) fn len(&self) -> usize {
        BUILT_IN.len() + self.names.len()
    }

    pub(in crate::cluster) fn name(&self, resource: usize) -> &str {
        BUILT_IN.get(resource).copied().unwrap_or_else(|| &self.names[resource - BUILT_IN.len()])
    }

    pub(super) fn find(&self, name: &str) -> Option<Resource> {
        self.by_name.get(name).map(|known| Resource(known.0))
    }

    pub(in crate::cluster) fn is_device(&self, resource: usize) -> bool {
        resource >= BUILT_IN.len() && self.by_name[self.name(resource)].1
    }

    /// Numbers all of a worker's resources, or none.
    pub(super) fn learn(&mut self, capacity: &Resources) -> Result<Size, WorkerError> {
        let extras = capacity.extras().map(|(name, _)| (name, false));
        let mut fresh = Vec::new();
        for (name, is_device) in extras.chain(capacity.devices().map(|(name, ..)| (name, true))) {
            match self.by_name.get(name) {
                Some(known) if known.1 == is_device => {}
                Some(_) => return Err(WorkerError::DeviceAndExtra(name.into())),
                None if self.names.len() + fresh.len() == MAX_NAMED => {
                    return Err(WorkerError::TooManyResources(name.into()));
                }
                None => fresh.push((name, is_device)),
            }
        }
        for (name, is_device) in fresh {
            self.by_name.insert(name.into(), (self.len(), is_device));
            self.names.push(name.into());
        }
        Ok(self.size_of(capacity).expect("all its names are known"))
    }

    /// An extra that the workers have as devices stands for whole ones. The error is a resource that
    /// no worker has, with how much of it is asked for.
    pub(in crate::cluster) fn size_of<'a>(
        &self,
        of: &'a Resources,
    ) -> Result<Size, (&'a str, u64)> {
        let memory = [of.heap_bytes(), of.off_heap_bytes(), of.managed_bytes(), of.network_bytes()];
        let mut size = Size::default();
        for (resource, amount) in (1..).zip([of.cpu_millis()].into_iter().chain(memory)) {
            size.amounts.set(resource, amount);
        }
        let extras = of.extras().map(|(name, amount)| (name, amount, None));
        let devices = of.devices().map(|(name, count, each)| (name, count.into(), Some(each)));
        for (name, count, each) in extras.chain(devices) {
            match (self.by_name.get(name), each) {
                (Some(&(resource, false)), None) => size.amounts.set(resource, count),
                (Some(&(resource, true)), _) => {
                    let thousandths = each.map_or(WHOLE, u64::from);
                    size.amounts.set(resource, count.saturating_mul(thousandths));
                    size.devices.push(Shares { resource, count, thousandths });
                }
                _ => return Err((name, count)),
            }
        }
        Ok(size)
    }
}
