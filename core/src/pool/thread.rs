//! A thread that runs the driver, for hosts without an event loop of their own.
//!
//! It only polls the driver and sleeps, so it is outside what loom models and
//! uses the standard library's lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};

use event_listener::IntoNotification;

use super::driver::Driver;
use super::event::Event;
use crate::ids::{DefaultHost, Host};
use crate::placement::{DefaultPlacement, Placement};

/// Bounds how long [`DriverThread::with`] waits for the lock.
const BUDGET: usize = 4096;

struct Shared<H: Host, P: Placement> {
    /// `None` once the thread is to end, or has.
    driver: Mutex<Option<Driver<H, P>>>,
    /// Held while waiting for `driver`, so that a busy thread cannot take that again first.
    turnstile: Mutex<()>,
}

/// A [`Driver`] on a thread of its own, which sleeps until it has work or a deadline comes.
/// Dropping this ends the thread and drops the driver.
///
/// ```
/// use slotwheel::{Event, Pool, Profile, Registration};
/// use std::time::Duration;
///
/// let (pool, driver) = Pool::builder().idle_timeout(Duration::from_millis(5)).build()?;
/// let (driver, events) = driver.spawn()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.with(|driver| driver.register(1, Registration::new()))?;
/// driver.with(|driver| driver.offer(worker, &any, [(7, ())]))?;
///
/// let Some(Event::Returned(slot)) = events.recv() else { panic!() };
/// assert_eq!(slot.id, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DriverThread<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    shared: Arc<Shared<H, P>>,
    alarm: Waker,
    thread: Option<JoinHandle<()>>,
}

/// The events of a [`DriverThread`]. They queue without limit, so take them, or drop this.
pub struct EventReceiver<H: Host = DefaultHost> {
    events: Receiver<Event<H>>,
    bell: Arc<Bell>,
}

/// Wakes the tasks that await an event. The channel itself only wakes threads.
type Bell = event_listener::Event;

/// The thread's end of the channel.
struct EventSender<H: Host> {
    /// `None` only while it is dropped.
    events: Option<Sender<Event<H>>>,
    bell: Arc<Bell>,
}

impl<H: Host> EventSender<H> {
    /// Gives the event back if nobody can receive it.
    fn send(&self, event: Event<H>) -> Option<Event<H>> {
        self.events.as_ref()?.send(event).err().map(|error| error.0)
    }
}

impl<H: Host> Drop for EventSender<H> {
    fn drop(&mut self) {
        // First, so that the tasks find the channel closed.
        self.events = None;
        self.bell.notify(usize::MAX);
    }
}

struct Alarm(thread::Thread);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<H: Host, P: Placement> Shared<H, P> {
    fn lock(&self) -> MutexGuard<'_, Option<Driver<H, P>>> {
        let _turn = self.turnstile.lock();
        // A panic in the host's closure leaves the driver whole.
        self.driver.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Drops the driver however its thread ends, so that no request waits for a poll that never comes.
struct Running<H: Host, P: Placement>(Arc<Shared<H, P>>);

impl<H: Host, P: Placement> Drop for Running<H, P> {
    fn drop(&mut self) {
        let _driver = self.0.lock().take();
    }
}

impl<H: Host, P: Placement> Driver<H, P> {
    /// Moves the driver to a new thread, which sets its own waker.
    pub fn spawn(self) -> io::Result<(DriverThread<H, P>, EventReceiver<H>)> {
        let ((sender, events), bell) = (crossbeam_channel::unbounded(), Arc::default());
        let sender = EventSender { events: Some(sender), bell: Arc::clone(&bell) };
        let shared = Arc::new(Shared { driver: Mutex::new(Some(self)), turnstile: Mutex::new(()) });
        let thread = thread::Builder::new().name("slotwheel-driver".into()).spawn({
            let shared = Arc::clone(&shared);
            move || run(&Running(shared).0, &sender)
        })?;
        let alarm = Waker::from(Arc::new(Alarm(thread.thread().clone())));
        let driver = DriverThread { shared, alarm, thread: Some(thread) };
        if let Some(inner) = driver.shared.lock().as_mut() {
            inner.set_waker(&driver.alarm);
        }
        Ok((driver, EventReceiver { events, bell }))
    }
}

fn run<H: Host, P: Placement>(shared: &Shared<H, P>, events: &EventSender<H>) {
    loop {
        let mut guard = shared.lock();
        let Some(driver) = guard.as_mut() else { return };
        let polled = driver.poll(BUDGET);
        let count = polled.len();
        let unwanted: Vec<_> = polled.filter_map(|event| events.send(event)).collect();
        unwanted.into_iter().for_each(|event| driver.shield(|| drop(event)));
        driver.shield(|| _ = events.bell.notify(count.additional()));
        let has_work = driver.has_work();
        let sleep = driver.next_deadline().map(|deadline| deadline.duration_since(driver.now()));
        drop(guard);
        match sleep {
            _ if has_work => thread::yield_now(),
            Some(sleep) => thread::park_timeout(sleep),
            None => thread::park(),
        }
    }
}

impl<H: Host, P: Placement> DriverThread<H, P> {
    /// Runs `call` on the driver, between two polls. It must not wait for a request, since only
    /// a poll can end one, nor call this method again.
    ///
    /// # Panics
    ///
    /// If the thread has panicked, as it does if the pool's clock does. The driver is then gone,
    /// and the waiting requests have failed.
    pub fn with<R>(&self, call: impl FnOnce(&mut Driver<H, P>) -> R) -> R {
        let result = call(self.shared.lock().as_mut().expect("the driver's thread has panicked"));
        // Even if the driver has no new work: `call` may have polled it, or moved a manual clock.
        self.alarm.wake_by_ref();
        result
    }
}

impl<H: Host, P: Placement> Drop for DriverThread<H, P> {
    fn drop(&mut self) {
        let driver = self.shared.lock().take();
        self.alarm.wake_by_ref();
        drop(driver);
        if let Some(thread) = self.thread.take() {
            // A panic of the thread has been printed already, and has closed the receiver.
            let _ = thread.join();
        }
    }
}

impl<H: Host> EventReceiver<H> {
    /// Waits for the next event. `None` means that the thread has ended.
    pub fn recv(&self) -> Option<Event<H>> {
        self.events.recv().ok()
    }

    /// As [`recv`](Self::recv), for a task on any runtime. Dropping the future loses no event.
    pub async fn recv_async(&self) -> Option<Event<H>> {
        let mut rung = None;
        loop {
            // The channel is tried after the listening has begun, so no event falls in between.
            match (self.events.try_recv(), rung.take()) {
                (Ok(event), _) => return Some(event),
                (Err(TryRecvError::Disconnected), _) => return None,
                (Err(TryRecvError::Empty), None) => rung = Some(self.bell.listen()),
                (Err(TryRecvError::Empty), Some(listener)) => listener.await,
            }
        }
    }

    /// Waits for the next event, for `timeout` at most.
    pub fn recv_timeout(
        &self,
        timeout: Duration,
    ) -> Result<Event<H>, std::sync::mpsc::RecvTimeoutError> {
        self.events.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => std::sync::mpsc::RecvTimeoutError::Timeout,
            RecvTimeoutError::Disconnected => std::sync::mpsc::RecvTimeoutError::Disconnected,
        })
    }

    /// The next event, if one is queued.
    pub fn try_recv(&self) -> Option<Event<H>> {
        self.events.try_recv().ok()
    }
}

/// Waits for each event, and ends when the thread does.
impl<H: Host> Iterator for EventReceiver<H> {
    type Item = Event<H>;

    fn next(&mut self) -> Option<Event<H>> {
        self.recv()
    }
}

/// Each event goes to one of the clones.
impl<H: Host> Clone for EventReceiver<H> {
    fn clone(&self) -> Self {
        Self { events: self.events.clone(), bell: Arc::clone(&self.bell) }
    }
}

impl<H: Host> fmt::Debug for EventReceiver<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventReceiver").field("queued", &self.events.len()).finish()
    }
}

impl<H: Host, P: Placement> fmt::Debug for DriverThread<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DriverThread").finish_non_exhaustive()
    }
}
