//! Predictions against real runs of Flink and Spark. `accuracy/record.py` makes the recordings.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::command::{Folder, numbers};

#[derive(Deserialize)]
struct Real {
    recorded: [u32; 2],
    predicted: [u32; 2],
    arguments: Vec<String>,
    state: String,
    /// From the submission of the first job.
    ends_ms: Vec<u64>,
}

#[test]
fn predictions_are_within_a_tenth_and_the_manual_shows_them() {
    let manual = include_str!("../../../docs/simulate.md");
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("accuracy/recordings");
    let mut missing = String::new();
    let mut cases = 0;
    for folder in fs::read_dir(recordings).unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let real: Real =
            serde_json::from_slice(&fs::read(folder.join("real.json")).unwrap()).unwrap();
        let run = Folder::copy_of(&folder).run(&real.arguments.join(" "));
        assert_eq!(
            (run["state"].as_str(), &run["warnings"]),
            (Some(&*real.state), &serde_json::json!([])),
            "{name}"
        );

        // Flink's times count from the submission, and Spark's from the start of the application.
        let [first, end] = numbers(&run, ["jobs/0/arrival_ms", "makespan_ms"]);
        let origin = if name.starts_with("spark") { first } else { 0 };
        let [took, predicted] =
            [*real.ends_ms.iter().max().unwrap(), end - origin].map(|it| it as f64 / 1000.0);
        let error = (predicted / took - 1.0) * 100.0;
        assert!(error.abs() <= 10.0, "{name}: {predicted} s for a real {took} s");
        for (job, &real_end) in real.ends_ms.iter().enumerate() {
            let [end] = numbers(&run, [&format!("jobs/{job}/end_ms")]);
            assert!((end - origin).abs_diff(real_end) as f64 <= took * 100.0, "{name}: job {job}");
        }

        let [from, to] =
            [real.recorded, real.predicted].map(|[workers, slots]| format!("{workers} × {slots}"));
        let figures = format!(
            "| {from} | {to} | {} | {took:.1} s | {predicted:.1} s | {error:+.1}% |",
            real.state
        );
        if !manual
            .lines()
            .any(|row| row.starts_with(&format!("| `{name}` |")) && row.ends_with(&figures))
        {
            missing += &format!("{name} {figures}\n");
        }
        cases += 1;
    }
    assert!(cases >= 8);
    assert!(missing.is_empty(), "docs/simulate.md should have:\n{missing}");
}
