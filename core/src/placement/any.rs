//! Choosing a strategy at run time, without `dyn`.

use super::by_load::{Packed, Spread};
use super::hint::Hint;
use super::locality::Locality;
use super::strategy::{Attributes, FirstFree, Placement};
use super::view::{FreeSlots, SlotInfo};
use crate::ids::SlotRef;

/// Any one of the built-in strategies, for a host that reads its choice from a configuration.
#[derive(Debug)]
#[non_exhaustive]
pub enum AnyPlacement {
    /// See [`FirstFree`].
    FirstFree(FirstFree),
    /// See [`Locality`].
    Locality(Locality),
    /// See [`Spread`].
    Spread(Spread),
    /// See [`Packed`].
    Packed(Packed),
}

macro_rules! choices {
    ($($name:ident),*) => {$(
        impl From<$name> for AnyPlacement {
            fn from(chosen: $name) -> Self {
                Self::$name(chosen)
            }
        }
    )*};
}

choices!(FirstFree, Locality, Spread, Packed);

macro_rules! forward {
    ($(fn $method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $method(&self, $($argument: $type),*) $(-> $result)? {
            match self {
                Self::FirstFree(chosen) => chosen.$method($($argument),*),
                Self::Locality(chosen) => chosen.$method($($argument),*),
                Self::Spread(chosen) => chosen.$method($($argument),*),
                Self::Packed(chosen) => chosen.$method($($argument),*),
            }
        }
    )*};
}

impl Placement for AnyPlacement {
    forward! {
        fn propose(free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef>;
        fn reads_origin() -> bool;
        fn on_register(worker: usize, attributes: &Attributes);
        fn on_unregister(worker: usize);
        fn on_offer(slot: SlotInfo);
        fn on_acquire(slot: SlotInfo);
        fn on_release(slot: SlotInfo);
        fn on_loss(slot: SlotInfo);
    }
}
