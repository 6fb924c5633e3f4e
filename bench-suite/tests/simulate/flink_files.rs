//! Flink's plans, job details and archives, and the keys that change them.

use serde_json::{Value, json};

use crate::command::{Folder, numbers, warnings};

const DETAILS: &str = include_str!("files/what-if/waves.job-details.json");
const FOUR_SLOTS: &str = "--workers 1 --slots-per-worker 4";

fn time(run: &Value) -> u64 {
    numbers(run, ["makespan_ms"])[0]
}

fn vertices_and_tasks(run: &Value) -> (usize, u64) {
    (run["jobs"][0]["vertices"].as_array().unwrap().len(), numbers(run, ["tasks"])[0])
}

#[test]
fn busy_time_tells_the_waves() {
    let run = Folder::with(DETAILS).run(FOUR_SLOTS);
    assert_eq!(numbers(&run, ["makespan_ms", "recorded_makespan_ms"]), [16_000, 16_000]);
    assert_eq!(warnings(&run), "");
    assert!(Folder::with(DETAILS).text("").contains("recorded time"));
}

#[test]
fn where_it_does_not_the_user_is_asked_for_the_slots() {
    for busy in ["6400", "\"NaN\""] {
        let folder = Folder::with(DETAILS.replace("64000", busy));
        let warning = warnings(&folder.run(FOUR_SLOTS));
        assert!(
            warning.contains("took 16 s as recorded") && warning.contains("--recorded-slots"),
            "{warning}"
        );
        let runs = folder.runs("--recorded-slots 4 --slots-per-worker 4 --sweep workers=1,2");
        assert_eq!([time(&runs[0]), time(&runs[1])], [16_000, 8000]);
        assert_eq!(warnings(&runs[1]), "");
    }
}

#[test]
fn an_archive_has_the_time_of_each_task() {
    let runs = Folder::samples().runs("archive.json --workers 1 --sweep slots-per-worker=4,16");
    assert_eq!(numbers(&runs[0], ["tasks", "slot_seconds/used", "makespan_ms"]), [16, 64, 16_000]);
    assert_eq!((time(&runs[1]), warnings(&runs[1])), (4000, String::new()));
    assert_eq!(numbers(&Folder::samples().run("archive.json"), ["peak_slots"]), [4]);
}

/// Two tasks of 10 s on two workers, in a job that takes `duration`.
fn archive(start: u64, duration: u64) -> String {
    let vertex = json!({"id": "AA", "parallelism": 2, "status": "FINISHED", "duration": 10_000});
    let plan = json!({"type": "BATCH", "nodes": [{"id": "AA", "parallelism": 2}]});
    let details =
        json!({"start-time": start, "duration": duration, "vertices": [vertex], "plan": plan});
    let subtask = |index| json!({"subtask": index, "start-time": start, "duration": 10_000, "taskmanager-id": format!("w{index}")});
    let answers = [
        ("/jobs/overview", json!({"jobs": []})),
        ("/jobs/01/vertices/AA", json!({"subtasks": [subtask(1), subtask(0)]})),
        (
            "/jobs/01/jobmanager/config",
            json!([{"key": "taskmanager.numberOfTaskSlots", "value": "3"}]),
        ),
        ("/jobs/01", details),
    ];
    json!({"archive": answers.map(|(path, json)| json!({"path": path, "json": json.to_string()}))})
        .to_string()
}

#[test]
fn archives_of_one_cluster_share_its_workers_and_keep_their_distance() {
    let folder = Folder::with(archive(5000, 10_000))
        .and("near", archive(9000, 10_000))
        .and("far", archive(99_000, 10_000));
    let run = folder.run("near far");
    assert_eq!(
        numbers(&run, ["workers", "peak_slots", "jobs/1/arrival_ms", "jobs/2/arrival_ms"]),
        [2, 6, 4000, 0]
    );
    assert_eq!(warnings(&run), "");
}

#[test]
fn a_replay_that_is_off_gets_a_warning_whatever_is_changed() {
    for flags in ["", "--slow 1@0s:2", "--sweep workers=1"] {
        let warning = warnings(&Folder::with(archive(0, 20_000)).run(flags));
        assert!(
            warning.contains("replay takes 10 s, over 10% off the recorded 20 s"),
            "{flags}: {warning}"
        );
        assert_eq!(warnings(&Folder::with(archive(0, 11_000)).run(flags)), "");
    }
}

#[test]
fn plans_are_read_as_flink_prints_them() {
    let samples = Folder::samples();
    assert_eq!(vertices_and_tasks(&samples.run("explain.txt")), (1, 3));
    assert_eq!(vertices_and_tasks(&samples.run("text-parallelism.json")), (2, 5));
    assert!(samples.refusal("empty-plan.json").contains("plan.nodes is empty"));

    let explained = samples.read("explain.txt");
    let (text, json) = explained.split_at(explained.find('{').unwrap());
    let in_a_table = format!("+---+\n| {text}{} |\n+---+\n1 row in set\n", json.trim());
    let from_info =
        format!("------ Execution Plan ------\n{json}------\n\nNo description provided.\n");
    for printed in [in_a_table, from_info] {
        assert_eq!(vertices_and_tasks(&Folder::with(printed).run("")), (1, 3));
    }
    assert!(Folder::with(text).refusal("").contains("EXPLAIN JSON_EXECUTION_PLAN"));
}

/// `read` forwards to `last`.
fn plan(exchange: &str, last: &str) -> Folder {
    let input = json!({"id": "aa", "ship_strategy": "FORWARD", "exchange": exchange});
    let nodes = [
        json!({"id": "aa", "description": "read<br/>+- parse", "parallelism": 4}),
        json!({"id": "bb", "description": last, "parallelism": 4, "inputs": [input]}),
    ];
    Folder::with(json!({"plan": {"type": "BATCH", "nodes": nodes}}).to_string())
}

#[test]
fn a_batch_plan_with_pipelined_edges_gets_the_default_scheduler() {
    let run = plan("pipelined_bounded", "write").run("");
    assert_eq!([&run["scheduler"], &run["state"]], ["Default", "finished"]);
    assert_eq!(plan("blocking", "write").run("")["scheduler"], "AdaptiveBatch");
}

#[test]
fn a_sink_is_speculated_only_on_request() {
    let wins = |last, flags| {
        let run = plan("blocking", last)
            .run(&format!("--scheduler speculative --slow 4@15s:99 --spread 0 {flags}"));
        numbers(&run, ["speculative_wins"])[0]
    };
    assert_eq!([wins("Sink: out", ""), wins("count<br/>+- orders[7]: Writer", "")], [0, 0]);
    assert_eq!(
        [wins("sinker", ""), wins("Sink: out", "-D slotwheel.speculate-sinks=true")],
        [1, 1]
    );
}

#[test]
fn chaining_can_be_turned_off() {
    let follows = json!([{"id": 1, "ship_strategy": "FORWARD"}]);
    let graph = json!({"nodes": [{"id": 1, "parallelism": 3}, {"id": 2, "parallelism": 3, "predecessors": follows}]});
    let runs = Folder::with(graph.to_string())
        .runs("--sweep pipeline.operator-chaining.enabled=true,false");
    assert_eq!([vertices_and_tasks(&runs[0]), vertices_and_tasks(&runs[1])], [(1, 3), (2, 6)]);
    let run = plan("blocking", "write").run("-D pipeline.operator-chaining.enabled=false");
    assert!(warnings(&run).contains("chained already"));
}

#[test]
fn overrides_change_the_parallelism_and_keep_the_work() {
    let key = "pipeline.jobvertex-parallelism-overrides";
    let samples = Folder::samples()
        .and("nested", "pipeline:\n  jobvertex-parallelism-overrides:\n    aa: 2\n");
    for flags in [
        format!("-D {key}=aa:2"),
        format!("-D {key}={{scan:2}}"),
        "--config nested".into(),
        format!("--sweep {key}.aa=2"),
    ] {
        let run = samples.run(&format!("archive.json {flags}"));
        assert_eq!(
            (numbers(&run, ["tasks", "makespan_ms"]), warnings(&run)),
            ([2, 32_000], String::new()),
            "{flags}"
        );
    }
    assert!(
        warnings(&samples.run(&format!("archive.json -D {key}=ab:2")))
            .contains("no vertex has the id")
    );
    assert!(samples.refusal(&format!("archive.json -D {key}=aa:999")).contains(key));
    assert_eq!(
        vertices_and_tasks(&plan("blocking", "write").run(&format!("-D {key}=bb:7"))),
        (2, 11)
    );
}
