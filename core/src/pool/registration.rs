//! What a worker says when it joins.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::placement::Attributes;

/// The details of a worker's [registration](crate::Driver::register), all of them optional.
///
/// ```
/// use slotwheel::{Pool, Registration};
///
/// let (_pool, mut driver) = Pool::builder().build()?;
/// let second = Registration::new().attempt(2).machine("node-7").label("rack", "b");
/// driver.register(1, second)?;
/// assert!(driver.register(1, Registration::new().attempt(1)).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Registration {
    pub(super) attempt: u64,
    pub(super) epoch: Option<u64>,
    pub(super) attributes: Attributes,
}

impl Registration {
    /// Attempt 0, with whoever leads, on a machine of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Numbers the registration. While the worker is registered, a lower number is refused, the
    /// same one changes nothing, and a higher one replaces it, at the loss of its slots.
    pub fn attempt(mut self, attempt: u64) -> Self {
        self.attempt = attempt;
        self
    }

    /// Names the [leader epoch](crate::Driver::begin_epoch) that the worker means to join.
    pub fn epoch(mut self, epoch: u64) -> Self {
        self.epoch = Some(epoch);
        self
    }

    /// Names the machine that the worker runs on, for placements that keep work close together.
    pub fn machine(mut self, name: impl Display) -> Self {
        self.attributes.machine = Some(name.to_string());
        self
    }

    /// Adds a label for a placement of your own.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.labels.insert(key.into(), value.into());
        self
    }

    pub(crate) fn labels(&self) -> &BTreeMap<String, String> {
        &self.attributes.labels
    }
}
