//! `slotwheel bench`: runs workloads on slotwheel and its alternatives, and compares them.

mod catalog;
mod cut;
mod flink;
mod floor;
mod jobs;
mod many_jobs;
mod options;
mod pool;
pub(crate) mod row;
mod sample;
mod session;
pub(crate) mod table;
mod targets;
mod timers;
mod workload;

use std::io::{self, Write};

use anyhow::Result;

pub(crate) use options::Options;
use session::Session;

use crate::report::{self, Destination};

pub(crate) fn run(options: &Options) -> Result<()> {
    let destination =
        options.report.as_deref().map(|path| Destination::new(path, [])).transpose()?;
    let rows = Session::prepare(options)?.measure()?;
    if let Some(destination) = destination {
        destination.write(&report::bench(&rows))?;
    }
    let mut out = io::stdout().lock();
    if options.json {
        for row in &rows {
            writeln!(out, "{}", serde_json::to_string(row)?)?;
        }
    } else {
        write!(out, "{}", table::render(&rows))?;
    }
    Ok(out.flush()?)
}
