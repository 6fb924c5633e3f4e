//! Flink's own classes, measured in a JVM that lives as long as the run.
//!
//! The JVM reads a line `WORKLOAD SIZE MILLIS` and answers with one line of `metric=value` pairs.
//! It is idle in between, so its repetitions interleave with those of the other subjects.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::TempDir;

use super::sample::{Sample, Setting, figures};
use super::workload::Workload;

const SOURCES: [(&str, &str); 5] = [
    ("CutWorkload.java", include_str!("../../flink/CutWorkload.java")),
    ("FlinkBench.java", include_str!("../../flink/FlinkBench.java")),
    ("Harness.java", include_str!("../../flink/Harness.java")),
    ("PlanWorkloads.java", include_str!("../../flink/PlanWorkloads.java")),
    ("PoolWorkloads.java", include_str!("../../flink/PoolWorkloads.java")),
];
const METRICS: [&str; 2] = ["ns_per_op", "bytes_per_slot"];
const ERROR_LOG: &str = "errors.log";

/// A heap so roomy that no collection need fall within a measurement.
pub(super) fn heap_bytes(size: usize) -> u64 {
    (1 << 30) + 2048 * size as u64
}

pub(super) fn find_jar(folder: &Path) -> Result<PathBuf> {
    let files = fs::read_dir(folder).with_context(|| format!("--flink: cannot read {folder:?}"))?;
    let is_dist = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("flink-dist") && name.ends_with(".jar")
    };
    let jar = files.flatten().map(|file| file.path()).filter(is_dist).max();
    jar.with_context(|| {
        format!("--flink: no flink-dist jar in {folder:?}; name Flink's lib folder")
    })
}

pub(super) struct Flink {
    jvm: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    classes: TempDir,
}

impl Flink {
    pub(super) fn start(jar: &Path, heap_bytes: u64) -> Result<Self> {
        let classes = tempfile::tempdir().context("--flink: cannot make a temporary folder")?;
        compile(jar, classes.path())?;
        let megabytes = heap_bytes >> 20;
        let mut jvm = jdk_tool("java")
            .args([format!("-Xms{megabytes}m"), format!("-Xmx{megabytes}m")])
            .arg(format!("-Xmn{}m", megabytes / 2))
            // The serial collector has the cheapest barriers and no thread that runs in between.
            .args(["-XX:+UseSerialGC", "-XX:+AlwaysPreTouch", "-XX:+DisplayVMOutputToStderr"])
            .args(["-Xlog:disable", "-cp"])
            .arg(env::join_paths([classes.path(), jar])?)
            .arg("FlinkBench")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(classes.path().join(ERROR_LOG))?)
            .spawn()
            .context("--flink: cannot run java")?;
        let (requests, answers) = jvm.stdin.take().zip(jvm.stdout.take()).context("no pipes")?;
        let mut flink = Self { jvm, requests, answers: BufReader::new(answers), classes };
        let greeting = flink.answer()?;
        ensure!(greeting.trim() == "ready", "--flink: the JVM said {greeting:?}");
        Ok(flink)
    }

    pub(super) fn measure(&mut self, workload: Workload, setting: &Setting<'_>) -> Result<Sample> {
        let request = format!("{workload} {} {}\n", setting.size, setting.period.as_millis());
        self.requests.write_all(request.as_bytes()).map_err(|_| self.last_words())?;
        let answer = self.answer()?;
        let parse = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            Some((*METRICS.iter().find(|metric| **metric == name)?, value.parse().ok()?))
        };
        let values: Option<Vec<_>> = answer.trim().split(' ').map(parse).collect();
        Ok(figures(1, values.with_context(|| format!("the JVM answered {answer:?}"))?))
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        match self.answers.read_line(&mut line) {
            Ok(1..) => Ok(line),
            _ => Err(self.last_words()),
        }
    }

    fn last_words(&self) -> anyhow::Error {
        let log = fs::read_to_string(self.classes.path().join(ERROR_LOG)).unwrap_or_default();
        let cause = log.lines().rfind(|line| !line.starts_with("SLF4J") && !line.starts_with('\t'));
        anyhow!("Flink's JVM ended: {}", cause.unwrap_or("it gave no reason"))
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        // Either fails only if the JVM has ended already.
        let _ = self.jvm.kill();
        let _ = self.jvm.wait();
    }
}

fn compile(jar: &Path, folder: &Path) -> Result<()> {
    let mut javac = jdk_tool("javac");
    javac.args(["-Xlint:all", "-Werror", "-proc:none", "-cp"]).arg(jar).arg("-d").arg(folder);
    for (name, source) in SOURCES {
        fs::write(folder.join(name), source)?;
        javac.arg(folder.join(name));
    }
    let output = javac.output().context("--flink: cannot run javac; install JDK 17 or later")?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let first = errors.lines().next().unwrap_or_default();
        bail!("--flink needs Flink 2.3 and JDK 17 or later; with {jar:?} javac says: {first}");
    }
    Ok(())
}

/// A program from `JAVA_HOME` if that is set, and otherwise from the search path.
fn jdk_tool(name: &str) -> Command {
    let bin = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let bin = bin.into_iter().flat_map(|home| [home, "bin".into()]);
    Command::new(bin.chain(iter::once(name.into())).collect::<PathBuf>())
}
