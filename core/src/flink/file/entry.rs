//! One key of a file, before anything is known about its meaning.

#[derive(Debug)]
pub(in crate::flink) struct Entry {
    /// The whole dotted key.
    pub(in crate::flink) key: String,
    pub(in crate::flink) content: Content,
    pub(in crate::flink) line: Option<usize>,
}

#[derive(Clone, Debug)]
pub(in crate::flink) enum Content {
    Text(String),
    Empty,
    /// No key that is read takes a list, so its items are not kept.
    List,
    /// The line has a key, but not `key: value`.
    Unseparated,
}

impl Content {
    /// A value without quotes. Flink's flat files end it at any `#`, even with no space before.
    pub(super) fn plain(text: &str) -> Self {
        match text.split('#').next().unwrap_or_default().trim() {
            "" | "~" | "null" | "Null" | "NULL" => Self::Empty,
            text => Self::Text(text.to_owned()),
        }
    }
}
