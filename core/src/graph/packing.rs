//! Which tasks share a slot.

use std::collections::BTreeSet;
use std::ops::Range;

use super::execution::ExecutionGraph;
use super::layout::Layout;
use crate::ids::{SharingGroupId, TaskId, VertexId};

const UNSET: u32 = u32::MAX;

/// How the tasks of a sharing group are packed into its slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packing {
    /// A task joins one of its producers where it can, which keeps data within a slot.
    #[default]
    Local,
    /// The slots get nearly equal numbers of tasks. This is Flink's `TASKS` mode.
    Balanced,
}

/// The slots that an [`ExecutionGraph`] needs in order to run whole, and the tasks of each.
///
/// A sharing group has as many slots as its widest vertex has tasks. A slot holds at most one
/// task of each vertex, and co-located tasks are in the same slot.
///
/// ```
/// use slotwheel::graph::*;
///
/// let mut builder = JobGraph::builder("fan in", JobType::Streaming);
/// let source = builder.vertex(Vertex::new("source").with_parallelism(6));
/// let sink = builder.vertex(Vertex::new("sink").with_parallelism(2));
/// builder.edge(source, sink, Partitioning::Rescale, Exchange::Pipelined);
/// let execution = ExecutionGraph::new(&builder.build()?)?;
///
/// let slots = SharedSlots::new(&execution, Packing::Local);
/// assert_eq!(slots.count(), 6);
/// assert_eq!(slots.slot_of(TaskId::new(sink, 1)), slots.slot_of(TaskId::new(source, 3)));
/// # Ok::<(), GraphError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct SharedSlots {
    /// Each vertex's part of `slots`.
    tasks: Vec<Range<u32>>,
    slots: Vec<u32>,
    /// Each group's slots.
    groups: Vec<Range<u32>>,
}

impl SharedSlots {
    /// Packs the tasks that are laid out, vertex by vertex in topological order.
    pub fn new(execution: &ExecutionGraph, packing: Packing) -> Self {
        let layout = &execution.layout;
        let graph = &layout.graph;
        let groups = slots_by_group(layout);
        let mut packer = Packer {
            layout,
            slots: vec![UNSET; layout.task_count as usize],
            last_guest: vec![UNSET; groups.last().map_or(0, |group| group.end as usize)],
            partners: vec![None; graph.vertices().len()],
        };
        let mut balances = match packing {
            Packing::Local => Vec::new(),
            Packing::Balanced => Balance::for_groups(layout, &groups),
        };
        for &vertex in graph.topological_order() {
            let group = graph.sharing_group_of(vertex).index();
            let joined = packer.join_partner(vertex);
            match packing {
                Packing::Local => packer.pack_local(vertex, joined, groups[group].clone()),
                Packing::Balanced => packer.pack_balanced(vertex, joined, &mut balances[group]),
            }
        }
        let tasks = graph.vertices().map(|(vertex, _)| layout.numbers(vertex)).collect();
        Self { tasks, slots: packer.slots, groups }
    }

    /// The number of slots.
    pub fn count(&self) -> u32 {
        self.groups.last().map_or(0, |group| group.end)
    }

    /// The slots of one sharing group.
    pub fn slots_of(&self, group: SharingGroupId) -> Range<u32> {
        self.groups.get(group.index()).cloned().unwrap_or_default()
    }

    /// The slot of `task`, below [`count`](Self::count), or `None` if there was no such task.
    #[inline]
    pub fn slot_of(&self, task: TaskId) -> Option<u32> {
        let Range { start, end } = *self.tasks.get(task.vertex.index())?;
        (task.index < end - start).then(|| self.slots[(start + task.index) as usize])
    }
}

fn slots_by_group(layout: &Layout) -> Vec<Range<u32>> {
    let mut widths = vec![0; layout.graph.sharing_groups().len()];
    for (vertex, _) in layout.graph.vertices() {
        let width = &mut widths[layout.graph.sharing_group_of(vertex).index()];
        *width = layout.parallelism(vertex).max(*width);
    }
    let mut end = 0;
    let next = |width: u32| {
        end += width;
        end - width..end
    };
    widths.into_iter().map(next).collect()
}

struct Packer<'a> {
    layout: &'a Layout,
    /// By task number.
    slots: Vec<u32>,
    /// By slot: the vertex that was put there last.
    last_guest: Vec<u32>,
    /// By co-location: its widest vertex so far.
    partners: Vec<Option<VertexId>>,
}

impl Packer<'_> {
    #[inline]
    fn slot(&self, vertex: VertexId, index: u32) -> u32 {
        self.slots[(self.layout.numbers(vertex).start + index) as usize]
    }

    #[inline]
    fn has_room(&self, slot: u32, vertex: VertexId) -> bool {
        self.last_guest[slot as usize] != vertex.0
    }

    #[inline]
    fn put(&mut self, vertex: VertexId, index: u32, slot: u32) {
        self.slots[(self.layout.numbers(vertex).start + index) as usize] = slot;
        self.last_guest[slot as usize] = vertex.0;
    }

    /// Places the tasks that have a co-located partner. They are the first; says how many.
    fn join_partner(&mut self, vertex: VertexId) -> u32 {
        let Some(colocation) = self.layout.graph.colocation_of(vertex) else { return 0 };
        let tasks = self.layout.parallelism(vertex);
        let mut joined = 0;
        if let Some(partner) = self.partners[colocation.index()] {
            joined = tasks.min(self.layout.parallelism(partner));
            (0..joined).for_each(|index| self.put(vertex, index, self.slot(partner, index)));
        }
        if joined < tasks {
            self.partners[colocation.index()] = Some(vertex);
        }
        joined
    }

    fn pack_local(&mut self, vertex: VertexId, joined: u32, mut oldest_first: Range<u32>) {
        let (layout, graph) = (self.layout, &self.layout.graph);
        let rest = joined..layout.parallelism(vertex);
        // Each input from the same group, and how many of its producers are known to have no room.
        let mut inputs: Vec<_> = (graph.inputs(vertex).iter())
            .map(|&edge| (edge, graph.edge(edge).producer, 0))
            .filter(|input| graph.sharing_group_of(input.1) == graph.sharing_group_of(vertex))
            .collect();
        for index in rest.clone() {
            let with_producer = inputs.iter_mut().find_map(|(edge, producer, full)| {
                let producers = layout.producers(*edge, index);
                (producers.start.max(*full)..producers.end).find_map(|candidate| {
                    *full = candidate + 1;
                    Some(self.slot(*producer, candidate)).filter(|&s| self.has_room(s, vertex))
                })
            });
            if let Some(slot) = with_producer {
                self.put(vertex, index, slot);
            }
        }
        for index in rest {
            if self.slot(vertex, index) == UNSET {
                let slot = oldest_first.find(|&slot| self.has_room(slot, vertex));
                self.put(vertex, index, slot.expect("a group is as wide as its widest vertex"));
            }
        }
    }

    fn pack_balanced(&mut self, vertex: VertexId, joined: u32, balance: &mut Balance) {
        let tasks = self.layout.parallelism(vertex);
        let (first, width) = (balance.slots.start, balance.slots.len() as u32);
        let colocated = self.layout.graph.colocation_of(vertex).is_some();
        if colocated {
            let mut emptiest = balance.by_load.iter().map(|&(_, slot)| slot);
            for index in joined..tasks {
                let slot = emptiest.find(|&slot| self.has_room(slot, vertex));
                self.put(vertex, index, slot.expect("a group is as wide as its widest vertex"));
            }
        } else if tasks == width {
            (0..tasks).for_each(|index| self.put(vertex, index, first + index));
        } else {
            for index in 0..tasks {
                self.put(vertex, index, first + balance.cursor);
                balance.cursor = (balance.cursor + 1) % width;
            }
        }
        if !balance.by_load.is_empty() {
            (0..tasks).for_each(|index| balance.add_task(self.slot(vertex, index)));
        }
        if colocated && tasks < width {
            balance.cursor = balance.by_load.first().map_or(0, |&(_, slot)| slot - first);
        }
    }
}

/// The state of one group under [`Packing::Balanced`].
struct Balance {
    slots: Range<u32>,
    /// Where in the group the next narrow vertex starts.
    cursor: u32,
    /// The tasks in each slot, and the slots ordered by that. Only co-location needs them, so
    /// they are empty in a group without.
    loads: Vec<u32>,
    by_load: BTreeSet<(u32, u32)>,
}

impl Balance {
    fn for_groups(layout: &Layout, groups: &[Range<u32>]) -> Vec<Self> {
        let graph = &layout.graph;
        let new = |slots| Self { slots, cursor: 0, loads: Vec::new(), by_load: BTreeSet::new() };
        let mut balances: Vec<_> = groups.iter().cloned().map(new).collect();
        for (vertex, _) in graph.vertices().filter(|&(id, _)| graph.colocation_of(id).is_some()) {
            let balance = &mut balances[graph.sharing_group_of(vertex).index()];
            if balance.loads.is_empty() {
                balance.loads = vec![0; balance.slots.len()];
                balance.by_load = balance.slots.clone().map(|slot| (0, slot)).collect();
            }
        }
        balances
    }

    fn add_task(&mut self, slot: u32) {
        let load = &mut self.loads[(slot - self.slots.start) as usize];
        self.by_load.remove(&(*load, slot));
        *load += 1;
        self.by_load.insert((*load, slot));
    }
}
