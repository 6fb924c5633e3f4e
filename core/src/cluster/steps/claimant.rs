//! Those who are first in line and cannot be served, for lack of room or because of a maximum.

use crate::cluster::books::{AskId, Books, MemberId, Path};
use crate::cluster::fleet::WorkerId;
use crate::time::Timestamp;

/// They are in the order of their turns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claimant {
    pub(super) path: Path,
    pub(super) ask: AskId,
    /// The member whose maximum is in its way.
    pub(super) bar: Option<MemberId>,
}

impl Claimant {
    pub(super) fn client(&self) -> MemberId {
        self.path[self.path.len() - 1].member
    }

    /// How much of its path leads down to its bar, if it has one.
    pub(super) fn depth_of_bar(&self) -> usize {
        self.path.iter().position(|rank| Some(rank.member) == self.bar).map_or(0, |it| it + 1)
    }

    /// Whether any of its slots could be on one of these workers.
    pub(super) fn could_use(&self, workers: &[WorkerId], books: &Books) -> bool {
        let parts = &books.asks[self.ask].wish().parts;
        workers.iter().any(|&worker| parts.iter().any(|it| books.could_hold(worker, it.0)))
    }

    fn first(books: &Books, ask: AskId) -> Option<Self> {
        Some(Self { path: books.order.first(books.asks.ladder(ask))?, ask, bar: None })
    }

    fn barred(books: &Books, (member, ask): (MemberId, AskId)) -> Option<Self> {
        let path = books.order.first_in(member, books.asks.ladder(ask), &books.members)?;
        Some(Self { path, ask, bar: Some(member) })
    }
}

/// Those who would lose to the one at `path`, if that were served now.
pub(super) fn ahead_of(books: &Books, path: &Path) -> Vec<Claimant> {
    let barred = path.iter().flat_map(|rank| books.order.barred().at(rank.member));
    let all = stuck(books).chain(barred.filter_map(|it| Claimant::barred(books, it)));
    in_order(all.filter(|it| it.path < *path))
}

/// Those who lack room.
pub(super) fn stuck_in_order(books: &Books) -> Vec<Claimant> {
    in_order(stuck(books))
}

/// Those who might take slots from others.
pub(super) fn all(books: &Books, now: Timestamp) -> Vec<Claimant> {
    let due = books.order.barred().hopeful().filter(|it| it.1.taking.is_due(books.changes(), now));
    in_order(stuck(books).chain(due.filter_map(|it| Claimant::barred(books, it.0))))
}

/// When one of those is due for a search that was put off.
pub(super) fn next_deadline(books: &Books) -> Option<Timestamp> {
    let Books { asks, order, .. } = books;
    let stuck = asks.stuck_ones().filter(|it| order.has_any(asks.ladder(it.0)));
    let searches =
        stuck.map(|it| asks[it.0].searches()).chain(order.barred().hopeful().map(|it| it.1));
    searches.filter_map(|it| it.taking.due(books.changes())).min()
}

fn stuck(books: &Books) -> impl Iterator<Item = Claimant> {
    books.asks.stuck_ones().filter_map(|(ask, _)| Claimant::first(books, ask))
}

fn in_order(claimants: impl Iterator<Item = Claimant>) -> Vec<Claimant> {
    let mut claimants = Vec::from_iter(claimants);
    claimants.sort_unstable();
    claimants
}
