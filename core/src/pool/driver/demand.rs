//! Demand, fair shares, and the resource manager's side.

use super::fairness;
use super::state::{Driver, ResourceManager};
use crate::ids::{Host, SlotRef};
use crate::placement::Placement;
use crate::pool::error::{ReserveError, WrongEpoch};
use crate::pool::event::{Cause, Demand, Event, ProfileDemand};
use crate::pool::inbox::ClientEvent;
use crate::pool::kernel::Mode;
use crate::pool::lease::OwnedLease;
use crate::pool::mailbox::{ClientId, MAX_COUNT};
use crate::pool::matching::{Needs, Supply};
use crate::pool::request_error::RequestError;
use crate::pool::share::Share;
use crate::table::{Claim, ClassId, ProfileId, ProfileRef, Scope};

impl<H: Host, P: Placement> Driver<H, P> {
    /// Declares how many slots of `profile` the host itself wants, beside its clients. It covers
    /// the leases that are taken on the pool directly. A profile of another pool is ignored.
    pub fn set_demand(&mut self, profile: &ProfileRef, slots: usize) {
        if profile.pool == self.kernel().table().id {
            self.ledger.open(profile);
            self.command(|driver| driver.change_demand(profile.id, |_| slots.min(MAX_COUNT)));
        }
    }

    /// What the host has declared for `profile`.
    pub fn demand(&self, profile: &ProfileRef) -> usize {
        let line = self.accounts.get(ClientId::HOST).lines.get(&profile.id);
        line.filter(|_| profile.pool == self.kernel().table().id).map_or(0, |line| line.desired)
    }

    /// The host's own [`Client::accept_all_offers`](crate::Client::accept_all_offers). Slots that
    /// meet no demand are booked to [`Profile::Any`](crate::Profile::Any).
    pub fn accept_all_offers(&mut self, accept: bool) {
        self.accounts.set_accepting_all(ClientId::HOST, accept);
    }

    /// Takes a named slot to serve `profile`, whatever it is booked to.
    ///
    /// In a [declared](Mode::Declared) pool the slot is rebooked, and the host's demand follows as
    /// it does in Flink: one less of `profile`, and one more of the old booking unless that is
    /// "any". A slot that does not fit is left free.
    pub fn reserve(
        &mut self,
        slot: SlotRef,
        profile: &ProfileRef,
    ) -> Result<OwnedLease<H, P>, ReserveError> {
        let kernel = &*self.lessor.kernel;
        let table = kernel.table();
        // Only the driver changes a class, so this one holds until the claim.
        let class = table.get(slot.index).ok_or(ReserveError::Gone)?.class();
        let fits = profile.pool == table.id && class.own().fits(profile.id);
        let scope = if fits { Scope::EVERY } else { Scope::NOTHING };
        let Claim { index, cell } = table.claim_named(slot, scope)?;
        kernel.notify(P::on_acquire, index, cell);
        let booking = class.booking();
        if kernel.mode == Mode::Declared && booking != profile.id {
            self.ledger.open(profile);
            self.command(|driver| {
                driver.rebook(index, profile.id);
                if booking != ProfileId::ANY {
                    driver.change_demand(profile.id, |slots| slots.saturating_sub(1));
                    driver.change_demand(booking, |slots| slots + 1);
                }
            });
        }
        Ok(self.lessor.owned(index))
    }

    /// The current leader epoch, at first zero.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Starts over as the leader of a later epoch. Naming the current one changes nothing.
    ///
    /// Every worker and lease is lost, but no slot is returned: the workers register with the new
    /// leader and offer them again. Demand and waiting requests stay, and the resource manager
    /// has to connect anew.
    pub fn begin_epoch(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        if epoch <= self.epoch {
            return self.check_epoch(epoch);
        }
        self.epoch = epoch;
        self.resource_manager = ResourceManager::Disconnected;
        self.command(|driver| {
            for worker in driver.workers().collect::<Vec<_>>() {
                if let Some(index) = driver.resolve(worker) {
                    driver.lose_worker(index, Cause::LeaderChanged);
                }
            }
        });
        Ok(())
    }

    /// Notes that a resource manager has connected to the leader of `epoch`. The next poll gives
    /// an [`Event::Demand`], and so does each poll after which demand has changed.
    pub fn connect_resource_manager(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.set_resource_manager(epoch, ResourceManager::Connected { told: None })
    }

    /// Holds demand back until a resource manager connects again.
    pub fn disconnect_resource_manager(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.set_resource_manager(epoch, ResourceManager::Disconnected)
    }

    /// Notes that the resource manager cannot find more slots. Each
    /// [indefinite](crate::Request::indefinite) request that the pool is too small for fails now,
    /// not at its timeout. Other requests go on waiting.
    pub fn report_unavailable(&mut self, epoch: u64) -> Result<(), WrongEpoch> {
        self.check_epoch(epoch)?;
        self.command(|driver| {
            driver.read_all_letters();
            driver.settle_all();
            driver.serve(&mut { usize::MAX });
            for arrival in driver.arrivals() {
                let submission = &driver.requests[&arrival].submission;
                if submission.request.indefinite && driver.is_hopeless(&submission.needs) {
                    driver.fail(arrival, RequestError::Unavailable(driver.reason_of(arrival)));
                }
            }
        });
        Ok(())
    }

    pub(super) fn check_epoch(&self, given: u64) -> Result<(), WrongEpoch> {
        if given == self.epoch { Ok(()) } else { Err(WrongEpoch { given, current: self.epoch }) }
    }

    fn set_resource_manager(
        &mut self,
        epoch: u64,
        state: ResourceManager,
    ) -> Result<(), WrongEpoch> {
        self.check_epoch(epoch)?;
        self.command(|driver| (driver.resource_manager, driver.ledger.has_changed) = (state, true));
        Ok(())
    }

    fn change_demand(&mut self, profile: ProfileId, change: impl FnOnce(usize) -> usize) {
        let ledger = &mut self.ledger;
        self.accounts.adjust(ClientId::HOST, profile, ledger, |line| {
            line.desired = change(line.desired);
        });
    }

    /// Books a slot that the driver has claimed to `booking`.
    pub(super) fn rebook(&mut self, index: u32, booking: ProfileId) {
        let kernel = &*self.lessor.kernel;
        let cell = kernel.table().cell(index);
        let (from, to) = (cell.class(), ClassId::new(cell.class().own(), booking));
        self.idle.leave_overdue(kernel.table(), index);
        kernel.notify(P::on_release, index, cell);
        kernel.notify(P::on_loss, index, cell);
        kernel.table().assign(index, to);
        self.ledger.rebook(from, to);
        kernel.notify(P::on_offer, index, cell);
        kernel.notify(P::on_acquire, index, cell);
    }

    /// The free slots, by their own profile.
    pub(super) fn count_free(&self, free: &mut Supply) {
        free.clear();
        for &class in &self.ledger.classes {
            free.add(class.own(), self.kernel().table().free_in(class));
        }
    }

    pub(super) fn measure_pressure(&mut self) {
        if self.kernel().mode != Mode::Declared {
            return;
        }
        let table = self.kernel().table();
        let changes = self.ledger.entries().filter_map(|entry| {
            let mut pressure = entry.waiting;
            if pressure > 0 {
                let booked = self.ledger.classes.iter().filter(|c| c.booking() == entry.profile.id);
                let free: usize = booked.map(|&class| table.free_in(class)).sum();
                pressure += entry.booked.saturating_sub(free);
            }
            (pressure != entry.pressure).then_some((entry.profile.id, pressure))
        });
        for (profile, pressure) in changes.collect::<Vec<_>>() {
            self.ledger.entry_mut(profile).pressure = pressure;
        }
    }

    /// Tells the resource manager and the clients whatever has changed for them.
    pub(super) fn announce(&mut self) {
        if let ResourceManager::Connected { told } = &self.resource_manager {
            let demand = Demand { epoch: self.epoch, profiles: self.demand_by_profile() };
            if told.as_ref() != Some(&demand) {
                self.resource_manager = ResourceManager::Connected { told: Some(demand.clone()) };
                self.emit(Event::Demand(demand));
            }
        }
        if self.links.values().any(|link| link.has_declared) {
            self.announce_shares();
        }
        self.ledger.tidy();
        self.ledger.has_changed = false;
    }

    /// Bookings are made first come, first served, and only a grant corrects them. So where there
    /// can be grants, what counts is which demand the slots could meet under the best bookings.
    pub(super) fn grants_can_rebook(&self) -> bool {
        !self.links.is_empty() || !self.requests.is_empty()
    }

    fn demand_by_profile(&self) -> Vec<ProfileDemand> {
        let mut free = Supply::default();
        self.count_free(&mut free);
        let required = self.ledger.required();
        let waiting: Needs =
            self.ledger.entries().map(|entry| (entry.profile.id, entry.waiting)).collect();
        let wanted = self.ledger.entries().filter(|entry| entry.required() > 0);
        let demands = wanted.map(|entry| {
            let unmatched = required.missing(&self.ledger.existing, entry.profile.id);
            let missing = match self.kernel().mode {
                Mode::OnRequest => unmatched.max(waiting.missing(&free, entry.profile.id)),
                Mode::Declared if self.grants_can_rebook() => unmatched.max(entry.unmet()),
                Mode::Declared => entry.unmet(),
            };
            ProfileDemand { profile: entry.profile.clone(), required: entry.required(), missing }
        });
        demands.collect()
    }

    fn announce_shares(&mut self) {
        let (clients, accounts): (Vec<_>, Vec<_>) = self.accounts.iter().unzip();
        let shares = fairness::shares(&accounts, &self.ledger.existing);
        for (client, slots) in clients.into_iter().zip(shares) {
            let Some(link) = self.links.get_mut(&client).filter(|link| link.has_declared) else {
                continue;
            };
            let named = |(profile, slots)| (self.ledger.entry(profile).profile.clone(), slots);
            let by_profile = slots.into_iter().filter(|&(_, slots)| slots > 0).map(named).collect();
            let share = Share { by_profile };
            if link.share.as_ref() != Some(&share) {
                link.share = Some(share.clone());
                self.outbox.push((client, ClientEvent::Share(share)));
            }
        }
    }
}
