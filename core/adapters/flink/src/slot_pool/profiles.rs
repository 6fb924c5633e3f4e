//! Flink's resource profiles, which Java has numbered, as the kernel's.
//!
//! Whether a slot fits depends only on which profiles are equal. So a concrete profile is just its
//! number here, and Flink's decimal amounts are never rounded.

use hashbrown::HashMap;
use slotwheel::{Profile, ProfileRef, Resources, TooManyProfiles};

pub(crate) type ProfileNumber = u32;

pub(crate) const UNKNOWN: ProfileNumber = 0;
pub(crate) const ANY: ProfileNumber = 1;

#[derive(Default)]
pub(crate) struct Profiles {
    interned: HashMap<ProfileNumber, ProfileRef>,
    numbers: HashMap<Profile, ProfileNumber>,
}

impl Profiles {
    pub(crate) fn get(
        &mut self,
        number: ProfileNumber,
        intern: impl Fn(Profile) -> Result<ProfileRef, TooManyProfiles>,
    ) -> Result<&ProfileRef, TooManyProfiles> {
        if !self.interned.contains_key(&number) {
            let profile = match number {
                UNKNOWN => Profile::Unknown,
                ANY => Profile::Any,
                _ => Resources::new().with_extra("flink-profile", number.into()).into(),
            };
            let interned = intern(profile.clone()).or_else(|_| {
                // This cache may be all that keeps some profiles in use.
                self.interned.clear();
                intern(profile.clone())
            })?;
            self.interned.insert(number, interned);
            self.numbers.insert(profile, number);
        }
        Ok(&self.interned[&number])
    }

    pub(crate) fn number_of(&self, profile: &Profile) -> ProfileNumber {
        match profile {
            // The kernel books slots to this one unasked.
            Profile::Any => ANY,
            _ => self.numbers[profile],
        }
    }
}
