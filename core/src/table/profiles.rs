//! Interned profiles, so that the data plane compares numbers and hashes nothing.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::class::ProfileId;
use super::geometry::MAX_PROFILES;
use crate::Profile;
use crate::sync::{Mutex, OnceLock, lock};

/// A [`Profile`] as one pool knows it, from [`Pool::profile`](crate::Pool::profile).
///
/// Make it once and keep it: making one takes a lock, and using one is free.
#[derive(Clone)]
pub struct ProfileRef {
    pub(crate) pool: u32,
    pub(crate) id: ProfileId,
    /// While a clone of this exists, `id` is not reused.
    profile: Arc<Profile>,
}

impl Deref for ProfileRef {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl PartialEq for ProfileRef {
    fn eq(&self, other: &Self) -> bool {
        (self.pool, self.id) == (other.pool, other.id)
    }
}

impl Eq for ProfileRef {}

impl Hash for ProfileRef {
    fn hash<S: Hasher>(&self, state: &mut S) {
        self.id.hash(state);
    }
}

impl fmt::Debug for ProfileRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ProfileRef({self})")
    }
}

impl fmt::Display for ProfileRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.profile.fmt(f)
    }
}

/// The pool cannot tell any more profiles apart. A profile stops counting once no slot, request,
/// demand, timeout or [`ProfileRef`] refers to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("more than {MAX_PROFILES} profiles are in use at once")]
#[non_exhaustive]
pub struct TooManyProfiles;

pub(crate) struct Profiles {
    pool: u32,
    by_id: Mutex<Vec<Arc<Profile>>>,
    kept: OnceLock<Vec<ProfileRef>>,
}

impl Profiles {
    pub(super) fn new(pool: u32) -> Self {
        let by_id = Mutex::new(vec![Arc::new(Profile::Unknown), Arc::new(Profile::Any)]);
        Self { pool, by_id, kept: OnceLock::new() }
    }

    /// Keeps `profiles` in use for good. Only the first call counts.
    pub(crate) fn keep(&self, profiles: impl Iterator<Item = ProfileRef>) {
        self.kept.get_or_init(|| profiles.collect());
    }

    pub(crate) fn intern(&self, profile: Profile) -> Result<ProfileRef, TooManyProfiles> {
        let mut by_id = lock(&self.by_id);
        if let Some(index) = by_id.iter().position(|known| **known == profile) {
            return Ok(self.handle(index, &by_id));
        }
        // Handles are only made under this lock or from other handles, so one is the last count.
        let is_unused = |&index: &usize| Arc::strong_count(&by_id[index]) == 1;
        let index = match (ProfileId::ANY.index() + 1..by_id.len()).find(is_unused) {
            Some(index) => {
                by_id[index] = Arc::new(profile);
                index
            }
            None if by_id.len() == MAX_PROFILES => return Err(TooManyProfiles),
            None => {
                by_id.push(Arc::new(profile));
                by_id.len() - 1
            }
        };
        Ok(self.handle(index, &by_id))
    }

    /// The profile numbered `id`, which something must be keeping in use.
    pub(crate) fn get(&self, id: ProfileId) -> ProfileRef {
        self.handle(id.index(), &lock(&self.by_id))
    }

    fn handle(&self, index: usize, by_id: &[Arc<Profile>]) -> ProfileRef {
        let profile = Arc::clone(&by_id[index]);
        ProfileRef { pool: self.pool, id: ProfileId(index as u16), profile }
    }
}
