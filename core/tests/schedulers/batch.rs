use std::collections::BTreeSet;

use slotwheel::graph::Exchange::{Blocking, HybridFull, HybridSelective, Pipelined};
use slotwheel::graph::Partitioning::{Broadcast, Forward, Hash, Rebalance, Rescale};
use slotwheel::graph::{EdgeId, JobGraph, JobType, Read, TaskId, VertexId};
use slotwheel::job::{Produced, Report};
use slotwheel::scheduler::{AdaptiveBatch, AutoParallelism, HybridStart};

use crate::cluster::{Cluster, JobRef, Run, secs};
use crate::graphs::{EDGE, FIRST, SECOND, first, fixed, graph, open, second, shuffle, streaming};

fn per_100_bytes() -> AdaptiveBatch {
    AdaptiveBatch::new().auto_parallelism(AutoParallelism::new().bytes_per_task(100))
}

/// Every task writes `bytes` to each of its outputs.
fn writing(bytes: u64) -> impl Fn(&Run, TaskId) -> Produced {
    move |run, task| {
        let outputs = run.job.execution().graph().outputs(task.vertex());
        outputs.iter().fold(Produced::new(), |produced, &edge| produced.with_bytes(edge, bytes))
    }
}

fn run(graph: &JobGraph, scheduler: AdaptiveBatch, bytes: u64) -> (Cluster, JobRef) {
    let (mut cluster, _) = Cluster::with_workers([3]);
    let job = cluster.submit(graph, scheduler);
    cluster.run_to_end(job, writing(bytes));
    (cluster, job)
}

fn widths(graph: &JobGraph, scheduler: AdaptiveBatch, bytes: u64) -> Vec<u32> {
    let (cluster, job) = run(graph, scheduler, bytes);
    graph.vertices().map(|(vertex, _)| cluster[job].parallelism(vertex).unwrap()).collect()
}

/// Each subpartition that was written is read by exactly one task, or by all if it is broadcast.
pub(crate) fn assert_all_data_is_read_once(run: &Run) {
    let execution = run.job.execution();
    for (id, edge) in execution.graph().edges() {
        let consumers = execution.tasks(edge.consumer());
        let copies = if edge.partitioning() == Broadcast { consumers.len() } else { 1 };
        let mut read = Vec::new();
        for Read { producers, subpartitions } in
            consumers.flat_map(|t| execution.reads(id, t.index()))
        {
            read.extend(producers.flat_map(|at| subpartitions.clone().map(move |part| (at, part))));
        }
        let written = execution.tasks(edge.producer()).map(TaskId::index).flat_map(|at| {
            (0..execution.subpartitions(id, at)).flat_map(move |part| vec![(at, part); copies])
        });
        read.sort_unstable();
        assert_eq!(read, written.collect::<Vec<_>>(), "{edge:?}");
    }
}

#[test]
fn a_job_survives_the_loss_of_a_worker_and_of_the_results_on_it() {
    let (mut cluster, [lost, _]) = Cluster::with_workers([2, 2]);
    let job = cluster
        .submit(&shuffle(fixed(4), open().with_max_parallelism(8), Blocking), per_100_bytes());
    let producers = cluster[job].deployed.clone();
    for producer in &producers {
        assert_eq!(cluster[job].parallelism(SECOND), None);
        cluster.report(
            job,
            Report::Finished(producer.attempt(), Produced::new().with_bytes(EDGE, 96)),
        );
    }
    assert_eq!(cluster[job].running(), [0, 4]);

    cluster[job].handle(Report::ResultsLost(lost));
    cluster.lose_worker(lost);
    cluster.advance(secs(1));
    assert_eq!(cluster[job].running(), [2, 0]);
    cluster.run_to_end(job, writing(96));
    for producer in producers {
        assert_eq!(
            cluster[job].starts(producer.task()),
            1 + usize::from(producer.worker() == lost)
        );
    }
    assert_eq!((cluster[job].parallelism(SECOND), cluster.pool.counts().free), (Some(4), 2));
}

#[test]
fn a_producer_that_runs_twice_is_counted_once() {
    let (mut cluster, _) = Cluster::with_workers([2]);
    let job = cluster
        .submit(&shuffle(fixed(2), open().with_max_parallelism(8), Blocking), per_100_bytes());
    let attempt = cluster[job].attempts(first(0))[0].attempt();
    cluster.report(job, Report::Finished(attempt, Produced::new().with_bytes(EDGE, 96)));
    cluster
        .report(job, Report::GlobalFailure { number: 1, cause: "the coordinator crashed".into() });
    cluster.advance(secs(1));
    cluster.run_to_end(job, writing(96));
    assert_eq!((cluster[job].starts(first(0)), cluster[job].parallelism(SECOND)), (2, Some(2)));
}

/// FLINK-30917
#[test]
fn the_maximum_of_a_vertex_beats_the_global_one() {
    let graph = shuffle(fixed(1), open().with_max_parallelism(4), Blocking);
    assert_eq!(widths(&graph, per_100_bytes(), 50 * 100), [1, 4]);
}

#[test]
fn sources_and_bounds_follow_the_settings() {
    let graph = shuffle(open(), open(), Blocking);
    let rule = AutoParallelism::new().max_parallelism(6);
    let with = |rule| AdaptiveBatch::new().auto_parallelism(rule);
    assert_eq!(widths(&graph, with(rule), 0), [6, 1]);
    assert_eq!(widths(&graph, with(rule.source_parallelism(2).min_parallelism(3)), 60), [2, 3]);
    assert_eq!(widths(&graph, with(rule.default_max_parallelism(4)), u64::MAX), [4, 4]);
    assert_eq!(widths(&graph, AdaptiveBatch::new().fixed_parallelism(5), 0), [5, 5]);
    assert_eq!(
        widths(&shuffle(open(), open().with_min_parallelism(9), Blocking), with(rule), 0),
        [6, 9]
    );
}

#[test]
fn broadcast_bytes_add_no_tasks() {
    let edges = [(0, 1, Broadcast, Blocking)];
    assert_eq!(
        widths(&graph(JobType::Batch, [fixed(2), open()], &edges), per_100_bytes(), 9999),
        [2, 1]
    );
}

#[test]
fn a_forward_group_takes_its_first_parallelism_and_its_smallest_maximum() {
    let edges = [(0, 1, Hash, Blocking), (1, 2, Forward, Blocking)];
    let chain = |last| graph(JobType::Batch, [fixed(1), open(), last], &edges);
    assert_eq!(widths(&chain(open()), per_100_bytes(), 384), [1, 4, 4]);
    assert_eq!(widths(&chain(open().with_max_parallelism(3)), per_100_bytes(), 9999), [1, 3, 3]);
    assert_eq!(widths(&chain(fixed(7)), per_100_bytes(), 0), [1, 7, 7]);
}

#[test]
fn several_inputs_without_keys_are_divided_together() {
    for kinds in [[Rescale, Rescale], [Rebalance, Rebalance], [Rescale, Rebalance]] {
        let edges = [(0, 2, kinds[0], Blocking), (1, 2, kinds[1], Blocking)];
        let graph =
            graph(JobType::Batch, [fixed(2), fixed(4), open().with_max_parallelism(8)], &edges);
        let (cluster, job) = run(&graph, per_100_bytes(), 64);
        assert_eq!(cluster[job].parallelism(VertexId::from_index(2)), Some(4), "{kinds:?}");
        assert_all_data_is_read_once(&cluster[job]);
    }
}

#[test]
fn a_rebalance_input_is_cut_to_the_subpartition() {
    let vertices = [fixed(1), open().with_max_parallelism(1000)];
    let graph = graph(JobType::Batch, vertices, &[(0, 1, Rebalance, Blocking)]);
    let rule = AutoParallelism::new().bytes_per_task(501);
    let (cluster, job) = run(&graph, AdaptiveBatch::new().auto_parallelism(rule), 1000);
    let reads = (0..2).flat_map(|task| cluster[job].job.execution().reads(EDGE, task));
    assert_eq!(reads.map(|read| read.subpartitions).collect::<Vec<_>>(), [0..501, 501..1000]);
}

#[test]
fn a_heavy_key_gets_a_task_to_itself_on_both_sides_of_a_join() {
    let edges = [(0, 2, Hash, Blocking), (1, 2, Hash, Blocking)];
    let graph = graph(JobType::Batch, [fixed(1), fixed(1), open().with_max_parallelism(5)], &edges);
    let (mut cluster, _) = Cluster::with_workers([1]);
    let job = cluster.submit(&graph, per_100_bytes());
    cluster.run_to_end(job, |_, task| match task.vertex() {
        FIRST => Produced::new().with_subpartition_bytes(EDGE, vec![10, 10, 500, 10, 10]),
        // Sizes of the wrong length count as their total.
        _ => Produced::new().with_subpartition_bytes(EdgeId::from_index(1), vec![25, 25]),
    });
    let execution = cluster[job].job.execution();
    for (edge, _) in graph.edges() {
        let ranges = (0..4).flat_map(|task| execution.reads(edge, task)).map(|r| r.subpartitions);
        assert_eq!(ranges.collect::<Vec<_>>(), [0..2, 2..3, 3..5]);
    }
}

#[test]
fn a_pointwise_consumer_waits_only_for_its_own_producers() {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let graph = graph(JobType::Batch, [fixed(4), fixed(2)], &[(0, 1, Rescale, Blocking)]);
    let job = cluster.submit(&graph, AdaptiveBatch::new());
    cluster.finish(job, |task| task != first(0));
    let live: BTreeSet<_> = cluster[job].live.keys().map(|id| id.task()).collect();
    assert_eq!(live, [first(0), second(1)].into());
}

#[test]
fn hybrid_consumers_start_as_early_as_the_setting_allows() {
    for (start, consumers) in [
        (HybridStart::ProducersDeployed, [2, 2, 2]),
        (HybridStart::OneProducerFinished, [0, 2, 2]),
        (HybridStart::AllProducersFinished, [0, 0, 2]),
    ] {
        let (mut cluster, _) = Cluster::with_workers([4]);
        let graph = shuffle(fixed(2), fixed(2), HybridFull);
        let job = cluster.submit(&graph, AdaptiveBatch::new().hybrid_start(start));
        for (finished, expected) in (0..).zip(consumers) {
            assert_eq!(cluster[job].running()[1], expected, "{start:?} after {finished}");
            cluster.finish(job, |task| task == first(finished));
        }
    }
}

#[test]
fn only_a_selective_result_is_produced_again_for_a_failed_consumer() {
    for (exchange, starts) in [(Blocking, 1), (HybridFull, 1), (HybridSelective, 2)] {
        let (mut cluster, _) = Cluster::with_workers([1]);
        let job = cluster.submit(&shuffle(fixed(2), fixed(1), exchange), AdaptiveBatch::new());
        while cluster.finish(job, |task| task.vertex() == FIRST) > 0 {}
        let attempt = cluster[job].attempts(second(0))[0].attempt();
        cluster.report(job, Report::Failed(attempt, "disk full".into()));
        cluster.advance(secs(1));
        cluster.run_to_end(job, writing(0));
        assert_eq!(cluster[job].starts(first(0)), starts, "{exchange:?}");
    }
}

#[test]
fn a_long_chain_is_laid_out_without_recursion() {
    let edges: Vec<_> = (1..20_000).map(|to| (to - 1, to, Forward, Blocking)).collect();
    let graph = graph(JobType::Batch, (0..20_000).map(|_| open()), &edges);
    let rule = AutoParallelism::new().source_parallelism(2);
    let mut cluster = Cluster::new();
    let job = cluster.submit(&graph, AdaptiveBatch::new().auto_parallelism(rule));
    assert_eq!(cluster[job].job.execution().task_count(), 40_000);
}

#[test]
fn graphs_that_it_cannot_run_are_refused() {
    let pipelined = graph(JobType::Batch, [fixed(1), open()], &[(0, 1, Hash, Pipelined)]);
    let message = Cluster::refusal(&pipelined, AdaptiveBatch::new());
    assert!(message.contains("pipelined edge from \"fixed\" to \"open\""), "{message}");
    assert!(
        Cluster::refusal(&streaming(fixed(1)), AdaptiveBatch::new()).contains("only batch jobs")
    );
}
