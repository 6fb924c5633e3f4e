//! Tokio tasks await slots, and the driver is one more task. Any other runtime does as well.
//!
//!     cargo run --example tokio

use std::error::Error;
use std::time::Duration;

use slotwheel::{Pool, Registration, Request, RequestError, Resources};
use tokio::task::JoinSet;
use tokio::time::sleep;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // This worker sends no heartbeats, and never wants its slots back.
    let never = Duration::MAX;
    let (pool, mut driver) =
        Pool::builder().heartbeat_timeout(never).idle_timeout(never).build()?;
    let core = pool.profile(Resources::new().with_cpu_millis(1000))?;
    let worker = driver.register(1, Registration::new())?;
    driver.offer(worker, &core, (0..3).map(|id| (id, ())))?;
    tokio::spawn(async move {
        loop {
            println!("the host should act on {:?}", driver.event(sleep).await);
        }
    });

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
