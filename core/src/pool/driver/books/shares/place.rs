//! One line's share, and where its slots stand in the order.

use std::cmp::Reverse;

use crate::fit::ProfileId;
use crate::pool::driver::books::accounts::LineId;
use crate::pool::driver::books::queues::{Entry, Member, QueueId};
use crate::pool::driver::books::rank::{Level, Precedence};
use crate::pool::mailbox::ClientId;

/// What one line's share depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool::driver::books) struct Stake {
    pub(in crate::pool::driver::books) client: ClientId,
    pub(in crate::pool::driver::books) queue: QueueId,
    pub(in crate::pool::driver::books) profile: ProfileId,
    pub(in crate::pool::driver::books) weight: u32,
    pub(in crate::pool::driver::books) priority: i32,
    pub(in crate::pool::driver::books) floor: usize,
    /// The part of the floor that is no [`Layer::Pledged`].
    pub(in crate::pool::driver::books) kept: usize,
    /// Whether that part is a [`Layer::Kept`].
    pub(in crate::pool::driver::books) may_be_ousted: bool,
    pub(in crate::pool::driver::books) cap: usize,
    /// What it holds, if its client is told its share.
    pub(in crate::pool::driver::books) held: Option<usize>,
}

/// The parts of a share, in the order in which they are given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool::driver::books) enum Layer {
    /// What is above the minimum. It moves slot by slot, to anyone who comes first.
    Elastic,
    /// What the client has yet to get of its minimum. It goes whole, to one with precedence.
    Pledged,
    /// What it holds of its minimum. The same, if slots can be preempted.
    Kept,
}

impl Layer {
    pub(super) const ALL: [Self; 3] = [Self::Elastic, Self::Pledged, Self::Kept];
}

/// The place of one slot of a share, among the members of one queue. The least is handed out first.
///
/// Grants rotate between members of one level. A share must be steady instead, so the slot stays
/// with one that has been told of it and holds it, and otherwise goes to the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) precedence: Precedence,
    pub(super) level: Level,
    pub(super) is_unheld: bool,
    pub(super) age: u64,
    pub(super) profile: Reverse<ProfileId>,
    pub(super) member: Member<LineId>,
}

impl Entry for Place {
    type Leaf = LineId;

    #[inline]
    fn member(self) -> Member<LineId> {
        self.member
    }
}

impl Stake {
    /// The place of the line's slot that comes after so many.
    #[inline]
    pub(super) fn place(&self, line: LineId, slots: usize) -> Place {
        Place {
            precedence: Precedence::ordinary(self.priority),
            level: Level::new(slots, self.weight),
            is_unheld: self.held.is_none_or(|held| held <= slots),
            age: self.client.0,
            profile: Reverse(self.profile),
            member: Member::Leaf(line),
        }
    }

    /// The place of its minimum, which goes by priority and age alone.
    pub(super) fn place_of_minimum(&self, line: LineId) -> Place {
        Place { is_unheld: false, ..self.place(line, 0) }
    }

    /// The stake once that layer of its minimum has been taken.
    pub(super) fn without(self, layer: Layer) -> Self {
        let kept = if layer == Layer::Kept { 0 } else { self.kept };
        Self { floor: kept, kept, cap: kept, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) stake: Stake,
    pub(super) share: usize,
}

impl Part {
    /// The place of the slot that it would gain.
    #[inline]
    pub(super) fn gain(&self, line: LineId) -> Option<Place> {
        (self.share < self.stake.cap).then(|| self.stake.place(line, self.share))
    }

    /// The place of what it would lose of `layer`.
    #[inline]
    pub(super) fn loss(&self, line: LineId, layer: Layer) -> Option<Reverse<Place>> {
        let Self { stake, share } = self;
        let place = match layer {
            Layer::Elastic => (*share > stake.floor).then(|| stake.place(line, share - 1)),
            Layer::Pledged => (stake.floor > stake.kept).then(|| stake.place_of_minimum(line)),
            Layer::Kept => {
                (stake.may_be_ousted && stake.kept > 0).then(|| stake.place_of_minimum(line))
            }
        };
        place.map(Reverse)
    }
}
