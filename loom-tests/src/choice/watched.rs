//! A cluster's strategy, each of whose answers is checked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use slotwheel::cluster::{Need, Proposal, Room, Rooms, WorkerChoice};

pub(super) type Invariant<C> = (String, Box<dyn Fn(&C, &Decision<'_>) -> bool>);

/// Where a strategy has had one slot cut.
#[derive(Debug)]
pub struct Decision<'a> {
    need: &'a Need,
    rooms: &'a [Room<'a>],
    chosen: &'a Room<'a>,
}

impl<'a> Decision<'a> {
    /// The slot.
    pub fn need(&self) -> &'a Need {
        self.need
    }

    /// The rooms that it could choose from, by rising rank.
    pub fn rooms(&self) -> &'a [Room<'a>] {
        self.rooms
    }

    /// The room that it proposed, or else the first, as it was before the cut.
    pub fn chosen(&self) -> &'a Room<'a> {
        self.chosen
    }
}

/// The steps of the current sequence, and the calls of all so far.
#[derive(Default)]
pub(super) struct Log {
    steps: RefCell<Vec<String>>,
    calls: RefCell<BTreeMap<&'static str, usize>>,
}

impl Log {
    pub(super) fn note(&self, step: String) {
        self.steps.borrow_mut().push(step);
    }

    pub(super) fn take_steps(&self) -> Vec<String> {
        self.steps.take()
    }

    pub(super) fn has_decisions(&self) -> bool {
        self.calls.borrow().contains_key("propose")
    }

    fn count(&self, hook: &'static str) {
        *self.calls.borrow_mut().entry(hook).or_default() += 1;
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls =
            |hook| format!("{} calls of {hook}", self.calls.borrow().get(hook).unwrap_or(&0));
        f.write_str(&["rank", "propose", "on_request"].map(calls).join(", "))
    }
}

pub(super) struct Watched<'a, C> {
    choice: C,
    invariants: &'a [Invariant<C>],
    log: &'a Log,
    /// By the room's number and fingerprint.
    ranks: RefCell<BTreeMap<(u64, u64), u128>>,
}

impl<'a, C> Watched<'a, C> {
    pub(super) fn new(choice: C, invariants: &'a [Invariant<C>], log: &'a Log) -> Self {
        Self { choice, invariants, log, ranks: RefCell::default() }
    }
}

#[warn(clippy::missing_trait_methods, reason = "a new hook must be watched too")]
impl<C: WorkerChoice> WorkerChoice for Watched<'_, C> {
    fn rank(&self, room: &Room<'_>) -> u128 {
        self.log.count("rank");
        let (rank, number) = (self.choice.rank(room), room.number());
        let before = *self.ranks.borrow_mut().entry((number, room.fingerprint())).or_insert(rank);
        assert!(
            rank == before,
            "`rank` depends on more than the room: the same room of worker {number} had {before}, \
             and now has {rank}. The cluster asks only when a room changes"
        );
        rank
    }

    fn propose(&mut self, need: &Need, rooms: Rooms<'_>) -> Option<Proposal> {
        self.log.count("propose");
        let shown = Vec::from_iter(rooms.clone());
        shown.iter().for_each(|room| _ = self.rank(room));
        let proposal = self.choice.propose(need, rooms);
        let chosen = match &proposal {
            None => shown.first()?,
            Some(way) => shown
                .iter()
                .find(|room| room.ways(need).any(|it| it == *way))
                .unwrap_or_else(|| {
                    panic!(
                        "it proposes {way:?}, which is not a way to cut this slot from these rooms"
                    )
                }),
        };
        let numbers = Vec::from_iter(shown.iter().map(Room::number));
        self.log.note(format!("  of workers {numbers:?}, it chooses {}", chosen.number()));
        let decision = Decision { need, rooms: &shown, chosen };
        for (name, holds) in self.invariants {
            assert!(holds(&self.choice, &decision), "the invariant \"{name}\" is broken");
        }
        proposal
    }

    fn on_request(&mut self, need: &Need, slots: usize) {
        self.log.count("on_request");
        self.choice.on_request(need, slots);
    }
}
