//! The queues that have been set, by name, and the checks on them.

use std::collections::BTreeMap;

use super::ceiling::MAX_TOTAL;
use super::terms::QueueOptions;

const MAX_DEPTH: usize = 16;
const MAX_NAME_LEN: usize = 255;

/// Why a queue was refused. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QueueError {
    /// A name is up to 16 parts joined by dots, in at most 255 bytes. A part is not empty, has no
    /// control character, and neither begins nor ends with a space.
    #[error("{name:?} cannot be the name of a queue: {fault}")]
    #[non_exhaustive]
    Name {
        /// The name, cut short if it is too long.
        name: String,
        /// What is wrong with it, for a person to read. The wording may change.
        fault: &'static str,
    },
    /// Its minimum is above its maximum.
    #[error("queue {queue:?} has a minimum of {min} slots, which is above its maximum of {max}")]
    #[non_exhaustive]
    MinAboveMax {
        /// Its name.
        queue: String,
        /// Its minimum.
        min: usize,
        /// Its maximum.
        max: usize,
    },
    /// It does not lend, and slots are cut to measure: there is no size to keep free.
    #[error("queue {queue:?} must lend its guarantee, because slots are cut to measure")]
    #[non_exhaustive]
    MustLend {
        /// Its name.
        queue: String,
    },
    /// The guarantees of the queues in one queue come to more than its own.
    #[error(
        "the queues in {parent:?}, such as {child:?}, are guaranteed {promised} slots, \
         but {parent:?} itself only {min}"
    )]
    #[non_exhaustive]
    Overpromised {
        /// The queue that they are in.
        parent: String,
        /// The one of them with the largest guarantee.
        child: String,
        /// The sum of their guarantees.
        promised: u64,
        /// The parent's.
        min: usize,
    },
    /// All guarantees come to more than can be counted. This happens only on a 32-bit target.
    #[error("the queues are guaranteed more than {limit} slots in all")]
    #[non_exhaustive]
    TooLarge {
        /// The most that they may come to.
        limit: usize,
    },
}

pub(crate) fn check_name(name: &str) -> Result<(), QueueError> {
    let fault = if name.len() > MAX_NAME_LEN {
        "it is longer than 255 bytes"
    } else if name.split('.').count() > MAX_DEPTH {
        "queues nest 16 deep at most"
    } else if name.split('.').any(str::is_empty) {
        "it is empty, or a part between dots is"
    } else if name.contains(char::is_control) {
        "it has a control character"
    } else if name.split('.').any(|part| part != part.trim()) {
        "a part begins or ends with a space"
    } else {
        return Ok(());
    };
    Err(QueueError::Name { name: name[..name.floor_char_boundary(MAX_NAME_LEN)].into(), fault })
}

/// The queue that `name` is in, unless it is at the top.
pub(super) fn parent_of(name: &str) -> Option<&str> {
    name.rsplit_once('.').map(|(parent, _)| parent)
}

/// Queues whose limits agree with each other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct QueuePlan {
    /// Only those that are not the default.
    options: BTreeMap<String, QueueOptions>,
    /// By queue, the sum of the guarantees directly in it, unless that is zero.
    promised: BTreeMap<String, u64>,
    /// The sum of the guarantees at the top, which cover all others.
    guaranteed: u64,
}

impl QueuePlan {
    /// Makes all of the `changes` or none. Only the outcome has to be sound, so their order is free.
    pub(crate) fn apply(&mut self, changes: &[(String, QueueOptions)]) -> Result<(), QueueError> {
        changes.iter().try_for_each(|(name, _)| check_name(name))?;
        let old = Vec::from_iter(changes.iter().map(|(name, new)| (name, self.set(name, *new))));
        let mut touched = changes.iter().flat_map(|(name, _)| [Some(&**name), parent_of(name)]);
        let verdict = match self.guaranteed > MAX_TOTAL as u64 {
            true => Err(QueueError::TooLarge { limit: MAX_TOTAL }),
            false => touched.try_for_each(|name| name.map_or(Ok(()), |name| self.check(name))),
        };
        if verdict.is_err() {
            old.into_iter().rev().for_each(|(name, options)| _ = self.set(name, options));
        }
        verdict
    }

    /// Gives the options that it had.
    fn set(&mut self, name: &str, new: QueueOptions) -> QueueOptions {
        let old = match new == QueueOptions::new() {
            true => self.options.remove(name),
            false => self.options.insert(name.into(), new),
        };
        let old = old.unwrap_or_default();
        if let Some(parent) = parent_of(name) {
            let before = self.promised.remove(parent).unwrap_or(0);
            let sum = before - old.min_slots as u64 + new.min_slots as u64;
            self.promised.extend((sum > 0).then(|| (parent.into(), sum)));
        } else {
            self.guaranteed = self.guaranteed - old.min_slots as u64 + new.min_slots as u64;
        }
        old
    }

    fn check(&self, name: &str) -> Result<(), QueueError> {
        let QueueOptions { min_slots: min, max_slots: max, .. } =
            self.options.get(name).copied().unwrap_or_default();
        if min > max {
            return Err(QueueError::MinAboveMax { queue: name.into(), min, max });
        }
        let promised = self.promised.get(name).copied().unwrap_or(0);
        if promised <= min as u64 {
            return Ok(());
        }
        let children = self.options.iter().filter(|(child, _)| parent_of(child) == Some(name));
        let (child, _) =
            children.max_by_key(|(_, options)| options.min_slots).expect("one has any");
        Err(QueueError::Overpromised { parent: name.into(), child: child.clone(), promised, min })
    }
}
