//! Spark event logs, read as a stream.

mod event;
mod log;
mod replay;

use std::io::BufRead;

use anyhow::{Context, Result, anyhow};

pub(super) use self::event::is_event;
use self::log::Log;
use super::json::{Next, Values};
use super::workload::Workload;

/// Reads from the event at which `events` stands to the end.
pub(super) fn read(mut events: Values<impl BufRead>) -> Result<Workload> {
    let mut log = Log::default();
    let mut next = Next::Value;
    while next == Next::Value {
        let line = events.first_line();
        let event = event::parse(events.text()).map_err(|error| explain(&error, line))?;
        log.note(event).with_context(|| format!("line {line}"))?;
        next = events.advance()?;
    }
    if next == Next::End {
        return replay::workload(log);
    }
    let line = events.first_line();
    // A line that was cut in the middle of the log would swallow all that follow it.
    if let Some(error) = event::flaw_before_end(events.text()) {
        return Err(explain(&error, line));
    }
    let cut = format!("the log is cut off in line {line}");
    let workload = replay::workload(log).context(cut.clone())?;
    Ok(Workload { warnings: vec![format!("{cut}, and is replayed up to there")], ..workload })
}

/// Gives the line of the file in place of the position within the event.
fn explain(error: &serde_json::Error, first_line: usize) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    anyhow!("line {first_line}: invalid Spark event: {cause}")
}
