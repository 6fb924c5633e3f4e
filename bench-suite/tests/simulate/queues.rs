//! Several teams on one cluster.

use serde_json::Value;

use crate::command::{Folder, job, numbers};

const STREAM: &str = include_str!("../../examples/shared-cluster/stream.toml");
const QUERIES: &str = include_str!("../../examples/shared-cluster/queries.toml");
const CLUSTER: &str = "--workers 1 --slots-per-worker 8";

fn batch(top: &str, tasks: u32, time: &str) -> String {
    let vertex = format!("name = 'work', parallelism = {tasks}, task-time = '{time}'");
    format!("{top}\n{}", job("batch", &[&vertex]))
}

fn seconds(run: &Value, job: usize) -> u64 {
    numbers(run, [&format!("jobs/{job}/end_ms")])[0] / 1000
}

#[test]
fn a_reserve_spares_the_queries_their_wait_and_their_neighbour_its_restarts() {
    let folder = Folder::with(STREAM).and("queries", QUERIES);
    let flags = format!("queries {CLUSTER} --duration 1h -D slotwheel.queues.queries.min-slots=1");
    let runs = folder.runs(&format!("{flags} --sweep slotwheel.queues.queries.lend=true,false"));
    let figures =
        |run| numbers(run, ["rescales", "jobs/12/vertices/0/start_ms", "jobs/12/arrival_ms"]);
    let [[rescales, start, arrival], reserved] = [&runs[0], &runs[1]].map(figures);
    assert!(rescales >= 23 && start >= arrival + 60_000, "{}", runs[0]);
    assert_eq!(reserved, [0, arrival, arrival]);
}

#[test]
fn a_team_with_nine_jobs_gets_as_much_as_a_team_with_one() {
    let nine = batch(&format!("queue = 'a'\narrivals = {:?}", ["0s"; 9]), 40, "10s");
    let run = Folder::with(batch("queue = 'b'", 40, "10s"))
        .and("nine", nine)
        .run(&format!("nine {CLUSTER}"));
    assert_eq!((seconds(&run, 0), &run["jobs"][0]["queue"]), (100, &"b".into()));
}

#[test]
fn a_job_of_higher_priority_waits_for_long_tasks_only_without_a_grace_period() {
    let urgent = batch("priority = 1\narrivals = ['1min']", 2, "10s");
    let folder = Folder::with(batch("", 8, "1h")).and("urgent", urgent);
    let runs = folder.runs(&format!("urgent {CLUSTER} --sweep slotwheel.preemption.grace=-1,30s"));
    assert_eq!([seconds(&runs[0], 1), seconds(&runs[1], 1)], [3610, 100]);
    assert_eq!(numbers(&runs[1], ["preemptions", "restarts", "attempts"]), [2, 0, 12]);
}

#[test]
fn an_elastic_cluster_starts_no_worker_beyond_a_maximum() {
    let flags = "--elastic --slots-per-worker 2 -D slotwheel.queues.a.max-slots=4";
    let run = Folder::with(batch("queue = 'a'", 40, "10s")).run(flags);
    assert_eq!(numbers(&run, ["workers", "peak_slots"]), [2, 4]);
}

#[test]
fn bad_queues_are_refused_by_name() {
    let flags = "-D slotwheel.queues.a.min-slots=2 -D slotwheel.queues.a.b.min-slots=3";
    assert!(Folder::with(batch("", 1, "1s")).refusal(flags).contains("\"a.b\""));
    assert!(Folder::with(batch("queue = 'a..b'", 1, "1s")).refusal("").contains("\"a..b\""));
}
