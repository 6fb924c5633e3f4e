//! Why a slot stays in the pool although it has been idle for the timeout.

/// Except for the first, a need is the same for all slots that it keeps. So one look shows whether
/// it has ended, however many profiles those have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// The demand or the earmarks of its own profile, or of the one that it is booked to.
    Profile,
    /// No more slots are booked to "unknown" than are required.
    BookedToUnknown,
    /// No more slots are booked to "any" than are required.
    BookedToAny,
    /// Demand could use all slots of the pool.
    AllRequired,
    /// Demand could use all "any" slots, so none could stand in for it.
    AnyRequired,
    /// All free slots are earmarked.
    AllEarmarked,
    /// All free "any" slots are earmarked.
    AnyEarmarked,
    /// Those who are gathering slots need all that they can hope for.
    AllAwaited,
    /// They need all "any" slots, so none could stand in for it.
    AnyAwaited,
    /// A request waits for it, and the driver has not come to that request yet.
    Backlog,
}

impl Need {
    /// The needs that can end without a change to the slot's own profile.
    pub(super) const SHARED: [Self; 9] = [
        Self::BookedToUnknown,
        Self::BookedToAny,
        Self::AllRequired,
        Self::AnyRequired,
        Self::AllEarmarked,
        Self::AnyEarmarked,
        Self::AllAwaited,
        Self::AnyAwaited,
        Self::Backlog,
    ];

    /// Whether the slot is kept for a gang that has no earmark on it.
    #[inline]
    pub(super) fn is_awaited(self) -> bool {
        matches!(self, Self::AllAwaited | Self::AnyAwaited)
    }
}
