//! The slots that a job keeps over a restart or a rescale.

use slotwheel::graph::JobType::{Batch, Streaming};
use slotwheel::graph::Partitioning::{Forward, Hash};
use slotwheel::graph::{JobGraph, Vertex, VertexId};
use slotwheel::placement::{AnyPlacement, Packed, Spread};
use slotwheel::scheduler::{Adaptive, AdaptiveBatch, AnyScheduler, DefaultScheduler};
use slotwheel::{Mode, Pool, Profile};

use crate::graphs::{cpu, gpu, pipeline, retries, secs, single, stream, task};
use crate::site::{JobRef, MODES, Site};
use crate::size::quick_or_thorough;

fn rescale(site: &mut Site, job: JobRef, tasks: u32) {
    site[job].job.with_scheduler(|scheduler, cx| {
        let bounds = [(VertexId::from_index(0), tasks..=tasks)];
        scheduler.as_adaptive_mut().unwrap().set_bounds(cx, bounds).unwrap();
    });
    site.wait(100);
}

/// <https://github.com/ray-project/ray/issues/44579>
#[test]
fn a_restart_keeps_off_a_draining_or_blocked_worker() {
    let schedulers: [AnyScheduler; 2] = [DefaultScheduler::new().into(), Adaptive::new().into()];
    for (scheduler, case) in schedulers.iter().flat_map(|s| (0..8).map(move |case| (s, case))) {
        let (drains, is_during_backoff) = (case & 1 == 0, case & 2 == 0);
        let mut site = Site::new(MODES[case / 4]);
        let leaving = site.worker(2);
        let job = site.submit(pipeline(2, Hash), scheduler.clone(), retries(1));
        let other = site.worker(2);
        let victim = site[job].live()[0];
        if is_during_backoff {
            site.fail(job, victim);
        }
        match drains {
            true => assert!(site.driver.drain_worker(leaving)),
            false => site.driver.block_worker(0, site.pool.now() + secs(3600)),
        }
        site.fail(job, victim);
        site.wait(1);
        assert_eq!(site[job].live_on([leaving, other]), [0, 4], "{} {case}", scheduler.name());
    }
}

#[test]
fn a_rescale_keeps_off_a_draining_worker() {
    let mut site = Site::new(Mode::OnRequest);
    let workers = site.workers::<2>(2);
    let job = site.submit(stream(4), Adaptive::new(), retries(0));
    site.driver.drain_worker(workers[0]);
    rescale(&mut site, job, 2);
    assert_eq!((site[job].live_on(workers), site.driver.worker(&0)), ([0, 2], None));
}

#[test]
fn a_region_leaves_a_draining_slot_that_another_shares_unless_they_are_colocated() {
    for (is_colocated, on_each) in [(false, [1, 1]), (true, [2, 0])] {
        let mut graph = JobGraph::builder("two regions", Streaming);
        let [a, b] = ["a", "b"].map(|name| graph.vertex(Vertex::new(name).with_parallelism(1)));
        if is_colocated {
            graph.colocate(a, b);
        }
        let mut site = Site::new(Mode::Declared);
        let workers = site.workers::<2>(1);
        let job = site.submit(graph.build().unwrap(), DefaultScheduler::new(), retries(1));
        site.driver.drain_worker(workers[0]);
        site.fail(job, site[job].live()[0]);
        site.wait(1);
        assert_eq!(site[job].live_on(workers), on_each);
    }
}

#[test]
fn a_region_goes_back_to_its_shared_slot_when_the_block_ends() {
    let mut graph = JobGraph::builder("two regions", Streaming);
    ["a", "b"].into_iter().for_each(|name| _ = graph.vertex(Vertex::new(name).with_parallelism(1)));
    let mut site = Site::new(Mode::Declared);
    site.worker(1);
    let job = site.submit(graph.build().unwrap(), DefaultScheduler::new(), retries(1));
    site.driver.block_worker(0, site.pool.now() + secs(30));
    site.fail(job, site[job].live()[0]);
    site.wait(29);
    assert_eq!(site[job].live().len(), 1);
    site.wait(1);
    assert_eq!(site[job].live().len(), 2);
}

#[test]
fn a_job_moves_off_a_drained_worker_at_the_deadline() {
    let mut site = Site::new(Mode::Declared);
    let workers = site.workers::<2>(2);
    let job = site.submit(pipeline(2, Forward), DefaultScheduler::new(), retries(1));
    site.driver.drain_worker_by(workers[0], site.pool.now() + secs(120));
    site.wait(119);
    assert_eq!(site[job].live_on(workers), [4, 0]);
    site.wait(2);
    assert_eq!(site[job].live_on(workers), [0, 4]);
}

/// <https://github.com/ray-project/ray/issues/18579>
#[test]
fn a_job_that_can_run_anywhere_makes_room_on_the_gpus() {
    let trainers: [(_, AnyScheduler); 3] = [
        (Streaming, Adaptive::new().into()),
        (Streaming, DefaultScheduler::new().into()),
        (Batch, AdaptiveBatch::new().into()),
    ];
    for (mode, (job_type, scheduler)) in
        MODES.into_iter().flat_map(|m| trainers.clone().map(|t| (m, t)))
    {
        // With 4 it must shrink, and with 2 only move.
        for (width, fussy) in [(4, gpu()), (2, gpu()), (4, Profile::Any), (2, Profile::Any)] {
            let mut site = Site::new(mode);
            let special = site.worker_of(fussy, 2);
            let patient = Adaptive::new().checkpoint_interval(secs(600));
            let plain = site.submit(stream(width), patient, retries(0));
            site.wait(10);
            let ordinary = site.worker_of(cpu(), 2);
            site.wait(if width == 4 { 2000 } else { 0 });
            let trainer = site.submit(single(job_type, 2, gpu()), scheduler.clone(), retries(0));
            site.wait(quick_or_thorough(3600, 86_400));
            let running = [plain, trainer].map(|job| site[job].live_on([special, ordinary]));
            assert_eq!(running, [[0, 2], [2, 0]], "{mode:?} {} {width}", scheduler.name());
            assert!(site[plain].history.len() <= 8, "it restarts for nothing");
        }
    }
}

#[test]
fn a_job_gives_back_an_any_slot_for_one_of_its_own_profile() {
    let mut site = Site::new(Mode::OnRequest);
    let any = site.worker(1);
    let first = site.submit(single(Streaming, 1, cpu()), Adaptive::new(), retries(0));
    let plain = site.worker_of(cpu(), 1);
    let second = site.submit(single(Streaming, 1, gpu()), Adaptive::new(), retries(0));
    site.offer_no_more();
    site.wait(600);
    assert_eq!([first, second].map(|job| site[job].live_on([any, plain])), [[0, 1], [1, 0]]);
}

#[test]
fn a_job_that_shrinks_keeps_the_slots_that_the_placement_would_choose() {
    let cases: [(AnyPlacement, _); 2] =
        [(Packed::new().into(), [0, 0, 4]), (Spread::new().into(), [1, 1, 2])];
    for (placement, expected) in cases {
        let mut site = Site::with(Pool::builder(), placement);
        // The job grows a few slots at a time, so that its first four are three on one worker and
        // one on the next, which neither strategy would choose.
        let job = site.submit(stream(12), Adaptive::new(), retries(0));
        let workers = [0..3, 10..11, 20..24].map(|ids| {
            let worker = site.register(Profile::Any, ids);
            site.wait(100);
            worker
        });
        site.register(Profile::Any, 0..4);
        site.register(Profile::Any, 10..14);
        site.wait(100);
        assert_eq!(site[job].live_on(workers), [4; 3]);
        rescale(&mut site, job, 4);
        let mut loads = site[job].live_on(workers);
        loads.sort_unstable();
        assert_eq!(loads, expected);
    }
}

#[test]
fn where_the_placement_has_no_opinion_tasks_keep_their_slots() {
    let mut site = Site::new(Mode::Declared);
    site.workers::<2>(2);
    let job = site.submit(stream(4), Adaptive::new(), retries(0));
    let slot_of = |site: &Site, index| {
        site[job].live().iter().find(|live| live.task() == task(0, index)).map(|live| live.slot())
    };
    let before = [0, 1, 2].map(|index| slot_of(&site, index));
    rescale(&mut site, job, 3);
    assert_eq!([0, 1, 2].map(|index| slot_of(&site, index)), before);
}
