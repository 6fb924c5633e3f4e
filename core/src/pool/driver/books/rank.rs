//! The one rule for who is served. Grants follow it, and shares are what it arrives at.
//!
//! 1. A client that is below its minimum, the oldest first.
//! 2. The client that holds least of the profile, for its weight.
//! 3. The one that was served longest ago, and then the request that came first.

use std::cmp::Ordering;

use crate::pool::mailbox::ClientId;

/// Slots for each unit of weight.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Level {
    slots: u32,
    weight: u32,
}

impl Level {
    #[inline]
    pub(super) fn new(slots: usize, weight: u32) -> Self {
        Self { slots: slots.try_into().unwrap_or(u32::MAX), weight }
    }

    /// How many slots can go from `self` to `poorer` without leaving that one the richer.
    pub(super) fn surplus_over(self, poorer: Self) -> usize {
        let lead = self.scaled_for(poorer).saturating_sub(poorer.scaled_for(self));
        (lead / (u64::from(self.weight) + u64::from(poorer.weight))) as usize
    }

    #[inline]
    fn scaled_for(self, other: Self) -> u64 {
        u64::from(self.slots) * u64::from(other.weight)
    }
}

impl Ord for Level {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.scaled_for(*other).cmp(&other.scaled_for(*self))
    }
}

impl PartialOrd for Level {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Level {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Level {}

const BELOW_MINIMUM: u64 = 0;
const COLLECTING: u64 = 1;
const BY_LEVEL: u64 = 2;

/// A request's place in the order. The least goes first.
///
/// It is plain numbers, because keeping clients in order is mostly comparing their ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) struct Rank {
    /// One of the three tiers, or beyond the last of them by the whole part of the level.
    tier: u64,
    /// The rest of the level. Weights have 32 bits, so 64 tell any two levels apart.
    fraction: u64,
    seniority: u64,
    arrival: u64,
}

impl Rank {
    #[inline]
    pub(super) fn below_minimum(client: ClientId, arrival: u64) -> Self {
        Self { tier: BELOW_MINIMUM, fraction: 0, seniority: client.0, arrival }
    }

    /// A request for several slots that has had its turn, and has earmarked some of them. It keeps
    /// that turn, or shifting levels could starve it.
    #[inline]
    pub(in crate::pool::driver) fn collecting(since: u64) -> Self {
        Self { tier: COLLECTING, fraction: 0, seniority: since, arrival: 0 }
    }

    #[inline]
    pub(super) fn by_level(Level { slots, weight }: Level, served: u64, arrival: u64) -> Self {
        let fraction = match slots % weight {
            0 => 0,
            rest => ((u128::from(rest) << 64) / u128::from(weight)) as u64,
        };
        Self { tier: BY_LEVEL + u64::from(slots / weight), fraction, seniority: served, arrival }
    }

    /// What the host holds is not known, so its requests are ranked by their arrival alone.
    #[inline]
    pub(super) fn of_host(arrival: u64) -> Self {
        Self::by_level(Level::new(0, 1), 0, arrival)
    }

    /// The request's arrival, if it has no precedence over a request of the host.
    #[inline]
    pub(in crate::pool::driver) fn plain_arrival(self) -> Option<u64> {
        (self.tier >= BY_LEVEL).then_some(self.arrival)
    }
}

#[cfg(test)]
mod tests {
    use super::{Level, Rank};

    #[test]
    fn ranks_are_in_the_order_of_their_levels() {
        let numbers = [1, 2, 3, 6, 7, u32::MAX / 2, u32::MAX - 2, u32::MAX - 1, u32::MAX];
        let of = |slots| numbers.map(|weight| Level { slots, weight });
        let levels = Vec::from_iter(numbers.into_iter().chain([0]).flat_map(of));
        for (a, b) in levels.iter().flat_map(|&a| levels.iter().map(move |&b| (a, b))) {
            assert_eq!(
                Rank::by_level(a, 0, 0).cmp(&Rank::by_level(b, 0, 0)),
                a.cmp(&b),
                "{a:?} {b:?}"
            );
        }
    }
}
