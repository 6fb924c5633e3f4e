//! What a job leaves to the flags, in words.

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use indicatif::HumanBytes;
use slotwheel::flink::Config;
use slotwheel::graph::{JobType, VertexId};
use slotwheel::scheduler::AnyScheduler;

use super::input::workload::{JobSpec, Millis, Time, millis};
use super::keys;
use super::options::{Like, Options, Stragglers};
use crate::report::text;

const MAX_CHECKPOINTS: u64 = 10_000_000;

pub(super) fn name(
    JobSpec { graph, costs, arrivals, .. }: &JobSpec,
    (config, scheduler): (&Config, &AnyScheduler),
    options: &Options,
    assumed: &mut IndexSet<String>,
) -> Result<()> {
    let &Options { duration, task_time, spread, output_size, .. } = options;
    if graph.job_type() == JobType::Streaming {
        let interval = config.checkpoint_interval().map_or(Millis::MAX, millis).max(1);
        let checkpoints = (duration / interval).saturating_mul(arrivals.len() as u64);
        ensure!(
            checkpoints <= MAX_CHECKPOINTS,
            "a job may take at most {MAX_CHECKPOINTS} checkpoints"
        );
        assumed.insert(format!("the job runs for {} (--duration)", text::time(duration)));
        let is_standalone = options.like == Like::Flink && !options.elastic;
        if let Some(time) = keys::start_up_time(config).filter(|_| is_standalone) {
            let (time, key) = (text::time(millis(time)), keys::START_UP_TIME);
            assumed
                .insert(format!("the cluster expects more workers for its first {time} ({key})"));
        }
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
    let is_listed =
        costs.iter().any(|it| matches!(&it.time, Some(Time::Listed(times)) if times.len() > 1));
    if is_listed && matches!(scheduler, AnyScheduler::Speculative(_)) {
        assumed.insert(String::from(match options.stragglers {
            Stragglers::Data => {
                "a slow task had skewed data, so it is slow anywhere (--stragglers host)"
            }
            Stragglers::Host => {
                "a slow task had a slow host, so it is quicker elsewhere (--stragglers data)"
            }
        }));
    }
    Ok(())
}
