//! The order in which Spark tries failed tasks again.
//!
//! Spark has given the slot of a failed attempt to a waiting task before it learns why the attempt
//! ended, and the retry is first in line for the next one. So the kernel's tasks stand for turns at
//! a slot, and this says whose turn each is.

use std::collections::VecDeque;

use hashbrown::HashMap;
use slotwheel::graph::{TaskId, VertexId};

use crate::simulate::input::workload::{Millis, Retried};

/// A recorded task, and the number of one of its attempts.
type Try = (u32, usize);

pub(super) struct Retries<'a> {
    retried: &'a Retried,
    /// Those that have a retry.
    stages: HashMap<VertexId, Stage>,
}

#[derive(Default)]
struct Stage {
    /// How many recorded tasks have begun.
    begun: u32,
    waiting: VecDeque<Try>,
    /// By the index of the kernel's task.
    turns: HashMap<u32, Try>,
}

impl<'a> Retries<'a> {
    pub(super) fn new(retried: &'a Retried) -> Self {
        Self { retried, stages: retried.keys().map(|it| (it.vertex(), Stage::default())).collect() }
    }

    /// What `task` runs first, if its stage has retries. `times` are those of the stage.
    pub(super) fn begin(&mut self, task: TaskId, times: &[Millis]) -> Option<Millis> {
        let Stage { begun, waiting, turns } = self.stages.get_mut(&task.vertex())?;
        let fresh = || (std::mem::replace(begun, *begun + 1), 0);
        let turn =
            *turns.entry(task.index()).or_insert_with(|| waiting.pop_front().unwrap_or_else(fresh));
        Some(self.time(task.vertex(), turn, times))
    }

    /// What `task` runs next in its slot, if what it has just run was a failure.
    pub(super) fn go_on(&mut self, task: TaskId, times: &[Millis]) -> Option<Millis> {
        let Stage { begun, waiting, turns } = self.stages.get_mut(&task.vertex())?;
        let turn = turns.get_mut(&task.index())?;
        let (index, number) = *turn;
        self.retried.get(&TaskId::new(task.vertex(), index))?.get(number + 1)?;
        let has_fresh = (*begun as usize) < times.len();
        let fresh = || has_fresh.then(|| (std::mem::replace(begun, *begun + 1), 0));
        let other = waiting.pop_front().or_else(fresh);
        waiting.extend(other.map(|_| (index, number + 1)));
        *turn = other.unwrap_or((index, number + 1));
        let turn = *turn;
        Some(self.time(task.vertex(), turn, times))
    }

    fn time(&self, vertex: VertexId, (index, number): Try, times: &[Millis]) -> Millis {
        let attempts = self.retried.get(&TaskId::new(vertex, index));
        attempts.map_or(times[index as usize], |attempts| attempts[number])
    }
}
