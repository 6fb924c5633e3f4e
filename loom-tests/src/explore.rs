//! Running one closure in every interleaving, and describing the execution in which it panics.

use std::cell::Cell;
use std::panic::PanicHookInfo;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::{env, thread};

use crate::engine::control;

/// A number, which may be negative, to add to the preemption bound of every model.
const DEEPER: &str = "SLOTWHEEL_LOOM_DEEPER";
/// If this is `all`, a failure shows the kernel's steps one by one.
const TRACE: &str = "SLOTWHEEL_LOOM_TRACE";

type Verdict = Result<usize, Failure>;

thread_local!(static CALLER: Cell<Option<Sender<Verdict>>> = const { Cell::new(None) });

/// A panic in a model.
pub(crate) struct Failure {
    /// Its message.
    pub(crate) why: String,
    /// Where it was, and the steps that led there.
    pub(crate) trace: String,
}

/// The bound that is in force for a model that asks for `preemptions`.
pub(crate) fn bound(preemptions: u8) -> u8 {
    let deeper = env::var(DEEPER).map_or(0, |text| {
        text.parse().unwrap_or_else(|_| panic!("{DEEPER} must be a small number, not {text:?}"))
    });
    preemptions.saturating_add_signed(deeper).max(preemptions.min(1))
}

/// Gives the number of executions, or the first that panics.
///
/// The model gets a real thread of its own. Loom's threads cannot be unwound, so after a panic that
/// one sleeps for good, and the caller can go on to the next model.
pub(crate) fn explore(bound: u8, model: impl Fn() + Send + Sync + 'static) -> Verdict {
    let (caller, verdict) = mpsc::channel();
    thread::spawn(move || {
        CALLER.set(Some(caller.clone()));
        caller.send(Ok(control::explore(bound.into(), Arc::new(model))))
    });
    verdict.recv().expect("the model's thread answers before it ends")
}

/// For the panic hook. On a model's thread it does not return.
pub(crate) fn stop_if_in_a_model(panic: &PanicHookInfo<'_>) {
    if let Ok(Some(caller)) = CALLER.try_with(Cell::take) {
        let _ = caller.send(Err(Failure { why: cause(panic), trace: trace(panic) }));
        loop {
            thread::park();
        }
    }
}

fn cause(panic: &PanicHookInfo<'_>) -> String {
    let message = panic.payload_as_str().unwrap_or("a panic without a message");
    let in_our_words = if message.contains("Causality violation") {
        "promise 1 (a slot has one holder) is broken, or other memory is not safely handed over: \
         two threads use it, and nothing orders them"
    } else if message.starts_with("deadlock") {
        "promise 5 (no lost wake-up) is broken, or locks deadlock: every thread waits"
    } else if message.starts_with("Model exceeded maximum number of branches") {
        "a thread loops, and nothing that another does ends it"
    } else if message.contains("fully deterministic") {
        "two executions took different courses on the same steps. Keep no state in a static or a \
         thread-local, and give any source of randomness a fixed seed"
    } else {
        message
    };
    in_our_words.into()
}

fn trace(panic: &PanicHookInfo<'_>) -> String {
    let own_folder = &file!()[..file!().len() - "explore.rs".len()];
    let hidden = (!env::var(TRACE).is_ok_and(|wish| wish == "all")).then_some(own_folder);
    let at = panic.location().filter(|at| hidden.is_none_or(|it| !at.file().starts_with(it)));
    let mut text = at.map_or(String::new(), |at| format!("  at {}:{}\n", at.file(), at.line()));
    text.push_str("\nThe steps that led to it (#n is an atomic that the threads share):");
    for same in control::steps(hidden).unwrap_or_default().chunk_by(|a, b| a == b) {
        text.push_str(&format!("\n  {}", same[0]));
        if same.len() > 1 {
            text.push_str(&format!(" ({} times)", same.len()));
        }
    }
    if hidden.is_some() {
        text.push_str(&format!("\n{TRACE}=all shows the kernel's steps."));
    }
    text
}
