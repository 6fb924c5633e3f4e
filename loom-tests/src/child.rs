//! Running the calling test again, in a process that has loom switched on.
//!
//! That is a process of its own even if this one has loom too, because the threads of a failed
//! model cannot be unwound. The child says how it fared in lines of its own, since its exit status
//! is the test harness's, which a `#[should_panic]` turns round.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Once};
use std::{env, panic, thread};

/// Set in the child.
const IS_CHILD: &str = "SLOTWHEEL_LOOM_CHILD";
/// Begins the line that the child prints for each model that has passed.
const PASSED: &str = "model passed: ";
/// Begins a line that the user is shown even if the test passes.
const WARNING: &str = "slotwheel-loom warns: ";
/// The child prints this if the test panics outside a model.
const PANICKED: &str = "the test has panicked under loom";
/// The exit code of a harness whose test has failed.
const TEST_FAILED: i32 = 101;

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static BINARY: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    #[cfg(not(slotwheel_loom))]
    return crate::rebuild::modelled_binary();
    #[cfg(slotwheel_loom)]
    return env::current_exe().map_err(|error| error.to_string());
});

pub(crate) fn is_child() -> bool {
    env::var_os(IS_CHILD).is_some()
}

/// Whether the caller is to run its model. If not, a child has run all models of this test.
///
/// # Panics
///
/// If the test failed in the child, or did not run a model there.
#[track_caller]
pub(crate) fn is_ours_to_run() -> bool {
    static HOOK: Once = Once::new();
    thread_local!(static HAS_PASSED: Cell<bool> = const { Cell::new(false) });

    if is_child() {
        HOOK.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                crate::explore::stop_if_in_a_model(panic);
                eprintln!("{PANICKED}");
                HAS_PANICKED.store(true, Relaxed);
                usual(panic);
            }));
        });
        if cfg!(slotwheel_loom) {
            return true;
        }
        panic!("the test was built again, but without `--cfg slotwheel_loom`");
    }
    if !HAS_PASSED.get() {
        match rerun() {
            Ok(summary) => println!("{summary}"),
            Err(report) => panic!("{report}"),
        }
        HAS_PASSED.set(true);
    }
    false
}

/// Has the child end with the calling test. The harness could not end it once a thread sleeps in the
/// panic hook, since it takes that hook back first.
fn end_with_the_test() {
    struct Exit;

    impl Drop for Exit {
        fn drop(&mut self) {
            // An exit runs this too, and must not begin a second.
            if !IS_ENDING.load(Relaxed) {
                process::exit(if HAS_PANICKED.load(Relaxed) { TEST_FAILED } else { 0 });
            }
        }
    }

    thread_local!(static EXIT: Exit = const { Exit });
    EXIT.with(|_| ());
}

/// Tells the parent that a model has passed.
pub(crate) fn pass(report: &str) {
    eprintln!("{PASSED}{report}");
}

/// Has the parent show `doubt`, which may stem from a model that has panicked.
pub(crate) fn warn(doubt: &str) {
    eprintln!("{WARNING}{doubt}");
    end_with_the_test();
}

/// Unlike `eprintln`, this gets past the test harness, which holds output back until a test fails.
pub(crate) fn show(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Ends the child, and has the parent fail the test with `report`.
pub(crate) fn fail(report: &str) -> ! {
    eprintln!("model failed: {report}");
    IS_ENDING.store(true, Relaxed);
    process::exit(1)
}

fn rerun() -> Result<String, String> {
    let thread = thread::current();
    let test = thread.name().filter(|&name| name != "main");
    let test = test.ok_or("a model must be called on the thread of a #[test] function")?;
    let binary = BINARY.as_ref().map_err(|why| format!("cannot build with loom: {why}"))?;

    let mut child = Command::new(binary);
    child.args([test, "--exact", "--include-ignored", "--nocapture"]);
    let output = child.env(IS_CHILD, "1").stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", binary.display()))?;
    let printed = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => {}
        // It was to panic and did not, or it returned an error. It will do the same here.
        Some(TEST_FAILED) if !printed.contains(PANICKED) => {}
        Some(_) => return Err(printed),
        None => {
            return Err(format!("{printed}(under loom, the test ended with {})", output.status));
        }
    }
    if !printed.contains(PASSED) {
        return Err(format!(
            "`{test}` ran no model in the build with loom. If it needs a feature, set \
             SLOTWHEEL_LOOM_CARGO_ARGS=\"--features NAME\""
        ));
    }
    let (warnings, rest): (Vec<_>, Vec<_>) =
        printed.lines().partition(|it| it.starts_with(WARNING));
    warnings.into_iter().for_each(show);
    Ok(rest.join("\n"))
}
