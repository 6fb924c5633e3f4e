//! Flink's resource-requirements JSON.

use slotwheel::graph::Exchange;
use slotwheel::scheduler::Adaptive;

use crate::cluster::{Cluster, JobRef, secs};
use crate::graphs::{fixed, shuffle};

const SOURCE: &str = "bc764cd8ddf7a0cff126f51c16239658";
/// The sink has no uid, so it goes by its index.
const SINK: &str = "00000000000000000000000000000001";

fn json(entries: &[(&str, i64, i64)]) -> String {
    let entry = |(id, lower, upper): &(&str, i64, i64)| {
        format!(r#""{id}":{{"parallelism":{{"lowerBound":{lower},"upperBound":{upper}}}}}"#)
    };
    format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(","))
}

fn running_job() -> (Cluster, JobRef) {
    let (mut cluster, _) = Cluster::with_workers([8]);
    let graph = shuffle(fixed(2).with_uid(SOURCE), fixed(3), Exchange::Pipelined);
    let job = cluster.submit(&graph, Adaptive::new().cooldown(secs(0)).default_max_parallelism(7));
    (cluster, job)
}

fn current(cluster: &mut Cluster, job: JobRef) -> String {
    cluster.with_adaptive(job, |scheduler, cx| scheduler.resource_requirements(cx.graph()))
}

#[test]
fn requirements_rescale_the_job_and_can_be_read_back() {
    let (mut cluster, job) = running_job();
    let body = json(&[(&SOURCE.to_uppercase(), -1, -1), (SINK, 2, 4)]);
    let body = body.replace(":2", ":2.0").replace(":4", r#":"4""#);
    let saved_on_windows = format!("\u{feff}{}\r\n", body.replace(',', ",\r\n  "));
    cluster.with_adaptive(job, |s, cx| s.set_resource_requirements(cx, saved_on_windows)).unwrap();
    assert_eq!(cluster[job].running(), [7, 4]);
    assert_eq!(current(&mut cluster, job), json(&[(SINK, 2, 4), (SOURCE, 1, 7)]));
}

#[test]
fn bad_requirements_name_the_cause_and_change_nothing() {
    let (mut cluster, job) = running_job();
    let with_sink = |lower, upper| json(&[(SOURCE, 1, 1), (SINK, lower, upper)]);
    for (body, cause) in [
        (json(&[(SOURCE, 1, 1)]), "leave out vertex \"fixed\""),
        (json(&[(SOURCE, 1, 1), (SINK, 1, 1), ("ff", 1, 1)]), "no vertex with the id \"ff\""),
        (json(&[(SOURCE, 1, 1), (SINK, 1, 1), (SINK, 1, 2)]), "appears twice"),
        (with_sink(3, 2), "bounds 3 to 2"),
        (with_sink(0, 2), "from 1 to 7"),
        (with_sink(1, 8), "from 1 to 7"),
        (with_sink(1, 2).replace(":2", ":2.5"), "\"2.5\" is not a whole number"),
        (with_sink(-2, 2), "the bound -2"),
        (with_sink(1, 1 << 32), "the bound 4294967296"),
        (with_sink(1, 1).replace("upperBound", "upper"), "missing field `upperBound`"),
        (with_sink(1, 1)[..60].to_owned(), "line 1 column 60"),
        ("[".repeat(100_000), "an object keyed by vertex id"),
    ] {
        let result = cluster.with_adaptive(job, |s, cx| s.set_resource_requirements(cx, body));
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert_eq!(current(&mut cluster, job), json(&[(SINK, 1, 3), (SOURCE, 1, 2)]));
    }
}
