use slotwheel::graph::{Exchange, JobGraph, JobType};
use slotwheel::job::{AttemptId, Deployment, JobOptions, Outcome, Produced, Report};
use slotwheel::scheduler::{AdaptiveBatch, HybridStart, SlowTaskDetector, Speculative};

use crate::cluster::{Cluster, JobRef, secs};
use crate::graphs::{EDGE, FIRST, SECOND, first, fixed, graph, open, second, shuffle, stage};

/// Finishes every task of the first vertex but task 0 after 10 s, and waits until that is slow.
fn straggle(cluster: &mut Cluster, job: JobRef) {
    cluster.advance(secs(10));
    while cluster.finish(job, |task| task.vertex() == FIRST && task != first(0)) > 0 {}
    cluster.advance(secs(49));
    assert_eq!(cluster[job].starts(first(0)), 1, "below the lower bound nothing is slow");
    cluster.advance(secs(1));
}

/// The slow attempt and the one that races it.
fn race(graph: &JobGraph) -> (Cluster, JobRef, [Deployment; 2]) {
    let (mut cluster, _) = Cluster::with_workers([2, 2]);
    let job = cluster.submit(graph, Speculative::default());
    straggle(&mut cluster, job);
    let attempts: [Deployment; 2] = cluster[job].attempts(first(0)).try_into().unwrap();
    assert_ne!(attempts[0].worker(), attempts[1].worker());
    (cluster, job, attempts)
}

fn canceled(cluster: &Cluster, job: JobRef) -> Vec<AttemptId> {
    cluster[job].canceled.iter().map(|&(_, attempt)| attempt).collect()
}

#[test]
fn whichever_attempt_finishes_first_wins_and_the_other_is_canceled() {
    for winner in [0, 1] {
        let (mut cluster, job, attempts) = race(&stage(4));
        cluster.report(job, Report::Finished(attempts[winner].attempt(), Produced::new()));
        assert_eq!(canceled(&cluster, job), [attempts[1 - winner].attempt()]);
        assert_eq!(cluster[job].outcome, Some(Outcome::Finished));
        assert_eq!(cluster.pool.counts().leased, 0);
    }
}

#[test]
fn of_two_attempts_that_finish_at_once_only_one_result_counts() {
    let (mut cluster, job, [slow, quick]) = race(&shuffle(fixed(4), open(), Exchange::Blocking));
    for (task, mebibytes) in [(quick, 32), (slow, 1024)] {
        let produced = Produced::new().with_bytes(EDGE, mebibytes << 20);
        cluster[job].handle(Report::Finished(task.attempt(), produced));
    }
    cluster.settle();
    assert_eq!(cluster[job].job.result(first(0)), Some((quick.attempt(), quick.worker())));
    assert_eq!(cluster[job].parallelism(SECOND), Some(2));
    cluster.run_to_end(job, |_, _| Produced::new());
}

#[test]
fn a_hybrid_producer_restarts_if_its_only_other_attempt_has_no_slot() {
    let (mut cluster, _) = Cluster::with_workers([1; 4]);
    let job =
        cluster.submit(&shuffle(fixed(4), fixed(3), Exchange::HybridFull), Speculative::default());
    cluster.advance(secs(10));
    cluster.finish(job, |task| task != first(0));
    cluster.advance(secs(50));
    assert_eq!(cluster[job].job.context().attempts(first(0)).count(), 2);
    assert_eq!(cluster[job].running(), [1, 3], "the consumers have the other slots");

    let slow = cluster[job].attempts(first(0))[0].worker();
    cluster.lose_worker(slow);
    cluster.advance(secs(1));
    assert_eq!(cluster[job].running(), [1, 2], "the producer has its slot first");
}

#[test]
fn losing_the_worker_of_one_attempt_leaves_the_other_to_finish() {
    for lost in [0, 1] {
        let (mut cluster, job, attempts) = race(&stage(4));
        cluster.lose_worker(attempts[lost].worker());
        cluster.advance(secs(5));
        assert_eq!(cluster[job].attempts(first(0)), [attempts[1 - lost]]);
        cluster.run_to_end(job, |_, _| Produced::new());
        assert_eq!(canceled(&cluster, job), []);
    }
}

#[test]
fn losing_both_attempts_restarts_the_task() {
    let (mut cluster, job, attempts) = race(&stage(4));
    attempts.iter().for_each(|task| cluster.lose_worker(task.worker()));
    cluster.add_worker(1);
    cluster.advance(secs(1));
    cluster.run_to_end(job, |_, _| Produced::new());
    assert_eq!(cluster[job].starts(first(0)), 3);
}

#[test]
fn a_slow_worker_is_blocked_unless_that_is_turned_off() {
    for (block, slots) in [(secs(60), 3), (secs(0), 4)] {
        let (mut cluster, _) = Cluster::with_workers([2, 2]);
        let job = cluster.submit(&stage(4), Speculative::default().block_duration(block));
        straggle(&mut cluster, job);
        assert_eq!(cluster.pool.counts().slots, slots);
    }
}

#[test]
fn a_slow_task_is_topped_up_to_the_limit_unless_its_vertex_forbids_it() {
    for (allowed, attempts) in [(true, 3), (false, 1)] {
        let (mut cluster, _) = Cluster::with_workers([1; 5]);
        let graph = graph(JobType::Batch, [fixed(4).with_concurrent_attempts(allowed)], &[]);
        let job = cluster.submit(&graph, Speculative::default().max_concurrent_attempts(3));
        straggle(&mut cluster, job);
        cluster.advance(secs(600));
        assert_eq!(cluster[job].starts(first(0)), attempts);
    }
}

#[test]
fn a_task_with_more_to_read_may_take_longer() {
    let (mut cluster, _) = Cluster::with_workers([2, 2]);
    let job =
        cluster.submit(&shuffle(fixed(1), fixed(4), Exchange::Blocking), Speculative::default());
    let source = cluster[job].attempts(first(0))[0].attempt();
    let skewed = Produced::new().with_subpartition_bytes(EDGE, vec![2000, 100, 100, 100]);
    cluster.report(job, Report::Finished(source, skewed));
    cluster.advance(secs(10));
    cluster.finish(job, |task| task != second(0));
    cluster.advance(secs(289));
    assert_eq!(cluster[job].starts(second(0)), 1);
    cluster.advance(secs(1));
    assert_eq!(cluster[job].starts(second(0)), 2, "20 times the bytes, 1.5 times 10 s");
}

/// SPARK-49485
#[test]
fn spare_slots_on_the_slow_worker_do_not_hide_the_need_for_another() {
    let (mut cluster, [slow]) = Cluster::with_workers([2]);
    let job = cluster.submit(&stage(4), Speculative::default());
    straggle(&mut cluster, job);
    assert_eq!((cluster[job].starts(first(0)), cluster.missing_slots), (1, 1));

    let other = cluster.add_worker(1);
    let workers: Vec<_> = cluster[job].attempts(first(0)).iter().map(|t| t.worker()).collect();
    assert_eq!(workers, [slow, other]);
}

#[test]
fn a_further_attempt_that_never_gets_a_slot_does_no_harm() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let job = cluster.try_submit(&stage(4), Speculative::default(), 1, JobOptions::new()).unwrap();
    straggle(&mut cluster, job);
    cluster.advance(secs(1000));
    cluster.run_to_end(job, |_, _| Produced::new());
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let eager = AdaptiveBatch::new().hybrid_start(HybridStart::ProducersDeployed);
    let with = |detector| Speculative::default().detector(detector);
    for (scheduler, reason) in [
        (Speculative::new(eager), "finished producers"),
        (with(SlowTaskDetector::new().ratio(1.0)), "ratio"),
        (with(SlowTaskDetector::new().multiplier(f64::NAN)), "multiplier"),
    ] {
        assert!(Cluster::refusal(&stage(1), scheduler).contains(reason), "{reason}");
    }
}

#[test]
fn a_hybrid_consumer_is_never_sent_to_an_attempt_that_may_lose() {
    for exchange in [Exchange::HybridFull, Exchange::HybridSelective] {
        let (mut cluster, _) = Cluster::with_workers([1; 8]);
        let job = cluster.submit(&shuffle(fixed(4), fixed(3), exchange), Speculative::default());
        straggle(&mut cluster, job);
        let quick = cluster[job].attempts(first(0))[1];
        assert_eq!((cluster[job].running(), cluster[job].job.result(first(0))), (vec![2, 3], None));
        cluster.report(job, Report::Finished(quick.attempt(), Produced::new()));
        assert_eq!(cluster[job].job.result(first(0)), Some((quick.attempt(), quick.worker())));
    }
}

#[test]
fn a_task_whose_input_can_be_read_only_once_is_not_raced() {
    for (exchange, attempts) in [(Exchange::HybridFull, 2), (Exchange::HybridSelective, 1)] {
        let (mut cluster, _) = Cluster::with_workers([1; 8]);
        let job = cluster.submit(&shuffle(fixed(4), fixed(4), exchange), Speculative::default());
        cluster.advance(secs(10));
        while cluster.finish(job, |task| task != second(0)) > 0 {}
        cluster.advance(secs(120));
        assert_eq!(cluster[job].starts(second(0)), attempts);
    }
}

#[test]
fn the_loss_of_a_raced_result_counts_if_its_attempt_wins() {
    for (lost, winner) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (mut cluster, job, attempts) = race(&shuffle(fixed(4), fixed(1), Exchange::Blocking));
        cluster.report(job, Report::PartitionLost(EDGE, attempts[lost].attempt()));
        cluster.report(job, Report::Finished(attempts[winner].attempt(), Produced::new()));
        cluster.advance(secs(1));
        let running = if lost == winner { [1, 0] } else { [0, 1] };
        assert_eq!(cluster[job].running(), running, "{lost} is lost and {winner} wins");
    }
}

#[test]
fn a_huge_limit_adds_only_a_few_attempts_that_have_no_slot() {
    let (mut cluster, _) = Cluster::with_workers([2, 2]);
    let job = cluster.submit(&stage(4), Speculative::default().max_concurrent_attempts(u32::MAX));
    straggle(&mut cluster, job);
    cluster.advance(secs(30));
    let attempts = cluster[job].job.context().attempts(first(0)).count();
    assert_eq!((cluster[job].starts(first(0)), attempts), (3, 3 + 8));
}
