//! The `bench` command as a user runs it, at tiny sizes.

use std::collections::BTreeSet;
use std::io;
use std::process::{Command, Output};

use serde_json::Value;

const QUICK: &str = "--repetitions 1 --sample-ms 1";

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slotwheel"));
    command.args(arguments.split_whitespace());
    command
}

fn succeed(arguments: &str) -> String {
    let Output { status, stdout, stderr } = command(arguments).output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn rows(arguments: &str) -> Vec<Value> {
    let text = succeed(&format!("bench --json {QUICK} {arguments}"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The distinct values of some fields, joined by spaces.
fn distinct(rows: &[Value], fields: &[&str]) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let joined = |row: &Value| Vec::from_iter(fields.iter().map(|&f| text(&row[f]))).join(" ");
    rows.iter().map(joined).collect()
}

fn refuses(mut command: Command, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let error = String::from_utf8(stderr).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{command:?}: {error}");
    assert!(error.starts_with("error: ") && error.lines().count() == 1, "{command:?}: {error}");
    assert!(error.contains(cause), "{command:?}: {error}");
}

#[test]
fn the_default_workloads_report_their_metrics_as_json() {
    let rows = rows("--slots 203");
    for row in &rows {
        assert_eq!(row.as_object().unwrap().len(), 6, "{row}");
        assert!(row["size"] == 203 && row["value"].as_f64().unwrap() >= 0.0, "{row}");
    }
    let found = distinct(&rows, &["workload", "subject", "threads", "metric"]);
    for wanted in [
        "floor two-cas 1 ns_per_op",
        "hot slotwheel 1 p999_ns",
        "hot slotwheel-declared 2 ns_per_op",
        "churn slotwheel-monotonic 2 p50_ns",
        "burst slotwheel 1 ns_per_op",
        "wave full-scan 1 ns_per_op",
        "handoff slotwheel 2 ns_per_op",
        "reserve slotwheel 1 ns_per_op",
        "offer slotwheel 1 bytes_per_slot",
        "idle-check full-scan 1 ns_per_op",
        "expire slotwheel 1 ns_per_op",
        "expire-all slotwheel 1 max_pause_ns",
        "upkeep slotwheel 1 max_late_ms",
        "timers slotwheel 1 bytes_per_timer",
        "timers-far slotwheel 1 max_pause_ns",
        "plan-streaming slotwheel 1 ns_per_op",
        "plan-batch slotwheel 1 ns_per_op",
        "failover slotwheel 1 ns_per_op",
    ] {
        assert!(found.contains(wanted), "{wanted} is missing");
    }
    assert!(!found.iter().any(|row| row.starts_with("tail") || row.starts_with("many-jobs")));
}

#[test]
fn lists_choose_sizes_threads_and_subjects() {
    let rows = rows("--only HOT,hot --slots 64,1_000,64 --threads 3,1 --subjects Full-Scan");
    let wanted = ["1000 1", "1000 3", "64 1", "64 3"].map(|rest| format!("hot full-scan {rest}"));
    assert_eq!(distinct(&rows, &["workload", "subject", "size", "threads"]), wanted.into());
}

#[test]
fn tail_workloads_run_when_named() {
    let rows = rows("--only tail-steady,tail-crowded,tail-expiry,tail-exhausted --slots 100");
    let found = distinct(&rows, &["workload", "subject", "threads", "metric"]);
    for (scenario, threads) in [("steady", 2), ("crowded", 16), ("expiry", 1), ("exhausted", 2)] {
        assert!(found.contains(&format!("tail-{scenario} slotwheel {threads} p9999_ns")));
    }
}

#[test]
fn placements_and_the_handover_run_when_named() {
    let found = distinct(&rows("--only placement,handover --slots 100"), &["subject", "threads"]);
    let wanted = ["first-free 1", "locality 1", "packed 1", "previous 1", "spread 1"];
    assert!(wanted.iter().chain(&["slotwheel 1", "slotwheel 2"]).all(|&row| found.contains(row)));
}

#[test]
fn the_job_workload_runs_when_named() {
    let found = distinct(&rows("--only job --slots 100"), &["workload", "subject", "metric"]);
    assert!(found.contains("job slotwheel ns_per_op"));
}

#[test]
fn slots_are_cut_by_each_strategy_when_named() {
    let found = distinct(&rows("--only cut --slots 100,2_000"), &["subject", "size", "metric"]);
    for row in ["slotwheel 100", "slotwheel 2000", "spread 100", "spread 2000"] {
        assert!(found.contains(&format!("{row} ns_per_op")), "{found:?}");
    }
}

#[test]
fn many_jobs_run_when_named_also_if_they_must_queue_for_slots() {
    let found = distinct(&rows("--only many-jobs --slots 10,105,25_000"), &["size", "metric"]);
    for size in [10, 105, 25_000] {
        assert!(found.contains(&format!("{size} ns_per_op")), "{found:?}");
        assert!(found.contains(&format!("{size} max_pause_ns")), "{found:?}");
    }
}

#[test]
fn without_a_command_it_prints_the_table() {
    let table = succeed(&format!("--only offer --slots 1 {QUICK}"));
    let line = |subject| table.lines().find(|line| line.contains(subject)).unwrap();
    assert!(line("slotwheel").contains(" 1x") && line("full-scan").contains("B a slot"), "{table}");
}

#[test]
fn bad_requests_get_one_line_that_names_the_cause() {
    for (arguments, cause) in [
        ("bench --slot 5", "--slots"),
        ("bench --slots", "a value is required"),
        ("bench --slots 0", "from 1 to"),
        ("bench --slots -4", "from 1 to"),
        ("bench --slots 1e6", "whole number"),
        ("bench --slots 1,000,000", "a comma separates"),
        ("bench --slots 99999999999999999999999", "from 1 to"),
        ("bench --slots 4 --threads 2", "--slots 8 or more"),
        ("bench --only many-jobs --slots 9", "--slots 10 or more"),
        ("bench --threads 0", "--threads"),
        ("bench --only warm", "churn"),
        ("bench --only timers --subjects full-scan", "no subject"),
        ("bench --flink no-such-folder", "no-such-folder"),
        ("bench --flink src", "no flink-dist jar"),
        ("brunch", "brunch"),
    ] {
        refuses(command(arguments), cause);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_size_beyond_a_memory_limit_is_refused() {
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -v 2000000 && exec \"$0\" bench --slots 50000000"]);
    limited.arg(env!("CARGO_BIN_EXE_slotwheel"));
    refuses(limited, "of memory");
}

#[test]
fn a_reader_that_leaves_is_not_an_error() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = command(&format!("bench --only floor {QUICK}")).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
#[cfg(not(feature = "peers"))]
fn peers_need_their_feature() {
    refuses(command("bench --peers"), "--features peers");
}

#[test]
#[cfg(feature = "peers")]
fn every_peer_passes_the_checks() {
    let subjects =
        distinct(&rows("--peers --slots 203 --only churn,expire,timers-far"), &["subject"]);
    let pools = ["mutex-wheel", "deadpool", "bb8", "array-queue"];
    let timers = ["delay-queue", "nexus-timer", "hash-wheel", "binary-heap", "hash-wheel-lazy"];
    assert!(pools.iter().chain(&timers).all(|&peer| subjects.contains(peer)), "{subjects:?}");
}
