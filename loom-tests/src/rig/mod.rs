//! The pool on which this crate's own models run. This is not public API.
//!
//! It checks promises 1 and 4 whenever a slot changes hands, and the others at the end.

mod erased;
mod operator;
mod seat;
mod users;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use slotwheel::placement::{FirstFree, Placement};
use slotwheel::time::ManualClock;
use slotwheel::{Mode, Pool, Resources};

use crate::child;
use crate::engine::control;
use crate::model::explore_or_fail;
pub use erased::Erased;
pub use operator::{Alarm, Operator, TIMEOUT};
pub use seat::{Held, Ids};
pub use users::{Users, answer};

/// An empty pool of two shards that takes the first free slot.
pub fn plain() -> (Users, Operator) {
    build(Arc::new(FirstFree), Mode::OnRequest, 2)
}

/// An empty pool.
pub fn build(placement: Arc<dyn Placement>, mode: Mode, shards: usize) -> (Users, Operator) {
    with_grace(placement, (mode, shards), Duration::MAX)
}

/// A [`plain`] pool that preempts, and gives holders one idle timeout.
pub fn preempting() -> (Users, Operator) {
    with_grace(Arc::new(FirstFree), (Mode::OnRequest, 2), TIMEOUT)
}

fn with_grace(
    placement: Arc<dyn Placement>,
    (mode, shards): (Mode, usize),
    grace: Duration,
) -> (Users, Operator) {
    let clock = ManualClock::new();
    let builder = Pool::builder().host::<Ids>().placement(Erased(placement)).clock(clock.clone());
    let builder = builder.idle_timeout(TIMEOUT).request_timeout(Duration::MAX);
    let builder = builder.heartbeat_timeout(Duration::MAX).mode(mode).shards(shards);
    let (pool, driver) = builder.preemption_grace(grace).build().expect("the settings are valid");
    let profile = |resources| pool.profile(resources).expect("there is room for two profiles");
    let cpu = profile(Resources::new().with_cpu_millis(1000));
    let gpu = profile(Resources::new().with_cpu_millis(8000));
    let users = Users { pool, cpu, gpu };
    let operator = Operator::new(driver, &users, clock);
    (users, operator)
}

/// Runs `victim`, and freezes it after `steps` for as long as `others` takes. Says whether it had
/// that many steps. Waiting for a lock that it holds, or spinning, fails the model.
pub fn freeze(steps: usize, victim: impl FnOnce(), others: impl FnOnce()) -> bool {
    control::freeze(steps, victim, others)
}

/// Runs `trial` for 0, 1, 2 and more steps, until it says that there were not so many.
#[track_caller]
pub fn at_each_step(name: &str, trial: impl Fn(usize) -> bool + Send + Sync + 'static) {
    if child::is_ours_to_run() {
        let (trial, mut steps) = (Arc::new(trial), 0);
        let was_frozen = Arc::new(AtomicBool::new(true));
        while was_frozen.load(Relaxed) {
            let (trial, was_frozen) = (Arc::clone(&trial), Arc::clone(&was_frozen));
            let run = move || was_frozen.store(trial(steps), Relaxed);
            explore_or_fail(&format!("{name}, frozen after {steps} steps"), 0, run);
            steps += 1;
        }
        assert!(steps > 1, "{name} has no step at which to be frozen");
        child::pass(&format!("{name} (frozen at {} steps)", steps - 1));
    }
}
