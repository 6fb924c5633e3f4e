//! The standard races: each call that any thread can make, against each that can overlap with it.

use std::fmt;

/// What one thread does to its slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    /// `propose` and `on_acquire`. The slot is free, but the placement may pick the other one.
    Acquire,
    /// `on_release`.
    Release,
    /// All three in a row, so that a word can change and change back under the other thread.
    AcquireAndRelease,
    /// `on_offer`.
    Offer,
    /// `on_loss`.
    RemoveSlot,
    /// `on_register` and `on_offer`.
    AddWorker,
    /// `on_loss` and `on_unregister`.
    RemoveWorker,
    /// The last two calls in turn, so that the worker's index is reused.
    ReplaceWorker,
}

/// Where the slots of the two threads are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slots {
    Same,
    OneWorker,
    /// On one worker too.
    TwoProfiles,
    TwoWorkers,
}

#[derive(Clone, Copy)]
pub(super) struct Race {
    pub(super) calls: [Call; 2],
    pub(super) slots: Slots,
}

impl Call {
    pub(super) fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireAndRelease)
    }
}

impl Race {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        use Call::*;
        use Slots::*;
        const ANYWHERE: &[Slots] = &[Same, OneWorker, TwoProfiles, TwoWorkers];
        // A slot that is held cannot be offered, or released by another.
        const APART: &[Slots] = &[OneWorker, TwoProfiles, TwoWorkers];
        const PAIRS: &[(Call, Call, &[Slots])] = &[
            (Acquire, Acquire, ANYWHERE),
            (Acquire, Release, ANYWHERE),
            (Release, Release, APART),
            (Acquire, AcquireAndRelease, &[OneWorker]),
            (Release, AcquireAndRelease, &[Same, OneWorker]),
            (Acquire, Offer, ANYWHERE),
            (Release, Offer, APART),
            (Acquire, RemoveSlot, ANYWHERE),
            (Release, RemoveSlot, ANYWHERE),
            (Acquire, AddWorker, &[Same, TwoWorkers]),
            (Release, AddWorker, &[TwoWorkers]),
            (Acquire, RemoveWorker, &[Same, TwoWorkers]),
            (Release, RemoveWorker, &[Same, TwoWorkers]),
            (Acquire, ReplaceWorker, &[Same]),
            (Release, ReplaceWorker, &[Same]),
        ];
        PAIRS.iter().flat_map(|&(first, second, places)| {
            places.iter().map(move |&slots| Self { calls: [first, second], slots })
        })
    }

    /// Whether an `on_release` can reach the next worker that has its index. That needs a thread to
    /// stall while one worker leaves and another joins, a risk which many strategies may accept.
    pub(super) fn only_warns(self) -> bool {
        self.calls == [Call::Release, Call::ReplaceWorker]
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.calls.map(|call| match call {
            Call::Acquire => "acquire",
            Call::Release => "release",
            Call::AcquireAndRelease => "acquire and release",
            Call::Offer => "offer",
            Call::RemoveSlot => "loss of a slot",
            Call::AddWorker => "a new worker",
            Call::RemoveWorker => "loss of a worker",
            Call::ReplaceWorker => "reuse of a worker's index",
        });
        let slots = match self.slots {
            Slots::Same => "one slot",
            Slots::OneWorker => "one worker",
            Slots::TwoProfiles => "two profiles",
            Slots::TwoWorkers => "two workers",
        };
        write!(f, "{first} against {second}, {slots}")
    }
}
