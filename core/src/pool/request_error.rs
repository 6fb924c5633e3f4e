//! Why a request waits, and why it fails.

use super::counts::Gauges;
use super::request::Request;
use crate::fit::Needs;
use crate::table::Table;
use crate::time::Timestamp;
use crate::{Constraint, Profile};

/// Why a request is not being granted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitReason {
    /// Enough slots exist, and it is a matter of time. That includes slots that another client
    /// holds beyond its [`Share`](crate::Share).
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
    /// It would go beyond a limit.
    #[error("{limit}: {needed} needed, {attainable} to be had once tasks end")]
    Limited {
        /// Which.
        limit: Limit,
        /// How many slots are asked for.
        needed: usize,
        /// How many the limit allows beside those that are held indefinitely. If that is too few, a
        /// [patient](Request::patient) request times out too.
        attainable: usize,
    },
    /// The slots that fit are busy, and a request of higher priority waits for them too.
    #[error("it waits behind {} of priority {priority}", queue_or_client(queue.as_deref()))]
    BehindPriority {
        /// That priority.
        priority: i32,
        /// The queue that has it, unless it is a client's own.
        queue: Option<String>,
    },
    /// The slots that fit are busy, and a queue that is below its guarantee waits for them too.
    #[error("it waits behind queue {queue:?}, which is below its guarantee")]
    BehindGuarantee {
        /// That queue.
        queue: String,
    },
    /// Other clients have been told to give up slots for it.
    #[error("{slots} slots are recalled for it, until {deadline}")]
    Recalling {
        /// How many, for all of its client's requests for these profiles.
        slots: usize,
        /// The last of their deadlines.
        deadline: Timestamp,
    },
}

fn queue_or_client(queue: Option<&str>) -> String {
    queue.map_or("a client".into(), |name| format!("queue {name:?}"))
}

/// What keeps a client from having more slots.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// Its own maximum.
    #[error("the client has a maximum of {max} slots")]
    Client {
        /// That maximum.
        max: usize,
    },
    /// The maximum of its queue, or of one above that.
    #[error("queue {queue:?} has a maximum of {max} slots")]
    Queue {
        /// That queue.
        queue: String,
        /// Its maximum.
        max: usize,
    },
    /// The guarantees of queues that do not [lend](crate::QueueOptions::lends).
    #[error("{slots} slots are reserved for queues that do not lend them")]
    Reserve {
        /// What they leave unused.
        slots: usize,
    },
}

impl WaitReason {
    /// Whether it is only a matter of time.
    pub(crate) fn is_passing(&self) -> bool {
        match self {
            Self::HeldIndefinitely { .. } | Self::TooFewSlots { .. } => false,
            Self::Limited { needed, attainable, .. } => needed <= attainable,
            _ => true,
        }
    }

    pub(super) fn of(request: &Request, gauges: &Gauges, table: &Table) -> Self {
        if let Some(foreign) = request.wants.iter().find(|want| want.profile.pool != table.id) {
            let profile = Profile::clone(&foreign.profile);
            return Self::TooFewSlots { profile, needed: foreign.count, existing: 0 };
        }
        Self::for_needs(&request.needs(), gauges, table)
    }

    /// Something keeps the profiles of `needs` in use.
    pub(super) fn for_needs(needs: &Needs, gauges: &Gauges, table: &Table) -> Self {
        let named = |id| Profile::clone(&table.profiles.get(id));
        if let Some(short) = needs.shortage(|own| gauges.existing.get(own)) {
            let (needed, existing) = (short.needed, short.available);
            return Self::TooFewSlots { profile: named(short.profile), needed, existing };
        }
        needs.shortage(|own| gauges.attainable.get(own)).map_or(Self::Busy, |short| {
            let (needed, available) = (short.needed, short.available);
            Self::HeldIndefinitely { profile: named(short.profile), needed, available }
        })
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
    /// No worker that a [cluster](crate::cluster) has, has had or can start could hold it. So add
    /// the workers of a fixed cluster before the requests that only some of them can hold.
    #[error("the request can never be served: {0}")]
    Impossible(Box<Obstacle>),
    /// It was canceled.
    #[error("the request was canceled")]
    Canceled,
    /// Ask again once others have ended, or raise the [limit](crate::PoolBuilder::queue_limit).
    #[error("the queue is at its limit of {limit} waiting requests")]
    QueueFull {
        /// The pool's limit.
        limit: usize,
    },
    /// It asks for more slots than a pool can hold, or, on a 32-bit target, than can be counted beside
    /// those that are waited for already.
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

/// Why no worker could hold a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// The workers that would do otherwise have too little of a resource.
    #[error(
        "it needs {needed} of {name:?} on one worker, and none that it could use has over {most}"
    )]
    Resource {
        /// Its name, which for cpu and memory ends in the unit.
        name: String,
        /// The amount that is asked for. For devices, their number.
        needed: u64,
        /// The most that such a worker has.
        most: u64,
    },
    /// No worker meets this constraint together with those before it.
    #[error("there is no worker that it could use where {0}")]
    Constraint(Constraint),
    /// This pool does not serve requests of that sort. The text is for a person, and may change.
    #[error("{0}")]
    Unsupported(&'static str),
}
