//! Reports: single HTML files with inline SVG, no script, and nothing to fetch.
//!
//! All text passes through `maud`, which escapes it.

mod axis;
mod bench;
mod chart;
mod cost;
mod levels;
mod page;
mod simulation;
pub(crate) mod text;
mod timeline;

pub(crate) use self::bench::bench;
pub(crate) use self::page::Destination;
pub(crate) use self::simulation::{run_section, simulation};
