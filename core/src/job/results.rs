//! Where finished tasks have left their partitions, and which of those are gone.

use std::collections::BTreeSet;
use std::iter;
use std::num::NonZero;

use hashbrown::{HashMap, HashSet};

use super::attempt::AttemptId;
use super::state::TaskState;
use super::tasks::Tasks;
use crate::WorkerRef;
use crate::graph::{EdgeId, Exchange, JobGraph, TaskId};

/// Moves on with each report that a worker's results are lost. An attempt that began in an earlier
/// era may have finished there, with the report of that still on its way.
pub(super) type Era = NonZero<u32>;

const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Results {
    /// By vertex: whether its tasks leave partitions behind.
    stores: Vec<bool>,
    has_selective_edge: bool,
    /// Each winner that has, and the position of the one before it on the same worker. Its task may
    /// have restarted since.
    winners: Vec<(AttemptId, u32)>,
    last_winner: HashMap<WorkerRef, u32>,
    /// Partitions known to be gone, each as its edge and the index of its producer.
    lost: BTreeSet<(EdgeId, u32)>,
    /// Those that join them if a live attempt wins, each as that attempt's key and its edge.
    lost_if_won: BTreeSet<(u32, EdgeId)>,
    /// The producers whose partitions went together with all others on their worker.
    lost_with_worker: HashSet<TaskId>,
    /// The last era whose results are lost, for each worker that has been reported.
    reported: HashMap<WorkerRef, Era>,
    era: Era,
}

impl Results {
    pub(super) fn new(graph: &JobGraph) -> Self {
        let stores = graph.vertices().map(|(id, _)| stored(graph, TaskId::new(id, 0)).count() > 0);
        let (winners, last_winner, lost, lost_if_won, lost_with_worker, reported) =
            Default::default();
        let (stores, era) = (stores.collect(), Era::MIN);
        let has_selective_edge =
            graph.edges().any(|(_, edge)| edge.exchange() == Exchange::HybridSelective);
        Self {
            stores,
            has_selective_edge,
            winners,
            last_winner,
            lost,
            lost_if_won,
            lost_with_worker,
            reported,
            era,
        }
    }

    #[inline]
    pub(super) fn era(&self) -> Era {
        self.era
    }

    #[inline]
    pub(super) fn lost(&self) -> &BTreeSet<(EdgeId, u32)> {
        &self.lost
    }

    /// Whether some partitions are gone once they have been read.
    pub(super) fn has_selective_edge(&self) -> bool {
        self.has_selective_edge
    }

    /// For a new layout.
    pub(super) fn clear(&mut self) {
        self.winners.clear();
        self.last_winner.clear();
        self.lost.clear();
        self.lost_with_worker.clear();
    }

    /// Whether what began on `worker` in `era` has been reported lost.
    #[inline]
    pub(super) fn is_lost(&self, worker: WorkerRef, era: Era) -> bool {
        !self.reported.is_empty() && self.reported.get(&worker).is_some_and(|&last| era <= last)
    }

    /// Takes note of a winner, which began in `era`.
    #[inline]
    pub(super) fn add(&mut self, winner: AttemptId, worker: WorkerRef, era: Era, graph: &JobGraph) {
        if !self.stores[winner.task().vertex().index()] {
            return;
        }
        if self.is_lost(worker, era) {
            return self.lose_all_of(winner.task(), graph);
        }
        let before = self.last_winner.insert(worker, self.winners.len() as u32);
        self.winners.push((winner, before.unwrap_or(NONE)));
    }

    /// The partitions that an attempt has lost count if it has won, and otherwise never will.
    #[inline]
    pub(super) fn end_attempt(&mut self, key: u32, won: Option<TaskId>) {
        if !self.lost_if_won.is_empty() {
            let own = (key, EdgeId::from_index(0))..=(key, EdgeId::from_index(u32::MAX));
            for (_, edge) in self.lost_if_won.extract_if(own, |_| true) {
                self.lost.extend(won.map(|task| (edge, task.index())));
            }
        }
    }

    /// Forgets the losses of a task that is to run again.
    pub(super) fn void(&mut self, task: TaskId, graph: &JobGraph) {
        if !self.lost.is_empty() {
            stored(graph, task).for_each(|edge| _ = self.lost.remove(&(edge, task.index())));
            self.lost_with_worker.remove(&task);
        }
    }

    /// A producer whose partition `task` reads, and which is gone.
    #[inline]
    pub(super) fn lost_input(&self, task: TaskId, tasks: &Tasks) -> Option<TaskId> {
        if self.lost.is_empty() {
            return None;
        }
        let (execution, graph) = (tasks.execution(), tasks.graph());
        graph.inputs(task.vertex()).iter().find_map(|&edge| {
            let producers = execution.producers(edge, task.index());
            let gone = self.lost.range((edge, producers.start)..(edge, producers.end)).next()?;
            Some(TaskId::new(graph.edge(edge).producer(), gone.1))
        })
    }

    pub(super) fn was_lost_with_worker(&self, producer: TaskId) -> bool {
        self.lost_with_worker.contains(&producer)
    }

    /// The edges of which some partition is gone.
    pub(super) fn damaged_edges(&self) -> impl Iterator<Item = EdgeId> {
        let next = |edge: &EdgeId| Some(self.lost.range((*edge, u32::MAX)..).next()?.0);
        iter::successors(self.lost.first().map(|first| first.0), next)
    }

    pub(super) fn lose_partition(&mut self, edge: EdgeId, producer: AttemptId, tasks: &Tasks) {
        let (graph, task) = (tasks.graph(), producer.task());
        if tasks.get(task).is_none()
            || graph.outputs(task.vertex()).binary_search(&edge).is_err()
            || graph.edge(edge).exchange() == Exchange::Pipelined
        {
            return;
        }
        if tasks.result(task).is_some_and(|(attempt, _)| attempt == producer) {
            self.lost.insert((edge, task.index()));
        } else if let Some(key) = tasks.find(producer).filter(|&key| tasks.is_announced(key)) {
            self.lost_if_won.insert((key, edge));
        }
    }

    /// Loses what is on `worker`. Unless that `is_gone`, only the first report on it counts: a
    /// repeat cannot be told from a new one, and would void what has run there since.
    pub(super) fn lose_worker(&mut self, worker: WorkerRef, is_gone: bool, tasks: &Tasks) {
        if !is_gone && self.reported.contains_key(&worker) {
            return;
        }
        self.reported.insert(worker, if is_gone { Era::MAX } else { self.era });
        self.era = self.era.saturating_add((!is_gone).into());
        let mut next = self.last_winner.remove(&worker).unwrap_or(NONE);
        while let Some(&(winner, before)) = self.winners.get(next as usize) {
            let is_finished = tasks.row(winner.task()).state() == TaskState::Finished;
            if is_finished && tasks.result(winner.task()) == Some((winner, worker)) {
                self.lose_all_of(winner.task(), tasks.graph());
            }
            next = before;
        }
    }

    #[cold]
    pub(super) fn lose_all_of(&mut self, task: TaskId, graph: &JobGraph) {
        for edge in stored(graph, task) {
            self.lost.insert((edge, task.index()));
            self.lost_with_worker.insert(task);
        }
    }
}

/// The edges for which `task` leaves a partition behind.
fn stored(graph: &JobGraph, task: TaskId) -> impl Iterator<Item = EdgeId> {
    let outputs = graph.outputs(task.vertex()).iter().copied();
    outputs.filter(|&edge| graph.edge(edge).exchange() != Exchange::Pipelined)
}
