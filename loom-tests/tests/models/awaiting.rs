//! Tasks that await the driver, a client or a job. A task that finds nothing must be woken for what
//! the other thread brings.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use slotwheel::graph::{JobGraph, JobType, TaskId, Vertex, VertexId};
use slotwheel::job::{Action, Job, JobOptions, Produced, Record, Report};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::time::Timestamp;
use slotwheel::{ClientEvent, Event, Registration};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Alarm};

use crate::new_model;

const ASLEEP: &str = "promise 5 (no lost wake-up) is broken: a task still waits";

/// A future on a runtime that polls it only when it has been woken.
struct Task<F> {
    future: Pin<Box<F>>,
    alarm: Arc<Alarm>,
}

impl<F: Future> Task<F> {
    fn new(future: F) -> Self {
        Self { future: Box::pin(future), alarm: Arc::default() }
    }

    fn poll(&mut self) -> Option<F::Output> {
        let waker = Waker::from(Arc::clone(&self.alarm));
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    /// The output of a future that has been pending, once the race is over.
    fn finish(&mut self) -> F::Output {
        loop {
            assert!(self.alarm.has_rung(), "{ASLEEP}");
            if let Some(output) = self.poll() {
                return output;
            }
        }
    }
}

fn one_task() -> JobGraph {
    let mut graph = JobGraph::builder("one task", JobType::Batch);
    graph.vertex(Vertex::new("work").with_parallelism(1));
    graph.build().expect("the graph is valid")
}

#[test]
fn a_release_against_an_awaited_driver() {
    new_model("a release against an awaited driver").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        host.driver.drain_worker(host.worker(0));
        host.rest();
        let mut task = Task::new(host.driver.event(|_| pending::<()>()));
        let (early, _) = race(|| task.poll(), || held.release());
        let was_seen = users.pool.counts().slots == 0;
        assert!(matches!(early.unwrap_or_else(|| task.finish()), Event::Returned(_)));
        was_seen
    });
}

/// A wake spends the waker. The task must set it again, or see the release, before it sleeps anew.
#[test]
fn a_release_against_a_driver_that_was_woken_in_vain() {
    new_model("a release against a driver that was woken in vain").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (held, client) = (users.hold(0), users.pool.client(1));
        host.driver.drain_worker(host.worker(0));
        host.rest();
        let mut task = Task::new(host.driver.event(|_| pending::<()>()));
        assert!(task.poll().is_none());
        client.cancel_timer(7);
        assert!(task.alarm.has_rung());
        let (early, _) = race(|| task.poll(), || held.release());
        let was_seen = users.pool.counts().slots == 0;
        assert!(matches!(early.unwrap_or_else(|| task.finish()), Event::Returned(_)));
        was_seen
    });
}

#[test]
fn an_event_against_an_awaited_client() {
    new_model("an event against an awaited client").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        let client = users.pool.client(1);
        client.set_timer(7, Timestamp::ZERO);
        let mut task = Task::new(client.event());
        let (early, ()) = race(|| task.poll(), || host.poll());
        let was_early = early.is_some();
        assert!(matches!(early.unwrap_or_else(|| task.finish()), Some(ClientEvent::Timer(7))));
        was_early
    });
}

/// The event may wake the first task just before it is canceled.
#[test]
fn an_event_against_a_canceled_waiter() {
    new_model("an event against a canceled waiter").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        let client = users.pool.client(1);
        client.set_timer(7, Timestamp::ZERO);
        let [mut first, mut second] = [(); 2].map(|()| Task::new(client.event()));
        assert!(first.poll().is_none() && second.poll().is_none());
        race(|| drop(first.future), || host.poll());
        assert!(matches!(second.finish(), Some(ClientEvent::Timer(7))));
        first.alarm.has_rung()
    });
}

/// A task may find that the event that it was woken for has gone to a caller that did not wait.
#[test]
fn two_events_against_a_waiter_and_a_taker() {
    new_model("two events against a waiter and a taker").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        let client = users.pool.client(1);
        client.set_timer(7, Timestamp::ZERO);
        let mut task = Task::new(client.event());
        assert!(task.poll().is_none());
        let take = || (client.next_event().is_some(), task.alarm.has_rung().then(|| task.poll()));
        let ((was_taken, early), ()) = race(take, || host.poll());
        client.set_timer(8, Timestamp::ZERO);
        host.rest();
        let event = early.flatten().unwrap_or_else(|| task.finish());
        assert!(matches!(event, Some(ClientEvent::Timer(tag)) if tag == 7 + u64::from(was_taken)));
        was_taken
    });
}

#[test]
fn the_drivers_end_against_a_new_client() {
    new_model("the driver's end against a new client that is awaited").reaches(
        [true, false],
        || {
            let (users, host) = rig::plain();
            let open = || {
                let client = users.pool.client(1);
                let mut task = Task::new(async move { client.event().await });
                (task.poll(), task)
            };
            let ((early, mut task), ()) = race(open, || drop(host));
            let was_early = early.is_some();
            assert!(early.unwrap_or_else(|| task.finish()).is_none());
            was_early
        },
    );
}

#[test]
fn a_grant_against_an_awaited_job() {
    new_model("a grant against an awaited job").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let job = Job::new(one_task(), DefaultScheduler::new(), users.pool.client(1));
        let mut job = job.expect("the scheduler takes the graph");
        let mut task = Task::new(job.action());
        let (early, ()) = race(|| task.poll(), || host.poll());
        let was_early = early.is_some();
        assert!(matches!(early.unwrap_or_else(|| task.finish()), Some(Action::Deploy(_))));
        was_early
    });
}

/// The job runs a task, so it has no request that the driver's end would fail.
#[test]
fn the_drivers_end_against_an_awaited_job() {
    new_model("the driver's end against an awaited job").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let job = Job::new(one_task(), DefaultScheduler::new(), users.pool.client(1));
        let mut job = job.expect("the scheduler takes the graph");
        host.rest();
        assert!(matches!(job.poll(), Some(Action::Deploy(_))));
        let mut task = Task::new(job.action());
        let (early, ()) = race(|| task.poll(), || drop(host));
        let was_early = early.is_some();
        assert!(matches!(early.unwrap_or_else(|| task.finish()), Some(Action::Cancel { .. })));
        was_early
    });
}

/// A resumed job reads the id of a worker on which it holds no slot.
#[test]
fn a_workers_id_against_the_reuse_of_its_index() {
    new_model("a worker's id against the reuse of its index").reaches([Some(0), None], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (options, client) = (JobOptions::new().record(true), users.pool.client(1));
        let job =
            Job::with_options(one_task(), DefaultScheduler::new(), client, options.clone(), ());
        let mut job = job.expect("the scheduler takes the graph");
        host.rest();
        let Some(Action::Deploy(deployment)) = job.poll() else { panic!("a slot is free") };
        job.handle(Report::Finished(deployment.attempt(), Produced::new()));
        let record = Record::read(job.take_record().into_iter().map(Ok::<_, String>));
        let (record, worker) = (record.expect("it is whole"), host.worker(0));
        host.rest();

        let client = users.pool.client(1);
        let resume = || {
            let scheduler = DefaultScheduler::new();
            Job::resume(one_task(), scheduler, client, options, (), &record, |_| Some(worker))
        };
        let replace = || {
            host.remove_worker(0);
            assert_eq!(host.register(1, Registration::new()).index(), worker.index());
        };
        let job = race(resume, replace).0.expect("it is the same graph");
        let (_, holder) =
            job.result(TaskId::new(VertexId::from_index(0), 0)).expect("it has finished");
        job.worker_id(holder).copied()
    });
}
