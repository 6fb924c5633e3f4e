//! The asks that a maximum keeps out of the order.

use std::collections::{BTreeMap, BTreeSet};

use super::asks::{AskId, Searches};
use super::members::{MemberId, Members};
use crate::collections::Id;

/// A member, and an ask in it for more slots than its maximum leaves.
type Entry = (MemberId, AskId);

#[derive(Default)]
pub(in crate::cluster) struct Barred {
    entries: BTreeMap<Entry, Searches>,
    /// Those of queues in which somebody might have to make way.
    hopeful: BTreeSet<Entry>,
}

impl Barred {
    pub(super) fn set(&mut self, entry: Entry, is_in: bool) {
        if is_in {
            self.entries.entry(entry).or_default();
        } else {
            self.entries.remove(&entry);
            self.hopeful.remove(&entry);
        }
    }

    /// Any change to a member gives hope in the queues that it is in.
    #[inline]
    pub(super) fn note_change(&mut self, member: MemberId, members: &Members) {
        let upwards = members.upwards(member).take_while(|_| !self.entries.is_empty());
        for queue in upwards.filter(|&it| members.is_queue(it)) {
            self.hopeful.extend(self.entries.range(of(queue)).map(|it| it.0));
        }
    }

    pub(in crate::cluster) fn give_up_hope(&mut self, entry: Entry) {
        self.hopeful.remove(&entry);
    }

    #[inline]
    pub(in crate::cluster) fn at(&self, member: MemberId) -> impl Iterator<Item = Entry> {
        self.entries.range(of(member)).map(|it| *it.0)
    }

    pub(in crate::cluster) fn hopeful(&self) -> impl Iterator<Item = (Entry, &Searches)> {
        self.hopeful.iter().map(|entry| (*entry, &self.entries[entry]))
    }

    pub(super) fn searches(&mut self, entry: Entry) -> &mut Searches {
        self.entries.get_mut(&entry).expect("it is barred")
    }
}

fn of(member: MemberId) -> std::ops::RangeInclusive<Entry> {
    (member, AskId::from_number(0))..=(member, AskId::from_number(u32::MAX))
}
