//! Workers in the order of their rooms, searchable for the first that is large enough.
//!
//! It is a B-tree in which each entry of a branch has the largest measure below it, for each resource, so a
//! search passes over whole subtrees. If ranks follow one resource, that is exact for a second. With
//! more, a search may enter a subtree whose largest amounts are on different workers.

use super::load::Load;
use super::worker::WorkerId;

/// A node splits beyond this many entries.
const FANOUT: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) rank: u128,
    pub(super) fingerprint: u64,
    pub(super) number: u64,
}

enum Below {
    Worker(WorkerId),
    Node(Vec<Entry>),
}

struct Entry {
    /// No key below it is larger, and none after it is as small.
    last: Key,
    most: Load,
    below: Below,
}

#[derive(Default)]
pub(super) struct Index {
    root: Vec<Entry>,
}

impl Index {
    pub(super) fn insert(&mut self, key: Key, measure: Load, worker: WorkerId) {
        insert(&mut self.root, Entry { last: key, most: measure, below: Below::Worker(worker) });
        if let Some(front) = split(&mut self.root) {
            self.root = vec![front, branch(std::mem::take(&mut self.root))];
        }
    }

    pub(super) fn remove(&mut self, key: Key) {
        remove(&mut self.root, key);
        while let [Entry { below: Below::Node(only), .. }] = &mut self.root[..] {
            self.root = std::mem::take(only);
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
        find(&self.root, start, least, pick)
    }
}

fn find<T>(
    node: &[Entry],
    start: Key,
    least: &Load,
    pick: &mut impl FnMut(WorkerId) -> Option<T>,
) -> Option<(Key, T)> {
    let entries = node.iter().skip_while(|entry| entry.last < start);
    entries.filter(|entry| least.fits_in(&entry.most)).find_map(|entry| match &entry.below {
        Below::Worker(worker) => Some((entry.last, pick(*worker)?)),
        Below::Node(node) => find(node, start, least, pick),
    })
}

/// A scan, since its reads overlap while those of a binary search wait for each other.
fn position(node: &[Entry], key: Key) -> usize {
    node.iter().take_while(|entry| entry.last < key).count()
}

fn insert(node: &mut Vec<Entry>, new: Entry) {
    let position = position(node, new.last);
    let nearest = position.min(node.len().saturating_sub(1));
    let Some(Entry { last, most, below: Below::Node(child) }) = node.get_mut(nearest) else {
        return node.insert(position, new);
    };
    *last = new.last.max(*last);
    most.cover(&new.most);
    insert(child, new);
    if let Some(front) = split(child) {
        *most = most_of(child);
        node.insert(nearest, front);
    }
}

/// Gives the measure of what it has removed, unless the largest amounts of the node are as they were.
fn remove(node: &mut Vec<Entry>, key: Key) -> Option<Load> {
    let position = position(node, key);
    let Entry { most, below: Below::Node(child), .. } = &mut node[position] else {
        return Some(node.remove(position).most);
    };
    let was_largest = |gone: &Load| gone.iter().zip(most.iter()).any(|(a, b)| a == b && *a > 0);
    let gone = remove(child, key).filter(was_largest);
    let gone = gone.filter(|_| std::mem::replace(most, most_of(child)) != *most);
    if child.len() < FANOUT / 4 {
        join(node, position);
    }
    gone
}

/// Has a small node join a neighbour.
fn join(node: &mut Vec<Entry>, position: usize) {
    let first = position.saturating_sub(1);
    if node.len() == 1 {
        return node.retain(|it| !matches!(&it.below, Below::Node(child) if child.is_empty()));
    }
    let (Below::Node(front), Entry { most, below: Below::Node(child), .. }) =
        (node.remove(first).below, &mut node[first])
    else {
        unreachable!("all workers lie at one depth");
    };
    child.splice(..0, front);
    let front = split(child);
    *most = most_of(child);
    node.splice(first..first, front);
}

/// Takes off the first half of a node that is too large.
fn split(node: &mut Vec<Entry>) -> Option<Entry> {
    (node.len() > FANOUT).then(|| branch(node.drain(..node.len() / 2).collect()))
}

fn branch(node: Vec<Entry>) -> Entry {
    Entry { last: node[node.len() - 1].last, most: most_of(&node), below: Below::Node(node) }
}

fn most_of(node: &[Entry]) -> Load {
    let mut most = Load::default();
    node.iter().for_each(|entry| most.cover(&entry.most));
    most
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
            let start = Key { number: 0, ..key };
            let expected = model.range(start..).find(|(_, has)| measure.fits_in(has));
            let found = index.find(start, &measure, &mut Some);
            assert_eq!(found.map(|it| u64::from(it.1.number())), expected.map(|it| it.0.number));
        }
        model.into_keys().for_each(|key| index.remove(key));
        assert!(index.root.is_empty());
    }
}
