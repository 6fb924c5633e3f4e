//! What the steps leave for later.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::backoff::Backoff;
use super::books::{Claim, WishParts};
use super::comebacks::Comebacks;
use super::fleet::WorkerId;
use super::minimums::Minimums;
use crate::time::Timestamp;
use crate::{ClientRef, RequestId};

/// What falls due for the slot of this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Aged(u64),
    Overdue(u64),
}

/// What somebody has been told, and who may have to be told something else.
pub(super) struct Told<K, T> {
    told: BTreeMap<K, T>,
    doubted: BTreeSet<K>,
}

impl<K: Ord + Copy, T: Clone + PartialEq> Told<K, T> {
    pub(super) fn doubt(&mut self, key: K) {
        self.doubted.insert(key);
    }

    /// Whatever comes next is news.
    pub(super) fn forget(&mut self, key: K) {
        self.told.remove(&key);
    }

    pub(super) fn next_doubted(&mut self) -> Option<K> {
        self.doubted.pop_first()
    }

    /// Takes note that it is told `truth`, and says whether that is news.
    pub(super) fn tell(&mut self, key: K, truth: Option<T>) -> bool {
        let before = match &truth {
            Some(truth) => self.told.insert(key, truth.clone()),
            None => self.told.remove(&key),
        };
        before != truth
    }
}

impl<K, T> Default for Told<K, T> {
    fn default() -> Self {
        Self { told: BTreeMap::new(), doubted: BTreeSet::new() }
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    pub(super) timers: BTreeSet<(Timestamp, Timer)>,
    /// By the names of slots.
    pub(super) claims: Told<u64, Claim>,
    pub(super) shares: Told<ClientRef, WishParts>,
    /// The workers on which some claims may no longer be needed.
    pub(super) loose: BTreeSet<WorkerId>,
    /// Those with claims that only a maximum may need.
    pub(super) ousting: BTreeSet<WorkerId>,
    /// The requests whose time is up, with when that was heard.
    pub(super) due: VecDeque<(Timestamp, ClientRef, RequestId)>,
    /// How many warm slots were lacking after the last poll.
    pub(super) lacking_warm: usize,
    /// The clients whose kept slots may be enough for a request.
    pub(super) keeping: BTreeSet<ClientRef>,
    pub(super) comebacks: Comebacks,
    pub(super) minimums: Minimums,
    /// The steps of searches for victims that no budget has paid for yet.
    pub(super) steps: usize,
    /// For the search for idle slots to make warm ones of.
    pub(super) warming: Backoff,
    /// The requests of clients that have closed.
    pub(super) abandoned: Vec<BTreeSet<RequestId>>,
}
