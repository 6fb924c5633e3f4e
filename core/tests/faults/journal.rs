//! What happened in a run. It outlives the run, so it can be read after a failure.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Arguments;

#[derive(Default)]
pub(crate) struct Journal {
    /// Only kept for a replay, since formatting would be most of the cost of a seed.
    lines: Option<RefCell<Vec<String>>>,
    reached: RefCell<BTreeSet<&'static str>>,
}

impl Journal {
    pub(crate) fn verbose() -> Self {
        Self { lines: Some(RefCell::default()), ..Self::default() }
    }

    pub(crate) fn note(&self, line: Arguments<'_>) {
        if let Some(lines) = &self.lines {
            lines.borrow_mut().push(line.to_string());
        }
    }

    pub(crate) fn reach(&self, case: &'static str) {
        self.reached.borrow_mut().insert(case);
    }

    pub(crate) fn into_lines(self) -> Vec<String> {
        self.lines.unwrap_or_default().into_inner()
    }

    pub(crate) fn into_reached(self) -> BTreeSet<&'static str> {
        self.reached.into_inner()
    }
}
