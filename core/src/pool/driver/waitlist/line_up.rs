//! Keeps each group where it belongs: on the shelf, or in the order with its gates closed.
//!
//! A group that needs several profiles waits its turn for one of them, the one in which it last
//! found others ahead of it. A group that is collecting waits for all that it still lacks.
//!
//! A group whose clients are all at their own maximum is *barred*: like a shelved one, it is not in
//! the order and has its gates open. A queue's place follows from its members' only once it is
//! [relisted](LineUp::relist_queues).

use std::collections::BTreeSet;
use std::mem;

use smallvec::SmallVec;

use super::arrivals::Arrivals;
use super::earmarks::{Earmarks, Promised};
use super::groups::{GroupId, Groups, Kind, RowId};
use super::order::{Listing, Order};
use super::shelf::Shelf;
use super::spare::Spare;
use super::wanted::Wanted;
use crate::collections::{IdMap, Worklist};
use crate::fit::{PerProfile, ProfileId};
use crate::pool::driver::books::{AccountId, Books, Ledger, Limits, LineId, QueueId, Reader};
use crate::pool::series::Run;
use crate::table::Table;

#[derive(Default)]
pub(super) struct LineUp {
    groups: Groups,
    order: Order,
    shelf: Shelf,
    earmarks: Earmarks,
    spare: Spare,
    /// The part of its needs for which a group waits its turn, unless that is the first.
    standing: IdMap<GroupId, usize>,
    barred: BTreeSet<GroupId>,
    /// The groups that a limit has made give up their earmarks since the queues last changed.
    balked: BTreeSet<GroupId>,
    wanted: Wanted,
    /// The queues that must be relisted.
    stale: Worklist<QueueId>,
    /// The gates that a limit has opened. They stay closed until the plan at hand has its slots.
    to_open: Vec<ProfileId>,
    /// Whether any request may have precedence over one that collects.
    has_policy: bool,
}

impl LineUp {
    #[inline]
    pub(super) fn groups(&self) -> &Groups {
        &self.groups
    }

    #[inline]
    pub(super) fn order(&self) -> &Order {
        &self.order
    }

    #[inline]
    pub(super) fn shelf(&self) -> &Shelf {
        &self.shelf
    }

    #[inline]
    pub(super) fn earmarks(&self) -> &Earmarks {
        &self.earmarks
    }

    #[inline]
    pub(super) fn spare(&self) -> &Spare {
        &self.spare
    }

    /// For counts and promises. What is dry goes through [`set_dry`](Self::set_dry).
    #[inline]
    pub(super) fn spare_mut(&mut self) -> &mut Spare {
        &mut self.spare
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Whether every gate is closed, so that every change to the free slots is reported.
    #[inline]
    pub(super) fn sees_all_slots(&self) -> bool {
        self.wanted.has(ProfileId::UNKNOWN)
    }

    /// Whether the group waits for a profile that a spare slot may fit.
    #[inline]
    pub(super) fn is_open(&self, group: GroupId) -> bool {
        let listing = self.order.listing(group);
        listing.is_some_and(|listing| listing.profiles.iter().any(|&p| self.spare.is_open(p)))
    }

    /// Whether the open group has one row, which gets every turn while slots are spare for it.
    #[inline]
    pub(super) fn is_unrivalled(&self, group: GroupId) -> bool {
        self.groups.has_one_row(group)
            && self.earmarks.is_empty()
            && self.order.has_one_open(self.spare.dry())
    }

    #[inline]
    pub(super) fn standing(&self, group: GroupId) -> usize {
        self.standing.get(group).copied().unwrap_or(0)
    }

    /// Adds requests that the books count as waiting.
    #[inline]
    pub(super) fn add(
        &mut self,
        kind: &Kind,
        (account, run): (AccountId, Run),
        books: &Books,
        table: &Table,
    ) -> RowId {
        let group = self.groups.find(kind).unwrap_or_else(|| {
            let group = self.groups.add(kind);
            self.shelf.judge(group, kind, books);
            if !self.shelf.holds(group) {
                self.close_gates(group, table);
            }
            group
        });
        let (row, is_head) = self.groups.push(group, account, run, books);
        if is_head {
            self.relist(group, table);
        }
        row
    }

    /// Takes one request out of its row, or several from its head, and frees their earmarks. The
    /// group stays, with its gates as they are, until [`remove_if_empty`](Self::remove_if_empty).
    #[inline]
    pub(super) fn withdraw(&mut self, row: RowId, run: Run, books: &mut Books, table: &Table) {
        let (group, is_head) = (self.groups.group_of(row), self.groups.head(row) == run.first());
        if is_head && self.collects_for(row) {
            self.give_up(group, books.ledger_mut(), table);
        }
        self.groups.withdraw(row, run, books);
        if is_head {
            self.relist(group, table);
        }
    }

    /// Takes all of a client's requests of one group out of the order, and gives them.
    pub(super) fn withdraw_all(
        &mut self,
        row: RowId,
        ledger: &mut Ledger,
        table: &Table,
    ) -> Arrivals {
        let group = self.groups.group_of(row);
        if self.collects_for(row) {
            self.give_up(group, ledger, table);
        }
        let arrivals = self.groups.remove_row(row);
        self.relist(group, table);
        self.remove_if_empty(group, table);
        arrivals
    }

    #[inline]
    pub(super) fn remove_if_empty(&mut self, group: GroupId, table: &Table) {
        if self.groups.first(group, 0).is_none() {
            if self.is_in_line(group) {
                self.open_gates(group, table);
            }
            self.barred.remove(&group);
            self.balked.remove(&group);
            self.shelf.forget(group);
            self.standing.remove(group);
            self.groups.remove(group);
        }
    }

    /// Moves the line's rows to where the books now put them.
    #[inline]
    pub(super) fn rerank(&mut self, line: LineId, books: &Books, table: &Table) {
        for position in 0..self.groups.rows_of(line).len() {
            let row = self.groups.rows_of(line)[position];
            if self.groups.rerank(row, books) {
                self.relist(self.groups.group_of(row), table);
            }
        }
    }

    /// Shelves the group if it is hopeless, and otherwise has it in line.
    pub(super) fn judge(&mut self, group: GroupId, books: &mut Books, table: &Table) {
        let was_in_line = self.is_in_line(group);
        self.shelf.judge(group, self.groups.kind(group), books);
        match (was_in_line, self.is_in_line(group)) {
            (false, true) => self.close_gates(group, table),
            (true, false) => {
                self.give_up(group, books.ledger_mut(), table);
                self.open_gates(group, table);
            }
            _ => return,
        }
        self.relist(group, table);
    }

    /// Has the groups in `queue` judged again.
    pub(super) fn doubt(&mut self, queue: QueueId) {
        self.shelf.doubt(queue);
    }

    /// Has the queue relisted.
    #[inline]
    pub(super) fn note_stale(&mut self, queue: QueueId) {
        if queue != QueueId::ROOT {
            self.stale.push(queue);
        }
    }

    #[inline]
    pub(super) fn has_stale(&self) -> bool {
        !self.stale.is_empty() || !self.to_open.is_empty()
    }

    /// Moves the queues to where their members and their holdings now put them.
    ///
    /// One that has moved may be able to take earmarks now. With `gives_turns` it gets a turn for that,
    /// even if all is dry.
    pub(super) fn relist_queues(&mut self, limits: Limits<'_>, gives_turns: bool, table: &Table) {
        if !mem::replace(&mut self.has_policy, true) {
            let collecting = Vec::from_iter(self.earmarks.iter().map(|(group, _)| group));
            collecting.into_iter().for_each(|group| self.relist(group, table));
        }
        self.order.set_room(limits.unreserved());
        let (tree, mut moved) = (limits.tree(), SmallVec::new());
        while let Some(lowest) = self.stale.pop() {
            for queue in tree.path(lowest) {
                let Self { order, groups, earmarks, .. } = self;
                let collectors =
                    Vec::from_iter(collectors(order, groups, earmarks, (queue, limits)));
                let since =
                    |profile| collectors.iter().rev().find(|it| it.0 == profile).map(|it| it.1);
                order.relist((queue, limits), since, &mut moved);
                for profile in moved.drain(..) {
                    self.order.refresh(profile, self.spare.dry());
                    if gives_turns && !self.earmarks.is_empty() {
                        self.reopen(profile, table);
                    }
                }
                for (profile, is_wanted) in self.wanted.pass_on(queue, self.order.has_queue(queue))
                {
                    match (tree.parent(queue), is_wanted) {
                        (QueueId::ROOT, true) => self.close_gate(profile, table),
                        (QueueId::ROOT, false) => self.to_open.push(profile),
                        (parent, _) => self.wanted.count(parent, profile, is_wanted),
                    }
                }
            }
        }
    }

    /// Opens the gates that limits have left nobody behind. No plan is at hand.
    #[inline]
    pub(super) fn open_unwanted_gates(&mut self, table: &Table) {
        while let Some(profile) = self.to_open.pop() {
            self.open_gate(profile, table);
        }
    }

    /// Since when a request in `queue`, or in one below it, has been collecting slots for `profile`.
    pub(super) fn collecting_since(
        &self,
        queue: QueueId,
        profile: ProfileId,
        limits: Limits<'_>,
    ) -> Option<u64> {
        let all = collectors(&self.order, &self.groups, &self.earmarks, (queue, limits));
        all.filter(|collector| collector.0 == profile).last().map(|collector| collector.1)
    }

    /// Has the group wait its turn for another part of its needs.
    pub(super) fn stand_for(&mut self, group: GroupId, part: usize, table: &Table) {
        self.standing.insert(group, part);
        self.relist(group, table);
    }

    /// Keeps what has been promised to the request at the head of `row`, as its earmarks.
    pub(super) fn collect(&mut self, row: RowId, promised: Promised) {
        let group = self.groups.group_of(row);
        self.earmarks.set(group, row, promised);
        // It has just had its turn. Another would let it and a rival wake each other for ever.
        self.list(group, self.listing(group));
    }

    /// Ends the row's collection, if it has one, because that is complete. Its promises stand.
    #[inline]
    pub(super) fn complete(&mut self, row: RowId) {
        if self.collects_for(row) {
            self.earmarks.remove(self.groups.group_of(row));
        }
    }

    /// Frees the group's earmarks, if it has any.
    pub(super) fn give_up(&mut self, group: GroupId, ledger: &mut Ledger, table: &Table) {
        let Some(promised) = self.earmarks.remove(group) else { return };
        for (part, slots) in promised.into_iter().enumerate() {
            let (profile, _) = self.groups.kind(group).needs.part(part);
            self.spare.end_promise(profile, slots);
            self.reopen(profile, table);
            ledger.changes().unread(Reader::Overdue).insert(profile);
        }
        self.relist(group, table);
    }

    /// The same because a limit holds it up.
    pub(super) fn balk(&mut self, group: GroupId, ledger: &mut Ledger, table: &Table) {
        self.balked.insert(group);
        self.give_up(group, ledger, table);
    }

    pub(super) fn has_balked(&self, group: GroupId) -> bool {
        self.balked.contains(&group)
    }

    pub(super) fn forget_balks(&mut self) {
        self.balked.clear();
    }

    /// Has the slots that `requirement` fits counted again before they are taken to be dry.
    pub(super) fn reopen(&mut self, requirement: ProfileId, table: &Table) {
        for own in [requirement, ProfileId::ANY, ProfileId::UNKNOWN] {
            self.set_dry(own, false, table);
        }
    }

    #[inline]
    pub(super) fn set_dry(&mut self, own: ProfileId, is_dry: bool, table: &Table) {
        if self.spare.set_dry(own, is_dry, table.census()) {
            self.order.refresh(own, self.spare.dry());
        }
    }

    /// Recounts the gates, the order and the earmarks, and counts the requests.
    pub(super) fn check(&self, limits: Limits<'_>) -> usize {
        let (mut in_line, mut promised) = (Vec::new(), PerProfile::<usize>::default());
        for group in self.groups.iter() {
            let Kind { queue, needs, .. } = self.groups.kind(group);
            let (first, _) = self.groups.first(group, 0).expect("a group is not empty");
            assert_eq!(self.barred.contains(&group), first.is_barred(), "{group:?}");
            assert_eq!(self.order.listing(group), self.listing(group).as_ref(), "{group:?}");
            if self.is_in_line(group) {
                in_line.extend(needs.profiles().map(|profile| (*queue, profile)));
            }
            let earmarks = self.earmarks.get(group).into_iter().flat_map(|c| &c.promised);
            for ((profile, needed), &slots) in needs.iter().zip(earmarks) {
                assert!(slots <= needed && !self.shelf.holds(group), "{group:?} has too much");
                *promised.get_mut(profile) += slots;
            }
        }
        let late = self.to_open.iter().map(|&profile| (QueueId::ROOT, profile));
        self.wanted.check(limits.tree(), in_line.into_iter().chain(late));
        assert!(promised.iter().all(|(profile, &slots)| self.spare.promised(profile) == slots));
        assert_eq!(
            self.spare.all_promised(),
            promised.iter().map(|(_, slots)| slots).sum::<usize>()
        );
        let is_watched = |own| self.wanted.has(own) || (own == ProfileId::ANY && !self.is_empty());
        assert!(self.spare.dry().iter().all(is_watched), "a profile is dry behind an open gate");
        self.groups.check()
    }

    #[inline]
    fn collects_for(&self, row: RowId) -> bool {
        self.earmarks.get(self.groups.group_of(row)).is_some_and(|c| c.row == row)
    }

    #[inline]
    fn is_in_line(&self, group: GroupId) -> bool {
        !self.shelf.holds(group) && !self.barred.contains(&group)
    }

    #[inline]
    fn listing(&self, group: GroupId) -> Option<Listing> {
        let part = self.standing(group);
        let (rank, _) = self.groups.first(group, part).filter(|first| !first.0.is_barred())?;
        let &Kind { is_hosts, queue, ref needs, .. } = self.groups.kind(group);
        let slots = if is_hosts { 0 } else { needs.total() as u32 };
        if self.shelf.holds(group) {
            return None;
        }
        let Some(collection) = self.earmarks.get(group) else {
            let profiles = SmallVec::from_buf_and_len([needs.part(part).0; 4], 1);
            return Some(Listing { rank, is_hosts, queue, slots, profiles });
        };
        let lacking = needs.iter().zip(&collection.promised).filter(|(part, has)| part.1 > **has);
        let rank = rank.min(self.groups.rank(collection.row, part).collecting(collection.since));
        let profiles = lacking.map(|(part, _)| part.0).collect();
        // Among the clients, the host's could be held up by one that waits for the reserves.
        Some(Listing { rank, is_hosts: is_hosts && self.has_policy, queue, slots, profiles })
    }

    #[inline]
    fn relist(&mut self, group: GroupId, table: &Table) {
        let listing = self.listing(group);
        if listing.is_none() || !self.barred.is_empty() {
            self.review_bar(group, table);
        }
        if listing.as_ref() == self.order.listing(group) {
            return;
        }
        // A request that can take others' earmarks needs a turn even if all is dry.
        if !self.earmarks.is_empty()
            && let Some(listing) =
                listing.as_ref().filter(|l| self.has_policy || l.rank.is_urgent())
        {
            listing.profiles.iter().for_each(|&profile| self.reopen(profile, table));
        }
        self.list(group, listing);
    }

    #[inline]
    fn list(&mut self, group: GroupId, listing: Option<Listing>) {
        self.order.set(group, listing, self.spare.dry());
        self.note_stale(self.groups.kind(group).queue);
    }

    /// An empty group stays as it is.
    #[inline]
    fn review_bar(&mut self, group: GroupId, table: &Table) {
        let Some((first, _)) = self.groups.first(group, 0) else { return };
        let has_changed =
            if first.is_barred() { self.barred.insert(group) } else { self.barred.remove(&group) };
        let Kind { queue, needs, .. } = self.groups.kind(group);
        match (has_changed && !self.shelf.holds(group), first.is_barred()) {
            (false, _) => {}
            (true, false) => self.close_gates(group, table),
            (true, true) if *queue == QueueId::ROOT => self.to_open.extend(needs.profiles()),
            (true, true) => self.open_gates(group, table),
        }
    }

    #[inline]
    fn close_gates(&mut self, group: GroupId, table: &Table) {
        self.each_gate(group, true, |this, profile| this.close_gate(profile, table));
    }

    #[inline]
    fn open_gates(&mut self, group: GroupId, table: &Table) {
        self.each_gate(group, false, |this, profile| this.open_gate(profile, table));
    }

    #[inline]
    fn each_gate(
        &mut self,
        group: GroupId,
        is_wanted: bool,
        in_root: impl Fn(&mut Self, ProfileId),
    ) {
        let queue = self.groups.kind(group).queue;
        for part in 0..self.groups.kind(group).needs.len() {
            let (profile, _) = self.groups.kind(group).needs.part(part);
            match queue {
                QueueId::ROOT => in_root(self, profile),
                _ => self.wanted.count(queue, profile, is_wanted),
            }
        }
        self.note_stale(queue);
    }

    fn close_gate(&mut self, profile: ProfileId, table: &Table) {
        let saw_all_slots = self.sees_all_slots();
        if self.wanted.count_in_root(profile, true) {
            table.gates.close(profile);
        }
        if !saw_all_slots {
            self.spare.forget();
        }
    }

    fn open_gate(&mut self, profile: ProfileId, table: &Table) {
        if self.wanted.count_in_root(profile, false) {
            table.gates.open(profile);
            self.set_dry(profile, false, table);
        }
        if self.is_empty() {
            self.set_dry(ProfileId::ANY, false, table);
        }
    }
}

/// Each profile that a request in `queue`, or in one below it, is collecting, and since when. The
/// latest come first.
fn collectors(
    order: &Order,
    groups: &Groups,
    earmarks: &Earmarks,
    (queue, limits): (QueueId, Limits<'_>),
) -> impl Iterator<Item = (ProfileId, u64)> {
    let is_inside =
        move |group| limits.tree().path(groups.kind(group).queue).any(|above| above == queue);
    earmarks.iter().filter(move |&(group, _)| is_inside(group)).flat_map(|(group, collection)| {
        let lacking = order.listing(group).into_iter().flat_map(|listing| &listing.profiles);
        lacking.map(|&profile| (profile, collection.since))
    })
}
