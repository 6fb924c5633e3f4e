//! Which profiles' figures have changed, so that nobody has to look at the others.

use crate::fit::{ProfileId, ProfileSet};

/// Each of these goes through the changes at its own pace.
#[derive(Clone, Copy, Debug)]
pub(in crate::pool::driver) enum Reader {
    // These three only hear of changes to the slots that exist or are attainable.
    Gauges,
    Shares,
    Shelf,
    Pressure,
    Overdue,
    Awaited,
    Demand,
    Tidy,
}

const SUPPLY_READERS: usize = Reader::Pressure as usize;

#[derive(Default)]
pub(in crate::pool::driver) struct Changes {
    /// Those that no reader has been given yet, so that noting one is a single step.
    fresh: ProfileSet,
    fresh_supply: ProfileSet,
    unread: [ProfileSet; Reader::Tidy as usize + 1],
}

impl Changes {
    #[inline]
    pub(in crate::pool::driver) fn note(&mut self, profile: ProfileId) {
        self.fresh.insert(profile);
    }

    /// Notes a change to how many slots of `own` exist, or are attainable.
    #[inline]
    pub(super) fn note_supply(&mut self, own: ProfileId) {
        self.fresh_supply.insert(own);
    }

    /// The reader takes out what it has dealt with.
    #[inline]
    pub(in crate::pool::driver) fn unread(&mut self, reader: Reader) -> &mut ProfileSet {
        let (for_supply, for_all) = self.unread.split_at_mut(SUPPLY_READERS);
        let (fresh, readers) = match (reader as usize) < SUPPLY_READERS {
            true => (&mut self.fresh_supply, for_supply),
            false => (&mut self.fresh, for_all),
        };
        if !fresh.is_empty() {
            fresh.move_to(readers);
        }
        &mut self.unread[reader as usize]
    }
}
