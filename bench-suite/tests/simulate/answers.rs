//! Rows for jobs, costs, ranges and deadlines.

use crate::command::{Folder, job, numbers, warnings};

fn twelve_tasks() -> Folder {
    Folder::with(job("batch", &["name = 'a', parallelism = 12, task-time = '10min'"]))
}

#[test]
fn each_job_has_a_row_and_a_colour() {
    let samples = Folder::samples();
    let text = samples.text("hog.toml guest.toml --workers 1 --like flink --report out");
    let row = |name| {
        Vec::from_iter(text.lines().find(|it| it.starts_with(name)).unwrap().split_whitespace())
            .join(" ")
    };
    assert_eq!(row("guest"), "guest finished 8 s 23 s 25 s 3 3");
    assert_eq!(row("slot-hours"), "slot-hours 0.0367");
    let page = samples.read("out");
    assert_eq!(
        ["<rect class=\"c0\"", "<rect class=\"c1\""].map(|bar| page.matches(bar).count()),
        [5, 3]
    );
    assert!(page.contains("<h2>Jobs</h2>") && page.contains("0.0367"));
}

#[test]
fn a_sweep_takes_ranges_and_charts_cost_against_time() {
    let folder = twelve_tasks();
    let runs = folder.runs("--slots-per-worker 2 --sweep workers=0..3,5..=6 --report out");
    let figures =
        Vec::from_iter(runs[1..].iter().map(|run| numbers(run, ["workers", "makespan_ms"])));
    assert_eq!(
        figures,
        [[1, 3_600_000], [2, 1_800_000], [3, 1_200_000], [5, 1_200_000], [6, 600_000]]
    );
    assert_eq!([&runs[1]["slot_hours"], &runs[5]["slot_hours"]], [2.0, 2.0]);
    let page = folder.read("out");
    assert_eq!(page.matches("<circle").count(), 5);
    assert!(
        page.contains("workers=5: 3.33 slot-hours, 20 min") && page.contains("Left out: 1 run")
    );

    for (values, cause) in
        [("8..1", "must rise"), ("1..x", "two whole numbers"), ("1..9999999999", "at most 256")]
    {
        assert!(folder.refusal(&format!("--sweep workers={values}")).contains(cause));
    }
    assert!(warnings(&folder.runs("--sweep workers=1..2")[0]).contains("--slots-per-worker"));
}

#[test]
fn a_deadline_finds_the_fewest_workers() {
    let folder = twelve_tasks();
    let retry = "-D restart-strategy.type=fixed-delay";
    let cases = [
        ("30min", 4),
        ("29min", 6),
        ("10min", 12),
        ("2h", 1),
        ("30min --slots-per-worker 3", 2),
        (&format!("30min --fail 3@1s {retry}"), 5),
    ];
    for (flags, workers) in cases {
        let run = folder.run(&format!("--deadline {flags}"));
        assert_eq!(numbers(&run, ["workers", "deadline/fewest_workers"]), [workers; 2], "{flags}");
    }
    assert!(folder.text("--deadline 30min").contains("meet the deadline of 30 min: 4."));
    assert!(folder.text("--deadline 9min").contains("No number of workers meets"));
    assert!(folder.run("--deadline 1h --fail 1@1s")["deadline"]["fewest_workers"].is_null());
    assert_eq!(Folder::samples().run("sequential-jobs.jsonl --deadline 1min")["workers"], 2);

    for flags in ["--workers 2", "--sweep workers=1,2", "--elastic"] {
        assert!(folder.refusal(&format!("--deadline 1h {flags}")).contains("--deadline"));
    }
    assert!(Folder::samples().refusal("explain.txt --deadline 1h").contains("needs a batch job"));
}
