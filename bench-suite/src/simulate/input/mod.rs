//! The files that can be simulated, told apart by content.
//!
//! The fuzz targets compile this folder by itself, so it uses nothing else of the binary.

mod flink;
mod job_file;
mod json;
mod sizes;
mod spark;
pub(crate) mod workload;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use slotwheel::flink::Config;

use self::job_file::JobFile;
use self::json::{Next, Values};
use self::workload::Workload;

const UNKNOWN: &str = "unknown format: expected Flink's job details, job plan or stream graph, \
                       a Spark event log, or a job file with `slotwheel-job = 1`";

/// A file that has been read once, for any number of runs.
pub(crate) enum Input {
    Flink(Vec<u8>),
    Job(JobFile),
    Spark(Workload),
}

impl Input {
    pub(crate) fn read(mut file: impl Read) -> Result<Self> {
        let mut magic = Vec::new();
        file.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = magic.as_slice().chain(file);
        match magic[..] {
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Self::read_text(zstd::Decoder::new(whole)?)
            }
            [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4] | [b'L', b'Z', b'4', b'B'] | [0x82, b'S', ..] => {
                bail!("the file is compressed, but not with zstd: unpack it first")
            }
            _ => Self::read_text(whole),
        }
    }

    fn read_text(bytes: impl Read) -> Result<Self> {
        // UTF-16 is turned into UTF-8, and UTF-8 passes as it is, less its byte order mark.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut values = Values::new(BufReader::with_capacity(1 << 16, text));
        match values.peek()? {
            None => bail!("the file is empty or cut off"),
            Some(b'{') => Self::read_json(values),
            Some(_) => match JobFile::read(values.into_rest())? {
                Some(job) => Ok(Self::Job(job)),
                None => bail!(UNKNOWN),
            },
        }
    }

    fn read_json(mut values: Values<impl BufRead>) -> Result<Self> {
        let is_whole = values.advance()? == Next::Value;
        ensure!(is_whole, "the file is cut off at line {}", values.line());
        if spark::is_event(values.text()) {
            return Ok(Self::Spark(spark::read(values)?));
        }
        // Blank lines in front keep the line numbers of the file.
        let plan = [&vec![b'\n'; values.first_line() - 1], values.text()].concat();
        if values.peek()?.is_some() {
            flink::workload(&plan, &Config::new())?;
            bail!("line {}: more text follows the plan", values.line());
        }
        Ok(Self::Flink(plan))
    }

    /// The jobs of the file, with `config` supplying what their graphs leave to it.
    pub(crate) fn workload(&self, config: &Config) -> Result<Cow<'_, Workload>> {
        Ok(match self {
            Self::Flink(plan) => Cow::Owned(flink::workload(plan, config)?),
            Self::Job(file) => Cow::Owned(file.workload(config)?),
            Self::Spark(workload) => Cow::Borrowed(workload),
        })
    }
}
