//! The standard race of a scheduler: two jobs, and the loss of a worker.

use std::time::Duration;

use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Job, JobOptions, RestartStrategy, Scheduler};

use super::runner::{Invariant, Runner};
use super::watched::Watched;
use crate::model::{race, race3};
use crate::rig::{self, Operator, TIMEOUT, Users};
use crate::survey::Calls;

/// What the loss of its worker does to the first job.
pub(super) const OUTCOMES: [&str; 3] = ["nothing", "a lease is lost", "a task runs again"];
/// Timers that repeat would otherwise keep a job that is stuck going for ever.
const MAX_ROUNDS: usize = 1000;

pub(super) struct Setting<S> {
    pub(super) make: Box<dyn Fn() -> S + Send + Sync>,
    pub(super) invariants: Vec<Invariant<S>>,
    pub(super) graph: Option<JobGraph>,
    pub(super) slots: usize,
    pub(super) calls: Calls,
}

/// What the second job does in the race. The first finishes its running tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Second {
    FinishesOnTheSameThread,
    Finishes,
    Starts,
}

pub(super) fn lose_a_worker<S: Scheduler + Send>(
    setting: &Setting<S>,
    role: Second,
) -> &'static str {
    let (users, mut host) = rig::plain();
    host.driver.set_idle_timeout(Duration::MAX);
    let slots = (0..20).filter(|slot| slot % 10 < setting.slots as u64);
    host.start_with(&slots.collect::<Vec<_>>());

    let mut jobs = vec![submit(setting, &users, "the first job")];
    if role != Second::Starts {
        jobs.push(submit(setting, &users, "the second job"));
    }
    run_until(&mut host, &mut jobs, |jobs| jobs[0].busy_worker().is_some(), |_| false);
    let doomed = jobs[0].busy_worker().and_then(|worker| host.driver.worker_id(worker).copied());
    let (mut first, second) = (jobs.remove(0), jobs.pop());

    let mut run_first = || first.attend_and_finish();
    let run_second = || {
        let mut second = second.unwrap_or_else(|| submit(setting, &users, "the second job"));
        second.attend_and_finish();
        second
    };
    let lose_worker = || {
        host.remove_worker(doomed.expect("a task runs on a registered worker"));
        host.poll();
    };
    let second = match role {
        Second::FinishesOnTheSameThread => race(|| (run_first(), run_second()).1, lose_worker).0,
        Second::Finishes | Second::Starts => race3(run_first, run_second, lose_worker).1,
    };

    let mut jobs = [first, second];
    let have_ended = |jobs: &[Runner<'_, S>]| jobs.iter().all(Runner::has_ended);
    run_until(&mut host, &mut jobs, have_ended, Runner::finish_tasks);
    host.driver.set_idle_timeout(TIMEOUT);
    host.finish(&users);
    OUTCOMES[if jobs[0].was_interrupted { 2 } else { usize::from(!host.lost.is_empty()) }]
}

fn submit<'a, S: Scheduler>(
    setting: &'a Setting<S>,
    users: &Users,
    name: &'static str,
) -> Runner<'a, S> {
    let start = |graph| {
        let restart = RestartStrategy::fixed_delay(u32::MAX, Duration::from_millis(1));
        let options = JobOptions::new().restart_strategy(restart);
        let scheduler = Watched { scheduler: (setting.make)(), calls: setting.calls.clone() };
        Job::with_options(graph, scheduler, users.pool.client(1), options, ())
    };
    let job = match &setting.graph {
        Some(graph) => start(graph.clone()),
        None => start(one_task(JobType::Batch)).or_else(|_| start(one_task(JobType::Streaming))),
    };
    let job = job.unwrap_or_else(|error| {
        panic!("the scheduler refuses the job ({error}): give the check a graph that it accepts")
    });
    Runner::new(name, job, &setting.invariants)
}

fn one_task(job_type: JobType) -> JobGraph {
    let mut graph = JobGraph::builder("one task", job_type);
    graph.vertex(Vertex::new("work").with_parallelism(1));
    graph.build().expect("the graph is valid")
}

/// Polls whoever has been woken. If nobody has, it lets `work` go on, or else time pass.
fn run_until<'a, S: Scheduler>(
    host: &mut Operator,
    jobs: &mut [Runner<'a, S>],
    is_done: impl Fn(&[Runner<'a, S>]) -> bool,
    work: impl Fn(&mut Runner<'a, S>) -> bool,
) {
    for _ in 0..MAX_ROUNDS {
        if host.rest() || jobs.iter_mut().any(Runner::attend) {
            continue;
        } else if is_done(jobs) {
            return;
        } else if !jobs.iter_mut().any(&work) && !host.sleep() {
            break;
        }
    }
    panic!(
        "a job must finish once the faults stop, but one is stuck: no task runs, and nothing \
         wakes it. The pool says:\n{}",
        host.driver.status(),
    );
}
