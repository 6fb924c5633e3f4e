//! Pipelined regions: the tasks that must run at the same time.
//!
//! Vertices connected by pipelined edges form a *group*. If an all-to-all edge of any kind has
//! both ends in one group, the group is one region. Otherwise its tasks are joined along the
//! pipelined links. Last, regions that would wait for each other in a cycle are fused. Flink does
//! that only within a group, and never schedules a cycle that passes through two.

use super::components::components;
use super::disjoint::DisjointSets;
use super::edge::{Edge, Exchange};
use super::job_graph::JobGraph;
use super::layout::Layout;
use super::lists::Lists;
use crate::ids::{EdgeId, RegionId, TaskId, VertexId};

#[derive(Clone, Debug, Default)]
pub(super) struct Regions {
    /// By task number.
    region_of: Vec<u32>,
    tasks: Lists<TaskId>,
}

impl Regions {
    /// Every vertex must be laid out, in topological order.
    pub(super) fn new(layout: &Layout) -> Self {
        let graph = &layout.graph;
        let (group_of, groups) = pipelined_groups(graph);
        let mut sets = join_pipelined(layout, &group_of, groups);
        fuse_cycles(layout, &edges_on_cycles(graph, &group_of, groups), &mut sets);

        let (region_of, count) = sets.into_labels();
        let members = graph.topological_order().iter().flat_map(|&vertex| {
            let numbers = layout.numbers(vertex);
            let regions = region_of[numbers.start as usize..numbers.end as usize].iter();
            regions.zip(0..).map(move |(&region, index)| (region, TaskId { vertex, index }))
        });
        Self { tasks: Lists::group(count, members), region_of }
    }

    /// Adds a region for each task of `vertex`, which has the highest task numbers.
    pub(super) fn add_singletons(&mut self, vertex: VertexId, parallelism: u32) {
        for index in 0..parallelism {
            self.region_of.push(self.tasks.len() as u32);
            self.tasks.push([TaskId { vertex, index }]);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.len()
    }

    #[inline]
    pub(super) fn of(&self, task_number: u32) -> RegionId {
        RegionId(self.region_of[task_number as usize])
    }

    #[inline]
    pub(super) fn tasks(&self, region: RegionId) -> &[TaskId] {
        self.tasks.get(region.index())
    }
}

fn is_pipelined(edge: &Edge) -> bool {
    edge.exchange == Exchange::Pipelined
}

/// Each vertex's group, and the number of groups.
fn pipelined_groups(graph: &JobGraph) -> (Vec<u32>, usize) {
    let mut sets = DisjointSets::new(graph.vertices().len());
    for (_, edge) in graph.edges().filter(|(_, edge)| is_pipelined(edge)) {
        sets.join(edge.producer.0, edge.consumer.0);
    }
    sets.into_labels()
}

fn join_pipelined(layout: &Layout, group_of: &[u32], groups: usize) -> DisjointSets {
    let graph = &layout.graph;
    let group = |vertex: VertexId| group_of[vertex.index()] as usize;
    // For each group that is a single region, one of its tasks.
    let mut anchors = vec![None; groups];
    for (_, edge) in graph.edges() {
        if edge.partitioning.is_all_to_all() && group(edge.producer) == group(edge.consumer) {
            anchors[group(edge.producer)] = Some(layout.numbers(edge.producer).start);
        }
    }
    let mut sets = DisjointSets::new(layout.task_count as usize);
    for &vertex in graph.topological_order() {
        if let Some(anchor) = anchors[group(vertex)] {
            layout.numbers(vertex).for_each(|task| sets.join(anchor, task));
            continue;
        }
        for &edge in graph.inputs(vertex).iter().filter(|&&edge| is_pipelined(graph.edge(edge))) {
            for_each_link(layout, edge, |producer, consumer| sets.join(producer, consumer));
        }
    }
    sets
}

/// Visits the task numbers at the two ends of each link of a pointwise edge.
fn for_each_link(layout: &Layout, edge: EdgeId, mut visit: impl FnMut(u32, u32)) {
    let Edge { producer, consumer, .. } = *layout.graph.edge(edge);
    let first = layout.numbers(producer).start;
    for (consumer, index) in layout.numbers(consumer).zip(0..) {
        layout.producers(edge, index).for_each(|producer| visit(first + producer, consumer));
    }
}

/// The edges that lie within a group or on a cycle of groups. No other edge can be on a cycle of
/// regions, and most jobs have none.
fn edges_on_cycles(graph: &JobGraph, group_of: &[u32], groups: usize) -> Vec<EdgeId> {
    let waits = graph.edges().filter(|(_, edge)| !is_pipelined(edge));
    let ends = |edge: &Edge| (group_of[edge.producer.index()], group_of[edge.consumer.index()]);
    let arcs: Vec<_> = waits.clone().map(|(_, edge)| ends(edge)).collect();
    let labels = components(groups, &arcs);
    let on_cycle = |(from, to): (u32, u32)| labels[from as usize] == labels[to as usize];
    waits.filter(|(_, edge)| on_cycle(ends(edge))).map(|(id, _)| id).collect()
}

fn fuse_cycles(layout: &Layout, edges: &[EdgeId], sets: &mut DisjointSets) {
    if edges.is_empty() {
        return;
    }
    let mut nodes = layout.task_count;
    let mut arcs = Vec::new();
    for &id in edges {
        let edge = layout.graph.edge(id);
        if edge.partitioning.is_all_to_all() {
            // One extra node stands for the links from every producer to every consumer.
            let hub = nodes;
            nodes += 1;
            arcs.extend(layout.numbers(edge.producer).map(|task| (sets.root(task), hub)));
            arcs.extend(layout.numbers(edge.consumer).map(|task| (hub, sets.root(task))));
        } else {
            for_each_link(layout, id, |from, to| arcs.push((sets.root(from), sets.root(to))));
        }
    }
    let mut first_task = vec![None; nodes as usize];
    for (task, label) in (0..layout.task_count).zip(components(nodes as usize, &arcs)) {
        sets.join(*first_task[label as usize].get_or_insert(task), task);
    }
}
