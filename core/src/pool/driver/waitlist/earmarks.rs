//! The groups that are collecting slots for one of their requests.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::groups::{GroupId, RowId};
use crate::collections::IdMap;

/// How many slots are promised for each part of a request's needs.
pub(super) type Promised = SmallVec<[usize; 2]>;

pub(super) struct Collection {
    /// The request at the head of this row is the one that they are for.
    pub(super) row: RowId,
    /// Lower for a collection that began earlier.
    pub(super) since: u64,
    pub(super) promised: Promised,
}

#[derive(Default)]
pub(super) struct Earmarks {
    by_group: IdMap<GroupId, Collection>,
    by_age: BTreeMap<u64, GroupId>,
    begun: u64,
}

impl Earmarks {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_age.is_empty()
    }

    #[inline]
    pub(super) fn get(&self, group: GroupId) -> Option<&Collection> {
        self.by_group.get(group)
    }

    /// Begins a collection, or notes how far it has come.
    pub(super) fn set(&mut self, group: GroupId, row: RowId, promised: Promised) {
        if let Some(collection) = self.by_group.get_mut(group) {
            collection.promised = promised;
        } else {
            self.begun += 1;
            self.by_age.insert(self.begun, group);
            self.by_group.insert(group, Collection { row, since: self.begun, promised });
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, group: GroupId) -> Option<Promised> {
        self.get(group)?;
        let Collection { since, promised, .. } = self.by_group.remove(group)?;
        self.by_age.remove(&since);
        Some(promised)
    }

    /// The latest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (GroupId, &Collection)> {
        self.by_age.values().rev().map(|&group| (group, &self.by_group[group]))
    }
}
