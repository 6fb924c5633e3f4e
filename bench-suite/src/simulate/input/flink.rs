//! A Flink plan as a workload.

use anyhow::{Result, bail};
use slotwheel::flink::{Config, Plan, PlanError};

use super::workload::{Cost, JobSpec, MAX_TIME, Output, Time, Workload, millis};

pub(super) fn workload(json: &[u8], config: &Config) -> Result<Workload> {
    let plan = match Plan::parse(json, config) {
        Err(PlanError::UnknownFormat) => {
            bail!("unknown format: the JSON is neither a Flink plan nor a Spark event log")
        }
        plan => plan?,
    };
    let graph = plan.graph();
    let mut workload = Workload { assumptions: plan.assumptions().to_vec(), ..Workload::default() };
    let cost = |(vertex, _)| Cost {
        time: plan.run_time(vertex).map(|time| Time::Listed(vec![millis(time).min(MAX_TIME)])),
        // Flink counts a vertex's bytes over all its edges.
        output: (plan.bytes_written(vertex))
            .map(|bytes| Output::Total(bytes / graph.outputs(vertex).len().max(1) as u64)),
    };
    let costs: Vec<_> = graph.vertices().map(cost).collect();
    if costs.iter().any(|cost| cost.time.is_some()) {
        workload.assumptions.push("each task takes as long as its whole vertex did".into());
    }
    if let Some(scheduler) = plan.scheduler() {
        workload.defaults.push(("jobmanager.scheduler".into(), scheduler.into()));
    }
    workload.jobs.push(JobSpec::new(graph.clone(), costs));
    Ok(workload)
}
