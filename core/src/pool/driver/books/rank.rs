//! The one rule for who is served. Grants follow it, and shares are what it arrives at.
//!
//! It applies among the members of each queue, which are clients and other queues:
//!
//! 1. One with [`Precedence`]: a queue below its guarantee, and then the higher priority.
//! 2. A client that is below its minimum, the oldest first.
//! 3. The one that holds least, for its weight.
//! 4. The one that was served longest ago, and then the request that came first.

use std::cmp::Ordering;

use crate::pool::mailbox::ClientId;
use crate::pool::terms::QueueOptions;

/// What decides before levels do: a class, and within that the priority. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) struct Precedence(u64);

impl Precedence {
    /// For slots that come out of a queue's reserve, and so are no loss to anyone.
    const RESERVED: Self = Self::new(0, 0);
    /// For slots that have been recalled for the client, and released.
    const CREDITED: Self = Self::new(1, 0);
    const PLAIN: Self = Self::ordinary(0);

    #[inline]
    const fn new(class: u64, priority: i32) -> Self {
        Self(class << 32 | (i32::MAX as i64 - priority as i64) as u64)
    }

    #[inline]
    pub(super) const fn ordinary(priority: i32) -> Self {
        Self::new(3, priority)
    }

    /// That of a queue, for the slots that bring it to so many.
    #[inline]
    pub(super) fn of_queue(options: &QueueOptions, slots: usize) -> Self {
        match slots <= options.min_slots {
            true if options.lends => Self::new(2, options.priority),
            true => Self::RESERVED,
            false => Self::ordinary(options.priority),
        }
    }

    #[inline]
    pub(super) fn is_guaranteed(self) -> bool {
        self < Self::ordinary(i32::MAX)
    }
}

/// Slots for each unit of weight.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) struct Level {
    slots: u32,
    weight: u32,
}

impl Level {
    #[inline]
    pub(super) fn new(slots: usize, weight: u32) -> Self {
        Self { slots: slots.min(MOST_SLOTS as usize) as u32, weight }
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

const TIER_BITS: u32 = 30;
const BELOW_MINIMUM: u64 = 0;
const COLLECTING: u64 = 1;
const BY_LEVEL: u64 = 2;
/// Holdings beyond this are not told apart.
const MOST_SLOTS: u32 = (1 << TIER_BITS) - 4;

/// A request's place in the order, or a queue's. The least goes first.
///
/// It is plain numbers, because keeping clients in order is mostly comparing their ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) struct Rank {
    /// The precedence, and below it one of the three tiers, or beyond the last of them by the whole
    /// part of the level.
    tier: u64,
    /// The rest of the level. Weights have 32 bits, so 64 tell any two levels apart.
    fraction: u64,
    seniority: u64,
    arrival: u64,
}

impl Rank {
    /// For a request that would take its client past its maximum. It gets no turn.
    pub(super) const BARRED: Self = Self { tier: u64::MAX, fraction: 0, seniority: 0, arrival: 0 };

    #[inline]
    fn new(precedence: Precedence, tier: u64, seniority: u64, arrival: u64) -> Self {
        Self { tier: precedence.0 << TIER_BITS | tier, fraction: 0, seniority, arrival }
    }

    #[inline]
    pub(super) fn below_minimum(precedence: Precedence, client: ClientId, arrival: u64) -> Self {
        Self::new(precedence, BELOW_MINIMUM, client.0, arrival)
    }

    /// For a client that is to have the slots that were recalled for it, from number `since` on.
    pub(super) fn credited(since: u64, arrival: u64) -> Self {
        Self::new(Precedence::CREDITED, BELOW_MINIMUM, since, arrival)
    }

    #[inline]
    pub(super) fn by_level(
        precedence: Precedence,
        Level { slots, weight }: Level,
        served: u64,
        arrival: u64,
    ) -> Self {
        let fraction = match slots % weight {
            0 => 0,
            rest => ((u128::from(rest) << 64) / u128::from(weight)) as u64,
        };
        let tier = BY_LEVEL + u64::from(slots / weight);
        Self { fraction, ..Self::new(precedence, tier, served, arrival) }
    }

    /// What the host holds is not known, so its requests are ranked by their arrival alone.
    #[inline]
    pub(super) fn of_host(arrival: u64) -> Self {
        Self::new(Precedence::PLAIN, BY_LEVEL, 0, arrival)
    }

    /// The rank of a request for several slots that has had its turn, and has earmarked some of
    /// them. It keeps that turn, or shifting levels could starve it.
    #[inline]
    pub(in crate::pool::driver) fn collecting(self, since: u64) -> Self {
        self.min(Self::new(self.precedence(), COLLECTING, since, 0))
    }

    /// The rank of the same request once its slots are known to come out of a reserve.
    pub(super) fn reserved(self) -> Self {
        Self::new(Precedence::RESERVED, BY_LEVEL, 0, self.arrival)
    }

    #[inline]
    pub(in crate::pool::driver) fn precedence(self) -> Precedence {
        Precedence(self.tier >> TIER_BITS)
    }

    #[inline]
    pub(super) fn arrival(self) -> u64 {
        self.arrival
    }

    #[inline]
    pub(super) fn is_credited(self) -> bool {
        self.precedence() == Precedence::CREDITED
    }

    #[inline]
    pub(in crate::pool::driver) fn is_barred(self) -> bool {
        self.tier == u64::MAX
    }

    /// Whether it goes before every request of the host, and every one that is ranked like those.
    #[inline]
    pub(in crate::pool::driver) fn is_urgent(self) -> bool {
        self.tier < Self::of_host(0).tier
    }

    /// Whether it goes after this request of the `host`.
    #[inline]
    pub(in crate::pool::driver) fn is_behind_host(self, host: Self) -> bool {
        !self.is_urgent() && (self.precedence() > Precedence::PLAIN || host.arrival < self.arrival)
    }
}

#[cfg(test)]
mod tests {
    use super::{Level, MOST_SLOTS, Precedence, Rank};

    #[test]
    fn ranks_are_in_the_order_of_their_levels() {
        let small = [1, 2, 3, 6, 7];
        let weights = || small.into_iter().chain([u32::MAX / 2, u32::MAX - 1, u32::MAX]);
        let counts = small.into_iter().chain([0, MOST_SLOTS / 2, MOST_SLOTS - 1, MOST_SLOTS]);
        let of = |slots| weights().map(move |weight| Level { slots, weight });
        let levels = Vec::from_iter(counts.flat_map(of));
        let rank = |level, priority| Rank::by_level(Precedence::ordinary(priority), level, 0, 0);
        for (a, b) in levels.iter().flat_map(|&a| levels.iter().map(move |&b| (a, b))) {
            assert_eq!(rank(a, 0).cmp(&rank(b, 0)), a.cmp(&b), "{a:?} {b:?}");
            assert!(rank(a, i32::MAX) < rank(b, 0) && rank(a, 0) < rank(b, i32::MIN));
            assert!(!rank(a, i32::MIN).is_barred());
        }
    }
}
