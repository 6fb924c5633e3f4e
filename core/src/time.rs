//! Time, in whole milliseconds, and the clocks that tell it.
//!
//! The present rounds down and deadlines round up, so nothing happens early.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;
// The manual clock is set from outside a model and takes part in no protocol, so loom need not
// see it; a modelled clock would only multiply the executions.
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// A moment on a pool's clock, in milliseconds since that clock began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The moment at which the clock began.
    pub const ZERO: Self = Self(0);
    /// A moment that never comes.
    pub const MAX: Self = Self(u64::MAX);

    /// The moment `millis` milliseconds after the clock began.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the clock began.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to this moment, or zero if `earlier` is later.
    pub const fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// How long to sleep for `deadline`, unless that never comes.
    pub(crate) fn until(self, deadline: Option<Self>) -> Option<Duration> {
        deadline.filter(|&at| at < Self::MAX).map(|at| at.duration_since(self))
    }
}

/// Rounds up to a whole millisecond, and stops at [`Timestamp::MAX`].
impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let millis = duration.as_nanos().div_ceil(1_000_000);
        Self(self.0.saturating_add(millis.try_into().unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}s", self.0 / 1000, self.0 % 1000)
    }
}

/// A source of time. A pool owns one, and stamps everything with it.
///
/// Every release reads the clock, so it should be cheap, and it must not block or panic.
pub trait Clock: Send + Sync + 'static {
    /// The present, which never goes back.
    fn now(&self) -> Timestamp;

    /// The most by which [`now`](Self::now) trails the true time. It is added to deadlines.
    fn lag(&self) -> Duration;
}

/// The operating system's monotonic clock: exact to a millisecond, and slower to read than
/// [`CoarseClock`].
#[derive(Clone, Debug)]
pub struct MonotonicClock {
    start: Instant,
}

impl MonotonicClock {
    /// A clock that begins now.
    pub fn new() -> Self {
        Self { start: Instant::now() }
    }
}

impl Default for MonotonicClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for MonotonicClock {
    #[inline]
    fn now(&self) -> Timestamp {
        let elapsed = self.start.elapsed();
        Timestamp(elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()))
    }

    fn lag(&self) -> Duration {
        Duration::from_millis(1)
    }
}

/// The default clock: the time of the kernel's last tick on Linux, which is a few milliseconds
/// behind and several times cheaper to read. Elsewhere it is the [`MonotonicClock`].
///
/// It states a [lag](Clock::lag) of seven ticks, which holds on kernels since 2022. On an older one, or
/// after the whole machine was paused, it can trail by more, and a deadline can then pass that much early.
#[derive(Clone, Debug, Default)]
pub struct CoarseClock {
    #[cfg(target_os = "linux")]
    source: kernel_tick::KernelTick,
    #[cfg(not(target_os = "linux"))]
    source: MonotonicClock,
}

impl CoarseClock {
    /// A clock that begins now.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Clock for CoarseClock {
    #[inline]
    fn now(&self) -> Timestamp {
        self.source.now()
    }

    fn lag(&self) -> Duration {
        self.source.lag()
    }
}

#[cfg(target_os = "linux")]
mod kernel_tick {
    use rustix::time::{ClockId, clock_getres, clock_gettime};

    use super::{Duration, Timestamp};

    #[derive(Clone, Debug)]
    pub(super) struct KernelTick {
        start_millis: u64,
    }

    impl Default for KernelTick {
        fn default() -> Self {
            Self { start_millis: millis() }
        }
    }

    impl KernelTick {
        #[inline]
        pub(super) fn now(&self) -> Timestamp {
            Timestamp(millis().saturating_sub(self.start_millis))
        }

        pub(super) fn lag(&self) -> Duration {
            let tick = Duration::try_from(clock_getres(ClockId::MonotonicCoarse));
            lag_for(tick.unwrap_or_default())
        }
    }

    /// The clock trails by up to two ticks, and since 2022 Linux lets another cpu catch up
    /// after five missed ones. The last millisecond is for rounding down.
    fn lag_for(tick: Duration) -> Duration {
        const MILLISECOND: Duration = Duration::from_millis(1);
        7 * tick.max(MILLISECOND) + MILLISECOND
    }

    #[inline]
    fn millis() -> u64 {
        let time = clock_gettime(ClockId::MonotonicCoarse);
        time.tv_sec as u64 * 1000 + u64::from(time.tv_nsec as u32 / 1_000_000)
    }

    #[test]
    fn a_tick_that_is_no_whole_millisecond_counts_in_full() {
        let lag = lag_for(Duration::from_secs(1) / 300);
        assert_eq!(Timestamp::ZERO + lag, Timestamp(25));
    }
}

/// A clock that moves only when told to, for tests and simulations. Clones share one time.
///
/// ```
/// use slotwheel::time::{Clock, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// clock.clone().advance(Duration::from_secs(2));
/// assert_eq!(clock.now().as_millis(), 2000);
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock {
    /// `Relaxed` throughout: the time publishes no other memory.
    millis: Arc<AtomicU64>,
}

impl ManualClock {
    /// A clock that stands at [`Timestamp::ZERO`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the clock on by `duration`, rounded up to a millisecond.
    pub fn advance(&self, duration: Duration) {
        let later = |millis| Some((Timestamp(millis) + duration).0);
        let _ = self.millis.fetch_update(Ordering::Relaxed, Ordering::Relaxed, later);
    }

    /// Moves the clock on to `time`. A time in the past changes nothing.
    pub fn advance_to(&self, time: Timestamp) {
        self.millis.fetch_max(time.0, Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    #[inline]
    fn now(&self) -> Timestamp {
        Timestamp(self.millis.load(Ordering::Relaxed))
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}
