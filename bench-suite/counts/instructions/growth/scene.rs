//! A pool that is full of bystanders, with one profile set apart for the calls that are counted.

use std::iter;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use slotwheel::time::ManualClock;
use slotwheel::{
    AcquireAll, Client, ClientEvent, Driver, Event, Mode, OwnedLease, Pool, ProfileRef,
    Registration, Request, Resources, WorkerRef,
};

pub(super) const POLL_BUDGET: usize = 4096;
/// That of the measured profile. No other timeout is near enough to fall due.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_millis(100);
pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) clients: usize,
    pub(super) waiters: usize,
    pub(super) profiles: usize,
    pub(super) workers: usize,
}

/// What the bystanders leave free of a profile's slots.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Nothing.
    Full,
    /// One, which is too few for those who wait.
    Short,
    /// Some, and nobody waits.
    Spare,
}

impl Kind {
    fn of(profile: usize) -> Self {
        [Self::Full, Self::Short, Self::Spare][profile % 3]
    }

    fn free_slots(self) -> usize {
        match self {
            Self::Full => 0,
            Self::Short => 1,
            Self::Spare => 2,
        }
    }
}

pub(super) struct Scene {
    pub(super) pool: Pool,
    pub(super) driver: Driver,
    pub(super) clock: ManualClock,
    /// Between calls, all of its slots are held, and nobody waits for one.
    pub(super) measured: ProfileRef,
    /// The bystanders' profiles.
    pub(super) others: Vec<ProfileRef>,
    /// How many slots of the measured profile the host holds, and so demands.
    pub(super) host_demand: usize,
    /// Above the ids of all the bystanders' slots and workers.
    pub(super) unused_id: u64,
    clients: Vec<Client>,
    leases: Vec<OwnedLease>,
    futures: Vec<AcquireAll>,
    slots: usize,
    waiting: usize,
}

impl Scene {
    pub(super) fn new(mode: Mode, size: Size) -> Result<Self> {
        let clock = ManualClock::new();
        let builder = Pool::builder().mode(mode).clock(clock.clone());
        let builder = builder.idle_timeout(DAY).request_timeout(DAY).heartbeat_timeout(DAY);
        let (pool, driver) = builder.build()?;
        let profile = |number| pool.profile(Resources::new().with_cpu_millis(number as u64 + 1));
        let mut others = (0..=size.profiles).map(profile).collect::<Result<Vec<_>, _>>()?;
        // From the middle, so that a search from either end has far to go.
        let measured = others.remove(size.profiles / 2);
        let clients = (0..size.clients).map(|number| pool.client(1 + number as u32 % 3)).collect();
        let mut scene = Self {
            pool,
            driver,
            clock,
            measured,
            others,
            host_demand: 0,
            unused_id: 0,
            clients,
            leases: Vec::new(),
            futures: Vec::new(),
            slots: 0,
            waiting: 0,
        };
        scene.offer_slots(size)?;
        scene.occupy_slots()?;
        scene.queue_waiters(size)?;
        scene.check_is_undisturbed()?;
        Ok(scene)
    }

    pub(super) fn clients(&self) -> usize {
        self.clients.len()
    }

    /// Polls until the driver has no work, and gives its events.
    pub(super) fn settle(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while self.driver.has_work() {
            events.extend(self.driver.poll(POLL_BUDGET));
        }
        events
    }

    /// Fails if a bystander was served or refused, or slots came or went, since a count would then
    /// be of other work than it claims.
    pub(super) fn check_is_undisturbed(&mut self) -> Result<()> {
        self.settle();
        let counts = self.pool.counts();
        ensure!(
            (counts.slots, counts.leased, counts.waiting)
                == (self.slots, self.leases.len(), self.waiting),
            "expected {} slots, {} leased and {} waiting, but the pool has {counts:?}",
            self.slots,
            self.leases.len(),
            self.waiting
        );
        Ok(())
    }

    /// Offers enough for every client to hold some, and for every worker to have some.
    fn offer_slots(&mut self, size: Size) -> Result<()> {
        let register = |id| self.driver.register(id as u64, Registration::new());
        let workers = (0..size.workers).map(register).collect::<Result<Vec<_>, _>>()?;
        let each = size.clients.div_ceil(size.profiles) + size.workers.div_ceil(size.profiles) + 2;
        let mut plan =
            Vec::from_iter(self.others.iter().zip(1..).map(|(profile, minutes)| {
                (profile.clone(), each, DAY + Duration::from_mins(minutes))
            }));
        let measured = (self.measured.clone(), size.workers + size.clients, IDLE_TIMEOUT);
        plan.insert(size.profiles / 2, measured);

        for (profile, slots, timeout) in plan {
            self.driver.set_profile_idle_timeout(&profile, Some(timeout));
            self.driver.set_demand(&profile, slots);
            for _ in 0..slots {
                let worker: WorkerRef = workers[self.slots % workers.len()];
                self.driver.offer(worker, &profile, [(self.slots as u64, ())])?;
                self.slots += 1;
            }
        }
        self.unused_id = self.slots as u64;
        Ok(())
    }

    /// Each client takes a slot, some take one of the measured profile too, and others declare.
    /// The host takes the rest, but for what is to stay free.
    fn occupy_slots(&mut self) -> Result<()> {
        for (number, client) in self.clients.iter().enumerate() {
            let profile = &self.others[number % self.others.len()];
            let request = Request::new().slots(profile, 1);
            client.request(match number % 4 {
                0 => request.slots(&self.measured, 1),
                1 => request.indefinite(),
                _ => request,
            })?;
            if number % 2 == 1 {
                client.declare(profile, 1..=3);
            }
        }
        self.settle();
        for client in &self.clients {
            self.leases.extend(granted(client)?);
        }

        let kept_free = (0..).map(|number| Kind::of(number).free_slots());
        for (profile, free) in self.others.iter().zip(kept_free).chain([(&self.measured, 0)]) {
            let mut taken = take_all(&self.pool, profile);
            self.driver.set_demand(profile, taken.len());
            taken.truncate(taken.len().checked_sub(free).context("too few slots are free")?);
            self.leases.extend(taken);
        }
        self.host_demand = self.driver.demand(&self.measured);
        Ok(())
    }

    /// Queues requests of every shape, none of which can be granted.
    fn queue_waiters(&mut self, size: Size) -> Result<()> {
        let of_kind = |kind| {
            let numbered = self.others.iter().enumerate();
            Vec::from_iter(numbered.filter(|(n, _)| Kind::of(*n) == kind).map(|(_, it)| it))
        };
        let (full, short) = (of_kind(Kind::Full), of_kind(Kind::Short));
        let absent = self.pool.profile(Resources::new().with_extra("gpu", 1))?;
        let request = |number: usize| {
            let (shape, turn) = (number % 7, number / 7);
            let (full, short) = (full[turn % full.len()], short[turn % short.len()]);
            match shape {
                0 | 1 => Request::new().slots(full, 1),
                2 => Request::new().slots(full, 1).patient(),
                3 => Request::new().slots(short, 2),
                4 => Request::new().slots(short, 1).slots(full, 1),
                // Hopeless: the pool has too few of one profile, or none.
                5 => Request::new().slots(full, self.slots),
                _ => Request::new().slots(short, 1).slots(&absent, 1),
            }
        };
        for number in 0..size.waiters {
            if number % 10 == 9 {
                self.futures.push(self.pool.request(request(number)));
            } else {
                self.clients[number % size.clients].request(request(number))?;
            }
        }
        // Otherwise no pool would have many clients in line, as one with many jobs has.
        let in_line = self.clients.iter().step_by(5);
        self.waiting = size.waiters + in_line.len();
        for (number, client) in in_line.enumerate() {
            client.request(request(number))?;
        }
        Ok(())
    }
}

/// Every slot that an acquire can get for `profile`.
pub(super) fn take_all(pool: &Pool, profile: &ProfileRef) -> Vec<OwnedLease> {
    iter::from_fn(|| Some(pool.try_acquire(profile)?.into_owned())).collect()
}

/// How a client's request has ended.
pub(super) fn answer(client: &Client) -> Option<ClientEvent> {
    iter::from_fn(|| client.next_event()).find(|event| !matches!(event, ClientEvent::Share(_)))
}

pub(super) fn granted(client: &Client) -> Result<Vec<OwnedLease>> {
    match answer(client) {
        Some(ClientEvent::Granted { leases, .. }) => Ok(leases),
        other => bail!("expected a grant, but got {other:?}"),
    }
}
