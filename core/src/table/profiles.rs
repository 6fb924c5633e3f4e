//! Interned profiles, so that the data plane compares numbers and hashes nothing.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, iter, mem};

use hashbrown::HashMap;

use crate::Profile;
use crate::fit::{MAX_PROFILES, ProfileId};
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

/// So few profiles are looked through for unused numbers whenever a new one comes.
const FEW: usize = 16;

#[derive(Default)]
struct Numbers {
    by_id: Vec<Arc<Profile>>,
    by_profile: HashMap<Profile, ProfileId>,
    /// The numbers that the last look found unused, the lowest last. Some may be in use again.
    unused: Vec<ProfileId>,
    /// How many the last look found in use.
    used: usize,
}

impl Numbers {
    fn intern(&mut self, profile: Profile) -> Result<ProfileId, TooManyProfiles> {
        if let Some(&id) = self.by_profile.get(&profile) {
            return Ok(id);
        }
        let shared = Arc::new(profile.clone());
        let id = match self.take_unused() {
            Some(id) => {
                self.by_profile.remove(&*mem::replace(&mut self.by_id[id.index()], shared));
                id
            }
            None if self.by_id.len() == MAX_PROFILES => return Err(TooManyProfiles),
            None => {
                self.by_id.push(shared);
                ProfileId(self.by_id.len() as u16 - 1)
            }
        };
        self.by_profile.insert(profile, id);
        Ok(id)
    }

    fn take_unused(&mut self) -> Option<ProfileId> {
        // Handles are only made under the lock or from other handles, so one is the last count.
        let is_unused = |id: &ProfileId| Arc::strong_count(&self.by_id[id.index()]) == 1;
        let known = iter::from_fn(|| self.unused.pop()).find(is_unused);
        // Waiting until the numbers have doubled is what pays for looking through them.
        let len = self.by_id.len();
        if known.is_some() || (FEW..MAX_PROFILES.min(2 * self.used)).contains(&len) {
            return known;
        }
        let concrete = (0..len as u16).rev().map(ProfileId).filter(|id| id.is_concrete());
        self.unused.extend(concrete.filter(is_unused));
        self.used = len - self.unused.len();
        self.unused.pop()
    }
}

pub(crate) struct Profiles {
    pool: u32,
    numbers: Mutex<Numbers>,
    kept: OnceLock<Vec<ProfileRef>>,
}

impl Profiles {
    pub(super) fn new(pool: u32) -> Self {
        let mut numbers = Numbers::default();
        for (profile, id) in
            [(Profile::Unknown, ProfileId::UNKNOWN), (Profile::Any, ProfileId::ANY)]
        {
            assert_eq!(numbers.intern(profile), Ok(id));
        }
        Self { pool, numbers: Mutex::new(numbers), kept: OnceLock::new() }
    }

    /// Keeps `profiles` in use for good. Only the first call counts.
    pub(crate) fn keep(&self, profiles: impl Iterator<Item = ProfileRef>) {
        self.kept.get_or_init(|| profiles.collect());
    }

    pub(crate) fn intern(&self, profile: Profile) -> Result<ProfileRef, TooManyProfiles> {
        let mut numbers = lock(&self.numbers);
        let id = numbers.intern(profile)?;
        Ok(self.handle(id, &numbers))
    }

    /// The profile numbered `id`, which something must be keeping in use.
    pub(crate) fn get(&self, id: ProfileId) -> ProfileRef {
        self.handle(id, &lock(&self.numbers))
    }

    fn handle(&self, id: ProfileId, numbers: &Numbers) -> ProfileRef {
        ProfileRef { pool: self.pool, id, profile: Arc::clone(&numbers.by_id[id.index()]) }
    }
}
