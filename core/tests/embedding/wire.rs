//! Ids, reports and deployments on their way over a network.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};
use slotwheel::graph::{EdgeId, JobType, Read, TaskId, VertexId};
use slotwheel::job::{AttemptId, Fault, Job, Produced, Report};
use slotwheel::placement::Hint;
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::{LeaseToken, Request, RequestId, SlotRef, WorkerRef};

use crate::support::{Site, chain, settings};

fn sent<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

/// Programs of different releases talk to each other, so these forms must not change.
#[test]
fn reports_keep_their_form() {
    #[track_caller]
    fn check<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, form: Value) {
        assert_eq!(to_value(&value).unwrap(), form);
        assert_eq!(from_value::<T>(form).unwrap(), value);
    }
    let attempt = AttemptId::new(TaskId::new(VertexId::from_index(2), 17), 1);
    let id = json!({"task": {"vertex": 2, "index": 17}, "number": 1});
    let [keyed, side] = [0, 3].map(EdgeId::from_index);
    let produced = Produced::new().with_bytes(side, 5).with_subpartition_bytes(keyed, vec![1, 2]);
    let sizes = json!([
        {"edge": 0, "bytes": 3, "subpartitions": [1, 2]},
        {"edge": 3, "bytes": 5, "subpartitions": null}
    ]);
    check(Report::Initializing(attempt), json!({"initializing": id}));
    check(Report::Running(attempt), json!({"running": id}));
    check(Report::Finished(attempt, produced), json!({"finished": [id, sizes]}));
    check(Report::Failed(attempt, "\"é\"\n".into()), json!({"failed": [id, "\"é\"\n"]}));
    check(Report::Canceled(attempt), json!({"canceled": id}));
    check(Report::PartitionLost(side, attempt), json!({"partition_lost": [3, id]}));
    let global = json!({"global_failure": {"number": 1, "cause": "x"}});
    check(Report::GlobalFailure { number: 1, cause: "x".into() }, global);
    check(Report::CheckpointCompleted(4), json!({"checkpoint_completed": 4}));
    check(Report::CheckpointFailed(4), json!({"checkpoint_failed": 4}));
    let saved = json!({"savepoint_completed": {"request": 1, "checkpoint": 4}});
    check(Report::SavepointCompleted { request: 1, checkpoint: 4 }, saved);
    check(Report::SavepointFailed { request: 1 }, json!({"savepoint_failed": {"request": 1}}));
    check(Fault::External, json!("external"));
    let block =
        json!({"producers": {"start": 0, "end": 2}, "subpartitions": {"start": 1, "end": 2}});
    check(Read { producers: 0..2, subpartitions: 1..2 }, block);
}

#[test]
fn a_job_runs_over_the_wire() {
    let mut site = Site::new(settings());
    let worker = site.add_worker("ada", 1);
    let graph = chain("job", JobType::Batch, 1);
    let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
    while let [deployment] = site.deployments(&mut job)[..] {
        let form = to_value(deployment).unwrap();
        let fields = Vec::from_iter(form.as_object().unwrap().keys());
        assert_eq!(fields, ["attempt", "checkpoint", "parallelism", "slot", "worker"]);
        assert_eq!(sent(&deployment), deployment);
        job.handle(sent(&Report::Finished(sent(&deployment).attempt(), Produced::new())));
    }
    assert!(job.state().is_terminal());
    assert_eq!(sent(&Report::ResultsLost(worker)), Report::ResultsLost(worker));

    let token = site.pool.try_acquire(&site.any).unwrap().into_token();
    assert!(site.pool.redeem(sent(&token)).is_some());
    let request = site.pool.client(1).request(Request::new()).unwrap();
    assert_eq!(sent(&request), request);
}

#[test]
fn sizes_come_in_any_order_but_must_make_sense() {
    let read = |form| from_value::<Produced>(form).map_err(|error| error.to_string());
    let produced = read(json!([{"edge": 3, "bytes": 5}, {"edge": 0, "bytes": 7}])).unwrap();
    assert_eq!([0, 3].map(|edge| produced.bytes(EdgeId::from_index(edge))), [7, 5]);
    let twice = json!([{"edge": 3, "bytes": 5}, {"edge": 0, "bytes": 7}, {"edge": 3, "bytes": 1}]);
    assert_eq!(read(twice).unwrap_err(), "edge 3 is listed twice");
    let error = read(json!([{"edge": 1, "bytes": 5, "subpartitions": [1, 2]}])).unwrap_err();
    assert_eq!(error, "edge 1 has subpartitions that do not add up to its bytes");
}

/// A handle that comes from a network can hold any numbers, beside those of the right pool.
#[test]
fn a_garbled_handle_names_nothing() {
    let mut site = Site::new(settings());
    let pool = to_value(site.add_worker("ada", 2)).unwrap()["pool"].clone();
    let graph = chain("job", JobType::Batch, 1);
    let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
    let running = site.deployments(&mut job)[0].attempt();
    let client = site.pool.client(1);
    let numbers = [0, 1, 2, 3, 63, 64, 1023, 1024, 1 << 26, (1 << 26) - 1, 1 << 31, u32::MAX];
    let pairs = numbers.into_iter().flat_map(|index| [0, 1, u32::MAX].map(|other| (index, other)));
    for (index, other) in pairs.filter(|&(index, other)| index > 1 || other > 1) {
        let form = json!({
            "pool": pool, "index": index, "generation": other, "sequence": other,
            "arrival": u64::from(index) << 32 | u64::from(other),
        });
        let (slot, worker): (SlotRef, WorkerRef) = (from(&form), from(&form));
        let (token, request): (LeaseToken, RequestId) = (from(&form), from(&form));
        let Site { pool, driver, any, .. } = &mut site;
        assert!(pool.reserve(slot).is_err() && driver.reserve(slot, any).is_err());
        assert!(pool.redeem(token).is_none() && driver.slot(slot).is_none());
        assert!(!driver.remove_slot(slot) && !driver.heartbeat(worker));
        assert!(!driver.drain_worker(worker) && !driver.remove_worker(worker));
        assert!(
            driver.offer(worker, any, [(9, ())]).is_err() && driver.slots_of(worker).count() == 0
        );
        assert!(driver.wait_reason(request).is_none() && job.worker_id(worker).is_none());
        let hint = Hint::new().with_previous_slot(slot).with_preferred_worker(worker);
        assert!(pool.try_acquire_with(any, &hint).is_some());
        client.cancel(request);
        client.block_worker(worker, slotwheel::time::Timestamp::MAX);

        let attempt = AttemptId::new(TaskId::new(VertexId::from_index(index), other), other);
        job.handle(Report::ResultsLost(worker));
        job.handle(Report::Failed(attempt, "garbled".into()));
        job.handle(Report::PartitionLost(EdgeId::from_index(index), running));
        assert_eq!(site.actions(&mut job), []);
    }
    site.driver.check();
}

fn from<T: DeserializeOwned>(form: &Value) -> T {
    from_value(form.clone()).unwrap()
}
