//! A placement can tell which job and which tasks a slot is for.

use std::sync::Mutex;

use slotwheel::SlotRef;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Job, JobOptions, Produced, Report, RestartStrategy};
use slotwheel::placement::{FreeSlots, Hint, Placement, Previous};
use slotwheel::scheduler::DefaultScheduler;

use crate::support::{SECOND, Site, chain, settings};

/// Notes each proposal's origin, and sends the vertex "sum" to the second worker.
#[derive(Default)]
struct Listener {
    heard: Mutex<Vec<String>>,
    is_deaf: bool,
}

impl Placement for Listener {
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        let origin = hint.origin()?;
        let tasks = Vec::from_iter(origin.tasks().map(|(task, name)| format!("{name} {task}")));
        let (number, name) = (origin.job_number(), origin.job_name());
        self.heard.lock().unwrap().push(format!("{name} {number}: {}", tasks.join(", ")));
        free.on_worker(origin.tasks().any(|(_, name)| name == "sum").into())
    }

    fn reads_origin(&self) -> bool {
        !self.is_deaf
    }
}

impl Listener {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }
}

fn site(listener: Listener) -> Site<Listener> {
    let mut site = Site::new(settings().placement(listener));
    site.add_worker("ada", 4);
    site.add_worker("bob", 4);
    site
}

#[test]
fn batch_tasks_are_placed_by_their_vertex() {
    let mut site = site(Listener::default());
    let graph = chain("report", JobType::Batch, 2);
    let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
    for expected in ["ada", "bob"] {
        let deployments = site.deployments(&mut job);
        assert_eq!(deployments.len(), 2);
        for deployment in deployments {
            assert_eq!(job.worker_id(deployment.worker()).unwrap(), expected);
            job.handle(Report::Finished(deployment.attempt(), Produced::new()));
        }
    }
    let tasks = ["read 0.0", "read 0.1", "sum 1.0", "sum 1.1"];
    assert_eq!(
        site.pool.placement().take(),
        tasks.map(|it| format!("report {}: {it}", job.number()))
    );
}

#[test]
fn jobs_of_one_name_differ_and_a_shared_slot_has_all_its_tasks() {
    let mut site = site(Listener::default());
    let start = |_| {
        let graph = chain("clicks", JobType::Streaming, 1);
        Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap()
    };
    let numbers = [(); 2].map(start).map(|mut job| {
        site.settle();
        assert!(job.poll().is_some());
        job.number()
    });
    assert_ne!(numbers[0], numbers[1]);
    assert_eq!(
        site.pool.placement().take(),
        numbers.map(|it| format!("clicks {it}: read 0.0, sum 1.0"))
    );
}

#[test]
fn tasks_of_several_vertices_that_ask_together_keep_their_own_origins() {
    let mut site = site(Listener::default());
    let mut graph = JobGraph::builder("wide", JobType::Batch);
    for name in ["read", "sum", "write"] {
        graph.vertex(Vertex::new(name).with_parallelism(1));
    }
    let options = JobOptions::new().restart_strategy(RestartStrategy::fixed_delay(1, SECOND));
    let (graph, client) = (graph.build().unwrap(), site.pool.client(1));
    let mut job = Job::with_options(graph, DefaultScheduler::new(), client, options, ()).unwrap();
    let failed = site.deployments(&mut job)[1].attempt();
    let heard = ["wide 1: read 0.0", "wide 1: sum 1.0", "wide 1: write 2.0"];
    assert_eq!(site.pool.placement().take(), heard);

    job.handle(Report::Failed(failed, "it broke".into()));
    site.pass(SECOND);
    let retry = site.deployments(&mut job)[0];
    assert_eq!(site.pool.placement().take(), ["wide 1: sum 1.0"]);
    assert_eq!(
        job.worker_id(retry.worker()).unwrap(),
        "ada",
        "it avoids the worker where it failed"
    );
}

#[test]
fn a_placement_that_declines_is_told_nothing_even_inside_a_wrapper() {
    for is_deaf in [false, true] {
        let placement = Previous::new(Listener { is_deaf, ..Listener::default() });
        let mut site = Site::new(settings().placement(placement));
        site.add_worker("ada", 1);
        let graph = chain("report", JobType::Batch, 1);
        let mut job = Job::new(graph, DefaultScheduler::new(), site.pool.client(1)).unwrap();
        assert_eq!(site.deployments(&mut job).len(), 1);
        assert_eq!(site.pool.placement().inner().take().is_empty(), is_deaf);
    }
}
