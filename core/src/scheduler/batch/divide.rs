//! Deciding how many tasks a vertex has, and which data each one reads.

use std::iter;
use std::ops::{Range, RangeInclusive};

use super::sizes::{Sizes, sum};
use super::split::{even_cut, split};
use crate::graph::{EdgeId, Partitioning, Read, Reads};

/// Inputs without keys are cut into at most this many slices a task, which bounds the search.
const SLICES_PER_TASK: u64 = 32;
/// A rebalance input may have this many all the same. Flink never merges its cells.
const REBALANCE_SLICES: u64 = 1 << 16;

/// A finished input of an open vertex. It has at least as many cells as the vertex may have tasks.
pub(super) struct Input<'a> {
    pub(super) edge: EdgeId,
    pub(super) partitioning: Partitioning,
    pub(super) sizes: &'a Sizes,
}

/// The parallelism, and the reads of every input but the broadcast ones, which all tasks read whole.
///
/// Each kind of input gets the part of `bytes_per_task` that it has of all bytes. The first kind
/// to be divided settles the parallelism for the others.
pub(super) fn divide(
    inputs: &[Input<'_>],
    bytes_per_task: u64,
    mut counts: RangeInclusive<u32>,
) -> (u32, Vec<(EdgeId, Reads)>) {
    let of_kind = |kinds: &[Partitioning]| -> Vec<_> {
        inputs.iter().filter(|input| kinds.contains(&input.partitioning)).collect()
    };
    let pointwise = of_kind(&[Partitioning::Rescale, Partitioning::Forward]);
    let (keyed, rebalanced) = (of_kind(&[Partitioning::Hash]), of_kind(&[Partitioning::Rebalance]));
    let [pointwise_bytes, keyed_bytes, rebalanced_bytes, broadcast_bytes] =
        [&pointwise, &keyed, &rebalanced, &of_kind(&[Partitioning::Broadcast])]
            .map(|inputs| sum(inputs.iter().map(|input| input.sizes.total())));
    let all_to_all_bytes = sum([keyed_bytes, rebalanced_bytes, broadcast_bytes]);
    let all_bytes = sum([all_to_all_bytes, pointwise_bytes]);
    let all_to_all_limit = share(bytes_per_task, all_to_all_bytes, all_bytes);

    let divided_bytes = sum([pointwise_bytes, keyed_bytes, rebalanced_bytes]);
    let mut tasks = estimate(divided_bytes, bytes_per_task, &counts);
    let mut reads = Vec::new();
    if !pointwise.is_empty() {
        if !(keyed.is_empty() && rebalanced.is_empty()) {
            counts = tasks..=tasks;
        }
        let limit = share(bytes_per_task, pointwise_bytes, all_bytes);
        tasks = divide_cells(&pointwise, limit, counts.clone(), &mut reads);
    }
    if !keyed.is_empty() {
        let limit = share(all_to_all_limit, sum([keyed_bytes, broadcast_bytes]), all_to_all_bytes);
        tasks = divide_keys(&keyed, limit, counts, &mut reads);
    }
    for input in rebalanced {
        let limit = share(all_to_all_limit, input.sizes.total(), all_to_all_bytes);
        divide_cells(&[input], limit, tasks..=tasks, &mut reads);
    }
    (tasks, reads)
}

pub(super) fn estimate(bytes: u64, bytes_per_task: u64, counts: &RangeInclusive<u32>) -> u32 {
    let tasks = u32::try_from(bytes.div_ceil(bytes_per_task)).unwrap_or(u32::MAX);
    tasks.clamp(*counts.start(), *counts.end())
}

/// In floating point and in this order, because ranges must come out exactly as Flink's do.
fn share(volume: u64, part: u64, whole: u64) -> u64 {
    if whole == 0 { 0 } else { (part as f64 / whole as f64 * volume as f64) as u64 }
}

/// Every input is cut at the same subpartitions, so that equal keys meet in one task.
fn divide_keys(
    inputs: &[&Input<'_>],
    limit: u64,
    counts: RangeInclusive<u32>,
    reads: &mut Vec<(EdgeId, Reads)>,
) -> u32 {
    let read = |sizes: &Sizes, range: Range<usize>| {
        let subpartitions = range.start as u32..range.end as u32;
        iter::once(Read { producers: 0..sizes.producers(), subpartitions })
    };
    divide_together(inputs, inputs[0].sizes.subpartitions() as usize, read, limit, counts, reads)
}

/// A cell is one subpartition of one producer. Each input's cells, producer by producer, are cut
/// into the same number of slices, and a task takes the same slices of each.
fn divide_cells(
    inputs: &[&Input<'_>],
    limit: u64,
    counts: RangeInclusive<u32>,
    reads: &mut Vec<(EdgeId, Reads)>,
) -> u32 {
    let cells = |sizes: &Sizes| u64::from(sizes.producers()) * u64::from(sizes.subpartitions());
    let mut most = SLICES_PER_TASK * u64::from(*counts.end());
    if inputs[0].partitioning == Partitioning::Rebalance {
        most = most.max(REBALANCE_SLICES);
    }
    let slices = inputs.iter().map(|input| cells(input.sizes)).fold(most, u64::min);
    let read = |sizes: &Sizes, range: Range<usize>| {
        let [start, end] = [range.start, range.end].map(|at| slice_start(sizes, slices, at as u64));
        blocks(start, end, sizes.subpartitions())
    };
    divide_together(inputs, slices as usize, read, limit, counts, reads)
}

/// Splits `slices` by their bytes in all inputs. `read` says where a range of them lies in one.
fn divide_together<Blocks: Iterator<Item = Read>>(
    inputs: &[&Input<'_>],
    slices: usize,
    read: impl Fn(&Sizes, Range<usize>) -> Blocks,
    limit: u64,
    counts: RangeInclusive<u32>,
    reads: &mut Vec<(EdgeId, Reads)>,
) -> u32 {
    let bytes = |sizes, slice| sum(read(sizes, slice..slice + 1).map(|read| sizes.bytes(&read)));
    let weight = |slice| sum(inputs.iter().map(|input| bytes(input.sizes, slice)));
    let ranges = split(&(0..slices).map(weight).collect::<Vec<_>>(), limit, counts);
    for input in inputs {
        let mut tasks = Reads::new();
        ranges.iter().for_each(|range| tasks.push_task(read(input.sizes, range.clone())));
        reads.push((input.edge, tasks));
    }
    ranges.len() as u32
}

/// The producer and subpartition at which `slice` begins. A slice is some whole producers, or a
/// part of one.
fn slice_start(sizes: &Sizes, slices: u64, slice: u64) -> (u32, u32) {
    let producers = u64::from(sizes.producers());
    if producers >= slices || slice == slices {
        return (even_cut(producers, slices, slice) as u32, 0);
    }
    let producer = ((slice + 1) * producers - 1) / slices;
    let [first, end] = [producer, producer + 1].map(|at| even_cut(slices, producers, at));
    (producer as u32, even_cut(sizes.subpartitions().into(), end - first, slice - first) as u32)
}

/// The cells between two (producer, subpartition) positions: the tail of one producer, some
/// whole ones, and the head of another.
fn blocks(start: (u32, u32), end: (u32, u32), width: u32) -> impl Iterator<Item = Read> {
    let whole = start.0 + u32::from(start.1 > 0)..end.0;
    let blocks = if start.0 == end.0 {
        [(start.0..start.0 + 1, start.1..end.1), (0..0, 0..0), (0..0, 0..0)]
    } else {
        let tail = (start.0..whole.start, start.1..width);
        [tail, (whole, 0..width), (end.0..end.0 + 1, 0..end.1)]
    };
    let reads = blocks.map(|(producers, subpartitions)| Read { producers, subpartitions });
    reads.into_iter().filter(|read| !read.producers.is_empty() && !read.subpartitions.is_empty())
}
