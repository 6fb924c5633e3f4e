//! Which bulk each of a job's requests was made for.

use std::collections::VecDeque;

use smallvec::SmallVec;

#[derive(Debug)]
struct Series {
    /// The arrival of its first request.
    first: u64,
    bulks: SmallVec<[u32; 4]>,
    unanswered: usize,
}

/// The pool answers every request once, even one that is withdrawn, and mostly in order.
#[derive(Debug, Default)]
pub(super) struct Sent {
    /// Oldest first.
    series: VecDeque<Series>,
    /// How many of them are answered in full.
    answered: usize,
}

impl Sent {
    /// Notes the requests that came one after another from `first` on.
    pub(super) fn add(&mut self, first: u64, bulks: &[u32]) {
        self.series.push_back(Series {
            first,
            bulks: SmallVec::from_slice(bulks),
            unanswered: bulks.len(),
        });
    }

    /// Takes note of an answer under `arrival`, and adds the bulks that it is for to `bulks`. For a
    /// series of several requests, those are `count`.
    pub(super) fn answer(&mut self, arrival: u64, count: usize, bulks: &mut Vec<u32>) {
        let end = |series: &Series| series.first + series.bulks.len() as u64;
        let position = match self.series.front() {
            Some(oldest) if arrival < end(oldest) => 0,
            _ => self.series.partition_point(|series| end(series) <= arrival),
        };
        // The client may have made requests before it was given to the job.
        let Some(series) = self.series.get_mut(position).filter(|series| series.first <= arrival)
        else {
            return;
        };
        let count = count.min(series.bulks.len());
        bulks.extend_from_slice(&series.bulks[(arrival - series.first) as usize..][..count]);
        series.unanswered -= count;
        if series.unanswered > 0 {
            return;
        }
        if position == 0 {
            self.series.pop_front();
        } else {
            self.answered += 1;
        }
        if 2 * self.answered > self.series.len() {
            self.series.retain(|series| series.unanswered > 0);
            self.answered = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sent;

    #[test]
    fn a_request_that_waits_for_ever_does_not_keep_later_ones() {
        let (mut sent, mut bulks) = (Sent::default(), Vec::new());
        sent.add(5, &[100]);
        for first in (10..1000).step_by(10) {
            sent.add(first, &[1, 2, 3]);
            for (offset, count) in [(2, 1), (0, 2), (3, 1)] {
                sent.answer(first + offset, count, &mut bulks);
            }
            assert!(bulks.drain(..).eq([3, 1, 2]) && sent.series.len() <= 2);
        }
        sent.answer(4, 1, &mut bulks);
        sent.answer(5, 8, &mut bulks);
        assert_eq!((bulks, sent.series.len()), (vec![100], 0));
    }
}
