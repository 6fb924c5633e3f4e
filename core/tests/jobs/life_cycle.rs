//! How jobs and attempts begin and end.

use std::panic::{self, AssertUnwindSafe};

use slotwheel::graph::{JobGraph, JobType, Vertex, VertexId};
use slotwheel::job::{
    Action, Attempt, AttemptId, AttemptState, Failure, Job, JobOptions, JobState, Observer,
    Outcome, Produced, Report, Restart, SavepointError,
};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::time::Timestamp;

use crate::cluster::{Cluster, finish};
use crate::support::{BACKOFF, fail, keyed, restarting, shuffled, task};

#[test]
fn a_batch_job_runs_stage_by_stage_on_few_slots() {
    let mut cluster = Cluster::new(1, 3);
    let mut job = cluster.submit(shuffled(&[7, 2]), JobOptions::new());
    assert_eq!(cluster.run_to_end(&mut job), [3, 3, 1, 2]);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
    cluster.assert_all_free();
}

#[test]
fn an_open_parallelism_is_refused() {
    let mut graph = JobGraph::builder("open", JobType::Batch);
    graph.vertex(Vertex::new("join"));
    let client = Cluster::new(1, 1).pool.client(1);
    let error = Job::new(graph.build().unwrap(), DefaultScheduler::new(), client).unwrap_err();
    let expected = r#"vertex "join" has no parallelism, and this scheduler does not decide one"#;
    assert_eq!(error.to_string(), expected);
}

/// Ballista's issue 2418.
#[test]
fn a_canceled_job_returns_its_slots_for_the_next() {
    let mut cluster = Cluster::new(2, 8);
    let mut first = cluster.submit(shuffled(&[40, 4]), JobOptions::new());
    assert_eq!(cluster.step(&mut first).deployed.len(), 16);
    first.cancel();
    let canceled = cluster.step(&mut first).canceled;
    assert_eq!((first.state(), cluster.pool.counts().leased), (JobState::Canceling, 16));

    canceled.into_iter().for_each(|attempt| first.handle(Report::Canceled(attempt)));
    assert_eq!(cluster.step(&mut first).other, [Action::Ended(Outcome::Canceled)]);
    cluster.assert_all_free();
    let mut second = cluster.submit(keyed(&[16, 16]), JobOptions::new());
    assert_eq!(cluster.step(&mut second).deployed.len(), 32);
}

#[test]
fn a_dropped_job_returns_slots_that_it_holds_and_that_are_on_their_way() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(shuffled(&[10]), JobOptions::new());
    let deployed = cluster.step(&mut job).deployed;
    finish(&mut job, &deployed[..2]);
    cluster.run_driver();
    drop(job);
    cluster.assert_all_free();
}

#[test]
fn a_suspended_job_waits_for_nobody() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = cluster.submit(keyed(&[2]), JobOptions::new());
    cluster.step(&mut job);
    job.suspend();
    let step = cluster.step(&mut job);
    assert_eq!((step.canceled.len(), step.other), (2, vec![Action::Ended(Outcome::Suspended)]));
    cluster.assert_all_free();
}

#[test]
fn a_failure_that_may_not_restart_fails_the_job_with_its_cause() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = cluster.submit(keyed(&[2, 2]), JobOptions::new());
    let failed = cluster.step(&mut job).of(1, 1);
    fail(&mut job, failed);
    assert_eq!((job.state(), job.outcome()), (JobState::Failing, None));
    job.cancel();
    assert_eq!(cluster.settle(&mut job).canceled.len(), 3);
    let Some(Outcome::Failed(Failure::Task { attempt, cause, .. })) = job.outcome() else {
        panic!("{:?}", job.outcome())
    };
    assert_eq!((*attempt, cause.as_str()), (failed.attempt(), "out of memory"));
    cluster.assert_all_free();
}

#[test]
fn the_host_never_hears_of_an_attempt_canceled_before_it_was_polled() {
    let mut cluster = Cluster::new(1, 3);
    let mut job = cluster.submit(keyed(&[3]), JobOptions::new());
    cluster.run_driver();
    let Some(Action::Deploy(first)) = job.poll() else { panic!("nothing was deployed") };
    assert!(job.lease(first.attempt()).is_some_and(|lease| lease.slot() == first.slot()));
    job.cancel();
    let step = cluster.settle(&mut job);
    assert_eq!((step.deployed, step.canceled), (vec![], vec![first.attempt()]));
    cluster.assert_all_free();
}

#[test]
fn late_repeated_and_unknown_reports_change_nothing() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = cluster.submit(shuffled(&[2, 1]), restarting(1));
    let first = cluster.step(&mut job);
    finish(&mut job, &[first.of(0, 0)]);
    fail(&mut job, first.of(0, 1));
    let retry = cluster.after(BACKOFF, &mut job).of(0, 1);
    job.handle(Report::Running(retry.attempt()));
    job.handle(Report::Initializing(retry.attempt()));

    let strangers = [(task(0, 1), 9), (task(1, 0), 0), (task(0, 9), 0), (task(9, 0), 0)];
    let strangers = strangers.map(|(task, number)| AttemptId::new(task, number));
    for id in first.deployed.iter().map(|deployment| deployment.attempt()).chain(strangers) {
        job.handle(Report::Running(id));
        job.handle(Report::Failed(id, "late".into()));
        job.handle(Report::Finished(id, Produced::new()));
        job.handle(Report::Canceled(id));
    }
    assert!(cluster.step(&mut job).deployed.is_empty());
    let live: Vec<_> = job.context().live_attempts().map(|a| (a.id(), a.state())).collect();
    assert_eq!(live, [(retry.attempt(), AttemptState::Running)]);
    finish(&mut job, &[retry]);
    assert_eq!(cluster.run_to_end(&mut job), [1]);
}

#[test]
fn a_job_stops_with_a_savepoint_and_resumes_at_another_parallelism() {
    let mut cluster = Cluster::new(1, 4);
    let graph = keyed(&[2, 2]);
    let mut job = cluster.submit(graph.clone(), JobOptions::new());
    assert_eq!(job.stop_with_savepoint(), Err(SavepointError::NotRunning));
    let running = cluster.step(&mut job);
    let request = job.stop_with_savepoint().unwrap();
    let actions = cluster.step(&mut job).other;
    assert!(
        matches!(actions[..], [Action::TakeSavepoint { request: sent, .. }] if sent == request)
    );

    // The tasks' reports may overtake that of the savepoint.
    finish(&mut job, &running.deployed);
    assert_eq!(job.state(), JobState::Stopping);
    job.handle(Report::SavepointCompleted { request, checkpoint: 17 });
    assert_eq!(job.outcome(), Some(&Outcome::Stopped { checkpoint: 17 }));
    cluster.assert_all_free();

    let mut job =
        cluster.submit(graph.rescaled(|_, _| 4).unwrap(), JobOptions::new().resume_from(17));
    let deployed = cluster.step(&mut job).deployed;
    assert_eq!(
        Vec::from_iter(deployed.iter().map(|d| (d.parallelism(), d.checkpoint()))),
        [(4, Some(17)); 8]
    );
}

#[test]
fn a_job_runs_on_if_its_savepoint_fails_or_a_task_does() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = cluster.submit(keyed(&[2]), restarting(1));
    let running = cluster.step(&mut job);
    let first = job.stop_with_savepoint().unwrap();
    job.handle(Report::SavepointFailed { request: first });
    assert_eq!(job.state(), JobState::Running);

    let request = job.stop_with_savepoint().unwrap();
    job.handle(Report::SavepointCompleted { request: first, checkpoint: 1 });
    fail(&mut job, running.of(0, 0));
    assert_eq!(cluster.settle(&mut job).other.last(), Some(&Action::AbortSavepoint { request }));
    job.handle(Report::SavepointCompleted { request, checkpoint: 2 });
    assert_eq!(cluster.after(BACKOFF, &mut job).of(0, 0).checkpoint(), None);
    assert_eq!(job.state(), JobState::Running);

    let mut batch = cluster.submit(shuffled(&[1]), JobOptions::new());
    assert_eq!(batch.stop_with_savepoint(), Err(SavepointError::NotStreaming));
}

#[derive(Default)]
struct Log {
    lines: Vec<String>,
    panics: bool,
}

impl Observer for Log {
    fn on_job_state(&mut self, now: Timestamp, state: JobState) {
        self.lines.push(format!("{now} job {state}"));
    }

    fn on_attempt(&mut self, now: Timestamp, attempt: &Attempt) {
        assert!(!self.panics, "the observer is broken");
        self.lines.push(format!("{now} {} {:?}", attempt.id(), attempt.state()));
    }

    fn on_failure(&mut self, now: Timestamp, failure: &Failure, restart: Option<Restart>) {
        self.lines.push(format!("{now} {failure}, {:?}", restart.map(|restart| restart.delay)));
    }

    fn on_layout(&mut self, now: Timestamp, vertex: VertexId, parallelism: u32) {
        self.lines.push(format!("{now} vertex {} at {parallelism}", vertex.index()));
    }
}

fn observed(cluster: &Cluster, graph: JobGraph) -> Job<DefaultScheduler, Log> {
    let client = cluster.pool.client(1);
    Job::with_options(graph, DefaultScheduler::new(), client, restarting(1), Log::default())
        .unwrap()
}

#[test]
fn an_observer_hears_the_whole_story() {
    let mut cluster = Cluster::new(1, 1);
    let mut job = observed(&cluster, keyed(&[1]));
    let attempt = cluster.step(&mut job).of(0, 0).attempt();
    job.handle(Report::Initializing(attempt));
    job.handle(Report::Running(attempt));
    job.handle(Report::Failed(attempt, "disk full".into()));
    cluster.run_to_end(&mut job);
    let story = [
        "0.000s job running",
        "0.000s vertex 0 at 1",
        "0.000s 0.0#0 Scheduled",
        "0.000s 0.0#0 Deploying",
        "0.000s 0.0#0 Initializing",
        "0.000s 0.0#0 Running",
        "0.000s 0.0#0 Failed",
        "0.000s attempt 0.0#0 failed: disk full, Some(1s)",
        "0.000s job restarting",
        "10.000s job running",
        "10.000s 0.0#1 Scheduled",
        "10.000s 0.0#1 Deploying",
        "10.000s 0.0#1 Finished",
        "10.000s job finished",
    ];
    assert_eq!(job.observer().lines, story);
}

#[test]
fn a_job_outlives_its_observers_panic() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = observed(&cluster, shuffled(&[2, 2]));
    job.observer_mut().panics = true;
    assert!(panic::catch_unwind(AssertUnwindSafe(|| cluster.step(&mut job))).is_err());
    job.observer_mut().panics = false;
    assert_eq!(cluster.run_to_end(&mut job), [2, 2]);
    cluster.assert_all_free();
}
