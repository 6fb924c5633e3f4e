//! What a job writes down as it goes, so that another can take over after a crash.
//!
//! The `recorder` writes the `entry`s, `read` adds them up, and a `replay` holds a resumed job's
//! scheduler to what they decided. `reopen` works out what must run again.

mod entry;
mod error;
mod read;
mod recorder;
mod reopen;
mod replay;

pub use entry::RecordEntry;
pub use error::RecordError;
pub use read::Record;
pub(super) use recorder::Recorder;
pub(super) use reopen::tasks_to_reopen;
pub(super) use replay::Replay;
