//! What one slot takes.

use std::sync::Arc;

use super::catalog::{Catalog, Resource, Size, WHOLE};
use super::load::Load;
use crate::Profile;

/// A slot that is to be cut, as a [`WorkerChoice`](crate::cluster::WorkerChoice) sees it. It is cheap to
/// clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need(Arc<Parts>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    /// `None` for a worker's default slot.
    size: Option<Size>,
    profile: Profile,
    least: Load,
}

impl Need {
    /// `None` if it names a resource that no worker has.
    pub(in crate::cluster) fn new(profile: &Profile, catalog: &Catalog) -> Option<Self> {
        let size = profile.resources().map(|it| catalog.size_of(it)).transpose().ok()?;
        let mut least = size.as_ref().map_or(Load::from_iter([1]), |size| size.amounts.clone());
        for shares in size.iter().flat_map(|size| &size.devices).filter(|it| it.thousandths < WHOLE)
        {
            least.set(shares.resource, shares.thousandths);
        }
        Some(Self(Arc::new(Parts { size, profile: profile.clone(), least })))
    }

    /// What was asked for.
    pub fn profile(&self) -> &Profile {
        &self.0.profile
    }

    /// The resources that it takes, with their amounts. For a default slot those depend on the worker,
    /// so it names only [`Resource::DEFAULT_SLOTS`].
    pub fn amounts(&self) -> impl Iterator<Item = (Resource, u64)> {
        let amounts = self.load().iter().enumerate();
        amounts.filter(|it| *it.1 > 0).map(|(number, &it)| (Resource(number), it))
    }

    /// The [`amounts`](Self::amounts) of so many slots.
    pub(in crate::cluster) fn times(&self, slots: usize) -> Load {
        self.load().times(slots)
    }

    fn load(&self) -> &Load {
        self.size().map_or(&self.0.least, |size| &size.amounts)
    }

    #[inline]
    pub(in crate::cluster) fn size(&self) -> Option<&Size> {
        self.0.size.as_ref()
    }

    /// Raises `least` to what a room must measure for so many such slots beside those that it is for.
    pub(in crate::cluster) fn add_least(&self, slots: usize, least: &mut Load) {
        for (resource, &each) in self.0.least.iter().enumerate() {
            // Shares of devices do not add up: several may be on one device, or on any.
            let is_device =
                self.size().is_some_and(|it| it.devices.iter().any(|it| it.resource == resource));
            let sum = least.at(resource).saturating_add(each.saturating_mul(slots as u64));
            least.set(resource, if is_device { each.max(least.at(resource)) } else { sum });
        }
    }

    /// It fits no room whose [measure](super::Room::measure) is less.
    #[inline]
    pub(in crate::cluster) fn least(&self) -> &Load {
        &self.0.least
    }
}
