//! What the targets share.

// The simulator is a binary, so its readers are compiled in from their source.
#[allow(dead_code, unused_imports, reason = "only the simulator uses all of it")]
#[path = "../src/simulate/input/mod.rs"]
mod input;

use input::Reader;
use input::workload::{MAX_TIME, Output, Time};
use slotwheel::flink::Config;

/// Reads `bytes` as `simulate` would, and checks what the simulator relies on.
pub fn check_input(bytes: &[u8]) {
    let mut reader = Reader::default();
    let Ok((input, _)) = reader.read(bytes, None).and_then(|()| reader.finish()) else { return };
    let Ok(workload) = input.workload(&Config::new(), None) else { return };
    assert!(!workload.jobs.is_empty());
    for worker in &workload.recorded.workers {
        assert!(worker.slots > 0 && worker.joins <= worker.retires.unwrap_or(MAX_TIME));
    }
    for (position, job) in workload.jobs.iter().enumerate() {
        assert!(!job.arrivals.is_empty() && job.arrivals.iter().all(|&at| at <= MAX_TIME));
        assert_eq!(job.costs.len(), job.graph.vertices().len());
        for &(earlier, vertex) in &job.after {
            assert!(earlier < position && vertex.index() < workload.jobs[earlier].costs.len());
        }
        if let Some((count, gap)) = job.follows {
            assert!(gap <= MAX_TIME && workload.endings[..count].iter().all(|&it| it < position));
        }
        for cost in job.costs.iter() {
            if let Some(Time::Listed(times)) = &cost.time {
                assert!(times.iter().max().is_some_and(|&longest| longest <= MAX_TIME));
            }
            assert!(!matches!(&cost.output, Some(Output::ByTask(sizes)) if sizes.is_empty()));
        }
    }
}
