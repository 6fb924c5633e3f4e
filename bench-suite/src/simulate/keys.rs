//! The user's Flink keys, and warnings about keys that a run does not follow.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
use slotwheel::flink::{Config, parse_duration};
use slotwheel::graph::{JobGraph, JobType};

use super::options::{Like, Options};

pub(super) const START_UP_TIME: &str = "resourcemanager.standalone.start-up-time";
/// Keys that hold for all jobs of a run, by their beginnings.
const SHARED: [&str; 7] = [
    "resourcemanager.",
    "slot.idle.timeout",
    "slotmanager.",
    "slotwheel.preemption.",
    "slotwheel.queues.",
    "taskmanager.load-balance.",
    "taskmanager.numberOfTaskSlots",
];

/// What `--config` and `-D` say, with warnings.
pub(super) fn configure(options: &Options) -> Result<(Config, Vec<String>)> {
    let (mut config, mut warnings) = (Config::new(), Vec::new());
    if let Some(path) = &options.config {
        let read = || anyhow::Ok(Config::read(File::open(path)?)?);
        config = read().with_context(|| path.display().to_string())?;
        if config.keys().next().is_none() {
            warnings.push(format!(
                "{}: no scheduling key was read; keys are looked for at the top level, under \
                 spec.flinkConfiguration, and in a ConfigMap's config.yaml or flink-conf.yaml",
                path.display()
            ));
        }
    }
    for definition in &options.definitions {
        config.define(definition).context("-D")?;
        let key = definition.split('=').next().unwrap_or_default().trim();
        if config.get(key).is_none() && config.warnings().iter().all(|it| it.key() != key) {
            warnings.push(format!("{key:?} is ignored: it is not a scheduling key"));
        }
    }
    warnings.extend(config.warnings().iter().map(|warning| {
        match (&options.config, warning.line()) {
            (Some(path), Some(_)) => format!("{}: {warning}", path.display()),
            _ => warning.to_string(),
        }
    }));
    Ok((config, warnings))
}

/// A warning for each key of `config` that the kernel reads, but a run of this kind does not.
pub(super) fn unmodelled(config: &Config, like: Like) -> impl Iterator<Item = String> {
    config.keys().filter_map(move |key| {
        let why = match (like, &*key) {
            (_, key) if key.starts_with("heartbeat.") => "a lost worker is noticed at once",
            (Like::Slotwheel, START_UP_TIME) => "only --like flink has a start-up period",
            (Like::Flink, "slotwheel.speculate-sinks") => return None,
            (Like::Flink, key) if key.starts_with("slotwheel.") => {
                "stock Flink has no such setting"
            }
            _ => return None,
        };
        Some(format!("{key:?} is not modelled: {why}"))
    })
}

/// A warning if the user asks for a kind of exchange, and the input has settled on others.
pub(super) fn unused_exchange(user: &Config, graph: &JobGraph) -> Option<String> {
    let key = "execution.batch-shuffle-mode";
    user.get(key).filter(|_| graph.job_type() == JobType::Batch && graph.edges().len() > 0)?;
    let is_unused = graph.edges().all(|(_, edge)| edge.exchange() != user.exchange(JobType::Batch));
    is_unused.then(|| format!("{key} has no effect: the file gives the exchange of each edge"))
}

/// A warning for each shared key on which `own` is overruled by the file that `earlier` is from.
pub(super) fn disagreements(user: &Config, earlier: &Config, own: &Config) -> Vec<String> {
    let is_shared =
        |key: &String| SHARED.iter().any(|it| key.starts_with(it)) && user.get(key).is_none();
    let disagreement = |key: String| {
        let (first, second) = (earlier.get(&key)?, own.get(&key)?);
        let agree = match (parse_duration(first), parse_duration(second)) {
            (Ok(first), Ok(second)) => first == second,
            _ => first.eq_ignore_ascii_case(second),
        };
        (!agree).then(|| {
            format!("the files disagree on {key}: {second:?} is ignored, since an earlier one has {first:?}")
        })
    };
    own.keys().filter(is_shared).filter_map(disagreement).collect()
}

/// How long Flink's standalone resource manager expects more workers. `None` is for ever.
pub(super) fn start_up_time(config: &Config) -> Option<Duration> {
    let given = config.get(START_UP_TIME).and_then(|text| parse_duration(text).ok());
    Some(given.unwrap_or(config.request_timeout())).filter(|time| !time.is_zero())
}
