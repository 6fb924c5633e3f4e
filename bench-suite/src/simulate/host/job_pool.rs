//! A job's own pool, as in stock Flink.
//!
//! The shared pool then plays the resource manager: each slot here is a lease there.

use std::collections::BTreeMap;
use std::task::Waker;

use anyhow::Result;
use hashbrown::HashMap;
use indexmap::IndexMap;
use slotwheel::cluster::ClusterHost;
use slotwheel::placement::AnyPlacement;
use slotwheel::{
    Cause, Client, ClientEvent, ClientOptions, Driver, Event, OwnedLease, Pool, ProfileRef,
    Request, RequestId, SlotRef, WorkerRef,
};

use super::workers::{SharedPool, Workers};
use crate::simulate::input::workload::{Millis, millis};

const POLL_BUDGET: usize = 1 << 16;

type Lease = OwnedLease<ClusterHost, AnyPlacement>;

pub(super) struct JobPool {
    pool: Pool<ClusterHost, AnyPlacement>,
    driver: Driver<ClusterHost, AnyPlacement>,
    shared: SharedPool,
    /// The job's client of the shared pool.
    broker: Client<ClusterHost, AnyPlacement>,
    /// By the id of the slot, each with the position of its line.
    leases: BTreeMap<u64, (Lease, usize)>,
    ids: HashMap<SlotRef, u64>,
    lines: IndexMap<ProfileRef, Line>,
    /// For each request that is out, the position of its line.
    asked: HashMap<RequestId, usize>,
    created: Millis,
    scan_interval: Millis,
    next_scan: Option<Millis>,
}

/// The dealings in one profile.
struct Line {
    shared_profile: ProfileRef,
    /// Oldest first, with those that have been granted.
    requests: Vec<RequestId>,
    outstanding: usize,
    /// Slots that have been idle for the timeout. The job may use them until the next scan.
    expired: Vec<u64>,
}

impl JobPool {
    /// Jobs with a lower `rank` are filled first.
    pub(super) fn new(
        workers: &Workers,
        shared: &SharedPool,
        rank: i32,
        waker: &Waker,
    ) -> Result<Self> {
        let (pool, driver) = workers.job_pool().build()?;
        let broker = shared.client_in("", ClientOptions::new().priority(-rank))?;
        broker.set_waker(waker);
        Ok(Self {
            created: pool.now().as_millis(),
            scan_interval: millis(workers.idle_timeout()).max(1),
            next_scan: None,
            pool,
            driver,
            shared: shared.clone(),
            broker,
            leases: BTreeMap::new(),
            ids: HashMap::new(),
            lines: IndexMap::new(),
            asked: HashMap::new(),
        })
    }

    pub(super) fn client(&self) -> Client<ClusterHost, AnyPlacement> {
        self.pool.client(1)
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.driver.next_deadline().map(|at| at.as_millis()).into_iter().chain(self.next_scan).min()
    }

    pub(super) fn lacks_slots(&self) -> bool {
        !self.asked.is_empty()
    }

    /// Has the job hear that the resource manager cannot find the slots that it lacks.
    pub(super) fn report_unavailable(&mut self) {
        self.driver.report_unavailable(self.driver.epoch()).expect("it is the pool's own epoch");
    }

    /// Gives the handle by which the job knows the worker, if it ever had a slot there.
    pub(super) fn lose_worker(&mut self, worker: usize) -> Option<WorkerRef> {
        self.driver
            .worker(&(worker as u64))
            .inspect(|&handle| _ = self.driver.remove_worker(handle))
    }

    /// Does all that is due, and says whether what the job asks of the shared pool has changed.
    pub(super) fn poll(&mut self, workers: &mut Workers) -> Result<bool> {
        // An offer is judged by what the job wants now.
        self.poll_own_pool(workers);
        let mut has_changed = self.receive(workers)?;
        loop {
            self.poll_own_pool(workers);
            let shortfalls = Vec::from_iter(
                self.driver
                    .profiles()
                    .map(|it| (it.profile, it.required.saturating_sub(it.booked))),
            );
            has_changed |= self.ask(shortfalls, workers)?;
            if !self.driver.has_work() {
                break;
            }
        }
        if self.next_scan.take_if(|at| *at <= self.pool.now().as_millis()).is_some() {
            let expired =
                Vec::from_iter(self.lines.values_mut().flat_map(|line| line.expired.drain(..)));
            expired.into_iter().for_each(|id| self.give_back(id));
        }
        Ok(has_changed)
    }

    fn poll_own_pool(&mut self, workers: &mut Workers) {
        loop {
            for event in Vec::from_iter(self.driver.poll(POLL_BUDGET)) {
                match event {
                    Event::Returned(slot) if slot.cause == Cause::Idle => self.expire(slot.id),
                    Event::Returned(slot) => self.give_back(slot.id),
                    Event::LeaseLost(lease) => self.give_back(lease.id),
                    Event::WorkerBlocked { id, until, .. } => workers.block(id, until),
                    _ => {}
                }
            }
            if !self.driver.has_work() {
                break;
            }
        }
    }

    fn expire(&mut self, id: u64) {
        if let Some(&(_, line)) = self.leases.get(&id) {
            self.lines[line].expired.push(id);
            let age = self.pool.now().as_millis() - self.created;
            self.next_scan =
                Some(self.created.saturating_add(age.next_multiple_of(self.scan_interval)));
        }
    }

    fn give_back(&mut self, id: u64) {
        if let Some((lease, _)) = self.leases.remove(&id) {
            self.ids.remove(&lease.slot());
            self.shared.discard(lease);
        }
    }

    fn receive(&mut self, workers: &Workers) -> Result<bool> {
        let mut has_changed = false;
        while let Some(event) = self.broker.next_event() {
            match event {
                ClientEvent::Granted { request, leases, .. } => {
                    let line = self.asked.remove(&request);
                    for lease in leases {
                        let Some(line) = line else {
                            self.shared.discard(lease);
                            continue;
                        };
                        let id = *lease.id();
                        self.lines[line].outstanding -= 1;
                        self.ids.insert(lease.slot(), id);
                        self.leases.insert(id, (lease, line));
                        self.offer(id, workers)?;
                    }
                    has_changed = true;
                }
                // One that is in the job's pool has left it with its worker.
                ClientEvent::LeaseLost { slot, .. } => {
                    self.ids.get(&slot).copied().into_iter().for_each(|id| self.give_back(id));
                }
                ClientEvent::Recalled {
                    slot,
                    cause: cause @ (Cause::Drained | Cause::Blocked),
                    ..
                } => {
                    let Some(&id) = self.ids.get(&slot) else { continue };
                    match self.pool.find(&id) {
                        Some(slot) => _ = self.driver.retire_slot(slot, cause),
                        None => self.give_back(id),
                    }
                }
                // A request that can never be met stays counted, so that it is not made again.
                _ => {}
            }
        }
        Ok(has_changed)
    }

    /// Says whether the job's pool has taken the slot.
    fn offer(&mut self, id: u64, workers: &Workers) -> Result<bool> {
        let Some((lease, _)) = self.leases.get(&id) else { return Ok(false) };
        let profile = &self.pool.profile((*lease.profile()).clone())?;
        let worker = *lease.worker_id();
        let is_taken = !lease.is_lost() && {
            let handle = self.driver.register(worker, workers.registration(worker as usize))?;
            self.driver.offer(handle, profile, [(id, lease.payload().clone())]).is_ok()
        };
        if !is_taken {
            self.give_back(id);
        }
        Ok(is_taken)
    }

    /// Brings the requests that are out in line with what the job lacks.
    fn ask(&mut self, shortfalls: Vec<(ProfileRef, usize)>, workers: &Workers) -> Result<bool> {
        let mut wanted = vec![0; self.lines.len()];
        for (profile, mut lacking) in shortfalls.into_iter().filter(|it| it.1 > 0) {
            let shared_profile = self.shared.profile((*profile).clone())?;
            let entry = self.lines.entry(profile);
            let line = entry.index();
            entry.or_insert(Line {
                shared_profile,
                requests: Vec::new(),
                outstanding: 0,
                expired: Vec::new(),
            });
            while lacking > 0
                && let Some(id) = self.lines[line].expired.pop()
            {
                lacking -= usize::from(self.offer(id, workers)?);
            }
            wanted.resize(self.lines.len(), 0);
            wanted[line] = lacking;
        }
        let mut has_changed = false;
        for (position, (line, wanted)) in self.lines.values_mut().zip(wanted).enumerate() {
            has_changed |= line.outstanding != wanted;
            while line.outstanding > wanted
                && let Some(request) = line.requests.pop()
            {
                if self.asked.remove(&request).is_some() {
                    self.broker.cancel(request);
                    line.outstanding -= 1;
                }
            }
            for _ in line.outstanding..wanted {
                let request = self.broker.request(Request::new().slots(&line.shared_profile, 1))?;
                self.asked.insert(request, position);
                line.requests.push(request);
            }
            line.outstanding = wanted;
        }
        Ok(has_changed)
    }
}

impl Drop for JobPool {
    fn drop(&mut self) {
        while let Some((_, (lease, _))) = self.leases.pop_first() {
            self.shared.discard(lease);
        }
    }
}
