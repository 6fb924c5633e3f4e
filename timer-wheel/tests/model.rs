//! Seeded random calls, checked one by one against a sorted map.

use std::collections::BTreeMap;

use fastrand::Rng;
use slotwheel_timer::{Key, Polled, Wheel};

/// A wheel and its model. A timer's payload is its position in `timers`.
#[derive(Default)]
struct Checked {
    wheel: Wheel<usize>,
    /// Payloads by deadline, then arming.
    order: BTreeMap<(u64, u64), usize>,
    /// Every key ever issued, with its place in `order` while it is live.
    timers: Vec<(Key, Option<(u64, u64)>)>,
    armings: u64,
}

impl Checked {
    fn arm(&mut self, timer: usize, deadline: u64) {
        self.armings += 1;
        self.order.insert((deadline, self.armings), timer);
        self.timers[timer].1 = Some((deadline, self.armings));
    }

    fn disarm(&mut self, timer: usize) -> Option<usize> {
        self.timers[timer].1.take().and_then(|place| self.order.remove(&place))
    }

    fn first_deadline(&self) -> Option<u64> {
        self.order.keys().next().map(|&(deadline, _)| deadline)
    }

    fn insert(&mut self, deadline: u64) {
        let timer = self.timers.len();
        self.timers.push((self.wheel.insert(deadline, timer), None));
        self.arm(timer, deadline);
    }

    fn cancel(&mut self, timer: usize) {
        assert_eq!(self.wheel.cancel(self.timers[timer].0), self.disarm(timer));
    }

    fn rearm(&mut self, timer: usize, deadline: u64) {
        let (key, place) = self.timers[timer];
        assert_eq!(self.wheel.deadline(key), place.map(|(deadline, _)| deadline));
        assert_eq!(self.wheel.rearm(key, deadline), place.is_some());
        if self.disarm(timer).is_some() {
            self.arm(timer, deadline);
        }
    }

    /// Polls once, and says whether the wheel was idle.
    fn poll(&mut self, now: u64, granted: usize) -> bool {
        let mut budget = granted;
        let polled = self.wheel.poll(now, &mut budget);
        match polled {
            Polled::Fired { deadline, payload } => {
                assert!(deadline <= now && budget < granted, "{deadline} fired at {now}");
                assert_eq!(Some(deadline), self.first_deadline());
                assert_eq!(Some(&payload), self.order.values().next());
                self.disarm(payload);
            }
            Polled::Idle => assert!(self.wheel.next_deadline().is_none_or(|next| next > now)),
            Polled::OutOfBudget => assert_eq!(budget, 0),
        }
        self.check_summary();
        polled == Polled::Idle
    }

    fn check_summary(&self) {
        assert_eq!(self.wheel.len(), self.order.len());
        assert_eq!(self.wheel.next_deadline().is_some(), !self.order.is_empty());
        assert!(self.wheel.next_deadline() <= self.first_deadline());
    }

    /// Jumps from bound to bound until no timer is left.
    fn drain(&mut self) {
        while let Some(now) = self.wheel.next_deadline() {
            while !self.poll(now, 100) {}
        }
    }
}

/// The shape of one random run.
struct Mix {
    steps: usize,
    /// Timers inserted before the first step.
    initial: usize,
    /// Of a hundred steps, how many poll.
    polls: u32,
    /// Deadlines lie up to this many bits from the present.
    reach: u32,
}

fn near(rng: &mut Rng, now: u64, reach: u32) -> u64 {
    let distance = rng.u64(..) >> (u64::BITS - rng.u32(1..=reach));
    if rng.u8(..10) == 0 { now.saturating_sub(distance) } else { now.saturating_add(distance) }
}

fn run(seed: u64, mix: &Mix) {
    println!("seed {seed}");
    let mut rng = Rng::with_seed(seed);
    let mut checked = Checked::default();
    // Just short of a level boundary, or of the end of time.
    let boundary = u64::MAX >> (8 * rng.u32(..8));
    let mut now = boundary.saturating_sub(rng.u64(..300));
    (0..mix.initial).for_each(|_| checked.insert(near(&mut rng, now, mix.reach)));

    for _ in 0..mix.steps {
        let deadline = near(&mut rng, now, mix.reach);
        let timer = rng.usize(..checked.timers.len());
        match (rng.u32(..100) < mix.polls, rng.u8(..10)) {
            (true, 0) => now = near(&mut rng, now, mix.reach.div_ceil(2)),
            (true, _) => _ = checked.poll(now, (1 << rng.u32(..8)) - 1),
            (false, 0..2) => checked.insert(deadline),
            (false, 2) => checked.cancel(timer),
            (false, _) => checked.rearm(timer, deadline),
        }
        checked.check_summary();
    }
    checked.drain();
}

#[test]
fn short_runs_at_every_reach_match_the_model() {
    for seed in 0..256 {
        run(seed, &Mix { steps: 400, initial: 5, polls: 50, reach: 1 + seed as u32 % 64 });
    }
}

#[test]
fn crowded_buckets_match_the_model_while_sweeps_and_cascades_overlap() {
    for seed in 0..24 {
        let (polls, reach) = ([1, 4, 15][seed as usize % 3], [1, 3, 10, 18][seed as usize % 4]);
        run(seed, &Mix { steps: 10_000, initial: 900, polls, reach });
    }
}

#[test]
fn timers_on_both_sides_of_every_boundary_fire_on_their_tick() {
    let edges = (1..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let ticks: Vec<u64> = edges.chain([0, u64::MAX - 1, u64::MAX]).collect();
    for &start in &ticks {
        let mut checked = Checked::default();
        checked.insert(start);
        checked.drain();
        ticks.iter().for_each(|&deadline| checked.insert(deadline));
        while let Some(deadline) = checked.first_deadline() {
            while deadline > 0 && !checked.poll(deadline - 1, 3) {}
            while !checked.poll(deadline, 3) {}
        }
    }
}
