//! What restarts after a failure, when, and where.

use std::time::Duration;

use slotwheel::Profile;
use slotwheel::graph::EdgeId;
use slotwheel::job::{Failover, JobOptions, JobState, Outcome, Report, RestartStrategy};

use crate::cluster::{Cluster, finish};
use crate::support::{BACKOFF, fail, keyed, parallel, restarting, shuffled};

#[test]
fn only_the_failed_region_restarts_and_in_its_own_slot() {
    let mut cluster = Cluster::new(4, 2);
    let mut job = cluster.submit(parallel(&[3, 3]), restarting(1));
    let before = cluster.step(&mut job);
    job.handle(Report::CheckpointCompleted(5));
    job.handle(Report::CheckpointCompleted(4));
    fail(&mut job, before.of(1, 2));
    assert_eq!(cluster.settle(&mut job).canceled, [before.of(0, 2).attempt()]);
    assert_eq!(job.state(), JobState::Restarting);

    let after = cluster.after(BACKOFF, &mut job);
    assert_eq!(after.tasks(), [(0, 2), (1, 2)]);
    let again = after.of(1, 2);
    assert_eq!((again.attempt().number(), again.checkpoint()), (1, Some(5)));
    assert_eq!((again.slot(), job.state()), (before.of(1, 2).slot(), JobState::Running));
}

#[test]
fn full_failover_and_a_global_failure_restart_everything() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(parallel(&[2, 2]), restarting(1).failover(Failover::Full));
    let failed = cluster.step(&mut job).of(0, 0);
    fail(&mut job, failed);
    assert_eq!(cluster.after(BACKOFF, &mut job).deployed.len(), 4);

    let mut job = cluster.submit(parallel(&[2, 2]), restarting(1));
    cluster.step(&mut job);
    job.handle(Report::GlobalFailure { number: 1, cause: "the coordinator died".into() });
    assert_eq!(cluster.after(BACKOFF, &mut job).deployed.len(), 4);
    for number in [1, 0] {
        job.handle(Report::GlobalFailure { number, cause: "late news".into() });
        assert_eq!(job.state(), JobState::Running);
    }
}

#[test]
fn a_restart_waits_for_its_cancellations_as_well_as_its_backoff() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(keyed(&[2, 1]), restarting(1));
    let before = cluster.step(&mut job);
    fail(&mut job, before.of(1, 0));
    cluster.step(&mut job);
    cluster.clock.advance(10 * BACKOFF);
    // Whatever ends an attempt that is being canceled, it is not another failure.
    fail(&mut job, before.of(0, 0));
    assert!(cluster.step(&mut job).deployed.is_empty());
    finish(&mut job, &[before.of(0, 1)]);
    assert_eq!(cluster.step(&mut job).deployed.len(), 3);
}

#[test]
fn a_later_failure_takes_over_the_tasks_of_an_earlier_one() {
    let mut cluster = Cluster::new(1, 2);
    let mut job = cluster.submit(parallel(&[2]), restarting(2));
    let failed = cluster.step(&mut job).of(0, 0);
    fail(&mut job, failed);
    cluster.clock.advance(BACKOFF / 2);
    job.handle(Report::GlobalFailure { number: 1, cause: "again".into() });
    assert!(cluster.after(BACKOFF / 2, &mut job).deployed.is_empty());
    assert_eq!(cluster.after(BACKOFF / 2, &mut job).tasks(), [(0, 0), (0, 1)]);
}

#[test]
fn a_lost_worker_is_one_failure() {
    let mut cluster = Cluster::new(0, 0);
    let doomed = cluster.add_worker(4, Profile::Any);
    let mut job = cluster.submit(shuffled(&[4, 1]), restarting(1));
    cluster.step(&mut job);
    cluster.driver.remove_worker(doomed);
    cluster.add_worker(2, Profile::Any);
    assert_eq!(cluster.run_to_end(&mut job), [2, 2, 1]);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
}

#[test]
fn regions_that_are_apart_each_count_a_lost_worker() {
    // With one region there is one failure, however many of its tasks are lost.
    for (graph, failures) in [(parallel(&[3, 3]), 3), (keyed(&[3, 3]), 1), (shuffled(&[3]), 3)] {
        for allowed in [failures - 1, failures] {
            let mut cluster = Cluster::new(0, 0);
            let doomed = cluster.add_worker(3, Profile::Any);
            let mut job = cluster.submit(graph.clone(), restarting(allowed).regions_apart(true));
            cluster.step(&mut job);
            cluster.driver.remove_worker(doomed);
            cluster.settle(&mut job);
            assert_eq!(job.state().is_terminal(), allowed < failures);
        }
    }
}

#[test]
fn regions_that_are_apart_run_where_there_are_slots() {
    for (are_apart, deployed) in [(false, 0), (true, 2)] {
        let mut cluster = Cluster::new(2, 1);
        let mut job = cluster.submit(parallel(&[3]), restarting(0).regions_apart(are_apart));
        assert_eq!(cluster.settle(&mut job).deployed.len(), deployed);
    }
}

/// FLINK-19142.
#[test]
fn a_restarting_region_does_not_take_the_slot_of_another() {
    let mut cluster = Cluster::new(2, 1);
    let mut job = cluster.submit(parallel(&[2]), restarting(2));
    let before = cluster.step(&mut job);
    let (p, q) = (before.of(0, 0), before.of(0, 1));
    cluster.driver.remove_worker(p.worker());
    cluster.after(BACKOFF / 2, &mut job);
    fail(&mut job, q);

    assert!(cluster.after(BACKOFF / 2, &mut job).deployed.is_empty(), "P waits for a new slot");
    let step = cluster.after(BACKOFF / 2, &mut job);
    assert_eq!((step.tasks(), step.of(0, 1).slot()), (vec![(0, 1)], q.slot()));
    let new = cluster.add_worker(1, Profile::Any);
    assert_eq!(cluster.step(&mut job).of(0, 0).worker(), new);
}

#[test]
fn a_waiting_job_gets_a_restarting_ones_slots_only_if_they_are_not_kept() {
    for (keep, taken) in [(true, 0), (false, 2)] {
        let mut cluster = Cluster::new(1, 2);
        let mut job = cluster.submit(keyed(&[2]), restarting(1).keep_slots(keep));
        cluster.step(&mut job);
        let mut waiting = cluster.submit(keyed(&[2]), restarting(0));
        job.handle(Report::GlobalFailure { number: 1, cause: "oops".into() });
        cluster.settle(&mut job);
        assert_eq!(cluster.step(&mut waiting).deployed.len(), taken);
    }
}

#[test]
fn jobs_that_each_keep_what_the_other_lacks_do_not_wait_for_ever() {
    let mut cluster = Cluster::new(4, 1);
    let timeout = Duration::from_secs(30);
    let mut jobs =
        [(); 2].map(|()| cluster.submit(keyed(&[2, 2]), restarting(9).request_timeout(timeout)));
    for job in &mut jobs {
        let worker = cluster.step(job).of(0, 0).worker();
        cluster.driver.remove_worker(worker);
    }
    let mut deployed = 0;
    for _ in 0..40 {
        deployed += jobs.iter_mut().map(|job| cluster.settle(job).deployed.len()).sum::<usize>();
        cluster.clock.advance(BACKOFF);
    }
    assert_eq!(deployed, 4);
}

#[test]
fn a_consumer_restarts_alone_unless_its_input_is_lost() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit(shuffled(&[2, 2]), restarting(2));
    let producers = cluster.step(&mut job);
    finish(&mut job, &producers.deployed);
    let failed = cluster.step(&mut job).of(1, 0);
    fail(&mut job, failed);
    let retry = cluster.after(BACKOFF, &mut job);
    assert_eq!(retry.tasks(), [(1, 0)]);

    let lost = Report::PartitionLost(EdgeId::from_index(0), producers.of(0, 1).attempt());
    job.handle(lost.clone());
    fail(&mut job, retry.of(1, 0));
    let again = cluster.after(BACKOFF, &mut job);
    assert_eq!(again.tasks(), [(0, 1)]);
    finish(&mut job, &again.deployed);
    job.handle(lost);
    assert_eq!(cluster.run_to_end(&mut job), [2]);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
}

#[test]
fn no_task_is_deployed_to_read_what_is_known_to_be_lost() {
    let mut cluster = Cluster::new(2, 1);
    let mut job = cluster.submit(shuffled(&[2, 2]), restarting(1));
    let producers = cluster.step(&mut job);
    finish(&mut job, &[producers.of(0, 0)]);
    cluster.driver.remove_worker(producers.of(0, 0).worker());
    job.handle(Report::ResultsLost(producers.of(0, 0).worker()));
    finish(&mut job, &[producers.of(0, 1)]);
    let again = cluster.after(BACKOFF, &mut job);
    assert_eq!(again.tasks(), [(0, 0)]);
    finish(&mut job, &again.deployed);
    assert_eq!(cluster.run_to_end(&mut job), [1, 1]);
}

#[test]
fn results_lost_with_a_worker_include_those_whose_finish_is_reported_late() {
    let mut cluster = Cluster::new(2, 1);
    let mut job = cluster.submit(shuffled(&[2, 2]), restarting(1));
    let producers = cluster.step(&mut job);
    job.handle(Report::ResultsLost(producers.of(0, 0).worker()));
    finish(&mut job, &producers.deployed);
    assert_eq!(cluster.after(BACKOFF, &mut job).tasks(), [(0, 0)]);
}

#[test]
fn a_restart_without_backoff_does_not_reuse_a_slot_whose_loss_is_unread() {
    let mut cluster = Cluster::new(2, 1);
    let once = RestartStrategy::fixed_delay(1, Duration::ZERO);
    let mut job = cluster.submit(keyed(&[1]), JobOptions::new().restart_strategy(once));
    let doomed = cluster.step(&mut job).of(0, 0);
    cluster.driver.remove_worker(doomed.worker());
    fail(&mut job, doomed);
    let again = cluster.step(&mut job).deployed;
    assert_eq!((again.len(), job.state()), (1, JobState::Running));
    assert_ne!(again[0].worker(), doomed.worker());
}
