//! The steps that take several of a job's [`Parts`](super::parts::Parts) along.
//!
//! Each of these calls only those above it, and those in one line do not call each other:
//!
//! | | Sees to |
//! |---|---|
//! | `attempts` | one attempt, from its deployment to its end |
//! | `ending` | the end of the job |
//! | `recovery` | a failure, until its tasks are reset |
//! | `layout`, `schedule` | what the scheduler asks for |
//! | `preemption` | giving up slots for other clients |
//! | `reports`, `requests` | news from the host, and from the pool |
//! | `resume` | taking over from an earlier job |

pub(super) mod attempts;
pub(super) mod ending;
pub(super) mod layout;
pub(super) mod preemption;
pub(super) mod recovery;
pub(super) mod reports;
pub(super) mod requests;
pub(super) mod resume;
pub(super) mod schedule;
