//! The status dump and the `tracing` events.

use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use slotwheel::Request;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

use crate::fixture::on_request;

#[test]
fn the_status_says_who_holds_and_who_waits_for_what() {
    let mut f = on_request();
    f.worker(1, 0..3);
    let client = f.pool.client(2);
    client.request(Request::new().slots(&f.cpu, 2)).unwrap();
    client.request(Request::new().slots(&f.cpu, 2)).unwrap();
    let _gpu = f.pool.acquire(&f.gpu);
    f.run_at(1500);
    let expected = "\
at 1.500s: mode OnRequest, epoch 0, resource manager not connected
workers: 1 registered, 0 blocked
slots: 3 (0 free, 1 earmarked, 2 leased), 0 gone
  cpu 1: 3 slots, 3 booked, 4 required, 2 waited for
  cpu 0, gpu 1: 0 slots, 0 booked, 1 required, 1 waited for
clients: 1
  client 1: weight 2, holds 2 of 4
waiting requests: 2
  request 2 of client 1 for 2, since 0.000s: the slots that fit are busy for now
  request 3 of the host for 1, since 0.000s: too few slots exist for profile \"cpu 0, gpu 1\": \
1 needed, 0 in the pool";
    assert_eq!(f.driver.status().to_string(), expected);
}

#[derive(Default)]
struct Log(Mutex<String>);

impl tracing::Subscriber for Log {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn event(&self, event: &tracing::Event<'_>) {
        let mut log = self.0.lock().unwrap();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| writeln!(log, "{value:?}").unwrap());
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn tracing_logs_events_and_the_status_every_minute() {
    let log = Arc::new(Log::default());
    // A second live subscriber makes `tracing` ask each thread's own, instead of caching what
    // another test's thread, which has none, said first.
    let _other = tracing::Dispatch::new(Log::default());
    let _guard = tracing::subscriber::set_default(Arc::clone(&log));
    let count = |text| log.0.lock().unwrap().matches(text).count();
    let mut f = on_request();
    f.worker(1, 0..1);
    for (now, statuses) in [(0, 0), (59_999, 0), (60_000, 1), (119_999, 1), (120_000, 2)] {
        f.run_at(now);
        assert_eq!(count("pool status"), statuses);
    }
    assert_eq!((count("worker registered"), count("cause: Idle")), (1, 1));
}
