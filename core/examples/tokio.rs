//! Tokio tasks await slots, and the driver is one more task. Any other runtime does as well.
//!
//!     cargo run --example tokio

use std::error::Error;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use slotwheel::{Driver, Pool, Registration, Request, RequestError, Resources};
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep, timeout};

/// Polls the driver whenever it has work or its deadline comes.
async fn drive(mut driver: Driver) {
    loop {
        for event in driver.poll(1024) {
            println!("the host should act on {event:?}");
        }
        let pause = driver.next_deadline().map(|deadline| deadline.duration_since(driver.now()));
        let has_work = poll_fn(|context| {
            driver.set_waker(context.waker());
            if driver.has_work() { Poll::Ready(()) } else { Poll::Pending }
        });
        // Either way it is time to poll.
        let _ = timeout(pause.unwrap_or(Duration::MAX), has_work).await;
        yield_now().await;
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (pool, mut driver) = Pool::builder().build()?;
    let core = pool.profile(Resources::new().with_cpu_millis(1000))?;
    let worker = driver.register(1, Registration::new())?;
    driver.offer(worker, &core, (0..3).map(|id| (id, ())))?;
    tokio::spawn(drive(driver));

    let mut tasks = JoinSet::new();
    for task in 0..8 {
        let (pool, core) = (pool.clone(), core.clone());
        tasks.spawn(async move {
            let lease = pool.acquire(&core).await?;
            println!("task {task} runs in slot {}", lease.id());
            sleep(Duration::from_millis(10)).await;
            Ok::<_, RequestError>(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<(), _>>()?;

    let all = pool.request(Request::new().slots(&core, 3)).await?;
    println!("a gang of {} runs at once", all.len());
    let too_many = Request::new().slots(&core, 4).timeout(Duration::from_millis(20));
    if let Err(error) = pool.request(too_many).await {
        println!("a gang of 4 does not: {error}");
    }
    Ok(())
}
