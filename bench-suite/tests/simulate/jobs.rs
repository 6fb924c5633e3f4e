//! Jobs whose results can be worked out by hand.

use crate::command::{Folder, job, numbers};

const PLAN: &str = include_str!("files/plan.json");
const NIGHTLY: &str = include_str!("../../examples/nightly-report.toml");

#[test]
fn waves_of_tasks_add_up() {
    let folder = Folder::with(job(
        "batch",
        &[
            "name = 'a', parallelism = 5, task-time = '10s'",
            "name = 'b', parallelism = 1, task-time = '3s', inputs = [{ from = 'a' }]",
        ],
    ));
    for run in
        folder.runs("--workers 1 --slots-per-worker 2 --sweep scheduler=default,adaptive-batch")
    {
        assert_eq!(run["state"], "finished");
        assert_eq!(
            numbers(&run, ["tasks", "peak_slots", "makespan_ms", "busy_ms"]),
            [6, 2, 33_000, 33_000]
        );
        assert_eq!(numbers(&run, ["slot_seconds/used", "slot_seconds/idle"]), [53, 13]);
        assert_eq!(numbers(&run, ["wait_ms/p50", "wait_ms/max"]), [0, 20_000]);
    }
    assert_eq!(numbers(&folder.run(""), ["workers", "makespan_ms"]), [5, 13_000]);
}

#[test]
fn an_open_vertex_is_sized_by_its_input_and_shares_its_work() {
    let folder = Folder::with(job(
        "batch",
        &[
            "name = 'a', parallelism = 2, task-times = ['1s', '2s'], output = '64 mb'",
            "name = 'b', work = '40s', inputs = [{ from = 'a' }]",
        ],
    ));
    let figures = ["jobs/0/vertices/1/parallelism", "makespan_ms"];
    assert_eq!(numbers(&folder.run(""), figures), [4, 12_000]);
    assert_eq!(
        numbers(&folder.run("--scheduler default -D parallelism.default=8"), figures),
        [8, 7000]
    );
}

#[test]
fn a_reader_ends_no_sooner_than_its_writers() {
    for (exchange, scheduler) in [("pipelined", "default"), ("hybrid-full", "adaptive-batch")] {
        let input = format!("from = 'a', exchange = '{exchange}', partitioning");
        let reads = |way| format!("task-time = '1s', inputs = [{{ {input} = '{way}' }}]");
        let run = Folder::with(job(
            "batch",
            &[
                "name = 'a', parallelism = 2, task-times = ['5s', '9s']",
                &format!("name = 'b', parallelism = 2, {}", reads("forward")),
                &format!("name = 'c', parallelism = 1, {}", reads("hash")),
            ],
        ))
        .run(&format!("--workers 5 --scheduler {scheduler}"));
        let ends =
            ["jobs/0/vertices/1/end_ms", "jobs/0/vertices/2/start_ms", "jobs/0/vertices/2/end_ms"];
        assert_eq!(numbers(&run, ends), [9000, 0, 9000], "{exchange}");
    }
}

#[test]
fn a_streaming_job_gets_just_enough_slots_for_its_groups() {
    let folder = Folder::with(job(
        "streaming",
        &[
            "name = 'a', parallelism = 3, group = 'in'",
            "name = 'b', parallelism = 4, inputs = [{ from = 'a' }]",
            "name = 'c', parallelism = 2, inputs = [{ from = 'b' }]",
        ],
    ));
    let run = folder.run("--duration 1min");
    assert_eq!(run["state"], "running");
    assert_eq!(numbers(&run, ["tasks", "peak_slots", "workers", "busy_ms"]), [9, 7, 7, 60_000]);

    let short = folder.run("--workers 3 --slots-per-worker 2");
    assert_eq!(short["jobs"][0]["cause"], "the job needs 7 slots, but 6 exist");
    assert_eq!(numbers(&short, ["makespan_ms", "busy_ms"]), [300_000, 0]);
}

#[test]
fn several_files_share_one_pool() {
    let work = job("batch", &["name = 'a', parallelism = 4, task-time = '10s'"]);
    let folder = Folder::with(&work).and("later", format!("arrivals = ['5s', '2min']\n{work}"));
    let run = folder.run("later --workers 4 --slots-per-worker 1");
    assert_eq!(
        numbers(&run, ["jobs/0/end_ms", "jobs/1/end_ms", "jobs/2/end_ms"]),
        [10_000, 20_000, 130_000]
    );
    assert_eq!(numbers(&run, ["tasks", "peak_slots", "busy_ms"]), [12, 4, 30_000]);
}

#[test]
fn a_flink_plan_runs_on_what_is_assumed() {
    let folder =
        Folder::with(PLAN).and("conf", "parallelism.default: 4\ntaskmanager.numberOfTaskSlots: 2");
    let run = folder.run("--config conf --task-time 3s --spread 0 --output-size 32mb");
    assert_eq!(run["scheduler"], "AdaptiveBatch");
    assert_eq!(numbers(&run, ["tasks", "workers", "makespan_ms"]), [6, 2, 6000]);
    let text = folder.text("");
    for flag in ["--task-time", "--output-size", "--workers", "--slots-per-worker"] {
        assert!(text.split_once("Assumed:").unwrap().1.contains(flag), "{text}");
    }
}

#[test]
fn flags_beat_the_configuration_which_beats_the_file() {
    let folder = Folder::with(NIGHTLY).and("conf", "taskmanager.numberOfTaskSlots: 3");
    let flags = ["", "--config conf", "--config conf -D taskmanager.numberOfTaskSlots=2"];
    assert_eq!(flags.map(|flags| numbers(&folder.run(flags), ["peak_slots"])[0]), [24, 12, 8]);
}

#[test]
fn the_seed_alone_decides_the_bytes() {
    let folder = Folder::with(NIGHTLY);
    let outputs = [7, 7, 8].map(|seed| {
        let flags = "--scheduler speculative --slow 1@5s:4 --fail 3@1min --elastic --workers 2";
        (folder.text(&format!("{flags} --seed {seed} --json --report out")), folder.read("out"))
    });
    assert_eq!(outputs[0], outputs[1]);
    assert_ne!(outputs[0].1, outputs[2].1);
}

#[test]
fn the_manual_shows_what_its_commands_print() {
    let manual = include_str!("../../../docs/simulate.md").replace("\r\n", "\n");
    let sessions = Vec::from_iter(manual.split("```console\n$ slotwheel ").skip(1));
    assert!(sessions.len() >= 3);
    for session in sessions {
        let session = session.split_once("```").unwrap().0.replace("\\\n", "");
        let (command, shown) = session.split_once('\n').unwrap();
        let example = command.split(' ').nth(1).unwrap();
        let content =
            std::fs::read(format!("{}/../{example}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let printed = Folder::with(content).text(command.split_once(example).unwrap().1);
        for line in shown.lines().filter(|&line| line != "...") {
            assert!(printed.lines().any(|it| it == line), "{line}\nis not in\n{printed}");
        }
    }
}
