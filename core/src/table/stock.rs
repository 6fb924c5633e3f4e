//! The classes that may have free slots, so that a search of many classes skips the others.
//!
//! Whoever lists a slot, or parks one in a ring that searches do not know, then marks its class
//! here. Nobody unmarks a class when its last slot is taken; a search that finds it empty does. So
//! the invariant is that **a class with a parked or a listed slot is marked, once the call that put
//! it there has returned.**

use super::class::{ClassId, Shape};
use super::geometry::FAN_BITS;
use super::summary::{Summary, positions};
use crate::fit::{MAX_PROFILES, ProfileId};

const FAN: usize = 1 << FAN_BITS;
const GROUPS: usize = MAX_PROFILES.div_ceil(FAN);
/// Profiles are kept in the order of their numbers less this, so that "any" comes last: its slots
/// are the most useful to others.
const ROTATION: usize = 2;

const _: () = assert!(GROUPS <= FAN);

/// The classes of one shape.
#[derive(Default)]
struct Tree {
    root: Summary,
    groups: [Summary; GROUPS],
}

#[derive(Default)]
pub(super) struct Stock([Tree; Shape::ALL.len()]);

impl Stock {
    /// The class's tree, its group there, and its bit in the group.
    #[inline]
    fn locate(&self, class: ClassId) -> (&Tree, usize, u64) {
        let (profile, shape) = class.parts();
        let position = (profile.index() + MAX_PROFILES - ROTATION) % MAX_PROFILES;
        (&self.0[shape as usize], position / FAN, 1 << (position % FAN))
    }

    /// Both levels are checked, because the thread that set the lower bit may have stalled.
    #[inline]
    pub(super) fn mark(&self, class: ClassId) {
        let (tree, group, bit) = self.locate(class);
        tree.groups[group].mark(bit);
        tree.root.mark(1 << group);
    }

    #[inline]
    pub(super) fn contains(&self, class: ClassId) -> bool {
        let (tree, group, bit) = self.locate(class);
        tree.groups[group].children() & bit != 0
    }

    /// Tries once to unmark a class that `is_empty`.
    pub(super) fn prune(&self, class: ClassId, is_empty: impl FnOnce() -> bool) {
        let (tree, group, bit) = self.locate(class);
        if tree.groups[group].prune(bit, is_empty) {
            tree.root.prune(1 << group, || tree.groups[group].children() == 0);
        }
    }

    /// The marked classes of one shape.
    #[inline]
    pub(super) fn classes(&self, shape: Shape) -> impl Iterator<Item = ClassId> {
        let tree = &self.0[shape as usize];
        positions(tree.root.children()).flat_map(move |group| {
            positions(tree.groups[group].children()).map(move |bit| {
                let profile = (group * FAN + bit + ROTATION) % MAX_PROFILES;
                ClassId::from_parts(ProfileId(profile as u16), shape)
            })
        })
    }
}
