//! What a scheduler can do through its context, and what happens when it does wrong.

use std::time::Duration;

use slotwheel::Profile;
use slotwheel::graph::{
    EdgeId, Exchange, GraphError, JobGraph, JobType, Partitioning, Read, Reads, RegionId, TaskId,
    Vertex,
};
use slotwheel::job::{
    Attempt, AttemptId, Context, Failure, HookResult, Job, JobOptions, JobState, Outcome, Produced,
    Scheduler, SchedulerError, TaskState,
};

use crate::cluster::{Cluster, finish};
use crate::support::{BACKOFF, fail, keyed, restarting, shuffled, task, vertex};

/// Does nothing by itself, and records what it hears.
#[derive(Default)]
struct Puppet {
    winners: Vec<AttemptId>,
    resets: Vec<Vec<TaskId>>,
    timers: Vec<u64>,
    shares: Vec<u32>,
    panics: bool,
}

impl Scheduler for Puppet {
    fn start(&mut self, _: &mut Context) -> HookResult {
        Ok(())
    }

    fn on_tasks_reset(&mut self, _: &mut Context, tasks: &[TaskId]) -> HookResult {
        self.resets.push(tasks.to_vec());
        Ok(())
    }

    fn on_task_finished(&mut self, _: &mut Context, attempt: &Attempt, _: &Produced) -> HookResult {
        assert!(!self.panics, "lost my place");
        self.winners.push(attempt.id());
        Ok(())
    }

    fn on_timer(&mut self, cx: &mut Context, tag: u64) -> HookResult {
        self.timers.push(tag);
        cx.cancel_timer(tag + 1);
        Ok(())
    }

    fn on_share_changed(&mut self, cx: &mut Context) -> HookResult {
        self.shares.push(cx.share(&Profile::Unknown));
        Ok(())
    }
}

fn steer(job: &mut Job<Puppet>, call: impl FnOnce(&mut Context) -> HookResult) -> HookResult {
    job.with_scheduler(|_, cx| call(cx))
}

fn run_all(cx: &mut Context, parallelism: u32) -> HookResult {
    cx.lay_out(|_, _| parallelism)?;
    cx.schedule_all()
}

#[test]
fn a_panicking_scheduler_fails_its_job_and_loses_no_slot() {
    let mut cluster = Cluster::new(1, 3);
    let scheduler = Puppet { panics: true, ..Puppet::default() };
    let mut job = cluster.submit_with(keyed(&[3]), scheduler, restarting(9));
    steer(&mut job, |cx| run_all(cx, 3)).unwrap();
    let first = cluster.step(&mut job).of(0, 0);
    finish(&mut job, &[first]);
    assert_eq!(cluster.settle(&mut job).canceled.len(), 2);
    let error = SchedulerError::Panicked("lost my place".into());
    assert_eq!(job.outcome(), Some(&Outcome::Failed(Failure::Scheduler(error.into()))));
    cluster.assert_all_free();
}

#[test]
fn nonsense_is_refused_and_changes_nothing() {
    use SchedulerError::{Graph, NotQuiet, Subpartitions, UnknownRegion, UnknownTask, WrongState};
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit_with(shuffled(&[2, 2]), Puppet::default(), JobOptions::new());
    let (a, b, region, edge) =
        (task(0, 0), task(0, 1), RegionId::from_index(4), EdgeId::from_index(0));
    job.with_scheduler(|_, cx| {
        assert_eq!(cx.schedule(&[a]), Err(UnknownTask(a)));
        assert!(matches!(cx.lay_out(|_, _| 0), Err(Graph(GraphError::ZeroParallelism { .. }))));
        assert!(matches!(
            cx.lay_out_vertex(vertex(1), 1, vec![]),
            Err(Graph(GraphError::BadLayout { .. }))
        ));
        cx.lay_out_as_configured().unwrap();
        assert_eq!(cx.schedule(&[a, task(0, 2)]), Err(UnknownTask(task(0, 2))));
        assert_eq!(cx.schedule(&[a, b, a]), Err(WrongState { task: a, state: TaskState::Live }));
        assert_eq!(cx.schedule_region(region), Err(UnknownRegion(region)));
        assert_eq!(cx.fail_task(a, "no"), Err(WrongState { task: a, state: TaskState::Created }));
        assert!(cx.is_quiet());
        cx.schedule(&[a, b]).unwrap();
        assert_eq!(cx.lay_out(|_, _| 1), Err(NotQuiet));
        assert_eq!(cx.set_subpartitions(edge, 4), Err(Subpartitions(edge)));
    });
    assert_eq!(cluster.step(&mut job).tasks(), [(0, 0), (0, 1)]);
}

#[test]
fn a_rescale_reuses_the_slots_and_no_attempt_number() {
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit_with(keyed(&[4, 4]), Puppet::default(), JobOptions::new());
    steer(&mut job, |cx| run_all(cx, 3)).unwrap();
    let first = cluster.step(&mut job);

    let mut rescale = |parallelism| {
        assert!(job.with_scheduler(|_, cx| cx.restart_all()));
        cluster.settle(&mut job);
        steer(&mut job, |cx| run_all(cx, parallelism)).unwrap();
        let step = cluster.step(&mut job);
        finish(&mut job, &first.deployed);
        assert_eq!(cluster.pool.counts().leased, parallelism as usize);
        assert_eq!(step.of(1, 0).slot(), first.of(1, 0).slot());
        step
    };
    rescale(1);
    assert_eq!(rescale(4).of(0, 2).attempt().number(), 2);
    assert_eq!((job.state(), job.scheduler().winners.len()), (JobState::Running, 0));
}

#[test]
fn a_vertex_can_be_laid_out_late_with_its_own_reads() {
    let mut graph = JobGraph::builder("late", JobType::Batch);
    let [source, sink] = ["source", "sink"].map(|name| graph.vertex(Vertex::new(name)));
    let edge = graph.edge(source, sink, Partitioning::Rescale, Exchange::Blocking);
    let mut cluster = Cluster::new(1, 4);
    let mut job = cluster.submit_with(graph.build().unwrap(), Puppet::default(), restarting(1));
    steer(&mut job, |cx| {
        cx.lay_out_vertex(source, 3, vec![])?;
        cx.set_subpartitions(edge, 4)?;
        cx.schedule_all()
    })
    .unwrap();
    let sources = cluster.step(&mut job);
    finish(&mut job, &sources.deployed);
    assert_eq!((job.state(), job.execution().subpartitions(edge, 0)), (JobState::Running, 4));

    let read = |producers, subpartitions| Read { producers, subpartitions };
    let mut reads = Reads::new();
    reads.push_task([read(0..1, 0..1)]);
    reads.push_task([read(0..1, 1..4), read(1..3, 0..4)]);
    assert!(steer(&mut job, |cx| cx.lay_out_vertex(sink, 3, vec![(edge, reads.clone())])).is_err());
    steer(&mut job, |cx| {
        cx.lay_out_vertex(sink, 2, vec![(edge, reads)])?;
        cx.schedule(&[task(1, 0), task(1, 1)])
    })
    .unwrap();
    assert!(job.execution().reads(edge, 1).eq([read(0..1, 1..4), read(1..3, 0..4)]));
    assert_eq!([0, 1].map(|producer| job.execution().consumers(edge, producer)), [0..2, 1..2]);

    cluster.step(&mut job);
    steer(&mut job, |cx| cx.fail_task(task(0, 2), "corrupt")).unwrap();
    cluster.after(BACKOFF, &mut job);
    assert_eq!(job.scheduler().resets, [[task(0, 2), task(1, 1)]]);
}

fn two_attempts(cluster: &Cluster, options: JobOptions) -> Job<Puppet> {
    let mut job = cluster.submit_with(shuffled(&[1]), Puppet::default(), options);
    steer(&mut job, race).unwrap();
    job
}

fn race(cx: &mut Context) -> HookResult {
    cx.enable_concurrent_attempts()?;
    run_all(cx, 1)?;
    cx.schedule_alone(task(0, 0))
}

#[test]
fn a_further_attempt_is_refused_if_the_first_may_have_been_read() {
    let cluster = Cluster::new(2, 1);
    let refusal = Err(SchedulerError::WrongState { task: task(0, 0), state: TaskState::Live });
    let mut job = cluster.submit_with(keyed(&[1, 1]), Puppet::default(), JobOptions::new());
    assert_eq!(steer(&mut job, race), refusal);

    let mut job = cluster.submit_with(shuffled(&[1]), Puppet::default(), JobOptions::new());
    steer(&mut job, |cx| run_all(cx, 1)).unwrap();
    assert_eq!(steer(&mut job, |cx| cx.schedule_alone(task(0, 0))), refusal);
    assert_eq!(steer(&mut job, Context::enable_concurrent_attempts), Err(SchedulerError::NotQuiet));
}

#[test]
fn of_two_attempts_that_finish_at_once_only_the_first_counts() {
    let mut cluster = Cluster::new(2, 1);
    let mut job = two_attempts(&cluster, JobOptions::new());
    let mut attempts = cluster.step(&mut job).deployed;
    attempts.reverse();
    finish(&mut job, &attempts);
    assert_eq!(job.scheduler().winners, [attempts[0].attempt()]);
    assert_eq!(job.result(task(0, 0)), Some((attempts[0].attempt(), attempts[0].worker())));
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
    cluster.assert_all_free();
}

#[test]
fn an_attempt_that_fails_beside_another_is_counted_but_restarts_nothing() {
    let mut cluster = Cluster::new(2, 1);
    let mut job = two_attempts(&cluster, restarting(1));
    let attempts = cluster.step(&mut job).deployed;
    fail(&mut job, attempts[0]);
    assert_eq!((job.state(), job.context().live_attempts().count()), (JobState::Running, 1));
    fail(&mut job, attempts[1]);
    assert_eq!(job.state(), JobState::Failed);
}

#[test]
fn a_further_attempt_that_never_gets_a_slot_costs_nothing() {
    let mut cluster = Cluster::new(1, 1);
    let mut job = two_attempts(&cluster, JobOptions::new());
    let original = cluster.step(&mut job).of(0, 0);
    job.with_scheduler(|_, cx| {
        cx.block_worker(original.worker(), cx.now() + Duration::from_hours(2))
    });
    cluster.after(Duration::from_hours(1), &mut job);
    finish(&mut job, &[original]);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
}

#[test]
fn a_scheduler_can_lift_the_request_timeout() {
    let mut cluster = Cluster::new(0, 0);
    let mut job = cluster.submit_with(keyed(&[1]), Puppet::default(), JobOptions::new());
    job.with_scheduler(|_, cx| cx.set_request_timeout(Duration::MAX));
    steer(&mut job, |cx| run_all(cx, 1)).unwrap();
    (0..3).for_each(|_| drop(cluster.after(Duration::from_hours(1), &mut job)));
    assert_eq!(job.state(), JobState::Running);
}

#[test]
fn a_timer_that_is_moved_or_canceled_does_not_fire_even_if_it_was_due() {
    let mut cluster = Cluster::new(0, 0);
    let mut job = cluster.submit_with(keyed(&[1]), Puppet::default(), JobOptions::new());
    job.with_scheduler(|_, cx| [1, 2, 5].map(|tag| cx.set_timer(tag, cx.now() + BACKOFF)));
    cluster.clock.advance(BACKOFF);
    cluster.run_driver();
    job.with_scheduler(|_, cx| cx.set_timer(5, cx.now() + BACKOFF));
    cluster.step(&mut job);
    assert_eq!(job.scheduler().timers, [1]);
    cluster.after(BACKOFF, &mut job);
    assert_eq!(job.scheduler().timers, [1, 5]);
}

#[test]
fn a_scheduler_that_declares_hears_of_its_share() {
    let mut cluster = Cluster::new(1, 3);
    let mut job = cluster.submit_with(keyed(&[8]), Puppet::default(), JobOptions::new());
    job.with_scheduler(|_, cx| cx.declare(&Profile::Unknown, 1, 8));
    cluster.step(&mut job);
    cluster.add_worker(9, Profile::Any);
    cluster.step(&mut job);
    assert_eq!(job.scheduler().shares, [3, 8]);
}
