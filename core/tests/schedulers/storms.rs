//! Random graphs under random failures. Whatever happens, jobs end up where they should.

use fastrand::Rng;
use slotwheel::WorkerRef;
use slotwheel::graph::Exchange::{Blocking, HybridFull, HybridSelective};
use slotwheel::graph::Partitioning::{Broadcast, Forward, Hash, Rebalance, Rescale};
use slotwheel::graph::{JobGraph, JobType};
use slotwheel::job::{Deployment, Outcome, Produced, Report, TaskState};
use slotwheel::scheduler::{
    Adaptive, AdaptiveBatch, AnyScheduler, AutoParallelism, SlowTaskDetector, Speculative,
};

use crate::batch::assert_all_data_is_read_once;
use crate::cluster::{Cluster, Run, secs};
use crate::graphs::{fixed, graph, open, streaming};

fn random_batch_graph(random: &mut Rng) -> JobGraph {
    let vertex = |_| match random.u32(..4) {
        0 => fixed(random.u32(1..6)),
        1 => open().with_max_parallelism(random.u32(1..9)),
        _ => open(),
    };
    let vertices: Vec<_> = (0..5).map(vertex).collect();
    let edge = |_| {
        let to = random.usize(1..5);
        let kind = random.choice([Forward, Rescale, Hash, Rebalance, Broadcast]).unwrap();
        let exchange = random.choice([Blocking, Blocking, HybridFull, HybridSelective]).unwrap();
        (random.usize(..to), to, kind, exchange)
    };
    graph(JobType::Batch, vertices, &(0..6).map(edge).collect::<Vec<_>>())
}

fn random_output(random: &mut Rng, run: &Run, task: Deployment) -> Produced {
    let execution = run.job.execution();
    execution.graph().outputs(task.task().vertex()).iter().fold(Produced::new(), |all, &edge| {
        let parts = 0..execution.subpartitions(edge, task.task().index());
        all.with_subpartition_bytes(edge, parts.map(|_| random.u64(..40)).collect())
    })
}

fn assert_blocking_inputs_are_finished(run: &Run) {
    let (execution, cx) = (run.job.execution(), run.job.context());
    for task in run.live.keys().map(|attempt| attempt.task()) {
        for &id in execution.graph().inputs(task.vertex()) {
            let edge = execution.graph().edge(id);
            let read = execution.producers(id, task.index());
            let mut producers =
                execution.tasks(edge.producer()).filter(|p| read.contains(&p.index()));
            let finished = producers.all(|producer| cx.task_state(producer) == TaskState::Finished);
            assert!(finished || edge.exchange() != Blocking, "{task:?} reads too early");
        }
    }
}

fn replace_a_worker(
    random: &mut Rng,
    cluster: &mut Cluster,
    workers: &mut [WorkerRef],
    slots: u64,
) {
    let worker = &mut workers[random.usize(..workers.len())];
    cluster.jobs.iter_mut().for_each(|run| run.handle(Report::ResultsLost(*worker)));
    cluster.lose_worker(*worker);
    *worker = cluster.add_worker(slots);
}

#[test]
fn batch_jobs_finish_and_read_all_their_data_once() {
    for seed in 0..150 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let rule = AutoParallelism::new().bytes_per_task(100).max_parallelism(6);
        let batch = AdaptiveBatch::new().auto_parallelism(rule);
        let keen = SlowTaskDetector::new().lower_bound(secs(2)).ratio(0.3);
        let scheduler: AnyScheduler = match random.bool() {
            true => Speculative::new(batch).detector(keen).block_duration(secs(0)).into(),
            false => batch.into(),
        };
        let (mut cluster, mut workers) = Cluster::with_workers([1; 3]);
        let job = cluster.submit(&random_batch_graph(&mut random), scheduler);
        for step in 0..400 {
            if cluster[job].outcome.is_some() {
                break;
            }
            let task = random.choice(cluster[job].live.values()).copied();
            match (task, if step < 60 { random.u32(..20) } else { 2 }) {
                (_, 0) => replace_a_worker(&mut random, &mut cluster, &mut workers, 1),
                (Some(task), 1) => {
                    cluster.report(job, Report::Failed(task.attempt(), "oops".into()))
                }
                (Some(task), 2..14) => {
                    let produced = random_output(&mut random, &cluster[job], task);
                    cluster.report(job, Report::Finished(task.attempt(), produced));
                }
                _ => cluster.advance(secs(1)),
            }
            assert_blocking_inputs_are_finished(&cluster[job]);
        }
        assert_eq!(cluster[job].outcome, Some(Outcome::Finished));
        assert_eq!(cluster.pool.counts().free, 3);
        assert_all_data_is_read_once(&cluster[job]);
    }
}

#[test]
fn reactive_jobs_come_to_rest_at_equal_shares() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (mut cluster, mut workers) = Cluster::with_workers([3; 4]);
        let jobs = [(); 3].map(|()| cluster.submit(&streaming(open()), Adaptive::reactive()));
        for step in 0..30 {
            let job = jobs[random.usize(..3)];
            match random.u32(..5) {
                0 => replace_a_worker(&mut random, &mut cluster, &mut workers, 3),
                1 => cluster
                    .report(job, Report::GlobalFailure { number: step, cause: "oops".into() }),
                2 => cluster.report(job, Report::CheckpointCompleted(step)),
                _ => cluster.advance(secs(random.u64(..50))),
            }
        }
        cluster.advance(secs(300));
        assert_eq!(jobs.map(|job| cluster[job].slots()), [4; 3]);
    }
}
