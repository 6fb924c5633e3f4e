//! Packs the tasks of a GPU cluster's trace onto its workers, in the file's order.
//!
//!     cargo run --release -p slotwheel --example pack -- WORKERS.csv TASKS.csv
//!
//! It keeps each slot that it gets, and skips a task that does not fit. It prints `task,worker,devices`,
//! with the GPUs' numbers joined by `|`. The files are UTF-8 with commas, as in Alibaba's trace, which
//! `docs/performance.md` cites. Other columns than these are ignored:
//!
//! - Workers: `sn` (the name), `cpu_milli`, `memory_mib`, `gpu` (a count) and `model`.
//! - Tasks: `name`, `cpu_milli`, `memory_mib`, `num_gpu`, `gpu_milli` (of each GPU), and perhaps `gpu_spec`
//!   (the models allowed, joined by `|`).

mod packer;
mod trace;

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use packer::Packer;
use slotwheel::cluster::Unstranded;
use trace::{GPU, Task};

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("pack: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [workers, tasks] = &paths[..] else {
        return Err("usage: pack WORKERS.csv TASKS.csv".into());
    };
    let mut packer = Packer::new(&trace::read(workers)?, Unstranded::new())?;
    let mut output = csv::Writer::from_writer(io::stdout().lock());
    for task in trace::read::<Task>(tasks)? {
        if let Some(lease) = packer.place(&task)? {
            let devices = Vec::from_iter(lease.payload().devices(GPU).iter().map(u32::to_string));
            output.write_record([&task.name, lease.worker_id(), &devices.join("|")])?;
        }
    }
    Ok(output.flush()?)
}
