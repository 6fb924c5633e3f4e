//! The most slots that can be asked for, so that no sum of them overflows.
//!
//! With 64 bits the ceiling on each count is enough. With 32, a few hundred counts would overflow, so
//! declarations, waiting requests and guarantees each have one on their total too.

/// The most slots that a request, a declaration or a guarantee counts. No pool holds more.
pub(super) const MAX_COUNT: usize = (u32::MAX >> (32 / usize::BITS * 8)) as usize;

/// An eighth of the range, so that the three totals can be added up.
pub(super) const MAX_TOTAL: usize = usize::MAX / 8;

const CAN_FILL_UP: bool = usize::BITS < 64;

/// The most slots that a declaration may count, given what the `others` demand and how many `lines`
/// of demand there are.
///
/// Once the total is used up it still gets a part, or clients that want all there is would shut out
/// the later ones. The parts fall as 1/n, so together they stay below another [`MAX_TOTAL`].
#[inline]
pub(super) fn for_declaration(others: impl FnOnce() -> usize, lines: usize) -> usize {
    match CAN_FILL_UP {
        true => MAX_TOTAL.saturating_sub(others()).clamp(MAX_COUNT / lines.max(1), MAX_COUNT),
        false => MAX_COUNT,
    }
}

/// The most slots that each of so many `requests` may ask for, while so many slots are `waited_for`.
/// They may have half of what is left, so that huge ones do not shut out small ones.
#[inline]
pub(super) fn for_requests(waited_for: usize, requests: usize) -> usize {
    if CAN_FILL_UP { (MAX_TOTAL - waited_for) / 2 / requests } else { usize::MAX }
}
