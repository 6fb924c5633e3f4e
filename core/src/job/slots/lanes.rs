//! The profiles that a job asks for, each with its own queue.

use std::collections::VecDeque;
use std::{iter, mem};

use crate::graph::JobGraph;
use crate::placement::Hint;
use crate::time::Timestamp;
use crate::{Profile, ProfileRef, Request, TooManyProfiles};

/// The most requests of one lane that wait in the pool. The rest wait in the job, which keeps a
/// large job from filling the pool's queue.
pub(super) const WINDOW: u32 = 16_384;

/// Lanes are separate so that a missing profile does not hold up the others.
#[derive(Debug)]
pub(super) struct Lane {
    pub(super) profile: ProfileRef,
    /// Bulks that have yet to ask, oldest first.
    pub(super) backlog: VecDeque<u32>,
    pub(super) requested: u32,
    /// The pool's queue was full, and none of the lane's requests has left it since.
    is_paused: bool,
    /// When the bulk at the front first found it full.
    refused_at: Option<Timestamp>,
    /// The lane has waited out a pause, so the pool takes one request of it even when full. Without
    /// that, no timeout would run and no free slot would reach it.
    may_insist: bool,
}

impl Lane {
    /// The bulk whose turn it is to ask, if the lane has room for another request.
    #[inline]
    pub(super) fn next(&self) -> Option<u32> {
        self.backlog.front().copied().filter(|_| self.requested < WINDOW && !self.is_paused)
    }

    pub(super) fn pause(&mut self, now: Timestamp) {
        self.is_paused = true;
        self.refused_at.get_or_insert(now);
    }

    /// One of its requests has left the pool's queue, or the bulk at its front has left the lane.
    #[inline]
    pub(super) fn note_progress(&mut self) {
        (self.is_paused, self.refused_at) = (false, None);
    }

    /// Since when to count the timeout of a series of `len` requests, if it may pass a full queue.
    #[inline]
    pub(super) fn insistence(&self, len: usize, now: Timestamp) -> Option<Timestamp> {
        (self.may_insist && self.requested as usize == len).then(|| self.refused_at.unwrap_or(now))
    }
}

#[derive(Debug)]
pub(in crate::job) struct Lanes {
    pub(super) lanes: Vec<Lane>,
    /// By sharing group.
    pub(super) of_group: Vec<u32>,
}

impl Lanes {
    pub(in crate::job) fn new(
        graph: &JobGraph,
        mut intern: impl FnMut(Profile) -> Result<ProfileRef, TooManyProfiles>,
    ) -> Result<Self, TooManyProfiles> {
        let mut this = Self { lanes: Vec::new(), of_group: Vec::new() };
        for (_, group) in graph.sharing_groups() {
            let lane = this.find(group.profile()).unwrap_or(this.lanes.len() as u32);
            if lane as usize == this.lanes.len() {
                let profile = intern(group.profile().clone())?;
                let (backlog, requested, is_paused, refused_at, may_insist) = Default::default();
                this.lanes.push(Lane {
                    profile,
                    backlog,
                    requested,
                    is_paused,
                    refused_at,
                    may_insist,
                });
            }
            this.of_group.push(lane);
        }
        Ok(this)
    }

    pub(super) fn find(&self, profile: &Profile) -> Option<u32> {
        self.lanes.iter().position(|lane| *lane.profile == *profile).map(|lane| lane as u32)
    }

    /// The pool's handle for `profile`, if a sharing group has it.
    pub(in crate::job) fn profile(&self, profile: &Profile) -> Option<&ProfileRef> {
        Some(&self.lanes[self.find(profile)? as usize].profile)
    }

    /// Ends every pause.
    pub(super) fn resume(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.may_insist |= mem::take(&mut lane.is_paused));
    }

    /// Adds to `request` one slot of each lane given. Runs that have no hints go as one part.
    pub(super) fn request(
        &self,
        mut request: Request,
        wants: impl Iterator<Item = (u32, Option<Hint>)>,
    ) -> Request {
        let mut wants = wants.peekable();
        while let Some((lane, hint)) = wants.next() {
            let profile = &self.lanes[lane as usize].profile;
            let is_alike = |next: &(u32, Option<Hint>)| next.0 == lane && next.1.is_none();
            request = match hint {
                Some(hint) => request.slot(profile, hint),
                None => {
                    request.slots(profile, 1 + iter::from_fn(|| wants.next_if(is_alike)).count())
                }
            };
        }
        request
    }

    /// The next bulk whose turn it is to ask.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        self.lanes.iter_mut().find(|lane| lane.next().is_some())?.backlog.pop_front()
    }
}
