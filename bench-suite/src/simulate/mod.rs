//! `slotwheel simulate`: runs jobs on the real kernel in virtual time.

mod host;
mod input;
mod options;
pub(crate) mod record;
mod scenario;
mod sizing;
pub(crate) mod summary;
mod sweep;
mod table;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use slotwheel::flink::Config;

use self::input::Input;
pub(crate) use self::options::Options;
use self::scenario::{Scenario, Source};
use self::summary::Summary;
use crate::report::{self, Destination, text};

pub(crate) fn run(options: &Options) -> Result<()> {
    // Causes quote the input, which must not steer the terminal.
    simulate(options).map_err(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => error,
        _ => anyhow::anyhow!(text::line(&format!("{error:#}"))),
    })
}

fn simulate(options: &Options) -> Result<()> {
    let mut warnings = IndexSet::new();
    let config = configure(options, &mut warnings)?;
    let settings = sweep::runs(options, config)?;
    let inputs = options.files.iter().chain(&options.config);
    let destination =
        options.report.as_deref().map(|path| Destination::new(path, inputs)).transpose()?;
    let sources = options.files.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;

    let (mut summaries, mut sections) = (Vec::new(), Vec::new());
    for run in &settings {
        let swept = || {
            Vec::from_iter(run.swept.iter().map(|(key, value)| format!("{key}={value}"))).join(", ")
        };
        let attempt = || {
            let scenario = Scenario::new(&sources, run)?;
            let mut record = host::run(&scenario, destination.is_some())?;
            anyhow::Ok((Summary::new(&scenario, &run.swept, &mut record), record))
        };
        let (summary, record) =
            if run.swept.is_empty() { attempt() } else { attempt().with_context(swept) }?;
        warnings.extend(summary.warnings.iter().cloned());
        // Drawn at once, so that a sweep holds only one trace at a time.
        sections.extend(report::run_section(&summary, &record, settings.len()));
        summaries.push(summary);
    }

    for warning in warnings {
        writeln!(io::stderr(), "warning: {}", text::line(&warning))?;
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

fn configure(options: &Options, warnings: &mut IndexSet<String>) -> Result<Config> {
    let mut config = match &options.config {
        Some(path) => {
            let read = || anyhow::Ok(Config::read(File::open(path)?)?);
            read().with_context(|| path.display().to_string())?
        }
        None => Config::new(),
    };
    for definition in &options.definitions {
        config.define(definition).context("-D")?;
        let key = definition.split('=').next().unwrap_or_default().trim();
        if config.get(key).is_none() && config.warnings().iter().all(|it| it.key() != key) {
            warnings.insert(format!("{key:?} is ignored: it is not a scheduling key"));
        }
    }
    warnings.extend(config.warnings().iter().map(|warning| {
        match (&options.config, warning.line()) {
            (Some(path), Some(_)) => format!("{}: {warning}", path.display()),
            _ => warning.to_string(),
        }
    }));
    Ok(config)
}

fn open(path: &Path) -> Result<Source> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').find(|part| !part.is_empty()).unwrap_or("job").to_owned();
    let read = || Input::read(File::open(path)?);
    let path = path.display().to_string();
    Ok(Source { input: read().context(path.clone())?, path, stem })
}
