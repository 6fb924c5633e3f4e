//! Reruns this program under callgrind, and reads what it counted.

use std::hint::black_box;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Callgrind counts only inside this function, which it finds by name.
#[inline(never)]
pub(crate) fn counted(work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    black_box(black_box(work)())
}

/// Ends a count, as that of so many operations. Callgrind finds this by name too, and writes a
/// file.
#[inline(never)]
pub(crate) fn end_count(operations: u64) {
    println!("{operations}");
}

/// The instructions of one operation, for each count that a run with `arguments` ends.
pub(crate) fn run(arguments: &[&str]) -> Result<Vec<f64>> {
    let (folder, name) = (tempfile::tempdir()?, arguments.join(" "));
    let output = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", "--toggle-collect=*callgrind::counted*"])
        .arg("--dump-before=instructions::callgrind::end_count")
        .arg(format!("--callgrind-out-file={}", folder.path().join("count").display()))
        .arg(env::current_exe()?)
        .args(arguments)
        .output()
        .context("cannot run valgrind")?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    let read = |(number, operations): (usize, &str)| {
        let operations: f64 = operations.parse()?;
        let profile = fs::read_to_string(folder.path().join(format!("count.{number}")));
        let profile = profile.context("callgrind did not see a count end")?;
        let total = profile.lines().find_map(|line| line.strip_prefix("totals:"));
        let total: f64 = total.context("callgrind gave no total")?.trim().parse()?;
        ensure!(total > operations, "callgrind did not see {name} run");
        Ok(total / operations)
    };
    (1..).zip(String::from_utf8(output.stdout)?.lines()).map(read).collect()
}
