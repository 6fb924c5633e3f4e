//! The driver as a part of an async task.

use std::task::Waker;
use std::time::Duration;

use super::front::Driver;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::event::Event;
use crate::pool::polled::{Pace, Polled, next_event};
use crate::time::Timestamp;

/// Awaiting.
impl<H: Host, P: Placement> Driver<H, P> {
    /// Does the driver's work until there is an event, on any runtime. `sleep` is the runtime's own,
    /// such as `tokio::time::sleep`.
    ///
    /// Requests are served and timers fire only while this is awaited, so call it in a loop. It lets
    /// other tasks run between its polls, and replaces the driver's [waker](Self::set_waker). A pool
    /// with a [desk](Self::desk) must be polled by hand: notices are not events, and this would
    /// spin while one is queued.
    ///
    /// Dropping the future loses nothing, so it can be raced against the host's own messages:
    ///
    /// ```
    /// use slotwheel::{Driver, WorkerRef};
    /// use tokio::sync::mpsc::Receiver;
    ///
    /// async fn run(mut driver: Driver, mut heartbeats: Receiver<WorkerRef>) {
    ///     loop {
    ///         tokio::select! {
    ///             event = driver.event(tokio::time::sleep) => println!("to do: {event:?}"),
    ///             Some(worker) = heartbeats.recv() => { driver.heartbeat(worker); }
    ///         }
    ///     }
    /// }
    /// ```
    pub async fn event<F: Future>(&mut self, sleep: impl FnMut(Duration) -> F) -> Event<H> {
        next_event(self, sleep).await
    }
}

impl<H: Host, P: Placement> Polled for Driver<H, P> {
    type Event = Event<H>;

    fn pace(&mut self) -> (&mut Pace, Timestamp) {
        let now = self.now();
        (&mut self.pace, now)
    }

    fn take_event(&mut self) -> Option<Event<H>> {
        self.poll(0).next()
    }

    fn work(&mut self, budget: usize) -> Option<Duration> {
        _ = self.poll(budget);
        self.now().until(self.next_deadline())
    }

    fn listen(&mut self, waker: &Waker) -> bool {
        self.set_waker(waker);
        self.has_work()
    }
}
