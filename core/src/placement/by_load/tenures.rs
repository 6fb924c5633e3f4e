//! The driver's notes on which members still have slots, and which are waiting to go.

use std::collections::VecDeque;

/// How many waiting members one hook looks at. It adds one at most, so the queue drains.
const RETRIES: usize = 2;

/// What a member's record is in use for.
#[derive(Clone, Copy, Default)]
pub(super) struct Pair {
    pub(super) worker: u32,
    pub(super) class: u32,
}

#[derive(Clone, Copy, Default)]
struct Tenure {
    pair: Pair,
    slots: u32,
    is_queued: bool,
}

#[derive(Default)]
pub(super) struct Tenures {
    by_member: Vec<Tenure>,
    /// Members that lost their last slot, and that a hook on another thread may not be done with.
    leaving: VecDeque<u32>,
}

impl Tenures {
    pub(super) fn add_slot(&mut self, member: u32, pair: Pair) {
        let member = member as usize;
        if self.by_member.len() <= member {
            self.by_member.resize(member + 1, Tenure::default());
        }
        self.by_member[member].pair = pair;
        self.by_member[member].slots += 1;
    }

    pub(super) fn remove_slot(&mut self, member: u32) {
        let tenure = &mut self.by_member[member as usize];
        tenure.slots -= 1;
        if tenure.slots == 0 && !tenure.is_queued {
            tenure.is_queued = true;
            // At the front, since nearly always it can go at once.
            self.leaving.push_front(member);
        }
    }

    /// Offers `retire` a few members without slots. Those that it refuses are offered again later.
    pub(super) fn retire_some(&mut self, mut retire: impl FnMut(u32, Pair) -> bool) {
        for _ in 0..RETRIES.min(self.leaving.len()) {
            let Some(member) = self.leaving.pop_front() else { return };
            let tenure = &mut self.by_member[member as usize];
            tenure.is_queued = tenure.slots == 0 && !retire(member, tenure.pair);
            if tenure.is_queued {
                self.leaving.push_back(member);
            }
        }
    }
}
