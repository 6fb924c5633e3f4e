//! The workers, and a resource manager that offers their slots as the pool asks for them.

use std::collections::BTreeSet;

use anyhow::Result;
use slotwheel::placement::AnyPlacement;
use slotwheel::{DefaultHost, Driver, Event, ProfileRef, Refusal, Registration, WorkerRef};

use super::agenda::{Agenda, Happening};
use crate::simulate::input::workload::{MAX_SLOTS, MAX_TIME, MAX_WORKERS, Millis, millis};
use crate::simulate::record::{Kind, Record};
use crate::simulate::scenario::Scenario;

/// The pool's driver, in which a worker's id is its position and a slot's id its row.
pub(super) struct Cluster {
    pub(super) driver: Driver<DefaultHost, AnyPlacement>,
    profile: ProfileRef,
    workers: Vec<Worker>,
    /// The workers that have a slot to offer, by rank and position.
    offering: BTreeSet<(u32, usize)>,
    spreads: bool,
    elastic: Option<Elastic>,
    /// As the pool last said.
    missing: usize,
    /// Of the workers that are there now, and of all that ever were.
    live_slots: u32,
    rows: u32,
}

struct Worker {
    /// `None` once it has gone.
    handle: Option<WorkerRef>,
    slots: u32,
    /// The slots that are not in the pool, the next to be offered last.
    spare: Vec<u32>,
    takes_no_work: bool,
    unused_since: Millis,
}

struct Elastic {
    slots_per_worker: u32,
    start_delay: Millis,
    unused_timeout: Millis,
    min_slots: u32,
    max_slots: u32,
    /// Of the workers that are on their way.
    starting_slots: u32,
}

impl Cluster {
    pub(super) fn new(
        mut driver: Driver<DefaultHost, AnyPlacement>,
        profile: ProfileRef,
        Scenario { options, config, fleet, .. }: &Scenario,
    ) -> Result<Self> {
        driver.connect_resource_manager(driver.epoch())?;
        let elastic = options.elastic.then(|| Elastic {
            slots_per_worker: fleet.slots_per_worker,
            start_delay: options.start_delay,
            unused_timeout: millis(config.worker_idle_timeout()).min(MAX_TIME),
            min_slots: config.min_slots(),
            max_slots: config.max_slots().unwrap_or(MAX_SLOTS).min(MAX_SLOTS),
            starting_slots: 0,
        });
        Ok(Self {
            driver,
            profile,
            workers: Vec::new(),
            offering: BTreeSet::new(),
            spreads: matches!(config.placement(), AnyPlacement::Spread(_)),
            elastic,
            missing: 0,
            live_slots: 0,
            rows: 0,
        })
    }

    pub(super) fn live_slots(&self) -> u32 {
        self.live_slots
    }

    pub(super) fn handle_of(&self, worker: usize) -> Option<WorkerRef> {
        self.workers.get(worker)?.handle
    }

    fn now(&self) -> Millis {
        self.driver.now().as_millis()
    }

    pub(super) fn join(
        &mut self,
        slots: u32,
        agenda: &mut Agenda,
        record: &mut Record,
    ) -> Result<usize> {
        let position = self.workers.len();
        let handle = Some(self.driver.register(position as u64, Registration::new())?);
        let spare = (self.rows..self.rows + slots).rev().collect();
        self.workers.push(Worker { handle, slots, spare, takes_no_work: false, unused_since: 0 });
        (self.rows, self.live_slots) = (self.rows + slots, self.live_slots + slots);
        record.worker_joined(self.now(), slots);
        self.change(position, |_| {});
        self.watch_if_unused(position, agenda);
        Ok(position)
    }

    pub(super) fn finish_start(&mut self, agenda: &mut Agenda, record: &mut Record) -> Result<()> {
        let Some(elastic) = &mut self.elastic else { return Ok(()) };
        let slots = elastic.slots_per_worker;
        elastic.starting_slots -= slots;
        self.join(slots, agenda, record).map(drop)
    }

    pub(super) fn remove(&mut self, worker: usize) {
        if let Some(handle) = self.handle_of(worker) {
            self.driver.remove_worker(handle);
            self.forget(worker);
        }
    }

    /// Its running tasks may finish.
    pub(super) fn retire(&mut self, worker: usize, record: &mut Record) {
        if let Some(handle) = self.handle_of(worker) {
            self.driver.drain_worker(handle);
            self.change(worker, |worker| worker.takes_no_work = true);
            record.tell(self.now(), Kind::Worker, || format!("worker {} leaves", worker + 1));
        }
    }

    pub(super) fn drop_if_unused(&mut self, position: usize, record: &mut Record) {
        let (Some(elastic), worker) = (&self.elastic, &self.workers[position]) else { return };
        if worker.is_unused()
            && self.now() - worker.unused_since >= elastic.unused_timeout
            && self.live_slots - worker.slots >= elastic.min_slots
            && (self.missing == 0 || worker.takes_no_work)
        {
            self.remove(position);
            let text = || format!("worker {} is dropped as unused", position + 1);
            record.tell(self.now(), Kind::Worker, text);
        }
    }

    /// Polls the driver and answers it. Says whether there is more to do at this moment.
    pub(super) fn poll(&mut self, agenda: &mut Agenda, record: &mut Record) -> bool {
        let events: Vec<_> = self.driver.poll(1 << 16).collect();
        for event in events {
            match event {
                Event::Demand(demand) => {
                    self.missing = demand.profiles.iter().map(|profile| profile.missing).sum();
                }
                Event::Returned(slot) => {
                    let position = slot.worker_id as usize;
                    self.change(position, |worker| worker.spare.push(slot.id as u32));
                    self.watch_if_unused(position, agenda);
                }
                Event::WorkerLost { id, .. } => self.forget(id as usize),
                Event::WorkerBlocked { id, .. } if !self.workers[id as usize].takes_no_work => {
                    self.change(id as usize, |worker| worker.takes_no_work = true);
                    let text = || format!("worker {} is blocked as slow", id + 1);
                    record.tell(self.now(), Kind::Speculation, text);
                }
                Event::WorkerUnblocked { id, .. } => {
                    self.change(id as usize, |worker| worker.takes_no_work = false);
                }
                _ => {}
            }
        }
        self.driver.has_work() || self.offer()
    }

    /// Says whether the pool took any slot.
    fn offer(&mut self) -> bool {
        let mut wanted = self.missing;
        while let (1.., Some(&(_, position))) = (wanted, self.offering.first()) {
            let worker = &self.workers[position];
            let count = if self.spreads { 1 } else { wanted.min(worker.spare.len()) };
            let rows = worker.spare.iter().rev().take(count).map(|&row| (row.into(), ()));
            let handle = worker.handle.expect("a worker that offers is there");
            let answer = self.driver.offer(handle, &self.profile, rows).err();
            // A refusal holds for the rest of the offer too.
            let refused = answer.as_ref().map_or(&[][..], |error| error.refused());
            let taken = count - refused.len();
            self.change(position, |worker| worker.spare.truncate(worker.spare.len() - taken));
            wanted -= taken;
            match refused.first().map(|slot| slot.reason) {
                None => {}
                Some(Refusal::Draining) => self.change(position, |it| it.takes_no_work = true),
                Some(_) => break,
            }
        }
        wanted < self.missing || self.driver.has_work()
    }

    /// Starts workers for the demand that those there cannot meet. Call it when all is quiet.
    pub(super) fn grow(&mut self, agenda: &mut Agenda) {
        let now = self.now();
        let Some(elastic) = &mut self.elastic else { return };
        let below_min = elastic.min_slots.saturating_sub(self.live_slots);
        let size = elastic.slots_per_worker;
        while (elastic.starting_slots as usize) < self.missing.max(below_min as usize)
            && self.live_slots + elastic.starting_slots + size <= elastic.max_slots
            && self.rows + elastic.starting_slots + size <= MAX_SLOTS
            && self.workers.len() as u32 + elastic.starting_slots / size < MAX_WORKERS
        {
            elastic.starting_slots += size;
            agenda.plan(now + elastic.start_delay, Happening::WorkerStarted);
        }
    }

    fn watch_if_unused(&mut self, position: usize, agenda: &mut Agenda) {
        let now = self.now();
        if let (Some(elastic), true) = (&self.elastic, self.workers[position].is_unused()) {
            self.workers[position].unused_since = now;
            agenda.plan(now + elastic.unused_timeout, Happening::WorkerUnused(position));
        }
    }

    fn forget(&mut self, position: usize) {
        if self.workers[position].handle.is_some() {
            self.live_slots -= self.workers[position].slots;
            self.change(position, |worker| worker.handle = None);
        }
    }

    /// Changes a worker, and keeps its place among those that offer.
    fn change(&mut self, position: usize, change: impl FnOnce(&mut Worker)) {
        let worker = &mut self.workers[position];
        let rank = |it: &Worker| if self.spreads { it.slots - it.spare.len() as u32 } else { 0 };
        self.offering.remove(&(rank(worker), position));
        change(worker);
        if worker.handle.is_some() && !worker.takes_no_work && !worker.spare.is_empty() {
            self.offering.insert((rank(worker), position));
        }
    }
}

impl Worker {
    fn is_unused(&self) -> bool {
        self.handle.is_some() && self.spare.len() == self.slots as usize
    }
}
