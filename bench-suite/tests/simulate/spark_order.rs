//! What follows what in Spark, and what a task needs.

use serde_json::{Value, json};

use crate::command::{Folder, numbers, warnings};

/// A log with one executor. Its times are in seconds.
struct Log(Vec<Value>);

impl Log {
    fn new(cores: u32, properties: &Value) -> Self {
        let info = json!({"Total Cores": cores});
        Self(vec![
            json!({"Event": "SparkListenerEnvironmentUpdate", "Spark Properties": properties}),
            json!({"Event": "SparkListenerApplicationStart", "Timestamp": 0}),
            json!({"Event": "SparkListenerExecutorAdded", "Timestamp": 0, "Executor ID": "1", "Executor Info": info}),
        ])
    }

    fn job(mut self, (start, end): (u64, u64), stages: &[Value]) -> Self {
        let (id, pool) = (self.0.len(), json!({"spark.scheduler.pool": stages[0]["Pool"]}));
        self.0.extend([
            json!({"Event": "SparkListenerJobStart", "Job ID": id, "Submission Time": start * 1000, "Stage Infos": stages, "Properties": pool}),
            json!({"Event": "SparkListenerJobEnd", "Job ID": id, "Completion Time": end * 1000}),
        ]);
        self
    }

    fn attempt(
        mut self,
        (stage, run, index): (u32, u32, u32),
        (start, end): (u64, u64),
        reason: &str,
    ) -> Self {
        let info = json!({"Index": index, "Launch Time": start * 1000, "Finish Time": end * 1000});
        self.0.push(json!({
            "Event": "SparkListenerTaskEnd", "Stage ID": stage, "Stage Attempt ID": run,
            "Task End Reason": {"Reason": reason}, "Task Info": info,
        }));
        self
    }

    fn tasks(self, stage: u32, count: u32, span: (u64, u64)) -> Self {
        (0..count).fold(self, |log, index| log.attempt((stage, 0, index), span, "Success"))
    }

    fn folder(&self) -> Folder {
        Folder::with(String::from_iter(self.0.iter().map(|event| format!("{event}\n"))))
    }
}

fn stage(id: u32, parents: &[u32]) -> Value {
    json!({"Stage ID": id, "Parent IDs": parents})
}

fn time(run: &Value) -> u64 {
    numbers(run, ["makespan_ms"])[0] / 1000
}

#[test]
fn a_job_follows_those_that_had_ended() {
    let runs = Folder::samples().runs("sequential-jobs.jsonl --sweep workers=1,2,4");
    assert_eq!(Vec::from_iter(runs.iter().map(time)), [120, 60, 30]);
    // Its eight tasks of a minute take four on two slots.
    let run = Folder::samples().run("skipped-stage.jsonl --workers 1 --slots-per-worker 2");
    assert_eq!(
        numbers(&run, ["jobs/0/end_ms", "jobs/1/start_ms", "jobs/1/end_ms"]),
        [240_000, 240_000, 340_000]
    );
}

#[test]
fn the_drivers_gap_is_kept() {
    let log = Log::new(4, &json!({})).job((0, 11), &[stage(0, &[])]).tasks(0, 4, (0, 10));
    let folder = log.job((17, 27), &[stage(1, &[])]).tasks(1, 1, (17, 27)).folder();
    assert_eq!(numbers(&folder.run("--slots-per-worker 1"), ["jobs/1/arrival_ms"]), [47_000]);
    assert_eq!(folder.run("--workers 0")["jobs"][1]["cause"], "follows a job that never ended");
}

#[test]
fn a_reused_shuffle_links_jobs_that_overlap() {
    let writer = |id| json!({"Stage ID": id, "RDD Info": [{"RDD ID": 7}, {"RDD ID": 6}]});
    // Under its own id, or under a new one.
    for id in [0, 2] {
        let log = Log::new(4, &json!({})).job((0, 30), &[writer(0), stage(1, &[0])]);
        let log = log.tasks(0, 4, (0, 10)).tasks(1, 1, (10, 30));
        let log = log.job((11, 16), &[writer(id), stage(3, &[id])]).tasks(3, 1, (11, 16));
        let run = log.folder().run("--slots-per-worker 3");
        assert_eq!(numbers(&run, ["jobs/1/arrival_ms", "jobs/1/start_ms"]), [11_000, 20_000]);
    }
}

#[test]
fn earlier_jobs_go_first_within_a_pool() {
    for (mode, end_of_first) in [("FIFO", 20_000), ("FAIR", 30_000)] {
        let log = Log::new(16, &json!({"spark.scheduler.mode": mode}));
        let log = log.job((0, 10), &[stage(0, &[])]).tasks(0, 8, (0, 10));
        let log = log.job((1, 11), &[json!({"Stage ID": 1, "Pool": "a.b"})]).tasks(1, 8, (1, 11));
        assert_eq!(
            numbers(&log.folder().run("--slots-per-worker 4"), ["jobs/0/end_ms"]),
            [end_of_first]
        );
    }
}

#[test]
fn a_retry_follows_its_failure() {
    assert_eq!(
        numbers(&Folder::samples().run("retries.jsonl"), ["busy_ms", "attempts"]),
        [180_000, 3]
    );

    let log = Log::new(4, &json!({})).job((0, 15), &[stage(0, &[])]);
    let log =
        log.attempt((0, 0, 0), (0, 5), "ExceptionFailure").attempt((0, 0, 0), (5, 15), "Success");
    let log = log.attempt((0, 0, 1), (0, 7), "Success").attempt((0, 0, 2), (0, 9), "Success");
    // On two slots, the third task takes the slot of the failure, and the retry the next.
    let runs = log.folder().runs("--sweep slots-per-worker=1,2,3");
    assert_eq!(Vec::from_iter(runs.iter().map(time)), [31, 17, 15]);
}

#[test]
fn a_stage_runs_again_after_its_output_was_missed() {
    let log =
        Log::new(2, &json!({})).job((0, 32), &[stage(0, &[]), stage(1, &[0])]).tasks(0, 2, (0, 10));
    let log =
        log.attempt((1, 0, 0), (10, 12), "FetchFailed").attempt((0, 1, 0), (12, 22), "Success");
    let run = log.attempt((1, 1, 0), (22, 32), "Success").folder().run("--workers 9");
    assert_eq!((time(&run), warnings(&run)), (32, String::new()));
}

#[test]
fn a_lost_worker_costs_only_its_own_tasks_and_output() {
    let log = |properties| {
        let log = Log::new(8, &properties).job((0, 20), &[stage(0, &[]), stage(1, &[0])]);
        log.tasks(0, 4, (0, 10)).tasks(1, 8, (10, 20)).folder()
    };
    let flags = "--workers 4 --slots-per-worker 1 --fail 1@25s";
    // Seven of the eight are done by 30 s. Then one task of each stage is left.
    let run = log(json!({})).run(flags);
    assert_eq!((run["state"].as_str(), time(&run)), (Some("finished"), 50));
    assert_eq!(
        log(json!({})).run("--workers 9 --slots-per-worker 1 --fail 1-8@5s")["state"],
        "finished"
    );
    assert!(
        log(json!({"spark.task.maxFailures": "1"})).text(flags).contains("spark.task.maxFailures")
    );
}

#[test]
fn tasks_need_the_cpus_of_their_profile() {
    let run = Folder::samples().run("half-cpu.jsonl");
    assert_eq!(
        numbers(&run, ["tasks", "slot_seconds/used", "slot_seconds/spare"]),
        [1, 60, 7 * 60]
    );

    let mut log = Log::new(4, &json!({}));
    for (id, cpus, start) in [(0, 1.0, 0), (1, 2.0, 20), (2, 0.5, 60)] {
        let needs = json!({"cpus": {"Amount": cpus}});
        log.0.push(json!({"Event": "SparkListenerResourceProfileAdded", "Resource Profile Id": id, "Task Resource Requests": needs}));
        let span = (start, start + 10);
        log =
            log.job(span, &[json!({"Stage ID": id, "Resource Profile Id": id})]).tasks(id, 8, span);
    }
    let run = log.folder().run("");
    let took = |job| {
        numbers(&run["jobs"][job], ["end_ms"])[0] - numbers(&run["jobs"][job], ["start_ms"])[0]
    };
    assert_eq!([0, 1, 2].map(took), [20_000, 40_000, 10_000]);
    assert_eq!(log.folder().run("--slots-per-worker 1")["jobs"][1]["state"], "failed");
}

#[test]
fn a_straggler_is_put_down_to_its_data_or_its_host() {
    let samples = Folder::samples();
    let runs = samples.runs("slow-host.jsonl --scheduler speculative --sweep stragglers=data,host");
    assert_eq!([time(&runs[0]), time(&runs[1])], [600, 80]);
    assert!(samples.text("slow-host.jsonl --scheduler speculative").contains("skewed data"));
}

#[test]
fn properties_that_are_not_modelled_get_a_warning() {
    let properties = json!({"spark.speculation": "true", "spark.task.resource.gpu.amount": "1", "spark.locality.wait": "0s"});
    let run =
        Log::new(1, &properties).job((0, 1), &[stage(0, &[])]).tasks(0, 1, (0, 1)).folder().run("");
    assert_eq!(warnings(&run).matches("is not modelled").count(), 2);
}

#[test]
fn a_log_that_cannot_be_replayed_unchanged_still_runs_on_other_workers() {
    let log = Log::new(u32::MAX, &json!({})).job((0, 1), &[stage(0, &[])]).tasks(0, 1, (0, 1));
    let run = log.folder().run("--workers 1 --slots-per-worker 2");
    assert_eq!(time(&run), 1);
    assert!(warnings(&run).contains("no unchanged replay"));
}
