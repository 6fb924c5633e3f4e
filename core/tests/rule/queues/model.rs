//! The rule for queues as the manual states it, where any slot fits any request.

use std::cmp::Reverse;

use slotwheel::{ClientOptions, QueueOptions};

use crate::model::level;

/// The pool itself comes first, and each queue after its parent.
pub(super) const NAMES: [&str; 7] = ["", "a", "b", "c", "a.x", "a.y", "a.y.z"];
const PARENTS: [usize; 7] = [0, 0, 0, 0, 1, 1, 5];
pub(super) const QUEUES: std::ops::Range<usize> = 1..NAMES.len();

/// Those of a queue. A client has no guarantee.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub(super) weight: usize,
    pub(super) priority: i32,
    pub(super) min: usize,
    pub(super) max: usize,
    pub(super) lends: bool,
}

impl Terms {
    pub(super) const PLAIN: Self =
        Self { weight: 2, priority: 0, min: 0, max: usize::MAX, lends: true };

    pub(super) fn of_queue(self) -> QueueOptions {
        let options = QueueOptions::new().weight(self.weight as u32).priority(self.priority);
        options.min_slots(self.min).max_slots(self.max).lends(self.lends)
    }

    pub(super) fn of_client(self) -> ClientOptions {
        ClientOptions::new().weight(self.weight as u32).priority(self.priority).max_slots(self.max)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Party {
    pub(super) queue: usize,
    pub(super) terms: Terms,
    pub(super) demand: usize,
    pub(super) held: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    pub(super) slots: usize,
    pub(super) queues: [Terms; NAMES.len()],
    /// Oldest first.
    pub(super) parties: Vec<Party>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Member {
    Client(usize),
    Queue(usize),
}

/// What decides before the level: a reserve, a guarantee, and then the priority.
type Precedence = (u8, Reverse<i32>);

pub(super) fn children(queue: usize) -> impl Iterator<Item = usize> {
    QUEUES.filter(move |&child| PARENTS[child] == queue)
}

/// The queue and those above it, without the pool.
pub(super) fn path(queue: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(queue), |&queue| Some(PARENTS[queue])).take_while(|&queue| queue > 0)
}

impl Model {
    pub(super) fn held(&self) -> Vec<usize> {
        self.parties.iter().map(|party| party.held).collect()
    }

    /// The sum of `counts` over the clients in and below `queue`.
    pub(super) fn sum(&self, queue: usize, counts: &[usize]) -> usize {
        let is_in = |party: &Party| queue == 0 || path(party.queue).any(|above| above == queue);
        self.parties
            .iter()
            .zip(counts)
            .filter(|(party, _)| is_in(party))
            .map(|(_, count)| count)
            .sum()
    }

    /// The same, with the reserves of the queues in it.
    pub(super) fn usage(&self, queue: usize, counts: &[usize]) -> usize {
        let own = self.parties.iter().zip(counts).filter(|(party, _)| party.queue == queue);
        let reserve =
            |child: usize| if self.queues[child].lends { 0 } else { self.queues[child].min };
        let below = children(queue).map(|child| self.usage(child, counts).max(reserve(child)));
        own.map(|(_, count)| count).sum::<usize>() + below.sum::<usize>()
    }

    /// Whether the limits allow the client so many `more` slots.
    pub(super) fn has_room(&self, client: usize, more: usize, counts: &[usize]) -> bool {
        let mut after = counts.to_vec();
        after[client] += more;
        let keeps_to =
            |queue, limit: usize| self.usage(queue, &after) <= limit.max(self.usage(queue, counts));
        after[client] <= self.parties[client].terms.max
            && path(self.parties[client].queue).all(|queue| {
                keeps_to(queue, self.queues[queue].max)
                    && self.sum(queue, &after) <= self.queues[queue].max
            })
            && keeps_to(0, self.slots)
            && self.sum(0, &after) <= self.slots
    }

    /// The clients that could have the next slot in `queue`, by the rule, with `tie` to decide between
    /// members of one level. If that leaves several, any of them may.
    pub(super) fn next<T: Ord>(
        &self,
        queue: usize,
        counts: &[usize],
        tie: &impl Fn(Member) -> T,
    ) -> Vec<usize> {
        let wants = |&client: &usize| {
            let party = &self.parties[client];
            party.queue == queue
                && counts[client] < party.demand
                && self.has_room(client, 1, counts)
        };
        let clients = (0..self.parties.len())
            .filter(wants)
            .map(|client| (Member::Client(client), vec![client]));
        let queues =
            children(queue).map(|child| (Member::Queue(child), self.next(child, counts, tie)));
        let members =
            Vec::from_iter(clients.chain(queues).filter(|(_, clients)| !clients.is_empty()));
        let key = |(member, clients): &(Member, Vec<usize>)| {
            let mut after = counts.to_vec();
            after[clients[0]] += 1;
            let (slots, terms) = self.standing(*member, counts);
            // What comes out of a reserve adds nothing to the queue that all this is in.
            match self.usage(queue, &after) == self.usage(queue, counts) {
                true => None,
                false => Some((
                    self.precedence(*member, counts),
                    level(slots, terms.weight),
                    tie(*member),
                )),
            }
        };
        let least = members.iter().map(key).min();
        members
            .iter()
            .filter(|member| Some(key(member)) == least)
            .flat_map(|member| member.1.clone())
            .collect()
    }

    pub(super) fn shares(&self) -> Vec<usize> {
        let (mut shares, held) = (vec![0; self.parties.len()], self.held());
        loop {
            let is_unheld =
                |member| self.standing(member, &held).0 <= self.standing(member, &shares).0;
            let Some(&next) = self.next(0, &shares, &|member| (is_unheld(member), member)).first()
            else {
                return shares;
            };
            shares[next] += 1;
        }
    }

    /// Whether one client has precedence over the other for its next slot, where their queues meet.
    pub(super) fn outranks(&self, client: usize, other: usize, counts: &[usize]) -> bool {
        let [own, theirs] = [client, other].map(|client| {
            let mut members = Vec::from_iter(path(self.parties[client].queue).map(Member::Queue));
            members.reverse();
            members.push(Member::Client(client));
            members
        });
        let parting = own.into_iter().zip(theirs).find(|(own, theirs)| own != theirs);
        parting.is_some_and(|(own, theirs)| {
            self.precedence(own, counts) < (2, Reverse(self.standing(theirs, counts).1.priority))
        })
    }

    fn precedence(&self, member: Member, counts: &[usize]) -> Precedence {
        let (slots, terms) = self.standing(member, counts);
        (if slots < terms.min { 1 } else { 2 }, Reverse(terms.priority))
    }

    fn standing(&self, member: Member, counts: &[usize]) -> (usize, Terms) {
        match member {
            Member::Client(client) => (counts[client], self.parties[client].terms),
            Member::Queue(queue) => (self.usage(queue, counts), self.queues[queue]),
        }
    }
}
