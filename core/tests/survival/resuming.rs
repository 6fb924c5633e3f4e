//! What a job does again after its coordinator's crash, and what it does not.

use std::convert::Infallible;

use slotwheel::graph::Exchange::{HybridFull, HybridSelective, Pipelined};
use slotwheel::graph::JobType::Batch;
use slotwheel::graph::Partitioning::{Forward, Hash, Rebalance};
use slotwheel::graph::{EdgeId, JobGraph, TaskId, VertexId};
use slotwheel::job::{Job, Produced, Record, RecordEntry, Report};
use slotwheel::scheduler::{
    AdaptiveBatch, AnyScheduler, AutoParallelism, DefaultScheduler, Speculative,
};
use slotwheel::{Mode, WorkerRef};

use crate::graphs::{batch, chain, pipeline, retries, stages, task};
use crate::site::{JobRef, Site};

/// One job and its stored record, on one worker.
struct Coordinator {
    site: Site,
    job: JobRef,
    worker: WorkerRef,
    stored: Vec<RecordEntry>,
}

impl Coordinator {
    fn new(graph: JobGraph, scheduler: impl Into<AnyScheduler>) -> Self {
        let mut site = Site::new(Mode::Declared);
        let worker = site.worker(16);
        let job = site.submit(graph, scheduler, retries(1).record(true));
        Self { site, job, worker, stored: Vec::new() }
    }

    fn finish(&mut self, tasks: &[(u32, u32)]) {
        for &(vertex, index) in tasks {
            self.site.finish(self.job, |live| live.task() == task(vertex, index));
        }
    }

    /// The successor has no restart to spare. The results of the `lost` tasks have not survived.
    fn crash(&mut self, scheduler: impl Into<AnyScheduler>, lost: &[(u32, u32)]) {
        let graph = self.site[self.job].job.context().graph().clone();
        self.stored.extend(self.site[self.job].job.take_record());
        let record = Record::read(self.stored.iter().cloned().map(Ok::<_, Infallible>)).unwrap();
        self.site = Site::new(Mode::Declared);
        self.worker = self.site.worker(16);
        let is_held = |it: TaskId| !lost.iter().any(|&(vertex, index)| task(vertex, index) == it);
        let (scheduler, client) = (scheduler.into(), self.site.pool.client(1));
        let job = Job::resume(graph, scheduler, client, retries(0), (), &record, |attempt| {
            is_held(attempt.task()).then_some(self.worker)
        });
        self.job = self.site.adopt(job.unwrap());
    }

    /// Finishes the job, and gives the tasks that this coordinator has run.
    fn rest(&mut self) -> Vec<(u32, u32)> {
        self.site.play(10, |_| true);
        assert_eq!(self.site[self.job].state(), "finished");
        let tasks = self.site[self.job].history.iter().map(|deployment| deployment.task());
        let mut tasks =
            Vec::from_iter(tasks.map(|task| (task.vertex().index() as u32, task.index())));
        tasks.sort_unstable();
        tasks
    }
}

#[test]
fn only_what_is_unfinished_or_lost_and_needed_runs_again() {
    let schedulers: [AnyScheduler; 3] = [
        DefaultScheduler::new().into(),
        AdaptiveBatch::new().into(),
        Speculative::default().into(),
    ];
    let cases: [(&[_], &[_]); 4] = [
        (&[], &[(2, 1)]),
        (&[(0, 0), (0, 1), (2, 0)], &[(2, 1)]),
        (&[(1, 0)], &[(1, 0), (2, 1)]),
        (&[(0, 1), (1, 0)], &[(0, 1), (1, 0), (2, 1)]),
    ];
    for (scheduler, (lost, expected)) in schedulers.iter().flat_map(|s| cases.map(|case| (s, case)))
    {
        // A second crash, before anything more has finished, changes nothing.
        for crashes in [1, 2] {
            let mut it = Coordinator::new(stages(&[2; 3], Hash), scheduler.clone());
            it.finish(&[(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)]);
            (0..crashes).for_each(|_| it.crash(scheduler.clone(), lost));
            assert_eq!(it.rest(), expected, "{} without {lost:?}", scheduler.name());
        }
    }
}

#[test]
fn a_consumer_is_sent_to_the_earlier_attempt_on_its_new_worker() {
    let mut it = Coordinator::new(stages(&[1, 1], Forward), DefaultScheduler::new());
    let producer = it.site[it.job].live()[0].attempt();
    it.finish(&[(0, 0)]);
    it.crash(DefaultScheduler::new(), &[]);
    assert_eq!(it.site[it.job].job.result(task(0, 0)), Some((producer, it.worker)));
}

#[test]
fn what_cannot_be_read_again_the_same_way_runs_again() {
    let cases: [(_, _, &[_], &[_]); 4] = [
        (Hash, HybridFull, &[], &[(1, 1)]),
        (Hash, HybridSelective, &[], &[(0, 0), (1, 1)]),
        (Hash, Pipelined, &[], &[(0, 0), (1, 0), (1, 1)]),
        (Rebalance, HybridFull, &[(0, 0)], &[(0, 0), (1, 0), (1, 1)]),
    ];
    for (by, exchange, lost, expected) in cases {
        let mut it = Coordinator::new(chain(Batch, &[1, 2], by, exchange), DefaultScheduler::new());
        it.finish(&[(0, 0), (1, 0)]);
        it.crash(DefaultScheduler::new(), lost);
        assert_eq!(it.rest(), expected, "{by:?} {exchange:?}");
    }
}

#[test]
fn a_result_that_a_failover_has_voided_stays_void() {
    let mut it = Coordinator::new(batch(3), AdaptiveBatch::new());
    it.finish(&[(0, 0), (0, 1)]);
    it.site[it.job].job.with_scheduler(|_, cx| cx.fail_task(task(0, 1), "wrong")).unwrap();
    it.crash(AdaptiveBatch::new(), &[]);
    assert_eq!(it.rest(), [(0, 1), (0, 2)]);
}

#[test]
fn a_decided_parallelism_stands_with_its_reads() {
    let sized =
        |bytes| AdaptiveBatch::new().auto_parallelism(AutoParallelism::new().bytes_per_task(bytes));
    let (edge, open) = (EdgeId::from_index(0), VertexId::from_index(1));
    let layout = |it: &Coordinator| {
        let execution = it.site[it.job].job.execution();
        Vec::from_iter(execution.tasks(open).flat_map(|task| execution.reads(edge, task.index())))
    };
    let mut it = Coordinator::new(stages(&[1, 0], Hash), sized(4096));
    let producer = it.site[it.job].live()[0].attempt();
    it.site.report(it.job, Report::Finished(producer, Produced::new().with_bytes(edge, 4 * 4096)));
    it.finish(&[(1, 0)]);
    let before = layout(&it);
    it.crash(sized(1024), &[(0, 0)]);
    assert_eq!((before.len(), layout(&it)), (4, before));
    assert_eq!(it.rest(), [(0, 0), (1, 1), (1, 2), (1, 3)]);
}

#[test]
fn the_old_jobs_late_reports_are_ignored() {
    for graph in [batch(1), pipeline(1, Hash)] {
        let mut it = Coordinator::new(graph, DefaultScheduler::new());
        let global = Report::GlobalFailure { number: 7, cause: "old".into() };
        it.site.report(it.job, global.clone());
        it.site.wait(1);
        let (mut old, savepoint) = (Vec::new(), it.site[it.job].job.stop_with_savepoint());
        for _ in 0..2 {
            old.extend(it.site[it.job].history.iter().map(|deployment| deployment.attempt()));
            it.crash(DefaultScheduler::new(), &[]);
        }
        let _ = it.site[it.job].job.stop_with_savepoint();
        let (live, state) = (it.site[it.job].live(), it.site[it.job].state());
        let late = old
            .iter()
            .flat_map(|&id| [Report::Finished(id, Produced::new()), Report::Canceled(id)]);
        let savepoint =
            savepoint.map(|request| Report::SavepointCompleted { request, checkpoint: 1 });
        late.chain(savepoint).chain([global]).for_each(|report| it.site.report(it.job, report));
        assert_eq!((it.site[it.job].live(), it.site[it.job].state()), (live, state));
    }
}

#[test]
fn a_job_that_had_finished_ends_at_once() {
    let mut it = Coordinator::new(stages(&[1, 1], Hash), AdaptiveBatch::new());
    it.finish(&[(0, 0), (1, 0)]);
    it.crash(AdaptiveBatch::new(), &[(0, 0), (1, 0)]);
    assert_eq!(it.rest(), []);
}
