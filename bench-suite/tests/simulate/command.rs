//! Running the binary in a scratch folder.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder {
    files: TempDir,
    /// What every run reads, before the files that it names.
    input: &'static str,
}

impl Folder {
    /// With the file `job`, which every run reads.
    pub(crate) fn with(job: impl AsRef<[u8]>) -> Self {
        Self { files: TempDir::new().unwrap(), input: "job" }.and("job", job)
    }

    /// With small inputs of all kinds.
    pub(crate) fn samples() -> Self {
        Self::copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulate/files/what-if"))
    }

    pub(crate) fn copy_of(original: &Path) -> Self {
        let mut copy = Self { files: TempDir::new().unwrap(), input: "" };
        let mut unvisited = vec![original.to_owned()];
        while let Some(path) = unvisited.pop() {
            if path.is_dir() {
                unvisited.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let name = path.strip_prefix(original).unwrap().to_str().unwrap();
                copy = copy.and(name, fs::read(&path).unwrap());
            }
        }
        copy
    }

    pub(crate) fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.files.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.files.path().join(name)).unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_slotwheel"));
        command.args(line.split_whitespace()).current_dir(self.files.path()).output().unwrap()
    }

    pub(crate) fn text(&self, flags: &str) -> String {
        let output = self.command(&format!("simulate {} {flags}", self.input));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn runs(&self, flags: &str) -> Vec<Value> {
        self.text(&format!("--json {flags}")).lines().map(|line| line.parse().unwrap()).collect()
    }

    pub(crate) fn run(&self, flags: &str) -> Value {
        let [run] = self.runs(flags).try_into().unwrap();
        run
    }

    /// The one line with which the command fails.
    pub(crate) fn refusal(&self, flags: &str) -> String {
        let output = self.command(&format!("simulate {} {flags}", self.input));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{flags}: {message}");
        assert!(output.stdout.is_empty() && message.lines().count() == 1, "{message}");
        message
    }
}

/// A job file, each of whose `vertices` is the inside of an inline table.
pub(crate) fn job(job_type: &str, vertices: &[&str]) -> String {
    let vertices = String::from_iter(vertices.iter().map(|vertex| format!("{{ {vertex} }},\n")));
    format!("slotwheel-job = 1\ntype = '{job_type}'\nvertex = [\n{vertices}]\n")
}

/// The numbers at paths such as `wait_ms/max`.
pub(crate) fn numbers<const N: usize>(run: &Value, paths: [&str; N]) -> [u64; N] {
    paths.map(|path| run.pointer(&format!("/{path}")).and_then(Value::as_f64).expect(path) as u64)
}

/// A line for each.
pub(crate) fn warnings(run: &Value) -> String {
    Vec::from_iter(run["warnings"].as_array().unwrap().iter().filter_map(Value::as_str)).join("\n")
}
