//! Flink's files as a workload.

mod archive;
mod details;
mod times;

use anyhow::{Result, bail, ensure};
use slotwheel::flink::{Config, Plan, PlanError, PlanFormat};
use slotwheel::graph::{Exchange, JobType};

use self::archive::Archive;
use self::details::Details;
use super::json::{Next, Values};
use super::workload::{self, Cost, JobSpec, Output, Workload};

pub(crate) struct FlinkFile {
    plan: Vec<u8>,
    details: Details,
    archive: Archive,
}

impl FlinkFile {
    /// `json` begins at `line` of its file.
    pub(super) fn new(json: &[u8], line: usize) -> Result<Self> {
        let (plan, archive) = match Archive::parse(json)? {
            Some(both) => both,
            // Blank lines in front keep the line numbers of the file.
            None => ([&vec![b'\n'; line - 1], json].concat(), Archive::default()),
        };
        Ok(Self { details: Details::parse(&plan), plan, archive })
    }

    /// The plan in what `EXPLAIN` or `flink info` prints, or `None` for other text.
    pub(super) fn explained(text: &[u8]) -> Result<Option<Self>> {
        let text = String::from_utf8_lossy(text);
        let headings = ["Execution Plan ==", "Execution Plan --"];
        let ends = headings.iter().flat_map(|heading| text.match_indices(heading));
        let mut has_heading = false;
        for (at, heading) in ends {
            has_heading = true;
            let rest = text[at + heading.len()..].trim_start_matches('-').trim_start();
            if rest.starts_with('{') {
                let line = 1 + text[..text.len() - rest.len()].matches('\n').count();
                let mut values = Values::new(rest.as_bytes());
                ensure!(values.advance()? == Next::Value, "the plan in line {line} is cut off");
                return Self::new(values.text(), line).map(Some);
            }
        }
        ensure!(!has_heading, "the text has no plan in JSON: use EXPLAIN JSON_EXECUTION_PLAN");
        Ok(None)
    }

    pub(super) fn workload(&self, user: &Config, recorded_slots: Option<u32>) -> Result<Workload> {
        let config = workload::with_defaults(user, self.archive.config())?;
        let plan = match Plan::parse(&self.plan, &config) {
            Err(PlanError::UnknownFormat) => {
                bail!("unknown format: the JSON is neither a Flink plan nor a Spark event log")
            }
            plan => plan?,
        };
        let graph = plan.graph();
        let mut workload =
            Workload { assumptions: plan.assumptions().to_vec(), ..Workload::default() };
        let is_batch = graph.job_type() == JobType::Batch;
        // No other scheduler runs such a job.
        let needs_default =
            is_batch && graph.edges().any(|(_, it)| it.exchange() == Exchange::Pipelined);
        let scheduler = if needs_default { Some("Default") } else { plan.scheduler() };
        workload.defaults.extend(scheduler.map(|it| ("jobmanager.scheduler".into(), it.into())));
        workload.defaults.extend_from_slice(self.archive.config());

        let chaining = "pipeline.operator-chaining.enabled";
        if plan.format() != PlanFormat::StreamGraph
            && user.get(chaining).is_some_and(|it| it.eq_ignore_ascii_case("false"))
            && graph.vertices().any(|(_, vertex)| vertex.name().contains(" -> "))
        {
            let why = "the plan's operators are chained already; give its stream graph instead";
            workload.warnings.push(format!("{chaining} has no effect: {why}"));
        }

        let times =
            times::of_tasks(&plan, &self.details, &self.archive, recorded_slots, &mut workload);
        let costs = graph.vertices().zip(times).map(|((vertex, _), time)| Cost {
            time,
            // Flink counts a vertex's bytes over all its edges.
            output: (plan.bytes_written(vertex))
                .map(|bytes| Output::Total(bytes / graph.outputs(vertex).len().max(1) as u64)),
        });
        let mut job = JobSpec::new(graph.clone(), costs.collect());
        workload.recorded.span = self.details.span();
        if is_batch {
            job.arrivals = vec![self.details.start_up()];
            workload.recorded.time = self.details.time_to_finish();
            if let Some(state) = self.details.state_if_unfinished() {
                workload
                    .warnings
                    .push(format!("the job is recorded as {state:?}, and is run to its end"));
            }
        }
        workload.jobs.push(job);
        Ok(workload)
    }
}
