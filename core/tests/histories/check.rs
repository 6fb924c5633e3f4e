//! Whether a history is one that the promises allow.
//!
//! Linearizability is local, so each slot is checked by itself. An empty acquire is about all
//! slots, but not at one moment, and has a rule of its own.

use std::collections::{BTreeMap, HashSet};

use crate::model::{Call, State, Step, Verb, is_gpu};

/// The steps of one slot, each with its call.
type Life<'a> = Vec<(&'a Call, Step)>;

pub(crate) fn overlaps(a: &Call, b: &Call) -> bool {
    a.start < b.end && b.start < a.end
}

/// `history` is in the order in which the calls began.
pub(crate) fn check(history: &[Call]) -> Result<(), String> {
    let mut lives = BTreeMap::<u64, Life<'_>>::new();
    for call in history {
        for &(slot, step) in &call.effects {
            lives.entry(slot).or_default().push((call, step));
        }
    }
    if let Some((slot, _)) = lives.iter().find(|(_, life)| !is_linearizable(life)) {
        return Err(format!("no order of the calls on slot {slot} keeps promises 1 to 4"));
    }
    for call in history.iter().filter(|call| !matches!(call.verb, Verb::Wait | Verb::Other)) {
        let others = history.iter().filter(|other| other.thread != call.thread);
        let others: Vec<_> = others.filter(|other| overlaps(other, call)).collect();
        if others.iter().any(|other| other.verb == Verb::Wait) {
            continue;
        }
        let Verb::Empty { wants_gpu } = call.verb else {
            return Err(format!("promise 5: nobody was waiting during {call:?}"));
        };
        let fitting = lives.iter().filter(|&(&slot, _)| !wants_gpu || is_gpu(slot));
        let missed = fitting.filter(|(_, life)| is_free_throughout(life, call));
        let missed: Vec<_> = missed.map(|(slot, _)| slot).collect();
        if missed.len() > others.len() {
            return Err(format!("promise 5: slots {missed:?} were free throughout {call:?}"));
        }
    }
    Ok(())
}

fn is_free_throughout(life: &Life<'_>, during: &Call) -> bool {
    let changes = life.iter().filter(|(call, step)| step.freedom() != 0 && call.start < during.end);
    let settled = changes.map(|(call, step)| (call.end < during.start).then(|| step.freedom()));
    settled.sum::<Option<i32>>() == Some(1)
}

/// Wing and Gong's search. A thread's calls are in order, so a position is a count for each thread.
fn is_linearizable(life: &Life<'_>) -> bool {
    let mut by_thread = BTreeMap::<usize, Life<'_>>::new();
    life.iter().for_each(|&entry| by_thread.entry(entry.0.thread).or_default().push(entry));
    let threads: Vec<_> = by_thread.into_values().collect();

    let (mut stack, mut seen) = (vec![(vec![0; threads.len()], State::Absent)], HashSet::new());
    while let Some((done, state)) = stack.pop() {
        let heads = || (0..threads.len()).filter_map(|at| Some((at, *threads[at].get(done[at])?)));
        let Some(first_end) = heads().map(|(_, (call, _))| call.end).min() else { return true };
        for (at, (_, step)) in heads().filter(|(_, (call, _))| call.start < first_end) {
            let Some(state) = step.after(state) else { continue };
            let mut done = done.clone();
            done[at] += 1;
            if seen.insert((done.clone(), state)) {
                stack.push((done, state));
            }
        }
    }
    false
}
