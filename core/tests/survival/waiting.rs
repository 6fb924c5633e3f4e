//! No job waits for ever, or fails, beside slots that it could be given.

use std::time::Duration;

use slotwheel::graph::JobType::Streaming;
use slotwheel::graph::Partitioning::{Forward, Hash};
use slotwheel::graph::{Exchange, JobGraph, JobType, Vertex};
use slotwheel::job::Report;
use slotwheel::placement::FirstFree;
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, AnyScheduler, DefaultScheduler, Speculative};
use slotwheel::{AcquireAll, DefaultHost, Mode, Pool, Request};

use crate::graphs::{batch, cpu, gpu, pipeline, retries, secs, side_by_side, single, stream};
use crate::site::{MODES, Site};

/// <https://github.com/ray-project/ray/issues/50783>
#[test]
fn slots_that_a_gang_waits_with_do_not_expire_as_idle() {
    let mut rigid = JobGraph::builder("rigid", Streaming);
    rigid.vertex(Vertex::new("work").with_parallelism(4).with_min_parallelism(4));
    let jobs: [(_, AnyScheduler); 3] = [
        (pipeline(4, Hash), DefaultScheduler::new().into()),
        (pipeline(4, Forward), DefaultScheduler::new().into()),
        (rigid.build().unwrap(), Adaptive::new().into()),
    ];
    for (mode, (graph, scheduler)) in MODES.into_iter().flat_map(|m| jobs.clone().map(|j| (m, j))) {
        let mut site = Site::new(mode);
        let job = site.submit(graph, scheduler, retries(0));
        // Starting a worker takes a minute, which is longer than the idle timeout.
        for _ in 0..4 {
            site.wait(60);
            site.worker(1);
            site.offer_no_more();
        }
        assert_eq!((site[job].job.context().held_slots(), site.missing), (4, 0), "{mode:?}");
    }
}

#[test]
fn only_what_the_gang_can_use_is_kept_and_only_while_it_waits() {
    let mut site = Site::new(Mode::OnRequest);
    let job = site.submit(single(Streaming, 3, gpu()), DefaultScheduler::new(), retries(0));
    site.worker_of(gpu(), 2);
    site.worker_of(cpu(), 5);
    site.offer_no_more();
    site.wait(100);
    assert_eq!((site.pool.counts().slots, site.pool.counts().earmarked), (2, 2));
    site[job].job.cancel();
    site.settle();
    assert_eq!(site.pool.counts().slots, 0);
}

#[test]
fn a_gang_of_several_regions_keeps_its_slots_past_a_timeout_while_the_last_is_busy() {
    for mode in MODES {
        let mut site = Site::new(mode);
        site.worker(1);
        let busy = site.submit(batch(1), DefaultScheduler::new(), retries(0));
        let gang = site.submit(pipeline(2, Forward), DefaultScheduler::new(), retries(0));
        site.worker(1);
        site.offer_no_more();
        site.wait(400);
        site.finish(busy, |_| true);
        assert_eq!(site[gang].live().len(), 4, "{mode:?}");
    }
}

#[test]
fn an_adaptive_job_gets_the_slots_that_come_before_it_may_rescale() {
    let mut site = Site::new(Mode::OnRequest);
    site.worker(1);
    let job = site.submit(stream(4), Adaptive::new(), retries(0));
    site.wait(10);
    site.worker(1);
    site.offer_no_more();
    site.wait(100);
    assert_eq!(site[job].live().len(), 2);
}

/// <https://github.com/volcano-sh/volcano/issues/569>
#[test]
fn a_batch_newcomer_outwaits_a_job_that_owes_it_slots() {
    let mut site = Site::new(Mode::Declared);
    site.worker(4);
    let owner = site.submit(stream(4), Adaptive::new().checkpoint_interval(secs(600)), retries(0));
    let newcomer = site.submit(batch(2), AdaptiveBatch::new(), retries(0));
    site.wait(600);
    site.report(owner, Report::CheckpointCompleted(1));
    site.finish(newcomer, |_| true);
    assert_eq!(site[newcomer].state(), "finished");
}

/// <https://github.com/apache/datafusion-ballista/issues/138>
#[test]
fn a_small_job_gets_a_turn_among_as_many_large_jobs_as_slots() {
    let mut site = Site::new(Mode::Declared);
    site.worker(2);
    let jobs =
        [500, 500, 1].map(|tasks| site.submit(batch(tasks), AdaptiveBatch::new(), retries(0)));
    site.play(3, |_| true);
    assert_eq!(site[jobs[2]].state(), "finished");
}

/// <https://github.com/kubernetes-retired/kube-batch/issues/158>
#[test]
fn two_streaming_jobs_do_not_each_take_a_useless_part() {
    for mode in MODES {
        let mut site = Site::new(mode);
        let jobs = [(); 2]
            .map(|()| site.submit(pipeline(4, Forward), DefaultScheduler::new(), retries(999)));
        site.worker(6);
        site.wait(3600);
        assert_eq!(jobs.map(|job| site[job].live().len()), [8, 0], "{mode:?}");
    }
}

#[test]
fn streaming_jobs_that_have_each_lost_a_part_do_not_keep_the_rest() {
    let mut site = Site::new(Mode::Declared);
    let workers = site.workers::<4>(2);
    let jobs =
        [(); 2].map(|()| site.submit(pipeline(4, Forward), DefaultScheduler::new(), retries(999)));
    [workers[1], workers[3]]
        .into_iter()
        .for_each(|worker| assert!(site.driver.remove_worker(worker)));
    site.wait(3600);
    assert_eq!(jobs.map(|job| site[job].live().len()), [8, 0]);
}

#[test]
fn a_streaming_job_does_not_fail_for_want_of_a_slot_that_it_holds_itself() {
    for mode in MODES {
        let mut site = Site::new(mode);
        let (any, lost) = (site.worker(1), site.worker_of(gpu(), 1));
        let job = site.submit(side_by_side([cpu(), gpu()]), DefaultScheduler::new(), retries(1));
        let plain = site.worker_of(cpu(), 1);
        site.driver.remove_worker(lost);
        site.wait(620);
        assert_eq!(site[job].live_on([any, plain]), [1, 1], "{mode:?} {}", site[job].state());
    }
}

#[test]
fn an_adaptive_job_does_not_shrink_for_a_gang_that_could_not_run_even_then() {
    let mut gang = JobGraph::builder("two profiles", JobType::Batch);
    let groups = [cpu(), gpu()].map(|profile| gang.sharing_group("group", profile));
    let [a, b] = [(3, groups[0]), (1, groups[1])].map(|(tasks, group)| {
        gang.vertex(Vertex::new("part").with_parallelism(tasks).with_sharing_group(group))
    });
    gang.edge(a, b, Hash, Exchange::Pipelined);
    let mut site = Site::new(Mode::Declared);
    site.worker(4);
    let elastic = site.submit(stream(4), Adaptive::new(), retries(0));
    site.submit(gang.build().unwrap(), DefaultScheduler::new(), retries(9));
    site.wait(3600);
    assert_eq!(site[elastic].history.len(), 4);
}

/// A site whose queue is full for good, of a request that no slot fits.
fn clogged() -> (Site, AcquireAll<DefaultHost, impl slotwheel::placement::Placement>) {
    let site = Site::with(Pool::builder().queue_limit(1), FirstFree.into());
    let request = Request::new().slots(&site.pool.profile(gpu()).unwrap(), 1);
    let clog = site.pool.request(request.timeout(Duration::MAX));
    (site, clog)
}

#[test]
fn the_timeout_runs_while_the_queue_is_full() {
    let (mut site, _clog) = clogged();
    let job = site.submit(batch(3), AdaptiveBatch::new(), retries(0).request_timeout(secs(30)));
    site.wait(29);
    assert_eq!(site[job].state(), "running");
    site.wait(1);
    assert_eq!(site[job].state(), "the job needs 1 slots, but 0 exist");
}

#[test]
fn a_full_queue_does_not_keep_a_job_from_free_slots() {
    let (mut site, _clog) = clogged();
    site.worker_of(cpu(), 2);
    let job = site.submit(batch(10), AdaptiveBatch::new(), retries(0));
    site.play(6, |_| true);
    assert_eq!(site[job].state(), "finished");
}

#[test]
fn at_the_end_of_time_no_timer_fires_without_end() {
    let (mut site, _clog) = clogged();
    site.worker_of(cpu(), 1);
    let job = site.submit(batch(2), Speculative::default(), retries(0));
    site.wait(1);
    site.clock.advance(Duration::MAX);
    site.settle();
    assert_eq!((site[job].live().len(), site.driver.has_work()), (1, false));
}
