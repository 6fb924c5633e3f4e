//! Limits as the host sees them: refusals, wait reasons, demand, gates and the status.

use std::time::Duration;

use slotwheel::time::ManualClock;
use slotwheel::{
    Client, ClientEvent, ClientOptions, Driver, OwnedLease, Pool, Profile, ProfileRef,
    QueueOptions, Registration, Request, RequestId, Resources,
};

struct Site {
    pool: Pool,
    driver: Driver,
    clock: ManualClock,
    any: ProfileRef,
}

impl Site {
    fn new(slots: u64, grace: Duration, queues: &[(&str, QueueOptions)]) -> Self {
        let clock = ManualClock::new();
        let builder = Pool::builder().clock(clock.clone()).heartbeat_timeout(Duration::MAX);
        let (pool, mut driver) = builder.preemption_grace(grace).build().unwrap();
        driver.set_queues(queues.iter().copied()).unwrap();
        let (any, worker) =
            (pool.profile(Profile::Any).unwrap(), driver.register(1, Registration::new()));
        driver.offer(worker.unwrap(), &any, (0..slots).map(|id| (id, ()))).unwrap();
        Self { pool, driver, clock, any }
    }

    fn client(&self, queue: &str, options: ClientOptions) -> Client {
        self.pool.client_in(queue, options).unwrap()
    }

    /// Gives the last of so many requests for one slot.
    fn ask(&mut self, client: &Client, requests: usize) -> RequestId {
        let ids =
            (0..requests).map(|_| client.request(Request::new().slots(&self.any, 1)).unwrap());
        let last = Vec::from_iter(ids).pop().unwrap();
        self.settle();
        last
    }

    fn settle(&mut self) {
        self.driver.poll(1024).for_each(drop);
        while self.driver.has_work() {
            self.driver.poll(1024).for_each(drop);
        }
        self.driver.check();
    }

    fn reason(&self, request: RequestId) -> String {
        self.driver.wait_reason(request).unwrap().to_string()
    }
}

/// The leases that have come, and how many recalls.
fn news(client: &Client) -> (Vec<OwnedLease>, usize) {
    let (mut all, mut recalls) = (Vec::new(), 0);
    while let Some(event) = client.next_event() {
        match event {
            ClientEvent::Granted { leases, .. } => all.extend(leases),
            ClientEvent::Recalled { .. } => recalls += 1,
            _ => {}
        }
    }
    (all, recalls)
}

const PLAIN: ClientOptions = ClientOptions::new();
const QUEUE: QueueOptions = QueueOptions::new();
const NEVER: Duration = Duration::MAX;

#[test]
fn limits_that_disagree_are_refused_by_name_and_change_nothing() {
    let mut site = Site::new(1, NEVER, &[("ads", QUEUE.min_slots(4))]);
    let before = site.driver.status().to_string();
    for (queues, words) in [
        (vec![("bi", QUEUE.min_slots(3).max_slots(2))], r#"queue "bi" has a minimum of 3"#),
        (
            vec![("ads.x", QUEUE.min_slots(3)), ("ads.y", QUEUE.min_slots(2))],
            r#""ads.x", are guaranteed 5"#,
        ),
        (vec![("bi.x", QUEUE.min_slots(1))], r#""bi" itself only 0"#),
        (vec![("ok", QUEUE.weight(2)), ("a..b", QUEUE)], r#""a..b" cannot be"#),
    ] {
        let error = site.driver.set_queues(queues).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(site.driver.status().to_string(), before);
    }
    site.driver.set_queues([("ads.x", QUEUE.min_slots(6)), ("ads", QUEUE.min_slots(6))]).unwrap();
    for name in [".", "a\n", " a", &"a.".repeat(17), &"é".repeat(200)] {
        assert!(site.pool.client_in(name, PLAIN).is_err(), "{name:?}");
    }
}

#[test]
fn a_queue_at_its_maximum_leaves_slots_to_the_host_and_asks_for_no_more() {
    let mut site = Site::new(8, NEVER, &[("ads", QUEUE.max_slots(3))]);
    let clients = [site.client("ads.x", PLAIN), site.client("", PLAIN.max_slots(1))];
    let reasons = clients.each_ref().map(|client| site.ask(client, 20)).map(|id| site.reason(id));
    assert!(reasons[0].starts_with(r#"queue "ads" has a maximum of 3 slots"#), "{reasons:?}");
    assert!(reasons[1].starts_with("the client has a maximum of 1 slots"), "{reasons:?}");
    assert_eq!(site.driver.profiles().map(|counts| counts.required).sum::<usize>(), 4);
    assert!(site.pool.try_acquire(&site.any).is_some());

    site.driver.set_queues([("ads", QUEUE.max_slots(5))]).unwrap();
    clients[1].set_options(PLAIN.max_slots(2));
    site.settle();
    assert_eq!(clients.each_ref().map(|client| news(client).0.len()), [5, 2]);
}

#[test]
fn a_reserve_is_kept_from_other_clients_and_from_expiry() {
    let mut site = Site::new(4, NEVER, &[("bi", QUEUE.min_slots(1).lends(false))]);
    let [other, own] = ["", "bi"].map(|queue| site.client(queue, PLAIN));
    let last = site.ask(&other, 4);
    assert!(site.reason(last).starts_with("1 slots are reserved"), "{}", site.reason(last));
    drop(other);
    site.settle();
    site.clock.advance(Duration::from_hours(1));
    site.settle();
    assert_eq!(site.pool.counts().slots, 1);
    site.ask(&own, 1);
    assert_eq!(news(&own).0.len(), 1);
}

#[test]
fn the_wait_reason_names_who_goes_first_and_the_status_shows_the_tree() {
    let queues = [("ads", QUEUE.weight(2).min_slots(1)), ("ads.x", QUEUE.priority(3).max_slots(9))];
    let mut site = Site::new(1, NEVER, &queues);
    let clients =
        [("", 0), ("", 5), ("ads.x", 0)].map(|(queue, it)| site.client(queue, PLAIN.priority(it)));
    let last = site.ask(&clients[0], 2);
    assert_eq!(site.reason(last), "the slots that fit are busy for now");
    site.ask(&clients[1], 1);
    assert_eq!(site.reason(last), "it waits behind a client of priority 5");
    site.ask(&clients[2], 1);
    assert_eq!(site.reason(last), r#"it waits behind queue "ads", which is below its guarantee"#);
    let tree = "queues: 2\n  ads: weight 2, 1 guaranteed, holds 0, share 1\n    \
                x: weight 1, priority 3, at most 9, holds 0, share 1\n";
    assert!(site.driver.status().to_string().contains(tree), "{}", site.driver.status());
}

#[test]
fn a_recalled_slot_stays_with_a_holder_that_ignores_the_deadline_and_another_is_recalled() {
    let mut site = Site::new(2, Duration::from_secs(10), &[]);
    let [low, high] = [0, 1].map(|priority| site.client("", PLAIN.priority(priority)));
    site.ask(&low, 2);
    let request = site.ask(&high, 1);
    let (mut leases, recalls) = news(&low);
    assert_eq!(
        (recalls, site.reason(request).as_str()),
        (1, "1 slots are recalled for it, until 10.000s")
    );
    site.clock.advance(Duration::from_secs(70));
    site.settle();
    assert_eq!((news(&low).1, news(&high).0.len()), (1, 0));
    assert!(leases.iter().all(|lease| !lease.is_lost()));
    leases.truncate(1);
    site.settle();
    assert_eq!(news(&high).0.len(), 1);
}

#[test]
fn what_a_queue_holds_of_one_profile_does_not_count_against_it_for_another() {
    let mut site = Site::new(0, NEVER, &[]);
    let [cpu, gpu] =
        [1, 2].map(|millis| site.pool.profile(Resources::new().with_cpu_millis(millis)).unwrap());
    let [a, b] = ["a", "b"].map(|queue| site.client(queue, PLAIN));
    let worker = site.driver.worker(&1).unwrap();
    for (client, profile) in [(&a, &cpu), (&a, &gpu), (&b, &gpu)] {
        (0..10).for_each(|_| _ = client.request(Request::new().slots(profile, 1)).unwrap());
    }
    for (profile, ids) in [(&cpu, 0..10), (&gpu, 10..14)] {
        site.driver.offer(worker, profile, ids.map(|id| (id, ()))).unwrap();
        site.settle();
    }
    assert_eq!([news(&a).0.len(), news(&b).0.len()], [12, 2]);
}

/// Three of its four slots would be within the guarantee, but it cannot run on those.
#[test]
fn a_preempted_job_that_stops_slot_by_slot_does_not_win_the_rest_back() {
    let queues = [("high", QUEUE.priority(1)), ("low", QUEUE.min_slots(3))];
    let mut site = Site::new(6, Duration::from_secs(30), &queues);
    let (fixed, adaptive) = (site.client("low", PLAIN), site.client("high", PLAIN));
    let any = site.any.clone();
    let gang = |slots| Request::new().slots(&any, slots).indefinite();
    fixed.request(gang(4)).unwrap();
    site.settle();
    adaptive.declare(&any, 4..=8);
    adaptive.request(gang(6)).unwrap();
    site.settle();
    let (mut held, recalls) = news(&fixed);
    assert_eq!((held.len(), recalls), (4, 4));
    while adaptive.next_event().is_some() {}

    while held.len() > 1 {
        held.pop();
        site.settle();
        assert!(adaptive.next_event().is_none(), "its share has changed");
    }
    drop(held);
    fixed.request(gang(4)).unwrap();
    site.settle();
    assert_eq!([&adaptive, &fixed].map(|client| news(client).0.len()), [6, 0]);
}
