//! A client's part of a pool.

use crate::fit::ProfileId;
use crate::table::ProfileRef;

/// The slots that a client may fairly hold, by the profile that it wants them for.
///
/// It is what the order of grants arrives at once tasks end. Among the clients of one queue and
/// priority, each one's minimum is set aside first, oldest client first, if it fits: what it declared
/// as sufficient, or else the slots that it wants indefinitely. Above that, each profile's slots are
/// divided by weight among those who can use them. A share keeps to all limits, and includes slots
/// that another client has yet to give up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub(super) by_profile: Vec<(ProfileRef, usize)>,
    pub(crate) wanted_back: Vec<WantedBack>,
}

/// Slots that a client holds, although others would serve it as well, and that another share needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WantedBack {
    /// What it holds them for.
    pub(crate) requirement: ProfileId,
    pub(crate) own: ProfileId,
    pub(crate) slots: usize,
}

impl Share {
    /// The slots for all profiles.
    pub fn total(&self) -> usize {
        self.by_profile.iter().map(|(_, slots)| slots).sum()
    }

    /// The slots for one profile.
    pub fn of(&self, profile: &ProfileRef) -> usize {
        self.by_profile.iter().find(|entry| entry.0 == *profile).map_or(0, |entry| entry.1)
    }
}
