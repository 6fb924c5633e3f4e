//! Stock Flink beside slotwheel.

use serde_json::Value;

use crate::command::{Folder, job, numbers};

const BOTH: &str = "--sweep like=slotwheel,flink";
const THREE_RESTARTS: &str =
    "-D restart-strategy.type=fixed-delay -D restart-strategy.fixed-delay.attempts=3";

fn outcome(run: &Value) -> (&str, u64) {
    (run["state"].as_str().unwrap(), numbers(run, ["makespan_ms"])[0])
}

#[test]
fn a_job_keeps_its_idle_slots_until_it_ends() {
    let runs = Folder::samples().runs(&format!("hog.toml guest.toml --workers 1 {BOTH}"));
    assert_eq!([&runs[0]["like"], &runs[1]["like"]], ["slotwheel", "flink"]);
    let guest = |run| numbers(run, ["jobs/1/start_ms", "jobs/1/end_ms"]);
    assert_eq!([guest(&runs[0]), guest(&runs[1])], [[8000, 10_000], [31_000, 33_000]]);
}

#[test]
fn idle_slots_go_back_at_the_first_scan_after_their_timeout() {
    // They are idle from 1 s on.
    for (timeout, start) in [("1s", 8000), ("5s", 10_000), ("12s", 24_000)] {
        let flags =
            format!("hog.toml guest.toml --workers 1 --like flink -D slot.idle.timeout={timeout}");
        assert_eq!(
            numbers(&Folder::samples().run(&flags), ["jobs/1/start_ms"]),
            [start],
            "{timeout}"
        );
    }
}

#[test]
fn a_slot_that_has_timed_out_is_used_again_before_the_scan() {
    let own = job(
        "batch",
        &[
            "name = 'a', parallelism = 2, task-times = ['1s', '15s']",
            "name = 'b', parallelism = 2, task-time = '3s', inputs = [{ from = 'a' }]",
        ],
    );
    let other = job("batch", &["name = 'a', parallelism = 1, task-time = '1s'"]);
    let flags = "other --like flink --workers 2 --slots-per-worker 1 -D slot.idle.timeout=10s";
    let run = Folder::with(own).and("other", other).run(flags);
    assert_eq!(numbers(&run, ["jobs/0/end_ms", "jobs/1/start_ms"]), [18_000, 18_000]);
}

#[test]
fn jobs_are_filled_one_after_another() {
    let folder = Folder::with(job("batch", &["name = 'a', parallelism = 8, task-time = '10s'"]));
    let runs = folder.runs(&format!("job job --workers 1 --slots-per-worker 6 {BOTH}"));
    let starts = |run| numbers(run, ["jobs/0/start_ms", "jobs/1/start_ms", "jobs/2/start_ms"]);
    assert_eq!([starts(&runs[0]), starts(&runs[1])], [[0, 0, 0], [0, 20_000, 40_000]]);
}

#[test]
fn each_region_counts_as_a_failure() {
    let runs = Folder::samples().runs(&format!("eight-regions.toml --fail 1@1min {BOTH}"));
    assert_eq!([outcome(&runs[0]), outcome(&runs[1])], [("running", 600_000), ("failed", 60_000)]);
    assert_eq!(runs[0]["restarts"], 1);
    let flags =
        "eight-regions.toml --fail 1@1min --like flink -D restart-strategy.fixed-delay.attempts=4";
    let run = Folder::samples().run(flags);
    assert_eq!((outcome(&run).0, &run["restarts"]), ("running", &4.into()));
}

#[test]
fn after_the_start_up_period_a_job_that_lacks_slots_fails_at_once() {
    let folder = Folder::with(include_str!("../../examples/click-stream.toml"));
    let loss = format!("{THREE_RESTARTS} --fail 2@6min --join 1@8min");
    let runs = folder.runs(&format!("{loss} {BOTH}"));
    assert_eq!([outcome(&runs[0]), outcome(&runs[1])], [("running", 600_000), ("failed", 363_150)]);

    let runs = folder.runs(&format!(
        "{loss} --like flink --sweep resourcemanager.standalone.start-up-time=7min,8min,0"
    ));
    assert_eq!(
        Vec::from_iter(runs.iter().map(outcome)),
        [("failed", 422_100), ("running", 600_000), ("running", 600_000)]
    );
    // The adaptive scheduler makes do, and an elastic cluster has a worker on its way.
    for flags in ["--scheduler adaptive", "--elastic"] {
        assert_eq!(
            folder.run(&format!("{loss} --like flink {flags}"))["state"],
            "running",
            "{flags}"
        );
    }
}

#[test]
fn one_job_on_a_healthy_cluster_takes_the_same_either_way() {
    let cases = [
        (include_str!("../../examples/nightly-report.toml"), "--scheduler default"),
        (include_str!("../../examples/nightly-report.toml"), "--elastic"),
        (include_str!("../../examples/model-training.toml"), ""),
    ];
    for (file, flags) in cases {
        let runs = Folder::with(file).runs(&format!("{flags} -D slot.idle.timeout=1s {BOTH}"));
        assert_eq!(outcome(&runs[0]).0, "finished");
        let [ours, flinks] = [0, 1].map(|run| outcome(&runs[run]).1);
        assert!(ours.abs_diff(flinks) <= 2000, "{flags}: {ours} and {flinks}");
    }
}

#[test]
fn random_jobs_outlast_random_losses() {
    let restarts =
        "-D restart-strategy.type=fixed-delay -D restart-strategy.fixed-delay.attempts=999";
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut file = || {
            let vertices = Vec::from_iter((0..random.usize(1..4)).map(|id| {
                let inputs = if id > 0 { format!("{{ from = 'v{}' }}", random.usize(..id)) } else { String::new() };
                let (width, time) = (random.u8(1..12), random.u8(1..90));
                format!("name = 'v{id}', parallelism = {width}, task-time = '{time}s', spread = 0.5, inputs = [{inputs}]")
            }));
            let arrivals = format!("arrivals = ['0s', '{}s']\n", random.u8(..));
            arrivals + &job("batch", &Vec::from_iter(vertices.iter().map(String::as_str)))
        };
        let folder = Folder::with(file()).and("other", file());
        let (lost, slow, idle) = (random.u8(..), random.u8(..), random.u8(1..20));
        let flags = format!(
            "other --like flink --workers 4 --slots-per-worker 3 --fail 2@{lost}s --slow 3@{slow}s:9 {restarts} \
             -D slot.idle.timeout={idle}s -D slot.request.timeout=1d --sweep scheduler=default,speculative"
        );
        for run in folder.runs(&flags) {
            assert_eq!(run["state"], "finished", "seed {seed}");
            assert!(numbers(&run, ["peak_slots"])[0] <= 12);
        }
    }
}

#[test]
fn a_run_on_flinks_files_points_to_the_other_system() {
    let samples = Folder::samples();
    assert!(samples.text("archive.json").contains("(--like flink)"));
    assert!(samples.text("archive.json --like flink").contains("(--like slotwheel)"));
    let own = samples.text("hog.toml");
    assert!(own.starts_with("like ") && !own.contains("--like"), "{own}");
}
