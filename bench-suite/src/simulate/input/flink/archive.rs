//! The archive of a job, as the history server reads it: answers of the REST API, by their paths.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use slotwheel::flink::Config;

use super::super::workload::{MAX_TIME, Millis};
use super::details::Known;

#[derive(Default)]
pub(super) struct Archive {
    /// By the id of a vertex, if all its subtasks have finished.
    subtasks: BTreeMap<String, Vec<Subtask>>,
    config: Vec<(String, String)>,
}

pub(super) struct Subtask {
    pub(super) start: Option<u64>,
    pub(super) time: Millis,
    pub(super) worker: Option<String>,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    archive: &'a RawValue,
}

#[derive(Deserialize)]
struct Answer<'a> {
    path: String,
    /// A string, with the JSON in it.
    #[serde(borrow)]
    json: &'a RawValue,
}

#[derive(Deserialize)]
struct VertexAnswer {
    #[serde(default)]
    subtasks: Vec<SubtaskEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct SubtaskEntry {
    subtask: u32,
    status: Option<String>,
    start_time: Known,
    duration: Known,
    taskmanager_id: Option<String>,
}

#[derive(Deserialize)]
struct Setting {
    key: String,
    value: String,
}

impl Archive {
    /// The job's details and the rest, or `None` if `json` is no archive.
    pub(super) fn parse(json: &[u8]) -> Result<Option<(Vec<u8>, Self)>> {
        let json = String::from_utf8_lossy(json);
        let Ok(File { archive }) = serde_json::from_str(&json) else { return Ok(None) };
        let answers: Vec<Answer> =
            serde_json::from_str(archive.get()).context("invalid archive")?;
        let (mut details, mut archive) = (None, Self::default());
        for Answer { path, json } in answers {
            let text = || serde_json::from_str::<String>(json.get());
            let mut read = || {
                match Vec::from_iter(path.trim_matches('/').splitn(5, '/'))[..] {
                    ["jobs", "overview"] => {}
                    ["jobs", _] => {
                        ensure!(details.replace(text()?).is_none(), "it is the second job");
                    }
                    ["jobs", _, "vertices", id] => {
                        archive.add_vertex(id, serde_json::from_str(&text()?)?)
                    }
                    ["jobs", _, "jobmanager", "config"] => {
                        archive.add_config(serde_json::from_str(&text()?)?)
                    }
                    _ => {}
                }
                Ok(())
            };
            read().with_context(|| format!("the archive's entry {path:?}"))?;
        }
        let Some(details) = details else { bail!("the archive has no entry for /jobs/:id") };
        Ok(Some((details.into_bytes(), archive)))
    }

    /// In the order of their indices.
    pub(super) fn subtasks(&self, vertex: &str) -> Option<&[Subtask]> {
        self.subtasks.get(vertex).map(Vec::as_slice)
    }

    /// The scheduling keys of the cluster.
    pub(super) fn config(&self) -> &[(String, String)] {
        &self.config
    }

    fn add_vertex(&mut self, id: &str, VertexAnswer { mut subtasks }: VertexAnswer) {
        subtasks.sort_by_key(|entry| entry.subtask);
        let finished = |entry: SubtaskEntry| {
            entry.status.is_none_or(|it| it.eq_ignore_ascii_case("FINISHED")).then_some(Subtask {
                start: entry.start_time.0,
                time: entry.duration.0?.min(MAX_TIME),
                worker: entry.taskmanager_id,
            })
        };
        let subtasks = subtasks.into_iter().map(finished).collect::<Option<_>>();
        self.subtasks.extend(subtasks.map(|subtasks| (id.to_ascii_lowercase(), subtasks)));
    }

    fn add_config(&mut self, settings: Vec<Setting>) {
        // The recorded parallelisms have the overrides in them.
        let applies = |Setting { key, value }: &Setting| {
            !key.starts_with("pipeline.jobvertex-parallelism-overrides")
                && Config::from_pairs([(key, value)]).is_ok_and(|it| it.get(key).is_some())
        };
        self.config.extend(settings.into_iter().filter(applies).map(|it| (it.key, it.value)));
    }
}
