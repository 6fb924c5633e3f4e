//! Whether some slots are enough for one request, by counts alone.

use smallvec::SmallVec;

use super::rule::ProfileId;

/// Counts by requirement, each once. The concrete ones come first, then "any", then "unknown".
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Needs(SmallVec<[(ProfileId, usize); 1]>);

/// What is needed of one requirement, and what is left for it after those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shortage {
    pub(crate) profile: ProfileId,
    pub(crate) needed: usize,
    pub(crate) available: usize,
}

impl Needs {
    /// `count` is not zero.
    #[inline]
    pub(crate) fn of(requirement: ProfileId, count: usize) -> Self {
        Self(SmallVec::from_buf([(requirement, count)]))
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (ProfileId, usize)> {
        self.0.iter().copied()
    }

    #[inline]
    pub(crate) fn profiles(&self) -> impl ExactSizeIterator<Item = ProfileId> {
        self.iter().map(|(profile, _)| profile)
    }

    /// How many requirements it has.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The requirement at `position`, and its count.
    #[inline]
    pub(crate) fn part(&self, position: usize) -> (ProfileId, usize) {
        self.0[position]
    }

    #[inline]
    pub(crate) fn total(&self) -> usize {
        self.iter().map(|(_, count)| count).sum()
    }

    /// Whether more than one slot is needed.
    #[inline]
    pub(crate) fn is_bulk(&self) -> bool {
        !matches!(self.0[..], [] | [(_, 1)])
    }

    /// The first requirement that `supply` falls short of. `supply` counts slots by their own
    /// profile, and all slots for "unknown".
    ///
    /// Each requirement is served from its own slots and then from "any" slots, and "unknown" from
    /// whatever is left. No other order serves more.
    #[inline]
    pub(crate) fn shortage(&self, supply: impl Fn(ProfileId) -> usize) -> Option<Shortage> {
        let (mut any, mut all) = (supply(ProfileId::ANY), supply(ProfileId::UNKNOWN));
        self.iter().find_map(|(profile, needed)| {
            let own = if profile.is_concrete() { supply(profile) } else { 0 };
            let available = if profile == ProfileId::UNKNOWN { all } else { own + any };
            any = any.saturating_sub(needed.saturating_sub(own));
            all = all.saturating_sub(needed);
            (available < needed).then_some(Shortage { profile, needed, available })
        })
    }
}

impl FromIterator<(ProfileId, usize)> for Needs {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (ProfileId, usize)>>(counts: I) -> Self {
        let mut parts = SmallVec::<[(ProfileId, usize); 1]>::new();
        for (profile, count) in counts {
            match parts.binary_search_by(|part| profile.cmp(&part.0)) {
                Ok(position) => parts[position].1 = parts[position].1.saturating_add(count),
                Err(position) if count > 0 => parts.insert(position, (profile, count)),
                Err(_) => {}
            }
        }
        Self(parts)
    }
}
