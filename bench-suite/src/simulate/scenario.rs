//! All that one run starts from, with every gap in the inputs filled and named.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use slotwheel::flink::{Config, SchedulerKind};
use slotwheel::graph::{MAX_TASKS, VertexId};
use slotwheel::scheduler::AnyScheduler;
use slotwheel::{ClientOptions, Profile};

use super::input::Input;
use super::input::workload::{Cost, JobSpec, Millis, Output, Time, Workload, with_defaults};
use super::options::{Like, Options};
use super::parallelism::{self, Overrides};
use super::sizing::{self, Fleet};
use super::source::Source;
use super::sweep::Settings;
use super::{gaps, keys};
use crate::memory;

const OVERRIDES: &str = "pipeline.jobvertex-parallelism-overrides";
/// A low estimate, by which a run that cannot fit is refused before it begins.
const BYTES_PER_TASK: u64 = 64;

pub(super) struct Scenario {
    pub(super) options: Options,
    /// For the pool and the cluster.
    pub(super) config: Config,
    pub(super) files: Vec<File>,
    pub(super) jobs: Vec<Prepared>,
    pub(super) fleet: Fleet,
    /// The slots with which no job would have to wait for another.
    pub(super) most_slots: u64,
    pub(super) recorded_busy: Option<Millis>,
    pub(super) assumptions: IndexSet<String>,
    pub(super) warnings: IndexSet<String>,
}

/// What one input has become.
pub(super) struct File {
    pub(super) path: String,
    /// When its own time begins.
    pub(super) start: Millis,
    /// Its positions among the arrivals of all jobs.
    pub(super) submissions: Range<usize>,
    /// Like a job's `after`, these count positions among the jobs of all files.
    pub(super) endings: Vec<usize>,
    pub(super) recorded_time: Option<Millis>,
    pub(super) lacks_slots: bool,
}

/// A job that is ready to be submitted.
pub(super) struct Prepared {
    pub(super) file: usize,
    pub(super) name: String,
    pub(super) spec: JobSpec,
    pub(super) config: Arc<Config>,
    pub(super) scheduler: AnyScheduler,
}

impl Prepared {
    pub(super) fn queue(&self) -> &str {
        self.spec.queue.as_deref().unwrap_or(self.config.queue())
    }
}

impl Scenario {
    pub(super) fn new<'a>(
        sources: impl IntoIterator<Item = &'a Source>,
        settings: &Settings,
    ) -> Result<Self> {
        let Settings { options, config: user, .. } = settings;
        let mut scenario = Self {
            options: options.clone(),
            config: user.clone(),
            files: Vec::new(),
            jobs: Vec::new(),
            fleet: Fleet::default(),
            most_slots: 0,
            recorded_busy: None,
            assumptions: IndexSet::new(),
            warnings: settings
                .warnings
                .iter()
                .cloned()
                .chain(keys::unmodelled(user, options.like))
                .collect(),
        };
        let sources = Vec::from_iter(sources);
        let workloads = sources.iter().map(|source| {
            source.input.workload(user, options.recorded_slots).context(source.path.clone())
        });
        let workloads = workloads.collect::<Result<Vec<_>>>()?;
        let (mut needs, mut overridden) = (Vec::new(), IndexSet::new());
        for ((source, workload), start) in sources.iter().zip(&workloads).zip(starts(&workloads)) {
            let prefix = if sources.len() > 1 { &*source.stem } else { "" };
            let need = scenario.add((source, workload), (start, prefix), user, &mut overridden);
            needs.push(need.context(source.path.clone())?);
        }
        let tasks = scenario.jobs.iter().map(|job| {
            let widths = job.spec.graph.vertices().map(|(_, it)| it.parallelism().unwrap_or(1));
            widths.map(u64::from).sum::<u64>() * job.spec.arrivals.len() as u64
        });
        let tasks: u64 = tasks.sum();
        ensure!(tasks <= MAX_TASKS.into(), "a run may have at most {MAX_TASKS} tasks");
        scenario.fleet =
            sizing::fleet(&needs, options, &scenario.config, &mut scenario.assumptions)?;
        let has_resources = |it: &Cow<'_, Workload>| !it.kinds.is_empty() || it.slot_cpus.is_some();
        if let Some(job) =
            scenario.first_with_sizes().filter(|_| !workloads.iter().any(has_resources))
        {
            let path = &scenario.files[job.file].path;
            bail!("{path}: a vertex has resources or constraints, but no file has a worker-kind");
        }
        scenario.check_queues()?;
        scenario.check_flags(&sources, settings, &overridden);
        if let [only] = &workloads[..] {
            scenario.recorded_busy = only.recorded.busy;
        }
        // Asking the system takes longer than a small run does.
        if tasks >= 100_000 {
            memory::require(&format!("a run of {tasks} tasks"), tasks * BYTES_PER_TASK)?;
        }
        Ok(scenario)
    }

    /// `prefix` tells the file from others, and is empty if there are none.
    fn add<'a>(
        &mut self,
        (source, workload): (&Source, &'a Workload),
        (start, prefix): (Millis, &str),
        user: &Config,
        overridden: &mut IndexSet<String>,
    ) -> Result<sizing::Need<'a>> {
        let config = Arc::new(with_defaults(user, &workload.defaults)?);
        let own = with_defaults(&Config::new(), &workload.defaults)?;
        let mut warnings = [&*source.warnings, &workload.warnings].concat();
        warnings.extend(keys::disagreements(user, &self.config, &own));
        // An archive has all the keys of its cluster, whether or not they matter to this run.
        if matches!(source.input, Input::Job(_)) || !self.options.fail.is_empty() {
            warnings.extend(keys::unmodelled(&own, self.options.like));
        }
        self.config = with_defaults(&self.config, &workload.defaults)?;

        let (first, file) = (self.jobs.len(), self.files.len());
        let mut assumed = IndexSet::from_iter(workload.assumptions.iter().cloned());
        let (mut slots, overrides) = (0, Overrides::new(&config));
        for spec in &workload.jobs {
            let mut spec = spec.clone();
            spec.after.iter_mut().for_each(|(job, _)| *job += first);
            spec.arrivals.iter_mut().for_each(|at| *at += start);
            overrides.apply(&mut spec, overridden, &mut assumed).context(OVERRIDES)?;
            let job_type = spec.graph.job_type();
            if config.scheduler_kind(job_type)? != SchedulerKind::AdaptiveBatch {
                spec.graph = parallelism::close(&spec.graph, &config, &mut assumed)?;
            }
            let scheduler = config.scheduler(job_type)?;
            gaps::name(&spec, (&config, &scheduler), &self.options, &mut assumed)?;
            warnings.extend(keys::unused_exchange(user, &spec.graph));
            let needed = sizing::slots_needed(&spec.graph, &config);
            slots = slots.max(needed);
            self.most_slots += needed * spec.arrivals.len() as u64;
            let name = match spec.graph.name() {
                "" => source.stem.clone(),
                name if !prefix.is_empty() && workload.jobs.len() > 1 => format!("{prefix} {name}"),
                name => name.to_owned(),
            };
            self.jobs.push(Prepared { file, name, spec, config: Arc::clone(&config), scheduler });
        }
        let colon = if prefix.is_empty() { "" } else { ": " };
        self.assumptions.extend(assumed.into_iter().map(|what| format!("{prefix}{colon}{what}")));
        self.warnings.extend(warnings.iter().map(|it| format!("{}: {it}", source.path)));

        let before = self.files.last().map_or(0, |file| file.submissions.end);
        let arrivals: usize = workload.jobs.iter().map(|job| job.arrivals.len()).sum();
        self.files.push(File {
            path: source.path.clone(),
            start,
            submissions: before..before + arrivals,
            endings: workload.endings.iter().map(|job| first + job).collect(),
            recorded_time: workload.recorded.time,
            lacks_slots: workload.recorded.lacks_slots,
        });
        Ok(sizing::Need { slots, workload })
    }

    /// Says which flags and keys do less than the user may think.
    fn check_flags(
        &mut self,
        sources: &[&Source],
        settings: &Settings,
        overridden: &IndexSet<String>,
    ) {
        let is_flink = sources.iter().any(|source| matches!(source.input, Input::Flink(_)));
        if is_flink && !settings.sweeps("like") {
            self.assumptions.insert(String::from(match self.options.like {
                Like::Slotwheel => {
                    "slotwheel hands out the slots; stock Flink differs (--like flink)"
                }
                Like::Flink => {
                    "stock Flink hands out the slots; slotwheel differs (--like slotwheel)"
                }
            }));
        }
        if self.options.recorded_slots.is_some() && !is_flink {
            self.warnings
                .insert("--recorded-slots is ignored: it is for Flink's job details".into());
        }
        if settings.sweeps("workers") && self.fleet.shares_out_slots {
            let advice =
                "every run has just enough slots, whatever its workers: give --slots-per-worker";
            self.warnings.insert(advice.into());
        }
        let named = self.config.parallelism_overrides().into_iter().map(|(name, _)| name);
        for name in named.filter(|&name| !overridden.contains(name)).take(20) {
            self.warnings.insert(format!("{OVERRIDES}: no vertex has the id or the name {name:?}"));
        }
        let has_claim = |job: &&Prepared| {
            job.spec.queue.is_some() || job.spec.weight.is_some() || job.spec.priority.is_some()
        };
        if let Some(job) =
            self.jobs.iter().find(has_claim).filter(|_| self.options.like == Like::Flink)
        {
            let path = &self.files[job.file].path;
            self.warnings
                .insert(format!("{path}: stock Flink has no queues, weights or priorities"));
        }
    }

    /// If every file has one, when the last of them ended.
    pub(super) fn recorded_time(&self) -> Option<Millis> {
        self.files.iter().try_fold(0, |end, file| Some((file.start + file.recorded_time?).max(end)))
    }

    /// The queue in which the job at this position waits in a shared pool, and its options there.
    pub(super) fn claim(&self, position: usize) -> (String, ClientOptions) {
        let job = &self.jobs[position];
        let options =
            job.spec.weight.into_iter().fold(job.config.client_options(), ClientOptions::weight);
        let options = job.spec.priority.into_iter().fold(options, ClientOptions::priority);
        let Some(spark) = job.spec.spark.as_ref().filter(|_| self.jobs.len() > 1) else {
            return (job.queue().to_owned(), options);
        };
        // Spark serves earlier jobs first, but only within an application, and there within a pool.
        let outer = Some(job.queue().to_owned()).filter(|queue| !queue.is_empty());
        let application = (self.files.len() > 1).then(|| format!("application {}", job.file));
        let names =
            outer.into_iter().chain(application).chain(spark.pool.map(|it| format!("pool {it}")));
        (Vec::from_iter(names).join("."), options.priority(-(position as i32)))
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

/// When each recording starts. Those that overlap keep their distance, and others start together.
fn starts(workloads: &[Cow<'_, Workload>]) -> Vec<Millis> {
    let spans = workloads
        .iter()
        .enumerate()
        .filter_map(|(file, it)| Some((it.recorded.span.clone()?, file)));
    let mut spans = Vec::from_iter(spans);
    spans.sort_by_key(|(span, _)| span.start);
    let (mut starts, mut together) = (vec![0; workloads.len()], 0..0);
    for (span, file) in spans {
        together = if span.start < together.end {
            together.start..together.end.max(span.end)
        } else {
            span.clone()
        };
        starts[file] = span.start - together.start;
    }
    starts
}
