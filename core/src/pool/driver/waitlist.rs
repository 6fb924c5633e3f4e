//! The order in which requests wait.
//!
//! A request stands in a *lane* with its client's others for the same profiles, so that a missing
//! GPU blocks only those who need one, and a whole lane is passed over in one step. A request for
//! several slots that the pool cannot hope to serve is on the *shelf* instead, with its gates
//! open, until enough slots exist.

use std::collections::{BTreeMap, BTreeSet};

use crate::pool::mailbox::ClientId;
use crate::pool::matching::{Match, Needs, Supply};
use crate::table::{ProfileId, Table};

struct Lane {
    profiles: Box<[ProfileId]>,
    arrivals: BTreeSet<u64>,
}

impl Lane {
    fn is_for(&self, needs: &Needs) -> bool {
        self.profiles.iter().copied().eq(needs.profiles())
    }
}

/// Where on the shelf a request is: under the profile that it is short of, by how many it needs.
pub(super) type Shelved = (ProfileId, usize);

#[derive(Default)]
pub(super) struct Waitlist {
    lanes: BTreeMap<ClientId, Vec<Lane>>,
    shelf: BTreeMap<ProfileId, BTreeSet<(usize, u64)>>,
}

impl Waitlist {
    /// Lines up a request whose gates are closed.
    pub(super) fn line_up(&mut self, client: ClientId, arrival: u64, needs: &Needs) {
        let lanes = self.lanes.entry(client).or_default();
        match lanes.iter_mut().find(|lane| lane.is_for(needs)) {
            Some(lane) => drop(lane.arrivals.insert(arrival)),
            None => lanes
                .push(Lane { profiles: needs.profiles().collect(), arrivals: [arrival].into() }),
        }
    }

    /// Takes a request out of its lane, and opens its gates.
    pub(super) fn step_out(
        &mut self,
        table: &Table,
        client: ClientId,
        arrival: u64,
        needs: &Needs,
    ) {
        let lanes = self.lanes.get_mut(&client).expect("the request is in a lane");
        lanes.retain_mut(|lane| {
            !(lane.is_for(needs) && lane.arrivals.remove(&arrival) && lane.arrivals.is_empty())
        });
        if lanes.is_empty() {
            self.lanes.remove(&client);
        }
        needs.profiles().for_each(|profile| table.gates.open(profile));
    }

    pub(super) fn shelve(&mut self, arrival: u64, shortage: Match) -> Shelved {
        self.shelf.entry(shortage.profile).or_default().insert((shortage.needed, arrival));
        (shortage.profile, shortage.needed)
    }

    pub(super) fn unshelve(&mut self, arrival: u64, (profile, needed): Shelved) {
        let shelf = self.shelf.get_mut(&profile).expect("the request is on the shelf");
        shelf.remove(&(needed, arrival));
        if shelf.is_empty() {
            self.shelf.remove(&profile);
        }
    }

    /// The shelved requests that `attainable` may be enough for.
    pub(super) fn within_reach(&self, attainable: &Supply) -> Vec<u64> {
        let reachable = self.shelf.iter().flat_map(|(&profile, shelf)| {
            shelf.range(..=(attainable.fitting(profile), u64::MAX)).map(|&(_, arrival)| arrival)
        });
        reachable.collect()
    }

    #[inline]
    pub(super) fn has_shelved(&self) -> bool {
        !self.shelf.is_empty()
    }

    /// The clients that have requests in line.
    pub(super) fn clients(&self) -> impl ExactSizeIterator<Item = ClientId> {
        self.lanes.keys().copied()
    }

    /// The requests in line for more than one profile.
    pub(super) fn mixed(&self) -> Vec<u64> {
        let lanes = self.lanes.values().flatten().filter(|lane| lane.profiles.len() > 1);
        lanes.flat_map(|lane| &lane.arrivals).copied().collect()
    }

    /// The client's oldest request that needs none of the `exhausted` profiles.
    pub(super) fn head(&self, client: ClientId, exhausted: &[ProfileId]) -> Option<u64> {
        let is_open = |lane: &&Lane| !lane.profiles.iter().any(|p| exhausted.contains(p));
        let lanes = self.lanes.get(&client)?.iter().filter(is_open);
        lanes.filter_map(|lane| lane.arrivals.first().copied()).min()
    }
}
