//! Users of the pool that are not jobs. All that they ask for is known, so promises 5 and 6 can be
//! checked on them exactly.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use slotwheel::placement::Hint;
use slotwheel::time::Timestamp;
use slotwheel::{
    AcquireAll, Arrangement, Cause, Client, ClientEvent, LeaseToken, Mode, OwnedLease, Request,
    RequestError, RequestId, ReserveError, SlotRef,
};

use crate::books::Stay;
use crate::manager::Host;
use crate::manager::Manager;
use crate::site::{Site, some_time};
use crate::supply::{Kind, SERVES, Tally};
use crate::traps::{Bell, Spy};

type Lease<M> = OwnedLease<Host<M>, Spy>;
type Answer<M> = Result<Vec<Lease<M>>, RequestError>;

enum Holding<M: Manager> {
    Lease(Lease<M>),
    Token(LeaseToken),
}

enum Channel<M: Manager> {
    Future(AcquireAll<Host<M>, Spy>),
    Client(RequestId),
}

/// A request that has not been answered.
struct Ask<M: Manager> {
    serial: u64,
    channel: Channel<M>,
    kinds: Vec<Kind>,
    deadline: Timestamp,
    is_patient: bool,
    is_canceled: bool,
    arrangement: Option<Arrangement>,
}

impl<M: Manager> Ask<M> {
    fn needs(&self) -> Tally {
        self.kinds.iter().copied().collect()
    }

    fn is_by_client(&self) -> bool {
        matches!(self.channel, Channel::Client(_))
    }
}

pub(crate) struct Tenants<M: Manager> {
    client: Client<Host<M>, Spy>,
    bell: Arc<Bell>,
    asks: Vec<Ask<M>>,
    asked: u64,
    held: Vec<(SlotRef, Holding<M>)>,
    spent_tokens: Vec<LeaseToken>,
    /// The slots to release at the next tick.
    preempted: Vec<SlotRef>,
}

fn open_client<M: Manager>(site: &mut Site<'_, M>, bell: &Arc<Bell>) -> Client<Host<M>, Spy> {
    let client = site.pool.client(site.rng.u32(1..4));
    client.set_waker(&Arc::clone(bell).into());
    client
}

fn some_hint<M: Manager>(site: &mut Site<'_, M>) -> Hint {
    let hint = site.some_worker().into_iter().fold(Hint::new(), Hint::with_preferred_worker);
    site.some_slot().filter(|_| site.rng.bool()).into_iter().fold(hint, Hint::with_previous_slot)
}

/// Whether the pool may keep `stay` from a newcomer. A job's unread request may have a claim too.
fn may_be_promised<M: Manager>(site: &Site<'_, M>, stay: &Stay) -> bool {
    let mut waited_for = site.driver.profiles().filter(|counts| counts.waiting > 0);
    site.driver.is_busy()
        || waited_for.any(|counts| site.fits(stay.kind, site.kind(&counts.profile)))
}

impl<M: Manager> Tenants<M> {
    pub(crate) fn new(site: &mut Site<'_, M>) -> Self {
        let bell = Bell::new(&site.fuse);
        let (asks, held, spent_tokens, preempted) = Default::default();
        Self {
            client: open_client(site, &bell),
            bell,
            asks,
            asked: 0,
            held,
            spent_tokens,
            preempted,
        }
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = SlotRef> {
        self.held.iter().map(|&(slot, _)| slot)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.asks.is_empty() && self.held.is_empty()
    }

    pub(crate) fn act(&mut self, site: &mut Site<'_, M>) {
        let kind = site.rng.choice(Kind::ALL).unwrap();
        match site.rng.u8(..32) {
            0..5 => self.try_acquire(site, kind),
            5..7 => self.reserve(site),
            7 => self.rebook(site, kind),
            8..16 if self.asks.len() < 5 => self.ask(site, kind),
            16..18 if !self.asks.is_empty() => {
                let position = site.rng.usize(..self.asks.len());
                self.cancel(site, position);
            }
            18..21 => self.swap_for_token(site),
            21 => {
                let again = site.rng.choice(&self.spent_tokens).and_then(|&t| site.pool.redeem(t));
                assert!(again.is_none(), "promise 3: a spent token was redeemed: {again:?}");
            }
            22 => {
                site.note(format_args!("the tenants' client is replaced"));
                self.asks.retain(|ask| !ask.is_by_client());
                self.client = open_client(site, &self.bell);
            }
            23 if M::CUTS => _ = self.pick_lease(site).map(|(_, lease)| site.pool.discard(lease)),
            _ => self.release_one(site),
        }
    }

    fn try_acquire(&mut self, site: &mut Site<'_, M>, kind: Kind) {
        let (hint, is_declared) = (some_hint(site), site.books.mode == Mode::Declared);
        let serves = |site: &Site<'_, M>, stay: &Stay| {
            site.fits(stay.kind, kind) && (!is_declared || stay.booking == kind)
        };
        let lease = site.pool.try_acquire_with(&site.profile(kind), &hint).map(|l| l.into_owned());
        site.note(format_args!("try_acquire({kind:?}): {lease:?}"));
        if let Some(lease) = lease {
            let stay = self.take(site, lease);
            assert!(serves(site, &stay), "{stay:?} was acquired for {kind:?}");
        } else {
            let missed = site.books.free().find(|s| serves(site, s) && !may_be_promised(site, s));
            assert!(missed.is_none(), "promise 5: an acquire did not find {missed:?}");
        }
    }

    fn reserve(&mut self, site: &mut Site<'_, M>) {
        let Some(slot) = site.some_slot() else { return };
        let outcome = site.pool.reserve(slot).map(|lease| lease.into_owned());
        site.note(format_args!("reserve({slot:?}): {outcome:?}"));
        match (outcome, site.books.stay(slot)) {
            (Ok(lease), Some(_)) => assert_eq!(self.take(site, lease).slot, slot),
            (Err(ReserveError::Gone), None) => site.journal.reach("stale handle"),
            (outcome, None) => panic!("promise 3: a stale handle gave {outcome:?}"),
            (Err(ReserveError::Leased), Some(stay)) if stay.free_since.is_none() => {}
            (Err(ReserveError::Promised), Some(stay)) if may_be_promised(site, stay) => {}
            (Err(error), Some(stay)) => panic!("promise 5: {stay:?} was refused: {error}"),
        }
    }

    fn rebook(&mut self, site: &mut Site<'_, M>, kind: Kind) {
        let Some(slot) = site.some_slot() else { return };
        let profile = site.profile(kind);
        let outcome = site.driver.reserve(slot, &profile);
        site.note(format_args!("reserve({slot:?}) for {kind:?}: {outcome:?}"));
        if let Ok(lease) = outcome {
            site.read_hooks();
            let stay = self.take(site, lease);
            assert!(stay.kind.fits(kind), "{stay:?} was reserved for {kind:?}");
        }
    }

    /// Keeps a lease that was had without waiting in line.
    fn take(&mut self, site: &mut Site<'_, M>, lease: Lease<M>) -> Stay {
        assert!(site.read_hooks() <= 1, "promise 7: one acquire touched several slots");
        let stay = *site.books.stay(lease.slot()).expect("promise 1: a slot that left was leased");
        let is_passed_over = |ask: &&Ask<M>| {
            !ask.is_canceled && matches!(ask.kinds[..], [one] if site.fits(stay.kind, one))
        };
        let waiter = self.asks.iter().find(is_passed_over).map(|ask| ask.serial);
        assert!(waiter.is_none(), "promise 6: a newcomer took {stay:?} from request {waiter:?}");
        self.held.push((stay.slot, Holding::Lease(lease)));
        stay
    }

    fn ask(&mut self, site: &mut Site<'_, M>, kind: Kind) {
        let rng = &mut site.rng;
        let mut kinds = vec![kind];
        for _ in 0..rng.u8(..6).saturating_sub(2) {
            kinds.push(if rng.bool() { kind } else { rng.choice(Kind::ALL).unwrap() });
        }
        let timeout = if rng.u8(..3) == 0 { Duration::MAX } else { some_time(rng, 0, 6) };
        let [is_patient, is_indefinite] = [(); 2].map(|()| rng.u8(..4) == 0);
        let mut request = Request::new().timeout(timeout);
        for &kind in &kinds {
            request = request.slot(&site.profile(kind), some_hint(site));
        }
        request = if is_patient { request.patient() } else { request };
        request = if is_indefinite { request.indefinite() } else { request };
        let arrangements = [
            Arrangement::OneWorker,
            Arrangement::DifferentWorkers,
            Arrangement::DifferentValues(SERVES.into()),
        ];
        let arrangement =
            M::CUTS.then(|| arrangements.into_iter().nth(site.rng.usize(..6))).flatten();
        request = arrangement.iter().cloned().fold(request, Request::arrangement);
        let channel = match site.rng.bool() {
            true => Channel::Future(site.pool.request(request)),
            false => match self.client.request(request) {
                Ok(id) => Channel::Client(id),
                Err(error) => return assert!(matches!(error, RequestError::QueueFull { .. })),
            },
        };
        self.asked += 1;
        let (serial, deadline) = (self.asked, site.now() + timeout);
        let ask =
            Ask { serial, channel, kinds, deadline, is_patient, is_canceled: false, arrangement };
        site.note(format_args!(
            "request {serial} for {:?} until {deadline}; by client, patient, indefinite: {:?}",
            ask.kinds,
            (ask.is_by_client(), is_patient, is_indefinite)
        ));
        self.asks.push(ask);
        self.bell.set(true);
    }

    fn cancel(&mut self, site: &Site<'_, M>, position: usize) {
        let ask = &mut self.asks[position];
        site.note(format_args!("cancel request {}", ask.serial));
        ask.is_canceled = true;
        match ask.channel {
            Channel::Client(id) => self.client.cancel(id),
            Channel::Future(_) => drop(self.asks.remove(position)),
        }
    }

    /// Cancels the requests that even all of `supply` could not serve, and those that would
    /// leave the queue no place for each of the `jobs`. They may wait for an endless one, which needs
    /// that place to stop.
    pub(crate) fn give_up_beyond(&mut self, site: &Site<'_, M>, supply: Tally, jobs: usize) {
        for position in (0..self.asks.len()).rev() {
            if position + jobs >= site.queue_limit
                || !supply.covers(self.asks[position].needs())
                || self.asks[position].arrangement.is_some()
            {
                self.cancel(site, position);
            }
        }
    }

    fn swap_for_token(&mut self, site: &mut Site<'_, M>) {
        if let Some((slot, lease)) = self.pick_lease(site) {
            site.note(format_args!("token for {slot:?}"));
            self.held.push((slot, Holding::Token(lease.into_token())));
        }
    }

    pub(crate) fn release_one(&mut self, site: &mut Site<'_, M>) {
        if let Some((slot, lease)) = self.pick_lease(site) {
            site.note(format_args!("release {slot:?}"));
            drop(lease);
            assert!(site.read_hooks() <= 1, "promise 7: one release touched several slots");
        }
    }

    pub(crate) fn obey_recalls(&mut self, site: &mut Site<'_, M>) {
        while let Some(slot) = self.preempted.pop() {
            let position = self.slots().position(|held| held == slot);
            drop(position.and_then(|position| self.take_lease(site, position)));
            site.read_hooks();
        }
    }

    fn pick_lease(&mut self, site: &mut Site<'_, M>) -> Option<(SlotRef, Lease<M>)> {
        let position = site.rng.choice(0..self.held.len())?;
        self.take_lease(site, position)
    }

    /// Takes out a holding, as a lease unless it is a token whose slot is lost.
    fn take_lease(&mut self, site: &Site<'_, M>, position: usize) -> Option<(SlotRef, Lease<M>)> {
        let (slot, holding) = self.held.swap_remove(position);
        let is_lost = site.books.lost.contains(&slot);
        let lease = match holding {
            Holding::Lease(lease) => lease,
            Holding::Token(token) => {
                self.spent_tokens.push(token);
                let lease = site.pool.redeem(token);
                assert_eq!(lease.is_none(), is_lost, "promise 3: the token of {slot:?}");
                lease?.into_owned()
            }
        };
        assert_eq!((lease.slot(), lease.is_lost()), (slot, is_lost));
        Some((slot, lease))
    }

    /// Takes the answers, but only if woken.
    pub(crate) fn collect(&mut self, site: &Site<'_, M>) {
        if !self.bell.has_rung() {
            return;
        }
        self.bell.set(false);
        let mut answers = Vec::new();
        while let Some(event) = self.client.next_event() {
            let (request, answer) = match event {
                ClientEvent::Granted { request, leases, .. } => (request, Ok(leases)),
                ClientEvent::Failed { request, error, .. } => (request, Err(error)),
                ClientEvent::Recalled { slot, cause: Cause::Preempted, .. } => {
                    self.preempted.push(slot);
                    continue;
                }
                _ => continue,
            };
            let is_it = |ask: &Ask<M>| matches!(ask.channel, Channel::Client(id) if id == request);
            let position = self.asks.iter().position(is_it).expect("a request was answered twice");
            answers.push((self.asks.remove(position), answer));
        }
        let waker = Waker::from(Arc::clone(&self.bell));
        for position in (0..self.asks.len()).rev() {
            if let Channel::Future(future) = &mut self.asks[position].channel
                && let Poll::Ready(answer) = Pin::new(future).poll(&mut Context::from_waker(&waker))
            {
                answers.push((self.asks.remove(position), answer));
            }
        }
        answers.into_iter().for_each(|(ask, answer)| self.judge(site, &ask, answer));
    }

    fn judge(&mut self, site: &Site<'_, M>, ask: &Ask<M>, answer: Answer<M>) {
        site.note(format_args!("  request {}: {answer:?}", ask.serial));
        let leases = match answer {
            Ok(leases) => leases,
            Err(RequestError::TimedOut(_)) => {
                site.journal.reach("request timed out");
                return assert!(ask.deadline <= site.now(), "promise 6: an early timeout");
            }
            Err(RequestError::Canceled) => return assert!(ask.is_canceled),
            Err(RequestError::QueueFull { .. } | RequestError::Unavailable(_)) => return,
            Err(RequestError::Impossible(_)) if M::CUTS => {
                return site.journal.reach("request impossible");
            }
            Err(error) => panic!("request {} failed: {error}", ask.serial),
        };
        let got: Vec<_> = leases.iter().map(|lease| site.kind(&lease.profile())).collect();
        let is_whole = got.len() == ask.kinds.len()
            && got.iter().zip(&ask.kinds).all(|(&slot, &wanted)| site.fits(slot, wanted));
        assert!(is_whole, "promise 6: a request for {:?} got {got:?}", ask.kinds);
        if got.len() > 1 {
            site.journal.reach("bulk granted");
        }
        if let Some(arrangement) = &ask.arrangement {
            let workers = BTreeSet::from_iter(leases.iter().map(|lease| *lease.worker_id()));
            let expected = if *arrangement == Arrangement::OneWorker { 1 } else { leases.len() };
            let values =
                BTreeSet::from_iter(workers.iter().map(|&worker| site.driver.serves(worker)));
            let found = if let Arrangement::DifferentValues(_) = arrangement {
                values.len()
            } else {
                workers.len()
            };
            assert_eq!(found, expected, "{leases:?} do not lie as {arrangement:?} says");
            site.journal.reach("arrangement granted");
        }
        let got: Tally = got.into_iter().collect();
        let older = self.asks.iter().filter(|other| other.serial < ask.serial);
        let mut in_line = older.filter(|other| other.is_by_client() == ask.is_by_client());
        let waiter = in_line.find(|other| got.covers(other.needs())).map(|other| other.serial);
        // A request that room is collected for keeps it, and may wait while a later one finds other room.
        assert!(
            waiter.is_none() || M::CUTS,
            "promise 6: request {} overtook {waiter:?}",
            ask.serial
        );
        self.held.extend(leases.into_iter().map(|lease| (lease.slot(), Holding::Lease(lease))));
    }

    /// For a driver that has asked for no poll by now.
    pub(crate) fn check_waiting(&self, site: &Site<'_, M>, earmarked: usize) {
        let spare = site.books.free_tally().less(earmarked);
        for ask @ Ask { serial, .. } in &self.asks {
            // In a cluster, the room of a free slot may be promised to another size.
            let is_limited = M::CUTS || (ask.is_by_client() && site.has_reserves);
            assert!(
                is_limited || !spare.covers(ask.needs()),
                "promise 5: request {serial} waits by {spare:?}"
            );
            assert!(!ask.is_canceled, "promise 5: canceled request {serial} has no answer");
            let is_late = !ask.is_patient && ask.deadline <= site.now();
            assert!(!is_late, "promise 6: request {serial} has outlived its timeout");
        }
    }
}
