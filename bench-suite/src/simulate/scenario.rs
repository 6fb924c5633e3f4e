//! All that one run starts from, with every gap in the inputs filled and named.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use indicatif::HumanBytes;
use slotwheel::flink::{Config, SchedulerKind};
use slotwheel::graph::{JobGraph, JobType, MAX_TASKS, VertexId};
use slotwheel::scheduler::AnyScheduler;
use slotwheel::{ClientOptions, Profile};

use super::input::Input;
use super::input::workload::{Cost, JobSpec, Millis, Output, Time, millis, with_defaults};
use super::options::Options;
use super::sizing::{self, Fleet};
use super::sweep::Settings;
use crate::memory;
use crate::report::text;

const MAX_CHECKPOINTS: u64 = 10_000_000;
/// A low estimate, by which a run that cannot fit is refused before it begins.
const BYTES_PER_TASK: u64 = 64;

/// A file, as the user named it.
pub(super) struct Source {
    pub(super) path: String,
    pub(super) stem: String,
    pub(super) input: Input,
}

pub(super) struct Scenario {
    pub(super) options: Options,
    /// For the pool and the cluster.
    pub(super) config: Config,
    pub(super) jobs: Vec<Prepared>,
    pub(super) fleet: Fleet,
    pub(super) recorded_busy: Option<Millis>,
    pub(super) assumptions: IndexSet<String>,
    pub(super) warnings: IndexSet<String>,
}

/// A job that is ready to be submitted.
pub(super) struct Prepared {
    pub(super) path: Arc<str>,
    pub(super) name: String,
    /// Its `after` counts positions among the jobs of all files.
    pub(super) spec: JobSpec,
    pub(super) config: Arc<Config>,
    pub(super) scheduler: AnyScheduler,
}

impl Prepared {
    pub(super) fn queue(&self) -> &str {
        self.spec.queue.as_deref().unwrap_or(self.config.queue())
    }

    pub(super) fn client_options(&self) -> ClientOptions {
        let options =
            self.spec.weight.into_iter().fold(self.config.client_options(), ClientOptions::weight);
        self.spec.priority.into_iter().fold(options, ClientOptions::priority)
    }
}

impl Scenario {
    pub(super) fn new(sources: &[Source], settings: &Settings) -> Result<Self> {
        let mut scenario = Self {
            options: settings.options.clone(),
            config: settings.config.clone(),
            jobs: Vec::new(),
            fleet: Fleet::default(),
            recorded_busy: None,
            assumptions: IndexSet::new(),
            warnings: IndexSet::new(),
        };
        let mut needs = Vec::new();
        for source in sources {
            let need = scenario.add(source, &settings.config, sources.len() > 1);
            needs.push(need.context(source.path.clone())?);
        }
        let tasks = scenario.jobs.iter().map(|job| {
            let widths = job.spec.graph.vertices().map(|(_, it)| it.parallelism().unwrap_or(1));
            widths.map(u64::from).sum::<u64>() * job.spec.arrivals.len() as u64
        });
        let tasks: u64 = tasks.sum();
        ensure!(tasks <= MAX_TASKS.into(), "a run may have at most {MAX_TASKS} tasks");
        scenario.fleet =
            sizing::fleet(&needs, &settings.options, &scenario.config, &mut scenario.assumptions)?;
        if let Some(job) =
            scenario.first_with_sizes().filter(|_| needs.iter().all(|it| it.kinds.is_empty()))
        {
            bail!(
                "{}: a vertex has resources or constraints, but no file has a worker-kind",
                job.path
            );
        }
        scenario.check_queues()?;
        // Asking the system takes longer than a small run does.
        if tasks >= 100_000 {
            memory::require(&format!("a run of {tasks} tasks"), tasks * BYTES_PER_TASK)?;
        }
        Ok(scenario)
    }

    fn add(
        &mut self,
        source: &Source,
        user: &Config,
        is_one_of_many: bool,
    ) -> Result<sizing::Need> {
        let workload = source.input.workload(user)?;
        let config = Arc::new(with_defaults(user, &workload.defaults)?);
        self.config = with_defaults(&self.config, &workload.defaults)?;
        self.recorded_busy = workload.recorded_busy.filter(|_| !is_one_of_many);
        self.warnings.extend(workload.warnings.iter().map(|it| format!("{}: {it}", source.path)));

        let (first, path) = (self.jobs.len(), Arc::<str>::from(&*source.path));
        let mut assumed = IndexSet::from_iter(workload.assumptions.iter().cloned());
        let mut slots = 0;
        for spec in &workload.jobs {
            let mut spec = spec.clone();
            spec.after.iter_mut().for_each(|(job, _)| *job += first);
            let job_type = spec.graph.job_type();
            if config.scheduler_kind(job_type)? != SchedulerKind::AdaptiveBatch {
                spec.graph = close(&spec.graph, &config, &mut assumed)?;
            }
            self.check_and_name_gaps(&spec, &config, &mut assumed)?;
            slots = slots.max(sizing::slots_needed(&spec.graph, &config));
            let name = match spec.graph.name() {
                "" => source.stem.clone(),
                name if is_one_of_many && workload.jobs.len() > 1 => {
                    format!("{} {name}", source.stem)
                }
                name => name.to_owned(),
            };
            let (path, scheduler) = (Arc::clone(&path), config.scheduler(job_type)?);
            self.jobs.push(Prepared { path, name, spec, config: Arc::clone(&config), scheduler });
        }
        let prefix = if is_one_of_many { format!("{}: ", source.stem) } else { String::new() };
        self.assumptions.extend(assumed.into_iter().map(|what| format!("{prefix}{what}")));
        let (recorded, workers) = (workload.recorded_workers.clone(), workload.workers);
        Ok(sizing::Need { slots, recorded, workers, kinds: workload.kinds.clone() })
    }

    /// The first job that asks for anything but default slots, anywhere.
    pub(super) fn first_with_sizes(&self) -> Option<&Prepared> {
        let has_sizes = |job: &&Prepared| {
            job.spec.graph.sharing_groups().any(|(_, it)| *it.profile() != Profile::Unknown)
        };
        self.jobs.iter().find(has_sizes)
    }

    fn check_queues(&mut self) -> Result<()> {
        let names = BTreeSet::from_iter(self.config.queues()?.into_iter().map(|(name, _)| name));
        // Beside queues that are configured, one that is not may be a slip.
        let unknown = self
            .jobs
            .iter()
            .map(Prepared::queue)
            .filter(|&it| !it.is_empty() && !names.contains(it));
        for queue in unknown.filter(|_| !names.is_empty()) {
            self.assumptions
                .insert(format!("queue {queue:?} has weight 1 and no limits (slotwheel.queues)"));
        }
        let guarantee = |name| {
            self.config
                .get(&format!("slotwheel.queues.{name}.min-slots"))?
                .trim()
                .parse::<u64>()
                .ok()
        };
        let guaranteed: u64 =
            names.iter().filter(|name| !name.contains('.')).filter_map(guarantee).sum();
        let slots: u64 = self.fleet.workers.iter().map(|worker| u64::from(worker.slots)).sum();
        if guaranteed > slots && !self.options.elastic && self.first_with_sizes().is_none() {
            let warning = format!(
                "the queues are guaranteed {guaranteed} slots, but the cluster has {slots}"
            );
            self.warnings.insert(warning);
        }
        Ok(())
    }

    fn check_and_name_gaps(
        &self,
        JobSpec { graph, costs, arrivals, .. }: &JobSpec,
        config: &Config,
        assumed: &mut IndexSet<String>,
    ) -> Result<()> {
        let Options { duration, task_time, spread, output_size, .. } = self.options;
        if graph.job_type() == JobType::Streaming {
            let interval = config.checkpoint_interval().map_or(Millis::MAX, millis).max(1);
            let checkpoints = (duration / interval).saturating_mul(arrivals.len() as u64);
            ensure!(
                checkpoints <= MAX_CHECKPOINTS,
                "a job may take at most {MAX_CHECKPOINTS} checkpoints"
            );
            assumed.insert(format!("the job runs for {} (--duration)", text::time(duration)));
            return Ok(());
        }
        if costs.iter().any(|cost| cost.time.is_none()) {
            let (time, percent) = (text::time(task_time), (spread * 100.0).round());
            assumed.insert(format!(
                "a task takes {time}, give or take {percent}% (--task-time, --spread)"
            ));
        }
        // Sizes matter only where they decide a parallelism.
        let is_open = |vertex: VertexId| graph.vertex(vertex).parallelism().is_none();
        let mut edges = graph.edges().map(|(_, edge)| edge);
        if edges.any(|it| is_open(it.consumer()) && costs[it.producer().index()].output.is_none()) {
            let size = HumanBytes(output_size);
            assumed.insert(format!("a vertex writes {size} to each edge (--output-size)"));
        }
        Ok(())
    }

    /// What the tasks of `vertex` take and write, by the input or else by the flags.
    pub(super) fn cost(&self, job: usize, vertex: VertexId) -> (Cow<'_, Time>, Cow<'_, Output>) {
        let Cost { time, output } = &self.jobs[job].spec.costs[vertex.index()];
        let Options { task_time, spread, output_size, .. } = self.options;
        let usual = Time::Modelled { each: task_time, shared: 0, spread };
        (
            time.as_ref().map_or(Cow::Owned(usual), Cow::Borrowed),
            output.as_ref().map_or(Cow::Owned(Output::Total(output_size)), Cow::Borrowed),
        )
    }
}

/// Gives open vertices the default parallelism, as Flink does for a scheduler that decides none.
fn close(graph: &JobGraph, config: &Config, assumed: &mut IndexSet<String>) -> Result<JobGraph> {
    if graph.vertices().all(|(_, vertex)| vertex.parallelism().is_some()) {
        return Ok(graph.clone());
    }
    let default = config.default_parallelism().unwrap_or(1);
    if config.default_parallelism().is_none() {
        assumed.insert(
            "an open parallelism is 1 where no scheduler decides it (parallelism.default)".into(),
        );
    }
    Ok(graph.rescaled(|_, vertex| {
        let bounded = default.max(vertex.min_parallelism()).min(vertex.parallelism_limit());
        vertex.parallelism().unwrap_or(bounded)
    })?)
}
