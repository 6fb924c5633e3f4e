//! A small engine on slotwheel. It counts the words of a file on worker threads, one of which
//! crashes on the way and takes its results with it.
//!
//!     cargo run --example word_count -- README.md
//!
//! The main thread is the master. It runs the pool's driver and the job, sends each deployment to
//! its worker, and hands the job what the workers report.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, fs, thread};

use slotwheel::graph::{EdgeId, Exchange, JobGraph, JobType, Partitioning, TaskId, Vertex};
use slotwheel::job::{
    Action, AttemptId, Deployment, Failure, Job, JobOptions, Observer, Outcome, Produced, Report,
    Restart, RestartStrategy,
};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::time::Timestamp;
use slotwheel::{Pool, Profile, Registration, WorkerRef};

const WORKERS: u64 = 4;
const SPLITTERS: u32 = 16;
const COUNTERS: u32 = 4;
/// The job's only edge.
const WORDS: EdgeId = EdgeId::from_index(0);

type Counts = BTreeMap<String, u64>;

/// The workers' local disks: for each splitter that ran there, its counts by subpartition.
type Disks = Mutex<HashMap<WorkerRef, HashMap<AttemptId, Vec<Counts>>>>;

enum Work<'text> {
    /// Count the words of these lines, divided by hash into subpartitions.
    Split { lines: &'text [&'text str], subpartitions: u32 },
    /// Add up one subpartition of every splitter.
    Count { splitters: Vec<(AttemptId, WorkerRef)>, subpartition: u32 },
}

enum Message {
    Report(Report),
    Counted(AttemptId, Counts),
    /// A real master would learn of this from missed heartbeats.
    Crashed(WorkerRef),
}

/// What a run comes to.
#[derive(Debug)]
pub struct Summary {
    /// How often each word occurs.
    pub counts: Counts,
    /// The failures that the job recovered from.
    pub failures: Vec<String>,
}

#[derive(Default)]
struct FailureLog(Vec<String>);

impl Observer for FailureLog {
    fn on_failure(&mut self, _: Timestamp, failure: &Failure, _: Option<Restart>) {
        self.0.push(failure.to_string());
    }
}

type WordCount = Job<DefaultScheduler, FailureLog>;

fn graph() -> Result<JobGraph, Box<dyn Error>> {
    let mut graph = JobGraph::builder("word count", JobType::Batch);
    let split = graph.vertex(Vertex::new("split").with_parallelism(SPLITTERS));
    let count = graph.vertex(Vertex::new("count").with_parallelism(COUNTERS));
    graph.edge(split, count, Partitioning::Hash, Exchange::Blocking);
    Ok(graph.build()?)
}

/// Counts the words of a file: its runs of letters, accents and digits, in lower case.
pub fn count_words(path: &Path) -> Result<Summary, Box<dyn Error>> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let lines: Vec<_> = text.lines().collect();
    let disks = Disks::default();
    thread::scope(|scope| master(scope, &lines, &disks))
}

fn master<'scope, 'text>(
    scope: &'scope thread::Scope<'scope, 'text>,
    lines: &'text [&'text str],
    disks: &'text Disks,
) -> Result<Summary, Box<dyn Error>> {
    let never = Duration::MAX;
    let (pool, mut driver) =
        Pool::builder().heartbeat_timeout(never).idle_timeout(never).build()?;
    let (to_master, messages) = mpsc::channel();
    let mut inboxes = HashMap::new();
    for id in 0..WORKERS {
        let me = driver.register(id, Registration::new())?;
        driver.offer(me, &pool.profile(Profile::Any)?, [(id, ())])?;
        let (sender, inbox) = mpsc::channel();
        inboxes.insert(me, sender);
        let (to_master, lifetime) = (to_master.clone(), if id == 0 { 1 } else { usize::MAX });
        scope.spawn(move || worker(me, lifetime, &inbox, &to_master, disks));
    }

    let restarts = RestartStrategy::fixed_delay(10, Duration::from_millis(10));
    let options = JobOptions::new().restart_strategy(restarts);
    let (scheduler, log) = (DefaultScheduler::new(), FailureLog::default());
    let mut job = Job::with_options(graph()?, scheduler, pool.client(1), options, log)?;
    let mut outputs = HashMap::new();

    while !job.state().is_terminal() {
        driver.poll(1024).for_each(drop);
        while let Some(action) = job.poll() {
            // Tasks are short here, so `Action::Cancel` is answered by the task's own report.
            if let Action::Deploy(deployment) = action {
                let work = work_for(&job, &deployment, lines);
                // If the worker has crashed, the pool will soon tell the job.
                let _ = inboxes[&deployment.worker()].send((deployment.attempt(), work));
            }
        }
        let wait = match driver.next_deadline() {
            _ if driver.has_work() || job.state().is_terminal() => Duration::ZERO,
            Some(deadline) => deadline.duration_since(job.context().now()),
            None => never,
        };
        match messages.recv_timeout(wait) {
            Ok(Message::Report(report)) => job.handle(report),
            Ok(Message::Counted(attempt, counts)) => {
                outputs.insert(attempt, counts);
                job.handle(Report::Finished(attempt, Produced::new()));
            }
            Ok(Message::Crashed(worker)) => {
                driver.remove_worker(worker);
                job.handle(Report::ResultsLost(worker));
            }
            Err(_) => {}
        }
    }
    if let Some(Outcome::Failed(failure)) = job.outcome() {
        return Err(failure.clone().into());
    }
    // A task may have run several times. The job knows which attempt counts.
    outputs.retain(|&attempt, _| job.result(attempt.task()).is_some_and(|at| at.0 == attempt));
    let failures = std::mem::take(&mut job.observer_mut().0);
    Ok(Summary { counts: outputs.into_values().flatten().collect(), failures })
}

fn work_for<'text>(
    job: &WordCount,
    deployment: &Deployment,
    lines: &'text [&'text str],
) -> Work<'text> {
    let (execution, task) = (job.execution(), deployment.task());
    let split = execution.graph().edge(WORDS).producer();
    if task.vertex() == split {
        let cut = |index: u32| lines.len() * index as usize / deployment.parallelism() as usize;
        let lines = &lines[cut(task.index())..cut(task.index() + 1)];
        return Work::Split { lines, subpartitions: execution.subpartitions(WORDS, task.index()) };
    }
    let read = execution.reads(WORDS, task.index()).next().expect("a counter reads one block");
    let splitters = read.producers.map(|index| job.result(TaskId::new(split, index)));
    let splitters = splitters.collect::<Option<_>>().expect("every splitter has finished");
    Work::Count { splitters, subpartition: read.subpartitions.start }
}

/// Runs `lifetime` tasks, and crashes when it is given another.
fn worker(
    me: WorkerRef,
    lifetime: usize,
    inbox: &Receiver<(AttemptId, Work<'_>)>,
    master: &Sender<Message>,
    disks: &Disks,
) {
    // The master is gone only when the job is over.
    let send = |message| drop(master.send(message));
    let lock = || disks.lock().expect("no worker panics");
    for (attempt, work) in inbox.iter().take(lifetime) {
        send(Message::Report(Report::Running(attempt)));
        match work {
            Work::Split { lines, subpartitions } => {
                let counts = split(lines, subpartitions);
                lock().entry(me).or_default().insert(attempt, counts);
                send(Message::Report(Report::Finished(attempt, Produced::new())));
            }
            Work::Count { splitters, subpartition } => {
                let mut total = Counts::new();
                let missing = splitters.iter().find(|(splitter, worker)| {
                    let file = lock().get(worker).and_then(|disk| disk.get(splitter)).cloned();
                    let Some(mut file) = file else { return true };
                    for (word, count) in file.swap_remove(subpartition as usize) {
                        *total.entry(word).or_default() += count;
                    }
                    false
                });
                if let Some(&(splitter, _)) = missing {
                    send(Message::Report(Report::PartitionLost(WORDS, splitter)));
                    send(Message::Report(Report::Failed(attempt, "an input is gone".into())));
                } else {
                    send(Message::Counted(attempt, total));
                }
            }
        }
    }
    if inbox.recv().is_ok() {
        lock().remove(&me);
        send(Message::Crashed(me));
    }
}

fn split(lines: &[&str], subpartitions: u32) -> Vec<Counts> {
    let mut counts = vec![Counts::new(); subpartitions as usize];
    let is_accent = |c| matches!(c, '\u{300}'..='\u{36f}');
    let is_gap = |c: char| !c.is_alphanumeric() && !is_accent(c);
    let words = lines.iter().flat_map(|line| line.split(is_gap));
    for word in words.filter(|word| !word.is_empty()).map(str::to_lowercase) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&word);
        *counts[(hash % u64::from(subpartitions)) as usize].entry(word).or_default() += 1;
    }
    counts
}

fn main() -> ExitCode {
    let Some(path) = env::args_os().nth(1) else {
        eprintln!("usage: word_count FILE");
        return ExitCode::FAILURE;
    };
    match count_words(path.as_ref()) {
        Ok(Summary { counts, failures }) => {
            failures.iter().for_each(|failure| println!("recovered from: {failure}"));
            println!("{} words, {} distinct", counts.values().sum::<u64>(), counts.len());
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            counts.iter().take(10).for_each(|(word, count)| println!("{count:>8} {word}"));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("word_count: {error}");
            ExitCode::FAILURE
        }
    }
}
