//! Waiting requests, grouped by what they ask for.
//!
//! Requests of one *group* are alike to the pool: if one cannot be served, none can. So a whole
//! group is passed over, or shelved, in one step. Within it each client has a *queue* in order of
//! arrival, and only the request at the head of a queue is ranked.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::arrivals::Arrivals;
use crate::fit::Needs;
use crate::pool::driver::books::{AccountId, Books, LineId, Rank};
use crate::pool::driver::collections::{FrontSet, IdMap, Slab, id};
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
    QueueId
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::pool::driver) struct Kind {
    pub(in crate::pool::driver) is_indefinite: bool,
    pub(in crate::pool::driver) is_hosts: bool,
    pub(in crate::pool::driver) needs: Needs,
}

struct Group {
    kind: Kind,
    /// Its queues in order, once for each part of the needs: a client that holds much of one
    /// profile may hold little of another.
    orders: SmallVec<[FrontSet<(Rank, QueueId)>; 1]>,
}

struct Queue {
    account: AccountId,
    group: GroupId,
    arrivals: Arrivals,
    /// For each part of the needs, the client's line and the queue's place in the group's order.
    places: SmallVec<[(LineId, Rank); 1]>,
}

#[derive(Default)]
pub(super) struct Groups {
    groups: Slab<GroupId, Group>,
    by_kind: BTreeMap<Kind, GroupId>,
    queues: Slab<QueueId, Queue>,
    by_line: IdMap<LineId, SmallVec<[QueueId; 2]>>,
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

    /// The group has no queue.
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
        let first = Kind { is_indefinite: true, is_hosts: false, needs: Needs::default() };
        self.by_kind.range(first..).map(|(_, &group)| group)
    }

    /// The group's first queue, by the order for one part of its needs.
    #[inline]
    pub(super) fn first(&self, group: GroupId, part: usize) -> Option<(Rank, QueueId)> {
        self.groups[group].orders[part].first().copied()
    }

    /// All requests of the group.
    pub(super) fn arrivals(&self, group: GroupId) -> impl Iterator<Item = u64> {
        let queues = self.groups[group].orders[0].iter();
        queues.flat_map(|&(_, queue)| self.queues[queue].arrivals.iter())
    }

    #[inline]
    pub(super) fn queues_of(&self, line: LineId) -> &[QueueId] {
        self.by_line.get(line).map_or(&[], |queues| queues)
    }

    #[inline]
    pub(super) fn group_of(&self, queue: QueueId) -> GroupId {
        self.queues[queue].group
    }

    #[inline]
    pub(super) fn account_of(&self, queue: QueueId) -> AccountId {
        self.queues[queue].account
    }

    #[inline]
    pub(super) fn head(&self, queue: QueueId) -> u64 {
        self.head_run(queue).first()
    }

    /// The queue's oldest request, and some that follow it without a gap. A queue is never empty.
    #[inline]
    pub(super) fn head_run(&self, queue: QueueId) -> Run {
        self.queues[queue].arrivals.head()
    }

    #[inline]
    pub(super) fn has_one_queue(&self, group: GroupId) -> bool {
        self.groups[group].orders[0].len() == 1
    }

    #[inline]
    pub(super) fn rank(&self, queue: QueueId, part: usize) -> Rank {
        self.queues[queue].places[part].1
    }

    /// Queues requests that the books count as waiting. Gives their queue, and whether they are at
    /// its head.
    #[inline]
    pub(super) fn push(
        &mut self,
        group: GroupId,
        account: AccountId,
        run: Run,
        books: &Books,
    ) -> (QueueId, bool) {
        let arrival = run.first();
        let needs = &self.groups[group].kind.needs;
        let line = |profile| books.line(account, profile).expect("the request is counted");
        let mut known = self.queues_of(line(needs.part(0).0)).iter().copied();
        if let Some(queue) = known.find(|&queue| self.group_of(queue) == group) {
            self.queues[queue].arrivals.insert(run);
            let is_head = self.head(queue) == arrival;
            if is_head {
                self.rerank(queue, books);
            }
            return (queue, is_head);
        }
        let places = needs.profiles().map(line).map(|l| (l, books.rank(l, arrival))).collect();
        let queue =
            self.queues.insert(Queue { account, group, arrivals: Arrivals::default(), places });
        self.queues[queue].arrivals.insert(run);
        let orders = &mut self.groups[group].orders;
        for (order, &(line, rank)) in orders.iter_mut().zip(&self.queues[queue].places) {
            order.insert((rank, queue));
            match self.by_line.get_mut(line) {
                Some(queues) => queues.push(queue),
                None => self.by_line.insert(line, SmallVec::new()).push(queue),
            }
        }
        (queue, true)
    }

    /// Takes one request out of its queue, or several from its head. The queue goes with its last.
    #[inline]
    pub(super) fn withdraw(&mut self, queue: QueueId, run: Run, books: &Books) {
        let arrivals = &mut self.queues[queue].arrivals;
        let was_head = arrivals.head().first() == run.first();
        arrivals.remove(run);
        if arrivals.is_empty() {
            self.remove_queue(queue);
        } else if was_head {
            self.rerank(queue, books);
        }
    }

    /// Gives the requests that were in it.
    pub(super) fn remove_queue(&mut self, queue: QueueId) -> Arrivals {
        let Queue { group, arrivals, places, .. } = self.queues.remove(queue);
        for (order, (line, rank)) in self.groups[group].orders.iter_mut().zip(places) {
            order.remove(&(rank, queue));
            let queues = &mut self.by_line[line];
            // From the end, which is where a client that closes takes them from.
            let position = queues.iter().rposition(|&other| other == queue);
            queues.remove(position.expect("a queue is in its lines' lists"));
            if queues.is_empty() {
                self.by_line.remove(line);
            }
        }
        arrivals
    }

    /// Moves the queue to where the books now put it, and says whether that is elsewhere.
    #[inline]
    pub(super) fn rerank(&mut self, id: QueueId, books: &Books) -> bool {
        let (head, queue, mut has_moved) = (self.head(id), &mut self.queues[id], false);
        for (order, (line, rank)) in
            self.groups[queue.group].orders.iter_mut().zip(&mut queue.places)
        {
            let new = books.rank(*line, head);
            if new != *rank {
                order.replace(&(*rank, id), (new, id));
                (*rank, has_moved) = (new, true);
            }
        }
        has_moved
    }

    /// Checks that each queue is in its group's orders and in its lines' lists, and counts the
    /// requests.
    pub(super) fn check(&self) -> usize {
        let mut places = 0;
        for (id, queue) in self.queues.iter() {
            for (order, &(line, rank)) in self.groups[queue.group].orders.iter().zip(&queue.places)
            {
                assert!(
                    order.contains(&(rank, id)) && self.queues_of(line).contains(&id),
                    "{id:?}"
                );
                places += 1;
            }
        }
        let ordered = self.groups.iter().flat_map(|(_, group)| &group.orders).map(FrontSet::len);
        let listed = self.by_line.iter().map(|(_, queues)| queues.len());
        assert_eq!((ordered.sum::<usize>(), listed.sum::<usize>()), (places, places));
        self.queues.iter().map(|(_, queue)| queue.arrivals.iter().count()).sum()
    }
}
