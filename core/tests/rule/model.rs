//! The rule as the manual states it, worked out from nothing each time, one slot at a time.

use std::cmp::Reverse;

/// Profiles are numbered: these two, and then the concrete ones.
pub(crate) const UNKNOWN: usize = 0;
pub(crate) const ANY: usize = 1;
pub(crate) const PROFILES: usize = 5;

pub(crate) type Counts = [usize; PROFILES];

pub(crate) fn fits(own: usize, requirement: usize) -> bool {
    own == ANY || requirement == UNKNOWN || own == requirement
}

/// A client that has declared.
#[derive(Clone, Debug, Default)]
pub(crate) struct Party {
    pub(crate) weight: usize,
    pub(crate) sufficient: Counts,
    pub(crate) desired: Counts,
    pub(crate) held: Counts,
}

/// Slots for each unit of weight. No weight is above 4.
pub(crate) fn level(slots: usize, weight: usize) -> usize {
    slots * 12 / weight
}

/// Hall's condition: each set of requirements has enough slots that fit one of them.
fn can_serve(slots: &Counts, shares: &[Counts]) -> bool {
    (1..1 << PROFILES).all(|set: usize| {
        let members = || (0..PROFILES).filter(move |profile| set >> profile & 1 == 1);
        let wanted = members().flat_map(|profile| shares.iter().map(move |share| share[profile]));
        let fitting = (ANY..PROFILES).filter(|&own| members().any(|profile| fits(own, profile)));
        wanted.sum::<usize>() <= fitting.map(|own| slots[own]).sum()
    })
}

/// What each party holds of its minimum, and then the rest of it for each that it fits for, by age.
pub(crate) fn minimums(slots: &Counts, parties: &[Party]) -> (Vec<Counts>, Vec<bool>) {
    let kept = |party: &Party| std::array::from_fn(|p| party.held[p].min(party.sufficient[p]));
    let mut shares = Vec::from_iter(parties.iter().map(kept));
    let admit = |(number, party): (usize, &Party)| {
        shares[number] = party.sufficient;
        let is_admitted = can_serve(slots, &shares);
        if !is_admitted {
            shares[number] = kept(party);
        }
        is_admitted
    };
    let admitted = parties.iter().enumerate().map(admit).collect();
    (shares, admitted)
}

/// The shares of `parties`, which are in order of age.
pub(crate) fn shares(slots: &Counts, parties: &[Party]) -> Vec<Counts> {
    let (mut shares, admitted) = minimums(slots, parties);
    loop {
        let mut lines = Vec::new();
        for (number, party) in parties.iter().enumerate().filter(|&(number, _)| admitted[number]) {
            for profile in (0..PROFILES).filter(|&p| shares[number][p] < party.desired[p]) {
                let share = shares[number][profile];
                let is_unheld = party.held[profile] <= share;
                lines.push((level(share, party.weight), is_unheld, number, Reverse(profile)));
            }
        }
        lines.sort();
        let takes_one = |&(_, _, number, Reverse(profile)): &(_, _, usize, Reverse<usize>)| {
            shares[number][profile] += 1;
            let fits = can_serve(slots, &shares);
            shares[number][profile] -= usize::from(!fits);
            fits
        };
        if !lines.iter().any(takes_one) {
            return shares;
        }
    }
}
