//! The driver's turn: what it does, in which order, and when it wants the next.

use std::task::Waker;

use slotwheel_timer::Polled;

use super::state::{Driver, Timer};
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::event::{Cause, Event, Events};
use crate::pool::inbox::ClientEvent;
use crate::pool::mailbox::ClientId;
use crate::table::Listener;
use crate::time::Timestamp;

impl<H: Host, P: Placement> Driver<H, P> {
    /// Does the work that is due, and gives the events not yet taken. Polling early is harmless.
    ///
    /// The work has five stages: messages, releases, timers, grants and idle slots. Each stops
    /// after about `budget` items, so a million slots that fall due together cannot stall the
    /// caller; then [`has_work`](Self::has_work) says to poll again. One lost worker or one request
    /// is never split. A budget of zero does nothing, and only gives the events.
    pub fn poll(&mut self, budget: usize) -> Events<'_, H> {
        if budget > 0 {
            self.work(budget);
            self.flush();
        }
        Events(&mut self.events)
    }

    /// Whether to poll again before sleeping: the last poll ran out of budget, something has
    /// happened since it began, or events have not been taken. It is true after every wake.
    pub fn has_work(&self) -> bool {
        self.has_work_left
            || self.kernel().table().signal.is_raised()
            || !self.events.is_empty()
            || self.listener.as_ref().is_some_and(Listener::is_spent)
    }

    /// When to poll again if the waker is not woken before. Nothing falls due earlier, though
    /// there may be nothing to do then either.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        if self.has_work() {
            return Some(self.now);
        }
        let deadlines = [self.timers.next_deadline(), self.idle.next_deadline()];
        deadlines.into_iter().flatten().min().map(Timestamp::from_millis)
    }

    /// Has `waker` woken whenever the driver gets new work, and now if it has some.
    ///
    /// It is called from whichever thread causes that work, also inside a release. So it should
    /// do no more than wake: a release is only as lock-free as this is.
    pub fn set_waker(&mut self, waker: &Waker) {
        let known = self.listener.take().filter(|listener| listener.wakes(waker));
        let listener = self.listener.insert(known.unwrap_or_else(|| Listener::new(waker)));
        self.lessor.kernel.table().signal.arm(listener);
        if self.has_work() {
            waker.wake_by_ref();
        }
    }

    /// Sets, or moves, the host's timer called `tag`, which ends in an [`Event::Timer`]. Timers
    /// for one time fire in the order set.
    pub fn set_timer(&mut self, tag: u64, at: Timestamp) {
        self.command(|driver| driver.set_alarm(ClientId::HOST, tag, Some(at)));
    }

    /// Cancels the host's timer called `tag`, unless it has fired.
    pub fn cancel_timer(&mut self, tag: u64) {
        self.set_alarm(ClientId::HOST, tag, None);
    }

    fn work(&mut self, budget: usize) {
        let signal = &self.lessor.kernel.table().signal;
        if let Some(listener) = &self.listener {
            signal.arm(listener);
        }
        let mut is_stirred = signal.lower() || self.has_work_left;
        self.read_clock();
        #[cfg(feature = "tracing")]
        self.keep_status_timer();

        let mut is_done = true;
        let mut stage = |driver: &mut Self, run: fn(&mut Self, &mut usize)| {
            let mut left = budget;
            run(driver, &mut left);
            is_done &= left > 0;
            is_done
        };
        if is_stirred {
            // Letters first: a slot released before a request was posted is then seen with it.
            self.mailbox.collect(&mut self.letters);
            stage(self, Self::read_letters);
            stage(self, Self::settle);
        }
        let mut is_current = stage(self, Self::fire_timers);
        is_stirred |= self.ledger.has_changed || !self.timed_out.is_empty();
        if is_stirred {
            is_current = stage(self, Self::serve);
            // Only a request that has had its chance times out. Its earmarks then go to others.
            if is_current && !self.timed_out.is_empty() {
                stage(self, Self::end_timed_out);
                is_current = stage(self, Self::serve);
            }
            self.measure_pressure();
        }
        // A slot must not go for lack of a demand or a request that is still unread.
        if is_current {
            stage(self, Self::expire_idle);
            // Fewer slots can make a request hopeless, which frees its earmarks and opens its gates.
            is_done &= !(self.ledger.has_shrunk && self.waitlist.clients().len() > 0);
        }
        if self.ledger.has_changed && self.letters.is_empty() {
            self.announce();
        }
        self.has_work_left = !is_done;
    }

    fn end_timed_out(&mut self, budget: &mut usize) {
        while *budget > 0
            && let Some(arrival) = self.timed_out.pop_front()
        {
            *budget -= 1;
            self.time_out(arrival);
        }
    }

    fn fire_timers(&mut self, budget: &mut usize) {
        while let Polled::Fired { payload, .. } = self.timers.poll(self.now.as_millis(), budget) {
            match payload {
                Timer::Heartbeat { worker } => self.lose_worker(worker, Cause::HeartbeatTimeout),
                Timer::Request { arrival } => self.timed_out.push_back(arrival),
                Timer::Unblock(id) => self.lift_block(*id),
                Timer::Alarm(client, tag) => {
                    self.alarms.remove(&(client, tag));
                    match client {
                        ClientId::HOST => self.emit(Event::Timer(tag)),
                        _ => self.outbox.push((client, ClientEvent::Timer(tag))),
                    }
                }
                #[cfg(feature = "tracing")]
                Timer::Status => {
                    tracing::debug!("pool status\n{}", self.status());
                    self.status_timer = None;
                    self.keep_status_timer();
                }
            }
        }
    }

    /// The timer only runs while someone listens, so that the feature alone changes no deadline.
    #[cfg(feature = "tracing")]
    fn keep_status_timer(&mut self) {
        if self.status_timer.is_none() && tracing::enabled!(tracing::Level::DEBUG) {
            let interval = std::time::Duration::from_secs(60);
            self.status_timer = self.arm(self.now, interval, Timer::Status);
        }
    }
}
