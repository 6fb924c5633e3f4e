//! Rows and verdicts as text for a person.

use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;

use super::row::{self, Case, Row};
use super::targets::{self, Bound};

/// The metrics shown beside a case's first one. The rest appear only in JSON.
const DETAILS: [(&str, &str); 8] = [
    ("p99_ns", "p99"),
    ("p999_ns", "p99.9"),
    ("p9999_ns", "p99.99"),
    ("max_pause_ns", "pause"),
    ("max_late_ms", "late"),
    ("bytes_per_slot", "a slot"),
    ("bytes_per_timer", "a timer"),
    ("p50_ns", "p50"),
];

pub(super) fn render(rows: &[Row]) -> String {
    format!("{}\n\n{}\n", results(rows), verdicts(rows))
}

fn results(rows: &[Row]) -> String {
    let header = ["workload", "size", "threads", "subject", "time", "ratio", ""];
    let mut table = plain_table(&header, &[1, 2, 4, 5]);
    let mut heading = None;
    for figures in rows.chunk_by(|a, b| a.case == b.case) {
        let Row { case, metric, value } = figures[0];
        let group = [case.workload.to_string(), number(case.size as f64), case.threads.to_string()];
        let repeated = heading.replace(group.clone()).as_ref() == Some(&group);
        let own = row::find(rows, Case { subject: "slotwheel", ..case }, metric);
        let ratio = own.filter(|&own| own > 0.0).map(|own| format!("{}x", number(value / own)));
        let cells = [
            case.subject.into(),
            quantity(metric, value),
            ratio.unwrap_or_default(),
            details(figures),
        ];
        table.add_row(if repeated { Default::default() } else { group }.into_iter().chain(cells));
    }
    format!("{}\n\nA ratio is the subject's time over slotwheel's.", table.trim_fmt())
}

fn details(figures: &[Row]) -> String {
    let shown = DETAILS.iter().filter_map(|&(metric, label)| {
        let value = quantity(metric, row::find(figures, figures[0].case, metric)?);
        let is_size = metric.starts_with("bytes");
        Some(if is_size { format!("{value} {label}") } else { format!("{label} {value}") })
    });
    shown.take(2).collect::<Vec<_>>().join(", ")
}

fn verdicts(rows: &[Row]) -> String {
    let verdicts = targets::judge(rows);
    if verdicts.is_empty() {
        let size = number(targets::SIZE as f64);
        return format!("No target applies: they compare subjects at a size of {size}.");
    }
    let mut table = plain_table(&["workload", "target", "wanted", "reached", ""], &[2, 3]);
    for verdict in &verdicts {
        table.add_row([
            verdict.workload.to_string(),
            verdict.quantity.clone(),
            match verdict.bound {
                Bound::AtLeast(least) => format!(">= {}", number(least)),
                Bound::AtMost(most) => format!("<= {}", number(most)),
            },
            number(verdict.reached),
            if verdict.is_met() { "met" } else { "MISSED" }.into(),
        ]);
    }
    let met = verdicts.iter().filter(|verdict| verdict.is_met()).count();
    format!("{}\n\nTargets met: {met} of {}.", table.trim_fmt(), verdicts.len())
}

fn plain_table(header: &[&str], numeric_columns: &[usize]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
        if numeric_columns.contains(&column.index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// A value with the unit that its metric's name implies.
pub(crate) fn quantity(metric: &str, value: f64) -> String {
    if metric.contains("bytes") {
        return format!("{} B", number(value));
    }
    let nanos = if metric.ends_with("_ms") { value * 1e6 } else { value };
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| nanos >= scale).unwrap_or((1.0, "ns"));
    format!("{} {unit}", number(nanos / scale))
}

/// Three significant digits or a whole number, whichever is longer.
fn number(value: f64) -> String {
    match value {
        _ if value >= 100.0 || value.fract() == 0.0 => HumanCount(value.round() as u64).to_string(),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_a_readable_unit() {
        assert_eq!(quantity("ns_per_op", 16.94), "16.9 ns");
        assert_eq!(quantity("max_pause_ns", 8_612_000.0), "8.61 ms");
        assert_eq!(quantity("max_late_ms", 50_000.0), "50 s");
        assert_eq!(quantity("bytes_per_slot", 1234.5), "1,235 B");
    }
}
