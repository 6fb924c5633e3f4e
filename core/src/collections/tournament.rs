//! The least of the keys that some profiles have.

use crate::fit::ProfileId;

/// A binary tree over the profiles' numbers, in which each node names the winner below it.
pub(crate) struct Tournament<K> {
    /// As many as a power of two.
    keys: Vec<Option<K>>,
    /// The root is at 1, and the leaves begin at `keys.len()`.
    winners: Vec<u16>,
}

impl<K: Ord + Copy> Tournament<K> {
    #[inline]
    pub(crate) fn least(&self) -> Option<(K, ProfileId)> {
        let winner = *self.winners.get(1)?;
        Some((self.keys[usize::from(winner)]?, ProfileId(winner)))
    }

    #[inline]
    pub(crate) fn set(&mut self, profile: ProfileId, key: Option<K>) {
        if self.keys.get(profile.index()).copied().flatten() != key {
            self.change(profile, key);
        }
    }

    fn change(&mut self, profile: ProfileId, key: Option<K>) {
        if self.keys.len() <= profile.index() {
            self.grow(profile);
        }
        self.keys[profile.index()] = key;
        let mut node = (self.keys.len() + profile.index()) / 2;
        while node > 0 {
            let before = self.winners[node];
            if self.play(node) == before && before != profile.0 {
                return;
            }
            node /= 2;
        }
    }

    #[inline]
    fn play(&mut self, node: usize) -> u16 {
        let (left, right) = (self.winners[2 * node], self.winners[2 * node + 1]);
        self.winners[node] = match (&self.keys[usize::from(left)], &self.keys[usize::from(right)]) {
            (Some(left_key), Some(right_key)) if right_key < left_key => right,
            (Some(_), _) => left,
            (None, _) => right,
        };
        self.winners[node]
    }

    #[cold]
    fn grow(&mut self, profile: ProfileId) {
        let len = (profile.index() + 1).next_power_of_two();
        self.keys.resize(len, None);
        self.winners = (0..len as u16).chain(0..len as u16).collect();
        (1..len).rev().for_each(|node| _ = self.play(node));
    }
}

impl<K> Default for Tournament<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), winners: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::{ProfileId, Tournament};

    #[test]
    fn finds_the_least_key_as_it_grows() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut tournament, mut keys) = (Tournament::default(), [None; 40]);
        for step in 0..4000 {
            let (profile, key) = (rng.u16(..=step / 100), rng.bool().then(|| rng.u8(..20)));
            tournament.set(ProfileId(profile), key);
            keys[usize::from(profile)] = key;
            let present = (0..).zip(keys).filter_map(|(id, key)| Some((key?, ProfileId(id))));
            assert_eq!(tournament.least(), present.min());
        }
    }
}
