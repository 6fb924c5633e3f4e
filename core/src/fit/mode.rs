//! All that differs between the two modes.

use std::time::Duration;

use super::rule::ProfileId;

/// Which offers a pool accepts, and which idle slots it gives back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Every offer is accepted, and any slot that is idle for more than the timeout goes, unless
    /// someone is gathering several. This is Flink 1.7's rule.
    #[default]
    OnRequest,
    /// Only offers that meet demand are accepted, and each slot is *booked* to the profile that
    /// it was wanted for. Only slots beyond demand go, at the timeout. This is Flink 2's rule.
    ///
    /// So offer slots in answer to [`Event::Demand`](crate::Event::Demand), which starts after
    /// [`connect_resource_manager`](crate::Driver::connect_resource_manager).
    Declared,
}

impl Mode {
    /// Whether a slot is counted under the requirement that it was wanted for. If so, an offer
    /// must meet demand, demand keeps idle slots, and an acquire takes only what is booked to it.
    #[inline]
    pub(crate) fn books_to_demand(self) -> bool {
        self == Self::Declared
    }

    /// The booking of a slot of `own` that serves `requirement`.
    #[inline]
    pub(crate) fn booking(self, own: ProfileId, requirement: ProfileId) -> ProfileId {
        if self.books_to_demand() { requirement } else { own }
    }

    /// Whether to acknowledge the offer of an id that the pool has from another worker.
    pub(crate) fn acknowledges_duplicates(self) -> bool {
        self == Self::Declared
    }

    /// How long past the idle timeout a slot stays. On request it must be idle for *more* than
    /// that.
    pub(crate) fn idle_margin(self) -> Duration {
        Duration::from_millis((self == Self::OnRequest).into())
    }
}
