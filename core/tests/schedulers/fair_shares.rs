//! Several jobs on one pool.

use slotwheel::graph::Exchange;
use slotwheel::job::{JobOptions, RestartStrategy};
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, AnyScheduler, DefaultScheduler};

use crate::cluster::{Cluster, JobRef, secs};
use crate::graphs::{first, fixed, open, shuffle, stage, streaming};

/// The default cooldown and stabilization, one after the other.
const RESCALE: std::time::Duration = secs(90);

fn reactive(cluster: &mut Cluster, weight: u32) -> JobRef {
    cluster.try_submit(&streaming(open()), Adaptive::reactive(), weight, JobOptions::new()).unwrap()
}

#[test]
fn reactive_jobs_of_weights_1_and_3_settle_at_a_quarter_and_three_quarters() {
    let (mut cluster, _) = Cluster::with_workers([4; 4]);
    let jobs = [1, 3].map(|weight| reactive(&mut cluster, weight));
    cluster.advance(RESCALE);
    assert_eq!(jobs.map(|job| cluster[job].slots()), [4, 12]);

    cluster.add_worker(8);
    cluster.advance(RESCALE);
    assert_eq!(jobs.map(|job| cluster[job].slots()), [6, 18]);
    cluster.advance(secs(86_400));
    assert_eq!(jobs.map(|job| cluster[job].starts(first(0))), [3, 2], "they stay settled");
}

#[test]
fn an_adaptive_job_shrinks_for_a_newcomer_and_grows_when_it_leaves() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let elastic = reactive(&mut cluster, 1);
    let newcomer = cluster.submit(&streaming(fixed(3)), DefaultScheduler::new());
    assert_eq!([elastic, newcomer].map(|job| cluster[job].slots()), [8, 0]);
    cluster.advance(RESCALE);
    assert_eq!([elastic, newcomer].map(|job| cluster[job].slots()), [5, 3]);

    cluster[newcomer].job.cancel();
    cluster.settle();
    cluster.advance(RESCALE);
    assert_eq!(cluster[elastic].slots(), 8);
}

#[test]
fn an_adaptive_job_keeps_its_lower_bound() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let bounded = cluster.submit(&streaming(fixed(8).with_min_parallelism(6)), Adaptive::new());
    let heavy = reactive(&mut cluster, 100);
    cluster.advance(RESCALE);
    assert_eq!([bounded, heavy].map(|job| cluster[job].slots()), [6, 2]);
}

#[test]
fn a_batch_job_yields_as_its_tasks_end() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let [old, new] = [(); 2].map(|()| cluster.submit(&stage(100), AdaptiveBatch::new()));
    for (index, held) in (0..).zip([7, 6, 5, 4, 4, 4]) {
        assert_eq!(cluster.finish(old, |task| task == first(index)), 1);
        assert_eq!([old, new].map(|job| cluster[job].slots()), [held, 8 - held]);
    }
    assert_eq!(cluster[old].canceled, []);
}

#[test]
fn a_batch_job_and_an_adaptive_one_make_room_for_each_other() {
    for batch_first in [true, false] {
        let (mut cluster, _) = Cluster::with_workers([8]);
        let early = (!batch_first).then(|| reactive(&mut cluster, 1));
        let batch = cluster.submit(&stage(100), AdaptiveBatch::new());
        let elastic = early.unwrap_or_else(|| reactive(&mut cluster, 1));
        cluster.advance(secs(1000));
        cluster.finish(batch, |_| true);
        assert_eq!([batch, elastic].map(|job| cluster[job].slots()), [4, 4], "{batch_first}");
    }
}

#[test]
fn a_fixed_streaming_job_is_never_preempted() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let incumbent = cluster.submit(&streaming(fixed(6)), DefaultScheduler::new());
    let heavy = reactive(&mut cluster, 100);
    cluster.advance(secs(86_400));
    assert_eq!([incumbent, heavy].map(|job| cluster[job].slots()), [6, 2]);
    assert_eq!(cluster[incumbent].canceled, []);
}

#[test]
fn a_job_whose_share_falls_before_it_has_started_asks_for_less() {
    let (mut cluster, _) = Cluster::with_workers([12]);
    let jobs = [(); 3].map(|()| reactive(&mut cluster, 1));
    cluster.advance(RESCALE);
    assert_eq!(jobs.map(|job| cluster[job].slots()), [4; 3]);
    assert_eq!(cluster[jobs[1]].starts(first(0)), 1);
}

#[test]
fn a_newcomer_outwaits_a_job_that_is_slow_to_shrink() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let slow = cluster.submit(&streaming(open()), Adaptive::reactive().cooldown(secs(3600)));
    let newcomer = reactive(&mut cluster, 1);
    cluster.advance(secs(3600));
    assert_eq!([slow, newcomer].map(|job| cluster[job].slots()), [4, 4]);
}

#[test]
fn a_streaming_job_that_loses_a_slot_gets_the_next_that_a_busy_batch_job_frees() {
    let schedulers: [AnyScheduler; 2] = [DefaultScheduler::new().into(), Adaptive::new().into()];
    for scheduler in schedulers {
        let (mut cluster, _) = Cluster::with_workers([1; 30]);
        let wide = || fixed(10).with_min_parallelism(10);
        let stream = cluster.submit(&shuffle(wide(), wide(), Exchange::Pipelined), scheduler);
        let batches = [(); 10].map(|()| cluster.submit(&stage(100), DefaultScheduler::new()));
        assert_eq!(cluster[stream].live.len(), 20);

        cluster.lose_worker(cluster[stream].deployed[0].worker());
        cluster.advance(secs(20));
        assert_eq!(cluster[stream].live.len(), 0, "every other slot is busy");
        let task = cluster[batches[0]].deployed[0].task();
        cluster.finish(batches[0], |other| other == task);
        assert_eq!(cluster[stream].live.len(), 20);
    }
}

#[test]
fn jobs_that_hold_alike_take_turns() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let jobs = [(); 3].map(|()| cluster.submit(&stage(100), AdaptiveBatch::new()));
    for round in 0..30 {
        cluster.finish(jobs[round % 3], |_| true);
    }
    let started = jobs.map(|job| cluster[job].deployed.len());
    assert!(started.iter().all(|tasks| tasks.abs_diff(started[0]) <= 2), "{started:?}");
}

#[test]
fn a_batch_newcomer_outwaits_a_job_that_owes_it_slots() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    cluster.submit(&streaming(open()), Adaptive::reactive().cooldown(secs(3600)));
    let no_restarts = JobOptions::new().restart_strategy(RestartStrategy::none());
    let newcomer = cluster.try_submit(&stage(2), AdaptiveBatch::new(), 1, no_restarts).unwrap();
    cluster.advance(secs(3600));
    assert_eq!(cluster[newcomer].slots(), 2);
}
