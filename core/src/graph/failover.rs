//! The regions that a failure takes with it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::edge::Exchange;
use super::ids::{EdgeId, RegionId, TaskId, VertexId};
use super::layout::Layout;
use super::regions::Regions;

/// Closes the regions of `failed` under two rules: add every region that reads from a member,
/// and the producer of every partition that a member reads and could not read again.
///
/// The search does not go down into a vertex for which `enter` is false.
pub(super) fn affected_regions(
    layout: &Layout,
    regions: &Regions,
    failed: &[TaskId],
    lost: &BTreeSet<(EdgeId, u32)>,
    enter: impl Fn(VertexId) -> bool,
) -> Vec<RegionId> {
    let graph = &layout.graph;
    let mut found = Found { layout, regions, seen: Bits::new(regions.len()), list: Vec::new() };
    failed.iter().for_each(|task| found.add(task.vertex, task.index..task.index + 1));

    // An all-to-all edge looks the same from each of its tasks, so it is followed once each way.
    let edges = graph.edges().len();
    let (mut followed_down, mut followed_up) = (Bits::new(edges), Bits::new(edges));
    let follow = |followed: &mut Bits, edge: EdgeId| {
        graph.edge(edge).exchange != Exchange::Pipelined
            && (!layout.is_all_to_all(edge) || followed.insert(edge.index()))
    };

    let mut next = 0;
    while let Some(&region) = found.list.get(next) {
        next += 1;
        for task in regions.tasks(region) {
            for &edge in graph.outputs(task.vertex) {
                let consumer = graph.edge(edge).consumer;
                if follow(&mut followed_down, edge) && enter(consumer) {
                    found.add(consumer, layout.consumers(edge, task.index));
                }
            }
            for &id in graph.inputs(task.vertex) {
                if !follow(&mut followed_up, id) {
                    continue;
                }
                let (edge, producers) = (graph.edge(id), layout.producers(id, task.index));
                if edge.exchange.can_be_read_again() {
                    let gone = lost.range((id, producers.start)..(id, producers.end));
                    gone.for_each(|&(_, index)| found.add(edge.producer, index..index + 1));
                } else {
                    found.add(edge.producer, producers);
                }
            }
        }
    }
    found.list
}

struct Found<'a> {
    layout: &'a Layout,
    regions: &'a Regions,
    seen: Bits,
    list: Vec<RegionId>,
}

impl Found<'_> {
    fn add(&mut self, vertex: VertexId, indices: Range<u32>) {
        let first = self.layout.numbers(vertex).start;
        let regions = indices.map(|index| self.regions.of(first + index));
        self.list.extend(regions.filter(|region| self.seen.insert(region.index())));
    }
}

struct Bits(Vec<u64>);

impl Bits {
    fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    /// Sets a bit, and says whether it was clear.
    #[inline]
    fn insert(&mut self, index: usize) -> bool {
        let (word, bit) = (&mut self.0[index / 64], 1 << (index % 64));
        let was_clear = *word & bit == 0;
        *word |= bit;
        was_clear
    }
}
