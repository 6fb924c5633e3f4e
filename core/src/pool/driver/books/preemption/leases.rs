//! The clients' leases, and which of them are recalled for whom.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use crate::collections::IdMap;
use crate::fit::ProfileId;
use crate::pool::driver::books::accounts::LineId;
use crate::time::Timestamp;

/// One claimant may have the priority and another the guarantee. The number is even, so then the
/// first to come keeps the slot.
const MOST_TAKEOVERS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Held,
    /// Its worker's slots are recalled, so nobody else could have it.
    Leaving,
    Recalled {
        claimant: LineId,
        deadline: Timestamp,
        /// How often one claimant has taken it over from another.
        takeovers: u8,
    },
    /// Its claimant no longer needs it. Unless another does, its holder is about to be told so.
    Lapsing {
        deadline: Timestamp,
    },
    /// It is so long past its deadline that nobody counts on it.
    Overdue,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    pub(super) line: LineId,
    pub(super) state: State,
    own: ProfileId,
    /// Higher for a later grant.
    number: u64,
}

/// What one line holds, and what is recalled for it.
#[derive(Default)]
struct Row {
    /// The cells that it could lose to another, by their own profile, those that lose least first. That
    /// includes those that are recalled for it.
    takeable: BTreeMap<ProfileId, BTreeSet<(Reverse<u64>, u32)>>,
    recalled: usize,
    lapsing: usize,
    awaited: BTreeSet<(Timestamp, u32)>,
}

#[derive(Default)]
pub(super) struct Leases {
    by_cell: HashMap<u32, Lease>,
    rows: IdMap<LineId, Row>,
    by_deadline: BTreeSet<(Timestamp, u32)>,
    lapsing: BTreeSet<u32>,
    granted: u64,
}

impl Leases {
    pub(super) fn get(&self, cell: u32) -> Option<Lease> {
        self.by_cell.get(&cell).copied()
    }

    pub(super) fn begin(&mut self, cell: u32, line: LineId, own: ProfileId) {
        self.granted += 1;
        let lease = Lease { line, state: State::Held, own, number: self.granted };
        self.by_cell.insert(cell, lease);
        self.index(cell, lease, true);
    }

    pub(super) fn end(&mut self, cell: u32) -> Option<Lease> {
        self.by_cell.remove(&cell).inspect(|&lease| self.index(cell, lease, false))
    }

    /// Gives the lease as it was.
    pub(super) fn set(&mut self, cell: u32, state: State) -> Lease {
        let lease = self.by_cell.get_mut(&cell).expect("the cell is leased");
        let old = std::mem::replace(lease, Lease { state, ..*lease });
        self.index(cell, old, false);
        self.index(cell, Lease { state, ..old }, true);
        old
    }

    /// The line holds nothing, and nothing is recalled for it.
    pub(super) fn forget(&mut self, line: LineId) {
        self.rows.remove(line);
    }

    /// How many of the line's slots it has been told to give up, and still must.
    pub(super) fn recalled(&self, line: LineId) -> usize {
        self.rows.get(line).map_or(0, |row| row.recalled)
    }

    pub(super) fn has_lapsing(&self, line: LineId) -> bool {
        self.rows.get(line).is_some_and(|row| row.lapsing > 0)
    }

    /// The cells that are recalled for the line, by their deadlines.
    pub(super) fn awaited(&self, line: LineId) -> &BTreeSet<(Timestamp, u32)> {
        self.rows.get(line).map_or(const { &BTreeSet::new() }, |row| &row.awaited)
    }

    /// The profiles of the line's slots that could be recalled.
    pub(super) fn takeable(&self, line: LineId) -> impl Iterator<Item = ProfileId> {
        self.rows.get(line).into_iter().flat_map(|row| row.takeable.keys().copied())
    }

    /// The one of them, of a profile that `fits`, that is recalled already or else was granted last.
    pub(super) fn least_loss(&self, line: LineId, fits: impl Fn(ProfileId) -> bool) -> Option<u32> {
        let sets = self.rows.get(line)?.takeable.iter().filter(|(own, _)| fits(**own));
        sets.filter_map(|(_, cells)| cells.first()).min().map(|&(_, cell)| cell)
    }

    /// A recalled cell whose deadline was at `time` or before.
    pub(super) fn due_by(&self, time: Timestamp) -> Option<u32> {
        self.by_deadline.first().filter(|first| first.0 <= time).map(|first| first.1)
    }

    pub(super) fn some_lapsing(&self) -> Option<u32> {
        self.lapsing.first().copied()
    }

    /// Recounts the rows, and gives each lease.
    pub(super) fn check(&self) -> impl Iterator<Item = &Lease> {
        let count =
            |is_so: fn(State) -> bool| self.by_cell.values().filter(|l| is_so(l.state)).count();
        let sum =
            |figure: fn(&Row) -> usize| self.rows.iter().map(|(_, row)| figure(row)).sum::<usize>();
        let (awaited, lapsing) = (self.by_deadline.len(), self.lapsing.len());
        assert_eq!(
            [count(|s| matches!(s, State::Recalled { .. })), sum(|r| r.awaited.len())],
            [awaited; 2]
        );
        assert_eq!(
            [count(|s| matches!(s, State::Lapsing { .. })), sum(|r| r.lapsing)],
            [lapsing; 2]
        );
        assert_eq!(sum(|row| row.recalled), awaited + count(|state| state == State::Overdue));
        let takeable = sum(|row| row.takeable.values().map(BTreeSet::len).sum());
        let settled =
            count(|state| matches!(state, State::Recalled { takeovers: MOST_TAKEOVERS, .. }));
        assert_eq!(takeable + settled, lapsing + awaited + count(|state| state == State::Held));
        self.by_cell.values()
    }

    /// Enters the lease in the indexes, or takes it out.
    fn index(&mut self, cell: u32, Lease { line, state, own, number }: Lease, is_in: bool) {
        let count = |count: &mut usize| *count = if is_in { *count + 1 } else { *count - 1 };
        let row = self.rows.get_or_default(line);
        let (line, number) = match state {
            State::Held => (line, number),
            State::Lapsing { .. } => {
                count(&mut row.lapsing);
                toggle(&mut self.lapsing, cell, is_in);
                (line, u64::MAX)
            }
            State::Recalled { claimant, deadline, takeovers } => {
                count(&mut row.recalled);
                toggle(&mut self.by_deadline, (deadline, cell), is_in);
                toggle(&mut self.rows.get_or_default(claimant).awaited, (deadline, cell), is_in);
                if takeovers == MOST_TAKEOVERS {
                    return;
                }
                (claimant, u64::MAX)
            }
            State::Overdue => return count(&mut row.recalled),
            State::Leaving => return,
        };
        let row = &mut self.rows[line];
        let cells = row.takeable.entry(own).or_default();
        toggle(cells, (Reverse(number), cell), is_in);
        if cells.is_empty() {
            row.takeable.remove(&own);
        }
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, is_in: bool) {
    let has_changed = if is_in { set.insert(item) } else { set.remove(&item) };
    debug_assert!(has_changed);
}
