//! The clients, each with a line for every profile that it has some demand for.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use smallvec::SmallVec;

use super::ledger::Ledger;
use super::line::Line;
use super::rank::{Level, Rank};
use crate::fit::ProfileId;
use crate::pool::driver::collections::{Slab, id};
use crate::pool::mailbox::ClientId;

id! {
    /// A client, for as long as it is open or has a line.
    AccountId
}

id! {
    /// One client's figures for one requirement.
    LineId
}

/// A new client counts as served this many grants ago. So it goes before those that have just been
/// served, but an endless stream of newcomers cannot keep an older client waiting.
const HEAD_START: u64 = 1024;

#[derive(Debug)]
pub(super) struct Account {
    pub(super) client: ClientId,
    pub(super) weight: u32,
    pub(super) has_declared: bool,
    /// Whether it gives back, within its share too, the slots that only others are fussy about.
    pub(super) swaps: bool,
    /// Whether its minimum fits into the pool, beside those of older clients.
    pub(super) is_admitted: bool,
    is_open: bool,
    /// By rising profile.
    lines: SmallVec<[(ProfileId, LineId); 2]>,
    /// The number of its last grant, of any profile.
    served: u64,
}

struct Entry {
    account: AccountId,
    profile: ProfileId,
    line: Line,
    /// The number of its last grant.
    served: u64,
    is_changed: bool,
}

pub(super) struct Accounts {
    accounts: Slab<AccountId, Account>,
    /// Those that are open.
    by_client: BTreeMap<ClientId, AccountId>,
    lines: Slab<LineId, Entry>,
    changed: VecDeque<LineId>,
    /// Grants are numbered from `HEAD_START` on.
    last_grant: u64,
}

impl Accounts {
    pub(super) fn new() -> Self {
        let (accounts, by_client, lines, changed) = Default::default();
        Self { accounts, by_client, lines, changed, last_grant: HEAD_START }
    }

    pub(super) fn open(&mut self, client: ClientId, weight: u32) -> AccountId {
        let account = self.accounts.insert(Account {
            client,
            weight,
            has_declared: false,
            swaps: false,
            is_admitted: true,
            is_open: true,
            lines: SmallVec::new(),
            served: self.last_grant - HEAD_START,
        });
        self.by_client.insert(client, account);
        account
    }

    /// Withdraws the client's declarations. The account stays until its last line has gone.
    pub(super) fn close(&mut self, account: AccountId, ledger: &mut Ledger) {
        for (_, line) in self.accounts[account].lines.clone() {
            self.change(line, ledger, |line| line.declare(0, 0));
        }
        let entry = &mut self.accounts[account];
        (entry.is_open, entry.has_declared, entry.swaps) = (false, false, false);
        self.by_client.remove(&entry.client);
        self.remove_if_unused(account);
    }

    #[inline]
    pub(super) fn find(&self, client: ClientId) -> Option<AccountId> {
        self.by_client.get(&client).copied()
    }

    /// The open ones, oldest first.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = AccountId> {
        self.by_client.values().copied()
    }

    #[inline]
    pub(super) fn get(&self, account: AccountId) -> &Account {
        &self.accounts[account]
    }

    #[inline]
    pub(super) fn is_open(&self, account: AccountId) -> bool {
        self.accounts[account].is_open
    }

    pub(super) fn note_declared(&mut self, account: AccountId) {
        if !mem::replace(&mut self.accounts[account].has_declared, true) {
            self.note_all_changed(account);
        }
    }

    pub(super) fn note_swaps(&mut self, account: AccountId) {
        self.accounts[account].swaps = true;
    }

    pub(super) fn set_admitted(&mut self, account: AccountId, is_admitted: bool) {
        self.accounts[account].is_admitted = is_admitted;
        self.note_all_changed(account);
    }

    #[inline]
    pub(super) fn lines_of(&self, account: AccountId) -> &[(ProfileId, LineId)] {
        &self.accounts[account].lines
    }

    #[inline]
    pub(super) fn find_line(&self, account: AccountId, profile: ProfileId) -> Option<LineId> {
        let lines = self.lines_of(account);
        Some(lines[lines.binary_search_by_key(&profile, |entry| entry.0).ok()?].1)
    }

    /// The caller goes on to change the line. The ledger has an entry for `profile`.
    pub(super) fn open_line(
        &mut self,
        account: AccountId,
        profile: ProfileId,
        ledger: &mut Ledger,
    ) -> LineId {
        let Account { lines, served, .. } = &mut self.accounts[account];
        match lines.binary_search_by_key(&profile, |entry| entry.0) {
            Ok(position) => lines[position].1,
            Err(position) => {
                let (line, served) = (Line::default(), *served);
                let id =
                    self.lines.insert(Entry { account, profile, line, served, is_changed: false });
                lines.insert(position, (profile, id));
                ledger.add_line(profile);
                id
            }
        }
    }

    /// The line has no demand, and is not among the changed ones.
    pub(super) fn remove_line(&mut self, line: LineId, ledger: &mut Ledger) {
        let Entry { account, profile, .. } = self.lines.remove(line);
        let lines = &mut self.accounts[account].lines;
        lines.remove(lines.partition_point(|entry| entry.0 < profile));
        ledger.remove_line(profile);
        self.remove_if_unused(account);
    }

    #[inline]
    pub(super) fn line(&self, line: LineId) -> &Line {
        &self.lines[line].line
    }

    /// For what does not bear on demand or on shares.
    pub(super) fn line_mut(&mut self, line: LineId) -> &mut Line {
        &mut self.lines[line].line
    }

    #[inline]
    pub(super) fn owner(&self, line: LineId) -> (AccountId, ProfileId) {
        (self.lines[line].account, self.lines[line].profile)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = LineId> {
        self.lines.iter().map(|(line, _)| line)
    }

    /// Changes a line, and the ledger's sums over it.
    #[inline]
    pub(super) fn change(
        &mut self,
        id: LineId,
        ledger: &mut Ledger,
        change: impl FnOnce(&mut Line),
    ) {
        self.change_sums(id, ledger, change);
        self.note_change(id);
    }

    /// The same for what bears on no share.
    #[inline]
    pub(super) fn change_sums(
        &mut self,
        id: LineId,
        ledger: &mut Ledger,
        change: impl FnOnce(&mut Line),
    ) {
        let Entry { profile, line, .. } = &mut self.lines[id];
        let old = line.sums();
        change(line);
        ledger.replace_line(*profile, old, line.sums());
    }

    #[inline]
    pub(super) fn note_served(&mut self, line: LineId, grants: usize) {
        self.last_grant += grants as u64;
        let entry = &mut self.lines[line];
        (entry.served, self.accounts[entry.account].served) = (self.last_grant, self.last_grant);
    }

    /// The place of the line's request that came as number `arrival`.
    #[inline]
    pub(super) fn rank(&self, line: LineId, arrival: u64) -> Rank {
        let Entry { account, line, served, .. } = &self.lines[line];
        let Account { client, weight, is_admitted, .. } = self.accounts[*account];
        if client == ClientId::HOST {
            Rank::of_host(arrival)
        } else if is_admitted && line.is_below_minimum() {
            Rank::below_minimum(client, arrival)
        } else {
            Rank::by_level(Level::new(line.held(), weight), *served, arrival)
        }
    }

    #[inline]
    pub(super) fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    #[inline]
    pub(super) fn next_changed(&mut self) -> Option<LineId> {
        self.changed.pop_front().inspect(|&line| self.lines[line].is_changed = false)
    }

    #[inline]
    pub(super) fn is_changed(&self, line: LineId) -> bool {
        self.lines[line].is_changed
    }

    #[inline]
    fn note_change(&mut self, line: LineId) {
        if !mem::replace(&mut self.lines[line].is_changed, true) {
            self.changed.push_back(line);
        }
    }

    fn note_all_changed(&mut self, account: AccountId) {
        for (_, line) in self.accounts[account].lines.clone() {
            self.note_change(line);
        }
    }

    fn remove_if_unused(&mut self, account: AccountId) {
        if !self.is_open(account) && self.lines_of(account).is_empty() {
            self.accounts.remove(account);
        }
    }
}
