use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, VertexId};
use slotwheel::job::{JobOptions, Outcome, Produced, Report};
use slotwheel::scheduler::{Adaptive, BoundsError};
use slotwheel::{Mode, Profile, Resources};

use crate::cluster::{Cluster, JobRef, secs};
use crate::graphs::{FIRST, SECOND, first, fixed, graph, open, shuffle, stage, streaming};

/// A job running as one task of at most two, past its cooldown, when a second slot arrives.
fn about_to_grow(scheduler: Adaptive) -> (Cluster, JobRef) {
    let (mut cluster, _) = Cluster::with_workers([1]);
    let scheduler = scheduler.checkpoint_interval(secs(100));
    let job = cluster.try_submit(&streaming(fixed(2)), scheduler, 1, JobOptions::new()).unwrap();
    cluster.advance(secs(60));
    cluster.add_worker(1);
    assert_eq!(cluster[job].running(), [1]);
    (cluster, job)
}

#[test]
fn a_job_follows_its_workers_from_submission_to_its_end() {
    let (mut cluster, [lost, _]) = Cluster::with_workers([2, 2]);
    let job = cluster.submit(&shuffle(fixed(3), fixed(6), Exchange::Pipelined), Adaptive::new());
    cluster.advance(secs(9));
    assert_eq!(cluster[job].running(), [0, 0], "it holds out for all six slots");
    cluster.advance(secs(1));
    assert_eq!(cluster[job].running(), [3, 4]);

    cluster.report(job, Report::CheckpointCompleted(7));
    cluster.lose_worker(lost);
    assert_eq!(cluster[job].running(), [0, 0]);
    cluster.advance(secs(11));
    assert_eq!(cluster[job].running(), [2, 2]);
    assert!(cluster[job].live.values().all(|task| task.checkpoint() == Some(7)));

    cluster.add_worker(8);
    cluster.advance(secs(29));
    assert_eq!(cluster[job].running(), [2, 2], "it is cooling down");
    cluster.advance(secs(1));
    assert_eq!((cluster[job].running(), cluster[job].slots()), (vec![3, 6], 6));
    assert_eq!(cluster[job].attempts(first(0))[0].attempt().number(), 2);

    cluster.run_to_end(job, |_, _| Produced::new());
    assert_eq!(cluster.pool.counts().free, 10);
}

#[test]
fn with_its_desired_slots_a_job_starts_and_restarts_without_waiting() {
    let (mut cluster, _) = Cluster::with_workers([4]);
    let job = cluster.submit(&streaming(fixed(2)), Adaptive::new());
    let attempt = cluster[job].attempts(first(0))[0].attempt();
    cluster.report(job, Report::Failed(attempt, "out of memory".into()));
    assert_eq!(cluster[job].running(), [0], "even unconnected tasks restart together");
    cluster.advance(secs(1));
    assert_eq!(cluster[job].running(), [2]);
}

#[test]
fn too_few_slots_fail_the_job_at_the_wait_timeout() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let job = cluster.submit(&streaming(fixed(8).with_min_parallelism(3)), Adaptive::new());
    cluster.advance(secs(299));
    assert_eq!(cluster[job].outcome, None);
    cluster.advance(secs(1));
    let Some(Outcome::Failed(failure)) = &cluster[job].outcome else { panic!("it must fail") };
    assert!(failure.to_string().contains("at least 3 slots"), "{failure}");
}

#[test]
fn the_wait_timeout_cuts_the_stabilization_short() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let job = cluster.submit(&streaming(fixed(8)), Adaptive::new().wait_timeout(secs(3)));
    cluster.advance(secs(3));
    assert_eq!(cluster[job].running(), [2]);
}

#[test]
fn reactive_mode_waits_for_ever_and_takes_all_up_to_the_max_parallelism() {
    let mut cluster = Cluster::new();
    let job = cluster.submit(&streaming(fixed(1).with_max_parallelism(12)), Adaptive::reactive());
    cluster.advance(secs(86_400));
    let worker = cluster.add_worker(5);
    assert_eq!(cluster[job].running(), [5]);
    cluster.lose_worker(worker);
    cluster.advance(secs(86_400));
    cluster.add_worker(20);
    assert_eq!(cluster[job].running(), [12]);
    let refused = cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, [(FIRST, 1..=2)]));
    assert_eq!(refused, Err(BoundsError::Reactive));
}

#[test]
fn a_rescale_waits_for_a_checkpoint_and_needs_no_restart_strategy() {
    let (mut cluster, job) = about_to_grow(Adaptive::new());
    cluster.advance(secs(99));
    assert_eq!(cluster[job].running(), [1]);
    cluster.report(job, Report::CheckpointCompleted(4));
    let restored: Vec<_> = cluster[job].live.values().map(|task| task.checkpoint()).collect();
    assert_eq!(restored, [Some(4); 2]);
}

#[test]
fn a_rescale_stops_waiting_after_failed_checkpoints() {
    let (mut cluster, job) = about_to_grow(Adaptive::new().max_checkpoint_failures(3));
    for (checkpoint, expected) in [(5, 1), (6, 1), (6, 1), (5, 1), (7, 2)] {
        cluster.report(job, Report::CheckpointFailed(checkpoint));
        assert_eq!(cluster[job].running(), [expected]);
    }
}

#[test]
fn a_rescale_stops_waiting_after_three_checkpoint_intervals() {
    let (mut cluster, job) = about_to_grow(Adaptive::new());
    cluster.advance(secs(299));
    assert_eq!(cluster[job].running(), [1]);
    cluster.advance(secs(1));
    assert_eq!(cluster[job].running(), [2]);
}

/// FLINK-40379
#[test]
fn a_rescale_waits_for_a_slot_that_comes_back_late_and_restarts_once() {
    let (mut cluster, job) = about_to_grow(Adaptive::new());
    cluster[job].confirms = false;
    cluster.report(job, Report::CheckpointCompleted(1));
    cluster.advance(secs(40));
    assert_eq!(cluster[job].deployed.len(), 1, "nothing starts on the one free slot");

    cluster.report(job, Report::Canceled(cluster[job].canceled[0].1));
    cluster.advance(secs(3600));
    assert_eq!((cluster[job].running(), cluster[job].starts(first(0))), (vec![2], 2));
}

#[test]
fn a_job_stops_with_a_savepoint_and_resumes_at_another_parallelism() {
    let (mut cluster, job) = about_to_grow(Adaptive::new());
    let request = cluster[job].job.stop_with_savepoint().unwrap();
    cluster.advance(secs(600));
    assert_eq!(cluster[job].canceled, [], "no rescale disturbs the savepoint");
    cluster.report(job, Report::SavepointCompleted { request, checkpoint: 9 });
    cluster.finish(job, |_| true);
    assert_eq!(cluster[job].outcome, Some(Outcome::Stopped { checkpoint: 9 }));

    let options = JobOptions::new().resume_from(9);
    let job = cluster.try_submit(&streaming(fixed(2)), Adaptive::new(), 1, options).unwrap();
    assert_eq!(
        cluster[job].live.values().map(|t| t.checkpoint()).collect::<Vec<_>>(),
        [Some(9); 2]
    );
}

#[test]
fn a_rescale_that_a_savepoint_held_up_happens_when_that_fails() {
    let (mut cluster, job) = about_to_grow(Adaptive::new());
    let request = cluster[job].job.stop_with_savepoint().unwrap();
    cluster.advance(secs(600));
    cluster.report(job, Report::SavepointFailed { request });
    assert_eq!(cluster[job].running(), [2]);
}

#[test]
fn new_bounds_rescale_a_running_job_and_bad_ones_change_nothing() {
    let (mut cluster, _) = Cluster::with_workers([6]);
    let graph = shuffle(fixed(4).with_max_parallelism(5), fixed(4), Exchange::Pipelined);
    let job = cluster.submit(&graph, Adaptive::new().cooldown(secs(0)));
    cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, [(SECOND, 1..3)])).unwrap();
    assert_eq!(cluster[job].running(), [4, 2]);
    cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, [(FIRST, 2..)])).unwrap();
    assert_eq!(cluster[job].running(), [5, 2]);

    let stranger = VertexId::from_index(2);
    for (vertex, lower, upper) in [(FIRST, 0, 3), (FIRST, 3, 2), (FIRST, 1, 6), (stranger, 1, 1)] {
        let bounds = [(SECOND, 1..=1), (vertex, lower..=upper)];
        assert!(cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, bounds)).is_err());
        assert_eq!(cluster.with_adaptive(job, |s, _| s.bounds(SECOND)), Some(1..=2));
    }
}

#[test]
fn a_job_runs_on_until_it_can_meet_higher_lower_bounds() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let job = cluster.submit(&streaming(fixed(2)), Adaptive::new());
    cluster.with_adaptive(job, |s, cx| s.set_bounds(cx, [(FIRST, 4..=4)])).unwrap();
    cluster.advance(secs(3600));
    assert_eq!((cluster[job].running(), cluster[job].canceled.len()), (vec![2], 0));
    cluster.add_worker(2);
    assert_eq!(cluster[job].running(), [4]);
}

#[test]
fn each_group_is_as_wide_as_the_slots_of_its_profile() {
    let [cpu, gpu] = ["cpu", "gpu"].map(|kind| Profile::from(Resources::new().with_extra(kind, 1)));
    let mut cluster = Cluster::new();
    let mut graph = JobGraph::builder("inference", JobType::Streaming);
    for (profile, slots) in [(cpu, 5), (gpu, 2)] {
        cluster.add_worker_of(profile.clone(), slots);
        let group = graph.sharing_group("group", profile);
        graph.vertex(open().with_sharing_group(group));
    }
    let job = cluster.submit(&graph.build().unwrap(), Adaptive::reactive());
    assert_eq!(cluster[job].running(), [5, 2]);
}

#[test]
fn failures_that_find_no_task_started_make_one_restart() {
    let (mut cluster, _) = Cluster::with_workers([]);
    let job = cluster.submit(&streaming(fixed(2)), Adaptive::new());
    for number in [1, 2] {
        cluster.report(job, Report::GlobalFailure { number, cause: "oops".into() });
    }
    cluster.add_worker(2);
    cluster.advance(secs(1));
    assert_eq!((cluster[job].running(), &cluster[job].outcome), (vec![2], &None));
}

#[test]
fn graphs_that_it_cannot_run_are_refused() {
    let blocking = [(0, 1, Partitioning::Hash, Exchange::Blocking)];
    for (graph, reason) in [
        (stage(1), "only streaming jobs"),
        (graph(JobType::Streaming, [fixed(1), fixed(1)], &blocking), "needs pipelined edges"),
        (streaming(open()), "\"open\" has no parallelism"),
    ] {
        let message = Cluster::refusal(&graph, Adaptive::new());
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_declared_pool_asks_for_what_the_job_desires() {
    let mut cluster = Cluster::in_mode(Mode::Declared);
    let job = cluster.submit(&streaming(fixed(4)), Adaptive::new());
    assert_eq!(cluster.missing_slots, 4);
    let lost = cluster.add_worker(3);
    cluster.advance(secs(10));
    assert_eq!((cluster[job].running(), cluster.missing_slots), (vec![3], 1));

    cluster.lose_worker(lost);
    cluster.add_worker(4);
    cluster.advance(secs(1));
    assert_eq!((cluster[job].running(), cluster.missing_slots), (vec![4], 0));
}
