//! The report of `bench`: cost against size, and latency percentiles.

use clap::ValueEnum;
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

use super::axis::Axis;
use super::chart::{COLOURS, Chart, colour, legend};
use super::page::page;
use super::text;
use crate::bench::row::{self, Row};
use crate::bench::table::quantity;

const PERCENTILES: [(&str, &str); 4] =
    [("p50_ns", "p50"), ("p99_ns", "p99"), ("p999_ns", "p99.9"), ("p9999_ns", "p99.99")];
const WIDTH: f64 = 510.0;

/// Points by subject.
type Curves = IndexMap<&'static str, Vec<(f64, f64)>>;

/// Every subject of the report, for their colours.
type Subjects = IndexSet<&'static str>;

/// The rows of one workload at one thread count, by rising size.
type Group<'a> = Vec<&'a Row>;

pub(crate) fn bench(rows: &[Row]) -> Markup {
    let mut groups = IndexMap::<_, Group>::new();
    for row in rows {
        groups.entry((row.case.workload.to_string(), row.case.threads)).or_default().push(row);
    }
    let subjects = Subjects::from_iter(rows.iter().map(|row| row.case.subject));
    let costs = Vec::from_iter(groups.values().filter_map(|group| cost(group, &subjects)));
    let latencies =
        Vec::from_iter(groups.values().filter_map(|group| latency(group, rows, &subjects)));
    let parts = [("Cost against size", costs), ("Latency percentiles", latencies)];
    let body = html! {
        p.note { "Each figure is the median of its rounds, on a logarithmic scale." }
        @for (heading, cards) in parts {
            @if !cards.is_empty() {
                h2.part { (heading) }
                div.cards { @for card in cards { (card) } }
            }
        }
        details.run {
            summary { "All figures" }
            section.wide {
                table {
                    tr {
                        th { "workload" } th { "subject" } th.number { "size" }
                        th.number { "threads" } th { "metric" } th.number { "value" }
                    }
                    @for Row { case, metric, value } in rows {
                        tr {
                            td { (case.workload) } td { (case.subject) }
                            td.number { (text::count(case.size as u64)) }
                            td.number { (case.threads) } td { (metric) } td.number { (value) }
                        }
                    }
                }
            }
        }
    };
    page("bench", "Benchmarks", &body)
}

/// A case's first metric is its cost.
fn cost(group: &[&Row], subjects: &Subjects) -> Option<Markup> {
    let Row { case, metric, .. } = *group[0];
    if PERCENTILES.iter().any(|&(percentile, _)| percentile == metric) {
        return None;
    }
    let mut curves = Curves::new();
    for row in group.iter().filter(|row| row.metric == metric) {
        curves.entry(row.case.subject).or_default().push((row.case.size as f64, row.value));
    }
    let sizes = IndexSet::<_>::from_iter(group.iter().map(|row| row.case.size));
    let what = if metric == "ns_per_op" { "per operation" } else { "in all" };
    Some(if sizes.len() == 1 {
        card(
            group[0],
            &format!("time {what}, at size {}", text::count(case.size as u64)),
            &dots(&curves, subjects, metric),
        )
    } else {
        let x = Axis::logarithmic(sizes.iter().map(|&size| size as f64), |size| {
            text::count(size as u64)
        });
        card(group[0], &format!("time {what}, by size"), &lines(&curves, subjects, x, metric))
    })
}

/// At the largest size.
fn latency(group: &[&Row], rows: &[Row], subjects: &Subjects) -> Option<Markup> {
    let size = group.last()?.case.size;
    let mut curves = Curves::new();
    for median in group.iter().filter(|row| row.case.size == size && row.metric == PERCENTILES[0].0)
    {
        let values = (0..).zip(PERCENTILES).filter_map(|(at, (metric, _))| {
            Some((f64::from(at), row::find(rows, median.case, metric)?))
        });
        curves.insert(median.case.subject, values.collect());
    }
    let x = Axis::categories(&PERCENTILES.map(|(_, label)| label));
    let detail = format!("at size {}", text::count(size as u64));
    (!curves.is_empty())
        .then(|| card(group[0], &detail, &lines(&curves, subjects, x, PERCENTILES[0].0)))
}

fn card(Row { case, .. }: &Row, detail: &str, chart: &Markup) -> Markup {
    let help = case.workload.to_possible_value().and_then(|it| Some(it.get_help()?.to_string()));
    html! {
        section {
            h2 {
                (case.workload) " "
                small { (text::counted(case.threads as u64, "thread")) ", " (detail) }
            }
            p.note { (help.unwrap_or_default().trim_end_matches(" (only when named)")) }
            (chart)
        }
    }
}

fn values(curves: &Curves, metric: &str) -> Axis {
    let values = curves.values().flatten().map(|&(_, value)| value);
    Axis::logarithmic(Vec::from_iter(values).into_iter(), |value| quantity(metric, value))
}

/// A subject keeps its colour from chart to chart, unless another in the same chart has it.
fn colours(curves: &Curves, subjects: &Subjects) -> Vec<String> {
    let mut taken = Vec::new();
    for subject in curves.keys() {
        let own = subjects.get_index_of(subject).unwrap_or(0);
        let free = (own..own + COLOURS).map(colour).find(|class| !taken.contains(class));
        taken.push(free.unwrap_or(colour(own)));
    }
    taken
}

fn lines(curves: &Curves, subjects: &Subjects, x: Axis, metric: &str) -> Markup {
    let colours = colours(curves, subjects);
    let chart = Chart { x, y: values(curves, metric), left: 56.0, width: WIDTH, height: 220.0 };
    let marks = html! {
        // The first subject is ours, and goes on top.
        @for (number, (subject, points)) in curves.iter().enumerate().rev() {
            path class={ "curve " (colours[number]) } d=(chart.line(points)) {}
            @for &(x, y) in points {
                circle class=(colours[number]) cx=(chart.x(x)) cy=(chart.y(y)) r="3.5" {
                    title { (subject) ": " (quantity(metric, y)) }
                }
            }
        }
    };
    html! {
        (legend(colours.iter().zip(curves.keys())))
        (chart.draw("A curve for each subject", &marks))
    }
}

/// One size makes no curve, so each subject gets a row.
fn dots(curves: &Curves, subjects: &Subjects, metric: &str) -> Markup {
    let colours = colours(curves, subjects);
    let subjects = Vec::from_iter(curves.keys().rev().copied());
    let height = 44.0 + 26.0 * subjects.len() as f64;
    let (x, y) = (values(curves, metric), Axis::categories(&subjects));
    let chart = Chart { x, y, left: 140.0, width: WIDTH, height };
    let marks = html! {
        @for (number, points) in curves.values().enumerate() {
            @let (value, y) = (points[0].1, chart.y((subjects.len() - 1 - number) as f64));
            @let is_at_edge = chart.x.fraction(value) > 0.8;
            @let (offset, anchor) = if is_at_edge { (-10.0, "end") } else { (10.0, "start") };
            circle class=(colours[number]) cx=(chart.x(value)) cy=(y) r="5" {}
            text.value x=(chart.x(value) + offset) y=(y + 4.0) text-anchor=(anchor) {
                (quantity(metric, value))
            }
        }
    };
    chart.draw("The cost of each subject", &marks)
}
