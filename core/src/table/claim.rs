//! A slot that the caller holds, with all that its release needs to know.

use std::num::NonZero;

use super::class::ClassId;

const MAY_PARK: u64 = 1 << (u32::BITS + u16::BITS);
/// Keeps an `Option<Claim>` to one word.
const PRESENT: NonZero<u64> = NonZero::new(MAY_PARK << 1).unwrap();

/// The cell's index, and above it the class and the two flags. It is one word because a lease that
/// was written in halves and is moved whole would wait for those writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim(NonZero<u64>);

impl Claim {
    #[inline(always)]
    pub(super) fn new(index: u32, class: ClassId, may_park: bool) -> Self {
        let flag = if may_park { MAY_PARK } else { 0 };
        Self(PRESENT | flag | (class.index() as u64) << u32::BITS | u64::from(index))
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u32 {
        self.0.get() as u32
    }

    #[inline(always)]
    pub(crate) fn class(self) -> ClassId {
        ClassId::from_index(usize::from((self.0.get() >> u32::BITS) as u16))
    }

    #[inline(always)]
    pub(super) fn may_park(self) -> bool {
        self.0.get() & MAY_PARK != 0
    }
}
