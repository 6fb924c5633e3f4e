//! Replaying Spark event logs.

use serde_json::{Value, json};

use crate::command::{Folder, numbers};

/// Two executors of two slots. The second joins at 2 s and is removed at 11 s.
///
/// | job | arrives | stages, with the seconds of their attempts |
/// |---|---|---|
/// | 0 | 1 s | 0: 2, 2, 1, 1; then 1: 1 (failed), 3 |
/// | 1 | 10 s | 2: skipped; then 3: 2, 2, 2 |
/// | lost | 20 s | 4: 1 |
const LOG: &str = include_str!("files/spark.jsonl");
const FIGURES: [&str; 5] = ["tasks", "peak_slots", "makespan_ms", "busy_ms", "recorded_busy_ms"];

#[test]
fn a_log_is_replayed_on_its_executors() {
    let run = Folder::with(LOG).run("");
    assert_eq!((&run["state"], &run["warnings"]), (&json!("finished"), &json!([])));
    assert_eq!(numbers(&run, FIGURES), [10, 4, 21_000, 8000, 8000]);
    assert_eq!(
        numbers(&run, ["jobs/1/arrival_ms", "jobs/2/arrival_ms", "restarts"]),
        [10_000, 20_000, 0]
    );
    assert_eq!(
        numbers(&Folder::with(LOG).run("--workers 1 --slots-per-worker 1"), ["busy_ms"]),
        [17_000]
    );
}

#[test]
fn other_ways_of_saving_read_alike() {
    let clean = Folder::with(LOG).run("");
    let sorted = LOG.lines().map(|line| format!("{:#}\n\n", line.parse::<Value>().unwrap()));
    let windows = format!("\u{feff}{}", LOG.replace('\n', "\r\n"));
    let (head, tail) = LOG.as_bytes().split_at(1000);
    let forms = [
        String::from_iter(sorted).into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        [head, tail].map(|frame| zstd::encode_all(frame, 1).unwrap()).concat(),
    ];
    for form in forms {
        assert_eq!(Folder::with(form).run(""), clean);
    }
}

#[test]
fn a_running_application_is_replayed_as_far_as_it_goes() {
    let (head, tail) = LOG.as_bytes().split_at(LOG.rfind("Finish Time").unwrap());
    let [first, second] = [head, tail].map(|frame| zstd::encode_all(frame, 1).unwrap());
    for cut in [head.to_vec(), [&first, &second[..second.len() / 2]].concat()] {
        let folder = Folder::with(cut);
        assert_eq!(numbers(&folder.run(""), FIGURES), [9, 4, 12_000, 7000, 7000]);
        let warning = String::from_utf8(folder.command("simulate job").stderr).unwrap();
        assert!(warning.starts_with("warning: job: the log is cut off in line 20"), "{warning}");
    }
}

#[test]
fn damage_in_the_middle_is_not_taken_for_the_end() {
    let lines = Vec::from_iter(LOG.lines());
    for kept in [5, 9, lines[7].len() - 1] {
        let damaged = [&lines[..7], &[&lines[7][..kept]], &lines[8..]].concat().join("\n");
        assert!(
            Folder::with(damaged)
                .refusal("")
                .starts_with("error: job: line 8: invalid Spark event")
        );
    }
}

fn stage(id: usize, parents: &[usize]) -> Value {
    json!({"Stage ID": id, "Parent IDs": parents})
}

fn job_start(id: usize, at: u64, stages: &[Value]) -> Value {
    let event = "SparkListenerJobStart";
    json!({"Event": event, "Job ID": id, "Submission Time": at, "Stage Infos": stages})
}

fn task_end(stage: usize, launched: u64, finished: u64) -> Value {
    let info = json!({"Launch Time": launched, "Finish Time": finished});
    json!({"Event": "SparkListenerTaskEnd", "Stage ID": stage, "Task Info": info})
}

fn log(events: &[Value]) -> Folder {
    Folder::with(String::from_iter(events.iter().map(|event| format!("{event}\n"))))
}

#[test]
fn a_cycle_is_refused_even_across_jobs() {
    let jobs = [job_start(0, 0, &[stage(0, &[1])]), job_start(1, 5, &[stage(1, &[0])])];
    let folder = log(&[&jobs[..], &[task_end(0, 1, 2), task_end(1, 6, 7)]].concat());
    assert!(folder.refusal("").contains("is on a cycle"));
}

/// Random stages, whose parents may be in other jobs and whose job start may be lost.
#[test]
fn no_task_starts_before_its_parent_stages_end() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let pick = |id| Vec::from_iter((0..id).filter(|_| random.u8(..6) == 0));
        let parents = Vec::from_iter((0..24).map(pick));
        let mut events = Vec::new();
        for (id, parents) in parents.iter().enumerate() {
            let (info, at) = (stage(id, parents), id as u64 * 10);
            events.push(json!({"Event": "SparkListenerStageSubmitted", "Stage Info": info}));
            if id % 4 == 0 && random.u8(..4) > 0 {
                events.push(job_start(
                    id,
                    at,
                    &Vec::from_iter((id..id + 4).map(|id| stage(id, &[]))),
                ));
            }
            events.extend((0..random.u8(1..6)).map(|_| task_end(id, at, at + random.u64(1..900))));
        }
        for run in
            log(&events).runs("--sweep scheduler=default,adaptive-batch --sweep workers=1,7,200")
        {
            assert_eq!(run["state"], "finished");
            let jobs = run["jobs"].as_array().unwrap();
            let stages = || jobs.iter().flat_map(|job| job["vertices"].as_array().unwrap());
            let times = |id| {
                let stage = stages().find(|stage| stage["name"] == format!("stage {id}")).unwrap();
                numbers(stage, ["start_ms", "end_ms"])
            };
            for (id, parents) in parents.iter().enumerate() {
                for &parent in parents {
                    assert!(times(parent)[1] <= times(id)[0], "seed {seed}: {parent} before {id}");
                }
            }
        }
    }
}
