//! The strategy that keeps scarce resources usable.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::{BestFit, WorkerChoice};
use crate::cluster::fleet::{Need, Proposal, Resource, Room, Rooms};

/// A slot is tried in this many rooms at most, the fullest first.
const MOST_ROOMS: usize = 2048;
/// The mix has this many shapes at most, the most common.
const MOST_SHAPES: usize = 256;
/// When this many slots have been asked for, the counts are halved, so the mix follows a changing load.
const MEMORY: u64 = 1 << 15;
/// The scores of this many rooms are kept at most.
const MOST_SCORES: usize = 1 << 18;

/// Cuts a slot where that strands least of the scarce resources, for the mix of shapes asked for so far.
///
/// A GPU is *stranded* if the slots to come cannot use it: what is left of it is too small, or its worker
/// lacks the cpu, the memory or the label. Scarce are the devices and extras in the mix, or else cpu and
/// heap. Three quarters of a room's score are what one more slot of a shape could not use, as in "Beware
/// of Fragmentation" (Weng and others, USENIX ATC 2023). The rest is what is left when no more of that shape
/// fit. Both are counted in slots of that shape.
///
/// Unlike the other strategies it looks at each distinct room that fits, up to 2,048.
#[derive(Clone, Debug, Default)]
pub struct Unstranded {
    counts: BTreeMap<Need, u64>,
    asked: u64,
    /// The mix is renewed when `asked` gets here. In between, scores can be reused.
    renew_at: u64,
    mix: Vec<(Need, f64)>,
    scarce: BTreeSet<Resource>,
    /// By fingerprint.
    scores: HashMap<u64, f64>,
}

impl Unstranded {
    /// One that has seen no request yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn renew(&mut self) {
        let mut common = Vec::from_iter(std::mem::take(&mut self.counts));
        common.sort_by_key(|&(_, count)| Reverse(count));
        self.mix =
            common.iter().take(MOST_SHAPES).map(|(need, it)| (need.clone(), *it as f64)).collect();
        let divisor = if self.asked >= MEMORY { 2 } else { 1 };
        let remembered = common.into_iter().map(|(need, count)| (need, count / divisor));
        self.counts = remembered.filter(|it| it.1 > 0).take(4 * MOST_SHAPES).collect();
        self.asked /= divisor;
        self.renew_at = self.asked + self.asked / 16;

        let wanted = self.mix.iter().flat_map(|(need, _)| need.amounts());
        self.scarce = wanted.map(|it| it.0).filter(|it| it.is_named()).collect();
        if self.scarce.is_empty() {
            self.scarce = [Resource::CPU, Resource::HEAP].into();
        }
        self.scores.clear();
    }

    fn score(&mut self, room: &Room<'_>) -> f64 {
        let Self { mix, scarce, scores, .. } = self;
        if scores.len() >= MOST_SCORES {
            scores.clear();
        }
        *scores.entry(room.fingerprint()).or_insert_with(|| {
            let for_shape = |(need, weight): &(Need, f64)| {
                let copies = room.copies(need);
                let of = |&resource: &_| stranded(room, need, copies, resource);
                weight * scarce.iter().map(of).sum::<f64>()
            };
            mix.iter().map(for_shape).sum()
        })
    }
}

/// What slots of one shape, of which so many `copies` fit, would leave unused. It is counted in such slots.
fn stranded(room: &Room<'_>, need: &Need, copies: u64, resource: Resource) -> f64 {
    let (free, amount @ 1..) = (room.free(resource), room.taken_by(need, resource)) else {
        return 0.0;
    };
    let each = room.share_taken_by(need, resource);
    let too_small = room.devices(resource).iter().filter(|&&free| Some(free) < each);
    let by_one = if copies == 0 { free } else { too_small.sum() };
    (0.75 * by_one as f64 + 0.25 * (free - copies * amount) as f64) / amount as f64
}

impl WorkerChoice for Unstranded {
    fn rank(&self, room: &Room<'_>) -> u128 {
        BestFit.rank(room)
    }

    fn propose(&mut self, need: &Need, rooms: Rooms<'_>) -> Option<Proposal> {
        let mut best: Option<(f64, Proposal)> = None;
        for room in rooms.take(MOST_ROOMS) {
            let before = self.score(&room);
            for way in room.ways(need) {
                let more = self.score(&room.after(&way)) - before;
                // Rounding must not decide between rooms that score the same.
                if best.as_ref().is_none_or(|(least, _)| more < least - 1e-9) {
                    best = Some((more, way));
                }
            }
        }
        best.map(|(_, way)| way)
    }

    fn on_request(&mut self, need: &Need, slots: usize) {
        let slots = MEMORY.min(slots as u64);
        *self.counts.entry(need.clone()).or_default() += slots;
        self.asked += slots;
        if self.asked >= self.renew_at {
            self.renew();
        }
    }
}
