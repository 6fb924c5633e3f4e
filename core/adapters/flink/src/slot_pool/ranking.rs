//! The workers that have a free slot, in the order in which a pick tries them.

use std::collections::BTreeSet;

/// Java's number for a machine's name.
pub(crate) type Host = i32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    /// The worker's.
    pub(crate) index: usize,
    pub(crate) host: Host,
    /// The lowest comes first.
    pub(crate) rank: u64,
}

#[derive(Default)]
pub(crate) struct Ranking {
    all: BTreeSet<(u64, usize)>,
    by_host: BTreeSet<(Host, u64, usize)>,
}

impl Ranking {
    pub(crate) fn replace(&mut self, old: Option<Place>, new: Option<Place>) {
        if let Some(Place { index, host, rank }) = old {
            self.all.remove(&(rank, index));
            self.by_host.remove(&(host, rank, index));
        }
        if let Some(Place { index, host, rank }) = new {
            self.all.insert((rank, index));
            self.by_host.insert((host, rank, index));
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = usize> {
        self.all.iter().map(|entry| entry.1)
    }

    pub(crate) fn on(&self, host: Host) -> impl Iterator<Item = usize> {
        self.by_host.range((host, 0, 0)..=(host, u64::MAX, usize::MAX)).map(|entry| entry.2)
    }
}

impl FromIterator<Place> for Ranking {
    fn from_iter<I: IntoIterator<Item = Place>>(places: I) -> Self {
        let mut ranking = Self::default();
        places.into_iter().for_each(|place| ranking.replace(None, Some(place)));
        ranking
    }
}
