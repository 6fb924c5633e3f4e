//! Workers that fail, join, slow down, or come on demand.

use crate::command::{Folder, job, numbers};

const RETRY: &str =
    "-D restart-strategy.type=fixed-delay -D restart-strategy.fixed-delay.attempts=9";

fn four_tasks() -> Folder {
    Folder::with(job("batch", &["name = 'a', parallelism = 4, task-time = '100s'"]))
}

#[test]
fn a_failure_costs_the_task_or_the_job() {
    let failed = four_tasks().text("--fail 2@30s");
    assert!(
        failed.contains("job failed at 30 s: task 1 of a lost its slot; restart-strategy"),
        "{failed}"
    );
    let figures = ["makespan_ms", "attempts", "restarts"];
    assert_eq!(
        numbers(&four_tasks().run(&format!("--fail 2@30s {RETRY}")), figures),
        [200_000, 5, 1]
    );
    let replaced = four_tasks().run(&format!("--fail 2@30s --join 1@40s {RETRY}"));
    assert_eq!(numbers(&replaced, figures), [140_000, 5, 1]);
}

#[test]
fn a_failed_worker_takes_its_results_along() {
    let folder = Folder::with(job(
        "batch",
        &[
            "name = 'a', parallelism = 2, task-times = ['10s', '30s']",
            "name = 'b', parallelism = 1, task-time = '5s', inputs = [{ from = 'a' }]",
        ],
    ));
    let run = folder.run(&format!("--fail 1@20s {RETRY}"));
    assert_eq!(numbers(&run, ["jobs/0/vertices/0/end_ms", "makespan_ms"]), [41_000, 46_000]);
}

#[test]
fn a_slowdown_stretches_what_is_left() {
    let makespan = |flags| numbers(&four_tasks().run(flags), ["makespan_ms"])[0];
    assert_eq!(makespan("--slow 1@50s:3"), 200_000);
    assert_eq!(makespan("--slow 1@50s:3 --slow 1@80s:1"), 120_000);
    assert_eq!(makespan("--slow 1-4@0s:0.5"), 50_000);
}

#[test]
fn speculation_outruns_a_slow_worker() {
    let runs = four_tasks().runs("--slow 4@0s:10 --sweep scheduler=adaptive-batch,speculative");
    let figures =
        Vec::from_iter(runs.iter().map(|run| numbers(run, ["makespan_ms", "speculative_wins"])));
    // The straggler counts as slow at one and a half times the others' time.
    assert_eq!(figures, [[1_000_000, 0], [250_000, 1]]);
}

#[test]
fn the_adaptive_scheduler_follows_the_cluster() {
    let folder = Folder::with(job("streaming", &["name = 'a', parallelism = 4"]));
    let flags = format!(
        "--fail 3-4@1min --join 2@4min {RETRY} --sweep scheduler=default,adaptive,speculative"
    );
    let [fixed, adaptive, batch] = folder.runs(&flags).try_into().unwrap();
    assert_eq!(numbers(&fixed, ["rescales", "jobs/0/vertices/0/parallelism"]), [0, 4]);
    assert_eq!(numbers(&adaptive, ["rescales", "jobs/0/vertices/0/parallelism"]), [2, 4]);
    assert_eq!(batch["state"], "refused");
    assert!(folder.refusal("--scheduler speculative").contains("runs only batch jobs"));
}

#[test]
fn an_elastic_cluster_keeps_workers_as_long_as_the_timeouts_say() {
    let work = job("batch", &["name = 'a', parallelism = 4, task-time = '10s'"]);
    let folder = Folder::with(format!("arrivals = ['0s', '2min']\n{work}"));
    let flags = "--elastic --start-delay 20s --slots-per-worker 2";
    let runs = folder.runs(&format!("{flags} --sweep slot.idle.timeout=10s,5min"));
    let figures = ["workers", "makespan_ms", "slot_seconds/idle", "slot_seconds/spare"];
    assert_eq!(numbers(&runs[0], figures), [4, 150_000, 40, 120]);
    assert_eq!(numbers(&runs[1], figures), [2, 130_000, 360, 0]);

    let bounds = "-D slotmanager.number-of-slots.min=2 -D slotmanager.number-of-slots.max=3";
    let bounded = folder.run(&format!("{flags} {bounds} -D slot.idle.timeout=1s"));
    assert_eq!(numbers(&bounded, ["workers", "peak_slots", "makespan_ms"]), [1, 2, 140_000]);
}

#[test]
fn a_job_that_can_never_go_on_ends_the_run() {
    let run = four_tasks().run("--fail 1-4@1s -D restart-strategy.type=exponential-delay");
    assert_eq!(run["state"], "stalled");
}

#[test]
fn sweeps_multiply() {
    let runs = four_tasks().runs("--sweep workers=1,2 --sweep slots-per-worker=1,2");
    let makespans = Vec::from_iter(runs.iter().map(|run| numbers(run, ["makespan_ms"])[0] / 1000));
    assert_eq!(makespans, [400, 200, 200, 100]);
    assert_eq!(runs[1]["sweep"], serde_json::json!({"workers": "1", "slots-per-worker": "2"}));
}
