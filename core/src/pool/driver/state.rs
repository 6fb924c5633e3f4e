//! The driver's records, and how its calls begin and end.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use hashbrown::HashMap;
use slotwheel_timer::{Key, Wheel};

use super::accounts::Accounts;
use super::idle::Idle;
use super::ledger::Ledger;
use super::roster::Roster;
use super::waitlist::{Shelved, Waitlist};
use crate::ids::{DefaultHost, Host, WorkerRef};
use crate::placement::{DefaultPlacement, Placement};
use crate::pool::event::{Demand, Event, Origin};
use crate::pool::handle::Pool;
use crate::pool::inbox::{ClientEvent, Inbox};
use crate::pool::kernel::Kernel;
use crate::pool::lease::Lessor;
use crate::pool::mailbox::{ClientId, Letters, Mailbox, Submission};
use crate::pool::matching::Supply;
use crate::pool::share::Share;
use crate::table::{Listener, ProfileId};
use crate::time::Timestamp;

/// The one owner of a pool's workers, offers, demand, timers and waiting requests.
///
/// It does no I/O and has no thread. The host tells it what has happened, and
/// [polls](Self::poll) it when its [waker](Self::set_waker) is woken or its
/// [deadline](Self::next_deadline) comes. Dropping it fails the waiting requests.
///
/// ```
/// use slotwheel::time::ManualClock;
/// use slotwheel::{Event, Pool, Profile, Registration};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let (pool, mut driver) = Pool::builder().clock(clock.clone()).build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, [(7, ())])?;
///
/// clock.advance(Duration::from_secs(51));
/// driver.heartbeat(worker);
/// let Some(Event::Returned(slot)) = driver.poll(1024).next() else { panic!() };
/// assert_eq!((slot.worker_id, slot.id), (1, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Driver<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    pub(super) lessor: Lessor<H, P>,
    pub(super) mailbox: Arc<Mailbox<H, P>>,
    pub(super) listener: Option<Listener>,
    /// The clock as it was last read, which every call does at its start.
    pub(super) now: Timestamp,
    pub(super) clock_lag: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) heartbeat_timeout: Duration,

    pub(super) roster: Roster<H>,
    pub(super) blocklist: HashMap<H::WorkerId, Key>,
    pub(super) ledger: Ledger,
    pub(super) accounts: Accounts,
    pub(super) links: BTreeMap<ClientId, Link<H, P>>,
    pub(super) idle: Idle,
    pub(super) timers: Wheel<Timer<H>>,
    pub(super) alarms: BTreeMap<(ClientId, u64), Key>,

    pub(super) requests: HashMap<u64, Waiting<H, P>>,
    pub(super) waitlist: Waitlist,
    pub(super) round: Round,
    /// By cell, the leases whose release the driver must hear of.
    pub(super) grants: HashMap<u32, Grant>,

    pub(super) epoch: u64,
    pub(super) resource_manager: ResourceManager,

    /// Work that a poll has taken on and not finished.
    pub(super) letters: Letters<H, P>,
    pub(super) handed_back: Vec<u32>,
    pub(super) timed_out: VecDeque<u64>,
    pub(super) has_work_left: bool,

    /// That of the slot returned last in this call.
    pub(super) origin: Option<Arc<Origin>>,
    pub(super) events: VecDeque<Event<H>>,
    pub(super) outbox: Vec<(ClientId, ClientEvent<H, P>)>,
    pub(super) replies: Vec<Reply<H, P>>,
    pub(super) answered: usize,
    #[cfg(feature = "tracing")]
    pub(super) status_timer: Option<Key>,
}

/// The answer to a request that has an inbox of its own.
type Reply<H, P> = (Arc<Inbox<H, P>>, ClientEvent<H, P>);

pub(super) enum Timer<H: Host> {
    Heartbeat {
        worker: u32,
    },
    Request {
        arrival: u64,
    },
    Unblock(Box<H::WorkerId>),
    Alarm(ClientId, u64),
    #[cfg(feature = "tracing")]
    Status,
}

/// The driver's end of an open client.
pub(super) struct Link<H: Host, P: Placement> {
    pub(super) inbox: Arc<Inbox<H, P>>,
    /// Its requests on the shelf. The waitlist knows those in line.
    pub(super) shelved: BTreeSet<u64>,
    pub(super) has_declared: bool,
    /// The share that it was told last, unless it has declared since.
    pub(super) share: Option<Share>,
}

pub(super) struct Waiting<H: Host, P: Placement> {
    pub(super) client: ClientId,
    pub(super) submission: Submission<H, P>,
    pub(super) timer: Option<Key>,
    pub(super) shelved: Option<Shelved>,
    /// Whether too few slots existed at the last check of a patient request.
    pub(super) was_hopeless: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grant {
    pub(super) client: ClientId,
    pub(super) requirement: ProfileId,
    pub(super) indefinite: bool,
}

/// What the last pass over the waiting requests left.
#[derive(Default)]
pub(super) struct Round {
    /// Free slots that a blocked request is collecting. They stay free, behind closed gates.
    pub(super) earmarked: Supply,
    /// The other free slots.
    pub(super) spare: Supply,
    /// The requirements that no spare slot fits.
    pub(super) exhausted: Vec<ProfileId>,
    /// The requests that go first in the next pass, whatever their clients' shares.
    pub(super) front: Vec<(ClientId, u64)>,
}

pub(super) enum ResourceManager {
    Disconnected,
    Connected { told: Option<Demand> },
}

impl<H: Host, P: Placement> Driver<H, P> {
    pub(in crate::pool) fn new(pool: &Pool<H, P>, idle: Duration, heartbeat: Duration) -> Self {
        let kernel = &pool.lessor.kernel;
        let mut driver = Self {
            lessor: pool.lessor.clone(),
            mailbox: Arc::clone(&pool.mailbox),
            listener: None,
            now: kernel.clock.now(),
            clock_lag: kernel.clock.lag(),
            idle_timeout: idle,
            heartbeat_timeout: heartbeat,
            roster: Roster::new(kernel.table().shards()),
            blocklist: HashMap::new(),
            ledger: Ledger::default(),
            accounts: Accounts::new(),
            links: BTreeMap::new(),
            idle: Idle::default(),
            timers: Wheel::new(),
            alarms: BTreeMap::new(),
            requests: HashMap::new(),
            waitlist: Waitlist::default(),
            round: Round::default(),
            grants: HashMap::new(),
            epoch: 0,
            resource_manager: ResourceManager::Disconnected,
            letters: VecDeque::new(),
            handed_back: Vec::new(),
            timed_out: VecDeque::new(),
            has_work_left: false,
            origin: None,
            events: VecDeque::new(),
            outbox: Vec::new(),
            replies: Vec::new(),
            answered: 0,
            #[cfg(feature = "tracing")]
            status_timer: None,
        };
        driver.update_lifetimes();
        driver
    }

    /// The time on the pool's clock.
    pub fn now(&self) -> Timestamp {
        self.kernel().clock.now()
    }

    #[inline]
    pub(super) fn kernel(&self) -> &Kernel<H, P> {
        &self.lessor.kernel
    }

    /// Runs one of the host's calls that changes something, and leaves the rest to a poll.
    pub(super) fn command<R>(&mut self, call: impl FnOnce(&mut Self) -> R) -> R {
        self.read_clock();
        // First, so that the poll comes even if the host's ids or iterator panic half-way.
        self.kernel().table().signal.raise();
        let result = call(self);
        self.flush();
        result
    }

    /// Runs the host's code, and counts a panic in it.
    #[cfg(any(feature = "driver-thread", feature = "tracing"))]
    pub(in crate::pool) fn shield(&self, call: impl FnOnce()) {
        self.kernel().table().signal.shield(call);
    }

    #[inline]
    pub(super) fn read_clock(&mut self) {
        self.now = self.now.max(self.now());
    }

    /// Arms `timer` for `timeout` after `start`, unless that is never.
    pub(super) fn arm(
        &mut self,
        start: Timestamp,
        timeout: Duration,
        timer: Timer<H>,
    ) -> Option<Key> {
        let deadline = start + timeout + self.clock_lag;
        (deadline < Timestamp::MAX).then(|| self.timers.insert(deadline.as_millis(), timer))
    }

    pub(super) fn disarm(&mut self, key: Option<Key>) {
        if let Some(key) = key {
            self.timers.cancel(key);
        }
    }

    pub(super) fn emit(&mut self, event: Event<H>) {
        #[cfg(feature = "tracing")]
        self.shield(|| match &event {
            Event::WorkerLost { .. } | Event::WorkerBlocked { .. } => tracing::info!(?event),
            Event::Timer(_) => tracing::trace!(?event),
            _ => tracing::debug!(?event),
        });
        self.events.push_back(event);
    }

    /// Hands over what this call has for clients: one lock and one wake for each of them.
    #[inline]
    pub(super) fn flush(&mut self) {
        self.origin = None;
        if self.answered > 0 {
            self.mailbox.note_answered(mem::take(&mut self.answered));
            self.kernel().gauges.waiting.set(self.requests.len() as u64);
        }
        if !self.outbox.is_empty() || !self.replies.is_empty() {
            self.deliver();
        }
    }

    fn deliver(&mut self) {
        let signal = &self.lessor.kernel.table().signal;
        for (inbox, event) in self.replies.drain(..) {
            signal.shield(|| inbox.deliver([event].into_iter()));
        }
        self.outbox.sort_by_key(|&(client, _)| client);
        let mut outbox = self.outbox.drain(..).peekable();
        while let Some(&(client, _)) = outbox.peek() {
            let batch = std::iter::from_fn(|| outbox.next_if(|next| next.0 == client));
            let batch = batch.map(|(_, event)| event);
            match self.links.get(&client) {
                Some(link) => drop(signal.shield(|| link.inbox.deliver(batch))),
                None => batch.for_each(drop),
            }
        }
    }

    pub(super) fn worker_ref(&self, index: u32) -> WorkerRef {
        self.kernel().table().worker_at(index)
    }

    /// The id of a worker that is registered, or still has a lost lease.
    pub(super) fn id_of_worker(&self, index: u32) -> &H::WorkerId {
        // SAFETY: only the driver replaces an id, and it cannot while it is borrowed.
        unsafe { self.kernel().store.worker_id(index) }
    }

    /// A copy of that id, unless making one panics.
    pub(super) fn clone_worker_id(&self, index: u32) -> Option<H::WorkerId> {
        self.kernel().table().signal.shield(|| self.id_of_worker(index).clone())
    }
}

impl<H: Host, P: Placement> fmt::Debug for Driver<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.kernel();
        f.debug_tuple("Driver").field(&kernel.gauges.snapshot(kernel.table())).finish()
    }
}
