//! What job details record of a run, beside the plan.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::super::workload::{MAX_TIME, Millis};

/// A time or a span. Flink writes -1 or `"NaN"` for one that it does not know.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Box<RawValue>")]
pub(super) struct Known(pub(super) Option<Millis>);

impl From<Box<RawValue>> for Known {
    fn from(json: Box<RawValue>) -> Self {
        let number = json.get().parse::<f64>().ok().filter(|number| (0.0..1e15).contains(number));
        Self(number.map(|number| number as Millis))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Job {
    state: Option<String>,
    start_time: Known,
    duration: Known,
    timestamps: Timestamps,
    vertices: Vec<Vertex>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "UPPERCASE")]
struct Timestamps {
    running: Known,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Vertex {
    id: String,
    metrics: Metrics,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    #[serde(rename = "accumulated-busy-time")]
    busy: Known,
    #[serde(rename = "accumulated-idle-time")]
    idle: Known,
    #[serde(rename = "accumulated-backpressured-time")]
    blocked: Known,
}

pub(super) struct Details {
    job: Job,
    /// By the id of a vertex.
    task_time: BTreeMap<String, Millis>,
}

impl Details {
    /// Any other JSON records nothing. Its flaws are for the reader of plans to explain.
    pub(super) fn parse(json: &[u8]) -> Self {
        let mut job: Job = serde_json::from_str(&String::from_utf8_lossy(json)).unwrap_or_default();
        let total = |Vertex { id, metrics }| {
            let others = [metrics.idle, metrics.blocked].map(|time| time.0.unwrap_or(0));
            Some((id.trim().to_ascii_lowercase(), metrics.busy.0? + others[0] + others[1]))
        };
        Self { task_time: job.vertices.drain(..).filter_map(total).collect(), job }
    }

    /// The sum over the tasks of a vertex. It lacks what they spend on starting, which may be most.
    pub(super) fn task_time(&self, vertex: &str) -> Option<Millis> {
        self.task_time.get(vertex).copied()
    }

    pub(super) fn state_if_unfinished(&self) -> Option<&str> {
        self.job.state.as_deref().filter(|state| !state.trim().eq_ignore_ascii_case("FINISHED"))
    }

    pub(super) fn time_to_finish(&self) -> Option<Millis> {
        self.duration().filter(|_| self.state_if_unfinished().is_none())
    }

    /// In milliseconds since 1970.
    pub(super) fn span(&self) -> Option<Range<u64>> {
        let start = self.job.start_time.0?;
        Some(start..start + self.duration()?)
    }

    /// From the submission until the scheduler began.
    pub(super) fn start_up(&self) -> Millis {
        let time = || self.job.timestamps.running.0?.checked_sub(self.job.start_time.0?);
        time().filter(|&time| Some(time) <= self.duration()).unwrap_or(0)
    }

    fn duration(&self) -> Option<Millis> {
        self.job.duration.0.filter(|&time| time <= MAX_TIME)
    }
}
