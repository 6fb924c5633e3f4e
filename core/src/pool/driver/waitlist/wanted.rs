//! Which requirements somebody is in line for, so that their gates must be closed.
//!
//! A queue passes its members' requirements on to its parent only while it is in the order. So one
//! that is at its maximum keeps no slot from the host, and reaching it costs nothing for each member.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::collections::IdMap;
use crate::fit::{PerProfile, ProfileId};
use crate::pool::driver::books::{QueueId, Tree};

#[derive(Clone, Copy, Debug)]
struct Count {
    profile: ProfileId,
    members: u32,
    is_passed_on: bool,
}

#[derive(Default)]
pub(super) struct Wanted {
    /// The members of the root that want each profile, and the sum of those.
    in_root: PerProfile<u32>,
    all: usize,
    /// By rising profile.
    in_queues: IdMap<QueueId, SmallVec<[Count; 1]>>,
}

impl Wanted {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all == 0
    }

    #[inline]
    pub(super) fn has(&self, profile: ProfileId) -> bool {
        self.in_root.of(profile) > 0
    }

    /// Counts one more member of the root for `profile`, or one less. Says whether its gate must move.
    #[inline]
    pub(super) fn count_in_root(&mut self, profile: ProfileId, is_more: bool) -> bool {
        let members = self.in_root.get_mut(profile);
        (*members, self.all) =
            if is_more { (*members + 1, self.all + 1) } else { (*members - 1, self.all - 1) };
        *members == u32::from(is_more)
    }

    /// The same for another queue, which must then [pass that on](Self::pass_on).
    pub(super) fn count(&mut self, queue: QueueId, profile: ProfileId, is_more: bool) {
        let counts = self.in_queues.get_or_default(queue);
        match counts.binary_search_by_key(&profile, |count| count.profile) {
            Ok(at) if is_more => counts[at].members += 1,
            Ok(at) => counts[at].members -= 1,
            Err(at) => counts.insert(at, Count { profile, members: 1, is_passed_on: false }),
        }
    }

    /// Gives the profiles that the queue's parent must count it for, or no longer.
    pub(super) fn pass_on(
        &mut self,
        queue: QueueId,
        is_in_order: bool,
    ) -> SmallVec<[(ProfileId, bool); 2]> {
        let mut changes = SmallVec::new();
        if let Some(counts) = self.in_queues.get_mut(queue) {
            counts.retain(|Count { profile, members, is_passed_on }| {
                if *is_passed_on != (is_in_order && *members > 0) {
                    *is_passed_on = !*is_passed_on;
                    changes.push((*profile, *is_passed_on));
                }
                *members > 0
            });
        }
        changes
    }

    /// Compares the counts with the queue and a profile of each group that is in line.
    pub(super) fn check(&self, tree: &Tree, groups: impl Iterator<Item = (QueueId, ProfileId)>) {
        let counts = || {
            self.in_queues.iter().flat_map(|(queue, counts)| counts.iter().map(move |c| (queue, c)))
        };
        let passed = counts()
            .filter(|(_, c)| c.is_passed_on)
            .map(|(queue, c)| (tree.parent(queue), c.profile));
        let mut recount = BTreeMap::new();
        groups.chain(passed).for_each(|key| *recount.entry(key).or_insert(0) += 1);
        let in_root =
            self.in_root.iter().map(|(profile, &members)| ((QueueId::ROOT, profile), members));
        let kept =
            counts().map(|(queue, count)| ((queue, count.profile), count.members)).chain(in_root);
        assert_eq!(
            BTreeMap::from_iter(kept.filter(|count| count.1 > 0)),
            recount,
            "who is in line"
        );
    }
}
