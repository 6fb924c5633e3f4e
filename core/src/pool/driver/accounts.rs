//! What each client wants and holds.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::Ledger;
use crate::pool::mailbox::ClientId;
use crate::table::ProfileId;

/// One client's figures for one requirement.
#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    pub(super) sufficient: usize,
    pub(super) desired: usize,
    pub(super) waiting: usize,
    pub(super) held: usize,
    /// The parts of `waiting` and of `held` that belong to indefinite requests.
    pub(super) waiting_indefinitely: usize,
    pub(super) held_indefinitely: usize,
    /// How many waiting requests ask for each number of slots above one.
    pub(super) bulks: BTreeMap<usize, usize>,
}

impl Line {
    pub(super) fn demand(&self) -> usize {
        self.desired.max(self.waiting + self.held)
    }

    pub(super) fn add_waiting(&mut self, slots: usize, indefinite: bool) {
        self.waiting += slots;
        self.waiting_indefinitely += if indefinite { slots } else { 0 };
        if slots > 1 {
            *self.bulks.entry(slots).or_default() += 1;
        }
    }

    pub(super) fn remove_waiting(&mut self, slots: usize, indefinite: bool) {
        self.waiting -= slots;
        self.waiting_indefinitely -= if indefinite { slots } else { 0 };
        match self.bulks.get_mut(&slots) {
            Some(1) => drop(self.bulks.remove(&slots)),
            Some(requests) => *requests -= 1,
            None => {}
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Account {
    pub(super) weight: u32,
    /// Only the profiles with some demand.
    pub(super) lines: BTreeMap<ProfileId, Line>,
    pub(super) held: usize,
    /// The client is gone, and the account only waits for its leases.
    is_closed: bool,
}

pub(super) struct Accounts {
    by_client: BTreeMap<ClientId, Account>,
    pub(super) accepting_all: BTreeSet<ClientId>,
}

impl Accounts {
    pub(super) fn new() -> Self {
        let mut accounts = Self { by_client: BTreeMap::new(), accepting_all: BTreeSet::new() };
        accounts.open(ClientId::HOST, 1);
        accounts
    }

    pub(super) fn open(&mut self, client: ClientId, weight: u32) {
        self.by_client.insert(client, Account { weight, ..Account::default() });
    }

    /// Withdraws the client's declarations. Its requests have been ended.
    pub(super) fn close(&mut self, client: ClientId, ledger: &mut Ledger) {
        self.accepting_all.remove(&client);
        let profiles: Vec<_> = self.get(client).lines.keys().copied().collect();
        for profile in profiles {
            self.adjust(client, profile, ledger, |line| (line.sufficient, line.desired) = (0, 0));
        }
        match self.by_client.get_mut(&client) {
            Some(account) if account.held > 0 => account.is_closed = true,
            _ => drop(self.by_client.remove(&client)),
        }
    }

    pub(super) fn get(&self, client: ClientId) -> &Account {
        &self.by_client[&client]
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (ClientId, &Account)> {
        self.by_client.iter().map(|(&client, account)| (client, account))
    }

    pub(super) fn set_accepting_all(&mut self, client: ClientId, accept: bool) {
        match accept {
            true => self.accepting_all.insert(client),
            false => self.accepting_all.remove(&client),
        };
    }

    /// Changes a line, and the sums over it. The ledger has an entry for `profile`.
    pub(super) fn adjust(
        &mut self,
        client: ClientId,
        profile: ProfileId,
        ledger: &mut Ledger,
        change: impl FnOnce(&mut Line),
    ) {
        let account = self.by_client.get_mut(&client).expect("an account outlives its lines");
        let (line, entry) = (account.lines.entry(profile).or_default(), ledger.entry_mut(profile));
        entry.demanded -= line.demand();
        entry.waiting -= line.waiting;
        account.held -= line.held;
        change(line);
        entry.demanded += line.demand();
        entry.waiting += line.waiting;
        account.held += line.held;
        if line.demand() == 0 {
            account.lines.remove(&profile);
        }
        if account.is_closed && account.held == 0 {
            self.by_client.remove(&client);
        }
    }
}
