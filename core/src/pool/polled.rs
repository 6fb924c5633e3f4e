//! Awaiting the events of a driver, or of what wraps one.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::time::Timestamp;

/// The work between two chances for the runtime's other tasks.
const BUDGET: usize = 1024;

/// What a host would otherwise poll in a loop of its own.
pub(crate) trait Polled {
    type Event;

    /// The pace, and the time on the pool's clock.
    fn pace(&mut self) -> (&mut Pace, Timestamp);

    /// An event that is queued already.
    fn take_event(&mut self) -> Option<Self::Event>;

    /// Polls, and leaves the events queued. Gives the time until the next deadline, if there is one.
    fn work(&mut self, budget: usize) -> Option<Duration>;

    /// Sets the waker, and says whether there is work already.
    fn listen(&mut self, waker: &Waker) -> bool;
}

/// When queued events must wait for a poll. One call can queue a million, and the host may be slow to
/// act on each. Requests and timers must not wait for all that, nor the runtime's other tasks.
#[derive(Default)]
pub(crate) struct Pace {
    polled_at: Timestamp,
    taken: usize,
}

impl Pace {
    /// One event is allowed after every poll, so that events too make progress.
    fn allows_event(&mut self, now: Timestamp) -> bool {
        self.taken += 1;
        self.taken == 1 || (self.taken <= BUDGET && now == self.polled_at)
    }
}

/// Holds no event while it waits, and so can be dropped at any point.
pub(crate) async fn next_event<T: Polled, F: Future>(
    polled: &mut T,
    mut sleep: impl FnMut(Duration) -> F,
) -> T::Event {
    loop {
        let (pace, now) = polled.pace();
        if pace.allows_event(now)
            && let Some(event) = polled.take_event()
        {
            return event;
        }
        *polled.pace().0 = Pace { polled_at: now, taken: 0 };
        // The work comes before the wait, so it is done even by a future that is polled only once.
        let pause = polled.work(BUDGET);
        let mut alarm = pin!(async {
            match pause {
                Some(pause) => drop(sleep(pause).await),
                None => std::future::pending().await,
            }
        });
        let (mut is_due, mut has_yielded) = (false, false);
        let until_due = poll_fn(|context| {
            is_due =
                is_due || polled.listen(context.waker()) || alarm.as_mut().poll(context).is_ready();
            // A busy driver must not keep its thread from other tasks.
            match (is_due, mem::replace(&mut has_yielded, true)) {
                (true, true) => return Poll::Ready(()),
                (true, false) => context.waker().wake_by_ref(),
                (false, _) => {}
            }
            Poll::Pending
        });
        until_due.await;
    }
}
