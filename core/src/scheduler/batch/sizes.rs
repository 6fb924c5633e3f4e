//! The bytes written to one edge.

use std::ops::Range;

use super::split::even_cut;
use crate::graph::Read;

/// What the producers of an edge have reported.
#[derive(Clone, Debug, Default)]
pub(super) struct Sizes {
    producers: u32,
    /// One for each producer, or one for their sum if every task reads from all of them.
    rows: Vec<Row>,
    total: u64,
}

#[derive(Clone, Debug, Default)]
struct Row {
    subpartitions: u32,
    /// By subpartition, or empty.
    exact: Box<[u64]>,
    /// Further bytes, known only as a total and taken to be spread evenly.
    spread: u64,
}

impl Sizes {
    /// Sums that take no more memory for more producers.
    pub(super) fn summed(producers: u32) -> Self {
        Self { producers, rows: vec![Row::default()], total: 0 }
    }

    pub(super) fn by_producer(producers: u32) -> Self {
        Self { producers, rows: vec![Row::default(); producers as usize], total: 0 }
    }

    /// Adds one producer's `total`. `exact` counts only if it has the right length.
    pub(super) fn add(&mut self, producer: u32, subpartitions: u32, total: u64, exact: &[u64]) {
        self.total = self.total.saturating_add(total);
        let index = if self.rows.len() == 1 { 0 } else { producer as usize };
        let row = &mut self.rows[index];
        row.subpartitions = subpartitions;
        if exact.len() != subpartitions as usize || subpartitions == 1 {
            row.spread = row.spread.saturating_add(total);
        } else if row.exact.is_empty() {
            row.exact = exact.into();
        } else {
            row.exact.iter_mut().zip(exact).for_each(|(sum, &b)| *sum = sum.saturating_add(b));
        }
    }

    /// Goes over to sums, once it is known that every task reads from all producers.
    pub(super) fn sum_rows(&mut self) {
        if self.rows.len() <= 1 {
            return;
        }
        let rows = std::mem::replace(self, Self::summed(self.producers)).rows;
        for row in rows.iter().filter(|row| row.subpartitions > 0) {
            let total = row.bytes(&(0..row.subpartitions));
            self.add(0, row.subpartitions, total, &row.exact);
        }
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn producers(&self) -> u32 {
        self.producers
    }

    /// How many subpartitions a partition has. For an open consumer they all have the same.
    pub(super) fn subpartitions(&self) -> u32 {
        self.rows[0].subpartitions
    }

    pub(super) fn bytes(&self, read: &Read) -> u64 {
        let rows = match &self.rows[..] {
            only @ [_] => only,
            rows => &rows[indices(&read.producers)],
        };
        sum(rows.iter().map(|row| row.bytes(&read.subpartitions)))
    }
}

impl Row {
    fn bytes(&self, range: &Range<u32>) -> u64 {
        let cut = |at: u32| even_cut(self.spread, self.subpartitions.max(1).into(), at.into());
        let exact = self.exact.get(indices(range)).unwrap_or_default();
        sum(exact.iter().copied()).saturating_add(cut(range.end) - cut(range.start))
    }
}

fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Sizes are the host's word, so no sum may overflow.
pub(super) fn sum(bytes: impl IntoIterator<Item = u64>) -> u64 {
    bytes.into_iter().fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summing_the_rows_keeps_the_bytes_and_takes_later_producers() {
        let mut sizes = Sizes::by_producer(3);
        sizes.add(0, 2, 30, &[10, 20]);
        sizes.add(2, 2, 200, &[]);
        sizes.sum_rows();
        sizes.add(1, 2, 3, &[1, 2]);
        let bytes = |at| sizes.bytes(&Read { producers: 0..3, subpartitions: at..at + 1 });
        assert_eq!((sizes.rows.len(), sizes.total(), [0, 1].map(bytes)), (1, 233, [111, 122]));
    }
}
