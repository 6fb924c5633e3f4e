//! Which group is next, among those that a spare slot may fit.

use std::mem;

use smallvec::SmallVec;

use super::groups::GroupId;
use crate::collections::{FrontSet, IdMap, Tournament};
use crate::fit::{ProfileId, ProfileSet};
use crate::pool::driver::books::{Entry, Ladder, Limits, Member, QueueId, Rank};

const ROOT: QueueId = QueueId::ROOT;

/// A group or a queue, among the members of the queue that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    rank: Rank,
    member: Member<GroupId>,
    /// The slots of its next request, and those of them that come out of no reserve within it.
    slots: u32,
    unreserved: u32,
}

impl Entry for Place {
    type Leaf = GroupId;

    #[inline]
    fn member(self) -> Member<GroupId> {
        self.member
    }
}

/// A place, and the requirement on whose rung it is.
type Found = (Place, ProfileId);

/// Where a group stands in the order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listing {
    pub(super) rank: Rank,
    pub(super) is_hosts: bool,
    pub(super) queue: QueueId,
    /// What each of its requests needs under limits.
    pub(super) slots: u32,
    /// The requirements for which it waits its turn.
    pub(super) profiles: SmallVec<[ProfileId; 4]>,
}

impl Listing {
    #[inline]
    fn place(&self, group: GroupId) -> Place {
        Place {
            rank: self.rank,
            member: Member::Leaf(group),
            slots: self.slots,
            unreserved: self.slots,
        }
    }
}

/// The groups of the clients, or those of the host.
#[derive(Default)]
struct Side {
    ladder: Ladder<Place>,
    /// The first of each of the root's rungs.
    all: Tournament<Place>,
    /// The same, without the requirements that only an "any" slot could serve now.
    open: Tournament<Place>,
}

impl Side {
    #[inline]
    fn first_for(&self, profile: ProfileId) -> Option<Found> {
        Some((self.ladder.first(ROOT, profile)?, profile))
    }

    fn waiting_for(&self, profile: ProfileId) -> usize {
        self.ladder.rung(ROOT, profile).map_or(0, FrontSet::len)
    }

    /// Enters the profile's first group in the tournaments, and says whether it is open.
    #[inline]
    fn refresh(&mut self, profile: ProfileId, dry: &ProfileSet) -> bool {
        let first = self.ladder.first(ROOT, profile);
        let open = first.filter(|_| profile != ProfileId::ANY && !dry.contains(profile));
        self.all.set(profile, first);
        self.open.set(profile, open);
        open.is_some()
    }
}

pub(super) struct Order {
    listings: IdMap<GroupId, Listing>,
    listed: usize,
    /// How many of those are not in the root.
    in_queues: usize,
    clients: Side,
    host: Side,
    /// The requirements in either side's `open`.
    open: ProfileSet,
    /// How many more slots the clients may have, beside the reserves.
    room: usize,
}

/// The host's request goes before a client's that came later, unless that one is urgent.
#[inline]
fn first_of(host: Option<Found>, client: Option<Found>) -> Option<Found> {
    host.filter(|host| client.is_none_or(|client| client.0.rank.is_behind_host(host.0.rank)))
        .or(client)
}

impl Order {
    #[inline]
    pub(super) fn listing(&self, group: GroupId) -> Option<&Listing> {
        self.listings.get(group)
    }

    /// `dry` has the profiles of which no slot is spare. A queue must then be
    /// [relisted](Self::relist), and those above it.
    #[inline]
    pub(super) fn set(&mut self, group: GroupId, listing: Option<Listing>, dry: &ProfileSet) {
        if let Some((old, new)) = self.listings.get_mut(group).zip(listing.as_ref())
            && (old.is_hosts, &old.profiles) == (new.is_hosts, &new.profiles)
        {
            let old = Place { rank: mem::replace(&mut old.rank, new.rank), ..new.place(group) };
            let side = if new.is_hosts { &mut self.host } else { &mut self.clients };
            for &profile in &new.profiles {
                side.ladder.replace((new.queue, profile), Some(old), Some(new.place(group)));
                side.refresh(profile, dry);
            }
            return;
        }
        if let Some(old) = self.listings.remove(group) {
            self.listed -= 1;
            self.in_queues -= usize::from(old.queue != ROOT);
            for &profile in &old.profiles {
                self.side(old.is_hosts).ladder.replace(
                    (old.queue, profile),
                    Some(old.place(group)),
                    None,
                );
                self.refresh(profile, dry);
            }
        }
        if let Some(new) = listing {
            self.listed += 1;
            self.in_queues += usize::from(new.queue != ROOT);
            for &profile in &new.profiles {
                self.side(new.is_hosts).ladder.replace(
                    (new.queue, profile),
                    None,
                    Some(new.place(group)),
                );
                self.refresh(profile, dry);
            }
            self.listings.insert(group, new);
        }
    }

    /// Moves the queue to where it now belongs among its siblings, or takes it out while it has no
    /// room for its next request. It adds the profiles to `moved` for which that is a change.
    ///
    /// `collecting` says since when a request in it has been collecting slots of a profile.
    pub(super) fn relist(
        &mut self,
        (queue, limits): (QueueId, Limits<'_>),
        collecting: impl Fn(ProfileId) -> Option<u64>,
        moved: &mut SmallVec<[ProfileId; 4]>,
    ) {
        let ladder = &mut self.clients.ladder;
        let fits =
            |first: Place| limits.allow(queue, first.slots as usize, first.unreserved as usize);
        // The first of all keeps its room, or small requests for other profiles could starve it.
        let has_room = ladder.firsts(queue).min().is_some_and(|(first, _)| fits(first));
        let key = |first: Place, profile| {
            let slots = (has_room && fits(first)).then_some(first.unreserved as usize)?;
            let rank = limits.rank(queue, profile, (first.rank, slots));
            let rank = collecting(profile).map_or(rank, |since| rank.collecting(since));
            let unreserved = limits.beyond_reserve(queue, slots) as u32;
            Some(Place { rank, member: Member::Queue(queue), unreserved, ..first })
        };
        ladder.relist(limits.tree(), queue, key, |profile| moved.push(profile));
    }

    pub(super) fn set_room(&mut self, room: usize) {
        self.room = room;
    }

    /// Whether the queue is in the order of its parent, for any profile.
    pub(super) fn has_queue(&self, queue: QueueId) -> bool {
        self.clients.ladder.is_listed(queue)
    }

    /// The same for one profile.
    pub(super) fn has_queue_for(&self, queue: QueueId, profile: ProfileId) -> bool {
        self.clients.ladder.above(queue, profile).is_some()
    }

    /// Takes note that `profile` has run dry, or no longer is, or that a queue has moved in its rung.
    #[inline]
    pub(super) fn refresh(&mut self, profile: ProfileId, dry: &ProfileSet) {
        let is_open = self.clients.refresh(profile, dry) | self.host.refresh(profile, dry);
        self.open.set(profile, is_open);
    }

    /// Whether no second group could be [`next`](Self::next), given that there is one.
    #[inline]
    pub(super) fn has_one_open(&self, dry: &ProfileSet) -> bool {
        let waiting = |profile| self.clients.waiting_for(profile) + self.host.waiting_for(profile);
        self.listed == 1
            || (dry.contains(ProfileId::ANY)
                && self.in_queues == 0
                && self.open.iter().take(2).map(waiting).sum::<usize>() == 1)
    }

    /// The requirements that somebody waits for and whose own slots have not run dry.
    pub(super) fn open(&self) -> &ProfileSet {
        &self.open
    }

    #[inline]
    pub(super) fn has_next(&self, dry: &ProfileSet) -> bool {
        self.next_in_root(dry).is_some()
    }

    #[inline]
    pub(super) fn next(&self, dry: &ProfileSet, limits: Limits<'_>) -> Option<GroupId> {
        let is_open = |profile| !dry.contains(ProfileId::ANY) || !dry.contains(profile);
        Some(self.descend(self.next_in_root(dry)?, limits, is_open))
    }

    /// The first group that waits for `profile`, unless one that any slot fits comes before it.
    pub(super) fn next_for(&self, profile: ProfileId, limits: Limits<'_>) -> Option<GroupId> {
        let rivals = [profile, ProfileId::UNKNOWN];
        let first = |side: &Side| rivals.into_iter().filter_map(|p| side.first_for(p)).min();
        let found = first_of(first(&self.host), self.with_room(first(&self.clients)))?;
        let group = self.descend(found, limits, |other| rivals.contains(&other));
        self.listings[group].profiles.contains(&profile).then_some(group)
    }

    /// The first group of any client, of those that wait for a requirement that `competes`.
    pub(super) fn first_of_clients(&self, competes: impl Fn(ProfileId) -> bool) -> Option<GroupId> {
        let found = self.clients.ladder.firsts(ROOT).filter(|found| competes(found.1)).min()?;
        Some(self.clients.ladder.leaf(found.0, found.1))
    }

    /// Whether a member of `queue` other than `own` waits for `profile`, and would come before a
    /// request of this `rank`.
    pub(super) fn has_one_before(
        &self,
        (queue, profile): (QueueId, ProfileId),
        (rank, own): (Rank, Option<QueueId>),
        is_hosts: bool,
    ) -> bool {
        let first = |side: &Side| {
            let first = side.ladder.first(queue, profile);
            first
                .filter(|first| Some(first.member) != own.map(Member::Queue))
                .map(|first| first.rank)
        };
        let (host, client) = (first(&self.host), first(&self.clients));
        match is_hosts {
            true => {
                host.is_some_and(|h| h < rank) || client.is_some_and(|c| !c.is_behind_host(rank))
            }
            false => {
                client.is_some_and(|c| c < rank) || host.is_some_and(|h| rank.is_behind_host(h))
            }
        }
    }

    #[inline]
    fn next_in_root(&self, dry: &ProfileSet) -> Option<Found> {
        if dry.contains(ProfileId::UNKNOWN) {
            return None;
        }
        let least = |side: &Side| match dry.contains(ProfileId::ANY) {
            true => side.open.least(),
            false => side.all.least(),
        };
        let client = self.with_room(least(&self.clients));
        match least(&self.host) {
            host @ Some((_, profile)) if first_of(host, client) == host => {
                // The best client of all may want other slots than the host does.
                let rivals = [profile, ProfileId::UNKNOWN].map(|p| self.clients.first_for(p));
                first_of(host, self.with_room(rivals.into_iter().flatten().min()))
            }
            _ => client,
        }
    }

    /// While the first client waits for the reserves to leave it room, so do all behind it.
    #[inline]
    fn with_room(&self, first: Option<Found>) -> Option<Found> {
        first.filter(|(first, _)| first.unreserved as usize <= self.room)
    }

    /// The group that a place in the root stands for. Where profiles compete, a queue gives its turn
    /// to its first member for any that `is_open`.
    #[inline]
    fn descend(
        &self,
        (mut place, mut profile): Found,
        limits: Limits<'_>,
        is_open: impl Fn(ProfileId) -> bool,
    ) -> GroupId {
        let (ladder, tree) = (&self.clients.ladder, limits.tree());
        loop {
            let queue = match place.member {
                Member::Leaf(group) => return group,
                Member::Queue(queue) => queue,
            };
            let may_go = |&(first, other): &Found| {
                other == profile
                    || (is_open(other)
                        && !tree.counts_apart(tree.parent(queue))
                        && ladder.above(queue, other).is_some_and(|above| {
                            above.rank.precedence() <= place.rank.precedence()
                        })
                        && tree.path(queue).all(|queue| ladder.above(queue, other).is_some())
                        && limits.allow_above(
                            queue,
                            first.slots as usize,
                            first.unreserved as usize,
                        ))
            };
            (place, profile) = ladder.firsts(queue).filter(may_go).min().expect("it is listed");
        }
    }

    #[inline]
    fn side(&mut self, is_hosts: bool) -> &mut Side {
        if is_hosts { &mut self.host } else { &mut self.clients }
    }
}

impl Default for Order {
    fn default() -> Self {
        let (listings, listed, in_queues, clients, host, open) = Default::default();
        Self { listings, listed, in_queues, clients, host, open, room: usize::MAX }
    }
}
