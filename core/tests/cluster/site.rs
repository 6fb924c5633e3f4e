//! A cluster on a manual clock, and users that keep what they are granted.

use std::collections::VecDeque;
use std::time::Duration;

use slotwheel::cluster::{
    BestFit, Cluster, ClusterBuilder, ClusterEvent, ClusterHost, WorkerChoice, WorkerSpec,
};
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{
    Cause, Client, ClientEvent, ClientOptions, Event, OwnedLease, Pool, Profile, ProfileRef,
    Request, RequestError, RequestId, Resources, Share, SlotRef, WorkerRef,
};

use crate::size::quick_or_thorough;

pub(crate) type Held = OwnedLease<ClusterHost>;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const GRACE: Duration = Duration::from_secs(30);

/// So many cores and GiB.
pub(crate) fn size(cpus: u64, gib: u64) -> Resources {
    Resources::new().with_cpu_millis(cpus * 1000).with_heap_bytes(gib << 30)
}

pub(crate) fn worker(cpus: u64, gib: u64) -> WorkerSpec {
    WorkerSpec::new(size(cpus, gib))
}

pub(crate) struct Site<C: WorkerChoice = BestFit> {
    pub(crate) pool: Pool<ClusterHost>,
    pub(crate) cluster: Cluster<u64, C>,
    pub(crate) events: Vec<ClusterEvent>,
    clock: ManualClock,
    workers: u64,
}

impl Site {
    pub(crate) fn fixed(workers: impl IntoIterator<Item = WorkerSpec>) -> Self {
        Self::new(Cluster::fixed(), workers)
    }

    pub(crate) fn preempting(workers: impl IntoIterator<Item = WorkerSpec>) -> Self {
        Self::new(Cluster::fixed().pool(|pool| pool.preemption_grace(GRACE)), workers)
    }
}

impl<C: WorkerChoice> Site<C> {
    /// The workers get ids from zero on.
    pub(crate) fn new(
        builder: ClusterBuilder<u64, C>,
        workers: impl IntoIterator<Item = WorkerSpec>,
    ) -> Self {
        let clock = ManualClock::new();
        let (pool, cluster) = builder.pool(|pool| pool.clock(clock.clone())).build().unwrap();
        let mut site = Self { pool, cluster, events: Vec::new(), clock, workers: 0 };
        workers.into_iter().for_each(|spec| _ = site.add(spec));
        site
    }

    pub(crate) fn add(&mut self, spec: WorkerSpec) -> WorkerRef {
        self.workers += 1;
        self.cluster.add_worker(self.workers - 1, spec).unwrap()
    }

    pub(crate) fn profile(&self, profile: impl Into<Profile>) -> ProfileRef {
        self.pool.profile(profile).unwrap()
    }

    pub(crate) fn user(&self) -> User {
        self.user_in("", ClientOptions::new())
    }

    pub(crate) fn user_in(&self, queue: &str, options: ClientOptions) -> User {
        let (held, failures, recalls, share) = Default::default();
        User {
            client: self.pool.client_in(queue, options).unwrap(),
            queue: queue.into(),
            held,
            failures,
            recalls,
            share,
        }
    }

    /// Polls until nothing is left to do now, and has the users take their events.
    pub(crate) fn settle<'a>(&mut self, users: impl IntoIterator<Item = &'a mut User>) {
        let is_quiet = (0..1000).any(|_| {
            self.events.extend(self.cluster.poll(64));
            self.cluster.check();
            self.cluster.next_deadline().is_none_or(|at| at > self.now())
        });
        assert!(is_quiet, "time has stopped: a livelock");
        users.into_iter().for_each(User::listen);
    }

    /// Lets time pass, and polls only when the cluster has asked for it.
    pub(crate) fn wait<'a>(
        &mut self,
        time: Duration,
        users: impl IntoIterator<Item = &'a mut User>,
    ) {
        let end = self.now() + time;
        while let Some(deadline) = self.cluster.next_deadline().filter(|&at| at <= end) {
            self.clock.advance_to(deadline);
            self.settle([]);
        }
        self.clock.advance_to(end);
        users.into_iter().for_each(User::listen);
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.pool.now()
    }

    /// The answer that a request gets at once. If it gets none, it is withdrawn.
    pub(crate) fn answer(&mut self, request: Request) -> Option<Result<Vec<Held>, RequestError>> {
        let mut user = self.user();
        user.client.request(request).unwrap();
        self.settle([&mut user]);
        let granted = (!user.held.is_empty()).then(|| Ok(user.held.into()));
        granted.or(user.failures.pop().map(Err))
    }

    pub(crate) fn take(&mut self, profile: impl Into<Profile>) -> Option<Held> {
        self.answer(Request::new().slots(&self.profile(profile), 1))?.unwrap().pop()
    }

    /// Takes the events that `pick` makes something of.
    pub(crate) fn pick<T>(&mut self, pick: impl Fn(&ClusterEvent) -> Option<T>) -> Vec<T> {
        let picked = self.events.iter().filter_map(&pick).collect();
        self.events.retain(|event| pick(event).is_none());
        picked
    }

    /// Why slots have been returned since the last call.
    pub(crate) fn returned(&mut self) -> Vec<Cause> {
        self.pick(|event| match event {
            ClusterEvent::Pool(Event::Returned(slot)) => Some(slot.cause),
            _ => None,
        })
    }
}

pub(crate) struct User {
    pub(crate) client: Client<ClusterHost>,
    pub(crate) queue: String,
    /// The oldest first.
    pub(crate) held: VecDeque<Held>,
    pub(crate) failures: Vec<RequestError>,
    /// Those that stand.
    pub(crate) recalls: Vec<(SlotRef, Cause, Option<Timestamp>)>,
    pub(crate) share: Share,
}

impl User {
    /// Makes so many requests for one slot, which never time out.
    pub(crate) fn ask(&self, profile: &ProfileRef, requests: usize) {
        (0..requests).for_each(|_| _ = self.send(Request::new().slots(profile, 1)));
    }

    pub(crate) fn send(&self, request: Request) -> RequestId {
        self.client.request(request.timeout(Duration::MAX)).unwrap()
    }

    pub(crate) fn release_recalled(&mut self) {
        let recalls = std::mem::take(&mut self.recalls);
        self.held.retain(|lease| !recalls.iter().any(|recall| recall.0 == lease.slot()));
    }

    pub(crate) fn workers(&self) -> Vec<u64> {
        self.held.iter().map(|lease| *lease.worker_id()).collect()
    }

    fn listen(&mut self) {
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Granted { leases, .. } => self.held.extend(leases),
                ClientEvent::Failed { error, .. } => self.failures.push(error),
                ClientEvent::Recalled { slot, cause, deadline, .. } => {
                    self.recalls.retain(|recall| recall.0 != slot);
                    self.recalls.push((slot, cause, deadline));
                }
                ClientEvent::RecallEnded { slot, .. } => {
                    self.recalls.retain(|recall| recall.0 != slot)
                }
                ClientEvent::Share(share) => self.share = share,
                _ => {}
            }
        }
        self.recalls.retain(|recall| self.held.iter().any(|lease| lease.slot() == recall.0));
    }
}

/// The first few seeds with which `run` panics. `SLOTWHEEL_SEEDS` is the number to try beside those that
/// have `once_failed`, and `SLOTWHEEL_FIRST_SEED` the first.
pub(crate) fn failing_seeds(once_failed: &[u64], run: fn(u64)) -> Vec<u64> {
    let first = crate::size::size("SLOTWHEEL_FIRST_SEED", 0);
    let seeds = (first..first + crate::size::size("SLOTWHEEL_SEEDS", quick_or_thorough(4, 60)))
        .chain(once_failed.iter().copied());
    seeds.filter(|&seed| std::panic::catch_unwind(|| run(seed)).is_err()).take(10).collect()
}
