//! Why a job cannot be resumed.

use super::entry::FORMAT;
use crate::job::failure::SchedulerError;

/// Why a record cannot be read, or a job cannot be resumed from it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// It has no entries, or does not begin with the one that a job writes first.
    #[error("the record has no header: it is empty, or its beginning is cut off")]
    NoHeader,
    /// A later release wrote it.
    #[error("the record has format {found}, and this release reads only format {FORMAT}")]
    #[non_exhaustive]
    Format {
        /// The record's format.
        found: u32,
    },
    /// The host could not decode an entry. If a crash has cut the last one off, the `intact` ones
    /// are a record by themselves.
    #[error("entry {} of the record is cut off or is no entry: {cause}", intact + 1)]
    #[non_exhaustive]
    Unreadable {
        /// How many entries came before it.
        intact: usize,
        /// The host's error.
        cause: String,
    },
    /// An entry's checksum is wrong.
    #[error(
        "entry {} of the record does not follow the one before: entries are missing, repeated, \
         changed or another job's",
        intact + 1
    )]
    #[non_exhaustive]
    Damaged {
        /// How many entries came before it.
        intact: usize,
    },
    /// The name, the vertices or the edges differ, or a parallelism of a batch job does.
    #[error("the record is of another graph, that of the job {job:?}")]
    #[non_exhaustive]
    OtherGraph {
        /// The name of the job that wrote it.
        job: String,
    },
    /// The job has been resumed some 65,000 times, and has no numbers left for its attempts.
    #[error("the job has been resumed too often, and has no numbers left for its attempts")]
    Exhausted,
    /// The scheduler will not run the job, or not as the record has it.
    #[error(transparent)]
    Scheduler(#[from] SchedulerError),
}
