//! The profiles that a job asks for, each with its own queue.

use std::collections::VecDeque;
use std::iter;

use crate::graph::JobGraph;
use crate::placement::Hint;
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
}

impl Lane {
    /// The bulk whose turn it is to ask, if the lane has room for another request.
    #[inline]
    pub(super) fn next(&self) -> Option<u32> {
        self.backlog.front().copied().filter(|_| self.requested < WINDOW)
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
                this.lanes.push(Lane { profile, backlog: VecDeque::new(), requested: 0 });
            }
            this.of_group.push(lane);
        }
        Ok(this)
    }

    pub(super) fn find(&self, profile: &Profile) -> Option<u32> {
        self.lanes.iter().position(|lane| *lane.profile == *profile).map(|lane| lane as u32)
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
