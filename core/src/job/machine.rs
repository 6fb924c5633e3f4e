//! The job itself: its context, joined to a scheduler, an observer and the pool.

use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::task::{Poll, Waker};

use super::action::{Action, Outcome};
use super::attempt::AttemptId;
use super::context::Context;
use super::failure::{Failure, SavepointError, SchedulerError};
use super::link::Link;
use super::observer::Observer;
use super::options::JobOptions;
use super::outbox::{Hook, Outbox};
use super::parts::Parts;
use super::record::{Record, RecordEntry, RecordError};
use super::report::{Fault, Report};
use super::scheduler::{HookResult, Scheduler};
use super::slots::Lanes;
use super::state::JobState;
use super::steps::resume::Resumption;
use super::steps::{attempts, ending, recovery, reports};
use super::worker_ids::WorkerIds;
use crate::graph::{ExecutionGraph, JobGraph, TaskId};
use crate::placement::{DefaultPlacement, Placement};
use crate::{Client, ClientOptions, DefaultHost, Host, OwnedLease, RequestError, WorkerRef};

/// A running job: reports go in, actions come out.
///
/// It is sequential, does no I/O and waits for nothing but its [`Client`]'s short lock. Any number
/// of jobs, on any threads, can share one pool. Call [`poll`](Self::poll) until it gives `None`
/// after each call that takes `&mut self`, and whenever its [waker](Self::set_waker) is woken.
/// Or await its next [`action`](Self::action). Somebody must poll the pool's [`Driver`](crate::Driver) too.
///
/// However a job ends, and if it is dropped, all its slots go back to the pool.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::{Action, Job, Outcome, Produced, Report};
/// use slotwheel::scheduler::DefaultScheduler;
/// use slotwheel::{Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &pool.profile(Profile::Any)?, [(0, ()), (1, ())])?;
///
/// let mut graph = JobGraph::builder("five tasks", JobType::Batch);
/// graph.vertex(Vertex::new("work").with_parallelism(5));
/// let mut job = Job::new(graph.build()?, DefaultScheduler::new(), pool.client(1))?;
///
/// let mut tasks_run = 0;
/// while !job.state().is_terminal() {
///     driver.poll(1024).for_each(drop);
///     while let Some(action) = job.poll() {
///         if let Action::Deploy(deployment) = action {
///             tasks_run += 1;
///             job.handle(Report::Finished(deployment.attempt(), Produced::new()));
///         }
///     }
/// }
/// assert_eq!((tasks_run, job.outcome()), (5, Some(&Outcome::Finished)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job<S, O = (), H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    scheduler: S,
    observer: O,
    cx: Context,
    /// `None` once the job has ended.
    link: Option<Link<H, P>>,
    number: u64,
    worker_ids: WorkerIds<H::WorkerId>,
}

impl<S: Scheduler, H: Host, P: Placement> Job<S, (), H, P> {
    /// Starts a job with the default options and no observer.
    ///
    /// # Errors
    ///
    /// If the scheduler will not run this graph.
    pub fn new(
        graph: JobGraph,
        scheduler: S,
        client: Client<H, P>,
    ) -> Result<Self, SchedulerError> {
        Self::with_options(graph, scheduler, client, JobOptions::new(), ())
    }
}

impl<S: Scheduler, O: Observer, H: Host, P: Placement> Job<S, O, H, P> {
    /// Starts a job. Pass `()` for no observer.
    ///
    /// # Errors
    ///
    /// If the scheduler will not run this graph.
    pub fn with_options(
        graph: JobGraph,
        scheduler: S,
        client: Client<H, P>,
        options: JobOptions,
        observer: O,
    ) -> Result<Self, SchedulerError> {
        let mut job = Self::start((graph, options), scheduler, client, observer, None)?;
        job.settle();
        Ok(job)
    }

    /// Takes over from the job that wrote `record`, on any pool, and goes on with that record.
    ///
    /// `held` is asked about each attempt that had finished. It gives the worker that still holds
    /// all of that attempt's partitions, so wait until the workers have registered. A finished task
    /// runs again only if a task that has yet to run cannot do without that. Reports on the earlier
    /// job's other attempts are ignored. The scheduler should be set up as the earlier one was.
    ///
    /// See [`Record`] for an example. A streaming job resumes from its last checkpoint instead, which
    /// you give to [`JobOptions::resume_from`].
    ///
    /// # Errors
    ///
    /// If the record is another graph's, or the scheduler will not run this graph or that layout.
    pub fn resume(
        graph: JobGraph,
        scheduler: S,
        client: Client<H, P>,
        options: JobOptions,
        observer: O,
        record: &Record,
        mut held: impl FnMut(AttemptId) -> Option<WorkerRef>,
    ) -> Result<Self, RecordError> {
        record.check(&graph)?;
        let mut job = Self::start((graph, options), scheduler, client, observer, Some(record))?;
        let client = &job.link.as_ref().expect("the job has just started").client;
        let mut resumption = Resumption::new(record, |attempt| {
            held(attempt)
                .inspect(|&worker| job.worker_ids.learn(worker, || client.worker_id(worker)))
        });
        loop {
            guarded(|| call_all(&mut job.scheduler, &mut job.cx))?;
            if !resumption.replay_scheduled(&mut job.cx.parts) {
                break;
            }
        }
        resumption.reopen(&mut job.cx.parts);
        job.settle();
        Ok(job)
    }

    fn start(
        (graph, options): (JobGraph, JobOptions),
        mut scheduler: S,
        client: Client<H, P>,
        observer: O,
        earlier: Option<&Record>,
    ) -> Result<Self, SchedulerError> {
        let lanes = Lanes::new(&graph, |profile| client.profile(profile))?;
        let outbox = Outbox::new(client.now(), observer.is_enabled());
        let parts =
            Parts::new((&graph, options), (lanes, client.outlook(graph.name())), outbox, earlier);
        let mut cx = Context { parts };
        guarded(|| scheduler.start(&mut cx))?;
        let (number, link) = (client.number(), Some(Link::new(client)));
        Ok(Self { scheduler, observer, cx, link, number, worker_ids: WorkerIds::new() })
    }

    /// Takes in what happened on a worker.
    #[inline]
    pub fn handle(&mut self, report: Report) {
        self.handle_as(report, Fault::Ordinary);
    }

    /// As [`handle`](Self::handle), for a failure whose cause the host knows something about.
    ///
    /// `fault` applies to `Failed`, to `GlobalFailure` and to a `Canceled` that was not asked for. After
    /// a `ResultsLost` as [`Fault::External`], nothing that fails with that worker counts against the
    /// restart strategy, if it comes before the job is next polled. Other reports ignore `fault`.
    pub fn handle_as(&mut self, report: Report, fault: Fault) {
        self.step(|_, cx| reports::handle(&mut cx.parts, report, fault));
    }

    /// Takes in the pool's news and gives the next thing to do, or `None` if there is nothing now.
    #[must_use]
    pub fn poll(&mut self) -> Option<Action> {
        // An observer's panic may have left notes behind, and they come before what followed.
        self.notify();
        if let Some(action) = attempts::next_action(&mut self.cx.parts) {
            return Some(action);
        }
        self.forget_workers();
        self.receive();
        self.settle();
        attempts::next_action(&mut self.cx.parts)
    }

    /// Awaits the next thing to do, on any runtime. After [`Action::Ended`] it gives `None`.
    ///
    /// It needs no sleep, since the job's timers are the driver's. If the driver is dropped, the job cancels
    /// its attempts and fails with [`RequestError::Closed`].
    ///
    /// It replaces the job's [waker](Self::set_waker). Dropping the future loses nothing, so it can be raced
    /// against the workers' reports:
    ///
    /// ```
    /// # use slotwheel::job::{Action, Job, Report};
    /// # use slotwheel::scheduler::DefaultScheduler;
    /// # use tokio::sync::mpsc::Receiver;
    /// # fn carry_out(_: Action) {}
    /// async fn run(mut job: Job<DefaultScheduler>, mut reports: Receiver<Report>) {
    ///     loop {
    ///         tokio::select! {
    ///             action = job.action() => match action {
    ///                 Some(action) => carry_out(action),
    ///                 None => break,
    ///             },
    ///             Some(report) = reports.recv() => job.handle(report),
    ///         }
    ///     }
    /// }
    /// ```
    pub async fn action(&mut self) -> Option<Action> {
        poll_fn(|context| {
            loop {
                let action = self.poll();
                let (None, Some(link)) = (&action, &self.link) else { return Poll::Ready(action) };
                // This wakes the task if news has come since the poll, and if the driver goes later.
                link.client.set_waker(context.waker());
                if self.cx.parts.lifecycle.is_ending() || !link.client.has_lost_its_driver() {
                    return Poll::Pending;
                }
                let failure = Failure::Request(Box::new(RequestError::Closed));
                self.step(|_, cx| ending::begin(&mut cx.parts, Outcome::Failed(failure)));
            }
        })
        .await
    }

    /// Has `waker` woken whenever the pool has news for this job.
    pub fn set_waker(&mut self, waker: &Waker) {
        if let Some(link) = &mut self.link {
            link.client.set_waker(waker);
        }
    }

    /// Gives the job's client [new options](Client::set_options), unless the job has ended.
    pub fn set_client_options(&mut self, options: ClientOptions) {
        self.link.iter().for_each(|link| link.client.set_options(options));
    }

    /// Cancels every attempt, and ends the job once they have stopped. A job that is already
    /// ending keeps its outcome.
    pub fn cancel(&mut self) {
        self.step(|_, cx| ending::begin(&mut cx.parts, Outcome::Canceled));
    }

    /// Ends the job at once, as when the host loses its leadership. Attempts are told to stop,
    /// but their slots go back without waiting for the answers.
    pub fn suspend(&mut self) {
        self.step(|_, cx| ending::suspend(&mut cx.parts));
    }

    /// Asks for a savepoint, and stops the job once that is complete. Gives the number of the
    /// request, as in [`Action::TakeSavepoint`].
    ///
    /// If the savepoint fails, or a task does meanwhile, the job runs on. To resume, start a job
    /// with [`JobOptions::resume_from`], on the same graph or a [rescaled](JobGraph::rescaled) one.
    ///
    /// # Errors
    ///
    /// Unless this is a streaming job that is running with every task deployed.
    pub fn stop_with_savepoint(&mut self) -> Result<u32, SavepointError> {
        self.step(|_, cx| ending::request_savepoint(&mut cx.parts))
    }

    /// Calls the scheduler from outside, as a hook would be: to give it new bounds, for example.
    pub fn with_scheduler<R>(&mut self, call: impl FnOnce(&mut S, &mut Context) -> R) -> R {
        self.step(call)
    }

    fn step<R>(&mut self, change: impl FnOnce(&mut S, &mut Context) -> R) -> R {
        if let Some(link) = &self.link {
            self.cx.parts.outbox.set_now(link.client.now());
        }
        let result = change(&mut self.scheduler, &mut self.cx);
        // A restart deploys into the slots that it kept, so it must first hear which are lost
        // or recalled.
        if self.state() == JobState::Restarting && self.cx.parts.outbox.has_hooks() {
            self.receive();
        }
        self.settle();
        result
    }

    /// Only while no action is queued, since one may name a worker that the job has nothing else on.
    #[inline]
    fn forget_workers(&mut self) {
        let tasks = &self.cx.parts.tasks;
        if self.worker_ids.is_crowded(tasks.execution().task_count()) {
            let of_tasks = tasks.all().filter_map(|task| Some(tasks.row(task).previous()?.1));
            self.worker_ids
                .forget_all_but(of_tasks.chain(self.link.iter().flat_map(Link::workers)));
        }
    }

    fn receive(&mut self) {
        let Some(link) = &mut self.link else { return };
        for tag in link.receive(&mut self.cx.parts, &mut self.worker_ids) {
            // One hook may cancel the timer of the next.
            self.call_hooks();
            reports::fire(&mut self.cx.parts, tag);
        }
    }

    /// Works until only the host or the pool can take things further.
    fn settle(&mut self) {
        loop {
            self.call_hooks();
            let Some(link) = &mut self.link else { break };
            if ending::try_end(&mut self.cx.parts) {
                link.flush(&mut self.cx.parts);
                self.link = None;
            } else if !link.send(&mut self.cx.parts) {
                break;
            }
        }
        self.notify();
    }

    #[inline]
    fn call_hooks(&mut self) {
        if self.cx.parts.outbox.has_hooks() {
            self.call_each_hook();
        }
    }

    fn call_each_hook(&mut self) {
        while let Err(error) = guarded(|| call_all(&mut self.scheduler, &mut self.cx)) {
            ending::begin(&mut self.cx.parts, Outcome::Failed(Failure::Scheduler(Box::new(error))));
        }
    }

    fn notify(&mut self) {
        while let Some((now, note)) = self.cx.parts.outbox.next_note() {
            note.deliver(now, &mut self.observer);
        }
    }
}

impl<S, O, H: Host, P: Placement> Job<S, O, H, P> {
    /// The job's state.
    pub fn state(&self) -> JobState {
        self.cx.state()
    }

    /// A number that no other job or client of the pool has. A placement sees it in the
    /// [`Origin`](crate::placement::Origin), and the driver's [status](crate::Driver::status) names the
    /// job's client by it.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// How the job ended, once it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.cx.parts.lifecycle.outcome()
    }

    /// The graph as it is laid out now, which says what each task reads and writes.
    pub fn execution(&self) -> &ExecutionGraph {
        self.cx.execution()
    }

    /// The attempt from which consumers of `task` must read, and its [worker](Self::worker_id): the one
    /// that finished, or else the one that is deployed.
    ///
    /// A task that [may have concurrent attempts](Context::allows_concurrent_attempts) has none
    /// until it has finished. A consumer that is deployed earlier must wait for that.
    pub fn result(&self, task: TaskId) -> Option<(AttemptId, WorkerRef)> {
        self.cx.result(task)
    }

    /// The host's id of a worker that this job has named: in an action, a [result](Self::result), an
    /// attempt or a failure.
    ///
    /// It still answers once the worker has left the pool or the job has ended. A worker on which the job
    /// has no slot or result left is forgotten, but only after the job has met 1,024 others. A
    /// [resumed](Self::resume) job has no id for a result that no registered worker held.
    pub fn worker_id(&self, worker: WorkerRef) -> Option<&H::WorkerId> {
        self.worker_ids.get(worker)
    }

    /// The lease under which an attempt runs, from its deployment until it ends. It has the
    /// host's own ids for the slot and the worker, and the slot's payload.
    ///
    /// It is `Some` when [`poll`](Self::poll) has just given the attempt's [`Action::Deploy`]. It
    /// may be gone by the attempt's [`Action::Cancel`], but the [worker's id](Self::worker_id) is not.
    pub fn lease(&self, attempt: AttemptId) -> Option<&OwnedLease<H, P>> {
        let (place, ..) = self.cx.parts.slots.seat_of(self.cx.parts.tasks.find(attempt)?)?;
        self.link.as_ref()?.lease(place)
    }

    /// Takes the entries that the job has added to its [`Record`] since the last call. There are none
    /// unless it was resumed, or started with [`JobOptions::record`].
    ///
    /// Call it after each [`handle`](Self::handle), [`poll`](Self::poll) and [`action`](Self::action), and
    /// store the entries in order. They must be stored before the action that came with them is carried out.
    pub fn take_record(&mut self) -> Vec<RecordEntry> {
        self.cx.parts.recorder.as_mut().map(|recorder| recorder.take()).unwrap_or_default()
    }

    /// The states of tasks and attempts, and all else that the scheduler sees.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// The scheduler.
    pub fn scheduler(&self) -> &S {
        &self.scheduler
    }

    /// The observer.
    pub fn observer(&self) -> &O {
        &self.observer
    }

    /// The observer, as for taking out what it has gathered.
    pub fn observer_mut(&mut self) -> &mut O {
        &mut self.observer
    }
}

impl<S, O, H: Host, P: Placement> fmt::Debug for Job<S, O, H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("name", &self.cx.graph().name())
            .field("state", &self.state())
            .field("held_slots", &self.cx.held_slots())
            .finish_non_exhaustive()
    }
}

/// Calls the hooks until one fails.
fn call_all(scheduler: &mut impl Scheduler, cx: &mut Context) -> HookResult {
    while let Some(hook) = attempts::next_hook(&mut cx.parts) {
        call(scheduler, cx, hook)?;
    }
    Ok(())
}

#[inline(always)]
fn call(scheduler: &mut impl Scheduler, cx: &mut Context, hook: Hook) -> HookResult {
    match hook {
        Hook::Deployed(attempt) => scheduler.on_task_deployed(cx, &attempt),
        Hook::Running(attempt) => scheduler.on_task_running(cx, &attempt),
        Hook::Finished(attempt, produced) => scheduler.on_task_finished(cx, &attempt, &produced),
        Hook::Failed(attempt) => scheduler.on_task_failed(cx, &attempt),
        Hook::Failover(tasks) => scheduler.on_failover(cx, &tasks),
        Hook::Reset(id) => recovery::reset(&mut cx.parts, id)
            .map_or(Ok(()), |tasks| scheduler.on_tasks_reset(cx, &tasks)),
        Hook::Timer(tag) => scheduler.on_timer(cx, tag),
        Hook::ShareChanged => scheduler.on_share_changed(cx),
        Hook::CheckpointCompleted => scheduler.on_checkpoint_completed(cx),
        Hook::CheckpointFailed => scheduler.on_checkpoint_failed(cx),
    }
}

/// Turns a scheduler's panic into an error.
///
/// The context is sound afterwards, since it runs a scheduler's code only before it changes
/// anything. The scheduler may not be, but no further hook is called.
fn guarded(hook: impl FnOnce() -> HookResult) -> HookResult {
    panic::catch_unwind(AssertUnwindSafe(hook))
        .unwrap_or_else(|panic| Err(SchedulerError::Panicked(message(&*panic).into())))
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
