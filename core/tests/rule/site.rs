//! A real pool, and the model's view of it.

use std::time::Duration;

use fastrand::Rng;
use slotwheel::time::ManualClock;
use slotwheel::{
    Client, ClientEvent, Driver, Mode, OwnedLease, Pool, Profile, ProfileRef, Registration,
    Request, Resources, WorkerRef,
};

use crate::model::{Counts, PROFILES, Party};

pub(crate) struct Member {
    client: Client,
    pub(crate) party: Party,
    /// The share that it was told last.
    pub(crate) share: Counts,
    pub(crate) waiting: Counts,
    /// Each grant, with the profile that it was asked for.
    pub(crate) grants: Vec<(usize, Vec<OwnedLease>)>,
    asked: Vec<(slotwheel::RequestId, usize)>,
}

pub(crate) struct Site {
    pub(crate) rng: Rng,
    pub(crate) slots: Counts,
    /// Oldest first.
    pub(crate) members: Vec<Member>,
    pool: Pool,
    driver: Driver,
    profiles: [ProfileRef; PROFILES],
    workers: Vec<(WorkerRef, usize, usize)>,
    next_id: u64,
}

impl Site {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mode = if rng.bool() { Mode::Declared } else { Mode::OnRequest };
        let builder = Pool::builder().clock(ManualClock::new()).mode(mode).shards(2);
        let (pool, mut driver) = builder.heartbeat_timeout(Duration::MAX).build().unwrap();
        driver.accept_all_offers(true);
        let profiles = std::array::from_fn(|number| {
            let concrete = Resources::new().with_cpu_millis(number as u64).into();
            let built_in = [Profile::Unknown, Profile::Any].get(number).cloned();
            pool.profile(built_in.unwrap_or(concrete)).unwrap()
        });
        let (slots, members, workers, next_id) = Default::default();
        Self { rng, slots, members, pool, driver, profiles, workers, next_id }
    }

    pub(crate) fn parties(&self) -> Vec<Party> {
        self.members.iter().map(|member| member.party.clone()).collect()
    }

    pub(crate) fn add_worker(&mut self, own: usize, slots: usize) {
        let worker = self.driver.register(self.next_id, Registration::new()).unwrap();
        let ids = (self.next_id..).take(slots).map(|id| (id, ()));
        self.driver.offer(worker, &self.profiles[own], ids).unwrap();
        self.next_id += slots as u64;
        self.slots[own] += slots;
        self.workers.push((worker, own, slots));
    }

    /// For a pool whose slots are all free.
    pub(crate) fn remove_some_worker(&mut self) {
        if let Some(position) = self.rng.choice(0..self.workers.len()) {
            let (worker, own, slots) = self.workers.swap_remove(position);
            self.driver.remove_worker(worker);
            self.slots[own] -= slots;
        }
    }

    pub(crate) fn join(&mut self) -> usize {
        let party = Party { weight: self.rng.usize(1..=4), ..Party::default() };
        let client = self.pool.client(party.weight as u32);
        let (share, waiting, grants, asked) = Default::default();
        self.members.push(Member { client, party, share, waiting, grants, asked });
        self.members.len() - 1
    }

    pub(crate) fn declare(
        &mut self,
        member: usize,
        profile: usize,
        sufficient: usize,
        desired: usize,
    ) {
        let Member { client, party, .. } = &mut self.members[member];
        client.declare(&self.profiles[profile], sufficient..=desired);
        (party.sufficient[profile], party.desired[profile]) = (sufficient, desired);
    }

    pub(crate) fn request(&mut self, member: usize, profile: usize, slots: usize) {
        let member = &mut self.members[member];
        let request = Request::new().slots(&self.profiles[profile], slots);
        member.asked.push((member.client.request(request).unwrap(), profile));
        member.waiting[profile] += slots;
    }

    /// Ends one of the member's grants, and gives the profile and the number of its slots.
    pub(crate) fn release(&mut self, member: usize, grant: usize) -> (usize, usize) {
        let member = &mut self.members[member];
        let (profile, leases) = member.grants.remove(grant);
        member.party.held[profile] -= leases.len();
        (profile, leases.len())
    }

    /// The member and the position of a random grant.
    pub(crate) fn some_grant(&mut self) -> Option<(usize, usize)> {
        let members = self.members.iter().enumerate();
        let all = members.flat_map(|(n, member)| (0..member.grants.len()).map(move |g| (n, g)));
        self.rng.choice(Vec::from_iter(all))
    }

    /// Polls until the driver has no work, and gives the members that were granted something.
    pub(crate) fn settle(&mut self) -> Vec<usize> {
        let budget = self.rng.choice([1, 3, 1000]).unwrap();
        self.settle_with(budget)
    }

    /// The same, with a budget that lets one poll see all that has happened.
    pub(crate) fn settle_at_once(&mut self) -> Vec<usize> {
        self.settle_with(usize::MAX)
    }

    fn settle_with(&mut self, budget: usize) -> Vec<usize> {
        for _ in 0..100_000 {
            self.driver.poll(budget).for_each(drop);
            if !self.driver.has_work() {
                self.driver.check();
                return self.take_events();
            }
        }
        panic!("the driver never runs out of work");
    }

    fn take_events(&mut self) -> Vec<usize> {
        let mut served = Vec::new();
        for (number, member) in self.members.iter_mut().enumerate() {
            while let Some(event) = member.client.next_event() {
                match event {
                    ClientEvent::Share(share) => {
                        member.share = self.profiles.each_ref().map(|profile| share.of(profile));
                    }
                    ClientEvent::Granted { request, leases, .. } => {
                        let position = member.asked.iter().position(|asked| asked.0 == request);
                        let (_, profile) = member.asked.remove(position.unwrap());
                        member.waiting[profile] -= leases.len();
                        member.party.held[profile] += leases.len();
                        member.grants.push((profile, leases));
                        served.push(number);
                    }
                    other => panic!("{other:?}"),
                }
            }
        }
        served
    }
}
