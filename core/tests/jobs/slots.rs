//! How the default scheduler gets and shares slots.

use std::collections::HashSet;
use std::time::Duration;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::{Failure, JobOptions, JobState, Outcome};
use slotwheel::{Profile, Resources};

use crate::cluster::{Cluster, finish};
use crate::support::{BACKOFF, chain, keyed, parallel, restarting, shuffled, task};

const TIMEOUT: Duration = Duration::from_secs(60);

fn impatient() -> JobOptions {
    JobOptions::new().request_timeout(TIMEOUT)
}

#[test]
fn a_region_takes_all_its_slots_or_none() {
    let mut cluster = Cluster::new(1, 3);
    let mut job = cluster.submit(keyed(&[4, 2, 4]), JobOptions::new());
    assert!(cluster.step(&mut job).deployed.is_empty());
    cluster.assert_all_free();

    cluster.add_worker(3, Profile::Any);
    let deployed = cluster.step(&mut job).deployed;
    let slots: HashSet<_> = deployed.iter().map(|deployment| deployment.slot()).collect();
    assert_eq!((deployed.len(), slots.len(), cluster.pool.counts().leased), (10, 4, 4));
}

#[test]
fn a_job_that_can_never_get_enough_slots_says_so_at_the_timeout() {
    let pipelined = chain(JobType::Batch, &[8, 8], Partitioning::Hash, Exchange::Pipelined);
    for graph in [keyed(&[8, 8]), parallel(&[8, 8]), pipelined] {
        let mut cluster = Cluster::new(2, 3);
        let mut job = cluster.submit(graph, impatient());
        cluster.step(&mut job);
        cluster.after(TIMEOUT - Duration::from_millis(1), &mut job);
        assert_eq!(job.state(), JobState::Running);
        cluster.after(Duration::from_millis(1), &mut job);
        let Some(Outcome::Failed(failure)) = job.outcome() else { panic!("{job:?}") };
        assert_eq!(failure.to_string(), "the job needs 8 slots, but 6 exist");
        cluster.assert_all_free();
    }
}

#[test]
fn slots_that_another_job_holds_for_good_do_not_count() {
    let mut cluster = Cluster::new(1, 5);
    let mut first = cluster.submit(keyed(&[3, 3]), impatient());
    cluster.step(&mut first);
    let mut second = cluster.submit(keyed(&[4, 4]), impatient());
    cluster.after(TIMEOUT, &mut second);
    assert!(matches!(
        second.outcome(),
        Some(Outcome::Failed(Failure::TooFewSlots { needed: 4, existing: 2, .. }))
    ));
}

#[test]
fn tasks_wait_without_limit_for_slots_that_will_come_free() {
    let mut cluster = Cluster::new(1, 1);
    let mut job = cluster.submit(shuffled(&[2]), impatient());
    let first = cluster.step(&mut job);
    cluster.after(100 * TIMEOUT, &mut job);
    finish(&mut job, &first.deployed);
    assert_eq!(cluster.run_to_end(&mut job), [1]);
}

#[test]
fn a_streaming_job_waits_without_limit_for_the_slots_of_a_batch_job() {
    for graph in [keyed(&[2, 2]), parallel(&[2, 2])] {
        let mut cluster = Cluster::new(1, 2);
        let mut batch = cluster.submit(shuffled(&[2]), impatient());
        let running = cluster.step(&mut batch);
        let mut job = cluster.submit(graph, impatient());
        (0..5).for_each(|_| drop(cluster.after(TIMEOUT, &mut job)));
        finish(&mut batch, &running.deployed);
        assert_eq!(cluster.step(&mut job).deployed.len(), 4);
    }
}

#[test]
fn a_missing_profile_holds_up_only_its_own_group() {
    let gpu = Profile::from(Resources::new().with_extra("gpu", 1));
    let mut graph = JobGraph::builder("mixed", JobType::Batch);
    let group = graph.sharing_group("training", gpu.clone());
    graph.vertex(Vertex::new("train").with_parallelism(2).with_sharing_group(group));
    graph.vertex(Vertex::new("report").with_parallelism(1));

    let mut cluster = Cluster::new(0, 0);
    cluster.add_worker(2, Resources::new().with_cpu_millis(1000).into());
    let mut job = cluster.submit(graph.build().unwrap(), JobOptions::new());
    assert_eq!(cluster.step(&mut job).tasks(), [(1, 0)]);
    let worker = cluster.add_worker(2, gpu);
    let deployed = cluster.step(&mut job).deployed;
    assert_eq!(Vec::from_iter(deployed.iter().map(|d| d.worker())), [worker; 2]);
}

#[test]
fn unconnected_regions_share_their_slots() {
    let mut graph = JobGraph::builder("two pipelines", JobType::Streaming);
    graph.vertex(Vertex::new("a").with_parallelism(2));
    graph.vertex(Vertex::new("b").with_parallelism(2));
    let mut cluster = Cluster::new(1, 8);
    let mut job = cluster.submit(graph.build().unwrap(), JobOptions::new());
    let step = cluster.step(&mut job);
    assert_eq!(step.of(0, 1).slot(), step.of(1, 1).slot());
    finish(&mut job, &[step.of(0, 0), step.of(0, 1), step.of(1, 1)]);
    assert_eq!(job.context().held_slots(), 1);
}

#[test]
fn a_task_goes_to_the_worker_of_its_input() {
    let mut cluster = Cluster::new(6, 1);
    let graph = chain(JobType::Batch, &[6, 6], Partitioning::Forward, Exchange::Blocking);
    let mut job = cluster.submit(graph, JobOptions::new());
    let producers = cluster.step(&mut job);
    finish(&mut job, &[3, 0, 5, 1, 4, 2].map(|index| producers.of(0, index)));
    let consumers = cluster.step(&mut job);
    for index in 0..6 {
        assert_eq!(consumers.of(1, index).worker(), producers.of(0, index).worker());
    }
}

#[test]
fn a_task_that_gave_its_slot_back_returns_to_it() {
    let mut cluster = Cluster::new(3, 2);
    let mut job = cluster.submit(shuffled(&[6]), restarting(1));
    let before = cluster.step(&mut job);
    job.with_scheduler(|_, cx| cx.fail_task(task(0, 3), "no fault of its worker")).unwrap();
    finish(&mut job, &before.deployed);
    assert_eq!(cluster.after(BACKOFF, &mut job).of(0, 3).slot(), before.of(0, 3).slot());
}

#[test]
fn a_hybrid_consumer_starts_once_its_producers_are_deployed() {
    let mut cluster = Cluster::new(1, 2);
    let graph = chain(JobType::Batch, &[3, 1], Partitioning::Hash, Exchange::HybridFull);
    let mut job = cluster.submit(graph, JobOptions::new());
    let first = cluster.step(&mut job);
    assert_eq!(first.tasks(), [(0, 0), (0, 1)]);
    finish(&mut job, &first.deployed);
    assert_eq!(cluster.step(&mut job).tasks(), [(0, 2), (1, 0)]);
}

#[test]
fn a_full_queue_only_delays_a_job() {
    let mut cluster = Cluster::with_queue_limit(1, 2, 3);
    let hog = cluster.submit(shuffled(&[10]), JobOptions::new());
    let mut job = cluster.submit(shuffled(&[10]), JobOptions::new());
    assert!(cluster.step(&mut job).deployed.is_empty());
    drop(hog);
    assert_eq!(cluster.run_to_end(&mut job).iter().sum::<usize>(), 10);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
}

#[test]
fn a_job_fails_if_its_pool_closes() {
    let mut cluster = Cluster::new(0, 0);
    let mut job = cluster.submit(shuffled(&[2]), restarting(u32::MAX));
    cluster.step(&mut job);
    drop(cluster.driver);
    while job.poll().is_some() {}
    assert!(matches!(job.outcome(), Some(Outcome::Failed(Failure::Request(_)))), "{job:?}");
}

#[test]
fn a_job_that_ends_with_a_grant_unread_gives_every_slot_back() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(shuffled(&[10, 10]), JobOptions::new());
    cluster.run_driver();
    assert_eq!(cluster.pool.counts().leased, 4);
    job.cancel();
    assert!(cluster.settle(&mut job).deployed.is_empty());
    cluster.assert_all_free();
}

#[test]
fn a_task_that_restarts_with_its_grant_unread_leaves_the_others_their_slots() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(shuffled(&[4]), restarting(1));
    cluster.run_driver();
    job.with_scheduler(|_, cx| cx.fail_task(task(0, 1), "a whim")).unwrap();
    let step = cluster.step(&mut job);
    assert_eq!((step.tasks(), cluster.pool.counts().leased), (vec![(0, 0), (0, 2), (0, 3)], 3));
    for deployment in &step.deployed {
        let lease = job.lease(deployment.attempt()).unwrap();
        assert_eq!(
            (lease.slot(), *lease.id()),
            (deployment.slot(), deployment.task().index().into())
        );
    }
    assert_eq!(cluster.after(BACKOFF, &mut job).tasks(), [(0, 1)]);
}

#[test]
fn tasks_that_the_queue_has_no_room_for_keep_their_order() {
    let mut cluster = Cluster::with_queue_limit(1, 2, 3);
    let mut job = cluster.submit(shuffled(&[20]), JobOptions::new());
    let mut order = Vec::new();
    for _ in 0..10 {
        let deployed = cluster.step(&mut job).deployed;
        order.extend(deployed.iter().map(|deployment| deployment.task().index()));
        finish(&mut job, &deployed);
    }
    assert_eq!((order, job.outcome()), (Vec::from_iter(0..20), Some(&Outcome::Finished)));
}
