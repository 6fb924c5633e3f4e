//! The demand that maxima rule out, so that the pool neither asks for slots nor keeps any for it.
//!
//! A maximum is applied to each profile by itself. Which profile will get the room is not known, and
//! asking for too few of one could leave a request waiting for ever.

use std::array;
use std::collections::BTreeMap;

use super::tree::{QueueId, Tree};
use crate::collections::IdMap;
use crate::fit::{PerProfile, ProfileId};
use crate::pool::driver::books::accounts::LineId;

/// What no maximum takes away, as what is held; what is held or waited for; that with what is expected;
/// and all demand.
pub(in crate::pool::driver::books) type Wants = [usize; 4];

/// The part of each of the last three that no maximum allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::pool::driver::books) struct Withheld {
    pub(in crate::pool::driver::books) waiting: usize,
    pub(in crate::pool::driver::books) awaited: usize,
    pub(in crate::pool::driver::books) demand: usize,
}

/// Before and after a maximum.
#[derive(Clone, Copy, Default)]
struct Row {
    inside: Wants,
    outside: Wants,
}

#[derive(Default)]
pub(in crate::pool::driver::books) struct Caps {
    lines: IdMap<LineId, Row>,
    queues: BTreeMap<(QueueId, ProfileId), Row>,
    /// The sums over all lines, before any maximum and after all.
    totals: PerProfile<Row>,
}

fn capped(wants: Wants, max: usize) -> Wants {
    wants.map(|slots| slots.min(max.max(wants[0])))
}

fn replace(sum: &mut Wants, old: Wants, new: Wants) {
    *sum = array::from_fn(|figure| sum[figure] - old[figure] + new[figure]);
}

impl Caps {
    pub(in crate::pool::driver::books) fn withheld(&self, profile: ProfileId) -> Withheld {
        let Row { inside, outside } = self.totals.of(profile);
        let [waiting, awaited, demand] = [1, 2, 3].map(|figure| inside[figure] - outside[figure]);
        Withheld { waiting, awaited, demand }
    }

    /// Sets what a line wants, whose client has this `max`.
    pub(in crate::pool::driver::books) fn set(
        &mut self,
        tree: &Tree,
        (line, queue, profile): (LineId, QueueId, ProfileId),
        wants: Wants,
        max: usize,
    ) {
        let (old, new) = (self.lines.remove(line).unwrap_or_default(), capped(wants, max));
        if wants != Wants::default() {
            self.lines.insert(line, Row { inside: wants, outside: new });
        }
        replace(&mut self.totals.get_mut(profile).inside, old.inside, wants);
        self.pass_up(tree, (queue, profile), old.outside, new);
    }

    /// Takes in the queue's new maximum, and gives the profiles that are wanted in it.
    pub(in crate::pool::driver::books) fn refresh(
        &mut self,
        tree: &Tree,
        queue: QueueId,
    ) -> Vec<ProfileId> {
        let rows = self.queues.range((queue, ProfileId::UNKNOWN)..=(queue, ProfileId(u16::MAX)));
        let profiles = Vec::from_iter(rows.map(|(&(_, profile), _)| profile));
        profiles.iter().for_each(|&profile| self.pass_up(tree, (queue, profile), [0; 4], [0; 4]));
        profiles
    }

    fn pass_up(
        &mut self,
        tree: &Tree,
        (queue, profile): (QueueId, ProfileId),
        mut old: Wants,
        mut new: Wants,
    ) {
        for queue in tree.path(queue) {
            let row = self.queues.entry((queue, profile)).or_default();
            replace(&mut row.inside, old, new);
            (old, new) = (row.outside, capped(row.inside, tree.options(queue).max_slots));
            row.outside = new;
            if row.inside == Wants::default() {
                self.queues.remove(&(queue, profile));
            }
        }
        replace(&mut self.totals.get_mut(profile).outside, old, new);
    }
}
