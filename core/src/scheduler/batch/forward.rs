//! Forward groups: vertices that must have one parallelism, because task `i` feeds task `i`.

use crate::graph::{JobGraph, MAX_TASKS, Partitioning, Vertex, VertexId};

/// What is known about the parallelism of a group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width {
    pub(super) known: Option<u32>,
    pub(super) min: u32,
    pub(super) max: Option<u32>,
}

impl Width {
    pub(super) fn of(vertex: &Vertex) -> Self {
        let (min, max) = (vertex.min_parallelism(), vertex.max_parallelism());
        Self { known: vertex.parallelism(), min, max }
    }

    /// What both allow, if anything.
    fn meet(self, other: Self) -> Option<Self> {
        let known = self.known.or(other.known);
        let (min, max) = (self.min.max(other.min), self.max.into_iter().chain(other.max).min());
        let agree = other.known.is_none_or(|theirs| known == Some(theirs));
        let fits = [min, known.unwrap_or(min), max.unwrap_or(MAX_TASKS)].is_sorted();
        (agree && fits).then_some(Self { known, min, max })
    }
}

/// A forward edge between vertices that cannot agree joins no group, and acts as a rescale edge.
#[derive(Clone, Debug, Default)]
pub(super) struct ForwardGroups {
    /// By vertex.
    group_of: Vec<usize>,
    groups: Vec<(Width, Vec<VertexId>)>,
}

impl ForwardGroups {
    pub(super) fn new(graph: &JobGraph) -> Self {
        let alone = graph.vertices().map(|(id, vertex)| (Width::of(vertex), vec![id]));
        let mut this = Self { group_of: (0..alone.len()).collect(), groups: alone.collect() };
        for (_, edge) in graph.edges().filter(|(_, e)| e.partitioning() == Partitioning::Forward) {
            this.join(edge.producer(), edge.consumer());
        }
        this
    }

    /// Moves the smaller group, so no vertex moves more than a logarithmic number of times.
    fn join(&mut self, a: VertexId, b: VertexId) {
        let mut pair = [a, b].map(|vertex| self.group_of[vertex.index()]);
        pair.sort_by_key(|&group| self.groups[group].1.len());
        let [small, large] = pair;
        let met = self.groups[small].0.meet(self.groups[large].0);
        let Some(width) = met.filter(|_| small != large) else { return };
        let moved = std::mem::take(&mut self.groups[small].1);
        moved.iter().for_each(|vertex| self.group_of[vertex.index()] = large);
        self.groups[large].0 = width;
        self.groups[large].1.extend(moved);
    }

    pub(super) fn width(&self, vertex: VertexId) -> Width {
        self.groups[self.group_of[vertex.index()]].0
    }

    /// Settles the parallelism of the group of `vertex`, and returns its members.
    pub(super) fn bind(&mut self, vertex: VertexId, parallelism: u32) -> &[VertexId] {
        let (width, members) = &mut self.groups[self.group_of[vertex.index()]];
        width.known = Some(parallelism);
        members
    }
}
