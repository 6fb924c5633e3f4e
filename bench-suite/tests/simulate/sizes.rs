//! Kinds of worker, and vertices with resources and constraints.

use serde_json::Value;

use crate::command::{Folder, job, numbers};

const TRAINING: &str = include_str!("../../examples/model-training.toml");
const NINE: &str = "name = 'nine', resources = { cpu = 9, memory = '18 gb' }";

/// Each of the `kinds` and `vertices` is the inside of an inline table.
fn sized(kinds: &[&str], vertices: &[&str]) -> String {
    let kinds = String::from_iter(kinds.iter().map(|kind| format!("{{ {kind} }}, ")));
    format!("{}worker-kind = [{kinds}]\n", job("batch", vertices))
}

/// Twelve tasks of 10 s.
fn tasks(needs: &str) -> String {
    format!("name = 'work', parallelism = 12, task-time = '10s', {needs}")
}

fn seconds(run: &Value) -> u64 {
    numbers(run, ["makespan_ms"])[0] / 1000
}

/// Two waves each of 1 min, 10 min and 30 s, with no wait for the slots before to expire.
#[test]
fn each_vertex_runs_as_wide_as_its_resources_allow() {
    let run = Folder::with(TRAINING).run("");
    assert_eq!((seconds(&run), &run["state"]), (2 * (60 + 600 + 30), &"finished".into()));
}

#[test]
fn jobs_of_different_sizes_share_by_their_dominant_resources() {
    let by_memory = sized(&[NINE], &[&tasks("resources = { cpu = 1, memory = '4 gb' }")]);
    let by_cpu = "name = 'work', parallelism = 8, task-time = '10s', resources = { cpu = 3, memory = '1 gb' }";
    let run = Folder::with(by_memory).and("other", job("batch", &[by_cpu])).run("other");
    assert_eq!(
        numbers(&run, ["peak_slots", "jobs/0/end_ms", "jobs/1/end_ms"]),
        [5, 40_000, 40_000]
    );
}

#[test]
fn constraints_keep_tasks_off_other_workers() {
    let kinds = [
        "name = 'a', slots = 1, labels = { region = 'paris', ssd = 'yes' }",
        "name = 'b', slots = 2, labels = { region = 'oslo' }",
        "name = 'c', slots = 4, labels = { region = 'lima' }",
    ];
    let cases = [
        ("label = 'region', equals = 'oslo'", 2),
        ("label = 'region', one-of = ['paris', 'oslo']", 3),
        ("label = 'region', is-not = 'paris'", 6),
        ("label = 'ssd', exists = true", 1),
    ];
    for (constraint, slots) in cases {
        let work = tasks(&format!("constraints = [{{ {constraint} }}]"));
        let run = Folder::with(sized(&kinds, &[&work])).run("");
        assert_eq!(seconds(&run), 120 / slots, "{constraint}");
    }
}

#[test]
fn a_group_needs_the_sum_of_its_vertices() {
    let first =
        "name = 'first', parallelism = 1, task-time = '10s', group = 'g', resources = { cpu = 2 }";
    let second = tasks("group = 'g', resources = { cpu = 1 }, inputs = [{ from = 'first' }]");
    assert_eq!(seconds(&Folder::with(sized(&[NINE], &[first, &second])).run("")), 10 + 40);
}

#[test]
fn an_elastic_cluster_starts_the_kind_that_fits_up_to_its_maximum() {
    let gpus = "name = 'gpus', resources = { devices = { gpu = 2 } }, max-workers = 3";
    let file = sized(&[NINE, gpus], &[&tasks("resources = { devices = { gpu = 1 } }")]);
    let run = Folder::with(file).run("--elastic");
    assert_eq!((numbers(&run, ["workers", "peak_slots"]), seconds(&run)), ([3, 6], 30 + 20));
}

#[test]
fn a_job_that_no_worker_could_hold_fails_at_once_and_says_why() {
    let cases = [
        ("resources = { cpu = 10 }", "cpu"),
        ("resources = { extras = { licences = 1 } }", "licences"),
        ("constraints = [{ label = 'region', exists = true }]", "region"),
    ];
    for (needs, cause) in cases {
        let run = Folder::with(sized(&[NINE], &[&tasks(needs)])).run("");
        assert_eq!((seconds(&run), &run["state"]), (0, &"failed".into()), "{run}");
        assert!(run["jobs"][0]["cause"].to_string().contains(cause), "{run}");
    }
}

#[test]
fn bad_sizes_get_the_cause() {
    let needing = |needs| sized(&[NINE], &[&tasks(needs)]);
    let on = |kinds| sized(kinds, &["name = 'a'"]);
    let cases = [
        (needing("resources = { cpu = -1 }"), "from 0 to 1,000,000"),
        (needing("resources = { cpu = 0.0001 }"), "three decimals"),
        (needing("resources = { cpus = 1 }"), "unknown field `cpus`"),
        (needing("resources = {}"), "some amount"),
        (needing("resources = { devices = { gpu = 1.5 } }"), "whole devices"),
        (needing("constraints = [{ label = 'a' }]"), "just one of"),
        (needing("constraints = [{ label = 'a', equals = 'b', is-not = 'c' }]"), "just one of"),
        (job("batch", &[&tasks("resources = { cpu = 1 }")]), "worker-kind"),
        (on(&[NINE, "name = 'nine'"]), "\"nine\""),
        (on(&["name = 'k', min-workers = 2, max-workers = 1"]), "above max-workers"),
        (on(&["name = 'k', resources = { devices = { gpu = 2000 } }"]), "\"k\""),
        (format!("workers = 2\n{}", on(&[NINE])), "worker-kind"),
    ];
    for (file, cause) in cases {
        let message = Folder::with(file).refusal("");
        assert!(message.contains(cause), "{cause}: {message}");
    }
}
