//! `slotwheel bench`: runs workloads on slotwheel and its alternatives, and compares them.

mod catalog;
mod flink;
mod floor;
mod jobs;
mod options;
mod pool;
mod row;
mod sample;
mod session;
mod table;
mod targets;
mod timers;
mod workload;

use std::io::{self, Write};

use anyhow::Result;

pub(crate) use options::Options;
use session::Session;

pub(crate) fn run(options: &Options) -> Result<()> {
    let rows = Session::prepare(options)?.measure()?;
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
