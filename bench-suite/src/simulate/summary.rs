//! The figures of a run, from which the table, the JSON and the report are made.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::deadline::Answer;
use super::input::workload::Millis;
use super::record::{JobResult, Record, State};
use super::scenario::Scenario;
use crate::report::text;

#[derive(Serialize)]
pub(crate) struct Summary {
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) sweep: IndexMap<String, String>,
    pub(crate) like: &'static str,
    pub(crate) scheduler: String,
    /// That of the job that fared worst.
    pub(crate) state: State,
    pub(crate) tasks: u64,
    pub(crate) attempts: u64,
    pub(crate) workers: u64,
    pub(crate) peak_slots: u32,
    pub(crate) makespan_ms: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recorded_makespan_ms: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<Answer>,
    pub(crate) busy_ms: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recorded_busy_ms: Option<Millis>,
    pub(crate) slot_seconds: SlotSeconds,
    /// Of all slots on workers, used or not: what the run costs.
    pub(crate) slot_hours: f64,
    pub(crate) wait_ms: Percentiles,
    pub(crate) restarts: u64,
    pub(crate) rescales: u64,
    pub(crate) speculative_wins: u64,
    /// Only with a grace period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) preemptions: Option<u64>,
    pub(crate) seed: u64,
    pub(crate) assumptions: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) jobs: Vec<JobResult>,
}

#[derive(Serialize)]
pub(crate) struct SlotSeconds {
    /// A task ran in the slot.
    pub(crate) used: f64,
    /// The pool held the slot, and no task ran in it.
    pub(crate) idle: f64,
    /// The slot's worker was up, and the pool did not hold it.
    pub(crate) spare: f64,
}

#[derive(Serialize)]
pub(crate) struct Percentiles {
    pub(crate) p50: Millis,
    pub(crate) p90: Millis,
    pub(crate) p99: Millis,
    pub(crate) max: Millis,
}

impl Percentiles {
    fn of(values: &mut [Millis]) -> Self {
        values.sort_unstable();
        let rank = |percent: usize| (values.len() * percent).div_ceil(100).saturating_sub(1);
        let [p50, p90, p99, max] =
            [50, 90, 99, 100].map(|it| values.get(rank(it)).copied().unwrap_or(0));
        Self { p50, p90, p99, max }
    }
}

impl Summary {
    pub(super) fn new(
        scenario: &Scenario,
        swept: &[(String, String)],
        deadline: Option<Answer>,
        record: &mut Record,
    ) -> Self {
        let schedulers =
            IndexSet::<_>::from_iter(scenario.jobs.iter().map(|job| job.scheduler.name()));
        let [used, pooled, on_workers] = record.slot_time;
        let seconds = |millis: u128| millis as f64 / 1000.0;
        let mut waits = std::mem::take(&mut record.waits);
        Self {
            sweep: swept.iter().cloned().collect(),
            like: scenario.options.like.name(),
            scheduler: Vec::from_iter(schedulers).join("+"),
            state: record.jobs.iter().map(|job| job.state).fold(State::Finished, State::max),
            tasks: record.jobs.iter().map(|job| job.tasks).sum(),
            attempts: waits.len() as u64 + record.retries,
            workers: record.row_ends.len() as u64,
            peak_slots: record.peak_slots,
            makespan_ms: record.now,
            recorded_makespan_ms: scenario.recorded_time(),
            deadline,
            busy_ms: record.busy,
            recorded_busy_ms: scenario.recorded_busy,
            slot_seconds: SlotSeconds {
                used: seconds(used),
                idle: seconds(pooled.saturating_sub(used)),
                spare: seconds(on_workers.saturating_sub(pooled)),
            },
            slot_hours: seconds(on_workers) / 3600.0,
            wait_ms: Percentiles::of(&mut waits),
            restarts: record.restarts,
            rescales: record.rescales,
            speculative_wins: record.speculative_wins,
            preemptions: scenario
                .config
                .get("slotwheel.preemption.grace")
                .map(|_| record.preemptions),
            seed: scenario.options.seed,
            assumptions: scenario.assumptions.iter().cloned().collect(),
            warnings: scenario.warnings.iter().chain(&record.warnings).cloned().collect(),
            jobs: std::mem::take(&mut record.jobs),
        }
    }

    /// The figures for people, by label.
    pub(crate) fn figures(&self) -> Vec<(&'static str, String)> {
        let Self { slot_seconds: slots, wait_ms: waits, .. } = self;
        let first = [
            ("like", self.like.into()),
            ("scheduler", self.scheduler.clone()),
            ("state", <&str>::from(self.state).into()),
        ];
        let times = [
            ("time to finish", Some(self.makespan_ms)),
            ("recorded time", self.recorded_makespan_ms),
            ("deadline", self.deadline.map(|deadline| deadline.time_ms)),
            ("busy", Some(self.busy_ms)),
            ("recorded busy", self.recorded_busy_ms),
        ];
        let times = times.into_iter().filter_map(|(label, time)| Some((label, text::time(time?))));
        let rest = [
            ("jobs", text::count(self.jobs.len() as u64)),
            ("tasks", text::count(self.tasks)),
            ("attempts", text::count(self.attempts)),
            ("workers", text::count(self.workers)),
            ("peak slots", text::count(self.peak_slots.into())),
            ("slot-hours", text::amount(self.slot_hours)),
            ("slot-seconds used", text::count(slots.used.round() as u64)),
            ("slot-seconds idle", text::count(slots.idle.round() as u64)),
            ("slot-seconds spare", text::count(slots.spare.round() as u64)),
            ("wait p50", text::time(waits.p50)),
            ("wait p90", text::time(waits.p90)),
            ("wait p99", text::time(waits.p99)),
            ("wait max", text::time(waits.max)),
            ("restarts", text::count(self.restarts)),
            ("rescales", text::count(self.rescales)),
            ("speculative wins", text::count(self.speculative_wins)),
        ];
        let preemptions = self.preemptions.map(|slots| ("slots preempted", text::count(slots)));
        first.into_iter().chain(times).chain(rest).chain(preemptions).collect()
    }

    /// The swept keys and their values, as in `workers=2, seed=7`.
    pub(crate) fn title(&self) -> String {
        text::printable(
            &Vec::from_iter(self.sweep.iter().map(|(key, value)| format!("{key}={value}")))
                .join(", "),
        )
    }

    /// Why jobs did not end well, a line each.
    pub(crate) fn troubles(&self) -> impl Iterator<Item = String> {
        let troubled = self.jobs.iter().filter_map(|job| Some((job, job.cause.as_ref()?)));
        troubled.take(10).map(|(job, cause)| {
            let (name, state) = (text::name(&job.name), <&str>::from(job.state));
            let never_restarted =
                job.state == State::Failed && self.restarts == 0 && cause.contains(" lost ");
            let hint =
                if never_restarted { "; restart-strategy.type allows no restart" } else { "" };
            text::printable(&format!("{name} {state} at {}: {cause}{hint}", text::time(job.end_ms)))
        })
    }
}

/// The runs side by side: first the swept keys, then the figures, each a label and its values.
pub(crate) fn side_by_side<'a>(
    runs: impl Iterator<Item = &'a Summary>,
) -> IndexMap<String, Vec<String>> {
    let mut rows = IndexMap::<_, Vec<_>>::new();
    for run in runs {
        let figures = run.figures();
        // The figure of the same name says what came of the value.
        let swept =
            run.sweep.iter().map(|(key, value)| match figures.iter().any(|it| it.0 == key) {
                true => (format!("--{key}"), text::printable(value)),
                false => (text::printable(key), text::printable(value)),
            });
        let figures = figures.iter().map(|(label, value)| (label.to_string(), value.clone()));
        swept.chain(figures).for_each(|(label, value)| rows.entry(label).or_default().push(value));
    }
    let agree = |(asked, got): (&String, &String)| asked.replace('-', "").eq_ignore_ascii_case(got);
    for (asked, got) in [("--like", "like"), ("--scheduler", "scheduler")] {
        if rows.get(asked).is_some_and(|asked| asked.iter().zip(&rows[got]).all(agree)) {
            rows.shift_remove(asked);
        }
    }
    rows
}

/// A heading, and a row for each of the first so many jobs. Several runs get a column each, with the
/// time from a job's arrival to its end.
pub(crate) fn job_rows(runs: &[Summary], most: usize) -> Vec<Vec<String>> {
    let took = |job: &JobResult| text::time(job.end_ms - job.arrival_ms);
    let [first, ..] = runs else { return Vec::new() };
    let jobs = first.jobs.iter().take(most);
    if runs.len() == 1 && first.sweep.is_empty() {
        let heading = ["job", "state", "arrives", "waits", "takes", "tasks", "slot-seconds"];
        let rows = jobs.map(|job| {
            vec![
                text::name(&job.name),
                <&str>::from(job.state).into(),
                text::time(job.arrival_ms),
                text::time(job.start_ms.unwrap_or(job.end_ms) - job.arrival_ms),
                took(job),
                text::count(job.tasks),
                text::count(((job.slot_time + 500) / 1000) as u64),
            ]
        });
        return [heading.map(String::from).into()].into_iter().chain(rows).collect();
    }
    let values = |run: &Summary| {
        text::name(&Vec::from_iter(run.sweep.values().map(String::as_str)).join(", "))
    };
    let heading = ["job takes".into()].into_iter().chain(runs.iter().map(values));
    let rows = jobs.enumerate().map(|(position, job)| {
        let cells = runs.iter().map(|run| match &run.jobs[position] {
            job if job.state == State::Finished => took(job),
            job => <&str>::from(job.state).into(),
        });
        [text::name(&job.name)].into_iter().chain(cells).collect()
    });
    [heading.collect()].into_iter().chain(rows).collect()
}
