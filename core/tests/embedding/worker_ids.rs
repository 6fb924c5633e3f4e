//! A job gives the host's id of each worker that it names.

use slotwheel::graph::{JobType, TaskId, VertexId};
use slotwheel::job::{Action, Job, JobOptions, Produced, Record, Report, RestartStrategy};
use slotwheel::scheduler::DefaultScheduler;

use crate::support::{SECOND, Site, chain, settings};

#[test]
fn a_cancel_names_its_worker_after_the_lease_and_the_worker_have_gone() {
    let mut site = Site::new(settings());
    let workers = ["ada", "bob"].map(|name| site.add_worker(name, 1));
    let graph = chain("job", JobType::Streaming, 2);
    let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
    for deployment in site.deployments(&mut job) {
        let leased = job.lease(deployment.attempt()).unwrap().worker_id();
        assert_eq!(job.worker_id(deployment.worker()), Some(leased));
    }
    job.suspend();
    assert_eq!(workers.map(|worker| site.driver.remove_worker(worker)), [true; 2]);
    site.settle();
    let newcomer = site.add_worker("cy", 1);

    let mut names = Vec::new();
    for action in site.actions(&mut job) {
        if let Action::Cancel { worker, .. } = action {
            names.push(job.worker_id(worker).unwrap().as_str());
        }
    }
    names.sort_unstable();
    assert_eq!(names, ["ada", "ada", "bob", "bob"]);
    assert_eq!(job.worker_id(newcomer), None);
}

#[test]
fn a_result_names_its_worker_after_that_has_left_and_in_a_resumed_job() {
    let (graph, options) = (chain("job", JobType::Batch, 1), JobOptions::new().record(true));
    let holder = |job: &Job<_, _, _>| {
        let (_, worker) = job.result(TaskId::new(VertexId::from_index(0), 0))?;
        job.worker_id(worker).cloned()
    };
    let mut site = Site::new(settings());
    let ada = site.add_worker("ada", 1);
    let (scheduler, client) = (DefaultScheduler::new(), site.pool.client(1));
    let mut job = Job::with_options(graph.clone(), scheduler, client, options.clone(), ()).unwrap();
    let read = site.deployments(&mut job)[0].attempt();
    site.driver.drain_worker(ada);
    job.handle(Report::Finished(read, Produced::new()));
    site.actions(&mut job);
    site.add_worker("bob", 1);
    assert_eq!((site.driver.worker_id(ada), holder(&job)), (None, Some("ada".into())));

    let record = Record::read(job.take_record().into_iter().map(Ok::<_, String>)).unwrap();
    let mut site = Site::new(settings());
    let resume = |site: &Site, worker| {
        let (scheduler, client) = (DefaultScheduler::new(), site.pool.client(1));
        Job::resume(graph.clone(), scheduler, client, options.clone(), (), &record, |_| {
            Some(worker)
        })
    };
    let again = site.add_worker("ada", 0);
    let job = resume(&site, again).unwrap();
    site.driver.remove_worker(again);
    site.settle();
    assert_eq!(site.add_worker("cy", 0).index(), again.index());
    assert_eq!(holder(&job), Some("ada".into()));
    // Neither a stale handle nor another pool's is taken for the worker that has its index.
    assert_eq!([again, ada].map(|stale| holder(&resume(&site, stale).unwrap())), [None, None]);
}

#[test]
fn a_long_job_forgets_the_workers_that_it_has_nothing_left_on() {
    let mut site = Site::new(settings());
    let options = JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(9999, SECOND));
    let (graph, client) = (chain("job", JobType::Batch, 1), site.pool.client(1));
    let mut job = Job::with_options(graph, DefaultScheduler::new(), client, options, ()).unwrap();
    let holder = site.add_worker("holder", 1);
    let read = site.deployments(&mut job)[0].attempt();
    site.driver.drain_worker(holder);
    job.handle(Report::Finished(read, Produced::new()));

    let mut workers = Vec::new();
    for name in (0..4000).map(|number| number.to_string()) {
        let worker = site.add_worker(&name, 1);
        site.pass(SECOND);
        assert_eq!(site.deployments(&mut job)[0].worker(), worker);
        assert_eq!(job.worker_id(worker), Some(&name));
        site.driver.remove_worker(worker);
        site.actions(&mut job);
        workers.push(worker);
        assert!(job.worker_id(workers[workers.len().saturating_sub(1024)]).is_some());
    }
    assert!(workers[..1000].iter().all(|&worker| job.worker_id(worker).is_none()));
    assert_eq!(job.worker_id(holder).unwrap(), "holder");
}
