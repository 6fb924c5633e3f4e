//! The flags of `bench`.

use std::path::PathBuf;

use clap::Args;

use super::workload::Workload;

#[derive(Args)]
pub(crate) struct Options {
    /// Slots, timers or tasks; several sizes make a curve
    #[arg(long, value_name = "N,..", value_delimiter = ',', default_value = "1000000")]
    #[arg(value_parser = count::<1_000_000_000>, allow_negative_numbers = true)]
    pub(super) slots: Vec<usize>,

    /// Thread counts for `hot` and `churn`
    #[arg(long, value_name = "N,..", value_delimiter = ',', default_value = "1,2")]
    #[arg(value_parser = count::<1024>, allow_negative_numbers = true)]
    pub(super) threads: Vec<usize>,

    /// Run only these workloads
    #[arg(long, value_name = "WORKLOAD,..", value_delimiter = ',', ignore_case = true)]
    pub(super) only: Vec<Workload>,

    /// Run every workload, also those that otherwise run only when named
    #[arg(long, conflicts_with = "only")]
    pub(super) all: bool,

    /// Measure only these subjects
    #[arg(long, value_name = "SUBJECT,..", value_delimiter = ',')]
    pub(super) subjects: Vec<String>,

    /// Add other Rust pools and timers (needs a build with `--features peers`)
    #[arg(long)]
    pub(super) peers: bool,

    /// Add Apache Flink 2.3, from its `lib` folder (needs a JDK, 17 or later)
    #[arg(long, value_name = "LIB_DIR")]
    pub(super) flink: Option<PathBuf>,

    /// Rounds through all subjects; each figure is the median
    #[arg(long, value_name = "N", default_value = "5")]
    #[arg(value_parser = count::<1000>, allow_negative_numbers = true)]
    pub(super) repetitions: usize,

    /// How long a repeated operation is timed in each round
    #[arg(long, value_name = "MILLIS", default_value = "60")]
    #[arg(value_parser = count::<2000>, allow_negative_numbers = true)]
    pub(super) sample_ms: usize,

    /// Also write the figures as charts, in one HTML file
    #[arg(long, value_name = "FILE")]
    pub(super) report: Option<PathBuf>,

    /// Print one JSON object a figure instead of the table
    #[arg(long)]
    pub(super) json: bool,
}

fn count<const MAX: usize>(text: &str) -> Result<usize, String> {
    match text.trim().replace('_', "").parse() {
        Ok(count) if (1..=MAX).contains(&count) => Ok(count),
        _ if text == "000" => Err("a comma separates numbers; write 1000 or 1_000".into()),
        _ => Err(format!("expected a whole number from 1 to {MAX}")),
    }
}
