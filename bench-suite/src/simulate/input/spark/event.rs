//! The events that bear on scheduling, under Spark's names for their fields.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Result, Value};

/// Milliseconds since 1970.
pub(super) type Instant = u64;

pub(super) enum Event {
    Environment(Environment),
    ApplicationStart(ApplicationStart),
    ProfileAdded(ProfileAdded),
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
        "SparkListenerResourceProfileAdded" => Event::ProfileAdded(from_str(json)?),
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
    pub(super) properties: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct ProfileAdded {
    #[serde(rename = "Resource Profile Id")]
    pub(super) id: u64,
    /// By the name of a resource.
    #[serde(rename = "Task Resource Requests", default)]
    pub(super) task_needs: BTreeMap<String, Need>,
}

#[derive(Deserialize)]
pub(super) struct Need {
    #[serde(rename = "Amount")]
    pub(super) amount: f64,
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
    #[serde(rename = "Resource Profile Id", default)]
    pub(super) profile: u64,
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
    #[serde(rename = "Properties")]
    pub(super) properties: Option<JobProperties>,
}

#[derive(Deserialize)]
pub(super) struct JobProperties {
    #[serde(rename = "spark.scheduler.pool")]
    pub(super) pool: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct JobEnd {
    #[serde(rename = "Job ID")]
    pub(super) id: u64,
    #[serde(rename = "Completion Time")]
    pub(super) at: Option<Instant>,
    #[serde(rename = "Job Result")]
    result: Option<JobResult>,
}

impl JobEnd {
    pub(super) fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.name == "JobFailed")
    }
}

#[derive(Deserialize)]
struct JobResult {
    #[serde(rename = "Result")]
    name: String,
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
    #[serde(rename = "Number of Tasks")]
    pub(super) tasks: Option<u64>,
    #[serde(rename = "Resource Profile Id")]
    pub(super) profile: Option<u64>,
    #[serde(rename = "RDD Info", default)]
    pub(super) datasets: Vec<Dataset>,
}

#[derive(Deserialize)]
pub(super) struct Dataset {
    #[serde(rename = "RDD ID")]
    pub(super) id: Option<u64>,
    #[serde(rename = "Barrier", default)]
    pub(super) is_barrier: bool,
}

#[derive(Deserialize)]
pub(super) struct TaskEnd {
    #[serde(rename = "Stage ID")]
    pub(super) stage: u64,
    #[serde(rename = "Stage Attempt ID", default)]
    pub(super) run: i32,
    #[serde(rename = "Task End Reason")]
    reason: Option<Reason>,
    #[serde(rename = "Task Info")]
    pub(super) info: TaskInfo,
    #[serde(rename = "Task Metrics")]
    metrics: Option<Metrics>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Success,
    /// Shuffle output that it reads has been lost.
    FetchFailed,
    Other,
}

impl TaskEnd {
    /// `None` where Spark repeats the end of a finished task, whose output it has lost.
    pub(super) fn ending(&self) -> Option<Ending> {
        match self.reason.as_ref().map(|reason| &*reason.name) {
            Some("Resubmitted") => None,
            Some("Success") | None => Some(Ending::Success),
            Some("FetchFailed") => Some(Ending::FetchFailed),
            Some(_) => Some(Ending::Other),
        }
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
    #[serde(rename = "Index")]
    pub(super) index: Option<i64>,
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
