//! One job on the pool: its actions carried out, and its attempts followed to their ends.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use slotwheel::cluster::ClusterHost;
use slotwheel::graph::{JobType, TaskId, VertexId};
use slotwheel::job::{
    Action, AttemptId, AttemptState, Deployment, Failure, Fault, Job, JobState, Report, Restart,
};
use slotwheel::placement::AnyPlacement;
use slotwheel::scheduler::AnyScheduler;

use super::agenda::Happening;
use super::notes::{Note, Notes};
use super::tasks;
use super::timing::{Start, Timing};
use super::world::World;
use crate::report::text;
use crate::simulate::input::workload::Millis;
use crate::simulate::record::{Ending, Kind, Span, VertexResult};

pub(super) type HostedJob = Job<AnyScheduler, Notes, ClusterHost, AnyPlacement>;

pub(super) struct Submission<'a> {
    pub(super) job: HostedJob,
    /// Its position among the submissions, and that of its job in the scenario.
    number: usize,
    spec: usize,
    /// A tree, which gives its memory back as `running` fills.
    scheduled_at: BTreeMap<AttemptId, Millis>,
    running: BTreeMap<AttemptId, Running>,
    /// Attempts that have done their own work, and wait for the end of their input.
    starved: BTreeSet<AttemptId>,
    /// Since when a streaming job has had no task running.
    down_since: Option<Millis>,
    vertices: Vec<VertexResult>,
    checkpoints: u64,
    timing: Timing<'a>,
}

#[derive(Clone, Copy)]
struct Running {
    worker: u32,
    row: u32,
    start: Millis,
    /// `None` for a task that runs for ever.
    end: Option<Millis>,
    is_speculative: bool,
}

impl<'a> Submission<'a> {
    pub(super) fn new(job: HostedJob, number: usize, spec: usize, world: &World<'a>) -> Self {
        let World { scenario, now, .. } = *world;
        let graph = job.context().graph().clone();
        Self {
            down_since: (graph.job_type() == JobType::Streaming).then_some(now),
            vertices: graph
                .vertices()
                .map(|(_, vertex)| VertexResult::new(vertex.name()))
                .collect(),
            job,
            number,
            spec,
            scheduled_at: BTreeMap::new(),
            running: BTreeMap::new(),
            starved: BTreeSet::new(),
            checkpoints: 0,
            timing: Timing::new(number, spec, scenario),
        }
    }

    fn is_streaming(&self) -> bool {
        self.job.context().graph().job_type() == JobType::Streaming
    }

    pub(super) fn runs_nothing(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn has_finished(&self, vertex: VertexId) -> bool {
        Some(self.job.context().finished_tasks(vertex)) == self.job.execution().parallelism(vertex)
    }

    /// Carries out all that the job wants done now.
    pub(super) fn serve(&mut self, world: &mut World) {
        let mut next_free = None;
        loop {
            let action = self.job.poll();
            self.read_notes(world);
            match action {
                Some(Action::Deploy(deployment)) => self.deploy(deployment, world),
                Some(Action::Cancel { attempt, .. }) => self.cancel(attempt, &mut next_free, world),
                Some(_) => {}
                None => return,
            }
        }
    }

    fn deploy(&mut self, deployment: Deployment, world: &mut World) {
        let (attempt, task, now) = (deployment.attempt(), deployment.task(), world.now);
        // Without a lease, the attempt has ended while this action was queued.
        let Some(lease) = self.job.lease(attempt) else { return };
        let (worker, row) = (*lease.worker_id() as u32, lease.payload().number());
        let siblings = AttemptId::new(task, 0)..=AttemptId::new(task, u32::MAX);
        let is_speculative = self.running.range(siblings).next().is_some();
        let start = Start { task, parallelism: deployment.parallelism(), worker, is_speculative };
        let end = (!self.is_streaming())
            .then(|| now + self.timing.time(start, self.job.context().graph(), world));
        if let Some(end) = end {
            world.agenda.plan(end, Happening::WorkDone { job: self.number, attempt });
        }
        self.running.insert(attempt, Running { worker, row, start: now, end, is_speculative });

        let scheduled_at = self.stop_waiting(attempt, world).unwrap_or(now);
        world.record.attempt_started(
            self.number,
            (worker, row),
            now - self.down_since.unwrap_or(scheduled_at).min(scheduled_at),
        );
        self.job.handle(Report::Running(attempt));
    }

    /// After a loss, Spark's tasks stay until a slot is free. `next_free` remembers when that is.
    fn cancel(&mut self, attempt: AttemptId, next_free: &mut Option<Millis>, world: &mut World) {
        let is_full = world.record.used_slots >= world.live_slots;
        let running = self
            .running
            .get(&attempt)
            .copied()
            .filter(|_| is_full && self.job.state() == JobState::Restarting);
        let (Some(spark), Some(Running { worker, end: Some(end), .. })) =
            (self.timing.losses(), running)
        else {
            return self.job.handle(Report::Canceled(attempt));
        };
        spark.note_progress(attempt.task(), worker as usize, end);
        let ends = self.running.values().filter_map(|running| running.end);
        let at = *next_free.get_or_insert_with(|| ends.fold(end, Millis::min));
        world.agenda.plan(at, Happening::Stopped { job: self.number, attempt });
    }

    fn stop_waiting(&mut self, attempt: AttemptId, world: &mut World) -> Option<Millis> {
        let since = self.scheduled_at.remove(&attempt)?;
        world.record.waiting -= 1;
        Some(since)
    }

    /// Call when the job and the pool are quiet.
    pub(super) fn note_downtime(&mut self, now: Millis) {
        self.down_since =
            (self.is_streaming() && self.runs_nothing()).then(|| self.down_since.unwrap_or(now));
    }

    pub(super) fn work_done(&mut self, attempt: AttemptId, world: &mut World) {
        // A slowdown moves the end, and leaves the old one on the agenda.
        let Some(running) = self.running.get_mut(&attempt).filter(|it| it.end == Some(world.now))
        else {
            return;
        };
        if let Some(more) = self.timing.more_time(attempt.task(), running.worker, world) {
            running.end = Some(world.now + more);
            return world
                .agenda
                .plan(world.now + more, Happening::WorkDone { job: self.number, attempt });
        }
        self.starved.insert(attempt);
        let mut candidates = vec![attempt];
        while let Some(attempt) = candidates.pop() {
            let (cx, task) = (self.job.context(), attempt.task());
            if !tasks::has_all_input(cx, task) || !self.starved.remove(&attempt) {
                continue;
            }
            let (_, output) = world.scenario.cost(self.spec, task.vertex());
            let parallelism = cx.execution().parallelism(task.vertex()).unwrap_or(1);
            let produced = tasks::produced(&output, cx.graph(), task, parallelism);
            self.job.handle(Report::Finished(attempt, produced));
            self.read_notes(world);
            if !self.starved.is_empty() {
                for readers in tasks::readers(self.job.context(), task) {
                    let first = |task: TaskId| AttemptId::new(task, 0);
                    candidates.extend(self.starved.range(first(readers.start)..first(readers.end)));
                }
            }
        }
    }

    /// Stretches what is left of each attempt by the factor that `change` gives for its worker.
    pub(super) fn change_speed(
        &mut self,
        world: &mut World,
        change: impl Fn(usize) -> Option<f64>,
    ) {
        for (&attempt, running) in &mut self.running {
            let end = running.end.as_mut().filter(|end| **end > world.now);
            if let (Some(end), Some(factor)) = (end, change(running.worker as usize)) {
                *end = world.now + tasks::scaled(*end - world.now, factor);
                world.agenda.plan(*end, Happening::WorkDone { job: self.number, attempt });
            }
        }
    }

    /// As in Flink, none is begun unless every task runs.
    pub(super) fn take_checkpoint(&mut self) {
        if !self.runs_nothing() && self.running.len() == self.job.execution().task_count() {
            self.checkpoints += 1;
            self.job.handle(Report::CheckpointCompleted(self.checkpoints));
        }
    }

    /// Takes the job off the pool, with its attempts as they stand.
    pub(super) fn close(mut self, world: &mut World) {
        for (attempt, running) in mem::take(&mut self.running) {
            self.record_end(attempt, &running, Ending::StillRunning, world);
        }
        world.record.waiting -= self.scheduled_at.len() as u32;
        world.record.jobs[self.number].vertices = self.vertices;
    }

    fn read_notes(&mut self, world: &mut World) {
        let (mut changes, mut recalled) = (Vec::new(), BTreeMap::<_, u64>::new());
        for note in mem::take(&mut self.job.observer_mut().0) {
            match note {
                Note::Attempt(attempt, AttemptState::Scheduled) => {
                    self.scheduled_at.insert(attempt, world.now);
                    world.record.waiting += 1;
                }
                Note::Attempt(attempt, state) => self.attempt_ended(attempt, state, world),
                Note::Failure(failure, restart) => self.failed(&failure, restart, world),
                Note::Preemption(deadline) => {
                    *recalled.entry(deadline.as_millis()).or_default() += 1
                }
                Note::Layout(vertex, width) => {
                    let before = self.vertices[vertex.index()].parallelism.replace(width);
                    world.record.laid_out(self.spec, vertex, width);
                    changes.extend(before.filter(|&it| it != width).map(|it| (vertex, it, width)));
                }
            }
        }
        for (deadline, slots) in recalled {
            world.record.preemptions += slots;
            let text = || {
                format!("must give up {} by {}", text::counted(slots, "slot"), text::time(deadline))
            };
            world.tell(self.spec, Kind::Job, text);
        }
        if !changes.is_empty() {
            world.record.rescales += 1;
            let graph = self.job.context().graph();
            let describe = |&(vertex, from, to): &(VertexId, u32, u32)| {
                format!("{} from {from} to {to}", text::name(graph.vertex(vertex).name()))
            };
            let shown = || changes.iter().take(6).map(describe).collect::<Vec<_>>().join(", ");
            world.tell(self.spec, Kind::Rescale, || format!("rescales {}", shown()));
        }
    }

    fn attempt_ended(&mut self, attempt: AttemptId, state: AttemptState, world: &mut World) {
        self.stop_waiting(attempt, world);
        self.starved.remove(&attempt);
        let Some(running) = self.running.remove(&attempt) else { return };
        let ending = match state {
            AttemptState::Finished if running.is_speculative => Ending::Won,
            AttemptState::Finished => Ending::Finished,
            AttemptState::Failed => Ending::Failed,
            _ => Ending::Canceled,
        };
        if ending == Ending::Won {
            world.record.speculative_wins += 1;
            let text =
                || format!("gets {} from a speculative attempt", self.name_of(attempt.task()));
            world.tell(self.spec, Kind::Speculation, text);
        }
        self.record_end(attempt, &running, ending, world);
        if let (Some(spark), Some(end)) = (self.timing.losses(), running.end) {
            if ending != Ending::Failed {
                spark.note_progress(attempt.task(), running.worker as usize, end);
            } else if spark.note_failure(attempt.task()) {
                self.give_up(format!(
                    "{} failed too often (spark.task.maxFailures)",
                    self.name_of(attempt.task())
                ));
            }
        }
        if self.is_streaming() && self.runs_nothing() {
            self.down_since = Some(world.now);
        }
    }

    fn record_end(
        &mut self,
        attempt: AttemptId,
        running: &Running,
        ending: Ending,
        world: &mut World,
    ) {
        let (task, Running { worker, row, start, .. }) = (attempt.task(), *running);
        let vertex = &mut self.vertices[task.vertex().index()];
        vertex.start_ms = Some(vertex.start_ms.map_or(start, |first| first.min(start)));
        vertex.end_ms = Some(world.now);
        let lane = world.record.lane(self.spec, task.vertex());
        world.record.attempt_ended(Span {
            job: self.number as u32,
            worker,
            row,
            lane,
            index: task.index(),
            start,
            end: world.now,
            ending,
        });
    }

    fn give_up(&mut self, cause: String) {
        self.job.handle_as(Report::GlobalFailure { number: 0, cause }, Fault::Unrecoverable);
    }

    fn failed(&mut self, failure: &Failure, restart: Option<Restart>, world: &mut World) {
        world.record.failures += 1;
        // A Spark job may restart without limit, and would ask for ever for what no worker has.
        if matches!(failure, Failure::Request(_))
            && world.scenario.jobs[self.spec].spec.spark.is_some()
        {
            return self.give_up(failure.to_string());
        }
        if let Some(Restart { delay, new_attempt: true, .. }) = restart {
            world.record.restarts += 1;
            let delay = text::time(delay.as_millis() as Millis);
            let text = || format!("restarts in {delay}: {}", self.explain(failure));
            world.tell(self.spec, Kind::Failure, text);
        }
    }

    /// The kernel numbers vertices, and people know them by name.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::SlotLost { attempt, .. } => {
                format!("{} lost its slot", self.name_of(attempt.task()))
            }
            Failure::InputLost { task, producer, .. } => {
                format!(
                    "{} needs the lost result of {}",
                    self.name_of(*task),
                    self.name_of(*producer)
                )
            }
            Failure::Global(cause) => cause.clone(),
            other => other.to_string(),
        }
    }

    fn name_of(&self, task: TaskId) -> String {
        let vertex = self.job.context().graph().vertex(task.vertex());
        format!("task {} of {}", task.index(), text::name(vertex.name()))
    }
}
