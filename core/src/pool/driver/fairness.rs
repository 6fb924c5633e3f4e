//! Weighted max-min fair shares.

use std::collections::BTreeSet;

use super::accounts::{Account, Line};
use crate::pool::matching::{Needs, Supply};
use crate::table::ProfileId;

/// A party to a division: it gets from `floor` to `cap` slots, in proportion to its weight.
#[derive(Clone, Copy, Debug)]
struct Stake {
    weight: u32,
    floor: usize,
    cap: usize,
}

/// Raises a common level until `capacity` is used up. Floors stand even if they exceed it.
fn fill(capacity: usize, stakes: &[Stake]) -> Vec<usize> {
    // The level is slots for each unit of weight, with 32 binary places. So one step of it is
    // less than a slot for any weight.
    let at = |level: u64| {
        stakes.iter().map(move |stake| {
            let slots = (u128::from(level) * u128::from(stake.weight)) >> 32;
            usize::try_from(slots).unwrap_or(usize::MAX).clamp(stake.floor, stake.cap)
        })
    };
    let highest = (capacity as u64).checked_ilog2().map_or(32, |bits| (bits + 33).min(63));
    let level = (0..=highest).rev().fold(0, |level, bit| {
        let raised = level | 1 << bit;
        if at(raised).sum::<usize>() <= capacity { raised } else { level }
    });
    // What the next step would not cover goes to the oldest of those that it would raise.
    let mut left = capacity.saturating_sub(at(level).sum());
    let top_up = |(slots, next): (usize, usize)| {
        let extra = left.min(next - slots);
        left -= extra;
        slots + extra
    };
    at(level).zip(at(level.saturating_add(1))).map(top_up).collect()
}

/// One line of one account, on its way to a share.
struct Part {
    client: usize,
    profile: ProfileId,
    /// Below this the client can do nothing.
    minimum: usize,
    stake: Stake,
}

impl Part {
    fn new(client: usize, weight: u32, profile: ProfileId, line: &Line) -> Self {
        let (kept, minimum) = if line.desired > 0 {
            (line.held.min(line.sufficient), line.sufficient)
        } else {
            let largest_bulk = line.bulks.keys().next_back().copied().unwrap_or(0);
            let indefinite = line.held_indefinitely + line.waiting_indefinitely;
            (line.held_indefinitely, indefinite.max(largest_bulk))
        };
        Self { client, profile, minimum, stake: Stake { weight, floor: kept, cap: line.demand() } }
    }
}

/// Each account's share of `existing` by profile, in the order of `accounts`, oldest first.
pub(super) fn shares(accounts: &[&Account], existing: &Supply) -> Vec<Vec<(ProfileId, usize)>> {
    let mut parts = Vec::new();
    for (client, account) in accounts.iter().enumerate() {
        // In reverse, so that "unknown" takes what the concrete profiles leave.
        let lines = account.lines.iter().rev();
        parts
            .extend(lines.map(|(&profile, line)| Part::new(client, account.weight, profile, line)));
    }
    admit_minimums(&mut parts, existing);
    cap_by_profile(&mut parts, existing);

    let by_client = || parts.chunk_by(|a, b| a.client == b.client);
    let whole = |parts: &[Part]| Stake {
        weight: parts[0].stake.weight,
        floor: parts.iter().map(|part| part.stake.floor).sum(),
        cap: parts.iter().map(|part| part.stake.cap).sum(),
    };
    let totals = fill(existing.total(), &by_client().map(whole).collect::<Vec<_>>());
    let mut shares = vec![Vec::new(); accounts.len()];
    for (parts, total) in by_client().zip(totals) {
        let mut above_floors = total - whole(parts).floor;
        for &Part { client, profile, stake, .. } in parts {
            let extra = above_floors.min(stake.cap - stake.floor);
            above_floors -= extra;
            shares[client].push((profile, stake.floor + extra));
        }
    }
    shares
}

/// Raises each client's floors to its minimum if that still fits. A client whose minimum does not
/// fit could not use a share, so it gets none beyond what it keeps anyway.
fn admit_minimums(parts: &mut [Part], existing: &Supply) {
    let mut floors: Needs = parts.iter().map(|part| (part.profile, part.stake.floor)).collect();
    for parts in parts.chunk_by_mut(|a, b| a.client == b.client) {
        let mut raised = floors.clone();
        parts.iter().for_each(|part| raised.add(part.profile, part.minimum - part.stake.floor));
        if raised == floors || raised.shortage(|profile| existing.of(profile)).is_none() {
            parts.iter_mut().for_each(|part| part.stake.floor = part.minimum);
            floors = raised;
        } else {
            parts.iter_mut().for_each(|part| part.stake.cap = part.stake.floor);
        }
    }
}

/// Divides the slots of each concrete profile, so that no share holds slots that do not exist.
fn cap_by_profile(parts: &mut [Part], existing: &Supply) {
    let mut left = existing.clone();
    let mut profiles: BTreeSet<_> = parts.iter().map(|part| part.profile).collect();
    profiles.remove(&ProfileId::UNKNOWN);
    // The floors of all profiles come first, since they may count on the same "any" slots.
    let floors = parts.iter().filter(|part| part.profile != ProfileId::UNKNOWN);
    let floors = floors.map(|part| (part.profile, part.stake.floor)).collect();
    left.set_aside(&floors, &mut Supply::default());
    for profile in profiles {
        let mut rivals: Vec<_> = parts.iter_mut().filter(|part| part.profile == profile).collect();
        let stakes: Vec<_> = rivals.iter().map(|part| part.stake).collect();
        let floors: usize = stakes.iter().map(|stake| stake.floor).sum();
        let caps = fill(floors + left.fitting(profile), &stakes);
        let extra = caps.iter().sum::<usize>() - floors;
        left.set_aside(&Needs::from_iter([(profile, extra)]), &mut Supply::default());
        rivals.iter_mut().zip(caps).for_each(|(part, cap)| part.stake.cap = cap);
    }
}

#[cfg(test)]
mod tests {
    use super::{Stake, fill};

    #[test]
    fn filling_wastes_nothing_and_no_move_would_be_fairer() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let stake = |_| {
                let floor = if rng.bool() { 0 } else { rng.usize(0..10) };
                Stake { weight: rng.u32(1..6), floor, cap: floor + rng.usize(0..40) }
            };
            let stakes: Vec<_> = (0..4).map(stake).collect();
            let capacity = rng.usize(0..100);
            let shares = fill(capacity, &stakes);

            let sum = |part: fn(&Stake) -> usize| stakes.iter().map(part).sum();
            let usable = capacity.clamp(sum(|stake| stake.floor), sum(|stake| stake.cap));
            assert_eq!(shares.iter().sum::<usize>(), usable, "{stakes:?} of {capacity}");
            for (rich, &has) in stakes.iter().zip(&shares).filter(|(s, has)| **has > s.floor) {
                for (poor, &gets) in stakes.iter().zip(&shares).filter(|(s, has)| **has < s.cap) {
                    let is_fair = has * poor.weight as usize <= (gets + 1) * rich.weight as usize;
                    assert!(is_fair, "{shares:?} for {stakes:?}");
                }
            }
        }
    }
}
