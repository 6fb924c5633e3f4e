//! Waiting requests, grouped by what they ask for and by their clients' queue.
//!
//! Requests of one *group* are alike to the pool: if one cannot be served, none can. So a whole
//! group is passed over, or shelved, in one step. Within it each client has a *row* in order of
//! arrival, and only the request at the head of a row is ranked.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::arrivals::Arrivals;
use crate::collections::{FrontSet, IdMap, Slab, id};
use crate::fit::Needs;
use crate::pool::driver::books::{AccountId, Books, LineId, QueueId, Rank};
use crate::pool::series::Run;

id! {
    /// The waiting requests of one [`Kind`].
    GroupId
}

impl GroupId {
    /// No other is less, so it can begin a range.
    pub(super) const FIRST: Self = Self(0);
}

id! {
    /// One client's requests in one group.
    RowId
}

impl RowId {
    /// For a request that is in no row.
    pub(super) const NONE: Self = Self(u32::MAX);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) struct Kind {
    pub(in crate::pool::driver) is_indefinite: bool,
    pub(in crate::pool::driver) is_hosts: bool,
    pub(in crate::pool::driver) queue: QueueId,
    pub(in crate::pool::driver) needs: Needs,
}

struct Group {
    kind: Kind,
    /// Its rows in order, once for each part of the needs: a client that holds much of one
    /// profile may hold little of another.
    orders: SmallVec<[FrontSet<(Rank, RowId)>; 1]>,
}

struct Row {
    account: AccountId,
    group: GroupId,
    arrivals: Arrivals,
    /// For each part of the needs, the client's line and the row's place in the group's order.
    places: SmallVec<[(LineId, Rank); 1]>,
}

#[derive(Default)]
pub(super) struct Groups {
    groups: Slab<GroupId, Group>,
    by_kind: BTreeMap<Kind, GroupId>,
    rows: Slab<RowId, Row>,
    by_line: IdMap<LineId, SmallVec<[RowId; 2]>>,
}

impl Groups {
    #[inline]
    pub(super) fn find(&self, kind: &Kind) -> Option<GroupId> {
        self.by_kind.get(kind).copied()
    }

    pub(super) fn add(&mut self, kind: &Kind) -> GroupId {
        let orders = kind.needs.iter().map(|_| FrontSet::default()).collect();
        let group = self.groups.insert(Group { kind: kind.clone(), orders });
        self.by_kind.insert(kind.clone(), group);
        group
    }

    /// The group has no row.
    pub(super) fn remove(&mut self, group: GroupId) {
        self.by_kind.remove(&self.groups.remove(group).kind);
    }

    #[inline]
    pub(super) fn kind(&self, group: GroupId) -> &Kind {
        &self.groups[group].kind
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = GroupId> {
        self.by_kind.values().copied()
    }

    /// The groups of indefinite requests.
    pub(super) fn indefinite(&self) -> impl Iterator<Item = GroupId> {
        let (queue, needs) = (QueueId::ROOT, Needs::default());
        let first = Kind { is_indefinite: true, is_hosts: false, queue, needs };
        self.by_kind.range(first..).map(|(_, &group)| group)
    }

    /// The group's first row, by the order for one part of its needs.
    #[inline]
    pub(super) fn first(&self, group: GroupId, part: usize) -> Option<(Rank, RowId)> {
        self.groups[group].orders[part].first().copied()
    }

    /// All requests of the group.
    pub(super) fn arrivals(&self, group: GroupId) -> impl Iterator<Item = u64> {
        let rows = self.groups[group].orders[0].iter();
        rows.flat_map(|&(_, row)| self.rows[row].arrivals.iter())
    }

    #[inline]
    pub(super) fn rows_of(&self, line: LineId) -> &[RowId] {
        self.by_line.get(line).map_or(&[], |rows| rows)
    }

    #[inline]
    pub(super) fn group_of(&self, row: RowId) -> GroupId {
        self.rows[row].group
    }

    #[inline]
    pub(super) fn account_of(&self, row: RowId) -> AccountId {
        self.rows[row].account
    }

    #[inline]
    pub(super) fn head(&self, row: RowId) -> u64 {
        self.head_run(row).first()
    }

    /// The row's oldest request, and some that follow it without a gap. A row is never empty.
    #[inline]
    pub(super) fn head_run(&self, row: RowId) -> Run {
        self.rows[row].arrivals.head()
    }

    #[inline]
    pub(super) fn has_one_row(&self, group: GroupId) -> bool {
        self.groups[group].orders[0].len() == 1
    }

    #[inline]
    pub(super) fn rank(&self, row: RowId, part: usize) -> Rank {
        self.rows[row].places[part].1
    }

    /// The client's line for one part of the row's needs.
    pub(super) fn line_of(&self, row: RowId, part: usize) -> LineId {
        self.rows[row].places[part].0
    }

    /// Adds requests that the books count as waiting. Gives their row, and whether they are at
    /// its head.
    #[inline]
    pub(super) fn push(
        &mut self,
        group: GroupId,
        account: AccountId,
        run: Run,
        books: &Books,
    ) -> (RowId, bool) {
        let arrival = run.first();
        let needs = &self.groups[group].kind.needs;
        let line = |profile| books.line(account, profile).expect("the request is counted");
        let mut known = self.rows_of(line(needs.part(0).0)).iter().copied();
        if let Some(row) = known.find(|&row| self.group_of(row) == group) {
            self.rows[row].arrivals.insert(run);
            let is_head = self.head(row) == arrival;
            if is_head {
                self.rerank(row, books);
            }
            return (row, is_head);
        }
        let places =
            needs.profiles().map(line).map(|l| (l, books.rank(l, needs, arrival))).collect();
        let row = self.rows.insert(Row { account, group, arrivals: Arrivals::default(), places });
        self.rows[row].arrivals.insert(run);
        let orders = &mut self.groups[group].orders;
        for (order, &(line, rank)) in orders.iter_mut().zip(&self.rows[row].places) {
            order.insert((rank, row));
            match self.by_line.get_mut(line) {
                Some(rows) => rows.push(row),
                None => self.by_line.insert(line, SmallVec::new()).push(row),
            }
        }
        (row, true)
    }

    /// Takes one request out of its row, or several from its head. The row goes with its last.
    #[inline]
    pub(super) fn withdraw(&mut self, row: RowId, run: Run, books: &Books) {
        let arrivals = &mut self.rows[row].arrivals;
        let was_head = arrivals.head().first() == run.first();
        arrivals.remove(run);
        if arrivals.is_empty() {
            self.remove_row(row);
        } else if was_head {
            self.rerank(row, books);
        }
    }

    /// Gives the requests that were in it.
    pub(super) fn remove_row(&mut self, row: RowId) -> Arrivals {
        let Row { group, arrivals, places, .. } = self.rows.remove(row);
        for (order, (line, rank)) in self.groups[group].orders.iter_mut().zip(places) {
            order.remove(&(rank, row));
            let rows = &mut self.by_line[line];
            // From the end, which is where a client that closes takes them from.
            let position = rows.iter().rposition(|&other| other == row);
            rows.remove(position.expect("a row is in its lines' lists"));
            if rows.is_empty() {
                self.by_line.remove(line);
            }
        }
        arrivals
    }

    /// Moves the row to where the books now put it, and says whether that is elsewhere.
    #[inline]
    pub(super) fn rerank(&mut self, id: RowId, books: &Books) -> bool {
        let (head, row, mut has_moved) = (self.head(id), &mut self.rows[id], false);
        let Group { kind, orders } = &mut self.groups[row.group];
        for (order, (line, rank)) in orders.iter_mut().zip(&mut row.places) {
            let new = books.rank(*line, &kind.needs, head);
            if new != *rank {
                order.replace(&(*rank, id), (new, id));
                (*rank, has_moved) = (new, true);
            }
        }
        has_moved
    }

    /// Checks that each row is in its group's orders and in its lines' lists, and counts the
    /// requests.
    pub(super) fn check(&self) -> usize {
        let mut places = 0;
        for (id, row) in self.rows.iter() {
            for (order, &(line, rank)) in self.groups[row.group].orders.iter().zip(&row.places) {
                assert!(order.contains(&(rank, id)) && self.rows_of(line).contains(&id), "{id:?}");
                places += 1;
            }
        }
        let ordered = self.groups.iter().flat_map(|(_, group)| &group.orders).map(FrontSet::len);
        let listed = self.by_line.iter().map(|(_, rows)| rows.len());
        assert_eq!((ordered.sum::<usize>(), listed.sum::<usize>()), (places, places));
        self.rows.iter().map(|(_, row)| row.arrivals.iter().count()).sum()
    }
}
