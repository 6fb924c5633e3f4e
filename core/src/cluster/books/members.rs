//! The tree of queues and clients, what each has, and the rank that follows from it.
//!
//! It is the pool's rule for who is served, with levels that go by the dominant resource.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter;

use smallvec::SmallVec;

use crate::cluster::fleet::Load;
use crate::collections::{Slab, Worklist, id};
use crate::{ClientRef, RequestId, Terms};

/// A newcomer counts as served this many grants ago, as in the pool.
const HEAD_START: u64 = 1024;
/// Levels are worked out anew when the totals have changed by this much against each other.
const DRIFT: f64 = 1.0 + 1.0 / 64.0;

id! {
    /// A queue or a client.
    MemberId
}

impl MemberId {
    pub(in crate::cluster) const ROOT: Self = Self(0);
}

/// What decides before levels do. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Precedence {
    is_beyond_guarantee: bool,
    priority: Reverse<i32>,
}

/// The largest part that a member has of any resource, for its weight. These are the bits of a number that
/// is not negative, and so are in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Level(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Standing {
    /// It has had its turn, and room is being collected under this number.
    Promised(u64),
    BelowMinimum(ClientRef),
    At(Level),
}

/// What orders one client's own wishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Ticket {
    Request(RequestId),
    /// For one more slot than so many that it has of a profile.
    Declared(usize),
}

/// A member's place among its siblings. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Rank {
    pub(in crate::cluster) precedence: Precedence,
    pub(in crate::cluster) standing: Standing,
    pub(super) served: u64,
    pub(in crate::cluster) ticket: Option<Ticket>,
    pub(in crate::cluster) member: MemberId,
}

impl Rank {
    /// The request that a client stands there for, unless it is for a declaration.
    pub(in crate::cluster) fn request(&self) -> Option<RequestId> {
        if let Some(Ticket::Request(request)) = self.ticket { Some(request) } else { None }
    }
}

/// The ranks from the top down to a client. These are in the order of the whole tree.
pub(in crate::cluster) type Path = SmallVec<[Rank; 2]>;

/// Slots, and what they come to.
#[derive(Clone, Debug, Default)]
pub(in crate::cluster) struct Usage {
    pub(in crate::cluster) slots: usize,
    pub(in crate::cluster) amounts: Load,
}

impl Usage {
    #[inline]
    pub(in crate::cluster) fn count(&mut self, amounts: &[u64], is_in: bool) {
        super::count(&mut self.slots, is_in);
        self.amounts.count(amounts, is_in);
    }
}

/// A member's slots that matter to its maximum in a way of their own.
#[derive(Clone, Copy)]
pub(super) enum Tally {
    /// Held, and claimed. These are not in its usage.
    Leaving,
    /// Held indefinitely, or kept.
    Lasting,
    /// Room that is being collected.
    Promised,
    /// Leaving, but so late that nobody counts on it.
    Overdue,
}

struct Member {
    parent: Option<MemberId>,
    terms: Terms,
    /// What it holds, and what is kept or collected for it.
    usage: Usage,
    tallies: [usize; 4],
    served: u64,
    below_minimum: Option<ClientRef>,
    children: usize,
    /// A queue's.
    name: Option<String>,
}

impl Member {
    #[inline]
    fn tally(&self, tally: Tally) -> usize {
        self.tallies[tally as usize]
    }
}

pub(in crate::cluster) struct Members {
    members: Slab<MemberId, Member>,
    queues: BTreeMap<String, MemberId>,
    /// The totals that levels go by. Only their proportions matter.
    scale: Load,
    last_grant: u64,
    changed: Worklist<MemberId>,
    /// Those with a maximum that have changed while room was being collected in them.
    collecting: Worklist<MemberId>,
}

impl Members {
    pub(super) fn new() -> Self {
        let (members, queues, scale, changed, collecting) = Default::default();
        let mut this = Self { members, queues, scale, last_grant: HEAD_START, changed, collecting };
        this.insert(None, Terms::default(), None);
        this
    }

    pub(super) fn add_client(&mut self, queue: &str, terms: Terms) -> MemberId {
        let queue = self.queue(queue);
        self.insert(Some(queue), terms, None)
    }

    /// The client has nothing, and is in no order.
    pub(super) fn remove_client(&mut self, client: MemberId) {
        let queue = self.members.remove(client).parent.expect("a client is in a queue");
        self.members[queue].children -= 1;
        self.prune(queue);
    }

    /// Gives the queue, which is forgotten again if it is empty and has the defaults.
    pub(in crate::cluster) fn set_queue(&mut self, name: &str, terms: Terms) -> MemberId {
        let queue = self.queue(name);
        self.set_terms(queue, terms);
        self.prune(queue);
        queue
    }

    pub(in crate::cluster) fn set_terms(&mut self, member: MemberId, terms: Terms) {
        self.members[member].terms = terms;
        self.collecting.push(member);

        self.changed.push(member);
    }

    pub(in crate::cluster) fn set_below_minimum(
        &mut self,
        member: MemberId,
        client: Option<ClientRef>,
    ) {
        if std::mem::replace(&mut self.members[member].below_minimum, client) != client {
            self.changed.push(member);
        }
    }

    /// Takes in the fleet's totals.
    pub(in crate::cluster) fn rescale(&mut self, totals: &Load) {
        let present = totals.iter().enumerate().filter(|it| *it.1 > 0);
        let growths =
            present.map(|(resource, &total)| total as f64 / self.scale.at(resource) as f64);
        let (least, most) = growths.fold((f64::MAX, 0.0), |all, it| (it.min(all.0), it.max(all.1)));
        if most / least > DRIFT {
            self.scale.clone_from(totals);
            self.changed
                .extend(self.members.iter().filter(|it| it.1.usage.slots > 0).map(|it| it.0));
        }
    }

    #[inline]
    pub(super) fn count(&mut self, client: MemberId, amounts: &[u64], is_in: bool) {
        self.update(client, |member| member.usage.count(amounts, is_in));
    }

    pub(super) fn tally(&mut self, client: MemberId, tally: Tally, is_in: bool) {
        self.update(client, |member| super::count(&mut member.tallies[tally as usize], is_in));
    }

    pub(in crate::cluster) fn note_served(&mut self, client: MemberId) {
        self.last_grant += 1;
        let grant = self.last_grant;
        self.update(client, |member| member.served = grant);
    }

    /// A member whose rank may have changed.
    #[inline]
    pub(super) fn next_changed(&mut self) -> Option<MemberId> {
        iter::from_fn(|| self.changed.pop()).find(|&id| self.members.get(id).is_some())
    }

    /// A member whose maximum may now allow a collection, or no longer need a claim.
    #[inline]
    pub(in crate::cluster) fn next_collecting(&mut self) -> Option<MemberId> {
        iter::from_fn(|| self.collecting.pop()).find(|&id| self.members.get(id).is_some())
    }

    #[cfg(feature = "metrics")]
    pub(super) fn queues(&self) -> impl Iterator<Item = (&str, &Usage)> {
        self.queues.iter().map(|(name, &queue)| (&**name, self.usage(queue)))
    }

    pub(super) fn is_queue(&self, member: MemberId) -> bool {
        self.members[member].name.is_some()
    }

    #[inline]
    pub(in crate::cluster) fn parent(&self, member: MemberId) -> Option<MemberId> {
        self.members[member].parent
    }

    /// The member and the queues above it, but for the root.
    pub(in crate::cluster) fn upwards(&self, member: MemberId) -> impl Iterator<Item = MemberId> {
        iter::successors(Some(member), |&it| self.parent(it)).take_while(|&it| it != MemberId::ROOT)
    }

    /// The two siblings that these clients are or are in. For one client that is itself.
    pub(in crate::cluster) fn sides(&self, one: MemberId, other: MemberId) -> (MemberId, MemberId) {
        let [ones, others] = [one, other].map(|it| SmallVec::<[_; 4]>::from_iter(self.upwards(it)));
        let mut pairs = ones.into_iter().rev().zip(others.into_iter().rev());
        pairs.find(|(one, other)| one != other).unwrap_or((one, other))
    }

    pub(in crate::cluster) fn usage(&self, member: MemberId) -> &Usage {
        &self.members[member].usage
    }

    /// Whether it holds nothing, claimed or not.
    pub(in crate::cluster) fn is_empty(&self, member: MemberId) -> bool {
        self.members[member].usage.slots + self.members[member].tally(Tally::Leaving) == 0
    }

    pub(in crate::cluster) fn is_below_minimum(&self, member: MemberId) -> bool {
        self.members[member].below_minimum.is_some()
    }

    /// Its maximum, and its name if it is a queue.
    pub(in crate::cluster) fn limit(&self, member: MemberId) -> (usize, Option<&str>) {
        (self.members[member].terms.max_slots, self.members[member].name.as_deref())
    }

    /// How many more slots its own maximum allows.
    #[inline]
    pub(in crate::cluster) fn room(&self, member: MemberId) -> usize {
        let it = &self.members[member];
        it.terms.max_slots.saturating_sub(it.usage.slots + it.tally(Tally::Leaving))
    }

    /// Whether that allows so many of the slots that have been promised to be granted now.
    pub(in crate::cluster) fn allows_promised(&self, member: MemberId, slots: usize) -> bool {
        let it = &self.members[member];
        it.usage.slots + it.tally(Tally::Leaving) - it.tally(Tally::Promised) + slots
            <= it.terms.max_slots
    }

    /// How many slots it will have once those that are claimed have left.
    pub(in crate::cluster) fn staying(&self, member: MemberId) -> usize {
        self.members[member].usage.slots + self.members[member].tally(Tally::Overdue)
    }

    /// How many its maximum will allow once tasks have ended.
    pub(in crate::cluster) fn attainable(&self, member: MemberId) -> usize {
        let it = &self.members[member];
        it.terms.max_slots.saturating_sub(it.tally(Tally::Lasting) + it.tally(Tally::Overdue))
    }

    /// Whether that covers all that has been promised, and so many `more`.
    pub(in crate::cluster) fn can_promise(&self, member: MemberId, more: usize) -> bool {
        self.members[member].tally(Tally::Promised).saturating_add(more) <= self.attainable(member)
    }

    /// Whether its promises count on all its claimed slots leaving.
    pub(in crate::cluster) fn counts_on_claims(&self, member: MemberId) -> bool {
        let it = &self.members[member];
        it.tally(Tally::Promised) > 0 && self.staying(member) >= it.terms.max_slots
    }

    /// Its precedence with so many slots.
    #[inline]
    pub(in crate::cluster) fn precedence(&self, member: MemberId, slots: usize) -> Precedence {
        let Terms { priority, min_slots, .. } = self.members[member].terms;
        Precedence { is_beyond_guarantee: slots.max(1) > min_slots, priority: Reverse(priority) }
    }

    /// Its level with these amounts.
    #[inline]
    pub(in crate::cluster) fn level(&self, member: MemberId, amounts: &[u64]) -> Level {
        let weight = f64::from(self.members[member].terms.weight);
        let parts = amounts.iter().zip(self.scale.iter()).filter(|(_, total)| **total > 0);
        let parts = parts.map(|(&amount, &total)| amount as f64 / (total as f64 * weight));
        Level(parts.fold(0.0, f64::max).to_bits())
    }

    /// Its rank as one that asks for so many `more` slots, or with none as one that holds slots.
    #[inline]
    pub(in crate::cluster) fn rank(&self, member: MemberId, more: usize) -> Rank {
        let Member { usage, served, below_minimum, .. } = &self.members[member];
        let by_level = || Standing::At(self.level(member, &usage.amounts));
        let standing =
            below_minimum.filter(|_| more > 0).map_or_else(by_level, Standing::BelowMinimum);
        // Not by the size of the request, or small ones would overtake a large one in their own queue.
        let precedence = self.precedence(member, usage.slots + more.min(1));
        Rank { precedence, standing, served: *served, ticket: None, member }
    }

    pub(in crate::cluster) fn path(&self, client: MemberId, more: usize) -> Path {
        let mut path = Path::from_iter(self.upwards(client).map(|member| self.rank(member, more)));
        path.reverse();
        path
    }

    /// The path of a client that asks for this much, which has been counted as its own already. Its queues
    /// stand as for any request in them, so that they do not decide between their own members.
    pub(in crate::cluster) fn path_without(&self, client: MemberId, promised: &Load) -> Path {
        let mut path = self.path(client, 1);
        if let Some(Rank { standing: Standing::At(level), .. }) = path.last_mut() {
            *level = self.level(client, &self.usage(client).amounts.less(promised));
        }
        path
    }

    #[inline]
    fn update(&mut self, client: MemberId, change: impl Fn(&mut Member)) {
        let mut member = client;
        while let Some(parent) = self.parent(member) {
            let entry = &mut self.members[member];
            if entry.tally(Tally::Promised) > 0 && entry.terms.max_slots < usize::MAX {
                self.collecting.push(member);
            }
            change(entry);

            self.changed.push(member);
            member = parent;
        }
    }

    fn queue(&mut self, name: &str) -> MemberId {
        if name.is_empty() {
            return MemberId::ROOT;
        }
        self.queues.get(name).copied().unwrap_or_else(|| {
            let parent = self.queue(name.rsplit_once('.').map_or("", |(parent, _)| parent));
            let queue = self.insert(Some(parent), Terms::default(), Some(name.into()));
            self.queues.insert(name.into(), queue);
            queue
        })
    }

    fn insert(&mut self, parent: Option<MemberId>, terms: Terms, name: Option<String>) -> MemberId {
        parent.inspect(|&parent| self.members[parent].children += 1);
        let (usage, tallies, below_minimum, children) = Default::default();
        let served = self.last_grant - HEAD_START;
        self.members.insert(Member {
            parent,
            terms,
            usage,
            tallies,
            served,
            below_minimum,
            children,
            name,
        })
    }

    /// Forgets the queue if it is empty and has the defaults, and so on upwards.
    fn prune(&mut self, mut queue: MemberId) {
        while let Member { parent: Some(parent), children: 0, terms, .. } = self.members[queue]
            && terms == Terms::default()
        {
            self.members.remove(queue).name.inspect(|name| _ = self.queues.remove(name));
            self.members[parent].children -= 1;
            queue = parent;
        }
    }
}
