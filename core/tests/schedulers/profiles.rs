//! Streaming jobs in which one sharing group can take the slots that only another is fussy about.

use slotwheel::graph::{JobGraph, JobType};
use slotwheel::job::{JobOptions, RestartStrategy};
use slotwheel::scheduler::{Adaptive, AnyScheduler, DefaultScheduler};
use slotwheel::{Profile, Resources};

use crate::cluster::{Cluster, secs};
use crate::graphs::{fixed, second};

fn profile(kind: &str) -> Profile {
    Resources::new().with_extra(kind, 1).into()
}

/// Two regions of one task. The first can run anywhere, and the second needs a gpu.
fn inference() -> JobGraph {
    let mut graph = JobGraph::builder("inference", JobType::Streaming);
    let groups = [Profile::Unknown, profile("gpu")].map(|wanted| graph.sharing_group("g", wanted));
    for group in groups {
        graph.vertex(fixed(1).with_sharing_group(group));
    }
    graph.build().unwrap()
}

#[test]
fn the_region_that_can_run_anywhere_leaves_the_only_gpu_alone() {
    let mut cluster = Cluster::new();
    let job = cluster.submit(&inference(), DefaultScheduler::new());
    cluster.add_worker_of(profile("gpu"), 1);
    cluster.add_worker_of(profile("cpu"), 1);
    assert_eq!(cluster[job].running(), [1, 1]);
}

#[test]
fn a_group_gives_up_its_gpu_when_the_other_has_lost_its_own() {
    // The default scheduler restarts for the loss, and once more when its request times out.
    let cases: [(AnyScheduler, _); 2] =
        [(Adaptive::new().into(), 1), (DefaultScheduler::new().into(), 2)];
    for (scheduler, restarts) in cases {
        let mut cluster = Cluster::new();
        (0..2).for_each(|_| _ = cluster.add_worker_of(profile("gpu"), 1));
        let options =
            JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(restarts, secs(1)));
        let job = cluster.try_submit(&inference(), scheduler, 1, options).unwrap();
        cluster.add_worker_of(profile("cpu"), 1);
        cluster.lose_worker(cluster[job].attempts(second(0))[0].worker());
        cluster.advance(secs(302));
        assert_eq!(cluster[job].running(), [1, 1], "{}", cluster[job].job.scheduler().name());
    }
}
