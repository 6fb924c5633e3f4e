//! Collections that are indexed by a profile's number.

use std::{iter, mem};

use super::rule::{MAX_PROFILES, ProfileId};

/// A set of profiles. No call costs more for the profiles that are not in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProfileSet {
    /// One bit for each word that is not zero.
    occupied: u32,
    words: [u64; Self::WORDS],
}

const _: () = assert!(ProfileSet::WORDS <= u32::BITS as usize);

impl ProfileSet {
    pub(crate) const WORDS: usize = MAX_PROFILES.div_ceil(64);

    /// The word that `profile` is in, and its bit there.
    #[inline]
    pub(crate) fn locate(profile: ProfileId) -> (usize, u64) {
        (profile.index() % MAX_PROFILES / 64, 1 << (profile.0 % 64))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    #[inline]
    pub(crate) fn contains(&self, profile: ProfileId) -> bool {
        let (word, bit) = Self::locate(profile);
        self.words[word] & bit != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, profile: ProfileId) {
        let (word, bit) = Self::locate(profile);
        self.insert_word(word, bit);
    }

    /// Inserts the profiles that [`locate`](Self::locate) puts at `bits`, which is not zero.
    #[inline]
    pub(crate) fn insert_word(&mut self, word: usize, bits: u64) {
        self.words[word] |= bits;
        self.occupied |= 1 << word;
    }

    /// Whether `profile` was present.
    #[inline]
    pub(crate) fn remove(&mut self, profile: ProfileId) -> bool {
        let (word, bit) = Self::locate(profile);
        let before = self.words[word];
        self.words[word] &= !bit;
        if before == bit {
            self.occupied &= !(1 << word);
        }
        before & bit != 0
    }

    #[inline]
    pub(crate) fn set(&mut self, profile: ProfileId, is_member: bool) {
        if is_member {
            self.insert(profile);
        } else {
            self.remove(profile);
        }
    }

    #[inline]
    pub(crate) fn insert_all(&mut self, other: &Self) {
        bits(other.occupied.into()).for_each(|word| self.insert_word(word, other.words[word]));
    }

    /// Empties it into each of `others`.
    pub(crate) fn move_to(&mut self, others: &mut [Self]) {
        for word in bits(mem::take(&mut self.occupied).into()) {
            let members = mem::take(&mut self.words[word]);
            others.iter_mut().for_each(|other| other.insert_word(word, members));
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        bits(self.occupied.into()).for_each(|word| self.words[word] = 0);
        self.occupied = 0;
    }

    /// The member with the highest number. So "any" and then "unknown" come last.
    #[inline]
    pub(crate) fn last(&self) -> Option<ProfileId> {
        let word = self.occupied.checked_ilog2()?;
        Some(ProfileId((64 * word + self.words[word as usize].ilog2()) as u16))
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<ProfileId> {
        self.last().inspect(|&profile| _ = self.remove(profile))
    }

    /// Lowest first.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = ProfileId> {
        bits(self.occupied.into()).flat_map(|word| {
            bits(self.words[word]).map(move |bit| ProfileId((64 * word + bit) as u16))
        })
    }
}

/// The positions of the bits that are set.
#[inline]
fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let position = std::num::NonZero::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(position as usize)
    })
}

/// A value for each profile, at first the default. It takes room up to the highest one in use.
#[derive(Clone, Debug, Default)]
pub(crate) struct PerProfile<T>(Vec<T>);

impl<T: Default> PerProfile<T> {
    #[inline]
    pub(crate) fn get(&self, profile: ProfileId) -> Option<&T> {
        self.0.get(profile.index())
    }

    #[inline]
    pub(crate) fn of(&self, profile: ProfileId) -> T
    where
        T: Copy,
    {
        self.get(profile).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, profile: ProfileId) -> &mut T {
        if self.0.len() <= profile.index() {
            self.grow_to(profile);
        }
        &mut self.0[profile.index()]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ProfileId, &T)> {
        (0..).map(ProfileId).zip(&self.0)
    }

    #[cold]
    fn grow_to(&mut self, profile: ProfileId) {
        self.0.resize_with(profile.index() + 1, T::default);
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::{ProfileId, ProfileSet};

    #[test]
    fn agrees_with_a_tree() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut set, mut model) = (ProfileSet::default(), BTreeSet::new());
        for _ in 0..5000 {
            let profile = ProfileId(rng.choice([0, 1, 63, 64, 65, 500, 1023]).unwrap());
            match rng.u8(..4) {
                0 => assert_eq!(set.remove(profile), model.remove(&profile)),
                1 => assert_eq!(set.pop(), model.pop_last()),
                _ => {
                    set.insert(profile);
                    model.insert(profile);
                }
            }
            assert!(set.iter().eq(model.iter().copied()));
            assert_eq!(set.is_empty(), model.is_empty());
        }
    }
}
