//! Spark event logs, read as a stream.

mod cluster;
mod event;
mod log;
mod replay;
mod runs;
mod settings;

use std::io::BufRead;

use anyhow::{Context, Result, anyhow};

pub(super) use self::event::is_event;
use self::log::Log;
use super::json::{Next, Values};
use super::workload::Workload;

#[derive(Default)]
pub(super) struct Reader {
    log: Log,
    /// Where parts end in the middle of an event.
    cuts: Vec<String>,
}

impl Reader {
    /// Reads one part to its end. `next` is what `events` has just found.
    pub(super) fn read(
        &mut self,
        mut next: Next,
        mut events: Values<impl BufRead>,
        part: Option<&str>,
    ) -> Result<()> {
        while next == Next::Value {
            let line = events.first_line();
            let event = event::parse(events.text()).map_err(|error| explain(&error, line))?;
            self.log.note(event).with_context(|| format!("line {line}"))?;
            next = events.advance()?;
        }
        if next == Next::CutOff {
            let line = events.first_line();
            // A line that was cut in the middle of the log would swallow all that follow it.
            if let Some(error) = event::flaw_before_end(events.text()) {
                return Err(explain(&error, line));
            }
            self.cuts.push(format!("{} is cut off in line {line}", part.unwrap_or("the log")));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Workload> {
        let mut workload = match (replay::workload(self.log), self.cuts.first()) {
            (Err(error), Some(cut)) => return Err(error.context(cut.clone())),
            (workload, _) => workload?,
        };
        let cuts = self.cuts.iter().map(|cut| format!("{cut}, and is replayed up to there"));
        workload.warnings.splice(..0, cuts);
        Ok(workload)
    }
}

/// Gives the line of the file in place of the position within the event.
fn explain(error: &serde_json::Error, first_line: usize) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    anyhow!("line {first_line}: invalid Spark event: {cause}")
}
