//! Which group is next, among those that a spare slot may fit.

use std::mem;

use smallvec::SmallVec;

use super::groups::GroupId;
use crate::fit::{PerProfile, ProfileId, ProfileSet};
use crate::pool::driver::books::Rank;
use crate::pool::driver::collections::{FrontSet, IdMap, Tournament};

type Place = (Rank, GroupId);

/// Where a group stands in the order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listing {
    pub(super) rank: Rank,
    pub(super) is_hosts: bool,
    /// The requirements for which it waits its turn.
    pub(super) profiles: SmallVec<[ProfileId; 4]>,
}

/// The groups of the clients, or those of the host.
#[derive(Default)]
struct Side {
    by_profile: PerProfile<FrontSet<Place>>,
    all: Tournament<Place>,
    /// The same, without the requirements that only an "any" slot could serve now.
    open: Tournament<Place>,
}

impl Side {
    #[inline]
    fn first_for(&self, profile: ProfileId) -> Option<Place> {
        self.by_profile.get(profile)?.first().copied()
    }

    fn waiting_for(&self, profile: ProfileId) -> usize {
        self.by_profile.get(profile).map_or(0, FrontSet::len)
    }

    /// Enters the profile's first group in the tournaments, and says whether it is open.
    #[inline]
    fn refresh(&mut self, profile: ProfileId, dry: &ProfileSet) -> bool {
        let first = self.first_for(profile);
        let open = first.filter(|_| profile != ProfileId::ANY && !dry.contains(profile));
        self.all.set(profile, first);
        self.open.set(profile, open);
        open.is_some()
    }
}

#[derive(Default)]
pub(super) struct Order {
    listings: IdMap<GroupId, Listing>,
    listed: usize,
    clients: Side,
    host: Side,
    /// The requirements in either side's `open`.
    open: ProfileSet,
}

/// The host's request goes before a client's that came later, unless that one has precedence.
#[inline]
fn is_host_first(host: Rank, client: Rank) -> bool {
    client.plain_arrival().is_some_and(|arrival| host.plain_arrival() < Some(arrival))
}

#[inline]
fn first_of(host: Option<Place>, client: Option<Place>) -> Option<Place> {
    host.filter(|host| client.is_none_or(|client| is_host_first(host.0, client.0))).or(client)
}

impl Order {
    #[inline]
    pub(super) fn listing(&self, group: GroupId) -> Option<&Listing> {
        self.listings.get(group)
    }

    /// `dry` has the profiles of which no slot is spare.
    #[inline]
    pub(super) fn set(&mut self, group: GroupId, listing: Option<Listing>, dry: &ProfileSet) {
        if let Some((old, new)) = self.listings.get_mut(group).zip(listing.as_ref())
            && (old.is_hosts, &old.profiles) == (new.is_hosts, &new.profiles)
        {
            let old_rank = mem::replace(&mut old.rank, new.rank);
            let side = if new.is_hosts { &mut self.host } else { &mut self.clients };
            for &profile in &new.profiles {
                side.by_profile.get_mut(profile).replace(&(old_rank, group), (new.rank, group));
                side.refresh(profile, dry);
            }
            return;
        }
        if let Some(old) = self.listings.remove(group) {
            self.listed -= 1;
            for &profile in &old.profiles {
                self.side(old.is_hosts).by_profile.get_mut(profile).remove(&(old.rank, group));
                self.refresh(profile, dry);
            }
        }
        if let Some(new) = listing {
            self.listed += 1;
            for &profile in &new.profiles {
                self.side(new.is_hosts).by_profile.get_mut(profile).insert((new.rank, group));
                self.refresh(profile, dry);
            }
            self.listings.insert(group, new);
        }
    }

    /// Takes note that `profile` has run dry, or no longer is.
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
                && self.open.iter().take(2).map(waiting).sum::<usize>() == 1)
    }

    /// The requirements that somebody waits for and whose own slots have not run dry.
    pub(super) fn open(&self) -> &ProfileSet {
        &self.open
    }

    #[inline]
    pub(super) fn next(&self, dry: &ProfileSet) -> Option<GroupId> {
        if dry.contains(ProfileId::UNKNOWN) {
            return None;
        }
        let least = |side: &Side| match dry.contains(ProfileId::ANY) {
            true => side.open.least(),
            false => side.all.least(),
        };
        let client = least(&self.clients).map(|(place, _)| place);
        let next = match least(&self.host) {
            Some((host, profile)) if first_of(Some(host), client) == Some(host) => {
                // The best client of all may want other slots than the host does.
                let rivals = [profile, ProfileId::UNKNOWN].map(|p| self.clients.first_for(p));
                first_of(Some(host), rivals.into_iter().flatten().min())
            }
            _ => client,
        };
        next.map(|(_, group)| group)
    }

    /// The first group that waits for `profile`, unless one that any slot fits comes before it.
    pub(super) fn next_for(&self, profile: ProfileId) -> Option<GroupId> {
        let first = |side: &Side| {
            [profile, ProfileId::UNKNOWN].into_iter().filter_map(|p| side.first_for(p)).min()
        };
        let (_, group) = first_of(first(&self.host), first(&self.clients))?;
        self.listings[group].profiles.contains(&profile).then_some(group)
    }

    /// Whether some group waits for `profile` that would come before a request of this `rank`.
    pub(super) fn has_one_before(&self, profile: ProfileId, rank: Rank, is_hosts: bool) -> bool {
        let first = |side: &Side| side.first_for(profile).map(|place| place.0);
        let (host, client) = (first(&self.host), first(&self.clients));
        match is_hosts {
            true => {
                host.is_some_and(|h| h < rank) || client.is_some_and(|c| !is_host_first(rank, c))
            }
            false => {
                client.is_some_and(|c| c < rank) || host.is_some_and(|h| is_host_first(h, rank))
            }
        }
    }

    #[inline]
    fn side(&mut self, is_hosts: bool) -> &mut Side {
        if is_hosts { &mut self.host } else { &mut self.clients }
    }
}
