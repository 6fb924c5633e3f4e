//! The two CSV formats of Alibaba's GPU cluster trace.

use std::path::Path;

use csv::{ErrorKind, Position, ReaderBuilder, StringRecord, Trim};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use slotwheel::cluster::WorkerSpec;
use slotwheel::{Constraint, Profile, Resources};

pub(crate) const GPU: &str = "gpu";
const MODEL: &str = "model";

pub(crate) trait Row: DeserializeOwned {
    const COLUMNS: &[&str];

    fn fault(&self) -> Option<&'static str>;
}

#[derive(Deserialize)]
pub(crate) struct Worker {
    pub(crate) sn: String,
    cpu_milli: u64,
    memory_mib: u32,
    pub(crate) gpu: u32,
    model: String,
}

impl Worker {
    pub(crate) fn spec(&self) -> WorkerSpec {
        let capacity = resources(self.cpu_milli, self.memory_mib).with_devices(GPU, self.gpu);
        WorkerSpec::new(capacity).label(MODEL, &self.model)
    }
}

impl Row for Worker {
    const COLUMNS: &[&str] = &["sn", "cpu_milli", "memory_mib", "gpu", "model"];

    fn fault(&self) -> Option<&'static str> {
        self.sn.is_empty().then_some("the worker has no name")
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Task {
    pub(crate) name: String,
    cpu_milli: u64,
    memory_mib: u32,
    pub(crate) num_gpu: u32,
    /// Of each of those GPUs.
    pub(crate) gpu_milli: u32,
    /// The models that it may run on, joined by bars. Empty for any.
    #[serde(default)]
    gpu_spec: String,
}

impl Task {
    pub(crate) fn profile(&self) -> Profile {
        let size = resources(self.cpu_milli, self.memory_mib);
        let size = Profile::from(size.with_device_shares(GPU, self.num_gpu, self.gpu_milli));
        let models = Constraint::one_of(MODEL, self.gpu_spec.split('|').map(str::trim));
        if self.gpu_spec.is_empty() { size } else { size.on(models) }
    }
}

impl Row for Task {
    const COLUMNS: &[&str] = &["name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"];

    fn fault(&self) -> Option<&'static str> {
        match (self.cpu_milli, self.memory_mib, self.num_gpu, self.gpu_milli) {
            _ if self.name.is_empty() => Some("the task has no name"),
            (0, 0, 0, _) => Some("the task asks for nothing"),
            (.., 1.., 0 | 1001..) => Some("gpu_milli must be from 1 to 1000"),
            _ => None,
        }
    }
}

fn resources(cpu_milli: u64, memory_mib: u32) -> Resources {
    Resources::new().with_cpu_millis(cpu_milli).with_heap_bytes(u64::from(memory_mib) << 20)
}

/// All rows of a file. Its columns may be in any order, and others are ignored.
pub(crate) fn read<R: Row>(path: &Path) -> Result<Vec<R>, String> {
    let rows = || -> Result<Vec<R>, Box<dyn std::error::Error>> {
        let mut reader = ReaderBuilder::new().trim(Trim::All).flexible(true).from_path(path)?;
        let header = StringRecord::from_iter(reader.headers()?.iter().map(str::to_lowercase));
        if let Some(column) = R::COLUMNS.iter().find(|&&it| !header.iter().any(|name| name == it)) {
            return Err(format!("the first line, split at commas, has no column {column:?}").into());
        }
        let mut rows = Vec::new();
        for record in reader.records() {
            let record = record?;
            if record.iter().any(|cell| !cell.is_empty()) {
                let line = record.position().map_or(0, Position::line);
                rows.push(parse(&record, &header).map_err(|why| format!("line {line}: {why}"))?);
            }
        }
        Ok(rows)
    };
    rows().map_err(|error| format!("{}: {error}", path.display()))
}

fn parse<R: Row>(record: &StringRecord, header: &StringRecord) -> Result<R, String> {
    if record.len() != header.len() {
        return Err(format!("it has {} cells, not {}", record.len(), header.len()));
    }
    let row: R = record.deserialize(Some(header)).map_err(|error| {
        let ErrorKind::Deserialize { err, .. } = error.kind() else { return error.to_string() };
        let cell = err.field().and_then(|at| header.iter().zip(record).nth(at as usize));
        cell.map_or(err.to_string(), |(column, text)| {
            format!("{column} cannot be {text:?}: {}", err.kind())
        })
    })?;
    row.fault().map_or(Ok(row), |fault| Err(fault.into()))
}
