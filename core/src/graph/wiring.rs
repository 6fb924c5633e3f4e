//! Which producers a consumer reads, and which parts of their partitions.

use std::ops::Range;

use super::lists::Lists;

/// A block of data: the same subpartitions of each of several producers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Read {
    /// Indices of the producer's tasks.
    pub producers: Range<u32>,
    /// The subpartitions to read from each.
    pub subpartitions: Range<u32>,
}

/// What each task of a vertex reads from one edge, for a scheduler that divides the data itself.
#[derive(Clone, Debug, Default)]
pub struct Reads(pub(super) Lists<Read>);

impl Reads {
    /// No tasks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds what the next task reads.
    pub fn push_task(&mut self, reads: impl IntoIterator<Item = Read>) {
        self.0.push(reads);
    }

    /// What each task reads.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &[Read]> {
        (0..self.0.len()).map(|task| self.0.get(task))
    }

    /// For each task a range that covers its producers, if neither end ever moves backwards.
    pub(super) fn rising_spans(&self) -> Option<Vec<Range<u32>>> {
        let mut last = 0..0;
        let span = |task| {
            let ranges = self.0.get(task).iter().map(|read| read.producers.clone());
            let span = ranges
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
                .unwrap_or(last.clone());
            let rises = span.start >= last.start && span.end >= last.end;
            last = span.clone();
            rises.then_some(span)
        };
        (0..self.0.len()).map(span).collect()
    }
}

#[inline]
fn scale(index: u32, numerator: u32, denominator: u32) -> u32 {
    (u64::from(index) * u64::from(numerator) / u64::from(denominator)) as u32
}

#[inline]
fn scale_up(index: u32, numerator: u32, denominator: u32) -> u32 {
    (u64::from(index) * u64::from(numerator)).div_ceil(denominator.into()) as u32
}

/// Range number `part` when `0..len` is cut into `parts` nearly equal ones.
#[inline]
pub(super) fn even(len: u32, parts: u32, part: u32) -> Range<u32> {
    scale(part, len, parts)..scale(part + 1, len, parts)
}

/// The producers that `consumer` reads over a pointwise edge.
#[inline]
pub(super) fn pointwise_producers(producers: u32, consumers: u32, consumer: u32) -> Range<u32> {
    if producers == consumers {
        return consumer..consumer + 1;
    }
    let Range { start, end } = even(producers, consumers, consumer);
    start..end.max(start + 1)
}

/// The consumers that read `producer` over a pointwise edge.
#[inline]
pub(super) fn pointwise_consumers(producers: u32, consumers: u32, producer: u32) -> Range<u32> {
    if producers == consumers {
        return producer..producer + 1;
    }
    let end = scale_up(producer + 1, consumers, producers);
    if producers > consumers { end - 1..end } else { scale_up(producer, consumers, producers)..end }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointwise_wiring_is_the_same_from_both_ends() {
        for (producers, consumers) in (1..20).flat_map(|p| (1..20).map(move |c| (p, c))) {
            for producer in 0..producers {
                let reads =
                    |&c: &u32| pointwise_producers(producers, consumers, c).contains(&producer);
                assert!(
                    (0..consumers)
                        .filter(reads)
                        .eq(pointwise_consumers(producers, consumers, producer)),
                    "producer {producer} of {producers}, with {consumers} consumers"
                );
            }
        }
    }
}
