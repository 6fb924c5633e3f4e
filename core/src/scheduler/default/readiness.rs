//! Counting what each region still waits for.
//!
//! A pointwise edge counts once for each link between two regions. An all-to-all edge has one
//! count of its producers, and counts once for each consumer until that is zero.

use std::vec::Drain;

use crate::graph::{Edge, EdgeId, Exchange, ExecutionGraph, RegionId, TaskId};

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    None,
    Deployed,
    Finished,
}

/// How far a producer must come before another region can read it over `edge`.
fn awaited(edge: &Edge) -> Option<Progress> {
    match edge.exchange() {
        Exchange::Pipelined => None,
        Exchange::Blocking => Some(Progress::Finished),
        // Not merely scheduled: a consumer must not take the slot that its producer waits for.
        Exchange::HybridFull | Exchange::HybridSelective => Some(Progress::Deployed),
    }
}

/// The producers of an all-to-all edge that have not come far enough.
#[derive(Clone, Debug, Default)]
struct Barrier {
    pending: u32,
    /// The region that has both producers and consumers of the edge, and which waits only for
    /// the producers outside it. A second one would be on a cycle with it, so there is none.
    inner: Option<RegionId>,
    pending_outside: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Readiness {
    /// By task number.
    progress: Vec<Progress>,
    /// By region.
    waits: Vec<u32>,
    /// By edge.
    barriers: Vec<Barrier>,
    /// Whether some edge waits for its producers to be deployed.
    awaits_deployment: bool,
    ready: Vec<RegionId>,
}

impl Readiness {
    pub(super) fn new(execution: &ExecutionGraph) -> Self {
        let graph = execution.graph();
        let mut this = Self {
            progress: vec![Progress::None; execution.task_count()],
            waits: vec![0; execution.regions().len()],
            barriers: vec![Barrier::default(); graph.edges().len()],
            awaits_deployment: graph
                .edges()
                .any(|(_, edge)| awaited(edge) == Some(Progress::Deployed)),
            ready: Vec::new(),
        };
        // By region: the last edge of which it had a producer.
        let mut produces = vec![None; this.waits.len()];
        for (id, edge) in graph.edges().filter(|(_, edge)| awaited(edge).is_some()) {
            let regions = |vertex| execution.tasks(vertex).map(|task| execution.region_of(task));
            if !edge.partitioning().is_all_to_all() {
                execution
                    .tasks(edge.producer())
                    .for_each(|task| this.count(execution, id, task, 1));
                continue;
            }
            regions(edge.producer()).for_each(|region| produces[region.index()] = Some(id));
            let inner =
                regions(edge.consumer()).find(|region| produces[region.index()] == Some(id));
            let outside =
                |inner| regions(edge.producer()).filter(|&region| region != inner).count();
            let (pending, pending_outside) =
                (regions(edge.producer()).len() as u32, inner.map_or(0, outside) as u32);
            this.barriers[id.index()] = Barrier { pending, inner, pending_outside };
            for region in regions(edge.consumer()) {
                this.waits[region.index()] +=
                    u32::from(Some(region) != inner || pending_outside > 0);
            }
        }
        this
    }

    /// If not, deployments need not be counted.
    #[inline]
    pub(super) fn awaits_deployment(&self) -> bool {
        self.awaits_deployment
    }

    pub(super) fn advance(&mut self, execution: &ExecutionGraph, task: TaskId, to: Progress) {
        let progress = &mut self.progress[execution.task_number(task)];
        let from = *progress;
        *progress = to.max(from);
        self.count_outputs(execution, task, |needed| from < needed && needed <= to, -1);
    }

    /// Takes back all that `task` has done.
    pub(super) fn undo(&mut self, execution: &ExecutionGraph, task: TaskId) {
        let progress = &mut self.progress[execution.task_number(task)];
        let from = std::mem::replace(progress, Progress::None);
        self.count_outputs(execution, task, |needed| needed <= from, 1);
    }

    /// Lists `region` as ready, if it is.
    #[inline]
    pub(super) fn consider(&mut self, region: RegionId) {
        if self.waits[region.index()] == 0 && self.ready.last() != Some(&region) {
            self.ready.push(region);
        }
    }

    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The regions listed since the last call, upstream ones first.
    pub(super) fn take_ready(&mut self) -> Drain<'_, RegionId> {
        self.ready.sort_unstable();
        self.ready.dedup();
        self.ready.drain(..)
    }

    #[inline]
    fn count_outputs(
        &mut self,
        execution: &ExecutionGraph,
        task: TaskId,
        is_crossed: impl Fn(Progress) -> bool,
        change: i32,
    ) {
        for &edge in execution.graph().outputs(task.vertex()) {
            if awaited(execution.graph().edge(edge)).is_some_and(&is_crossed) {
                self.count(execution, edge, task, change);
            }
        }
    }

    /// Makes the consumers of `producer` wait for it (`change` is 1) or no longer (-1).
    #[inline(always)]
    fn count(&mut self, execution: &ExecutionGraph, edge: EdgeId, producer: TaskId, change: i32) {
        if !execution.graph().edge(edge).partitioning().is_all_to_all() {
            let own = execution.region_of(producer);
            return self.count_consumers(execution, edge, producer, |region| region != own, change);
        }
        // Whether a count went to zero or came from there.
        let flips = |count: &mut u32| {
            let before = std::mem::replace(count, count.strict_add_signed(change));
            before == 0 || *count == 0
        };
        let Barrier { pending, inner, pending_outside } = &mut self.barriers[edge.index()];
        let inner = *inner;
        let for_others = flips(pending);
        let for_inner = inner.is_some_and(|inner| inner != execution.region_of(producer))
            && flips(pending_outside);
        if for_others || for_inner {
            let waits = |region| if Some(region) == inner { for_inner } else { for_others };
            self.count_consumers(execution, edge, producer, waits, change);
        }
    }

    #[inline(never)]
    fn count_consumers(
        &mut self,
        execution: &ExecutionGraph,
        edge: EdgeId,
        producer: TaskId,
        is_affected: impl Fn(RegionId) -> bool,
        change: i32,
    ) {
        let vertex = execution.graph().edge(edge).consumer();
        let consumers = execution.consumers(edge, producer.index());
        let regions = consumers.map(|index| execution.region_of(TaskId::new(vertex, index)));
        for region in regions.filter(|&region| is_affected(region)) {
            let waits = &mut self.waits[region.index()];
            *waits = waits.strict_add_signed(change);
            self.consider(region);
        }
    }
}
