//! A series must fare as its requests would if they were made one after another.

use std::collections::BTreeSet;
use std::iter;
use std::time::Duration;

use fastrand::Rng;

use super::Series;
use crate::placement::Hint;
use crate::time::ManualClock;
use crate::{
    Client, ClientEvent, Driver, OwnedLease, Pool, Profile, ProfileRef, Registration, Request,
    RequestId, Resources, WorkerRef,
};

/// What a client hears of one request.
#[derive(Debug, PartialEq)]
enum Answer {
    Granted { slot: u64 },
    Failed(String),
}

struct Site {
    pool: Pool,
    driver: Driver,
    clock: ManualClock,
    clients: Vec<Client>,
    /// Two concrete ones, "any" and "unknown".
    profiles: [ProfileRef; 4],
    workers: Vec<WorkerRef>,
    next_slot: u64,
    held: Vec<OwnedLease>,
    /// Each with its client.
    sent: Vec<(usize, RequestId)>,
    /// The arrivals of the requests for several slots.
    bulks: BTreeSet<u64>,
}

impl Site {
    fn new(clients: u32, queue_limit: usize) -> Self {
        let clock = ManualClock::new();
        let builder = Pool::builder().clock(clock.clone()).queue_limit(queue_limit);
        let builder = builder.heartbeat_timeout(Duration::MAX).idle_timeout(Duration::MAX);
        let (pool, driver) = builder.build().unwrap();
        let concrete = |millis| Resources::new().with_cpu_millis(millis).into();
        let profiles = [concrete(1000), concrete(2000), Profile::Any, Profile::Unknown]
            .map(|profile| pool.profile(profile).unwrap());
        let clients = (1..=clients).map(|weight| pool.client(weight)).collect();
        let (workers, next_slot, held, sent, bulks) = Default::default();
        Self { pool, driver, clock, clients, profiles, workers, next_slot, held, sent, bulks }
    }

    fn add_worker(&mut self, profile: usize, slots: u64) {
        let ids = self.next_slot..self.next_slot + slots;
        self.next_slot = ids.end;
        let worker = self.driver.register(ids.start, Registration::new()).unwrap();
        self.driver.offer(worker, &self.profiles[profile], ids.map(|id| (id, ()))).unwrap();
        self.workers.push(worker);
    }

    /// Gives how many of the requests the pool has taken.
    fn send(&mut self, client: usize, series: Series) -> usize {
        let Ok((first, len)) = self.clients[client].request_series(series) else { return 0 };
        let id = |arrival| (client, RequestId { arrival, ..first });
        self.sent.extend((first.arrival..).take(len).map(id));
        len
    }

    fn cancel(&self, number: usize) {
        let (client, request) = self.sent[number];
        self.clients[client].cancel(request);
    }

    /// The answers of one poll, each with the arrival of its request.
    fn poll(&mut self, budget: usize) -> Vec<(u64, Answer)> {
        self.driver.poll(budget).for_each(drop);
        let mut answers = Vec::new();
        for event in self.clients.iter().flat_map(|client| iter::from_fn(|| client.next_event())) {
            match event {
                ClientEvent::Granted { request: RequestId { arrival, .. }, leases } => {
                    let step = u64::from(!self.bulks.contains(&arrival));
                    answers.extend((0..).zip(&leases).map(|(position, lease)| {
                        (arrival + step * position, Answer::Granted { slot: *lease.id() })
                    }));
                    self.held.extend(leases);
                }
                ClientEvent::Failed { request, error } => {
                    answers.push((request.arrival, Answer::Failed(error.to_string())));
                }
                _ => {}
            }
        }
        answers
    }

    fn settle(&mut self) -> Vec<(u64, Answer)> {
        let mut answers = self.poll(usize::MAX);
        while self.driver.has_work() {
            answers.extend(self.poll(usize::MAX));
        }
        self.driver.check();
        answers
    }

    fn request_at_random(&mut self, rng: &mut Rng, as_series: bool) {
        let (client, profile) = (rng.usize(..self.clients.len()), rng.usize(..4));
        let (profile, len) = (self.profiles[profile].clone(), rng.usize(1..12));
        let terms = Request::new().timeout(Duration::from_millis(rng.u64(1..40)));
        let terms = match rng.u8(..6) {
            0 => terms.indefinite(),
            1 | 2 => terms.patient(),
            _ => terms,
        };
        let hint = |worker: &WorkerRef| Hint::new().with_preferred_worker(*worker);
        let hints = Vec::from_iter(
            (0..rng.usize(..=len)).map(|_| rng.choice(&self.workers).map(hint).unwrap_or_default()),
        );
        if rng.u8(..8) == 0 {
            if self.send(client, Series::of_one(terms.slots(&profile, 3))) > 0 {
                self.bulks.extend(self.sent.last().map(|(_, request)| request.arrival));
            }
        } else if as_series {
            self.send(client, Series::new(terms.slots(&profile, 1), len, hints));
        } else {
            for hint in hints.into_iter().chain(iter::repeat(Hint::new())).take(len) {
                self.send(client, Series::of_one(terms.clone().slot(&profile, hint)));
            }
        }
    }

    /// Does one thing, and gives the answers if that was a poll.
    fn act(&mut self, rng: &mut Rng, as_series: bool) -> Vec<(u64, Answer)> {
        match rng.u8(..24) {
            0..5 => self.request_at_random(rng, as_series),
            5 => self.add_worker(rng.usize(..3), rng.u64(1..8)),
            6 if !self.workers.is_empty() && rng.bool() => {
                let worker = self.workers.swap_remove(rng.usize(..self.workers.len()));
                self.driver.remove_worker(worker);
            }
            7 | 8 if !self.sent.is_empty() => {
                self.cancel(rng.usize(self.sent.len().saturating_sub(20)..self.sent.len()));
            }
            9 | 10 => self.clock.advance(Duration::from_millis(rng.u64(..20))),
            11..15 => self.held.retain(|_| rng.u8(..3) == 0),
            15 if rng.u8(..4) == 0 => {
                let client = rng.usize(..self.clients.len());
                self.clients[client] = self.pool.client(rng.u32(1..4));
            }
            16 => return self.settle(),
            _ => return self.poll(rng.usize(1..16)),
        }
        Vec::new()
    }

    /// A series of the first profile, which times out after a second.
    fn ask_for(&mut self, client: usize, len: usize) -> usize {
        let request = Request::new().slots(&self.profiles[0], 1).timeout(Duration::from_secs(1));
        self.send(client, Series::new(request, len, Vec::new()))
    }
}

/// The arrivals that were granted, and those that failed.
fn fates(answers: &[(u64, Answer)]) -> [Vec<u64>; 2] {
    [false, true].map(|has_failed| {
        let alike = answers.iter().filter(|it| matches!(it.1, Answer::Failed(_)) == has_failed);
        alike.map(|&(arrival, _)| arrival).collect()
    })
}

#[test]
fn each_poll_gives_a_series_the_answers_that_it_gives_single_requests() {
    let mut totals = [0; 2];
    let seeds = if std::env::var_os("SLOTWHEEL_THOROUGH").is_some() { 300 } else { 60 };
    for seed in 0..seeds {
        let limit = if seed % 4 == 0 { 20 } else { 1000 };
        let twin = |_| (Site::new(1 + seed % 3, limit), Rng::with_seed(seed.into()));
        let [(mut series, mut rng), (mut single, mut same_rng)] = [(); 2].map(twin);
        for step in 0..200 {
            let answers = series.act(&mut rng, true);
            assert_eq!(answers, single.act(&mut same_rng, false), "seed {seed}, step {step}");
            assert_eq!(series.sent.len(), single.sent.len(), "seed {seed}, step {step}");
            iter::zip(&mut totals, fates(&answers)).for_each(|(sum, new)| *sum += new.len());
        }
    }
    assert!(
        totals.iter().all(|&total| total > 15 * seeds as usize),
        "granted and failed: {totals:?}"
    );
}

#[test]
fn what_is_left_of_a_series_times_out_around_a_canceled_request() {
    let mut site = Site::new(1, 100);
    site.add_worker(0, 2);
    site.ask_for(0, 7);
    site.cancel(4);
    assert_eq!(fates(&site.settle()), [vec![1, 2], vec![5]]);
    site.held.pop();
    site.clock.advance(Duration::from_millis(999));
    assert_eq!(fates(&site.settle()), [vec![3], vec![]]);
    site.clock.advance(Duration::from_millis(1));
    assert_eq!(fates(&site.settle()), [vec![], vec![4, 6, 7]]);
    site.held.clear();
    assert_eq!(site.settle(), []);
    assert!(site.pool.try_acquire(&site.profiles[0]).is_some(), "a gate has stayed closed");
}

#[test]
fn a_series_is_cut_at_the_queue_limit() {
    let mut site = Site::new(1, 5);
    assert_eq!([3, 4, 1].map(|len| site.ask_for(0, len)), [3, 2, 0]);
    site.add_worker(0, 4);
    assert_eq!(fates(&site.settle()), [vec![1, 2, 3, 4], vec![]]);
    assert_eq!(site.ask_for(0, 9), 4);
}

#[test]
fn a_poll_grants_no_more_of_a_series_than_its_budget() {
    let mut site = Site::new(1, 100);
    site.add_worker(0, 10);
    site.settle();
    site.ask_for(0, 10);
    let polls = [(); 4].map(|()| site.poll(4).len());
    assert_eq!(polls, [4, 4, 2, 0]);
}

#[test]
fn the_series_of_two_clients_are_served_by_weight() {
    let mut site = Site::new(2, 100);
    site.ask_for(0, 10);
    site.ask_for(1, 10);
    site.add_worker(0, 6);
    assert_eq!(fates(&site.settle()), [vec![1, 2, 11, 12, 13, 14], vec![]]);
}
