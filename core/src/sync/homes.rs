//! Which thread is at home in which shard.
//!
//! Any thread may use any shard, so nothing here can make a result wrong, and all of it is
//! `Relaxed`. Sharing a shard only costs time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::unique_serial;

/// A thread beyond so many live ones shares a shard wherever it goes.
const MAX_THREADS: u64 = 4096;
const NOBODY: u64 = 0;

/// The badge of each live thread, at the place that the badge names.
static LIVE: [AtomicU64; MAX_THREADS as usize] =
    [const { AtomicU64::new(NOBODY) }; MAX_THREADS as usize];

/// A number that no other thread has had. It is in `LIVE` until its thread ends, if there is room.
struct Badge(u64);

thread_local!(static BADGE: Badge = Badge::new());

fn place_of(badge: u64) -> &'static AtomicU64 {
    &LIVE[(badge % MAX_THREADS) as usize]
}

fn is_live(badge: u64) -> bool {
    badge != NOBODY && place_of(badge).load(Relaxed) == badge
}

fn replace(word: &AtomicU64, current: u64, new: u64) -> bool {
    word.compare_exchange(current, new, Relaxed, Relaxed).is_ok()
}

impl Badge {
    fn new() -> Self {
        let serial = unique_serial();
        let badge_for = |step| serial * MAX_THREADS + (serial + step) % MAX_THREADS;
        let mut badges = (0..MAX_THREADS).map(badge_for);
        Self(badges.find(|&badge| replace(place_of(badge), NOBODY, badge)).unwrap_or(badge_for(0)))
    }
}

impl Drop for Badge {
    fn drop(&mut self) {
        replace(place_of(self.0), self.0, NOBODY);
    }
}

/// The badge of the thread that has each shard, or had it last.
pub(crate) struct Homes(Box<[AtomicU64]>);

impl Homes {
    pub(crate) fn new(shards: usize) -> Self {
        Self((0..shards).map(|_| AtomicU64::new(NOBODY)).collect())
    }

    /// The calling thread's shard, and whether that stays its own for as long as it lives.
    pub(crate) fn of_this_thread(&self) -> (usize, bool) {
        // A thread whose locals are being dropped may have lost its badge.
        let badge = BADGE.try_with(|badge| badge.0).unwrap_or(NOBODY);
        let is_own = |home: &AtomicU64| home.load(Relaxed) == badge;
        let moves_in = |home: &AtomicU64| {
            let last = home.load(Relaxed);
            !is_live(last) && replace(home, last, badge)
        };
        let homes = || self.0.iter();
        let find = || homes().position(is_own).or_else(|| homes().position(moves_in));
        match is_live(badge).then(find).flatten() {
            Some(own) => (own, true),
            None => ((badge / MAX_THREADS) as usize % self.0.len(), false),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::{Barrier, mpsc};
    use std::thread;

    use super::Homes;

    #[test]
    fn live_threads_have_distinct_shards_whatever_threads_came_between() {
        let (homes, all_live) = (Homes::new(4), Barrier::new(4));
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            let start = |_| {
                for _ in 0..3 {
                    scope.spawn(|| homes.of_this_thread()).join().unwrap();
                }
                scope.spawn(|| {
                    sender.send(homes.of_this_thread()).unwrap();
                    all_live.wait();
                });
                receiver.recv().unwrap()
            };
            let found = BTreeSet::from_iter((0..4).map(start));
            assert_eq!(found, (0..4).map(|shard| (shard, true)).collect());
        });
    }

    #[test]
    fn a_thread_that_shares_moves_into_a_shard_that_falls_vacant() {
        let (homes, step) = (Homes::new(1), Barrier::new(2));
        thread::scope(|scope| {
            let first = scope.spawn(|| (homes.of_this_thread(), step.wait(), step.wait()).0);
            step.wait();
            let while_shared = homes.of_this_thread();
            step.wait();
            assert_eq!([first.join().unwrap(), while_shared], [(0, true), (0, false)]);
            assert_eq!(homes.of_this_thread(), (0, true));
        });
    }
}
