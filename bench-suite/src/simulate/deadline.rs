//! The search for the fewest workers that meet a deadline.

use anyhow::{Result, ensure};
use serde::Serialize;
use slotwheel::graph::JobType;

use super::host;
use super::input::workload::{MAX_SLOTS, MAX_WORKERS, Millis};
use super::record::{Record, State};
use super::scenario::Scenario;
use super::source::Source;
use super::sweep::Settings;
use crate::report::text;

/// More workers are not always quicker, so this many counts below the one that halving finds are
/// tried as well.
const LOOK_BACK: u32 = 8;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Answer {
    pub(crate) time_ms: Millis,
    /// At the start. `None` if no number will do.
    pub(crate) fewest_workers: Option<u32>,
}

impl Answer {
    pub(crate) fn sentence(self) -> String {
        let time = text::time(self.time_ms);
        match self.fewest_workers {
            Some(workers) => {
                format!("The fewest workers that meet the deadline of {time}: {workers}.")
            }
            None => format!(
                "No number of workers meets the deadline of {time}: more would not be used."
            ),
        }
    }
}

struct Trial {
    is_in_time: bool,
    /// No further worker would get a task, or there can be none.
    is_ample: bool,
}

/// Sets the workers of `settings` to the fewest that are in time, or else to more than are of use.
pub(super) fn search(
    sources: &[Source],
    settings: &mut Settings,
    deadline: Millis,
) -> Result<Answer> {
    let options = &settings.options;
    let joining = options.join.iter().map(|&(count, _)| count).fold(0, u32::saturating_add);
    let named = options.fail.iter().chain(&options.slow).map(|it| *it.workers.end()).max();
    let least = named.unwrap_or(0).saturating_sub(joining).max(1);
    let mut run = |workers| {
        settings.options.workers = Some(workers);
        let scenario = Scenario::new(sources, settings)?;
        Trial::new(&scenario, &host::run(&scenario, false)?, deadline)
    };

    let (mut low, mut high) = (least, least);
    loop {
        match run(high)? {
            Trial { is_in_time: true, .. } => break,
            Trial { is_ample: true, .. } => {
                return Ok(Answer { time_ms: deadline, fewest_workers: None });
            }
            _ => (low, high) = (high + 1, high * 2),
        }
    }
    while low < high {
        let middle = low.midpoint(high);
        if run(middle)?.is_in_time { high = middle } else { low = middle + 1 }
    }
    for workers in high.saturating_sub(LOOK_BACK).max(least)..high - 1 {
        if run(workers)?.is_in_time {
            high = workers;
            break;
        }
    }
    settings.options.workers = Some(high);
    Ok(Answer { time_ms: deadline, fewest_workers: Some(high) })
}

impl Trial {
    fn new(scenario: &Scenario, record: &Record, deadline: Millis) -> Result<Self> {
        let ends = scenario.jobs.iter().any(|job| job.spec.graph.job_type() == JobType::Batch);
        ensure!(ends, "--deadline needs a batch job: a streaming one never finishes");
        let is_in_time = record.jobs.iter().all(|job| match job.state {
            State::Finished => job.end_ms <= deadline,
            state => state == State::Running,
        });
        let workers = &scenario.fleet.workers;
        let slots: u64 = workers.iter().map(|worker| u64::from(worker.slots)).sum();
        let is_largest = workers.len() * 2 > MAX_WORKERS as usize || slots * 2 > MAX_SLOTS.into();
        // A job that has failed or stalled may have wanted far more than it got.
        let has_run_through = record.jobs.iter().all(|job| job.state <= State::Running);
        let tasks = scenario.most_slots.max(record.jobs.iter().map(|job| job.tasks).sum());
        let useful =
            if has_run_through && record.waits.iter().all(|&wait| wait == 0) { 0 } else { tasks };
        let struck = scenario.options.fail.iter().chain(&scenario.options.slow);
        let struck = struck.map(|incident| u64::from(*incident.workers.end())).max();
        let is_ample =
            u64::from(scenario.options.workers.unwrap_or(0)) >= useful + struck.unwrap_or(0);
        Ok(Self { is_in_time, is_ample: is_largest || is_ample })
    }
}
