//! Which profiles' figures have changed, so that nobody has to look at the others.

use crate::fit::{ProfileId, ProfileSet};

/// Each of these goes through the changes at its own pace.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) enum Reader {
    Gauges,
    Pressure,
    Shares,
    Shelf,
    Overdue,
    Demand,
    Tidy,
}

#[derive(Default)]
pub(in crate::pool::driver) struct Changes {
    /// Those that no reader has been given yet. So noting one costs the same for any number of them.
    fresh: ProfileSet,
    unread: [ProfileSet; Reader::Tidy as usize + 1],
}

impl Changes {
    #[inline]
    pub(in crate::pool::driver) fn note(&mut self, profile: ProfileId) {
        self.fresh.insert(profile);
    }

    /// The reader takes out what it has dealt with.
    #[inline]
    pub(in crate::pool::driver) fn unread(&mut self, reader: Reader) -> &mut ProfileSet {
        if !self.fresh.is_empty() {
            self.hand_out();
        }
        &mut self.unread[reader as usize]
    }

    fn hand_out(&mut self) {
        self.unread.iter_mut().for_each(|unread| unread.insert_all(&self.fresh));
        self.fresh.clear();
    }
}
