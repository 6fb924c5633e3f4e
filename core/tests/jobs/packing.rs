//! Which tasks share a slot.

use slotwheel::graph::{
    Exchange, ExecutionGraph, JobGraph, JobType, Packing, Partitioning, SharedSlots, Vertex,
};

use crate::support::vertex;

/// The slot of each task of each vertex.
fn pack(
    packing: Packing,
    parallelisms: &[u32],
    rescales: &[(u32, u32)],
    colocated: &[(u32, u32)],
) -> Vec<Vec<u32>> {
    let mut builder = JobGraph::builder("packed", JobType::Streaming);
    for &parallelism in parallelisms {
        builder.vertex(Vertex::new("v").with_parallelism(parallelism));
    }
    for &(from, to) in rescales {
        builder.edge(vertex(from), vertex(to), Partitioning::Rescale, Exchange::Pipelined);
    }
    colocated.iter().for_each(|&(a, b)| builder.colocate(vertex(a), vertex(b)));
    let execution = ExecutionGraph::new(&builder.build().unwrap()).unwrap();
    let slots = SharedSlots::new(&execution, packing);
    assert_eq!(Some(&slots.count()), parallelisms.iter().max());
    let of_vertex =
        |(id, _)| execution.tasks(id).map(|task| slots.slot_of(task).unwrap()).collect();
    execution.graph().vertices().map(of_vertex).collect()
}

#[test]
fn a_task_joins_its_producer_and_the_rest_take_the_oldest_slots() {
    let slots = pack(Packing::Local, &[2, 4, 2], &[(0, 1), (1, 2)], &[]);
    assert_eq!(slots, [vec![0, 1], vec![0, 2, 1, 3], vec![0, 1]]);
}

#[test]
fn colocation_comes_before_producers() {
    let slots = pack(Packing::Local, &[4, 2, 3], &[(0, 1), (0, 2)], &[(1, 2)]);
    assert_eq!(slots, [vec![0, 1, 2, 3], vec![0, 2], vec![0, 2, 3]]);
}

#[test]
fn balanced_packing_takes_narrow_vertices_round_the_slots() {
    let slots = pack(Packing::Balanced, &[1, 2, 4, 3], &[], &[]);
    assert_eq!(slots, [vec![0], vec![1, 2], vec![0, 1, 2, 3], vec![3, 0, 1]]);
}

#[test]
fn balanced_packing_puts_colocated_tasks_in_the_emptiest_slots() {
    let slots = pack(Packing::Balanced, &[4, 1, 2, 2, 1], &[], &[(2, 3)]);
    assert_eq!(slots[1..], [vec![0], vec![1, 2], vec![1, 2], vec![3]]);
}

#[test]
fn every_packing_keeps_a_vertex_apart_and_colocated_tasks_together() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let parallelisms: Vec<_> = (0..6).map(|_| random.u32(1..7)).collect();
        let rescales: Vec<_> = (1..6).map(|to| (random.u32(..to), to)).collect();
        let colocated: Vec<_> = (0..3).map(|_| (random.u32(..6), random.u32(..6))).collect();
        for packing in [Packing::Local, Packing::Balanced] {
            let mut slots = pack(packing, &parallelisms, &rescales, &colocated);
            for &(a, b) in &colocated {
                assert!(slots[a as usize].iter().zip(&slots[b as usize]).all(|(a, b)| a == b));
            }
            for of_vertex in &mut slots {
                of_vertex.sort_unstable();
                assert!(of_vertex.is_sorted_by(|a, b| a < b), "{of_vertex:?}");
            }
        }
    }
}
