//! What a job has for its scheduler, its host, its pool and its observer.
//!
//! No part of a job calls out. They all queue here, and the [`Job`](super::Job) delivers when the
//! parts are consistent.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::vec::Drain;

use super::action::Action;
use super::attempt::Attempt;
use super::observer::Note;
use super::report::Produced;
use crate::graph::TaskId;
use crate::pool::Ground;
use crate::time::Timestamp;
use crate::{ProfileRef, WorkerRef};

/// A call to the scheduler. A tag of its own is quicker to match than one hidden in a field.
#[derive(Debug)]
#[repr(u8)]
pub(super) enum Hook {
    Deployed(Attempt),
    Running(Attempt),
    Finished(Attempt, Produced),
    Failed(Attempt),
    Failover(Vec<TaskId>),
    /// The tasks of this failover are reset only as it is delivered, so it cannot go stale.
    Reset(u32),
    Timer(u64),
    ShareChanged,
    CheckpointCompleted,
    CheckpointFailed,
}

/// A call to the pool's client.
#[derive(Debug)]
pub(super) enum Command {
    Declare(ProfileRef, RangeInclusive<usize>),
    Block(WorkerRef, Timestamp),
    Suspect(WorkerRef, Timestamp, Ground),
    AcceptAllOffers(bool),
    OfferSwaps,
    Declining(bool),
}

#[derive(Debug)]
pub(super) struct Outbox {
    /// The time of the call at hand, with which notes are stamped.
    now: Timestamp,
    hooks: VecDeque<Hook>,
    actions: VecDeque<Action>,
    commands: Vec<Command>,
    /// `None` if nobody observes the job.
    notes: Option<VecDeque<(Timestamp, Note)>>,
}

impl Outbox {
    pub(super) fn new(now: Timestamp, is_observed: bool) -> Self {
        let (hooks, actions, commands) = Default::default();
        Self { now, hooks, actions, commands, notes: is_observed.then(VecDeque::new) }
    }

    #[inline]
    pub(super) fn now(&self) -> Timestamp {
        self.now
    }

    #[inline]
    pub(super) fn set_now(&mut self, now: Timestamp) {
        self.now = now;
    }

    /// A failover overtakes the other hooks.
    #[inline(always)]
    pub(super) fn hook(&mut self, hook: Hook) {
        match hook {
            Hook::Failover(_) => self.hooks.push_front(hook),
            _ => self.hooks.push_back(hook),
        }
    }

    #[inline]
    pub(super) fn has_hooks(&self) -> bool {
        !self.hooks.is_empty()
    }

    #[inline(always)]
    pub(super) fn next_hook(&mut self) -> Option<Hook> {
        self.hooks.pop_front()
    }

    /// Drops hooks from the front, for as long as they are stale.
    pub(super) fn skip_hooks(&mut self, is_stale: impl Fn(&Hook) -> bool) {
        while self.hooks.pop_front_if(|hook| is_stale(hook)).is_some() {}
    }

    /// For a new layout, which the failed attempts are not of.
    pub(super) fn drop_failure_hooks(&mut self) {
        self.hooks.retain(|hook| !matches!(hook, Hook::Failed(_)));
    }

    #[inline(always)]
    pub(super) fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    #[inline]
    pub(super) fn first_action(&self) -> Option<&Action> {
        self.actions.front()
    }

    #[inline]
    pub(super) fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub(super) fn command(&mut self, command: Command) {
        self.commands.push(command);
    }

    #[inline]
    pub(super) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub(super) fn take_commands(&mut self) -> Drain<'_, Command> {
        self.commands.drain(..)
    }

    #[inline]
    pub(super) fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push_back((self.now, note()));
        }
    }

    #[inline]
    pub(super) fn next_note(&mut self) -> Option<(Timestamp, Note)> {
        self.notes.as_mut()?.pop_front()
    }
}
