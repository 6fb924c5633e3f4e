//! The HTML reports, and names from the input.

use crate::command::{Folder, job};

fn assert_stands_alone(page: &str) {
    for fetcher in ["<script", "<link", "<img", "src=\"", "href=", "url(", "@import", "NaN"] {
        assert!(!page.contains(fetcher), "{fetcher}");
    }
}

#[test]
fn names_stay_text() {
    let name = r#""</title><script>alert(1)</script>\u001b[2J\u009b\u202e\n""#;
    let vertex = format!("name = {name}, parallelism = 2");
    let folder = Folder::with(format!("name = {name}\n{}", job("batch", &[&vertex])));
    let outputs = [
        folder.text("--fail 1@1s --report out"),
        folder.text("--fail 1@1s --json"),
        folder.read("out"),
        Folder::with(format!("{name} = 1\n{}", job("batch", &[]))).refusal(""),
    ];
    for output in &outputs {
        assert!(
            output.contains("alert(1)") && !output.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{output}"
        );
    }
    assert_stands_alone(&outputs[2]);
    assert!(folder.run("")["jobs"][0]["name"].as_str().unwrap().ends_with("\u{9b}\u{202e}\n"));
}

#[test]
fn a_small_run_has_a_bar_for_each_attempt_and_its_events() {
    let folder = Folder::with(include_str!("../../examples/click-stream.toml"));
    let run = folder.run("--scheduler adaptive --fail 2@2min --report out");
    let page = folder.read("out");
    assert_eq!(run["attempts"], page.matches("<rect").count());
    for event in
        ["worker 2 lost", "click-stream restarts in", "rescales sessions from 12 to 8", "12 → 8"]
    {
        assert!(page.contains(event), "{event}");
    }
}

#[test]
fn a_large_run_makes_a_small_report() {
    let vertices = (0..10).map(|id| format!("name = 'v{id}', parallelism = 1000"));
    let vertices = Vec::from_iter(vertices);
    let folder = Folder::with(job("batch", &Vec::from_iter(vertices.iter().map(String::as_str))));
    folder.text("--workers 20 --slots-per-worker 8 --report out");
    let page = folder.read("out");
    assert!(page.len() < 300_000, "{} bytes", page.len());
    assert_eq!(page.matches("class=\"cells c").count(), 10);
    assert_stands_alone(&page);
}

#[test]
fn bench_draws_costs_and_percentiles() {
    let folder = Folder::with("");
    for (sizes, curves) in [("100", 1), ("100,200", 2)] {
        let flags = "--only hot --subjects slotwheel --threads 1 --repetitions 1 --sample-ms 1";
        assert!(
            folder.command(&format!("bench {flags} --slots {sizes} --report out")).status.success()
        );
        let page = folder.read("out");
        assert!(page.contains("Cost against size") && page.contains("p99.99"));
        assert_eq!(page.matches("class=\"curve c0\"").count(), curves);
        assert_stands_alone(&page);
    }
}
