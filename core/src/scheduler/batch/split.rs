//! Cutting a row of weights into contiguous ranges of about equal weight.

use std::ops::{Range, RangeInclusive};

/// Where part number `part` begins when `0..len` is cut into `parts` nearly equal ones.
pub(super) fn even_cut(len: u64, parts: u64, part: u64) -> u64 {
    (u128::from(len) * u128::from(part) / u128::from(parts)) as u64
}

/// Ranges that weigh at most `limit` where they can, but whose number lies within `counts`.
///
/// There must be at least as many weights as the smallest count.
pub(super) fn split(weights: &[u64], limit: u64, counts: RangeInclusive<u32>) -> Vec<Range<usize>> {
    let (fewest, most) = (*counts.start() as usize, *counts.end() as usize);
    let count = |limit| pack(weights, limit).count();
    let ranges: Vec<_> = match count(limit) {
        too_many if too_many > most => {
            let total = weights.iter().copied().fold(0, u64::saturating_add);
            pack(weights, first(limit..=total, |limit| count(limit) <= most)).collect()
        }
        too_few if too_few < fewest => {
            let floor = weights.iter().copied().fold(limit, u64::min);
            if count(floor) < fewest {
                (0..weights.len()).map(|index| index..index + 1).collect()
            } else {
                // The lowest limit that gives the same count leaves the ranges most alike.
                let highest = first(floor..=limit, |limit| count(limit) < fewest) - 1;
                let reached = count(highest);
                pack(weights, first(floor..=highest, |limit| count(limit) <= reached)).collect()
            }
        }
        _ => pack(weights, limit).collect(),
    };
    if (fewest..=most).contains(&ranges.len()) {
        return ranges;
    }
    let (len, parts) = (weights.len() as u64, weights.len().min(most) as u64);
    let cut = |part| even_cut(len, parts, part) as usize;
    (0..parts).map(|part| cut(part)..cut(part + 1)).collect()
}

/// Extends each range while it weighs at most `limit`. A range has at least one item.
fn pack(weights: &[u64], limit: u64) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (&head, tail) = weights[start..].split_first()?;
        let mut sum = head;
        let fits = |weight: &&u64| {
            sum = sum.saturating_add(**weight);
            sum <= limit
        };
        let range = start..start + 1 + tail.iter().take_while(fits).count();
        start = range.end;
        Some(range)
    })
}

/// The lowest of `limits` that is `enough`, which the highest is, and all between them are.
fn first(limits: RangeInclusive<u64>, enough: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = limits.into_inner();
    while low < high {
        let middle = low.midpoint(high);
        if enough(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
