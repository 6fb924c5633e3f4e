//! The wheel's calls, one at a time, with many other timers armed.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use fastrand::Rng;
use slotwheel_timer::{Key, Polled, Wheel};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SPAN: u64 = 50_000;

fn armed(timers: u32, rng: &mut Rng) -> (Wheel<u32>, Vec<Key>) {
    let mut wheel = Wheel::new();
    let keys = (0..timers).map(|timer| wheel.insert(rng.u64(1..=SPAN), timer)).collect();
    (wheel, keys)
}

fn calls(criterion: &mut Criterion, timers: u32) {
    let mut rng = Rng::with_seed(1);
    let (mut wheel, keys) = armed(timers, &mut rng);
    let mut group = criterion.benchmark_group("wheel");
    group.bench_function(BenchmarkId::new("idle-poll", timers), |bencher| {
        bencher.iter(|| black_box(&mut wheel).poll(black_box(0), &mut 1));
    });
    group.bench_function(BenchmarkId::new("insert-cancel", timers), |bencher| {
        bencher.iter(|| {
            let key = wheel.insert(rng.u64(1..=SPAN), 0);
            wheel.cancel(key)
        });
    });
    group.bench_function(BenchmarkId::new("rearm", timers), |bencher| {
        bencher.iter(|| wheel.rearm(keys[rng.usize(..keys.len())], rng.u64(1..=SPAN)));
    });
    group.bench_function(BenchmarkId::new("fire-insert", timers), |bencher| {
        bencher.iter(|| match wheel.poll(u64::MAX, &mut { usize::MAX }) {
            Polled::Fired { deadline, payload } => wheel.insert(deadline + SPAN, payload),
            stop => panic!("a timer is always due, but the wheel said {stop:?}"),
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for timers in [10_000, 1_000_000] {
        calls(&mut criterion, timers);
    }
    criterion.final_summary();
}
