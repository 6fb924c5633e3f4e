//! A check of the sums, for tests.

use std::collections::BTreeMap;

use super::{Books, MemberId, State, Usage, use_of};
use crate::cluster::fleet::{Load, Use, WorkerId};

const USES: [Use; 5] = [Use::Taken, Use::Idle, Use::Claimed, Use::Promised, Use::Cut];

/// Adds up the slots and the collected room anew.
///
/// # Panics
///
/// If a worker is over-committed, or a sum is not as recounted.
pub(in crate::cluster) fn recount(books: &Books) {
    let mut loads = BTreeMap::<WorkerId, [Load; USES.len()]>::new();
    let mut usages = BTreeMap::<MemberId, Usage>::new();
    let mut enter = |worker, of: Use, load: &Load, client: Option<MemberId>| {
        loads.entry(worker).or_default()[of as usize] += load;
        for member in client.into_iter().flat_map(|client| books.members.upwards(client)) {
            usages
                .entry(member)
                .or_default()
                .count(books.fleet[worker].facts().build.amounts(load), true);
        }
    };
    for (_, slot) in books.slots.iter() {
        let client = match slot.state {
            State::Kept(client) | State::Held { client, claim: None, .. } => Some(client),
            _ => None,
        };
        enter(slot.worker, use_of(slot.state), &slot.load, client);
        enter(slot.worker, Use::Cut, &slot.load, None);
    }
    for (_, collection) in books.collections.iter() {
        for (position, piece) in collection.pieces.iter().enumerate() {
            let of = if collection.lacks(position) { Use::Promised } else { Use::Taken };
            enter(piece.worker, of, &piece.load, Some(collection.client));
        }
    }
    let is_same = |one: &Load, other: &Load| one.fits_in(other) && other.fits_in(one);
    for (id, worker) in books.fleet.iter() {
        let (loads, capacity) =
            (loads.remove(&id).unwrap_or_default(), worker.facts().build.capacity());
        assert!(
            USES.iter().zip(&loads).all(|(&of, it)| is_same(worker.load(of), it)),
            "{worker:?}"
        );
        assert!(worker.load(Use::Cut).fits_in(capacity), "{worker:?} is over-committed");
        let is_kept = worker.load(Use::Promised).fits_in(&capacity.less(worker.load(Use::Taken)));
        assert!(is_kept, "{worker:?} cannot keep its promises");
    }
    for member in books.clients.iter().flat_map(|(client, _)| books.members.upwards(client)) {
        let (kept, recounted) =
            (books.members.usage(member), usages.get(&member).cloned().unwrap_or_default());
        assert!(
            kept.slots == recounted.slots && is_same(&kept.amounts, &recounted.amounts),
            "{member:?}"
        );
    }
}
