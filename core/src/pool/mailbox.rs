//! What other threads send to the driver.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use super::ceiling::MAX_COUNT;
use super::inbox::Inbox;
use super::kernel::Kernel;
use super::lease::OwnedLease;
use super::reply::Reply;
use super::request::Request;
use super::request_error::{Obstacle, RequestError};
use super::series::{Hints, Run, Series};
use super::terms::ClientOptions;
use crate::fit::ProfileId;
use crate::ids::{Host, RequestId, WorkerRef};
use crate::placement::Placement;
use crate::sync::{Mutex, lock};
use crate::table::ProfileRef;
use crate::time::Timestamp;

/// A shorter queue of letters is not worth a look for void ones.
const LONG_QUEUE: usize = 1024;

/// A queue that has run empty keeps room for this many items, and gives back the rest.
pub(super) const KEPT_CAPACITY: usize = 8192;

/// Clients are numbered by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ClientId(pub(super) u64);

impl ClientId {
    /// Stands for the host itself: its demand and timers, and the requests made on the pool.
    pub(super) const HOST: Self = Self(0);
}

/// Why a job suspects a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ground {
    /// Its scheduler says so.
    Scheduler,
    /// Several tasks have failed there.
    Failures,
}

pub(super) struct Submission<H: Host, P: Placement> {
    pub(super) run: Run,
    pub(super) made_at: Timestamp,
    /// What each request of the run asks for.
    pub(super) request: Request,
    pub(super) hints: Option<Arc<Hints>>,
    /// Where the answer goes, if not to the client's own inbox.
    pub(super) reply_to: Option<Arc<Reply<H, P>>>,
}

impl<H: Host, P: Placement> Submission<H, P> {
    /// Takes off the first `len` requests of a series.
    pub(super) fn take(&mut self, len: usize) -> Self {
        let (request, hints) = (self.request.clone(), self.hints.clone());
        Self { run: self.run.take(len), made_at: self.made_at, request, hints, reply_to: None }
    }
}

pub(super) enum Message<H: Host, P: Placement> {
    Open { queue: Option<Box<str>>, options: ClientOptions, inbox: Arc<Inbox<H, P>> },
    SetOptions(ClientOptions),
    Declining(bool),
    Request(Submission<H, P>),
    Cancel { arrival: u64 },
    Declare { profile: ProfileRef, sufficient: usize, desired: usize },
    AcceptAll(bool),
    SetTimer { tag: u64, at: Timestamp },
    CancelTimer { tag: u64 },
    Block { worker: WorkerRef, until: Timestamp },
    Suspect { worker: WorkerRef, until: Timestamp, ground: Ground },
    OfferSwaps,
    Discard(OwnedLease<H, P>),
    Close,
}

/// What a letter is about, if a later one about the same makes it void.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Cancel(u64),
    Demand(ProfileId),
    AcceptAll,
    Timer(u64),
    Block(WorkerRef),
    Suspect(WorkerRef, Ground),
    OfferSwaps,
    Options,
    Declining,
}

pub(super) type Letters<H, P> = VecDeque<(ClientId, Message<H, P>)>;

/// Drops void letters before a long queue grows, so that clients that repeat themselves faster than
/// the driver reads take no more memory for it.
fn make_room<H: Host, P: Placement>(letters: &mut Letters<H, P>) {
    if letters.len() < LONG_QUEUE || letters.len() < letters.capacity() {
        return;
    }
    let mut latest = HashMap::new();
    let mut is_void = |(client, message): &(ClientId, Message<H, P>)| {
        let (subject, until) = match *message {
            Message::Open { .. } | Message::Request(_) | Message::Discard(_) | Message::Close => {
                return false;
            }
            Message::Cancel { arrival } => (Subject::Cancel(arrival), None),
            Message::Declare { ref profile, .. } => (Subject::Demand(profile.id), None),
            Message::AcceptAll(_) => (Subject::AcceptAll, None),
            Message::SetTimer { tag, .. } | Message::CancelTimer { tag } => {
                (Subject::Timer(tag), None)
            }
            Message::Suspect { worker, ground, .. } => (Subject::Suspect(worker, ground), None),
            Message::OfferSwaps => (Subject::OfferSwaps, None),
            Message::SetOptions(_) => (Subject::Options, None),
            Message::Declining(_) => (Subject::Declining, None),
            // A later block does not shorten an earlier one.
            Message::Block { worker, until } => (Subject::Block(worker), Some(until)),
        };
        latest.insert((*client, subject), until).is_some_and(|later| later >= until)
    };
    let mut void: Vec<_> = letters.iter().rev().map(&mut is_void).collect();
    letters.retain(|_| void.pop() == Some(false));
    // As many letters must come again before the next look, which is what pays for it.
    letters.reserve(letters.len() + 1);
}

pub(super) struct Mailbox<H: Host, P: Placement> {
    kernel: Arc<Kernel<H, P>>,
    pub(super) request_timeout: Duration,
    queue_limit: usize,
    pub(super) has_desk: bool,
    state: Mutex<State<H, P>>,
}

struct State<H: Host, P: Placement> {
    letters: Letters<H, P>,
    last_client: u64,
    last_arrival: u64,
    /// Requests submitted and not yet ended.
    unanswered: usize,
    is_closed: bool,
}

impl<H: Host, P: Placement> Mailbox<H, P> {
    pub(super) fn new(
        kernel: Arc<Kernel<H, P>>,
        request_timeout: Duration,
        queue_limit: usize,
        has_desk: bool,
    ) -> Self {
        let state = State {
            letters: VecDeque::new(),
            last_client: 0,
            last_arrival: 0,
            unanswered: 0,
            is_closed: false,
        };
        Self { kernel, request_timeout, queue_limit, has_desk, state: Mutex::new(state) }
    }

    pub(super) fn kernel(&self) -> &Kernel<H, P> {
        &self.kernel
    }

    pub(super) fn shared_kernel(&self) -> &Arc<Kernel<H, P>> {
        &self.kernel
    }

    pub(super) fn open(
        &self,
        queue: Option<&str>,
        options: ClientOptions,
        inbox: &Arc<Inbox<H, P>>,
    ) -> ClientId {
        let client = {
            let mut state = lock(&self.state);
            state.last_client += 1;
            ClientId(state.last_client)
        };
        let (queue, for_driver) = (queue.map(Box::from), Arc::clone(inbox));
        if !self.send(client, Message::Open { queue, options, inbox: for_driver }) {
            inbox.end();
        }
        client
    }

    /// Says whether the driver is still there to read it.
    pub(super) fn send(&self, client: ClientId, message: Message<H, P>) -> bool {
        let mut state = lock(&self.state);
        let is_open = !state.is_closed;
        if is_open {
            make_room(&mut state.letters);
            state.letters.push_back((client, message));
        }
        drop(state);
        self.kernel.table().signal.raise();
        is_open
    }

    /// Queues as many of the requests as there is room for, and gives the first and their number.
    /// From here on their gates are closed, so no newcomer gets ahead of them. The driver takes the
    /// gates over when it reads the letter.
    pub(super) fn submit(
        &self,
        client: ClientId,
        Series { request, len, hints, refused_at }: Series,
        reply_to: Option<Arc<Reply<H, P>>>,
    ) -> Result<(RequestId, usize), RequestError> {
        let table = self.kernel.table();
        if request.wants.iter().any(|want| want.profile.pool != table.id) {
            return Err(RequestError::ForeignProfile);
        }
        if request.len() > MAX_COUNT {
            return Err(RequestError::TooLarge { limit: MAX_COUNT });
        }
        if request.required_arrangement().is_some() && !self.has_desk {
            let obstacle =
                Obstacle::Unsupported("only a cluster that cuts to measure knows arrangements");
            return Err(RequestError::Impossible(obstacle.into()));
        }
        let needs = request.needs();
        let made_at = refused_at.unwrap_or_else(|| self.kernel.clock.now());

        let mut state = lock(&self.state);
        if state.is_closed {
            return Err(RequestError::Closed);
        }
        let room =
            self.queue_limit.saturating_sub(state.unanswered).max(refused_at.is_some().into());
        if room == 0 {
            return Err(RequestError::QueueFull { limit: self.queue_limit });
        }
        let run = Run::new(state.last_arrival + 1, len.min(room));
        state.unanswered += run.len();
        state.last_arrival = run.last();
        needs.profiles().for_each(|profile| table.gates.close(profile));
        let hints = (!hints.is_empty()).then(|| Arc::new(Hints::new(run.first(), hints)));
        let submission = Submission { run, made_at, request, hints, reply_to };
        state.letters.push_back((client, Message::Request(submission)));
        drop(state);

        table.signal.raise();
        Ok((RequestId { pool: table.id, arrival: run.first() }, run.len()))
    }

    /// Takes all letters, in exchange for an `empty` queue.
    pub(super) fn collect(&self, empty: &mut Letters<H, P>) {
        mem::swap(empty, &mut lock(&self.state).letters);
    }

    /// The number of the latest request.
    pub(super) fn last_arrival(&self) -> u64 {
        lock(&self.state).last_arrival
    }

    /// Makes room in the queue for as many requests as have ended.
    pub(super) fn note_answered(&self, requests: usize) {
        lock(&self.state).unanswered -= requests;
    }

    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
    }
}
