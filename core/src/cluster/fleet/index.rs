//! Workers in the order of their rooms, searchable for the first that is large enough.
//!
//! It is a B-tree. A branch knows the largest amount of each resource below it, so a search passes over
//! whole subtrees. But those amounts may be on different workers. So a branch also remembers what has been
//! sought below it in vain, until a worker comes that has as much.

use std::cell::RefCell;
use std::mem;

use super::load::Load;
use super::worker::WorkerId;

/// A node splits beyond this many entries.
const FANOUT: usize = 16;
/// A branch remembers this many failed searches at most.
const MOST_FAILURES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) rank: u128,
    pub(super) fingerprint: u64,
    pub(super) number: u64,
}

struct Entry {
    /// No key below it is larger, and none after it is as small.
    last: Key,
    most: Load,
    below: Below,
}

enum Below {
    Worker(WorkerId),
    Branch(Box<Branch>),
}

#[derive(Default)]
struct Branch {
    entries: Vec<Entry>,
    /// No worker below it has as much as any of these.
    failures: RefCell<Vec<Load>>,
}

#[derive(Default)]
pub(super) struct Index {
    root: Branch,
}

impl Index {
    pub(super) fn insert(&mut self, key: Key, measure: Load, worker: WorkerId) {
        self.root.insert(Entry { last: key, most: measure, below: Below::Worker(worker) });
        if let Some(front) = self.root.split() {
            self.root = Branch::of(vec![front, mem::take(&mut self.root).into_entry()]);
        }
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.root.remove(key);
        while let [Entry { below: Below::Branch(only), .. }] = &mut self.root.entries[..] {
            self.root = mem::take(only);
        }
    }

    /// The first worker from `start` on that has at `least` this measure, and of which `pick` makes
    /// something.
    pub(super) fn find<T>(
        &self,
        start: Key,
        least: &Load,
        pick: &mut impl FnMut(WorkerId) -> Option<T>,
    ) -> Option<(Key, T)> {
        self.root.find(start, least, pick).ok()
    }
}

/// Why a search has found nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Miss {
    TooSmall,
    /// A worker was turned down or not looked at.
    Other,
}

impl Branch {
    fn of(entries: Vec<Entry>) -> Self {
        Self { entries, failures: RefCell::default() }
    }

    fn find<T>(
        &self,
        start: Key,
        least: &Load,
        pick: &mut impl FnMut(WorkerId) -> Option<T>,
    ) -> Result<(Key, T), Miss> {
        if self.failures.borrow().iter().any(|failure| failure.fits_in(least)) {
            return Err(Miss::TooSmall);
        }
        let first = self.position(start);
        let mut miss = if first == 0 { Miss::TooSmall } else { Miss::Other };
        for entry in self.entries[first..].iter().filter(|entry| least.fits_in(&entry.most)) {
            let found = match &entry.below {
                Below::Worker(worker) => {
                    pick(*worker).map(|it| (entry.last, it)).ok_or(Miss::Other)
                }
                Below::Branch(branch) => branch.find(start, least, pick),
            };
            match found {
                Err(Miss::TooSmall) => {}
                Err(Miss::Other) => miss = Miss::Other,
                found => return found,
            }
        }
        if miss == Miss::TooSmall {
            let mut failures = self.failures.borrow_mut();
            failures.retain(|larger| !least.fits_in(larger));
            failures.truncate(MOST_FAILURES - 1);
            failures.insert(0, least.clone());
        }
        Err(miss)
    }

    /// A scan, since its reads overlap while those of a binary search wait for each other.
    fn position(&self, key: Key) -> usize {
        self.entries.iter().take_while(|entry| entry.last < key).count()
    }

    fn insert(&mut self, new: Entry) {
        self.failures.get_mut().retain(|failure| !failure.fits_in(&new.most));
        let position = self.position(new.last);
        let nearest = position.min(self.entries.len().saturating_sub(1));
        let Some(Entry { last, most, below: Below::Branch(child) }) = self.entries.get_mut(nearest)
        else {
            return self.entries.insert(position, new);
        };
        *last = new.last.max(*last);
        most.cover(&new.most);
        child.insert(new);
        if let Some(front) = child.split() {
            *most = child.most();
            self.entries.insert(nearest, front);
        }
    }

    /// Gives the measure of what it has removed, unless its largest amounts are as they were.
    fn remove(&mut self, key: Key) -> Option<Load> {
        let position = self.position(key);
        let Entry { most, below: Below::Branch(child), .. } = &mut self.entries[position] else {
            return Some(self.entries.remove(position).most);
        };
        let was_largest = |gone: &Load| gone.iter().zip(most.iter()).any(|(a, b)| a == b && *a > 0);
        let gone = child.remove(key).filter(was_largest);
        let gone = gone.filter(|_| mem::replace(most, child.most()) != *most);
        if child.entries.len() < FANOUT / 4 {
            self.join(position);
        }
        gone
    }

    /// Has a small child join a neighbour. Every branch but the root has several.
    fn join(&mut self, position: usize) {
        let first = position.saturating_sub(1);
        let (Below::Branch(front), Entry { most, below: Below::Branch(child), .. }) =
            (self.entries.remove(first).below, &mut self.entries[first])
        else {
            unreachable!("all workers lie at one depth");
        };
        child.entries.splice(..0, front.entries);
        child.failures.get_mut().clear();
        let front = child.split();
        *most = child.most();
        self.entries.splice(first..first, front);
    }

    /// Takes off its first half, if it is too large.
    fn split(&mut self) -> Option<Entry> {
        let len = self.entries.len();
        (len > FANOUT).then(|| Self::of(self.entries.drain(..len / 2).collect()).into_entry())
    }

    fn into_entry(self) -> Entry {
        let last = self.entries[self.entries.len() - 1].last;
        Entry { last, most: self.most(), below: Below::Branch(self.into()) }
    }

    fn most(&self) -> Load {
        let mut most = Load::default();
        self.entries.iter().for_each(|entry| most.cover(&entry.most));
        most
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::{Index, Key, Load, WorkerId};
    use crate::collections::Id;

    #[test]
    fn finds_what_a_scan_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut index, mut model) = (Index::default(), BTreeMap::new());
        for number in 0..8000 {
            let key = Key { rank: rng.u128(..50), fingerprint: 0, number: number.into() };
            let measure = Load::from_iter((0..rng.usize(1..4)).map(|_| rng.u64(..100)));
            if rng.u32(..7000) > number {
                index.insert(key, measure.clone(), WorkerId::from_number(number));
                model.insert(key, measure.clone());
            } else if let Some(gone) = rng.choice(model.keys().copied()) {
                index.remove(gone);
                model.remove(&gone);
            }
            let start = if rng.bool() { Key { number: 0, ..key } } else { Key::default() };
            let expected = model.range(start..).find(|(_, has)| measure.fits_in(has));
            let found = index.find(start, &measure, &mut Some);
            assert_eq!(found.map(|it| u64::from(it.1.number())), expected.map(|it| it.0.number));
        }
        model.into_keys().for_each(|key| index.remove(key));
        assert!(index.root.entries.is_empty());
    }
}
