//! `many-jobs`: small batch jobs, all submitted at once, beside one adaptive job.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use slotwheel::graph::{JobGraph, JobType, TaskId, Vertex};
use slotwheel::job::{Action, AttemptId, Job, JobState, Outcome, Produced, Report};
use slotwheel::scheduler::{Adaptive, DefaultScheduler};
use slotwheel::{ClientOptions, Pool, QueueOptions, Registration};

use super::jobs::{JOB_SLOTS, all_to_all, check_runs};
use super::pool::slotwheel::Cluster;
use super::sample::{POLL_BUDGET, Sample, Setting, figures, nanos, timed};

pub(super) const TASKS_PER_JOB: usize = 10;
const SOURCES: usize = TASKS_PER_JOB / 2;
/// The adaptive job runs with anything from one task to this many.
const ADAPTIVE_PARALLELISM: u32 = 100;

const QUEUES: usize = 1000;

pub(super) fn many_jobs(setting: &Setting<'_>) -> Result<Sample> {
    in_queues(setting, &[String::new()])
}

/// The jobs join the queues in turn.
pub(super) fn queued_jobs(setting: &Setting<'_>) -> Result<Sample> {
    in_queues(setting, &Vec::from_iter((0..QUEUES).map(|number| format!("team-{number}"))))
}

fn in_queues(setting: &Setting<'_>, queues: &[String]) -> Result<Sample> {
    let jobs = setting.size / TASKS_PER_JOB;
    let (graph, source) = all_to_all(JobType::Batch, SOURCES, TASKS_PER_JOB - SOURCES)?;
    let graphs = vec![graph; jobs];
    let mut engine = Engine::new(jobs)?;
    // Their guarantees come to half of the pool.
    let options =
        |number: u32| QueueOptions::new().weight(1 + number % 3).min_slots(JOB_SLOTS / QUEUES / 2);
    let named = queues.iter().filter(|queue| !queue.is_empty());
    engine.cluster.driver.set_queues(named.zip((0..).map(options)))?;
    engine.run()?;
    engine.stream.check_is_running()?;

    engine.longest_poll = Duration::ZERO;
    let (result, time) = timed(|| {
        let mut jobs = graphs.into_iter().zip(queues.iter().cycle());
        jobs.try_for_each(|(graph, queue)| engine.submit(graph, queue))?;
        engine.run()
    });
    result?;
    let pause = engine.longest_poll;

    for Batch { job, deployed } in &engine.batches {
        check_runs(job, deployed, source, SOURCES, TASKS_PER_JOB)?;
    }
    engine.stream.check_is_running()?;
    engine.shut_down()?;
    let per_task = nanos(time) / (jobs * TASKS_PER_JOB) as f64;
    Ok(figures(1, [("ns_per_op", per_task), ("max_pause_ns", nanos(pause))]))
}

/// Polls the driver, and then only the jobs that were woken.
struct Engine {
    cluster: Cluster,
    stream: Stream,
    batches: Vec<Batch>,
    woken: Woken,
    longest_poll: Duration,
}

impl Engine {
    fn new(jobs: usize) -> Result<Self> {
        let mut cluster = Cluster::new(Pool::builder())?;
        cluster.fill(JOB_SLOTS, |_| Registration::new())?;
        let woken = Woken::default();
        let mut stream = Stream::new(&cluster.pool)?;
        stream.job.set_waker(&woken.waker(Which::Stream));
        stream.poll()?;
        let batches = Vec::with_capacity(jobs);
        Ok(Self { cluster, stream, batches, woken, longest_poll: Duration::ZERO })
    }

    fn submit(&mut self, graph: JobGraph, queue: &str) -> Result<()> {
        let client = self.cluster.pool.client_in(queue, ClientOptions::new())?;
        let mut job = Job::new(graph, DefaultScheduler::new(), client)?;
        job.set_waker(&self.woken.waker(Which::Batch(self.batches.len())));
        let mut batch = Batch { job, deployed: Vec::with_capacity(TASKS_PER_JOB) };
        batch.poll();
        self.batches.push(batch);
        Ok(())
    }

    /// Works until an engine would go to sleep. A job that is unfinished then has stalled.
    fn run(&mut self) -> Result<()> {
        loop {
            let woken = self.woken.take();
            if woken.is_empty() && !self.cluster.driver.has_work() {
                return Ok(());
            }
            for which in woken {
                match which {
                    Which::Stream => self.stream.poll()?,
                    Which::Batch(number) => self.batches[number].poll(),
                }
            }
            let ((), pause) = timed(|| self.cluster.driver.poll(POLL_BUDGET).for_each(drop));
            self.longest_poll = self.longest_poll.max(pause);
        }
    }

    /// Cancels the adaptive job, after which nothing may be left in the pool.
    fn shut_down(&mut self) -> Result<()> {
        self.stream.job.cancel();
        self.stream.poll()?;
        self.run()?;
        let (outcome, counts) = (self.stream.job.outcome(), self.cluster.pool.counts());
        ensure!(outcome == Some(&Outcome::Canceled), "the adaptive job ended as {outcome:?}");
        ensure!(counts.leased == 0, "the jobs kept {} slots", counts.leased);
        ensure!(counts.waiting == 0, "the jobs left {} requests", counts.waiting);
        Ok(())
    }
}

/// A batch job, whose tasks finish as soon as they are deployed.
struct Batch {
    job: Job<DefaultScheduler>,
    deployed: Vec<TaskId>,
}

impl Batch {
    fn poll(&mut self) {
        while let Some(action) = self.job.poll() {
            if let Action::Deploy(deployment) = action {
                self.deployed.push(deployment.task());
                self.job.handle(Report::Finished(deployment.attempt(), Produced::new()));
            }
        }
    }
}

/// The adaptive job, whose tasks run until they are canceled.
struct Stream {
    job: Job<Adaptive>,
    running: HashSet<AttemptId>,
    /// That of its latest deployment.
    parallelism: usize,
}

impl Stream {
    fn new(pool: &Pool) -> Result<Self> {
        let mut graph = JobGraph::builder("stream", JobType::Streaming);
        graph.vertex(Vertex::new("work").with_parallelism(ADAPTIVE_PARALLELISM));
        // The engine never sleeps, so the job must not wait for time to pass before it starts.
        let scheduler = Adaptive::new().start_stabilization(Duration::ZERO);
        let job = Job::new(graph.build()?, scheduler, pool.client(1))?;
        Ok(Self { job, running: HashSet::new(), parallelism: 0 })
    }

    fn poll(&mut self) -> Result<()> {
        while let Some(action) = self.job.poll() {
            match action {
                Action::Deploy(deployment) => {
                    self.parallelism = deployment.parallelism() as usize;
                    self.running.insert(deployment.attempt());
                    self.job.handle(Report::Running(deployment.attempt()));
                }
                Action::Cancel { attempt, .. } => {
                    self.running.remove(&attempt);
                    self.job.handle(Report::Canceled(attempt));
                }
                Action::Ended(Outcome::Failed(cause)) => bail!("the adaptive job failed: {cause}"),
                _ => {}
            }
        }
        Ok(())
    }

    fn check_is_running(&self) -> Result<()> {
        let (state, tasks) = (self.job.state(), self.running.len());
        ensure!(
            state == JobState::Running && tasks > 0 && tasks == self.parallelism,
            "the adaptive job is {state:?}, with {tasks} of {} tasks",
            self.parallelism
        );
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Which {
    Stream,
    Batch(usize),
}

/// The jobs to poll, in the order in which they were woken.
#[derive(Clone, Default)]
struct Woken(Arc<Mutex<Vec<Which>>>);

impl Woken {
    fn waker(&self, job: Which) -> Waker {
        Arc::new(JobWaker { job, woken: self.clone() }).into()
    }

    fn take(&self) -> Vec<Which> {
        mem::take(&mut self.0.lock())
    }
}

struct JobWaker {
    job: Which,
    woken: Woken,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        self.woken.0.lock().push(self.job);
    }
}
