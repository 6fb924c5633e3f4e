//! Looking inside the pool.

use std::fmt;

use super::books::{Books, QueueId, Summary};
use super::parts::Parts;
use crate::ids::{DefaultHost, Host, SlotRef, WorkerRef};
use crate::placement::Placement;
use crate::pool::mailbox::ClientId;
use crate::table::ProfileRef;
use crate::time::Timestamp;

/// The status names this many clients and waiting requests at most.
const LISTED: usize = 20;
const LISTED_QUEUES: usize = 200;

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
    /// The slots of it that the host and all clients demand, as far as their maxima allow.
    pub required: usize,
    /// The slots of it that requests wait for.
    pub waiting: usize,
}

impl<'driver, H: Host> SlotStatus<'driver, H> {
    /// The slot in the cell at `index`, if there is one in the pool.
    pub(super) fn at<P: Placement>(parts: &'driver Parts<H, P>, index: u32) -> Option<Self> {
        let (table, ledger) = (parts.table(), parts.records.books.ledger());
        let (cell, content) = (table.get(index)?, parts.inventory.content(index)?);
        if table.is_lost(cell) {
            return None;
        }
        let since = table.free_since(index, cell);
        let state = since.map_or(SlotState::Leased, |since| SlotState::Free { since });
        Some(SlotStatus {
            slot: table.slot_ref(index, cell),
            id: &content.id,
            payload: &content.payload,
            worker: table.worker_ref(cell),
            profile: ledger.profile(cell.class().own()),
            booking: ledger.profile(cell.class().booking()),
            state,
        })
    }
}

impl ProfileCounts {
    /// Those of each profile that has slots or demand.
    pub(super) fn all<H: Host, P: Placement>(parts: &Parts<H, P>) -> impl Iterator<Item = Self> {
        let ledger = parts.records.books.ledger();
        let counts = ledger.entries().map(|entry| Self {
            profile: entry.profile().clone(),
            slots: match **entry.profile() {
                crate::Profile::Unknown => 0,
                _ => ledger.tally().slots(entry.profile().id),
            },
            booked: entry.booked(),
            required: entry.required(),
            waiting: entry.waiting(),
        });
        counts.filter(|counts| counts.slots + counts.booked + counts.required > 0)
    }
}

pub(super) struct Status<'a, H: Host, P: Placement> {
    pub(super) parts: &'a Parts<H, P>,
    pub(super) epoch: u64,
    pub(super) is_connected: bool,
}

impl<H: Host, P: Placement> fmt::Display for Status<'_, H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Self { parts, epoch, is_connected } = self;
        let (kernel, books) = (parts.kernel(), &parts.records.books);
        let counts = kernel.gauges.snapshot(kernel.table());
        let (now, mode) = (kernel.clock.now(), kernel.mode);
        let link = if is_connected { "connected" } else { "not connected" };
        writeln!(f, "at {now}: mode {mode:?}, epoch {epoch}, resource manager {link}")?;
        let blocked = parts.inventory.blocked_count();
        writeln!(f, "workers: {} registered, {blocked} blocked", counts.workers)?;
        writeln!(
            f,
            "slots: {} ({} free, {} earmarked, {} leased), {} gone",
            counts.slots, counts.free, counts.earmarked, counts.leased, counts.gone
        )?;
        for ProfileCounts { profile, slots, booked, required, waiting } in ProfileCounts::all(parts)
        {
            write!(f, "  {profile}: {slots} slots, {booked} booked, ")?;
            writeln!(f, "{required} required, {waiting} waited for")?;
        }
        write_queues(f, books)?;
        writeln!(f, "clients: {}", books.clients().len())?;
        for Summary { client, queue, options, held, demand } in books.clients().take(LISTED) {
            write!(f, "  client {}", client.0)?;
            if queue != QueueId::ROOT {
                write!(f, " in {}", books.limits().tree().name(queue))?;
            }
            write_terms(f, options.weight, options.priority, options.max_slots)?;
            writeln!(f, ", holds {held} of {demand}")?;
        }
        write!(f, "waiting requests: {}", parts.waitlist.len())?;
        for (arrival, account, waiting) in parts.waitlist.iter().take(LISTED) {
            match books.client(account) {
                ClientId::HOST => write!(f, "\n  request {arrival} of the host")?,
                ClientId(client) => write!(f, "\n  request {arrival} of client {client}")?,
            }
            let (slots, since) = (waiting.request.len(), waiting.made_at);
            write!(f, " for {slots}, since {since}")?;
            // With a desk, only whoever serves there knows why.
            if !parts.records.outbox.has_desk() {
                write!(f, ": {}", parts.wait_reason(arrival).expect("it is waiting"))?;
            }
        }
        Ok(())
    }
}

/// Each queue under the one that it is in.
fn write_queues(f: &mut fmt::Formatter<'_>, books: &Books) -> fmt::Result {
    let tree = books.limits().tree();
    let mut queues = Vec::from_iter(tree.iter());
    queues.sort_by(|&a, &b| tree.name(a).split('.').cmp(tree.name(b).split('.')));
    if !queues.is_empty() {
        writeln!(f, "queues: {}", queues.len())?;
    }
    for queue in queues.into_iter().take(LISTED_QUEUES) {
        let (options, name) = (tree.options(queue), tree.name(queue));
        let own_name = name.rsplit_once('.').map_or(name, |(_, own)| own);
        write!(f, "{}{own_name}", "  ".repeat(tree.path(queue).count()))?;
        write_terms(f, options.weight, options.priority, options.max_slots)?;
        if options.min_slots > 0 {
            let kind = if options.lends { "guaranteed" } else { "reserved" };
            write!(f, ", {} {kind}", options.min_slots)?;
        }
        let (held, share) = books.slots_of(queue);
        writeln!(f, ", holds {held}, share {share}")?;
    }
    Ok(())
}

fn write_terms(f: &mut fmt::Formatter<'_>, weight: u32, priority: i32, max: usize) -> fmt::Result {
    write!(f, ": weight {weight}")?;
    if priority != 0 {
        write!(f, ", priority {priority}")?;
    }
    if max < usize::MAX {
        write!(f, ", at most {max}")?;
    }
    Ok(())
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
