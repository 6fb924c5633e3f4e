//! The state of every task and live attempt, in flat arrays.

use std::iter;

use super::attempt::{Attempt, AttemptId, AttemptState};
use super::results::Era;
use super::slab::Slab;
use super::state::TaskState;
use crate::graph::{
    EdgeId, Exchange, ExecutionGraph, GraphError, JobGraph, Reads, TaskId, VertexId,
};
use crate::{SlotRef, WorkerRef};

#[derive(Clone, Debug)]
pub(super) struct Row {
    state: TaskState,
    /// Whether it has been deployed since it was created.
    deployed: bool,
    /// The attempts since it was created have the numbers `first_number..next_number`.
    first_number: u32,
    next_number: u32,
    /// While `Finished`, the number of the attempt that won.
    winner: u32,
    /// While `Restarting`, the failover that will reset it.
    failover: u32,
    /// The key of its newest live attempt.
    newest: Option<u32>,
    /// Where the winner ran, or else the attempt that was deployed last.
    previous: Option<(SlotRef, WorkerRef)>,
}

impl Row {
    #[inline]
    pub(super) fn state(&self) -> TaskState {
        self.state
    }

    /// The failover that will reset it, if it is restarting.
    #[inline]
    pub(super) fn failover(&self) -> Option<u32> {
        (self.state == TaskState::Restarting).then_some(self.failover)
    }

    #[inline]
    pub(super) fn previous(&self) -> Option<(SlotRef, WorkerRef)> {
        self.previous
    }
    #[inline]
    pub(super) fn has_live_attempt(&self) -> bool {
        self.newest.is_some()
    }
}

/// An attempt that has not ended.
#[derive(Debug)]
struct Live {
    attempt: Attempt,
    /// When the host was told to deploy it.
    announced: Option<Era>,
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
    execution: ExecutionGraph,
    /// By task number.
    rows: Vec<Row>,
    live: Slab<Live>,
    by_vertex: Vec<Counts>,
    total: Counts,
    /// By vertex: a number above those of all its attempts, in this layout or earlier ones.
    unused_numbers: Vec<u32>,
    laid_out: usize,
    has_restarted: bool,
    /// By vertex: how many of its tasks are restarting.
    restarting: Vec<u32>,
    /// By vertex: whether its tasks may have concurrent attempts. Empty if none may.
    raceable: Vec<bool>,
}

impl Tasks {
    /// Attempts are numbered from `first_number` on.
    pub(super) fn new(graph: &JobGraph, first_number: u32) -> Self {
        let vertices = graph.vertices().len();
        Self {
            execution: ExecutionGraph::empty(graph),
            rows: Vec::new(),
            live: Slab::default(),
            by_vertex: vec![Counts::default(); vertices],
            total: Counts::default(),
            unused_numbers: vec![first_number; vertices],
            laid_out: 0,
            has_restarted: false,
            restarting: vec![0; vertices],
            raceable: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn execution(&self) -> &ExecutionGraph {
        &self.execution
    }

    #[inline]
    pub(super) fn graph(&self) -> &JobGraph {
        self.execution.graph()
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

        graph.topological_order().iter().for_each(|&vertex| self.add_rows(vertex));
    }

    pub(super) fn lay_out_vertex(
        &mut self,
        vertex: VertexId,
        parallelism: u32,
        reads: Vec<(EdgeId, Reads)>,
    ) -> Result<(), GraphError> {
        self.execution.lay_out_vertex(vertex, parallelism, reads).map(|()| self.add_rows(vertex))
    }

    pub(super) fn set_subpartitions(&mut self, edge: EdgeId, count: u32) {
        self.execution.set_subpartitions(edge, count);
    }

    /// Adds the tasks of the vertex that was laid out last.
    fn add_rows(&mut self, vertex: VertexId) {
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

    /// Whether every vertex is laid out, and every task is in that `count`.
    #[inline]
    pub(super) fn are_all(&self, count: impl FnOnce(&Counts) -> u32) -> bool {
        self.laid_out == self.by_vertex.len() && count(&self.total) as usize == self.rows.len()
    }

    /// Whether each task of `vertex` is `Created` or `Restarting`.
    pub(super) fn is_idle(&self, vertex: VertexId) -> bool {
        self.counts(vertex).started == self.restarting[vertex.index()]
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

    /// The first task of the region, which stands for them all.
    pub(super) fn leader(&self, task: TaskId) -> TaskId {
        self.execution.region_tasks(self.execution.region_of(task))[0]
    }

    /// The row of a live attempt's task.
    #[inline]
    pub(super) fn row_of(&self, key: u32) -> &Row {
        &self.rows[self.live[key].row as usize]
    }

    #[inline(always)]
    pub(super) fn attempt(&self, key: u32) -> &Attempt {
        &self.live[key].attempt
    }

    #[inline(always)]
    pub(super) fn attempt_mut(&mut self, key: u32) -> &mut Attempt {
        &mut self.live[key].attempt
    }

    /// The live attempts, each with its key.
    pub(super) fn live(&self) -> impl Iterator<Item = (u32, Attempt)> {
        self.live.iter().map(|(key, live)| (key, live.attempt))
    }

    #[inline]
    pub(super) fn has_live(&self) -> bool {
        !self.live.is_empty()
    }

    /// Makes room for so many more attempts, and gives a bound on their keys.
    #[inline]
    pub(super) fn reserve(&mut self, attempts: usize) -> usize {
        self.live.reserve(attempts)
    }

    /// Takes note that the host is told to deploy the attempt.
    #[inline]
    pub(super) fn announce(&mut self, key: u32, era: Era) {
        self.live[key].announced = Some(era);
    }

    #[inline]
    pub(super) fn announced_in(&self, key: u32) -> Option<Era> {
        self.live[key].announced
    }

    #[inline]
    pub(super) fn is_announced(&self, key: u32) -> bool {
        self.announced_in(key).is_some()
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

    /// Between `Created` and `Live`.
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
        let attempt =
            Attempt { id, state: AttemptState::Scheduled, deployed: None, is_replayed: false };
        let key = self.live.insert(Live {
            attempt,
            announced: None,
            older: row.newest,
            row: number as u32,
        });
        row.newest = Some(key);
        key
    }

    /// Gives the row of its task.
    #[inline(always)]
    pub(super) fn end_attempt(&mut self, key: u32) -> &Row {
        let Live { older, row, .. } = self.live.remove(key);
        let row = &mut self.rows[row as usize];
        let mut link = &mut row.newest;
        while let Some(newer) = link.filter(|&newer| newer != key) {
            link = &mut self.live[newer].older;
        }
        *link = older;
        row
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

    /// Has a `Live` task count as deployed, with no attempt, or as won by an earlier job's attempt.
    pub(super) fn restore(&mut self, task: TaskId, winner: Option<(u32, WorkerRef)>) {
        self.update((task.vertex, self.execution.task_number(task)), |row| {
            row.deployed = true;
            if let Some((number, worker)) = winner {
                (row.state, row.winner, row.first_number) = (TaskState::Finished, number, number);
                row.previous = Some((SlotRef::NOWHERE, worker));
            }
        });
    }

    /// Voids all that the task's attempts have done.
    pub(super) fn mark_restarting(&mut self, task: TaskId, failover: u32) {
        self.has_restarted = true;
        self.restarting[task.vertex.index()] += u32::from(self.row(task).failover().is_none());
        self.update((task.vertex, self.execution.task_number(task)), |row| {
            (row.state, row.deployed, row.failover) = (TaskState::Restarting, false, failover);
            row.first_number = row.next_number;
        });
    }

    /// Makes a restarting task `Created`.
    pub(super) fn reset(&mut self, task: TaskId) {
        self.restarting[task.vertex.index()] -= 1;
        self.set_state(task, TaskState::Created);
    }

    /// The keys of the task's live attempts, newest first.
    #[inline]
    pub(super) fn keys(&self, task: TaskId) -> impl Iterator<Item = u32> {
        iter::successors(self.get(task).and_then(|row| row.newest), |&key| self.live[key].older)
    }

    pub(super) fn attempts(&self, task: TaskId) -> impl Iterator<Item = Attempt> {
        self.keys(task).map(|key| self.live[key].attempt)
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

    /// Lets tasks have concurrent attempts wherever the graph allows.
    pub(super) fn allow_races(&mut self) {
        let graph = self.execution.graph();
        let exchange = |&edge: &EdgeId| graph.edge(edge).exchange();
        let raceable = graph.vertices().map(|(id, vertex)| {
            vertex.allows_concurrent_attempts()
                && graph.inputs(id).iter().map(exchange).all(Exchange::can_be_read_again)
                && graph.outputs(id).iter().all(|edge| exchange(edge) != Exchange::Pipelined)
        });
        self.raceable = raceable.collect();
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
        let only = self.attempts(task).find(|attempt| attempt.state.is_deployed())?;
        Some((only.id, only.worker()?)).filter(|_| !self.is_raceable(task.vertex))
    }

    /// Every task that is laid out, producers first.
    pub(super) fn all(&self) -> impl Iterator<Item = TaskId> {
        let order = self.execution.graph().topological_order();
        order.iter().flat_map(|&vertex| self.execution.tasks(vertex))
    }
}
