//! The life of many timers: insert all, re-arm a quarter, cancel another, step through every tick.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::queue::TimerQueue;
use crate::allocator::Meter;
use crate::bench::sample::{Sample, Setting, figures, nanos, timed};

/// Deadlines are uniform over this many ticks.
const SPAN: u64 = 50_000;
const FAR: u64 = 1 << 24;

pub(crate) fn near<Q: TimerQueue>(setting: &Setting<'_>) -> Result<Sample> {
    measure::<Q>(setting, 0)
}

pub(crate) fn far<Q: TimerQueue>(setting: &Setting<'_>) -> Result<Sample> {
    measure::<Q>(setting, FAR)
}

fn measure<Q: TimerQueue>(setting: &Setting<'_>, shift: u64) -> Result<Sample> {
    let script = Script::new(setting.size, shift);
    let size = setting.size as f64;
    let quarter = script.rearms.len().max(1) as f64;
    let plain = script.play::<Q, false>()?;
    // Timing every call would distort the totals, so pauses have a pass of their own.
    let watched = script.play::<Q, true>()?;
    let [insert, rearm, cancel, fire] = plain.phases.map(nanos);
    let mut values = vec![
        ("ns_per_op", (insert + rearm + cancel + fire) / size),
        ("insert_ns", insert / size),
        ("rearm_ns", rearm / quarter),
        ("cancel_ns", cancel / quarter),
        ("fire_ns", fire / (setting.size - script.cancels.len()) as f64),
        ("max_pause_ns", nanos(watched.longest_poll)),
        ("max_arm_pause_ns", nanos(watched.longest_arming)),
        ("bytes_per_timer", plain.peak_bytes / size),
    ];
    if setting.first_round {
        values.push(("rearmed_bytes_per_timer", script.peak_under_rearming::<Q>() / size));
    }
    Ok(figures(1, values))
}

/// The same calls for every subject, drawn beforehand.
struct Script {
    shift: u64,
    /// Each timer's first deadline, less `shift`.
    inserts: Vec<u16>,
    rearms: Vec<(u32, u16)>,
    cancels: Vec<u32>,
}

struct Outcome {
    phases: [Duration; 4],
    longest_arming: Duration,
    longest_poll: Duration,
    peak_bytes: f64,
}

fn random_tick(rng: &mut Rng) -> u16 {
    rng.u16(1..=SPAN as u16)
}

/// Makes a call, and if `WATCH` keeps the longest time that one has taken.
#[inline]
fn call<const WATCH: bool, R>(longest: &mut Duration, call: impl FnOnce() -> R) -> R {
    if !WATCH {
        return call();
    }
    let (result, pause) = timed(call);
    *longest = pause.max(*longest);
    result
}

impl Script {
    fn new(size: usize, shift: u64) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut timers = Vec::from_iter(0..size as u32);
        rng.shuffle(&mut timers);
        Self {
            shift,
            inserts: (0..size).map(|_| random_tick(&mut rng)).collect(),
            rearms: timers[..size / 4].iter().map(|&t| (t, random_tick(&mut rng))).collect(),
            cancels: timers[size - size / 4..].to_vec(),
        }
    }

    fn deadline(&self, tick: u16) -> u64 {
        self.shift + u64::from(tick)
    }

    fn play<Q: TimerQueue, const WATCH: bool>(&self) -> Result<Outcome> {
        // The log is filled once, so that its page faults are not the subject's.
        let mut fired = vec![u32::MAX; self.inserts.len()];
        fired.clear();
        let mut fired_by_tick = Vec::with_capacity(SPAN as usize + 1);
        let (mut longest_arming, mut longest_poll) = (Duration::ZERO, Duration::ZERO);

        let meter = Meter::start();
        let (mut queue, insert) = timed(|| {
            let mut queue = Q::new(self.inserts.len());
            for (timer, &tick) in (0..).zip(&self.inserts) {
                call::<WATCH, _>(&mut longest_arming, || queue.insert(timer, self.deadline(tick)));
            }
            queue
        });
        let ((), rearm) = timed(|| {
            for &(timer, tick) in &self.rearms {
                call::<WATCH, _>(&mut longest_arming, || queue.rearm(timer, self.deadline(tick)));
            }
        });
        let ((), cancel) = timed(|| {
            for &timer in &self.cancels {
                call::<WATCH, _>(&mut longest_arming, || queue.cancel(timer));
            }
        });
        let ((), fire) = timed(|| {
            for now in self.shift..=self.shift + SPAN {
                queue.set_clock(now);
                while !call::<WATCH, _>(&mut longest_poll, || queue.poll(now, &mut fired)) {}
                fired_by_tick.push(fired.len());
            }
        });
        let (phases, peak_bytes) = ([insert, rearm, cancel, fire], meter.peak_bytes());

        self.check(&fired, &fired_by_tick)?;
        Ok(Outcome { phases, longest_arming, longest_poll, peak_bytes })
    }

    /// `fired_by_tick` says how much of `fired` had been logged by the end of each tick.
    fn check(&self, fired: &[u32], fired_by_tick: &[usize]) -> Result<()> {
        let mut due: Vec<_> = self.inserts.iter().copied().map(Some).collect();
        self.rearms.iter().for_each(|&(timer, tick)| due[timer as usize] = Some(tick));
        self.cancels.iter().for_each(|&timer| due[timer as usize] = None);
        let mut start = 0;
        for (tick, &end) in (0..).zip(fired_by_tick) {
            for &timer in &fired[start..end] {
                let expected = due[timer as usize].take();
                ensure!(expected == Some(tick), "timer {timer} fired wrongly at tick {tick}");
            }
            start = end;
        }
        let missed = due.iter().flatten().count();
        ensure!(missed == 0, "{missed} timers never fired");
        Ok(())
    }

    /// The peak memory when every timer is inserted and then re-armed four times on average.
    fn peak_under_rearming<Q: TimerQueue>(&self) -> f64 {
        let (size, mut rng) = (self.inserts.len(), Rng::with_seed(2));
        let meter = Meter::start();
        let mut queue = Q::new(size);
        (0..).zip(&self.inserts).for_each(|(timer, &at)| queue.insert(timer, self.deadline(at)));
        for _ in 0..4 * size + self.rearms.len() {
            queue.rearm(rng.u32(..size as u32), self.deadline(random_tick(&mut rng)));
        }
        meter.peak_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_refuses_early_late_repeated_canceled_and_missing_timers() {
        let script =
            Script { shift: 0, inserts: vec![1, 1, 2], rearms: vec![(1, 2)], cancels: vec![2] };
        assert!(script.check(&[0, 1], &[0, 1, 2]).is_ok());
        assert!(script.check(&[0, 1], &[0, 2, 2]).is_err());
        assert!(script.check(&[0, 1], &[0, 0, 2]).is_err());
        assert!(script.check(&[0, 1, 1], &[0, 1, 3]).is_err());
        assert!(script.check(&[0, 1, 2], &[0, 1, 3]).is_err());
        assert!(script.check(&[0], &[0, 1, 1]).is_err());
    }
}
