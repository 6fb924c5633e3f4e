//! The clients whose minimum is not set aside, under a policy, and when each is worth another try.
//!
//! Those that would fare alike form a *class*, of which only the oldest is tried. A class that has
//! failed sleeps until as many slots have been given up anywhere as it was short of.

use std::collections::{BTreeMap, BTreeSet};

use super::accounts::{AccountId, LineId};
use super::queues::{QueueId, Tree};
use super::shares::{Shares, Stake};
use crate::collections::IdMap;
use crate::fit::Needs;
use crate::pool::mailbox::ClientId;

/// With no change from outside, a minimum that has been revoked this often gets only what is left
/// over, and after as often again nothing. This is what makes sure that the shares come to rest.
const TRIES_IN_A_ROW: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub(super) queue: QueueId,
    pub(super) priority: i32,
    /// Whether the clients hold some of their minimum.
    pub(super) holds: bool,
    pub(super) lacks: Needs,
}

/// An account, with a line that stands for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Applicant {
    pub(super) account: AccountId,
    pub(super) line: LineId,
    pub(super) stake: Stake,
}

#[derive(Default)]
struct Members {
    by_age: BTreeMap<ClientId, Applicant>,
    /// While it sleeps: the count of loosened slots at which it wakes.
    due: Option<u64>,
    /// The one that is listed to be tried.
    listed: Option<Applicant>,
}

#[derive(Default)]
pub(super) struct Applicants {
    by_account: IdMap<AccountId, (Class, ClientId)>,
    classes: BTreeMap<Class, Members>,
    asleep: BTreeSet<(u64, Class)>,
    /// Those listed that hold slots. They go first, or others would be promised what they hold.
    holders: BTreeMap<ClientId, AccountId>,
    /// The slots that have been given up or added, ever.
    loosened: u64,
    /// How often each account has been revoked since the last change from outside.
    revoked: BTreeMap<AccountId, u8>,
}

impl Applicants {
    /// Takes note that so many slots have been given up or added, other than by revoking.
    #[inline]
    pub(super) fn loosen(&mut self, slots: usize) {
        if slots > 0 {
            self.loosened += slots as u64;
            self.revoked.clear();
        }
    }

    /// Takes note that a minimum has changed, after which earlier tries say nothing about the next.
    #[inline]
    pub(super) fn start_afresh(&mut self) {
        self.loosen(usize::from(!self.revoked.is_empty()));
    }

    /// Wakes every class, since the rules have changed.
    pub(super) fn loosen_all(&mut self) {
        let last = self.asleep.last().map_or(0, |last| last.0);
        self.loosen(last.saturating_sub(self.loosened).max(1) as usize);
    }

    /// Takes note that the account, which has been entered since, has lost so many slots to others.
    pub(super) fn note_revoked(
        &mut self,
        account: AccountId,
        slots: usize,
        shares: &mut Shares,
        tree: &Tree,
    ) {
        let times = self.revoked.entry(account).or_default();
        *times = times.saturating_add(1);
        if *times < 2 * TRIES_IN_A_ROW {
            self.loosened += slots as u64;
        } else {
            self.put_off(account, 1, shares, tree);
        }
    }

    /// Enters the account, or with `None` takes it out.
    pub(super) fn set(
        &mut self,
        account: AccountId,
        new: Option<(Class, Applicant)>,
        shares: &mut Shares,
        tree: &Tree,
    ) {
        let old = self.by_account.remove(account);
        if let Some((class, client)) = &old {
            self.members(class).by_age.remove(client);
        }
        if let Some((class, applicant)) = new {
            let client = applicant.stake.client;
            self.classes.entry(class.clone()).or_default().by_age.insert(client, applicant);
            // Its old entry goes first, since the new one may be the same.
            old.iter().for_each(|(class, _)| self.relist(class, shares, tree));
            self.relist(&class, shares, tree);
            self.by_account.insert(account, (class, client));
        } else if let Some((class, _)) = old {
            self.relist(&class, shares, tree);
        }
    }

    /// Has the account's class sleep until so many more `slots` are loosened.
    pub(super) fn put_off(
        &mut self,
        account: AccountId,
        slots: usize,
        shares: &mut Shares,
        tree: &Tree,
    ) {
        let Some((class, _)) = self.by_account.get(account).cloned() else { return };
        let due = self.loosened + slots as u64;
        if let Some(old) = self.members(&class).due.replace(due) {
            self.asleep.remove(&(old, class.clone()));
        }
        self.relist(&class, shares, tree);
        self.asleep.insert((due, class));
    }

    /// Wakes one class, and says whether any was due.
    pub(super) fn wake_one(&mut self, shares: &mut Shares, tree: &Tree) -> bool {
        if self.asleep.first().is_none_or(|first| first.0 > self.loosened) {
            return false;
        }
        let (_, class) = self.asleep.pop_first().expect("there is one");
        self.members(&class).due = None;
        self.relist(&class, shares, tree);
        true
    }

    /// Whether the account's next try may take slots from others.
    pub(super) fn may_displace(&self, account: AccountId) -> bool {
        self.revoked.get(&account).is_none_or(|&times| times < TRIES_IN_A_ROW)
    }

    pub(super) fn first_holder(&self) -> Option<AccountId> {
        self.holders.first_key_value().map(|(_, &account)| account)
    }

    fn members(&mut self, class: &Class) -> &mut Members {
        self.classes.get_mut(class).expect("the class has members")
    }

    fn relist(&mut self, class: &Class, shares: &mut Shares, tree: &Tree) {
        let Some(members) = self.classes.get_mut(class) else { return };
        let new = members.by_age.values().next().copied().filter(|_| members.due.is_none());
        let old = std::mem::replace(&mut members.listed, new);
        for (applicant, is_listed) in [(old, false), (new, true)] {
            let Some(Applicant { account, line, stake }) = applicant else { continue };
            match (class.holds, is_listed) {
                (true, true) => _ = self.holders.insert(stake.client, account),
                (true, false) => _ = self.holders.remove(&stake.client),
                (false, _) => shares.set_applying(tree, (line, stake), is_listed),
            }
        }
        if members.by_age.is_empty() {
            members.due.map(|due| self.asleep.remove(&(due, class.clone())));
            self.classes.remove(class);
        }
    }
}
