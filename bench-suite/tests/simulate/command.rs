//! Running the binary in a scratch folder.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

impl Folder {
    /// With the file `job`.
    pub(crate) fn with(job: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap()).and("job", job)
    }

    pub(crate) fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_slotwheel"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).output().unwrap()
    }

    pub(crate) fn text(&self, flags: &str) -> String {
        let output = self.command(&format!("simulate job {flags}"));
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
        let output = self.command(&format!("simulate job {flags}"));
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
