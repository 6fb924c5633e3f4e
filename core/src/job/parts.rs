//! The parts of a job that do not depend on the pool's type or on the scheduler.

use super::alarms::Alarms;
use super::bad_workers::BadWorkers;
use super::block_rule::BlockRule;
use super::checkpoints::Checkpoints;
use super::count::FailureCount;
use super::failovers::Failovers;
use super::lifecycle::Lifecycle;
use super::names::Names;
use super::options::JobOptions;
use super::outbox::Outbox;
use super::preempted::Preempted;
use super::record::{Record, Recorder, Replay};
use super::results::Results;
use super::slots::{Lanes, Slots};
use super::tasks::Tasks;
use super::time_limit::TimeLimit;
use crate::Share;
use crate::graph::{Exchange, JobGraph, JobType};
use crate::pool::Outlook;

/// Each part keeps its own state to itself. The [`steps`](super::steps) take several along.
#[derive(Debug)]
pub(super) struct Parts {
    pub(super) options: JobOptions,
    pub(super) outlook: Outlook,
    /// Only if the placement reads them.
    pub(super) names: Option<Box<Names>>,
    pub(super) share: Share,
    pub(super) lifecycle: Lifecycle,
    pub(super) checkpoints: Checkpoints,
    pub(super) tasks: Tasks,
    pub(super) slots: Slots,
    pub(super) results: Results,
    pub(super) failovers: Failovers,
    pub(super) count: FailureCount,
    pub(super) bad_workers: BadWorkers,
    pub(super) preempted: Preempted,
    pub(super) block_rule: Option<BlockRule>,
    pub(super) time_limit: Option<TimeLimit>,
    pub(super) recorder: Option<Box<Recorder>>,
    /// Only while the job is being resumed.
    pub(super) replay: Option<Box<Replay>>,
    pub(super) alarms: Alarms,
    pub(super) outbox: Outbox,
}

impl Parts {
    /// `earlier` is the record of the job that this one resumes.
    pub(super) fn new(
        (graph, mut options): (&JobGraph, JobOptions),
        (lanes, outlook): (Lanes, Outlook),
        mut outbox: Outbox,
        earlier: Option<&Record>,
    ) -> Self {
        let is_batch = graph.job_type() == JobType::Batch;
        // Otherwise a kept slot could be the one that a producer needs in order to run again.
        options.keep_slots &=
            !is_batch && graph.edges().all(|(_, edge)| edge.exchange() == Exchange::Pipelined);
        let first_number = earlier.map_or(0, Record::unused_number);
        let recorder = match earlier {
            Some(record) => Some(Recorder::after(record, graph)),
            None => options.record.then(|| Recorder::new(graph)),
        };
        let last_global = earlier.and_then(Record::last_global_failure);
        Self {
            names: outlook.origin().map(|job| Names::new(job.clone(), graph).into()),
            outlook,
            share: Share::default(),
            lifecycle: Lifecycle::new(&mut outbox),
            checkpoints: Checkpoints::new(options.resume_from, first_number),
            tasks: Tasks::new(graph, first_number),
            slots: Slots::new(lanes),
            results: Results::new(graph),
            failovers: Failovers::default(),
            count: FailureCount::new(&options.restart_strategy, last_global),
            bad_workers: BadWorkers::default(),
            preempted: Preempted::default(),
            block_rule: options.block_rule.map(BlockRule::new),
            time_limit: options.task_time_limit.map(TimeLimit::new),
            recorder: recorder.map(Box::new),
            replay: earlier.map(|record| Box::new(Replay::new(record))),
            alarms: Alarms::default(),
            outbox,
            options,
        }
    }

    /// Whether it is a streaming job that cannot do with fewer slots.
    pub(super) fn must_run_whole(&self) -> bool {
        self.tasks.graph().job_type() == JobType::Streaming && !self.options.swaps
    }

    /// Whether no attempt is live and no task is restarting.
    pub(super) fn is_quiet(&self) -> bool {
        !self.tasks.has_live() && self.failovers.is_empty()
    }
}
