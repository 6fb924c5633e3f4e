//! A slot that the caller holds, with all that its release needs to know.

use std::num::NonZero;

use super::class::ClassId;

const MAY_PARK: u32 = 1 << u16::BITS;
/// Lets an `Option<Claim>` travel in two registers.
const PRESENT: NonZero<u32> = NonZero::new(MAY_PARK << 1).unwrap();

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    index: u32,
    /// The class, and the two flags.
    bits: NonZero<u32>,
}

impl Claim {
    #[inline(always)]
    pub(super) fn new(index: u32, class: ClassId, may_park: bool) -> Self {
        Self { index, bits: PRESENT | class.index() as u32 | if may_park { MAY_PARK } else { 0 } }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u32 {
        self.index
    }

    #[inline(always)]
    pub(crate) fn class(self) -> ClassId {
        ClassId::from_index(usize::from(self.bits.get() as u16))
    }

    #[inline(always)]
    pub(super) fn may_park(self) -> bool {
        self.bits.get() & MAY_PARK != 0
    }
}
