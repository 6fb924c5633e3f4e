//! What the threads of an execution have done, for the report of a failure.

use std::fmt;
use std::panic::Location;

pub(super) struct Step {
    pub(super) racer: Option<usize>,
    pub(super) action: Action,
}

pub(super) enum Action {
    Access(Access, &'static Location<'static>),
    Note(String),
}

pub(super) enum Access {
    Read { word: usize, value: u64, is_stale: bool },
    Write { word: usize, old: u64, new: u64 },
    Lock,
}

/// Whether `at` is in this crate.
pub(super) fn is_in_kernel(at: &Location<'_>) -> bool {
    at.file().starts_with(&file!()[..file!().len() - "sync/modelled/steps.rs".len()])
}

/// A line for each step. The accesses that `is_folded` picks are only counted, a run in one line.
pub(super) fn lines(steps: &[Step], is_folded: impl Fn(&Location<'_>) -> bool) -> Vec<String> {
    let is_folded = |step: &Step| matches!(step.action, Action::Access(_, at) if is_folded(at));
    let line = |run: &[Step]| {
        let who = run[0].racer.map_or("model".into(), |racer| format!("thread {}", racer + 1));
        match run {
            [step] if !is_folded(step) => format!("{who:<10}{}", step.action),
            [_] => format!("{who:<10}  (1 step of the kernel)"),
            _ => format!("{who:<10}  ({} steps of the kernel)", run.len()),
        }
    };
    steps.chunk_by(|a, b| a.racer == b.racer && is_folded(a) && is_folded(b)).map(line).collect()
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Access(access, at) => write!(f, "  {access} at {}:{}", at.file(), at.line()),
            Self::Note(note) => f.write_str(note),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { word, value, is_stale } => {
                write!(f, "reads  #{word} = {value:#x}{}", if *is_stale { " (stale)" } else { "" })
            }
            Self::Write { word, old, new } => write!(f, "writes #{word} = {new:#x}, was {old:#x},"),
            Self::Lock => f.write_str("takes a lock"),
        }
    }
}
