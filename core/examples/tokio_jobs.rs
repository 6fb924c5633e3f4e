//! A small engine on tokio. A streaming job and a batch job share three workers, one of which dies.
//!
//!     cargo run --example tokio_jobs
//!
//! The driver, each job and each worker is a task, and channels stand for the network.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use slotwheel::graph::{Exchange, JobGraph, JobType, Partitioning, Vertex};
use slotwheel::job::{Action, Job, JobOptions, Outcome, Produced, Report, RestartStrategy};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::{Client, Driver, Event, Pool, Profile, ProfileRef, Registration};
use tokio::sync::mpsc::{UnboundedReceiver as Inbox, UnboundedSender as To, unbounded_channel};
use tokio::time::{interval, sleep, timeout};
use tokio::{select, spawn};

/// A worker has a name, and a slot has that name and a number. Slots carry no payload.
type Ids = (Name, (Name, u32), ());
type Name = &'static str;
type Workers = HashMap<Name, To<(JobType, Action)>>;
/// There is one job of each type.
type Jobs = HashMap<JobType, To<Report>>;
type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const BEAT: Duration = Duration::from_millis(100);
const NEVER: Duration = Duration::MAX;

/// Runs until the batch job has finished.
#[tokio::main]
pub async fn main() -> Fallible<()> {
    let settings = Pool::builder().host::<Ids>().heartbeat_timeout(5 * BEAT).idle_timeout(NEVER);
    let (pool, driver) = settings.build()?;
    let [(to_stream, for_stream), (to_batch, for_batch)] = [(); 2].map(|()| unbounded_channel());
    let jobs = Jobs::from([(JobType::Streaming, to_stream), (JobType::Batch, to_batch)]);
    let ((to_driver, heartbeats), mut workers) = (unbounded_channel(), Workers::new());
    for (name, lifetime) in [("ada", NEVER), ("bob", 3 * BEAT), ("cy", NEVER)] {
        let (to_worker, orders) = unbounded_channel();
        workers.insert(name, to_worker);
        spawn(timeout(lifetime, work(name, orders, to_driver.clone(), jobs.clone())));
    }
    let stream = run(graph(JobType::Streaming, 3)?, pool.client(1), for_stream, &workers);
    let batch = run(graph(JobType::Batch, 6)?, pool.client(1), for_batch, &workers);
    select! {
        failure = drive(driver, pool.profile(Profile::Any)?, heartbeats, &jobs) => failure,
        // The streaming job never ends by itself. Dropping it gives its slots back.
        ended = stream => Err(format!("the streaming job has ended: {:?}", ended?).into()),
        ended = batch => match ended? {
            Outcome::Finished => Ok(()),
            outcome => Err(format!("the batch job has not finished: {outcome:?}").into()),
        },
    }
}

fn graph(job_type: JobType, width: u32) -> Fallible<JobGraph> {
    let mut graph = JobGraph::builder(format!("{job_type:?}"), job_type);
    let [read, sum] = ["read", "sum"].map(|name| Vertex::new(name).with_parallelism(width));
    let (read, sum) = (graph.vertex(read), graph.vertex(sum));
    let exchange =
        if job_type == JobType::Batch { Exchange::Blocking } else { Exchange::Pipelined };
    graph.edge(read, sum, Partitioning::Hash, exchange);
    Ok(graph.build()?)
}

/// Runs the driver. A worker's first heartbeat registers it, with two slots.
async fn drive(
    mut driver: Driver<Ids>,
    any: ProfileRef,
    mut heartbeats: Inbox<Name>,
    jobs: &Jobs,
) -> Fallible<()> {
    loop {
        select! {
            event = driver.event(sleep) => if let Event::WorkerLost { id, worker, cause, .. } = event {
                println!("{id} is lost: {cause}");
                // The pool tells the jobs of their slots. Only the host knows where results are kept.
                jobs.values().for_each(|job| _ = job.send(Report::ResultsLost(worker)));
            },
            Some(name) = heartbeats.recv() => if let Some(worker) = driver.worker(name) {
                driver.heartbeat(worker);
            } else {
                let worker = driver.register(name, Registration::new())?;
                driver.offer(worker, &any, (0..2).map(|slot| ((name, slot), ())))?;
            },
        }
    }
}

/// Runs one job: its actions go to the workers, and their reports come back.
async fn run(
    graph: JobGraph,
    client: Client<Ids>,
    mut reports: Inbox<Report>,
    workers: &Workers,
) -> Fallible<Outcome> {
    let options = JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(10, BEAT));
    let job_type = graph.job_type();
    let mut job = Job::with_options(graph, DefaultScheduler::new(), client, options, ())?;
    loop {
        let action = select! {
            Some(action) = job.action() => action,
            Some(report) = reports.recv() => { job.handle(report); continue }
        };
        let worker = match action {
            Action::Deploy(deployment) => deployment.worker(),
            Action::Cancel { worker, .. } => worker,
            Action::Ended(outcome) => return Ok(outcome),
            _ => continue,
        };
        let name = job.worker_id(worker).expect("the job knows the workers that it names");
        // If the worker is dead, the driver will find out.
        _ = workers[name].send((job_type, action));
    }
}

/// A worker. Its batch tasks take one heartbeat, and its streaming tasks run until they are canceled.
async fn work(name: Name, mut orders: Inbox<(JobType, Action)>, driver: To<Name>, jobs: Jobs) {
    let (mut pulse, mut running) = (interval(BEAT), HashSet::new());
    loop {
        select! {
            _ = pulse.tick() => {
                _ = driver.send(name);
                for (job, attempt) in running.extract_if(|&(job, _)| job == JobType::Batch) {
                    _ = jobs[&job].send(Report::Finished(attempt, Produced::new()));
                }
            }
            Some((job, action)) = orders.recv() => if let Action::Deploy(deployment) = action {
                println!("{name} runs {} of the {job:?} job", deployment.attempt());
                running.insert((job, deployment.attempt()));
            } else if let Action::Cancel { attempt, .. } = action {
                running.remove(&(job, attempt));
                _ = jobs[&job].send(Report::Canceled(attempt));
            },
        }
    }
}
