//! `slotwheel simulate`: runs jobs on the real kernel in virtual time.

mod check;
mod deadline;
mod gaps;
mod host;
mod input;
mod keys;
mod options;
mod parallelism;
pub(crate) mod record;
mod scenario;
mod sizing;
mod source;
pub(crate) mod summary;
mod sweep;
mod table;

use std::io::{self, Write};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use self::check::Check;
pub(crate) use self::options::Options;
use self::record::Record;
use self::scenario::Scenario;
use self::source::{Location, Source};
use self::summary::Summary;
use self::sweep::Settings;
use crate::report::{self, Destination, text};

pub(crate) fn run(options: &Options) -> Result<()> {
    // Causes quote the input, which must not steer the terminal.
    simulate(options).map_err(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => error,
        _ => anyhow::anyhow!(text::line(&format!("{error:#}"))),
    })
}

fn simulate(options: &Options) -> Result<()> {
    let mut settings = sweep::runs(options)?;
    let locations = source::locate(&options.files)?;
    let inputs = locations.iter().flat_map(Location::files).chain(&options.config);
    let destination =
        options.report.as_deref().map(|path| Destination::new(path, inputs)).transpose()?;
    let sources = locations.into_iter().map(Location::read).collect::<Result<Vec<_>>>()?;

    let (mut summaries, mut sections) = (Vec::new(), Vec::new());
    let (runs, mut check) = (settings.len(), Check::default());
    for run in &mut settings {
        let swept = Vec::from_iter(run.swept.iter().map(|(key, value)| format!("{key}={value}")));
        let result = one_run(&sources, run, &mut check, destination.is_some());
        let (summary, record) =
            if swept.is_empty() { result } else { result.context(swept.join(", ")) }?;
        // Drawn at once, so that a sweep holds only one trace at a time.
        sections.extend(report::run_section(&summary, &record, runs));
        summaries.push(summary);
    }

    for warning in IndexSet::<_>::from_iter(summaries.iter().flat_map(|run| &run.warnings)) {
        writeln!(io::stderr(), "warning: {}", text::line(warning))?;
    }
    if let Some(destination) = destination {
        let files = Vec::from_iter(sources.iter().map(|source| &*source.stem));
        destination.write(&report::simulation(&files, &summaries, &sections))?;
    }
    let mut out = io::stdout().lock();
    if options.json {
        for summary in &summaries {
            writeln!(out, "{}", text::json(summary)?)?;
        }
    } else {
        writeln!(out, "{}", table::render(&summaries))?;
    }
    Ok(out.flush()?)
}

fn one_run(
    sources: &[Source],
    settings: &mut Settings,
    check: &mut Check,
    keeps_trace: bool,
) -> Result<(Summary, Record)> {
    let deadline = settings.options.deadline;
    let answer = deadline.map(|time| deadline::search(sources, settings, time)).transpose()?;
    let scenario = Scenario::new(sources, settings)?;
    let mut record = host::run(&scenario, keeps_trace)?;
    let doubts = check.warnings(sources, &scenario, &record);
    record.warnings.extend(doubts);
    Ok((Summary::new(&scenario, &settings.swept, answer, &mut record), record))
}
