//! What a recorder of the `metrics` crate gets to see.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit, set_default_local_recorder,
};
use slotwheel::cluster::{Cluster, WorkerSpec};
use slotwheel::time::ManualClock;
use slotwheel::{ClientOptions, QueueOptions, Request, Resources};

use crate::support::{SECOND, Site, settings};

/// Every value that has been recorded, by the metric's name and the values of its labels.
#[derive(Clone, Default)]
struct Tape {
    values: Arc<Mutex<BTreeMap<String, Vec<f64>>>>,
    is_broken: Arc<AtomicBool>,
}

struct Track(Tape, String);

impl Tape {
    fn track(&self, key: &Key) -> Arc<Track> {
        let mut labels = key.labels().map(|label| label.value());
        assert_eq!(labels.next(), Some("main"));
        let name = key.name().strip_prefix("slotwheel_").unwrap();
        Arc::new(Track(self.clone(), Vec::from_iter([name].into_iter().chain(labels)).join(" ")))
    }

    fn all(&self, name: &str) -> Vec<f64> {
        self.values.lock().unwrap().get(name).cloned().unwrap_or_default()
    }

    fn last(&self, name: &str) -> f64 {
        *self.all(name).last().unwrap_or_else(|| panic!("no {name} in {:?}", self.values))
    }

    fn sum(&self, name: &str) -> f64 {
        self.all(name).iter().sum()
    }

    fn len(&self) -> usize {
        self.values.lock().unwrap().values().map(Vec::len).sum()
    }
}

impl HistogramFn for Track {
    fn record(&self, value: f64) {
        assert!(!self.0.is_broken.load(Relaxed), "the recorder is broken");
        self.0.values.lock().unwrap().entry(self.1.clone()).or_default().push(value);
    }
}

impl CounterFn for Track {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {}
}

impl GaugeFn for Track {
    fn set(&self, value: f64) {
        self.record(value);
    }

    fn increment(&self, _: f64) {}
    fn decrement(&self, _: f64) {}
}

impl Recorder for Tape {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.track(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.track(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.track(key))
    }
}

fn cpus(count: u64) -> Resources {
    Resources::new().with_cpu_millis(1000 * count)
}

#[test]
fn slots_are_reported_by_state_and_profile_and_the_lock_free_calls_record_nothing() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let mut site = Site::new(settings().metrics("main", SECOND));
    let cpu = site.pool.profile(cpus(1)).unwrap();
    let worker = site.add_worker_as("ada", 3, &cpu);
    site.add_worker("bob", 2);
    site.settle();
    let [free, leased] = ["free", "leased"].map(|state| format!("slots {state} {cpu}"));
    assert_eq!(
        [&free, &leased, "slots free any", "workers"].map(|it| tape.last(it)),
        [3., 0., 2., 2.]
    );

    let before = tape.len();
    drop(site.pool.try_acquire(&cpu));
    let _held = site.pool.reserve(site.pool.find(&0).unwrap()).unwrap().into_owned();
    site.settle();
    assert_eq!(tape.len(), before, "nothing is recorded before the interval is over");
    assert_eq!(site.driver.next_deadline(), Some(site.driver.now() + SECOND));
    site.pass(SECOND);
    assert_eq!([&free, &leased].map(|it| tape.last(it)), [2., 1.]);

    site.driver.remove_worker(worker);
    site.pass(SECOND);
    assert_eq!([&free, &leased, "workers"].map(|it| tape.last(it)), [0., 0., 1.]);
    drop(site.driver);
    assert_eq!(["slots free any", "workers"].map(|it| tape.last(it)), [0., 0.]);
}

#[test]
fn a_pool_that_has_not_asked_reports_nothing_and_has_no_deadline() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let mut site = Site::new(settings());
    site.add_worker("ada", 0);
    site.pass(SECOND);
    assert_eq!((tape.len(), site.driver.next_deadline()), (0, None));
}

#[test]
fn waits_are_reported_by_how_they_end() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let mut site = Site::new(settings().request_timeout(10 * SECOND).metrics("main", SECOND));
    let [_served, canceled, _late] =
        [1, 1, 5].map(|slots| site.pool.request(Request::new().slots(&site.any, slots)));
    site.pass(2 * SECOND);
    assert_eq!(tape.last("waiting_requests"), 3.);
    drop(canceled);
    site.pass(SECOND);
    site.add_worker("ada", 1);
    site.pass(7 * SECOND);
    let waits =
        ["granted", "canceled", "timed_out"].map(|it| tape.all(&format!("wait_seconds {it}")));
    assert_eq!((waits, tape.sum("timeouts_total")), ([vec![3.], vec![2.], vec![10.]], 1.));
}

#[test]
fn expiries_and_losses_are_counted_by_cause() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let timeouts = settings().idle_timeout(10 * SECOND).heartbeat_timeout(20 * SECOND);
    let mut site = Site::new(timeouts.metrics("main", Duration::MAX));
    site.add_worker("ada", 4);
    let _held = site.pool.try_acquire(&site.any).unwrap().into_owned();
    let bob = site.add_worker("bob", 2);
    site.driver.drain_worker(bob);
    site.pass(11 * SECOND);
    site.pass(10 * SECOND);
    let losses =
        ["slot drained", "worker drained", "lease heartbeat_timeout", "worker heartbeat_timeout"];
    assert_eq!(losses.map(|it| tape.sum(&format!("losses_total {it}"))), [2., 1., 1., 1.]);
    assert_eq!((tape.sum("expiries_total"), tape.sum("losses_total slot idle")), (3., 0.));

    // These go without an event.
    site.add_worker("cy", 5);
    site.driver.begin_epoch(1).unwrap();
    assert_eq!(tape.sum("losses_total slot leader_changed"), 5.);
}

#[test]
fn queues_report_what_they_hold_their_shares_and_preemptions() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let mut site = Site::new(settings().preemption_grace(30 * SECOND).metrics("main", SECOND));
    site.driver.set_queues([("queries", QueueOptions::new().min_slots(3))]).unwrap();
    site.add_worker("ada", 4);
    let clients = [("ads.reports", 4), ("queries", 3)].map(|(queue, slots)| {
        let client = site.pool.client_in(queue, ClientOptions::new()).unwrap();
        (0..slots).for_each(|_| _ = client.request(Request::new().slots(&site.any, 1)));
        site.pass(SECOND);
        client
    });
    let figures =
        |name| ["ads", "ads.reports", "queries"].map(|it| tape.last(&format!("{name} {it}")));
    assert_eq!((figures("queue_slots"), figures("queue_share")), ([4., 4., 0.], [1., 1., 3.]));
    assert_eq!(tape.sum("preemptions_total"), 3.);
    drop(clients);
    site.pass(SECOND);
    assert_eq!((figures("queue_slots"), figures("queue_share")), ([0.; 3], [0.; 3]));
}

#[test]
fn a_cluster_reports_dominant_shares_and_counts_a_preemption_once_and_no_warm_slot_as_expired() {
    let (tape, clock) = (Tape::default(), ManualClock::new());
    let _recorder = set_default_local_recorder(&tape);
    let builder = Cluster::fixed().pool(|pool| {
        pool.clock(clock.clone())
            .idle_timeout(SECOND)
            .preemption_grace(SECOND)
            .metrics("main", SECOND)
    });
    let (pool, mut cluster) = builder.build().unwrap();
    cluster.add_worker(1, WorkerSpec::new(cpus(8))).unwrap();
    let [small, large] = [1, 6].map(|size| pool.profile(cpus(size)).unwrap());
    cluster.keep_warm(&small, 1);
    let mut pass = |seconds| {
        for _ in 0..seconds {
            clock.advance(SECOND);
            cluster.poll(1024).for_each(drop);
            while cluster.has_work() {
                cluster.poll(1024).for_each(drop);
            }
        }
    };
    let ads = pool.client_in("ads", ClientOptions::new()).unwrap();
    ads.request(Request::new().slots(&large, 1)).unwrap();
    pass(5);
    assert_eq!([tape.last("queue_dominant_share ads"), tape.last("queue_slots ads")], [0.75, 1.]);
    assert_eq!((tape.sum("expiries_total"), tape.all("queue_share ads")), (0., vec![]));

    let urgent = pool.client_in("", ClientOptions::new().priority(1)).unwrap();
    urgent.request(Request::new().slots(&large, 1)).unwrap();
    pass(100);
    assert_eq!(tape.sum("preemptions_total"), 1.);
}

#[test]
fn a_recorder_that_panics_costs_no_slot_and_no_event() {
    let tape = Tape::default();
    let _recorder = set_default_local_recorder(&tape);
    let mut site = Site::new(settings().metrics("main", SECOND));
    tape.is_broken.store(true, Relaxed);
    let request = site.pool.request(Request::new().slots(&site.any, 1));
    let worker = site.add_worker("ada", 2);
    site.pass(SECOND);
    let _held = request.wait().unwrap();
    site.driver.remove_worker(worker);
    assert_eq!(site.driver.poll(1024).count(), 3);
    site.driver.check();
}
