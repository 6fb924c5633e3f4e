//! The events that bear on scheduling, under Spark's names for their fields.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Result;

/// Milliseconds since 1970.
pub(super) type Instant = u64;

pub(super) enum Event {
    Environment(Environment),
    ApplicationStart(ApplicationStart),
    ExecutorAdded(ExecutorChange),
    ExecutorRemoved(ExecutorChange),
    JobStart(JobStart),
    JobEnd(JobEnd),
    Stage(StageChange),
    TaskEnd(TaskEnd),
    Other,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Kind<'a> {
    #[serde(rename = "Event", borrow)]
    name: Cow<'a, str>,
}

pub(in super::super) fn is_event(json: &[u8]) -> bool {
    serde_json::from_str::<Kind>(&String::from_utf8_lossy(json)).is_ok()
}

/// Parses twice, since the name may come last and other events use the same keys in other ways.
pub(super) fn parse(json: &[u8]) -> Result<Event> {
    use serde_json::from_str;

    let json = &*String::from_utf8_lossy(json);
    Ok(match &*from_str::<Kind>(json)?.name {
        "SparkListenerEnvironmentUpdate" => Event::Environment(from_str(json)?),
        "SparkListenerApplicationStart" => Event::ApplicationStart(from_str(json)?),
        "SparkListenerExecutorAdded" => Event::ExecutorAdded(from_str(json)?),
        "SparkListenerExecutorRemoved" => Event::ExecutorRemoved(from_str(json)?),
        "SparkListenerJobStart" => Event::JobStart(from_str(json)?),
        "SparkListenerJobEnd" => Event::JobEnd(from_str(json)?),
        "SparkListenerStageSubmitted" | "SparkListenerStageCompleted" => {
            Event::Stage(from_str(json)?)
        }
        "SparkListenerTaskEnd" => Event::TaskEnd(from_str(json)?),
        _ => Event::Other,
    })
}

/// What is wrong with the start of an event, other than that the rest is missing.
pub(super) fn flaw_before_end(json: &[u8]) -> Option<serde_json::Error> {
    let json = String::from_utf8_lossy(json);
    // A number that is cut short would be reported as an invalid one.
    let json = json.trim_end().trim_end_matches(['-', '+', '.', 'e', 'E']);
    serde_json::from_str::<IgnoredAny>(json).err().filter(|error| !error.is_eof())
}

#[derive(Deserialize)]
pub(super) struct Environment {
    #[serde(rename = "Spark Properties", default)]
    pub(super) properties: Properties,
}

#[derive(Default, Deserialize)]
pub(super) struct Properties {
    #[serde(rename = "spark.task.cpus")]
    pub(super) task_cpus: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ApplicationStart {
    #[serde(rename = "Timestamp")]
    pub(super) at: Instant,
}

#[derive(Deserialize)]
pub(super) struct ExecutorChange {
    #[serde(rename = "Timestamp")]
    pub(super) at: Instant,
    #[serde(rename = "Executor ID")]
    pub(super) id: String,
    #[serde(rename = "Executor Info")]
    pub(super) info: Option<ExecutorInfo>,
}

#[derive(Deserialize)]
pub(super) struct ExecutorInfo {
    #[serde(rename = "Total Cores")]
    pub(super) cores: u32,
}

#[derive(Deserialize)]
pub(super) struct JobStart {
    #[serde(rename = "Job ID")]
    pub(super) id: u64,
    #[serde(rename = "Submission Time")]
    pub(super) at: Option<Instant>,
    #[serde(rename = "Stage IDs", default)]
    pub(super) stage_ids: Vec<u64>,
    #[serde(rename = "Stage Infos", default)]
    pub(super) stages: Vec<StageInfo>,
}

#[derive(Deserialize)]
pub(super) struct JobEnd {
    #[serde(rename = "Job ID")]
    pub(super) id: u64,
    #[serde(rename = "Completion Time")]
    pub(super) at: Option<Instant>,
}

#[derive(Deserialize)]
pub(super) struct StageChange {
    #[serde(rename = "Stage Info")]
    pub(super) stage: StageInfo,
}

#[derive(Deserialize)]
pub(super) struct StageInfo {
    #[serde(rename = "Stage ID")]
    pub(super) id: u64,
    #[serde(rename = "Stage Name")]
    pub(super) name: Option<String>,
    #[serde(rename = "Parent IDs", default)]
    pub(super) parents: Vec<u64>,
    #[serde(rename = "Submission Time")]
    pub(super) submitted: Option<Instant>,
}

#[derive(Deserialize)]
pub(super) struct TaskEnd {
    #[serde(rename = "Stage ID")]
    pub(super) stage: u64,
    #[serde(rename = "Task End Reason")]
    reason: Option<Reason>,
    #[serde(rename = "Task Info")]
    pub(super) info: TaskInfo,
    #[serde(rename = "Task Metrics")]
    metrics: Option<Metrics>,
}

impl TaskEnd {
    /// Spark repeats the end of a finished task whose output it has lost.
    pub(super) fn is_repeat(&self) -> bool {
        self.reason.as_ref().is_some_and(|reason| reason.name == "Resubmitted")
    }

    pub(super) fn shuffle_bytes(&self) -> u64 {
        let written = self.metrics.as_ref().and_then(|metrics| metrics.shuffle_write.as_ref());
        written.map_or(0, |written| written.bytes.try_into().unwrap_or(0))
    }
}

#[derive(Deserialize)]
struct Reason {
    #[serde(rename = "Reason")]
    name: String,
}

#[derive(Deserialize)]
pub(super) struct TaskInfo {
    #[serde(rename = "Task ID", default)]
    pub(super) id: i64,
    #[serde(rename = "Launch Time")]
    pub(super) launched: Instant,
    #[serde(rename = "Finish Time")]
    pub(super) finished: Instant,
}

#[derive(Deserialize)]
struct Metrics {
    #[serde(rename = "Shuffle Write Metrics")]
    shuffle_write: Option<ShuffleWrite>,
}

#[derive(Deserialize)]
struct ShuffleWrite {
    #[serde(rename = "Shuffle Bytes Written", default)]
    bytes: i64,
}
