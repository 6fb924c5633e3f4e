//! When a group of requests for several slots turns hopeless, or ceases to be.
//!
//! A hopeless group is *shelved*, with its gates open, so that it keeps no slot from others. Each
//! group has a few *bounds* on the attainable slots within which its verdict cannot change, and is
//! looked at again only when one of them is crossed, or when a limit of its queues is in *doubt*.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::groups::{GroupId, Kind};
use crate::collections::IdMap;
use crate::fit::{Needs, ProfileId};
use crate::pool::driver::books::{Books, Ledger, QueueId, Reader};

/// A number of attainable slots of one profile, or under "unknown" of all.
type Bound = (ProfileId, usize);

struct Verdict {
    is_hopeless: bool,
    bounds: SmallVec<[Bound; 2]>,
    /// Whether a limit makes it hopeless, whatever the slots.
    is_ruled_out: bool,
    /// Its queue, and those above that.
    queues: SmallVec<[QueueId; 4]>,
}

#[derive(Default)]
pub(super) struct Shelf {
    verdicts: IdMap<GroupId, Verdict>,
    /// A hopeless group stays so until there are this many.
    ceilings: BTreeSet<(Bound, GroupId)>,
    /// Any other can be served for as long as there are this many.
    floors: BTreeSet<(Bound, GroupId)>,
    by_queue: BTreeSet<(QueueId, GroupId)>,
    doubted: BTreeSet<GroupId>,
}

impl Shelf {
    #[inline]
    pub(super) fn holds(&self, group: GroupId) -> bool {
        self.verdicts.get(group).is_some_and(|verdict| verdict.is_hopeless || verdict.is_ruled_out)
    }

    #[inline]
    pub(super) fn has_any(&self) -> bool {
        !self.ceilings.is_empty()
    }

    /// Puts the group on the shelf if it is hopeless, and otherwise takes it off.
    ///
    /// A request for one slot is never shelved: no slot is free that it could keep from others.
    pub(super) fn judge(&mut self, group: GroupId, kind: &Kind, books: &Books) {
        let (needs, ledger, limits) = (&kind.needs, books.ledger(), books.limits());
        if !needs.is_bulk() {
            return;
        }
        self.forget(group);
        let supply = |own| ledger.attainable(own);
        let is_hopeless = needs.shortage(supply).is_some();
        let bounds = if is_hopeless { ceilings(needs, supply) } else { floors(needs, supply) };
        self.bounds(is_hopeless).extend(bounds.iter().map(|&bound| (bound, group)));
        let is_ruled_out =
            books.has_policy() && !kind.is_hosts && limits.rule_out(kind.queue, needs.total());
        let queues = SmallVec::from_iter(limits.tree().path(kind.queue));
        self.by_queue.extend(queues.iter().map(|&queue| (queue, group)));
        self.verdicts.insert(group, Verdict { is_hopeless, bounds, is_ruled_out, queues });
    }

    pub(super) fn forget(&mut self, group: GroupId) {
        if let Some(Verdict { is_hopeless, bounds, queues, .. }) = self.verdicts.remove(group) {
            bounds
                .into_iter()
                .for_each(|bound| _ = self.bounds(is_hopeless).remove(&(bound, group)));
            queues.into_iter().for_each(|queue| _ = self.by_queue.remove(&(queue, group)));
            self.doubted.remove(&group);
        }
    }

    /// Has the groups in `queue`, and in those below it, judged again.
    pub(super) fn doubt(&mut self, queue: QueueId) {
        let from = self.by_queue.range((queue, GroupId::FIRST)..);
        match queue {
            QueueId::ROOT => self.doubted.extend(self.verdicts.iter().map(|(group, _)| group)),
            _ => {
                self.doubted.extend(from.take_while(|entry| entry.0 == queue).map(|entry| entry.1))
            }
        }
    }

    /// A group that must be judged again.
    #[inline]
    pub(super) fn next_due(&self, ledger: &mut Ledger) -> Option<GroupId> {
        if self.ceilings.is_empty() && self.floors.is_empty() {
            ledger.changes().unread(Reader::Shelf).clear();
            return None;
        }
        if let Some(&group) = self.doubted.first() {
            return Some(group);
        }
        while let Some(own) = ledger.changes().unread(Reader::Shelf).last() {
            if let due @ Some(_) =
                self.crossed(own, ledger).or_else(|| self.crossed(ProfileId::UNKNOWN, ledger))
            {
                return due;
            }
            ledger.changes().unread(Reader::Shelf).remove(own);
        }
        None
    }

    /// A shelved group that one more slot of `own` may have made enough for.
    pub(super) fn within_reach(&self, own: ProfileId, ledger: &Ledger) -> Option<GroupId> {
        let reached = [own, ProfileId::UNKNOWN].into_iter().find_map(|p| self.reached(p, ledger));
        reached.or_else(|| self.doubted.first().copied())
    }

    fn crossed(&self, profile: ProfileId, ledger: &Ledger) -> Option<GroupId> {
        let above = ((profile, ledger.attainable(profile) + 1), GroupId::FIRST);
        let floor = self.floors.range(above..).next().filter(|(bound, _)| bound.0 == profile);
        floor.map(|&(_, group)| group).or_else(|| self.reached(profile, ledger))
    }

    fn reached(&self, profile: ProfileId, ledger: &Ledger) -> Option<GroupId> {
        let &(bound, group) = self.ceilings.range(((profile, 0), GroupId::FIRST)..).next()?;
        (bound <= (profile, ledger.attainable(profile))).then_some(group)
    }

    fn bounds(&mut self, is_hopeless: bool) -> &mut BTreeSet<(Bound, GroupId)> {
        if is_hopeless { &mut self.ceilings } else { &mut self.floors }
    }
}

/// What each requirement but "unknown" wants beyond the slots of its own profile.
fn overflows(needs: &Needs, supply: impl Fn(ProfileId) -> usize) -> impl Iterator<Item = Bound> {
    let own = move |profile: ProfileId| if profile.is_concrete() { supply(profile) } else { 0 };
    let parts = needs.iter().filter(|part| part.0 != ProfileId::UNKNOWN);
    parts.map(move |(profile, needed)| (profile, needed.saturating_sub(own(profile))))
}

/// The slots that would serve it.
fn floors(needs: &Needs, supply: impl Fn(ProfileId) -> usize) -> SmallVec<[Bound; 2]> {
    let own = needs.iter().filter(|part| part.0.is_concrete());
    let own = own.map(|(profile, needed)| (profile, needed.min(supply(profile))));
    let any = overflows(needs, &supply).map(|(_, overflow)| overflow).sum();
    let all = if needs.profiles().any(|p| p == ProfileId::UNKNOWN) { needs.total() } else { 0 };
    own.chain([(ProfileId::ANY, any), (ProfileId::UNKNOWN, all)]).filter(|b| b.1 > 0).collect()
}

/// If slots of several profiles would help, one of them must bring its part of what is missing.
fn ceilings(needs: &Needs, supply: impl Fn(ProfileId) -> usize) -> SmallVec<[Bound; 2]> {
    let overflow: usize = overflows(needs, &supply).map(|(_, overflow)| overflow).sum();
    let missing = overflow.saturating_sub(supply(ProfileId::ANY));
    if missing == 0 {
        return [(ProfileId::UNKNOWN, needs.total())].into_iter().collect();
    }
    let short = overflows(needs, &supply).filter(|part| part.0.is_concrete() && part.1 > 0);
    let helpful: SmallVec<[_; 2]> = short.map(|part| part.0).chain([ProfileId::ANY]).collect();
    let part = missing.div_ceil(helpful.len());
    helpful.into_iter().map(|own| (own, supply(own) + part)).collect()
}
