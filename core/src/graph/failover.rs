//! The regions that a failure takes with it.

use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashMap;

use super::edge::Exchange;
use super::layout::Layout;
use super::regions::Regions;
use crate::ids::{EdgeId, RegionId, TaskId, VertexId};

/// How much of a vertex the search must look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// The search need not go down into it.
    Irrelevant,
    /// It has no task to restart, so where all of it is affected, only its edges matter.
    Idle,
    Active,
}

/// Closes the regions of `failed` under two rules: add every region that reads from a member,
/// and the producer of every partition that a member reads and could not read again.
///
/// It may leave out the regions of vertices that are not active, and costs no more than what it finds.
pub(super) fn affected_regions(
    (layout, regions): (&Layout, &Regions),
    failed: &[TaskId],
    lost: &BTreeSet<(EdgeId, u32)>,
    activity: impl Fn(VertexId) -> Activity,
) -> Vec<RegionId> {
    let (seen, whole, followed_up, found, idle) = Default::default();
    let mut search =
        Search { layout, regions, lost, activity, seen, whole, followed_up, found, idle };
    failed.iter().for_each(|task| search.add(task.vertex, task.index..task.index + 1));
    let mut next = 0;
    loop {
        if let Some(&region) = search.found.get(next) {
            next += 1;
            regions.tasks(region).iter().for_each(|&task| search.follow_task(task));
        } else if let Some(vertex) = search.idle.pop() {
            search.follow_vertex(vertex);
        } else {
            return search.found;
        }
    }
}

struct Search<'a, A> {
    layout: &'a Layout,
    regions: &'a Regions,
    lost: &'a BTreeSet<(EdgeId, u32)>,
    activity: A,
    /// By region.
    seen: Bits,
    /// The vertices of which all tasks are affected.
    whole: Bits,
    /// An all-to-all edge looks the same from each of its consumers, so it is followed once.
    followed_up: Bits,
    found: Vec<RegionId>,
    /// The idle ones among the whole vertices, whose edges have yet to be followed.
    idle: Vec<VertexId>,
}

impl<A: Fn(VertexId) -> Activity> Search<'_, A> {
    fn follow_task(&mut self, task: TaskId) {
        let (layout, graph) = (self.layout, &self.layout.graph);
        let is_stored = |edge: &&EdgeId| graph.edge(**edge).exchange != Exchange::Pipelined;
        for &edge in graph.outputs(task.vertex).iter().filter(is_stored) {
            let consumer = graph.edge(edge).consumer;
            if (self.activity)(consumer) != Activity::Irrelevant {
                self.add(consumer, layout.consumers(edge, task.index));
            }
        }
        for &edge in graph.inputs(task.vertex).iter().filter(is_stored) {
            if !layout.is_all_to_all(edge) || self.followed_up.insert(edge.index()) {
                self.need(edge, layout.producers(edge, task.index));
            }
        }
    }

    fn follow_vertex(&mut self, vertex: VertexId) {
        let (layout, graph) = (self.layout, &self.layout.graph);
        for edge in graph.outputs(vertex).iter().map(|&edge| graph.edge(edge)) {
            if (self.activity)(edge.consumer) != Activity::Irrelevant {
                self.add(edge.consumer, 0..layout.parallelism(edge.consumer));
            }
        }
        graph.inputs(vertex).iter().for_each(|&edge| self.need(edge, 0..layout.ends(edge).0));
    }

    /// Adds those of the `producers` whose partitions could not be read again.
    fn need(&mut self, id: EdgeId, producers: Range<u32>) {
        let edge = self.layout.graph.edge(id);
        if edge.exchange.can_be_read_again() {
            let gone = self.lost.range((id, producers.start)..(id, producers.end));
            gone.for_each(|&(_, index)| self.add(edge.producer, index..index + 1));
        } else {
            self.add(edge.producer, producers);
        }
    }

    fn add(&mut self, vertex: VertexId, indices: Range<u32>) {
        let numbers = self.layout.numbers(vertex);
        if indices.len() > 1 && indices.len() == numbers.len() {
            if !self.whole.insert(vertex.index()) {
                return;
            }
            if (self.activity)(vertex) != Activity::Active {
                return self.idle.push(vertex);
            }
        }
        let regions = indices.map(|index| self.regions.of(numbers.start + index));
        self.found.extend(regions.filter(|region| self.seen.insert(region.index())));
    }
}

/// A set that takes no room, and no time, for what is not in it.
#[derive(Default)]
struct Bits(HashMap<usize, u64>);

impl Bits {
    /// Sets a bit, and says whether it was clear.
    #[inline]
    fn insert(&mut self, index: usize) -> bool {
        let (word, bit) = (self.0.entry(index / 64).or_default(), 1 << (index % 64));
        let was_clear = *word & bit == 0;
        *word |= bit;
        was_clear
    }
}
