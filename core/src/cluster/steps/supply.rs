//! Default slots for a pool that divides them itself.

use super::{Parts, cutting, plan};
use crate::Profile;
use crate::cluster::books::{SlotId, State};
use crate::cluster::choice::WorkerChoice;
use crate::cluster::fleet::Tier;
use crate::cluster::link::Setup;

/// Offers up to so many `slots`, and says how many the pool has taken.
pub(in crate::cluster) fn offer<S: Setup>(parts: &mut Parts<S>, slots: usize) -> usize {
    let unknown = parts.link.pool.profile(Profile::Unknown).expect("every pool has it");
    let shape = parts.books.shapes.open(&unknown, &mut parts.books.fleet);
    let need = parts.books.shapes[shape].need().expect("a default slot names no resource").clone();
    // Those of one worker are offered together, so that they lie side by side. But a strategy that ranks
    // the worker anew with each slot is choosing one by one.
    let (mut batch, mut last, mut taken) = (Vec::<SlotId>::new(), None, 0);
    loop {
        parts.books.fleet.relist(|room| parts.choice.rank(room));
        let choose =
            || plan::choose(&parts.books, &mut parts.choice, (shape, &need, Tier::Uncut), |_| true);
        let piece = (taken + batch.len() < slots).then(choose).flatten();
        let place = piece.as_ref().map(|it| {
            (it.worker, parts.choice.rank(&parts.books.fleet[it.worker].room(Tier::Uncut)))
        });
        let worker = batch.first().map(|&slot| parts.books.slots[slot].worker);
        match (piece, worker) {
            (Some(piece), _) if worker.is_none() || place == last => {
                batch.push(cutting::add(parts, piece, State::Pooled));
                last = place;
            }
            (_, None) => return taken,
            (_, Some(worker)) => {
                let (offered, accepted) = (batch.len(), cutting::offer(parts, &batch));
                taken += accepted;
                batch.clear();
                if accepted < offered
                    && parts.books.fleet.get(worker).is_some_and(|it| it.is_open())
                {
                    return taken;
                }
            }
        }
    }
}
