//! The properties of an application that bear on scheduling.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

/// Thousandths of a core.
pub(super) type Cpus = u64;

pub(super) struct Settings {
    pub(super) task_cpus: Cpus,
    pub(super) max_failures: u32,
    pub(super) is_fair: bool,
    pub(super) is_dynamic: bool,
    pub(super) warnings: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            task_cpus: 1000,
            max_failures: 4,
            is_fair: false,
            is_dynamic: false,
            warnings: Vec::new(),
        }
    }
}

impl Settings {
    pub(super) fn new(properties: &BTreeMap<String, Value>) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in properties {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let problem = || format!("{key} cannot be {value:?}");
            let word = value.trim().to_ascii_lowercase();
            match key.as_str() {
                "spark.task.cpus" => {
                    settings.task_cpus = word.parse().ok().and_then(cpus).with_context(problem)?;
                }
                "spark.task.maxFailures" => {
                    settings.max_failures = word.parse().unwrap_or(settings.max_failures);
                }
                "spark.scheduler.mode" => settings.is_fair = word == "fair",
                "spark.dynamicAllocation.enabled" => settings.is_dynamic = word == "true",
                _ => settings.warnings.extend(
                    (instead_of(key, &word).filter(|_| settings.warnings.len() < 20))
                        .map(|instead| format!("{key:?} is not modelled: {instead}")),
                ),
            }
        }
        Ok(settings)
    }
}

/// Rounds down, so that three tasks of a third fit one core.
pub(super) fn cpus(amount: f64) -> Option<Cpus> {
    (0.001..=1e6).contains(&amount).then_some((amount * 1000.0 + 1e-6) as Cpus)
}

/// What the replay does in place of a setting that it does not model.
fn instead_of(key: &str, value: &str) -> Option<&'static str> {
    let is_zero = value.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0);
    Some(match key.strip_prefix("spark.")? {
        "speculation" if value == "true" => "the speculative attempts are replayed as recorded",
        "excludeOnFailure.enabled" | "blacklist.enabled" if value == "true" => {
            "no executor is excluded"
        }
        "scheduler.allocation.file" => "all pools have the same weight, and no minimum",
        "locality.wait" if !is_zero => "no task waits for an executor near its data",
        key if key.starts_with("task.resource.") && !is_zero => {
            "only cpus limit an executor's tasks"
        }
        _ => return None,
    })
}
