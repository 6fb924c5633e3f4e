//! What a slot has, or what a request needs.

mod constraint;
mod resources;

use std::collections::BTreeSet;
use std::fmt;

pub use constraint::Constraint;
pub use resources::Resources;

/// The shape of a slot or of a requirement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Profile {
    /// A requirement that every slot fits. No slot has this profile.
    #[default]
    Unknown,
    /// A slot that fits every requirement.
    Any,
    /// Exactly these resources, on any worker. [`resources`](Self::resources) also gives those of a
    /// constrained profile.
    Concrete(Resources),
    /// The default slot of a [cluster](crate::cluster)'s worker, whose size differs from worker to
    /// worker. The cluster cuts it for [`Unknown`](Self::Unknown), which is the one to ask for.
    DefaultSlot,
    /// A size and the workers that it may be on, from [`on`](Self::on).
    Constrained(Box<Constrained>),
}

/// The inside of a [`Profile::Constrained`]. Read it with [`Profile::resources`] and [`Profile::constraints`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Constrained {
    /// `None` for a default slot.
    resources: Option<Resources>,
    constraints: BTreeSet<Constraint>,
}

impl Profile {
    /// The same size, on a worker that meets `constraint` as well as any earlier ones. A profile
    /// without resources becomes a default slot on such a worker.
    ///
    /// A [cluster](crate::cluster) cuts such slots on no other worker. A host that offers slots itself
    /// vouches for their profile, and with [`Any`](Self::Any) for every constraint.
    ///
    /// ```
    /// use slotwheel::{Constraint, Profile, Resources};
    ///
    /// let small = Profile::from(Resources::new().with_cpu_millis(500));
    /// let in_paris = small.on(Constraint::equals("region", "paris"));
    /// assert_eq!(in_paris.to_string(), r#"cpu 0.5, where "region" is "paris""#);
    /// ```
    #[must_use]
    pub fn on(self, constraint: Constraint) -> Self {
        let constraints = self.constraints().cloned().chain([constraint]).collect();
        Self::Constrained(Constrained { resources: self.resources().cloned(), constraints }.into())
    }

    /// Its resources, if it names any.
    pub fn resources(&self) -> Option<&Resources> {
        match self {
            Self::Concrete(resources) => Some(resources),
            Self::Constrained(constrained) => constrained.resources.as_ref(),
            Self::Unknown | Self::Any | Self::DefaultSlot => None,
        }
    }

    /// Its constraints, in the order of their labels.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        let constrained = if let Self::Constrained(it) = self { Some(it) } else { None };
        constrained.into_iter().flat_map(|constrained| &constrained.constraints)
    }
}

impl From<Resources> for Profile {
    fn from(resources: Resources) -> Self {
        Self::Concrete(resources)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("unknown"),
            Self::Any => f.write_str("any"),
            Self::Concrete(resources) => resources.fmt(f),
            Self::DefaultSlot => f.write_str("default slot"),
            Self::Constrained(it) => {
                it.resources.clone().map_or(Self::DefaultSlot, Self::Concrete).fmt(f)?;
                it.constraints.iter().try_for_each(|constraint| write!(f, ", where {constraint}"))
            }
        }
    }
}
