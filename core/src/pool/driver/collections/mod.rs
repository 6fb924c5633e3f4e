//! Containers that never pause to rehash or to move their items, and that give memory back.

mod slab;
mod tournament;

pub(super) use slab::{Id, IdMap, Slab, id};
pub(super) use tournament::Tournament;
