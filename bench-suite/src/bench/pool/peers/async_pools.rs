//! deadpool and bb8, with their health checks off and the slot released last handed out first.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use anyhow::{Result, ensure};
use deadpool::managed::{self, Metrics, QueueMode, RecycleResult};
use slotwheel::time::Clock;
use tokio::runtime::{self, Runtime};

use crate::bench::pool::subject::{SlotPool, idle_timeout};

/// Runs bb8's reaper and timeouts.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build();
    runtime.expect("a runtime with one thread starts")
});

/// Awaits `future`, at no cost beyond its own if it is ready at once, as it would be in a task.
#[inline]
fn finish<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => RUNTIME.block_on(future),
    }
}

/// Makes slots with rising ids.
#[derive(Default)]
pub(crate) struct Numbering(AtomicU64);

impl Numbering {
    fn next(&self) -> Result<u64, Infallible> {
        Ok(self.0.fetch_add(1, Ordering::Relaxed))
    }
}

impl managed::Manager for Numbering {
    type Type = u64;
    type Error = Infallible;

    async fn create(&self) -> Result<u64, Infallible> {
        self.next()
    }

    async fn recycle(&self, _slot: &mut u64, _metrics: &Metrics) -> RecycleResult<Infallible> {
        Ok(())
    }
}

impl bb8::ManageConnection for Numbering {
    type Connection = u64;
    type Error = Infallible;

    async fn connect(&self) -> Result<u64, Infallible> {
        self.next()
    }

    async fn is_valid(&self, _slot: &mut u64) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _slot: &mut u64) -> bool {
        false
    }
}

pub(crate) struct Deadpool(managed::Pool<Numbering>);

impl SlotPool for Deadpool {
    type Lease<'a> = managed::Object<Numbering>;
    /// When the next `retain` is due.
    type Driver = Instant;

    fn filled(size: usize, _clock: impl Clock) -> Result<(Self, Instant)> {
        let builder = managed::Pool::builder(Numbering::default());
        let pool = Self(builder.max_size(size).queue_mode(QueueMode::Lifo).build()?);
        drop(pool.take_many(size)?);
        Ok((pool, Instant::now() + idle_timeout(size)))
    }

    #[inline]
    fn acquire(&self) -> Option<Self::Lease<'_>> {
        finish(self.0.get()).ok()
    }

    #[inline]
    fn release(&self, _lease: Self::Lease<'_>) {}

    fn id(lease: &Self::Lease<'_>) -> u64 {
        **lease
    }

    fn poll(&self, next_scan: &mut Instant, expired: &mut Vec<u64>) -> bool {
        if Instant::now() >= *next_scan {
            let timeout = idle_timeout(self.0.status().max_size);
            *next_scan += timeout;
            expired.extend(self.0.retain(|_, metrics| metrics.last_used() < timeout).removed);
        }
        true
    }
}

pub(crate) struct Bb8(bb8::Pool<Numbering>);

impl SlotPool for Bb8 {
    type Lease<'a> = bb8::PooledConnection<'a, Numbering>;
    type Driver = ();

    fn filled(size: usize, _clock: impl Clock) -> Result<(Self, ())> {
        let _context = RUNTIME.enter();
        let pool = bb8::Pool::builder()
            .max_size(size.try_into()?)
            .queue_strategy(bb8::QueueStrategy::Lifo)
            .test_on_check_out(false)
            .max_lifetime(None)
            .idle_timeout(idle_timeout(size))
            .build_unchecked(Numbering(AtomicU64::new(size as u64)));
        ensure!((0..size as u64).all(|id| pool.add(id).is_ok()), "bb8 refused a slot");
        Ok((Self(pool), ()))
    }

    #[inline]
    fn acquire(&self) -> Option<Self::Lease<'_>> {
        finish(self.0.get()).ok()
    }

    #[inline]
    fn release(&self, _lease: Self::Lease<'_>) {}

    fn id(lease: &Self::Lease<'_>) -> u64 {
        **lease
    }

    fn poll(&self, (): &mut (), _expired: &mut Vec<u64>) -> bool {
        true
    }

    fn on_thread<R>(&self, work: impl FnOnce() -> R) -> R {
        let _context = RUNTIME.enter();
        work()
    }
}
