//! The operations of Flink's declarative slot pool, on the kernel.

mod exports;
mod occupancy;
mod profiles;
mod ranking;
#[cfg(test)]
mod tests;

use std::time::Duration;

use hashbrown::HashMap;
use slotwheel::placement::FirstFree;
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{
    Cause, Driver, Event, Mode, OwnedLease, Pool, Profile, ProfileRef, Registration, ReserveError,
    SlotState, SlotStatus, WorkerRef,
};

use self::occupancy::{Load, Occupancy};
use self::profiles::{ProfileNumber, Profiles};
use self::ranking::Host;
use crate::error::{Error, Result};

/// The two halves of Flink's id. A `u128` would pad every slot to its alignment.
pub(crate) type AllocationId = [u64; 2];
/// Where Java keeps a slot's object.
pub(crate) type Handle = u32;

type Flink = (String, AllocationId, Handle);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) id: AllocationId,
    pub(crate) profile: ProfileNumber,
    pub(crate) handle: Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Refused = 0,
    Added = 1,
    /// The pool has this id already, under another handle.
    Known = 2,
}

/// A slot that has been freed or has left the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Released {
    pub(crate) handle: Handle,
    /// The requirement that it was reserved for, unless it was free.
    pub(crate) served: Option<ProfileNumber>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Demand {
    pub(crate) profile: ProfileNumber,
    pub(crate) required: usize,
    pub(crate) booked: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) free: u64,
    pub(crate) accepted: u64,
    pub(crate) reserved: u64,
    pub(crate) expired: u64,
    pub(crate) held: u64,
}

pub(crate) struct SlotPool {
    pool: Pool<Flink, FirstFree>,
    driver: Driver<Flink, FirstFree>,
    /// Every call that stamps or expires a slot brings the time, from Java's one clock.
    clock: ManualClock,
    leases: HashMap<AllocationId, (OwnedLease<Flink, FirstFree>, ProfileNumber)>,
    profiles: Profiles,
    occupancy: Occupancy,
    reserved: u64,
    expired: u64,
}

impl SlotPool {
    pub(crate) fn new(idle_timeout: Duration) -> Result<Self> {
        let clock = ManualClock::new();
        let (pool, driver) = Pool::builder()
            .host::<Flink>()
            .placement(FirstFree)
            .mode(Mode::Declared)
            .clock(clock.clone())
            .idle_timeout(idle_timeout)
            // The JobMaster watches the heartbeats, and makes every call from one thread.
            .heartbeat_timeout(Duration::MAX)
            .shards(1)
            .build()?;
        let (leases, profiles, occupancy) = Default::default();
        Ok(Self { pool, driver, clock, leases, profiles, occupancy, reserved: 0, expired: 0 })
    }

    /// Adds to demand, which stays within what a Java `int` can count. With `replace`, it starts
    /// from none.
    pub(crate) fn change_demand(
        &mut self,
        changes: &[(ProfileNumber, i64)],
        replace: bool,
    ) -> Result<()> {
        let profiles = self.resolve(changes.iter().map(|&(profile, _)| profile))?;
        if replace {
            for counts in self.driver.profiles().collect::<Vec<_>>() {
                self.driver.set_demand(&counts.profile, 0);
            }
        }
        for (profile, &(_, change)) in profiles.iter().zip(changes) {
            let slots = (self.driver.demand(profile) as i64).saturating_add(change);
            self.driver.set_demand(profile, slots.clamp(0, i32::MAX.into()) as usize);
        }
        Ok(())
    }

    pub(crate) fn demand(&self) -> impl Iterator<Item = Demand> {
        self.driver.profiles().map(|counts| Demand {
            profile: self.profiles.number_of(&counts.profile),
            required: counts.required,
            booked: counts.booked,
        })
    }

    pub(crate) fn offer(
        &mut self,
        (worker, host): (String, Host),
        offers: &[Offer],
        accept_all: bool,
        now: Timestamp,
    ) -> Result<Vec<Verdict>> {
        let runs = || offers.chunk_by(|a, b| a.profile == b.profile);
        let profiles = self.resolve(runs().map(|run| run[0].profile))?;
        self.clock.advance_to(now);
        let worker = self.driver.register(worker, Registration::new())?;
        self.occupancy.locate(worker, host);
        self.driver.accept_all_offers(accept_all);

        let mut verdicts = Vec::with_capacity(offers.len());
        for (run, profile) in runs().zip(&profiles) {
            // A refusal is no failure, and shows in the verdicts.
            let _ = self.driver.offer(worker, profile, run.iter().map(|o| (o.id, o.handle)));
            verdicts.extend(run.iter().map(|offer| match self.handle(offer.id) {
                None => Verdict::Refused,
                Some(handle) if handle == offer.handle => Verdict::Added,
                Some(_) => Verdict::Known,
            }));
        }
        let added = verdicts.iter().filter(|&&verdict| verdict == Verdict::Added).count();
        self.occupancy.update(worker, |load| load.free += added as u32);
        self.dismiss_if_empty(worker);
        Ok(verdicts)
    }

    /// From now on [`pick`](Self::pick) favours the workers that are least used.
    pub(crate) fn spread(&mut self) {
        self.occupancy.spread();
    }

    /// A free slot that Flink would score highest. A worker or a host counts as often as it is preferred.
    pub(crate) fn pick(
        &mut self,
        requirement: ProfileNumber,
        workers: &[String],
        hosts: &[Host],
    ) -> Result<Option<Handle>> {
        let wanted = self.profiles.get(requirement, |profile| self.pool.profile(profile))?;
        let fitting = |worker| {
            let mut free = self.driver.slots_of(worker).filter(|it| it.state != SlotState::Leased);
            free.find(|slot| slot.profile.fits(wanted)).map(|slot| *slot.payload)
        };
        let preferred = workers.iter().filter_map(|id| self.driver.worker(id));
        Ok(self.occupancy.best(preferred, hosts, fitting))
    }

    /// Gives the slot's handle, and whether rebooking it has changed demand.
    pub(crate) fn reserve(
        &mut self,
        id: AllocationId,
        requirement: ProfileNumber,
    ) -> Result<(Handle, bool)> {
        let refused =
            |cause| Error::Reserve { id: u128::from(id[0]) << 64 | u128::from(id[1]), cause };
        let profile = self.profiles.get(requirement, |profile| self.pool.profile(profile))?;
        let status = self.pool.find(&id).and_then(|slot| self.driver.slot(slot));
        let SlotStatus { slot, worker, booking, payload: &handle, .. } =
            status.ok_or_else(|| refused(ReserveError::Gone))?;
        let moves_demand = booking != profile && **booking != Profile::Any;
        // Read before the claim's fence, so that this cache miss overlaps the others.
        let Load { free, reserved } = self.occupancy.load(worker);

        let lease = self.driver.reserve(slot, profile).map_err(refused)?;
        self.leases.insert(id, (lease, requirement));
        self.occupancy
            .update(worker, |load| *load = Load { free: free - 1, reserved: reserved + 1 });
        self.reserved += 1;
        Ok((handle, moves_demand))
    }

    /// Does nothing unless the slot is reserved.
    pub(crate) fn free(&mut self, id: AllocationId, now: Timestamp) -> Option<Released> {
        let (lease, served) = self.leases.remove(&id)?;
        // Dropping the lease stamps the slot.
        self.clock.advance_to(now);
        self.occupancy.update(lease.worker(), |load| {
            load.reserved -= 1;
            load.free += 1;
        });
        Some(Released { handle: *lease.payload(), served: Some(served) })
    }

    pub(crate) fn remove_slot(&mut self, id: AllocationId) -> Vec<Released> {
        if let Some(slot) = self.pool.find(&id) {
            self.driver.remove_slot(slot);
        }
        self.collect_departures(0)
    }

    pub(crate) fn remove_worker(&mut self, worker: &str) -> Vec<Released> {
        if let Some(worker) = self.driver.worker(worker) {
            self.driver.remove_worker(worker);
        }
        self.collect_departures(0)
    }

    /// Takes out the surplus slots that are due, looking at about `budget` of them.
    pub(crate) fn expire(&mut self, now: Timestamp, budget: usize) -> Vec<Released> {
        self.clock.advance_to(now);
        self.collect_departures(budget)
    }

    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.driver.next_deadline()
    }

    pub(crate) fn handle(&self, id: AllocationId) -> Option<Handle> {
        self.status(id).map(|status| *status.payload)
    }

    pub(crate) fn free_since(&self, id: AllocationId) -> Option<Timestamp> {
        match self.status(id)?.state {
            SlotState::Free { since } => Some(since),
            _ => None,
        }
    }

    pub(crate) fn load(&self, worker: &str) -> Load {
        self.driver.worker(worker).map(|worker| self.occupancy.load(worker)).unwrap_or_default()
    }

    pub(crate) fn slots_of(&self, worker: &str) -> impl Iterator<Item = Handle> {
        let slots = self.driver.worker(worker).map(|worker| self.driver.slots_of(worker));
        slots.into_iter().flatten().map(|status| *status.payload)
    }

    /// The free slots of whole workers from `cursor` on, until there are `enough`, and the cursor
    /// at which any others follow.
    pub(crate) fn free_slots(&self, cursor: usize, enough: usize) -> (Vec<Handle>, Option<usize>) {
        let mut handles = Vec::new();
        for worker in self.occupancy.with_free_slots(cursor) {
            if handles.len() >= enough {
                return (handles, Some(worker.index()));
            }
            let free = self.driver.slots_of(worker).filter(|slot| slot.state != SlotState::Leased);
            handles.extend(free.map(|slot| *slot.payload));
        }
        (handles, None)
    }

    pub(crate) fn totals(&self) -> Totals {
        let counts = self.pool.counts();
        Totals {
            free: counts.free as u64,
            accepted: counts.accepted,
            reserved: self.reserved,
            expired: self.expired,
            held: (counts.free + self.leases.len()) as u64,
        }
    }

    fn status(&self, id: AllocationId) -> Option<SlotStatus<'_, Flink>> {
        self.driver.slot(self.pool.find(&id)?)
    }

    /// All at once, so that a call which names too many profiles changes nothing.
    fn resolve(&mut self, numbers: impl Iterator<Item = ProfileNumber>) -> Result<Vec<ProfileRef>> {
        let intern = |profile| self.pool.profile(profile);
        numbers.map(|number| Ok(self.profiles.get(number, intern)?.clone())).collect()
    }

    /// With a budget of zero, nothing expires.
    fn collect_departures(&mut self, budget: usize) -> Vec<Released> {
        let mut departures = Vec::new();
        let mut event = self.driver.poll(budget).next();
        while let Some(current) = event {
            departures.extend(self.note_departure(current));
            event = self.driver.poll(0).next();
        }
        departures
    }

    fn note_departure(&mut self, event: Event<Flink>) -> Option<Released> {
        let (worker, released) = match event {
            Event::Returned(slot) => {
                self.expired += u64::from(slot.cause == Cause::Idle);
                self.occupancy.update(slot.worker(), |load| load.free -= 1);
                (slot.worker(), Released { handle: slot.payload, served: None })
            }
            Event::LeaseLost(lost) => {
                let (lease, served) = self.leases.remove(&lost.id)?;
                self.occupancy.update(lease.worker(), |load| load.reserved -= 1);
                (lease.worker(), Released { handle: *lease.payload(), served: Some(served) })
            }
            _ => return None,
        };
        self.dismiss_if_empty(worker);
        Some(released)
    }

    /// Flink's pool knows a worker only by its slots, and is not always told when it has gone.
    fn dismiss_if_empty(&mut self, worker: WorkerRef) {
        if self.occupancy.load(worker) == Load::default() {
            self.driver.remove_worker(worker);
        }
    }
}
