//! The slot table's calls, one at a time, through the pool.

use criterion::{BenchmarkId, Criterion};
use fastrand::Rng;
use slotwheel::time::ManualClock;
use slotwheel::{Pool, Profile, Registration};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn calls(criterion: &mut Criterion, slots: u64) -> anyhow::Result<()> {
    // A clock that stands still, so that the table is all that is timed.
    let (pool, mut driver) = Pool::builder().clock(ManualClock::new()).build()?;
    let any = pool.profile(Profile::Any)?;
    let eight_slots = |worker: u64| (8 * worker..8 * worker + 8).map(|id| (id, ()));
    for number in 0..slots / 8 {
        let worker = driver.register(number, Registration::new())?;
        driver.offer(worker, &any, eight_slots(number))?;
    }
    let handles: Vec<_> = (0..slots).filter_map(|id| pool.find(&id)).collect();
    let take = || pool.try_acquire(&any).expect("a slot is free");
    let mut rng = Rng::with_seed(1);

    let mut group = criterion.benchmark_group("table");
    group.bench_function(BenchmarkId::new("acquire-release", slots), |bencher| bencher.iter(take));
    group.bench_function(BenchmarkId::new("reserve-release", slots), |bencher| {
        bencher.iter(|| pool.reserve(handles[rng.usize(..handles.len())]).expect("it is free"));
    });
    group.bench_function(BenchmarkId::new("find", slots), |bencher| {
        bencher.iter(|| pool.find(&rng.u64(..slots)));
    });
    group.bench_function(BenchmarkId::new("acquire-64-release-64", slots), |bencher| {
        bencher.iter(|| std::array::from_fn::<_, 64, _>(|_| take()));
    });
    group.bench_function(BenchmarkId::new("add-remove-worker", slots), |bencher| {
        bencher.iter(|| {
            let worker = driver.register(slots, Registration::new()).expect("the id is unused");
            driver.offer(worker, &any, eight_slots(slots)).expect("the ids are unused");
            driver.remove_worker(worker);
            driver.poll(usize::MAX).count()
        });
    });
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    for slots in [10_000, 1_000_000] {
        calls(&mut criterion, slots)?;
    }
    criterion.final_summary();
    Ok(())
}
