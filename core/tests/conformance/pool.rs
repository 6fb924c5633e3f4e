//! The declared pool against scenarios recorded from Flink's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{
    Driver, Event, Mode, OwnedLease, Pool, Profile, ProfileRef, Registration, ReserveError,
    Resources, WorkerRef,
};

use crate::vectors;

type Counts = BTreeMap<String, usize>;

#[derive(Deserialize)]
struct Scenario {
    idle_timeout_ms: u64,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    #[serde(flatten)]
    op: Op,
    now: Option<u64>,
    quirk: Option<String>,
    expect: Expect,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Op {
    Increase { profile: String, count: usize },
    Decrease { profile: String, count: usize },
    Offer { worker: u64, slots: Vec<Offered>, accept_all: Option<bool> },
    Reserve { slot: u64, profile: String },
    Free { slot: u64 },
    ReleaseSlot { slot: u64 },
    ReleaseWorker { worker: u64 },
    ReleaseIdle,
}

#[derive(Debug, Deserialize)]
struct Offered {
    slot: u64,
    profile: String,
}

#[derive(Deserialize)]
struct Expect {
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(default)]
    returned_choice: Vec<Choice>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
struct Outcome {
    #[serde(default)]
    accepted: Vec<u64>,
    error: Option<String>,
    #[serde(default)]
    was_serving: Counts,
    returned: BTreeSet<u64>,
    free: usize,
    total: usize,
    required: Counts,
    held: Counts,
}

#[derive(Deserialize)]
struct Choice {
    count: usize,
    among: Vec<u64>,
}

struct Replay {
    pool: Pool,
    driver: Driver,
    profiles: BTreeMap<&'static str, ProfileRef>,
    leases: BTreeMap<u64, OwnedLease>,
}

impl Replay {
    fn new(clock: &ManualClock, idle_timeout_ms: u64) -> Self {
        let builder = Pool::builder().mode(Mode::Declared).clock(clock.clone());
        let builder = builder.idle_timeout(Duration::from_millis(idle_timeout_ms));
        let (pool, driver) = builder.heartbeat_timeout(Duration::MAX).build().unwrap();
        let sized =
            |n: u64| Resources::new().with_cpu_millis(1000 * n).with_heap_bytes(n << 30).into();
        let profiles = [
            ("unknown", Profile::Unknown),
            ("any", Profile::Any),
            ("small", sized(1)),
            ("medium", sized(2)),
            ("large", sized(4)),
        ];
        let profiles = profiles.map(|(name, profile)| (name, pool.profile(profile).unwrap()));
        Self { pool, driver, profiles: profiles.into(), leases: BTreeMap::new() }
    }

    fn name(&self, profile: &ProfileRef) -> String {
        self.profiles.iter().find(|(_, known)| *known == profile).unwrap().0.to_string()
    }

    fn worker(&mut self, id: u64) -> WorkerRef {
        self.driver.register(id, Registration::new()).unwrap()
    }

    fn change_demand(&mut self, profile: &str, change: impl FnOnce(usize) -> usize) {
        let profile = &self.profiles[profile];
        self.driver.set_demand(profile, change(self.driver.demand(profile)));
    }

    fn reserve(&mut self, id: u64, profile: &str) -> Result<(), ReserveError> {
        let slot = self.pool.find(&id).ok_or(ReserveError::Gone)?;
        self.leases.insert(id, self.driver.reserve(slot, &self.profiles[profile])?);
        Ok(())
    }

    fn apply(&mut self, op: &Op) -> Outcome {
        let (mut outcome, mut events) = (Outcome::default(), Vec::new());
        match op {
            Op::Increase { profile, count } => self.change_demand(profile, |n| n + count),
            Op::Decrease { profile, count } => {
                self.change_demand(profile, |n| n.saturating_sub(*count));
            }
            Op::Offer { worker, slots, accept_all } => {
                let worker = self.worker(*worker);
                self.driver.accept_all_offers(*accept_all == Some(true));
                for Offered { slot, profile } in slots {
                    let offer =
                        self.driver.offer(worker, &self.profiles[&**profile], [(*slot, ())]);
                    outcome.accepted.extend(offer.ok().map(|()| *slot));
                }
            }
            Op::Reserve { slot, profile } => {
                outcome.error = self.reserve(*slot, profile).err().map(|error| match error {
                    ReserveError::Gone => "no_such_slot".into(),
                    ReserveError::Leased => "not_free".into(),
                    ReserveError::Mismatch => "mismatch".into(),
                    other => other.to_string(),
                });
            }
            Op::Free { slot } => {
                if let Some(lease) = self.leases.remove(slot) {
                    let booking = self.driver.slot(lease.slot()).unwrap().booking;
                    outcome.was_serving.insert(self.name(booking), 1);
                }
            }
            Op::ReleaseSlot { slot } => {
                self.pool.find(slot).map(|slot| self.driver.remove_slot(slot));
            }
            Op::ReleaseWorker { worker } => {
                let worker = self.worker(*worker);
                self.driver.remove_worker(worker);
            }
            // In small steps, so that resuming a poll is tested too.
            Op::ReleaseIdle => loop {
                events.extend(self.driver.poll(2));
                if !self.driver.has_work() {
                    break;
                }
            },
        }
        events.extend(self.driver.poll(0));
        self.observe(events, outcome)
    }

    fn observe(&mut self, events: Vec<Event>, mut outcome: Outcome) -> Outcome {
        for event in events {
            let id = match event {
                Event::Returned(slot) => slot.id,
                Event::LeaseLost(lost) => {
                    *outcome.was_serving.entry(self.name(&lost.booking)).or_default() += 1;
                    assert!(self.leases.remove(&lost.id).unwrap().is_lost());
                    lost.id
                }
                _ => continue,
            };
            assert!(outcome.returned.insert(id), "slot {id} was returned twice");
        }
        for counts in self.driver.profiles() {
            let positive = |count| (count > 0).then(|| (self.name(&counts.profile), count));
            outcome.required.extend(positive(counts.required));
            outcome.held.extend(positive(counts.booked));
        }
        let counts = self.pool.counts();
        Outcome { free: counts.free, total: counts.slots, ..outcome }
    }
}

#[test]
fn pool() {
    for (line, scenario) in vectors::load::<Scenario>("pool.jsonl") {
        let clock = ManualClock::new();
        let mut replay = Replay::new(&clock, scenario.idle_timeout_ms);
        assert!(!scenario.steps.is_empty(), "line {line} has no steps");
        for (number, Step { op, now, quirk, mut expect }) in scenario.steps.into_iter().enumerate()
        {
            let place = format!("line {line}, step {number}: {op:?}");
            clock.advance_to(Timestamp::from_millis(now.unwrap_or(0)));
            let mut outcome = replay.apply(&op);
            for Choice { count, among } in expect.returned_choice {
                let chosen = among.iter().filter(|id| outcome.returned.remove(id)).count();
                assert_eq!(chosen, count, "{place}");
            }
            // Flink leaves such a slot reserved, by mistake.
            expect.outcome.free += usize::from(quirk.as_deref() == Some("mismatch_takes_slot"));
            assert_eq!(outcome, expect.outcome, "{place}");
        }
    }
}
