//! Runs as text for a person.

use comfy_table::{CellAlignment, Table, presets};
use indexmap::IndexSet;

use super::summary::{self, Summary};
use crate::report::text;

/// More runs than this go into further tables, which a terminal need not wrap.
const COLUMNS: usize = 6;
const MOST_JOBS: usize = 1000;

pub(super) fn render(runs: &[Summary]) -> String {
    let mut parts: Vec<_> =
        runs.chunks(COLUMNS).flat_map(|runs| [figures(runs), jobs(runs)]).collect();
    let troubles = runs.iter().flat_map(|run| {
        let values = run.sweep.iter().map(|(key, value)| format!("{key}={value}: "));
        let prefix = text::printable(&String::from_iter(values));
        let answer = run.deadline.map(|answer| answer.sentence());
        answer.into_iter().chain(run.troubles()).map(move |trouble| format!("{prefix}{trouble}"))
    });
    parts.push(Vec::from_iter(troubles).join("\n"));
    let assumptions = IndexSet::<_>::from_iter(runs.iter().flat_map(|run| &run.assumptions));
    if !assumptions.is_empty() {
        let lines = assumptions.iter().map(|line| format!("\n  {}", text::printable(line)));
        parts.push(format!("Assumed:{}", String::from_iter(lines)));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn figures(runs: &[Summary]) -> String {
    let rows = summary::side_by_side(runs.iter()).into_iter();
    table(rows.map(|(label, values)| [vec![label], values].concat()))
}

fn jobs(runs: &[Summary]) -> String {
    let rows = table(summary::job_rows(runs, MOST_JOBS));
    match runs[0].jobs.len().saturating_sub(MOST_JOBS) as u64 {
        0 => rows,
        more => format!("{rows}\n--json has {} too", text::counted(more, "more job")),
    }
}

fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
        if column.index > 0 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
