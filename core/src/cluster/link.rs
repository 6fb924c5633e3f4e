//! The cluster's end of the pool, and the events for the host.

use std::collections::VecDeque;

use super::choice::WorkerChoice;
use super::event::{ClusterEvent, ClusterHost, WorkerName};
use crate::placement::Placement;
use crate::{Cause, Desk, Driver, Event, Pool, Profile, ProfileRef, SlotRef};

/// A cluster's three type parameters as one.
pub(super) trait Setup {
    type Worker: WorkerName;
    type Choice: WorkerChoice;
    type Placement: Placement;
}

impl<W: WorkerName, C: WorkerChoice, P: Placement> Setup for (W, C, P) {
    type Worker = W;
    type Choice = C;
    type Placement = P;
}

type HostOf<S> = ClusterHost<<S as Setup>::Worker>;

pub(super) struct Link<S: Setup> {
    pub(super) pool: Pool<HostOf<S>, S::Placement>,
    pub(super) driver: Driver<HostOf<S>, S::Placement>,
    pub(super) events: VecDeque<ClusterEvent<S::Worker>>,
    default_slot: ProfileRef,
}

impl<S: Setup> Link<S> {
    pub(super) fn new(
        pool: Pool<HostOf<S>, S::Placement>,
        driver: Driver<HostOf<S>, S::Placement>,
    ) -> Self {
        let default_slot = pool.profile(Profile::DefaultSlot).expect("the pool is new");
        Self { pool, driver, events: VecDeque::new(), default_slot }
    }

    /// Only for a cluster that cuts to measure.
    #[inline]
    pub(super) fn desk(&mut self) -> Desk<'_, HostOf<S>, S::Placement> {
        self.driver.desk().expect("the pool was built with a desk")
    }

    #[inline]
    pub(super) fn next_event(&mut self) -> Option<Event<HostOf<S>>> {
        self.driver.poll(0).next()
    }

    /// The profile of the slots that are cut for `requirement`.
    #[inline]
    pub(super) fn own<'a>(&'a self, requirement: &'a ProfileRef) -> &'a ProfileRef {
        if **requirement == Profile::Unknown { &self.default_slot } else { requirement }
    }

    #[inline]
    pub(super) fn name_of(&self, slot: SlotRef) -> Option<u64> {
        self.driver.slot(slot).map(|status| *status.id)
    }

    pub(super) fn is_own(&self, profile: &ProfileRef) -> bool {
        self.pool.profile(Profile::clone(profile)).is_ok_and(|own| own == *profile)
    }

    /// Has the slot leave the pool as soon as it is free.
    pub(super) fn retire(&mut self, name: u64, cause: Cause) {
        self.pool.find(&name).inspect(|&slot| _ = self.driver.retire_slot(slot, cause));
    }
}
