//! Conditions on a worker's labels.

use std::collections::BTreeSet;
use std::fmt;

/// A condition on one label of a slot's worker, for [`Profile::on`](crate::Profile::on).
///
/// ```
/// use slotwheel::Constraint;
///
/// let in_europe = Constraint::one_of("region", ["paris", "dublin"]);
/// assert!(in_europe.accepts(Some("paris")) && !in_europe.accepts(None));
/// assert_eq!(in_europe.to_string(), r#""region" is one of "dublin", "paris""#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[must_use]
pub struct Constraint {
    label: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Test {
    OneOf(BTreeSet<String>),
    IsNot(String),
    Exists,
}

impl Constraint {
    /// The label has this value.
    pub fn equals(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self::one_of(label, [value])
    }

    /// The label has one of these values.
    pub fn one_of(label: impl Into<String>, values: impl IntoIterator<Item: Into<String>>) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self { label: label.into(), test: Test::OneOf(values) }
    }

    /// The label has another value, or the worker lacks it.
    pub fn is_not(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), test: Test::IsNot(value.into()) }
    }

    /// The worker has the label, with any value.
    pub fn exists(label: impl Into<String>) -> Self {
        Self { label: label.into(), test: Test::Exists }
    }

    /// The label that it is about.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The only values that it accepts, if it lists them.
    pub fn values(&self) -> Option<impl Iterator<Item = &str>> {
        let Test::OneOf(values) = &self.test else { return None };
        Some(values.iter().map(String::as_str))
    }

    /// Whether a worker meets it whose label has this `value`.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        match &self.test {
            Test::OneOf(values) => value.is_some_and(|value| values.contains(value)),
            Test::IsNot(other) => value != Some(other),
            Test::Exists => value.is_some(),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.label)?;
        match &self.test {
            Test::OneOf(values) => {
                let listed = Vec::from_iter(values.iter().map(|value| format!("{value:?}")));
                match &listed[..] {
                    [] => f.write_str("is one of no values"),
                    [only] => write!(f, "is {only}"),
                    _ => write!(f, "is one of {}", listed.join(", ")),
                }
            }
            Test::IsNot(value) => write!(f, "is not {value:?}"),
            Test::Exists => f.write_str("exists"),
        }
    }
}
