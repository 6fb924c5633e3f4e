//! What can be wrong with a configuration.

use std::fmt;

use crate::QueueError;

/// Why a configuration cannot be used.
///
/// A message is one line. Text from the input is quoted, escaped and cut short in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The input is not a configuration in any of the known layouts, or is past a limit.
    #[error("{}{reason}", At(*line))]
    #[non_exhaustive]
    Unreadable {
        /// Where reading stopped, counted from 1.
        line: Option<usize>,
        /// What was found.
        reason: String,
    },
    /// A key has a value that it cannot take.
    #[error("{}{key} cannot be {}: {expected}", At(*line), Quoted(value))]
    #[non_exhaustive]
    BadValue {
        /// The line of the file, counted from 1.
        line: Option<usize>,
        /// The key, under the name that was used.
        key: &'static str,
        /// The value, as written.
        value: String,
        /// The forms allowed.
        expected: String,
    },
    /// Two values, each valid alone, are in the wrong order.
    #[error("{lower} must not exceed {upper}")]
    #[non_exhaustive]
    OutOfOrder {
        /// The key that must have the smaller value.
        lower: &'static str,
        /// The key that must have the larger value.
        upper: &'static str,
    },
    /// The hybrid consume constraint is set, but the job gets another scheduler. Remove the key.
    #[error(
        "jobmanager.partition.hybrid.partition-data-consume-constraint is set, but only the \
         AdaptiveBatch scheduler applies it"
    )]
    ConstraintNeedsAdaptiveBatch,
    /// A setting of a queue has a value that it cannot take.
    #[error("{}{key} cannot be {}: {expected}", At(*line), Quoted(value))]
    #[non_exhaustive]
    BadQueueValue {
        /// The line of the file, counted from 1.
        line: Option<usize>,
        /// The key, with the queue's name in it.
        key: String,
        /// The value, as written.
        value: String,
        /// The forms allowed.
        expected: String,
    },
    /// The limits of queues disagree.
    #[error(transparent)]
    Queue(#[from] QueueError),
}

impl ConfigError {
    pub(super) fn unreadable(line: impl Into<Option<usize>>, reason: impl Into<String>) -> Self {
        Self::Unreadable { line: line.into(), reason: reason.into() }
    }
}

/// Something in a configuration that probably does not do what its author meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub(super) line: Option<usize>,
    pub(super) key: String,
    pub(super) concern: Concern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Concern {
    NearMiss { meant: &'static str },
    OtherCase { meant: &'static str },
    NoEffect { why: &'static str },
    Overridden { by: &'static str },
    NoValue,
    NoSeparator,
}

impl Warning {
    /// The key, as written.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The line of the file, counted from 1, unless the key came from elsewhere.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} ", At(self.line), Quoted(&self.key))?;
        match self.concern {
            Concern::NearMiss { meant } => write!(f, "is ignored: did you mean {meant}?"),
            Concern::OtherCase { meant } => {
                write!(f, "is read as {meant}, but Flink knows it only in that letter case")
            }
            Concern::NoEffect { why } => write!(f, "has no effect: {why}"),
            Concern::Overridden { by } => write!(f, "is ignored: {by} is set as well, and wins"),
            Concern::NoValue => f.write_str("is ignored: it has no value"),
            Concern::NoSeparator => {
                f.write_str("is ignored: a colon and a space must follow the key")
            }
        }
    }
}

struct At(Option<usize>);

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |line| write!(f, "line {line}: "))
    }
}

/// Text from the input, made safe and short enough for a one-line message.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(120) {
            Some((cut, _)) => write!(f, "{:?}...", &self.0[..cut]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
