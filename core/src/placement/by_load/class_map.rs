//! For each worker, a small map from its classes to the numbers of records.
//!
//! One entry is inline, which is all that most workers need. The others are in a tree that
//! branches on the digits of the class's index. Only the driver writes.
//!
//! An entry never moves, and a node is reused only once it is empty. So a reader finds every entry
//! that was inserted before it began and is not removed before it ends. Every access is `Relaxed`:
//! the callers provide that "before".

use super::arena::{Arena, NO_RECORD};
use crate::placement::view::Class;
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU32, AtomicU64};

const DIGIT_BITS: u32 = 3;
const DIGITS: u32 = Class::LIMIT.next_power_of_two().ilog2().div_ceil(DIGIT_BITS);

/// The numbers of nodes, or at the last digit those of records.
type Node = [AtomicU32; 1 << DIGIT_BITS];

/// The branch to take at a node that is `height` digits above the records.
#[inline]
fn branch(node: &Node, class: usize, height: u32) -> &AtomicU32 {
    &node[(class >> ((height - 1) * DIGIT_BITS)) % node.len()]
}

/// One map of the [`ClassMaps`].
#[derive(Default)]
pub(super) struct ClassMap {
    /// A class's index above its record.
    inline: AtomicU64,
    root: AtomicU32,
}

impl ClassMap {
    #[inline]
    fn inline_entry(&self) -> Option<(usize, u32)> {
        let entry = self.inline.load(Relaxed);
        (entry as u32 != NO_RECORD).then_some(((entry >> 32) as usize, entry as u32))
    }
}

/// The nodes of all maps. What one of them no longer needs serves the next.
#[derive(Default)]
pub(super) struct ClassMaps {
    nodes: Arena<Node>,
}

impl ClassMaps {
    /// Wait-free.
    #[inline]
    pub(super) fn get(&self, map: &ClassMap, class: usize) -> Option<u32> {
        match map.inline_entry() {
            Some((inline, record)) if inline == class => Some(record),
            _ => self.get_from_tree(map, class),
        }
    }

    fn get_from_tree(&self, map: &ClassMap, class: usize) -> Option<u32> {
        let step = |node, height| Some(branch(self.nodes.get(node)?, class, height).load(Relaxed));
        let record = (1..=DIGITS).rev().try_fold(map.root.load(Relaxed), step)?;
        (record != NO_RECORD).then_some(record)
    }

    /// Wait-free. If a node is reused meanwhile, `visit` may also get numbers that are not in
    /// this map, or name no record.
    #[inline]
    pub(super) fn for_each(&self, map: &ClassMap, mut visit: impl FnMut(u32)) {
        if let Some((_, record)) = map.inline_entry() {
            visit(record);
        }
        if let Some(root) = self.nodes.get(map.root.load(Relaxed)) {
            self.for_each_under(root, DIGITS, &mut visit);
        }
    }

    fn for_each_under(&self, node: &Node, height: u32, visit: &mut impl FnMut(u32)) {
        let children = node.iter().map(|child| child.load(Relaxed));
        for child in children.filter(|&child| child != NO_RECORD) {
            if height == 1 {
                visit(child);
            } else if let Some(child) = self.nodes.get(child) {
                self.for_each_under(child, height - 1, visit);
            }
        }
    }

    /// Adds a class that is absent. For the driver only.
    pub(super) fn insert(&self, map: &ClassMap, class: usize, record: u32) {
        if map.inline_entry().is_none() {
            return map.inline.store((class as u64) << 32 | u64::from(record), Relaxed);
        }
        let mut entry = &map.root;
        for height in (1..=DIGITS).rev() {
            let node = self.nodes.get(entry.load(Relaxed)).unwrap_or_else(|| {
                let (number, node) = self.nodes.take();
                entry.store(number, Relaxed);
                node
            });
            entry = branch(node, class, height);
        }
        entry.store(record, Relaxed);
    }

    /// Removes a class that is present. For the driver only.
    pub(super) fn remove(&self, map: &ClassMap, class: usize) {
        match map.inline_entry() {
            Some((inline, _)) if inline == class => map.inline.store(NO_RECORD.into(), Relaxed),
            _ => self.remove_under(&map.root, class, DIGITS),
        }
    }

    fn remove_under(&self, entry: &AtomicU32, class: usize, height: u32) {
        if height > 0 {
            let number = entry.load(Relaxed);
            let node = self.nodes.get(number).expect("the class is present");
            self.remove_under(branch(node, class, height), class, height - 1);
            if node.iter().any(|child| child.load(Relaxed) != NO_RECORD) {
                return;
            }
            self.nodes.give_back(number);
        }
        entry.store(NO_RECORD, Relaxed);
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::collections::BTreeMap;

    use super::{Class, ClassMap, ClassMaps};

    #[test]
    fn maps_that_share_their_nodes_agree_with_separate_ones() {
        let (mut rng, all) = (fastrand::Rng::with_seed(1), ClassMaps::default());
        let mut maps: [(ClassMap, BTreeMap<usize, u32>); 3] = Default::default();
        for record in 1..20_000 {
            let (map, model) = &mut maps[rng.usize(..3)];
            let class = [0, 1, 7, 8, 64, 511, 512, Class::LIMIT - 1][rng.usize(..8)];
            assert_eq!(all.get(map, class), model.get(&class).copied());
            if model.remove(&class).is_some() {
                all.remove(map, class);
            } else {
                model.insert(class, record);
                all.insert(map, class, record);
            }
            let (mut seen, mut expected) = (Vec::new(), Vec::from_iter(model.values().copied()));
            all.for_each(map, |record| seen.push(record));
            seen.sort_unstable();
            expected.sort_unstable();
            assert_eq!(seen, expected);
        }
    }
}
