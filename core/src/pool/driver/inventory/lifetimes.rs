//! How long after its stamp a free slot is due, in milliseconds, by its own profile.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::fit::{PerProfile, ProfileId};
use crate::table::ProfileRef;
use crate::time::Timestamp;

pub(super) struct Lifetimes {
    /// Added to every timeout.
    margin: Duration,
    default: u64,
    /// The handle keeps the profile's number from being reused.
    by_profile: PerProfile<Option<(u64, ProfileRef)>>,
    by_length: BTreeSet<(u64, ProfileId)>,
}

impl Lifetimes {
    pub(super) fn new(timeout: Duration, margin: Duration) -> Self {
        let (by_profile, by_length) = Default::default();
        Self { margin, default: lifetime(timeout, margin), by_profile, by_length }
    }

    #[inline]
    pub(super) fn of(&self, own: ProfileId) -> u64 {
        self.by_profile.get(own).and_then(Option::as_ref).map_or(self.default, |entry| entry.0)
    }

    pub(super) fn shortest(&self) -> u64 {
        self.by_length.first().map_or(self.default, |first| first.0.min(self.default))
    }

    /// Says whether it is shorter than before.
    pub(super) fn set_default(&mut self, timeout: Duration) -> bool {
        let before = self.default;
        self.default = lifetime(timeout, self.margin);
        self.default < before
    }

    /// `None` stands for the default. Says whether it is shorter than before.
    pub(super) fn set(&mut self, own: &ProfileRef, timeout: Option<Duration>) -> bool {
        let (before, millis) = (self.of(own.id), timeout.map(|t| lifetime(t, self.margin)));
        self.by_length.remove(&(before, own.id));
        self.by_length.extend(millis.map(|millis| (millis, own.id)));
        *self.by_profile.get_mut(own.id) = millis.map(|millis| (millis, own.clone()));
        self.of(own.id) < before
    }
}

fn lifetime(timeout: Duration, margin: Duration) -> u64 {
    (Timestamp::ZERO + timeout + margin).as_millis()
}
