//! Whether some slots are enough for some requirements, by counts alone.

use crate::table::ProfileId;

/// Counts by profile, each profile once, with "unknown" last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Needs(Vec<(ProfileId, usize)>);

/// What is needed of one profile, and what is left for it after the profiles before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Match {
    pub(super) profile: ProfileId,
    pub(super) needed: usize,
    pub(super) available: usize,
}

impl Match {
    pub(super) fn missing(self) -> usize {
        self.needed.saturating_sub(self.available)
    }
}

impl Needs {
    pub(super) fn add(&mut self, profile: ProfileId, count: usize) {
        match self.0.binary_search_by(|entry| profile.cmp(&entry.0)) {
            Ok(position) => self.0[position].1 = self.0[position].1.saturating_add(count),
            Err(position) if count > 0 => self.0.insert(position, (profile, count)),
            Err(_) => {}
        }
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (ProfileId, usize)> {
        self.0.iter().copied()
    }

    pub(super) fn profiles(&self) -> impl ExactSizeIterator<Item = ProfileId> {
        self.iter().map(|(profile, _)| profile)
    }

    /// Whether more than one slot is needed.
    #[inline]
    pub(super) fn is_bulk(&self) -> bool {
        !matches!(self.0[..], [] | [(_, 1)])
    }

    /// Serves each profile from its own slots, then from "any" slots, and "unknown" from whatever
    /// is left, which no other order beats. `supply` counts slots by their own profile, and all
    /// slots for "unknown".
    pub(super) fn matched(
        &self,
        supply: impl Fn(ProfileId) -> usize,
    ) -> impl Iterator<Item = Match> {
        let (mut any, mut all) = (supply(ProfileId::ANY), supply(ProfileId::UNKNOWN));
        self.iter().map(move |(profile, needed)| {
            if profile == ProfileId::UNKNOWN {
                return Match { profile, needed, available: all };
            }
            let own = if profile == ProfileId::ANY { 0 } else { supply(profile) };
            let available = own + any;
            any = any.saturating_sub(needed.saturating_sub(own));
            all = all.saturating_sub(needed.min(available));
            Match { profile, needed, available }
        })
    }

    /// How many needs could be met if `supply` had `change` more slots of `own`. A slot of
    /// "unknown" stands for one that fits nothing else.
    pub(super) fn met_with(&self, supply: &Supply, own: ProfileId, change: isize) -> usize {
        let changed = |profile| match [own, ProfileId::UNKNOWN].contains(&profile) {
            true => supply.of(profile).saturating_add_signed(change),
            false => supply.of(profile),
        };
        self.matched(changed).map(|outcome| outcome.needed.min(outcome.available)).sum()
    }

    /// How many more slots for `profile` would be of use. Profiles that compete for one "any"
    /// slot are each missing one, since either would do.
    pub(super) fn missing(&self, supply: &Supply, profile: ProfileId) -> usize {
        let needed = self.iter().find(|entry| entry.0 == profile).map_or(0, |entry| entry.1);
        let own = if profile == ProfileId::UNKNOWN { 0 } else { supply.of(profile) };
        let most = needed.saturating_sub(own).cast_signed();
        self.met_with(supply, profile, most) - self.met_with(supply, profile, 0)
    }

    /// The first profile that `supply` falls short of.
    pub(super) fn shortage(&self, supply: impl Fn(ProfileId) -> usize) -> Option<Match> {
        self.matched(supply).find(|outcome| outcome.missing() > 0)
    }
}

impl FromIterator<(ProfileId, usize)> for Needs {
    fn from_iter<I: IntoIterator<Item = (ProfileId, usize)>>(counts: I) -> Self {
        let mut needs = Self::default();
        counts.into_iter().for_each(|(profile, count)| needs.add(profile, count));
        needs
    }
}

/// Counts of slots by their own profile, in the form that [`Needs::matched`] takes.
#[derive(Clone, Debug, Default)]
pub(super) struct Supply(Vec<usize>);

impl Supply {
    #[inline]
    pub(super) fn of(&self, profile: ProfileId) -> usize {
        self.0.get(profile.index()).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn total(&self) -> usize {
        self.of(ProfileId::UNKNOWN)
    }

    /// The most that one requirement could get, if it were the only one.
    pub(super) fn fitting(&self, requirement: ProfileId) -> usize {
        match requirement {
            ProfileId::UNKNOWN | ProfileId::ANY => self.of(requirement),
            _ => self.of(requirement) + self.of(ProfileId::ANY),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, own: ProfileId, count: usize) {
        if self.0.len() <= own.index() {
            self.0.resize(own.index() + 1, 0);
        }
        self.0[own.index()] += count;
        self.0[ProfileId::UNKNOWN.index()] += count;
    }

    /// Removes up to `count` slots, and says how many there were.
    #[inline]
    pub(super) fn take(&mut self, own: ProfileId, count: usize) -> usize {
        let taken = count.min(self.of(own));
        if taken > 0 {
            self.0[own.index()] -= taken;
            self.0[ProfileId::UNKNOWN.index()] -= taken;
        }
        taken
    }

    /// Moves to `taken` what [`Needs::matched`] would serve `needs` from.
    pub(super) fn set_aside(&mut self, needs: &Needs, taken: &mut Self) {
        let profiles = self.0.len() as u16;
        for (profile, mut needed) in needs.iter() {
            let mut take_from = |own| {
                let count = self.take(own, needed);
                taken.add(own, count);
                needed -= count;
            };
            match profile {
                // From the highest, so that "any" slots, the most useful to others, go last.
                ProfileId::UNKNOWN => (1..profiles).rev().map(ProfileId).for_each(take_from),
                _ => [profile, ProfileId::ANY].into_iter().for_each(&mut take_from),
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
