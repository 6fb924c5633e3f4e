//! What queues, priorities and limits mean for the line-up.

use super::groups::{GroupId, RowId};
use super::line_up::LineUp;
use crate::fit::ProfileId;
use crate::pool::driver::books::{AccountId, Books, Limits, QueueId, Rank};
use crate::table::Table;

/// Brings the line-up in step with what the queues hold and may hold. `gives_turns` is false
/// after a turn that has granted nothing, which must not bring about the next.
pub(super) fn follow(line_up: &mut LineUp, books: &mut Books, gives_turns: bool, table: &Table) {
    if books.has_news() {
        line_up.forget_balks();
    }
    while let Some(account) = books.policy().next_capped() {
        rerank_capped(account, line_up, books, table);
    }
    while let Some(queue) = books.policy().next_moved() {
        line_up.note_stale(queue);
    }
    while let Some(queue) = books.policy().next_limited() {
        line_up.doubt(queue);
    }
    loop {
        line_up.relist_queues(books.limits(), gives_turns, table);
        // Earmarks would lie idle behind a limit. But collecting can itself move a larger request to
        // the head of a queue, so a group that has room gives them up only once for each change.
        let held_up = line_up.earmarks().iter().find_map(|(group, collection)| {
            let (row, limits) = (collection.row, books.limits());
            let keeps_them = line_up.has_balked(group) && has_room(row, line_up, limits);
            Some((group, held_up(group, row, line_up, limits).filter(|_| !keeps_them)?))
        });
        let Some((group, part)) = held_up else { return };
        line_up.balk(group, books.ledger_mut(), table);
        line_up.stand_for(group, part, table);
    }
}

/// Whether the client's limits allow the row's next request.
#[inline]
pub(super) fn has_room(row: RowId, line_up: &LineUp, limits: Limits<'_>) -> bool {
    let groups = line_up.groups();
    let slots = groups.kind(groups.group_of(row)).needs.total();
    !groups.rank(row, 0).is_barred() && slots <= limits.room(groups.account_of(row))
}

/// A group's standing for `profile` in each queue from its own up, with the queue that stands for it
/// there, if any. `rank` is that in its own.
pub(super) fn standings(
    (group, profile, rank): (GroupId, ProfileId, Rank),
    line_up: &LineUp,
    limits: Limits<'_>,
) -> impl Iterator<Item = (QueueId, Rank, Option<QueueId>)> {
    let (kind, own) =
        (line_up.groups().kind(group), line_up.earmarks().get(group).map(|c| c.since));
    let lift = move |(rank, slots): &mut (Rank, usize), queue| {
        let since = own.into_iter().chain(line_up.collecting_since(queue, profile, limits)).min();
        let lifted = limits.rank(queue, profile, (*rank, *slots));
        (*rank, *slots) = (
            since.map_or(lifted, |since| lifted.collecting(since)),
            limits.beyond_reserve(queue, *slots),
        );
        Some((limits.tree().parent(queue), *rank, Some(queue)))
    };
    let above = limits.tree().path(kind.queue).scan((rank, kind.needs.total()), lift);
    [(kind.queue, rank, None)].into_iter().chain(above)
}

/// Whether a request of `group` with this `rank` goes before the `other` group for `profile`.
pub(super) fn goes_before(
    own @ (group, profile, _): (GroupId, ProfileId, Rank),
    other: GroupId,
    line_up: &LineUp,
    limits: Limits<'_>,
) -> bool {
    let Some(listing) = line_up.order().listing(other) else { return false };
    let meeting = limits.tree().meeting(line_up.groups().kind(group).queue, listing.queue);
    let there =
        |request| standings(request, line_up, limits).find(|at| at.0 == meeting).map(|at| at.1);
    there(own) < there((other, profile, listing.rank))
}

/// The open `group`, or an open one that is collecting and goes before it.
///
/// A queue may owe its turn to another request than the one that takes it. That one must not get
/// ahead of a collection which could take its earmarks, or each would wait for the other.
pub(super) fn first_of(group: GroupId, line_up: &LineUp, limits: Limits<'_>) -> GroupId {
    let collecting = line_up.earmarks().iter().map(|(other, _)| other);
    collecting.filter(|&other| line_up.is_open(other)).fold(group, |first, other| {
        let listing = line_up.order().listing(other).expect("it is open");
        let is_before =
            |&profile| goes_before((other, profile, listing.rank), first, line_up, limits);
        if other != first && listing.profiles.iter().any(is_before) { other } else { first }
    })
}

/// The part of its needs for which a limit keeps a collection from its turn, if there is one.
fn held_up(group: GroupId, row: RowId, line_up: &LineUp, limits: Limits<'_>) -> Option<usize> {
    let order = line_up.order();
    let Some(listing) = order.listing(group).filter(|_| has_room(row, line_up, limits)) else {
        return Some(line_up.standing(group));
    };
    line_up.groups().kind(group).needs.profiles().position(|profile| {
        listing.profiles.contains(&profile)
            && !limits.tree().path(listing.queue).all(|queue| order.has_queue_for(queue, profile))
    })
}

/// A client's requests stay in order under its maximum: none passes one that waits for room.
fn rerank_capped(account: AccountId, line_up: &mut LineUp, books: &mut Books, table: &Table) {
    let groups = line_up.groups();
    let rows = books.lines_of(account).iter().flat_map(|&(_, line)| groups.rows_of(line));
    let heads = rows.map(|&row| (groups.head(row), groups.group_of(row)));
    let sized = heads.map(|(head, group)| (head, group, groups.kind(group).needs.total()));
    let hopeful = sized.filter(|&(_, group, slots)| {
        !line_up.shelf().holds(group) && !books.limits().rule_out_for(account, slots)
    });
    let slots = hopeful.min().map_or(0, |oldest| oldest.2);
    books.policy().set_awaited_room(account, slots);
    for position in 0..books.lines_of(account).len() {
        line_up.rerank(books.lines_of(account)[position].1, books, table);
    }
}
