//! Running the calling test again, in a process that has loom switched on.
//!
//! That is a process of its own even if this one has loom too, because the threads of a failed
//! model cannot be unwound: the child prints its report and exits.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

/// Set in the child.
const IS_CHILD: &str = "SLOTWHEEL_LOOM_CHILD";
/// Begins the line that the child prints for each model that has passed.
pub(crate) const PASSED: &str = "model passed: ";

static BINARIES: LazyLock<Result<Vec<PathBuf>, String>> = LazyLock::new(|| {
    #[cfg(not(slotwheel_loom))]
    return crate::build::modelled_binaries();
    #[cfg(slotwheel_loom)]
    return env::current_exe().map(|binary| vec![binary]).map_err(|error| error.to_string());
});

/// Whether the caller is to run its model. If not, a child has run all models of this test.
///
/// # Panics
///
/// If the test failed in the child, or did not run a model there.
#[track_caller]
pub(crate) fn is_ours_to_run() -> bool {
    thread_local!(static HAS_PASSED: Cell<bool> = const { Cell::new(false) });

    if env::var_os(IS_CHILD).is_some() {
        if cfg!(slotwheel_loom) {
            return true;
        }
        panic!("the test was built again, but without `--cfg slotwheel_loom`");
    }
    if !HAS_PASSED.get() {
        match rerun() {
            Ok(summary) => print!("{summary}"),
            Err(report) => panic!("{report}"),
        }
        HAS_PASSED.set(true);
    }
    false
}

fn rerun() -> Result<String, String> {
    let thread = thread::current();
    let test = thread.name().filter(|&name| name != "main");
    let test = test.ok_or("a model must be called on the thread of a #[test] function")?;
    let binaries = BINARIES.as_ref().map_err(|why| format!("cannot build with loom: {why}"))?;

    let mut summary = String::new();
    for binary in binaries {
        let mut child = Command::new(binary);
        child.args([test, "--exact", "--include-ignored", "--nocapture"]);
        let output = child.env(IS_CHILD, "1").stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("cannot run {}: {error}", binary.display()))?;
        let printed = String::from_utf8_lossy(&output.stderr);
        // Such a test must fail here too, which it does by returning.
        let did_not_panic = String::from_utf8_lossy(&output.stdout).contains("did not panic");
        if !output.status.success() && !did_not_panic {
            return Err(format!("{printed}(under loom, the test ended with {})", output.status));
        }
        summary.push_str(&printed);
    }
    if !summary.contains(PASSED) {
        return Err(format!(
            "`{test}` ran no model in the build with loom. If it needs a feature, set \
             SLOTWHEEL_LOOM_CARGO_ARGS=\"--features NAME\""
        ));
    }
    Ok(summary)
}
