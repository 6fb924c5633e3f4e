//! Workers on which tasks fail or crawl.

use slotwheel::graph::JobType::Batch;
use slotwheel::graph::Partitioning::Hash;
use slotwheel::graph::{Exchange, JobGraph, Vertex};
use slotwheel::placement::{AnyPlacement, FirstFree, Locality, Packed, Spread};
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, AnyScheduler, DefaultScheduler, Speculative};
use slotwheel::{Mode, Pool, Profile};

use crate::graphs::{
    batch, chain, cpu, gpu, pipeline, retries, secs, side_by_side, single, stream, task,
};
use crate::site::{MODES, Site};

const HOUR: u64 = 3600;

/// <https://github.com/ray-project/ray/issues/65862>
#[test]
fn a_batch_task_is_retried_on_another_worker() {
    let placements: [fn() -> AnyPlacement; 4] = [
        || FirstFree.into(),
        || Locality::new().into(),
        || Spread::new().into(),
        || Packed::new().into(),
    ];
    let jobs: [(_, AnyScheduler); 4] = [
        (batch(1), AdaptiveBatch::new().into()),
        (batch(1), Speculative::default().into()),
        (batch(1), DefaultScheduler::new().into()),
        (chain(Batch, &[2, 2], Hash, Exchange::Pipelined), DefaultScheduler::new().into()),
    ];
    for (mode, placement) in MODES.into_iter().flat_map(|mode| placements.map(|p| (mode, p))) {
        for (graph, scheduler) in jobs.clone() {
            let mut site = Site::with(Pool::builder().mode(mode), placement());
            site.workers::<4>(3);
            let job = site.submit(graph, scheduler, retries(1));
            site.play_beside(site[job].live()[0].worker(), job, 3, |_| true);
            assert_eq!(site[job].state(), "finished", "{mode:?} {:?}", placement());
        }
    }
}

#[test]
fn a_retry_takes_an_any_slot_rather_than_its_own_kind_on_the_same_worker() {
    let mut site = Site::new(Mode::OnRequest);
    let broken = site.worker_of(gpu(), 2);
    site.worker(1);
    let job = site.submit(single(Batch, 1, gpu()), AdaptiveBatch::new(), retries(1));
    site.play_beside(broken, job, 2, |_| true);
    assert_eq!(site[job].state(), "finished");
}

#[test]
fn a_retry_leaves_the_any_slot_that_another_task_of_its_region_needs() {
    let mut graph = JobGraph::builder("two kinds", Batch);
    let [first, second] = [("a", gpu()), ("b", cpu())].map(|(name, profile)| {
        let group = graph.sharing_group(name, profile);
        graph.vertex(Vertex::new(name).with_parallelism(1).with_sharing_group(group))
    });
    graph.edge(first, second, Hash, Exchange::Pipelined);
    let mut site = Site::new(Mode::OnRequest);
    let workers = [site.worker_of(gpu(), 1), site.worker(1)];
    let job = site.submit(graph.build().unwrap(), DefaultScheduler::new(), retries(1));
    site.fail(job, site[job].live()[0]);
    site.wait(11);
    assert_eq!(site[job].live_on(workers), [1, 1]);
}

#[test]
fn a_task_that_has_failed_everywhere_goes_where_it_has_failed_least() {
    let mut site = Site::with(Pool::builder(), FirstFree.into());
    let sound = site.worker(1);
    let job = site.submit(batch(1), AdaptiveBatch::new(), retries(4));
    let broken = site.worker(1);
    site.fail(job, site[job].live()[0]);
    // Another job takes the sound worker just long enough for the task to settle on the broken one.
    let other = site.submit(batch(1), AdaptiveBatch::new(), retries(0));
    assert_eq!(site[other].live_on([sound, broken]), [1, 0]);
    site.play_beside(broken, job, 30, |_| true);
    site.finish(other, |_| true);
    site.play_beside(broken, job, 5, |_| true);
    assert_eq!(site[job].state(), "finished");
}

#[test]
fn a_streaming_job_frees_the_slot_that_would_get_it_off_a_broken_worker() {
    for mode in MODES {
        let mut site = Site::new(mode);
        let (any, broken) = (site.worker(1), site.worker_of(gpu(), 1));
        let options = retries(u32::MAX).block_failing_workers(1, secs(60));
        let job = site.submit(side_by_side([cpu(), gpu()]), DefaultScheduler::new(), options);
        let plain = site.worker_of(cpu(), 1);
        site.play_beside(broken, job, 120, |_| false);
        assert_eq!(site[job].live_on([any, broken, plain]), [1, 0, 1], "{mode:?}");
    }
}

#[test]
fn streaming_jobs_do_not_each_keep_half_of_the_sound_slots() {
    let mut site = Site::new(Mode::OnRequest);
    let broken = site.worker(1);
    let options = retries(u32::MAX).block_failing_workers(1, secs(60));
    site.worker(1);
    let first = site.submit(stream(2), DefaultScheduler::new(), options.clone());
    let also_broken = site.worker(1);
    site.worker(1);
    let second = site.submit(stream(2), DefaultScheduler::new(), options);
    for job in [first, second].into_iter().cycle().take(200) {
        site.play_beside(broken, job, 1, |_| false);
        site.play_beside(also_broken, job, 1, |_| false);
    }
    let is_sound =
        |job| site[job].live().len() == 2 && site[job].live_on([broken, also_broken]) == [0, 0];
    assert!(is_sound(first) || is_sound(second));
}

#[test]
fn a_retry_leaves_a_slot_that_it_shares_on_the_same_worker() {
    let mut graph = JobGraph::builder("neighbours", Batch);
    let group = graph.sharing_group("both", Profile::Unknown);
    ["a", "b"].into_iter().for_each(|name| {
        _ = graph.vertex(Vertex::new(name).with_parallelism(1).with_sharing_group(group))
    });
    let mut site = Site::new(Mode::OnRequest);
    let workers = site.workers::<2>(1);
    let job = site.submit(graph.build().unwrap(), DefaultScheduler::new(), retries(1));
    site.fail(job, site[job].live()[0]);
    site.wait(1);
    assert_eq!(site[job].live_on(workers), [1, 1]);
}

#[test]
fn a_task_that_keeps_failing_on_a_worker_waits_for_a_busy_one() {
    for mode in MODES {
        let mut site = Site::new(mode);
        let [_, broken] = site.workers(1);
        let busy = site.submit(batch(1), AdaptiveBatch::new(), retries(0));
        let job = site.submit(batch(1), AdaptiveBatch::new(), retries(2));
        site.play_beside(broken, job, 250, |_| true);
        site.finish(busy, |_| true);
        site.finish(job, |_| true);
        assert_eq!(site[job].state(), "finished", "{mode:?}");
    }
}

#[test]
fn a_task_goes_back_to_the_only_worker_that_fits() {
    for mode in MODES {
        let mut site = Site::new(mode);
        site.worker_of(gpu(), 1);
        site.worker_of(cpu(), 1);
        let job = site.submit(single(Batch, 1, gpu()), AdaptiveBatch::new(), retries(3));
        for _ in 0..3 {
            site.fail(job, site[job].live()[0]);
            site.wait(1);
        }
        assert_eq!(site[job].live().len(), 1);
    }
}

#[test]
fn the_rule_blocks_a_worker_for_different_tasks_and_not_for_one() {
    for (tasks, is_blocked) in [(1, false), (2, true)] {
        let mut site = Site::new(Mode::OnRequest);
        let broken = site.worker(2);
        let options = retries(9).block_failing_workers(2, secs(60));
        let job = site.submit(batch(tasks), AdaptiveBatch::new(), options);
        site.play_beside(broken, job, 3, |_| true);
        assert_eq!(site.is_blocked(broken), is_blocked);
    }
}

#[test]
fn the_rule_moves_a_streaming_job_off_a_broken_worker() {
    for scheduler in [AnyScheduler::from(DefaultScheduler::new()), Adaptive::new().into()] {
        let mut site = Site::new(Mode::Declared);
        let workers = site.workers::<3>(2);
        let options = retries(1).block_failing_workers(2, secs(HOUR));
        let job = site.submit(pipeline(2, Hash), scheduler, options);
        site.play_beside(workers[0], job, 5, |_| false);
        assert_eq!(site[job].live_on(workers), [0, 4, 0]);
    }
}

#[test]
fn no_more_than_half_of_the_workers_are_blocked_on_suspicion() {
    let mut site = Site::new(Mode::OnRequest);
    let workers = site.workers::<5>(1);
    let options = retries(9).block_failing_workers(1, secs(HOUR));
    let job = site.submit(batch(5), AdaptiveBatch::new(), options);
    site[job].live().into_iter().for_each(|deployment| site.fail(job, deployment));
    site.wait(100);
    assert_eq!(workers.into_iter().filter(|&worker| site.is_blocked(worker)).count(), 2);
}

#[test]
fn a_suspect_is_unblocked_for_a_job_that_cannot_do_without_it() {
    for (mode, timeout, returns) in
        [(MODES[0], 300, false), (MODES[1], 5, false), (MODES[0], 300, true)]
    {
        let mut site = Site::new(mode);
        let suspect = site.worker_of(gpu(), 2);
        site.worker_of(cpu(), 2);
        let options =
            retries(1).block_failing_workers(1, secs(HOUR)).request_timeout(secs(timeout));
        let job = site.submit(single(Batch, 1, gpu()), AdaptiveBatch::new(), options);
        site.fail(job, site[job].live()[0]);
        assert!(site.is_blocked(suspect));
        if returns {
            site.driver.remove_worker(suspect);
            site.register(gpu(), 0..2);
        }
        site.play(40, |_| true);
        assert_eq!(site[job].state(), "finished", "{mode:?} {timeout} {returns}");
    }
}

#[test]
fn a_block_stands_if_it_is_the_hosts_or_if_lifting_it_would_not_help() {
    for (gang, is_hosts_too, stands) in [(4, false, false), (4, true, true), (1000, false, true)] {
        let mut site = Site::new(Mode::Declared);
        let [suspect, _] = site.workers(2);
        let options = retries(1).block_failing_workers(1, secs(HOUR));
        let job = site.submit(batch(1), AdaptiveBatch::new(), options);
        site.fail(job, site[job].live()[0]);
        site.driver
            .block_worker(0, site.pool.now() + secs(if is_hosts_too { HOUR / 2 } else { 0 }));
        site.submit(stream(gang), DefaultScheduler::new(), retries(9));
        site.wait(1000);
        assert_eq!(site.is_blocked(suspect), stands, "{gang} {is_hosts_too}");
    }
}

#[test]
fn a_task_that_is_slow_on_two_workers_blames_neither() {
    let mut site = Site::new(Mode::Declared);
    let workers = site.workers::<2>(4);
    site.submit(batch(4), Speculative::default().block_duration(secs(HOUR)), retries(0));
    site.play(70, |attempt| attempt.task() != task(0, 0));
    assert_eq!(workers.map(|worker| site.is_blocked(worker)), [true, false]);
    site.wait(60);
    assert_eq!(workers.map(|worker| site.is_blocked(worker)), [false; 2]);
    let bystander = site.submit(batch(6), AdaptiveBatch::new(), retries(0));
    assert_eq!(site[bystander].live().len(), 6);
}

#[test]
fn speculation_on_the_only_worker_leaves_it_to_other_jobs() {
    let mut site = Site::new(Mode::Declared);
    let only = site.worker(4);
    site.submit(batch(4), Speculative::default(), retries(0));
    site.play(200, |attempt| attempt.task() != task(0, 0));
    assert!(site.is_blocked(only), "a further attempt is no reason to lift the block");
    let bystander = site.submit(batch(1), AdaptiveBatch::new(), retries(0));
    site.wait(20);
    assert_eq!(site[bystander].live().len(), 1);
}
