//! The experiment of "Beware of Fragmentation" (Weng and others, USENIX ATC 2023), for each strategy.
//!
//!     cargo run --release -p slotwheel --example fragmentation -- WORKERS.csv TASKS.csv...
//!
//! For each file of tasks it prints the percentage of all GPU capacity that is allocated, as the mean
//! of ten seeds.

#[path = "pack/packer.rs"]
mod packer;
#[path = "pack/trace.rs"]
mod trace;

use std::error::Error;
use std::iter;
use std::path::PathBuf;

use packer::Packer;
use slotwheel::cluster::{BestFit, Spread, Unstranded, WorkerChoice};
use trace::{Task, Worker};

const SEEDS: u64 = 10;
/// The tasks ask for this many percent of the GPUs.
const DEMAND: u64 = 130;

fn main() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [workers, mixes @ ..] = &paths[..] else {
        return Err("usage: fragmentation WORKERS.csv TASKS.csv...".into());
    };
    let workers = trace::read(workers)?;
    println!("  spread best-fit unstranded");
    for mix in mixes {
        let tasks = trace::read::<Task>(mix)?;
        if tasks.iter().all(|task| thousandths(task) == 0) {
            return Err(format!("{}: no task asks for a GPU", mix.display()).into());
        }
        let spread = allocated(&workers, &tasks, Spread::new)?;
        let best_fit = allocated(&workers, &tasks, BestFit::new)?;
        let unstranded = allocated(&workers, &tasks, Unstranded::new)?;
        println!("{spread:8.2} {best_fit:8.2} {unstranded:10.2}  {}", mix.display());
    }
    Ok(())
}

fn allocated<C: WorkerChoice>(
    workers: &[Worker],
    tasks: &[Task],
    choice: impl Fn() -> C,
) -> Result<f64, Box<dyn Error>> {
    let capacity: u64 = workers.iter().map(|worker| u64::from(worker.gpu) * 1000).sum();
    let mut allocated = 0;
    for seed in 0..SEEDS {
        let (mut rng, mut shuffled) = (fastrand::Rng::with_seed(seed), Vec::from_iter(tasks));
        rng.shuffle(&mut shuffled);
        let (mut packer, mut asked) = (Packer::new(workers, choice())?, 0);
        for task in shuffled.into_iter().chain(iter::from_fn(|| rng.choice(tasks))) {
            asked += thousandths(task);
            if asked * 100 > capacity * DEMAND {
                break;
            }
            allocated += packer.place(task)?.map_or(0, |_| thousandths(task));
        }
    }
    Ok(100.0 * allocated as f64 / (capacity * SEEDS) as f64)
}

fn thousandths(task: &Task) -> u64 {
    u64::from(task.num_gpu) * u64::from(task.gpu_milli)
}
