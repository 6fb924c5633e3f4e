//! Files as they lie on disk: compressed, zipped, or cut into parts.

mod blocks;
mod packed;
pub(crate) mod parts;

pub(super) use self::packed::{Plain, Unpacker};
