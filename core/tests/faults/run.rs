//! One job and the host's side of it, which checks each action against what it has reported.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slotwheel::graph::{EdgeId, Exchange, JobType, TaskId, VertexId};
use slotwheel::job::{
    Action, AttemptId, Deployment, Failure, Fault, Job, JobState, Outcome, Produced, Report,
    SchedulerError, TaskState,
};
use slotwheel::scheduler::AnyScheduler;
use slotwheel::{SlotRef, WorkerRef};

use crate::archive::{Archive, Progress, survivors};
use crate::manager::Host;
use crate::manager::Manager;
use crate::network::{Message, Network, Status, ToHost, ToWorker};
use crate::plans::{Plan, all_at_once, kind_of};
use crate::site::Site;
use crate::supply::Tally;
use crate::traps::{Bell, Brittle, Failures, Fuse, PLANNED_PANIC, Spy};

/// A deployed attempt whose end has not been reported.
struct Order {
    deployment: Deployment,
    worker_id: u64,
    is_canceled: bool,
}

/// What the job has been told that bears on its deployments.
#[derive(Clone, Default)]
struct News {
    checkpoint: Option<u64>,
    lost: BTreeSet<(EdgeId, AttemptId)>,
}

pub(crate) struct Run<M: Manager> {
    number: usize,
    pub(crate) plan: Plan,
    pub(crate) job: Job<Brittle, Failures, Host<M>, Spy>,
    pub(crate) bell: Arc<Bell>,
    pub(crate) has_ended: bool,
    /// The outcomes that the host has asked for.
    asked_for: Vec<Outcome>,
    orders: BTreeMap<AttemptId, Order>,
    deployed: BTreeMap<AttemptId, Deployment>,
    /// The id of the worker of each attempt, and its handle in the present pool if it has one.
    homes: BTreeMap<AttemptId, (u64, Option<WorkerRef>)>,
    finished: BTreeSet<AttemptId>,
    archive: Archive,
    /// The tasks that a crash is no reason to run again. Only a later failure or loss is.
    spared: BTreeSet<TaskId>,
    is_doomed: bool,
    savepoint: Option<u32>,
    told: News,
    /// As `told`, when the job last had no action queued. Every later deployment must heed it.
    absorbed: News,
}

impl<M: Manager> Run<M> {
    pub(crate) fn start(
        site: &Site<'_, M>,
        number: usize,
        plan: Plan,
        resume: Option<u64>,
    ) -> Self {
        site.note(format_args!("job {number} starts: {plan:?}"));
        let scheduler = Brittle { inner: plan.scheduler.clone(), fuse: Fuse::default() };
        let options = resume.into_iter().fold(plan.options.clone(), |o, at| o.resume_from(at));
        let client = site.client_for(&plan);
        let mut job =
            Job::with_options(plan.graph.clone(), scheduler, client, options, Failures::default())
                .unwrap();
        let mut archive = Archive::default();
        archive.store(&job.take_record(), job.context());
        let bell = Bell::new(&site.fuse);
        job.set_waker(&Arc::clone(&bell).into());
        let told = News { checkpoint: resume, lost: BTreeSet::new() };
        let (asked_for, orders, deployed, finished, savepoint, has_ended) = Default::default();
        let (homes, spared, is_doomed) = Default::default();
        Self {
            absorbed: told.clone(),
            homes,
            archive,
            spared,
            is_doomed,
            number,
            plan,
            job,
            bell,
            has_ended,
            asked_for,
            orders,
            deployed,
            finished,
            savepoint,
            told,
        }
    }

    /// Takes over after a crash. `holders` has the new handle of each worker that has been found.
    pub(crate) fn resume(
        &mut self,
        site: &mut Site<'_, M>,
        network: &mut Network,
        holders: &[Option<WorkerRef>],
    ) {
        let (record, certain) =
            self.archive.salvage(site, &self.job.take_record(), self.job.context());
        for (attempt, _) in std::mem::take(&mut self.orders) {
            let status = if site.rng.bool() { Status::Finished } else { Status::Failed };
            network
                .send(site, Message::Host(ToHost::Status { work: (self.number, attempt), status }));
        }
        for (&attempt, (id, handle)) in &mut self.homes {
            let edges = self.plan.graph.outputs(attempt.task().vertex()).iter();
            let mut partitions = edges.map(|&edge| (edge, attempt));
            let is_whole = !partitions.clone().any(|partition| self.told.lost.contains(&partition));
            *handle = holders[*id as usize].filter(|_| is_whole);
            self.told.lost.extend(partitions.by_ref().filter(|_| handle.is_none()));
        }
        let scheduler = Brittle { inner: self.plan.scheduler.clone(), fuse: Fuse::default() };
        let options = self
            .told
            .checkpoint
            .into_iter()
            .fold(self.plan.options.clone(), |o, at| o.resume_from(at));
        let (graph, client) = (self.plan.graph.clone(), site.client_for(&self.plan));
        let held = |attempt| self.homes[&attempt].1;
        self.job =
            Job::resume(graph, scheduler, client, options, Failures::default(), &record, held)
                .unwrap();
        self.bell = Bell::new(&site.fuse);
        self.job.set_waker(&Arc::clone(&self.bell).into());
        (self.savepoint, self.asked_for, self.is_doomed) = Default::default();
        self.absorbed.clone_from(&self.told);
        if self.plan.graph.job_type() == JobType::Batch {
            self.check_resumption(site, &certain);
        }
    }

    fn check_resumption(&mut self, site: &Site<'_, M>, certain: &Progress) {
        let now = Progress::of(self.job.context());
        let mut widths = certain.parallelisms.iter().zip(&now.parallelisms);
        assert!(widths.all(|(old, new)| old.is_none() || old == new), "a parallelism has changed");
        let is_lost = |task| certain.winners.get(&task).is_none_or(|id| self.homes[id].1.is_none());
        self.spared =
            survivors(self.job.execution(), certain.winners.keys().copied().collect(), is_lost);
        site.note(format_args!("job {} resumes with {:?}", self.number, now.winners.values()));
        for task in &self.spared {
            assert_eq!(now.winners.get(task), certain.winners.get(task), "{task} must run again");
            site.journal.reach("finished task spared");
        }
        if certain.winners.keys().any(|task| !now.winners.contains_key(task)) {
            site.journal.reach("finished task reopened");
        }
    }

    /// The slots in which, for all that the host knows, attempts are running.
    pub(crate) fn slots(&self) -> impl Iterator<Item = SlotRef> {
        self.orders.values().map(|order| order.deployment.slot())
    }

    /// Whether a worker has yet to answer a cancellation.
    pub(crate) fn is_canceling(&self) -> bool {
        self.orders.values().any(|order| order.is_canceled)
    }

    /// A number of slots that the job can surely run in.
    pub(crate) fn least_slots(&self) -> usize {
        let tally = match &self.job.scheduler().inner {
            AnyScheduler::Default(_) => {
                all_at_once(&self.plan.graph, |_, v| v.parallelism().unwrap())
            }
            AnyScheduler::Adaptive(it) => {
                all_at_once(&self.plan.graph, |id, _| *it.bounds(id).unwrap().start())
            }
            _ => return 1,
        };
        tally.total()
    }

    /// Carries out one action, and says whether there was any.
    pub(crate) fn poll(&mut self, site: &mut Site<'_, M>, network: &mut Network) -> bool {
        let was_woken = self.bell.has_rung();
        self.bell.set(false);
        let Some(action) = self.job.poll() else {
            self.absorbed.clone_from(&self.told);
            return false;
        };
        site.note(format_args!("job {}: {action:?}", self.number));
        assert!(was_woken, "promise 5: a job was not woken for {action:?}");
        assert!(!self.has_ended, "{action:?} came after the end");
        self.bell.set(true);
        self.archive.store(&self.job.take_record(), self.job.context());
        match action {
            Action::Deploy(deployment) => {
                let attempt = deployment.attempt();
                let worker_id = self.check_deployment(site, deployment);
                self.homes.insert(attempt, (worker_id, Some(deployment.worker())));
                self.orders.insert(attempt, Order { deployment, worker_id, is_canceled: false });
                self.send(site, network, attempt);
            }
            Action::Cancel { attempt, worker, .. } => {
                assert_eq!(self.deployed.get(&attempt).map(Deployment::worker), Some(worker));
                let is_unasked = self.asked_for.is_empty() && self.job.observer().0.is_empty();
                let is_fixed = self.plan.scheduler.name() == "Default";
                if site.grace.is_some()
                    && is_unasked
                    && is_fixed
                    && self.job.state() == JobState::Restarting
                {
                    site.journal.reach(match self.plan.graph.job_type() {
                        JobType::Batch => "batch task preempted",
                        JobType::Streaming => "streaming job preempted",
                    });
                }
                if let Some(order) = self.orders.get_mut(&attempt) {
                    assert!(!order.is_canceled, "{attempt} was canceled twice");
                    order.is_canceled = true;
                    self.send(site, network, attempt);
                }
            }
            Action::TakeSavepoint { request, .. } => self.savepoint = Some(request),
            Action::AbortSavepoint { .. } => self.savepoint = None,
            Action::Ended(outcome) => self.check_end(site, &outcome),
            _ => panic!("{action:?} is new to this test"),
        }
        true
    }

    fn send(&self, site: &mut Site<'_, M>, network: &mut Network, attempt: AttemptId) {
        let Order { deployment, worker_id, is_canceled } = self.orders[&attempt];
        let (worker, work) = (deployment.worker(), (self.number, attempt));
        let message = match is_canceled {
            true => ToWorker::Stop { worker, work },
            false => ToWorker::Run { worker, work },
        };
        network.send(site, Message::Worker(worker_id, message));
    }

    /// Repeats all that is unanswered, and takes a checkpoint now and then.
    pub(crate) fn tick(&mut self, site: &mut Site<'_, M>, network: &mut Network) {
        let is_known = |attempt| self.job.lease(attempt).is_some();
        self.orders.retain(|&attempt, order| {
            is_known(attempt) || !site.books.lost.contains(&order.deployment.slot())
        });
        self.orders.keys().for_each(|&attempt| self.send(site, network, attempt));
        let job = self.number;
        if let Some(request) = self.savepoint {
            let has_succeeded = !site.is_stormy || site.rng.bool();
            network.send(site, Message::Host(ToHost::Savepoint { job, request, has_succeeded }));
        } else if !self.orders.is_empty() && site.rng.u8(..3) == 0 {
            let number = site.now().as_millis();
            network.send(site, Message::Host(ToHost::Checkpoint { job, number }));
        }
    }

    pub(crate) fn report(&mut self, site: &Site<'_, M>, report: Report) {
        site.note(format_args!("job {} hears {report:?}", self.number));
        match report {
            Report::CheckpointCompleted(number) => {
                self.told.checkpoint = self.told.checkpoint.max(Some(number));
            }
            Report::SavepointCompleted { request, .. } | Report::SavepointFailed { request } => {
                self.savepoint.take_if(|awaited| *awaited == request);
            }
            _ => {}
        }
        self.job.handle(report);
        self.bell.set(true);
    }

    pub(crate) fn report_status(&mut self, site: &mut Site<'_, M>, id: AttemptId, status: Status) {
        let report = match status {
            Status::Initializing => Report::Initializing(id),
            Status::Running => Report::Running(id),
            Status::Finished => Report::Finished(id, self.output(site, id)),
            Status::Failed => Report::Failed(id, "a fault".into()),
            Status::Canceled => Report::Canceled(id),
        };
        if !self.orders.contains_key(&id) {
            return self.report_stale(site, report);
        }
        if !matches!(status, Status::Initializing | Status::Running) {
            self.orders.remove(&id);
        }
        if status == Status::Finished {
            self.finished.insert(id);
        }
        let fault = match site.rng.u8(..100) {
            0 if site.is_stormy => Fault::Unrecoverable,
            1..10 => Fault::External,
            _ => return self.report(site, report),
        };
        site.note(format_args!("job {} hears {report:?} as {fault:?}", self.number));
        self.is_doomed |=
            fault == Fault::Unrecoverable && matches!(status, Status::Failed | Status::Canceled);
        self.job.handle_as(report, fault);
        self.bell.set(true);
    }

    pub(crate) fn report_stale(&mut self, site: &Site<'_, M>, report: Report) {
        site.journal.reach("stale report");
        let before = self.appearance();
        self.report(site, report);
        assert_eq!(self.appearance(), before, "promise 3: a stale report changed a job");
    }

    fn appearance(&self) -> impl PartialEq + std::fmt::Debug + use<M> {
        let cx = self.job.context();
        let finished: u32 = cx.graph().vertices().map(|(id, _)| cx.finished_tasks(id)).sum();
        (cx.state(), cx.held_slots(), finished, cx.live_attempts().collect::<Vec<_>>())
    }

    fn output(&self, site: &mut Site<'_, M>, attempt: AttemptId) -> Produced {
        let (task, execution) = (attempt.task(), self.job.execution());
        let edges = self.plan.graph.outputs(task.vertex()).iter();
        edges.fold(Produced::new(), |produced, &edge| {
            if self.job.lease(attempt).is_none() || site.rng.bool() {
                return produced.with_bytes(edge, site.rng.u64(..200));
            }
            let parts = 0..execution.subpartitions(edge, task.index());
            produced.with_subpartition_bytes(edge, parts.map(|_| site.rng.u64(..40)).collect())
        })
    }

    fn inputs(&self, task: TaskId) -> impl Iterator<Item = (EdgeId, TaskId)> {
        let graph = &self.plan.graph;
        graph.inputs(task.vertex()).iter().flat_map(move |&edge| {
            let producers = self.job.execution().producers(edge, task.index());
            producers.map(move |index| (edge, TaskId::new(graph.edge(edge).producer(), index)))
        })
    }

    /// As in a real engine, a task cannot finish before its producers. So a scheduler that gives
    /// their slots to their consumers hangs.
    pub(crate) fn can_finish(&self, attempt: AttemptId) -> bool {
        let is_finished = |task| self.job.context().task_state(task) == TaskState::Finished;
        let has_input = || self.inputs(attempt.task()).all(|(_, producer)| is_finished(producer));
        self.job.lease(attempt).is_none() || (!self.plan.is_endless && has_input())
    }

    /// Reports the loss of one stored result, or of all those on `worker`.
    pub(crate) fn lose_results(&mut self, site: &mut Site<'_, M>, worker: Option<WorkerRef>) {
        let stored = self.finished.iter().flat_map(|&attempt| {
            let edges = self.plan.graph.outputs(attempt.task().vertex()).iter();
            let is_stored = |edge: &&EdgeId| self.exchange(**edge) != Exchange::Pipelined;
            edges.filter(is_stored).map(move |&edge| (edge, attempt))
        });
        let mut lost: Vec<_> = stored.collect();
        self.spared.clear();
        if let Some(worker) = worker {
            lost.retain(|(_, attempt)| self.homes[attempt].1 == Some(worker));
            self.told.lost.extend(lost);
            self.report(site, Report::ResultsLost(worker));
        } else if let Some((edge, attempt)) = site.rng.choice(lost) {
            self.told.lost.insert((edge, attempt));
            self.report(site, Report::PartitionLost(edge, attempt));
        }
    }

    fn exchange(&self, edge: EdgeId) -> Exchange {
        self.plan.graph.edge(edge).exchange()
    }

    pub(crate) fn end(&mut self, site: &Site<'_, M>, outcome: Outcome) {
        site.note(format_args!("job {} is to be {outcome:?}", self.number));
        if outcome == Outcome::Suspended {
            self.orders.clear();
            self.job.suspend();
        } else {
            self.job.cancel();
        }
        self.asked_for.push(outcome);
        self.bell.set(true);
    }

    pub(crate) fn ask_for_savepoint(&mut self, site: &Site<'_, M>) {
        let outcome = self.job.stop_with_savepoint();
        site.note(format_args!("job {} is to stop: {outcome:?}", self.number));
        self.bell.set(true);
    }

    /// Gives a vertex of an adaptive job new bounds, if `capacity` is enough for them.
    pub(crate) fn change_bounds(&mut self, site: &mut Site<'_, M>, capacity: Tally) {
        let graph = &self.plan.graph;
        let vertex = VertexId::from_index(site.rng.u32(..graph.vertices().len() as u32));
        let lower = site.rng.u32(1..4);
        let bounds = lower..=site.rng.u32(lower..6);
        self.job.with_scheduler(|scheduler, cx| {
            let Some(adaptive) = scheduler.inner.as_adaptive_mut() else { return };
            let least = |id, _: &_| lower.max(*adaptive.bounds(id).unwrap().start());
            if capacity.covers(all_at_once(graph, least)) {
                let outcome = adaptive.set_bounds(cx, [(vertex, bounds.clone())]);
                site.note(format_args!(
                    "job {}: {vertex:?} in {bounds:?}: {outcome:?}",
                    self.number
                ));
            }
        });
        self.bell.set(true);
    }

    /// Gives the id of the worker.
    fn check_deployment(&mut self, site: &Site<'_, M>, new: Deployment) -> u64 {
        let (graph, attempt, task) = (&self.plan.graph, new.attempt(), new.task());
        let lease = self.job.lease(attempt).expect("promise 1: a deployment has no lease");
        assert_eq!((lease.slot(), lease.worker()), (new.slot(), new.worker()));
        let fits = site.fits(site.kind(&lease.profile()), kind_of(graph, task.vertex()));
        assert!(fits, "{attempt} was deployed to a slot that does not fit");
        let has_failed = !self.job.observer().0.is_empty();
        assert!(
            has_failed || site.grace.is_some() || !self.spared.contains(&task),
            "{task} survived, and runs twice"
        );

        // The job forgets the attempts in a lost slot at once, and the host at its next tick.
        for other in self.orders.values().filter(|_| !lease.is_lost()).map(|o| o.deployment) {
            let (ours, theirs) = (task.vertex(), other.task().vertex());
            let may_share =
                ours != theirs && graph.sharing_group_of(ours) == graph.sharing_group_of(theirs);
            assert!(other.slot() != new.slot() || may_share, "promise 1: {new:?} meets {other:?}");
            if other.task() == task && self.job.lease(other.attempt()).is_some() {
                assert_eq!(self.plan.scheduler.name(), "Speculative", "{task} runs twice at once");
                assert!(graph.vertex(ours).allows_concurrent_attempts());
                site.journal.reach("concurrent attempts");
            }
        }

        let execution = self.job.execution();
        for (edge, producer) in self.inputs(task) {
            let source = self.job.result(producer).map(|(source, _)| source);
            if self.job.context().allows_concurrent_attempts(producer.vertex()) {
                assert!(source.is_none_or(|source| self.finished.contains(&source)), "it may lose");
                let is_running =
                    self.job.context().attempts(producer).any(|a| a.worker().is_some());
                if source.is_none() && is_running && self.exchange(edge).is_hybrid() {
                    continue;
                }
            }
            let source = source.unwrap_or_else(|| panic!("{attempt} has no {producer} to read"));
            let must_be_whole = self.exchange(edge) == Exchange::Blocking
                && execution.region_of(producer) != execution.region_of(task);
            assert!(!must_be_whole || self.finished.contains(&source), "{attempt} is too early");
            assert!(!self.absorbed.lost.contains(&(edge, source)), "{attempt} reads lost {source}");
        }
        let checkpoints = self.absorbed.checkpoint..=self.told.checkpoint;
        assert!(
            checkpoints.contains(&new.checkpoint()),
            "{new:?} should resume in {checkpoints:?}"
        );

        let is_resized =
            |old: &Deployment| old.task() == task && old.parallelism() != new.parallelism();
        if self.deployed.values().any(is_resized) {
            site.journal.reach("rescale");
        }
        assert!(self.deployed.insert(attempt, new).is_none(), "{attempt} was deployed twice");
        *lease.worker_id()
    }

    fn check_end(&mut self, site: &Site<'_, M>, outcome: &Outcome) {
        self.has_ended = true;
        let running = self.slots().find(|slot| !site.books.lost.contains(slot));
        assert!(running.is_none(), "promise 1: the job ended while a task ran in {running:?}");
        assert_eq!(self.job.context().held_slots(), 0, "promise 2: an ended job holds slots");
        self.orders.clear();
        self.savepoint = None;

        let execution = self.job.execution();
        let has_finished =
            |task| self.job.result(task).is_some_and(|r| self.finished.contains(&r.0));
        let is_whole = |(vertex, _)| {
            execution.parallelism(vertex).is_some() && execution.tasks(vertex).all(has_finished)
        };
        let (is_justified, case) = match (outcome, self.plan.scheduler.name()) {
            (Outcome::Finished, name) => {
                let case = match name {
                    "Default" => "Default finished",
                    "Adaptive" => "Adaptive finished",
                    "AdaptiveBatch" => "AdaptiveBatch finished",
                    _ => "Speculative finished",
                };
                (self.plan.graph.vertices().all(is_whole), case)
            }
            (Outcome::Stopped { .. }, "Default") => (true, "Default stopped"),
            (Outcome::Stopped { .. }, name) => (name == "Adaptive", "Adaptive stopped"),
            (Outcome::Failed(Failure::Scheduler(error)), _) => match &**error {
                SchedulerError::Panicked(why) => (why == PLANNED_PANIC, "scheduler panicked"),
                SchedulerError::Refused(_) => (self.plan.has_limited_patience, "job gave up"),
                _ => (false, "scheduler failed"),
            },
            (Outcome::Failed(Failure::Task { .. }), _) if self.is_doomed => (true, "unrecoverable"),
            (Outcome::Failed(_), _) => (self.plan.has_limited_restarts, "job failed"),
            (Outcome::Canceled, _) => (self.asked_for.contains(outcome), "job canceled"),
            _ => (self.asked_for.contains(outcome), "job suspended"),
        };
        assert!(is_justified, "a job had no cause to end as {outcome:?}");
        site.journal.reach(case);
        if self.plan.has_broken_worker && *outcome == Outcome::Finished {
            site.journal.reach("finished beside a broken worker");
        }
        if self.job.observer().0.iter().any(|failure| matches!(failure, Failure::TimeLimit { .. }))
        {
            site.journal.reach("time limit");
        }
    }
}
