//! The state of every task and live attempt, in flat arrays.

use std::collections::BTreeSet;
use std::iter;

use super::attempt::{Attempt, AttemptId, AttemptState};
use super::slab::Slab;
use super::state::TaskState;
use crate::graph::{EdgeId, Exchange, ExecutionGraph, JobGraph, TaskId, VertexId};
use crate::{SlotRef, WorkerRef};

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) state: TaskState,
    /// Whether it has been deployed since it was created.
    deployed: bool,
    /// The attempts since it was created have the numbers `first_number..next_number`.
    first_number: u32,
    next_number: u32,
    /// While `Finished`, the number of the attempt that won.
    winner: u32,
    /// While `Restarting`, the failover that will reset it.
    pub(super) failover: u32,
    /// The key of its newest live attempt.
    newest: Option<u32>,
    /// Where the winner ran, or else the attempt that was deployed last.
    pub(super) previous: Option<(SlotRef, WorkerRef)>,
}

impl Row {
    #[inline]
    pub(super) fn has_live_attempt(&self) -> bool {
        self.newest.is_some()
    }
}

/// An attempt that has not ended.
#[derive(Debug)]
pub(super) struct Live {
    pub(super) attempt: Attempt,
    /// Whether the host has been told to deploy it.
    pub(super) announced: bool,
    /// The key of the same task's next older live attempt.
    older: Option<u32>,
    /// The number of its task. The layout does not change while an attempt is live.
    row: u32,
}

/// Numbers of tasks. Each count includes the later ones.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    /// Not `Created`.
    pub(super) started: u32,
    /// Deployed, and not restarting.
    pub(super) deployed: u32,
    pub(super) finished: u32,
}

#[derive(Debug)]
pub(super) struct Tasks {
    pub(super) execution: ExecutionGraph,
    /// By task number.
    rows: Vec<Row>,
    pub(super) live: Slab<Live>,
    by_vertex: Vec<Counts>,
    pub(super) total: Counts,
    /// By vertex: a number above those of all its attempts, in this layout or earlier ones.
    unused_numbers: Vec<u32>,
    laid_out: usize,
    has_restarted: bool,
    /// Partitions known to be gone, each as its edge and the index of its producer.
    pub(super) lost: BTreeSet<(EdgeId, u32)>,
    /// Those that join them if a live attempt wins, each as that attempt's key and its edge.
    lost_if_won: BTreeSet<(u32, EdgeId)>,
    /// By vertex: whether its tasks may have concurrent attempts. Empty if none may.
    pub(super) raceable: Vec<bool>,
}

impl Tasks {
    pub(super) fn new(graph: &JobGraph) -> Self {
        let vertices = graph.vertices().len();
        Self {
            execution: ExecutionGraph::empty(graph),
            rows: Vec::new(),
            live: Slab::default(),
            by_vertex: vec![Counts::default(); vertices],
            total: Counts::default(),
            unused_numbers: vec![0; vertices],
            laid_out: 0,
            has_restarted: false,
            lost: BTreeSet::new(),
            lost_if_won: BTreeSet::new(),
            raceable: Vec::new(),
        }
    }

    /// Starts over with every task `Created`. No attempt may be live.
    pub(super) fn replace(&mut self, execution: ExecutionGraph) {
        let graph = execution.graph().clone();
        self.has_restarted |= !self.rows.is_empty();
        self.rows.clear();
        self.rows.reserve_exact(execution.task_count());
        self.execution = execution;
        self.by_vertex.fill(Counts::default());
        (self.total, self.laid_out) = (Counts::default(), 0);
        self.lost.clear();
        graph.topological_order().iter().for_each(|&vertex| self.add_rows(vertex));
    }

    /// Adds the tasks of the vertex that was laid out last.
    pub(super) fn add_rows(&mut self, vertex: VertexId) {
        let number = self.unused_numbers[vertex.index()];
        let row = Row {
            state: TaskState::Created,
            deployed: false,
            first_number: number,
            next_number: number,
            winner: 0,
            failover: 0,
            newest: None,
            previous: None,
        };
        self.rows.extend(iter::repeat_n(row, self.execution.tasks(vertex).len()));
        self.laid_out += 1;
    }

    /// Whether every vertex is laid out and `count` is the number of all tasks.
    #[inline]
    pub(super) fn is_all(&self, count: u32) -> bool {
        self.laid_out == self.by_vertex.len() && count as usize == self.rows.len()
    }

    pub(super) fn counts(&self, vertex: VertexId) -> Counts {
        self.by_vertex[vertex.index()]
    }

    #[inline]
    pub(super) fn get(&self, task: TaskId) -> Option<&Row> {
        self.execution.find(task).map(|number| &self.rows[number])
    }

    #[inline]
    pub(super) fn row(&self, task: TaskId) -> &Row {
        &self.rows[self.execution.task_number(task)]
    }

    /// The row of a live attempt's task.
    #[inline]
    pub(super) fn row_of(&self, key: u32) -> &Row {
        &self.rows[self.live[key].row as usize]
    }

    /// Changes a row, and the counts with it.
    #[inline(always)]
    fn update(&mut self, (vertex, number): (VertexId, usize), change: impl FnOnce(&mut Row)) {
        let row = &mut self.rows[number];
        let flags = |row: &Row| {
            [row.state != TaskState::Created, row.deployed, row.state == TaskState::Finished]
                .map(u32::from)
        };
        let before = flags(row);
        change(row);
        let after = flags(row);
        for counts in [&mut self.by_vertex[vertex.index()], &mut self.total] {
            counts.started = counts.started + after[0] - before[0];
            counts.deployed = counts.deployed + after[1] - before[1];
            counts.finished = counts.finished + after[2] - before[2];
        }
    }

    #[inline(always)]
    pub(super) fn set_state(&mut self, task: TaskId, state: TaskState) {
        self.update((task.vertex, self.execution.task_number(task)), |row| row.state = state);
    }

    /// Adds a `Scheduled` attempt, and gives its key.
    #[inline(always)]
    pub(super) fn begin_attempt(&mut self, task: TaskId) -> u32 {
        let number = self.execution.task_number(task);
        let row = &mut self.rows[number];
        let id = AttemptId::new(task, row.next_number);
        row.next_number += 1;
        let unused = &mut self.unused_numbers[task.vertex.index()];
        *unused = row.next_number.max(*unused);
        let attempt = Attempt { id, state: AttemptState::Scheduled, deployed: None };
        let key = self.live.insert(Live {
            attempt,
            announced: false,
            older: row.newest,
            row: number as u32,
        });
        row.newest = Some(key);
        key
    }

    /// Gives the row of its task.
    #[inline(always)]
    pub(super) fn end_attempt(&mut self, key: u32) -> &Row {
        if !self.lost_if_won.is_empty() {
            self.settle_losses(key);
        }
        let Live { older, row, .. } = self.live.remove(key);
        let row = &mut self.rows[row as usize];
        let mut link = &mut row.newest;
        while let Some(newer) = link.filter(|&newer| newer != key) {
            link = &mut self.live[newer].older;
        }
        *link = older;
        row
    }

    /// The partitions that an attempt has lost count if it has won, and otherwise never will.
    #[cold]
    fn settle_losses(&mut self, key: u32) {
        let attempt = self.live[key].attempt;
        let own = (key, EdgeId::from_index(0))..=(key, EdgeId::from_index(u32::MAX));
        for (_, edge) in self.lost_if_won.extract_if(own, |_| true) {
            if attempt.state == AttemptState::Finished {
                self.lost.insert((edge, attempt.task().index));
            }
        }
    }

    #[inline(always)]
    pub(super) fn mark_deployed(&mut self, key: u32, at: (SlotRef, WorkerRef)) {
        let Live { attempt, row, .. } = self.live[key];
        self.update((attempt.task().vertex, row as usize), |row| {
            (row.deployed, row.previous) = (true, Some(at))
        });
    }

    #[inline(always)]
    pub(super) fn mark_finished(&mut self, winner: u32, at: (SlotRef, WorkerRef)) {
        let Live { attempt, row, .. } = self.live[winner];
        self.update((attempt.task().vertex, row as usize), |row| {
            (row.state, row.winner, row.previous) =
                (TaskState::Finished, attempt.id.number(), Some(at));
        });
    }

    /// Voids all that the task's attempts have done.
    pub(super) fn mark_restarting(&mut self, task: TaskId, failover: u32) {
        self.has_restarted = true;
        self.update((task.vertex, self.execution.task_number(task)), |row| {
            (row.state, row.deployed, row.failover) = (TaskState::Restarting, false, failover);
            row.first_number = row.next_number;
        });
        if !self.lost.is_empty() {
            for &edge in self.execution.graph().outputs(task.vertex) {
                self.lost.remove(&(edge, task.index));
            }
        }
    }

    /// The keys of the task's live attempts, newest first.
    #[inline]
    pub(super) fn keys(&self, task: TaskId) -> impl Iterator<Item = u32> {
        iter::successors(self.get(task).and_then(|row| row.newest), |&key| self.live[key].older)
    }

    /// Whether the attempt's task has another that is live.
    #[inline]
    pub(super) fn has_rival(&self, key: u32) -> bool {
        self.live[key].older.is_some() || self.row_of(key).newest != Some(key)
    }

    #[inline]
    pub(super) fn find(&self, id: AttemptId) -> Option<u32> {
        self.keys(id.task()).find(|&key| self.live[key].attempt.id == id)
    }

    /// If not, every attempt [is current](Self::is_current).
    #[inline]
    pub(super) fn has_restarted(&self) -> bool {
        self.has_restarted
    }

    /// Whether the attempt's task has not restarted since it began.
    #[inline]
    pub(super) fn is_current(&self, id: AttemptId) -> bool {
        self.get(id.task()).is_some_and(|row| id.number() >= row.first_number)
    }

    #[inline]
    pub(super) fn is_raceable(&self, vertex: VertexId) -> bool {
        self.raceable.get(vertex.index()) == Some(&true)
    }

    /// The attempt whose output consumers should read: the winner, or one that cannot lose.
    pub(super) fn result(&self, task: TaskId) -> Option<(AttemptId, WorkerRef)> {
        let row = self.get(task)?;
        if row.state == TaskState::Finished {
            return Some((AttemptId::new(task, row.winner), row.previous?.1));
        }
        let mut attempts = self.keys(task).map(|key| self.live[key].attempt);
        let only = attempts.find(|attempt| attempt.state.is_deployed())?;
        Some((only.id, only.worker()?)).filter(|_| !self.is_raceable(task.vertex))
    }

    /// A producer whose partition `task` reads, and which is gone.
    #[inline]
    pub(super) fn lost_input(&self, task: TaskId) -> Option<TaskId> {
        if self.lost.is_empty() {
            return None;
        }
        let graph = self.execution.graph();
        graph.inputs(task.vertex).iter().find_map(|&edge| {
            let producers = self.execution.producers(edge, task.index);
            let gone = self.lost.range((edge, producers.start)..(edge, producers.end)).next()?;
            Some(TaskId::new(graph.edge(edge).producer(), gone.1))
        })
    }

    pub(super) fn lose_partition(&mut self, edge: EdgeId, producer: AttemptId) {
        let (graph, task) = (self.execution.graph(), producer.task());
        if self.get(task).is_none()
            || graph.outputs(task.vertex).binary_search(&edge).is_err()
            || graph.edge(edge).exchange() == Exchange::Pipelined
        {
            return;
        }
        if self.result(task).is_some_and(|(attempt, _)| attempt == producer) {
            self.lost.insert((edge, task.index));
        } else if let Some(key) = self.find(producer).filter(|&key| self.live[key].announced) {
            self.lost_if_won.insert((key, edge));
        }
    }

    pub(super) fn lose_results(&mut self, worker: WorkerRef) {
        let graph = self.execution.graph();
        let is_stored = |&id: &EdgeId| graph.edge(id).exchange() != Exchange::Pipelined;
        for (id, edge) in graph.edges().filter(|(id, _)| is_stored(id)) {
            for task in self.execution.tasks(edge.producer()) {
                let row = &self.rows[self.execution.task_number(task)];
                if row.state == TaskState::Finished && row.previous.is_some_and(|at| at.1 == worker)
                {
                    self.lost.insert((id, task.index));
                }
            }
        }
        // An attempt may have finished there, with the report of that still on its way.
        for (key, live) in self.live.iter() {
            if live.announced && live.attempt.worker() == Some(worker) {
                let outputs = graph.outputs(live.attempt.task().vertex).iter().copied();
                self.lost_if_won.extend(outputs.filter(is_stored).map(|edge| (key, edge)));
            }
        }
    }

    /// Every task that is laid out, producers first.
    pub(super) fn all(&self) -> impl Iterator<Item = TaskId> {
        let order = self.execution.graph().topological_order();
        order.iter().flat_map(|&vertex| self.execution.tasks(vertex))
    }
}
