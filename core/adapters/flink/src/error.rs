//! Why a call fails. Java sees each of these as an `IllegalStateException`.

use slotwheel::flink::ConfigError;
use slotwheel::{BuildError, QueueError, RegisterError, ReserveError, TooManyProfiles};

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the slot pool is closed")]
    Closed,
    #[error("the slot pool is unusable after an earlier panic")]
    Poisoned,
    #[error("{0} is out of range")]
    OutOfRange(&'static str),
    #[error("cannot reserve slot {id:032x}: {cause}")]
    Reserve { id: u128, cause: ReserveError },
    #[error("job {0} is not among those that share the cluster")]
    NoSuchJob(i64),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Register(#[from] RegisterError),
    #[error(transparent)]
    Profiles(#[from] TooManyProfiles),
    #[error(transparent)]
    Jni(#[from] jni::errors::Error),
}
