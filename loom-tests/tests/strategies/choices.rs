//! Strategies of a cluster, each with one fault.

use slotwheel::Resources;
use slotwheel::cluster::{Need, Proposal, Resource, Room, Rooms, WorkerChoice, WorkerSpec};
use slotwheel_loom::{WorkerChoiceCheck, check_worker_choice};

use crate::quick_or_thorough;

#[test]
#[should_panic(expected = "`rank` depends on more than the room")]
fn a_rank_that_goes_by_turns_is_caught() {
    #[derive(Default)]
    struct Turns(u64);

    impl WorkerChoice for Turns {
        fn rank(&self, room: &Room<'_>) -> u128 {
            ((room.number() + self.0) % 4).into()
        }
        fn on_request(&mut self, _: &Need, _: usize) {
            self.0 += 1;
        }
    }

    check_worker_choice(Turns::default);
}

#[test]
#[should_panic(expected = "not a way to cut this slot from these rooms")]
fn a_proposal_that_was_kept_too_long_is_caught() {
    #[derive(Default)]
    struct Sticky(Option<Proposal>);

    impl WorkerChoice for Sticky {
        fn rank(&self, _: &Room<'_>) -> u128 {
            0
        }
        fn propose(&mut self, need: &Need, mut rooms: Rooms<'_>) -> Option<Proposal> {
            self.0 = self.0.take().or_else(|| rooms.next()?.ways(need).next());
            self.0.clone()
        }
    }

    check_worker_choice(Sticky::default);
}

/// Ranks by one figure of the room.
struct By(fn(&Room<'_>) -> u64);

impl WorkerChoice for By {
    fn rank(&self, room: &Room<'_>) -> u128 {
        self.0(room).into()
    }
}

#[test]
#[should_panic(expected = "divide by zero")]
fn a_rank_that_fails_for_a_full_worker_is_caught() {
    check_worker_choice(|| By(|room| room.capacity(Resource::CPU) / room.free(Resource::CPU)));
}

fn check_own_first(rank: fn(&Room<'_>) -> u64) {
    let cpus = |cpus: u64| Resources::new().with_cpu_millis(1000 * cpus);
    let is_own = |room: &Room<'_>| room.label("rented").is_none();
    WorkerChoiceCheck::new(move || By(rank))
        .worker(WorkerSpec::new(cpus(8)))
        .worker(WorkerSpec::new(cpus(4)).label("rented", ""))
        .slot(cpus(1))
        .invariant("own workers come first", move |_, decision| {
            is_own(decision.chosen()) || !decision.rooms().iter().any(is_own)
        })
        .seeds(quick_or_thorough(10, 100))
        .run();
}

#[test]
#[should_panic(expected = "\"own workers come first\" is broken")]
fn a_rank_whose_parts_overlap_is_caught() {
    check_own_first(|room| {
        u64::from(room.label("rented").is_some()) << 8 | room.free(Resource::CPU)
    });
}

#[test]
fn its_repair_passes() {
    check_own_first(|room| {
        u64::from(room.label("rented").is_some()) << 32 | room.free(Resource::CPU)
    });
}

#[test]
#[should_panic(expected = "was never asked")]
fn slots_that_fit_no_worker_are_no_check() {
    WorkerChoiceCheck::new(|| By(|_| 0))
        .slot(Resources::new().with_devices("tpu", 1))
        .seeds(5)
        .run();
}
