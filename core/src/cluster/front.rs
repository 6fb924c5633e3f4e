//! The cluster as the host sees it.

use std::fmt;
use std::iter;
use std::task::Waker;
use std::time::Duration;

use super::books::recount;
use super::choice::{BestFit, WorkerChoice};
use super::error::WorkerError;
use super::event::{ClusterEvent, ClusterHost, WorkerName};
use super::rounds::Rounds;
use super::spec::{Launch, WorkerSpec};
use super::steps::{Parts, elastic, news, upkeep, verdict};
use crate::placement::{DefaultPlacement, Placement};
use crate::pool::{Pace, Polled, next_event};
use crate::time::Timestamp;
use crate::{Driver, ProfileRef, Registration, RequestId, WaitReason, WorkerRef};

/// A pool's resource manager, which owns its [`Driver`]. See the [module](super) for an example.
///
/// Like the driver it does no I/O and has no thread. The host [polls](Self::poll) it in place of the driver,
/// when its [waker](Self::set_waker) is woken or its [deadline](Self::next_deadline) comes.
pub struct Cluster<W: WorkerName = u64, C: WorkerChoice = BestFit, P: Placement = DefaultPlacement>
{
    parts: Box<Parts<(W, C, P)>>,
    rounds: Rounds,
    pace: Pace,
}

impl<W: WorkerName, C: WorkerChoice, P: Placement> Cluster<W, C, P> {
    pub(super) fn new(parts: Parts<(W, C, P)>) -> Self {
        let mut cluster =
            Self { parts: parts.into(), rounds: Rounds::default(), pace: Pace::default() };
        // So that the first poll sees to the minimums.
        cluster.note_change();
        cluster
    }

    /// Polls the driver, cuts about `budget` slots at most, and gives the events not yet taken. One request
    /// is never split. Poll again while the cluster [has work](Self::has_work). A budget of zero only
    /// gives the events.
    #[must_use = "the events stay queued until they are taken"]
    pub fn poll(&mut self, budget: usize) -> impl Iterator<Item = ClusterEvent<W>> {
        self.parts.now = self.parts.link.driver.now();
        news::absorb(&mut self.parts);
        if budget > 0 {
            self.rounds.run(&mut self.parts, budget);
        }
        iter::from_fn(|| self.parts.link.events.pop_front())
    }

    /// Does the cluster's work until there is an event, as [`Driver::event`] does for a driver.
    pub async fn event<F: Future>(&mut self, sleep: impl FnMut(Duration) -> F) -> ClusterEvent<W> {
        next_event(self, sleep).await
    }

    /// Whether to poll again before sleeping.
    pub fn has_work(&self) -> bool {
        let Parts { link, books, now, .. } = &*self.parts;
        link.driver.has_work()
            || !link.events.is_empty()
            || self.rounds.has_work(*now, books.changes())
    }

    /// When to poll again if the waker is not woken before.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let (driver, own) = (&self.parts.link.driver, self.rounds.next_deadline(&self.parts));
        let deadlines = [driver.next_deadline(), own, self.has_work().then_some(self.parts.now)];
        deadlines.into_iter().flatten().min()
    }

    /// The same as [`Driver::set_waker`].
    pub fn set_waker(&mut self, waker: &Waker) {
        self.parts.link.driver.set_waker(waker);
        // Not through the driver. That would be new work, and workers are started by a poll that has none.
        if self.has_work() {
            waker.wake_by_ref();
        }
    }

    /// Registers a worker with its capacity. Repeating that gives the same handle.
    pub fn add_worker(&mut self, id: W, spec: WorkerSpec) -> Result<WorkerRef, WorkerError> {
        let parts = &mut *self.parts;
        parts.now = parts.link.driver.now();
        let find = |name: &String| {
            parts.scaling.find(name).ok_or_else(|| WorkerError::UnknownKind(name.clone()))
        };
        let (kind, resources) =
            (spec.kind.as_ref().map(find).transpose()?, parts.books.fleet.catalog().len());
        let facts = parts.books.fleet.describe(&spec)?;
        if parts.books.fleet.catalog().len() > resources {
            parts.books.shapes.measure_anew(&parts.books.fleet);
        }
        let label = |it: Registration, (label, value)| it.label(label, value);
        let handle = parts
            .link
            .driver
            .register(id, spec.labels.into_iter().fold(spec.registration, label))?;
        // The worker may have the index of one that has been lost since the last poll.
        news::absorb(parts);
        if let Some(known) = parts.books.fleet.find(handle) {
            let known = parts.books.fleet[known].facts();
            let is_same = known.build == facts.build && known.labels == facts.labels;
            return is_same.then_some(handle).ok_or(WorkerError::Changed);
        }
        spec.launch.inspect(|&launch| _ = parts.scaling.end_launch(launch));
        let worker = parts.books.fleet.add(handle, facts);
        parts.scaling.add(worker, kind, spec.default_slots.into(), parts.now);
        news::look_at(parts, handle);
        parts.books.fleet.relist(|room| parts.choice.rank(room));
        Ok(handle)
    }

    /// Stops counting on a worker whose start has failed, and says whether it was counted on. If it is
    /// still needed, the next poll asks for another.
    pub fn give_up(&mut self, launch: Launch) -> bool {
        self.note_change();
        self.parts.scaling.end_launch(launch)
    }

    /// Stops the workers that have been idle for long enough, ahead of the next poll and of the requests
    /// that it will see. It also gives up on those that are overdue. It is for the simulator, which
    /// must order events that fall on the same instant.
    #[doc(hidden)]
    pub fn stop_idle_workers(&mut self) {
        self.parts.now = self.parts.link.driver.now();
        elastic::shrink(&mut self.parts, usize::MAX);
    }

    /// Keeps so many `slots` for `profile` free, as far as there is room that nobody asks for. They do
    /// not expire, and an elastic cluster starts workers for them. A profile of another pool is ignored.
    ///
    /// One that `try_acquire` takes is replaced at the next poll, which is due within 100 ms.
    pub fn keep_warm(&mut self, profile: &ProfileRef, slots: usize) {
        if self.parts.link.is_own(profile) {
            upkeep::set_warm(&mut self.parts, profile, slots);
            self.note_change();
        }
    }

    /// Retires the slots for `profile` this long after they were cut, or with `None` never. One that is
    /// held then is [recalled](crate::ClientEvent::Recalled), and goes when it is released. With
    /// [default slots only](super::ClusterBuilder::default_slots_only) its holder is not told. The call looks at
    /// every slot. A profile of another pool is ignored.
    pub fn set_max_age(&mut self, profile: &ProfileRef, age: Option<Duration>) {
        if self.parts.link.is_own(profile) {
            upkeep::set_max_age(
                &mut self.parts,
                profile,
                age.map(|it| it.max(Duration::from_millis(1))),
            );
            self.note_change();
        }
    }

    /// Why `request` waits, or `None` if it has ended or no poll has seen it yet. It may look at every
    /// client and every slot.
    pub fn wait_reason(&self, request: RequestId) -> Option<WaitReason> {
        let books = &self.parts.books;
        let mut found = books.clients.iter().filter_map(|(id, it)| Some((id, it.ask_of(request)?)));
        let own = found.next().map(|(client, ask)| {
            let wish = books.asks[ask].wish();
            verdict::limit(books, client, wish)
                .unwrap_or_else(|| verdict::supply(books, client, wish))
        });
        own.or_else(|| self.driver().wait_reason(request))
    }

    /// The pool's driver, to look inside.
    pub fn driver(&self) -> &Driver<ClusterHost<W>, P> {
        &self.parts.link.driver
    }

    /// The pool's driver, for heartbeats, queues, timers and leaders, and to remove, drain or block workers.
    /// Leave polling, offers and the desk to the cluster.
    pub fn driver_mut(&mut self) -> &mut Driver<ClusterHost<W>, P> {
        &mut self.parts.link.driver
    }

    /// Recounts the cluster's records and the driver's, and panics if one is wrong. It is for the
    /// project's own tests.
    #[doc(hidden)]
    pub fn check(&self) {
        self.driver().check();
        recount(&self.parts.books);
    }

    fn note_change(&mut self) {
        self.parts.books.note_change();
        self.parts.link.driver.request_poll();
    }
}

impl<W: WorkerName, C: WorkerChoice, P: Placement> Polled for Cluster<W, C, P> {
    type Event = ClusterEvent<W>;

    fn pace(&mut self) -> (&mut Pace, Timestamp) {
        (&mut self.pace, self.parts.link.driver.now())
    }

    fn take_event(&mut self) -> Option<Self::Event> {
        self.poll(0).next()
    }

    fn work(&mut self, budget: usize) -> Option<Duration> {
        _ = self.poll(budget);
        self.driver().now().until(self.next_deadline())
    }

    fn listen(&mut self, waker: &Waker) -> bool {
        self.set_waker(waker);
        self.has_work()
    }
}

impl<W: WorkerName, C: WorkerChoice, P: Placement> fmt::Debug for Cluster<W, C, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cluster").field(self.driver()).finish()
    }
}
