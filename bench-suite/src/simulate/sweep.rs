//! The settings of each run.

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use slotwheel::flink::Config;

use super::input::workload::parse_time;
use super::options::{self, Options, SchedulerName};

const MAX_RUNS: usize = 256;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) options: Options,
    pub(super) config: Config,
    /// The keys that are swept, with their values in this run.
    pub(super) swept: Vec<(String, String)>,
}

/// One for each combination of swept values, with the last sweep changing fastest.
pub(super) fn runs(options: &Options, config: Config) -> Result<Vec<Settings>> {
    let mut base = Settings { options: options.clone(), config, swept: Vec::new() };
    if let Some(scheduler) = options.scheduler {
        base.choose(scheduler)?;
    }
    let mut runs = vec![base];
    for sweep in &options.sweep {
        let (key, values) = sweep.split_once('=').context("--sweep takes KEY=A,B,..")?;
        let (key, values) = (key.trim(), Vec::from_iter(values.split(',').map(str::trim)));
        ensure!(runs[0].swept.iter().all(|(known, _)| known != key), "{key} is swept twice");
        ensure!(runs.len() * values.len() <= MAX_RUNS, "a sweep may have at most {MAX_RUNS} runs");
        let pairs = runs.iter().flat_map(|run| values.iter().map(move |value| (run, value)));
        let vary = |(run, value): (&Settings, &&str)| {
            run.clone().with(key, value).with_context(|| format!("--sweep {key}={value}"))
        };
        runs = pairs.map(vary).collect::<Result<_>>()?;
    }
    Ok(runs)
}

impl Settings {
    fn with(mut self, key: &str, value: &str) -> Result<Self> {
        match key {
            "scheduler" => self.choose(SchedulerName::from_str(value, true).map_err(|_| {
                anyhow!("expected default, adaptive, adaptive-batch or speculative")
            })?)?,
            "workers" => self.options.workers = Some(options::workers(value)?),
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
