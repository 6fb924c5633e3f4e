//! Goes into the patched copy of the kernel, where it switches one mutant on.
//!
//! `SLOTWHEEL_MUTANT` is `site=change`. Without it, each site that a race passes is printed once.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex};

use super::is_racing;


static MUTANT: LazyLock<Option<(String, String)>> = LazyLock::new(|| {
    let mutant = std::env::var("SLOTWHEEL_MUTANT").ok()?;
    mutant.split_once('=').map(|(site, change)| (site.into(), change.into()))
});

/// Only in a race, so that it takes a race to catch a mutant.
fn change_at(site: &'static str) -> Option<&'static str> {
    static PASSED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

    let Some((mutated, change)) = &*MUTANT else {
        if is_racing() && PASSED.lock().unwrap().insert(site) {
            eprintln!("passes {site}");
        }
        return None;
    };
    (mutated == site && is_racing()).then_some(change)
}

pub(crate) fn is_on(site: &'static str) -> bool {
    change_at(site).is_some()
}

pub(crate) fn ordering(site: &'static str, shipped: Ordering) -> Ordering {
    match change_at(site) {
        Some("Relaxed") => Ordering::Relaxed,
        Some("Acquire") => Ordering::Acquire,
        Some("Release") => Ordering::Release,
        Some("AcqRel") => Ordering::AcqRel,
        Some(other) => panic!("{other} is not a weaker ordering"),
        None => shipped,
    }
}
