//! The settings of each run.

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use slotwheel::flink::Config;

use super::input::workload::parse_time;
use super::keys;
use super::options::{self, Options, SchedulerName};

const MAX_RUNS: usize = 256;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) options: Options,
    pub(super) config: Config,
    /// The keys that are swept, with their values in this run.
    pub(super) swept: Vec<(String, String)>,
    /// About `config`.
    pub(super) warnings: Vec<String>,
}

/// One for each combination of swept values, with the last sweep changing fastest.
pub(super) fn runs(options: &Options) -> Result<Vec<Settings>> {
    let (config, warnings) = keys::configure(options)?;
    let mut base = Settings::new(options.clone(), config, warnings);
    if let Some(scheduler) = options.scheduler {
        base.choose(scheduler)?;
    }
    let mut runs = vec![base];
    for sweep in &options.sweep {
        let (key, values) = sweep.split_once('=').context("--sweep takes KEY=A,B,..")?;
        let (key, values) =
            (key.trim(), expand(values).with_context(|| format!("--sweep {sweep}"))?);
        ensure!(!runs[0].sweeps(key), "{key} is swept twice");
        ensure!(runs.len() * values.len() <= MAX_RUNS, "a sweep may have at most {MAX_RUNS} runs");
        let pairs = runs.iter().flat_map(|run| values.iter().map(move |value| (run, value)));
        let vary = |(run, value): (&Settings, &String)| {
            run.clone().with(key, value).with_context(|| format!("--sweep {key}={value}"))
        };
        runs = pairs.map(vary).collect::<Result<_>>()?;
    }
    Ok(runs)
}

/// A list, in which `1..4` stands for `1,2,3,4`. It is cut off past the limit.
fn expand(list: &str) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for item in list.split(',').map(str::trim).take(MAX_RUNS + 1) {
        let Some((first, last)) = item.split_once("..") else {
            values.push(item.to_owned());
            continue;
        };
        let ends =
            first.trim().parse::<i64>().ok().zip(last.trim_start_matches('=').trim().parse().ok());
        let (first, last) = ends.context("a range needs two whole numbers, as in 1..8")?;
        ensure!(first <= last, "a range must rise");
        values.extend((first..=last).take(MAX_RUNS + 1).map(|value| value.to_string()));
    }
    Ok(values)
}

fn choice<T: ValueEnum>(value: &str) -> Result<T> {
    T::from_str(value, true).map_err(|_| {
        let names = T::value_variants().iter().filter_map(T::to_possible_value);
        let mut names = Vec::from_iter(names.map(|name| name.get_name().to_owned()));
        let last = names.pop().unwrap_or_default();
        anyhow!("expected {} or {last}", names.join(", "))
    })
}

impl Settings {
    pub(super) fn new(options: Options, config: Config, warnings: Vec<String>) -> Self {
        Self { options, config, swept: Vec::new(), warnings }
    }

    pub(super) fn sweeps(&self, key: &str) -> bool {
        self.swept.iter().any(|(swept, _)| swept == key)
    }

    fn with(mut self, key: &str, value: &str) -> Result<Self> {
        match key {
            "scheduler" => self.choose(choice(value)?)?,
            "like" => self.options.like = choice(value)?,
            "stragglers" => self.options.stragglers = choice(value)?,
            "workers" => {
                ensure!(self.options.deadline.is_none(), "--deadline chooses the workers");
                self.options.workers = Some(options::workers(value)?);
            }
            "slots-per-worker" => self.options.slots_per_worker = Some(options::slots(value)?),
            "task-time" => self.options.task_time = parse_time(value)?,
            "seed" => self.options.seed = value.parse()?,
            "start-delay" => {
                ensure!(self.options.elastic, "it needs --elastic");
                self.options.start_delay = parse_time(value)?;
            }
            _ => {
                let alone = Config::from_pairs([(key, value)])?;
                if alone.get(key).is_none() {
                    let hint = alone.warnings().first().map(ToString::to_string);
                    return Err(anyhow!(hint.unwrap_or("it is not a scheduling key".into())));
                }
                self.config.set(key, value)?;
            }
        }
        self.swept.push((key.to_owned(), value.to_owned()));
        Ok(self)
    }

    fn choose(&mut self, scheduler: SchedulerName) -> Result<()> {
        let kind = match scheduler {
            SchedulerName::Default => "Default",
            SchedulerName::Adaptive => "Adaptive",
            SchedulerName::AdaptiveBatch | SchedulerName::Speculative => "AdaptiveBatch",
        };
        let speculates = scheduler == SchedulerName::Speculative;
        self.config.set("jobmanager.scheduler", kind)?;
        Ok(self.config.set("execution.batch.speculative.enabled", &speculates.to_string())?)
    }
}
