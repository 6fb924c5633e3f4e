//! Asking for slots that may not be free yet.

use std::time::Duration;

use super::counts::{Gauges, SupplyGauges};
use super::matching::Needs;
use crate::Profile;
use crate::placement::Hint;
use crate::table::{ProfileId, ProfileRef, Table};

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

/// Why a request is not being granted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitReason {
    /// Enough slots exist, and it is a matter of time.
    #[error("the slots that fit are busy for now")]
    Busy,
    /// Enough slots exist, but too many are held by [indefinite](Request::indefinite) requests.
    #[error(
        "slots for profile \"{profile}\" are held indefinitely: {needed} needed, {available} left"
    )]
    HeldIndefinitely {
        /// The first profile that falls short.
        profile: Profile,
        /// How many slots of it are asked for.
        needed: usize,
        /// How many that fit it are free or will be, less those that the rest of the request needs.
        available: usize,
    },
    /// Even an idle pool could not serve it.
    #[error(
        "too few slots exist for profile \"{profile}\": {needed} needed, {existing} in the pool"
    )]
    TooFewSlots {
        /// The first profile that falls short.
        profile: Profile,
        /// How many slots of it are asked for.
        needed: usize,
        /// How many exist that fit it, less those that the rest of the request needs.
        existing: usize,
    },
}

impl WaitReason {
    pub(super) fn of(request: &Request, gauges: &Gauges, table: &Table) -> Self {
        if let Some(foreign) = request.wants.iter().find(|want| want.profile.pool != table.id) {
            let profile = Profile::clone(&foreign.profile);
            return Self::TooFewSlots { profile, needed: foreign.count, existing: 0 };
        }
        let needs = request.needs();
        let shortage = |supply: &SupplyGauges| {
            needs.shortage(|profile: ProfileId| supply.0[profile.index()].get() as usize)
        };
        match shortage(&gauges.existing) {
            Some(short) => Self::TooFewSlots {
                profile: Profile::clone(&table.profiles.get(short.profile)),
                needed: short.needed,
                existing: short.available,
            },
            None => {
                shortage(&gauges.attainable).map_or(Self::Busy, |short| Self::HeldIndefinitely {
                    profile: Profile::clone(&table.profiles.get(short.profile)),
                    needed: short.needed,
                    available: short.available,
                })
            }
        }
    }
}

/// Why a request ended without its slots.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// Its timeout passed.
    #[error("the request timed out: {0}")]
    TimedOut(WaitReason),
    /// The resource manager [said](crate::Driver::report_unavailable) that no more slots will come.
    #[error("no more slots can be had: {0}")]
    Unavailable(WaitReason),
    /// It was canceled.
    #[error("the request was canceled")]
    Canceled,
    /// Ask again once others have ended, or raise the [limit](crate::PoolBuilder::queue_limit).
    #[error("the queue is at its limit of {limit} waiting requests")]
    QueueFull {
        /// The pool's limit.
        limit: usize,
    },
    /// It asks for more slots than a pool can hold.
    #[error("a request is limited to {limit} slots")]
    TooLarge {
        /// The most that one request may ask for.
        limit: usize,
    },
    /// It names a profile that another pool made.
    #[error("the profile belongs to another pool")]
    ForeignProfile,
    /// The driver has been dropped.
    #[error("the pool's driver is gone")]
    Closed,
}
