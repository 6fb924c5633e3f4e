//! Jobs that have to make way for others. None has a restart strategy, so any failure would end it.

use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Job, Report};
use slotwheel::placement::Locality;
use slotwheel::scheduler::{Adaptive, AnyScheduler, DefaultScheduler};
use slotwheel::{ClientOptions, Mode, Pool, QueueOptions};

use crate::graphs::secs;
use crate::site::{JobRef, MODES, Site};

const GRACE: u64 = 20;

fn site(mode: Mode) -> Site {
    let builder = Pool::builder().mode(mode).preemption_grace(secs(GRACE));
    let mut site = Site::with(builder, Locality::new().into());
    site.worker(8);
    site
}

fn start(
    site: &mut Site,
    kind: (JobType, AnyScheduler),
    tasks: u32,
    queue: &str,
    priority: i32,
) -> JobRef {
    let mut graph = JobGraph::builder("job", kind.0);
    graph.vertex(Vertex::new("work").with_parallelism(tasks));
    let client = site.pool.client_in(queue, ClientOptions::new().priority(priority)).unwrap();
    site.adopt(Job::new(graph.build().unwrap(), kind.1, client).unwrap())
}

fn batch() -> (JobType, AnyScheduler) {
    (JobType::Batch, DefaultScheduler::new().into())
}

fn fixed() -> (JobType, AnyScheduler) {
    (JobType::Streaming, DefaultScheduler::new().into())
}

fn adaptive() -> (JobType, AnyScheduler) {
    (JobType::Streaming, Adaptive::new().start_stabilization(secs(0)).into())
}

fn live<const N: usize>(site: &Site, jobs: [JobRef; N]) -> [usize; N] {
    jobs.map(|job| site[job].live().len())
}

#[test]
fn a_batch_task_may_finish_within_the_grace_and_otherwise_runs_again() {
    for mode in MODES {
        let mut site = site(mode);
        let low = start(&mut site, batch(), 8, "", 0);
        let high = start(&mut site, batch(), 2, "", 1);
        site.wait(GRACE - 1);
        assert_eq!(live(&site, [low, high]), [8, 0]);
        // Any slot that comes free will do, and spares one of the two that are recalled.
        site.finish(low, |task| task.task().index() == 0);
        site.wait(1);
        assert_eq!(live(&site, [low, high]), [6, 2]);
        site.play(3, |_| true);
        assert_eq!([site[low].state(), site[high].state()], ["finished"; 2]);
        assert_eq!(site[low].history.len(), 9);
    }
}

#[test]
fn a_batch_job_outwaits_a_preemptor_that_holds_every_slot() {
    for mode in MODES {
        let mut site = site(mode);
        let low = start(&mut site, batch(), 8, "", 0);
        let high = start(&mut site, fixed(), 8, "", 1);
        site.wait(3600);
        assert_eq!(live(&site, [low, high]), [0, 8]);
        site[high].job.cancel();
        site.play(2, |_| true);
        assert_eq!(site[low].state(), "finished");
    }
}

#[test]
fn a_fixed_streaming_job_stops_whole_and_waits() {
    for mode in MODES {
        let mut site = site(mode);
        let low = start(&mut site, fixed(), 8, "", 0);
        let high = start(&mut site, fixed(), 2, "", 1);
        site.wait(GRACE);
        assert_eq!(live(&site, [low, high]), [0, 2]);
        site.driver.report_unavailable(0).unwrap();
        site.wait(3600);
        assert_eq!((live(&site, [low, high]), site[low].job.context().held_slots()), ([0, 2], 0));
        site[high].job.cancel();
        site.wait(1);
        assert_eq!((live(&site, [low]), site[low].history.len()), ([8], 16));
    }
}

#[test]
fn an_adaptive_job_shrinks_at_its_next_checkpoint_or_else_at_the_deadline() {
    for (mode, has_checkpoint) in MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let mut site = site(mode);
        let low = start(&mut site, adaptive(), 8, "", 0);
        site.wait(1);
        let before = site[low].history.len();
        let high = start(&mut site, batch(), 3, "", 1);
        site.wait(if has_checkpoint { 5 } else { GRACE - 1 });
        assert_eq!(live(&site, [low, high]), [8, 0]);
        match has_checkpoint {
            true => site.report(low, Report::CheckpointCompleted(1)),
            false => site.wait(1),
        }
        assert_eq!((live(&site, [low, high]), site[low].history.len()), ([5, 3], before + 5));
    }
}

#[test]
fn an_adaptive_job_that_loses_all_its_slots_waits_past_its_timeout() {
    for mode in MODES {
        let mut site = site(mode);
        let low = start(&mut site, adaptive(), 8, "", 0);
        let high = start(&mut site, fixed(), 8, "", 1);
        site.wait(3600);
        assert_eq!(live(&site, [low, high]), [0, 8]);
        site[high].job.cancel();
        site.wait(1);
        assert_eq!(live(&site, [low]), [8]);
    }
}

#[test]
fn a_queue_gets_its_share_within_the_grace_if_one_request_is_for_more_than_its_guarantee() {
    for mode in MODES {
        let mut site = site(mode);
        site.driver.set_queues([("b", QueueOptions::new().min_slots(3))]).unwrap();
        let first = start(&mut site, adaptive(), 8, "a", 0);
        let second = start(&mut site, adaptive(), 8, "b", 0);
        site.wait(GRACE);
        assert_eq!(live(&site, [first, second]), [4, 4]);
    }
}

#[test]
fn priority_takes_nothing_of_a_guarantee() {
    let mut site = site(Mode::Declared);
    let queues = [("a", QueueOptions::new().min_slots(3)), ("b", QueueOptions::new().priority(9))];
    site.driver.set_queues(queues).unwrap();
    let low = start(&mut site, batch(), 8, "a", 0);
    let high = start(&mut site, batch(), 8, "b", 0);
    site.wait(10 * GRACE);
    assert_eq!((live(&site, [low, high]), site[low].history.len()), ([3, 5], 8));
}

#[test]
fn nothing_is_recalled_for_a_request_that_could_not_run_anyway() {
    let mut site = site(Mode::Declared);
    let equal = start(&mut site, fixed(), 4, "", 1);
    let low = start(&mut site, batch(), 4, "", 0);
    let high = start(&mut site, fixed(), 5, "", 1);
    site.wait(10 * GRACE);
    assert_eq!((live(&site, [equal, low, high]), site[low].history.len()), ([4, 4, 0], 4));
}

#[test]
fn the_victim_has_the_lowest_priority_then_the_most_above_its_share_then_the_least_age() {
    for (sizes, priorities, left) in
        [([2, 6], [-1, 0], [1, 6]), ([6, 2], [0, 0], [5, 2]), ([4, 4], [0, 0], [4, 3])]
    {
        let mut site = site(Mode::Declared);
        let jobs = [0, 1].map(|job| start(&mut site, batch(), sizes[job], "", priorities[job]));
        start(&mut site, batch(), 1, "", 1);
        site.wait(GRACE);
        assert_eq!(live(&site, jobs), left);
    }
}

#[test]
fn a_recall_ends_with_the_request_that_it_was_for() {
    let mut site = site(Mode::Declared);
    let low = start(&mut site, fixed(), 8, "", 0);
    let high = start(&mut site, batch(), 1, "", 1);
    site.wait(GRACE - 1);
    site[high].job.cancel();
    site.settle();
    site.wait(10 * GRACE);
    assert_eq!((live(&site, [low]), site[low].history.len()), ([8], 8));
}

#[test]
fn a_priority_that_is_raised_while_the_job_waits_counts() {
    let mut site = site(Mode::Declared);
    let [first, second] = [8, 2].map(|tasks| start(&mut site, batch(), tasks, "", 0));
    site.wait(10 * GRACE);
    site[second].job.set_client_options(ClientOptions::new().priority(1));
    site.settle();
    site.wait(GRACE);
    assert_eq!(live(&site, [first, second]), [6, 2]);
}
