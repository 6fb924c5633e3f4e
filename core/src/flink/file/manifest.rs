//! Finding the configuration inside Kubernetes manifests.

use super::entry::{Content, Entry};
use crate::flink::diagnostic::ConfigError;

const OPERATOR_SECTION: &str = "spec.flinkConfiguration";
const OPERATOR_KINDS: [&str; 2] = ["FlinkDeployment", "FlinkSessionJob"];
/// Keys whose value may be a whole file, the one that Flink prefers first.
const FILE_KEYS: [&str; 3] = ["data.config.yaml", "data.flink-conf.yaml", OPERATOR_SECTION];

pub(super) enum Holding {
    Entries(Vec<Entry>),
    File { text: String, first_line: usize },
}

/// The configuration among `documents`. If they are not manifests, that is all of them.
pub(super) fn unwrap(documents: Vec<Vec<Entry>>) -> Result<Holding, ConfigError> {
    if !documents.iter().any(|document| is_manifest(document)) {
        return Ok(Holding::Entries(documents.into_iter().flatten().collect()));
    }
    let from_operator = documents.iter().any(|document| {
        text_of(document, "kind").is_some_and(|(kind, _)| OPERATOR_KINDS.contains(&kind))
    });
    let mut holdings = documents.into_iter().filter_map(holding);
    let refuse = |reason| Err(ConfigError::unreadable(None, reason));
    match (holdings.next(), holdings.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => refuse("several manifests hold a Flink configuration: keep only one"),
        (None, _) if from_operator => Ok(Holding::Entries(Vec::new())),
        (None, _) => refuse(
            "the manifest has neither spec.flinkConfiguration nor a config.yaml or \
             flink-conf.yaml under data",
        ),
    }
}

fn is_manifest(document: &[Entry]) -> bool {
    ["apiVersion", "kind"].iter().all(|key| text_of(document, key).is_some())
        || document.iter().any(|entry| section_key(entry).is_some())
}

fn holding(document: Vec<Entry>) -> Option<Holding> {
    if let Some((text, line)) = FILE_KEYS.iter().find_map(|key| text_of(&document, key)) {
        return Some(Holding::File { text: text.to_owned(), first_line: line + 1 });
    }
    let inner = |entry| Some(Entry { key: section_key(&entry)?.to_owned(), ..entry });
    let entries: Vec<_> = document.into_iter().filter_map(inner).collect();
    (!entries.is_empty()).then_some(Holding::Entries(entries))
}

fn section_key(entry: &Entry) -> Option<&str> {
    let (section, rest) = entry.key.split_at_checked(OPERATOR_SECTION.len())?;
    rest.strip_prefix('.').filter(|_| section.eq_ignore_ascii_case(OPERATOR_SECTION))
}

fn text_of<'a>(document: &'a [Entry], key: &str) -> Option<(&'a str, usize)> {
    match document.iter().find(|entry| entry.key.eq_ignore_ascii_case(key))? {
        Entry { content: Content::Text(text), line, .. } => Some((text, (*line)?)),
        _ => None,
    }
}
