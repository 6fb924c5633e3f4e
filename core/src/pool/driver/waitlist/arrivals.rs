//! The requests of one row, oldest first.

use std::collections::BTreeMap;
use std::mem;

use crate::pool::series::Run;

/// A set of arrivals, as runs. One that has a single run allocates nothing.
#[derive(Default)]
pub(super) struct Arrivals {
    /// Empty only if the set is.
    head: Run,
    /// By their first arrival.
    later: BTreeMap<u64, Run>,
}

impl Arrivals {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    /// The oldest request, and some of those that follow it without a gap.
    #[inline]
    pub(super) fn head(&self) -> Run {
        self.head
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u64> {
        self.head.iter().chain(self.later.values().flat_map(|run| run.iter()))
    }

    /// None of `run` is in the set.
    #[inline]
    pub(super) fn insert(&mut self, mut run: Run) {
        if self.is_empty() {
            self.head = run;
            return;
        }
        if run.first() < self.head.first() {
            mem::swap(&mut run, &mut self.head);
        } else if self.later.last_entry().map_or(&mut self.head, |last| last.into_mut()).join(run) {
            return;
        }
        self.later.insert(run.first(), run);
    }

    /// `run` is one request, or the front of the [`head`](Self::head).
    #[inline]
    pub(super) fn remove(&mut self, run: Run) {
        if run.first() != self.head.first() {
            return self.remove_inner(run.first());
        }
        self.head.take(run.len());
        if self.head.is_empty() && !self.later.is_empty() {
            (_, self.head) = self.later.pop_first().expect("there is one");
        }
    }

    fn remove_inner(&mut self, arrival: u64) {
        let mut rest = self.later.remove(&arrival).unwrap_or_else(|| {
            let earlier = self.later.range_mut(..arrival).next_back();
            let run = earlier.map_or(&mut self.head, |(_, run)| run);
            let front = run.take_before(arrival);
            mem::replace(run, front)
        });
        rest.take(1);
        if !rest.is_empty() {
            self.later.insert(rest.first(), rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{Arrivals, Run};

    #[test]
    fn agrees_with_a_tree() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut arrivals, mut model) = (Arrivals::default(), BTreeSet::new());
        for _ in 0..5000 {
            let run = Run::new(rng.u64(..40), rng.usize(1..6));
            let removed = match rng.choice(model.iter().copied()) {
                _ if !run.iter().any(|arrival| model.contains(&arrival)) => {
                    arrivals.insert(run);
                    model.extend(run.iter());
                    None
                }
                Some(arrival) if rng.bool() => Some(Run::new(arrival, 1)),
                _ => Some(arrivals.head().take(run.len())),
            };
            if let Some(run) = removed {
                arrivals.remove(run);
                assert!(run.iter().all(|arrival| model.remove(&arrival)));
            }
            assert!(arrivals.iter().eq(model.iter().copied()));
            assert_eq!(arrivals.is_empty(), model.is_empty());
        }
    }
}
