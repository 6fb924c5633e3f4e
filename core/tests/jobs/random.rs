//! Random graphs under random faults, checked at every deployment.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::graph::{
    EdgeId, Exchange, ExecutionGraph, JobGraph, JobType, Packing, Partitioning, SharedSlots,
    TaskId, Vertex,
};
use slotwheel::job::{
    Action, AttemptId, Context, Deployment, Failover, HookResult, Job, Outcome, Produced, Report,
    Scheduler, TaskState,
};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::{Profile, WorkerRef};

use crate::cluster::Cluster;
use crate::size::quick_or_thorough;
use crate::support::{restarting, task, vertex};

fn graph(random: &mut Rng) -> JobGraph {
    use Exchange::{Blocking, HybridFull, HybridSelective, Pipelined};
    let (job_type, exchanges): (_, &[_]) = match random.u32(..4) {
        0 => (JobType::Streaming, &[Pipelined]),
        1 => (JobType::Batch, &[Blocking, HybridFull]),
        _ => (
            JobType::Batch,
            &[Pipelined, Pipelined, Blocking, Blocking, HybridFull, HybridSelective],
        ),
    };
    let mut builder = JobGraph::builder("random", job_type);
    let (group, sharing) = (builder.sharing_group("shared", Profile::Unknown), random.u32(..4));
    for to in 0..random.u32(1..7) {
        let new = Vertex::new("v").with_parallelism(random.u32(1..6));
        builder.vertex(if random.u32(..3) < sharing { new.with_sharing_group(group) } else { new });
        for _ in 0..random.u32(..3).min(to) {
            let partitioning =
                if random.u32(..4) == 0 { Partitioning::Hash } else { Partitioning::Rescale };
            let exchange = exchanges[random.usize(..exchanges.len())];
            builder.edge(vertex(random.u32(..to)), vertex(to), partitioning, exchange);
        }
    }
    builder.build().unwrap()
}

/// The fewest slots on which the job is sure to run.
fn enough_slots(graph: &JobGraph) -> u32 {
    let execution = ExecutionGraph::new(graph).unwrap();
    let slots = SharedSlots::new(&execution, Packing::Local);
    let width = |region| execution.region_tasks(region).len() as u32;
    match graph.job_type() {
        JobType::Streaming => slots.count(),
        JobType::Batch => execution.regions().map(width).max().unwrap().min(slots.count()),
    }
}

/// One job on a cluster of one-slot workers.
struct Run<S> {
    random: Rng,
    cluster: Cluster,
    workers: Vec<WorkerRef>,
    job: Job<S>,
    /// What the workers believe that they run.
    running: BTreeMap<AttemptId, Deployment>,
    history: Vec<Deployment>,
    checks_inputs: bool,
}

impl<S: Scheduler> Run<S> {
    fn new(seed: u64, scheduler: S, checks_inputs: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let (graph, mut cluster) = (graph(&mut random), Cluster::new(0, 0));
        let slots = enough_slots(&graph) + random.u32(..3);
        let workers = (0..slots).map(|_| cluster.add_worker(1, Profile::Any)).collect();
        let options = restarting(u32::MAX)
            .keep_slots(random.bool())
            .packing(if random.bool() { Packing::Local } else { Packing::Balanced })
            .failover(if random.u32(..5) == 0 { Failover::Full } else { Failover::Region });
        let job = cluster.submit_with(graph, scheduler, options);
        let (running, history) = Default::default();
        Self { random, cluster, workers, job, running, history, checks_inputs }
    }

    fn poll_once(&mut self) -> bool {
        let Some(action) = self.job.poll() else { return false };
        if let Action::Deploy(new) = action {
            assert!(self.history.iter().all(|old| old.attempt() != new.attempt()));
            let graph = self.job.execution().graph();
            for other in self.running.values().filter(|other| other.slot() == new.slot()) {
                let (a, b) = (new.task().vertex(), other.task().vertex());
                assert!(a != b && graph.sharing_group_of(a) == graph.sharing_group_of(b));
            }
            if self.checks_inputs {
                self.check_inputs(new.task());
            }
            self.running.insert(new.attempt(), new);
            self.history.push(new);
        }
        true
    }

    fn check_inputs(&self, task: TaskId) {
        let execution = self.job.execution();
        for &id in execution.graph().inputs(task.vertex()) {
            let edge = execution.graph().edge(id);
            for index in execution.producers(id, task.index()) {
                let producer = TaskId::new(edge.producer(), index);
                assert!(self.job.result(producer).is_some(), "{task} has no {producer} to read");
                if edge.exchange() == Exchange::Blocking
                    && execution.region_of(producer) != execution.region_of(task)
                {
                    assert_eq!(self.job.context().task_state(producer), TaskState::Finished);
                }
            }
        }
    }

    fn fault(&mut self) {
        let earlier = self.random.choice(&self.history).map(Deployment::attempt);
        match (self.random.u32(..16), earlier) {
            (0, Some(attempt)) => {
                self.running.remove(&attempt);
                self.job.handle(Report::Failed(attempt, "fault".into()));
            }
            (1, Some(attempt)) => {
                self.job.handle(Report::PartitionLost(
                    EdgeId::from_index(self.random.u32(..4)),
                    attempt,
                ));
            }
            (2, _) => {
                let worker = self.workers.swap_remove(self.random.usize(..self.workers.len()));
                self.cluster.driver.remove_worker(worker);
                self.running.retain(|_, deployment| deployment.worker() != worker);
                self.job.handle(Report::ResultsLost(worker));
                self.workers.push(self.cluster.add_worker(1, Profile::Any));
            }
            (3..6, _) => self.finish_one(),
            (6..8, _) => self.cluster.clock.advance(Duration::from_millis(self.random.u64(..900))),
            (8..11, _) => self.cluster.driver.poll(self.random.usize(1..9)).for_each(drop),
            _ => drop(self.poll_once()),
        }
    }

    /// This also answers a cancellation.
    fn finish_one(&mut self) {
        if let Some(&attempt) = self.random.choice(self.running.keys()) {
            self.running.remove(&attempt);
            self.job.handle(Report::Finished(attempt, Produced::new()));
        }
    }

    fn run_to_end(&mut self) {
        for _ in 0..3_000 {
            self.cluster.run_driver();
            while self.poll_once() {}
            if self.job.state().is_terminal() {
                return self.cluster.assert_all_free();
            }
            self.finish_one();
            self.cluster.clock.advance(Duration::from_millis(500));
        }
        panic!("{:?} is stuck", self.job);
    }
}

/// Names the seed if the test fails.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}", self.0);
        }
    }
}

fn seeds() -> u64 {
    quick_or_thorough(100, 400)
}

fn under_faults(seed: u64) -> Vec<(AttemptId, usize)> {
    let mut run = Run::new(seed, DefaultScheduler::new(), true);
    (0..run.random.u32(..300)).for_each(|_| run.fault());
    run.run_to_end();
    assert_eq!(run.job.outcome(), Some(&Outcome::Finished));
    run.history
        .iter()
        .map(|deployment| (deployment.attempt(), deployment.worker().index()))
        .collect()
}

#[test]
fn every_job_finishes_once_the_faults_stop_and_replays_exactly() {
    for seed in (0..seeds()).map(Seed) {
        assert_eq!(under_faults(seed.0), under_faults(seed.0));
    }
}

/// Leaves everything to the test.
struct Idle;

impl Scheduler for Idle {
    fn start(&mut self, _: &mut Context) -> HookResult {
        Ok(())
    }

    fn on_tasks_reset(&mut self, _: &mut Context, _: &[TaskId]) -> HookResult {
        Ok(())
    }
}

fn do_anything(cx: &mut Context, random: &mut Rng) -> HookResult {
    let [a, b, c] = [(); 3].map(|()| task(random.u32(..4), random.u32(..3)));
    match random.u32(..12) {
        0 => cx.lay_out(|_, _| random.u32(1..4)),
        1 => cx.lay_out_vertex(a.vertex(), b.index(), vec![]),
        2 => cx.fail_task(a, "a whim"),
        3 => {
            cx.restart_all();
            Ok(())
        }
        4 => {
            cx.release_kept_slots();
            Ok(())
        }
        5 => cx.enable_concurrent_attempts().and_then(|()| cx.schedule_all()),
        6..9 => cx.schedule_alone(a),
        _ => cx.schedule(&[a, b, c][..random.usize(..4)]),
    }
}

#[test]
fn a_scheduler_that_does_anything_at_all_loses_no_slot() {
    let mut deployed = 0;
    for seed in (0..seeds()).map(Seed) {
        let (mut run, mut random) = (Run::new(seed.0, Idle, false), Rng::with_seed(seed.0));
        for _ in 0..60 {
            let _ = run.job.with_scheduler(|_, cx| do_anything(cx, &mut random));
            (0..6).for_each(|_| run.fault());
        }
        run.job.cancel();
        run.run_to_end();
        deployed += run.history.len() as u64;
    }
    assert!(deployed > 2 * seeds(), "only {deployed} deployments were tried");
}
