//! The report of `simulate`.

use std::slice;

use indexmap::IndexSet;
use maud::{Markup, html};

use super::chart::{COLOURS, colour, legend};
use super::page::page;
use super::timeline::{View, timeline};
use super::{cost, levels, text};
use crate::simulate::record::{Kind, Record, Trace};
use crate::simulate::summary::{self, Summary};

const MOST_TABLE_ROWS: usize = 400;
const MOST_JOB_ROWS: usize = 1000;
const HEADLINES: [&str; 8] = [
    "like",
    "scheduler",
    "state",
    "time to finish",
    "peak slots",
    "slot-hours",
    "slot-seconds idle",
    "wait p99",
];

/// `sections` has a [`run_section`] for each of `runs`.
pub(crate) fn simulation(files: &[&str], runs: &[Summary], sections: &[Markup]) -> Markup {
    let assumptions = IndexSet::<_>::from_iter(runs.iter().flat_map(|run| &run.assumptions));
    let warnings = IndexSet::<_>::from_iter(runs.iter().flat_map(|run| &run.warnings));
    let body = html! {
        @for warning in warnings { p.trouble { (text::line(warning)) } }
        @if let [section] = sections {
            (section)
            section { h2 { "All figures" } (comparison(runs)) }
        } @else {
            section { h2 { "Cost against time " small { "slot-hours" } } (cost::against_time(runs)) }
            section { h2 { "Side by side" } (comparison(runs)) }
            section { h2 { "Jobs" } (jobs(runs, MOST_JOB_ROWS / runs.len().div_ceil(8), false)) }
            @for (position, (run, section)) in runs.iter().zip(sections).enumerate() {
                details.run open[position < 4] {
                    summary {
                        @for (key, value) in &run.sweep {
                            code { (text::name(&format!("{key}={value}"))) } " "
                        }
                    }
                    (section)
                }
            }
        }
        @if !assumptions.is_empty() {
            section {
                h2 { "Assumed" }
                ul { @for line in assumptions { li { (text::line(line)) } } }
            }
        }
    };
    page("simulate", &text::name(&files.join(", ")), &body)
}

/// The charts of one of so many `runs`, if its trace was kept.
pub(crate) fn run_section(run: &Summary, record: &Record, runs: usize) -> Option<Markup> {
    let trace = record.trace.as_ref()?;
    let start = run.jobs.iter().map(|job| job.arrival_ms).fold(run.makespan_ms, u64::min);
    let view = View { start, end: run.makespan_ms, runs, is_by_job: run.jobs.len() > 1 };
    let figures = run.figures();
    let vertices = trace.lanes.iter().enumerate().map(|(lane, it)| (colour(lane), &it.vertex));
    let names = run.jobs.iter().enumerate().map(|(job, it)| (colour(job), text::name(&it.name)));
    Some(html! {
        dl.headlines {
            @for (label, value) in figures.iter().filter(|(label, _)| HEADLINES.contains(label)) {
                div { dt { (label) } dd { (value) } }
            }
        }
        @if let Some(answer) = run.deadline { p { (answer.sentence()) } }
        @for trouble in run.troubles() { p.trouble { (trouble) } }
        section {
            h2 { "Timeline" }
            @if view.is_by_job {
                @if run.jobs.len() <= COLOURS { (legend(names)) }
            } @else if trace.lanes.len() <= COLOURS { (legend(vertices)) }
            (timeline(trace, &record.row_ends, view))
            h2 { "Slots" }
            (levels::slots(trace, view))
            h2 { "Parallelism " small { "running tasks, stacked by " (view.subject()) } }
            (levels::parallelism(trace, view))
            @if let Some(queue) = levels::queue(trace, view) {
                h2 { "Queue " small { "attempts that wait for a slot" } }
                (queue)
            }
        }
        @if runs == 1 {
            section { h2 { "Jobs" } (jobs(slice::from_ref(run), MOST_JOB_ROWS, view.is_by_job)) }
        }
        div.cards {
            section { h2 { "Events" } (events(trace, view)) }
            section { h2 { "Vertices" } (lanes(trace, view)) }
        }
    })
}

fn comparison(runs: &[Summary]) -> Markup {
    let rows = summary::side_by_side(runs.iter());
    let is_swept = |label: &str| {
        runs[0].sweep.contains_key(label.trim_start_matches("--"))
            && !rows.contains_key(&format!("--{label}"))
    };
    html! {
        div.wide {
            table.figures {
                @for (label, values) in &rows {
                    @let is_same = runs.len() > 1 && values.iter().all(|it| *it == values[0]);
                    tr.swept[is_swept(label)].same[is_same] {
                        th { (label) } @for value in values { td { (value) } }
                    }
                }
            }
        }
    }
}

fn jobs(runs: &[Summary], most: usize, has_colours: bool) -> Markup {
    let rows = summary::job_rows(runs, most);
    html! {
        div.scroll {
            table {
                tr { th { (rows[0][0]) } @for label in &rows[0][1..] { th.number { (label) } } }
                @for (job, row) in rows[1..].iter().enumerate() {
                    tr {
                        td { @if has_colours { i class=(colour(job)) {} } (row[0]) }
                        @for cell in &row[1..] { td.number { (cell) } }
                    }
                }
            }
        }
        (left_out(runs[0].jobs.len().saturating_sub(most), "more job"))
    }
}

fn events(trace: &Trace, view: View) -> Markup {
    // The comings and goings of jobs and workers give way first to what went wrong.
    let mut events = Vec::from_iter(trace.events.iter().enumerate());
    events.sort_by_key(|(_, (_, kind, _))| matches!(kind, Kind::Job | Kind::Worker));
    events.truncate(view.detail(MOST_TABLE_ROWS));
    events.sort_by_key(|&(position, _)| position);
    let class = |kind| match kind {
        Kind::Job => "used",
        Kind::Worker => "spare",
        Kind::Incident | Kind::Failure => "alarm",
        Kind::Rescale | Kind::Speculation => "idle",
    };
    html! {
        div.scroll {
            table {
                @for (_, (at, kind, what)) in &events {
                    tr {
                        td.number { (text::time(*at)) }
                        td { i class=(class(*kind)) {} (text::line(what)) }
                    }
                }
            }
        }
        (left_out(trace.event_counts.iter().sum::<usize>() - events.len(), "more event"))
    }
}

fn lanes(trace: &Trace, view: View) -> Markup {
    let shown = &trace.lanes[..trace.lanes.len().min(view.detail(MOST_TABLE_ROWS))];
    let mut extents = vec![None; shown.len()];
    for span in &trace.spans {
        if let Some(extent) = extents.get_mut(span.lane as usize) {
            let (start, end) = extent.unwrap_or((span.start, span.end));
            *extent = Some((span.start.min(start), span.end.max(end)));
        }
    }
    let has_many_jobs = shown.iter().any(|lane| lane.job != shown[0].job);
    let widths = |widths: &[u32]| {
        let first = Vec::from_iter(widths.iter().take(8).map(|&width| text::count(width.into())));
        first.join(" → ") + if widths.len() > 8 { " …" } else { "" }
    };
    html! {
        div.scroll {
            table {
                tr {
                    th { "vertex" }
                    @for label in ["parallelism", "from", "to"] { th.number { (label) } }
                }
                @for (number, (lane, extent)) in shown.iter().zip(extents).enumerate() {
                    tr {
                        td {
                            @if !view.is_by_job { i class=(colour(number)) {} }
                            (lane.vertex)
                            @if has_many_jobs { " " small { (lane.job) } }
                        }
                        td.number { (widths(&lane.widths)) }
                        @for time in [extent.map(|it| it.0), extent.map(|it| it.1)] {
                            td.number { (time.map_or("–".into(), text::time)) }
                        }
                    }
                }
            }
        }
        (left_out(trace.lanes.len() - shown.len(), "more row"))
    }
}

fn left_out(count: usize, noun: &str) -> Markup {
    html! { @if count > 0 { p.note { (text::counted(count as u64, noun)) " not shown." } } }
}
