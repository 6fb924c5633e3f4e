//! Fair shares: what the order of grants arrives at once tasks end.
//!
//! Each line's share is kept as a number, between its minimum and its demand. Each slot of it has
//! the place in the order that the line would have when it was granted that slot. The shares are
//! right when no slot is left over that a line could use, and no slot could move to a line that
//! would come before its present one. [`Shares::step`] makes one such move, so the work is in
//! proportion to the shares that change, not to the number of lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::accounts::LineId;
use super::rank::Level;
use crate::fit::{PerProfile, ProfileId, ProfileSet, Tally};
use crate::pool::driver::collections::{IdMap, Tournament};
use crate::pool::mailbox::ClientId;

/// What one line's share depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stake {
    pub(super) client: ClientId,
    pub(super) profile: ProfileId,
    pub(super) weight: u32,
    pub(super) floor: usize,
    pub(super) cap: usize,
    /// What it holds, if its client is told its share.
    pub(super) held: Option<usize>,
}

/// The place of one slot of a share. The least is handed out first.
///
/// Grants rotate between lines of one level. A share must be steady instead, so the slot stays with
/// a client that has been told of it and holds it, and otherwise goes to the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    level: Level,
    is_unheld: bool,
    client: ClientId,
    profile: Reverse<ProfileId>,
    line: LineId,
}

#[derive(Clone, Copy, Debug)]
struct Part {
    stake: Stake,
    share: usize,
}

impl Part {
    /// The place of the slot that it would gain, and of the one that it would lose.
    #[inline]
    fn places(&self, line: LineId) -> [Option<Place>; 2] {
        let Stake { client, profile, weight, floor, cap, held } = self.stake;
        let after = |slots| {
            let (level, is_unheld) = (Level::new(slots, weight), held.is_none_or(|h| h <= slots));
            Place { level, is_unheld, client, profile: Reverse(profile), line }
        };
        let gain = (self.share < cap).then(|| after(self.share));
        [gain, (self.share > floor).then(|| after(self.share - 1))]
    }

    fn level(&self) -> Level {
        Level::new(self.share, self.stake.weight)
    }
}

/// The lines of one profile.
#[derive(Default)]
struct Rivals {
    gains: BTreeSet<Place>,
    losses: BTreeSet<Place>,
}

#[derive(Default)]
pub(super) struct Shares {
    parts: IdMap<LineId, Part>,
    len: usize,
    /// The slots that exist, against the shares.
    tally: Tally,
    rivals: PerProfile<Rivals>,
    /// The profiles whose entries in the tournaments are out of date.
    changed: ProfileSet,
    first_gain: Tournament<Place>,
    /// The same among the profiles that need no "any" slot for it.
    first_plain_gain: Tournament<Place>,
    last_loss: Tournament<Reverse<Place>>,
    /// The same among the profiles that would give up an "any" slot.
    last_any_loss: Tournament<Reverse<Place>>,
    /// The lines whose share has changed, of clients that are told, since the caller last looked.
    news: Vec<LineId>,
}

impl Shares {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The slots that exist, against the shares.
    pub(super) fn tally(&self) -> &Tally {
        &self.tally
    }

    pub(super) fn of(&self, line: LineId) -> usize {
        self.parts.get(line).map_or(0, |part| part.share)
    }

    pub(super) fn set_slots(&mut self, own: ProfileId, slots: usize) {
        if self.tally.slots(own) != slots {
            self.tally.set_slots(own, slots);
            self.changed.insert(own);
        }
    }

    pub(super) fn set(&mut self, line: LineId, stake: Stake) {
        let old = self.parts.get(line).copied();
        if old.is_some_and(|old| old.stake == stake) {
            return;
        }
        // Taking what is left over at once saves a step. Later steps pass it on if need be.
        let share = old.map_or(0, |old| old.share) + self.tally.room(stake.profile);
        self.len += usize::from(old.is_none());
        self.replace(line, old, Part { stake, share: share.clamp(stake.floor, stake.cap) });
    }

    pub(super) fn remove(&mut self, line: LineId) {
        if let Some(&old) = self.parts.get(line) {
            let stake = Stake { floor: 0, cap: 0, held: None, ..old.stake };
            self.replace(line, Some(old), Part { stake, share: 0 });
            self.parts.remove(line);
            self.len -= 1;
        }
    }

    /// Moves some slots to where they belong. Says whether any had to move.
    pub(super) fn step(&mut self) -> bool {
        while let Some(profile) = self.changed.pop() {
            if let Some((gain, loss)) = self.refresh(profile) {
                return self.trade(gain, loss);
            }
        }
        let first = |gains: &Tournament<Place>| gains.least().map(|least| least.0);
        let last = |losses: &Tournament<Reverse<Place>>| losses.least().map(|least| least.0.0);
        let (any_room, total_room) = (self.tally.any_room(), self.tally.total_room());
        if any_room < 0 {
            return last(&self.last_any_loss).is_some_and(|loss| {
                self.shrink(loss, self.tally.overflow(loss.profile.0).min(-any_room as usize))
            });
        }
        if total_room < 0 {
            return last(&self.last_loss)
                .is_some_and(|loss| self.shrink(loss, -total_room as usize));
        }
        let easy = first(if any_room > 0 { &self.first_gain } else { &self.first_plain_gain });
        if let Some(gain) = easy.filter(|_| total_room > 0) {
            return self.grow(gain);
        }
        let trades = [
            easy.zip(last(&self.last_loss)),
            first(&self.first_gain).zip(last(&self.last_any_loss)),
        ];
        let trade = trades.into_iter().flatten().find(|(gain, loss)| gain < loss);
        trade.is_some_and(|(gain, loss)| self.trade(gain, loss))
    }

    pub(super) fn take_news(&mut self) -> impl Iterator<Item = LineId> {
        self.news.drain(..)
    }

    /// Recounts the sums and the orders, and compares the stakes with those `expected`.
    pub(super) fn check(&self, expected: impl Fn(LineId) -> Option<Stake>) {
        let (mut sums, mut places) = (PerProfile::<usize>::default(), 0);
        for (line, part) in self.parts.iter() {
            assert!(expected(line).is_none_or(|stake| stake == part.stake), "{part:?} is stale");
            assert!((part.stake.floor..=part.stake.cap).contains(&part.share), "{part:?}");
            *sums.get_mut(part.stake.profile) += part.share;
            let rivals = self.rivals.get(part.stake.profile).expect("it has been entered");
            for (place, set) in part.places(line).iter().zip([&rivals.gains, &rivals.losses]) {
                assert!(place.is_none_or(|place| set.contains(&place)), "{part:?} has no place");
                places += usize::from(place.is_some());
            }
        }
        let listed = self.rivals.iter().map(|(_, rivals)| rivals.gains.len() + rivals.losses.len());
        assert_eq!((listed.sum::<usize>(), self.len), (places, self.parts.iter().count()));
        assert!(self.rivals.iter().all(|(id, _)| self.tally.wanted(id) == sums.of(id)));
    }

    /// Enters the profile in the tournaments, unless two of its own lines must trade first.
    fn refresh(&mut self, profile: ProfileId) -> Option<(Place, Place)> {
        let rivals = self.rivals.get(profile)?;
        let (gain, loss) = (rivals.gains.first().copied(), rivals.losses.last().copied());
        if let trade @ Some(_) = gain.zip(loss).filter(|(gain, loss)| gain < loss) {
            return trade;
        }
        let is_plain = profile == ProfileId::UNKNOWN || self.tally.own_room(profile) > 0;
        self.first_gain.set(profile, gain);
        self.first_plain_gain.set(profile, gain.filter(|_| is_plain));
        self.last_loss.set(profile, loss.map(Reverse));
        let overflows = self.tally.overflow(profile) > 0;
        self.last_any_loss.set(profile, loss.filter(|_| overflows).map(Reverse));
        None
    }

    /// Gives the line its part of what is left over. Trades even out the rest.
    fn grow(&mut self, Place { line, profile: Reverse(profile), .. }: Place) -> bool {
        let Part { stake, share } = self.parts[line];
        let slots = self.tally.room(profile).div_ceil(self.rivals.get_mut(profile).gains.len());
        self.set_share(line, stake.cap.min(share + slots));
        true
    }

    /// Takes from the line its part of the `missing` slots.
    fn shrink(
        &mut self,
        Place { line, profile: Reverse(profile), .. }: Place,
        missing: usize,
    ) -> bool {
        let Part { stake, share } = self.parts[line];
        let slots = missing.div_ceil(self.rivals.get_mut(profile).losses.len());
        self.set_share(line, stake.floor.max(share.saturating_sub(slots)));
        true
    }

    /// Moves slots from one line to another until their levels meet, or one of them is at its
    /// bound.
    fn trade(&mut self, gain: Place, loss: Place) -> bool {
        let (poor, rich) = (self.parts[gain.line], self.parts[loss.line]);
        let mut slots = rich.level().surplus_over(poor.level()).max(1);
        slots = slots.min(poor.stake.cap - poor.share).min(rich.share - rich.stake.floor);
        let (to, from) = (poor.stake.profile, rich.stake.profile);
        if to != from && to != ProfileId::UNKNOWN {
            let any_slots = self.tally.any_room() as usize + self.tally.overflow(from);
            slots = slots.min(self.tally.own_room(to) + any_slots);
        }
        self.set_share(loss.line, rich.share - slots);
        self.set_share(gain.line, poor.share + slots);
        true
    }

    fn set_share(&mut self, line: LineId, share: usize) {
        let old = self.parts[line];
        self.replace(line, Some(old), Part { share, ..old });
    }

    #[inline]
    fn replace(&mut self, line: LineId, old: Option<Part>, new: Part) {
        let (profile, old_share) = (new.stake.profile, old.map_or(0, |old| old.share));
        self.parts.insert(line, new);
        let Rivals { gains, losses } = self.rivals.get_mut(profile);
        let old_places = old.map_or([None; 2], |old| old.places(line));
        for ((old, new), set) in old_places.into_iter().zip(new.places(line)).zip([gains, losses]) {
            if old != new {
                old.map(|old| set.remove(&old));
                set.extend(new);
                self.changed.insert(profile);
            }
        }
        if new.share != old_share {
            self.tally.replace_wanted(profile, old_share, new.share);
            self.changed.insert(profile);
            self.news.extend(new.stake.held.map(|_| line));
        }
    }
}
