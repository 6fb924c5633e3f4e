//! What counts as one failure, and what as none.

use allocation_counter::measure;
use slotwheel::graph::Exchange::{Blocking, HybridFull, HybridSelective};
use slotwheel::graph::JobType::Batch;
use slotwheel::graph::Partitioning::{Forward, Hash, Rescale};
use slotwheel::graph::{EdgeId, Exchange};
use slotwheel::job::{Fault, Produced, Report};
use slotwheel::scheduler::{AdaptiveBatch, AnyScheduler, DefaultScheduler};
use slotwheel::{Mode, Profile, Registration, WorkerRef};

use crate::graphs::{batch, chain, pipeline, retries, secs, stages, task};
use crate::site::{JobRef, Site};

/// <https://github.com/apache/spark/pull/18150>
#[test]
fn one_lost_worker_is_one_failure_whatever_the_edges() {
    let edges =
        [Hash, Forward, Rescale].map(|by| [Blocking, HybridFull, HybridSelective].map(|e| (by, e)));
    let schedulers: [AnyScheduler; 2] =
        [AdaptiveBatch::new().into(), DefaultScheduler::new().into()];
    for (by, exchange) in edges.into_iter().flatten() {
        for (scheduler, retries_left, is_told_first) in
            schedulers.iter().flat_map(|s| [(s, 0, false), (s, 1, false), (s, 1, true)])
        {
            let mut site = Site::new(Mode::Declared);
            let doomed = site.worker(4);
            let job = site.submit(
                chain(Batch, &[8; 3], by, exchange),
                scheduler.clone(),
                retries(retries_left),
            );
            site.finish(job, |_| true);
            if is_told_first {
                site.report(job, Report::ResultsLost(doomed));
                site.fail(job, site[job].live()[0]);
            }
            site.driver.remove_worker(doomed);
            site.report(job, Report::ResultsLost(doomed));
            site.worker(4);
            site.play(60, |_| true);
            let case = format!("{by:?} {exchange:?} {} {is_told_first}", scheduler.name());
            assert_eq!(site[job].state() == "finished", retries_left == 1, "{case}");
        }
    }
}

#[test]
fn reports_of_a_loss_that_come_before_the_pools_word_count_with_it() {
    let mut site = Site::new(Mode::OnRequest);
    let doomed = site.worker(3);
    let job = site.submit(stages(&[3, 3], Forward), AdaptiveBatch::new(), retries(1));
    let producers = site[job].live();
    site.finish(job, |_| true);
    for (producer, consumer) in producers.into_iter().zip(site[job].live()).take(2) {
        site.report(job, Report::PartitionLost(EdgeId::from_index(0), producer.attempt()));
        site.fail(job, consumer);
    }
    site.wait(50);
    site.driver.remove_worker(doomed);
    site.report(job, Report::ResultsLost(doomed));
    site.worker(3);
    site.play(10, |_| true);
    assert_eq!(site[job].state(), "finished");
}

#[test]
fn a_large_worker_whose_loss_takes_several_polls_is_one_failure() {
    let mut site = Site::new(Mode::OnRequest);
    let doomed = site.worker(500);
    let job = site.submit(batch(500), AdaptiveBatch::new(), retries(1));
    site.driver.drain_worker_by(doomed, site.pool.now() + secs(1));
    site.clock.advance(secs(1));
    while site[job].job.context().held_slots() > 0 {
        site.driver.poll(1).for_each(drop);
        assert_eq!(site[job].job.poll(), None);
    }
    assert_eq!(site[job].state(), "restarting");
}

#[test]
fn a_repeated_loss_of_results_leaves_later_ones_alone() {
    let mut site = Site::new(Mode::OnRequest);
    let worker = site.worker(1);
    let job = site.submit(stages(&[1, 2], Hash), AdaptiveBatch::new(), retries(1));
    site.report(job, Report::ResultsLost(worker));
    site.play(2, |_| true);
    site.report(job, Report::ResultsLost(worker));
    site.play(2, |_| true);
    let producers = site[job].history.iter().filter(|deployment| deployment.task() == task(0, 0));
    assert_eq!((producers.count(), site[job].state().as_str()), (2, "finished"));
}

#[test]
fn results_made_after_a_first_loss_go_when_their_worker_does() {
    let mut site = Site::new(Mode::OnRequest);
    let worker = site.worker(1);
    let job = site.submit(stages(&[1, 2], Hash), AdaptiveBatch::new(), retries(1));
    site.report(job, Report::ResultsLost(worker));
    site.play(2, |_| true);
    site.driver.remove_worker(worker);
    site.report(job, Report::ResultsLost(worker));
    site.worker(1);
    site.wait(1);
    assert_eq!(site[job].live()[0].task(), task(0, 0));
}

#[test]
fn an_unrecoverable_failure_ends_the_job_and_an_external_one_is_not_counted() {
    for is_global in [false, true] {
        let mut site = Site::new(Mode::OnRequest);
        site.worker(2);
        let job = site.submit(pipeline(2, Hash), DefaultScheduler::new(), retries(1));
        let mut states = Vec::new();
        for (number, fault) in (0..).zip([Fault::External, Fault::External, Fault::Unrecoverable]) {
            let report = match is_global {
                true => Report::GlobalFailure { number, cause: "cause".into() },
                false => Report::Failed(site[job].live()[0].attempt(), "cause".into()),
            };
            site[job].job.handle_as(report, fault);
            site.wait(1);
            states.push(site[job].job.state().to_string());
        }
        assert_eq!(states, ["running", "running", "failed"]);
    }
}

#[test]
fn the_host_can_excuse_the_loss_of_a_worker() {
    let mut site = Site::new(Mode::OnRequest);
    let spot = site.worker(2);
    let job = site.submit(stages(&[4, 4], Forward), AdaptiveBatch::new(), retries(0));
    site.finish(job, |_| true);
    site.driver.remove_worker(spot);
    site[job].job.handle_as(Report::ResultsLost(spot), Fault::External);
    site.worker(2);
    site.play(20, |_| true);
    assert_eq!(site[job].state(), "finished");
}

#[test]
fn an_attempt_that_passes_its_time_limit_is_canceled_and_counts() {
    let mut site = Site::new(Mode::OnRequest);
    site.workers::<2>(1);
    let job = site.submit(batch(3), AdaptiveBatch::new(), retries(1).task_time_limit(secs(30)));
    site.play(30, |attempt| attempt.task() != task(0, 2));
    assert_eq!(site[job].live().len(), 1, "its time runs from its deployment");
    let first = site[job].live()[0];
    site.wait(2);
    assert_ne!(site[job].live()[0].worker(), first.worker());
    site.wait(30);
    assert_eq!(site[job].state(), "attempt 0.2#1 did not finish within 30s");
}

/// A job of two stages on workers of four slots, each of which has a task or a result of the first.
fn wide(tasks: u32, exchange: Exchange) -> (Site, JobRef, Vec<WorkerRef>) {
    let mut site = Site::new(Mode::OnRequest);
    let any = site.pool.profile(Profile::Any).unwrap();
    let add = |id| {
        let worker = site.driver.register(id, Registration::new()).unwrap();
        site.driver.offer(worker, &any, (4 * id..4 * id + 4).map(|id| (id, ()))).unwrap();
        worker
    };
    let workers = (0..u64::from(tasks) / 2).map(add).collect();
    let job = site.submit(
        chain(Batch, &[tasks; 2], Hash, exchange),
        AdaptiveBatch::new(),
        retries(u32::MAX),
    );
    for deployment in site[job].live().into_iter().step_by(2).take(tasks as usize / 2) {
        site[job].hear(Report::Finished(deployment.attempt(), Produced::new()));
    }
    (site, job, workers)
}

#[test]
fn the_loss_of_a_worker_costs_only_what_was_on_it() {
    for exchange in [Blocking, HybridFull] {
        let [small, large] = [100, 10_000].map(|tasks| {
            let (mut site, job, workers) = wide(tasks, exchange);
            let mut lose = |worker| {
                site.driver.remove_worker(worker);
                measure(|| {
                    site[job].job.handle(Report::ResultsLost(worker));
                    while site[job].job.poll().is_some() {}
                })
                .bytes_total
            };
            // The first takes all the consumers of a hybrid edge with it.
            lose(workers[0]);
            workers[1..20].iter().map(|&worker| lose(worker)).sum::<u64>()
        });
        assert!(large <= 2 * small, "{exchange:?}: {small} bytes, then {large}");
    }
}
