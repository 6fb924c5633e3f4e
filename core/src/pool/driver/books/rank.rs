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

/// A request's place in the order. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) enum Rank {
    BelowMinimum {
        client: ClientId,
        arrival: u64,
    },
    /// A request for several slots that has had its turn, and has earmarked some of them. It keeps
    /// that turn, or shifting levels could starve it.
    Collecting {
        since: u64,
    },
    ByLevel {
        level: Level,
        served: u64,
        arrival: u64,
    },
}

impl Rank {
    /// What the host holds is not known, so its requests are ranked by their arrival alone.
    #[inline]
    pub(super) fn of_host(arrival: u64) -> Self {
        Self::ByLevel { level: Level::new(0, 1), served: 0, arrival }
    }

    /// The request's arrival, if it has no precedence over a request of the host.
    #[inline]
    pub(in crate::pool::driver) fn plain_arrival(self) -> Option<u64> {
        if let Self::ByLevel { arrival, .. } = self { Some(arrival) } else { None }
    }
}
