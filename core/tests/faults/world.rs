//! The whole system, which takes one step at a time in an order that the seed decides.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::job::Report;
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{Mode, RegisterError, Registration};

use crate::audit::{self, Holder};
use crate::fleet::{Worker, capacity, fleet};
use crate::journal::Journal;
use crate::manager::Manager;
use crate::network::{Message, Network, ToHost, ToWorker};
use crate::plans::Plan;
use crate::run::Run;
use crate::site::{Site, some_time};
use crate::supply::Kind;
use crate::teams::Teams;
use crate::tenants::Tenants;
use crate::traps::Hook;

const TICK: Duration = Duration::from_secs(1);
/// The most ticks that the jobs may take to end, and the most steps between two ticks.
const PATIENCE: (u32, u32) = (5000, 20_000);

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) has_queues: bool,
}

pub(crate) struct World<'a, M: Manager> {
    pub(crate) site: Site<'a, M>,
    pub(crate) fleet: Vec<Worker>,
    pub(crate) runs: Vec<Run<M>>,
    pub(crate) tenants: Tenants<M>,
    pub(crate) teams: Option<Teams>,
    pub(crate) network: Network,
    /// Whether workers offer slots that no demand calls for.
    are_workers_eager: bool,
    next_tick: Timestamp,
}

impl<'a, M: Manager> World<'a, M> {
    pub(crate) fn new(Setup { seed, has_queues }: Setup, journal: &'a Journal) -> Self {
        let mut rng = Rng::with_seed(seed);
        let grace = (has_queues && rng.u8(..4) > 0).then(|| some_time(&mut rng, 0, 3));
        let mut site = Site::new(rng, ManualClock::new(), grace, journal);
        let (fleet, are_workers_eager) = (fleet::<M>(&mut site.rng), site.rng.u8(..3) == 0);
        journal.note(format_args!("eager: {are_workers_eager}, {fleet:?}"));
        let network = Network::new(site.rng.choice([0, 3, 10, 25]).unwrap());
        let (runs, next_tick) = Default::default();
        let teams = has_queues.then(|| Teams::new(&mut site));
        let tenants = Tenants::new(&mut site);
        Self { site, fleet, runs, tenants, teams, network, are_workers_eager, next_tick }
    }

    pub(crate) fn run(mut self) {
        for _ in 0..self.site.rng.u8(1..4) {
            self.submit();
        }
        let (faults, tenants) = (self.site.rng.u8(1..10), self.site.rng.u8(..20));
        for _ in 0..self.site.rng.u32(100..1200) {
            match self.site.rng.u8(..100) {
                roll if roll < faults => self.strike(),
                roll if roll < faults + tenants => self.tenants.act(&mut self.site),
                _ => {
                    self.step();
                    continue;
                }
            }
            self.audit();
        }
        self.calm_down();
        self.run_until_all_has_ended();
        self.wind_up();
    }

    pub(crate) fn submit(&mut self) {
        let has_broken_worker = self.fleet.iter().any(|worker| worker.is_broken);
        let mut plan = Plan::new(&mut self.site.rng, capacity::<M>(&self.fleet), has_broken_worker);
        if self.teams.is_some() {
            Teams::assign(&mut plan, &mut self.site.rng);
        }
        self.runs.push(Run::start(&self.site, self.runs.len(), plan, None));
        let is_fixed =
            |run: &&Run<M>| run.plan.is_endless && run.plan.scheduler.name() == "Default";
        if self.runs.iter().filter(is_fixed).filter(|run| !run.has_ended).count() > 1 {
            self.site.journal.reach("several endless jobs");
        }
    }

    /// Lets one party that is ready act, or else time pass. Says whether that was a tick.
    fn step(&mut self) -> bool {
        let now = self.site.now();
        let arrival = self.network.next_arrival();
        let parties = self.runs.len() + 3;
        let first = self.site.rng.usize(..parties);
        let ready = (first..parties).chain(0..first).find(|&party| match party {
            0 => self.site.wants_poll(),
            1 => arrival.is_some_and(|arrival| arrival <= now),
            2 => self.next_tick <= now,
            _ => self.runs[party - 3].bell.has_rung(),
        });
        match ready {
            Some(0) => {
                let budget = self.site.rng.choice([1, 2, 5, 1000, 1000, 1000]).unwrap();
                self.site.poll(budget);
            }
            Some(1) => match self.network.take_next().unwrap() {
                Message::Host(message) => self.receive(message),
                Message::Worker(id, message) => {
                    // The pool and the jobs have no part in this, so there is nothing to audit.
                    self.pass_to_worker(id, message);
                    return false;
                }
            },
            Some(2) => self.tick(),
            Some(party) => {
                let job = party - 3;
                while self.poll_job(job) && self.site.rng.u8(..4) > 0 {}
            }
            None => {
                let times = [arrival, self.site.deadline].into_iter().flatten();
                self.site.clock.advance_to(times.fold(self.next_tick, Timestamp::min));
            }
        }
        self.audit();
        ready == Some(2)
    }

    pub(crate) fn poll_job(&mut self, job: usize) -> bool {
        self.runs[job].poll(&mut self.site, &mut self.network)
    }

    fn tick(&mut self) {
        let Self { site, network, .. } = self;
        self.next_tick = site.now() + TICK;
        self.fleet.iter().for_each(|worker| worker.tick(site, network, self.are_workers_eager));
        for run in self.runs.iter_mut().filter(|run| !run.has_ended) {
            run.tick(site, network);
            if !site.is_stormy && run.plan.is_endless {
                run.ask_for_savepoint(site);
            }
        }
        self.tenants.obey_recalls(site);
        if !site.is_stormy {
            (0..3).for_each(|_| self.tenants.release_one(site));
        }
    }

    fn pass_to_worker(&mut self, id: u64, message: ToWorker) {
        let can_finish = |(job, attempt): (usize, _)| self.runs[job].can_finish(attempt);
        if let Some(reply) = self.fleet[id as usize].receive(&mut self.site, message, can_finish) {
            self.network.send(&mut self.site, Message::Host(reply));
        }
    }

    fn receive(&mut self, message: ToHost) {
        let site = &mut self.site;
        site.note(format_args!("{message:?}"));
        match message {
            ToHost::Register { id, attempt, epoch } => self.register(id, attempt, epoch),
            ToHost::Heartbeat { id, worker } => {
                let (now, is_known) = (site.now(), site.driver.heartbeat(worker));
                let heard_at = site.books.workers.get_mut(&worker).map(|at| *at = now);
                assert_eq!(is_known, heard_at.is_some(), "promise 3: the heartbeat of {worker:?}");
                if !is_known {
                    self.network.send(site, Message::Worker(id, ToWorker::Unknown { worker }));
                }
            }
            ToHost::Offer { worker, kind, slots } => site.offer(worker, kind, &slots),
            ToHost::Status { work: (job, attempt), status } => {
                self.runs[job].report_status(site, attempt, status);
            }
            ToHost::Checkpoint { job, number } => {
                self.runs[job].report(site, Report::CheckpointCompleted(number));
            }
            ToHost::Savepoint { job, request, has_succeeded } => {
                let checkpoint = site.now().as_millis();
                let report = match has_succeeded {
                    true => Report::SavepointCompleted { request, checkpoint },
                    false => Report::SavepointFailed { request },
                };
                self.runs[job].report(site, report);
            }
        }
    }

    fn register(&mut self, id: u64, attempt: u64, epoch: u64) {
        let site = &mut self.site;
        let registration = Registration::new().attempt(attempt).epoch(epoch).machine(id / 2);
        let (is_stale, before) = (site.books.is_registered(id, attempt), site.driver.worker(&id));
        let outcome = site.driver.add(&self.fleet[id as usize], registration);
        let is_harmless = !is_stale || site.driver.worker(&id) == before;
        assert!(is_harmless, "promise 3: a stale registration replaced worker {id}");
        site.note(format_args!("  {outcome:?}"));
        site.catch_up();
        let reply = match outcome {
            Ok(worker) => {
                assert_eq!(epoch, site.driver.epoch(), "promise 3: a worker joined an old leader");
                let now = site.now();
                site.books.register(id, attempt, worker, now);
                ToWorker::Registered { attempt, worker }
            }
            Err(RegisterError::WrongEpoch(wrong)) => ToWorker::NewLeader { epoch: wrong.current },
            Err(_) => return site.journal.reach("outdated registration"),
        };
        self.network.send(site, Message::Worker(id, reply));
    }

    fn audit(&mut self) {
        let site = &mut self.site;
        site.catch_up();
        self.tenants.collect(site);
        let counts = site.pool.counts();

        let of_tenants = self.tenants.slots().zip((0..).map(Holder::Tenant));
        let of_jobs = (self.runs.iter().enumerate())
            .flat_map(|(job, run)| run.slots().map(move |slot| (slot, Holder::Job(job))));
        audit::check_holders(site, &of_tenants.chain(of_jobs).collect::<Vec<_>>());
        audit::check_slots(site, &counts);
        M::audit(site);
        self.teams.iter().for_each(|teams| teams.check_maxima(site, &self.runs));
        if site.wants_poll() {
            return;
        }
        assert!(!site.driver.is_busy(), "promise 5: the driver has work, and was not woken");
        audit::check_nothing_is_overdue(site, &counts);
        self.tenants.check_waiting(site, counts.earmarked);
        if !self.runs.iter().any(|run| run.bell.has_rung()) {
            let by_jobs: u32 = self.runs.iter().map(|run| run.job.context().held_slots()).sum();
            let by_tenants = self.tenants.slots().filter(|slot| !site.books.lost.contains(slot));
            let held = by_jobs as usize + by_tenants.count();
            assert_eq!(counts.leased, held, "promise 2: slots are leased that nobody holds");
            self.teams.iter_mut().for_each(|teams| teams.check_guarantees(site, &self.runs));
        }
    }

    /// Ends the faults. Messages that are still under way arrive all the same.
    fn calm_down(&mut self) {
        let site = &mut self.site;
        site.note(format_args!("the storm is over"));
        site.is_stormy = false;
        M::strike(site);
        site.fuse.panic_at_call(0);
        *site.pool.placement().obsession.lock().unwrap() = None;
        self.runs.iter().for_each(|run| run.job.scheduler().fuse.panic_at_call(0));
        self.fleet.iter_mut().filter(|worker| !worker.is_alive).for_each(Worker::restart);
        site.draining.drain(..).for_each(|worker| _ = site.driver.remove_worker(worker));
        self.teams.iter_mut().for_each(|teams| teams.calm_down(site, &mut self.runs));
        Kind::ALL.into_iter().for_each(|kind| site.set_demand(kind, 0));
        let epoch = site.driver.epoch();
        site.driver.connect_resource_manager(epoch).unwrap();
        // On request, slots must outlast an adaptive job's stabilization, as the manual says.
        let least = if site.books.mode == Mode::OnRequest { 12 } else { 1 };
        let timeout = site.books.idle_timeout.clamp(TICK * least, TICK * 12);
        self.set_idle_timeouts(timeout, None);
        self.tenants.give_up_beyond(&self.site, capacity::<M>(&self.fleet), self.runs.len());
        self.audit();
    }

    pub(crate) fn set_idle_timeouts(&mut self, timeout: Duration, for_gpus: Option<Duration>) {
        let site = &mut self.site;
        site.note(format_args!("idle timeouts {timeout:?} and {for_gpus:?}"));
        site.driver.set_idle_timeout(timeout);
        let gpu = site.profile(Kind::Gpu);
        site.driver.set_profile_idle_timeout(&gpu, for_gpus);
        (site.books.idle_timeout, site.books.gpu_idle_timeout) = (timeout, for_gpus);
    }

    fn run_until_all_has_ended(&mut self) {
        for _ in 0..PATIENCE.0 {
            if self.tenants.is_done() && self.runs.iter().all(|run| run.has_ended) {
                return;
            }
            assert!((0..PATIENCE.1).any(|_| self.step()), "time has stopped: a livelock");
        }
        let unended = self.runs.iter().enumerate().filter(|(_, run)| !run.has_ended);
        let unended = unended.map(|(job, run)| (job, run.plan.scheduler.name(), &run.job));
        let unended: Vec<_> = unended.collect();
        self.site.note(format_args!("{}", self.site.driver.status()));
        panic!("the faults have stopped, but a request or these jobs never end: {unended:?}");
    }

    /// With its users gone, the pool must want nothing, give every slot back and keep no payload.
    fn wind_up(mut self) {
        for _ in 0..2 {
            self.site.poll(usize::MAX);
            while self.site.wants_poll() {
                self.site.poll(usize::MAX);
            }
            self.audit();
            self.site.clock.advance(self.site.books.idle_timeout + TICK);
        }
        let Self { site, .. } = &self;
        assert!(site.books.stays.is_empty(), "promise 4: {:?} never went", site.books.stays);
        let wanted: Vec<_> = site.driver.profiles().collect();
        assert!(wanted.is_empty() && site.missing.is_empty(), "demand is left: {wanted:?}");
        let [offers, acquires, releases, losses] =
            [Hook::Offer, Hook::Acquire, Hook::Release, Hook::Loss]
                .map(|hook| site.books.hooks[hook as usize]);
        assert_eq!((offers, acquires), (losses, releases), "a placement's hooks do not pair up");
        if site.fuse.panics() > 0 {
            site.journal.reach("placement or waker panicked");
        }
        let payload = Arc::clone(&site.payload);
        drop(self);
        assert_eq!(Arc::strong_count(&payload), 1, "promise 2: a payload was never dropped");
    }
}
