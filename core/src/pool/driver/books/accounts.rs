//! The clients, each with a line for every profile that it has some demand for.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use smallvec::SmallVec;

use super::ledger::Ledger;
use super::line::Line;
use super::queues::{Caps, Counted, Holdings, QueueId, Tree};
use super::rank::{Level, Precedence, Rank};
use crate::collections::{Slab, Worklist, id};
use crate::fit::{Needs, ProfileId};
use crate::pool::mailbox::ClientId;
use crate::pool::terms::ClientOptions;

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

/// How it stands with a client's minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// All of it is set aside.
    Admitted,
    /// Only what it holds of it is.
    Refused,
    /// Not even that is, since others with precedence need it.
    Ousted,
}

#[derive(Debug)]
pub(super) struct Account {
    pub(super) client: ClientId,
    pub(super) queue: QueueId,
    pub(super) options: ClientOptions,
    pub(super) has_declared: bool,
    /// Whether it gives back, within its share too, the slots that only others are fussy about.
    pub(super) swaps: bool,
    pub(super) verdict: Verdict,
    is_open: bool,
    /// By rising profile.
    lines: SmallVec<[(ProfileId, LineId); 2]>,
    /// The number of its last grant, of any profile.
    served: u64,
    /// The number of the last grant before its lines' credit began.
    credited: u64,
    /// The room under its maximum that its oldest request waits for, and later ones must leave.
    awaited_room: usize,
    /// Whether it holds slots only until it finds better ones.
    is_declining: bool,
}

struct Entry {
    account: AccountId,
    profile: ProfileId,
    line: Line,
    /// The number of its last grant.
    served: u64,
    counted: Counted,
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
    tree: Tree,
    /// Kept up only once there is a policy.
    holdings: Holdings,
    /// Whether a queue, a priority, a maximum or a grace period has ever been set.
    has_policy: bool,
    /// The accounts with a maximum whose holdings have changed.
    capped: Worklist<AccountId>,
    /// Once any maximum has been set.
    caps: Option<Box<Caps>>,
}

impl Accounts {
    pub(super) fn new() -> Self {
        let (accounts, by_client, lines, changed, holdings, capped, caps) = Default::default();
        let (last_grant, tree, has_policy) = (HEAD_START, Tree::new(), false);
        Self {
            accounts,
            by_client,
            lines,
            changed,
            last_grant,
            tree,
            holdings,
            has_policy,
            capped,
            caps,
        }
    }

    #[inline]
    pub(super) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(super) fn tree_mut(&mut self) -> &mut Tree {
        &mut self.tree
    }

    #[inline]
    pub(super) fn holdings(&self) -> &Holdings {
        &self.holdings
    }

    #[inline]
    pub(super) fn holdings_mut(&mut self) -> (&mut Holdings, &Tree) {
        (&mut self.holdings, &self.tree)
    }

    #[inline]
    pub(super) fn has_policy(&self) -> bool {
        self.has_policy
    }

    pub(super) fn begin_policy(&mut self) {
        self.has_policy = true;
        for line in Vec::from_iter(self.lines()) {
            self.count(line);
            self.note_change(line);
        }
    }

    pub(super) fn open(
        &mut self,
        client: ClientId,
        queue: Option<&str>,
        options: ClientOptions,
    ) -> AccountId {
        let queue = self.tree.enter(queue);
        self.holdings.welcome(&self.tree, queue, self.last_grant - HEAD_START);
        let account = self.accounts.insert(Account {
            client,
            queue,
            options,
            credited: 0,
            awaited_room: 0,
            is_declining: false,
            has_declared: false,
            swaps: false,
            verdict: Verdict::Admitted,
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

    pub(super) fn set_verdict(&mut self, account: AccountId, verdict: Verdict) {
        self.accounts[account].verdict = verdict;
        self.note_all_changed(account);
    }

    pub(super) fn set_options(
        &mut self,
        account: AccountId,
        options: ClientOptions,
        ledger: &mut Ledger,
    ) {
        self.accounts[account].options = options;
        self.cap_all(account, ledger);
        self.note_all_changed(account);
        self.capped.extend(self.has_policy.then_some(account));
    }

    pub(super) fn set_declining(
        &mut self,
        account: AccountId,
        is_declining: bool,
        ledger: &mut Ledger,
    ) {
        self.accounts[account].is_declining = is_declining;
        self.cap_all(account, ledger);
    }

    pub(super) fn set_recalled(&mut self, line: LineId, slots: usize) {
        if self.line(line).recalled() != slots {
            self.lines[line].line.set_recalled(slots);
            self.note_change(line);
        }
    }

    pub(super) fn set_credit(&mut self, line: LineId, slots: usize) {
        let account = self.lines[line].account;
        if !self.has_credit(account) {
            self.accounts[account].credited = self.last_grant;
        }
        self.lines[line].line.set_credit(slots);
        self.note_all_changed(account);
    }

    pub(super) fn set_awaited_room(&mut self, account: AccountId, slots: usize) {
        self.accounts[account].awaited_room = slots;
    }

    /// How many more slots the client's own maximum allows.
    #[inline]
    pub(super) fn room(&self, account: AccountId) -> usize {
        self.left_of_max(account, Line::held)
    }

    /// The client's own maximum, less so many `slots` of each of its lines.
    #[inline]
    pub(super) fn left_of_max(&self, account: AccountId, slots: impl Fn(&Line) -> usize) -> usize {
        let Account { options, lines, .. } = &self.accounts[account];
        let used = || lines.iter().map(|&(_, line)| slots(self.line(line))).sum();
        if options.has_max() { options.max_slots.saturating_sub(used()) } else { usize::MAX }
    }

    /// An account with a maximum whose holdings have changed.
    #[inline]
    pub(super) fn next_capped(&mut self) -> Option<AccountId> {
        let (capped, accounts) = (&mut self.capped, &self.accounts);
        std::iter::from_fn(|| capped.pop()).find(|&account| accounts.get(account).is_some())
    }

    #[inline]
    pub(super) fn has_news_of_limits(&self) -> bool {
        !self.capped.is_empty() || (self.tree.has_limits() && self.holdings.has_news())
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.holdings.has_news() || !self.capped.is_empty()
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
                let (counted, is_changed) = Default::default();
                let entry = Entry { account, profile, line, served, counted, is_changed };
                let id = self.lines.insert(entry);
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
    pub(super) fn adjust(&mut self, line: LineId, change: impl FnOnce(&mut Line)) {
        change(&mut self.lines[line].line);
        if self.has_policy {
            self.count(line);
        }
    }

    #[inline]
    pub(super) fn owner(&self, line: LineId) -> (AccountId, ProfileId) {
        (self.lines[line].account, self.lines[line].profile)
    }

    pub(super) fn is_hosts(&self, line: LineId) -> bool {
        self.accounts[self.lines[line].account].client == ClientId::HOST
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
        self.change_line(id, ledger, change);
        self.note_change(id);
        if self.has_policy {
            self.pass_on_change(id, ledger);
        }
    }

    /// The same for what bears on no share.
    pub(super) fn change_sums(
        &mut self,
        id: LineId,
        ledger: &mut Ledger,
        change: impl FnOnce(&mut Line),
    ) {
        self.change_line(id, ledger, change);
        self.cap(id, ledger);
    }

    /// Has the ledger leave out the demand beyond maxima from now on.
    pub(super) fn begin_caps(&mut self, ledger: &mut Ledger) {
        if self.caps.is_none() {
            self.caps = Some(Box::default());
            Vec::from_iter(self.lines()).into_iter().for_each(|line| self.cap(line, ledger));
        }
    }

    /// Takes in the queue's new maximum.
    pub(super) fn recap(&mut self, queue: QueueId, ledger: &mut Ledger) {
        let Some(caps) = &mut self.caps else { return };
        for profile in caps.refresh(&self.tree, queue) {
            ledger.set_withheld(profile, caps.withheld(profile));
        }
    }

    /// Takes note of so many `grants`, with so many `slots` in all.
    #[inline]
    pub(super) fn note_served(&mut self, line: LineId, grants: usize, slots: usize) {
        self.last_grant += grants as u64;
        let entry = &mut self.lines[line];
        let account = &mut self.accounts[entry.account];
        (entry.served, account.served) = (self.last_grant, self.last_grant);
        if self.has_policy {
            self.holdings.note_served(&self.tree, account.queue, self.last_grant);
            if let credit @ 1.. = entry.line.credit() {
                self.set_credit(line, credit.saturating_sub(slots));
            }
        }
    }

    /// The place, among the members of its queue, of the line's request that came as `arrival`.
    #[inline]
    pub(super) fn rank(&self, line: LineId, needs: &Needs, arrival: u64) -> Rank {
        let Entry { account: id, line, served, .. } = &self.lines[line];
        let Account { client, options, verdict, credited, awaited_room, .. } = self.accounts[*id];
        let precedence = Precedence::ordinary(options.priority);
        if client == ClientId::HOST {
            Rank::of_host(arrival)
        } else if options.has_max() && self.room(*id) < needs.total().max(awaited_room) {
            Rank::BARRED
        } else if line.credit() > 0 || (needs.len() > 1 && self.has_credit(*id)) {
            Rank::credited(credited, arrival)
        } else if verdict == Verdict::Admitted && line.is_below_minimum() {
            Rank::below_minimum(precedence, client, arrival)
        } else {
            Rank::by_level(precedence, Level::new(line.held(), options.weight), *served, arrival)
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

    /// Recounts what the queues hold.
    pub(super) fn check(&self) {
        let counts = |figure: fn(Counted) -> u32| {
            self.lines.iter().filter(|_| self.has_policy).map(move |(_, entry)| {
                let slots = figure(entry.line.counted()) as usize;
                (self.accounts[entry.account].queue, entry.profile, slots)
            })
        };
        self.holdings.held().check(&self.tree, counts(|counted| counted.held));
        self.holdings.lasting().check(&self.tree, counts(|counted| counted.lasting));
    }

    #[inline]
    fn change_line(&mut self, id: LineId, ledger: &mut Ledger, change: impl FnOnce(&mut Line)) {
        let Entry { profile, line, .. } = &mut self.lines[id];
        let old = line.sums();
        change(line);
        ledger.replace_line(*profile, old, line.sums());
    }

    #[inline(never)]
    fn pass_on_change(&mut self, line: LineId, ledger: &mut Ledger) {
        self.cap(line, ledger);
        self.count(line);
        let account = self.lines[line].account;
        // Its lines share the maximum.
        if self.accounts[account].options.has_max() {
            self.note_all_changed(account);
            self.capped.push(account);
        }
    }

    fn cap_all(&mut self, account: AccountId, ledger: &mut Ledger) {
        for (_, line) in self.accounts[account].lines.clone() {
            self.cap(line, ledger);
        }
    }

    fn cap(&mut self, id: LineId, ledger: &mut Ledger) {
        let (Some(caps), Entry { account, profile, line, .. }) = (&mut self.caps, &self.lines[id])
        else {
            return;
        };
        let Account { queue, options, is_declining, .. } = &self.accounts[*account];
        caps.set(&self.tree, (id, *queue, *profile), line.wants(*is_declining), options.max_slots);
        ledger.set_withheld(*profile, caps.withheld(*profile));
    }

    fn has_credit(&self, account: AccountId) -> bool {
        self.has_policy && self.lines_of(account).iter().any(|l| self.line(l.1).credit() > 0)
    }

    /// Brings the line's part in its queue's holdings up to date.
    fn count(&mut self, line: LineId) {
        let Entry { account, profile, line, counted, .. } = &mut self.lines[line];
        let old = mem::replace(counted, line.counted());
        if old != *counted {
            let at = (self.accounts[*account].queue, *profile);
            self.holdings.replace(&self.tree, at, old, *counted);
            self.capped.extend(self.accounts[*account].options.has_max().then_some(*account));
        }
    }

    #[inline]
    fn note_change(&mut self, line: LineId) {
        if !mem::replace(&mut self.lines[line].is_changed, true) {
            self.changed.push_back(line);
        }
    }

    fn note_all_changed(&mut self, account: AccountId) {
        for position in 0..self.lines_of(account).len() {
            self.note_change(self.lines_of(account)[position].1);
        }
    }

    fn remove_if_unused(&mut self, account: AccountId) {
        if !self.is_open(account) && self.lines_of(account).is_empty() {
            self.tree.leave(self.accounts.remove(account).queue);
        }
    }
}
