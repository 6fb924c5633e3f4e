//! How long the attempts of one batch job take.

use hashbrown::HashMap;
use slotwheel::graph::{JobGraph, TaskId, VertexId};

use super::retries::Retries;
use super::spark_tasks::SparkTasks;
use super::tasks;
use super::world::World;
use crate::simulate::input::workload::{Millis, Time};
use crate::simulate::options::Stragglers;
use crate::simulate::scenario::Scenario;

pub(super) struct Timing<'a> {
    /// The job's position among the submissions, and in the scenario.
    number: usize,
    spec: usize,
    /// The median time of each vertex that has had a speculative attempt.
    medians: HashMap<VertexId, Millis>,
    retries: Option<Retries<'a>>,
    /// For a Spark job, in a run in which workers fail.
    losses: Option<SparkTasks>,
}

/// An attempt that is being deployed.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) task: TaskId,
    pub(super) parallelism: u32,
    pub(super) worker: u32,
    pub(super) is_speculative: bool,
}

impl<'a> Timing<'a> {
    pub(super) fn new(number: usize, spec: usize, scenario: &'a Scenario) -> Self {
        let spark = scenario.jobs[spec].spec.spark.as_ref();
        let can_lose = !scenario.options.fail.is_empty();
        Self {
            number,
            spec,
            medians: HashMap::new(),
            retries: spark.map(|job| Retries::new(&job.retried)),
            losses: spark.filter(|_| can_lose).map(|job| SparkTasks::new(job.max_failures)),
        }
    }

    pub(super) fn time(&mut self, start: Start, graph: &JobGraph, world: &World) -> Millis {
        let (Start { task, parallelism, worker, is_speculative }, options) =
            (start, &world.scenario.options);
        let losses = self.losses.as_mut();
        if let Some(left) =
            losses.and_then(|it| it.time_left(task, world.now, graph, &world.lost_workers))
        {
            return left;
        }
        let (time, _) = world.scenario.cost(self.spec, task.vertex());
        let mut usual = tasks::time(&time, task, parallelism, options.seed, self.number);
        if let Time::Listed(times) = &*time {
            usual = self.retries.as_mut().and_then(|it| it.begin(task, times)).unwrap_or(usual);
            if is_speculative && options.stragglers == Stragglers::Host {
                usual =
                    usual.min(*self.medians.entry(task.vertex()).or_insert_with(|| median(times)));
            }
        }
        world.on_worker(worker, usual)
    }

    /// How much longer `task` keeps its slot, if its time was that of a recorded failure.
    pub(super) fn more_time(&mut self, task: TaskId, worker: u32, world: &World) -> Option<Millis> {
        let retries = self.retries.as_mut()?;
        let (time, _) = world.scenario.cost(self.spec, task.vertex());
        let Time::Listed(times) = &*time else { return None };
        Some(world.on_worker(worker, retries.go_on(task, times)?))
    }

    pub(super) fn losses(&mut self) -> Option<&mut SparkTasks> {
        self.losses.as_mut()
    }
}

fn median(times: &[Millis]) -> Millis {
    *times.to_vec().select_nth_unstable((times.len() - 1) / 2).1
}
