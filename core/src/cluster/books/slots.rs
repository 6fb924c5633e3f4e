//! The slots that have been cut, by worker.

use std::collections::BTreeSet;
use std::ops::Index;

use super::members::MemberId;
use super::shapes::ShapeId;
use crate::cluster::fleet::{Load, WorkerId};
use crate::collections::{Id, IdMap, Slab, id};
use crate::time::Timestamp;

id! {
    /// A slot, until it is merged back.
    SlotId
}

impl SlotId {
    /// No other is less, so it can begin a range.
    pub(super) const FIRST: Self = Self(0);
}

/// Who has a slot. `try_acquire` takes a free one unseen, which shows only when the cluster wants it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cluster) enum State {
    /// Nobody.
    Idle,
    /// It is free, and part of what this client has declared.
    Kept(MemberId),
    Held {
        client: MemberId,
        is_indefinite: bool,
        claim: Option<Claim>,
    },
    /// The host has taken it. It has been retired, which is the one way to hear of its release.
    Lent,
    /// The pool decides that.
    Pooled,
}

/// Why a held slot is wanted back. Meanwhile it does not count as its holder's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cluster) enum Claim {
    /// Its room is waited for, however long that takes.
    Soft,
    /// It is preempted, with this deadline.
    Until(Timestamp),
    /// It is so long past that deadline that nobody counts on it.
    Overdue(Timestamp),
}

#[derive(Debug)]
pub(in crate::cluster) struct Slot {
    /// The pool's id for it.
    pub(in crate::cluster) name: u64,
    pub(in crate::cluster) worker: WorkerId,
    pub(in crate::cluster) shape: ShapeId,
    pub(in crate::cluster) load: Load,
    pub(in crate::cluster) number: u32,
    pub(in crate::cluster) cut_at: Timestamp,
    pub(in crate::cluster) state: State,
    /// Higher for a later change of hands.
    pub(in crate::cluster) since: u64,
}

impl Slot {
    pub(in crate::cluster) fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    pub(in crate::cluster) fn claim(&self) -> Option<Claim> {
        if let State::Held { claim, .. } = self.state { claim } else { None }
    }
}

#[derive(Default)]
struct OfWorker {
    by_number: Vec<Option<SlotId>>,
    spare_numbers: Vec<u32>,
    /// By when they fell idle.
    idle: BTreeSet<(u64, SlotId)>,
}

#[derive(Default)]
pub(in crate::cluster) struct Slots {
    slots: Slab<SlotId, Slot>,
    by_worker: IdMap<WorkerId, OfWorker>,
    /// How many have been cut. With the id it makes a name that is as good as never reused.
    cut: u32,
}

impl Slots {
    /// The slot that the pool knows by this id, unless it has been merged back.
    #[inline]
    pub(in crate::cluster) fn find(&self, name: u64) -> Option<SlotId> {
        let id = SlotId::from_number(name as u32);
        self.slots.get(id).is_some_and(|slot| slot.name == name).then_some(id)
    }

    pub(in crate::cluster) fn iter(&self) -> impl Iterator<Item = (SlotId, &Slot)> {
        self.slots.iter()
    }

    pub(in crate::cluster) fn on(&self, worker: WorkerId) -> impl Iterator<Item = (SlotId, &Slot)> {
        let ids =
            self.by_worker.get(worker).into_iter().flat_map(|it| it.by_number.iter().flatten());
        ids.map(|&id| (id, &self.slots[id]))
    }

    /// The longest idle first.
    pub(in crate::cluster) fn idle_on(
        &self,
        worker: WorkerId,
    ) -> impl DoubleEndedIterator<Item = (SlotId, &Slot)> {
        let idle = self.by_worker.get(worker).into_iter().flat_map(|it| &it.idle);
        idle.map(|&(_, id)| (id, &self.slots[id]))
    }

    /// It names and numbers the slot.
    pub(super) fn insert(&mut self, slot: Slot) -> SlotId {
        let (worker, id) = (self.by_worker.get_or_default(slot.worker), self.slots.insert(slot));
        let number = worker.spare_numbers.pop().unwrap_or_else(|| {
            worker.by_number.push(None);
            worker.by_number.len() as u32 - 1
        });
        worker.by_number[number as usize] = Some(id);
        let slot = &mut self.slots[id];
        (slot.name, slot.number) = (u64::from(self.cut) << 32 | u64::from(id.number()), number);
        self.cut = self.cut.wrapping_add(1);
        id
    }

    pub(super) fn remove(&mut self, id: SlotId) -> Slot {
        let slot = self.slots.remove(id);
        let worker = &mut self.by_worker[slot.worker];
        worker.by_number[slot.number as usize] = None;
        worker.spare_numbers.push(slot.number);
        slot
    }

    /// It has no slot.
    pub(super) fn forget(&mut self, worker: WorkerId) {
        self.by_worker.remove(worker);
    }

    pub(super) fn set_state(&mut self, id: SlotId, state: State, since: u64) {
        let slot = &mut self.slots[id];
        (slot.state, slot.since) = (state, since);
    }

    pub(super) fn count_idle(&mut self, id: SlotId, is_in: bool) {
        let Slot { worker, since, .. } = self.slots[id];
        super::toggle(&mut self.by_worker[worker].idle, (since, id), is_in);
    }
}

impl Index<SlotId> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, id: SlotId) -> &Slot {
        &self.slots[id]
    }
}
