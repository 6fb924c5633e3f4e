//! What the queues' limits and places mean for waiting requests.

use super::accounts::{Account, AccountId, Accounts};
use super::queues::{QueueId, Tree};
use super::rank::{Level, Precedence, Rank};
use crate::fit::ProfileId;
use crate::pool::mailbox::ClientId;
use crate::pool::request_error::{Limit, WaitReason};

/// A view of the books.
#[derive(Clone, Copy)]
pub(in crate::pool::driver) struct Limits<'a> {
    accounts: &'a Accounts,
    /// All that the pool has.
    slots: usize,
}

impl<'a> Limits<'a> {
    #[inline]
    pub(super) fn new(accounts: &'a Accounts, slots: usize) -> Self {
        Self { accounts, slots }
    }

    #[inline]
    pub(in crate::pool::driver) fn tree(self) -> &'a Tree {
        self.accounts.tree()
    }

    /// How many more slots the client may be granted. No limit binds the host.
    #[inline]
    pub(in crate::pool::driver) fn room(self, account: AccountId) -> usize {
        match self.accounts.get(account) {
            Account { client: ClientId::HOST, .. } => usize::MAX,
            Account { queue, .. } => {
                let held = self.accounts.holdings().held();
                held.room(self.tree(), *queue, self.slots).min(self.accounts.room(account))
            }
        }
    }

    /// Whether the limit of this one queue allows so many more `slots`, of which the `unreserved` come out
    /// of no reserve within it.
    #[inline]
    pub(in crate::pool::driver) fn allow(
        self,
        queue: QueueId,
        slots: usize,
        unreserved: usize,
    ) -> bool {
        let held = self.accounts.holdings().held();
        slots <= held.room_of(self.tree(), queue, self.slots, slots - unreserved)
    }

    /// The same with the limits of all queues above it.
    pub(in crate::pool::driver) fn allow_above(
        self,
        queue: QueueId,
        slots: usize,
        mut unreserved: usize,
    ) -> bool {
        self.tree().full_path(queue).all(|queue| {
            let is_allowed = self.allow(queue, slots, unreserved);
            unreserved = self.beyond_reserve(queue, unreserved);
            is_allowed
        })
    }

    /// How many more slots the clients may have, beside the reserves.
    #[inline]
    pub(in crate::pool::driver) fn unreserved(self) -> usize {
        self.accounts.holdings().held().room_of(self.tree(), QueueId::ROOT, self.slots, 0)
    }

    /// How many of so many `slots` for the queue do not come out of its reserve.
    #[inline]
    pub(in crate::pool::driver) fn beyond_reserve(self, queue: QueueId, slots: usize) -> usize {
        slots.saturating_sub(self.accounts.holdings().held().unused(queue))
    }

    /// Whether its limits keep so many `slots` from the queue even if all who will release do so.
    pub(in crate::pool::driver) fn rule_out(self, queue: QueueId, slots: usize) -> bool {
        self.accounts.holdings().lasting().room(self.tree(), queue, self.slots) < slots
    }

    /// The same with the client's own maximum.
    pub(in crate::pool::driver) fn rule_out_for(self, account: AccountId, slots: usize) -> bool {
        self.rule_out(self.accounts.get(account).queue, slots) || self.attainable(account) < slots
    }

    /// The least of the maxima that bind the client.
    pub(super) fn least_max(self, account: AccountId) -> usize {
        let Account { queue, options, .. } = self.accounts.get(account);
        let maxima = self.tree().path(*queue).map(|queue| self.tree().options(queue).max_slots);
        maxima.fold(options.max_slots, usize::min)
    }

    /// The place of `queue` among its siblings, if the `first` in it wants so many `slots`.
    #[inline]
    pub(in crate::pool::driver) fn rank(
        self,
        queue: QueueId,
        profile: ProfileId,
        (first, slots): (Rank, usize),
    ) -> Rank {
        if self.beyond_reserve(queue, slots) == 0 {
            return first.reserved();
        } else if first.is_credited() {
            return first;
        }
        let (tree, holdings) = (self.tree(), self.accounts.holdings());
        let precedence =
            Precedence::of_queue(tree.options(queue), holdings.held().of(queue) + slots);
        let level =
            Level::new(holdings.held().compared(tree, queue, profile), tree.options(queue).weight);
        Rank::by_level(precedence, level, holdings.served(queue), first.arrival())
    }

    /// The limit that keeps so many slots from the client: one that does so for good, if any does.
    pub(super) fn binding(self, account: AccountId, needed: usize) -> Option<WaitReason> {
        let (tree, holdings, client) =
            (self.tree(), self.accounts.holdings(), self.accounts.get(account));
        let rooms = holdings.held().rooms(tree, client.queue, self.slots);
        let attainable = holdings.lasting().rooms(tree, client.queue, self.slots);
        let of_queues = rooms
            .zip(attainable)
            .map(|((queue, room), (_, attainable))| (Some(queue), room, attainable));
        let all = [(None, self.accounts.room(account), self.attainable(account))]
            .into_iter()
            .chain(of_queues);
        let (queue, _, attainable) =
            all.filter(|limit| limit.1 < needed).min_by_key(|limit| limit.2 >= needed)?;
        let limit = match queue {
            None => Limit::Client { max: client.options.max_slots },
            Some(QueueId::ROOT) => Limit::Reserve { slots: holdings.held().reserved() },
            Some(queue) => {
                Limit::Queue { queue: tree.name(queue).into(), max: tree.options(queue).max_slots }
            }
        };
        Some(WaitReason::Limited {
            limit,
            needed,
            attainable: attainable.min(self.slots.max(needed)),
        })
    }

    /// Why a `rival` that wants so many slots has precedence over the client, if it has.
    pub(super) fn outranking(
        self,
        account: AccountId,
        (rival, slots): (AccountId, usize),
    ) -> Option<WaitReason> {
        let (tree, held) = (self.tree(), self.accounts.holdings().held());
        let [own, rival] = [account, rival].map(|account| self.accounts.get(account));
        let meeting = tree.meeting(own.queue, rival.queue);
        let [(own, ..), (precedence, queue, priority)] =
            [(own, 1), (rival, slots)].map(|(client, slots)| {
                match tree.path(client.queue).take_while(|&queue| queue != meeting).last() {
                    None => (
                        Precedence::ordinary(client.options.priority),
                        None,
                        client.options.priority,
                    ),
                    Some(queue) => {
                        let options = tree.options(queue);
                        (
                            Precedence::of_queue(options, held.of(queue) + slots),
                            Some(queue),
                            options.priority,
                        )
                    }
                }
            });
        let name = |queue| tree.name(queue).to_owned();
        (precedence < own).then(|| match queue.filter(|_| precedence.is_guaranteed()) {
            Some(queue) => WaitReason::BehindGuarantee { queue: name(queue) },
            None => WaitReason::BehindPriority { priority, queue: queue.map(name) },
        })
    }

    fn attainable(self, account: AccountId) -> usize {
        self.accounts.left_of_max(account, |line| line.counted().lasting as usize)
    }
}
