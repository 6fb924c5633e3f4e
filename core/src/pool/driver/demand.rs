//! What the resource manager is told.

use super::books::{Books, Reader};
use crate::fit::{Mode, PerProfile, ProfileId, Tally};
use crate::pool::event::ProfileDemand;
use crate::table::Census;

/// What the figures of all profiles depend on.
#[derive(Clone, Copy, Debug, Default)]
struct Shared {
    /// How much of what is required, and of what is waited for, cannot be served.
    unserved: [usize; 2],
    can_rebook: bool,
}

/// The last report to a resource manager that is connected. A report lists every profile, so a new
/// one is only drawn up if the profiles that have changed show that it may differ.
#[derive(Default)]
pub(super) struct DemandReport {
    told: Option<Vec<ProfileDemand>>,
    /// What it said is required and missing.
    by_profile: PerProfile<[usize; 2]>,
    shared: Shared,
    /// No profile is missing more than this, however much is unserved.
    most_lacking: usize,
    /// On request: the free slots, against those that are waited for.
    waiting: Tally,
}

impl DemandReport {
    /// The report, if it is not the one that was given last.
    pub(super) fn update(
        &mut self,
        books: &mut Books,
        census: Census<'_>,
        mode: Mode,
    ) -> Option<Vec<ProfileDemand>> {
        let mut changed = std::mem::take(books.ledger_mut().changes().unread(Reader::Demand));
        if self.told.is_none() {
            changed.insert_all(books.ledger().required());
        }
        changed.insert(ProfileId::ANY);
        changed.insert(ProfileId::UNKNOWN);
        if !mode.books_to_demand() {
            changed.iter().for_each(|profile| self.count_waiting(profile, books, census));
            self.count_any_slots(books, census);
        }
        let (old, tally) = (self.shared, books.ledger().tally());
        let unserved = [tally.unserved(), self.unserved_waiters(census)];
        self.shared = Shared { unserved, can_rebook: books.can_rebook() };

        let felt = |shared: Shared| shared.unserved.map(|slots| slots.min(self.most_lacking));
        let is_same = self.told.is_some()
            && (felt(old), old.can_rebook) == (felt(self.shared), self.shared.can_rebook)
            && changed.iter().all(|p| self.figures(p, books, mode) == self.by_profile.of(p));
        if is_same {
            let lacking = changed.iter().map(|profile| self.lacking(profile, books));
            self.most_lacking = lacking.fold(self.most_lacking, usize::max);
            return None;
        }
        changed.iter().for_each(|profile| *self.by_profile.get_mut(profile) = [0; 2]);
        let report = self.draw_up(books, mode);
        (self.told.as_ref() != Some(&report)).then(|| self.told.insert(report).clone())
    }

    fn draw_up(&mut self, books: &Books, mode: Mode) -> Vec<ProfileDemand> {
        self.most_lacking = 0;
        let line = |id| {
            let figures @ [required, missing] = self.figures(id, books, mode);
            *self.by_profile.get_mut(id) = figures;
            self.most_lacking = self.most_lacking.max(self.lacking(id, books));
            ProfileDemand { profile: books.ledger().profile(id).clone(), required, missing }
        };
        books.ledger().required().iter().map(line).collect()
    }

    /// How many slots are required for `profile`, and how many are missing.
    fn figures(&self, profile: ProfileId, books: &Books, mode: Mode) -> [usize; 2] {
        let Some(entry) = books.ledger().get(profile) else { return [0; 2] };
        let unmatched = books.ledger().tally().missing(profile);
        let missing = match (mode.books_to_demand(), self.shared.can_rebook) {
            (true, true) => unmatched.max(entry.unmet()),
            (true, false) => entry.unmet(),
            (false, _) => unmatched.max(self.waited_for_in_vain(profile)),
        };
        [entry.required(), missing]
    }

    /// What a profile other than "unknown" wants beyond its own slots.
    fn lacking(&self, profile: ProfileId, books: &Books) -> usize {
        books.ledger().tally().overflow(profile).max(self.waiting.overflow(profile))
    }

    /// Slots that exist may be busy, so those that waiting requests find no free slot for are
    /// missing too.
    fn waited_for_in_vain(&self, profile: ProfileId) -> usize {
        let (waiting, unserved) = (&self.waiting, self.shared.unserved[1]);
        match profile {
            ProfileId::UNKNOWN => unserved - (-waiting.any_room()).max(0) as usize,
            _ => waiting.wanted(profile).saturating_sub(waiting.slots(profile)).min(unserved),
        }
    }

    fn count_waiting(&mut self, profile: ProfileId, books: &Books, census: Census<'_>) {
        let waiting = books.ledger().get(profile).map_or(0, |entry| entry.allowed_waiting());
        self.waiting.set_wanted(profile, waiting);
        if profile.is_concrete() {
            self.waiting
                .set_slots(profile, if waiting > 0 { census.of_profile(profile) } else { 0 });
        }
    }

    fn count_any_slots(&mut self, books: &Books, census: Census<'_>) {
        let matters =
            self.waiting.all_overflow() > 0 && books.ledger().tally().slots(ProfileId::ANY) > 0;
        let free = || census.any_classes().map(|class| census.tidily(class)).sum();
        self.waiting.set_slots(ProfileId::ANY, if matters { free() } else { 0 });
    }

    fn unserved_waiters(&self, census: Census<'_>) -> usize {
        let short_of_any = (-self.waiting.any_room()).max(0) as usize;
        let served = self.waiting.all_wanted() - short_of_any;
        let has_unknown = self.waiting.wanted(ProfileId::UNKNOWN) > 0;
        let short_of_all =
            if has_unknown { served.saturating_sub(census.up_to(served)) } else { 0 };
        short_of_any + short_of_all.min(self.waiting.wanted(ProfileId::UNKNOWN))
    }
}
