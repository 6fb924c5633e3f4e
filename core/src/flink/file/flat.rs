//! `flink-conf.yaml`: one `key: value` a line, which need not add up to valid YAML.

use super::entry::{Content, Entry};
use crate::flink::diagnostic::ConfigError;

pub(super) fn entries(text: &str) -> Result<Vec<Entry>, ConfigError> {
    let entries: Vec<_> =
        content_lines(text).map(|(line, text)| entry(line, text.trim())).collect();
    match entries.first() {
        Some(first) if entries.iter().all(|e| matches!(e.content, Content::Unseparated)) => {
            let reason = "this is not a Flink configuration: no line has the form `key: value`";
            Err(ConfigError::unreadable(first.line, reason))
        }
        _ => Ok(entries),
    }
}

/// Whether some value lies on other lines than its key, so that single lines cannot be trusted.
pub(super) fn looks_nested(text: &str) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines: Vec<&str> = content_lines(text).map(|(_, line)| line).collect();
    let opens_block = |line: &str| {
        let value = line.split_once(':').map(|(_, value)| value.trim());
        value.is_some_and(|value| value.is_empty() || value.starts_with(['&', '{', '|', '>']))
    };
    lines.first().is_some_and(|line| line.trim_start().starts_with(['{', '[']))
        || lines.windows(2).any(|pair| opens_block(pair[0]) && indent(pair[1]) > indent(pair[0]))
}

fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let uncommented = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    (1..).zip(uncommented).filter(|(_, line)| !matches!(line.trim(), "" | "---" | "..."))
}

fn entry(line: usize, text: &str) -> Entry {
    let (key, rest) = text.split_at(text.find([':', '=']).unwrap_or(text.len()));
    let key = key.trim();
    let content = match rest.strip_prefix(':') {
        Some(value) if value.is_empty() || value.starts_with([' ', '\t']) => {
            let quoted = unquote(value.trim());
            quoted.map_or_else(|| Content::plain(value), |text| Content::Text(text.to_owned()))
        }
        _ => Content::Unseparated,
    };
    Entry { key: unquote(key).unwrap_or(key).to_owned(), content, line: Some(line) }
}

fn unquote(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}
