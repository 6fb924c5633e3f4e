//! The asks that a maximum keeps out of the order.

use std::collections::BTreeMap;

use super::asks::{AskId, Searches};
use super::members::{MemberId, Members};
use crate::collections::Id;

/// Each entry is a member, and an ask in it for more slots than its maximum leaves.
#[derive(Default)]
pub(in crate::cluster) struct Barred {
    /// The flag is whether the member is a queue, so that queues can be listed without the clients.
    entries: BTreeMap<(bool, MemberId, AskId), Searches>,
}

impl Barred {
    pub(super) fn set(&mut self, member: MemberId, ask: AskId, is_in: bool, members: &Members) {
        let key = (members.is_queue(member), member, ask);
        match is_in {
            true => _ = self.entries.entry(key).or_default(),
            false => _ = self.entries.remove(&key),
        }
    }

    #[inline]
    pub(in crate::cluster) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(in crate::cluster) fn at(
        &self,
        member: MemberId,
        members: &Members,
    ) -> impl Iterator<Item = AskId> {
        let key = |ask| (members.is_queue(member), member, AskId::from_number(ask));
        self.entries.range(key(0)..=key(u32::MAX)).map(|(key, _)| key.2)
    }

    pub(in crate::cluster) fn in_queues(
        &self,
    ) -> impl Iterator<Item = (MemberId, AskId, &Searches)> {
        let first = (true, MemberId::ROOT, AskId::from_number(0));
        self.entries.range(first..).map(|(key, searches)| (key.1, key.2, searches))
    }

    pub(super) fn searches(
        &mut self,
        member: MemberId,
        ask: AskId,
        members: &Members,
    ) -> &mut Searches {
        self.entries.get_mut(&(members.is_queue(member), member, ask)).expect("it is barred")
    }
}
