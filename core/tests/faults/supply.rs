//! The test's own idea of which slots serve which requirements.

use slotwheel::{Constraint, Profile, Resources};

/// The label that says which requirements a worker takes: "cpu", "gpu" or "all".
pub(crate) const SERVES: &str = "serves";
/// The cpu and the heap of a default slot.
pub(crate) const SIZE: u64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Unknown,
    Any,
    Cpu,
    Gpu,
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [Self::Unknown, Self::Any, Self::Cpu, Self::Gpu];

    pub(crate) fn profile(self) -> Profile {
        match self {
            Self::Unknown => Profile::Unknown,
            Self::Any => Profile::Any,
            Self::Cpu => {
                Profile::from(Resources::new().with_cpu_millis(SIZE / 4).with_heap_bytes(SIZE / 2))
                    .on(Constraint::is_not(SERVES, "gpu"))
            }
            Self::Gpu => Profile::from(
                Resources::new().with_cpu_millis(SIZE * 3 / 4).with_device_shares("gpu", 1, 500),
            )
            .on(Constraint::one_of(SERVES, ["gpu", "all"])),
        }
    }

    pub(crate) fn of(profile: &Profile) -> Self {
        Self::ALL.into_iter().find(|kind| kind.profile() == *profile).unwrap()
    }

    pub(crate) fn fits(self, requirement: Self) -> bool {
        self == Self::Any || requirement == Self::Unknown || self == requirement
    }
}

/// Slots, or requirements, counted by kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally([usize; 4]);

impl Tally {
    /// Whether these slots could serve all of `needs` at once.
    pub(crate) fn covers(self, needs: Self) -> bool {
        let [_, any, cpu, gpu] = self.0;
        let [_, for_any, for_cpu, for_gpu] = needs.0;
        for_any + for_cpu.saturating_sub(cpu) + for_gpu.saturating_sub(gpu) <= any
            && needs.0.iter().sum::<usize>() <= any + cpu + gpu
    }

    pub(crate) fn total(self) -> usize {
        self.0.iter().sum()
    }

    /// What is certain to be left when any `count` of these slots are taken.
    pub(crate) fn less(self, count: usize) -> Self {
        Self(self.0.map(|slots| slots.saturating_sub(count)))
    }
}

impl FromIterator<Kind> for Tally {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        let mut tally = Self::default();
        kinds.into_iter().for_each(|kind| tally.0[kind as usize] += 1);
        tally
    }
}
