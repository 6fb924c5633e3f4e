#![no_main]

use slotwheel::Pool;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::Job;
use slotwheel::scheduler::Adaptive;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (pool, _driver) = Pool::builder().shards(1).build().unwrap();
    let mut graph = JobGraph::builder("job", JobType::Streaming);
    graph.vertex(Vertex::new("by index").with_parallelism(2));
    graph.vertex(Vertex::new("by uid").with_uid("a").with_parallelism(4).with_max_parallelism(24));
    let mut job = Job::new(graph.build().unwrap(), Adaptive::new(), pool.client(1)).unwrap();

    job.with_scheduler(|adaptive, cx| {
        let before = adaptive.resource_requirements(cx.graph());
        let outcome = adaptive.set_resource_requirements(cx, bytes);
        let after = adaptive.resource_requirements(cx.graph());
        match outcome {
            Ok(()) => adaptive.set_resource_requirements(cx, after).expect("it wrote them itself"),
            Err(error) => {
                assert_eq!(before, after);
                assert!(!error.to_string().contains(char::is_control), "{error:?}");
            }
        }
    });
});
