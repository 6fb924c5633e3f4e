//! The loop: do all that is due, let the kernel settle, and jump to the next moment.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use slotwheel::graph::JobType;
use slotwheel::job::{Job, JobState, Outcome, Report};
use slotwheel::time::{ManualClock, Timestamp};

use super::agenda::Happening;
use super::job_pools::JobPools;
use super::notes::Notes;
use super::submission::Submission;
use super::succession::Succession;
use super::woken::Woken;
use super::workers::{SharedPool, Workers};
use super::world::World;
use crate::report::text;
use crate::simulate::input::workload::{DAY, MAX_TIME, Millis, SparkJob, millis};
use crate::simulate::options::{Incident, Like};
use crate::simulate::record::{JobResult, Kind, Record, State};
use crate::simulate::scenario::Scenario;

/// A restart strategy may allow failures without end, and even without time passing.
const MAX_FAILURES: u64 = 1_000_000;
/// Timers may ask to be woken every millisecond of a year.
const MAX_MOMENTS: u64 = 100_000_000;
/// With nothing left on the agenda, a job that waits this long will wait for ever.
const PATIENCE: Millis = DAY;
const POLL_BUDGET: usize = 1 << 16;

/// Runs `scenario` to its end. The trace that a report draws is kept only if it is wanted.
pub(in crate::simulate) fn run(scenario: &Scenario, keeps_trace: bool) -> Result<Record> {
    let clock = ManualClock::new();
    let (pool, workers) = Workers::new(scenario, clock.clone())?;
    let mut engine = Engine::new(pool, workers, World::new(scenario, keeps_trace));

    let mut last_happening = 0;
    for _ in 0..MAX_MOMENTS {
        while let Some(happening) = engine.world.agenda.take_due(engine.world.now) {
            last_happening = engine.world.now;
            engine.happen(happening)?;
        }
        engine.settle()?;
        let next = engine.world.agenda.next_time();
        let deadline = engine
            .workers
            .next_deadline()
            .into_iter()
            .chain(engine.job_pools.next_deadline())
            .min();
        let deadline = deadline.filter(|&at| next.is_some() || at <= last_happening + PATIENCE);
        let Some(next) = next.into_iter().chain(deadline).min().filter(|_| engine.unfinished > 0)
        else {
            return Ok(engine.finish());
        };
        engine.world.record.advance(
            next,
            engine.pool.counts().slots as u32,
            engine.workers.live_slots(),
        );
        engine.world.now = next;
        clock.advance_to(Timestamp::from_millis(next));
    }
    bail!("the run has more than {MAX_MOMENTS} moments at which something happens")
}

struct Engine<'a> {
    pool: SharedPool,
    /// Empty unless the run is like Flink.
    job_pools: JobPools,
    workers: Workers<'a>,
    world: World<'a>,
    incidents: Vec<&'a Incident>,
    /// For each submission, its job's position in the scenario.
    specs: Vec<usize>,
    /// By job, its first submission.
    first_submissions: Vec<usize>,
    active: BTreeMap<usize, Submission<'a>>,
    /// Submissions that have arrived, and wait for vertices of other jobs.
    held: BTreeSet<usize>,
    unfinished: usize,
    succession: Succession<'a>,
    woken: Woken,
}

impl<'a> Engine<'a> {
    fn new(pool: SharedPool, workers: Workers<'a>, mut world: World<'a>) -> Self {
        let Scenario { options, jobs, fleet, .. } = world.scenario;
        for (position, worker) in fleet.workers.iter().enumerate() {
            world.agenda.plan(worker.joins, Happening::WorkerJoins(position));
        }
        let incidents: Vec<_> = options.slow.iter().chain(&options.fail).collect();
        for (position, incident) in incidents.iter().enumerate() {
            world.agenda.plan(incident.at, Happening::Incident(position));
        }
        let (mut specs, mut first_submissions) = (Vec::new(), Vec::new());
        for (spec, job) in jobs.iter().enumerate() {
            first_submissions.push(specs.len());
            for &at in &job.spec.arrivals {
                if job.spec.follows.is_none() {
                    world.agenda.plan(at, Happening::JobArrives(specs.len()));
                }
                world.record.jobs.push(JobResult::new(&job.name, job.queue(), at));
                specs.push(spec);
            }
        }
        let (active, held, woken) = Default::default();
        let unfinished = specs.len();
        Self {
            pool,
            job_pools: JobPools::new(world.scenario),
            succession: Succession::new(world.scenario),
            workers,
            world,
            incidents,
            specs,
            first_submissions,
            active,
            held,
            unfinished,
            woken,
        }
    }

    fn happen(&mut self, happening: Happening) -> Result<()> {
        let World { scenario, now, agenda, record, .. } = &mut self.world;
        match happening {
            Happening::WorkDone { job, attempt } => {
                self.visit(job, |submission, world| submission.work_done(attempt, world));
            }
            Happening::Stopped { job, attempt } => {
                self.visit(job, |submission, _| submission.job.handle(Report::Canceled(attempt)));
            }
            Happening::Checkpoint { job } => {
                if self.active.contains_key(&job) {
                    self.visit(job, |submission, _| submission.take_checkpoint());
                    self.plan_checkpoint(job);
                }
            }
            Happening::TimeUp { job } => self.close(job, false),
            Happening::WorkerJoins(position) => {
                let spec = scenario.fleet.workers[position];
                let worker = self.workers.join(spec.kind, spec.slots, record)?;
                if let Some(at) = spec.retires {
                    agenda.plan(at.max(*now), Happening::WorkerRetires(worker));
                }
            }
            Happening::WorkerStarted => self.workers.finish_start(record)?,
            Happening::WorkerRetires(worker) => self.workers.retire(worker, record),

            Happening::Incident(position) => {
                // A worker that is dropped at this moment can no longer fail.
                self.workers.drop_unused(agenda, record);
                self.strike(self.incidents[position]);
            }
            Happening::JobArrives(job) => {
                record.jobs[job].arrive(*now);
                self.held.insert(job);
            }
        }
        Ok(())
    }

    fn visit(&mut self, job: usize, visit: impl FnOnce(&mut Submission, &mut World)) {
        if let Some(submission) = self.active.get_mut(&job) {
            visit(submission, &mut self.world);
            self.woken.add(job);
        }
    }

    fn strike(&mut self, Incident { workers, slowdown, .. }: &Incident) {
        let (now, (first, last)) = (self.world.now, workers.clone().into_inner());
        let who = if first == last {
            format!("worker {first}")
        } else {
            format!("workers {first}-{last}")
        };
        let positions = first as usize - 1..last as usize;
        let jobs = Vec::from_iter(self.active.keys().copied());
        if let Some(factor) = *slowdown {
            let before = self.world.slowdowns.clone();
            // This holds for workers that have yet to join, too.
            self.world.slowdowns.extend(positions.clone().map(|worker| (worker, factor)));
            let change = |worker| {
                positions.contains(&worker).then(|| factor / before.get(&worker).unwrap_or(&1.0))
            };
            jobs.iter()
                .for_each(|&job| self.visit(job, |it, world| it.change_speed(world, change)));
            let text = || format!("tasks on {who} take {factor} times their usual time");
            return self.world.record.tell(now, Kind::Incident, text);
        }
        let live =
            Vec::from_iter(positions.filter_map(|it| Some((it, self.workers.handle_of(it)?))));
        if live.is_empty() {
            let at = text::time(now);
            return self
                .world
                .record
                .warnings
                .push(format!("{who} cannot fail at {at}: not there"));
        }
        self.world.record.tell(now, Kind::Incident, || format!("{who} lost"));
        for (worker, handle) in live {
            self.workers.remove(worker);
            self.world.lost_workers.insert(worker, now);
            for &job in &jobs {
                let known_as = match self.world.scenario.options.like {
                    Like::Slotwheel => Some(handle),
                    Like::Flink => self.job_pools.lose_worker(job, worker),
                };
                if let Some(handle) = known_as {
                    self.visit(job, |submission, _| {
                        submission.job.handle(Report::ResultsLost(handle))
                    });
                }
            }
        }
    }

    /// Works until neither the pool nor any job has anything to do at this moment.
    fn settle(&mut self) -> Result<()> {
        let mut served = BTreeSet::new();
        self.workers.drop_unused(&mut self.world.agenda, &mut self.world.record);
        self.world.live_slots = self.workers.live_slots();
        self.job_pools.wake_due(self.world.now, &self.woken);
        loop {
            self.submit_held()?;
            for job in self.woken.take() {
                let Some(submission) = self.active.get_mut(&job) else { continue };
                submission.serve(&mut self.world);
                served.insert(job);
                if submission.job.state().is_terminal() {
                    self.close(job, false);
                    self.submit_held()?;
                }
                self.job_pools.poll(job, &mut self.workers, self.world.now)?;
            }
            let failures = self.world.record.failures;
            ensure!(failures <= MAX_FAILURES, "the jobs fail more than {MAX_FAILURES} times");
            let World { agenda, record, .. } = &mut self.world;
            if !self.workers.poll(POLL_BUDGET, agenda, record) && self.woken.is_empty() {
                self.job_pools.check(self.world.now, &self.workers, &self.woken);
                if self.woken.is_empty() {
                    break;
                }
            }
        }
        for job in served {
            self.active
                .entry(job)
                .and_modify(|submission| submission.note_downtime(self.world.now));
        }

        Ok(())
    }

    fn submit_held(&mut self) -> Result<()> {
        let mut next = 0;
        while let Some(&job) = self.held.range(next..).next() {
            next = job + 1;
            let after = &self.world.scenario.jobs[self.specs[job]].spec.after;
            let is_ready = after.iter().all(|&(spec, vertex)| {
                let earlier = self.first_submissions[spec];
                self.world.record.jobs[earlier].state == State::Finished
                    || self.active.get(&earlier).is_some_and(|it| it.has_finished(vertex))
            });
            if is_ready {
                self.held.remove(&job);
                self.submit(job)?;
            }
        }
        Ok(())
    }

    fn submit(&mut self, number: usize) -> Result<()> {
        let (World { scenario, now, .. }, spec) = (&self.world, self.specs[number]);
        let (prepared, options, now) = (&scenario.jobs[spec], &scenario.options, *now);
        let path = &scenario.files[prepared.file].path;
        let client = match options.like {
            Like::Slotwheel => {
                let (queue, claim) = scenario.claim(spec);
                self.pool.client_in(&queue, claim).with_context(|| path.clone())?
            }
            Like::Flink => self.job_pools.open(number, (&self.workers, &self.pool), &self.woken)?,
        };
        let start = || {
            let (graph, config) = (prepared.spec.graph.clone(), &prepared.config);
            let job_options = config.job_options(options.seed.wrapping_add(number as u64))?;
            let mut job_options = job_options.request_timeout(config.request_timeout());
            if options.like == Like::Flink {
                job_options = job_options.regions_apart(true);
            }
            let scheduler = prepared.scheduler.clone();
            anyhow::Ok(Job::with_options(graph, scheduler, client, job_options, Notes::default())?)
        };
        let mut job = match start() {
            Ok(job) => job,
            // One scheduler that will not run the job should not cost the comparison of the rest.
            Err(refusal) if !options.sweep.is_empty() => {
                let result = &mut self.world.record.jobs[number];
                (result.state, result.cause) = (State::Refused, Some(refusal.to_string()));
                self.end(number);
                return Ok(());
            }
            Err(refusal) => return Err(refusal.context(path.clone())),
        };
        job.set_waker(&self.woken.waker(number));
        self.active.insert(number, Submission::new(job, number, spec, &self.world));
        self.woken.add(number);
        if prepared.spec.graph.job_type() == JobType::Streaming {
            self.world.agenda.plan(now + options.duration, Happening::TimeUp { job: number });
            self.plan_checkpoint(number);
        }
        self.world.tell(spec, Kind::Job, || "is submitted".into());
        Ok(())
    }

    fn plan_checkpoint(&mut self, job: usize) {
        let config = &self.world.scenario.jobs[self.specs[job]].config;
        if let Some(interval) = config.checkpoint_interval() {
            let at = self.world.now + millis(interval).clamp(1, MAX_TIME);
            self.world.agenda.plan(at, Happening::Checkpoint { job });
        }
    }

    fn close(&mut self, job: usize, has_stalled: bool) {
        let Some(submission) = self.active.remove(&job) else { return };
        let (state, does) = match submission.job.outcome() {
            Some(Outcome::Failed(failure)) => (State::Failed, submission.explain(failure)),
            Some(_) => (State::Finished, "finishes".into()),
            None if has_stalled => (State::Stalled, "waits for slots that never come".into()),
            None if submission.job.state() == JobState::Restarting => {
                (State::Restarting, "is restarting when its time is up".into())
            }
            None if submission.runs_nothing() => {
                (State::Waiting, "waits for slots when its time is up".into())
            }
            None => (State::Running, "is running when its time is up".into()),
        };
        let result = &mut self.world.record.jobs[job];
        (result.state, result.end_ms) = (state, self.world.now);
        let spark = self.world.scenario.jobs[self.specs[job]].spec.spark.as_ref();
        let retries = spark.map_or(0, SparkJob::retries);
        result.tasks = submission.job.execution().task_count() as u64 + retries;
        self.world.record.retries += retries;
        result.cause = matches!(state, State::Failed | State::Stalled).then(|| does.clone());
        match state {
            State::Failed => {
                self.world.tell(self.specs[job], Kind::Failure, || format!("fails: {does}"))
            }
            _ => self.world.tell(self.specs[job], Kind::Job, || does),
        }
        submission.close(&mut self.world);
        if !has_stalled {
            self.end(job);
        }
    }

    /// Lets the jobs come that follow this one.
    fn end(&mut self, job: usize) {
        self.job_pools.close(job);
        self.unfinished -= 1;
        for (spec, gap) in self.succession.end(self.specs[job]) {
            self.world
                .agenda
                .plan(self.world.now + gap, Happening::JobArrives(self.first_submissions[spec]));
        }
    }

    fn finish(mut self) -> Record {
        for job in Vec::from_iter(self.active.keys().copied()) {
            self.close(job, true);
        }
        for &job in &self.held {
            let result = &mut self.world.record.jobs[job];
            result.end_ms = self.world.now;
            result.cause = Some("needs a stage of another job that never finished".into());
        }
        for spec in self.succession.waiting() {
            let result = &mut self.world.record.jobs[self.first_submissions[spec]];
            result.arrive(self.world.now);
            result.cause = Some("follows a job that never ended".into());
        }
        for late in self.incidents.iter().filter(|incident| incident.at > self.world.now) {
            let (at, end) = (text::time(late.at), text::time(self.world.now));
            self.world
                .record
                .warnings
                .push(format!("nothing happens at {at}: the run ends at {end}"));
        }
        self.world.record.end();
        self.world.record
    }
}
