//! One atomic word, as loom is shown it.
//!
//! The values are kept here. Loom's atomic only counts the writes, and so decides which of them a
//! load may see and what it synchronises with. That closes three gaps of loom 0.7:
//!
//! - It lets a `SeqCst` load see the initial value after a `SeqCst` write, because the initial
//!   value is not `SeqCst`. Here it is. No fence is added, which would hide weak orderings.
//! - It lets a store fall between the halves of a read-modify-write. Here every write is one.
//! - It remembers only the last load of a word, and so misses that a write races with an earlier
//!   one. Here each thread's loads also touch a companion, which the next write touches too.
//!
//! A word is shown to loom only once an execution has found two threads using it, one of them
//! writing. The exploration then starts again, so the last one has seen every such word.

use std::panic::Location;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use super::execution::{self, MAX_RACERS, Phase, Shown, without_switching};
use super::steps::{Access, is_in_kernel};

/// A thread that uses a word so often while nothing changes it is taken to wait for another.
const SPINS: u8 = 8;

/// The standard atomics and the lock in here only make it `Sync`: there is one real thread.
pub(super) struct Word {
    latest: AtomicU64,
    number: usize,
    /// A bit for each thread of the race.
    users: AtomicU8,
    writers: AtomicU8,
    uses_since_change: AtomicU8,
    shared: Option<Box<Shared>>,
}

struct Shared {
    writes: loom::sync::atomic::AtomicUsize,
    companions: [loom::sync::atomic::AtomicBool; MAX_RACERS],
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// The value that each write of the race replaced.
    replaced: Vec<u64>,
    writes_at_last_seq_cst: usize,
    has_read_since_write: [bool; MAX_RACERS],
}

impl Word {
    pub(super) fn new(value: u64) -> Self {
        let (number, is_known_shared) = execution::with(|now| {
            now.words_made += 1;
            (now.words_made, now.phase == Phase::SetUp && now.shared.contains(&now.words_made))
        });
        // A word made during the race has no number that holds from one execution to the next.
        let shared = match execution::is_modelled() {
            true => Some(without_switching(Shared::new)),
            false => is_known_shared.then(Shared::new),
        };
        let (users, writers, uses_since_change) = Default::default();
        Self { latest: value.into(), number, users, writers, uses_since_change, shared }
    }

    pub(super) fn latest(&self) -> u64 {
        self.latest.load(Relaxed)
    }

    #[track_caller]
    pub(super) fn load(&self, order: Ordering) -> u64 {
        let Some((shared, racer)) = self.enter(false) else { return self.latest() };
        let stale = match execution::classify(racer) {
            Shown::InFull => shared.load(racer, order),
            shown => {
                step(shown, || shared.read_latest(order));
                None
            }
        };
        let stale = stale.filter(|_| execution::is_modelled());
        let value = stale.unwrap_or(self.latest());
        execution::record(
            racer,
            Access::Read { word: self.number, value, is_stale: stale.is_some() },
        );
        value
    }

    /// Applies `change`, and gives the value as it was before.
    #[track_caller]
    pub(super) fn modify(&self, order: Ordering, change: impl FnOnce(u64) -> u64) -> u64 {
        let entered = self.enter(true);
        if let Some((shared, racer)) = entered {
            step(execution::classify(racer), || _ = shared.writes.fetch_add(1, order));
        }
        let old = self.latest();
        self.write(entered, order, change(old));
        old
    }

    #[track_caller]
    pub(super) fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        let entered = self.enter(true);
        if let Some((shared, racer)) = entered {
            // Other threads may run here, and only after that is the outcome known.
            step(execution::classify(racer), || shared.read_latest(Relaxed));
            without_switching(|| match self.latest() == current {
                true => drop(shared.writes.fetch_add(1, success)),
                false => shared.read_latest(failure),
            });
        }
        let value = self.latest();
        if value == current {
            self.write(entered, success, new);
            return Ok(value);
        }
        if let Some((_, racer)) = entered {
            execution::record(racer, Access::Read { word: self.number, value, is_stale: false });
        }
        Err(value)
    }

    #[track_caller]
    fn write(&self, entered: Option<(&Shared, usize)>, order: Ordering, new: u64) {
        let old = self.latest();
        self.latest.store(new, Relaxed);
        if new != old {
            self.uses_since_change.store(0, Relaxed);
        }
        if let Some((shared, racer)) = entered {
            shared.note_write(racer, order, old);
            execution::record(racer, Access::Write { word: self.number, old, new });
        }
    }

    /// Begins an access, and gives what is needed if loom is to see it.
    #[track_caller]
    fn enter(&self, is_write: bool) -> Option<(&Shared, usize)> {
        execution::begin_access();
        let racer = execution::racer()?;
        let uses = self.uses_since_change.load(Relaxed);
        self.uses_since_change.store(uses.saturating_add(1), Relaxed);
        // Loom would follow a spin for ever. The kernel has none, and must fail if it gets one.
        if uses >= SPINS && !is_in_kernel(Location::caller()) {
            loom::thread::yield_now();
        }
        if let Some(shared) = &self.shared {
            return execution::is_modelled().then_some((shared, racer));
        }
        let users = self.users.load(Relaxed) | 1 << racer;
        let writers = self.writers.load(Relaxed) | u8::from(is_write) << racer;
        self.users.store(users, Relaxed);
        self.writers.store(writers, Relaxed);
        if writers != 0 && users.count_ones() > 1 {
            execution::with(|now| {
                now.shared.insert(self.number);
                now.has_learned = true;
            });
        }
        None
    }
}

/// Shows loom one access. Another thread may run first, unless it is within a step of the kernel.
fn step(shown: Shown, access: impl FnOnce()) {
    if shown == Shown::WithinStep { without_switching(access) } else { access() }
}

impl Shared {
    fn new() -> Box<Self> {
        let writes = loom::sync::atomic::AtomicUsize::new(0);
        writes.store(0, SeqCst);
        Box::new(Self { writes, companions: Default::default(), history: Mutex::default() })
    }

    /// The value that is read, unless it is the latest.
    fn load(&self, racer: usize, order: Ordering) -> Option<u64> {
        let writes_seen = self.writes.load(order);
        without_switching(|| self.companions[racer].load(Relaxed));
        let mut history = self.history();
        history.has_read_since_write[racer] = true;
        if order == SeqCst && writes_seen < history.writes_at_last_seq_cst {
            // Loom offers a weaker write that a `SeqCst` one has replaced. No machine would.
            loom::skip_branch();
            self.read_latest(order);
            return None;
        }
        history.replaced.get(writes_seen).copied()
    }

    /// A CAS that fails, which in loom reads the latest write.
    fn read_latest(&self, order: Ordering) {
        let _ = self.writes.compare_exchange(usize::MAX, 0, order, order);
    }

    fn note_write(&self, racer: usize, order: Ordering, replaced: u64) {
        let mut history = self.history();
        history.replaced.push(replaced);
        if order == SeqCst {
            history.writes_at_last_seq_cst = history.replaced.len();
        }
        let has_read = std::mem::take(&mut history.has_read_since_write);
        for reader in (0..MAX_RACERS).filter(|&reader| has_read[reader] && reader != racer) {
            // It fails, so it races with the load without synchronising anything.
            let touch = || self.companions[reader].compare_exchange(true, true, Relaxed, Relaxed);
            let _ = without_switching(touch);
        }
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.try_lock().expect("no thread is switched while it holds this")
    }
}
