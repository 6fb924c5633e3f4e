//! The files that can be simulated, told apart by content.
//!
//! The fuzz targets compile this folder by itself, so it uses nothing else of the binary.

mod disk;
mod flink;
mod job_file;
mod json;
mod sizes;
mod spark;
mod toml_text;
pub(crate) mod workload;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use slotwheel::flink::Config;

pub(crate) use self::disk::parts;
use self::disk::{Plain, Unpacker};
use self::flink::FlinkFile;
use self::job_file::JobFile;
use self::json::{Next, Values};
use self::workload::Workload;

const UNKNOWN: &str = "unknown format: expected Flink's job details, archive, job plan or stream \
                       graph, a Spark event log, or a job file with `slotwheel-job = 1`";

/// A file that has been read once, for any number of runs.
pub(crate) enum Input {
    Flink(FlinkFile),
    Job(JobFile),
    Spark(Workload),
}

impl Input {
    /// The jobs of the file. `config` supplies what their graphs leave to it, and `recorded_slots`
    /// is what the user knows of the cluster that they ran on.
    pub(crate) fn workload(
        &self,
        config: &Config,
        recorded_slots: Option<u32>,
    ) -> Result<Cow<'_, Workload>> {
        Ok(match self {
            Self::Flink(file) => Cow::Owned(file.workload(config, recorded_slots)?),
            Self::Job(file) => Cow::Owned(file.workload(config)?),
            Self::Spark(workload) => Cow::Borrowed(workload),
        })
    }
}

/// Reads one input, which is a file or the parts of a Spark log.
#[derive(Default)]
pub(crate) struct Reader {
    unpacker: Unpacker,
    content: Content,
}

#[derive(Default)]
struct Content {
    file: Option<Input>,
    log: Option<spark::Reader>,
    warnings: Vec<String>,
}

impl Reader {
    /// `name` tells the file from the other parts, if there are any.
    pub(crate) fn read(&mut self, file: impl Read, name: Option<&str>) -> Result<()> {
        self.unpacker.read(file, name, &mut self.content)
    }

    /// Gives the input, and warnings about how it is stored.
    pub(crate) fn finish(self) -> Result<(Input, Vec<String>)> {
        let input = match (self.content.file, self.content.log) {
            (Some(file), _) => file,
            (None, Some(log)) => Input::Spark(log.finish()?),
            (None, None) if self.unpacker.has_layers() => {
                bail!("the file is empty or cut off: if another program can, unpack it first")
            }
            (None, None) => bail!("the file is empty or cut off"),
        };
        Ok((input, self.content.warnings))
    }
}

impl Plain for Content {
    fn read(&mut self, bytes: &mut dyn Read, name: Option<&str>) -> Result<()> {
        // UTF-16 is turned into UTF-8, and UTF-8 passes as it is, less its byte order mark.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut values = Values::new(BufReader::with_capacity(1 << 16, text));
        if let Some(log) = &mut self.log {
            let first = values.advance()?;
            return log.read(first, values, name);
        }
        match values.peek()? {
            None => {}
            Some(b'{') => self.read_json(values, name)?,
            Some(_) => self.file = Some(read_other(values.into_rest())?),
        }
        ensure!(name.is_none() || self.file.is_none(), "it is not a part of a Spark log");
        Ok(())
    }

    fn warn(&mut self, warnings: Vec<String>) {
        self.warnings.extend(warnings);
    }
}

impl Content {
    fn read_json(&mut self, mut values: Values<impl BufRead>, name: Option<&str>) -> Result<()> {
        let is_whole = values.advance()? == Next::Value;
        ensure!(is_whole, "the file is cut off at line {}", values.line());
        if spark::is_event(values.text()) {
            return self.log.insert(spark::Reader::default()).read(Next::Value, values, name);
        }
        let file = FlinkFile::new(values.text(), values.first_line())?;
        if values.peek()?.is_some() {
            file.workload(&Config::new(), None)?;
            bail!("line {}: more text follows the plan", values.line());
        }
        self.file = Some(Input::Flink(file));
        Ok(())
    }
}

/// Text that does not begin as JSON.
fn read_other(text: impl Read) -> Result<Input> {
    let mut bytes = Vec::new();
    text.take(JobFile::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if let Some(file) = JobFile::read(&bytes)? {
        return Ok(Input::Job(file));
    }
    match FlinkFile::explained(&bytes)? {
        Some(file) => Ok(Input::Flink(file)),
        None => bail!(UNKNOWN),
    }
}
