//! What the runs of a sweep cost, against how long they take.

use maud::{Markup, html};

use super::axis::Axis;
use super::chart::{Chart, colour, legend};
use super::text;
use crate::simulate::record::State;
use crate::simulate::summary::Summary;

/// A label is left out if it would be this close to another, in the chart's units.
const LABEL_ROOM: (f64, f64) = (34.0, 13.0);

/// The runs that differ only in the last swept key are joined by a line.
pub(super) fn against_time(runs: &[Summary]) -> Markup {
    let has_ended_well = |run: &&Summary| run.state <= State::Running;
    let shown = || runs.iter().filter(has_ended_well);
    let longest = shown().map(|run| run.makespan_ms).max().unwrap_or(0);
    let dearest = shown().map(|run| run.slot_hours).fold(0.0, f64::max);
    let (x, y) = (Axis::time(0, longest + longest / 12), Axis::amounts(dearest * 1.08));
    let chart = Chart { x, y, left: 76.0, width: 1080.0, height: 320.0 };

    let series = |run: &Summary| {
        let others = run.sweep.iter().take(run.sweep.len() - 1);
        text::name(&Vec::from_iter(others.map(|(key, value)| format!("{key}={value}"))).join(", "))
    };
    let lines = Vec::from_iter(runs.chunk_by(|a, b| series(a) == series(b)));
    let point = |run: &Summary| (run.makespan_ms as f64, run.slot_hours);
    let mut labelled = Vec::<(f64, f64)>::new();
    let mut has_room = |(x, y): (f64, f64)| {
        let is_near =
            |it: &(f64, f64)| (it.0 - x).abs() < LABEL_ROOM.0 && (it.1 - y).abs() < LABEL_ROOM.1;
        let has_room = !labelled.iter().any(is_near);
        labelled.extend(has_room.then_some((x, y)));
        has_room
    };
    let marks = html! {
        @for (number, line) in lines.iter().enumerate() {
            @let points = Vec::from_iter(line.iter().filter(has_ended_well).map(point));
            @if points.len() > 1 { path class={ "curve " (colour(number)) } d=(chart.line(&points)) {} }
            @for run in line.iter().filter(has_ended_well) {
                @let (x, y) = (chart.x(point(run).0), chart.y(point(run).1));
                circle class=(colour(number)) cx=(x) cy=(y) r="4" {
                    title {
                        (run.title()) ": " (text::amount(run.slot_hours)) " slot-hours, "
                        (text::time(run.makespan_ms))
                    }
                }
                @if let Some((_, value)) = run.sweep.last().filter(|_| has_room((x, y))) {
                    text x=(x) y=(y) dy="-9" text-anchor="middle" { (text::name(value)) }
                }
            }
        }
    };
    let names = lines.iter().enumerate().map(|(number, line)| (colour(number), series(&line[0])));
    let left_out = (runs.len() - shown().count()) as u64;
    html! {
        @if lines.len() > 1 { (legend(names)) }
        (chart.draw("Slot-hours against the time to finish", &marks))
        p.note {
            "A point is a run. Lower is cheaper, and further left is sooner."
            @if let Some((key, _)) = runs[0].sweep.last() { " Labels give " (text::name(key)) "." }
            @if left_out > 0 { " Left out: " (text::counted(left_out, "run")) " that did not end well." }
        }
    }
}
