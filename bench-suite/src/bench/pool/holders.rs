//! The check that no slot has two holders.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

pub(super) struct Holders(Vec<AtomicBool>);

impl Holders {
    pub(super) fn new(size: usize) -> Self {
        Self((0..size).map(|_| AtomicBool::new(false)).collect())
    }

    /// Notes that a lease has just begun, or is about to end.
    pub(super) fn mark(&self, id: u64, held: bool) -> Result<()> {
        let is_held = self.0.get(id as usize).context("a slot was replaced by a new one")?;
        // The pool itself must order one holder before the next.
        let was_held = is_held.swap(held, Ordering::Relaxed);
        ensure!(was_held != held, "slot {id} has two holders");
        Ok(())
    }
}
