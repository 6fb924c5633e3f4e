//! Slots, queues and parallelism over time. Each column of a chart shows the mean over its time.

use maud::{Markup, html};

use super::axis::Axis;
use super::chart::{colour, legend};
use super::timeline::View;
use crate::simulate::record::{Levels, Trace};

const COLUMNS: usize = 976;

/// The class of an area, and its height in each column.
type Layer = (String, Vec<f64>);

pub(super) fn slots(trace: &Trace, view: View) -> Markup {
    let layers = [
        ("spare".into(), means(trace, view, |levels| levels.on_workers)),
        ("idle".into(), means(trace, view, |levels| levels.pooled)),
        ("used".into(), means(trace, view, |levels| levels.used)),
    ];
    html! {
        (legend([("used", "used"), ("idle", "idle in the pool"), ("spare", "spare on a worker")]))
        (areas("Slots over time", &layers, view, 170.0))
    }
}

/// `None` if no attempt ever waited.
pub(super) fn queue(trace: &Trace, view: View) -> Option<Markup> {
    let waiting = means(trace, view, |levels| levels.waiting);
    let has_any = waiting.iter().any(|&attempts| attempts > 0.0);
    has_any.then(|| areas("Attempts waiting over time", &[("queue".into(), waiting)], view, 120.0))
}

pub(super) fn parallelism(trace: &Trace, view: View) -> Markup {
    let columns = view.detail(COLUMNS);
    let colours = trace.spans.iter().map(|span| view.colour_of(span) + 1).max();
    let mut stacks = vec![vec![0.0; columns]; colours.unwrap_or(0)];
    for span in &trace.spans {
        let stack = &mut stacks[view.colour_of(span)];
        view.cover((span.start, span.end), columns, |column, part| stack[column] += part);
    }
    for above in 1..stacks.len() {
        (0..columns).for_each(|column| stacks[above][column] += stacks[above - 1][column]);
    }
    let layers = stacks.into_iter().enumerate().rev().map(|(lane, tops)| (colour(lane), tops));
    areas(
        &format!("Running tasks of each {} over time", view.subject()),
        &Vec::from_iter(layers),
        view,
        170.0,
    )
}

fn means(trace: &Trace, view: View, level: fn(&Levels) -> u32) -> Vec<f64> {
    let mut means = vec![0.0; view.detail(COLUMNS)];
    let (columns, ends) =
        (means.len(), trace.levels.iter().skip(1).map(|&(at, _)| at).chain([view.end]));
    for ((start, levels), end) in trace.levels.iter().zip(ends) {
        view.cover((*start, end), columns, |column, part| {
            means[column] += part * f64::from(level(levels))
        });
    }
    means
}

/// Later layers lie in front.
fn areas(description: &str, layers: &[Layer], view: View, height: f64) -> Markup {
    let most = layers.iter().flat_map(|(_, tops)| tops).copied().fold(0.0, f64::max);
    // Sums of fractions may overshoot a whole number.
    let chart = view.chart(Axis::counts(most - 1e-6), height);
    let outline = |tops: &[f64]| {
        let steps = tops.iter().enumerate().map(|(at, &top)| (view.time_of(at, tops.len()), top));
        chart.area(steps, view.end as f64)
    };
    chart.draw(
        description,
        &html! { @for (class, tops) in layers { path class=(class) d=(outline(tops)) {} } },
    )
}
