//! What the manual promises of one slot, as a sequential state machine.

/// The idle timeout, in milliseconds.
pub(crate) const TIMEOUT: u64 = 5;

/// Whether a slot has the profile that some acquires insist on. The others take any slot.
pub(crate) fn is_gpu(slot: u64) -> bool {
    slot % 3 == 2
}

/// One call, between two readings of a counter that all threads share.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) thread: usize,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) verb: Verb,
    pub(crate) effects: Vec<Effect>,
}

/// What a call says about the pool as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// An acquire that found nothing.
    Empty {
        wants_gpu: bool,
    },
    /// An acquire that may have waited in line.
    Wait,
    /// A reserve that was refused for the sake of a waiter.
    Promised,
    Other,
}

/// A slot's id, which is never used again, and what a call did to it or saw of it.
pub(crate) type Effect = (u64, Step);

/// The times of `Offer` and `Release` are read before the call, and that of `Expire` after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Offer { at: u64 },
    Take,
    Release { at: u64 },
    Tokenise(u64),
    Redeem(u64),
    FailToRedeem(u64),
    SeeHeld,
    SeeGone,
    Expire { at: u64 },
    Return,
    LoseLease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum State {
    Absent,
    Free {
        since: u64,
    },
    Leased,
    Token(u64),
    /// Gone, though its lease has not ended.
    Lost,
    Gone,
}

impl Step {
    /// The state after this step, if it may happen in `state`.
    pub(crate) fn after(self, state: State) -> Option<State> {
        use State::{Absent, Free, Gone, Leased, Lost, Token};
        Some(match (self, state) {
            (Self::Offer { at }, Absent) | (Self::Release { at }, Leased) => Free { since: at },
            (Self::Take, Free { .. }) => Leased,
            (Self::Tokenise(token), Leased) => Token(token),
            (Self::Redeem(token), _) if state == Token(token) => Leased,
            (Self::FailToRedeem(token), _) if state != Token(token) => state,
            (Self::SeeHeld, Leased | Token(_)) | (Self::SeeGone, Absent | Lost | Gone) => state,
            (Self::Expire { at }, Free { since }) if at > since + TIMEOUT => Gone,
            (Self::LoseLease, Leased) => Lost,
            (Self::Return, Free { .. })
            | (Self::LoseLease, Token(_))
            | (Self::Release { .. } | Self::Tokenise(_), Lost) => Gone,
            _ => return None,
        })
    }

    /// Over the steps so far, in any order, these add up to one if the slot is free.
    pub(crate) fn freedom(self) -> i32 {
        match self {
            Self::Offer { .. } | Self::Release { .. } => 1,
            Self::Take | Self::Expire { .. } | Self::Return | Self::LoseLease => -1,
            _ => 0,
        }
    }
}
