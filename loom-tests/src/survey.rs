//! Running all races of a check, whatever becomes of each, and summing them up.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use crate::child;
use crate::explore::Failure;

/// How one race went.
pub(crate) enum Verdict {
    Passed {
        executions: usize,
    },
    /// It does not apply to this strategy, for this reason.
    Skipped(&'static str),
    /// It shows something that the author should know, and that is not always a fault.
    Warned(Failure),
    Failed(Failure),
}

/// The hooks that have been called in any execution of a check.
#[derive(Clone, Default)]
pub(crate) struct Calls(Arc<Mutex<BTreeSet<&'static str>>>);

impl Calls {
    pub(crate) fn add(&self, hook: &'static str) {
        self.0.lock().expect("nothing panics under this lock").insert(hook);
    }

    fn has(&self, hook: &str) -> bool {
        self.0.lock().expect("nothing panics under this lock").contains(hook)
    }
}

pub(crate) struct Survey {
    strategy: &'static str,
    is_strict: bool,
    verdicts: Vec<(String, Verdict)>,
}

impl Survey {
    /// If it `is_strict`, a warning is a failure.
    pub(crate) fn of<S>(is_strict: bool) -> Self {
        Self { strategy: std::any::type_name::<S>(), is_strict, verdicts: Vec::new() }
    }

    pub(crate) fn add(&mut self, race: impl Into<String>, verdict: Verdict) {
        let verdict = match verdict {
            Verdict::Warned(failure) if self.is_strict => Verdict::Failed(failure),
            other => other,
        };
        self.verdicts.push((race.into(), verdict));
    }

    /// Prints the summary, and fails the test if a race has failed.
    pub(crate) fn end(self, hooks: &[&str], calls: &Calls) {
        let mut text = format!("{}\n", self.strategy);
        let width = self.verdicts.iter().map(|(race, _)| race.len()).max().unwrap_or(0);
        for (race, verdict) in &self.verdicts {
            let (word, detail) = match verdict {
                Verdict::Passed { executions } => ("passed", format!("{executions} executions")),
                Verdict::Skipped(reason) => ("skipped", reason.to_string()),
                Verdict::Warned(failure) => ("warned", first_line(failure)),
                Verdict::Failed(failure) => ("FAILED", first_line(failure)),
            };
            let _ = writeln!(text, "  {word:<8} {race:<width$}  {detail}");
        }
        let uncalled = Vec::from_iter(hooks.iter().copied().filter(|hook| !calls.has(hook)));
        if !uncalled.is_empty() {
            let _ = writeln!(text, "No race called {}.", uncalled.join(", "));
        }
        for (race, verdict) in &self.verdicts {
            if let Verdict::Warned(failure) = verdict {
                child::warn(&format!("{}: {race}: {}", self.strategy, first_line(failure)));
            }
        }
        let failures = self.verdicts.iter().filter_map(|(race, verdict)| match verdict {
            Verdict::Failed(failure) => Some((race, failure)),
            _ => None,
        });
        match failures.min_by_key(|(_, failure)| failure.trace.lines().count()) {
            Some((race, Failure { why, trace })) => {
                child::fail(&format!("{text}\nThe shortest failure is in: {race}\n{why}\n{trace}"))
            }
            None => child::pass(text.trim_end()),
        }
    }
}

fn first_line(failure: &Failure) -> String {
    failure.why.lines().next().unwrap_or_default().into()
}
