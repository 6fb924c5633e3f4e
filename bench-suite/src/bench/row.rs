//! Results, as plain data from which every kind of output is made.

use serde::Serialize;

use super::workload::Workload;

/// What was run, and on what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Case {
    pub(crate) workload: Workload,
    pub(crate) subject: &'static str,
    pub(crate) size: usize,
    pub(crate) threads: usize,
}

/// One figure: the median of its repetitions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub(crate) case: Case,
    pub(crate) metric: &'static str,
    pub(crate) value: f64,
}

pub(crate) fn find(rows: &[Row], case: Case, metric: &str) -> Option<f64> {
    rows.iter().find(|row| row.case == case && row.metric == metric).map(|row| row.value)
}
