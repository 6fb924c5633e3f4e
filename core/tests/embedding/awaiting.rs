//! The futures of the driver, a cluster, a client, a job and the driver's thread.

use std::future::{pending, ready};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use slotwheel::cluster::{Cluster, ClusterEvent, Kind, WorkerSpec};
use slotwheel::graph::JobType;
use slotwheel::job::{
    Action, Failure, Job, JobOptions, Outcome, Produced, Report, RestartStrategy,
};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::time::{Clock, Timestamp};
use slotwheel::{Cause, ClientEvent, Event, Registration, Request, RequestError, Resources};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{SECOND, Site, chain, settings};

/// The runtime's time, which jumps to the next deadline while it is paused.
struct TokioClock(Instant);

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        Timestamp::ZERO + self.0.elapsed()
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

/// A task that is polled by hand.
#[derive(Default)]
struct Task(AtomicBool);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Task {
    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        self.0.store(false, Relaxed);
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    fn is_woken(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Polls for as long as the task is woken.
    fn run<F: Future>(self: &Arc<Self>, mut future: Pin<&mut F>) -> Poll<F::Output> {
        loop {
            match self.poll(future.as_mut()) {
                Poll::Pending if self.is_woken() => {}
                poll => return poll,
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_driver_sleeps_until_its_deadline() {
    let settings = settings().clock(TokioClock(Instant::now())).heartbeat_timeout(50 * SECOND);
    let (_pool, mut driver) = settings.build().unwrap();
    driver.register("ada".into(), Registration::new()).unwrap();
    let mut sleeps = 0;
    let counted = |time| {
        sleeps += 1;
        sleep(time)
    };
    let event = driver.event(counted).await;
    assert!(matches!(event, Event::WorkerLost { cause: Cause::HeartbeatTimeout, .. }));
    assert_eq!(driver.now().as_millis(), 50_000);
    assert!(sleeps < 10, "it has slept {sleeps} times");
}

#[test]
fn a_driver_without_a_deadline_asks_for_no_sleep_and_is_woken_by_a_request() {
    let mut site = Site::new(settings());
    let (task, no_sleep) = (Arc::<Task>::default(), |_| -> std::future::Ready<()> { panic!() });
    let mut event = pin!(site.driver.event(no_sleep));
    assert!(task.run(event.as_mut()).is_pending());

    let request = pin!(site.pool.request(Request::new()));
    assert!(task.is_woken() && task.run(event).is_pending());
    assert!(matches!(task.poll(request), Poll::Ready(Ok(_))));
}

#[test]
fn a_busy_driver_gives_way_and_loses_nothing_when_its_future_is_dropped() {
    const SLOTS: u64 = 10_000;
    let mut site = Site::new(settings().idle_timeout(SECOND));
    site.add_worker("ada", SLOTS);
    site.clock.advance(2 * SECOND);
    let (task, mut returned, mut run) = (Arc::<Task>::default(), Vec::new(), 0);
    for _ in 0..2 * SLOTS {
        match task.poll(pin!(site.driver.event(|_| pending::<()>()))) {
            Poll::Ready(Event::Returned(slot)) => returned.push(slot.id),
            Poll::Ready(other) => panic!("{other:?}"),
            Poll::Pending => run = returned.len(),
        }
        assert!(returned.len() - run <= 2048, "the task has not yielded");
    }
    returned.sort_unstable();
    assert!(returned.into_iter().eq(0..SLOTS));
}

#[test]
fn queued_events_hold_up_neither_requests_nor_other_tasks() {
    for time_for_each in [Duration::ZERO, Duration::from_millis(5)] {
        let mut site = Site::new(settings());
        let ada = site.add_worker("ada", 10_000);
        site.driver.remove_worker(ada);
        let (task, mut taken, mut yields) = (Arc::<Task>::default(), 0, 0);
        let most = if time_for_each.is_zero() { 1024 } else { 1 };
        let mut request = Some(site.pool.request(Request::new()));
        while taken < 10_000 {
            match task.poll(pin!(site.driver.event(|_| pending::<()>()))) {
                Poll::Ready(_) => taken += 1,
                Poll::Pending => yields += 1,
            }
            site.clock.advance(time_for_each);
            if let Some(request) = request.take_if(|_| taken > most) {
                assert!(task.poll(pin!(request)).is_ready(), "the driver has not been polled");
            }
        }
        assert!(yields >= 9, "the task has yielded {yields} times");
    }
}

#[test]
fn a_sleep_may_move_a_manual_clock() {
    let mut site = Site::new(settings());
    site.driver.set_timer(7, Timestamp::ZERO + 3600 * SECOND);
    let event = pin!(site.driver.event(|time| {
        site.clock.advance(time);
        ready(())
    }));
    assert!(matches!(Arc::<Task>::default().run(event), Poll::Ready(Event::Timer(7))));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_is_awaited_like_a_driver() {
    let cpu = Resources::new().with_cpu_millis(1000);
    let builder = Cluster::elastic([Kind::new("small", WorkerSpec::new(cpu.clone()), 0..=1)]);
    let (pool, mut cluster) =
        builder.pool(|it| it.clock(TokioClock(Instant::now()))).build().unwrap();
    let user = tokio::spawn(async move { pool.acquire(&pool.profile(cpu).unwrap()).await.is_ok() });
    let host = tokio::spawn(async move {
        loop {
            match cluster.event(sleep).await {
                ClusterEvent::Start { spec, .. } => _ = cluster.add_worker(1, *spec).unwrap(),
                ClusterEvent::Stop { worker_id, .. } => return worker_id,
                _ => {}
            }
        }
    });
    assert!(user.await.unwrap());
    assert_eq!(timeout(3600 * SECOND, host).await.unwrap().unwrap(), 1);
}

#[test]
fn each_event_wakes_one_waiter_and_a_canceled_one_passes_its_wake_on() {
    let mut site = Site::new(settings());
    let client = site.pool.client(1);
    let tasks: [Arc<Task>; 3] = Default::default();
    let [mut first, mut second, mut third] = [(); 3].map(|()| Box::pin(client.event()));
    for (task, future) in tasks.iter().zip([&mut first, &mut second, &mut third]) {
        assert!(task.poll(future.as_mut()).is_pending());
    }
    let woken = || tasks.each_ref().map(|task| task.is_woken());
    client.set_timer(7, Timestamp::ZERO);
    site.settle();
    assert_eq!(woken(), [true, false, false]);
    drop(first);
    assert!(woken()[1]);
    assert!(matches!(tasks[1].poll(second.as_mut()), Poll::Ready(Some(ClientEvent::Timer(7)))));
    assert!(!woken()[2]);
}

#[test]
fn a_waiter_that_is_not_polled_holds_up_no_other() {
    let mut site = Site::new(settings());
    let client = site.pool.client(1);
    let tasks: [Arc<Task>; 4] = Default::default();
    let mut futures = [(); 4].map(|()| Box::pin(client.event()));
    for (task, future) in tasks.iter().zip(&mut futures) {
        assert!(task.poll(future.as_mut()).is_pending());
    }
    for tag in 0..2 {
        client.set_timer(tag, Timestamp::ZERO);
        site.settle();
    }
    assert_eq!(tasks.each_ref().map(|task| task.is_woken()), [true, true, false, false]);
    drop(site);
    assert!(tasks.iter().all(|task| task.is_woken()));
}

#[test]
fn a_job_that_waits_to_restart_fails_when_the_driver_goes() {
    let mut site = Site::new(settings());
    site.add_worker("ada", 1);
    let options = JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(3, SECOND));
    let (graph, client) = (chain("job", JobType::Batch, 1), site.pool.client(1));
    let mut job = Job::with_options(graph, DefaultScheduler::new(), client, options, ()).unwrap();
    let attempt = site.deployments(&mut job)[0].attempt();
    job.handle(Report::Failed(attempt, "out of memory".into()));
    site.actions(&mut job);

    let (task, mut action) = (Arc::<Task>::default(), pin!(job.action()));
    assert!(task.run(action.as_mut()).is_pending());
    drop(site);
    assert!(task.is_woken());
    let failed = Outcome::Failed(Failure::Request(Box::new(RequestError::Closed)));
    assert_eq!(task.poll(action), Poll::Ready(Some(Action::Ended(failed))));
}

#[test]
fn a_job_without_a_driver_sleeps_until_its_cancels_are_answered() {
    let mut site = Site::new(settings());
    site.add_worker("ada", 1);
    let graph = chain("job", JobType::Batch, 1);
    let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
    let attempt = site.deployments(&mut job)[0].attempt();
    drop(site);
    let task = Arc::<Task>::default();
    assert!(matches!(task.poll(pin!(job.action())), Poll::Ready(Some(Action::Cancel { .. }))));
    assert!(task.poll(pin!(job.action())).is_pending() && !task.is_woken());
    job.handle(Report::Canceled(attempt));
    assert!(matches!(task.poll(pin!(job.action())), Poll::Ready(Some(Action::Ended(_)))));
}

#[tokio::test]
async fn ten_thousand_tasks_share_a_clients_events_until_the_driver_goes() {
    let mut site = Site::new(settings());
    let (client, mut tasks) = (Arc::new(site.pool.client(1)), JoinSet::new());
    for _ in 0..10_000 {
        let client = Arc::clone(&client);
        tasks.spawn(async move { client.event().await });
    }
    tokio::task::yield_now().await;
    (0..9000).for_each(|tag| client.set_timer(tag, Timestamp::ZERO));
    site.settle();
    drop(site);
    let tag = |event| if let ClientEvent::Timer(tag) = event { tag } else { panic!("{event:?}") };
    let mut tags = Vec::from_iter(tasks.join_all().await.into_iter().flatten().map(tag));
    tags.sort_unstable();
    assert!(tags.into_iter().eq(0..9000));
}

#[tokio::test]
async fn a_clients_events_end_with_the_driver() {
    let Site { pool, driver, any, .. } = Site::new(settings());
    let client = pool.client(1);
    client.request(Request::new().slots(&any, 1)).unwrap();
    drop(driver);
    let last = client.event().await;
    assert!(matches!(last, Some(ClientEvent::Failed { error: RequestError::Closed, .. })));
    assert!(client.event().await.is_none());
    assert!(pool.client(1).event().await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_run_as_tasks_of_their_own() {
    let mut site = Site::new(settings());
    site.add_worker("ada", 3);
    let Site { pool, mut driver, .. } = site;
    tokio::spawn(async move { driver.event(sleep).await });
    let mut jobs = JoinSet::new();
    for _ in 0..200 {
        let graph = chain("job", JobType::Batch, 4);
        let mut job = Job::new(graph, DefaultScheduler::new(), pool.client(1)).unwrap();
        jobs.spawn(async move {
            let (mut tasks, mut last) = (0, None);
            while let Some(action) = job.action().await {
                if let Action::Deploy(deployment) = action {
                    tasks += 1;
                    job.handle(Report::Finished(deployment.attempt(), Produced::new()));
                }
                last = Some(action);
            }
            (tasks, last)
        });
    }
    assert_eq!(jobs.join_all().await, vec![(8, Some(Action::Ended(Outcome::Finished))); 200]);
}

#[tokio::test(flavor = "multi_thread")]
async fn receivers_share_the_events_of_the_drivers_thread_until_it_ends() {
    let (driver, events) = Site::new(settings()).driver.spawn().unwrap();
    let (seen, mut tags) = tokio::sync::mpsc::unbounded_channel();
    for _ in 0..100 {
        let (events, seen) = (events.clone(), seen.clone());
        tokio::spawn(async move {
            loop {
                // Futures are dropped at all sorts of moments.
                match timeout(Duration::from_millis(1), events.recv_async()).await {
                    Ok(Some(Event::Timer(tag))) => seen.send(tag).unwrap(),
                    Ok(_) => return,
                    Err(_) => {}
                }
            }
        });
    }
    drop(seen);
    for tag in 0..300 {
        driver.with(|driver| driver.set_timer(tag, Timestamp::ZERO));
        assert_eq!(tags.recv().await, Some(tag));
    }
    drop(driver);
    assert_eq!(tags.recv().await, None);
}

#[tokio::test]
async fn a_receiver_is_woken_by_an_event_and_by_the_end_of_the_thread() {
    let (driver, events) = Site::new(settings()).driver.spawn().unwrap();
    let post = async { driver.with(|driver| driver.set_timer(7, Timestamp::ZERO)) };
    assert!(matches!(tokio::join!(biased; events.recv_async(), post).0, Some(Event::Timer(7))));
    assert!(tokio::join!(biased; events.recv_async(), async { drop(driver) }).0.is_none());
}
