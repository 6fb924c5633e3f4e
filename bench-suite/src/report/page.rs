//! The frame of a report, and the file that it goes to.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(super) fn page(command: &str, title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) " · slotwheel " (command) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { p.command { "slotwheel " (command) } h1 { (title) } }
                main { (body) }
            }
        }
    }
}

/// A path that was found writable before the work began.
pub(crate) struct Destination(PathBuf);

impl Destination {
    /// Leaves the path as it is, so that work which then fails loses no earlier report.
    pub(crate) fn new<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let check = || {
            let Ok(existing) = path.canonicalize() else {
                OpenOptions::new().write(true).create_new(true).open(path)?;
                return Ok(fs::remove_file(path)?);
            };
            let is_input = |input: &PathBuf| input.canonicalize().is_ok_and(|it| it == existing);
            ensure!(!inputs.into_iter().any(is_input), "it would replace an input");
            OpenOptions::new().append(true).open(path)?;
            Ok(())
        };
        check().with_context(|| format!("--report {}", path.display()))?;
        Ok(Self(path.to_owned()))
    }

    pub(crate) fn write(self, page: &Markup) -> Result<()> {
        fs::write(&self.0, &page.0).with_context(|| format!("--report {}", self.0.display()))
    }
}
