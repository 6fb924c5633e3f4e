//! Which tasks may start, at a constant cost for each link between a task and an edge.

use std::ops::Range;

use crate::graph::{EdgeId, ExecutionGraph, TaskId, VertexId};

/// When the consumer of a hybrid edge may start. Its producers always have their slots by then,
/// so consumers can never keep them out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HybridStart {
    /// As soon as its producers are deployed. This is Flink's `UNFINISHED_PRODUCERS`.
    #[default]
    ProducersDeployed,
    /// When one producer of each input has finished. This is Flink's `ONLY_FINISHED_PRODUCERS`.
    OneProducerFinished,
    /// When all have, as for a blocking edge. This is Flink's `ALL_PRODUCERS_FINISHED`.
    AllProducersFinished,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Progress {
    #[default]
    NotDeployed,
    Deployed,
    Finished,
}

/// How far the producers behind one input are.
#[derive(Clone, Copy, Debug)]
struct Gate {
    producers: u32,
    /// Includes the finished ones.
    deployed: u32,
    finished: u32,
}

impl Gate {
    fn is_open(self, rule: HybridStart) -> bool {
        self.deployed == self.producers
            && match rule {
                HybridStart::ProducersDeployed => true,
                HybridStart::OneProducerFinished => self.finished > 0,
                HybridStart::AllProducersFinished => self.finished == self.producers,
            }
    }

    fn shift(&mut self, from: Progress, to: Progress) {
        let deployed = |progress| u32::from(progress != Progress::NotDeployed);
        let finished = |progress| u32::from(progress == Progress::Finished);
        self.deployed = self.deployed + deployed(to) - deployed(from);
        self.finished = self.finished + finished(to) - finished(from);
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Readiness {
    hybrid: HybridStart,
    /// By edge: a gate for each consumer, or one for all if the edge is all-to-all. None until
    /// the consumer is laid out.
    gates: Vec<Vec<Gate>>,
    /// By task number.
    progress: Vec<Progress>,
    /// By task number.
    closed_gates: Vec<u32>,
}

impl Readiness {
    pub(super) fn new(edges: usize, hybrid: HybridStart) -> Self {
        Self { hybrid, gates: vec![Vec::new(); edges], ..Self::default() }
    }

    /// Takes in a vertex that has just been laid out.
    pub(super) fn add(&mut self, execution: &ExecutionGraph, vertex: VertexId) {
        self.progress.resize(execution.task_count(), Progress::NotDeployed);
        self.closed_gates.resize(execution.task_count(), 0);
        let (graph, tasks) = (execution.graph(), execution.tasks(vertex));
        for &id in graph.inputs(vertex) {
            let edge = graph.edge(id);
            let gate = |consumer| {
                self.survey(execution, edge.producer(), execution.producers(id, consumer))
            };
            let count = if edge.partitioning().is_all_to_all() { 1 } else { tasks.len() as u32 };
            let gates: Vec<_> = (0..count).map(gate).collect();
            let rule = self.rule(execution, id);
            for (task, gate) in tasks.clone().zip(gates.iter().cycle()) {
                self.closed_gates[execution.task_number(task)] += u32::from(!gate.is_open(rule));
            }
            self.gates[id.index()] = gates;
        }
    }

    fn survey(&self, execution: &ExecutionGraph, vertex: VertexId, producers: Range<u32>) -> Gate {
        let mut gate = Gate { producers: producers.len() as u32, deployed: 0, finished: 0 };
        for index in producers {
            let number = execution.task_number(TaskId::new(vertex, index));
            gate.shift(Progress::NotDeployed, self.progress[number]);
        }
        gate
    }

    fn rule(&self, execution: &ExecutionGraph, edge: EdgeId) -> HybridStart {
        let hybrid = execution.graph().edge(edge).exchange().is_hybrid();
        if hybrid { self.hybrid } else { HybridStart::AllProducersFinished }
    }

    pub(super) fn is_ready(&self, execution: &ExecutionGraph, task: TaskId) -> bool {
        self.closed_gates[execution.task_number(task)] == 0
    }

    /// Notes how far `task` is, and adds to `ready` the tasks that waited only for that.
    pub(super) fn update(
        &mut self,
        execution: &ExecutionGraph,
        task: TaskId,
        to: Progress,
        ready: &mut Vec<TaskId>,
    ) {
        let from = std::mem::replace(&mut self.progress[execution.task_number(task)], to);
        for &id in execution.graph().outputs(task.vertex()) {
            let (consumer, rule) =
                (execution.graph().edge(id).consumer(), self.rule(execution, id));
            let mut pass = |gate: &mut Gate, behind: Range<u32>| {
                let was_open = gate.is_open(rule);
                gate.shift(from, to);
                if gate.is_open(rule) == was_open {
                    return;
                }
                for task in behind.map(|index| TaskId::new(consumer, index)) {
                    let closed = &mut self.closed_gates[execution.task_number(task)];
                    *closed = if was_open { *closed + 1 } else { *closed - 1 };
                    ready.extend((*closed == 0).then_some(task));
                }
            };
            let consumers = execution.consumers(id, task.index());
            match &mut self.gates[id.index()][..] {
                [shared] => pass(shared, consumers),
                own => consumers.for_each(|index| pass(&mut own[index as usize], index..index + 1)),
            }
        }
    }
}
