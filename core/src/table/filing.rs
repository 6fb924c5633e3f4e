//! Where a filed cell is, as its link records it.

use super::cell::Cell;
use super::geometry::{self, NONE};

const VALUE_BITS: u32 = 30;
const VALUE_MASK: u32 = (1 << VALUE_BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Filing {
    /// In no list, or on its way to that of the unfiled cells.
    Nowhere,
    /// Among its shard's unfiled cells, before the cell of this index.
    Unfiled(u32),
    /// On the wheel. Any timer for the cell with another ticket is dead.
    Wheel(Ticket),
    /// At this position of its class's overdue list.
    Overdue(usize),
}

/// The low bits of a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u32);

impl Ticket {
    /// Deadlines that lie within this many ticks of each other compare correctly.
    pub(crate) const HORIZON: u64 = 1 << (VALUE_BITS - 2);

    #[inline]
    pub(crate) fn of(deadline: u64) -> Self {
        Self(deadline as u32 & VALUE_MASK)
    }

    #[inline]
    pub(crate) fn is_no_later_than(self, other: Self) -> bool {
        other.0.wrapping_sub(self.0) & VALUE_MASK <= VALUE_MASK / 2
    }
}

impl Filing {
    #[inline]
    pub(crate) fn of(cell: &Cell, index: u32) -> Self {
        let link = cell.link();
        match (link >> VALUE_BITS, link & VALUE_MASK) {
            (0, _) => Self::Nowhere,
            (1, VALUE_MASK) => Self::Unfiled(NONE),
            (1, position) => Self::Unfiled(geometry::join(geometry::split(index).0, position)),
            (2, ticket) => Self::Wheel(Ticket(ticket)),
            (_, position) => Self::Overdue(position as usize),
        }
    }

    #[inline]
    pub(crate) fn write_to(self, cell: &Cell) {
        let (tag, value) = match self {
            Self::Nowhere => (0, 0),
            Self::Unfiled(NONE) => (1, VALUE_MASK),
            Self::Unfiled(next) => (1, geometry::split(next).1),
            Self::Wheel(ticket) => (2, ticket.0),
            Self::Overdue(position) => (3, position as u32),
        };
        cell.set_link(tag << VALUE_BITS | value);
    }
}
