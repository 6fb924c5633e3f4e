//! Which attempt held which slot, and when.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};

use super::axis::Axis;
use super::chart::{COLOURS, Chart, colour, tenths};
use super::text;
use crate::simulate::record::{Ending, Kind, Span, Trace};

/// Up to these, a single run has a bar for each attempt. Past them it has a grid of cells.
const MOST_BARS: usize = 4000;
const MOST_ROWS: usize = 256;
const GRID: (usize, usize) = (80, 450);

/// The part of a run that its charts show, and their share of the report's size.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) start: u64,
    pub(super) end: u64,
    /// How many runs the report has.
    pub(super) runs: usize,
    /// Whether a colour stands for a job, and not for a vertex.
    pub(super) is_by_job: bool,
}

impl View {
    pub(super) fn subject(self) -> &'static str {
        if self.is_by_job { "job" } else { "vertex" }
    }

    /// Below [`COLOURS`].
    pub(super) fn colour_of(self, span: &Span) -> usize {
        (if self.is_by_job { span.job } else { span.lane }) as usize % COLOURS
    }

    pub(super) fn chart(self, y: Axis, height: f64) -> Chart {
        Chart { x: Axis::time(self.start, self.end), y, left: 76.0, width: 1080.0, height }
    }

    /// `most` for a few runs, and fewer for each of many.
    pub(super) fn detail(self, most: usize) -> usize {
        (most * 4 / self.runs.max(4)).max(most / 16)
    }

    /// Where `time` falls among so many `columns`.
    pub(super) fn column(self, time: u64, columns: usize) -> f64 {
        let length = (self.end - self.start).max(1);
        (time.saturating_sub(self.start) as f64 / length as f64).min(1.0) * columns as f64
    }

    pub(super) fn time_of(self, column: usize, columns: usize) -> f64 {
        self.start as f64 + (self.end - self.start) as f64 * column as f64 / columns as f64
    }

    /// Adds to each column the fraction of it that the time from `start` to `end` covers.
    pub(super) fn cover(
        self,
        (start, end): (u64, u64),
        columns: usize,
        mut add: impl FnMut(usize, f64),
    ) {
        let (from, to) = (self.column(start, columns), self.column(end, columns));
        for column in from as usize..(to.ceil() as usize).min(columns) {
            add(column, to.min(column as f64 + 1.0) - from.max(column as f64));
        }
    }
}

pub(super) fn timeline(trace: &Trace, row_ends: &[u32], view: View) -> Markup {
    let rows = row_ends.last().map_or(1, |&rows| rows as usize);
    // Rows are counted downwards, so their axis runs over negative numbers.
    let chart = view
        .chart(Axis::linear(-(rows as f64), 0.0), (rows as f64 * 20.0).clamp(60.0, 340.0) + 36.0);
    let has_bars = trace.spans.len() <= view.detail(MOST_BARS) && rows <= MOST_ROWS;
    let incidents = trace.events.iter().filter(|event| event.1 == Kind::Incident);
    let marks = html! {
        (workers(&chart, row_ends, view))
        @if has_bars { (bars(&chart, trace, view)) } @else { (cells(&chart, trace, rows, view)) }
        @for (at, _, what) in incidents {
            @let ends = [(*at as f64, 0.0), (*at as f64, -(rows as f64))];
            path.incident d=(chart.line(&ends)) { title { (what) } }
        }
    };
    html! {
        (chart.draw("The attempts in each slot over time", &marks))
        p.note {
            "A row is a slot, and a colour a " (view.subject()) ". "
            @if has_bars {
                "Attempts that failed or were canceled are pale, and a speculative one that won is \
                 outlined. Point at an attempt for its details."
            } @else {
                "At this size, each cell shows the " (view.subject()) " that ran longest in it."
            }
            @if trace.event_counts[Kind::Incident as usize] > 0 {
                " At a dashed line, workers fail or change speed."
            }
        }
    }
}

/// A label for as many workers as there is room for, and a band behind every other one.
fn workers(chart: &Chart, row_ends: &[u32], view: View) -> Markup {
    let (left, right) = (chart.x(view.start as f64), chart.x(f64::MAX));
    let every = row_ends.len().div_ceil(20).max(1);
    let groups = row_ends.chunks(every).enumerate().scan(0, |first, (group, ends)| {
        let rows = std::mem::replace(first, ends[ends.len() - 1])..ends[ends.len() - 1];
        Some((group, chart.y(-f64::from(rows.start)), chart.y(-f64::from(rows.end))))
    });
    html! {
        @for (group, top, bottom) in groups {
            @if group % 2 == 0 {
                path.band d={ "M" (left) " " (top) "H" (right) "V" (bottom) "H" (left) } {}
            }
            @if bottom - top >= 9.0 {
                @let y = if every == 1 { top.midpoint(bottom) + 4.0 } else { top + 9.0 };
                text x=(left - 8.0) y=(tenths(y)) text-anchor="end" {
                    @if row_ends.len() < 1000 { "worker " } @else { "w " } (group * every + 1)
                }
            }
        }
    }
}

fn bars(chart: &Chart, trace: &Trace, view: View) -> Markup {
    let mut spans = trace.spans.clone();
    spans.sort_by_key(|span| (span.row, span.start, span.lane));
    let mut bars = Vec::new();
    for row in spans.chunk_by(|a, b| a.row == b.row) {
        // Attempts that share a slot lie on tracks within its row.
        let (mut track_ends, mut tracks) = (Vec::new(), Vec::new());
        for span in row {
            let track =
                track_ends.iter().position(|&end| end <= span.start).unwrap_or(track_ends.len());
            track_ends.resize(track_ends.len().max(track + 1), 0);
            track_ends[track] = span.end;
            tracks.push(track);
        }
        let share = 0.88 / track_ends.len() as f64;
        let top = |track: usize| -(f64::from(row[0].row) + 0.06 + share * track as f64);
        let placed = row.iter().zip(tracks);
        bars.extend(
            placed
                .map(|(span, track)| bar(chart, (trace, view), span, (top(track), top(track + 1)))),
        );
    }
    html! { @for bar in bars { (bar) } }
}

fn bar(
    chart: &Chart,
    (trace, view): (&Trace, View),
    span: &Span,
    (top, bottom): (f64, f64),
) -> Markup {
    let (x, y) = (chart.x(span.start as f64), chart.y(top));
    let width = chart.x(span.end as f64) - x;
    let (style, ending) = match span.ending {
        Ending::Finished => ("", "finished"),
        Ending::Won => (" won", "won its race"),
        Ending::Canceled => (" lost", "canceled"),
        Ending::Failed => (" lost failed", "failed"),
        Ending::StillRunning => ("", "still running"),
    };
    html! {
        rect class={ (colour(view.colour_of(span))) (style) } x=(x) y=(y)
            width=(tenths(if width > 3.0 { width - 0.6 } else { width.max(0.6) }))
            height=(tenths(chart.y(bottom) - y).max(0.2)) {
            title {
                @let lane = &trace.lanes[span.lane as usize];
                @if view.is_by_job { (lane.job) ", " }
                (lane.vertex) ", task " (span.index) ": "
                (ending) " after " (text::time(span.end - span.start))
                ", from " (text::time(span.start))
            }
        }
    }
}

fn cells(chart: &Chart, trace: &Trace, slots: usize, view: View) -> Markup {
    let (rows, columns) = (view.detail(GRID.0).min(slots), GRID.1);
    let mut grid = vec![[0.0; COLOURS]; rows * columns];
    for span in &trace.spans {
        let row = &mut grid[span.row as usize * rows / slots * columns..];
        let add = |column: usize, part| row[column][view.colour_of(span)] += part;
        view.cover((span.start, span.end), columns, add);
    }
    let longest = |cell: &[f64; COLOURS]| {
        (0..COLOURS).filter(|&it| cell[it] > 0.0).max_by(|&a, &b| cell[a].total_cmp(&cell[b]))
    };
    let winners: Vec<_> = grid.iter().map(longest).collect();
    // In the units of the grid, so that a run of cells takes a few bytes.
    let mut paths = BTreeMap::<_, String>::new();
    for (row, cells) in winners.chunks(columns).enumerate() {
        let mut column = 0;
        for run in cells.chunk_by(|a, b| a == b) {
            if let Some(winner) = run[0] {
                let _ = write!(paths.entry(winner).or_default(), "M{column} {row}.5h{}", run.len());
            }
            column += run.len();
        }
    }
    let (left, top) = (chart.x(view.start as f64), chart.y(0.0));
    let (width, height) = (chart.x(f64::MAX) - left, chart.y(f64::MIN) - top);
    html! {
        svg x=(left) y=(top) width=(width) height=(height) preserveAspectRatio="none"
            viewBox={ "0 0 " (columns) " " (rows) } {
            @for (winner, path) in paths { path class={ "cells " (colour(winner)) } d=(path) {} }
        }
    }
}
