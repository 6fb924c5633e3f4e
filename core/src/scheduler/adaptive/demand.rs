//! From the bounds of vertices to a demand for slots, and from slots back to parallelisms.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::phase::Level;
use crate::graph::JobGraph;
use crate::job::Context;
use crate::profile::Profile;

/// The slots that a job can use. Groups compete only with those of the same profile.
#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    /// By vertex.
    bounds: Vec<RangeInclusive<u32>>,
    classes: Vec<Class>,
}

#[derive(Clone, Debug)]
struct Class {
    profile: Profile,
    /// By rising `upper - lower`.
    groups: Vec<Group>,
    sufficient: u32,
    desired: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Group {
    index: usize,
    lower: u32,
    upper: u32,
}

/// How wide a job runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    /// By vertex.
    pub(super) parallelism: Vec<u32>,
    /// By profile.
    slots: Vec<(Profile, u32)>,
}

impl Demand {
    pub(super) fn new(graph: &JobGraph, bounds: Vec<RangeInclusive<u32>>) -> Self {
        let mut groups = vec![Group::default(); graph.sharing_groups().len()];
        for ((vertex, _), bounds) in graph.vertices().zip(&bounds) {
            let index = graph.sharing_group_of(vertex).index();
            let Group { lower, upper, .. } = groups[index];
            let (lower, upper) = (lower.max(*bounds.start()), upper.max(*bounds.end()));
            groups[index] = Group { index, lower, upper };
        }
        let mut by_profile = BTreeMap::<_, Vec<_>>::new();
        for ((_, about), group) in graph.sharing_groups().zip(groups) {
            if group.upper > 0 {
                by_profile.entry(about.profile()).or_default().push(group);
            }
        }
        let classes = by_profile.into_iter().map(|(profile, groups)| Class::new(profile, groups));
        Self { bounds, classes: classes.collect() }
    }

    pub(super) fn bounds(&self) -> &[RangeInclusive<u32>] {
        &self.bounds
    }

    pub(super) fn declare(&self, cx: &mut Context) {
        for class in &self.classes {
            cx.declare(&class.profile, class.sufficient, class.desired);
        }
    }

    /// The plan for the job's share, unless that is too small.
    ///
    /// A `running` job whose share is too small for it still gives up what it can.
    pub(super) fn plan(&self, cx: &Context, running: Option<&Plan>) -> Option<(Plan, Level)> {
        let graph = cx.graph();
        let mut group_slots = vec![0; graph.sharing_groups().len()];
        let (mut slots, mut level) = (Vec::new(), Level::Desired);
        for (position, class) in self.classes.iter().enumerate() {
            let held = running.map_or(0, |plan| plan.slots[position].1);
            let available = cx.share(&class.profile).max(held.min(class.sufficient));
            class.split(available.checked_sub(class.sufficient)?, &mut group_slots);
            slots.push((class.profile.clone(), available.min(class.desired)));
            if available < class.desired {
                level = Level::Sufficient;
            }
        }
        let parallelism = graph.vertices().zip(&self.bounds).map(|((vertex, _), bounds)| {
            group_slots[graph.sharing_group_of(vertex).index()].min(*bounds.end())
        });
        Some((Plan { parallelism: parallelism.collect(), slots }, level))
    }

    /// What is missing, for a job that has waited too long.
    pub(super) fn shortfall(&self, cx: &Context) -> String {
        let short = self.classes.iter().filter(|class| cx.share(&class.profile) < class.sufficient);
        let needs = short.map(|Class { profile, sufficient, .. }| match profile {
            Profile::Unknown => format!("{sufficient} slots"),
            _ => format!("{sufficient} slots of {profile}"),
        });
        let needs = needs.collect::<Vec<_>>().join(" and ");
        format!("the job needs at least {needs}, which did not come within the wait timeout")
    }
}

impl Class {
    fn new(profile: &Profile, mut groups: Vec<Group>) -> Self {
        groups.sort_by_key(|group| group.upper - group.lower);
        let sum = |end: fn(&Group) -> u32| groups.iter().map(end).fold(0, u32::saturating_add);
        let (sufficient, desired) = (sum(|group| group.lower), sum(|group| group.upper));
        Self { profile: profile.clone(), groups, sufficient, desired }
    }

    /// Gives each group its lower bound and an equal part of `spare`. What a narrow group cannot
    /// use goes to the wider ones after it.
    fn split(&self, mut spare: u32, group_slots: &mut [u32]) {
        for (group, unserved) in self.groups.iter().zip((1..=self.groups.len() as u32).rev()) {
            let extra = (group.upper - group.lower).min(spare / unserved);
            spare -= extra;
            group_slots[group.index] = group.lower + extra;
        }
    }
}

impl Plan {
    /// Whether a slot that is kept for one profile may be the only one that fits another. Only a
    /// request for all of them lets the pool sort that out.
    pub(super) fn may_need_other_slots(&self, cx: &Context) -> bool {
        self.slots.len() > 1 && cx.held_slots() < self.slots.iter().map(|(_, slots)| slots).sum()
    }

    /// Whether the job's share covers the plan.
    pub(super) fn is_covered(&self, cx: &Context) -> bool {
        self.slots.iter().all(|(profile, slots)| cx.share(profile) >= *slots)
    }
}
