//! Each time that a stage ran, with its tasks and what it had to wait for.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use slotwheel::graph::{MAX_TASKS, MAX_VERTICES};

use super::super::workload::Millis;
use super::event::{Ending, Instant};
use super::log::{Attempt, Log};

/// What Spark calls an attempt of a stage. There is another after each loss of shuffle output.
pub(super) struct Run {
    pub(super) stage: u64,
    /// Among the runs of its stage.
    pub(super) number: usize,
    pub(super) launched: Instant,
    pub(super) finished: Instant,
    /// By task, in launch order. A task has the time of its failed attempts too.
    pub(super) times: Vec<Millis>,
    pub(super) bytes: Vec<u64>,
    /// For the tasks that had several attempts, the time of each.
    pub(super) retried: BTreeMap<usize, Vec<Millis>>,
    /// Earlier runs, by position.
    pub(super) parents: Vec<usize>,
    missed_input: bool,
}

/// In launch order. A stage that has no run was skipped.
pub(super) fn of(log: &mut Log) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for (&id, stage) in &mut log.stages {
        stage.attempts.sort_unstable();
        let attempts = stage.attempts.chunk_by(|a, b| a.run == b.run);
        runs.extend(attempts.enumerate().map(|(number, attempts)| Run::new(id, number, attempts)));
        ensure!(
            runs.len() <= MAX_VERTICES as usize,
            "a log may have at most {MAX_VERTICES} stages"
        );
    }
    runs.sort_by_key(|run| run.launched);
    link(&mut runs, log)?;
    Ok(runs)
}

impl Run {
    fn new(stage: u64, number: usize, attempts: &[Attempt]) -> Self {
        let (mut times, mut bytes) = (Vec::<Millis>::new(), Vec::new());
        // By index, the task whose last attempt has failed, and when.
        let mut failed = BTreeMap::<u32, (usize, Instant)>::new();
        let mut retried = BTreeMap::new();
        for attempt in attempts {
            let earlier = attempt.index.and_then(|index| failed.remove(&index));
            // One that began before the failure was a speculative attempt.
            let task =
                earlier.filter(|&(_, at)| at <= attempt.launched).map_or(times.len(), |it| it.0);
            let time = attempt.finished - attempt.launched;
            if let Some(&first) = times.get(task) {
                retried.entry(task).or_insert_with(|| vec![first]).push(time);
            }
            times.resize(times.len().max(task + 1), 0);
            bytes.resize(times.len(), 0);
            times[task] += time;
            bytes[task] = attempt.bytes;
            if attempt.ending != Ending::Success {
                failed.extend(attempt.index.map(|index| (index, (task, attempt.finished))));
            }
        }
        Self {
            stage,
            number,
            launched: attempts[0].launched,
            finished: attempts.iter().map(|attempt| attempt.finished).fold(0, Instant::max),
            retried,
            times,
            bytes,
            parents: Vec::new(),
            missed_input: attempts.iter().any(|attempt| attempt.ending == Ending::FetchFailed),
        }
    }
}

/// A run waits for the latest run of each parent and of its own stage, and for the run that found
/// its stage's output missing.
fn link(runs: &mut [Run], log: &Log) -> Result<()> {
    let (mut by_stage, mut by_output, mut missed_by) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut links = 0;
    for (position, run) in runs.iter_mut().enumerate() {
        let stage = &log.stages[&run.stage];
        links += stage.parents.len();
        ensure!(links <= MAX_TASKS as usize, "the stages may have at most {MAX_TASKS} parents");
        for parent in &stage.parents {
            // A job that reuses a shuffle may list the stage that wrote it under a new id.
            let same_output = || by_output.get(&log.stages.get(parent)?.output()?);
            run.parents.extend(by_stage.get(parent).or_else(same_output));
            missed_by.extend(run.missed_input.then_some((*parent, position)));
        }
        run.parents.extend(by_stage.insert(run.stage, position));
        run.parents.extend(missed_by.remove(&run.stage));
        run.parents.sort_unstable();
        run.parents.dedup();
        by_output.extend(stage.output().map(|output| (output, position)));
    }
    Ok(())
}
