//! The rooms that a slot could be cut from.

use std::fmt;

use super::index::{Index, Key};
use super::load::Load;
use super::room::Room;
use super::worker::{Tier, Worker, WorkerId};
use crate::collections::IdMap;

/// The rooms that a slot fits, on the workers that it may use, by rising
/// [rank](crate::cluster::WorkerChoice::rank).
///
/// Of the rooms with one rank and [fingerprint](Room::fingerprint) it gives only that of the oldest
/// worker. Each step is a search of an index.
#[derive(Clone)]
pub struct Rooms<'a> {
    pub(super) workers: &'a IdMap<WorkerId, Worker>,
    pub(super) index: &'a Index,
    pub(super) tier: Tier,
    pub(super) least: &'a Load,
    pub(super) suits: &'a dyn Fn(&Room<'_>) -> bool,
    pub(super) start: Key,
}

impl<'a> Iterator for Rooms<'a> {
    type Item = Room<'a>;

    #[inline]
    fn next(&mut self) -> Option<Room<'a>> {
        let &mut Self { workers, index, tier, least, suits, start } = self;
        let mut pick = |worker| Some(workers[worker].room(tier)).filter(|room| suits(room));
        let (key, room) = index.find(start, least, &mut pick)?;
        self.start = Key { number: u64::MAX, ..key };
        Some(room)
    }
}

impl fmt::Debug for Rooms<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rooms").finish_non_exhaustive()
    }
}
