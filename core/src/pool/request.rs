//! Asking for slots that may not be free yet.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::fit::Needs;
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
#[derive(Debug, Default)]
#[must_use]
pub struct Request {
    /// Most requests have one part and no hint, and a million of them may be waiting.
    pub(super) wants: SmallVec<[Want; 1]>,
    pub(super) timeout: Option<Duration>,
    pub(super) patient: bool,
    pub(super) indefinite: bool,
    pub(super) is_displaced: bool,
    arrangement: Option<Arc<Arrangement>>,
}

/// How the slots of one request must lie. Only a [cluster](crate::cluster) can serve such a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Arrangement {
    /// All on the same worker.
    OneWorker,
    /// No two on the same worker.
    DifferentWorkers,
    /// On workers that have this label, each with another value.
    DifferentValues(String),
}

impl Clone for Request {
    #[inline]
    fn clone(&self) -> Self {
        let wants = match &self.wants[..] {
            [want] => SmallVec::from_buf([want.clone()]),
            _ => self.wants.clone(),
        };
        Self { wants, arrangement: self.arrangement.clone(), ..*self }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Want {
    pub(super) profile: ProfileRef,
    pub(super) count: usize,
    hint: Option<Box<Hint>>,
}

impl Want {
    #[inline]
    pub(super) fn hint(&self) -> &Hint {
        self.hint.as_deref().unwrap_or(const { &Hint::new() })
    }
}

impl Request {
    /// A request for nothing yet. The leases will come in the order in which slots are added.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `count` slots that fit `profile`.
    pub fn slots(self, profile: &ProfileRef, count: usize) -> Self {
        self.want(profile, count, None)
    }

    /// Adds one slot that fits `profile`, to be placed by `hint`.
    pub fn slot(self, profile: &ProfileRef, hint: Hint) -> Self {
        self.want(profile, 1, (hint != Hint::new()).then(|| hint.into()))
    }

    /// Sets how long to wait, in place of the pool's request timeout. [`Duration::MAX`] is for
    /// ever.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Waits for as long as the slots exist and are merely busy, as queued work should.
    ///
    /// The request then times out only if the pool is too small for it, not counting the slots that
    /// are held [indefinitely](Self::indefinite). That is checked when it arrives and after each timeout,
    /// and it fails when two checks in a row find so.
    pub fn patient(mut self) -> Self {
        self.patient = true;
        self
    }

    /// Says that the leases will not be released in any foreseeable time, as with a streaming task.
    ///
    /// Other requests then treat these slots as gone: a [patient](Self::patient) one that needs them
    /// times out instead of waiting for ever. Slots beyond the client's [`Share`](crate::Share) still count
    /// as busy, since it is expected to give those up.
    pub fn indefinite(mut self) -> Self {
        self.indefinite = true;
        self
    }

    /// Requires its slots to lie so. Without a [cluster](crate::cluster) the request is refused.
    pub fn arrangement(mut self, arrangement: Arrangement) -> Self {
        self.arrangement = Some(arrangement.into());
        self
    }

    /// For a client that has been preempted. It is [patient](Self::patient), also with slots that others
    /// hold indefinitely.
    pub(crate) fn displaced(mut self) -> Self {
        (self.patient, self.is_displaced) = (true, true);
        self
    }

    /// The number of slots asked for.
    #[inline]
    pub fn len(&self) -> usize {
        self.wants.iter().fold(0, |sum, want| sum.saturating_add(want.count))
    }

    /// Whether no slot is asked for. Such a request is granted at once.
    pub fn is_empty(&self) -> bool {
        self.wants.is_empty()
    }

    /// What it asks for, in order: so many slots that fit a profile, with their hint.
    pub fn parts(&self) -> impl Iterator<Item = (&ProfileRef, usize, &Hint)> {
        self.wants.iter().map(|want| (&want.profile, want.count, want.hint()))
    }

    /// Whether it is [`indefinite`](Self::indefinite).
    pub fn is_indefinite(&self) -> bool {
        self.indefinite
    }

    /// Its [`arrangement`](Self::arrangement), if it has one.
    #[inline]
    pub fn required_arrangement(&self) -> Option<&Arrangement> {
        self.arrangement.as_deref()
    }

    fn want(mut self, profile: &ProfileRef, count: usize, hint: Option<Box<Hint>>) -> Self {
        if count > 0 {
            self.wants.push(Want { profile: profile.clone(), count, hint });
        }
        self
    }

    /// Its profiles, some of them perhaps more than once.
    pub(super) fn profiles(&self) -> impl Iterator<Item = &ProfileRef> {
        self.wants.iter().map(|want| &want.profile)
    }

    #[inline]
    pub(super) fn needs(&self) -> Needs {
        match &self.wants[..] {
            [want] => Needs::of(want.profile.id, want.count),
            wants => wants.iter().map(|want| (want.profile.id, want.count)).collect(),
        }
    }
}
