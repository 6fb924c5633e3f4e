//! Asking for slots that may not be free yet.

use std::time::Duration;

use super::matching::Needs;
use crate::placement::Hint;
use crate::table::ProfileRef;

/// A request for any number of slots, which gets all of them or none.
///
/// ```
/// use slotwheel::{Pool, Request, Resources};
/// use std::time::Duration;
///
/// let (pool, _driver) = Pool::builder().build()?;
/// let cpu = pool.profile(Resources::new().with_cpu_millis(1000))?;
/// let gpu = pool.profile(Resources::new().with_extra("gpu", 1))?;
/// let request = Request::new().slots(&cpu, 8).slots(&gpu, 1).timeout(Duration::from_secs(30));
/// assert_eq!(request.len(), 9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Request {
    pub(super) wants: Vec<Want>,
    pub(super) timeout: Option<Duration>,
    pub(super) patient: bool,
    pub(super) indefinite: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Want {
    pub(super) profile: ProfileRef,
    pub(super) count: usize,
    pub(super) hint: Hint,
}

impl Request {
    /// A request for nothing yet. The leases will come in the order in which slots are added.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `count` slots that fit `profile`.
    pub fn slots(self, profile: &ProfileRef, count: usize) -> Self {
        self.want(profile, count, Hint::new())
    }

    /// Adds one slot that fits `profile`, to be placed by `hint`.
    pub fn slot(self, profile: &ProfileRef, hint: Hint) -> Self {
        self.want(profile, 1, hint)
    }

    /// Sets how long to wait, in place of the pool's request timeout. [`Duration::MAX`] is for ever.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Waits for busy slots however long they take. The timeout then only ends a request that too
    /// few slots exist for. That is checked once a timeout, and must be found twice running.
    pub fn patient(mut self) -> Self {
        self.patient = true;
        self
    }

    /// Says that the leases will not be released in any foreseeable time, so that no other request
    /// counts on their slots.
    pub fn indefinite(mut self) -> Self {
        self.indefinite = true;
        self
    }

    /// The number of slots asked for.
    pub fn len(&self) -> usize {
        self.wants.iter().fold(0, |sum, want| sum.saturating_add(want.count))
    }

    /// Whether no slot is asked for. Such a request is granted at once.
    pub fn is_empty(&self) -> bool {
        self.wants.is_empty()
    }

    fn want(mut self, profile: &ProfileRef, count: usize, hint: Hint) -> Self {
        if count > 0 {
            // Most requests have one part, and a million of them may be waiting.
            self.wants.reserve_exact(usize::from(self.wants.is_empty()));
            self.wants.push(Want { profile: profile.clone(), count, hint });
        }
        self
    }

    /// The request with one part for each profile, and no hints.
    pub(super) fn summary(&self) -> Self {
        let part = |(id, count)| {
            let want = self.wants.iter().find(|want| want.profile.id == id)?;
            Some(Want { profile: want.profile.clone(), count, hint: Hint::new() })
        };
        Self { wants: self.needs().iter().filter_map(part).collect(), ..Self::default() }
    }

    pub(super) fn needs(&self) -> Needs {
        self.wants.iter().map(|want| (want.profile.id, want.count)).collect()
    }
}
