//! Which free slot a request gets.
//!
//! A [`Placement`] proposes and the kernel claims, so a wrong strategy can be slow but cannot
//! hand a slot out twice or lose one. If it proposes nothing, the kernel takes the first free
//! slot. [`Locality`] and [`Previous`] see no more of the pool than yours can. [`Spread`] and [`Packed`]
//! also use private shortcuts, for a request that names no profile and for a job that shrinks.
//!
//! | Strategy | Picks |
//! |---|---|
//! | [`FirstFree`] | whatever is nearest to hand, ignoring the hint |
//! | [`Locality`] | a preferred worker, or else one on its machine |
//! | [`Spread`] | as `Locality`, and otherwise the least used worker |
//! | [`Packed`] | as `Locality`, and otherwise the most used worker |
//! | [`Previous`] | the slot that the request had before, or else what the wrapped strategy picks |
//! | [`AnyPlacement`] | one of the first four, chosen at run time |

mod any;
mod by_load;
mod containers;
mod hint;
mod locality;
mod origin;
mod previous;
mod shortlist;
mod strategy;
mod view;

pub use any::AnyPlacement;
pub use by_load::{Packed, Spread};
pub use containers::{PerWorker, WorkerSet};
pub use hint::Hint;
pub use locality::Locality;
pub use origin::Origin;
pub use previous::Previous;
pub(crate) use shortlist::Shortlist;
pub use strategy::{Attributes, FirstFree, Placement};
pub use view::{Class, FreeSlots, SlotInfo};

/// The placement of a pool that names none. Without a hint it costs what [`FirstFree`] does.
pub type DefaultPlacement = Previous<Locality>;
