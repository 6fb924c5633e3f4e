//! One execution of a standard race.
//!
//! The pool has only the one or two slots that the race is about, and those that are to be held are
//! reserved by name. So the race takes place whatever the placement picks.

use std::iter;
use std::sync::Arc;

use slotwheel::placement::Hint;
use slotwheel::{Mode, ProfileRef, Registration, SlotRef};

use super::races::{Call, Race, Slots};
use super::scene::Scene;
use super::snapshot::Snapshot;
use super::watched::Watched;
use crate::engine::{control, note};
use crate::rig::{self, Held, Operator, Users};

/// Runs `race`. `check` is called whenever the pool is at rest, with words for that moment.
pub(super) fn run(
    race: Race,
    scene: &Scene,
    placement: &Arc<Watched>,
    check: impl Fn(&Snapshot, &str),
) {
    let (users, mut host) = rig::build(placement.clone(), Mode::OnRequest, 2);
    let rest = |host: &mut Operator, when| {
        host.rest();
        let snapshot = Snapshot::of(&users, host, &placement.attributes());
        check(&snapshot, when);
    };
    let mut parts = [0, 1].map(|thread| Part::new(race, scene, thread, &users));
    let is_late =
        |slot| matches!(race.calls[1], Call::Offer | Call::AddWorker) && slot == parts[1].slot;
    for part in &parts[..if race.slots == Slots::Same { 1 } else { 2 }] {
        if !is_late(part.slot) {
            part.add_worker(&mut host);
        } else if race.calls[1] == Call::Offer {
            host.register(part.worker(), part.registration.clone());
        }
    }
    parts.iter_mut().for_each(|part| part.prepare(&users, &host, scene.is_aimed));
    rest(&mut host, "before the race");

    control::fold_kernel();
    let [first, second] = parts;
    let profiles = [first.profile, second.profile];
    let taken = crate::race(|| first.play(&users, None), || second.play(&users, Some(&mut host)));
    // The placement counts a lease that is lost until it is dropped, and the pool does not.
    let held = <[_; 2]>::from(taken).map(|lease| lease.filter(|lease| !lease.is_lost()));
    rest(&mut host, "after the race");

    // A record that the race has spoiled may show only in later calls.
    let take_all = |profile| iter::from_fn(|| users.acquire_as(profile, &scene.hints[0])).collect();
    let others: [Vec<_>; 2] = profiles.map(take_all);
    rest(&mut host, "once all slots are taken after the race");
    drop((held, others));
    rest(&mut host, "once all slots are released after the race");
    host.finish(&users);
    rest(&mut host, "once all slots have expired after the race");
    for worker in Vec::from_iter(host.driver.workers()) {
        host.driver.remove_worker(worker);
    }
    rest(&mut host, "once all workers have left after the race");
}

/// What one thread of the race does, and to what.
struct Part<'a> {
    call: Call,
    slot: u64,
    profile: &'a ProfileRef,
    registration: &'a Registration,
    hint: Hint,
    handle: Option<SlotRef>,
    held: Option<Held>,
}

impl<'a> Part<'a> {
    fn new(race: Race, scene: &'a Scene, thread: usize, users: &'a Users) -> Self {
        let (slot, profile) = match (thread, race.slots) {
            (0, _) | (_, Slots::Same) => (0, &users.cpu),
            (_, Slots::OneWorker) => (1, &users.cpu),
            (_, Slots::TwoProfiles) => (1, &users.gpu),
            (_, Slots::TwoWorkers) => (10, &users.cpu),
        };
        let (registration, hint) = (&scene.workers[thread], scene.hints[thread].clone());
        Self {
            call: race.calls[thread],
            slot,
            profile,
            registration,
            hint,
            handle: None,
            held: None,
        }
    }

    fn worker(&self) -> u64 {
        self.slot / 10
    }

    fn add_worker(&self, host: &mut Operator) {
        host.register(self.worker(), self.registration.clone());
        host.offer_as(self.profile, &[self.slot]);
    }

    fn prepare(&mut self, users: &Users, host: &Operator, is_aimed: bool) {
        self.handle = users.pool.find(&self.slot);
        self.held = (self.call == Call::Release).then(|| users.hold(self.slot));
        if let Some(slot) = self.handle.filter(|_| is_aimed) {
            let near = self.hint.clone().with_preferred_worker(host.worker(self.worker()));
            self.hint = near.with_previous_slot(slot);
        }
    }

    /// Makes the call, and gives the lease that it keeps. Only the second thread has the driver.
    fn play(mut self, users: &Users, host: Option<&mut Operator>) -> Option<Held> {
        let host = || host.expect("the driver's calls are the second thread's");
        match self.call {
            Call::Acquire => return users.acquire_as(self.profile, &self.hint),
            Call::AcquireAndRelease => drop(users.acquire_as(self.profile, &self.hint)),
            Call::Release => self.held = None,
            Call::Offer | Call::AddWorker => self.add_worker(host()),
            Call::RemoveSlot => {
                note(format_args!("removes slot {}", self.slot));
                host().driver.remove_slot(self.handle.expect("the slot was offered"));
            }
            Call::RemoveWorker => host().remove_worker(self.worker()),
            Call::ReplaceWorker => {
                let host = host();
                host.remove_worker(self.worker());
                self.slot = 10;
                self.add_worker(host);
            }
        }
        None
    }
}
