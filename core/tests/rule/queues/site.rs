//! A real pool with random queues, and the model's view of it.

use std::time::Duration;

use fastrand::Rng;
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{
    Cause, Client, ClientEvent, Driver, Mode, OwnedLease, Pool, Profile, ProfileRef, Registration,
    Request, Resources, SlotRef,
};

use super::model::{self, Model, NAMES, Party, QUEUES, Terms};

pub(super) const GRACE: Duration = Duration::from_secs(30);

pub(super) struct Member {
    pub(super) client: Client,
    pub(super) profile: ProfileRef,
    /// The share that it was told last.
    pub(super) share: usize,
    pub(super) sufficient: usize,
    pub(super) waiting: usize,
    /// Oldest first.
    pub(super) grants: Vec<Vec<OwnedLease>>,
    pub(super) recalled: Vec<(SlotRef, Timestamp)>,
}

pub(super) struct Site {
    pub(super) rng: Rng,
    seed: u64,
    pub(super) clock: ManualClock,
    pub(super) model: Model,
    pub(super) members: Vec<Member>,
    pub(super) pool: Pool,
    pub(super) driver: Driver,
    /// How many slots have been recalled, ever.
    pub(super) recalls: usize,
    pub(super) profiles: [ProfileRef; 4],
}

impl Site {
    pub(super) fn new(seed: u64, may_preempt: bool) -> Self {
        let (mut rng, clock) = (Rng::with_seed(seed), ManualClock::new());
        let mode = if rng.bool() { Mode::Declared } else { Mode::OnRequest };
        let builder = Pool::builder().clock(clock.clone()).mode(mode).shards(2);
        let builder = builder.heartbeat_timeout(Duration::MAX).idle_timeout(Duration::MAX);
        let builder = builder.preemption_grace(if may_preempt { GRACE } else { Duration::MAX });
        let (pool, mut driver) = builder.request_timeout(Duration::MAX).build().unwrap();
        driver.accept_all_offers(true);
        let concrete = |millis| Resources::new().with_cpu_millis(millis).into();
        let profiles = [Profile::Unknown, Profile::Any, concrete(1), concrete(2)]
            .map(|p| pool.profile(p).unwrap());
        let model = Model { slots: 0, queues: [Terms::PLAIN; NAMES.len()], parties: Vec::new() };
        let mut site = Self {
            rng,
            seed,
            clock,
            model,
            members: Vec::new(),
            pool,
            driver,
            recalls: 0,
            profiles,
        };
        site.change_queues();
        site
    }

    /// `own` is the number of a profile other than "unknown".
    pub(super) fn add_slots(&mut self, own: usize, slots: usize) {
        let first = self.model.slots as u64;
        let worker = self.driver.register(first, Registration::new()).unwrap();
        self.driver
            .offer(worker, &self.profiles[own], (first..).take(slots).map(|id| (id, ())))
            .unwrap();
        self.model.slots += slots;
    }

    /// Enough "any" slots for all guarantees, and a few more.
    pub(super) fn cover_guarantees(&mut self) {
        let guaranteed: usize = model::children(0).map(|queue| self.model.queues[queue].min).sum();
        let slots = guaranteed.saturating_sub(self.model.slots) + self.rng.usize(1..6);
        self.add_slots(1, slots);
    }

    /// No queue has the default weight, so none is forgotten and they keep their ages.
    pub(super) fn change_queues(&mut self) {
        for queue in QUEUES.rev() {
            let below: usize =
                model::children(queue).map(|child| self.model.queues[child].min).sum();
            let rng = &mut self.rng;
            let min = below + if rng.u8(..3) == 0 { rng.usize(1..4) } else { 0 };
            let max = if rng.u8(..4) == 0 { min + rng.usize(..6) } else { usize::MAX };
            let (weight, priority) =
                (rng.usize(2..=4), if rng.u8(..3) == 0 { rng.i32(-1..=1) } else { 0 });
            self.model.queues[queue] = Terms { weight, priority, min, max, lends: rng.u8(..5) > 0 };
        }
        let queues = QUEUES.map(|queue| (NAMES[queue], self.model.queues[queue].of_queue()));
        self.driver.set_queues(queues).unwrap();
    }

    pub(super) fn change_terms(&mut self, member: usize) {
        let terms = self.some_terms();
        self.model.parties[member].terms = terms;
        self.members[member].client.set_options(terms.of_client());
    }

    pub(super) fn join(&mut self) -> usize {
        let (queue, terms) = (self.rng.usize(..NAMES.len()), self.some_terms());
        let client = self.pool.client_in(NAMES[queue], terms.of_client()).unwrap();
        let profile = self.rng.choice(&self.profiles).unwrap().clone();
        let (share, sufficient, waiting, grants, recalled) = Default::default();
        self.members.push(Member { client, profile, share, sufficient, waiting, grants, recalled });
        self.model.parties.push(Party { queue, terms, demand: 0, held: 0 });
        self.members.len() - 1
    }

    pub(super) fn leave(&mut self, member: usize) {
        self.members.remove(member);
        self.model.parties.remove(member);
    }

    pub(super) fn declare(&mut self, member: usize, sufficient: usize, desired: usize) {
        self.members[member].client.declare(&self.members[member].profile, sufficient..=desired);
        (self.members[member].sufficient, self.model.parties[member].demand) =
            (sufficient, desired);
    }

    pub(super) fn request(&mut self, member: usize, request: Request) {
        self.members[member].waiting += request.len();
        self.members[member].client.request(request).unwrap();
    }

    /// Asks for single slots, until the client holds or waits for all of its demand.
    pub(super) fn top_up(&mut self, member: usize) {
        let Party { demand, held, .. } = self.model.parties[member];
        for _ in held + self.members[member].waiting..demand {
            self.request(member, Request::new().slots(&self.members[member].profile, 1));
        }
    }

    /// Releases a random grant, and gives its member.
    pub(super) fn end_a_task(&mut self) -> Option<usize> {
        let holders =
            (0..self.members.len()).filter(|&member| !self.members[member].grants.is_empty());
        let member = self.rng.choice(Vec::from_iter(holders))?;
        let grant = self.rng.usize(..self.members[member].grants.len());
        self.release(member, grant);
        Some(member)
    }

    /// Releases each grant with a slot that is due.
    pub(super) fn obey_recalls(&mut self) {
        for member in 0..self.members.len() {
            while let Member { grants, recalled, .. } = &self.members[member]
                && let Some(&(slot, _)) = recalled.iter().find(|recall| recall.1 <= self.pool.now())
            {
                let grant = grants
                    .iter()
                    .position(|leases| leases.iter().any(|lease| lease.slot() == slot));
                self.release(member, grant.expect("a slot is recalled from its holder"));
            }
        }
    }

    /// Polls until the driver has no work, and gives the members that were granted something.
    pub(super) fn settle(&mut self) -> Vec<usize> {
        let budget = self.rng.choice([1, 3, 1000]).unwrap();
        self.settle_with(budget)
    }

    pub(super) fn settle_with(&mut self, budget: usize) -> Vec<usize> {
        for _ in 0..20_000 {
            self.driver.poll(budget).for_each(drop);
            self.driver.check();
            if !self.driver.has_work() {
                return self.take_events();
            }
        }
        panic!("seed {}: the driver never runs out of work: {}", self.seed, self.driver.status());
    }

    fn some_terms(&mut self) -> Terms {
        let rng = &mut self.rng;
        let (weight, priority) =
            (rng.usize(1..=4), if rng.u8(..3) == 0 { rng.i32(-1..=1) } else { 0 });
        Terms {
            weight,
            priority,
            max: if rng.u8(..4) == 0 { rng.usize(..5) } else { usize::MAX },
            ..Terms::PLAIN
        }
    }

    fn release(&mut self, member: usize, grant: usize) {
        let leases = self.members[member].grants.remove(grant);
        self.members[member]
            .recalled
            .retain(|recall| leases.iter().all(|lease| lease.slot() != recall.0));
        self.model.parties[member].held -= leases.len();
    }

    fn take_events(&mut self) -> Vec<usize> {
        let (mut served, before) = (Vec::new(), self.model.held());
        for (number, member) in self.members.iter_mut().enumerate() {
            while let Some(event) = member.client.next_event() {
                match event {
                    ClientEvent::Share(share) => member.share = share.total(),
                    ClientEvent::Granted { leases, .. } => {
                        member.waiting -= leases.len();
                        self.model.parties[number].held += leases.len();
                        member.grants.push(leases);
                        served.push(number);
                    }
                    ClientEvent::Recalled { slot, cause: Cause::Preempted, deadline, .. } => {
                        assert_eq!(deadline, Some(self.pool.now() + GRACE));
                        // It may have crossed the release.
                        let is_held =
                            member.grants.iter().flatten().any(|lease| lease.slot() == slot);
                        member.recalled.extend(is_held.then_some((slot, deadline.unwrap())));
                        self.recalls += 1;
                    }
                    ClientEvent::RecallEnded { slot, .. } => {
                        member.recalled.retain(|it| it.0 != slot)
                    }
                    other => panic!("{other:?}"),
                }
            }
        }
        self.check_limits(&before);
        served
    }

    /// Nothing that is beyond its limit has grown.
    fn check_limits(&self, before: &[usize]) {
        let (model, held) = (&self.model, self.model.held());
        for (party, &had) in model.parties.iter().zip(before) {
            assert!(party.held <= party.terms.max.max(had), "a client's maximum: {model:?}");
        }
        for (queue, name) in NAMES.iter().enumerate() {
            let limit = if queue == 0 { model.slots } else { model.queues[queue].max };
            let most = limit.max(model.usage(queue, before));
            assert!(model.usage(queue, &held) <= most, "the limit of {name:?}: {model:?}");
            assert!(model.sum(queue, &held) <= limit.max(model.sum(queue, before)), "{model:?}");
        }
    }
}

/// The driver's own checks do not know the seed.
impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("at seed {}", self.seed);
        }
    }
}
