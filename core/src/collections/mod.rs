//! Containers that never pause to rehash or to move their items, and that give memory back.

mod front_set;
mod slab;
mod tournament;
mod worklist;

pub(crate) use front_set::FrontSet;
pub(crate) use slab::{Id, IdMap, Slab, id};
pub(crate) use tournament::Tournament;
pub(crate) use worklist::Worklist;
