//! Having the books recall slots for those with precedence, and telling the holders.

use std::time::Duration;

use super::books::{Head, LineId, Notice, PATIENCE, Scene};
use super::budget::Budget;
use super::parts::Parts;
use super::timers::Timer;
use super::waitlist::Waitlist;
use crate::fit::{Needs, ProfileId};
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::event::Cause;
use crate::pool::inbox::ClientEvent;
use crate::table::Census;

pub(super) struct Preempt {
    grace: Duration,
    /// Only kept so that it need not be allocated again.
    notices: Vec<Notice>,
}

impl Preempt {
    pub(super) fn new(grace: Duration) -> Self {
        Self { grace, notices: Vec::new() }
    }

    /// Says whether it got through its work. `is_served` says that all requests have had their chance.
    pub(super) fn run<H: Host, P: Placement>(
        &mut self,
        parts: &mut Parts<H, P>,
        is_served: bool,
        budget: Budget,
    ) -> bool {
        let Parts { lessor, waitlist, records, .. } = parts;
        let (table, now) = (lessor.kernel.table(), records.timers.now());
        let deadline = records.timers.after(now, self.grace);
        let scene = Waiting { waitlist, census: table.census(), is_served };
        let is_done = records.books.preempt((now, deadline), &scene, budget, &mut self.notices);
        if self.notices.iter().any(|(_, deadline)| deadline.is_some()) {
            records.timers.set(deadline + PATIENCE, Timer::Overdue);
        }
        for (index, deadline) in self.notices.drain(..) {
            let holder = records.books.holder_of(index).expect("the slot is held");
            let slot = table.slot_ref(index, table.cell(index));
            let event = match deadline {
                Some(_) => ClientEvent::Recalled { slot, cause: Cause::Preempted, deadline },
                None => ClientEvent::RecallEnded { slot },
            };
            #[cfg(feature = "metrics")]
            if let (Some(meter), Some(_)) = (records.outbox.meter(), deadline) {
                meter.note_preemption();
            }
            records.outbox.send(holder, event);
        }
        is_done
    }
}

struct Waiting<'a, R> {
    waitlist: &'a Waitlist<R>,
    census: Census<'a>,
    is_served: bool,
}

impl<R: Clone> Scene for Waiting<'_, R> {
    fn head(&self, line: LineId) -> Option<Head> {
        self.waitlist.head_of(line)
    }

    fn earmarked(&self, line: LineId) -> usize {
        self.waitlist.earmarks().filter(|earmark| earmark.0 == line).map(|earmark| earmark.2).sum()
    }

    fn collecting(&self) -> impl Iterator<Item = LineId> {
        self.waitlist.earmarks().map(|earmark| earmark.0)
    }

    fn free(&self, requirement: ProfileId, claimed: &[(ProfileId, usize)]) -> usize {
        let earmarks = self.waitlist.earmarks().map(|(_, profile, slots)| (profile, slots));
        let promised = Needs::from_iter(earmarks.chain(claimed.iter().copied()));
        let all = self.census.total().saturating_sub(promised.total());
        if requirement == ProfileId::UNKNOWN || all == 0 {
            return all;
        }
        let own = |profile: ProfileId| {
            if profile.is_concrete() { self.census.of_profile(profile) } else { 0 }
        };
        let any = self.census.any_classes().map(|class| self.census.tidily(class)).sum::<usize>();
        // What another profile's own slots do not cover comes out of the "any" slots too.
        let taken = promised.iter().map(|(profile, slots)| match profile {
            ProfileId::UNKNOWN => 0,
            _ if profile == requirement => slots,
            _ => slots.saturating_sub(own(profile)),
        });
        all.min((own(requirement) + any).saturating_sub(taken.sum()))
    }

    fn is_served(&self) -> bool {
        self.is_served
    }
}
