//! Clients in the order of the rule, once for each thing that they wait for or could lose.
//!
//! Each such *ladder* has a rung for each queue with a client on it, on which that queue's members stand by
//! rank. So the first client is found from the top down, and a change costs the depth of the tree.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::asks::AskId;
use super::barred::Barred;
use super::members::{MemberId, Members, Path, Rank, Ticket};
use crate::collections::IdMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::cluster) enum Ladder {
    /// Those that wait for an ask, which is for so many slots. A member whose maximum does not allow those
    /// is left out.
    Waiting(AskId, usize),
    /// Those that hold slots, where slots can be preempted.
    Holding,
    /// Those that have more than they have declared as sufficient, or have free slots kept for them.
    Elastic,
}

#[derive(Clone, Copy)]
struct Place {
    ticket: Option<Ticket>,
    rank: Option<Rank>,
}

#[derive(Default)]
pub(in crate::cluster) struct Order {
    rungs: HashMap<(Ladder, MemberId), BTreeSet<Rank>>,
    places: IdMap<MemberId, BTreeMap<Ladder, Place>>,
    barred: Barred,
}

impl Order {
    /// Puts a member on a ladder, or moves it there.
    pub(in crate::cluster) fn enter(
        &mut self,
        member: MemberId,
        ladder: Ladder,
        ticket: Option<Ticket>,
        members: &Members,
    ) {
        let more = if let Ladder::Waiting(_, slots) = ladder { slots } else { 0 };
        let rank =
            (more <= members.room(member)).then(|| Rank { ticket, ..members.rank(member, more) });
        let old = self.places.get_or_default(member).insert(ladder, Place { ticket, rank });
        if let Ladder::Waiting(ask, _) = ladder
            && rank.is_none() != old.is_some_and(|old| old.rank.is_none())
        {
            self.barred.set((member, ask), rank.is_none());
        }
        self.barred.note_change(member, members);

        self.replace(member, ladder, (old.and_then(|old| old.rank), rank), members);
    }

    pub(in crate::cluster) fn leave(
        &mut self,
        member: MemberId,
        ladder: Ladder,
        members: &Members,
    ) {
        let old = self.places.get_mut(member).and_then(|places| places.remove(&ladder));
        if let (Ladder::Waiting(ask, _), Some(Place { rank: None, .. })) = (ladder, old) {
            self.barred.set((member, ask), false);
        }
        self.barred.note_change(member, members);

        self.replace(member, ladder, (old.and_then(|old| old.rank), None), members);
    }

    /// Moves the members that have changed to where they now belong.
    #[inline]
    pub(in crate::cluster) fn catch_up(&mut self, members: &mut Members) {
        while let Some(member) = members.next_changed() {
            let places = self.places.get(member).into_iter().flatten();
            for (ladder, ticket) in Vec::from_iter(places.map(|(&ladder, it)| (ladder, it.ticket)))
            {
                self.enter(member, ladder, ticket, members);
            }
        }
    }

    pub(in crate::cluster) fn has_any(&self, ladder: Ladder) -> bool {
        self.rungs.contains_key(&(ladder, MemberId::ROOT))
    }

    /// Whether anybody might have to give slots up.
    pub(in crate::cluster) fn has_victims(&self) -> bool {
        self.has_any(Ladder::Holding) || self.has_any(Ladder::Elastic)
    }

    /// The path to the first client.
    pub(in crate::cluster) fn first(&self, ladder: Ladder) -> Option<Path> {
        Some(Path::from_iter(self.firsts(ladder, MemberId::ROOT))).filter(|path| !path.is_empty())
    }

    /// The path to the first client that is or is in `member`, as if no maximum left that out.
    pub(in crate::cluster) fn first_in(
        &self,
        member: MemberId,
        ladder: Ladder,
        members: &Members,
    ) -> Option<Path> {
        let Ladder::Waiting(_, slots) = ladder else { return None };
        let mut path = members.path(member, slots);
        path.last_mut()?.ticket = self.places.get(member)?.get(&ladder)?.ticket;
        path.extend(self.firsts(ladder, member));
        Some(path)
    }

    #[inline]
    pub(in crate::cluster) fn barred(&self) -> &Barred {
        &self.barred
    }

    pub(in crate::cluster) fn barred_mut(&mut self) -> &mut Barred {
        &mut self.barred
    }

    /// The clients on a ladder that are behind the one at the end of `path`, the last first. On each rung
    /// it stops at the first member that the path's own does not `beat`. The top `skipped` rungs are left out.
    pub(in crate::cluster) fn behind<'a>(
        &'a self,
        ladder: Ladder,
        (path, skipped): (&'a [Rank], usize),
        beats: impl Fn(&Rank, &Rank) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = MemberId> {
        let queues = [MemberId::ROOT].into_iter().chain(path.iter().map(|rank| rank.member));
        let beaten = queues.zip(path).skip(skipped).flat_map(move |(queue, own)| {
            let others = self.last_first(ladder, queue).filter(|rank| rank.member != own.member);
            others.take_while(move |other| beats(own, other))
        });
        beaten.flat_map(move |top| {
            let mut stack = Vec::new();
            let mut next = Some(top.member);
            std::iter::from_fn(move || {
                loop {
                    match next.take() {
                        Some(queue) if self.rungs.contains_key(&(ladder, queue)) => {
                            stack.push(self.last_first(ladder, queue));
                        }
                        Some(client) => return Some(client),
                        None => match stack.last_mut()?.next() {
                            Some(rank) => next = Some(rank.member),
                            None => _ = stack.pop(),
                        },
                    }
                }
            })
        })
    }

    /// The first member of the queue, the first of that, and so on.
    fn firsts(&self, ladder: Ladder, queue: MemberId) -> impl Iterator<Item = Rank> {
        let first_in = move |queue| self.rungs.get(&(ladder, queue))?.first().copied();
        std::iter::successors(first_in(queue), move |rank| first_in(rank.member))
    }

    fn last_first(&self, ladder: Ladder, queue: MemberId) -> impl Iterator<Item = &Rank> {
        self.rungs.get(&(ladder, queue)).into_iter().flatten().rev()
    }

    fn replace(
        &mut self,
        member: MemberId,
        ladder: Ladder,
        (old, new): (Option<Rank>, Option<Rank>),
        members: &Members,
    ) {
        let Some(queue) = members.parent(member).filter(|_| old != new) else { return };
        let rung = self.rungs.entry((ladder, queue)).or_default();
        let was_empty = rung.is_empty();
        rung.extend(new);
        old.inspect(|old| _ = rung.remove(old));
        if rung.is_empty() {
            self.rungs.remove(&(ladder, queue));
            self.leave(queue, ladder, members);
        } else if was_empty && queue != MemberId::ROOT {
            self.enter(queue, ladder, None, members);
        }
    }
}
