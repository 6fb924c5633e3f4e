//! Containers that never pause to rehash or to move their items, and that give memory back.

mod front_set;
mod slab;
mod tournament;
mod worklist;

pub(super) use front_set::FrontSet;
pub(super) use slab::{Id, IdMap, Slab, id};
pub(super) use tournament::Tournament;
pub(super) use worklist::Worklist;
