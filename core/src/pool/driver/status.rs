//! Looking inside the pool.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;

use super::state::{Driver, ResourceManager};
use crate::ids::{DefaultHost, Host, SlotRef, WorkerRef};
use crate::placement::Placement;
use crate::pool::mailbox::ClientId;
use crate::table::{LOST, ProfileRef, State};
use crate::time::Timestamp;

/// The status names this many clients and waiting requests at most.
const LISTED: usize = 20;

/// Whether a slot is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SlotState {
    /// Nobody holds it.
    Free {
        /// When it was offered, restored or last released.
        since: Timestamp,
    },
    /// It is held, or has been released to the driver, which has not polled since.
    Leased,
}

/// One slot in the pool, at the moment when it was looked at.
#[non_exhaustive]
pub struct SlotStatus<'driver, H: Host = DefaultHost> {
    /// Its handle.
    pub slot: SlotRef,
    /// The host's id for it.
    pub id: &'driver H::SlotId,
    /// What was offered with it.
    pub payload: &'driver H::Payload,
    /// Its worker.
    pub worker: WorkerRef,
    /// Its own profile.
    pub profile: &'driver ProfileRef,
    /// The requirement that it is counted under. On request, that is its own profile.
    pub booking: &'driver ProfileRef,
    /// Whether it is held.
    pub state: SlotState,
}

/// The pool's figures for one profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileCounts {
    /// The profile.
    pub profile: ProfileRef,
    /// The slots that have it as their own.
    pub slots: usize,
    /// The slots that are booked to it.
    pub booked: usize,
    /// The slots of it that the host and all clients demand.
    pub required: usize,
    /// The slots of it that requests wait for.
    pub waiting: usize,
}

impl<H: Host, P: Placement> Driver<H, P> {
    /// The current registration of the worker called `id`.
    pub fn worker<Q>(&self, id: &Q) -> Option<WorkerRef>
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.roster.by_id.get(id).map(|&index| self.worker_ref(index))
    }

    /// The host's id of `worker`, if it is still registered.
    pub fn worker_id(&self, worker: WorkerRef) -> Option<&H::WorkerId> {
        self.resolve(worker).map(|index| self.id_of_worker(index))
    }

    /// All registered workers.
    pub fn workers(&self) -> impl Iterator<Item = WorkerRef> {
        self.roster.registered().map(|index| self.worker_ref(index))
    }

    /// Whether the worker called `id` is on the blocklist.
    pub fn is_blocked<Q>(&self, id: &Q) -> bool
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.blocklist.contains_key(id)
    }

    /// The slot that `slot` names, if it is in the pool.
    pub fn slot(&self, slot: SlotRef) -> Option<SlotStatus<'_, H>> {
        self.slot_at(slot.index).filter(|status| status.slot == slot)
    }

    /// The slots of `worker`.
    pub fn slots_of(&self, worker: WorkerRef) -> impl Iterator<Item = SlotStatus<'_, H>> {
        let workers = &self.kernel().table().workers;
        let extents = self.resolve(worker).into_iter().flat_map(|index| workers.extents(index));
        extents.flat_map(|(_, cells)| cells).filter_map(|index| self.slot_at(index))
    }

    /// The figures of each profile that has slots or demand, as of the last poll or offer.
    pub fn profiles(&self) -> impl Iterator<Item = ProfileCounts> {
        let counts = self.ledger.entries().map(|entry| ProfileCounts {
            profile: entry.profile.clone(),
            slots: match *entry.profile {
                crate::Profile::Unknown => 0,
                _ => self.ledger.existing.of(entry.profile.id),
            },
            booked: entry.booked,
            required: entry.required(),
            waiting: entry.waiting,
        });
        counts.filter(|counts| counts.slots + counts.booked + counts.required > 0)
    }

    /// A few lines on the pool, for a person to read. Their wording may change.
    pub fn status(&self) -> impl fmt::Display {
        Status(self)
    }

    fn slot_at(&self, index: u32) -> Option<SlotStatus<'_, H>> {
        let table = self.kernel().table();
        let cell = table.get(index)?;
        let (word, since) = loop {
            // The stamp is only a time while the slot stays free.
            let (word, stamp) = (cell.word(), cell.stamp());
            if !word.is(State::Free) || cell.word() == word {
                break (word, stamp);
            }
        };
        if word.is(State::Vacant) || word.has(LOST) {
            return None;
        }
        // SAFETY: the cell is filled, and the driver cannot empty it while it is borrowed.
        let content = unsafe { self.kernel().store.content(index) };
        Some(SlotStatus {
            slot: table.slot_ref(index, cell),
            id: &content.id,
            payload: &content.payload,
            worker: table.worker_ref(cell),
            profile: &self.ledger.entry(cell.class().own()).profile,
            booking: &self.ledger.entry(cell.class().booking()).profile,
            state: if word.is(State::Free) { SlotState::Free { since } } else { SlotState::Leased },
        })
    }
}

struct Status<'a, H: Host, P: Placement>(&'a Driver<H, P>);

impl<H: Host, P: Placement> fmt::Display for Status<'_, H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (driver, kernel) = (self.0, self.0.kernel());
        let counts = kernel.gauges.snapshot(kernel.table());
        let link = match driver.resource_manager {
            ResourceManager::Connected { .. } => "connected",
            ResourceManager::Disconnected => "not connected",
        };
        let (mode, epoch) = (kernel.mode, driver.epoch);
        writeln!(f, "at {}: mode {mode:?}, epoch {epoch}, resource manager {link}", driver.now())?;
        writeln!(f, "workers: {} registered, {} blocked", counts.workers, driver.blocklist.len())?;
        writeln!(
            f,
            "slots: {} ({} free, {} earmarked, {} leased), {} gone",
            counts.slots, counts.free, counts.earmarked, counts.leased, counts.gone
        )?;
        for ProfileCounts { profile, slots, booked, required, waiting } in driver.profiles() {
            write!(f, "  {profile}: {slots} slots, {booked} booked, ")?;
            writeln!(f, "{required} required, {waiting} waited for")?;
        }
        writeln!(f, "clients: {}", driver.links.len())?;
        for &client in driver.links.keys().take(LISTED) {
            let account = driver.accounts.get(client);
            let demand: usize = account.lines.values().map(|line| line.demand()).sum();
            let (weight, held) = (account.weight, account.held);
            writeln!(f, "  client {}: weight {weight}, holds {held} of {demand}", client.0)?;
        }
        write!(f, "waiting requests: {}", driver.requests.len())?;
        for arrival in driver.arrivals().into_iter().take(LISTED) {
            let waiting = &driver.requests[&arrival];
            match waiting.client {
                ClientId::HOST => write!(f, "\n  request {arrival} of the host")?,
                ClientId(client) => write!(f, "\n  request {arrival} of client {client}")?,
            }
            let (slots, since) = (waiting.submission.request.len(), waiting.submission.made_at);
            write!(f, " for {slots}, since {since}: {}", driver.reason_of(arrival))?;
        }
        Ok(())
    }
}

impl<H: Host> fmt::Debug for SlotStatus<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotStatus")
            .field("id", self.id)
            .field("worker", &self.worker)
            .field("profile", self.profile)
            .field("booking", self.booking)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}
