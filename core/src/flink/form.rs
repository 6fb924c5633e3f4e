//! The forms that a key's value may take.

use std::time::Duration;

use super::value::{parse_duration, parse_size};
use crate::pool::{QueueError, check_queue_name};

/// Stands for a value that is a list, which no key takes.
pub(super) const LIST: &str = "[...]";
/// Flink's integers are 32 bits wide, with a sign.
const INT_MAX: u32 = i32::MAX.unsigned_abs();

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Duration,
    PositiveDuration,
    /// A duration, or -1 for none.
    DurationOrNever,
    PositiveSize,
    Flag,
    /// A whole number from this one up.
    Count(u32),
    /// A whole number from 1 up, or -1 to leave it open.
    CountOrOpen,
    /// Names, each with a whole number from 1 up.
    Counts,
    /// A finite number that passes the test, which the text describes.
    Real(fn(f64) -> bool, &'static str),
    /// One of these words, in any letter case.
    Choice(&'static [&'static str]),
    /// A whole number of either sign.
    Integer,
    /// The name of a queue, or nothing.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Duration(Duration),
    Size(u64),
    Flag(bool),
    Count(u32),
    Real(f64),
    /// Spelled as in the key's [`Form::Choice`].
    Choice(&'static str),
    Integer(i32),
    /// It is read as it was written.
    Text,
    /// The -1 of the forms that have one.
    Absent,
}

impl Form {
    /// The value, or a description of the forms allowed.
    pub(super) fn parse(self, text: &str) -> Result<Value, String> {
        let text = text.trim();
        match self {
            Self::DurationOrNever | Self::CountOrOpen if text == "-1" => Ok(Value::Absent),
            Self::Duration => parse_duration(text).map(Value::Duration).map_err(|e| e.to_string()),
            Self::PositiveDuration => match Self::Duration.parse(text)? {
                Value::Duration(time) if time.as_millis() == 0 => {
                    Err("expected 1 ms or more".into())
                }
                value => Ok(value),
            },
            Self::DurationOrNever => {
                Self::Duration.parse(text).map_err(|e| e + ", or -1 for never")
            }
            Self::PositiveSize => match parse_size(text).map_err(|e| e.to_string())? {
                0 => Err("expected 1 byte or more".into()),
                bytes => Ok(Value::Size(bytes)),
            },
            Self::Flag => Ok(Value::Flag(choose(text, &["true", "false"])? == "true")),
            Self::Count(least) => count(text, least),
            Self::CountOrOpen => count(text, 1).map_err(|e| e + ", or -1"),
            Self::Counts => counts(text).map(|_| Value::Text).ok_or_else(|| {
                "expected names with whole numbers from 1 up, as in a:4,b:8".to_owned()
            }),
            Self::Real(allowed, range) => match text.parse::<f64>() {
                Ok(real) if real.is_finite() && allowed(real) => Ok(Value::Real(real)),
                _ => Err(format!("expected a number {range}, with a point for decimals")),
            },
            Self::Integer => text
                .parse()
                .map(Value::Integer)
                .map_err(|_| format!("expected a whole number from {} to {INT_MAX}", i32::MIN)),
            Self::Queue if text == LIST => Err("expected the name of one queue".into()),
            Self::Queue => match check_queue_name(text) {
                Err(QueueError::Name { fault, .. }) if !text.is_empty() => {
                    Err(format!("expected the name of a queue, but {fault}"))
                }
                _ => Ok(Value::Text),
            },
            Self::Choice(words) => choose(text, words).map(Value::Choice),
        }
    }
}

fn count(text: &str, least: u32) -> Result<Value, String> {
    match text.parse() {
        Ok(count) if (least..=INT_MAX).contains(&count) => Ok(Value::Count(count)),
        _ => Err(format!("expected a whole number from {least} to {INT_MAX}")),
    }
}

/// A map as Flink writes it: `a:4,b:8`, or `{a: 4, b: 8}`.
pub(super) fn counts(text: &str) -> Option<Vec<(&str, u32)>> {
    let is_padding = |it: char| it.is_whitespace() || "{}'\"".contains(it);
    let entries = text.split(',').filter(|entry| !entry.trim_matches(is_padding).is_empty());
    let entries = entries.map(|entry| {
        let (name, count) = entry.rsplit_once(':')?;
        let count = count.trim_matches(is_padding).parse().ok()?;
        (1..=INT_MAX).contains(&count).then_some((name.trim_matches(is_padding), count))
    });
    entries.collect()
}

fn choose(text: &str, words: &[&'static str]) -> Result<&'static str, String> {
    let word = words.iter().copied().find(|word| word.eq_ignore_ascii_case(text));
    word.ok_or_else(|| format!("expected one of {}", words.join(", ")))
}
