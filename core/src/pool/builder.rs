//! Making a pool.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::counts::Gauges;
use super::driver::Driver;
use super::error::BuildError;
use super::handle::Pool;
use super::kernel::Kernel;
use super::lease::Lessor;
use super::mailbox::Mailbox;
use super::queue_plan::QueueError;
use super::terms::QueueOptions;
use crate::fit::Mode;
use crate::ids::{DefaultHost, Host};
use crate::placement::{DefaultPlacement, Placement};
use crate::table::Owner;
use crate::table::geometry::MAX_SHARDS;
use crate::time::{Clock, CoarseClock};

/// The settings of a new pool, from [`Pool::builder`]. For each timeout, [`Duration::MAX`] means
/// never.
///
/// ```
/// use slotwheel::placement::Spread;
/// use slotwheel::{Mode, Pool};
/// use std::time::Duration;
///
/// let (pool, driver) = Pool::builder()
///     .mode(Mode::Declared)
///     .placement(Spread::new())
///     .idle_timeout(Duration::from_secs(10))
///     .build()?;
/// # Ok::<(), slotwheel::BuildError>(())
/// ```
#[must_use]
pub struct PoolBuilder<H = DefaultHost, P = DefaultPlacement> {
    settings: Settings,
    clock: Box<dyn Clock>,
    placement: P,
    host: PhantomData<fn() -> H>,
}

#[derive(Debug)]
struct Settings {
    mode: Mode,
    idle_timeout: Duration,
    request_timeout: Duration,
    heartbeat_timeout: Duration,
    queue_limit: usize,
    shards: usize,
    preemption_grace: Option<Duration>,
    queues: Vec<(String, QueueOptions)>,
    has_desk: bool,
    /// The pool's name, and the time between two reports.
    #[cfg(feature = "metrics")]
    metrics: Option<(String, Duration)>,
}

impl Pool {
    /// Begins a pool with the default settings.
    pub fn builder() -> PoolBuilder {
        let settings = Settings {
            mode: Mode::default(),
            idle_timeout: Duration::from_secs(50),
            request_timeout: Duration::from_secs(300),
            heartbeat_timeout: Duration::from_secs(50),
            queue_limit: 1 << 20,
            preemption_grace: None,
            queues: Vec::new(),
            has_desk: false,
            #[cfg(feature = "metrics")]
            metrics: None,
            shards: if cfg!(slotwheel_loom) { 2 } else { 16 },
        };
        let clock = Box::new(CoarseClock::new());
        PoolBuilder { settings, clock, placement: DefaultPlacement::default(), host: PhantomData }
    }
}

impl<H: Host, P: Placement> PoolBuilder<H, P> {
    /// Sets the types of the ids and the payload.
    pub fn host<T: Host>(self) -> PoolBuilder<T, P> {
        let Self { settings, clock, placement, .. } = self;
        PoolBuilder { settings, clock, placement, host: PhantomData }
    }

    /// Sets the strategy that chooses among free slots.
    pub fn placement<Q: Placement>(self, placement: Q) -> PoolBuilder<H, Q> {
        PoolBuilder { settings: self.settings, clock: self.clock, placement, host: PhantomData }
    }

    /// Sets the clock. The default is a [`CoarseClock`].
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Sets the mode. The default is [`Mode::OnRequest`].
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Sets how long a slot may lie free before it goes back to its worker. The default is 50 s.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// Sets how long a request waits, unless it says otherwise. The default is 5 min.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.settings.request_timeout = timeout;
        self
    }

    /// Sets how long a worker may go without a [heartbeat](Driver::heartbeat) before it is lost.
    /// The default is 50 s, so a host that sends none must switch this off.
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.settings.heartbeat_timeout = timeout;
        self
    }

    /// Sets how many requests may wait at once. The default is 1,048,576. A [job](crate::job::Job) may
    /// have one for each of its profiles beyond that, so that others cannot shut it out. This is for the
    /// whole pool, and has nothing to do with [named queues](crate::QueueOptions).
    pub fn queue_limit(mut self, requests: usize) -> Self {
        self.settings.queue_limit = requests;
        self
    }

    /// Switches preemption on. A request of higher priority, or of a queue below its guarantee, then
    /// has slots [recalled](crate::ClientEvent::Recalled) from other clients, who have this long to
    /// release them.
    ///
    /// The pool never takes a slot by force. A [`Job`](crate::job::Job) gives its slots up by itself, and a
    /// host that uses a [`Client`](crate::Client) directly must drop the lease.
    pub fn preemption_grace(mut self, grace: Duration) -> Self {
        self.settings.preemption_grace = Some(grace).filter(|&grace| grace < Duration::MAX);
        self
    }

    /// Leaves it to the host who is served with which slot, at the driver's [desk](Driver::desk). That
    /// is for a resource manager, such as the [cluster](crate::cluster). The pool is then
    /// [on request](Mode::OnRequest), whatever mode is set.
    pub fn desk(mut self) -> Self {
        self.settings.has_desk = true;
        self
    }

    /// Has the driver report to the [`metrics`] crate's recorder, with the label `pool` set to `name`.
    /// Install the recorder before the pool is built.
    ///
    /// Counters and waiting times are recorded as things happen. Gauges are set every `interval`, which
    /// is one of the driver's [deadlines](Driver::next_deadline); that poll looks at each profile and each
    /// queue. An interval is at least 1 ms, and with [`Duration::MAX`] the gauges are set only once. The
    /// lock-free calls do nothing more than they do without metrics.
    ///
    /// | Metric | Labels | Is |
    /// |---|---|---|
    /// | `slotwheel_slots` | `state`, `profile` | the slots that are `free` or `leased`, by their own profile |
    /// | `slotwheel_earmarked_slots` | | those of the free slots that a request for several is collecting |
    /// | `slotwheel_workers` | | the registered workers |
    /// | `slotwheel_waiting_requests` | | the requests that wait |
    /// | `slotwheel_wait_seconds` | `outcome` | a histogram of how long requests waited until they were `granted`, `timed_out`, `canceled` or `refused` |
    /// | `slotwheel_timeouts_total` | | the requests that timed out |
    /// | `slotwheel_expiries_total` | | the slots that were returned because they lay idle |
    /// | `slotwheel_losses_total` | `of`, `cause` | each free `slot`, `lease` or `worker` that left for another [`Cause`](crate::Cause), such as `heartbeat_timeout` |
    /// | `slotwheel_preemptions_total` | | the slots that were recalled for another client |
    /// | `slotwheel_queue_slots` | `queue` | the slots that the queue holds or has reserved, with the queues in it |
    /// | `slotwheel_queue_share` | `queue` | the slots that it is entitled to now |
    /// | `slotwheel_queue_dominant_share` | `queue` | in place of that, in a cluster that cuts to measure: the largest part that it has of any resource, from 0 to 1 |
    ///
    /// A slot that is acquired at once, and a request that is refused before it is queued, never reach
    /// the driver and have no waiting time. The gauges of a profile, a queue or a driver that has gone
    /// are set to zero, since a recorder cannot be told to drop them. So there are two series for each
    /// profile ever seen, which can be many in a cluster. Each metric is registered once, so the recorder
    /// must not expire idle counters or histograms.
    #[cfg(feature = "metrics")]
    pub fn metrics(mut self, name: impl Into<String>, interval: Duration) -> Self {
        self.settings.metrics = Some((name.into(), interval));
        self
    }

    #[cfg(feature = "flink")]
    pub(crate) fn queues(mut self, queues: Vec<(String, QueueOptions)>) -> Self {
        self.settings.queues = queues;
        self
    }

    /// Sets how many threads can work without sharing a cache line: a power of two up to 64.
    /// Further threads share shards. The default is 16 on every machine, so that the same inputs
    /// give the same outputs everywhere. Each profile takes 1 KB a shard, so a pool of hundreds of
    /// profiles may want fewer.
    pub fn shards(mut self, shards: usize) -> Self {
        self.settings.shards = shards;
        self
    }

    /// Makes the pool, which is empty, and its driver.
    #[allow(clippy::type_complexity, reason = "a pair reads better than an alias for it")]
    pub fn build(self) -> Result<(Pool<H, P>, Driver<H, P>), BuildError> {
        let Self { settings, clock, placement, .. } = self;
        if !settings.shards.is_power_of_two() || settings.shards > MAX_SHARDS {
            return Err(BuildError::Shards(settings.shards));
        }
        if settings.heartbeat_timeout.is_zero() {
            return Err(BuildError::ZeroHeartbeatTimeout);
        }
        let mode = if settings.has_desk { Mode::OnRequest } else { settings.mode };
        let gauges = Gauges::default();
        let owner =
            Owner::new(settings.shards, |store| Kernel { store, placement, clock, mode, gauges });
        let kernel = || Arc::clone(owner.shared());
        let mailbox = Mailbox::new(
            kernel(),
            settings.request_timeout,
            settings.queue_limit,
            settings.has_desk,
        );
        let pool = Pool { lessor: Lessor::new(kernel()), mailbox: Arc::new(mailbox) };
        let timeouts = (settings.idle_timeout, settings.heartbeat_timeout);
        let mut driver = Driver::new(&pool, owner, timeouts, settings.preemption_grace);
        #[cfg(feature = "metrics")]
        if let Some((name, interval)) = settings.metrics {
            driver.set_meter(super::metrics::Meter::new(name, interval));
        }
        if !settings.queues.is_empty() {
            driver.set_queues(settings.queues).map_err(|error| match error {
                QueueError::MustLend { .. } => BuildError::QueueMustLend,
                _ => BuildError::Queues,
            })?;
        }
        Ok((pool, driver))
    }
}

impl<H, P> fmt::Debug for PoolBuilder<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolBuilder").field(&self.settings).finish()
    }
}
