//! The keys of the form `slotwheel.queues.NAME.SETTING`.

use std::collections::BTreeMap;

use super::diagnostic::{Concern, ConfigError};
use super::form::{Form, Value};
use crate::QueueOptions;
use crate::pool::{QueuePlan, check_queue_name};

const PREFIX: &str = "slotwheel.queues.";
const SETTINGS: [(&str, Form); 5] = [
    ("weight", Form::Count(1)),
    ("priority", Form::Integer),
    ("min-slots", Form::Count(0)),
    ("max-slots", Form::Count(0)),
    ("lend", Form::Flag),
];

/// One setting of one queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueKey {
    queue: String,
    /// Among the `SETTINGS`.
    position: usize,
}

impl QueueKey {
    /// `None` for a key that is not about a queue. Only the queue's name keeps its letter case.
    pub(super) fn find(written: &str) -> Option<Result<Self, Concern>> {
        let (_, rest) = written
            .split_at_checked(PREFIX.len())
            .filter(|key| key.0.eq_ignore_ascii_case(PREFIX))?;
        let key = rest.rsplit_once('.').and_then(|(queue, setting)| {
            let position =
                SETTINGS.iter().position(|known| known.0.eq_ignore_ascii_case(setting))?;
            Some(Self { queue: queue.to_owned(), position })
        });
        let why =
            "a queue's name must be followed by weight, priority, min-slots, max-slots or lend";
        Some(key.ok_or(Concern::NoEffect { why }))
    }
}

/// Each value, with its text.
#[derive(Clone, Debug, Default)]
pub(super) struct Queues(BTreeMap<QueueKey, (String, Value)>);

impl Queues {
    pub(super) fn get(&self, key: &QueueKey) -> Option<&str> {
        self.0.get(key).map(|(text, _)| &**text)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|key| format!("{PREFIX}{}.{}", key.queue, SETTINGS[key.position].0))
    }

    pub(super) fn set(
        &mut self,
        key: QueueKey,
        text: String,
        line: Option<usize>,
    ) -> Result<(), ConfigError> {
        check_queue_name(&key.queue)
            .map_err(|error| ConfigError::unreadable(line, error.to_string()))?;
        let (setting, form) = SETTINGS[key.position];
        match form.parse(&text) {
            Ok(value) => _ = self.0.insert(key, (text, value)),
            Err(expected) => {
                let key = format!("{PREFIX}{}.{setting}", key.queue);
                return Err(ConfigError::BadQueueValue { line, key, value: text, expected });
            }
        }
        Ok(())
    }

    /// By name.
    pub(super) fn options(&self) -> Vec<(String, QueueOptions)> {
        let mut queues = BTreeMap::<&str, QueueOptions>::new();
        for (key, &(_, value)) in &self.0 {
            let options = queues.entry(&key.queue).or_default();
            *options = match (SETTINGS[key.position].0, value) {
                ("weight", Value::Count(weight)) => options.weight(weight),
                ("min-slots", Value::Count(slots)) => options.min_slots(slots as usize),
                (_, Value::Count(slots)) => options.max_slots(slots as usize),
                (_, Value::Integer(priority)) => options.priority(priority),
                (_, lends) => options.lends(lends == Value::Flag(true)),
            };
        }
        queues.into_iter().map(|(name, options)| (name.to_owned(), options)).collect()
    }

    /// The same, if their limits agree.
    pub(super) fn checked(&self) -> Result<Vec<(String, QueueOptions)>, ConfigError> {
        let queues = self.options();
        QueuePlan::default().apply(&queues)?;
        Ok(queues)
    }
}
